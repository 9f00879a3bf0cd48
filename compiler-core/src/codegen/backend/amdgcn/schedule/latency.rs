//! Fills the gaps that a result's latency or a hazard would leave, with instructions from a little further on.

use super::graph::{Graph, Role};

/// How far an instruction may move up. Each one that does can hold a register for longer.
const WINDOW: usize = 16;
/// The next chain of packed instructions starts after two elements' worth of others.
const WINDOW_AFTER_PACKED: usize = 48;

pub(super) fn hide(graph: &Graph, order: &[u32]) -> Vec<u32> {
    let mut result = order.to_vec();
    let mut issued: Vec<Option<u32>> = vec![None; graph.items.len()];
    // When `item` could run without a stall, if all its sources have run.
    let ready_at = |issued: &[Option<u32>], item: u32| {
        let lead = graph.item(item).lead;
        graph.sources(item).iter().try_fold(0, |latest: u32, &source| {
            let time = issued[source as usize]?;
            let source = graph.item(source);
            let gap = lead.map_or(0, |lead| source.latency.max(source.lead.map_or(0, |_| lead)));
            Some(latest.max(time + 1 + u32::from(gap)))
        })
    };
    let end = graph.items.len() as u32 - 1;
    let mut clock = 0;
    for position in 0..result.len() {
        let ready = ready_at(&issued, result[position]).expect("the order respects dependences");
        if ready > clock {
            let follows_packed = position > 0 && graph.item(result[position - 1]).is_packed;
            let window = result[position..]
                .iter()
                .take(if follows_packed { WINDOW_AFTER_PACKED } else { WINDOW })
                .take_while(|&&item| graph.item(item).role != Role::Wall);
            let filler = window.enumerate().find(|&(_, &item)| {
                matches!(graph.item(item).role, Role::Free | Role::MultiplyAdd)
                    && ready_at(&issued, item).is_some_and(|ready| ready <= clock)
                    // A loop's next parameter should not be made while the present one is still in use.
                    && graph.users(item).last() != Some(&end)
            });
            match filler {
                Some((distance, _)) => result[position..=position + distance].rotate_right(1),
                None => clock = ready,
            }
        }
        issued[result[position] as usize] = Some(clock);
        clock += 1;
    }
    result
}
