//! The reference semantics: runs a module as it was read, one program after another.
//!
//! It knows nothing of layouts or targets, so that compiled code can be checked against it.

mod arithmetic;
mod collective;
mod dots;
mod memory;
mod output;
mod tensors;
mod tiled;

use std::{ops::Deref, rc::Rc};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

pub(crate) use arithmetic::evaluate;

use crate::{Argument, Diagnostic, InterpretOptions, Interpretation, ir::*};

/// The most elements that the values of one program may hold at a time, at eight bytes each.
pub(crate) const MAX_HELD_ELEMENTS: usize = 1 << 27;
/// The most trips of one `scf.while` or cycle of branches. An endless one would take a minute to use up the steps.
const MAX_TRIPS: u32 = 1 << 22;
/// A counted loop runs this many trips before its length is judged, since a fault in them says more than a limit.
const TRIAL_TRIPS: u64 = 1 << 10;
/// What an op on few elements costs, in steps.
const LEAST_STEPS: u64 = 8;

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
        if count == 1 { Self::One(element(0)) } else { (0..count).map(element).collect::<Vec<_>>().into() }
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
    grid: [u32; 3],
    program: [u32; 3],
    max_steps: u64,
    held: usize,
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
) -> Ran<Interpretation> {
    let functions = module.functions.iter().map(|function| (function.name.as_str(), function)).collect();
    let (memory, max_steps) = (memory::Memory { buffers }, options.max_steps);
    let mut machine = Machine {
        functions,
        memory,
        grid,
        program: [0; 3],
        max_steps,
        held: 0,
        depth: 0,
        report: Interpretation::default(),
    };
    let arguments: Values = arguments.iter().map(|&argument| Data::One(memory::bits_of(argument))).collect();
    let mut run_program = |program: [u32; 3]| {
        machine.program = program;
        let ran = machine.call(&module.functions[0], arguments.clone());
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

fn endless<T>(op: &Op) -> Ran<T> {
    step_limit(op, format!("this loop did not end within {MAX_TRIPS} trips"))
}

/// What `op` costs, apart from its regions and a dot's products.
fn steps_of(function: &Function, op: &Op) -> u64 {
    let elements = op.results.first().or(op.operands.first()).map_or(1, |&value| function.ty(value).count());
    u64::from(elements).max(LEAST_STEPS)
}

fn step_limit<T>(op: &Op, message: String) -> Ran<T> {
    let error = Diagnostic::error("step-limit", op.span, message);
    Err(Box::new(error.note("programs run one after another here, so one that waits for a later one never ends")))
}

impl<'m> Machine<'m> {
    fn spend(&mut self, steps: u64, op: &Op) -> Ran<()> {
        self.report.steps = self.report.steps.saturating_add(steps.max(LEAST_STEPS));
        if self.report.steps <= self.max_steps {
            return Ok(());
        }
        step_limit(op, format!("the launch did not end within {} steps", self.max_steps))
    }

    fn call(&mut self, function: &'m Function, arguments: Values) -> Ran<Values> {
        let (mut frame, held) = (Frame { function, values: SecondaryMap::new() }, self.held);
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
                self.spend(steps_of(function, op), op)?;
                if self.depth > 2 * MAX_NESTING {
                    return fault(
                        "limit-exceeded",
                        op,
                        format!("calls and regions nest more than {} deep here", 2 * MAX_NESTING),
                    );
                }
                if self.held > MAX_HELD_ELEMENTS {
                    return fault(
                        "limit-exceeded",
                        op,
                        format!("the program's values hold more than {MAX_HELD_ELEMENTS} elements"),
                    );
                }
                let operands: Values = op.operands.iter().map(|&operand| frame.values[operand].clone()).collect();
                if let OpKind::Branch(_) | OpKind::CondBranch(..) = op.kind {
                    branches += 1;
                    if branches > MAX_TRIPS {
                        return endless(op);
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
        let ty = frame.function.ty(op.operands[0]).elem.scalar();
        let [mut counter, upper, step] =
            [0, 1, 2].map(|at| if unsigned { i128::from(operands[at][0]) } else { ty.signed(operands[at][0]).into() });
        let mut carried = Values::from(&operands[3..]);
        if step <= 0 && counter < upper {
            return fault("step-limit", op, format!("this loop never ends, because its step is {step}"));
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

    /// Refuses now a loop whose remaining trips are sure to use up the steps.
    fn afford(&self, function: &Function, op: &Op, trips: i128) -> Ran<()> {
        let each: u64 = function[op.regions[0]].ops.iter().map(|&op| steps_of(function, &function[op])).sum();
        if trips * i128::from(each) <= i128::from(self.max_steps - self.report.steps) {
            return Ok(());
        }
        let limit = self.max_steps;
        step_limit(op, format!("this loop has {trips} more trips, so the launch cannot end within {limit} steps"))
    }

    fn while_loop(&mut self, frame: &mut Frame<'m>, op: &Op, mut carried: Values) -> Ran<Values> {
        for _ in 0..=MAX_TRIPS {
            carried = self.region(frame, op.regions[0], carried)?;
            if carried.remove(0)[0] == 0 {
                return Ok(carried);
            }
            carried = self.region(frame, op.regions[1], carried)?;
        }
        endless(op)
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
            OpKind::Dot(_) | OpKind::DotScaled(_) => smallvec![self.dot(function, op, operands)?],
            OpKind::Load(_) | OpKind::Store(_) | OpKind::AtomicRmw(..) | OpKind::AtomicCas(_) => {
                self.access(function, op, operands)?
            }
            OpKind::Tiled(kind) => self.tiled(function, op, kind, operands)?,
            OpKind::Barrier | OpKind::Assume => Values::new(),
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
