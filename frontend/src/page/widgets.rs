//! Small pieces of interface that know nothing of kernels.

use leptos::ev::{KeyboardEvent, PointerEvent};
use leptos::html;
use leptos::prelude::*;
use wasm_bindgen::{Clamped, JsCast};
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

use crate::browser;

/// A drop-down list of `(value, label)` pairs.
#[component]
pub(crate) fn Choice(
    label: &'static str,
    #[prop(into)] options: Signal<Vec<(String, String)>>,
    #[prop(into)] value: Signal<String>,
    #[prop(into)] on_change: Callback<(String,)>,
) -> impl IntoView {
    let options = Memo::new(move |_| options.get());
    let option = move |(own, text): (String, String)| {
        view! { <option value=own.clone() prop:selected=move || *value.read() == own>{text}</option> }
    };
    view! {
        <label>
            <span>{label}</span>
            <select aria-label=label on:change=move |event| on_change.run((event_target_value(&event),))>
                {move || options.get().into_iter().map(option).collect_view()}
            </select>
        </label>
    }
}

#[component]
pub(crate) fn Toggle(label: &'static str, on: RwSignal<bool>) -> impl IntoView {
    view! { <label><input type="checkbox" bind:checked=on />{label}</label> }
}

/// A modal dialog whose content exists only while it is open.
#[component]
pub(crate) fn Dialog(
    title: &'static str,
    open: RwSignal<bool>,
    #[prop(optional)] narrow: bool,
    children: ChildrenFn,
) -> impl IntoView {
    let dialog = NodeRef::<html::Dialog>::new();
    Effect::new(move || match dialog.get() {
        Some(dialog) if open.get() => drop(dialog.show_modal()),
        Some(dialog) => dialog.close(),
        None => {}
    });
    view! {
        <dialog node_ref=dialog class:narrow=narrow aria-label=title closedby="any" on:close=move |_: web_sys::Event| open.set(false)>
            <div class="bar">
                <h2>{title}</h2>
                <button class="quiet push" on:click=move |_| open.set(false)>"Close"</button>
            </div>
            <div class="scroll">{move || open.get().then(|| children())}</div>
        </dialog>
    }
}

/// A pane's content, which can be scrolled from the keyboard.
#[component]
pub(crate) fn Scroll(children: Children) -> impl IntoView {
    view! { <div class="scroll" tabindex="0">{children()}</div> }
}

/// What a pane says when it has nothing to show.
pub(crate) fn empty(text: impl Into<String>) -> AnyView {
    view! { <p class="empty">{text.into()}</p> }.into_any()
}

/// One of the compiler's sentences, with what it puts between backticks set as code.
pub(crate) fn prose(text: &str) -> AnyView {
    let part = |(index, part): (usize, &str)| match (index % 2, part.to_owned()) {
        (0, words) => words.into_any(),
        (_, code) => view! { <code>{code}</code> }.into_any(),
    };
    let paired = text.matches('`').count().is_multiple_of(2);
    text.split(|c| paired && c == '`')
        .enumerate()
        .map(part)
        .collect_view()
        .into_any()
}

