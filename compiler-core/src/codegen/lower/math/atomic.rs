//! Atomics on global memory: the target's own instruction, or a compare-and-swap loop.

use super::{Expr, Word, elementwise, expr::with_context, integer};
use crate::{
    ir::{AtomicOp, Elementwise, FloatOp, IntOp, IntPredicate, MemoryHints, Scalar},
    target::{Feature, Target},
    thread::{Access, Atomic, Builder, Int, Op, Space, Val, Width},
};

/// The old value, which is unspecified where `predicate` is false. `operands` are the value, or for a
/// compare-and-swap the expected value and the new one.
pub(in crate::codegen::lower) fn atomic(
    b: &mut Builder,
    atomic: Atomic,
    address: Val,
    predicate: Val,
    operands: &[Val],
) -> Val {
    let is_native = match atomic.op {
        Some(AtomicOp::FAdd) => adds_natively(b.target, atomic.scalar),
        _ => atomic.scalar.bits() >= 32,
    };
    if !is_native {
        return by_swapping(b, atomic, address, predicate, operands);
    }
    let scalar = if atomic.op == Some(AtomicOp::FAdd) {
        atomic.scalar
    } else {
        word_holding(atomic.scalar)
    };
    let args = [&[address, predicate], operands].concat();
    b.effect(Op::Atomic(Atomic { scalar, ..atomic }), &args, &[Width::of(scalar)])[0]
}

fn adds_natively(target: Target, scalar: Scalar) -> bool {
    match scalar {
        Scalar::F16 => target.has(Feature::F16Atomics),
        Scalar::BF16 => target.has(Feature::Bf16Atomics),
        Scalar::F32 => target.has(Feature::F32Atomics),
        Scalar::F64 => target.has(Feature::F64Atomics),
        _ => false,
    }
}

fn word_holding(scalar: Scalar) -> Scalar {
    if scalar.bits() == 64 { Scalar::I64 } else { Scalar::I32 }
}

/// Swaps the aligned word that holds the element until no other thread has changed it in between. The warp goes
/// round together, and a lane that has succeeded sits out the remaining rounds.
fn by_swapping(b: &mut Builder, atomic: Atomic, address: Val, predicate: Val, operands: &[Val]) -> Val {
    let scalar = atomic.scalar;
    let word = word_holding(atomic.scalar);
    let address = b.int_by(Int::Add, address, i64::from(atomic.access.offset) as u64);
    let aligned = b.int_by(Int::And, address, !u64::from(word.bytes() - 1));
    let shift = with_context(b, |cx| ((Word::new(cx, address).low() & 3) << 3).val());
    let access = Access {
        bytes: word.bytes(),
        offset: 0,
        ..atomic.access
    };

    let space = Space::Global(MemoryHints {
        volatile: true,
        ..MemoryHints::default()
    });
    let zero = b.word(0);
    let count = word.bytes() as usize / 4;
    let args = [aligned, predicate, zero, zero];
    let guess = b.effect(
        Op::Load(Access { space, ..access }),
        &args[..2 + count],
        &[Width::B32; 2][..count],
    );
    let guess = b.unpack(&guess, word, 1)[0];

    let mut retry = b.begin_loop(vec![guess, predicate]);
    let expected = retry.params[0];
    let pending = retry.params[1];
    let any_pending = b.effect(Op::Any, &[pending], &[Width::Bool])[0];
    b.proceed_if(&mut retry, any_pending);
    let old = field(b, scalar, expected, shift);
    let new = updated(b, atomic, old, operands);
    let replacement = with_field(b, scalar, expected, shift, new);
    let swap = Op::Atomic(Atomic {
        op: None,
        scalar: word,
        access,
        ..atomic
    });
    let seen = b.effect(swap, &[aligned, pending, expected, replacement], &[Width::of(word)])[0];
    let changed = b.cmp(IntPredicate::Ne, seen, expected);
    let nexts = vec![b.select(pending, seen, expected), b.int(Int::And, pending, changed)];
    b.end_loop(retry, nexts, &[]);
    field(b, scalar, expected, shift)
}

/// What the element becomes. All but `FAdd` work on its bits as an integer.
fn updated(b: &mut Builder, atomic: Atomic, old: Val, operands: &[Val]) -> Val {
    let op = match atomic.op {
        None => {
            let matches = with_context(b, |cx| {
                integer::compare(cx, IntPredicate::Eq, atomic.scalar, old, operands[0])
            });
            return b.select(matches, operands[1], old);
        }
        Some(AtomicOp::Exchange) => return operands[0],
        Some(AtomicOp::FAdd) => Elementwise::Float(FloatOp::Add),
        Some(AtomicOp::And) => Elementwise::Int(IntOp::And),
        Some(AtomicOp::Or) => Elementwise::Int(IntOp::Or),
        Some(AtomicOp::Xor) => Elementwise::Int(IntOp::Xor),
        Some(AtomicOp::Add) => Elementwise::Int(IntOp::Add),
        Some(AtomicOp::Max) => Elementwise::Int(IntOp::MaxS),
        Some(AtomicOp::Min) => Elementwise::Int(IntOp::MinS),
        Some(AtomicOp::UMax) => Elementwise::Int(IntOp::MaxU),
        Some(AtomicOp::UMin) => Elementwise::Int(IntOp::MinU),
    };
    elementwise(
        b,
        op,
        &[(atomic.scalar, &[old]), (atomic.scalar, operands)],
        atomic.scalar,
    )[0]
}

fn field(b: &mut Builder, scalar: Scalar, word: Val, shift: Val) -> Val {
    if scalar.bits() >= 32 {
        return word;
    }
    let shifted = b.int(Int::ShrU, word, shift);
    b.unpack(&[shifted], scalar, 1)[0]
}

fn with_field(b: &mut Builder, scalar: Scalar, word: Val, shift: Val, element: Val) -> Val {
    if scalar.bits() >= 32 {
        return element;
    }
    with_context(b, |cx| {
        let word = Word::new(cx, word);
        let shift = Word::new(cx, shift);
        let difference =
            ((word >> shift) ^ integer::read(cx, scalar, element, false)) & ((1 << (8 * scalar.bytes())) - 1);
        (word ^ (difference << shift)).val()
    })
}
