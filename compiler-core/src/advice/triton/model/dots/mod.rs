//! Gives each dot that has a matrix instruction that instruction's layouts, and divides its result among the warps.

mod amd;
mod nvidia;

pub(super) use nvidia::comes_from_memory;

use super::{
    Config,
    draft::Draft,
    encoding::{Encoding, Kind},
};
use crate::{ir::OpId, triton::instruction::Family};

pub(super) fn accelerate(draft: &mut Draft, config: &Config) {
    // Triton starts from the last dot, whose division the earlier ones of a chain then follow.
    for op in draft.ops_where(|op| op.as_dot().is_some()).into_iter().rev() {
        match config.family(draft, op) {
            Some(Family::MmaSync) => nvidia::to_mma_sync(draft, op, config),
            Some(Family::Wgmma { columns }) => nvidia::to_wgmma(draft, op, columns, config),
            Some(Family::Tcgen05) => nvidia::to_tcgen05(draft, op, config),
            Some(Family::Amd { tile }) => amd::to_matrix_core(draft, op, tile, config),
            Some(Family::Fma) | None => {}
        }
    }
}

fn set_accumulator(draft: &mut Draft, dot: OpId, encoding: Encoding) {
    draft.convert_operand(dot, 2, encoding);
    draft.convert_results(dot, encoding);
}

fn take_from_registers(draft: &mut Draft, dot: OpId, side: usize, parent: Encoding, k_width: u32) {
    let operand = draft.encodings.add(Kind::Operand { side, parent, k_width });
    draft.convert_operand(dot, side, operand);
}
