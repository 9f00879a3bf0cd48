//! What a launch asks of a card, as counts. No fitted constant has gone into them.

use crate::Span;

#[derive(Clone, Debug)]
pub(super) struct Work {
    pub machine: Machine,
    pub programs: f64,
    /// Of one program, with those of its partitions.
    pub warps: f64,
    /// How many programs a core has room for, whatever their registers.
    pub most_resident: f64,
    /// Whether warps of their own load, and hand their registers to those that compute.
    pub is_specialised: bool,
    /// A thread's registers, and how many more are spilled, if Triton recorded them.
    pub recorded_registers: Option<[f64; 2]>,
    pub stretches: Vec<Stretch>,
}

/// A card. Rates are for one core and one cycle.
#[derive(Clone, Debug)]
pub(super) struct Machine {
    pub cores: f64,
    pub cycles_per_microsecond: f64,
    /// For the whole card.
    pub memory_bytes_per_cycle: f64,
    pub cache_bytes: f64,
    pub warp_size: f64,
    pub warps_per_core: f64,
    pub schedulers: f64,
    /// These two count lanes.
    pub f32_rate: f64,
    pub f64_rate: f64,
    /// For each lane of one scheduler.
    pub register_depth: f64,
    pub register_granule: f64,
    /// For one thread of this kernel.
    pub register_limit: f64,
    /// Whether warps' own matrix instructions are the slower of two kinds, as `mma.sync` is from Hopper on.
    pub has_faster_unit: bool,
}

/// One block's own ops, without those of the regions within it.
#[derive(Clone, Debug)]
pub(super) struct Stretch {
    pub steps: Vec<Step>,
    /// How often it runs in the average program, and in the longest.
    pub runs: f64,
    pub longest_runs: f64,
    /// For the body of a loop: how often the average program enters that loop.
    pub entries: Option<f64>,
    /// Which of a program's groups of warps runs it, and how many warps that has.
    pub partition: usize,
    pub warps: f64,
    pub pressure: Pressure,
}

/// What one thread holds where a stretch holds most, in 32-bit registers.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pressure {
    pub held: f64,
    /// Operands from shared memory, which need not all be loaded at once.
    pub streamed: f64,
    /// The instructions that reach global memory in a loop, each of which keeps an address from trip to trip.
    pub addresses: f64,
}

/// One op.
#[derive(Clone, Debug)]
pub(super) struct Step {
    pub span: Span,
    /// The steps of the same stretch whose results it needs. One that is not earlier gave its result on the last trip.
    pub inputs: Vec<usize>,
    pub cost: Cost,
    pub action: Action,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Action {
    Compute,
    /// An op that no load is moved above, and that waits for none but its inputs.
    Exchange,
    /// A loop or a branch, whose blocks are stretches of their own.
    Control,
    /// `cycles` is what the unit would take at its peak rate.
    Dot {
        unit: Unit,
        cycles: f64,
    },
    Transfer(Transfer),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unit {
    /// `mma.sync`, MFMA and WMMA, which a warp runs by itself.
    Warp,
    WarpGroup,
    TensorMemory,
}

/// What one warp issues for an op.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cost {
    pub instructions: f64,
    /// On addresses and masks, much of which the assembler folds away.
    pub index_instructions: f64,
    /// Of the unit for exponentials, reciprocals and some conversions.
    pub special: f64,
    pub doubles: f64,
    /// Passes through shared memory's banks. A shuffle takes one.
    pub shared_passes: f64,
    /// These three follow one another, and cannot overlap.
    pub shuffle_rounds: f64,
    pub shared_rounds: f64,
    pub barriers: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Route {
    Registers,
    AsyncCopy,
    Tma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Direction {
    Load,
    Store,
    Atomic,
}

/// One run of an op on global memory, by one program.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub direction: Direction,
    pub route: Route,
    pub trips_ahead: f64,
    /// For each warp.
    pub instructions: f64,
    /// The 128-byte lines that those instructions touch, each counted for itself.
    pub lines_per_warp: f64,
    /// What goes between the core and L2, in whole sectors.
    pub cache_bytes: f64,
    /// What goes between L2 and memory in any case.
    pub memory_bytes: f64,
    /// What another op has fetched already, and L2 may have lost since.
    pub revisited_bytes: f64,
    pub buffer_bytes: f64,
    /// How many bytes lie side by side.
    pub run_bytes: f64,
}

impl Machine {
    /// The share of some data that the cache has lost, once `distance` bytes have passed through it.
    pub(super) fn missed_after(&self, distance: f64) -> f64 {
        const ALL_KEPT: f64 = 0.4;
        const ALL_LOST: f64 = 1.2;
        ((distance / self.cache_bytes - ALL_KEPT) / (ALL_LOST - ALL_KEPT)).clamp(0.0, 1.0)
    }
}

impl Step {
    pub(super) fn transfer(&self) -> Option<&Transfer> {
        match &self.action {
            Action::Transfer(transfer) => Some(transfer),
            _ => None,
        }
    }
}
