//! What each op asks of each unit, and how long one program takes with a core to itself.

use super::{
    tuning::Tuning,
    work::{Action, Direction, Machine, Route, Step, Stretch, Transfer, Unit},
};

const SPECIAL_LANES: f64 = 16.0;
const SECTOR_BYTES: f64 = 32.0;
const MOST_UNROLLED: f64 = 4.0;
/// The share of the peak that `mma.sync` can reach on Hopper.
const OLDER_UNIT_PEAK: f64 = 0.7;
const L1_LATENCY: f64 = 40.0;
const L2_LATENCY: f64 = 260.0;

/// What one program asks of each unit. A core's are in cycles, and the card's in bytes.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    pub issue: f64,
    pub special: f64,
    pub matrix: f64,
    /// What the matrix unit takes to read its operands, which it does while it multiplies.
    pub operands: f64,
    pub shared: f64,
    pub cache_bytes: f64,
    pub memory_bytes: f64,
    pub written_bytes: f64,
}

impl Load {
    pub(super) fn add(&mut self, other: &Self, times: f64) {
        self.issue += other.issue * times;
        self.special += other.special * times;
        self.matrix += other.matrix * times;
        self.operands += other.operands * times;
        self.shared += other.shared * times;
        self.cache_bytes += other.cache_bytes * times;
        self.memory_bytes += other.memory_bytes * times;
        self.written_bytes += other.written_bytes * times;
    }
}

/// The larger of some numbers when `sharpness` is high, and their sum when it is one.
pub(super) fn soft_max(terms: &[f64], sharpness: f64) -> f64 {
    let largest = terms.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
    let powers: f64 = terms.iter().map(|term| libm::pow(term / largest, sharpness)).sum();
    largest * libm::pow(powers, 1.0 / sharpness)
}

/// One run of a stretch.
pub(super) struct Run {
    pub cycles: f64,
    /// For a pipelined loop, the wait for its first copies.
    pub prologue: f64,
    /// For each step: what it asks, and the cycles of the run that are its doing.
    pub loads: Vec<Load>,
    pub blame: Vec<f64>,
}

pub(super) struct Path<'a> {
    pub machine: &'a Machine,
    pub tuning: &'a Tuning,
    pub stretch: &'a Stretch,
    /// All that the programs which run together fetch, which is what lies between two passes over a row.
    pub wave_bytes: f64,
}

/// Where a warp has got to, and when each step's result is there.
struct Clock {
    now: f64,
    /// The assembler moves a load up as far as this.
    fence: f64,
    matrix_free: f64,
    port_free: f64,
    /// When each result is there, and when it could be if only loads held it up.
    ready: Vec<f64>,
    earliest: Vec<f64>,
}

