//! How many passes of four clocks an MFMA takes, as each generation's ISA manual lists them. Wait states follow from that.

use crate::{
    Scalar, Target,
    target::{Input, MatrixInstruction, Unit},
};

pub(in crate::codegen::backend::amdgcn) fn mfma_passes(instruction: &MatrixInstruction, target: Target) -> u8 {
    let passes_of_16x16 = match (target, instruction.inputs[0]) {
        (Target::Gfx950, Input::Exact(Scalar::F64)) => 16,
        (Target::Gfx90a, _) | (_, Input::Exact(Scalar::F32 | Scalar::F64)) => 8,
        _ if instruction.unit == Unit::MfmaF8f6f4 => 8,
        _ => 4,
    };
    // The 32x32 forms have four times the results, over half the depth.
    if instruction.shape[0] == 32 {
        2 * passes_of_16x16
    } else {
        passes_of_16x16
    }
}
