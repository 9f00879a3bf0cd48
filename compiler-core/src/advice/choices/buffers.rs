//! Each buffer in shared or in tensor memory: its size, its stages, and what fills and reads it.

use super::Kernel;
use crate::{
    Diagnostic, RemarkKind,
    ir::{Op, OpKind, SharedOp, TensorOp, Type},
    layout::{BoxedTile, Swizzle},
    prose,
};

pub(super) fn describe(kernel: &Kernel) -> Vec<Diagnostic> {
    let allocations = kernel.each_op().filter(|op| op.kind.is_allocation());
    let holding_data = allocations.filter(|op| !kernel.is_mbarrier(op.results[0]));
    holding_data.map(|op| buffer(kernel, op)).collect()
}

fn buffer(kernel: &Kernel, op: &Op) -> Diagnostic {
    let ty = kernel.function.ty(op.results[0]);
    let tile = format!("{} {} tile", prose::size(&ty.shape), ty.elem.scalar());
    let contents = match ty.slots() {
        1 => format!("one {tile}"),
        slots => format!("{slots} stages of a {tile}"),
    };
    let remark = if ty.shared_layout().is_some() {
        let bytes = ty.buffer_bytes();
        let message = format!(
            "this buffer holds {contents} in {bytes} B of shared memory, {}",
            arrangement(ty)
        );
        Diagnostic::remark("shared-buffer", RemarkKind::Analysis, op.span, message).field("bytes", bytes)
    } else {
        let message = format!("this buffer holds {contents} in tensor memory");
        Diagnostic::remark("tensor-memory-buffer", RemarkKind::Analysis, op.span, message)
    };
    let notes = traffic(kernel, op).into_iter();
    notes.fold(remark.field("slots", ty.slots()), Diagnostic::note)
}

/// How a tile lies in shared memory.
pub(super) fn arrangement(ty: &Type) -> String {
    let layout = ty.shared_layout().expect("the tile is in shared memory");
    let boxed = BoxedTile::recognise(layout, &ty.shape, ty.elem.scalar().bytes());
    let is_swizzled = layout.offsets.iter().any(|offset| !offset.is_power_of_two());
    if !layout.padding.is_empty() {
        let gaps = layout
            .padding
            .iter()
            .map(|pad| format!("{} after every {}", pad.amount, pad.interval));
        format!("with padding of {} elements", prose::list(gaps))
    } else if let Some(tile) = boxed.filter(|tile| tile.swizzle != Swizzle::NONE) {
        format!("with a {} B swizzle", tile.swizzle.width())
    } else if is_swizzled {
        "with a swizzle".into()
    } else {
        "with no swizzle".into()
    }
}

/// `filled by TMA, and read by wgmma`, unless nothing is known to do either.
fn traffic(kernel: &Kernel, allocation: &Op) -> Option<String> {
    let mut writers = Vec::from_iter((!allocation.operands.is_empty()).then_some("stores from registers"));
    let mut readers = Vec::new();
    for access in kernel.uses_of(allocation.results[0]) {
        let known = if access.writes { &mut writers } else { &mut readers };
        let name = means(&kernel.function[access.op]);
        if !known.contains(&name) {
            known.push(name);
        }
    }
    let phrases = [("filled", writers), ("read", readers)]
        .into_iter()
        .filter(|(_, names)| !names.is_empty());
    let phrases: Vec<String> = phrases
        .map(|(verb, names)| format!("{verb} by {}", prose::list(names)))
        .collect();
    (!phrases.is_empty()).then(|| format!("it is {}", phrases.join(", and ")))
}

fn means(op: &Op) -> &'static str {
    match op.kind {
        OpKind::Tma(_) => "TMA",
        OpKind::Shared(SharedOp::AsyncCopy { .. }) => "asynchronous copies",
        OpKind::Shared(SharedOp::Store) | OpKind::Tensor(TensorOp::Store) => "stores from registers",
        OpKind::Tensor(TensorOp::Copy) => "tcgen05.cp",
        OpKind::Tensor(TensorOp::Mma(_)) => "tcgen05.mma",
        OpKind::Dot(_) => "wgmma",
        _ => "loads into registers",
    }
}