impl Path<'_> {
    pub(super) fn run(&self) -> Run {
        let steps = &self.stretch.steps;
        let mut run = Run {
            cycles: 0.0,
            prologue: 0.0,
            loads: steps.iter().map(|step| self.load(step)).collect(),
            blame: vec![0.0; steps.len()],
        };
        let mut clock = Clock {
            now: 0.0,
            fence: 0.0,
            matrix_free: 0.0,
            port_free: 0.0,
            ready: vec![0.0; steps.len()],
            earliest: vec![0.0; steps.len()],
        };
        // A loop's second trip waits for what its first left running, as all later ones do.
        for _ in 0..if self.stretch.entries.is_some() { 2 } else { 1 } {
            let start = clock.now;
            run.blame.fill(0.0);
            self.walk(&mut clock, &mut run);
            run.cycles = clock.now - start;
        }
        run.cycles = run.cycles.max(run.loads.iter().map(|load| load.matrix).sum());
        self.wait_for_copies(&mut run);
        run
    }

    /// The cycles in which a core issues `count` instructions of each warp.
    pub(super) fn issue_cycles(&self, count: f64) -> f64 {
        let lanes = self.stretch.warps * self.machine.warp_size;
        count * lanes / self.machine.f32_rate
    }

    fn instructions(&self, step: &Step) -> f64 {
        step.cost.instructions + self.tuning.index_share * step.cost.index_instructions
    }

    fn load(&self, step: &Step) -> Load {
        let Self {
            machine,
            tuning,
            stretch,
            ..
        } = self;
        let lanes = stretch.warps * machine.warp_size;
        let lines = step.transfer().map_or(0.0, |transfer| transfer.lines_per_warp);
        let mut load = Load {
            issue: self.issue_cycles(self.instructions(step)),
            special: lanes * (step.cost.special / SPECIAL_LANES + step.cost.doubles / machine.f64_rate),
            shared: stretch.warps * step.cost.shared_passes.max(lines),
            ..Load::default()
        };
        match step.action {
            Action::Dot {
                unit: Unit::Warp,
                cycles,
            } if machine.has_faster_unit => {
                load.matrix = cycles / OLDER_UNIT_PEAK;
            }
            Action::Dot { cycles, .. } => {
                load.matrix = cycles / tuning.matrix_efficiency.min(1.0);
                load.operands = load.shared;
                load.shared *= tuning.operand_share.min(1.0);
            }
            Action::Transfer(transfer) => {
                let run_bytes = transfer.run_bytes.max(SECTOR_BYTES);
                let as_load = transfer.cache_bytes * (1.0 + tuning.cache_run_bytes / run_bytes);
                let as_store = as_load + stretch.warps * lines * tuning.store_line_bytes;
                load.cache_bytes = match transfer.direction {
                    Direction::Load => as_load,
                    Direction::Store => as_store,
                    Direction::Atomic => as_store * tuning.atomic_weight,
                };
                load.memory_bytes = self.fetched(&transfer) * (1.0 + tuning.memory_run_bytes / run_bytes);
                if transfer.direction != Direction::Load {
                    load.written_bytes = load.memory_bytes;
                }
            }
            Action::Compute | Action::Exchange | Action::Control => {}
        }
        load
    }

    /// What goes between L2 and memory.
    fn fetched(&self, transfer: &Transfer) -> f64 {
        let missed = self.machine.missed_after(self.wave_bytes.min(transfer.buffer_bytes));
        transfer.memory_bytes + missed * transfer.revisited_bytes
    }

    fn latency(&self, transfer: &Transfer) -> f64 {
        let tuning = self.tuning;
        if transfer.cache_bytes < 1.0 {
            return L1_LATENCY;
        }
        let missing = (tuning.miss_reach * self.fetched(transfer) / transfer.cache_bytes).min(1.0);
        let of_route = match transfer.route {
            Route::Registers => 0.0,
            Route::AsyncCopy => tuning.copy_latency,
            Route::Tma => tuning.copy_latency + tuning.tma_latency,
        };
        L2_LATENCY + missing * tuning.miss_latency + of_route
    }

    /// How long a step keeps its warps, once its inputs are there.
    fn duration(&self, step: &Step, load: &Load) -> f64 {
        let Self {
            machine,
            tuning,
            stretch,
            ..
        } = self;
        // Fewer warps than schedulers leave some of each unit idle.
        let idle = (machine.schedulers / stretch.warps).max(1.0);
        let of_units = match step.action {
            Action::Dot { unit: Unit::Warp, .. } => load.matrix * idle,
            Action::Dot { .. } => load.issue,
            Action::Transfer(transfer)
                if transfer.direction != Direction::Load && transfer.route == Route::Registers =>
            {
                load.shared.max(load.cache_bytes / tuning.store_bandwidth)
            }
            _ => (load.issue.max(load.special) * idle).max(load.shared),
        };
        let of_one_warp = (self.instructions(step) * tuning.warp_interval).max(tuning.op_latency);
        let barrier = tuning.barrier_latency + tuning.barrier_per_warp * stretch.warps;
        let waits = step.cost.shuffle_rounds * tuning.shuffle_latency
            + step.cost.shared_rounds * tuning.shared_latency
            + step.cost.barriers * barrier;
        of_one_warp.max(of_units * tuning.lockstep_share) + waits
    }

    fn walk(&self, clock: &mut Clock, run: &mut Run) {
        let tuning = self.tuning;
        clock.fence = clock.now;
        for (at, step) in self.stretch.steps.iter().enumerate() {
            let load = &run.loads[at];
            let earliest = step
                .inputs
                .iter()
                .map(|&input| clock.earliest[input])
                .fold(0.0, f64::max);
            // The wait is the doing of whichever input comes last.
            let last_input = match step.action {
                Action::Control => (0..at).max_by(|&a, &b| clock.ready[a].total_cmp(&clock.ready[b])),
                _ => step
                    .inputs
                    .iter()
                    .copied()
                    .max_by(|&a, &b| clock.ready[a].total_cmp(&clock.ready[b])),
            };
            if let Some(input) = last_input.filter(|&input| clock.ready[input] > clock.now) {
                run.blame[input] += clock.ready[input] - clock.now;
                clock.now = clock.ready[input];
            }
            let duration = self.duration(step, load);
            run.blame[at] += duration;
            clock.now += duration;
            clock.ready[at] = clock.now;
            clock.earliest[at] = earliest;

            match step.action {
                Action::Compute => {}
                Action::Transfer(transfer) if transfer.trips_ahead > 0.0 => {}
                Action::Transfer(transfer) if transfer.direction != Direction::Store => {
                    let asked = clock.fence.max(earliest);
                    let first_byte = asked + self.latency(&transfer) * self.exposure(&transfer);
                    clock.port_free = clock.port_free.max(first_byte) + load.cache_bytes / tuning.load_bandwidth;
                    clock.earliest[at] = clock.port_free;
                    clock.ready[at] = clock.now.max(clock.port_free);
                }
                Action::Dot { unit, .. } if unit != Unit::Warp => {
                    clock.matrix_free =
                        clock.matrix_free.max(clock.now) + load.matrix.max(load.operands) * tuning.lockstep_share;
                    // The next dot into the same accumulator queues behind this one, and does not wait for its result.
                    let is_queued = step.inputs.contains(&at);
                    clock.ready[at] = if is_queued {
                        clock.now
                    } else {
                        clock.matrix_free + tuning.dot_latency
                    };
                    clock.fence = clock.now;
                }
                _ => clock.fence = clock.now,
            }
        }
    }

    /// How many times its latency a load into registers takes.
    fn exposure(&self, transfer: &Transfer) -> f64 {
        let steps = &self.stretch.steps;
        if self.stretch.entries.is_none() || steps.iter().any(|step| matches!(step.action, Action::Dot { .. })) {
            return 1.0;
        }
        let is_plain = |step: &Step| match step.action {
            Action::Transfer(other) => other.direction == Direction::Load,
            action => matches!(action, Action::Compute) && step.cost.shuffle_rounds == 0.0,
        };
        let further_loads = (transfer.instructions - 1.0).max(0.0);
        if !steps.iter().all(is_plain) {
            return 1.0 + self.tuning.serial_loads * further_loads;
        }
        let instructions: f64 = steps.iter().map(|step| self.instructions(step)).sum();
        let copies = (self.tuning.unrolled_instructions / instructions).clamp(1.0, MOST_UNROLLED);
        (1.0 + self.tuning.plain_serial_loads * further_loads) / copies
    }

    /// A load that starts so many trips ahead holds the loop up unless those trips last as long as it does.
    fn wait_for_copies(&self, run: &mut Run) {
        let tuning = self.tuning;
        let steps = self.stretch.steps.iter().enumerate();
        let early: Vec<(usize, &Transfer)> = steps
            .filter_map(|(at, step)| Some((at, step.transfer().filter(|transfer| transfer.trips_ahead > 0.0)?)))
            .collect();
        if early.is_empty() {
            return;
        }
        let bytes: f64 = early.iter().map(|&(at, _)| run.loads[at].cache_bytes).sum();
        let latency = early
            .iter()
            .map(|(_, transfer)| self.latency(transfer))
            .fold(0.0, f64::max);
        let trips_ahead = early
            .iter()
            .map(|(_, transfer)| transfer.trips_ahead)
            .fold(f64::MAX, f64::min);
        // Loads into registers start at the top of their trip.
        let is_copied = early.iter().any(|(_, transfer)| transfer.route != Route::Registers);
        let delay = if is_copied { tuning.copy_delay * run.cycles } else { 0.0 };

        run.prologue = latency + bytes / tuning.load_bandwidth;
        let cycles = soft_max(
            &[run.cycles, (run.prologue + delay) / trips_ahead],
            tuning.pipeline_sharpness,
        );
        for &(at, _) in &early {
            run.blame[at] += (cycles - run.cycles) * run.loads[at].cache_bytes / bytes.max(1.0);
        }
        run.cycles = cycles;
    }
}
