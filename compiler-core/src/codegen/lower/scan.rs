//! Scans, in any layout.
//!
//! The lowest bits of the axis form chunks within a thread or a warp. Each chunk is scanned, the chunks' totals are
//! scanned in the same way, and what comes before each chunk is combined into it. Operands are never swapped, so
//! the region need only be associative.

use super::{Lowerer, reduce::Tuple};
use crate::{
    Diagnostic,
    ir::{IntPredicate, Op},
    layout::{Layout, axis_mask, bits_of, compress, spread},
    thread::{self, Int, Val},
};

#[derive(Clone, Copy)]
struct Scan<'a> {
    op: &'a Op,
    reverse: bool,
}

/// For each register. What is not used is removed later.
struct Scanned {
    inclusive: Vec<Tuple>,
    /// Unspecified for the first element along the axis.
    exclusive: Vec<Tuple>,
}

impl Lowerer<'_> {
    pub(super) fn scan(&mut self, op: &Op, axis: usize, reverse: bool) -> Result<(), Diagnostic> {
        let mask = axis_mask(&self.function.ty(op.operands[0]).shape, axis);
        let scanned = self.scan_bits(
            Scan { op, reverse },
            self.tuples(op),
            &self.layout(op.operands[0]),
            mask,
        )?;
        self.set_tuples(op, &scanned.inclusive);
        Ok(())
    }

    fn scan_bits(&mut self, scan: Scan, tuples: Vec<Tuple>, layout: &Layout, mask: u32) -> Result<Scanned, Diagnostic> {
        let Some(lowest) = bits_of(mask).next() else {
            return Ok(Scanned {
                exclusive: tuples.clone(),
                inclusive: tuples,
            });
        };
        let (chunk, (mut scanned, totals)) = if layout.registers.contains(&lowest) {
            let chunk = bits_of(mask).take_while(|bit| layout.registers.contains(bit)).sum();
            (chunk, self.scan_registers(scan, tuples, layout, chunk)?)
        } else if let Some(first) = layout.lanes.iter().position(|&bit| bit == lowest) {
            let chunk: u32 = bits_of(mask)
                .zip(&layout.lanes[first..])
                .take_while(|(bit, lane)| bit == *lane)
                .map(|(bit, _)| bit)
                .sum();
            (chunk, self.scan_lanes(scan, tuples, first as u32, chunk.count_ones())?)
        } else {
            let gathered = Self::gathered_in_warp(layout, mask, true);
            let purpose = "a scan across warps";
            let tuples = self.convert_tuples(scan.op, &tuples, layout, &gathered, purpose);
            let Scanned { inclusive, exclusive } = self.scan_bits(scan, tuples, &gathered, mask)?;
            let [inclusive, exclusive] =
                [inclusive, exclusive].map(|tuples| self.convert_tuples(scan.op, &tuples, &gathered, layout, purpose));
            return Ok(Scanned { inclusive, exclusive });
        };
        if chunk == mask {
            return Ok(scanned);
        }
        let chunks = layout.without(chunk);
        let before = self.scan_bits(scan, totals, &chunks, compress(mask, !chunk))?.exclusive;
        for register in 0..layout.register_count() {
            let before = &before[chunks.register_of(compress(layout.index_of(register), !chunk))];
            let [is_first_chunk, starts_chunk] = [mask & !chunk, chunk]
                .map(|bits| self.index_has(layout, register, bits, if scan.reverse { bits } else { 0 }));
            let inclusive = &mut scanned.inclusive[register];
            let exclusive = &mut scanned.exclusive[register];
            let has_before = self.b.not(is_first_chunk);
            let carried = self.combine_where(has_before, scan.op, before, inclusive)?;
            *inclusive = self.select_tuple(is_first_chunk, inclusive, &carried);
            // This repeats the neighbour's inclusive result, whose assertions have been checked.
            let never = self.b.boolean(false);
            let carried = self.combine_where(never, scan.op, before, exclusive)?;
            let carried = self.select_tuple(starts_chunk, before, &carried);
            *exclusive = self.select_tuple(is_first_chunk, exclusive, &carried);
        }
        Ok(scanned)
    }

    /// Applies the region in every thread, but checks its assertions only where the operands `are_real`.
    fn combine_where(&mut self, are_real: Val, op: &Op, left: &Tuple, right: &Tuple) -> Result<Tuple, Diagnostic> {
        self.operands_are_real = Some(are_real);
        let combined = self.combine(op, left, right);
        self.operands_are_real = None;
        combined
    }

    /// Scans along the register bits in `chunk`. Also returns each chunk's total.
    fn scan_registers(
        &mut self,
        scan: Scan,
        tuples: Vec<Tuple>,
        layout: &Layout,
        chunk: u32,
    ) -> Result<(Scanned, Vec<Tuple>), Diagnostic> {
        let chunks = layout.without(chunk);
        let flip = if scan.reverse { chunk } else { 0 };
        let mut scanned = Scanned {
            exclusive: tuples.clone(),
            inclusive: tuples,
        };
        let mut totals = Vec::new();
        for first in (0..chunks.register_count()).map(|register| spread(chunks.index_of(register), !chunk)) {
            let register = |step| layout.register_of(first | (spread(step, chunk) ^ flip));
            let mut total = scanned.inclusive[register(0)].clone();
            for at in (1..1 << chunk.count_ones()).map(register) {
                scanned.inclusive[at] = self.combine(scan.op, &total, &scanned.inclusive[at])?;
                scanned.exclusive[at] = std::mem::replace(&mut total, scanned.inclusive[at].clone());
            }
            totals.push(total);
        }
        Ok((scanned, totals))
    }

    /// Scans along `bits` bits of the lane number, from bit `first`. Also returns each chunk's total.
    fn scan_lanes(
        &mut self,
        scan: Scan,
        mut tuples: Vec<Tuple>,
        first: u32,
        bits: u32,
    ) -> Result<(Scanned, Vec<Tuple>), Diagnostic> {
        let field = u64::from(((1u32 << bits) - 1) << first);
        let thread = self.thread_id();
        let position = self.b.int_by(Int::And, thread, field);
        let position = self.b.int_by(Int::Xor, position, if scan.reverse { field } else { 0 });
        let fetch = |lowerer: &mut Self, tuples: &[Tuple], lane| -> Vec<Tuple> {
            tuples
                .iter()
                .map(|tuple| {
                    tuple
                        .iter()
                        .map(|&val| lowerer.shuffle(&thread::Op::Shuffle, val, &[lane]))
                        .collect()
                })
                .collect()
        };
        let behind = |lowerer: &mut Self, distance| {
            lowerer
                .b
                .int_by(if scan.reverse { Int::Add } else { Int::Sub }, thread, distance)
        };
        for distance in (0..bits).map(|bit| 1 << (first + bit)) {
            let lane = behind(self, distance);
            let has_earlier = self.b.cmp_to(IntPredicate::Uge, position, distance);
            for (earlier, own) in fetch(self, &tuples, lane).iter().zip(&mut tuples) {
                let both = self.combine_where(has_earlier, scan.op, earlier, own)?;
                *own = self.select_tuple(has_earlier, &both, own);
            }
        }
        let previous = behind(self, 1 << first);
        let last = if scan.reverse {
            self.b.int_by(Int::And, thread, !field)
        } else {
            self.b.int_by(Int::Or, thread, field)
        };
        let exclusive = fetch(self, &tuples, previous);
        let totals = fetch(self, &tuples, last);
        Ok((
            Scanned {
                inclusive: tuples,
                exclusive,
            },
            totals,
        ))
    }
}
