//! Traces a stray address back to the arithmetic that wrapped. The values that made it are still in the frame.

use rustc_hash::FxHashSet;

use crate::{
    Diagnostic,
    interpret::control::Frame,
    ir::{Cast, Def, Elementwise, IntOp, Op, OpKind, Scalar, Value},
    layout::{broadcast_mask, compress},
};

pub(super) fn explain(frame: &Frame, op: &Op, fault: Diagnostic) -> Diagnostic {
    let element = fault.fields.iter().find(|(name, _)| name == "element");
    let element = element.and_then(|(_, number)| number.parse().ok());
    let cause = element.zip(op.as_memory());
    match cause.and_then(|(element, access)| find_wrap(frame, access.pointers, element)) {
        Some((wrapped, how)) => fault.label(wrapped.span, how),
        None => fault,
    }
}

fn find_wrap<'m>(frame: &Frame<'m>, pointers: Value, element: usize) -> Option<(&'m Op, String)> {
    let function = frame.function;
    let mut pending = vec![(pointers, element)];
    let mut seen = FxHashSet::default();
    while let Some((value, at)) = pending.pop() {
        if !seen.insert((value, at)) || at >= frame.data(value).len() {
            continue;
        }
        let op = match function.values[value].def {
            Def::Result(op, _) => &function[op],
            Def::Argument(block, position) => {
                let owner = function.ops.values().filter_map(Op::as_for).find(|it| it.body == block);
                let initial = owner.zip(position.checked_sub(1));
                pending.extend(initial.map(|(owner, position)| (owner.initial[position], at)));
                continue;
            }
        };
        if let Some(how) = wraps(frame, op, at) {
            return Some((op, how));
        }
        match op.kind {
            OpKind::Splat => pending.push((op.input(), 0)),
            OpKind::Broadcast => {
                let from = &frame.ty(op.input()).shape;
                let count = frame.ty(value).count();
                let kept = (count - 1) & !broadcast_mask(from, &frame.ty(value).shape);
                pending.push((op.input(), compress(at as u32, kept) as usize));
            }
            OpKind::AddPtr
            | OpKind::ExpandDims { .. }
            | OpKind::Reshape { .. }
            | OpKind::ConvertLayout
            | OpKind::Elementwise(Elementwise::Int(IntOp::Add | IntOp::Sub | IntOp::Mul | IntOp::Shl))
            | OpKind::Elementwise(Elementwise::Cast(Cast::ExtS | Cast::ExtU)) => {
                pending.extend(op.operands.iter().map(|&operand| (operand, at)));
            }
            _ => {}
        }
    }
    None
}

/// How the op's element `at` wrapped, if it did.
fn wraps(frame: &Frame, op: &Op, at: usize) -> Option<String> {
    let scalar = frame.ty(*op.results.first()?).elem.storage();
    let number = |value: Value| {
        Some(i128::from(
            frame.ty(value).elem.storage().signed(*frame.data(value).get(at)?),
        ))
    };
    let (what, exact) = match op.kind {
        _ if scalar == Scalar::I64 => return None,
        OpKind::Elementwise(Elementwise::Cast(Cast::Trunc)) => ("the offset".to_owned(), number(op.input())?),
        OpKind::Elementwise(Elementwise::Int(kind @ (IntOp::Add | IntOp::Mul | IntOp::Shl))) => {
            let lhs = number(op.binary().lhs)?;
            let rhs = number(op.binary().rhs)?;
            match kind {
                IntOp::Add => (format!("{lhs} + {rhs}"), lhs + rhs),
                IntOp::Mul => (format!("{lhs} * {rhs}"), lhs * rhs),
                _ => (format!("{lhs} << {rhs}"), lhs << rhs.clamp(0, 63)),
            }
        }
        _ => return None,
    };
    let wrapped = number(op.results[0])?;
    (wrapped != exact).then(|| format!("the cause: {what} is {exact}, which wraps to {wrapped} in {scalar}"))
}
