//! Regions, loops, branches and calls.
//!
//! Where a partition stands is held as data, and not on Rust's stack, so that it can stop at a wait while another runs.

use cranelift_entity::SecondaryMap;

use super::{Data, Machine, Ran, Values, fault, spin};
use crate::{Diagnostic, Span, ir::*};

/// A counted loop runs this many trips before its length is judged, since a fault in them says more than a limit.
const TRIAL_TRIPS: u64 = 1 << 10;

/// One call of a function.
pub(super) struct Frame<'m> {
    pub function: &'m Function,
    values: SecondaryMap<Value, Data>,
    /// The elements that it adds to `Machine::held`.
    held: usize,
}

impl<'m> Frame<'m> {
    fn new(function: &'m Function, values: SecondaryMap<Value, Data>) -> Self {
        Self {
            function,
            values,
            held: 0,
        }
    }

    pub(super) fn data(&self, value: Value) -> &Data {
        &self.values[value]
    }

    pub(super) fn ty(&self, value: Value) -> &'m Type {
        self.function.ty(value)
    }

    /// A predicate that is left out holds.
    pub(super) fn holds(&self, predicate: impl Into<Option<Value>>) -> bool {
        predicate.into().is_none_or(|value| self.values[value][0] & 1 == 1)
    }

    /// The elements of an integer value.
    pub(super) fn integers(&self, value: Value) -> impl Iterator<Item = i64> {
        let scalar = self.ty(value).elem.storage();
        self.values[value].iter().map(move |&bits| scalar.signed(bits))
    }

    /// The value of an integer scalar.
    pub(super) fn integer(&self, value: Value) -> i64 {
        self.ty(value).elem.storage().signed(self.values[value][0])
    }
}

/// A region that has been entered, and how far it has come.
struct Region<'m> {
    block: BlockId,
    next: usize,
    branches: u32,
    role: Role<'m>,
}

/// What a region is to the op that entered it, and so what happens at its end.
enum Role<'m> {
    /// A kernel, a partition or a combiner, whose values go back to Rust.
    Outermost,
    Callee(&'m Op),
    Branch(&'m Op),
    Counted(&'m Op, Counter),
    WhileTest(&'m Op, Box<Repeats>),
    WhileBody(&'m Op, Box<Repeats>),
    DefaultPartition(&'m Op),
}

struct Counter {
    value: i128,
    upper: i128,
    step: i128,
    trip: u64,
}

#[derive(Default)]
struct Repeats {
    trip: u32,
    detector: spin::SpinDetector,
}

/// Where one partition stands.
pub(super) struct Task<'m> {
    frames: Vec<Frame<'m>>,
    regions: Vec<Region<'m>>,
}

/// Why a task stopped running.
pub(super) enum Pause<'m> {
    Ended(Values),
    /// Its next op is a wait that cannot return yet.
    Blocked,
    /// It is in a `while` loop, which may be polling for what another partition stores.
    TookTurn,
    /// It has entered the default region of this `ttg.warp_specialize`, whose other partitions must be started.
    Forked(&'m Op),
}

impl<'m> Task<'m> {
    fn new(frame: Frame<'m>) -> Self {
        Self {
            frames: vec![frame],
            regions: Vec::new(),
        }
    }

    pub(super) fn frame(&self) -> &Frame<'m> {
        self.frames.last().expect("a task is in a function")
    }

    fn frame_mut(&mut self) -> &mut Frame<'m> {
        self.frames.last_mut().expect("a task is in a function")
    }

    fn region(&mut self) -> &mut Region<'m> {
        self.regions.last_mut().expect("a running task is in a region")
    }

    pub(super) fn next_op(&self) -> &'m Op {
        let function = self.frame().function;
        let region = self.regions.last().expect("a running task is in a region");
        &function[function[region.block].ops[region.next]]
    }

    /// Whether it is in the region of a reduction, a scan or a map.
    pub(super) fn is_in_combiner(&self) -> bool {
        self.regions
            .iter()
            .skip(1)
            .any(|region| matches!(region.role, Role::Outermost))
    }

    /// The calls that it is within, outermost first.
    pub(super) fn calls(&self) -> impl Iterator<Item = &'m Op> {
        self.regions.iter().filter_map(|region| match region.role {
            Role::Callee(op) => Some(op),
            _ => None,
        })
    }

    /// The loops that it is within, outermost first, each with the number of its trip.
    pub(super) fn trips(&self) -> impl Iterator<Item = (Span, u64)> {
        self.regions.iter().filter_map(|region| match &region.role {
            Role::Counted(op, counter) => Some((op.span, counter.trip)),
            Role::WhileTest(op, repeats) | Role::WhileBody(op, repeats) => Some((op.span, repeats.trip.into())),
            _ => None,
        })
    }
}

