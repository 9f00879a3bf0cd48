//! From one program to the grid.
//!
//! The programs on a core cover one another's waits until one of its units is busy, or memory is. So a wave takes a
//! soft maximum of one program's own time and of what the wave asks of each unit.

use super::{
    path::{Load, Path, Run, soft_max},
    tuning::Tuning,
    work::{Action, Step, Stretch, Work},
};
use crate::{Bound, Span};

/// A unit is named as the bound if it is busy for this share of a wave.
const BUSY: f64 = 0.55;
/// Spills, or a part-filled wave, are named if the launch would take less than this share of its time without them.
const TELLING_SHARE: f64 = 0.7;
/// The most that goes between a core and L2 in a cycle.
const PORT_BYTES: f64 = 64.0;
/// Partitions that compute get nearly all of a core's registers, whatever the program was launched with.
const SPECIALISED_REGISTERS: f64 = 2.0 * 232.0;

pub(super) struct Timed {
    pub microseconds: f64,
    pub bound: Bound,
    pub registers: f64,
    pub spilled_registers: f64,
    /// Programs on one core.
    pub resident: f64,
}

/// What one program asks, and the cycles that it takes alone.
#[derive(Clone, Copy, Default)]
struct Program {
    load: Load,
    alone: f64,
}

struct Model<'a> {
    work: &'a Work,
    tuning: &'a Tuning,
    registers: f64,
    spilled_registers: f64,
    resident: f64,
    wave_bytes: f64,
    /// One for each stretch.
    runs: Vec<Run>,
}

pub(super) fn time(work: &Work, tuning: &Tuning) -> Timed {
    let model = Model::new(work, tuning);
    let machine = &work.machine;
    let Model {
        registers,
        spilled_registers,
        resident,
        ..
    } = model;
    let mean = model.program(|stretch| stretch.runs, spilled_registers);
    let longest = model.program(|stretch| stretch.longest_runs, spilled_registers);

    let at_once = resident * machine.cores;
    let first_wave = work.programs.min(at_once);
    let wave = model.wave(&mean, first_wave);
    let unevenness = (model.wave_with(&longest, &mean, first_wave) - wave).max(0.0);
    let balancing = if work.programs > at_once {
        tuning.balancing.min(1.0)
    } else {
        0.0
    };
    let running = model.waves(&mean, at_once) + (1.0 - balancing) * unevenness;
    let starting = work.programs * tuning.program_interval;
    let cycles = running.max(starting);
    let launch = tuning.launch_microseconds * machine.cycles_per_microsecond;

    let unspilled = model.program(|stretch| stretch.runs, 0.0);
    let if_filled = model.wave(&mean, at_once) * work.programs / at_once;
    let bound = if starting >= running || launch > cycles {
        Bound::Launch
    } else if model.wave(&unspilled, first_wave) < TELLING_SHARE * wave {
        Bound::Spills
    } else if if_filled < TELLING_SHARE * running && model.is_partly_idle(at_once) {
        Bound::PartialWave
    } else {
        model.busiest(&mean, first_wave, wave)
    };
    Timed {
        microseconds: (launch + cycles) / machine.cycles_per_microsecond,
        bound,
        registers,
        spilled_registers,
        resident,
    }
}

/// What each op spends of whatever `bound` names.
pub(super) fn spenders(work: &Work, tuning: &Tuning, bound: Bound) -> Vec<(Span, f64)> {
    let model = Model::new(work, tuning);
    let mut spent = Vec::new();
    for (stretch, run) in work.stretches.iter().zip(&model.runs) {
        for ((step, load), &blame) in stretch.steps.iter().zip(&run.loads).zip(&run.blame) {
            let own = match bound {
                Bound::MatrixUnit => load.matrix,
                Bound::Memory => load.memory_bytes,
                Bound::Cache => load.cache_bytes,
                Bound::SharedMemory => load.shared.max(load.operands),
                Bound::InstructionIssue => load.issue.max(load.special),
                Bound::Latency | Bound::PartialWave => blame,
                // No one op is to blame for these.
                Bound::Spills | Bound::Launch => 0.0,
            };
            spent.push((step.span, own * stretch.runs));
        }
    }
    spent
}

