//! Which warp, lane and register holds each element of a value.
//!
//! The whole tile is a bitmap with a pixel for each element, and a table magnifies the part round the cursor, so the
//! cost of moving about does not grow with the tile.

use leptos::ev::{KeyboardEvent, MouseEvent};
use leptos::html;
use leptos::prelude::*;
use tilescope_core::{Kernel, ValueReport};
use wasm_bindgen::{Clamped, JsCast};
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

use super::layout_map::{LayoutMap, Level, Slot};
use super::{PALETTE, hue_style, line_link, nothing_yet};
use crate::widgets::{Choice, Scroll, empty, pointer_fraction};
use crate::{App, format};

/// A vector is folded into rows of this length.
const FOLD: u32 = 64;
/// The rows and columns that are magnified.
const WINDOW: (u32, u32) = (8, 8);
const LEVELS: [(Level, &str); 3] = [(Level::Warp, "Warp"), (Level::Lane, "Lane"), (Level::Register, "Register")];

#[derive(Clone, PartialEq)]
struct Picture {
    map: LayoutMap,
    shape: Vec<u32>,
    rows: u32,
    columns: u32,
}

/// One layout of one value.
#[derive(Clone, PartialEq)]
struct Entry {
    /// Stays the same across edits that leave the value alone.
    key: String,
    label: String,
    line: u32,
    of_dot: bool,
    picture: Picture,
}

pub(super) fn pane(app: App) -> AnyView {
    let entries = Memo::new(move |_| {
        let good = app.compiler.good.get()?;
        let places = good.places();
        Some(entries(good.kernel()?, |span| places.line(span)))
    });
    let wanted = RwSignal::new(String::new());
    // The picture follows the cursor in the source.
    Effect::new(move || {
        let Some(selection) = app.selection.get() else { return };
        let entries = entries.read_untracked();
        let mut on_line = entries.iter().flatten().filter(|entry| selection.lines.contains(&entry.line));
        if let Some(entry) =
            on_line.clone().next().filter(|_| !on_line.any(|entry| entry.key == *wanted.read_untracked()))
        {
            wanted.set(entry.key.clone());
        }
    });
    let entry = Memo::new(move |_| {
        let entries = entries.read();
        let mut all = entries.iter().flatten();
        let named = all.clone().find(|entry| entry.key == *wanted.read());
        named.or_else(|| all.clone().find(|entry| entry.of_dot)).or_else(|| all.next_back()).cloned()
    });
    let picture = Memo::new(move |_| entry.get().map(|entry| entry.picture));
    let colour = RwSignal::new(Level::Warp);
    let options = move || entries.read().iter().flatten().map(|e| (e.key.clone(), e.label.clone())).collect::<Vec<_>>();
    let name_of = move |level| LEVELS.iter().find(|entry| entry.0 == level).map_or("", |entry| entry.1).to_owned();
    view! {
        <div class="bar">
            <Choice
                label="Value"
                options=Signal::derive(options)
                value=Signal::derive(move || entry.get().map(|entry| entry.key).unwrap_or_default())
                on_change=move |key| wanted.set(key)
            />
            <Choice
                label="Colour by"
                options=LEVELS.map(|(_, name)| (name.to_owned(), name.to_lowercase())).to_vec()
                value=Signal::derive(move || name_of(colour.get()))
                on_change=move |name: String| colour.set(LEVELS.iter().find(|e| e.1 == name).map_or(Level::Warp, |e| e.0))
            />
            <span class="push">{move || entry.get().map(|entry| line_link(app, entry.line))}</span>
        </div>
        <Scroll>
            {move || match picture.get() {
                Some(picture) => picture_view(picture, colour),
                None if entries.read().is_none() => nothing_yet(app),
                None => empty("This kernel computes no tensors."),
            }}
        </Scroll>
    }
    .into_any()
}

