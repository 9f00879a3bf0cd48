//! Atomic loads, stores and polls, as read-modify-write ops.

use super::Rewritten;
use crate::{Diagnostic, ir::*};

/// A poll has no clock to read, so each try counts as this long: about one trip to L2 and back.
const NANOSECONDS_PER_TRY: u64 = 256;

pub(super) fn expand(builder: &mut Builder, op: &Op) -> Rewritten<Option<Vec<Value>>> {
    let OpKind::Ordered(kind, order) = op.kind else {
        return Ok(None);
    };
    let pointer = op.operands[0];
    let rest = &op.operands[1..];
    let loaded = builder.ty(pointer).with_elem(builder.ty(pointer).elem.scalar());
    let bits = loaded.elem.scalar().bits();
    let volatile = MemoryHints {
        volatile: true,
        ..MemoryHints::default()
    };
    if bits < 32 && (order.acquire || order.release || kind == Ordered::Poll) {
        let message =
            format!("atomic loads and stores of {bits} bits are supported only when relaxed, and polls not at all");
        return Err(Box::new(
            Diagnostic::error("unsupported", op.span, message).note("use elements of 32 or 64 bits"),
        ));
    }
    Ok(Some(match kind {
        Ordered::Load if bits < 32 => vec![builder.emit(OpKind::Load(volatile), &op.operands, loaded)],
        Ordered::Store if bits < 32 => builder.emit_all(OpKind::Store(volatile), &op.operands, &[], &[]),
        Ordered::Load => vec![load(builder, pointer, rest.first().copied(), order)],
        Ordered::Store => {
            let integer = word(builder, pointer);
            let pointer = builder.cast(Cast::Bits, pointer, Elem::Pointer(integer));
            let value = builder.cast(Cast::Bits, rest[0], integer);
            builder.emit(
                OpKind::AtomicRmw(AtomicOp::Exchange, order),
                &[&[pointer, value], &rest[1..]].concat(),
                builder.ty(value),
            );
            Vec::new()
        }
        Ordered::Poll => vec![poll(builder, pointer, rest[0], rest.get(1).copied(), order)],
    }))
}

fn word(builder: &Builder, pointer: Value) -> Scalar {
    if builder.ty(pointer).elem.scalar().bits() == 64 {
        Scalar::I64
    } else {
        Scalar::I32
    }
}

fn load(builder: &mut Builder, pointer: Value, mask: Option<Value>, order: AtomicOrder) -> Value {
    let ty = builder.ty(pointer);
    let integer = word(builder, pointer);
    let pointer = builder.cast(Cast::Bits, pointer, Elem::Pointer(integer));
    let zero = builder.constant(0, ty.with_elem(integer));
    let operands = Vec::from_iter([pointer, zero].into_iter().chain(mask));
    let bits = builder.emit(OpKind::AtomicRmw(AtomicOp::Or, order), &operands, ty.with_elem(integer));
    builder.cast(Cast::Bits, bits, ty.elem.scalar())
}

fn poll(builder: &mut Builder, pointer: Value, expected: Value, timeout: Option<Value>, order: AtomicOrder) -> Value {
    let types = [builder.ty(pointer).with_elem(Scalar::I1), Type::scalar(Scalar::I64)];
    let initial = [
        builder.constant(1, types[0].clone()),
        builder.constant(0, types[1].clone()),
    ];
    let (before, state) = builder.region(&types);
    let mut attempt = builder.at(before);
    let seen = load(&mut attempt, pointer, Some(state[0]), order);
    let differs = attempt.compare(IntPredicate::Ne, seen, expected);
    let waiting = attempt.int(IntOp::And, state[0], differs);
    let elapsed = attempt.int_with(IntOp::Add, state[1], NANOSECONDS_PER_TRY);
    let in_time = timeout.map(|timeout| attempt.compare(IntPredicate::Ult, elapsed, timeout));
    let any_waiting = attempt.any(waiting);
    let again = attempt.and_mask(in_time, any_waiting);
    attempt.append(OpKind::Condition, &[again, waiting, elapsed]);
    let (after, state) = builder.region(&types);
    builder.at(after).append(OpKind::Yield, &state);
    let waiting = builder.emit_all(OpKind::While, &initial, &[before, after], &types)[0];
    builder.not(waiting)
}
