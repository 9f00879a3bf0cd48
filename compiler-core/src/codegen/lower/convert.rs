//! Moves elements from one layout to another.

use super::{Lowerer, placements::Exchange};
use crate::{
    Scalar,
    ir::IntPredicate,
    layout::{Bases, Conversion, Layout, SharedLayout, Side, bits_of, spread, union},
    thread::{Int, Op, Touch, Val, Width},
};

/// Several tensors of one layout: the type of each, and the thread's elements of it.
pub(super) type Columns = [(Scalar, Vec<Val>)];

/// A larger tile goes through shared memory in rounds, where each round keeps all threads busy.
const COMFORTABLE_BYTES: u32 = 16 << 10;
/// And one larger than this goes in rounds even if threads must take turns.
const MOST_BYTES: u32 = 32 << 10;
const MOST_BYTES_WHEN_FRUGAL: u32 = 4 << 10;

impl Lowerer<'_> {
    pub(super) fn convert(&mut self, columns: &Columns, from: &Layout, to: &Layout, purpose: &str) -> Vec<Vec<Val>> {
        match Conversion::between(from, to) {
            // Triton shuffles here, however many shuffles it takes, and so has left no room.
            Conversion::Shared if self.settings.as_written && self.window.is_none() && from.warps == to.warps => {
                columns
                    .iter()
                    .map(|(_, elements)| self.within_warp(elements, from, to, true))
                    .collect()
            }
            Conversion::Shared => self.exchange(columns, from, to, purpose),
            method => columns
                .iter()
                .map(|(_, elements)| self.within_warp(elements, from, to, method != Conversion::InThread))
                .collect(),
        }
    }

    /// `op` is a shuffle of 32 bits, and `lane` its second argument if it has one.
    pub(super) fn shuffle(&mut self, op: &Op, value: Val, lane: &[Val]) -> Val {
        if self.b.as_constant(value).is_some() {
            return value;
        }
        match self.b.width(value) {
            Width::B32 => {
                let moved = self.b.effect(op.clone(), &[&[value], lane].concat(), &[Width::B32])[0];
                self.b.assume_bits(moved, self.b.maybe_ones(value));
                moved
            }
            Width::B64 => {
                let [low, high] = self.b.split(value).map(|half| self.shuffle(op, half, lane));
                self.b.join(low, high)
            }
            Width::Bool => {
                let word = self.b.pack(&[value], Scalar::I1)[0];
                let moved = self.shuffle(op, word, lane);
                self.b.cmp_to(IntPredicate::Ne, moved, 0)
            }
        }
    }

    fn within_warp(&mut self, elements: &[Val], from: &Layout, to: &Layout, shuffles: bool) -> Vec<Val> {
        let lane_of = |index: u32| {
            from.lanes
                .iter()
                .enumerate()
                .map(|(at, bit)| u32::from(index & bit != 0) << at)
                .sum::<u32>()
        };
        let keeps_own = |at: usize| u32::from(from.lanes.get(at) == Some(&0)) << at;
        let bases: Bases = to
            .thread_bases()
            .iter()
            .enumerate()
            .map(|(at, &index)| lane_of(index) | keeps_own(at))
            .collect();
        let choices = from.register_mask() & !to.register_mask();
        let element = |register: usize| {
            let index = to.index_of(register);
            let mut candidates: Vec<Val> = (0..1 << choices.count_ones())
                .map(|choice| elements[from.register_of(index | spread(choice, choices))])
                .collect();
            if shuffles {
                let lane = self.of_thread(&bases);
                let lane = self.b.int_by(Int::Xor, lane, lane_of(index).into());
                candidates
                    .iter_mut()
                    .for_each(|candidate| *candidate = self.shuffle(&Op::Shuffle, *candidate, &[lane]));
            }
            for bit in bits_of(choices) {
                let is_set = self.index_has(to, register, bit, bit);
                candidates = candidates
                    .chunks(2)
                    .map(|pair| self.b.select(is_set, pair[1], pair[0]))
                    .collect();
            }
            candidates[0]
        };
        (0..to.register_count()).map(element).collect()
    }

    /// The index bits that tell one round from another.
    fn round_bits(&self, count: u32, bytes: u32, from: &Layout, to: &Layout) -> u32 {
        let most = match self.window {
            _ if self.budget.frugal => MOST_BYTES_WHEN_FRUGAL,
            Some(window) => window.bytes.min(MOST_BYTES),
            None => MOST_BYTES,
        };
        let highest_first = |mask: u32| bits_of(mask).collect::<Vec<_>>().into_iter().rev();
        let common = from.register_mask() & to.register_mask();
        // The lowest bits that both hold are their vector.
        let spare = common & !(16 / bytes).saturating_sub(1);
        let costly = highest_first(to.register_mask() & !spare).chain(highest_first((count - 1) & !to.register_mask()));
        let limits = highest_first(spare)
            .map(|bit| (bit, COMFORTABLE_BYTES.min(most)))
            .chain(costly.map(|bit| (bit, most)));
        limits.fold(0, |rounds, (bit, limit)| {
            if (count * bytes) >> u32::count_ones(rounds) > limit {
                rounds | bit
            } else {
                rounds
            }
        })
    }

    /// Converts through shared memory. Of the threads that hold copies in `from`, only the first need be right.
    pub(super) fn exchange(&mut self, columns: &Columns, from: &Layout, to: &Layout, purpose: &str) -> Vec<Vec<Val>> {
        let count = (from.register_mask() | union(&from.thread_bases())) + 1;
        let rounds = self.round_bits(count, columns.iter().map(|(scalar, _)| scalar.bytes()).sum(), from, to);
        let part_from = from.without(rounds);
        let part_to = to.without(rounds);
        let part_count = count >> rounds.count_ones();
        // Threads that take turns cannot use stmatrix, which has no predicate.
        let whole = self.side(from, true);
        let writer = Side {
            matrices: whole.matrices && rounds & !from.register_mask() == 0,
            layout: &part_from,
            ..whole
        };
        let reader = self.side(&part_to, false);
        let tiles: Vec<_> = (columns.iter())
            .map(|(scalar, _)| {
                let tile = self.allocate(purpose.into(), part_count * scalar.bytes(), 1);
                (
                    tile,
                    SharedLayout::between(part_count, scalar.bytes(), [writer, reader], &[]),
                )
            })
            .collect();
        self.placements.exchange = tiles.first().map(|(_, part)| Exchange {
            part: part.clone(),
            rounds,
        });
        let writers: Vec<_> = columns
            .iter()
            .zip(&tiles)
            .map(|((scalar, _), tile)| self.port(tile.clone(), writer, *scalar, true))
            .collect();
        let readers: Vec<_> = columns
            .iter()
            .zip(&tiles)
            .map(|((scalar, _), tile)| self.port(tile.clone(), reader, *scalar, false))
            .collect();
        let is_owner = self.thread_has(from.copy_mask(), 0);
        let mut results: Vec<Vec<Option<Val>>> = vec![vec![None; to.register_count()]; columns.len()];
        for round in (0..1 << rounds.count_ones()).map(|round| spread(round, rounds)) {
            let whole = |layout: &Layout, part: &Layout, register| {
                layout.register_of(spread(part.index_of(register), !rounds) | round)
            };
            let takes_part = self.index_has(from, from.register_of(round), rounds, round);
            let takes_part = self.b.int(Int::And, takes_part, is_owner);
            tiles.iter().for_each(|(tile, _)| self.touch(Touch::Write(tile.buffer)));
            for ((_, elements), port) in columns.iter().zip(&writers) {
                let part: Vec<Val> = (0..part_from.register_count())
                    .map(|register| elements[whole(from, &part_from, register)])
                    .collect();
                self.write(port, &part, takes_part);
            }
            tiles.iter().for_each(|(tile, _)| self.touch(Touch::Read(tile.buffer)));
            let is_mine = self.index_has(to, to.register_of(round), rounds, round);
            for (result, port) in results.iter_mut().zip(&readers) {
                for (register, element) in self.read(port.clone()).into_iter().enumerate() {
                    let slot = &mut result[whole(to, &part_to, register)];
                    *slot = Some(slot.map_or(element, |earlier| self.b.select(is_mine, element, earlier)));
                }
            }
        }
        results
            .into_iter()
            .map(|result| result.into_iter().flatten().collect())
            .collect()
    }

    /// `layout` with the warp bits under `mask` moved into each warp: into idle lanes, or else into registers.
    pub(super) fn gathered_in_warp(layout: &Layout, mask: u32, use_lanes: bool) -> Layout {
        let mut gathered = layout.clone();
        for bit in bits_of(mask & union(&layout.warps)) {
            gathered
                .warps
                .iter_mut()
                .filter(|basis| **basis == bit)
                .for_each(|basis| *basis = 0);
            match gathered.lanes.iter_mut().find(|basis| use_lanes && **basis == 0) {
                Some(idle) => *idle = bit,
                None => gathered.registers.push(bit),
            }
        }
        gathered.sorted()
    }
}
