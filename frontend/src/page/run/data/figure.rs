//! One heat map, with its legend and the element that is chosen in it.

use leptos::ev::MouseEvent;
use leptos::html;
use leptos::prelude::*;
use tilescope_views::data::{Fact, Figure, Marked, Pick, Picture, Reading, Subject};

use super::Viewer;
use crate::format;
use crate::run::report::line_of_run;
use crate::widgets::{paint_canvas, pointer_fraction, prose, reveal};

impl Viewer {
    fn pick(self, subject: Subject, element: usize, is_cell: bool) {
        self.selection.write().pick = Some(Pick {
            subject,
            element,
            is_cell,
        });
    }
}

fn css_colour([red, green, blue]: [u8; 3]) -> String {
    format!("rgb({red} {green} {blue})")
}

pub(super) fn view(viewer: Viewer, figure: &Figure) -> AnyView {
    let subject = figure.subject;
    let grid = figure.picture.grid;
    let shape = match grid.is_folded {
        true => format::counted(grid.elements, "element"),
        false => format!("{} × {}", grid.rows(), grid.columns),
    };
    let row_length = match subject {
        Subject::Buffer(number) => Some(row_length_field(
            viewer,
            number,
            if grid.is_folded { grid.elements } else { grid.columns },
        )),
        _ => None,
    };
    view! {
        <figure class="heat" aria-label=figure.title.clone()>
            <figcaption class="row"><code>{figure.title.clone()}</code><span class="muted">{shape}</span>{row_length}</figcaption>
            {map(viewer, figure)}
            {legend(viewer, subject, &figure.picture)}
            {figure.reading.as_ref().map(|chosen| reading(viewer, subject, chosen))}
        </figure>
    }
    .into_any()
}

fn row_length_field(viewer: Viewer, buffer: usize, length: usize) -> AnyView {
    let set = move |event| {
        if let Ok(length) = event_target_value(&event).parse() {
            viewer.selection.write().row_lengths.insert(buffer, length);
        }
    };
    view! { <label class="push"><span>"Row length"</span><input type="number" min="1" value=length on:change=set /></label> }.into_any()
}

fn map(viewer: Viewer, figure: &Figure) -> AnyView {
    let subject = figure.subject;
    let grid = figure.picture.grid;
    let [down, across] = grid.cells();
    let canvas = NodeRef::<html::Canvas>::new();
    let pixels = figure.picture.pixels.clone();
    Effect::new(move |_| paint_canvas(&canvas.get()?, &pixels.0));
    let point = move |event: MouseEvent| {
        let (x, y) = pointer_fraction(&event, &event_target(&event));
        viewer.pick(subject, grid.element_at(x, y), true);
    };
    let cursor = figure.reading.as_ref().map(|reading| {
        let centre = |position: usize, size: usize| 100.0 * (position as f64 + 0.5) / size as f64;
        let top = centre(reading.element / grid.columns, grid.rows());
        let left = centre(reading.element % grid.columns, grid.columns);
        view! { <div class="cursor" style=format!("top: {top}%; left: {left}%") /> }
    });
    view! {
        <div class="map" style=format!("--rows: {down}; --columns: {across}")>
            <canvas node_ref=canvas role="img" aria-label="The elements, by colour" width=across height=down on:click=point />
            {cursor}
        </div>
    }
    .into_any()
}

/// Each entry leads to an element, so that the picture can be read with no pointer.
fn legend(viewer: Viewer, subject: Subject, picture: &Picture) -> AnyView {
    let entry = |swatch: String, text: String, element: usize| {
        view! {
            <button class="link" on:click=move |_| viewer.pick(subject, element, false)>
                <span class="swatch" style=format!("background: {swatch}") />{text}
            </button>
        }
    };
    let [dark, light] = Picture::ramp().map(css_colour);
    let ramp = picture.range.map(|[low, high]| {
        let text = format!("{} to {}", format::figure(low), format::figure(high));
        entry(format!("linear-gradient(90deg, {dark}, {light})"), text, 0)
    });
    let of_mark = |it: &Marked| {
        entry(
            css_colour(it.mark.colour()),
            format!("{} {}", it.count, it.mark.name()),
            it.first,
        )
    };
    view! { <div class="row">{ramp}{picture.marked.iter().map(of_mark).collect_view()}</div> }.into_any()
}

fn reading(viewer: Viewer, subject: Subject, reading: &Reading) -> AnyView {
    let cell = |&(element, ref text): &(usize, String)| {
        view! {
            <td>
                <button aria-pressed=(element == reading.element).to_string() on:click=move |_| viewer.pick(subject, element, false)>
                    {text.clone()}
                </button>
            </td>
        }
    };
    let rows = reading
        .window
        .iter()
        .map(|row| view! { <tr>{row.iter().map(cell).collect_view()}</tr> });
    let go = move |event| {
        drop(
            event_target_value(&event)
                .parse()
                .map(|element| viewer.pick(subject, element, false)),
        )
    };
    view! {
        <div class="reading">
            <div class="row">
                <b class="mono">{reading.headline.clone()}</b>
                <label class="push"><span>"Index"</span><input type="number" min="0" value=reading.element on:change=go /></label>
            </div>
            {reading.facts.iter().map(|it| fact(viewer, it)).collect_view()}
            <table aria-label="The elements round the chosen one">{rows.collect_view()}</table>
        </div>
    }
    .into_any()
}

fn fact(viewer: Viewer, fact: &Fact) -> AnyView {
    let line = fact
        .line
        .map(|line| line_of_run(viewer.app, &viewer.outcome.read_value(), line));
    let store = fact.store.map(|focus| {
        let show = move |_| {
            viewer.set_focus(focus);
            reveal("values");
        };
        view! { <button class="link" on:click=show>"Show its tile"</button> }
    });
    view! { <p>{line}" "{prose(&fact.text)}" "{store}</p> }.into_any()
}
