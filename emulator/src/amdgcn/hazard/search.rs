//! Walks back along every path to an instruction. Both families' rules are built on this.

use std::collections::HashSet;
use std::hash::Hash;
use std::ops::ControlFlow;

use crate::amdgcn::instruction::{Instruction, Operation};
use crate::amdgcn::units::control::{Condition, Control};
use crate::{Fault, FaultKind};

/// The code, and the ways into each instruction.
pub(super) struct Flow<'a> {
    pub(super) code: &'a [Instruction<'a>],
    /// The branches to each instruction.
    branches: Vec<Vec<usize>>,
}

/// What a search makes of an instruction: the state to go on with, or an end to this path, or a fault.
pub(super) type Step<S> = ControlFlow<Result<(), Fault>, S>;

impl<'a> Flow<'a> {
    pub(super) fn new(code: &'a [Instruction<'a>]) -> Self {
        let mut branches = vec![Vec::new(); code.len() + 1];
        for (index, instruction) in code.iter().enumerate() {
            if let Operation::Control(Control::Branch { target, .. }) = instruction.operation {
                branches[target].push(index);
            }
        }
        Self { code, branches }
    }

    fn falls_through(&self, index: usize) -> bool {
        !matches!(
            self.code[index].operation,
            Operation::Control(
                Control::End
                    | Control::Jump { .. }
                    | Control::Branch {
                        condition: Condition::Always,
                        ..
                    }
            )
        )
    }

    /// Visits the instructions that may run before the one at `start`, nearest first along each path.
    pub(super) fn search_back<S: Copy + Eq + Hash>(
        &self,
        start: usize,
        initial: S,
        mut visit: impl FnMut(usize, S) -> Step<S>,
    ) -> Result<(), Fault> {
        let mut pending = Vec::new();
        let mut seen = HashSet::new();
        let mut current = Some((start, initial));
        while let Some((index, state)) = current {
            let branches = self.branches[index].iter().map(|&branch| (branch, state));
            pending.extend(branches.filter(|&branch| seen.insert(branch)));
            let mut next = (index > 0 && self.falls_through(index - 1)).then(|| (index - 1, state));
            current = None;
            while let Some((index, state)) = next.take().or_else(|| pending.pop()) {
                match visit(index, state) {
                    ControlFlow::Break(outcome) => outcome?,
                    ControlFlow::Continue(state) => {
                        current = Some((index, state));
                        break;
                    }
                }
            }
        }
        Ok(())
    }
}

pub(super) fn is_transcendental(instruction: &Instruction) -> bool {
    let name = instruction
        .mnemonic
        .strip_prefix("v_")
        .and_then(|name| name.trim_start_matches("s_").split_once('_'));
    matches!(name, Some(("exp" | "log" | "rcp" | "rsq" | "sqrt" | "sin" | "cos", _)))
}

pub(super) fn hazard(instruction: &Instruction, message: String) -> Fault {
    Fault::new(FaultKind::Hazard, message).at_line(instruction.line)
}

/// For instructions that start to write their result before they have read all of their sources.
pub(super) fn check_no_overlap(instruction: &Instruction) -> Result<(), Fault> {
    let (destination, sources) = match &instruction.operation {
        Operation::Matrix(matrix) if matrix.destination.count > 4 => (matrix.destination, &matrix.factors()[..]),
        Operation::Matrix(_) => return Ok(()),
        _ => (instruction.writes[0], &instruction.reads[..]),
    };
    match sources.iter().find(|source| source.overlaps(destination)) {
        Some(source) => Err(hazard(
            instruction,
            format!("the result {destination} may not overlap the source {source}"),
        )),
        None => Ok(()),
    }
}
