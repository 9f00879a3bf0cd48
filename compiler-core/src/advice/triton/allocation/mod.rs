//! The shared and tensor memory that Triton allocates for TritonGPU IR.
//!
//! Each `ttg.local_alloc` has a buffer, and so has each op whose threads exchange elements. `scratch` sizes the latter,
//! `liveness` says when each is in use, and `placement` gives them offsets.

mod exchange;
mod liveness;
mod placement;
mod scratch;
mod tensor_memory;

pub(crate) use exchange::needs_shared_memory;
use liveness::{Lifetime, Liveness};
pub(super) use tensor_memory::MOST_COLUMNS;

use super::Release;
use crate::{
    Target,
    ir::{Function, OpId, OpKind, SharedOp},
};

/// Placement takes cubic time. Real kernels have a few dozen buffers.
const MOST_BUFFERS: usize = 600;
const SCRATCH_ALIGNMENT: u32 = 128;
const CAPTURE_ALIGNMENT: u32 = 8;
const WARPS_IN_GROUP: u32 = 4;
/// The instruction that allocates tensor memory leaves its address in shared memory, before any buffer is in use.
const TENSOR_ADDRESS_BYTES: u32 = 4;

#[derive(Clone, Debug, Default)]
pub(crate) struct Allocation {
    pub shared_bytes: u32,
    pub buffers: Vec<Buffer>,
    pub tensor_memory_columns: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Buffer {
    /// Absent for the bytes that tell each partition's warps what to run.
    pub op: Option<OpId>,
    pub offset: u32,
    pub bytes: u32,
    pub lifetime: Lifetime,
    alignment: u32,
    /// The warp-specialised op that it is within, and which of that op's regions has it.
    partition: Option<(OpId, usize)>,
}

impl Buffer {
    fn end(&self) -> u32 {
        self.offset.saturating_add(self.bytes)
    }
}

/// For an inlined kernel whose tensors have layouts. Nothing if it has too many buffers to place.
pub(crate) fn allocate(function: &Function, target: Target, release: Release) -> Option<Allocation> {
    let liveness = Liveness::of(function);
    let mut buffers = buffers(function, &liveness, target, release);
    if buffers.len() > MOST_BUFFERS {
        return None;
    }
    placement::place(&mut buffers)?;
    tiny_sort::stable::sort_by_key(&mut buffers, |buffer| buffer.lifetime.start);

    let tensor_memory_columns = tensor_memory::columns(function, &liveness);
    let least = if tensor_memory_columns > 0 {
        TENSOR_ADDRESS_BYTES
    } else {
        0
    };
    Some(Allocation {
        shared_bytes: buffers.iter().map(Buffer::end).fold(least, u32::max),
        buffers,
        tensor_memory_columns,
    })
}

/// In the order that settles ties between buffers of one size: allocations, the warps' states, and then scratch.
fn buffers(function: &Function, liveness: &Liveness, target: Target, release: Release) -> Vec<Buffer> {
    let ops = function.walk(function.entry());
    let users = function.users();
    let owned_by = |op: OpId, bytes, alignment, lifetime| Buffer {
        op: Some(op),
        offset: 0,
        bytes,
        lifetime,
        alignment,
        partition: liveness.partition(op),
    };

    let mut buffers = Vec::new();
    for &op in ops
        .iter()
        .filter(|&&op| function[op].kind == OpKind::Shared(SharedOp::Alloc))
    {
        let ty = function.ty(function[op].results[0]);
        let alignment = ty.shared_layout().map_or(1, |layout| layout.alignment);
        buffers.push(owned_by(op, ty.buffer_bytes(), alignment, liveness.of_allocation(op)));
    }

    let added_warps = |&op: &OpId| function[op].partitions().map(|(partition, _)| partition.warps).sum();
    let most_added_warps: u32 = ops.iter().map(added_warps).max().unwrap_or(0);
    buffers.push(Buffer {
        op: None,
        offset: 0,
        bytes: most_added_warps.next_multiple_of(WARPS_IN_GROUP),
        lifetime: Lifetime::ALWAYS,
        alignment: 4,
        partition: None,
    });

    for &id in &ops {
        let op = &function[id];
        let is_used = op.results.iter().any(|&result| !users[result].is_empty());
        let bytes = scratch::bytes(function, op, is_used, target, release).unwrap_or(0);
        let alignment = match op.kind {
            OpKind::WarpSpecialize(_) => CAPTURE_ALIGNMENT,
            _ => SCRATCH_ALIGNMENT,
        };
        buffers.push(owned_by(id, bytes, alignment, liveness.of_scratch(id)));
    }
    buffers.retain(|buffer| buffer.bytes > 0);
    buffers
}
