//! The reference semantics: runs a module as it was read, one program after another.
//!
//! It knows nothing of layouts or targets, so that compiled code can be checked against it.

mod arithmetic;
mod collective;
mod dots;
mod limits;
mod memory;
mod output;
mod shared;
mod spin;
mod tensors;
mod tiled;

use std::{
    ops::{ControlFlow, Deref},
    rc::Rc,
};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

pub(crate) use arithmetic::evaluate;

use crate::{Argument, Diagnostic, InterpretOptions, Interpretation, ir::*};

/// A counted loop runs this many trips before its length is judged, since a fault in them says more than a limit.
const TRIAL_TRIPS: u64 = 1 << 10;

type Ran<T> = Result<T, Box<Diagnostic>>;
type Values = SmallVec<[Data; 4]>;

/// The bits of a value's elements in row-major order, or the numbers that make up a handle.
#[derive(Clone)]
enum Data {
    One(u64),
    Many(Rc<Vec<u64>>),
}

impl Default for Data {
    fn default() -> Self {
        Self::One(0)
    }
}

impl Deref for Data {
    type Target = [u64];

    fn deref(&self) -> &[u64] {
        match self {
            Self::One(bits) => std::slice::from_ref(bits),
            Self::Many(elements) => elements,
        }
    }
}

impl Data {
    #[inline]
    fn from_fn(count: usize, mut element: impl FnMut(usize) -> u64) -> Self {
        if count == 1 {
            Self::One(element(0))
        } else {
            (0..count).map(element).collect::<Vec<_>>().into()
        }
    }
}

impl From<Vec<u64>> for Data {
    fn from(elements: Vec<u64>) -> Self {
        Self::Many(Rc::new(elements))
    }
}

/// One call of a function.
struct Frame<'m> {
    function: &'m Function,
    values: SecondaryMap<Value, Data>,
}

struct Machine<'m> {
    functions: FxHashMap<&'m str, &'m Function>,
    memory: memory::Memory<'m>,
    shared: shared::SharedMemory,
    grid: [u32; 3],
    program: [u32; 3],
    programs_ended: u64,
    watch: &'m mut dyn FnMut(u64) -> ControlFlow<()>,
    max_steps: u64,
    /// The count of steps past which to call `watch`, or to stop.
    next_pause: u64,
    /// The elements that the program's values hold, and how many there is known to be memory for.
    held: usize,
    room: usize,
    depth: usize,
    report: Interpretation,
}

/// The kernel's parameters are numbers and pointers, and `arguments` fit them.
pub(crate) fn run(
    module: &Module,
    grid: [u32; 3],
    arguments: &[Argument],
    buffers: &mut [Vec<u8>],
    options: &InterpretOptions,
    watch: &mut dyn FnMut(u64) -> ControlFlow<()>,
) -> Ran<Interpretation> {
    let functions = module
        .functions
        .iter()
        .map(|function| (function.name.as_str(), function))
        .collect();
    let mut machine = Machine {
        functions,
        memory: memory::Memory { buffers, changes: 0 },
        shared: shared::SharedMemory::default(),
        grid,
        program: [0; 3],
        programs_ended: 0,
        watch,
        max_steps: options.max_steps,
        next_pause: limits::STEPS_BETWEEN_NEWS.min(options.max_steps),
        held: 0,
        room: limits::HELD_ELEMENTS_AT_A_TIME,
        depth: 0,
        report: Interpretation::default(),
    };
    let arguments: Values = arguments
        .iter()
        .map(|&argument| Data::One(memory::bits_of(argument)))
        .collect();
    let mut run_program = |program: [u32; 3]| {
        machine.program = program;
        machine.shared = shared::SharedMemory::default();
        let ran = machine.call(&module.functions[0], arguments.clone());
        machine.programs_ended += 1;
        ran.map(drop).map_err(|error| {
            Box::new(error.note(format!("in program ({}, {}, {})", program[0], program[1], program[2])))
        })
    };
    match &options.programs {
        Some(programs) => programs.iter().copied().try_for_each(&mut run_program)?,
        None if grid.contains(&0) => {}
        None => (0..grid[2])
            .try_for_each(|z| (0..grid[1]).try_for_each(|y| (0..grid[0]).try_for_each(|x| run_program([x, y, z]))))?,
    }
    Ok(machine.report)
}

fn fault<T>(code: &'static str, op: &Op, message: impl Into<String>) -> Ran<T> {
    Err(Box::new(Diagnostic::error(code, op.span, message)))
}

impl<'m> Machine<'m> {
    fn call(&mut self, function: &'m Function, arguments: Values) -> Ran<Values> {
        let mut frame = Frame {
            function,
            values: SecondaryMap::new(),
        };
        let held = self.held;
        let results = self.region(&mut frame, function.entry(), arguments);
        self.held = held;
        results
    }

    fn bind(&mut self, frame: &mut Frame, names: &[Value], values: Values) {
        for (&name, value) in names.iter().zip(values) {
            self.held += value.len();
            self.held -= std::mem::replace(&mut frame.values[name], value).len();
        }
    }

