//! Running the kernel: in a worker of this page, or on a runner.

mod charts;
mod data;
mod forecast;
mod launch;
mod recordings;
mod report;
mod runners;
mod session;
mod sweep;
mod tensors;
mod timeline;
mod triton;

use leptos::ev::MouseEvent;
use leptos::prelude::*;
use tilescope_document::Action;
use tilescope_protocol::link::Language;

pub(crate) use forecast::{card, card_choice, follow_forecast, forecast_button, hold_forecast};
pub(crate) use recordings::recordings;
pub(crate) use runners::Runners;
pub(crate) use session::{Runs, propose};
pub(crate) use tensors::{bring_tensors, is_tensor_file};
pub(crate) use timeline::follow_timeline;
pub(crate) use triton::{TritonSide, pane as triton_pane};

use crate::App;
use crate::compiler::Author;
use crate::widgets::{Choice, Dialog, Scroll, Toggle, is_repeat, reveal};

pub(crate) fn pane(app: App) -> AnyView {
    let runs = app.runs;
    let runners = app.runners;
    runners.keep_connected();
    let managing = RwSignal::new(false);
    let running = Memo::new(move |_| runs.progress.read().is_some());
    let on_gpu = Memo::new(move |_| runners.chosen().device.is_gpu());
    let has_assertions = Memo::new(move |_| {
        app.document.language.get() == Language::Python && app.document.text.read().contains("assert")
    });
    let can_sweep = move || on_gpu.get() && app.compiler.author.get() != Author::Triton;
    let choose = move |key: String| {
        runners.choose(key);
        if let Some(target) = runners.chosen().device.target {
            app.document.apply(Action::PickTarget(target));
        }
    };
    let start_or_cancel = move |click: MouseEvent| match running.get() {
        _ if is_repeat(&click) => {}
        true => runs.cancel(),
        false => runs.start(app),
    };
    // The user may have scrolled down to the launch, or on a narrow screen be in another panel.
    Effect::new(move || {
        let id = match (running.get(), runs.outcome.read().is_some()) {
            (true, _) => "progress",
            (false, true) => "outcome",
            (false, false) if runs.ranked.read_untracked().is_some() => "ranking",
            (false, false) => "sweep",
        };
        request_animation_frame(move || reveal(id));
    });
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
                <button hidden=move || !can_sweep() || running.get() on:click=move |_| runs.sweep(app)>"Sweep"</button>
                <button on:click=start_or_cancel>{move || if running.get() { "Cancel" } else { "Start" }}</button>
            </div>
        </div>
        <Scroll>
            <p role="status" id="progress" hidden=move || !running.get()>{runs.progress}</p>
            {move || report::outcome(app)}
            {move || sweep::results(app)}
            {move || forecast::results(app)}
            {move || report::pinned(app)}
            {runners::status(runners)}
            {launch::editor(app)}
            {move || has_assertions.get().then(|| view! { <Toggle label="Compile assertions, as debug=True does" on=runs.debug /> })}
            {move || if on_gpu.get() { gpu_settings(app) } else { sweep::fields(app) }}
            <div class="row" hidden=move || app.compiler.author.get() == Author::Triton>
                {card_choice(app)}
                <button disabled=running on:click=move |_| runs.rank(app)>"Rank configurations"</button>
                <span class="muted">"By Triton's predicted time: the file's autotune configs, or else the values above."</span>
            </div>
        </Scroll>
        <Dialog title="Runners" open=managing narrow=true>{runners::manager(runners)}</Dialog>
    }
    .into_any()
}

fn gpu_settings(app: App) -> AnyView {
    view! {
        <Toggle label="Check results against the interpreter, and estimate the work for a roofline" on=app.runs.check />
        {sweep::fields(app)}
    }
    .into_any()
}
