//! The instructions that the back end emits, with each family's spelling.

use super::chip::Family;
use crate::ir::{AtomicOp, FloatPredicate, IntPredicate};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Memory {
    Global,
    Shared,
    Scratch,
}

/// What the passes need to know of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Scalar,
    Vector,
    Transcendental,
    /// Reads one lane of a vector register.
    ReadLane,
    /// MFMA or WMMA. The immediate indexes the function's matrix forms.
    Matrix,
    /// Moves data between lanes through the shared-memory unit, without touching memory.
    Crossbar,
    ScalarLoad,
    Load(Memory),
    /// From global memory straight to shared memory, where the lanes' bytes follow one another from the address in M0.
    LoadToShared,
    /// Closes a group of those, and prints as nothing.
    CopyCommit,
    /// Waits until at most as many groups as the immediate says are unfinished. Prints only as that wait.
    CopyWait,
    Store(Memory),
    Atomic(Memory),
    Barrier,
    /// Waits for every access so far. Prints only as those waits.
    Fence,
    /// Stays in its place, and touches no register.
    Control,
    /// For these three the immediate is the label's number.
    Label,
    Jump,
    Branch,
    /// Defines the registers that the hardware fills. Prints as nothing.
    Entry,
    /// Between any two register files, or of a constant into every word. Expanded after allocation.
    Copy,
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Opcode {
    pub kind: Kind,
    /// Has a 32-bit encoding, the only kind that takes a literal on CDNA: as its first source, the second being a
    /// vector register.
    pub short: bool,
    pub commutative: bool,
    names: [&'static str; 3],
}

pub(super) type Op = &'static Opcode;

impl Opcode {
    pub(super) fn name(&self, family: Family) -> &'static str {
        self.names[family as usize]
    }

    const fn rdna(self, name: &'static str) -> Self {
        Self {
            names: [self.names[0], name, name],
            ..self
        }
    }

    const fn rdna4(self, name: &'static str) -> Self {
        Self {
            names: [self.names[0], self.names[1], name],
            ..self
        }
    }

    const fn commutative(self) -> Self {
        Self {
            commutative: true,
            ..self
        }
    }
}

const fn op(kind: Kind, name: &'static str) -> Opcode {
    Opcode {
        kind,
        short: false,
        commutative: false,
        names: [name; 3],
    }
}

const fn scalar(name: &'static str) -> Opcode {
    op(Kind::Scalar, name)
}

const fn long(name: &'static str) -> Opcode {
    op(Kind::Vector, name)
}

const fn short(name: &'static str) -> Opcode {
    Opcode {
        short: true,
        ..long(name)
    }
}

const fn transcendental(name: &'static str) -> Opcode {
    Opcode {
        kind: Kind::Transcendental,
        ..short(name)
    }
}

