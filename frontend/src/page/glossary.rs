//! What PTX and AMDGCN instructions mean, and which kind of work each is.

/// The kinds that the instruction mix counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Matrix,
    Fp64,
    Arithmetic,
    Global,
    Shared,
    Spill,
    Move,
    Wait,
    Control,
}

use Kind::{Arithmetic, Control, Fp64, Global, Matrix, Move, Shared, Spill, Wait};

impl Kind {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Matrix => "matrix",
            Fp64 => "FP64",
            Arithmetic => "arithmetic",
            Global => "global memory",
            Shared => "shared memory",
            Spill => "scratch memory",
            Move => "move",
            Wait => "wait",
            Control => "control",
        }
    }
}

/// Prefixes of mnemonics. The longest that matches wins.
#[rustfmt::skip]
const ENTRIES: &[(&str, Kind, &str)] = &[
    ("wgmma.mma_async", Matrix, "Four warps multiply matrices together, asynchronously. B is read from shared memory, and A from there or from registers."),
    ("wgmma.fence", Wait, "Orders earlier register writes before the wgmma instructions that follow."),
    ("wgmma.commit_group", Wait, "Closes a group of wgmma instructions, so that it can be waited for."),
    ("wgmma.wait_group", Wait, "Waits until at most this many groups of wgmma instructions are unfinished."),
    ("mma", Matrix, "One warp computes D = A × B + C, with each matrix spread over its lanes' registers."),
    ("ldmatrix", Shared, "A warp loads 8×8 blocks from shared memory straight into the layout that mma wants."),
    ("stmatrix", Shared, "A warp stores 8×8 blocks from mma's layout into shared memory."),
    ("cp.async", Global, "Starts a copy from global to shared memory that passes through no register."),
    ("cp.async.commit_group", Wait, "Closes a group of asynchronous copies, so that it can be waited for."),
    ("cp.async.wait", Wait, "Waits for this thread's asynchronous copies, leaving at most the given number of groups."),
    ("ld.", Global, "Loads from global memory. v2 and v4 load that many words at once."),
    ("st.", Global, "Stores to global memory. v2 and v4 store that many words at once."),
    ("ld.shared", Shared, "Loads from the block's shared memory."),
    ("st.shared", Shared, "Stores to the block's shared memory."),
    ("ld.local", Spill, "Loads from the thread's private memory."),
    ("st.local", Spill, "Stores to the thread's private memory."),
    ("ld.param", Move, "Reads a kernel argument."),
    ("atom", Global, "Updates memory atomically, and returns the old value."),
    ("red.", Global, "Updates memory atomically, and returns nothing."),
    ("redux", Arithmetic, "Reduces an integer across the lanes of a warp."),
    ("vote", Arithmetic, "Combines a predicate across the lanes of a warp."),
    ("shfl", Move, "Reads a register of another lane of the warp."),
    ("bar", Wait, "Waits until the block's threads have all arrived."),
    ("bar.warp", Wait, "Waits until the named lanes of this warp have all arrived."),
    ("mbarrier", Wait, "Works on a barrier in shared memory that counts arrivals and bytes."),
    ("fence", Wait, "Orders this thread's memory accesses."),
    ("membar", Wait, "Orders this thread's memory accesses."),
    ("bra", Control, "Jumps to a label, if its predicate holds."),
    ("call", Control, "Calls a function."),
    ("ret", Control, "Ends the thread."),
    ("trap", Control, "Stops the kernel with an error."),
    ("mov", Move, "Copies a value, or packs or unpacks the parts of a register."),
    ("prmt", Move, "Picks four bytes out of two registers."),
    ("cvta", Move, "Converts an address between the generic space and a named one."),
    ("cvt", Arithmetic, "Converts from the last type named to the one before it."),
    ("setp", Arithmetic, "Compares two values, and sets a predicate."),
    ("selp", Arithmetic, "Picks one of two values by a predicate."),
    ("fma", Arithmetic, "a × b + c, rounded once."),
    ("mad", Arithmetic, "a × b + c."),
    ("add", Arithmetic, "Adds."), ("sub", Arithmetic, "Subtracts."), ("mul", Arithmetic, "Multiplies."),
    ("div", Arithmetic, "Divides. It expands to several machine instructions."),
    ("rem", Arithmetic, "The remainder of a division."),
    ("min", Arithmetic, "The lesser value."), ("max", Arithmetic, "The greater value."),
    ("abs", Arithmetic, "The absolute value."), ("neg", Arithmetic, "Negates."),
    ("and", Arithmetic, "Bitwise and."), ("or", Arithmetic, "Bitwise or."),
    ("xor", Arithmetic, "Bitwise exclusive or."), ("not", Arithmetic, "Inverts every bit."),
    ("shl", Arithmetic, "Shifts left."), ("shr", Arithmetic, "Shifts right."),
    ("bfe", Arithmetic, "Extracts a field of bits."), ("bfi", Arithmetic, "Inserts a field of bits."),
    ("ex2", Arithmetic, "Approximates 2 to the power x."), ("lg2", Arithmetic, "Approximates the base-2 logarithm."),
    ("rcp", Arithmetic, "1 / x."), ("sqrt", Arithmetic, "The square root."), ("rsqrt", Arithmetic, "Approximates 1 / √x."),

    ("v_mfma", Matrix, "One wave computes D = A × B + C on the matrix core. The name gives D's type, M×N×K and the inputs' type."),
    ("v_wmma", Matrix, "One wave computes D = A × B + C. The name gives D's type, M×N×K and the inputs' type."),
    ("global_load", Global, "Each lane loads from global memory. The result must be waited for."),
    ("global_store", Global, "Each lane stores to global memory."),
    ("global_atomic", Global, "Each lane updates global memory atomically."),
    ("buffer_load", Global, "Each lane loads at an offset into a buffer. Offsets out of range give zero."),
    ("buffer_store", Global, "Each lane stores at an offset into a buffer. Offsets out of range are ignored."),
    ("global_", Global, "Writes back or invalidates caches, so that other workgroups see memory in order."),
    ("buffer_", Global, "Works on global memory, or on its caches."),
    ("scratch_", Spill, "Moves registers to or from the thread's private memory: a spill."),
    ("ds_read", Shared, "Loads from LDS, the workgroup's shared memory."),
    ("ds_load", Shared, "Loads from LDS, the workgroup's shared memory."),
    ("ds_write", Shared, "Stores to LDS, the workgroup's shared memory."),
    ("ds_store", Shared, "Stores to LDS, the workgroup's shared memory."),
    ("ds_", Shared, "Updates LDS, the workgroup's shared memory, atomically."),
    ("ds_bpermute", Move, "Each lane reads a register of the lane that it names."),
    ("ds_swizzle", Move, "Exchanges a register between lanes in a fixed pattern."),
    ("s_load", Global, "Loads once for the whole wave, into scalar registers. Arguments arrive this way."),
    ("s_wait", Wait, "Waits until at most this many memory operations of each kind are unfinished."),
    ("s_wait_alu", Wait, "Waits for earlier arithmetic whose result the hardware does not track."),
    ("s_waitcnt_depctr", Wait, "Waits for earlier arithmetic whose result the hardware does not track."),
    ("v_nop", Wait, "Idles, to keep apart two instructions that the hardware does not interlock."),
    ("s_nop", Wait, "Idles, to keep apart two instructions that the hardware does not interlock."),
    ("s_barrier", Wait, "A meeting point for all of the workgroup's waves."),
    ("s_branch", Control, "Jumps to a label."),
    ("s_cbranch", Control, "Jumps to a label if the named condition holds."),
    ("s_trap", Control, "Stops the kernel with an error."),
    ("s_endpgm", Control, "Ends the wave."),
    ("s_and_saveexec", Control, "Saves the mask of active lanes, then narrows it."),
    ("s_mov", Move, "Copies a scalar value. Written to exec, it sets which lanes are active."),
    ("s_cmp", Arithmetic, "Compares two scalars, and sets scc."),
    ("s_", Arithmetic, "Scalar arithmetic: done once for the whole wave."),
    ("v_mov", Move, "Copies a value in each lane."),
    ("v_accvgpr", Move, "Moves a value to or from the accumulator registers."),
    ("v_readlane", Move, "Copies one lane's value to a scalar register."),
    ("v_readfirstlane", Move, "Copies the first active lane's value to a scalar register."),
    ("v_writelane", Move, "Copies a scalar into one lane."),
    ("v_perm_", Move, "Picks four bytes out of two registers."),
    ("v_permlane", Move, "Exchanges a register between lanes."),
    ("v_cmp", Arithmetic, "Compares in each lane, giving a mask with a bit for each."),
    ("v_cndmask", Arithmetic, "Each lane picks one of two values by its bit of a mask."),
    ("v_cvt", Arithmetic, "Converts from the last type named to the one before it."),
    ("v_fma", Arithmetic, "a × b + c in each lane, rounded once."),
    ("v_exp", Arithmetic, "Approximates 2 to the power x in each lane."),
    ("v_rcp", Arithmetic, "Approximates 1 / x in each lane."),
    ("v_pk_", Arithmetic, "Works on a pair of packed values in each lane."),
    ("v_", Arithmetic, "Vector arithmetic: done in each active lane."),
];

