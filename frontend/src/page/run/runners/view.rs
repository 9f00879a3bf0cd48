//! What the page shows of runners: their list, and what keeps one from being used.

use leptos::ev::SubmitEvent;
use leptos::prelude::*;
use tilescope_protocol::Device;
use web_sys::Url;

use super::{Problem, Runner, Runners};
use crate::format;
use crate::widgets::prose;

/// For the Run pane: what stands between the user and the chosen device, or between them and any GPU.
pub(in crate::run) fn status(runners: Runners) -> AnyView {
    let has_gpu = Memo::new(move |_| runners.devices().iter().any(|destination| destination.device.is_gpu()));
    let troubles = move || -> Vec<(Runner, Problem)> {
        let chosen = runners.chosen();
        match chosen
            .runner
            .and_then(|runner| Some((runner.obstacle(&chosen.device.id)?, runner)))
        {
            Some((problem, runner)) => vec![(runner, problem)],
            None if has_gpu.get() => Vec::new(),
            None => {
                let known = runners.known.get().into_iter();
                known
                    .filter_map(|runner| Some((runner.clone(), runner.info?.err()?)))
                    .collect()
            }
        }
    };
    // A memo, so that news of another runner does not clear a token that is being typed.
    let troubles = Memo::new(move |_| troubles());
    let trouble = move |(runner, problem)| view! { <div class="card">{remedy(runners, runner, &problem)}</div> };
    view! {
        {move || troubles.get().into_iter().map(trouble).collect_view()}
        {move || (!has_gpu.get()).then(|| view! { <p class="muted" id="no-gpu">{why_untimed(&runners.known.read())}</p> })}
    }
    .into_any()
}

fn why_untimed(known: &[Runner]) -> String {
    if known.is_empty() {
        return "With no GPU, kernels run in this page, untimed. For timings, add a runner.".to_owned();
    }
    let reason = |runner: &Runner| match &runner.info {
        None => Some(format!("Asking {}…", runner.host())),
        Some(Ok(info)) => {
            let cause = info.no_gpu.as_deref().unwrap_or("none found").trim_end_matches('.');
            Some(format!("{} has no GPU: {cause}.", runner.host()))
        }
        Some(Err(_)) => None,
    };
    format::joined(
        known
            .iter()
            .filter_map(reason)
            .chain(["With no GPU, kernels run untimed.".to_owned()]),
        " ",
    )
}

/// A problem, with a field for the token or a button that asks again.
fn remedy(runners: Runners, runner: Runner, problem: &Problem) -> AnyView {
    let text = problem.explain(runner.host());
    let control = if problem.needs_token() {
        let token = RwSignal::new(String::new());
        let connect = move |event: SubmitEvent| {
            event.prevent_default();
            // The whole address that the runner printed will do.
            let typed = token.get();
            runners.remember(&runner.url, typed.rsplit("#token=").next().unwrap_or_default());
        };
        let form = view! {
            <form class="row" on:submit=connect>
                <label><span>"Its token"</span><input required class="secret" autocomplete="off" bind:value=token /></label>
                <button>"Connect"</button>
            </form>
        };
        Some(form.into_any())
    } else if *problem == Problem::Forgotten {
        None
    } else {
        let again = move |_| runners.ask_afresh(runner.clone());
        Some(view! { <div class="row"><button on:click=again>"Try again"</button></div> }.into_any())
    };
    view! { <p class="error-text" role="status">{prose(&text)}</p> {control} }.into_any()
}

pub(in crate::run) fn manager(runners: Runners) -> AnyView {
    let [address, token] = [(); 2].map(|()| RwSignal::new(String::new()));
    let mistake = RwSignal::new("");
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        let Some(url) = Url::new(address.get().trim())
            .ok()
            .filter(|url| url.protocol().starts_with("http"))
        else {
            return mistake.set("The address must begin with http:// or https://.");
        };
        // The line that `tilescope serve` prints has the token in it.
        let typed = token.get();
        runners.remember(
            &(url.origin() + &url.pathname()),
            url.hash().strip_prefix("#token=").unwrap_or(&typed),
        );
        [address, token].iter().for_each(|field| field.set(String::new()));
        mistake.set("");
    };
    let entry = move |runner: Runner| {
        let state = match &runner.info {
            None => view! { <p class="muted">"Asking…"</p> }.into_any(),
            Some(Err(problem)) => remedy(runners, runner.clone(), problem),
            Some(Ok(_)) => runner
                .devices()
                .map(|d| view! { <p class="muted">{describe(d)}</p> })
                .collect_view()
                .into_any(),
        };
        let url = runner.url.clone();
        view! {
            <li>
                <div class="row">
                    <b>{runner.url}</b>
                    <button class="quiet push" on:click=move |_| runners.forget(&url)>"Forget"</button>
                </div>
                {state}
            </li>
        }
    };
    view! {
        <p>
            "A runner is "<code>"tilescope serve"</code>" on a machine with a GPU. It must allow this page's origin, "
            <code>{window().origin()}</code>". Tokens stay in this browser, and never go into a link."
        </p>
        <ul class="list">{move || runners.known.get().into_iter().map(entry).collect_view()}</ul>
        <form class="row" on:submit=submit>
            <label><span>"Address"</span><input required placeholder="http://127.0.0.1:7878" bind:value=address /></label>
            <label><span>"Token"</span><input size="14" class="secret" autocomplete="off" bind:value=token /></label>
            <button>"Add"</button>
        </form>
        <p class="error-text" role="status">{mistake}</p>
    }
    .into_any()
}

pub(in crate::run) fn describe(device: &Device) -> String {
    let details = [
        device.target.clone(),
        device.memory_bytes.map(format::bytes),
        device.driver.as_ref().map(|d| format!("driver {d}")),
    ];
    format::joined([Some(device.name.clone())].into_iter().chain(details).flatten(), " · ")
}
