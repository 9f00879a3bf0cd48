//! Takes work off each element and each trip of a softmax over a dot's scores.
//!
//! Both rewrites round differently from the source, as a fused multiply-add does, and so they follow that option.

mod scale;
mod sums;

use super::Context;
use crate::{
    Diagnostic, RemarkKind, Span, Vendor,
    ir::{Elementwise, FloatOp, Function, Op, OpKind},
};

pub(crate) fn run(function: &mut Function, cx: &mut Context) {
    let applies = cx.fp_fusion && !cx.settings.as_written && cx.settings.target.vendor() == Vendor::Nvidia;
    let has = |wanted: fn(&Op) -> bool| function.ops.values().any(wanted);
    if applies && has(|op| op.as_dot().is_some()) && has(|op| matches!(op.kind, OpKind::Reduce { .. })) {
        let users = function.users();
        scale::move_past_maximum(function, cx, &users);
        sums::keep_by_lane(function, cx, &users);
    }
}

fn is_float(op: &Op, wanted: FloatOp) -> bool {
    op.kind == OpKind::Elementwise(Elementwise::Float(wanted))
}

fn remark(span: Span, message: &str) -> Diagnostic {
    Diagnostic::remark("softmax", RemarkKind::Passed, span, message)
}