/// A list of named facts.
pub(crate) fn facts(facts: impl IntoIterator<Item = (&'static str, String)>) -> AnyView {
    let fact = |(name, value)| view! { <div><dt>{name}</dt><dd>{value}</dd></div> };
    view! { <dl class="facts">{facts.into_iter().map(fact).collect_view()}</dl> }.into_any()
}

/// A table with the given column headings round `<tr>` rows.
pub(crate) fn table(headings: &[&'static str], rows: impl IntoView + 'static) -> AnyView {
    // In a narrow panel the style sheet stacks the cells, and writes its heading before each.
    let labels: String = (1..)
        .zip(headings)
        .map(|(column, heading)| format!("--heading-{column}: '{heading} ';"))
        .collect();
    let headings = headings
        .iter()
        .map(|&heading| view! { <th scope="col">{heading}</th> })
        .collect_view();
    view! { <table class="records" style=labels><thead><tr>{headings}</tr></thead><tbody>{rows}</tbody></table> }
        .into_any()
}

/// The percentage of a split that its first part takes. It is remembered between visits.
pub(crate) fn remembered_share(key: &'static str, default: f64) -> RwSignal<f64> {
    let share = RwSignal::new(browser::load(key).unwrap_or(default));
    Effect::watch(
        move || share.get(),
        move |share, _, _| browser::store(key, share),
        false,
    );
    share
}

/// The handle between two parts of its parent, moved by pointer or by the arrow keys.
#[component]
pub(crate) fn Splitter(label: &'static str, share: RwSignal<f64>, #[prop(optional)] vertical: bool) -> impl IntoView {
    const RANGE: (f64, f64) = (15.0, 85.0);
    let set = move |percent: f64| share.set(percent.clamp(RANGE.0, RANGE.1));
    let grab = |event: PointerEvent| {
        event.prevent_default();
        event_target::<web_sys::Element>(&event)
            .set_pointer_capture(event.pointer_id())
            .ok();
    };
    let drag = move |event: PointerEvent| {
        let handle = event_target::<web_sys::Element>(&event);
        let Some(parent) = handle
            .parent_element()
            .filter(|_| handle.has_pointer_capture(event.pointer_id()))
        else {
            return;
        };
        let (x, y) = pointer_fraction(&event, &parent);
        set(100.0 * if vertical { x } else { y });
    };
    let step = move |event: KeyboardEvent| match event.key().as_str() {
        "ArrowLeft" | "ArrowUp" => set(share.get() - 2.0),
        "ArrowRight" | "ArrowDown" => set(share.get() + 2.0),
        _ => {}
    };
    view! {
        <div
            class="splitter"
            role="separator"
            tabindex="0"
            aria-label=label
            aria-orientation=if vertical { "vertical" } else { "horizontal" }
            aria-valuemin=RANGE.0
            aria-valuemax=RANGE.1
            aria-valuenow=move || share.get().round()
            on:pointerdown=grab
            on:pointermove=drag
            on:keydown=step
        />
    }
}

/// Where the pointer is in an element, from 0 to 1 on each axis.
pub(crate) fn pointer_fraction(event: &web_sys::MouseEvent, element: &web_sys::Element) -> (f64, f64) {
    let area = element.get_bounding_client_rect();
    (
        (f64::from(event.client_x()) - area.left()) / area.width(),
        (f64::from(event.client_y()) - area.top()) / area.height(),
    )
}

/// Fills a canvas with pixels of four bytes each.
pub(crate) fn paint_canvas(canvas: &HtmlCanvasElement, pixels: &[u8]) -> Option<()> {
    let image = ImageData::new_with_u8_clamped_array(Clamped(pixels), canvas.width()).ok()?;
    canvas_context(canvas)?.put_image_data(&image, 0.0, 0.0).ok()
}

pub(crate) fn canvas_context(canvas: &HtmlCanvasElement) -> Option<CanvasRenderingContext2d> {
    Some(canvas.get_context("2d").ok()??.unchecked_into())
}

/// Whether a click is the second of a double click, which must not act on what the first put under the pointer.
pub(crate) fn is_repeat(click: &web_sys::MouseEvent) -> bool {
    click.detail() > 1
}

/// Scrolls as little as brings an element into sight.
pub(crate) fn reveal(id: &str) {
    let options = web_sys::ScrollIntoViewOptions::new();
    options.set_block(web_sys::ScrollLogicalPosition::Nearest);
    if let Some(element) = document().get_element_by_id(id) {
        element.scroll_into_view_with_scroll_into_view_options(&options);
    }
}

pub(crate) fn focus(id: &str) {
    if let Some(element) = document().get_element_by_id(id) {
        element.unchecked_into::<web_sys::HtmlElement>().focus().ok();
    }
}
