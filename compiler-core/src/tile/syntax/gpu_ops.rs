//! The rows of the table of ops for TritonGPU's dialects. `ops` explains their forms.

use super::ops::{CONVERT, Meaning, OpSyntax, SPECIAL, YIELD, attributed, plain};
use crate::ir::{BarrierOp, Compound, OpKind, SharedOp, TensorOp, TmaOp};

const REPACK: &str = "%0 ?( token %1 )? {} : t0 -> r";

#[rustfmt::skip]
pub(super) static GPU_OPS: &[OpSyntax] = &[
    plain("ttg.local_alloc", || OpKind::Shared(SharedOp::Alloc), "?( %0 )? {} : fn", "A buffer in shared memory, perhaps filled with a tensor."),
    plain("ttg.local_dealloc", || OpKind::Shared(SharedOp::Dealloc), "%0 {} : t0", "Ends the use of a buffer."),
    plain("ttg.memdesc_index", || OpKind::Shared(SharedOp::Index), "%0 [ %1 ] {} : t0 -> r", "One tile of a buffer that has several."),
    attributed("ttg.memdesc_trans", CONVERT, "Views a tile in shared memory with its dimensions permuted."),
    attributed("ttg.memdesc_subslice", "%0 $offsets {} : t0 -> r", "Views a part of a tile in shared memory."),
    plain("ttg.memdesc_reshape", || OpKind::Shared(SharedOp::Reshape), CONVERT, "Views a tile in shared memory in another shape."),
    plain("ttg.memdesc_reinterpret", || OpKind::Shared(SharedOp::Reinterpret), CONVERT, "Views a buffer's bytes as another type."),
    plain("ttg.local_store", || OpKind::Shared(SharedOp::Store), "%0 , %1 {} : t0 -> t1", "Stores a tensor to shared memory."),
    plain("ttg.local_load", || OpKind::Shared(SharedOp::Load), "%0 ?( token %1 )? {} : t0 -> r", "Loads a tensor from shared memory."),
    attributed("ttg.local_gather", "%0 [ %1 ] ?( token %2 )? {} : t0 , t1 -> r", "Picks elements of a tile in shared memory by index."),
    attributed("ttg.async_copy_global_to_local", "%0 , %1 ?( mask %2 )? ?( other %3 )? ?( cacheModifier = $cache )? ?( evictionPolicy = $evict )? {} : t0 -> m1", "Starts a copy from global to shared memory."),
    plain("ttg.async_commit_group", || OpKind::Shared(SharedOp::CommitGroup), "?( tokens *0 )? {}", "Closes a group of copies."),
    attributed("ttg.async_wait", "?( *0 )? {}", "Waits until at most `num` groups of copies are unfinished."),
    attributed("ttg.fp4_to_fp", CONVERT, "Unpacks pairs of fp4 along an axis."),
    attributed("ttg.warp_specialize", SPECIAL, "Runs several regions at once, each on warps of its own."),
    plain("ttg.warp_yield", || OpKind::Yield, "?( *0 )? {} ?( : t0 )?", "Ends the default region of a specialisation."),
    plain("ttg.warp_return", || OpKind::Yield, YIELD, "Ends a partition's region."),
    plain("ttg.warp_id", || OpKind::WarpId, "{}", "The warp's number in its program."),

    attributed("ttng.warp_group_dot", "%0 , %1 , %2 ?( , %3 )? {} : t0 * t1 -> r", "Matrix product by four warps, from shared memory."),
    attributed("ttng.warp_group_dot_wait", "*0 {} : t0", "Waits until at most `pendings` dots are unfinished."),
    plain("ttng.fence_async_shared", || OpKind::Shared(SharedOp::ProxyFence), "{}", "Makes the threads' stores to shared memory visible to TMA and the matrix unit."),

    attributed("ttng.init_barrier", "%0 , #count {} : t0", "Makes an mbarrier, each of whose phases takes `count` arrivals."),
    plain("ttng.inval_barrier", || OpKind::Mbarrier(BarrierOp::Invalidate), "%0 {} : t0", "Ends the use of an mbarrier."),
    attributed("ttng.barrier_expect", "%0 , #size {} , %1 : t0", "Arrives at an mbarrier, and makes its phase wait for bytes from TMA."),
    plain("ttng.wait_barrier", || OpKind::Mbarrier(BarrierOp::Wait), "%0 , %1 ?( , %2 )? ?( deps *3 )? {} : t0 ?( , t3 )?", "Waits until the mbarrier's phase of this parity has ended."),
    attributed("ttng.arrive_barrier", "%0 , #count ?( , %1 )? {} : t0", "Arrives at an mbarrier."),
    attributed("ttng.async_copy_mbarrier_arrive", "%0 {} : t0", "Makes each thread arrive at an mbarrier when its copies are done."),

    attributed("ttg.global_scratch_alloc", "{} : r", "Global memory of the program's own, for a tensor map."),
    attributed("ttng.tensormap_create", "%0 , %1 , [ *2 ] , [ *3 ] , [ *4 ] , [ *5 ] {} : fn", "Writes a tensor map for TMA."),
    plain("ttng.tensormap_fenceproxy_acquire", || OpKind::Tma(TmaOp::AcquireMap), "%0 {} : t0", "Lets TMA see a tensor map that was just written."),
    plain("ttng.reinterpret_tensor_descriptor", || OpKind::Tma(TmaOp::AsDescriptor), "%0 {} : t0 to r", "A tensor map's address, as a descriptor."),
    attributed("ttng.async_tma_copy_global_to_local", "%0 [ *1 ] %3 , %2 , %4 ?( cacheModifier = $cache )? ?( evictionPolicy = $evict )? {} : t0 , t2 -> t3", "Starts a TMA load, whose bytes an mbarrier counts."),
    attributed("ttng.async_tma_copy_local_to_global", "%0 [ *1 ] %2 {} : t0 , t2", "Starts a TMA store."),
    attributed("ttng.async_tma_reduce", "$kind , %0 [ *1 ] %2 {} : t0 , t2", "Starts a TMA store that combines atomically."),
    attributed("ttng.async_tma_gather", "%0 [ %1 , %2 ] %4 , %3 , %5 {} : t0 , t1 , t2 , t3 , t4 , t5", "Starts a TMA load of rows by index."),
    attributed("ttng.async_tma_scatter", "%0 [ %1 , %2 ] %3 {} : t0 , t1 , t2 , t3", "Starts a TMA store of rows by index."),
    attributed("ttng.async_tma_store_wait", "{}", "Waits until at most `pendings` TMA stores are unfinished."),

    plain("ttng.tmem_alloc", || OpKind::Tensor(TensorOp::Alloc), "?( %0 )? {} : fn", "A buffer in tensor memory, perhaps filled with a tensor."),
    attributed("ttng.tmem_load", "%0 dep {} : t0 -> r*", "Loads a tensor from tensor memory."),
    plain("ttng.tmem_store", || OpKind::Tensor(TensorOp::Store), "%0 , %1 dep , %2 {} : t0 -> t1", "Stores a tensor to tensor memory."),
    attributed("ttng.tmem_subslice", CONVERT, "Views a part of a tile in tensor memory."),
    plain("ttng.tmem_copy", || OpKind::Tensor(TensorOp::Copy), "%0 , %1 ?( , %2 )? {} : t0 , t1 ?( , t2 )?", "Starts a copy from shared to tensor memory."),
    attributed("ttng.tc_gen5_mma", "%0 , %1 , %2 dep , %5 , %6 barriers {} : t0 , t1 , t2 ?( , t7 )?", "Matrix product into tensor memory."),
    attributed("ttng.tc_gen5_mma_scaled", "%0 , %1 , %2 dep , %3 , %4 , %5 , %6 lhs = $a_type rhs = $b_type barriers {} : t0 , t1 , t2 , t3 , t4 ?( , t7 )?", "Block-scaled matrix product into tensor memory."),
    plain("ttng.tc_gen5_commit", || OpKind::Tensor(TensorOp::Commit), "%0 ?( , %1 )? {} : t0", "Arrives at an mbarrier when the dots so far are done."),

    attributed("amdg.buffer_load", "%0 [ %1 ] ?( , %2 )? ?( , %3 )? ?( cacheModifier = $cache )? ?( stride = _ )? {} : t0 -> r \
        | %0 [ %1 ] ?( , %2 )? ?( , %3 )? ?( cacheModifier = $cache )? ?( stride = _ )? {} : r", "Loads from one base and a tensor of 32-bit offsets."),
    attributed("amdg.buffer_store", "%2 , %0 [ %1 ] ?( , %3 )? ?( cacheModifier = $cache )? ?( stride = _ )? {} : t0 -> t2 \
        | %2 , %0 [ %1 ] ?( , %3 )? ?( cacheModifier = $cache )? ?( stride = _ )? {} : t2", "Stores to one base and a tensor of 32-bit offsets."),
    attributed("amdg.buffer_atomic_rmw", "$atomic_rmw_op , $sem , $scope , %2 , %0 [ %1 ] ?( , %3 )? ?( stride = _ )? {} : t0 -> r \
        | $atomic_rmw_op , $sem , $scope , %2 , %0 [ %1 ] ?( , %3 )? ?( stride = _ )? {} : r", "Updates memory atomically, at one base and a tensor of offsets."),
    attributed("amdg.buffer_atomic_cas", "$sem , $scope , %2 , %3 , %0 [ %1 ] ?( stride = _ )? {} : t0 -> r \
        | $sem , $scope , %2 , %3 , %0 [ %1 ] ?( stride = _ )? {} : r", "Compares and swaps, at one base and a tensor of offsets."),
    attributed("amdg.buffer_load_to_local", "%0 [ %1 ] ?( mask = %3 )? ?( other = %4 )? ?( stride = _ )? ?( cacheModifier = $cache )? into %2 {} : t0 [ t1 ] t4 -> m2", "Starts a copy into LDS, from one base and a tensor of offsets."),
    plain("amdg.in_thread_transpose", || OpKind::ConvertLayout, CONVERT, "Reorders each thread's registers."),
    attributed("amdg.scaled_upcast_fp4", "%0 scale %1 {} : t0 , t1 -> r", "Unpacks pairs of fp4, and scales them."),
    plain("amdg.scaled_upcast_fp8", || OpKind::Compound(Compound::UpcastFp8), "%0 scale %1 {} : t0 , t1 -> r", "Widens fp8, and scales it."),
    attributed("amdg.scaled_downcast_fp4", "%0 scale %1 {} : t0 , t1 -> r", "Divides by block scales, and rounds to pairs of fp4."),
    attributed("amdg.scaled_downcast_fp8", "%0 scale %1 {} : t0 , t1 -> r", "Divides by block scales, and rounds to fp8."),
    plain("amdg.local_load_packed_transposed", || OpKind::Compound(Compound::LoadRepacked), REPACK, "Loads fp4 that is packed along M or N as packed along K."),
    plain("amdg.local_load_packed_tranposed", || OpKind::Compound(Compound::LoadRepacked), REPACK, "The same, as earlier releases spell it."),
    attributed("amdg.extract_slice", "%0 $static_offsets {} : t0 to r", "A part of a tensor in registers."),
    plain("amdg.concat", || OpKind::Compound(Compound::Concat), "*0 {} : t0 -> r", "Tiles a larger tensor with several, in row-major order."),
    plain("amdg.async_wait", || OpKind::Compound(Compound::WaitForCopies), "?( *0 )? {}", "Waits until at most `num_inst` of Triton's copying instructions are unfinished."),

    plain("rocdl.s.barrier", || OpKind::Barrier, "{}", "Waits for every thread of the program."),
    plain("rocdl.workitem.id.x", || OpKind::ThreadId, "{} : r", "The thread's number in its program."),
    hint("amdg.cond_barrier", "%0 {}", "Holds some warps one barrier behind the others, so that they take turns."),
    hint("amdg.instruction_sched_hint", "line", "Names a way to interleave a loop's instructions."),
    hint("amdg.memory_counter_wait", "line", "Waits until at most so many accesses are unfinished."),
    hint("rocdl.s.setprio", "line", "Sets the warp's priority."),
    hint("rocdl.s.waitcnt", "line", "Waits until at most so many accesses are unfinished."),
    hint("rocdl.sched.barrier", "line", "Keeps the scheduler from moving instructions across."),
    hint("rocdl.sched.group.barrier", "line", "Asks the scheduler for so many instructions of a kind in a row."),
    hint("rocdl.iglp.opt", "line", "Names a way to interleave a loop's instructions."),
    hint("llvm.fence", "line", "Orders a thread's accesses round a barrier."),
];

const fn hint(name: &'static str, form: &'static str, summary: &'static str) -> OpSyntax {
    OpSyntax {
        meaning: Meaning::Hint,
        ..attributed(name, form, summary)
    }
}

/// Ops that Triton has only for clusters of programs.
pub(super) fn is_for_clusters(name: &str) -> bool {
    name.contains("cluster") || name.starts_with("ttng.clc_") || name == "ttng.async_shared_store"
}
