//! Gives buffers offsets as Triton does, which is by Gergov's two steps: a first guess that stacks them, and a colouring
//! that moves apart those which still collide. It does not find the least total, and the gaps that it leaves count.

use super::{Buffer, Lifetime};

/// Both steps end long before this on any real kernel.
const MOST_ROUNDS: usize = 20_000;
const MOST_COLOURINGS: usize = 64;

/// Nothing if it does not settle.
pub(super) fn place(buffers: &mut [Buffer]) -> Option<()> {
    tiny_sort::stable::sort_by_key(buffers, |buffer| std::cmp::Reverse(buffer.bytes));
    stack(buffers)?;
    for _ in 0..MOST_COLOURINGS {
        let collisions = collisions(buffers);
        if collisions.iter().all(Vec::is_empty) {
            return Some(());
        }
        move_apart(buffers, &collisions);
    }
    None
}

fn put(buffer: &mut Buffer, at_least: u32) {
    buffer.offset = at_least.checked_next_multiple_of(buffer.alignment).unwrap_or(u32::MAX);
}

/// A height above which memory may be free for some time.
#[derive(Clone, Copy)]
struct Shelf {
    offset: u32,
    free: Lifetime,
}

/// Takes the lowest shelf, and puts on it the largest buffer that is live during this shelf's time and no other's.
fn stack(buffers: &mut [Buffer]) -> Option<()> {
    let mut waiting: Vec<usize> = (0..buffers.len()).collect();
    let mut shelves = vec![Shelf {
        offset: 0,
        free: Lifetime::ALWAYS,
    }];
    for _ in 0..MOST_ROUNDS {
        if waiting.is_empty() {
            return Some(());
        }
        let lowest = (0..shelves.len()).min_by_key(|&at| shelves[at].offset)?;
        let Shelf { offset, free } = shelves.remove(lowest);
        let suits = |&index: &usize| {
            let lifetime = buffers[index].lifetime;
            lifetime.overlaps(free) && !shelves.iter().any(|other| other.free.overlaps(lifetime))
        };
        let Some(at) = waiting.iter().position(suits) else {
            continue;
        };
        let buffer = &mut buffers[waiting.remove(at)];
        put(buffer, offset);

        let used = buffer.lifetime;
        let mut add = |offset, start, end| {
            shelves.push(Shelf {
                offset,
                free: Lifetime { start, end },
            });
        };
        add(buffer.end(), free.start.max(used.start), free.end.min(used.end));
        // What is left on either side still includes the buffer's own time. The second step mends what that lets collide.
        if free.start < used.start {
            add(offset, free.start, used.end);
        }
        if used.end < free.end {
            add(offset, used.start, free.end);
        }
    }
    None
}

fn collide(a: &Buffer, b: &Buffer) -> bool {
    let run_at_once = match (a.partition, b.partition) {
        (Some((a_op, a_region)), Some((b_op, b_region))) => a_op == b_op && a_region != b_region,
        _ => false,
    };
    a.offset < b.end() && b.offset < a.end() && (run_at_once || a.lifetime.overlaps(b.lifetime))
}

/// For each buffer, those that it collides with.
fn collisions(buffers: &[Buffer]) -> Vec<Vec<usize>> {
    let all = 0..buffers.len();
    let others = |own: usize| {
        all.clone()
            .filter(|&other| other != own && collide(&buffers[own], &buffers[other]))
            .collect()
    };
    all.clone().map(others).collect()
}

/// A buffer stays if it collides with no earlier one that stays. Any other goes above all that it collides with.
fn move_apart(buffers: &mut [Buffer], collisions: &[Vec<usize>]) {
    let mut stays = vec![false; buffers.len()];
    for (own, others) in collisions.iter().enumerate() {
        stays[own] = !others.iter().any(|&other| stays[other]);
        if !stays[own] {
            let above = others.iter().map(|&other| buffers[other].end()).max().unwrap_or(0);
            put(&mut buffers[own], above);
        }
    }
}
