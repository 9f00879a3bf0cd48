//! Which of a loop's accumulators can stay in tensor memory, and whether its dots can run on into the next trip.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::is_tensor_dot;
use crate::{
    Diagnostic, RemarkKind, Span,
    ir::{BlockId, Def, DotForm, Function, Op, OpId, OpKind, SharedOp, Value},
    layout::TENSOR_COLUMNS,
};

pub(super) type Users = SecondaryMap<Value, SmallVec<[OpId; 2]>>;

/// A value that a loop carries, and that one of its dots makes.
pub(super) struct Accumulator {
    /// Among the carried values.
    pub position: usize,
    /// The dot that the loop yields.
    pub last_dot: OpId,
    /// The dots that it passes through if it stays in tensor memory, or else why it does not.
    pub dots: Result<Vec<OpId>, Obstacle>,
}

#[derive(Clone, Copy)]
pub(super) enum Obstacle {
    /// This op needs it in registers.
    Used(Span),
    NoRoom,
}

/// `spare_columns` is lessened by what those that stay take.
pub(super) fn accumulators(
    function: &Function,
    users: &Users,
    body: BlockId,
    spare_columns: &mut u32,
) -> Vec<Accumulator> {
    let all_dots: Vec<OpId> = function
        .walk(body)
        .into_iter()
        .filter(|&id| is_tensor_dot(&function[id]))
        .collect();
    let mut staying = Vec::new();
    let mut found = Vec::new();
    for (position, &yielded) in function[function.terminator(body)].operands.iter().enumerate() {
        let Some(last_dot) = dot_behind(function, body, yielded) else {
            continue;
        };
        let dots = chain(function, users, body, position).and_then(|dots| {
            // One dot runs at a time, and needs columns of its own for whatever does not stay.
            let while_it_runs = |id: &OpId| {
                let plan = function[*id].plan();
                let stays = staying.contains(id) || dots.contains(id);
                plan.tensor_columns() - if stays { plan.accumulator_columns() } else { 0 }
            };
            let columns = function[last_dot].plan().accumulator_columns();
            if columns + all_dots.iter().map(while_it_runs).max().unwrap_or(0) > *spare_columns {
                return Err(Obstacle::NoRoom);
            }
            *spare_columns -= columns;
            staying.extend(&dots);
            Ok(dots)
        });
        found.push(Accumulator {
            position,
            last_dot,
            dots,
        });
    }
    found
}

fn is_dot_wait(op: &Op) -> bool {
    matches!(op.kind, OpKind::Shared(SharedOp::DotWait { .. }))
}

/// The dot of `body` itself that gives `value`, perhaps by way of waits.
fn dot_behind(function: &Function, body: BlockId, mut value: Value) -> Option<OpId> {
    while let Def::Result(id, at) = function.values[value].def {
        if !is_dot_wait(&function[id]) {
            return (is_tensor_dot(&function[id]) && function[body].ops.contains(&id)).then_some(id);
        }
        value = function[id].operands[at];
    }
    None
}

/// The dots that add to a carried value on its way through `body`, if nothing else uses it.
fn chain(function: &Function, users: &Users, body: BlockId, position: usize) -> Result<Vec<OpId>, Obstacle> {
    let end = function.terminator(body);
    let mut value = function[body].args[position + 1];
    let mut dots = Vec::new();
    loop {
        let hands_it_on = |&user: &OpId| {
            let op = &function[user];
            let adds_to_it = is_tensor_dot(op) && op.dot().accumulator == value;
            let yields_it = user == end && op.operands[position] == value;
            (adds_to_it || yields_it || is_dot_wait(op)) && function[body].ops.contains(&user)
        };
        let user = match users[value][..] {
            [user] if hands_it_on(&user) => user,
            ref all => {
                let other = all.iter().find(|user| !hands_it_on(user)).or(all.last());
                return Err(Obstacle::Used(function[*other.unwrap_or(&end)].span));
            }
        };
        if user == end {
            return Ok(dots);
        }
        let op = &function[user];
        value = if is_dot_wait(op) {
            let at = op.operands.iter().position(|&operand| operand == value);
            op.results[at.expect("the wait uses it")]
        } else {
            dots.push(user);
            op.dot().result
        };
    }
}

/// Whether the body's one wait leaves all its dots running, and so waits only for those of the trip before.
pub(super) fn dots_run_on(function: &Function, body: BlockId, accumulators: &[Accumulator]) -> bool {
    let ops = function.walk(body);
    let mut waits = (0..ops.len()).filter(|&at| is_dot_wait(&function[ops[at]]));
    let (Some(wait), None) = (waits.next(), waits.next()) else {
        return false;
    };
    let can_run_on = |&id: &OpId| {
        let op = &function[id];
        let stays = |accumulator: &Accumulator| accumulator.dots.as_ref().is_ok_and(|dots| dots.contains(&id));
        matches!(op.kind, OpKind::Dot(dot) if dot.form == DotForm::WarpGroupAsync)
            && function.ty(op.dot().a).is_memdesc()
            && accumulators.iter().any(stays)
    };
    let dots: Vec<OpId> = ops.iter().copied().filter(|&id| is_tensor_dot(&function[id])).collect();
    let leaves_all = SharedOp::DotWait {
        pending: dots.len() as u32,
    };
    function[ops[wait]].kind == OpKind::Shared(leaves_all)
        && function[body].ops.contains(&ops[wait])
        && dots.iter().all(|dot| can_run_on(dot) && ops[..wait].contains(dot))
}

pub(super) fn explain(function: &Function, accumulator: &Accumulator, runs_on: bool) -> Diagnostic {
    let remark = |kind, message: &str| {
        Diagnostic::remark("tensor-accumulator", kind, function[accumulator.last_dot].span, message)
    };
    let moves = "this dot's accumulator is stored to tensor memory and loaded back on every trip";
    match accumulator.dots {
        Ok(_) if runs_on => remark(RemarkKind::Passed, STAYS).note("each trip's dot keeps running into the next trip"),
        Ok(_) => remark(RemarkKind::Passed, STAYS),
        Err(Obstacle::Used(span)) => remark(
            RemarkKind::Analysis,
            &format!("{moves}: the loop does more than add to it"),
        )
        .label(span, "this needs it in registers"),
        Err(Obstacle::NoRoom) => remark(
            RemarkKind::Missed,
            &format!("{moves}: the {TENSOR_COLUMNS} columns cannot hold it beside the kernel's other dots"),
        ),
    }
}

const STAYS: &str = "this dot's accumulator stays in tensor memory until the loop ends";
