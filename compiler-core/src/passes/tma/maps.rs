//! The ops that make a tensor map.

use crate::{Span, ir::*, layout::BoxedTile, passes::rewrite::inherit};

const MAP_BYTES: u32 = 128;

// The element types, as PTX's `tensormap.replace.elemtype` numbers them.
const U8: u32 = 0;
const U16: u32 = 1;
const U32: u32 = 2;
const S32: u32 = 3;
const U64: u32 = 4;
const S64: u32 = 5;
const F16: u32 = 6;
const F32: u32 = 7;
const F64: u32 = 9;
const BF16: u32 = 10;
pub(super) const PADDED_FP4: u32 = 14;

/// How a descriptor's blocks lie in shared memory, if TMA can write them so.
pub(super) fn boxes_of(descriptor: &Type) -> Option<BoxedTile> {
    let boxed = BoxedTile::recognise(
        descriptor.shared_layout()?,
        &descriptor.shape,
        descriptor.elem.scalar().bytes(),
    );
    boxed.filter(|boxed| !boxed.transposed)
}

/// The element type that serves all of a descriptor's reductions, or else the place of one that none serves.
pub(super) fn element_type(scalar: Scalar, reductions: impl Iterator<Item = (AtomicOp, Span)>) -> Result<u32, Span> {
    use AtomicOp::*;
    let mut needed = None;
    for (op, span) in reductions {
        let own = match (op, scalar) {
            (Max | Min, Scalar::I32) => S32,
            (Max | Min, Scalar::I64) => S64,
            (_, Scalar::I32) => U32,
            (_, Scalar::I64) => U64,
            (_, Scalar::F16) => F16,
            (_, Scalar::BF16) => BF16,
            (FAdd, Scalar::F32) => F32,
            _ => return Err(span),
        };
        if *needed.get_or_insert(own) != own {
            return Err(span);
        }
    }
    Ok(needed.unwrap_or(match scalar {
        Scalar::F16 => F16,
        Scalar::BF16 => BF16,
        Scalar::F32 => F32,
        Scalar::F64 => F64,
        Scalar::I16 => U16,
        Scalar::I32 => U32,
        Scalar::I64 => U64,
        _ => U8,
    }))
}

/// Appends to `block` what stands for the `tt.make_tensor_descriptor` `id`, and gives the new descriptor.
pub(super) fn create(function: &mut Function, block: BlockId, id: OpId, format: MapFormat) -> Value {
    let op = function[id].clone();
    let ty = function.ty(op.results[0]).clone();
    let rank = ty.shape.len();
    let MakeDescriptorOp { base, shape, strides } = op.make_descriptor();
    let boxed = boxes_of(&ty).expect("the descriptor was chosen for TMA");
    let mut builder = Builder::new(function, block, op.span);

    // A map lists the contiguous dimension first. With padded fp4 it counts single elements there, and not pairs.
    let per_element = if boxed.fp4_padded { 2 } else { 1 };
    let mut box_shape = boxed.box_shape(&ty.shape);
    box_shape[rank - 1] *= per_element;
    let mut shape = shape.to_vec();
    if boxed.fp4_padded {
        shape[rank - 1] = builder.int_with(IntOp::Mul, shape[rank - 1], per_element.into());
    }
    let scratch = OpKind::Tma(TmaOp::Scratch { bytes: MAP_BYTES });
    let map = builder.emit(scratch, &[], Type::scalar(Elem::Pointer(Scalar::I8)));
    let mut operands = vec![map, base];
    operands.extend(
        box_shape
            .iter()
            .rev()
            .map(|&side| builder.scalar(Scalar::I32, side.into())),
    );
    operands.extend(shape.iter().rev());
    let element_bytes = ty.elem.scalar().bytes().into();
    operands.extend(
        strides[..rank - 1]
            .iter()
            .rev()
            .map(|&stride| builder.int_with(IntOp::Mul, stride, element_bytes)),
    );
    operands.extend(vec![builder.scalar(Scalar::I32, 1); rank]);

    builder.append(OpKind::Tma(TmaOp::CreateMap(format)), &operands);
    builder.append(OpKind::Tma(TmaOp::AcquireMap), &[map]);
    let descriptor = builder.emit(OpKind::Tma(TmaOp::AsDescriptor), &[map], ty);
    inherit(function, op.results[0], descriptor);
    descriptor
}

/// Moves each acquisition of a map down past the making of later ones, so that warps can make them all at once.
pub(super) fn acquire_late(function: &mut Function, block: BlockId) {
    let mut waiting = Vec::new();
    for id in std::mem::take(&mut function.blocks[block].ops) {
        let kind = &function[id].kind;
        if *kind == OpKind::Tma(TmaOp::AcquireMap) {
            waiting.push(id);
            continue;
        }
        if !(kind.is_pure() || matches!(kind, OpKind::Tma(TmaOp::Scratch { .. } | TmaOp::CreateMap(_)))) {
            function.blocks[block].ops.append(&mut waiting);
        }
        function.blocks[block].ops.push(id);
        for region in function[id].regions.clone() {
            acquire_late(function, region);
        }
    }
}