    /// Runs from `block` to a terminator that leaves the region, and gives its operands.
    fn region(&mut self, frame: &mut Frame<'m>, mut block: BlockId, mut arguments: Values) -> Ran<Values> {
        let function = frame.function;
        self.depth += 1;
        let mut branches = 0;
        'blocks: loop {
            self.bind(frame, &function[block].args, arguments);
            for op in function[block].ops.iter().map(|&op| &function[op]) {
                self.admit(function, op)?;
                let operands: Values = op
                    .operands
                    .iter()
                    .map(|&operand| frame.values[operand].clone())
                    .collect();
                if let OpKind::Branch(_) | OpKind::CondBranch(..) = op.kind {
                    branches += 1;
                    if branches > spin::MAX_TRIPS {
                        return spin::too_many_trips(op);
                    }
                    let edges = edges(function, op);
                    let (to, passed) = edges[usize::from(edges.len() == 2 && operands[0][0] == 0)];
                    (block, arguments) = (to, passed.iter().map(|&value| frame.values[value].clone()).collect());
                    continue 'blocks;
                } else if op.kind.is_terminator() {
                    self.depth -= 1;
                    return Ok(operands);
                }
                let results = self.op(frame, op, operands)?;
                self.bind(frame, &op.results, results);
            }
            unreachable!("a verified block ends in a terminator");
        }
    }

    fn op(&mut self, frame: &mut Frame<'m>, op: &Op, operands: Values) -> Ran<Values> {
        match &op.kind {
            OpKind::Call(name) => self.call(self.functions[&**name], operands),
            OpKind::If => self.region(frame, op.regions[usize::from(operands[0][0] == 0)], Values::new()),
            OpKind::For(options) => self.for_loop(frame, op, options.unsigned, operands),
            OpKind::While => self.while_loop(frame, op, operands),
            OpKind::Reduce { axis } => self.reduce(frame, op, *axis as usize, &operands),
            OpKind::Scan { axis, reverse } => self.scan(frame, op, *axis as usize, *reverse, &operands),
            OpKind::MapElementwise { pack } => self.map(frame, op, *pack as usize, &operands),
            _ => self.simple_op(frame.function, op, &operands),
        }
    }

    fn for_loop(&mut self, frame: &mut Frame<'m>, op: &Op, unsigned: bool, operands: Values) -> Ran<Values> {
        let ty = frame.function.ty(op.for_loop().lower).elem.scalar();
        let [mut counter, upper, step] = [0, 1, 2].map(|at| {
            if unsigned {
                i128::from(operands[at][0])
            } else {
                ty.signed(operands[at][0]).into()
            }
        });
        let mut carried = Values::from(&operands[3..]);
        if step <= 0 && counter < upper {
            let message = format!("this loop never ends, because its step is {step}");
            return Err(Box::new(
                Diagnostic::error("step-limit", op.span, message).field("endless", true),
            ));
        }
        let mut trips = 0;
        while counter < upper {
            if trips == TRIAL_TRIPS {
                self.afford(frame.function, op, (upper - counter - 1) / step + 1)?;
            }
            trips += 1;
            carried.insert(0, Data::One(counter as u64 & ty.mask()));
            carried = self.region(frame, op.regions[0], carried)?;
            counter += step;
        }
        Ok(carried)
    }

    fn while_loop(&mut self, frame: &mut Frame<'m>, op: &Op, mut carried: Values) -> Ran<Values> {
        let mut detector = spin::SpinDetector::default();
        for trip in 0..=spin::MAX_TRIPS {
            detector.check(frame.function, op, trip, &carried, self.memory.changes)?;
            carried = self.region(frame, op.regions[0], carried)?;
            if carried.remove(0)[0] == 0 {
                return Ok(carried);
            }
            carried = self.region(frame, op.regions[1], carried)?;
        }
        spin::too_many_trips(op)
    }

    /// Kept out of line, so that its frame is not on the stack once for each level of nesting.
    #[inline(never)]
    fn simple_op(&mut self, function: &Function, op: &Op, operands: &[Data]) -> Ran<Values> {
        Ok(match &op.kind {
            OpKind::ProgramId(axis) => smallvec![Data::One(self.program[usize::from(*axis)].into())],
            OpKind::NumPrograms(axis) => smallvec![Data::One(self.grid[usize::from(*axis)].into())],
            OpKind::Elementwise(kind) => {
                let result = tensors::elementwise(function, op, *kind, operands);
                let flops = match kind {
                    Elementwise::Float(FloatOp::Fma) => 2,
                    _ => u64::from(matches!(kind, Elementwise::Float(_) | Elementwise::Math(_))),
                };
                self.report.flops += flops * result.len() as u64;
                smallvec![result]
            }
            OpKind::Dot(_) | OpKind::DotScaled(_) => {
                let operands = self.with_tiles_read(function, op, operands)?;
                smallvec![self.dot(function, op, &operands)?]
            }
            OpKind::Shared(kind) => self.shared_op(function, op, kind, operands)?,
            OpKind::Load(_) | OpKind::Store(_) | OpKind::AtomicRmw(..) | OpKind::AtomicCas(_) => {
                self.access(function, op, operands)?
            }
            OpKind::Tiled(kind) => self.tiled(function, op, kind, operands)?,
            OpKind::Barrier | OpKind::Assume | OpKind::Hint(_) => Values::new(),
            OpKind::ThreadId | OpKind::WarpId => smallvec![Data::One(0)],
            OpKind::WarpSpecialize(_) | OpKind::Mbarrier(_) | OpKind::Tma(_) | OpKind::Tensor(_) => {
                return fault("unsupported", op, "the interpreter cannot run this op");
            }
            OpKind::Assert(message) => output::assert(function, op, message, &operands[0]).map(|()| Values::new())?,
            OpKind::Print(print) => {
                self.print(function, op, print, operands);
                Values::new()
            }
            OpKind::InlineAsm(_) => {
                let error = Diagnostic::error("unsupported", op.span, "the interpreter cannot run inline assembly");
                return Err(Box::new(error.note("run the kernel in the emulator or on a GPU")));
            }
            _ => tensors::rearrange(function, op, operands)?,
        })
    }
}
