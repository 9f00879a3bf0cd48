//! Passes over the tile IR, from a legalised function to one that lowering can follow op by op.

pub(crate) mod combine;
mod direct_loads;
pub(crate) mod dots;
pub(crate) mod indices;
pub(crate) mod induction;
mod last_dot;
pub(crate) mod layouts;
pub(crate) mod pipeliner;
pub(crate) mod program_order;
pub(crate) mod simplify;
pub(crate) mod softmax;
pub(crate) mod specialize;
pub(crate) mod stage_operands;
pub(crate) mod tensor_memory;
pub(crate) mod tma;
mod trips;

use crate::ir::rewrite;
use crate::{
    AssumedApart, Diagnostic, DotReport, Language, Target, ValueReport, Vendor,
    ir::{BlockId, Function},
    layout::Threads,
};

/// What a pass is given besides the IR.
#[derive(Clone)]
pub(crate) struct Context<'a> {
    pub settings: Settings<'a>,
    pub budget: Budget,
    /// Whether a multiplication and an addition may become one FMA.
    pub fp_fusion: bool,
    pub reports: Reports,
}

/// What is fixed for a whole compilation.
#[derive(Clone, Copy)]
pub(crate) struct Settings<'a> {
    pub source: &'a str,
    pub language: Language,
    pub target: Target,
    pub num_warps: u32,
    pub num_stages: u32,
    pub matrix_instr_size: u32,
    pub k_pack: Option<u32>,
    /// From `ttg.maxnreg` or the pipeliner or, on AMD, from `waves_per_eu`.
    pub max_registers: Option<u32>,
    pub keeps_subnormals: bool,
    pub inspect: bool,
    /// Whether the source already stages its tiles through shared memory. Its loops are then left as they are written.
    pub is_staged: bool,
    /// Whether the source is Triton's own TritonGPU IR, or Gluon, whose every decision is followed.
    pub as_written: bool,
}

/// What passes tell the user. No pass reads it.
#[derive(Clone, Default)]
pub(crate) struct Reports {
    pub diagnostics: Vec<Diagnostic>,
    pub dots: Vec<DotReport>,
    pub values: Vec<ValueReport>,
    pub write_only: Vec<usize>,
    pub assumed_apart: Vec<AssumedApart>,
    /// Whether the limit on registers is the pipeliner's own.
    pub limits_registers: bool,
}

/// How freely shared memory may be spent. It is tightened until the kernel fits.
#[derive(Clone, Copy)]
pub(crate) struct Budget {
    pub most_stages: u32,
    /// Whether to keep every buffer as small and as short-lived as can be, at a cost in time.
    pub frugal: bool,
    /// Whether there is room for the second buffer that a load straight into shared memory needs on AMD.
    pub loads_directly: bool,
    /// Whether loops may get other stages than were asked for, where that suits them better.
    pub may_restage: bool,
    /// If they did, the programs that a core must then have room for.
    pub restaged_for: Option<u32>,
}

/// Runs `pass` once for the program's own warps and once for each partition, with the block that those warps run and
/// with their number in the settings.
fn for_each_group(
    function: &mut Function,
    cx: &mut Context,
    mut pass: impl FnMut(&mut Function, &mut Context, BlockId),
) {
    let ops = function.walk(function.entry());
    let partitions: Vec<_> = ops.into_iter().flat_map(|op| function[op].partitions()).collect();
    let own_warps = cx.settings.num_warps;
    pass(function, cx, function.entry());
    for (partition, region) in partitions {
        cx.settings.num_warps = partition.warps;
        pass(function, cx, region);
    }
    cx.settings.num_warps = own_warps;
}

impl Settings<'_> {
    /// The most registers that a thread can have.
    pub(crate) fn register_limit(&self) -> u32 {
        let fitting = self.target.register_limit(self.num_warps);
        let asked = self.max_registers.filter(|_| self.target.vendor() == Vendor::Amd);
        asked.map_or(fitting, |asked| asked.min(fitting))
    }

    pub(crate) fn threads(&self) -> Threads {
        Threads::new(self.target.warp_size(), self.num_warps)
    }
}
