//! What goes into a run of the reference interpreter, and what comes out.

use crate::Diagnostic;

/// What a launch passes for one parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// A number, as the bits of the parameter's type.
    Bits(u64),
    /// The address `offset` bytes into one of the launch's buffers.
    Pointer { buffer: usize, offset: u64 },
}

/// Which part of a launch to interpret, and when to give up.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InterpretOptions {
    /// The most steps that all programs together may take. A step is about one operation on one element.
    pub max_steps: u64,
    /// The programs to run, where not the whole grid.
    pub programs: Option<Vec<[u32; 3]>>,
}

impl Default for InterpretOptions {
    fn default() -> Self {
        Self {
            max_steps: 1 << 33,
            programs: None,
        }
    }
}

/// What an interpreted launch did, besides changing its buffers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Interpretation {
    /// The lines that `tt.print` wrote.
    pub output: String,
    /// What a GPU lets pass: each scalar load that read just past the end of a buffer, and each store that wrote
    /// different values to one address.
    pub warnings: Vec<Diagnostic>,
    pub steps: u64,
    /// Float operations on elements. A multiply-add counts as two.
    pub flops: u64,
    /// Loaded and stored, where the mask was true.
    pub bytes: u64,
}
