//! Lets each lane keep its own part of a running sum of exponentials, so that lanes add them up only after the loop.
//!
//! ```text
//! for ..:                                      for ..:
//!     total = total * decay + sum(p, 1)   ->       parts = parts * decay[:, None] + sum_in_lane(p)
//!                                              total = sum(parts, 1)
//! ```
//!
//! A row of a dot's result lies in four lanes: lane 1 has columns 2, 3, 10, 11 and so on. No exponential is negative, so
//! the new order of the sum cancels nothing.

use super::{is_float, remark};
use crate::{
    Scalar, Span,
    ir::{Builder, Elementwise, FloatOp, Function, IntPredicate, MathFn, OpId, OpKind, Users, Value},
    passes::{
        Context,
        combine::reduces_with,
        rewrite::{carry, inherit, rebuild},
    },
};

const LANES_IN_A_ROW: u32 = 4;
const ADJACENT_COLUMNS: u32 = 2;

/// What a loop carries at `position` is multiplied by `decay`, if there is one, and gains the sums of the rows of `terms`.
struct RunningSum {
    position: usize,
    decay: Option<Value>,
    terms: Value,
    addition: OpId,
    span: Span,
}

pub(super) fn keep_by_lane(function: &mut Function, cx: &mut Context, users: &Users) {
    rebuild(function, |function, block, id, replacements| {
        let carried = function[id].as_for().map_or(0, |repeat| repeat.initial.len());
        let Some(sum) = (0..carried).find_map(|position| running_sum(function, users, id, position)) else {
            return function.blocks[block].ops.push(id);
        };
        let total = rewrite(&mut Builder::new(function, block, sum.span), id, &sum);
        let old = function[id].results[sum.position];
        inherit(function, old, total);
        replacements.insert(old, total);
        let message = "in Tilescope's build each lane keeps its own part of this sum until the loop has ended";
        cx.reports.diagnostics.push(remark(sum.span, message));
    });
}

fn running_sum(function: &Function, users: &Users, id: OpId, position: usize) -> Option<RunningSum> {
    let body = function[id].for_loop().body;
    let carried = function[body].args[position + 1];
    let only_use = |value: Value| match users[value][..] {
        [user] => Some(&function[user]),
        _ => None,
    };
    let other_operand = |operands: &[Value], known: Value| operands.iter().copied().find(|&it| it != known);

    let first = only_use(carried)?;
    let (decay, kept) = if is_float(first, FloatOp::Mul) {
        (Some(other_operand(&first.operands, carried)?), first.results[0])
    } else {
        (None, carried)
    };
    let addition = only_use(kept).filter(|op| is_float(op, FloatOp::Add))?;
    let next = addition.results[0];
    let is_yielded = function[function.terminator(body)].operands[position] == next && only_use(next).is_some();

    let reduction = function.defining_op(other_operand(&addition.operands, kept)?)?;
    let sums_rows = reduction.kind == OpKind::Reduce { axis: 1 } && reduces_with(function, reduction, FloatOp::Add);
    let terms = *reduction.operands.first()?;
    (is_yielded && sums_rows && are_exponentials_of_scores(function, id, terms)).then_some(RunningSum {
        position,
        decay,
        terms,
        addition: users[kept][0],
        span: reduction.span,
    })
}

/// Whether `terms` are exponentials in the shape of one of the dots of the loop `id`, whose layout they are then given.
fn are_exponentials_of_scores(function: &Function, id: OpId, terms: Value) -> bool {
    use MathFn::{Exp, Exp2, FastExp, FastExp2};
    let ty = function.ty(terms);
    let source = function.defining_op(terms).map(|op| &op.kind);
    let ops = &function[function[id].for_loop().body].ops;
    let mut dots = ops.iter().filter_map(|&op| function[op].as_dot());
    matches!(
        source,
        Some(OpKind::Elementwise(Elementwise::Math(Exp | Exp2 | FastExp | FastExp2)))
    ) && matches!(ty.shape[..], [_, columns] if columns >= 2 * LANES_IN_A_ROW * ADJACENT_COLUMNS)
        && ty.elem == Scalar::F32.into()
        && dots.any(|dot| function.ty(dot.result).shape == ty.shape && function.ty(dot.a).elem.scalar().bits() <= 16)
}

/// Emits the loop `id`, which now carries the parts too. Gives their total. The old sum is left to die.
fn rewrite(builder: &mut Builder, id: OpId, sum: &RunningSum) -> Value {
    let repeat = builder.function[id].for_loop();
    let (body, initial) = (repeat.body, repeat.initial[sum.position]);
    let &[rows, columns] = &builder.shape(sum.terms)[..] else {
        unreachable!("the terms are a matrix")
    };
    let for_each_lane = |builder: &mut Builder, value: Value| {
        let column = builder.expand_dims(value, 1);
        builder.broadcast(column, &[rows, LANES_IN_A_ROW])
    };

    // The first lane starts with the whole of the first value.
    let lanes = builder.range(LANES_IN_A_ROW);
    let is_first = builder.compare_with(IntPredicate::Eq, lanes, 0);
    let is_first = builder.expand_dims(is_first, 0);
    let is_first = builder.broadcast(is_first, &[rows, LANES_IN_A_ROW]);
    let initial = for_each_lane(builder, initial);
    let zeros = builder.constant_like(0, initial);
    let first_parts = builder.select(is_first, initial, zeros);
    let (mut parts, last_parts) = carry(builder.function, id, first_parts);

    // Any later than the old sum, the new one would keep the terms in registers for longer.
    let end = builder.function.terminator(body);
    let ops = &mut builder.function.blocks[body].ops;
    let at = ops
        .iter()
        .position(|&op| op == sum.addition)
        .expect("the sum is in the body");
    let rest = ops.split_off(at);
    let mut inside = builder.at(body);
    let groups = columns / (LANES_IN_A_ROW * ADJACENT_COLUMNS);
    let by_lane = inside.reshape(sum.terms, &[rows, groups, LANES_IN_A_ROW, ADJACENT_COLUMNS]);
    let pairs = inside.reduce(Elementwise::Float(FloatOp::Add), by_lane, 3);
    let gained = inside.reduce(Elementwise::Float(FloatOp::Add), pairs, 1);
    if let Some(decay) = sum.decay {
        let decay = for_each_lane(&mut inside, decay);
        parts = inside.float(FloatOp::Mul, parts, decay);
    }
    let next = inside.float(FloatOp::Add, parts, gained);
    builder.function.ops[end].operands.push(next);
    builder.function.blocks[body].ops.extend(rest);

    builder.function.blocks[builder.block].ops.push(id);
    builder.reduce(Elementwise::Float(FloatOp::Add), last_parts, 1)
}
