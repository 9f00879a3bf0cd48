//! How a dot's result is divided among warps and lanes.

use crate::{
    Scalar,
    ir::Plan,
    layout::{Bases, Layout, MOST_BLOCK_COLUMNS, Threads, bits_of},
    target::{Input, MatrixInstruction, Unit},
};

/// What decides how warps divide the result.
#[derive(Clone, Copy)]
pub(super) struct Division {
    pub threads: Threads,
    /// Whether whole rows should stay in one warp, because they go on to be reduced or multiplied.
    pub by_rows: bool,
    pub register_limit: u32,
    /// The option `kpack`.
    pub k_pack: Option<u32>,
}

impl Plan {
    pub(super) fn new(
        batch: u32,
        shape: [u32; 3],
        instruction: Option<&'static MatrixInstruction>,
        inputs: [Input; 2],
        stored: [Scalar; 2],
        division: Division,
    ) -> Self {
        let mut plan = Self::undivided(batch, shape, instruction, inputs, stored);
        plan.k_pack = division
            .k_pack
            .filter(|_| instruction.is_some_and(|instruction| instruction.unit == Unit::Mfma));
        let (lanes, warps) = match instruction {
            Some(_) if plan.uses_tensor_memory() => {
                let layout = plan.accumulator_in_registers(division.threads);
                (layout.lanes, layout.warps)
            }
            Some(instruction) => plan.divide_among_warps(instruction, division),
            None => plan.divide_among_threads(division.threads),
        };
        plan.set_accumulator(Layout::of_threads(batch * shape[0] * shape[1], lanes, warps), division);
        plan
    }

    /// A plan whose accumulator has no layout yet.
    pub(super) fn undivided(
        batch: u32,
        shape: [u32; 3],
        instruction: Option<&'static MatrixInstruction>,
        inputs: [Input; 2],
        stored: [Scalar; 2],
    ) -> Self {
        Self {
            batch,
            shape,
            instruction,
            inputs,
            stored,
            accumulator: Layout::default(),
            wgmma_n: 0,
            is_untransposed: false,
            k_pack: None,
        }
    }

    /// This plan, or else the one with its operands the other way round, if its instruction can make a result in
    /// `layout` with the warps divided as that says.
    pub(super) fn oriented_for(&self, layout: &Layout) -> Option<Self> {
        let mut plan = self.clone();
        if self.uses_tensor_memory() {
            return layout.same_threads(&self.accumulator).then_some(plan);
        }
        if let Some(instruction) = self.instruction.filter(|_| !self.can_give(layout)) {
            plan.is_untransposed = true;
            plan.accumulator.lanes = plan.result_lanes(instruction);
        }
        plan.can_give(layout).then_some(plan)
    }

    fn result_lanes(&self, instruction: &MatrixInstruction) -> Bases {
        let lanes = instruction.fragments[2].lanes.iter();
        lanes.map(|&bit| self.accumulator_bit(bit)).collect()
    }

    fn can_give(&self, layout: &Layout) -> bool {
        let group_bits = self.issue().warps.ilog2() as usize;
        let fragment = self
            .instruction
            .into_iter()
            .flat_map(|instruction| instruction.fragments[2].elements);
        let in_registers = |&bit| self.accumulator_bit(bit) & !layout.register_mask() == 0;
        layout.lanes == self.accumulator.lanes
            && layout.warps.get(..group_bits) == self.accumulator.warps.get(..group_bits)
            && fragment.into_iter().all(in_registers)
    }

    pub(super) fn set_accumulator(&mut self, layout: Layout, division: Division) {
        self.accumulator = layout;
        if self.uses_tensor_memory() {
            self.wgmma_n = self.shape[1].min(MOST_BLOCK_COLUMNS);
            return;
        }
        // One wgmma covers neighbouring columns, so it stops at the first bit that chooses a warp.
        let [_, _, columns] = self.masks();
        let in_warp = bits_of(columns)
            .take_while(|bit| !self.accumulator.warps.contains(bit))
            .count();
        // An instruction's accumulator must leave half the registers for everything else.
        self.wgmma_n = (1 << in_warp).min(256).min(division.register_limit.next_power_of_two());
    }

    fn divide_among_warps(&self, instruction: &MatrixInstruction, division: Division) -> (Bases, Bases) {
        let lanes = self.result_lanes(instruction);
        let [batches, rows, columns] = self.masks();
        let beyond = |mask, side: u32| bits_of(mask).skip(side.ilog2() as usize).collect::<Bases>();
        let mut rows = beyond(rows, instruction.shape[0]);
        let mut columns = beyond(columns, instruction.shape[1]);
        let is_group = self.issue().warps > 1;
        let mut warps: Bases = if is_group {
            // Each warp of a group has 16 rows.
            bits_of(self.issue().warps - 1)
                .map(|warp| warp * 16 * self.shape[1])
                .collect()
        } else {
            bits_of(batches).collect()
        };
        warps.truncate(division.threads.warp_bits);
        while warps.len() < division.threads.warp_bits {
            // Each warp reads its rows of A and its columns of B, so a square share reads least. A wgmma reads B
            // once for every 64 rows however they are dealt, and A once for each warpgroup along N.
            let is_tall = instruction.shape[0] << rows.len() >= instruction.shape[1] << columns.len();
            let by_rows = !rows.is_empty() && (division.by_rows || is_group || is_tall);
            warps.push(
                if by_rows {
                    rows.pop()
                } else {
                    columns.pop().or_else(|| rows.pop())
                }
                .unwrap_or(0),
            );
        }
        (lanes, warps)
    }

    /// Gives each thread a block that is as square as can be, so that each loaded operand is used many times.
    fn divide_among_threads(&self, threads: Threads) -> (Bases, Bases) {
        let [batches, rows, columns] = self.masks();
        let wanted = threads.lane_bits + threads.warp_bits;
        let own =
            ((rows | columns).count_ones() as usize).saturating_sub(wanted - wanted.min(batches.count_ones() as usize));
        let row_bits = rows.count_ones() as usize;
        let column_bits = columns.count_ones() as usize;
        let vector = (16 / self.stored[1].bytes()).ilog2().min(2) as usize;
        let own_columns = own
            .div_ceil(2)
            .max(vector.min(own))
            .max(own.saturating_sub(row_bits))
            .min(column_bits);
        let columns: Bases = bits_of(columns)
            .skip(vector.min(own_columns))
            .take(column_bits - own_columns)
            .collect();
        let mut rows = bits_of(rows).take(row_bits - (own - own_columns));
        // Lanes that differ in one of their two lowest bits and read one address are served together. With a row in
        // the first and a column in the second, that holds for both operands.
        let first = rows.next();
        // Eight lanes across read one row of the banks.
        let (near, far) = columns.split_at(columns.len().min(3));
        let mut bits = first
            .into_iter()
            .chain(near.iter().copied())
            .chain(rows)
            .chain(far.iter().copied())
            .chain(bits_of(batches))
            .chain(std::iter::repeat(0));
        (
            bits.by_ref().take(threads.lane_bits).collect(),
            bits.take(threads.warp_bits).collect(),
        )
    }
}
