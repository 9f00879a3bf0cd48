//! What each `ttg.convert_layout` costs.

use super::Kernel;
use crate::{
    Diagnostic, RemarkKind,
    ir::{Op, OpKind},
    prose, triton,
};

pub(super) fn describe(kernel: &Kernel) -> Vec<Diagnostic> {
    let conversions = kernel
        .ops
        .iter()
        .filter(|&&op| kernel.function[op].kind == OpKind::ConvertLayout);
    let explain = |&id| conversion(kernel, &kernel.function[id], kernel.positions[id].in_loop.is_some());
    conversions.filter_map(explain).collect()
}

fn conversion(kernel: &Kernel, op: &Op, is_in_loop: bool) -> Option<Diagnostic> {
    let ty = kernel.function.ty(op.input());
    let from = ty.layout()?;
    let to = kernel.function.ty(op.results[0]).layout()?;
    let bytes = ty.count() * ty.elem.storage().bytes();
    let (method, cost) = if from.same_threads(to) {
        ("registers", "at no cost: each thread keeps its elements".to_owned())
    } else if triton::needs_shared_memory(from, to) {
        let cost = format!("through shared memory: {bytes} B in all are written and read back, with barriers between");
        ("shared", cost)
    } else {
        let held = prose::count(to.register_count() as u64, "element");
        (
            "shuffles",
            format!("within each warp, by shuffles; a thread holds {held}"),
        )
    };
    let message = format!(
        "this {} {} value changes layout {cost}",
        prose::size(&ty.shape),
        ty.elem.storage()
    );
    let mut remark = Diagnostic::remark("layout-conversion", RemarkKind::Analysis, op.span, message)
        .field("method", method)
        .field("bytes", bytes);
    if from.same_threads(to) {
        return Some(remark);
    }
    if is_in_loop {
        remark = remark.note("it is in a loop, and is paid for each time that it runs");
    }
    let mut users = kernel.users[op.results[0]].iter().map(|&user| &kernel.function[user]);
    if let Some(user) = users.find(|user| !user.kind.is_terminator()) {
        remark = remark.label(user.span, "this op takes the new layout");
    }
    Some(remark.note("the method is the one that Triton's rules give for these two layouts"))
}
