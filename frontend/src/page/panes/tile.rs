//! The picture of one layout, and the cursor that moves about it.
//!
//! The whole tile is a bitmap with a pixel for each element, and a table magnifies the part round the cursor, so the
//! cost of moving about does not grow with the tile.

use leptos::ev::{KeyboardEvent, MouseEvent};
use leptos::html;
use leptos::prelude::*;
use tilescope_views::layout::{Grid, Level, Picture, Slot};
use web_sys::HtmlCanvasElement;

use super::{PALETTE, hue_style};
use crate::widgets::{canvas_context, paint_canvas, pointer_fraction, prose};

/// How many rows, and how many columns, are magnified.
const WINDOW: u32 = 8;
const LEVELS: [Level; 3] = [Level::Warp, Level::Lane, Level::Register];

#[derive(Clone, Copy)]
struct Cursor {
    picture: StoredValue<Picture>,
    /// What the user asked for, perhaps in another tensor.
    coordinates: RwSignal<Vec<u32>>,
    element: Memo<u32>,
    /// The thread and the register that were typed. Several may hold one element.
    typed: RwSignal<Slot>,
}

impl Cursor {
    fn grid(self) -> Grid {
        self.picture.read_value().grid.clone()
    }

    fn go_to(self, element: u32) {
        self.coordinates.set(self.grid().coordinates(element));
    }

    fn go_to_cell(self, row: u32, column: u32) {
        let Grid { rows, columns, .. } = self.grid();
        self.go_to(row.min(rows - 1) * columns + column.min(columns - 1));
    }

    fn row(self) -> u32 {
        self.element.get() / self.grid().columns
    }

    fn column(self) -> u32 {
        self.element.get() % self.grid().columns
    }

    /// Absent in shared memory.
    fn slot(self) -> Option<Slot> {
        let picture = self.picture.read_value();
        let map = picture.map()?;
        let element = self.element.get();
        Some(
            Some(self.typed.get())
                .filter(|&typed| map.element(typed) == element)
                .unwrap_or_else(|| map.slot(element)),
        )
    }
}

pub(super) fn view(picture: Picture, coordinates: RwSignal<Vec<u32>>, colour: RwSignal<Level>) -> AnyView {
    let legend = format!("{} {}", picture.legend(), picture.grid.folding().unwrap_or_default());
    let axes = 0..picture.grid.shape.len();
    let picture = StoredValue::new(picture);
    let element = Memo::new(move |_| picture.read_value().grid.nearest(&coordinates.read()));
    let cursor = Cursor {
        picture,
        coordinates,
        element,
        typed: RwSignal::new(0),
    };
    let in_assembly = move || Some(prose(&picture.read_value().in_assembly(cursor.slot()?)?));
    view! {
        <div class="row">
            {axes.map(|axis| axis_input(cursor, axis)).collect_view()}
            <div class="row push">{LEVELS.map(|level| level_input(cursor, level))}</div>
        </div>
        <output>
            <b id="holder">{move || picture.read_value().describe(element.get())}</b>
            <span id="register">{in_assembly}</span>
        </output>
        <div class="layout">{whole_tile(cursor, colour)} {move || magnifier(cursor, colour.get())}</div>
        <p class="muted">{legend}</p>
    }
    .into_any()
}

fn number_input(name: String, count: u32, value: Signal<u32>, set: impl Fn(u32) + 'static) -> AnyView {
    let typed = move |event| {
        if let Ok(number) = event_target_value(&event).parse::<u32>() {
            set(number.min(count - 1));
        }
    };
    view! {
        <label>
            <span>{name}</span>
            <input type="number" min="0" max=count - 1 prop:value=move || value.get() on:input=typed />
        </label>
    }
    .into_any()
}

fn axis_input(cursor: Cursor, axis: usize) -> AnyView {
    let grid = cursor.grid();
    let coordinates = move || cursor.grid().coordinates(cursor.element.get());
    let set = move |number| {
        let mut moved = coordinates();
        moved[axis] = number;
        cursor.coordinates.set(moved);
    };
    number_input(
        grid.axis_name(axis),
        grid.shape[axis],
        Signal::derive(move || coordinates()[axis]),
        set,
    )
}

fn level_input(cursor: Cursor, level: Level) -> Option<AnyView> {
    let picture = cursor.picture.read_value();
    let map = StoredValue::new(picture.map()?.clone());
    let slot = move || cursor.slot().unwrap_or_default();
    let set = move |number| {
        let typed = map.read_value().with(slot(), level, number);
        cursor.typed.set(typed);
        cursor.go_to(map.read_value().element(typed));
    };
    let value = Signal::derive(move || map.read_value().get(slot(), level));
    Some(number_input(
        picture.level_name(level).to_owned(),
        map.read_value().count(level),
        value,
        set,
    ))
}

