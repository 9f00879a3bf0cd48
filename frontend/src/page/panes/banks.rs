//! The banks of shared memory that one access touches, with and without its swizzle.

use leptos::prelude::*;
use tilescope_core::SharedAccess;
use tilescope_views::banks;

use super::{hue_style, line_link, options_of, with_kernel};
use crate::App;
use crate::widgets::{Choice, Scroll, empty};

const BANK_BYTES: u32 = 4;

/// The access that the user picked. It outlives the pane.
#[derive(Clone)]
pub(super) struct Chosen {
    kernel: String,
    key: String,
}

pub(super) fn pane(app: App, chosen: RwSignal<Option<Chosen>>) -> AnyView {
    let kernel_name = move || Some(app.compiler.good.read().as_ref()?.kernel()?.entry.clone());
    let chosen_key = move || {
        chosen
            .get()
            .filter(|chosen| Some(&chosen.kernel) == kernel_name().as_ref())
            .map(|chosen| chosen.key)
    };
    let entries = Memo::new(move |_| {
        let good = app.compiler.good.get();
        good.and_then(|good| Some(banks::entries(good.kernel()?, &good.lines())))
            .unwrap_or_default()
    });
    let shown = Memo::new(move |_| {
        let good = app.compiler.good.get()?;
        let entries = entries.read();
        let picked = chosen_key().and_then(|key| entries.iter().find(|entry| entry.key == key));
        picked
            .or_else(|| banks::most_telling(good.kernel()?, &entries))
            .cloned()
    });
    let pictures = with_kernel(app, move |_, kernel| {
        let Some((entry, access)) = shown
            .get()
            .and_then(|entry| kernel.shared_accesses.get(entry.subject).map(|access| (entry, access)))
        else {
            return empty(
                "This kernel moves no tile through shared memory. Try the transpose or a matmul under Examples.",
            );
        };
        let is_another = chosen_key().is_some_and(|key| key != entry.key);
        let summary = format!(
            ": each lane {} {} bytes, and the hardware serves {} lanes at once. Different words in one bank take turns.",
            if access.write { "writes" } else { "reads" },
            access.bytes_per_lane,
            access.phases.first().map_or(0, Vec::len),
        );
        view! {
            <p class="caution" hidden=!is_another>"The access that you chose is not in this build, so another is shown."</p>
            <p>{line_link(app, entry.line)}{summary}</p>
            {picture("As compiled", access, &access.offsets, access.conflict_ways)}
            {picture("Without the swizzle", access, &access.unswizzled_offsets, access.unswizzled_conflict_ways)}
        }
        .into_any()
    });
    view! {
        <div class="bar" hidden=move || entries.read().is_empty()>
            <Choice
                label="Access"
                options=Signal::derive(move || options_of(&entries.read()))
                value=Signal::derive(move || shown.get().map(|entry| entry.key).unwrap_or_default())
                on_change=move |key: String| chosen.set(kernel_name().map(|kernel| Chosen { kernel, key }))
            />
        </div>
        <Scroll>{pictures}</Scroll>
    }
    .into_any()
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
    let groups = access
        .phases
        .iter()
        .map(|lanes| (&lanes[..], requests(access, offsets, lanes)));
    let (lanes, banks) = groups
        .rev()
        .max_by_key(|(_, banks)| banks.iter().map(Vec::len).max())
        .unwrap_or_default();
    let runs = lanes
        .chunk_by(|lane, next| lane + 1 == *next)
        .map(|run| format!("{} to {}", run[0], run[run.len() - 1]));
    let caption = format!(
        "lanes {}, under the banks that they touch",
        runs.collect::<Vec<_>>().join(", ")
    );
    let column = |(bank, words): (usize, &Vec<(u32, usize)>)| {
        let word = |&(word, lane): &(u32, usize)| {
            view! { <span style=hue_style(lane) title=format!("lane {lane}, byte {}", word * BANK_BYTES)>{lane}</span> }
        };
        view! { <div><small>{bank}</small>{words.iter().map(word).collect_view()}</div> }
    };
    let verdict = if ways <= 1 {
        "no conflicts".to_owned()
    } else {
        format!("{ways}-way conflict")
    };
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
