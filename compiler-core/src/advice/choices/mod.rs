//! Remarks on a kernel that is compiled as it is written: Triton's own TritonGPU IR, or Gluon.
//!
//! Someone else made its decisions. So these read them off the IR before any pass has run, and neither weigh
//! alternatives nor offer fixes. The passes still remark on dots and on the widths of accesses, which need their analyses.

mod banks;
mod buffers;
mod conversions;
mod kernel;
mod loops;
mod our_build;
mod partitions;
mod prefetch;
mod tensor_dots;
mod tma;

use self::kernel::Kernel;
pub(crate) use self::our_build::mark_our_build;
use crate::{Diagnostic, Target, analysis::Buffers, ir::Function};

const DESCRIBERS: [fn(&Kernel) -> Vec<Diagnostic>; 7] = [
    conversions::describe,
    buffers::describe,
    banks::describe,
    tma::describe,
    tensor_dots::describe,
    loops::describe,
    partitions::describe,
];

/// For an inlined kernel whose program has `num_warps` warps of its own.
pub(crate) fn describe(function: &Function, target: Target, num_warps: u32) -> Vec<Diagnostic> {
    // Lowering reports a buffer that cannot be followed.
    let Ok(buffers) = Buffers::of(function) else {
        return Vec::new();
    };
    let kernel = Kernel::new(function, target, num_warps, buffers);
    DESCRIBERS.iter().flat_map(|describe| describe(&kernel)).collect()
}