fn entries(kernel: &Kernel, line_of: impl Fn(tilescope_core::Span) -> u32) -> Vec<Entry> {
    let mut seen = std::collections::BTreeMap::<&str, u32>::new();
    let mut entries = Vec::new();
    for value in &kernel.values {
        let line = line_of(value.span);
        for (index, layout) in value.layouts.iter().enumerate() {
            let nth = seen.entry(&value.name).and_modify(|count| *count += 1).or_default();
            let which = match value.layouts.len() {
                1 => String::new(),
                count => format!(", layout {} of {count}", index + 1),
            };
            entries.push(Entry {
                key: format!("{} {nth}", value.name),
                label: format!("{} : {}{which}", value.name, format::joined(&value.shape, "×")),
                line,
                of_dot: kernel.dots.iter().any(|dot| line_of(dot.span) == line),
                picture: Picture::new(value, LayoutMap::new(layout)),
            });
        }
    }
    entries
}

impl Picture {
    fn new(value: &ValueReport, map: LayoutMap) -> Self {
        let elements: u32 = value.shape.iter().product();
        let columns = match value.shape[..] {
            [.., _, columns] => columns,
            _ => elements.min(FOLD),
        };
        Self { map, shape: value.shape.clone(), rows: elements / columns, columns }
    }

    fn coordinates(&self, element: u32) -> String {
        let mut stride: u32 = self.shape.iter().product();
        let each = self.shape.iter().map(|&size| {
            stride /= size;
            element / stride % size
        });
        format!("[{}]", format::joined(each, ", "))
    }

    fn paint(&self, canvas: &HtmlCanvasElement, colour_of: impl Fn(u32) -> [u8; 4]) -> Option<()> {
        let pixels: Vec<u8> = (0..self.rows * self.columns).flat_map(colour_of).collect();
        let image = ImageData::new_with_u8_clamped_array(Clamped(&pixels), self.columns).ok()?;
        context(canvas)?.put_image_data(&image, 0.0, 0.0).ok()
    }

    /// The hue tells the chosen level apart, and alternate shades show where one lane's elements end.
    fn colour(&self, element: u32, level: Level) -> [u8; 4] {
        let slot = self.map.slot(element);
        let [red, green, blue] = PALETTE[self.map.get(slot, level) as usize % PALETTE.len()];
        let lane = self.map.get(slot, Level::Lane);
        let lighter = if level == Level::Lane { lane / PALETTE.len() as u32 } else { lane }.count_ones() % 2 == 1;
        [red, green, blue, if lighter { 170 } else { 255 }]
    }
}

fn context(canvas: &HtmlCanvasElement) -> Option<CanvasRenderingContext2d> {
    Some(canvas.get_context("2d").ok()??.unchecked_into())
}

fn picture_view(picture: Picture, colour: RwSignal<Level>) -> AnyView {
    let (rows, columns) = (picture.rows, picture.columns);
    let picture = StoredValue::new(picture);
    let slot = RwSignal::new(0 as Slot);
    let element = Memo::new(move |_| picture.read_value().map.element(slot.get()));
    let go_to = move |row: u32, column: u32| {
        slot.set(picture.read_value().map.slot(row.min(rows - 1) * columns + column.min(columns - 1)));
    };
    let (tile, marks) = (NodeRef::<html::Canvas>::new(), NodeRef::<html::Canvas>::new());
    Effect::new(move |_| {
        let (picture, level) = (picture.read_value(), colour.get());
        picture.paint(&tile.get()?, |element| picture.colour(element, level))
    });
    Effect::new(move |_| {
        let context = context(&marks.get()?)?;
        context.clear_rect(0.0, 0.0, columns.into(), rows.into());
        for held in picture.read_value().map.of_thread(slot.get()) {
            context.fill_rect((held % columns).into(), (held / columns).into(), 1.0, 1.0);
        }
        Some(())
    });
    let point = move |event: MouseEvent| {
        if let Some(canvas) = tile.get().filter(|_| event.buttons() == 1) {
            let (x, y) = pointer_fraction(&event, &canvas);
            go_to((y * f64::from(rows)) as u32, (x * f64::from(columns)) as u32);
        }
    };
    let step = move |event: KeyboardEvent| {
        let (row, column) = (element.get() / columns, element.get() % columns);
        let by = if event.shift_key() { WINDOW.0 } else { 1 };
        match event.key().as_str() {
            "ArrowUp" => go_to(row.saturating_sub(by), column),
            "ArrowDown" => go_to(row + by, column),
            "ArrowLeft" => go_to(row, column.saturating_sub(by)),
            "ArrowRight" => go_to(row, column + by),
            _ => return,
        }
        event.prevent_default();
    };
    // The first row and column of the magnified part.
    let corner = Memo::new(move |_| {
        (element.get() / columns / WINDOW.0 * WINDOW.0, element.get() % columns / WINDOW.1 * WINDOW.1)
    });
    let frame = move || {
        let percent = |part: u32, whole: u32| 100.0 * f64::from(part.min(whole)) / f64::from(whole);
        let (top, left) = (percent(corner.get().0, rows), percent(corner.get().1, columns));
        format!(
            "top: {top}%; left: {left}%; height: {}%; width: {}%",
            percent(WINDOW.0, rows),
            percent(WINDOW.1, columns)
        )
    };
    let aspect = format!("--aspect: {}", (f64::from(columns) / f64::from(rows)).clamp(0.25, 4.0));
    view! {
        <div class="row">
            {LEVELS.map(|(level, name)| number_input(picture, slot, level, name))}
            <output id="holder" class="push">{move || describe(&picture.read_value(), slot.get())}</output>
        </div>
        <div class="layout">
            <div
                class="tile"
                style=aspect
                role="application"
                tabindex="0"
                aria-label="The whole tile. Arrow keys move between elements."
                on:mousedown=point
                on:mousemove=point
                on:keydown=step
            >
                <canvas node_ref=tile width=columns height=rows />
                <canvas node_ref=marks width=columns height=rows />
                <div class="frame" style=frame />
            </div>
            {move || magnifier(&picture.read_value(), corner.get(), slot, colour.get())}
        </div>
        <p class="muted">
            "Click or drag on the tile, or pick a thread: its elements turn black. Cells read lane:register."
            {(picture.read_value().shape.len() == 1 && rows > 1).then(|| format!(" The vector is folded into rows of {FOLD}."))}
        </p>
    }
    .into_any()
}

