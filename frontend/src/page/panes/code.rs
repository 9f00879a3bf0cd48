//! The lower panel, whose Assembly and Pipeline panes share one editor.

use leptos::prelude::*;
use tilescope_views::facts;

use super::assembly::Assembly;
use super::pipeline::Pipeline;
use super::{Pane, nothing_yet};
use crate::App;
use crate::editor::{Shown, listing_view};
use crate::widgets::empty;

pub(crate) fn lower(app: App) -> AnyView {
    let is_pipeline = Memo::new(move |_| app.document.lower_pane.get() == Pane::Pipeline);
    let assembly = Assembly::new(app);
    let pipeline = Pipeline::new(app, is_pipeline);
    let shown = Memo::new(move |_| {
        let shown = if is_pipeline.get() {
            pipeline.shown()
        } else {
            assembly.shown()
        };
        shown.unwrap_or(Shown {
            language: "plaintext",
            ..Shown::default()
        })
    });
    let is_blank = Memo::new(move |_| shown.read().text.is_empty());
    let why_blank = move || match app.compiler.good.read().as_ref().and_then(|good| good.kernel()) {
        Some(kernel) if facts::is_hand_written(kernel) => empty("This file goes through no passes."),
        Some(_) => empty("Compiling…"),
        None => nothing_yet(app),
    };
    view! {
        {move || if is_pipeline.get() { pipeline.bar() } else { assembly.bar() }}
        {move || is_blank.get().then(why_blank)}
        <div class="fill" hidden=is_blank>{listing_view(app, shown)}</div>
    }
    .into_any()
}
