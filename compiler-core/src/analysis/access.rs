//! How wide a load or store can be, and which fact keeps it from being wider.

use super::Analysis;
use crate::{
    Scalar, Target, Vendor,
    ir::{AtomicOp, Function, Op, OpKind, Value},
    layout::{Bases, bits_of, union},
};

/// The widest access on either vendor.
const WIDEST_BYTES: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    /// As wide as the hardware goes.
    Hardware,
    /// No further elements are known to be adjacent.
    Contiguity,
    /// They would be adjacent, but for a remainder that may wrap between them.
    Remainder,
    Alignment,
    Mask,
}

#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub element_bytes: u32,
    /// No cache merges neighbouring atomics.
    pub is_atomic: bool,
    /// The index bits that walk through memory, in order. Those past `vector_bits` are a guide to coalescing only.
    pub run: Bases,
    /// How many of them one instruction can cover.
    pub vector_bits: usize,
    pub limit: Limit,
    /// The pointer or the mask, whichever set the limit.
    pub culprit: Value,
    /// The parameters whose divisibility may have set it, or would set the next.
    pub suspects: u64,
    /// The index bits on which the address may depend.
    pub varying: u32,
    /// The parameters that the pointers may come from.
    pub roots: u64,
}

/// The most that one instruction for an access of this kind can cover.
fn widest_bytes(kind: &OpKind, scalar: Scalar, target: Target) -> u32 {
    match (kind, scalar) {
        (OpKind::Load(_) | OpKind::Store(_), _) => WIDEST_BYTES,
        (OpKind::AtomicRmw(AtomicOp::FAdd, _), Scalar::F32 | Scalar::F16 | Scalar::BF16)
            if target.is_nvidia_since(Target::Sm90) =>
        {
            WIDEST_BYTES
        }
        (OpKind::AtomicRmw(AtomicOp::FAdd, _), Scalar::F16) if target.vendor() == Vendor::Nvidia => 4,
        _ => scalar.bytes(),
    }
}

impl Access {
    /// The facts of a load, a store or an atomic; `None` for other ops.
    pub(crate) fn of(function: &Function, analysis: &Analysis, op: &Op, target: Target) -> Option<Self> {
        let mask = match op.kind {
            OpKind::Load(_) => op.operands.get(1).copied(),
            OpKind::Store(_) | OpKind::AtomicRmw(..) => op.operands.get(2).copied(),
            OpKind::AtomicCas(_) => None,
            _ => return None,
        };
        let (pointer, is_atomic) = (op.operands[0], matches!(op.kind, OpKind::AtomicRmw(..) | OpKind::AtomicCas(_)));
        let (facts, element_bytes) = (analysis.facts(pointer), function.ty(pointer).elem.scalar().bytes());
        let mut run = facts.run(element_bytes.into());
        let widest = widest_bytes(&op.kind, function.ty(pointer).elem.scalar(), target);
        let obstacle = |bits: usize| match run.get(..bits).map(union) {
            _ if element_bytes << bits > widest => Some((Limit::Hardware, pointer)),
            None if facts.wrapping != 0 => Some((Limit::Remainder, pointer)),
            None => Some((Limit::Contiguity, pointer)),
            Some(vector) if facts.twos_outside(vector) < (element_bytes << bits).ilog2() => {
                Some((Limit::Alignment, pointer))
            }
            Some(vector) => {
                mask.filter(|&mask| analysis.facts(mask).varying() & vector != 0).map(|mask| (Limit::Mask, mask))
            }
        };
        let (vector_bits, (limit, culprit)) = (0..).find_map(|bits| Some((bits, obstacle(bits + 1)?)))?;
        let adjacent = union(&run);
        run.extend(bits_of(facts.wrapping & !adjacent));
        let suspects = facts.suspects | mask.map_or(0, |mask| analysis.facts(mask).suspects);
        Some(Self {
            element_bytes,
            is_atomic,
            run,
            vector_bits,
            limit,
            culprit,
            suspects,
            varying: facts.varying(),
            roots: facts.roots,
        })
    }

    /// The index bits that one instruction covers when a thread's registers hold those in `register_mask`.
    pub(crate) fn vector(&self, register_mask: u32) -> &[u32] {
        let held = self.run[..self.vector_bits].iter().take_while(|&bit| bit & register_mask != 0).count();
        &self.run[..held]
    }
}
