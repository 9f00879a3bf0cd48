//! What the back end must know of each AMD GPU.

use std::ops::Range;

use crate::target::Target;

/// The scalar registers that every target lets a wave use freely.
pub(super) const SCALAR_REGISTERS: u32 = 102;

/// The vector registers that an instruction can name. CDNA gives the rest of its file as accumulation registers.
const VECTOR_REGISTERS: u32 = 256;

/// The instruction set, which decides spelling, encoding limits and the kinds of hazard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Cdna,
    Rdna3,
    Rdna4,
}

/// Cache control. Arrays are indexed by scope: the program, the GPU, the system.
pub(super) struct Caches {
    /// Modifiers of a load, and of a store, that other processors must be able to observe.
    pub coherent: [&'static str; 2],
    /// The same for data that will not be used again.
    pub streaming: [&'static str; 2],
    /// Modifiers of an atomic whose result is unused, and of one that returns it.
    pub atomic: [[&'static str; 2]; 3],
    /// Instructions that make earlier stores visible.
    pub release: [&'static [&'static str]; 3],
    /// Instructions that discard stale lines.
    pub acquire: [&'static [&'static str]; 3],
}

pub(super) struct Chip {
    pub target: Target,
    pub family: Family,
    /// Has 64-bit moves and additions in one instruction, and forwards results in ways that need more no-ops.
    pub cdna3: bool,
    /// Rounds two f32s to 16 bits in one instruction, and delivers matrix results one state later.
    pub cdna4: bool,
    /// Whether the hardware points `flat_scratch` at a wave's scratch memory, and needs no base register for it.
    pub sets_up_scratch: bool,
    /// Whether a 64-bit shift misreads an amount that is in the last register of a block of eight.
    pub shift_erratum: bool,
    /// Whether a 64-bit multiply-add may not write a register that it reads.
    pub mad_erratum: bool,
    /// Whether `s_trap` may do nothing, as it does while the driver runs waves with the privilege of a trap handler.
    pub trap_erratum: bool,
    /// Whether a store at system scope must wait for all earlier accesses, except those to shared memory.
    pub coherent_store_erratum: bool,
    /// What a global or scratch access can add to its address.
    pub offsets: Range<i32>,
    /// The last word of a buffer resource over plain bytes: any format, so that it is bound, and a raw range check.
    pub buffer_flags: u32,
    /// The most scratch memory that a thread can have.
    pub scratch_limit: u32,
    pub caches: Caches,
}

const GFX942: Chip = Chip {
    target: Target::Gfx942,
    family: Family::Cdna,
    cdna3: true,
    cdna4: false,
    sets_up_scratch: true,
    shift_erratum: false,
    mad_erratum: false,
    trap_erratum: false,
    coherent_store_erratum: false,
    offsets: -4096..4096,
    buffer_flags: 0x0002_7000,
    scratch_limit: 131_056,
    caches: Caches {
        coherent: ["sc0 sc1", "sc0 sc1"],
        streaming: ["nt", "nt"],
        atomic: [["", "sc0"], ["", "sc0"], ["sc1", "sc0 sc1"]],
        release: [&[], &["buffer_wbl2 sc1"], &["buffer_wbl2 sc0 sc1"]],
        acquire: [&[], &["buffer_inv sc1"], &["buffer_inv sc0 sc1"]],
    },
};

// RDNA kernels run in CU mode: a program's waves share one first-level cache, as they do on CDNA.
const GFX1100: Chip = Chip {
    target: Target::Gfx1100,
    family: Family::Rdna3,
    cdna3: false,
    mad_erratum: true,
    trap_erratum: true,
    buffer_flags: 0x3102_7000,
    scratch_limit: 262_136,
    caches: Caches {
        coherent: ["glc dlc", "dlc"],
        streaming: ["slc dlc", "glc slc dlc"],
        atomic: [["", "glc"]; 3],
        release: [&[]; 3],
        acquire: [
            &[],
            &["buffer_gl1_inv", "buffer_gl0_inv"],
            &["buffer_gl1_inv", "buffer_gl0_inv"],
        ],
    },
    ..GFX942
};

static CHIPS: [Chip; 5] = [
    Chip {
        target: Target::Gfx90a,
        cdna3: false,
        sets_up_scratch: false,
        shift_erratum: true,
        caches: Caches {
            coherent: ["glc", ""],
            streaming: ["glc slc", "glc slc"],
            atomic: [["", "glc"]; 3],
            release: [&[], &[], &["buffer_wbl2"]],
            acquire: [&[], &["buffer_wbinvl1_vol"], &["buffer_invl2", "buffer_wbinvl1_vol"]],
        },
        ..GFX942
    },
    GFX942,
    Chip {
        target: Target::Gfx950,
        cdna4: true,
        ..GFX942
    },
    GFX1100,
    Chip {
        target: Target::Gfx1201,
        family: Family::Rdna4,
        mad_erratum: false,
        trap_erratum: false,
        coherent_store_erratum: true,
        offsets: -(1 << 23)..1 << 23,
        caches: Caches {
            coherent: ["scope:SCOPE_SYS", "scope:SCOPE_SYS"],
            streaming: ["th:TH_LOAD_NT", "th:TH_STORE_NT"],
            atomic: [
                ["", "th:TH_ATOMIC_RETURN"],
                ["scope:SCOPE_DEV", "th:TH_ATOMIC_RETURN scope:SCOPE_DEV"],
                ["scope:SCOPE_SYS", "th:TH_ATOMIC_RETURN scope:SCOPE_SYS"],
            ],
            release: [&[], &[], &["global_wb scope:SCOPE_SYS"]],
            acquire: [&[], &["global_inv scope:SCOPE_DEV"], &["global_inv scope:SCOPE_SYS"]],
        },
        ..GFX1100
    },
];

impl Chip {
    pub(super) fn of(target: Target) -> &'static Self {
        CHIPS
            .iter()
            .find(|chip| chip.target == target)
            .expect("every AMD target has a row")
    }

    pub(super) fn is_cdna(&self) -> bool {
        self.family == Family::Cdna
    }

    /// The scalar registers that hold a bit for each lane.
    pub(super) fn mask_words(&self) -> u8 {
        if self.is_cdna() { 2 } else { 1 }
    }
}

/// How many of a thread's `limit` of registers are vector registers, and how many are accumulation registers.
pub(super) fn vector_budget(limit: u32) -> (u32, u32) {
    (limit.min(VECTOR_REGISTERS), limit.saturating_sub(VECTOR_REGISTERS))
}
