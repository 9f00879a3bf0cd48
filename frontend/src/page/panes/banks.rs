//! The banks of shared memory that one access touches, with and without its swizzle.

use leptos::prelude::*;
use tilescope_core::{Kernel, SharedAccess};

use super::{hue_style, line_link, with_kernel};
use crate::App;
use crate::compiler::Compiled;
use crate::widgets::{Choice, Scroll, empty};

const BANK_BYTES: u32 = 4;

pub(super) fn pane(app: App) -> AnyView {
    let chosen = RwSignal::new(None::<usize>);
    let options = Memo::new(move |_| {
        let good = app.compiler.good.get();
        good.and_then(|good| Some(labels(&good, good.kernel()?))).unwrap_or_default()
    });
    // Until one is chosen, the access that teaches most: the worst, or the one that its swizzle helps most.
    let index = Memo::new(move |_| {
        let good = app.compiler.good.read();
        let accesses = good.as_ref().and_then(|good| good.kernel()).map_or(&[][..], |kernel| &kernel.shared_accesses);
        let ways = |&at: &usize| (accesses[at].conflict_ways, accesses[at].unswizzled_conflict_ways);
        chosen.get().filter(|&at| at < accesses.len()).or((0..accesses.len()).rev().max_by_key(ways)).unwrap_or(0)
    });
    let pictures = with_kernel(app, move |compiled, kernel| {
        let Some(access) = kernel.shared_accesses.get(index.get()) else {
            return empty(
                "This kernel moves no tile through shared memory. Try the transpose or a matmul under Examples.",
            );
        };
        let summary = format!(
            ": each lane {} {} bytes, and the hardware serves {} lanes at once. Different words in one bank take turns.",
            if access.write { "writes" } else { "reads" },
            access.bytes_per_lane,
            access.phases.first().map_or(0, Vec::len),
        );
        view! {
            <p>{line_link(app, compiled.places().line(access.span))}{summary}</p>
            {picture("As compiled", access, &access.offsets, access.conflict_ways)}
            {picture("Without the swizzle", access, &access.unswizzled_offsets, access.unswizzled_conflict_ways)}
        }
        .into_any()
    });
    view! {
        <div class="bar" hidden=move || options.read().is_empty()>
            <Choice
                label="Access"
                options
                value=Signal::derive(move || index.get().to_string())
                on_change=move |index: String| chosen.set(index.parse().ok())
            />
        </div>
        <Scroll>{pictures}</Scroll>
    }
    .into_any()
}

fn labels(compiled: &Compiled, kernel: &Kernel) -> Vec<(String, String)> {
    let places = compiled.places();
    let label = |(index, access): (usize, &SharedAccess)| {
        let purpose = kernel.shared_buffers.get(access.buffer).map_or("", |buffer| &buffer.purpose);
        let verb = if access.write { "write" } else { "read" };
        (index.to_string(), format!("line {}: {verb} of {}", places.line(access.span), purpose.replace('`', "")))
    };
    kernel.shared_accesses.iter().enumerate().map(label).collect()
}

/// For each bank, the different words that a group of lanes asks of it, each with the first lane that does.
fn requests(access: &SharedAccess, offsets: &[u32], lanes: &[u32]) -> Vec<Vec<(u32, usize)>> {
    let mut banks = vec![Vec::new(); access.banks as usize];
    for lane in lanes.iter().map(|&lane| lane as usize) {
        for word in offsets[lane] / BANK_BYTES..(offsets[lane] + access.bytes_per_lane).div_ceil(BANK_BYTES) {
            let bank = &mut banks[(word % access.banks) as usize];
            if bank.iter().all(|&(asked, _)| asked != word) {
                bank.push((word, lane));
            }
        }
    }
    banks
}

/// Draws the group of lanes that has the worst conflict.
fn picture(title: &'static str, access: &SharedAccess, offsets: &[u32], ways: u32) -> AnyView {
    let groups = access.phases.iter().map(|lanes| (&lanes[..], requests(access, offsets, lanes)));
    let (lanes, banks) = groups.rev().max_by_key(|(_, banks)| banks.iter().map(Vec::len).max()).unwrap_or_default();
    let runs =
        lanes.chunk_by(|lane, next| lane + 1 == *next).map(|run| format!("{} to {}", run[0], run[run.len() - 1]));
    let caption = format!("lanes {}, under the banks that they touch", runs.collect::<Vec<_>>().join(", "));
    let column = |(bank, words): (usize, &Vec<(u32, usize)>)| {
        let word = |&(word, lane): &(u32, usize)| {
            view! { <span style=hue_style(lane) title=format!("lane {lane}, byte {}", word * BANK_BYTES)>{lane}</span> }
        };
        view! { <div><small>{bank}</small>{words.iter().map(word).collect_view()}</div> }
    };
    let verdict = if ways <= 1 { "no conflicts".to_owned() } else { format!("{ways}-way conflict") };
    view! {
        <figure>
            <figcaption class="row">
                <h3>{title}</h3>
                <span class="badge" class:warning={ways > 1}>{verdict}</span>
                <span class="muted">{caption}</span>
            </figcaption>
            <div class="banks">{banks.iter().enumerate().map(column).collect_view()}</div>
        </figure>
    }
    .into_any()
}
