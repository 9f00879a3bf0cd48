//! Dots on wgmma, which reads its operands from shared memory through descriptors and runs asynchronously.

use std::ops::Range;

use super::{Lowerer, Tile, dot::Words};
use crate::{
    ir::{DotForm, KOrder, Op, OpKind, Operand, Plan, Value},
    layout::{Bases, MatrixDescriptor, Swizzle, apply, bits_of},
    target::Unit,
    thread::{self, Float, Int, Mma, Nvidia, Pure, Touch, Val, Wgmma, Width},
};

/// Describes the parts of one tile to wgmma.
struct Descriptor {
    operand: Operand,
    /// The byte offset of each index bit, before swizzling.
    offsets: Bases,
    /// The two words of the descriptor for this warpgroup's first part.
    words: [Val; 2],
    transposed: bool,
}

/// What a dot's instructions multiply.
struct Operands {
    /// The index of the first element of each instruction's part of the accumulator.
    starts: Vec<u32>,
    /// Where along K each step starts.
    depths: Vec<u32>,
    /// For each part and then each step: a descriptor, or four registers.
    a: Vec<Words>,
    a_tile: Option<Descriptor>,
    b: Descriptor,
}

impl Lowerer<'_> {
    fn descriptor(&mut self, plan: &Plan, operand: Operand, memdesc: Value) -> Descriptor {
        let (tile, shared) = self.tile(memdesc);
        let matrix = plan
            .matrix_descriptor(operand, &shared)
            .expect("the dot's plan can read the tile");
        let element_bytes = self.scalar(memdesc).bytes();
        let unswizzled = |offset: &u32| matrix.swizzle.apply(offset * element_bytes);
        let offsets: Bases = shared.offsets.iter().map(unswizzled).collect();
        // The two lowest warp bits count within a warpgroup, which shares one descriptor.
        let group_offset = |(at, &index): (usize, &u32)| {
            if at < 2 {
                0
            } else {
                apply(&offsets, plan.operand_index(operand, index, 0))
            }
        };
        let bases: Bases = plan.accumulator.warps.iter().enumerate().map(group_offset).collect();
        let warp = self.warp_id();
        let of_warpgroup = self.b.linear_map(warp, &bases);
        let words = self.descriptor_words(tile, matrix, of_warpgroup);
        self.touch(Touch::Read(tile.buffer));
        Descriptor {
            operand,
            offsets,
            words,
            transposed: !matrix.k_major,
        }
    }

    /// The two words of the descriptor for the part of `tile` that starts `offset` bytes on.
    pub(super) fn descriptor_words(&mut self, tile: Tile, matrix: MatrixDescriptor, offset: Val) -> [Val; 2] {
        let parts = [
            self.b.pure(Pure::BufferOffset(tile.buffer), &[], Width::B32),
            offset,
            self.unswizzle(tile.origin, matrix.swizzle),
        ];
        let base = self.b.pure(Pure::SharedBase, &[], Width::B32);
        let address = parts
            .into_iter()
            .fold(base, |sum, part| self.b.int(Int::Add, sum, part));
        // Every field counts 16-byte units. The swizzles are numbered from 1 for 128 bytes to 3 for 32, and 0 is none.
        let swizzle = (4 - matrix.swizzle.tensor_map_mode()) % 4;
        let start = self.b.extract(address, 4, 14);
        let slot = self.b.int_by(Int::ShrU, tile.slot, 4);
        let start = self.b.int(Int::Add, start, slot);
        [
            self.b
                .int_by(Int::Add, start, u64::from(matrix.leading_bytes / 16) << 16),
            self.b.word((matrix.stride_bytes / 16) | (swizzle << 30)),
        ]
    }

    pub(super) fn unswizzle(&mut self, offset: Val, swizzle: Swizzle) -> Val {
        let bases: Bases = bits_of(u32::MAX >> 12).map(|bit| swizzle.apply(bit)).collect();
        self.b.linear_map(offset, &bases)
    }

    /// The descriptor for the part that starts at `k` and goes into the accumulator's element `index`.
    fn describe(&mut self, plan: &Plan, descriptor: &Descriptor, index: u32, k: u32) -> Val {
        let offset = apply(&descriptor.offsets, plan.operand_index(descriptor.operand, index, k));
        let low = self.b.int_by(Int::Add, descriptor.words[0], (offset / 16).into());
        self.b.join(low, descriptor.words[1])
    }

    /// Passes `registers` through an instruction that orders them with wgmma.
    fn tie(&mut self, op: Nvidia, registers: Vec<&mut Words>) {
        let args: Vec<Val> = registers.iter().flat_map(|words| words.iter().copied()).collect();
        let mut results = self
            .b
            .effect(thread::Op::Nvidia(op), &args, &vec![Width::B32; args.len()])
            .into_iter();
        registers
            .into_iter()
            .flatten()
            .zip(&mut results)
            .for_each(|(register, result)| *register = result);
    }

    pub(super) fn wgmma(&mut self, op: &Op, plan: &Plan, order: KOrder) {
        let OpKind::Dot(settings) = op.kind else {
            unreachable!("wgmma has no scales")
        };
        let dot = op.dot();
        let condition = dot.use_accumulator.map(|condition| self.get(condition)[0]);
        let (groups, mut accumulators): (Vec<_>, Vec<_>) =
            self.split_accumulator(plan, dot.accumulator).into_iter().unzip();
        let starts: Vec<u32> = groups.iter().map(|group| plan.accumulator.index_of(group[0])).collect();
        let mut operands = self.wgmma_operands(op, plan, order, &starts);
        let steps = operands.depths.len();

        let sums_imprecisely = plan.inputs[0].scalar().is_fp8() && settings.max_imprecise_acc <= plan.shape[2];
        if sums_imprecisely {
            let depth = plan.shape[2] / steps as u32;
            let at_a_time = (settings.max_imprecise_acc / depth).max(1) as usize;
            self.sum_in_parts(plan, &mut operands, &mut accumulators, condition, at_a_time);
        } else {
            self.issue(plan, &mut operands, 0..steps, &mut accumulators, condition);
            if settings.form != DotForm::WarpGroupAsync {
                self.tie(Nvidia::WgmmaWait(0), accumulators.iter_mut().collect());
            }
        }
        self.join_accumulator(dot.result, &Vec::from_iter(groups.into_iter().zip(accumulators)));
    }

    fn wgmma_operands(&mut self, op: &Op, plan: &Plan, order: KOrder, starts: &[u32]) -> Operands {
        let dot = op.dot();
        let depths: Vec<u32> = (0..1 << order.steps.len())
            .map(|step| apply(&order.steps, step))
            .collect();
        let parts = || {
            starts
                .iter()
                .flat_map(|&index| (0..).zip(&depths).map(move |(step, &k)| (index, step, k)))
        };
        let a_tile = self.tiles[dot.a].map(|_| self.descriptor(plan, Operand::A, dot.a));
        let b = self.descriptor(plan, Operand::B, dot.b);
        let a = match &a_tile {
            Some(a) => parts()
                .map(|(index, _, k)| [self.describe(plan, a, index, k)][..].into())
                .collect(),
            None => {
                let mut source = self.source(plan, Operand::A, order, dot.a);
                parts()
                    .map(|(index, step, _)| self.fragment(plan, &mut source, index, step))
                    .collect()
            }
        };
        Operands {
            starts: starts.into(),
            depths,
            a,
            a_tile,
            b,
        }
    }

    /// Starts the instructions for some steps along K, as one group.
    fn issue(
        &mut self,
        plan: &Plan,
        operands: &mut Operands,
        steps: Range<usize>,
        accumulators: &mut [Words],
        condition: Option<Val>,
    ) {
        let is_zero = |&word: &Val| self.b.as_constant(word) == Some(0);
        let starts_at_zero = condition.as_ref().is_some_and(is_zero) || accumulators.iter().flatten().all(is_zero);
        let condition = condition.filter(|&condition| !starts_at_zero && self.b.as_constant(condition).is_none());
        let updated = accumulators.iter_mut().filter(|_| !starts_at_zero);
        let a_registers = operands.a.iter_mut().filter(|_| operands.a_tile.is_none());
        self.tie(Nvidia::WgmmaFence, updated.chain(a_registers).collect());

        let transposed = [
            operands.a_tile.as_ref().is_some_and(|a| a.transposed),
            operands.b.transposed,
        ];
        for (part, accumulator) in accumulators.iter_mut().enumerate() {
            for step in steps.clone() {
                let is_first = step == steps.start;
                let a = &operands.a[part * operands.depths.len() + step];
                let b = self.describe(plan, &operands.b, operands.starts[part], operands.depths[step]);
                let condition = condition.filter(|_| is_first);
                let wgmma = Wgmma {
                    mma: Mma {
                        instruction: plan.instruction.expect("the plan is for wgmma"),
                        inputs: plan.inputs,
                        counts: [a.len(), 1],
                        scaled: false,
                    },
                    n: plan.wgmma_n,
                    transposed,
                    accumulate: !(is_first && starts_at_zero),
                    is_conditional: condition.is_some(),
                };
                let old = if wgmma.accumulate { &accumulator[..] } else { &[] };
                let args = [a, &[b][..], old, condition.as_slice()].concat();
                let widths = vec![Width::B32; accumulator.len()];
                *accumulator = self.b.effect(thread::Op::Nvidia(Nvidia::Wgmma(wgmma)), &args, &widths);
            }
        }
        self.nvidia(Nvidia::WgmmaCommit, &[]);
    }

    /// wgmma sums fp8 products with fewer bits than f32 has. This sums so many steps at a time, and adds those in f32.
    fn sum_in_parts(
        &mut self,
        plan: &Plan,
        operands: &mut Operands,
        accumulators: &mut [Words],
        condition: Option<Val>,
        at_a_time: usize,
    ) {
        let zero = self.b.word(0);
        if let Some(condition) = condition {
            for word in accumulators.iter_mut().flatten() {
                *word = self.b.select(condition, *word, zero);
            }
        }
        let steps = operands.depths.len();
        for first in (0..steps).step_by(at_a_time) {
            let mut parts: Vec<Words> = accumulators
                .iter()
                .map(|words| Words::from_elem(zero, words.len()))
                .collect();
            self.issue(plan, operands, first..steps.min(first + at_a_time), &mut parts, None);
            self.tie(Nvidia::WgmmaWait(0), parts.iter_mut().collect());
            for (total, &part) in accumulators.iter_mut().flatten().zip(parts.iter().flatten()) {
                *total = self.b.float(Float::Add, &[*total, part]);
            }
        }
    }

    pub(super) fn wait_for_dots(&mut self, op: &Op, pending: u32) {
        let mut running = Vec::new();
        for (&operand, &result) in op.operands.iter().zip(&op.results) {
            self.forward(operand, result);
            running.extend(self.function.ty(result).is_tensor().then_some(result));
        }
        // Only sm_90 has wgmma, and so dots that are unfinished.
        if !self
            .settings
            .target
            .matrix_instructions()
            .any(|instruction| instruction.unit == Unit::Wgmma)
        {
            return;
        }
        let mut accumulators: Vec<Words> = running
            .iter()
            .map(|&value| self.registers_for(&self.get(value), self.scalar(value)))
            .collect();
        self.tie(Nvidia::WgmmaWait(pending), accumulators.iter_mut().collect());
        for (&result, words) in running.iter().zip(&accumulators) {
            let mut elements = self.elements_of(words, self.scalar(result));
            elements.truncate(self.register_count(result));
            self.set(result, elements);
        }
    }
}