fn paint(canvas: &HtmlCanvasElement, picture: &Picture, level: Level) -> Option<()> {
    let pixel = |element| {
        let shade = picture.shade(element, level);
        let [red, green, blue] = PALETTE[shade.hue as usize % PALETTE.len()];
        [red, green, blue, if shade.lighter { 170 } else { 255 }]
    };
    let Grid { rows, columns, .. } = picture.grid;
    let pixels: Vec<u8> = (0..rows * columns).flat_map(pixel).collect();
    paint_canvas(canvas, &pixels)
}

/// Blackens the elements of the cursor's thread.
fn mark_thread(canvas: &HtmlCanvasElement, cursor: Cursor) -> Option<()> {
    let Grid { rows, columns, .. } = cursor.grid();
    let context = canvas_context(canvas)?;
    context.clear_rect(0.0, 0.0, columns.into(), rows.into());
    for held in cursor.picture.read_value().map()?.of_thread(cursor.slot()?) {
        context.fill_rect((held % columns).into(), (held / columns).into(), 1.0, 1.0);
    }
    Some(())
}

/// The first of the magnified rows, or columns.
fn window_start(position: u32) -> u32 {
    position / WINDOW * WINDOW
}

fn whole_tile(cursor: Cursor, colour: RwSignal<Level>) -> AnyView {
    let Grid { rows, columns, .. } = cursor.grid();
    let tile = NodeRef::<html::Canvas>::new();
    let marks = NodeRef::<html::Canvas>::new();
    Effect::new(move |_| paint(&tile.get()?, &cursor.picture.read_value(), colour.get()));
    Effect::new(move |_| mark_thread(&marks.get()?, cursor));
    let point = move |event: MouseEvent| {
        if let Some(canvas) = tile.get().filter(|_| event.buttons() == 1) {
            let (x, y) = pointer_fraction(&event, &canvas);
            cursor.go_to_cell((y * f64::from(rows)) as u32, (x * f64::from(columns)) as u32);
        }
    };
    let step = move |event: KeyboardEvent| {
        let by = if event.shift_key() { WINDOW } else { 1 };
        match event.key().as_str() {
            "ArrowUp" => cursor.go_to_cell(cursor.row().saturating_sub(by), cursor.column()),
            "ArrowDown" => cursor.go_to_cell(cursor.row() + by, cursor.column()),
            "ArrowLeft" => cursor.go_to_cell(cursor.row(), cursor.column().saturating_sub(by)),
            "ArrowRight" => cursor.go_to_cell(cursor.row(), cursor.column() + by),
            _ => return,
        }
        event.prevent_default();
    };
    let frame = move || {
        let percent = |part: u32, whole: u32| 100.0 * f64::from(part.min(whole)) / f64::from(whole);
        format!(
            "top: {}%; left: {}%; height: {}%; width: {}%",
            percent(window_start(cursor.row()), rows),
            percent(window_start(cursor.column()), columns),
            percent(WINDOW, rows),
            percent(WINDOW, columns)
        )
    };
    view! {
        <div
            class="tile"
            style=format!("--aspect: {}", (f64::from(columns) / f64::from(rows)).clamp(0.25, 4.0))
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
    }
    .into_any()
}

fn magnifier(cursor: Cursor, colour: Level) -> AnyView {
    let picture = cursor.picture.read_value();
    let grid = &picture.grid;
    let window = |position, size: u32| window_start(position)..size.min(window_start(position) + WINDOW);
    let columns = window(cursor.column(), grid.columns);
    let chosen = cursor.element.get();
    let cell = |element: u32| {
        view! {
            <td
                style=hue_style(picture.shade(element, colour).hue as usize)
                class:held=picture.together(element, chosen)
                class:cursor=element == chosen
                on:click=move |_| cursor.go_to(element)
            >
                {picture.cell(element)}
            </td>
        }
    };
    let rows = window(cursor.row(), grid.rows).map(|row| {
        let cells = columns
            .clone()
            .map(|column| cell(row * grid.columns + column))
            .collect_view();
        view! { <tr><th scope="row">{grid.row_name(row)}</th>{cells}</tr> }
    });
    let headings = columns
        .clone()
        .map(|column| view! { <th scope="col">{column}</th> })
        .collect_view();
    view! {
        <table class="magnifier" aria-label="The elements round the chosen one">
            <tr><td />{headings}</tr>
            {rows.collect_view()}
        </table>
    }
    .into_any()
}
