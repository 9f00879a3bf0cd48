//! The width and the bank conflicts of each `ttg.local_load` and `ttg.local_store`.

use super::{Kernel, buffers::arrangement, kernel::filled_tile};
use crate::{
    Diagnostic, RemarkKind,
    ir::{Op, OpKind, SharedOp, Value},
    layout::{Side, Transfer},
};

pub(super) fn describe(kernel: &Kernel) -> Vec<Diagnostic> {
    let explain = |op: &Op| match op.kind {
        OpKind::Shared(SharedOp::Load) => access(kernel, op, op.source(), op.results[0], false),
        OpKind::Shared(SharedOp::Store | SharedOp::Alloc) => access(kernel, op, filled_tile(op)?, op.source(), true),
        _ => None,
    };
    kernel.each_op().filter_map(explain).collect()
}

fn access(kernel: &Kernel, op: &Op, tile: Value, tensor: Value, writes: bool) -> Option<Diagnostic> {
    let ty = kernel.function.ty(tile);
    let shared = ty.shared_layout()?;
    let layout = kernel.function.ty(tensor).layout()?;
    let side = if writes {
        let side = Side::writer(layout, kernel.target);
        Side {
            matrices: side.matrices && layout.copy_mask() == 0,
            ..side
        }
    } else {
        Side::reader(layout, kernel.target)
    };
    let transfer = Transfer::new(shared, side, ty.elem.scalar().bytes());
    let ways = transfer.conflict_ways(shared);
    let bits = 8 * transfer.bytes;

    let what = if writes { "store to" } else { "load from" };
    let how = match transfer.matrix {
        Some(_) if writes => "by stmatrix".into(),
        Some(_) => "by ldmatrix".into(),
        None if transfer.transposes => format!("by transposing reads of {bits} bits"),
        None => format!("{bits} bits at a time"),
    };
    let remark = if ways == 1 {
        let message = format!("this {what} shared memory can go {how}, with no bank conflicts");
        Diagnostic::remark("shared-access", RemarkKind::Passed, op.span, message)
    } else {
        let message = format!("this {what} shared memory has {ways}-way bank conflicts when it goes {how}");
        Diagnostic::remark("bank-conflict", RemarkKind::Missed, op.span, message)
            .note(format!(
                "each instruction takes {ways} times the passes that it would without them; the tile is laid out {}",
                arrangement(ty)
            ))
            .note("that is the widest instruction that Tilescope finds for the two layouts, and Triton may use another")
    };
    Some(remark.field("ways", ways).field("bits", bits))
}
