//! Starts the longest programs first, where the length of a loop of dots follows the program's number.
//!
//! A GPU starts programs in the order of their numbers, with the first axis fastest. In causal attention the last to
//! start is then one of the longest, and the other cores idle while it runs. So each program takes another's work:
//! rows of the grid are taken in groups, and a group's longest programs go first. With two rows to a group:
//!
//! ```text
//! starts     0      1      2      3      4      5
//! as       (2,0)  (2,1)  (1,0)  (1,1)  (0,0)  (0,1)
//! ```

use super::{Context, rewrite::rebuild};
use crate::{
    Diagnostic, RemarkKind, Scalar, Span, Vendor,
    ir::{Builder, Cast, Effects, Elementwise, Function, IntOp, Op, OpKind, Type, Value},
};

/// Enough to fill a GPU twice over. With more, the programs that run together would share less in its cache.
const PROGRAMS_IN_A_GROUP: u64 = 512;
/// In trips for each program. A persistent loop starts at its program's number, and yet all are as long but for one trip.
const LEAST_GROWTH: f64 = 1.0 / 16.0;
/// How far back a loop's bound is followed.
const MOST_DEPTH: u32 = 8;

pub(crate) fn run(function: &mut Function, cx: &mut Context) {
    if cx.settings.is_staged || cx.settings.target.vendor() != Vendor::Nvidia {
        return;
    }
    let Some((span, grows)) = uneven_loop(function) else {
        return;
    };
    let ops = function.walk(function.entry());
    if ops.iter().any(|&op| may_tell_the_order(&function[op])) {
        return;
    }

    let entry = function.entry();
    // The ops that read the GPU's own numbers stand aside while all other such ops are replaced.
    let prologue = function.add_block();
    let numbers = reorder(&mut Builder::new(function, prologue, span), grows);
    rebuild(function, |function, block, id, replacements| match function[id].kind {
        OpKind::ProgramId(axis @ (0 | 1)) => {
            replacements.insert(function[id].results[0], numbers[usize::from(axis)]);
        }
        _ => function.blocks[block].ops.push(id),
    });
    let first_ops = std::mem::take(&mut function.blocks[prologue].ops);
    function.blocks[entry].ops.splice(..0, first_ops);

    let message = format!(
        "this loop gets {} as the program's number on axis 0 rises, so Tilescope's build starts the longest programs first",
        if grows { "longer" } else { "shorter" }
    );
    let remark = Diagnostic::remark("longest-first", RemarkKind::Passed, span, message).note(
        "each block of the grid takes another program's work; profilers and the emulator give the block's number",
    );
    cx.reports.diagnostics.push(remark);
}

/// Programs that wait for each other count on the order in which they start. A message names its program.
fn may_tell_the_order(op: &Op) -> bool {
    let effects = op.kind.effects();
    let is_atomic = effects.contains(Effects::READS_GLOBAL | Effects::WRITES_GLOBAL);
    let shows = effects.contains(Effects::OBSERVABLE) && op.kind != OpKind::Assume;
    is_atomic || shows || matches!(op.kind, OpKind::Ordered(..) | OpKind::InlineAsm(_))
}

/// The first loop of dots whose length changes along axis 0, and whether it grows.
fn uneven_loop(function: &Function) -> Option<(Span, bool)> {
    function.walk(function.entry()).into_iter().find_map(|id| {
        let repeat = function[id].as_for()?;
        let growth = slope(function, repeat.upper, MOST_DEPTH)? - slope(function, repeat.lower, MOST_DEPTH)?;
        let step = function.constant(repeat.step)? as f64;
        let has_dot = || function.walk(repeat.body).iter().any(|&op| function[op].plan.is_some());
        (growth.abs() / step >= LEAST_GROWTH && has_dot()).then(|| (function[id].span, growth > 0.0))
    })
}

/// About how much `value` rises from one program to the next along axis 0.
fn slope(function: &Function, value: Value, depth: u32) -> Option<f64> {
    let Some(op) = function.defining_op(value) else {
        return Some(0.0);
    };
    let depth = depth.checked_sub(1)?;
    let of = |operand: usize| slope(function, op.operands[operand], depth);
    let constant = |operand: usize| function.constant(op.operands[operand]).map(|bits| bits as i32 as f64);
    let is_flat = || (0..op.operands.len()).all(|operand| of(operand) == Some(0.0));
    match op.kind {
        OpKind::ProgramId(0) => Some(1.0),
        OpKind::Elementwise(Elementwise::Cast(Cast::ExtS | Cast::ExtU | Cast::Trunc)) => of(0),
        OpKind::Elementwise(Elementwise::Int(int)) => match (int, constant(0), constant(1)) {
            (IntOp::Add | IntOp::MinS | IntOp::MaxS, ..) => Some(of(0)? + of(1)?),
            (IntOp::Sub, ..) => Some(of(0)? - of(1)?),
            (IntOp::Mul, Some(factor), _) => Some(factor * of(1)?),
            (IntOp::Mul, _, Some(factor)) => Some(of(0)? * factor),
            (IntOp::DivS, _, Some(divisor)) if divisor > 0.0 => Some(of(0)? / divisor),
            _ => is_flat().then_some(0.0),
        },
        _ => (op.regions.is_empty() && is_flat()).then_some(0.0),
    }
}

/// The numbers, on axes 0 and 1, of the program whose work this one takes.
fn reorder(builder: &mut Builder, grows: bool) -> [Value; 2] {
    let mut read = |kind: OpKind| builder.emit(kind, &[], Type::scalar(Scalar::I32));
    let [column, row] = [0, 1].map(|axis| read(OpKind::ProgramId(axis)));
    let [columns, rows] = [0, 1].map(|axis| read(OpKind::NumPrograms(axis)));

    let programs = builder.scalar(Scalar::I32, PROGRAMS_IN_A_GROUP);
    let whole_rows = builder.int(IntOp::DivU, programs, columns);
    let rows_in_a_group = builder.int_with(IntOp::MaxU, whole_rows, 1);
    let row_in_group = builder.int(IntOp::RemU, row, rows_in_a_group);
    let first_row = builder.int(IntOp::Sub, row, row_in_group);
    let rows_left = builder.int(IntOp::Sub, rows, first_row);
    let height = builder.int(IntOp::MinU, rows_in_a_group, rows_left);

    let in_earlier_rows = builder.int(IntOp::Mul, row_in_group, columns);
    let turn = builder.int(IntOp::Add, in_earlier_rows, column);
    let rank = builder.int(IntOp::DivU, turn, height);
    let new_row_in_group = builder.int(IntOp::RemU, turn, height);
    let new_row = builder.int(IntOp::Add, first_row, new_row_in_group);
    if !grows {
        return [rank, new_row];
    }
    let last_column = builder.int_with(IntOp::Sub, columns, 1);
    [builder.int(IntOp::Sub, last_column, rank), new_row]
}
