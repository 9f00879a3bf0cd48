//! The top of the page: compiler options, and the ways to share.

use leptos::prelude::*;
use leptos::task::spawn_local;
use tilescope_core::{Kernel, Target, Vendor};
use tilescope_document::{Action, Setting};

use crate::compiler::Author;
use crate::widgets::{Choice, Dialog};
use crate::{App, address, browser, editor, library, markdown, run};

const THEME_KEY: &str = "tilescope.theme";

pub(crate) fn header(app: App) -> AnyView {
    let library_open = RwSignal::new(false);
    // What could not reach the clipboard, to be copied by hand.
    let uncopied = RwSignal::new(String::new());
    let uncopied_open = RwSignal::new(false);
    let copy = async move |text: String, confirmation: &str| {
        if browser::copy(&text).await {
            app.notices.confirm(confirmation);
        } else {
            uncopied.set(text);
            uncopied_open.set(true);
        }
    };
    let report =
        move |_| spawn_local(async move { copy(markdown::report(app).await, "Copied a report in Markdown.").await });
    let share = move |_| {
        let url = address::share_url(app);
        spawn_local(async move { copy(url, "Copied a link to this page as it stands.").await });
    };
    view! {
        <div class="top">
            <h1><Logo />"Tilescope"</h1>
            <button on:click=move |_| library_open.set(true)>"Examples"</button>
            {run::recordings(app)}
            {options(app)}
            <div class="row tight push">
                {theme_button()}
                <button class="quiet" on:click=report>"Copy as Markdown"</button>
                <button on:click=share>"Share"</button>
                <button class="primary" on:click=move |_| app.runs.start(app)>"Run"</button>
            </div>
        </div>
        <Dialog title="Examples and drafts" open=library_open>{library::library(app, library_open)}</Dialog>
        <Dialog title="Copy this text" open=uncopied_open narrow=true>
            <p>"The browser does not let this page use the clipboard."</p>
            <textarea class="mono" rows="8" readonly aria-label="Text to copy" prop:value=uncopied />
        </Dialog>
    }
    .into_any()
}

#[component]
fn Logo() -> impl IntoView {
    view! { <span class="logo" inner_html=include_str!("../../icon.svg") aria-hidden="true" /> }
}

fn options(app: App) -> AnyView {
    let target = Memo::new(move |_| app.compiler.target());
    let targets: Vec<_> = Target::all()
        .map(|target| (target.to_string(), format!("{target} · {}", target.cards())))
        .collect();
    // A size that is set bears on the Targets pane, whichever target is chosen.
    let has_mfma = Memo::new(move |_| {
        target.get().vendor() == Vendor::Amd || app.document.options.read().matrix_instr_size.is_some()
    });
    // A kernel that is compiled as it is written has its stages and its instructions already.
    let is_planned = Memo::new(move |_| app.compiler.author.get() == Author::Tilescope);
    let stages = move || match is_planned.get() {
        true => number(app, "Stages", &[1, 2, 3, 4, 5, 6, 7, 8], Setting::Stages, |k| {
            Some(k.num_stages)
        }),
        false => view! { <span class="muted">"Stages as written"</span> }.into_any(),
    };
    let mfma = move || {
        (has_mfma.get() && is_planned.get()).then(|| number(app, "MFMA size", &[16, 32], Setting::MfmaSize, |_| None))
    };
    view! {
        <div class="row" role="group" aria-label="Compiler options">
            <Choice
                label="Target"
                options=targets
                value=Signal::derive(move || target.get().to_string())
                on_change=move |name| app.document.apply(Action::PickTarget(name))
            />
            {number(app, "Warps", &[1, 2, 4, 8, 16, 32], Setting::Warps, |k| Some(k.num_warps))}
            {stages}
            {mfma}
        </div>
    }
    .into_any()
}

/// A numeric option, which may be left to the compiler.
fn number(
    app: App,
    label: &'static str,
    usual: &'static [u32],
    setting: Setting,
    in_use: fn(&Kernel) -> Option<u32>,
) -> AnyView {
    let chosen = Memo::new(move |_| setting.of(&app.document.options.read()));
    let choices = move || {
        let automatic = app
            .compiler
            .good
            .with(|good| in_use(good.as_ref()?.kernel()?))
            .filter(|_| chosen.get().is_none());
        let automatic = automatic.map_or("auto".to_owned(), |value| format!("auto ({value})"));
        let values = usual
            .iter()
            .copied()
            .chain(chosen.get().filter(|value| !usual.contains(value)));
        [(String::new(), automatic)]
            .into_iter()
            .chain(values.map(|v| (v.to_string(), v.to_string())))
            .collect::<Vec<_>>()
    };
    view! {
        <Choice
            label
            options=Signal::derive(choices)
            value=Signal::derive(move || chosen.get().map(|value| value.to_string()).unwrap_or_default())
            on_change=move |value: String| app.document.apply(Action::Pick(setting, value.parse().ok()))
        />
    }
    .into_any()
}

fn theme_button() -> AnyView {
    let preferred = window()
        .match_media("(prefers-color-scheme: dark)")
        .ok()
        .flatten()
        .is_some_and(|q| q.matches());
    let dark = RwSignal::new(browser::load::<String>(THEME_KEY).map_or(preferred, |theme| theme == "dark"));
    let name = move || if dark.get() { "dark" } else { "light" };
    Effect::new(move || {
        if let Some(root) = document().document_element() {
            root.set_attribute("data-theme", name()).ok();
        }
        editor::set_theme(&format!("tilescope-{}", name()));
    });
    let toggle = move |_| {
        dark.update(|dark| *dark = !*dark);
        browser::store(THEME_KEY, &name());
    };
    view! { <button class="quiet" on:click=toggle>{move || if dark.get() { "Light theme" } else { "Dark theme" }}</button> }
        .into_any()
}
