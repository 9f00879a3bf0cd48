//! What Triton 3.9 makes of Triton IR, by the rules of its passes.
//!
//! The result is a skeleton of Triton's TritonGPU IR. It has each tensor's layout, each conversion that remains, and each
//! buffer with its lifetime, which is all that the allocation goes by. It has none of the arithmetic on slots and phases,
//! and its loops are not peeled.

mod axes;
mod cleanup;
mod coalesce;
mod conversions;
mod descriptors;
mod dots;
mod draft;
mod encoding;
mod flow;
mod infer;
mod operands;
mod pipeliner;
mod prepare;
mod report;
mod tensor_memory;
mod tiles;

use coalesce::Accesses;
use cranelift_entity::SecondaryMap;
use draft::Draft;

use super::{
    Release, allocate,
    instruction::{self, Family, Selection},
    summarise,
};
use crate::{
    Target, TritonBuild, Vendor,
    ir::{Function, Op, OpId, OpKind},
    layout::Threads,
};

/// Some passes take quadratic time, as Triton's do. Few real kernels have a fifth of this.
const MOST_OPS: usize = 8_000;

/// The options that bear on Triton's build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Config {
    pub target: Target,
    pub num_warps: u32,
    pub num_stages: u32,
    pub matrix_instr_size: u32,
    pub kpack: u32,
}

impl Config {
    fn has_tma(&self) -> bool {
        self.target.vendor() == Vendor::Nvidia && self.target >= Target::Sm90
    }

    fn select(&self, function: &Function, dot: &Op) -> Option<Selection> {
        instruction::select(function, dot, self.target, self.num_warps, self.matrix_instr_size)
    }

    /// Nothing if the op is not a dot.
    fn family(&self, draft: &Draft, op: OpId) -> Option<Family> {
        draft[op].as_dot()?;
        Some(self.select(draft.function(), &draft[op])?.family)
    }
}

/// Triton's build, with the TritonGPU IR that it was read from.
pub(crate) struct Skeleton {
    pub function: Function,
    pub build: TritonBuild,
    /// The op of each of the build's dots, and of each of its accesses.
    pub dots: Vec<OpId>,
    pub accesses: Vec<OpId>,
    /// For an op that a pass made, the kernel's op that it stands for or serves.
    pub origins: SecondaryMap<OpId, Option<OpId>>,
}

/// For an inlined kernel. Nothing if it is past the model's limits.
pub(crate) fn model(kernel: &Function, config: &Config) -> Option<TritonBuild> {
    skeleton(kernel, config).map(|skeleton| skeleton.build)
}

pub(crate) fn skeleton(kernel: &Function, config: &Config) -> Option<Skeleton> {
    let mut function = prepare::expand(kernel.clone(), config)?;
    prepare::split_dots(&mut function, config);
    if function.walk(function.entry()).len() > MOST_OPS {
        return None;
    }
    let draft = &mut Draft::new(function, Threads::new(config.target.warp_size(), config.num_warps));
    prepare::combine(draft, config);

    // Layouts are chosen before any nest of loops is flattened, and widths after.
    let nested = Accesses::of(draft, config.target, false);
    let flattening = draft.ops_where(|op| matches!(op.kind, OpKind::For(settings) if settings.flatten));
    let flattened = (!flattening.is_empty()).then(|| Accesses::of(draft, config.target, true));
    let accesses = flattened.as_ref().unwrap_or(&nested);
    coalesce::assign_defaults(draft);
    coalesce::run(draft, &nested);
    conversions::remove(draft);
    let pipelines = match config.target.vendor() {
        Vendor::Nvidia => nvidia_passes(draft, config, accesses),
        Vendor::Amd => amd_passes(draft, config, accesses),
    };
    cleanup::merge_equal_ops(draft);
    cleanup::fold_conversions(draft);

    // A pipelined loop's prologue gives what a flattened nest carries its true first values, and so its widths back.
    let has_prologue = pipelines.trips_ahead.values().any(|&trips| trips > 0);
    let accesses = if has_prologue { &nested } else { accesses };
    let decisions = report::decisions(draft, config, accesses, &pipelines);
    let origins = draft.origins.clone();
    let function = draft.laid_out();
    let allocation = allocate(function, config.target, Release::V3_9)?;
    let (dot_ops, dots) = decisions.dots.into_iter().unzip();
    let (access_ops, accesses) = decisions.accesses.into_iter().unzip();
    let build = TritonBuild {
        dots,
        accesses,
        loops: decisions.loops,
        ..summarise(function, &allocation, config.target, Release::V3_9)
    };
    Some(Skeleton {
        function: function.clone(),
        build,
        dots: dot_ops,
        accesses: access_ops,
        origins,
    })
}

fn nvidia_passes(draft: &mut Draft, config: &Config, accesses: &Accesses) -> pipeliner::Pipelines {
    conversions::remove(draft);
    dots::accelerate(draft, config);
    conversions::remove(draft);
    operands::transpose_in_shared_memory(draft);
    cleanup::merge_equal_ops(draft);
    cleanup::hoist_invariants(draft);
    tensor_memory::promote_left_operands(draft, config);
    let pipelines = pipeliner::run(draft, config, accesses);
    tensor_memory::allocate_accumulators(draft, config, &pipelines);
    cleanup::fold_conversions(draft);
    cleanup::merge_equal_ops(draft);
    operands::transpose_in_shared_memory(draft);
    tensor_memory::keep_rows_in_warps(draft, config);
    descriptors::lower(draft, config);
    conversions::remove(draft);
    tensor_memory::store_without_converting(draft, config);
    operands::convert_through_tiles(draft, config);
    operands::reorder(draft);
    pipelines
}

fn amd_passes(draft: &mut Draft, config: &Config, accesses: &Accesses) -> pipeliner::Pipelines {
    dots::accelerate(draft, config);
    conversions::remove(draft);
    operands::store_results_unconverted(draft, config);
    operands::convert_invariants_early(draft);
    cleanup::fold_conversions(draft);
    cleanup::hoist_invariants(draft);
    let pipelines = pipeliner::run(draft, config, accesses);
    cleanup::fold_conversions(draft);
    conversions::remove(draft);
    operands::convert_through_tiles(draft, config);
    pipelines
}
