//! Finds pairs of instructions that the hardware does not keep apart by itself.
//!
//! The rules are those that LLVM applies for each target, or AMD's manuals where they ask for more. All but one are
//! checked before the run, on every path.

mod cdna;
mod rdna;
mod search;

pub(super) use rdna::ScalarReads;

use super::instruction::Instruction;
use super::text::abi::Kernel;
use super::text::source::Source;
use crate::Fault;
use search::Flow;

pub(super) fn check(source: &Source, kernel: &Kernel, code: &[Instruction]) -> Result<(), Fault> {
    let flow = Flow::new(code);
    if source.arch.is_cdna() {
        cdna::check(source, kernel, &flow)
    } else {
        rdna::check(source.arch, &flow)
    }
}
