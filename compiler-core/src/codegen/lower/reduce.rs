//! Reductions: within each thread, then across lanes by shuffles, then across warps through shared memory.

use smallvec::SmallVec;

use super::Lowerer;
use crate::{
    Diagnostic, Scalar, Vendor,
    ir::{Elementwise, FloatOp, IntOp, Op, OpKind},
    layout::{Layout, axis_mask, bits_of, compress, spread, union},
    target::Feature,
    thread::{self, Int, Val},
};

/// One element of each operand.
pub(super) type Tuple = SmallVec<[Val; 2]>;

/// Up to this many partial results, a thread reads every warp's and shuffles none.
const MOST_PARTIALS_IN_THREAD: usize = 8;

/// What a warp has reduced.
struct Partial {
    tuples: Vec<Tuple>,
    /// Lanes with any of these bits in their number combined with the sides swapped, and may have other bits as a
    /// result. They must take the first lane's, or a branch on the result could part them.
    stale_lanes: u32,
}

fn tuples_of(columns: &[impl AsRef<[Val]>]) -> Vec<Tuple> {
    let tuple = |register| columns.iter().map(|column| column.as_ref()[register]).collect();
    (0..columns[0].as_ref().len()).map(tuple).collect()
}

impl Lowerer<'_> {
    pub(super) fn tuples(&self, op: &Op) -> Vec<Tuple> {
        tuples_of(&op.operands.iter().map(|&operand| self.get(operand)).collect::<Vec<_>>())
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
        tuples_of(&self.convert(&self.columns(op, tuples), from, to, purpose))
    }

    /// For each operand, its type and its part of every tuple.
    fn columns(&self, op: &Op, tuples: &[Tuple]) -> Vec<(Scalar, Vec<Val>)> {
        let column =
            |(at, &operand): (usize, _)| (self.scalar(operand), tuples.iter().map(|tuple| tuple[at]).collect());
        op.operands.iter().enumerate().map(column).collect()
    }

    pub(super) fn select_tuple(&mut self, condition: Val, yes: &Tuple, no: &Tuple) -> Tuple {
        yes.iter()
            .zip(no)
            .map(|(&yes, &no)| self.b.select(condition, yes, no))
            .collect()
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
        let [only, _] = self.function[op.regions[0]].ops[..] else {
            return false;
        };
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
        let warps = union(&layout.warps);
        let across_warps = compress(mask & warps, !mask | warps);
        let mut partial = self.reduce_in_warp(op, self.tuples(op), &mut layout, mask)?;
        if across_warps != 0 {
            let use_lanes = layout.register_count() << across_warps.count_ones() > MOST_PARTIALS_IN_THREAD;
            let mut gathered = Self::gathered_in_warp(&layout, across_warps, use_lanes);
            let columns = self.columns(op, &partial.tuples);
            let columns = self.exchange(&columns, &layout, &gathered, "a reduction across warps");
            partial = self.reduce_in_warp(op, tuples_of(&columns), &mut gathered, across_warps)?;
        }
        if partial.stale_lanes != 0 {
            let thread = self.thread_id();
            let first = self.b.int_by(Int::And, thread, (!partial.stale_lanes).into());
            for val in partial.tuples.iter_mut().flatten() {
                *val = self.shuffle(&thread::Op::Shuffle, *val, &[first]);
            }
        }
        self.set_tuples(op, &partial.tuples);
        Ok(())
    }

    /// One level of a thread's tree. Where one instruction takes two neighbours, they take each step together and meet at
    /// the last: 0 and 1 are combined with 2 and 3.
    fn halve(&mut self, op: &Op, level: &[Tuple]) -> Result<Vec<Tuple>, Diagnostic> {
        let is_packed = self.settings.target.has(Feature::F32PairArithmetic) && level.len() > 2;
        let distance = if is_packed { 2 } else { 1 };
        (0..level.len())
            .filter(|at| at & distance == 0)
            .map(|at| self.combine(op, &level[at], &level[at + distance]))
            .collect()
    }

    /// Reduces away those bits of `mask` that are in registers or lanes, and takes them out of `layout`.
    fn reduce_in_warp(
        &mut self,
        op: &Op,
        tuples: Vec<Tuple>,
        layout: &mut Layout,
        mask: u32,
    ) -> Result<Partial, Diagnostic> {
        let done = mask & !union(&layout.warps);
        let in_thread = mask & layout.register_mask();
        let rest = layout.without(done);
        let mut reduced = Vec::new();
        for register in 0..rest.register_count() {
            let first = spread(rest.index_of(register), !done);
            let mut level: Vec<Tuple> = (0..1 << in_thread.count_ones())
                .map(|at| tuples[layout.register_of(first | spread(at, in_thread))].clone())
                .collect();
            while level.len() > 1 {
                level = self.halve(op, &level)?;
            }
            reduced.extend(level);
        }
        let mut stale_lanes = 0;
        let mut agreeing_lanes = 0;
        for lane in bits_of(mask).filter_map(|bit| layout.lanes.iter().position(|&basis| basis == bit)) {
            // Any of the lanes that agree will do, and CDNA can mirror eight lanes in one step but not swap fours.
            let mirrors = self.settings.target.vendor() == Vendor::Amd && lane == 2 && agreeing_lanes & 3 == 3;
            let shuffle = thread::Op::ShuffleXor(if mirrors { 7 } else { 1 << lane });
            for own in &mut reduced {
                let other: Tuple = own.iter().map(|&val| self.shuffle(&shuffle, val, &[])).collect();
                *own = self.combine(op, own, &other)?;
            }
            stale_lanes |= u32::from(!self.is_symmetric(op)) << lane;
            agreeing_lanes |= u32::from(stale_lanes == 0) << lane;
        }
        *layout = rest;
        Ok(Partial {
            tuples: reduced,
            stale_lanes,
        })
    }
}
