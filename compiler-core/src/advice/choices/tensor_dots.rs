//! The instruction of each `ttng.tc_gen5_mma`, which follows from its operands' types and its accumulator's layout.

use super::Kernel;
use crate::{
    Diagnostic, RemarkKind, Scalar,
    ir::{Op, OpKind, TensorMma, TensorOp, Type},
    layout::{BoxedTile, TensorMemoryFormat},
    prose,
};

/// One instruction takes so many bits of each row of A.
const DEPTH_BITS: u32 = 256;
const MOST_COLUMNS: u32 = 256;

pub(super) fn describe(kernel: &Kernel) -> Vec<Diagnostic> {
    kernel.each_op().filter_map(|op| dot(kernel, op)).collect()
}

fn dot(kernel: &Kernel, op: &Op) -> Option<Diagnostic> {
    let OpKind::Tensor(TensorOp::Mma(mma)) = op.kind else {
        return None;
    };
    let operands = op.as_tensor_mma()?;
    let a = kernel.function.ty(operands.a);
    let accumulator = kernel.function.ty(operands.accumulator);
    let TensorMemoryFormat::Blocks { rows, columns, .. } = accumulator.tensor_memory_layout()?.format else {
        return None;
    };
    let [m, n] = accumulator.shape[..].try_into().ok()?;
    let format = mma.scaled.map_or(a.elem.scalar(), |formats| formats[0]);
    let k = a.count() * a.elem.scalar().bits() / format.bits() / m;

    let scale = operands
        .scales
        .map(|[scale, _]| kernel.function.ty(scale).elem.scalar());
    let (kind, element_bits) = kind(mma, a, scale);
    let instruction = format!("tcgen05.mma.cta_group::1.kind::{kind}");
    let tile = [rows, columns.min(n).min(MOST_COLUMNS), DEPTH_BITS / element_bits];
    let count: u64 = [m, n, k]
        .into_iter()
        .zip(tile)
        .map(|(side, step)| u64::from(side.div_ceil(step)))
        .product();
    let message = format!(
        "this {m}x{n}x{k} dot runs on {instruction}, as {} of {}",
        prose::count(count, "instruction"),
        prose::shape(&tile)
    );
    let home = if a.shared_layout().is_some() {
        "shared"
    } else {
        "tensor"
    };
    let timing = if mma.is_async {
        "it runs on while the warps do other work"
    } else {
        "the warps wait for it at once"
    };
    let remark = Diagnostic::remark("dot-matrix-unit", RemarkKind::Passed, op.span, message)
        .note("the warps do not split it: one thread issues each instruction, and the sum stays in tensor memory")
        .note(format!(
            "A is read from {home} memory, and B from shared memory; {timing}"
        ));
    Some(
        remark
            .field("instruction", instruction)
            .field("m", m)
            .field("n", n)
            .field("k", k),
    )
}

/// The instruction's kind, and the bits that it gives each element.
fn kind(mma: TensorMma, a: &Type, scale: Option<Scalar>) -> (&'static str, u32) {
    // fp4 is multiplied at its own width only where both operands have it, and with no gaps between its bytes.
    let boxed = a
        .shared_layout()
        .and_then(|layout| BoxedTile::recognise(layout, &a.shape, 1));
    let is_dense = boxed.is_none_or(|tile| !tile.fp4_padded && !tile.transposed);
    match (mma.scaled, a.elem.scalar()) {
        (Some([Scalar::F4E2M1, Scalar::F4E2M1]), _) if scale == Some(Scalar::F8E4M3) => ("mxf4nvf4", 4),
        (Some([Scalar::F4E2M1, Scalar::F4E2M1]), _) if is_dense => ("mxf4", 4),
        (Some(_), _) => ("mxf8f6f4", 8),
        (None, Scalar::F32) => ("tf32", 32),
        (None, Scalar::F16 | Scalar::BF16) => ("f16", 16),
        (None, Scalar::I8) => ("i8", 8),
        (None, _) => ("f8f6f4", 8),
    }
}
