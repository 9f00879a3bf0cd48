//! Descriptors, and accesses through them, that break TMA's rules of alignment.

use crate::{
    Diagnostic,
    interpret::{control::Frame, memory::Memory, tiled::Window},
    ir::{Effects, Op, OpKind, TMA_ALIGNMENT, Tiled, Value},
};

pub(super) fn check(frame: &Frame, op: &Op) -> Option<Diagnostic> {
    let broken = match op.kind {
        OpKind::Tiled(Tiled::MakeDescriptor { .. }) => check_tensor(frame, op),
        _ => check_offset(frame, op.global_address()?, op.innermost_coordinate()?),
    };
    let message = format!(
        "{}, so Triton's code for sm_90 and later is wrong for this launch",
        broken?
    );
    Some(Diagnostic::error("descriptor-alignment", op.span, message))
}

/// `tensor` is what the descriptor of `op` describes.
pub(super) fn check_row_end(frame: &Frame, op: &Op, tensor: &Window) -> Option<Diagnostic> {
    let descriptor = op.global_address()?;
    let size = element_bytes(frame, descriptor);
    let row_bytes = tensor.row_length().checked_mul(size)?;
    let first = frame.integer(op.innermost_coordinate()?);
    let columns = first..first.saturating_add((*frame.ty(descriptor).shape.last()?).into());
    let overwrites = op.kind.effects().contains(Effects::WRITES_GLOBAL) && columns.contains(&tensor.row_length());
    (overwrites && row_bytes % TMA_ALIGNMENT != 0).then(|| {
        let spilled = TMA_ALIGNMENT - row_bytes % TMA_ALIGNMENT;
        let message = format!(
            "this tensor's rows have {row_bytes} bytes and TMA writes {TMA_ALIGNMENT} at a time, \
             so Triton's code for sm_90 and later also overwrites the {spilled} bytes after each row"
        );
        Diagnostic::error("descriptor-alignment", op.span, message).note("that is harmless if they are padding")
    })
}

fn element_bytes(frame: &Frame, descriptor: Value) -> i64 {
    frame.ty(descriptor).elem.scalar().bytes().into()
}

fn check_tensor(frame: &Frame, op: &Op) -> Option<String> {
    let made = op.make_descriptor();
    let (_, start) = Memory::locate(frame.data(made.base)[0]);
    if start % TMA_ALIGNMENT != 0 {
        return Some(format!(
            "this descriptor's base is at byte {start} of its buffer, and TMA needs a multiple of {TMA_ALIGNMENT}"
        ));
    }
    let (&last, outer) = made.strides.split_last()?;
    if frame.integer(last) != 1 {
        let last = frame.integer(last);
        return Some(format!("this descriptor's last stride is {last}, and TMA needs 1"));
    }
    let size = element_bytes(frame, op.results[0]);
    let mut strides = outer.iter().map(|&stride| frame.integer(stride).wrapping_mul(size));
    let bytes = strides.find(|bytes| bytes % TMA_ALIGNMENT != 0)?;
    Some(format!(
        "this descriptor has a stride of {bytes} bytes, and TMA needs a multiple of {TMA_ALIGNMENT}"
    ))
}

fn check_offset(frame: &Frame, descriptor: Value, innermost: Value) -> Option<String> {
    let bytes = frame.integer(innermost) * element_bytes(frame, descriptor);
    (bytes % TMA_ALIGNMENT != 0)
        .then(|| format!("this block starts {bytes} bytes into its rows, and TMA needs a multiple of {TMA_ALIGNMENT}"))
}
