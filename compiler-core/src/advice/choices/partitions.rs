//! The partitions of each `ttg.warp_specialize`, and the loops that asked for some in vain.

use super::{Kernel, kernel::is_dot, prefetch::is_load};
use crate::{
    Diagnostic, RemarkKind,
    ir::{BlockId, Effects, Function, Op, OpKind, TmaOp},
    prose,
};

pub(super) fn describe(kernel: &Kernel) -> Vec<Diagnostic> {
    let specialisations = kernel
        .each_op()
        .filter(|op| matches!(op.kind, OpKind::WarpSpecialize(_)));
    let remarks: Vec<Diagnostic> = specialisations.map(|op| partitions(kernel, op)).collect();
    if !remarks.is_empty() {
        return remarks;
    }
    let asking = kernel
        .each_op()
        .filter(|op| matches!(op.kind, OpKind::For(settings) if settings.warp_specialize));
    let message = "this loop asks for `warp_specialize`, and the IR has no partitions: all the warps run all of it";
    asking
        .map(|op| Diagnostic::remark("warp-specialization", RemarkKind::Missed, op.span, message))
        .collect()
}

fn partitions(kernel: &Kernel, op: &Op) -> Diagnostic {
    let added: u32 = op.partitions().map(|(partition, _)| partition.warps).sum();
    let count = op.partitions().count() as u64;
    let own = prose::count(kernel.num_warps, "warp");
    let message = format!(
        "warps specialise here: the program's own {own} are joined by {added} more, in {}",
        prose::count(count, "partition")
    );
    let mut remark = Diagnostic::remark("warp-specialization", RemarkKind::Passed, op.span, message)
        .field("partitions", count)
        .field("warps", kernel.num_warps + added)
        .note(format!("default, {own}: {}", work(kernel.function, op.regions[0])));
    for (number, (partition, region)) in op.partitions().enumerate() {
        let warps = prose::count(partition.warps, "warp");
        let registers = partition.registers.map_or(String::new(), |count| {
            format!(", asking for {count} registers a thread")
        });
        remark = remark.note(format!(
            "partition {number}, {warps}{registers}: {}",
            work(kernel.function, region)
        ));
    }
    remark
}

/// What the warps that run `region` do, apart from arithmetic.
fn work(function: &Function, region: BlockId) -> String {
    let ops = function.walk(region);
    let has = |test: &dyn Fn(&Op) -> bool| ops.iter().any(|&op| test(&function[op]));
    let is_tma = |op: &Op| op.as_tma_copy().is_some();
    let stores = |op: &Op| op.as_memory().is_some() && op.kind.effects().contains(Effects::WRITES_GLOBAL);
    let jobs = [
        ("TMA loads", has(&|op| is_tma(op) && is_load(function, op))),
        ("loads", has(&|op| !is_tma(op) && is_load(function, op))),
        ("dots", has(&is_dot)),
        ("reductions", has(&|op| matches!(op.kind, OpKind::Reduce { .. }))),
        (
            "TMA stores",
            has(&|op| matches!(op.kind, OpKind::Tma(TmaOp::Store { .. }))),
        ),
        ("stores", has(&stores)),
    ];
    let done: Vec<&str> = jobs
        .into_iter()
        .filter(|(_, is_done)| *is_done)
        .map(|(job, _)| job)
        .collect();
    if done.is_empty() {
        "no loads, dots or stores".into()
    } else {
        prose::list(done)
    }
}
