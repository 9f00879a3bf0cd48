//! Separates instructions that the hardware does not keep apart by itself.
//!
//! The rules are those of AMD's instruction set manuals and of LLVM's hazard recogniser, for the instructions that
//! this back end emits.

mod cdna;
mod passes;
mod rdna;

mod timers;

pub(super) use passes::mfma_passes;

use std::ops::Range;

use super::{
    chip::Chip,
    flow,
    machine::{Function, Inst, Operand},
};

pub(super) fn insert_no_ops(function: &Function, chip: &Chip, code: Vec<Inst>) -> Vec<Inst> {
    if chip.is_cdna() {
        flow::insert(cdna::Cdna::new(chip, function), code, function.labels)
    } else {
        flow::insert(rdna::Rdna::new(chip), code, function.labels)
    }
}

/// The registers of each operand that has any.
fn named(operands: &[Operand]) -> impl Iterator<Item = Range<usize>> {
    operands
        .iter()
        .map(|operand| operand.registers())
        .filter(|registers| !registers.is_empty())
}