fn number_input(picture: StoredValue<Picture>, slot: RwSignal<Slot>, level: Level, name: &'static str) -> AnyView {
    let set = move |event| {
        if let Ok(number) = event_target_value(&event).parse() {
            slot.set(picture.read_value().map.with(slot.get(), level, number));
        }
    };
    let last = picture.read_value().map.count(level) - 1;
    let value = move || picture.read_value().map.get(slot.get(), level);
    view! { <label><span>{name}</span><input type="number" min="0" max=last prop:value=value on:input=set /></label> }
        .into_any()
}

fn describe(picture: &Picture, slot: Slot) -> String {
    let holders = LEVELS.map(|(level, name)| match &picture.map.holders(slot, level)[..] {
        [only] => format!("{} {only}", name.to_lowercase()),
        [first, second, _, _, .., last] => format!("{}s {first}, {second} … {last}", name.to_lowercase()),
        few => format!("{}s {}", name.to_lowercase(), format::joined(few, ", ")),
    });
    format!("{} is in {}", picture.coordinates(picture.map.element(slot)), holders.join(" · "))
}

fn magnifier(picture: &Picture, (top, left): (u32, u32), chosen: RwSignal<Slot>, colour: Level) -> AnyView {
    let (map, now) = (&picture.map, chosen.get());
    let columns = left..(left + WINDOW.1).min(picture.columns);
    let cell = |element: u32| {
        let slot = map.slot(element);
        let same_thread =
            map.with(slot, Level::Register, 0) == map.with(map.slot(map.element(now)), Level::Register, 0);
        view! {
            <td
                style=hue_style(map.get(slot, colour) as usize)
                class:held=same_thread
                class:cursor=element == map.element(now)
                on:click=move |_| chosen.set(slot)
            >
                {format!("{}:{}", map.get(slot, Level::Lane), map.get(slot, Level::Register))}
            </td>
        }
    };
    let rows = (top..(top + WINDOW.0).min(picture.rows)).map(|row| {
        let label = if picture.shape.len() == 1 { row * picture.columns } else { row };
        let cells = columns.clone().map(|column| cell(row * picture.columns + column)).collect_view();
        view! { <tr><th scope="row">{label}</th>{cells}</tr> }
    });
    let headings = columns.clone().map(|column| view! { <th scope="col">{column}</th> }).collect_view();
    view! { <table class="magnifier"><tr><td />{headings}</tr>{rows.collect_view()}</table> }.into_any()
}
