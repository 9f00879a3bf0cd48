//! Counts the live words of a register file, and chooses the groups to spill where there are too many.

use std::{cmp::Reverse, collections::BinaryHeap, ops::Range};

use super::{
    Groups,
    liveness::Liveness,
    spill::{constants, is_idle, takes_accumulator},
};
use crate::backend::amdgcn::machine::{File, Inst};

/// What it costs to name a word of a spilled group, where a reload costs one.
const IN_ACCUMULATOR: f32 = 0.001;
const MADE_AGAIN: f32 = 0.25;
/// How often a loop is taken to run.
const TRIPS: f32 = 16.0;

pub(super) struct Pressure<'a> {
    groups: &'a Groups,
    liveness: &'a Liveness,
    file: File,
    /// For each position: how many more words are live than at the one before.
    changes: Vec<i32>,
}

impl<'a> Pressure<'a> {
    pub(super) fn of(groups: &'a Groups, liveness: &'a Liveness, file: File) -> Self {
        let mut pressure = Self {
            groups,
            liveness,
            file,
            changes: vec![0; liveness.depths.len() + 1],
        };
        for group in pressure.members() {
            for segment in pressure.segments(group) {
                pressure.changes[segment.start as usize] += 1;
                pressure.changes[segment.end as usize] -= 1;
            }
        }
        pressure
    }

    fn members(&self) -> impl Iterator<Item = usize> + use<'a> {
        let groups = self.groups;
        let file = self.file;
        (0..groups.all.len()).filter(move |&group| groups.all[group].file == file)
    }

    fn segments(&self, group: usize) -> impl Iterator<Item = &'a Range<u32>> + use<'a> {
        self.liveness.segments[self.groups.all[group].words()].iter().flatten()
    }

    pub(super) fn peak(&self) -> u32 {
        let live = self.changes.iter().scan(0, |live, change| {
            *live += change;
            Some(*live)
        });
        live.max().unwrap_or(0) as u32
    }

    /// What spilling each group would cost, for each position at which it frees a register. These are the bits of
    /// floats, which sort as the floats do.
    fn costs(&self, code: &[Inst], to_accumulators: bool) -> Vec<u32> {
        let constants = constants(code, self.groups);
        let mut costs = vec![0f32; self.groups.all.len()];
        for (inst, &depth) in code
            .iter()
            .zip(&self.liveness.depths)
            .filter(|(inst, _)| !is_idle(inst))
        {
            for (at, &operand) in inst.operands.iter().enumerate() {
                let Some((group, _)) = self.groups.locate(operand) else {
                    continue;
                };
                let each = match constants[group] {
                    Some(_) => MADE_AGAIN,
                    None if to_accumulators && takes_accumulator(inst, at, self.groups) => IN_ACCUMULATOR,
                    None => 1.0,
                };
                costs[group] += each * f32::from(operand.len()) * TRIPS.powi(depth.min(8).into());
            }
        }
        let length = |group: usize| {
            self.segments(group)
                .map(|segment| segment.len() as f32)
                .sum::<f32>()
                .max(1.0)
        };
        costs
            .iter()
            .enumerate()
            .map(|(group, cost)| (cost / length(group)).to_bits())
            .collect()
    }

    /// The cheapest groups without which at most `most` words are live anywhere.
    pub(super) fn victims(mut self, code: &[Inst], most: u32, to_accumulators: bool) -> Vec<usize> {
        let costs = self.costs(code, to_accumulators);
        let spillable = self.members().filter(|&group| !self.groups.all[group].is_temporary);
        let mut starts: Vec<_> = spillable
            .flat_map(|group| self.segments(group).map(move |segment| (segment.start, group)))
            .collect();
        tiny_sort::stable::sort(&mut starts);
        starts.dedup();
        let mut starts = starts.into_iter().peekable();
        let mut active = BinaryHeap::new();
        let mut victims = Vec::new();
        let mut live = 0;
        let mut is_spilled = vec![false; self.groups.all.len()];
        for position in 0..code.len() as u32 {
            live += self.changes[position as usize];
            while let Some((_, group)) = starts.next_if(|&(start, _)| start == position) {
                active.push(Reverse((costs[group], group)));
            }
            while live > most as i32
                && let Some(Reverse((_, group))) = active.pop()
            {
                if is_spilled[group] || !self.segments(group).any(|segment| segment.contains(&position)) {
                    continue;
                }
                is_spilled[group] = true;
                victims.push(group);
                for segment in self.segments(group).filter(|segment| segment.end > position) {
                    self.changes[segment.end as usize] += 1;
                    if segment.start > position {
                        self.changes[segment.start as usize] -= 1;
                    } else {
                        live -= 1;
                    }
                }
            }
        }
        victims
    }
}