fn entry(mnemonic: &str) -> Option<&'static (&'static str, Kind, &'static str)> {
    ENTRIES
        .iter()
        .filter(|(prefix, ..)| mnemonic.starts_with(prefix))
        .max_by_key(|(prefix, ..)| prefix.len())
}

pub(crate) fn meaning(mnemonic: &str) -> Option<&'static str> {
    entry(mnemonic).map(|&(.., meaning)| meaning)
}

pub(crate) fn kind(mnemonic: &str) -> Kind {
    match entry(mnemonic).map_or(Arithmetic, |&(_, kind, _)| kind) {
        Arithmetic if mnemonic.contains("f64") => Fp64,
        Global if mnemonic.contains(".shared.") && !mnemonic.starts_with("cp.") => Shared,
        kind => kind,
    }
}

/// The mnemonics on a line of PTX or AMDGCN. Directives, labels, comments and metadata have none.
pub(crate) fn mnemonics(line: &str) -> impl Iterator<Item = &str> {
    let code = if line.trim_start().starts_with(';') {
        ""
    } else {
        line.split("//").next().unwrap_or_default()
    };
    // PTX may put several statements on a line, each ended by a semicolon, which in AMDGCN starts a comment.
    let statements = if code.trim_end().ends_with([';', '}']) {
        usize::MAX
    } else {
        1
    };
    code.split(';').take(statements).filter_map(|statement| {
        let word = statement
            .split_whitespace()
            .find(|word| !word.starts_with(['@', '{']))?;
        (word.starts_with(|c: char| c.is_ascii_lowercase()) && !word.ends_with(':')).then_some(word)
    })
}
