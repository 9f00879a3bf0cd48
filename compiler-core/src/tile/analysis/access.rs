//! How wide a load or store can be, and which fact keeps it from being wider.

use super::Analysis;
use crate::{
    Scalar, Target,
    ir::{Access, AtomicOp, Function, Limit, MemoryOp, Op, OpKind, SharedOp},
    layout::{Bases, bits_of, union},
    target::Feature,
};

/// The widest access on either vendor.
const WIDEST_BYTES: u32 = 16;

/// The most that one instruction for an access of this kind can cover.
fn widest_bytes(kind: &OpKind, scalar: Scalar, target: Target) -> u32 {
    match (kind, scalar) {
        (OpKind::Load(_) | OpKind::Store(_) | OpKind::Shared(SharedOp::AsyncCopy { .. }), _) => WIDEST_BYTES,
        (OpKind::AtomicRmw(AtomicOp::FAdd, _), Scalar::F32 | Scalar::F16 | Scalar::BF16)
            if target.has(Feature::VectorAtomics) =>
        {
            WIDEST_BYTES
        }
        (OpKind::AtomicRmw(AtomicOp::FAdd, _), Scalar::F16) if target.has(Feature::F16Atomics) => 4,
        _ => scalar.bytes(),
    }
}

/// The index bits that Triton has found one instruction can cover, before its pipeliner hid why.
fn promised_vector(function: &Function, op: &Op, most_bits: u32) -> Bases {
    let (OpKind::Load(hints) | OpKind::Store(hints) | OpKind::Shared(SharedOp::AsyncCopy { hints, .. })) = op.kind
    else {
        return Bases::new();
    };
    let registers = function
        .ty(op.memory().pointers)
        .layout()
        .into_iter()
        .flat_map(|layout| &layout.registers);
    registers
        .copied()
        .take(most_bits.min(hints.vector_bits.into()) as usize)
        .collect()
}

impl Access {
    /// The facts of a load, a store or an atomic; `None` for other ops.
    pub(crate) fn of(function: &Function, analysis: &Analysis, op: &Op, target: Target) -> Option<Self> {
        let MemoryOp {
            pointers: pointer,
            mask,
            ..
        } = op.as_memory()?;
        let is_atomic = matches!(op.kind, OpKind::AtomicRmw(..) | OpKind::AtomicCas(_));
        let facts = analysis.facts(pointer);
        let element_bytes = function.ty(pointer).elem.scalar().bytes();
        let mut run = facts.run(element_bytes.into());
        let widest = widest_bytes(&op.kind, function.ty(pointer).elem.scalar(), target);
        let obstacle = |bits: usize| match run.get(..bits).map(union) {
            _ if element_bytes << bits > widest => Some((Limit::Hardware, pointer)),
            None if facts.wrapping != 0 => Some((Limit::Remainder, pointer)),
            None => Some((Limit::Contiguity, pointer)),
            Some(vector) if facts.twos_outside(vector) < (element_bytes << bits).ilog2() => {
                Some((Limit::Alignment, pointer))
            }
            Some(vector) => mask
                .filter(|&mask| analysis.facts(mask).varying() & vector != 0)
                .map(|mask| (Limit::Mask, mask)),
        };
        let (mut vector_bits, (mut limit, culprit)) = (0..).find_map(|bits| Some((bits, obstacle(bits + 1)?)))?;
        let promised = promised_vector(function, op, (widest / element_bytes).ilog2());
        if promised.len() > vector_bits {
            vector_bits = promised.len();
            if element_bytes << vector_bits == widest {
                limit = Limit::Hardware;
            }
            if !run.starts_with(&promised) {
                run = promised;
            }
        }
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
}
