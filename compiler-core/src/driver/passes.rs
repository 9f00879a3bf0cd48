//! Every pass, in the order in which they run.

use crate::{
    Diagnostic, Vendor,
    ir::Function,
    legalize,
    lower::Lowered,
    passes::{
        Context, combine, dots, indices, induction, layouts, pipeliner, program_order, simplify, softmax, specialize,
        stage_operands, tensor_memory, tma,
    },
    thread,
};

/// A pass over `Ir`. What it leaves is the stage of its name.
pub(super) struct Pass<Ir> {
    pub name: &'static str,
    pub summary: &'static str,
    pub run: fn(&mut Ir, &mut Context) -> Result<(), Diagnostic>,
}

macro_rules! pass {
    ($name:literal, $summary:literal, |$ir:pat_param, $cx:pat_param| $body:expr) => {
        Pass {
            name: $name,
            summary: $summary,
            run: |$ir, $cx| {
                $body;
                Ok(())
            },
        }
    };
}
#[cfg(test)]
pub(super) use pass;

/// From Triton IR to TritonGPU IR. These run once.
pub(super) const PLANNING: &[Pass<Function>] = &[
    // The inliner has already made the module one function.
    pass!(
        "inline",
        "Inlines every call, and turns branches into structured control flow.",
        |_, _| {}
    ),
    pass!(
        "legalize",
        "Rewrites block pointers and other compound ops into plain ones.",
        |function, cx| {
            legalize::bind_parameters(function).map_err(|error| *error)?;
            tma::keep(function, cx);
            legalize::expand(function, cx.settings.as_written)?
        }
    ),
    pass!(
        "descriptors",
        "Makes a tensor map for each descriptor that TMA can use, and plain accesses for the others.",
        |function, cx| {
            tma::choose(function, cx)?;
            specialize::choose_warps(function, cx)
        }
    ),
    pass!(
        "simplify",
        "Merges common subexpressions, and removes dead code.",
        |function, _| simplify::run(function)
    ),
    pass!(
        "mul-reduce",
        "Turns a broadcast-multiply-sum into a dot where that keeps its meaning.",
        |function, cx| {
            if !cx.settings.as_written {
                combine::mul_reduce(function, cx)
            }
        }
    ),
    pass!(
        "softmax",
        "Scales a softmax's maximum in place of its scores, and keeps its running sum by lane.",
        |function, cx| { softmax::run(function, cx) }
    ),
    pass!(
        "fuse",
        "Folds additions into dots and multiply-adds.",
        |function, cx| { combine::fuse(function, cx) }
    ),
    pass!(
        "induction",
        "Makes loops advance a scalar offset in place of a tensor of pointers.",
        |function, cx| {
            if !cx.settings.as_written {
                induction::run(function)
            }
        }
    ),
    pass!(
        "indices",
        "Moves bounds checks and offsets from each element to a scalar that all share.",
        |function, cx| { indices::run(function, cx) }
    ),
    pass!(
        "dots",
        "Selects each dot's instruction and divides its work among warps.",
        |function, cx| { dots::run(function, cx)? }
    ),
    pass!(
        "layouts",
        "Decides which thread holds each element of each tensor.",
        |function, cx| { layouts::run(function, cx) }
    ),
];

/// These spend shared memory. They and all later passes run again with a smaller budget until the kernel fits.
pub(super) const STAGING: &[Pass<Function>] = &[
    pass!(
        "operands",
        "Moves dot operands into swizzled shared memory.",
        |function, cx| { stage_operands::run(function, cx) }
    ),
    pass!(
        "specialize",
        "Hands a loop nest's TMA loads to a producer warp.",
        |function, cx| { specialize::run(function, cx) }
    ),
    pass!(
        "pipeline",
        "Starts the loads of a loop's later trips while it works on this one.",
        |function, cx| { pipeliner::run(function, cx) }
    ),
    pass!(
        "tma",
        "Makes a TMA copy of each access through a descriptor that is left.",
        |function, cx| { tma::expand(function, cx) }
    ),
    pass!(
        "tensor-memory",
        "Gives each dot that runs on tcgen05 its tiles of tensor memory, and its mbarrier.",
        |function, cx| { tensor_memory::run(function, cx) }
    ),
    pass!(
        "unroll",
        "Makes the loads of several trips of a small loop at once.",
        |function, cx| { pipeliner::unroll::run(function, cx) }
    ),
    // This is last, so that every earlier stage numbers its programs as the source does.
    pass!("program-order", "Starts the longest programs first.", |function, cx| {
        program_order::run(function, cx)
    }),
];

/// On the per-thread IR, which lowering has made. The back end then writes it as assembly.
pub(super) const PER_THREAD: &[Pass<Lowered>] = &[
    pass!(
        "lower",
        "Unrolls each tensor into one thread's registers, and keeps what is used.",
        |lowered, _| { thread::remove_dead_code(&mut lowered.program) }
    ),
    pass!(
        "buffers",
        "Places buffers, so that those which are never live together share space.",
        |lowered, cx| {
            lowered.placed = thread::place_buffers(&mut lowered.program, &lowered.buffers, cx.budget.frugal)
        }
    ),
    pass!(
        "barriers",
        "Puts a barrier wherever two threads' accesses could race.",
        |lowered, _| { thread::insert_barriers(&mut lowered.program, &lowered.placed) }
    ),
    pass!(
        "schedule",
        "Orders arithmetic so that a large block needs fewer registers.",
        |lowered, cx| {
            // AMD's back end has a scheduler of its own.
            if cx.settings.target.vendor() == Vendor::Nvidia {
                thread::order_for_registers(&mut lowered.program, cx.settings.register_limit())
            }
        }
    ),
];