impl<'m> Machine<'m> {
    pub(super) fn kernel_task(&mut self, kernel: &'m Function, arguments: Values) -> Task<'m> {
        let mut task = Task::new(Frame::new(kernel, SecondaryMap::new()));
        self.enter(&mut task, kernel.entry(), arguments, Role::Outermost);
        task
    }

    /// A task that runs `region`, and sees the values that `parent` has now.
    pub(super) fn partition_task(&mut self, parent: &Task<'m>, region: BlockId) -> Task<'m> {
        let outer = parent.frame();
        let mut task = Task::new(Frame::new(outer.function, outer.values.clone()));
        self.enter(&mut task, region, Values::new(), Role::Outermost);
        task
    }

    pub(super) fn leave_frame(&mut self, task: &mut Task) {
        let frame = task.frames.pop().expect("a task is in a function");
        self.held -= frame.held;
    }

    /// Runs the region of a reduction, a scan or a map, and gives what it yields.
    pub(super) fn combiner(&mut self, task: &mut Task<'m>, block: BlockId, arguments: Values) -> Ran<Values> {
        self.enter(task, block, arguments, Role::Outermost);
        loop {
            match self.resume(task)? {
                Pause::Ended(values) => return Ok(values),
                Pause::TookTurn => {}
                Pause::Blocked | Pause::Forked(_) => {
                    let message = "a region that combines scalars cannot wait, or start partitions";
                    return fault("unsupported", task.next_op(), message);
                }
            }
        }
    }

    fn bind(&mut self, task: &mut Task, names: &[Value], values: Values) {
        let frame = task.frame_mut();
        self.held -= frame.held;
        for (&name, value) in names.iter().zip(values) {
            frame.held += value.len();
            let old = std::mem::replace(&mut frame.values[name], value);
            frame.held = frame.held.saturating_sub(old.len());
        }
        self.held += frame.held;
    }

    fn enter(&mut self, task: &mut Task<'m>, block: BlockId, arguments: Values, role: Role<'m>) {
        let function = task.frame().function;
        self.bind(task, &function[block].args, arguments);
        task.regions.push(Region {
            block,
            next: 0,
            branches: 0,
            role,
        });
    }

    pub(super) fn resume(&mut self, task: &mut Task<'m>) -> Ran<Pause<'m>> {
        loop {
            let op = task.next_op();
            let must_wait = match op.kind {
                OpKind::Mbarrier(BarrierOp::Wait) => self.must_wait(task.frame(), op)?,
                OpKind::Yield => self.running_partitions > 0 && matches!(task.region().role, Role::DefaultPartition(_)),
                _ => false,
            };
            if must_wait {
                return Ok(Pause::Blocked);
            }
            self.admit(task.frame().function, op, task.regions.len())?;
            task.region().next += 1;
            if let Some(pause) = self.step(task, op)? {
                return Ok(pause);
            }
        }
    }

    #[inline]
    fn step(&mut self, task: &mut Task<'m>, op: &'m Op) -> Ran<Option<Pause<'m>>> {
        let frame = task.frame();
        let operands: Values = op.operands.iter().map(|&operand| frame.data(operand).clone()).collect();
        match op.kind {
            OpKind::If | OpKind::Condition | OpKind::CondBranch(..) => self.check_steering(op, &operands[..1]),
            OpKind::For(_) => self.check_steering(op, &operands[..3]),
            _ => {}
        }
        match &op.kind {
            OpKind::Yield | OpKind::Return | OpKind::Condition => return self.leave(task, operands),
            OpKind::Branch(_) | OpKind::CondBranch(..) => self.branch(task, op)?,
            OpKind::Call(name) => {
                let callee = self.functions[&**name];
                task.frames.push(Frame::new(callee, SecondaryMap::new()));
                self.enter(task, callee.entry(), operands, Role::Callee(op));
            }
            OpKind::If => {
                let taken = op.regions[usize::from(!frame.holds(op.condition()))];
                self.enter(task, taken, Values::new(), Role::Branch(op));
            }
            OpKind::For(_) => self.start_counted_loop(task, op)?,
            OpKind::While => self.test_while(task, op, Box::default(), operands)?,
            OpKind::WarpSpecialize(_) => {
                self.enter(task, op.regions[0], Values::new(), Role::DefaultPartition(op));
                return Ok(Some(Pause::Forked(op)));
            }
            _ => {
                let ran = self.op(task, op, &operands);
                let mut results = ran.map_err(|fault| self.with_cause(task, op, fault))?;
                if self.checks.is_some() && !task.is_in_combiner() {
                    self.check_op(task, op, &operands, &mut results);
                }
                self.bind(task, &op.results, results);
            }
        }
        Ok(None)
    }

    /// Ends the innermost region, whose terminator has these operands.
    fn leave(&mut self, task: &mut Task<'m>, mut values: Values) -> Ran<Option<Pause<'m>>> {
        match task.regions.pop().expect("a running task is in a region").role {
            Role::Outermost => return Ok(Some(Pause::Ended(values))),
            Role::Callee(op) => {
                self.leave_frame(task);
                self.bind(task, &op.results, values);
            }
            Role::Branch(op) => self.bind(task, &op.results, values),
            Role::DefaultPartition(op) => {
                self.join_partitions();
                self.bind(task, &op.results, values);
            }
            Role::Counted(op, mut counter) => {
                counter.value += counter.step;
                counter.trip += 1;
                self.next_counted_trip(task, op, counter, values)?;
            }
            Role::WhileTest(op, repeats) => match values.remove(0)[0] {
                0 => self.bind(task, &op.results, values),
                _ => self.enter(task, op.regions[1], values, Role::WhileBody(op, repeats)),
            },
            Role::WhileBody(op, mut repeats) => {
                repeats.trip += 1;
                self.test_while(task, op, repeats, values)?;
                return Ok((self.running_partitions > 0).then_some(Pause::TookTurn));
            }
        }
        Ok(None)
    }

    fn branch(&mut self, task: &mut Task<'m>, op: &Op) -> Ran<()> {
        let frame = task.frame();
        let function = frame.function;
        let edges = edges(function, op);
        let (to, passed) = edges[usize::from(edges.len() == 2 && !frame.holds(op.condition()))];
        let arguments = passed.iter().map(|&value| frame.data(value).clone()).collect();
        self.bind(task, &function[to].args, arguments);

        let region = task.region();
        region.block = to;
        region.next = 0;
        region.branches += 1;
        if region.branches > spin::MAX_TRIPS {
            return spin::too_many_trips(op);
        }
        Ok(())
    }

    fn start_counted_loop(&mut self, task: &mut Task<'m>, op: &'m Op) -> Ran<()> {
        let frame = task.frame();
        let counted = op.for_loop();
        let number = |value| match counted.unsigned {
            true => i128::from(frame.data(value)[0]),
            false => i128::from(frame.integer(value)),
        };
        let counter = Counter {
            value: number(counted.lower),
            upper: number(counted.upper),
            step: number(counted.step),
            trip: 0,
        };
        if counter.step <= 0 && counter.value < counter.upper {
            let message = format!("this loop never ends, because its step is {}", counter.step);
            let error = Diagnostic::error("step-limit", op.span, message);
            return Err(Box::new(error.field("endless", true)));
        }
        let initial = counted.initial.iter().map(|&value| frame.data(value).clone()).collect();
        self.next_counted_trip(task, op, counter, initial)
    }

    fn next_counted_trip(&mut self, task: &mut Task<'m>, op: &'m Op, counter: Counter, mut carried: Values) -> Ran<()> {
        if counter.value >= counter.upper {
            self.bind(task, &op.results, carried);
            return Ok(());
        }
        let frame = task.frame();
        if counter.trip == TRIAL_TRIPS {
            let trips_left = (counter.upper - counter.value - 1) / counter.step + 1;
            self.afford(frame.function, op, trips_left)?;
        }
        let counted = op.for_loop();
        let mask = frame.ty(counted.lower).elem.scalar().mask();
        carried.insert(0, Data::One(counter.value as u64 & mask));
        self.enter(task, counted.body, carried, Role::Counted(op, counter));
        Ok(())
    }

    fn test_while(&mut self, task: &mut Task<'m>, op: &'m Op, mut repeats: Box<Repeats>, carried: Values) -> Ran<()> {
        if repeats.trip > spin::MAX_TRIPS {
            return spin::too_many_trips(op);
        }
        // Another partition may yet change what the loop tests.
        if self.running_partitions == 0 {
            let function = task.frame().function;
            let trip = repeats.trip;
            repeats
                .detector
                .check(function, op, trip, &carried, self.memory.changes)?;
        }
        self.enter(task, op.regions[0], carried, Role::WhileTest(op, repeats));
        Ok(())
    }
}
