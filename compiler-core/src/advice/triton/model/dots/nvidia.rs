//! The layouts of `mma.sync`, wgmma and tcgen05.

use smallvec::smallvec;

use super::{
    super::{
        Config,
        draft::{Draft, Place},
        encoding::{Encoding, Kind, Matrix, MatrixUnit},
        infer::{is_elementwise, is_load, is_view},
        tensor_memory, tiles,
    },
    set_accumulator, take_from_registers,
};
use crate::{
    Scalar,
    ir::{OpId, OpKind, Shape, Value},
    triton::instruction::Family,
};

/// An instruction takes this many bits of K from each row, a register's worth from each lane at a time.
const DEPTH_BITS: u32 = 256;
const REGISTER_BITS: u32 = 32;

fn matrix(draft: &mut Draft, unit: MatrixUnit, tile: [u32; 3], warps: Shape) -> Encoding {
    draft.encodings.add(Kind::Matrix(Matrix {
        unit,
        tile,
        tiles_per_warp: Shape::from_elem(1, warps.len()),
        warps,
        transposed: false,
    }))
}

pub(super) fn to_mma_sync(draft: &mut Draft, op: OpId, config: &Config) {
    let dot = draft[op].dot();
    let rows = if draft.ty(dot.a).elem.scalar() == Scalar::F64 {
        8
    } else {
        16
    };
    let warps = mma_sync_warps(draft, op, config);
    let parent = matrix(draft, MatrixUnit::MmaSync, [rows, 8, 0], warps);
    let narrowest = narrowest_bits(draft, dot.a).min(narrowest_bits(draft, dot.b));
    for side in 0..2 {
        take_from_registers(draft, op, side, parent, (REGISTER_BITS / narrowest).max(1));
    }
    set_accumulator(draft, op, parent);
}

/// The width of the narrowest load that `operand` is widened from. A lane takes a register's worth of those.
fn narrowest_bits(draft: &Draft, operand: Value) -> u32 {
    let passes = |op: OpId| {
        let op = &draft[op];
        is_elementwise(op) || is_view(op) || is_load(op) || matches!(op.kind, OpKind::Broadcast | OpKind::ConvertLayout)
    };
    let ops = draft.upstream(operand, passes);
    let loaded = ops
        .iter()
        .filter(|&&op| is_load(&draft[op]))
        .map(|&op| draft.result(op));
    let tensors = loaded.filter(|&value| draft.ty(value).is_tensor()).chain([operand]);
    let bits = tensors
        .map(|value| draft.ty(value).elem.storage().bits())
        .fold(64, u32::min);
    let is_interleaved = ops.iter().any(|&op| draft[op].kind == OpKind::Join);
    (bits >> u32::from(is_interleaved)).max(4)
}

fn mma_sync_warps(draft: &Draft, op: OpId, config: &Config) -> Shape {
    let count = config.num_warps;
    let &[m, n] = &draft.ty(draft.result(op)).shape[..] else {
        return smallvec![count, 1, 1];
    };
    let is_near =
        |other: &OpId| draft.block(*other) == draft.block(op) && !matches!(draft[*other].kind, OpKind::Trans { .. });
    let connected = draft.reach([op], |op, next| {
        next.extend(draft.consumers(op).chain(draft.producers(op)).filter(is_near))
    });
    let is_plain_dot = |other: OpId| matches!(config.family(draft, other), Some(Family::MmaSync | Family::Fma));
    let is_accelerated = |other: OpId| !draft.encodings.is_blocked(draft.tensor_encoding(draft.result(other)));
    let mut others: Vec<OpId> = connected
        .into_iter()
        .filter(|&other| other != op && draft[other].as_dot().is_some())
        .collect();
    others.retain(|&other| {
        draft.ty(draft.result(other)).shape.len() == 2 && (is_plain_dot(other) || !is_accelerated(other))
    });
    tiny_sort::stable::sort_by_key(&mut others, |&other| draft.position(other));

    let decided = others
        .iter()
        .find_map(|&other| draft.encodings.matrix(draft.tensor_encoding(draft.result(other))));
    if let Some(matrix) = decided {
        return matrix.warps.clone();
    }
    // In a chain of dots, all the warps lie along one side, so that one's result can be the next one's operand.
    if !others.is_empty() {
        return if m >= n {
            smallvec![count, 1]
        } else {
            smallvec![1, count]
        };
    }
    // Otherwise each doubling halves the side along which a warp has more instructions.
    let mut warps: Shape = smallvec![1, 1];
    let mut repeats = [m.div_ceil(16), n.div_ceil(8)];
    for _ in 0..count.ilog2() {
        let side = usize::from(repeats[0] < repeats[1]);
        warps[side] *= 2;
        repeats[side] = (repeats[side] / 2).max(1);
    }
    warps
}

pub(super) fn to_wgmma(draft: &mut Draft, op: OpId, columns: u32, config: &Config) {
    let dot = draft[op].dot();
    let bits = draft.ty(dot.a).elem.scalar().bits();
    let feeds_dot = draft
        .downstream(dot.result, |_| true)
        .into_iter()
        .any(|user| draft[user].as_dot().is_some());
    let along_m = match feeds_dot {
        true => config.num_warps,
        false => (draft.ty(dot.result).shape[0] / 16).min(config.num_warps),
    };
    let warps = smallvec![along_m, config.num_warps / along_m];
    let parent = matrix(draft, MatrixUnit::Wgmma, [16, columns, DEPTH_BITS / bits], warps);
    if comes_from_memory(draft, dot.a) {
        take_from_shared_memory(draft, op, 0, bits == 16);
    } else {
        take_from_registers(draft, op, 0, parent, REGISTER_BITS / bits);
    }
    take_from_shared_memory(draft, op, 1, bits == 16);
    set_accumulator(draft, op, parent);
}

pub(super) fn to_tcgen05(draft: &mut Draft, op: OpId, config: &Config) {
    let dot = draft[op].dot();
    for (side, factor) in dot.factors().into_iter().enumerate() {
        let is_fp4 = matches!(draft[op].kind, OpKind::DotScaled(scaled) if scaled.formats[side] == Scalar::F4E2M1);
        take_from_shared_memory(
            draft,
            op,
            side,
            !is_fp4 && draft.ty(factor).elem.scalar() != Scalar::F32,
        );
    }
    let encoding = tensor_memory::encoding(draft, dot.result, config);
    set_accumulator(draft, op, encoding);
}

/// Whether `tensor` was loaded, or carried into a loop, and at most transposed since.
pub(in super::super) fn comes_from_memory(draft: &Draft, mut tensor: Value) -> bool {
    while let Some(op) = draft.definer(tensor).map(|op| &draft[op]) {
        if !matches!(op.kind, OpKind::ConvertLayout | OpKind::Trans { .. }) {
            return is_load(op);
        }
        tensor = op.input();
    }
    true
}

/// The tile keeps the order of the registers that fill it if the instruction `can_transpose`, and else has K contiguous.
fn take_from_shared_memory(draft: &mut Draft, dot: OpId, side: usize, can_transpose: bool) {
    let tensor = draft.unconverted(draft[dot].operands[side]);
    let ty = draft.ty(tensor);
    let by_columns = match can_transpose {
        true => draft.encodings.memory_order(draft.tensor_encoding(tensor), &ty.shape)[0] == 0,
        false => side == 1,
    };
    let tile = tiles::boxed(ty, by_columns);
    let origin = draft.definer(tensor).unwrap_or(dot);
    let tile = draft.emit(Place::AfterValue(tensor), origin, tiles::ALLOC, &[tensor], tile);
    draft.set_operand(dot, side, tile);
}
