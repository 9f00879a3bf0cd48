//! Gives each group of one file the lowest registers that are free wherever its words are live.

use std::{cmp::Reverse, ops::Range};

use super::{
    Groups,
    liveness::Liveness,
    occupancy::{Occupancy, Registers},
};
use crate::backend::amdgcn::machine::File;

/// Fills `registers`, and returns how many the file needs; or else the groups that found no room.
/// Temporaries may also have the registers below `available`.
pub(super) fn assign(
    groups: &Groups,
    liveness: &Liveness,
    file: File,
    available: Range<u32>,
    registers: &mut [u16],
) -> Result<u32, Vec<usize>> {
    // Wide groups are the hardest to place, and single words fill the holes between them.
    let mut queue = Vec::new();
    for (number, group) in groups.all.iter().enumerate().filter(|(_, group)| group.file == file) {
        let start = liveness.segments[group.words()]
            .iter()
            .filter_map(|word| word.first())
            .map(|first| first.start)
            .min();
        queue.extend(start.map(|start| {
            (
                group.pinned.is_none(),
                !group.is_temporary,
                Reverse(group.len),
                start,
                number,
            )
        }));
    }
    if queue.is_empty() {
        return Ok(0);
    }
    tiny_sort::stable::sort(&mut queue);

    let mut occupancy = Occupancy::new(liveness.depths.len());
    let mut used = 0;
    let mut homeless = Vec::new();
    for (.., number) in queue {
        let group = &groups.all[number];
        let words = &liveness.segments[group.words()];
        let mut blocked = Registers::default();
        let mut taken = Registers::default();
        for (at, segments) in words.iter().enumerate() {
            if at == 0 || *segments != words[at - 1] {
                taken = Registers::default();
                segments.iter().for_each(|segment| taken |= occupancy.taken(segment));
            }
            blocked |= taken.lowered(at as u32);
        }
        let lowest = if group.is_temporary { 0 } else { available.start };
        let starts = lowest..available.end + 1 - u32::from(group.len);
        let Some(first) = group
            .pinned
            .map(u32::from)
            .or_else(|| blocked.first_absent(starts, group.alignment))
        else {
            homeless.push(number);
            continue;
        };
        registers[number] = first as u16;
        let mut next = first;
        for run in words.chunk_by(|a, b| a == b) {
            let run_registers = Registers::range(next..next + run.len() as u32);
            run[0].iter().for_each(|segment| occupancy.take(segment, run_registers));
            next += run.len() as u32;
        }
        used = used.max(next);
    }
    if homeless.is_empty() { Ok(used) } else { Err(homeless) }
}
