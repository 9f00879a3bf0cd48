//! Triton's choice on AMD. On CDNA it fixes the MFMA's tile from M and N alone, and gives up if K does not suit it.

use super::{Choice, Family, Request};
use crate::{
    ir::{DotScaled, Precision, Scalar},
    target::{Input, MatrixInstruction, Target, Unit},
};

/// The target's instructions that take `inputs`, the deepest first.
fn instructions(target: Target, inputs: [Input; 2]) -> impl Iterator<Item = &'static MatrixInstruction> {
    target
        .matrix_instructions()
        .filter(move |instruction| inputs.iter().all(|input| instruction.inputs.contains(input)))
}

/// Triton computes the transposed product, so B comes first.
fn pick(instruction: &MatrixInstruction, [a, b]: [Input; 2]) -> Choice {
    Choice::Instruction(instruction.mnemonic([b, a], instruction.shape[1]))
}

/// The formats in which the operands are multiplied.
fn inputs(request: Request) -> [Input; 2] {
    let Request {
        target,
        operands: [a, _],
        ..
    } = request;
    if target == Target::Gfx942 && a == Scalar::F32 && request.dot.precision == Precision::Tf32 {
        return [Input::Tf32; 2];
    }
    let own = request.operands.map(Input::Exact);
    let widens = a.is_fp8() && (target.is_rdna() || matches!(a, Scalar::F8E4M3 | Scalar::F8E5M2));
    if widens && instructions(target, own).next().is_none() {
        [Input::Exact(Scalar::F16); 2]
    } else {
        own
    }
}

/// For a dot that has a matrix instruction. The few that are not in our table are taken for a 16x16 one.
pub(super) fn family(request: Request) -> Family {
    let side = tile_side(request).filter(|_| !request.target.is_rdna()).unwrap_or(16);
    let mut shapes = instructions(request.target, inputs(request)).map(|found| found.shape);
    let tile = shapes.find(|shape| shape[0] == side && shape[2] <= request.shape[2]);
    Family::Amd {
        tile: tile.unwrap_or([side, side, 16]),
    }
}

pub(super) fn choose(request: Request) -> Choice {
    let Request {
        target,
        shape: [m, n, k],
        operands: [a, _],
        ..
    } = request;
    let inputs = inputs(request);
    if target.is_rdna() {
        // WMMA is padded in every direction.
        return instructions(target, inputs)
            .find(|_| k > 1)
            .map_or(Choice::Fma, |found| pick(found, inputs));
    }
    let Some(side) = tile_side(request) else {
        return if m.min(n) >= 4 && m.max(n) >= 64 {
            four_by_four(target, inputs[0], k)
        } else {
            Choice::Fma
        };
    };
    match instructions(target, inputs).find(|found| found.shape[0] == side && found.shape[2] <= k) {
        Some(found) => pick(found, inputs),
        None => match (target, a, side, k) {
            // gfx90a keeps an older bf16 instruction, of half the depth.
            (Target::Gfx90a, Scalar::BF16, 16, 8) => Choice::Instruction("v_mfma_f32_16x16x8bf16".into()),
            (Target::Gfx90a, Scalar::BF16, 32, 4) => {
                Choice::Fails("it picks the 32x32x4 bf16 MFMA for K = 4, and cannot generate code for it".into())
            }
            _ => Choice::Fma,
        },
    }
}

fn tile_side(
    Request {
        shape: [m, n, _],
        operands,
        matrix_instr_size,
        ..
    }: Request,
) -> Option<u32> {
    match m.min(n) {
        _ if matrix_instr_size != 0 => Some(matrix_instr_size),
        32.. if operands[0] != Scalar::F64 => Some(32),
        16.. => Some(16),
        _ => None,
    }
}

/// For a 4x64 tile, as sixteen 4x4 blocks, sixteen instructions deep.
fn four_by_four(target: Target, input: Input, k: u32) -> Choice {
    let Input::Exact(operand) = input else {
        return Choice::Fma;
    };
    let (accumulator, depth) = match operand {
        Scalar::F32 => ("f32", 1),
        Scalar::F16 | Scalar::BF16 => ("f32", 4),
        Scalar::I8 => ("i32", 4),
        _ => return Choice::Fma,
    };
    match target {
        _ if k < 16 * depth => Choice::Fma,
        Target::Gfx90a if operand == Scalar::BF16 => Choice::Instruction("v_mfma_f32_4x4x4bf16_1k".into()),
        Target::Gfx90a => Choice::Instruction(format!("v_mfma_{accumulator}_4x4x{depth}{operand}")),
        _ => Choice::Instruction(format!("v_mfma_{accumulator}_4x4x{depth}_16b_{operand}")),
    }
}

/// Nothing where the dot is decomposed.
pub(super) fn choose_scaled(request: Request, dot: DotScaled) -> Option<Choice> {
    if request.num_warps == 1 {
        return None;
    }
    let side = tile_side(request).filter(|_| dot.formats.iter().all(|format| format.bits() <= 8))?;
    let mut candidates = request
        .target
        .matrix_instructions()
        .filter(|found| found.unit == Unit::MfmaF8f6f4);
    let found = candidates.find(|found| found.shape[0] == side && found.shape[2] <= request.shape[2])?;
    let prefix = if dot.has_scale.contains(&true) {
        "v_mfma_scale"
    } else {
        "v_mfma"
    };
    Some(Choice::Instruction(found.template.replace("v_mfma", prefix)))
}

/// For a scaled dot whose operands have been widened to those of `request`, with a lone scaled operand on the left.
pub(super) fn choose_decomposed(request: Request, dot: DotScaled) -> Choice {
    let Request {
        target,
        shape: [rows, ..],
        matrix_instr_size: size,
        ..
    } = request;
    let has_one_scale = dot.has_scale[0] != dot.has_scale[1];
    if has_one_scale && !target.is_rdna() && rows < size {
        return Choice::Fails(format!(
            "the scaled operand's side of {rows} is less than the forced size of {size}"
        ));
    }
    choose(request)
}