/// A thread's registers, and how many more it spills.
pub(super) fn registers(work: &Work, tuning: &Tuning) -> [f64; 2] {
    let wanted = work
        .stretches
        .iter()
        .map(|stretch| wanted_registers(stretch, tuning))
        .fold(0.0, f64::max);
    let limit = work.machine.register_limit;
    if work.is_specialised {
        return [limit, (wanted - SPECIALISED_REGISTERS).max(0.0).round()];
    }
    [
        wanted.min(limit).round(),
        (wanted - limit - tuning.registers_spared).max(0.0).round(),
    ]
}

fn resident(work: &Work, registers: f64) -> f64 {
    let machine = &work.machine;
    let allocated = (registers.max(1.0) / machine.register_granule).ceil() * machine.register_granule;
    let room = (machine.register_depth / allocated).floor() * machine.schedulers;
    let by_registers = if work.is_specialised {
        1.0
    } else {
        (room / work.warps).floor()
    };
    by_registers.clamp(1.0, work.most_resident)
}

fn has_dot(stretch: &Stretch) -> bool {
    stretch
        .steps
        .iter()
        .any(|step| matches!(step.action, Action::Dot { .. }))
}

fn wanted_registers(stretch: &Stretch, tuning: &Tuning) -> f64 {
    let pressure = stretch.pressure;
    let for_dots = if has_dot(stretch) {
        tuning.registers_for_dots
    } else {
        0.0
    };
    tuning.registers_base
        + for_dots
        + pressure.held * tuning.registers_held
        + pressure.streamed * tuning.registers_streamed
        + pressure.addresses * tuning.registers_address
}

impl<'a> Model<'a> {
    fn new(work: &'a Work, tuning: &'a Tuning) -> Self {
        let [registers, spilled_registers] = work.recorded_registers.unwrap_or_else(|| registers(work, tuning));
        let resident = resident(work, registers);
        let fetched_by = |stretch: &Stretch| {
            let transfers = stretch.steps.iter().filter_map(Step::transfer);
            stretch.runs * transfers.map(|transfer| transfer.memory_bytes).sum::<f64>()
        };
        let program_bytes: f64 = work.stretches.iter().map(fetched_by).sum();
        let mut model = Self {
            work,
            tuning,
            registers,
            spilled_registers,
            resident,
            wave_bytes: program_bytes * work.programs.min(resident * work.machine.cores),
            runs: Vec::new(),
        };
        model.runs = work.stretches.iter().map(|stretch| model.path(stretch).run()).collect();
        model
    }