/// Declares single instructions, and arrays of related ones.
macro_rules! opcodes {
    () => {};
    ($(#[$doc:meta])* $name:ident = [$($opcode:expr),+ $(,)?]; $($rest:tt)*) => {
        $(#[$doc])* pub(super) const $name: &[Opcode] = &[$($opcode),+];
        opcodes!($($rest)*);
    };
    ($($(#[$doc:meta])* $name:ident: $opcode:expr;)+) => {
        $($(#[$doc])* pub(super) const $name: Op = &$opcode;)+
    };
}

opcodes! {
    ENTRY: op(Kind::Entry, "");
    COPY: op(Kind::Copy, "");
    LABEL: op(Kind::Label, "");
    FENCE: op(Kind::Fence, "");
    COPY_COMMIT: op(Kind::CopyCommit, "");
    COPY_WAIT: op(Kind::CopyWait, "");
    /// The scheduler moves nothing across it. Prints as nothing.
    SCHEDULE_BARRIER: op(Kind::Control, "sched_barrier");
    S_SETPRIO: op(Kind::Control, "s_setprio");
    MATRIX: op(Kind::Matrix, "");
    /// The suffix is the whole instruction.
    VERBATIM: op(Kind::Control, "");
    S_BRANCH: op(Kind::Jump, "s_branch");
    S_CBRANCH_SCC0: op(Kind::Branch, "s_cbranch_scc0");
    S_CBRANCH_SCC1: op(Kind::Branch, "s_cbranch_scc1");
    S_BARRIER: op(Kind::Barrier, "s_barrier").rdna4("s_barrier_signal -1");
    /// Gains what must follow it when it is expanded.
    S_TRAP: op(Kind::Control, "s_trap 2");
    S_NOP: op(Kind::Control, "s_nop");
    V_NOP: long("v_nop");
    /// Before RDNA 4. The operands are the counts of global and of shared accesses that may stay unfinished.
    S_WAITCNT: op(Kind::Control, "s_waitcnt");
    S_WAIT_LOADCNT: op(Kind::Control, "s_wait_loadcnt");
    S_WAIT_STORECNT: op(Kind::Control, "s_waitcnt_vscnt null,").rdna4("s_wait_storecnt");
    S_WAIT_DSCNT: op(Kind::Control, "s_wait_dscnt");
    S_WAIT_KMCNT: op(Kind::Control, "s_wait_kmcnt");
    S_WAIT_ALU: op(Kind::Control, "s_waitcnt_depctr").rdna4("s_wait_alu");

    S_ADD_I32: scalar("s_add_i32").rdna4("s_add_co_i32");
    S_SUB_I32: scalar("s_sub_i32").rdna4("s_sub_co_i32");
    S_ADD_U32: scalar("s_add_u32").rdna4("s_add_co_u32");
    S_SUB_U32: scalar("s_sub_u32").rdna4("s_sub_co_u32");
    S_ADDC_U32: scalar("s_addc_u32").rdna4("s_add_co_ci_u32");
    S_SUBB_U32: scalar("s_subb_u32").rdna4("s_sub_co_ci_u32");
    S_MUL_I32: scalar("s_mul_i32");
    S_MUL_HI_U32: scalar("s_mul_hi_u32");
    S_MUL_HI_I32: scalar("s_mul_hi_i32");
    S_MIN_I32: scalar("s_min_i32");
    S_MIN_U32: scalar("s_min_u32");
    S_MAX_I32: scalar("s_max_i32");
    S_MAX_U32: scalar("s_max_u32");
    S_BFE_U32: scalar("s_bfe_u32");
    S_BFE_I32: scalar("s_bfe_i32");
    S_CLZ: scalar("s_flbit_i32_b32").rdna("s_clz_i32_u32");
    S_BCNT: scalar("s_bcnt1_i32_b32");
    S_BREV: scalar("s_brev_b32");

    V_ADD_U32: short("v_add_u32").rdna("v_add_nc_u32").commutative();
    V_SUB_U32: short("v_sub_u32").rdna("v_sub_nc_u32");
    V_ADD_CO_U32: long("v_add_co_u32");
    V_SUB_CO_U32: long("v_sub_co_u32");
    V_ADDC_CO_U32: long("v_addc_co_u32").rdna("v_add_co_ci_u32");
    V_SUBB_CO_U32: long("v_subb_co_u32").rdna("v_sub_co_ci_u32");
    V_ADD3_U32: long("v_add3_u32");
    V_LSHL_ADD_U32: long("v_lshl_add_u32");
    V_LSHL_ADD_U64: long("v_lshl_add_u64");
    V_LSHL_OR_B32: long("v_lshl_or_b32");
    V_AND_OR_B32: long("v_and_or_b32");
    V_MUL_LO_U32: long("v_mul_lo_u32");
    V_MUL_U32_U24: short("v_mul_u32_u24").commutative();
    V_MAD_I32_I24: long("v_mad_i32_i24");
    V_MUL_HI_U32: long("v_mul_hi_u32");
    V_MUL_HI_I32: long("v_mul_hi_i32");
    V_MAD_U64_U32: long("v_mad_u64_u32").rdna4("v_mad_co_u64_u32");
    V_MAD_I64_I32: long("v_mad_i64_i32").rdna4("v_mad_co_i64_i32");
    V_AND_B32: short("v_and_b32").commutative();
    V_OR_B32: short("v_or_b32").commutative();
    V_XOR_B32: short("v_xor_b32").commutative();
    V_MIN_I32: short("v_min_i32").commutative();
    V_MIN_U32: short("v_min_u32").commutative();
    V_MAX_I32: short("v_max_i32").commutative();
    V_MAX_U32: short("v_max_u32").commutative();
    V_BFE_U32: long("v_bfe_u32");
    V_BFE_I32: long("v_bfe_i32");
    V_CLZ: short("v_ffbh_u32").rdna("v_clz_i32_u32");
    V_BCNT: long("v_bcnt_u32_b32");
    V_BREV: short("v_bfrev_b32");
    V_PERM_B32: long("v_perm_b32");
    V_CNDMASK_B32: long("v_cndmask_b32");

    V_MIN3_F32: long("v_min3_f32").rdna4("v_min3_num_f32");
    V_MAX3_F32: long("v_max3_f32").rdna4("v_max3_num_f32");
    V_PK_ADD_F32: long("v_pk_add_f32");
    V_PK_MUL_F32: long("v_pk_mul_f32");
    V_PK_FMA_F32: long("v_pk_fma_f32");
    V_SUB_F32: short("v_sub_f32");
    V_LDEXP_F64: long("v_ldexp_f64");
    V_EXP_F32: transcendental("v_exp_f32");
    V_LOG_F32: transcendental("v_log_f32");
    V_SQRT_F32: transcendental("v_sqrt_f32");
    V_CVT_F32_F64: short("v_cvt_f32_f64");
    V_CVT_F64_F32: short("v_cvt_f64_f32");
    // For CDNA alone. On RDNA, LLVM 24 wants their 16-bit operand written as `v0.l`, which older releases refuse.
    V_CVT_F32_F16: long("v_cvt_f32_f16");
    V_CVT_F16_F32: long("v_cvt_f16_f32");
    // What RDNA converts with instead: multiply-adds that read, or write, either half of a register as an f16.
    V_FMA_MIX_F32: long("v_fma_mix_f32");
    V_FMA_MIXLO_F16: long("v_fma_mixlo_f16");
    V_FMA_MIXHI_F16: long("v_fma_mixhi_f16");
    V_CVT_F32_F16_SDWA: long("v_cvt_f32_f16_sdwa");
    V_CVT_F32_FP8: long("v_cvt_f32_fp8_sdwa").rdna("v_cvt_f32_fp8_e64");
    V_CVT_F32_BF8: long("v_cvt_f32_bf8_sdwa").rdna("v_cvt_f32_bf8_e64");
    V_CVT_PK_F16_F32: long("v_cvt_pk_f16_f32");
    V_CVT_PK_BF16_F32: long("v_cvt_pk_bf16_f32");
    V_CVT_PK_FP8_F32: long("v_cvt_pk_fp8_f32");
    V_CVT_PK_BF8_F32: long("v_cvt_pk_bf8_f32");
    V_PACK_B32_F16: long("v_pack_b32_f16");

    V_READFIRSTLANE: op(Kind::ReadLane, "v_readfirstlane_b32");
    V_READLANE: op(Kind::ReadLane, "v_readlane_b32");
    V_WRITELANE: long("v_writelane_b32");
    V_ACCVGPR_READ: long("v_accvgpr_read_b32");
    V_ACCVGPR_WRITE: long("v_accvgpr_write_b32");
    V_ACCVGPR_MOV: long("v_accvgpr_mov_b32");
    DS_SWIZZLE: op(Kind::Crossbar, "ds_swizzle_b32");
    DS_BPERMUTE: op(Kind::Crossbar, "ds_bpermute_b32");
    DS_ADD_U32: op(Kind::Atomic(Memory::Shared), "ds_add_u32");
    DS_ADD_RTN_U32: op(Kind::Atomic(Memory::Shared), "ds_add_rtn_u32");
}

// Each of these has its 32-bit form and then its 64-bit form.
opcodes! {
    S_MOV = [scalar("s_mov_b32"), scalar("s_mov_b64")];
    S_NOT = [scalar("s_not_b32"), scalar("s_not_b64")];
    S_AND = [scalar("s_and_b32"), scalar("s_and_b64")];
    S_OR = [scalar("s_or_b32"), scalar("s_or_b64")];
    S_XOR = [scalar("s_xor_b32"), scalar("s_xor_b64")];
    S_LSHL = [scalar("s_lshl_b32"), scalar("s_lshl_b64")];
    S_LSHR = [scalar("s_lshr_b32"), scalar("s_lshr_b64")];
    S_ASHR = [scalar("s_ashr_i32"), scalar("s_ashr_i64")];
    S_CSELECT = [scalar("s_cselect_b32"), scalar("s_cselect_b64")];
    S_CMP_LG = [scalar("s_cmp_lg_u32"), scalar("s_cmp_lg_u64")];
    V_MOV = [short("v_mov_b32"), short("v_mov_b64")];
    V_LSHLREV = [short("v_lshlrev_b32"), long("v_lshlrev_b64")];
    V_LSHRREV = [short("v_lshrrev_b32"), long("v_lshrrev_b64")];
    V_ASHRREV = [short("v_ashrrev_i32"), long("v_ashrrev_i64")];
    V_ADD_F = [short("v_add_f32").commutative(), long("v_add_f64")];
    V_MUL_F = [short("v_mul_f32").commutative(), long("v_mul_f64")];
    V_FMA_F = [long("v_fma_f32"), long("v_fma_f64")];
    V_MIN_F = [short("v_min_f32").rdna4("v_min_num_f32").commutative(), long("v_min_f64").rdna4("v_min_num_f64")];
    V_MAX_F = [short("v_max_f32").rdna4("v_max_num_f32").commutative(), long("v_max_f64").rdna4("v_max_num_f64")];
    V_FLOOR_F = [short("v_floor_f32"), short("v_floor_f64")];
    V_CEIL_F = [short("v_ceil_f32"), short("v_ceil_f64")];
    V_TRUNC_F = [short("v_trunc_f32"), short("v_trunc_f64")];
    V_RNDNE_F = [short("v_rndne_f32"), short("v_rndne_f64")];
    V_RCP_F = [transcendental("v_rcp_f32"), transcendental("v_rcp_f64")];
    V_RSQ_F = [transcendental("v_rsq_f32"), transcendental("v_rsq_f64")];
    V_DIV_SCALE_F = [long("v_div_scale_f32"), long("v_div_scale_f64")];
    V_DIV_FMAS_F = [long("v_div_fmas_f32"), long("v_div_fmas_f64")];
    V_DIV_FIXUP_F = [long("v_div_fixup_f32"), long("v_div_fixup_f64")];
    V_CMP_CLASS_F = [long("v_cmp_class_f32"), long("v_cmp_class_f64")];
    V_CVT_F_I32 = [short("v_cvt_f32_i32"), short("v_cvt_f64_i32")];
    V_CVT_F_U32 = [short("v_cvt_f32_u32"), short("v_cvt_f64_u32")];
    V_CVT_I32_F = [short("v_cvt_i32_f32"), short("v_cvt_i32_f64")];
    V_CVT_U32_F = [short("v_cvt_u32_f32"), short("v_cvt_u32_f64")];
}

const fn load(memory: Memory, cdna: &'static str, rdna: &'static str) -> Opcode {
    op(Kind::Load(memory), cdna).rdna(rdna)
}

const fn store(memory: Memory, cdna: &'static str, rdna: &'static str) -> Opcode {
    op(Kind::Store(memory), cdna).rdna(rdna)
}

opcodes! {
    /// For one, two and four words; so are the next two.
    S_LOAD = [
        op(Kind::ScalarLoad, "s_load_dword").rdna("s_load_b32"),
        op(Kind::ScalarLoad, "s_load_dwordx2").rdna("s_load_b64"),
        op(Kind::ScalarLoad, "s_load_dwordx4").rdna("s_load_b128"),
    ];
    SCRATCH_LOAD = [
        load(Memory::Scratch, "scratch_load_dword", "scratch_load_b32"),
        load(Memory::Scratch, "scratch_load_dwordx2", "scratch_load_b64"),
        load(Memory::Scratch, "scratch_load_dwordx4", "scratch_load_b128"),
    ];
    SCRATCH_STORE = [
        store(Memory::Scratch, "scratch_store_dword", "scratch_store_b32"),
        store(Memory::Scratch, "scratch_store_dwordx2", "scratch_store_b64"),
        store(Memory::Scratch, "scratch_store_dwordx4", "scratch_store_b128"),
    ];
    /// For 1, 2, 4, 8 and 16 bytes; so are the next five.
    GLOBAL_LOAD = [
        load(Memory::Global, "global_load_ubyte", "global_load_u8"),
        load(Memory::Global, "global_load_ushort", "global_load_u16"),
        load(Memory::Global, "global_load_dword", "global_load_b32"),
        load(Memory::Global, "global_load_dwordx2", "global_load_b64"),
        load(Memory::Global, "global_load_dwordx4", "global_load_b128"),
    ];
    GLOBAL_STORE = [
        store(Memory::Global, "global_store_byte", "global_store_b8"),
        store(Memory::Global, "global_store_short", "global_store_b16"),
        store(Memory::Global, "global_store_dword", "global_store_b32"),
        store(Memory::Global, "global_store_dwordx2", "global_store_b64"),
        store(Memory::Global, "global_store_dwordx4", "global_store_b128"),
    ];
    BUFFER_LOAD = [
        load(Memory::Global, "buffer_load_ubyte", "buffer_load_u8"),
        load(Memory::Global, "buffer_load_ushort", "buffer_load_u16"),
        load(Memory::Global, "buffer_load_dword", "buffer_load_b32"),
        load(Memory::Global, "buffer_load_dwordx2", "buffer_load_b64"),
        load(Memory::Global, "buffer_load_dwordx4", "buffer_load_b128"),
    ];
    BUFFER_STORE = [
        store(Memory::Global, "buffer_store_byte", "buffer_store_b8"),
        store(Memory::Global, "buffer_store_short", "buffer_store_b16"),
        store(Memory::Global, "buffer_store_dword", "buffer_store_b32"),
        store(Memory::Global, "buffer_store_dwordx2", "buffer_store_b64"),
        store(Memory::Global, "buffer_store_dwordx4", "buffer_store_b128"),
    ];
    DS_READ = [
        load(Memory::Shared, "ds_read_u8", "ds_load_u8"),
        load(Memory::Shared, "ds_read_u16", "ds_load_u16"),
        load(Memory::Shared, "ds_read_b32", "ds_load_b32"),
        load(Memory::Shared, "ds_read_b64", "ds_load_b64"),
        load(Memory::Shared, "ds_read_b128", "ds_load_b128"),
    ];
    DS_WRITE = [
        store(Memory::Shared, "ds_write_b8", "ds_store_b8"),
        store(Memory::Shared, "ds_write_b16", "ds_store_b16"),
        store(Memory::Shared, "ds_write_b32", "ds_store_b32"),
        store(Memory::Shared, "ds_write_b64", "ds_store_b64"),
        store(Memory::Shared, "ds_write_b128", "ds_store_b128"),
    ];
    /// For 4 and 16 bytes; so is the next, which also takes the modifier `lds`.
    GLOBAL_LOAD_LDS = [
        op(Kind::LoadToShared, "global_load_lds_dword"),
        op(Kind::LoadToShared, "global_load_lds_dwordx4"),
    ];
    BUFFER_LOAD_LDS = [
        op(Kind::LoadToShared, "buffer_load_dword"),
        op(Kind::LoadToShared, "buffer_load_dwordx4"),
    ];
    /// For elements of one byte, and of two.
    DS_READ_TRANSPOSED = [
        op(Kind::Load(Memory::Shared), "ds_read_b64_tr_b8"),
        op(Kind::Load(Memory::Shared), "ds_read_b64_tr_b16"),
    ];
}

/// The 32-bit and 64-bit forms of a global atomic, and then those of the buffer atomic. No operation means a compare-and-swap.
pub(super) fn global_atomic(operation: Option<AtomicOp>) -> &'static [Opcode] {
    macro_rules! forms {
        ($cdna:literal, $wide:literal, $rdna:literal) => {
            forms!(
                $cdna,
                concat!($cdna, $wide),
                concat!($rdna, "32"),
                concat!($rdna, "64")
            )
        };
        ($cdna:expr, $cdna_wide:expr, $rdna:expr, $rdna_wide:expr) => {
            const {
                let kind = Kind::Atomic(Memory::Global);
                &[
                    op(kind, concat!("global_atomic_", $cdna)).rdna(concat!("global_atomic_", $rdna)),
                    op(kind, concat!("global_atomic_", $cdna_wide)).rdna(concat!("global_atomic_", $rdna_wide)),
                    op(kind, concat!("buffer_atomic_", $cdna)).rdna(concat!("buffer_atomic_", $rdna)),
                    op(kind, concat!("buffer_atomic_", $cdna_wide)).rdna(concat!("buffer_atomic_", $rdna_wide)),
                ]
            }
        };
    }
    match operation {
        None => forms!("cmpswap", "_x2", "cmpswap_b"),
        Some(AtomicOp::And) => forms!("and", "_x2", "and_b"),
        Some(AtomicOp::Or) => forms!("or", "_x2", "or_b"),
        Some(AtomicOp::Xor) => forms!("xor", "_x2", "xor_b"),
        Some(AtomicOp::Add) => forms!("add", "_x2", "add_u"),
        Some(AtomicOp::Max) => forms!("smax", "_x2", "max_i"),
        Some(AtomicOp::Min) => forms!("smin", "_x2", "min_i"),
        Some(AtomicOp::UMax) => forms!("umax", "_x2", "max_u"),
        Some(AtomicOp::UMin) => forms!("umin", "_x2", "min_u"),
        Some(AtomicOp::Exchange) => forms!("swap", "_x2", "swap_b"),
        Some(AtomicOp::FAdd) => forms!("add_f32", "add_f64", "add_f32", "add_f64"),
    }
}

/// The vector comparisons of 32 and of 64 bits, and the scalar one of 32.
pub(super) fn compare_int(predicate: IntPredicate) -> &'static [Opcode] {
    macro_rules! forms {
        ($vector:literal, $scalar:literal) => {
            const {
                &[
                    long(concat!("v_cmp_", $vector, "32")),
                    long(concat!("v_cmp_", $vector, "64")),
                    scalar(concat!("s_cmp_", $scalar, "32")),
                ]
            }
        };
    }
    match predicate {
        IntPredicate::Eq => forms!("eq_u", "eq_u"),
        IntPredicate::Ne => forms!("ne_u", "lg_u"),
        IntPredicate::Slt => forms!("lt_i", "lt_i"),
        IntPredicate::Sle => forms!("le_i", "le_i"),
        IntPredicate::Sgt => forms!("gt_i", "gt_i"),
        IntPredicate::Sge => forms!("ge_i", "ge_i"),
        IntPredicate::Ult => forms!("lt_u", "lt_u"),
        IntPredicate::Ule => forms!("le_u", "le_u"),
        IntPredicate::Ugt => forms!("gt_u", "gt_u"),
        IntPredicate::Uge => forms!("ge_u", "ge_u"),
    }
}

/// The comparisons of f32 and of f64.
pub(super) fn compare_float(predicate: FloatPredicate) -> &'static [Opcode] {
    macro_rules! forms {
        ($name:literal) => {
            const {
                &[
                    long(concat!("v_cmp_", $name, "_f32")),
                    long(concat!("v_cmp_", $name, "_f64")),
                ]
            }
        };
    }
    match predicate {
        FloatPredicate::Oeq => forms!("eq"),
        FloatPredicate::Ogt => forms!("gt"),
        FloatPredicate::Oge => forms!("ge"),
        FloatPredicate::Olt => forms!("lt"),
        FloatPredicate::Ole => forms!("le"),
        FloatPredicate::One => forms!("lg"),
        FloatPredicate::Ord => forms!("o"),
        FloatPredicate::Ueq => forms!("nlg"),
        FloatPredicate::Ugt => forms!("nle"),
        FloatPredicate::Uge => forms!("nlt"),
        FloatPredicate::Ult => forms!("nge"),
        FloatPredicate::Ule => forms!("ngt"),
        FloatPredicate::Une => forms!("neq"),
        FloatPredicate::Uno => forms!("u"),
        FloatPredicate::False | FloatPredicate::True => unreachable!("lowering folds the constant predicates"),
    }
}
