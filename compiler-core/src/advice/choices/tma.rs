//! What each TMA copy moves, and in how many boxes.

use super::{Kernel, buffers::arrangement};
use crate::{
    Diagnostic, RemarkKind,
    ir::{Op, OpKind, TmaOp},
    layout::BoxedTile,
    prose,
};

pub(super) fn describe(kernel: &Kernel) -> Vec<Diagnostic> {
    kernel.each_op().filter_map(|op| copy(kernel, op)).collect()
}

fn copy(kernel: &Kernel, op: &Op) -> Option<Diagnostic> {
    let (verb, by_rows) = match op.kind {
        OpKind::Tma(TmaOp::Load { by_rows, .. }) => (if by_rows { "gathers" } else { "loads" }, by_rows),
        OpKind::Tma(TmaOp::Store { reduce: Some(_), .. }) => ("combines global memory atomically with", false),
        OpKind::Tma(TmaOp::Store { by_rows, .. }) => (if by_rows { "scatters" } else { "stores" }, by_rows),
        _ => return None,
    };
    let ty = kernel.function.ty(op.tma_copy().tile);
    let scalar = ty.elem.scalar();
    let bytes = ty.count() * scalar.bytes();
    let boxed = BoxedTile::recognise(ty.shared_layout()?, &ty.shape, scalar.bytes());
    let pieces = match boxed.map(|tile| tile.box_shape(&ty.shape)) {
        _ if by_rows => ", four rows at a time".into(),
        Some(sides) if sides != ty.shape => {
            let boxes = ty.count() / sides.iter().product::<u32>();
            format!(", as {boxes} boxes of {}", prose::shape(&sides))
        }
        Some(_) => ", as one box".into(),
        None => String::new(),
    };
    let message = format!(
        "TMA {verb} this {} {scalar} block of {bytes} B{pieces}",
        prose::size(&ty.shape)
    );
    let remark = Diagnostic::remark("tma", RemarkKind::Passed, op.span, message);
    Some(
        remark
            .note(format!("it lies in shared memory {}", arrangement(ty)))
            .field("bytes", bytes),
    )
}
