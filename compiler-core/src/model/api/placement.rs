//! Where a tensor's elements are, at each step of its way through a kernel.

use serde::{Deserialize, Serialize};

use super::LayoutReport;
use crate::Span;

/// One tensor in one of the layouts that it passes through in the compiled code.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Placement {
    /// The tensor's name or, if it has none, the text that computes it.
    pub value: String,
    /// The op that puts it there.
    pub span: Span,
    pub shape: Vec<u32>,
    pub role: Role,
    pub storage: Storage,
    /// What else a reader should know of it, in whole sentences.
    pub note: Option<String>,
}

/// Why a tensor is in a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Role {
    Computed,
    Loaded,
    /// `cp.async` moves it from global to shared memory. Its layout says which thread asks for each element.
    Copied,
    /// It waits in shared memory.
    Shared,
    ReadBack,
    Converted,
    OperandA,
    OperandB,
    DotResult,
    Stored,
    /// It waits in tensor memory.
    TensorMemory,
}

/// What holds a tensor's elements.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Storage {
    Threads {
        layout: LayoutReport,
        /// One for each of the layout's register numbers, if a matrix instruction reads or writes them. Else none.
        registers: Vec<MatrixRegister>,
    },
    Shared {
        /// An element's byte offset in the tile is the XOR of the entries picked by the set bits of its row-major index.
        offsets: Vec<u32>,
        /// How many four-byte banks a read meets.
        banks: u32,
    },
    /// Blackwell's. An element's lane, and its byte offset along that lane, are the sums of the entries picked by the set
    /// bits of its row-major index. A column is four bytes.
    TensorMemory { lanes: Vec<u32>, bytes: Vec<u32> },
}

/// Where the assembly keeps one of a thread's elements of a fragment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct MatrixRegister {
    /// As the assembly spells it: `%r45`, `v12`, `a[2:3]`.
    pub name: String,
    /// The element's first and last bit, if it shares the register with others.
    pub bits: Option<[u32; 2]>,
    /// Its place in the instruction's fragment, as the PTX manual writes it: `a1` is the second element of A.
    pub element: String,
    /// The line of the assembly, from 1, whose instruction is the first to read it or, for a result, the last to write it.
    pub line: u32,
}