    fn path(&self, stretch: &'a Stretch) -> Path<'a> {
        Path {
            machine: &self.work.machine,
            tuning: self.tuning,
            stretch,
            wave_bytes: self.wave_bytes,
        }
    }

    /// The program that runs each stretch as often as `runs_of` says.
    fn program(&self, runs_of: impl Fn(&Stretch) -> f64, spilled: f64) -> Program {
        let Self { work, tuning, .. } = self;
        let most_wanted = work
            .stretches
            .iter()
            .map(|stretch| wanted_registers(stretch, tuning))
            .fold(0.0, f64::max);
        let mut load = Load::default();
        // Partitions run side by side.
        let mut alone = vec![
            0.0;
            work.stretches
                .iter()
                .map(|stretch| stretch.partition + 1)
                .max()
                .unwrap_or(1)
        ];
        for (at, (stretch, run)) in work.stretches.iter().zip(&self.runs).enumerate() {
            let runs = runs_of(stretch);
            run.loads.iter().for_each(|step| load.add(step, runs));
            let own_spills = (spilled - (most_wanted - wanted_registers(stretch, tuning))).max(0.0);
            let overhead = if at == 0 {
                tuning.program_instructions
            } else {
                tuning.trip_instructions
            };
            let spill_latency = if has_dot(stretch) {
                tuning.spill_dot_latency
            } else {
                tuning.spill_latency
            };
            load.issue += runs * self.path(stretch).issue_cycles(overhead + 2.0 * own_spills);
            load.cache_bytes += runs * own_spills * tuning.spill_bytes * stretch.warps * work.machine.warp_size;
            let cycles = run.cycles + overhead * tuning.warp_interval + own_spills * spill_latency;
            alone[stretch.partition] += runs * cycles + stretch.entries.unwrap_or(1.0) * run.prologue;
        }

        // The launch pushes out what an earlier one left to be written, and leaves some of its own.
        let dirty = tuning.dirty_share * work.machine.cache_bytes / work.programs;
        let pushed_out = dirty.min(load.memory_bytes);
        let left = load.written_bytes * (dirty / load.memory_bytes).min(1.0);
        load.memory_bytes += pushed_out - left;
        Program {
            load,
            alone: tuning.program_latency + alone.into_iter().fold(0.0, f64::max),
        }
    }

    /// The cycles for which one program keeps each of its core's units busy.
    fn of_core(&self, load: &Load) -> [(Bound, f64); 5] {
        [
            match load.operands > load.matrix {
                true => (Bound::SharedMemory, load.operands),
                false => (Bound::MatrixUnit, load.matrix),
            },
            (Bound::InstructionIssue, load.issue),
            (Bound::InstructionIssue, load.special),
            (Bound::SharedMemory, load.shared),
            (Bound::Cache, load.cache_bytes / PORT_BYTES),
        ]
    }

    /// The same for memory, which all cores share.
    fn of_memory(&self, load: &Load) -> f64 {
        load.memory_bytes / (self.work.machine.memory_bytes_per_cycle * self.tuning.memory_efficiency.min(1.0))
    }

    /// The cycles that `count` programs take, which all run at once.
    fn wave(&self, program: &Program, count: f64) -> f64 {
        self.wave_with(program, program, count)
    }

    /// The same until `one` of them ends, among `others`.
    fn wave_with(&self, one: &Program, others: &Program, count: f64) -> f64 {
        let sharpness = self.tuning.core_sharpness;
        let on_core = (count / self.work.machine.cores).ceil();
        // A program's own time already has its own use of each unit in it.
        let crowding = libm::pow(libm::pow(on_core, sharpness) - 1.0, 1.0 / sharpness);
        let alone = self
            .of_core(&one.load)
            .into_iter()
            .fold(one.alone, |most, (_, busy)| most.max(busy));
        let [matrix, issue, special, shared, port] = self.of_core(&others.load).map(|(_, busy)| busy * crowding);
        let core = soft_max(&[alone, matrix, issue, special, shared, port], sharpness);
        soft_max(
            &[core, count * self.of_memory(&others.load)],
            self.tuning.card_sharpness,
        )
    }

    /// The cycles of the whole grid, of which the card holds `at_once`.
    fn waves(&self, program: &Program, at_once: f64) -> f64 {
        let programs = self.work.programs;
        if programs <= at_once {
            return self.wave(program, programs);
        }
        let full = self.wave(program, at_once);
        let left = programs % at_once;
        let last = if left > 0.0 { self.wave(program, left) } else { 0.0 };
        let smoothing = self.tuning.wave_smoothing.min(1.0);
        (programs / at_once).floor() * full + (1.0 - smoothing) * last + smoothing * full * left / at_once
    }

    /// Whether some cores have nothing to do for much of the launch, as opposed to all having too few warps.
    fn is_partly_idle(&self, at_once: f64) -> bool {
        let Work { programs, machine, .. } = self.work;
        let evenly = programs / machine.cores;
        *programs > at_once || evenly < TELLING_SHARE * evenly.ceil()
    }

    fn busiest(&self, program: &Program, count: f64, wave: f64) -> Bound {
        let on_core = (count / self.work.machine.cores).ceil();
        let of_core = self.of_core(&program.load).map(|(bound, busy)| (bound, busy * on_core));
        let memory = (Bound::Memory, count * self.of_memory(&program.load));
        let all = of_core.into_iter().chain([memory, (Bound::Latency, BUSY * wave)]);
        all.max_by(|(_, a), (_, b)| a.total_cmp(b))
            .map_or(Bound::Latency, |(bound, _)| bound)
    }
}
