//! Where a back end has put each matrix instruction, and in which registers.

use crate::Span;

/// One matrix instruction of the assembly.
pub(crate) struct MatrixLine {
    /// Counted from 1.
    pub line: u32,
    pub span: Option<Span>,
    /// The result, A and B, as the instruction orders them.
    pub operands: [OperandRegisters; 3],
}

pub(crate) enum OperandRegisters {
    /// PTX's, each of an element's own width if that is over 32 bits.
    Named(Vec<String>),
    /// AMD's 32-bit registers, from `v4` or `a4` on.
    Consecutive { file: char, first: u32 },
    /// The operand is a constant, or is in memory.
    None,
}

impl OperandRegisters {
    /// The name of the `nth`. On AMD a `wide` element takes a pair.
    pub(crate) fn name(&self, nth: u32, wide: bool) -> Option<String> {
        match self {
            Self::Named(names) => names.get(nth as usize).cloned(),
            Self::Consecutive { file, first } if wide => {
                let low = first + 2 * nth;
                Some(format!("{file}[{low}:{}]", low + 1))
            }
            Self::Consecutive { file, first } => Some(format!("{file}{}", first + nth)),
            Self::None => None,
        }
    }
}
