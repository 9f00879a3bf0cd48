//! Dots on wgmma, which reads its operands from shared memory through descriptors and runs asynchronously.

use super::{Lowerer, dot::Words};
use crate::{
    ir::{DotForm, KOrder, Op, OpKind, Operand, Plan, Value},
    layout::{Bases, apply},
    thread::{self, Int, Mma, Nvidia, Pure, Touch, Val, Wgmma, Width},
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

impl Lowerer<'_> {
    fn descriptor(&mut self, plan: &Plan, operand: Operand, memdesc: Value) -> Descriptor {
        let (tile, shared) = self.tile(memdesc);
        let k_contiguous = plan.wgmma_layout(operand, true).as_ref() == Some(&shared);
        let strip = plan
            .wgmma_strip(operand, k_contiguous)
            .expect("the tile was laid out for this dot");
        let offsets: Bases = shared
            .unswizzled()
            .offsets
            .iter()
            .map(|offset| offset * self.scalar(memdesc).bytes())
            .collect();
        // The two lowest warp bits count within a warpgroup, which shares one descriptor.
        let group_offset = |(at, &index): (usize, &u32)| {
            if at < 2 {
                0
            } else {
                apply(&offsets, plan.operand_index(operand, index, 0))
            }
        };
        let bases: Bases = plan.accumulator.warps.iter().enumerate().map(group_offset).collect();
        let warp = self.b.pure(Pure::WarpId, &[], Width::B32);
        let parts = [
            self.b.pure(Pure::BufferOffset(tile.buffer), &[], Width::B32),
            self.b.linear_map(warp, &bases),
        ];
        let base = self.b.pure(Pure::SharedBase, &[], Width::B32);
        let address = parts
            .into_iter()
            .fold(base, |sum, part| self.b.int(Int::Add, sum, part));
        // Every field counts 16-byte units. Strips are `leading` apart, and groups of eight rows `stride`.
        let leading = if k_contiguous { 16 } else { strip * plan.shape[2] };
        let stride = strip * 8;
        let swizzle = 8 - strip.ilog2();
        let start = self.b.extract(address, 4, 14);
        let slot = self.b.int_by(Int::ShrU, tile.slot, 4);
        let start = self.b.int(Int::Add, start, slot);
        let words = [
            self.b.int_by(Int::Add, start, u64::from(leading / 16) << 16),
            self.b.word((stride / 16) | (swizzle << 30)),
        ];
        self.touch(Touch::Read(tile.buffer));
        Descriptor {
            operand,
            offsets,
            words,
            transposed: !k_contiguous,
        }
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
        let instruction = plan.instruction.expect("the plan is for wgmma");
        let dot = op.dot();
        let depths: Vec<u32> = (0..1 << order.steps.len())
            .map(|step| apply(&order.steps, step))
            .collect();
        let mut tiles = self.split_accumulator(plan, dot.accumulator);
        let starts: Vec<u32> = tiles
            .iter()
            .map(|(group, _)| plan.accumulator.index_of(group[0]))
            .collect();
        let starts_at_zero = tiles
            .iter()
            .flat_map(|(_, words)| words)
            .all(|&word| self.b.as_constant(word) == Some(0));
        let parts = || {
            starts
                .iter()
                .flat_map(|&index| (0..).zip(&depths).map(move |(step, &k)| (index, step, k)))
        };

        let a = self.tiles[dot.a].map(|_| self.descriptor(plan, Operand::A, dot.a));
        let b = self.descriptor(plan, Operand::B, dot.b);
        let mut a_args: Vec<Words> = match &a {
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
        let accumulators = tiles.iter_mut().map(|(_, words)| words).filter(|_| !starts_at_zero);
        self.tie(
            Nvidia::WgmmaFence,
            accumulators.chain(a_args.iter_mut().filter(|_| a.is_none())).collect(),
        );
        let transposed = [a.is_some_and(|a| a.transposed), b.transposed];
        for (at, ((index, step, k), a)) in parts().zip(&a_args).enumerate() {
            let accumulator = &mut tiles[at / depths.len()].1;
            let accumulate = step > 0 || !starts_at_zero;
            let mma = Mma {
                instruction,
                inputs: plan.inputs,
                counts: [a.len(), 1],
                scaled: false,
            };
            let args = [
                &a[..],
                &[self.describe(plan, &b, index, k)],
                if accumulate { accumulator } else { &[] },
            ]
            .concat();
            let wgmma = Nvidia::Wgmma(Wgmma {
                mma,
                n: plan.wgmma_n,
                transposed,
                accumulate,
            });
            *accumulator = self
                .b
                .effect(thread::Op::Nvidia(wgmma), &args, &vec![Width::B32; accumulator.len()]);
        }
        self.nvidia(Nvidia::WgmmaCommit);
        if !matches!(op.kind, OpKind::Dot(dot) if dot.form == DotForm::WarpGroupAsync) {
            self.tie(Nvidia::WgmmaWait(0), tiles.iter_mut().map(|(_, words)| words).collect());
        }
        self.join_accumulator(dot.result, &tiles);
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
            .any(|instruction| instruction.unit.issue().is_async)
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
