//! The reference semantics: runs a module as it was read, one program after another.
//!
//! It knows nothing of threads or targets, so that compiled code can be checked against it.

mod addresses;
mod arithmetic;
mod checks;
mod collective;
mod control;
mod data;
mod dots;
mod hazards;
mod limits;
mod mbarriers;
mod memory;
mod order;
mod output;
mod partitions;
mod recorder;
mod shared;
mod spin;
mod tensor_memory;
mod tensors;
mod tiled;
mod tiles;
mod tma;

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

pub(crate) use arithmetic::evaluate;
pub use checks::{Examination, Probe, ProbedTile, Visit};

use self::{
    checks::Checks,
    control::Task,
    data::Data,
    order::{Clock, Strand},
};
use crate::{Argument, Diagnostic, InterpretOptions, Interpretation, Timeline, analysis::Reach, ir::*};

/// Of a module that does not say.
const DEFAULT_WARPS: u32 = 4;

type Ran<T> = Result<T, Box<Diagnostic>>;
type Values = SmallVec<[Data; 4]>;

/// A launch whose arguments fit its kernel's parameters, which are numbers and pointers.
pub(crate) struct Launch<'m> {
    pub module: &'m Module,
    pub grid: [u32; 3],
    pub arguments: &'m [Argument],
    pub buffers: &'m mut [Vec<u8>],
    pub max_steps: u64,
    pub watch: &'m mut dyn FnMut(u64) -> ControlFlow<()>,
}

struct Machine<'m> {
    module: &'m Module,
    functions: FxHashMap<&'m str, &'m Function>,
    arguments: Values,
    memory: memory::Memory<'m>,
    maps: tma::TensorMaps,
    grid: [u32; 3],
    programs_ended: u64,
    watch: &'m mut dyn FnMut(u64) -> ControlFlow<()>,
    max_steps: u64,
    /// The count of steps past which to call `watch`, or to stop.
    next_pause: u64,
    /// The elements that the program's values hold, and how many there is known to be memory for.
    held: usize,
    room: usize,
    report: Interpretation,
    recorder: Option<recorder::Recorder>,
    checks: Option<Box<Checks<'m>>>,

    // The rest is of the program that is running.
    program: [u32; 3],
    buffers: tiles::Buffers,
    mbarriers: FxHashMap<tiles::Address, mbarriers::Mbarrier>,
    /// One for each partition, the default one first.
    strands: Vec<Strand>,
    /// The partition whose turn it is.
    current: usize,
    /// How many of those after the default one have yet to end.
    running_partitions: usize,
    /// That of the latest stamp.
    time: u64,
    /// What atomics have released.
    released: Clock,
}

pub(crate) fn run(launch: Launch, options: &InterpretOptions) -> Ran<Interpretation> {
    let mut machine = Machine::new(launch);
    machine.programs(options)?;
    Ok(machine.report)
}

/// Runs with every check on. `reach` has an entry for each parameter.
pub(crate) fn examine(launch: Launch, options: &InterpretOptions, probe: &Probe, reach: &[Reach]) -> Examination {
    let checks = Checks::new(&launch, probe, reach);
    let mut machine = Machine::new(launch);
    machine.checks = Some(Box::new(checks));
    let fault = machine.programs(options).err().map(|fault| *fault);
    machine.into_examination(fault)
}

/// Runs one program, and writes down what it does.
pub(crate) fn record(launch: Launch, program: [u32; 3]) -> Timeline {
    let mut machine = Machine::new(launch);
    machine.recorder = Some(recorder::Recorder::default());
    let fault = machine.program(program).err().map(|fault| *fault);
    let recorder = machine.recorder.expect("the recorder stays");
    Timeline {
        fault,
        ..recorder.finish(&machine.buffers)
    }
}

fn fault<T>(code: &'static str, op: &Op, message: impl Into<String>) -> Ran<T> {
    Err(Box::new(Diagnostic::error(code, op.span, message)))
}

impl<'m> Machine<'m> {
    fn new(launch: Launch<'m>) -> Self {
        let functions = launch.module.functions.iter();
        let arguments = launch.arguments.iter();
        Self {
            module: launch.module,
            functions: functions.map(|function| (function.name.as_str(), function)).collect(),
            arguments: arguments
                .map(|&argument| Data::One(memory::bits_of(argument)))
                .collect(),
            memory: memory::Memory {
                buffers: launch.buffers,
                changes: 0,
            },
            maps: tma::TensorMaps::default(),
            grid: launch.grid,
            programs_ended: 0,
            watch: launch.watch,
            max_steps: launch.max_steps,
            next_pause: limits::STEPS_BETWEEN_NEWS.min(launch.max_steps),
            held: 0,
            room: limits::HELD_ELEMENTS_AT_A_TIME,
            report: Interpretation::default(),
            recorder: None,
            checks: None,
            program: [0; 3],
            buffers: tiles::Buffers::default(),
            mbarriers: FxHashMap::default(),
            strands: Vec::new(),
            current: 0,
            running_partitions: 0,
            time: 0,
            released: Clock::default(),
        }
    }

