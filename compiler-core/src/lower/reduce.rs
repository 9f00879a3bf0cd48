//! Reductions: within each thread, then across lanes by shuffles, then across warps through shared memory.

use smallvec::SmallVec;

use super::Lowerer;
use crate::{
    Diagnostic,
    ir::{Elementwise, FloatOp, IntOp, Op, OpKind},
    layout::{Layout, axis_mask, bits_of, compress, spread, union},
    thread::{self, Val},
};

/// One element of each operand.
pub(super) type Tuple = SmallVec<[Val; 2]>;

/// Up to this many partial results, a thread reads every warp's and shuffles none.
const MOST_PARTIALS_IN_THREAD: usize = 8;

impl Lowerer<'_> {
    pub(super) fn tuples(&self, op: &Op) -> Vec<Tuple> {
        let operands: Vec<_> = op.operands.iter().map(|&operand| self.get(operand)).collect();
        (0..operands[0].len()).map(|register| operands.iter().map(|operand| operand[register]).collect()).collect()
    }

    pub(super) fn set_tuples(&mut self, op: &Op, tuples: &[Tuple]) {
        for (at, &result) in op.results.iter().enumerate() {
            self.set(result, tuples.iter().map(|tuple| tuple[at]).collect::<Vec<_>>());
        }
    }

    pub(super) fn convert_tuples(
        &mut self,
        op: &Op,
        tuples: &[Tuple],
        from: &Layout,
        to: &Layout,
        purpose: &str,
    ) -> Vec<Tuple> {
        let column =
            |(at, &operand): (usize, _)| (self.scalar(operand), tuples.iter().map(|tuple| tuple[at]).collect());
        let columns: Vec<_> = op.operands.iter().enumerate().map(column).collect();
        let columns = self.convert(&columns, from, to, purpose);
        (0..to.register_count()).map(|register| columns.iter().map(|column| column[register]).collect()).collect()
    }

    pub(super) fn select_tuple(&mut self, condition: Val, yes: &Tuple, no: &Tuple) -> Tuple {
        yes.iter().zip(no).map(|(&yes, &no)| self.b.select(condition, yes, no)).collect()
    }

    /// Applies the op's region.
    pub(super) fn combine(&mut self, op: &Op, left: &Tuple, right: &Tuple) -> Result<Tuple, Diagnostic> {
        let region = op.regions[0];
        for (&arg, &val) in self.function[region].args.iter().zip(left.iter().chain(right)) {
            self.set(arg, [val]);
        }
        let yields = self.block(region)?;
        self.b.span = op.span;
        Ok(yields.iter().map(|&value| self.get(value)[0]).collect())
    }

    /// Whether the region gives the very same bits with its sides swapped.
    fn is_symmetric(&self, op: &Op) -> bool {
        use {FloatOp as F, IntOp as I};
        let [only, _] = self.function[op.regions[0]].ops[..] else { return false };
        matches!(
            self.function[only].kind,
            OpKind::Elementwise(
                Elementwise::Float(F::Add | F::Mul | F::MinNum | F::MaxNum | F::Minimum | F::Maximum)
                    | Elementwise::Int(
                        I::Add | I::Mul | I::And | I::Or | I::Xor | I::MinS | I::MinU | I::MaxS | I::MaxU
                    )
            )
        )
    }

    pub(super) fn reduce(&mut self, op: &Op, axis: usize) -> Result<(), Diagnostic> {
        let mut layout = self.layout(op.operands[0]);
        let mask = axis_mask(&self.function.ty(op.operands[0]).shape, axis);
        let mut tuples = self.reduce_in_warp(op, self.tuples(op), &mut layout, mask)?;
        let across_warps = compress(
            mask & union(&self.layout(op.operands[0]).warps),
            !mask | union(&self.layout(op.operands[0]).warps),
        );
        if across_warps != 0 {
            let use_lanes = layout.register_count() << across_warps.count_ones() > MOST_PARTIALS_IN_THREAD;
            let mut gathered = Self::gathered_in_warp(&layout, across_warps, use_lanes);
            tuples = self.convert_tuples(op, &tuples, &layout, &gathered, "a reduction across warps");
            tuples = self.reduce_in_warp(op, tuples, &mut gathered, across_warps)?;
        }
        self.set_tuples(op, &tuples);
        Ok(())
    }

    /// Reduces away those bits of `mask` that are in registers or lanes, and takes them out of `layout`.
    fn reduce_in_warp(
        &mut self,
        op: &Op,
        tuples: Vec<Tuple>,
        layout: &mut Layout,
        mask: u32,
    ) -> Result<Vec<Tuple>, Diagnostic> {
        let (done, in_thread) = (mask & !union(&layout.warps), mask & layout.register_mask());
        let rest = layout.without(done);
        let mut reduced = Vec::new();
        for register in 0..rest.register_count() {
            let first = spread(rest.index_of(register), !done);
            let mut level: Vec<Tuple> = (0..1 << in_thread.count_ones())
                .map(|at| tuples[layout.register_of(first | spread(at, in_thread))].clone())
                .collect();
            while level.len() > 1 {
                level = level.chunks(2).map(|pair| self.combine(op, &pair[0], &pair[1])).collect::<Result<_, _>>()?;
            }
            reduced.extend(level);
        }
        for lane in bits_of(mask).filter_map(|bit| layout.lanes.iter().position(|&basis| basis == bit)) {
            for own in &mut reduced {
                let other: Tuple =
                    own.iter().map(|&val| self.shuffle(&thread::Op::ShuffleXor(1 << lane), val, &[])).collect();
                // Both lanes must get the same bits, or a branch on the result could part them.
                let is_first = if self.is_symmetric(op) { self.b.boolean(true) } else { self.thread_has(1 << lane, 0) };
                let (left, right) =
                    (self.select_tuple(is_first, own, &other), self.select_tuple(is_first, &other, own));
                *own = self.combine(op, &left, &right)?;
            }
        }
        *layout = rest;
        Ok(reduced)
    }
}
