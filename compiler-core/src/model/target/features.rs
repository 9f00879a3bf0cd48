//! What only some GPUs can do. Each GPU's row lists its own.

/// An ability that code generation asks about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Feature {
    /// Copies from global to shared memory that pass through no register: `cp.async`.
    AsyncCopy,
    /// Loads four bytes a lane from global straight into shared memory, where each lane's follow those of the one before.
    DirectLoad,
    /// The same with 16 bytes.
    WideDirectLoad,
    /// Reads eight bytes a lane from shared memory, and transposes their elements among 16 lanes: `ds_read_b64_tr`.
    TransposingLoad,
    /// Loads a matrix instruction's fragments from shared memory: `ldmatrix`.
    MatrixLoad,
    /// Stores them: `stmatrix`.
    MatrixStore,
    /// Barriers in shared memory, which count arrivals in phases.
    Mbarrier,
    /// The tensor memory accelerator, with mbarriers that count its bytes, and `elect.sync`.
    Tma,
    /// TMA can load four rows by index.
    TmaGather,
    /// And store them.
    TmaScatter,
    /// Tensor memory, and the tcgen05 instructions that use it.
    TensorMemory,
    /// Lets warpgroups trade registers: `setmaxnreg`.
    RegisterReallocation,
    /// Adds, subtracts and multiplies two f16s in one register.
    F16PairArithmetic,
    /// The same for two bf16s.
    Bf16PairArithmetic,
    /// Adds and multiplies two f32s in a pair of registers.
    F32PairArithmetic,
    /// Takes the minimum or the maximum of two 16-bit floats in one register.
    PairExtremes,
    /// Rounds f32 to bf16.
    Bf16Conversion,
    /// Adds f16s to global memory atomically, one or two at a time.
    F16Atomics,
    /// The same for bf16.
    Bf16Atomics,
    /// The same for f32, keeping subnormals. gfx90a's instruction flushes them, whatever the kernel's mode.
    F32Atomics,
    F64Atomics,
    /// Adds up to 16 bytes of floats with one atomic.
    VectorAtomics,
}
