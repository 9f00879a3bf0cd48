//! The layouts that each tensor passes through, and the choice among them.

use leptos::prelude::*;
use tilescope_views::layout::{self, Entry, Level, Picture};

use super::{followed, line_link, nothing_yet, options_of, tile};
use crate::App;
use crate::widgets::{Choice, Scroll, empty};

const COLOURS: [(Level, &str); 3] = [
    (Level::Warp, "warp"),
    (Level::Lane, "lane"),
    (Level::Register, "register"),
];

/// What the user has picked. It outlives the pane.
#[derive(Clone, Copy)]
pub(super) struct Chosen {
    key: RwSignal<String>,
    /// The coordinates of an element.
    element: RwSignal<Vec<u32>>,
    colour: RwSignal<Level>,
}

impl Chosen {
    pub(super) fn new() -> Self {
        Self {
            key: RwSignal::default(),
            element: RwSignal::default(),
            colour: RwSignal::new(Level::Warp),
        }
    }
}

pub(super) fn pane(app: App, chosen: Chosen) -> AnyView {
    let entries = Memo::new(move |_| {
        let good = app.compiler.good.get();
        good.and_then(|good| Some(layout::entries(good.kernel()?, &good.lines())))
            .unwrap_or_default()
    });
    follow_cursor(app, entries, chosen.key);
    let entry = Memo::new(move |_| {
        let entries = entries.read();
        entries
            .iter()
            .find(|entry| entry.key == *chosen.key.read())
            .or_else(|| layout::first_shown(&entries))
            .cloned()
    });
    let picture = Memo::new(move |_| Picture::new(&entry.read().as_ref()?.subject));
    let colour_name = move || {
        COLOURS
            .iter()
            .find(|colour| colour.0 == chosen.colour.get())
            .map_or("", |colour| colour.1)
            .to_owned()
    };
    let set_colour = move |name: String| {
        chosen.colour.set(
            COLOURS
                .iter()
                .find(|colour| colour.1 == name)
                .map_or(Level::Warp, |colour| colour.0),
        );
    };
    view! {
        <div class="bar" hidden=move || entries.read().is_empty()>
            <Choice
                label="Value"
                options=Signal::derive(move || options_of(&entries.read()))
                value=Signal::derive(move || entry.get().map(|entry| entry.key).unwrap_or_default())
                on_change=move |key| chosen.key.set(key)
            />
            <span hidden=move || picture.read().as_ref().and_then(Picture::map).is_none()>
                <Choice
                    label="Colour by"
                    options=COLOURS.map(|(_, name)| (name.to_owned(), name.to_owned())).to_vec()
                    value=Signal::derive(colour_name)
                    on_change=set_colour
                />
            </span>
            <span class="push">{move || entry.read().as_ref().map(|entry| line_link(app, entry.line))}</span>
        </div>
        <Scroll>
            {way(entries, entry, chosen.key)}
            {move || entry.get()?.subject.note.map(|note| view! { <p class="muted">{note}</p> })}
            {move || match picture.get() {
                Some(picture) => tile::view(picture, chosen.element, chosen.colour),
                None if app.compiler.good.read().is_none() => nothing_yet(app),
                None => empty("This kernel computes no tensors."),
            }}
        </Scroll>
    }
    .into_any()
}

/// Shows what the selected source lines compute. A selection that was there when the pane opened overrules no choice.
fn follow_cursor(app: App, entries: Memo<Vec<Entry>>, key: RwSignal<String>) {
    Effect::new(move |has_run: Option<()>| {
        let Some(followed) = followed(app) else { return };
        let shown = key.get_untracked();
        let entries = entries.read_untracked();
        let keeps_choice = has_run.is_none() && entries.iter().any(|entry| entry.key == shown);
        if let Some(entry) = layout::at_cursor(&entries, &followed, &shown).filter(|_| !keeps_choice) {
            key.set(entry.key.clone());
        }
    });
}

/// A button for each layout that the value passes through.
fn way(entries: Memo<Vec<Entry>>, shown: Memo<Option<Entry>>, key: RwSignal<String>) -> AnyView {
    let steps = Memo::new(move |_| {
        let entries = entries.read();
        let way = shown
            .read()
            .as_ref()
            .map(|shown| layout::way_of(&entries, shown))
            .unwrap_or_default();
        way.into_iter()
            .map(|entry| (entry.key.clone(), layout::role_name(entry.subject.role)))
            .collect::<Vec<_>>()
    });
    let button = move |(own, role): (String, &'static str)| {
        let picked = own.clone();
        let is_shown = move || shown.read().as_ref().is_some_and(|shown| shown.key == own).to_string();
        view! { <button aria-pressed=is_shown on:click=move |_| key.set(picked.clone())>{role}</button> }
    };
    view! {
        <div class="row tight" role="group" aria-label="Layouts of this value" hidden=move || steps.read().len() < 2>
            <For each=move || steps.get() key=Clone::clone children=button />
        </div>
    }
    .into_any()
}