    /// Runs the programs that `options` lists, or else all.
    fn programs(&mut self, options: &InterpretOptions) -> Ran<()> {
        let [across, down, deep] = self.grid;
        match &options.programs {
            Some(programs) => programs.iter().try_for_each(|&program| self.program(program)),
            None if self.grid.contains(&0) => Ok(()),
            None => (0..deep)
                .try_for_each(|z| (0..down).try_for_each(|y| (0..across).try_for_each(|x| self.program([x, y, z])))),
        }
    }

    fn program(&mut self, program: [u32; 3]) -> Ran<()> {
        let warps = self.module.num_warps.unwrap_or(DEFAULT_WARPS);
        self.program = program;
        self.held = 0;
        self.buffers = tiles::Buffers::default();
        self.mbarriers.clear();
        self.maps.drop_scratch();
        self.strands = vec![Strand::new(warps, Clock::default())];
        self.released = Clock::default();
        self.record_partitions();
        if let Some(checks) = &mut self.checks {
            checks.start_program(program);
        }

        let ran = self.run_program(&self.module.functions[0], self.arguments.clone());
        self.programs_ended += 1;
        ran.map_err(|error| Box::new(error.note(format!("in program {}", checks::program_name(program)))))
    }

    /// Runs any op but those of control flow.
    #[inline]
    fn op(&mut self, task: &mut Task<'m>, op: &Op, operands: &[Data]) -> Ran<Values> {
        if !self.strands[self.current].running_dots.is_empty() {
            self.check_dots_ended(task.frame(), op)?;
        }
        match op.kind {
            OpKind::Reduce { axis } => self.reduce(task, op, axis as usize, operands),
            OpKind::Scan { axis, reverse } => self.scan(task, op, axis as usize, reverse, operands),
            OpKind::MapElementwise { pack } => self.map(task, op, pack as usize, operands),
            _ => self.simple_op(task, op, operands),
        }
    }

    fn elementwise(&mut self, function: &Function, op: &Op, kind: Elementwise, operands: &[Data]) -> Data {
        let result = tensors::elementwise(function, op, kind, operands);
        let flops = match kind {
            Elementwise::Float(FloatOp::Fma) => 2,
            _ => u64::from(matches!(kind, Elementwise::Float(_) | Elementwise::Math(_))),
        };
        self.report.flops += flops * result.len() as u64;
        result
    }

    /// Kept out of line, so that its frame is not on the stack once for each level of nesting.
    #[inline(never)]
    fn simple_op(&mut self, task: &Task<'m>, op: &Op, operands: &[Data]) -> Ran<Values> {
        let frame = task.frame();
        let function = frame.function;
        if let Some(recorder) = &mut self.recorder {
            recorder.reach(task, op);
        }
        Ok(match &op.kind {
            OpKind::ProgramId(axis) => smallvec![Data::One(self.program[usize::from(*axis)].into())],
            OpKind::NumPrograms(axis) => smallvec![Data::One(self.grid[usize::from(*axis)].into())],
            OpKind::Elementwise(kind) => smallvec![self.elementwise(function, op, *kind, operands)],
            OpKind::Dot(_) | OpKind::DotScaled(_) => smallvec![self.dot(frame, op)?],
            OpKind::Shared(kind) => self.shared_op(task, op, kind, operands)?,
            OpKind::Mbarrier(kind) => self.mbarrier_op(frame, op, *kind).map(|()| Values::new())?,
            OpKind::Tma(kind) => self.tma_op(task, op, *kind)?,
            OpKind::Tensor(kind) => self.tensor_op(task, op, *kind)?,
            OpKind::Load(_) | OpKind::Store(_) | OpKind::AtomicRmw(..) | OpKind::AtomicCas(_) => {
                self.access(function, op, operands)?
            }
            OpKind::Tiled(kind) => self.tiled(frame, op, kind)?,
            OpKind::Barrier | OpKind::Assume | OpKind::Hint(_) => Values::new(),
            OpKind::ThreadId | OpKind::WarpId => smallvec![Data::One(0)],
            OpKind::Assert(message) => self
                .assert(function, op, message, &operands[0])
                .map(|()| Values::new())?,
            OpKind::Print(print) => {
                self.print(function, op, print, operands);
                Values::new()
            }
            OpKind::InlineAsm(asm) if tensors::is_rounding_to_tf32(function, op, asm) => {
                smallvec![tensors::round_to_tf32(&operands[0])]
            }
            OpKind::InlineAsm(_) => {
                let error = Diagnostic::error("unsupported", op.span, "the interpreter cannot run inline assembly");
                return Err(Box::new(error.note("run the kernel in the emulator or on a GPU")));
            }
            _ => tensors::rearrange(function, op, operands)?,
        })
    }
}
