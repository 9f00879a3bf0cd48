//! Shared memory over the kernel's life: where each buffer lies, and for how long. Then the same of tensor memory.

use leptos::prelude::*;
use tilescope_core::{Kernel, SharedBuffer, TensorBuffer};

use super::{hue_style, line_link, with_kernel};
use crate::widgets::{Scroll, empty, facts, prose, table};
use crate::{App, format};

pub(super) fn pane(app: App) -> AnyView {
    let content = with_kernel(app, move |compiled, kernel| {
        if kernel.shared_buffers.is_empty() {
            return empty("This kernel uses no shared memory.");
        }
        let places = compiled.places();
        let row = |(index, buffer): (usize, &SharedBuffer)| {
            view! {
                <tr>
                    <td><span class="key" style=hue_style(index)>{index + 1}</span>{prose(&buffer.purpose)}</td>
                    <td>{line_link(app, places.line(buffer.span))}</td>
                    <td class="unbroken">{format::bytes(buffer.bytes.into())}</td>
                    <td>{buffer.slots}</td>
                    <td>{buffer.offset}</td>
                </tr>
            }
        };
        let rows = kernel.shared_buffers.iter().enumerate().map(row).collect_view();
        let tensor_row = |buffer: &TensorBuffer| {
            view! {
                <tr>
                    <td>{prose(&buffer.purpose)}</td>
                    <td>{line_link(app, places.line(buffer.span))}</td>
                    <td>{buffer.columns}</td>
                    <td>{buffer.slots}</td>
                    <td>{buffer.first_column}</td>
                </tr>
            }
        };
        let tensor_memory = (!kernel.tensor_buffers.is_empty()).then(|| {
            let rows = kernel.tensor_buffers.iter().map(tensor_row).collect_view();
            table(
                &["In tensor memory", "For", "Columns, of 512", "Slots", "First column"],
                rows,
            )
        });
        let total: u64 = kernel.shared_buffers.iter().map(|buffer| u64::from(buffer.bytes)).sum();
        view! {
            {facts([
                ("In use", format::bytes(kernel.shared_bytes.into())),
                ("Without reuse", format::bytes(total)),
                ("The target's limit", format::bytes(kernel.target.shared_limit().into())),
            ])}
            {chart(kernel)}
            {table(&["Buffer", "For", "Size", "Slots", "Offset"], rows)}
            {tensor_memory}
        }
        .into_any()
    });
    view! { <Scroll>{content}</Scroll> }.into_any()
}

fn chart(kernel: &Kernel) -> AnyView {
    // Only the order of the steps means anything, so each step at which a life begins or ends gets the same width.
    let mut steps: Vec<u32> = kernel
        .shared_buffers
        .iter()
        .flat_map(|buffer| buffer.lifetime)
        .collect();
    tiny_sort::stable::sort(&mut steps);
    steps.dedup();
    let across = |step: u32| 100.0 * steps.partition_point(|&earlier| earlier < step) as f64 / steps.len() as f64;
    let up = |bytes: u32| 100.0 * f64::from(bytes) / f64::from(kernel.shared_bytes.max(1));
    let block = |(index, buffer): (usize, &SharedBuffer)| {
        let [first, last] = buffer.lifetime;
        let style = format!(
            "{}; --slots: {}; left: {}%; right: {}%; bottom: {}%; height: {}%",
            hue_style(index),
            buffer.slots.max(1),
            across(first),
            100.0 - across(last.saturating_add(1)),
            up(buffer.offset),
            up(buffer.bytes),
        );
        view! { <div style=style title=buffer.purpose.clone()>{index + 1}</div> }
    };
    view! {
        <figure class="timeline">
            <div class="axis"><span>{format::bytes(kernel.shared_bytes.into())}</span><span>"0"</span></div>
            <div class="blocks" role="img" aria-label="Each buffer's addresses and lifetime, as listed below">
                {kernel.shared_buffers.iter().enumerate().map(block).collect_view()}
            </div>
            <figcaption class="muted">"program order →"</figcaption>
        </figure>
    }
    .into_any()
}
