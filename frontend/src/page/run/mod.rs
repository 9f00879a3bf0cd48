//! Running the kernel: in a worker of this page, or on a runner.

mod charts;
mod report;
mod runners;
mod session;
mod sweep;

use leptos::prelude::*;
use tilescope_frontend::messages::RunRequest;
use tilescope_protocol::{JobError, Launch};

pub(crate) use runners::Runners;
pub(crate) use session::Runs;

use crate::App;
use crate::host::Host;
use crate::widgets::{Choice, Dialog, Scroll, Toggle};

thread_local!(static PROPOSER: Host = session::run_host());

pub(crate) fn pane(app: App) -> AnyView {
    let (runs, runners) = (app.runs, app.runners);
    runners.connect_all();
    let managing = RwSignal::new(false);
    let running = Memo::new(move |_| runs.progress.read().is_some());
    let on_gpu = Memo::new(move |_| runners.chosen().device.is_gpu());
    let choose = move |key: String| {
        runners.choose(key);
        if let Some(target) = runners.chosen().device.target {
            app.document.options.write().target = Some(target);
        }
    };
    view! {
        <div class="bar">
            <Choice
                label="Device"
                options=Signal::derive(move || runners.devices().iter().map(|d| (d.key(), d.label())).collect::<Vec<_>>())
                value=Signal::derive(move || runners.chosen().key())
                on_change=choose
            />
            <button class="quiet" on:click=move |_| managing.set(true)>"Runners"</button>
            <div class="row tight push">
                <button hidden=move || !on_gpu.get() || running.get() on:click=move |_| runs.sweep(app)>"Sweep"</button>
                <button on:click=move |_| if running.get() { runs.cancel() } else { runs.start(app) }>
                    {move || if running.get() { "Cancel" } else { "Start" }}
                </button>
            </div>
        </div>
        <Scroll>
            {move || runners.no_gpu().map(|reason| view! { <p class="muted" id="no-gpu">{reason}</p> })}
            <p role="status" id="progress" hidden=move || !running.get()>{runs.progress}</p>
            {move || report::outcome(app)}
            {move || sweep::results(app)}
            {launch_editor(app)}
            {move || on_gpu.get().then(|| gpu_settings(app))}
        </Scroll>
        <Dialog title="Runners" open=managing narrow=true>{runners::manager(runners)}</Dialog>
    }
    .into_any()
}

fn gpu_settings(app: App) -> AnyView {
    view! {
        <Toggle label="Check results against the interpreter, and estimate the work for a roofline" on=app.runs.check />
        {app.runs.sweep_fields.view(app)}
    }
    .into_any()
}

fn launch_editor(app: App) -> AnyView {
    let own = app.document.launch;
    let is_own = Memo::new(move |_| own.read().is_some());
    let proposed = RwSignal::new(String::new());
    let source = Memo::new(move |_| app.compiler.request.read().source.clone());
    Effect::new(move || {
        if !is_own.get() {
            let accept = move |answer: Result<Result<Launch, JobError>, _>| {
                if let Ok(Ok(launch)) = answer {
                    proposed.set(launch.to_json());
                }
            };
            PROPOSER.with(|host| host.ask(&RunRequest::Propose(Box::new(source.get())), accept));
        }
    });
    on_cleanup(|| PROPOSER.with(Host::cancel));
    let text = Memo::new(move |_| own.get().unwrap_or_else(|| proposed.get()));
    let problem = move || Launch::parse(own.read().as_ref()?).err().map(|error| error.to_string());
    let set = move |launch: Option<String>| {
        own.set(launch);
        app.document.adopt();
    };
    view! {
        <div class="row">
            <h3 class="heading">"Launch"</h3>
            <span class="badge" hidden=is_own>"proposed"</span>
            <button class="link push" hidden=move || !is_own.get() on:click=move |_| set(None)>"Propose a launch"</button>
        </div>
        <textarea
            class="mono"
            aria-label="Launch"
            spellcheck="false"
            rows=move || text.read().lines().count().clamp(4, 16) + 1
            prop:value=text
            on:input=move |event| set(Some(event_target_value(&event)))
        />
        <p class="error-text" role="status" id="launch-problem">{problem}</p>
    }
    .into_any()
}
