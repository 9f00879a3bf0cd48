//! Says how a loop was specialised, or why it was not.

use super::{
    Request,
    decide::{Obstacle, Plan},
};
use crate::{
    Diagnostic, RemarkKind,
    ir::{Function, OpId},
    passes::Context,
    prose,
};

const CODE: &str = "warp-specialization";

pub(super) fn explain(
    function: &Function,
    cx: &Context,
    id: OpId,
    request: Request,
    decision: &Result<Plan, Obstacle>,
) -> Diagnostic {
    let span = function[id].span;
    let plan = match decision {
        Ok(plan) => plan,
        Err(obstacle) => return refusal(function, cx, id, request, *obstacle),
    };
    let message = format!(
        "Tilescope's build gives this loop a producer warp, which makes its TMA loads ahead of {}",
        prose::count(cx.settings.num_warps, "consumer warp")
    );
    let mut remark = Diagnostic::remark(CODE, RemarkKind::Passed, span, message)
        .field("consumer_warps", cx.settings.num_warps)
        .field(
            "stages",
            plan.channels.iter().map(|channel| channel.slots).max().unwrap_or(1),
        );
    for channel in &plan.channels {
        for &load in &channel.loads {
            let ty = function.ty(function[load].results[0]);
            let bytes = ty.count() * ty.elem.scalar().bytes();
            let buffers = prose::count(channel.slots, "buffer");
            remark = remark.label(function[load].span, format!("copied into {buffers} of {bytes} B"));
        }
        if let Some(running) = channel.runs_on {
            remark = remark.label(function[running.dot].span, "this dot keeps running into the next trip");
        }
    }
    match request {
        Request::Asked => remark,
        Request::Persistent => {
            remark.note("it was not asked for: it keeps the inner loop's pipeline full from one tile to the next")
        }
    }
}

fn refusal(function: &Function, cx: &Context, id: OpId, request: Request, obstacle: Obstacle) -> Diagnostic {
    let (reason, place) = match obstacle {
        Obstacle::Target => (
            format!("{} has no TMA for a producer warp to use", cx.settings.target),
            None,
        ),
        Obstacle::NoLoads => (
            "a producer warp makes only TMA loads, and this loop has none; load through descriptors".into(),
            None,
        ),
        Obstacle::OneStage if cx.budget.most_stages == 1 => ("only one stage fits in shared memory".into(), None),
        Obstacle::OneStage => ("with one stage, a producer warp could not run ahead".into(), None),
        Obstacle::Synchronises(op) => (
            "it synchronises with other threads, and a load must not start before that".into(),
            Some(op),
        ),
        Obstacle::Indirect(op) => (
            "a load needs a result that a producer warp cannot work out for itself".into(),
            Some(op),
        ),
    };
    let span = function[id].span;
    let diagnostic = match request {
        Request::Asked => {
            let message = format!("`warp_specialize` is ignored in Tilescope's build: {reason}");
            Diagnostic::warning(CODE, RemarkKind::Missed, span, message)
        }
        Request::Persistent => {
            let message = format!("the inner loop's pipeline drains after each trip of this one: {reason}");
            Diagnostic::remark(CODE, RemarkKind::Missed, span, message)
        }
    };
    place
        .into_iter()
        .fold(diagnostic, |diagnostic, op| diagnostic.label(op, "because of this op"))
}
