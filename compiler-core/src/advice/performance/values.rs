//! Works out one element of an integer or a pointer, in a given program and on given trips of its loops.
//!
//! Only the ops that the element depends on are visited. A value that a loop carries is taken to change by the same amount
//! on every trip as on the first, which is exact for counters and for pointers that advance.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{
    Argument, Scalar, Workload, interpret,
    ir::{BlockId, Def, Function, Op, OpId, OpKind, SharedOp, Tiled, TmaOp, Value},
    layout::{apply, broadcast_mask, compress, invert_permutation, transposition},
};

/// An address is its buffer's number, counted from one, above this many bits of offset.
const OFFSET_BITS: u32 = 44;
/// These bound the stack and the time. Past either, a value is unknown.
const MOST_DEPTH: u32 = 200;
const MOST_STEPS: u32 = 400_000;
const MOST_WHILE_TRIPS: u64 = 1 << 24;

/// A program, and a trip of each of some loops. Any other loop is on its first trip.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Moment {
    program: [u32; 3],
    trips: SmallVec<[(OpId, u64); 2]>,
}

impl Moment {
    /// Programs are numbered in the order in which they start, with x changing fastest.
    pub(super) fn of_program(number: u64, grid: [u32; 3]) -> Self {
        let [x, y, _] = grid.map(u64::from);
        Self {
            program: [number % x, number / x % y, number / (x * y)].map(|id| id as u32),
            trips: SmallVec::new(),
        }
    }

    /// The same trips of another program.
    pub(super) fn in_program(&self, number: u64, grid: [u32; 3]) -> Self {
        Self {
            trips: self.trips.clone(),
            ..Self::of_program(number, grid)
        }
    }

    pub(super) fn on_trip(&self, repeat: OpId, trip: u64) -> Self {
        let mut moment = self.clone();
        moment.trips.retain(|(other, _)| *other != repeat);
        moment.trips.extend((trip > 0).then_some((repeat, trip)));
        moment
    }

    fn trip(&self, repeat: OpId) -> u64 {
        self.trips
            .iter()
            .find(|(other, _)| *other == repeat)
            .map_or(0, |&(_, trip)| trip)
    }
}

/// How far a number can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ground {
    Arguments,
    /// It depends on what the launch puts in a buffer.
    Contents,
    /// It depends on something unknown, which was stood in for by its position in its tensor or its buffer.
    Guess,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Number {
    pub bits: u64,
    pub ground: Ground,
}

impl Number {
    fn exact(bits: u64) -> Self {
        Self {
            bits,
            ground: Ground::Arguments,
        }
    }

    fn guess(bits: u64) -> Self {
        Self {
            bits,
            ground: Ground::Guess,
        }
    }

    /// `bits`, on the weakest ground of the numbers that it was computed from.
    fn from(bits: u64, operands: &[Self]) -> Self {
        let ground = operands.iter().map(|operand| operand.ground).max();
        Self {
            bits,
            ground: ground.unwrap_or(Ground::Arguments),
        }
    }
}

pub(super) struct Values<'a> {
    function: &'a Function,
    workload: &'a Workload,
    pub owners: SecondaryMap<BlockId, Option<OpId>>,
    known: FxHashMap<(Moment, Value, u32), Number>,
    depth: u32,
    steps: u32,
}

impl<'a> Values<'a> {
    pub(super) fn new(function: &'a Function, workload: &'a Workload) -> Self {
        let mut owners = SecondaryMap::new();
        for op in function.walk(function.entry()) {
            function[op]
                .regions
                .iter()
                .for_each(|&region| owners[region] = Some(op));
        }
        Self {
            function,
            workload,
            owners,
            known: FxHashMap::default(),
            depth: 0,
            steps: 0,
        }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.steps > MOST_STEPS
    }

    /// The buffer that an address is in.
    pub(super) fn buffer_at(&self, address: u64) -> Option<usize> {
        // An address may lie a little before its buffer, where a mask keeps it from being used.
        let nearest = address.wrapping_add(1 << (OFFSET_BITS - 1)) >> OFFSET_BITS;
        let buffer = usize::try_from(nearest.checked_sub(1)?).ok()?;
        (buffer < self.workload.buffer_bytes.len()).then_some(buffer)
    }

    pub(super) fn scalar(&mut self, moment: &Moment, value: Value) -> Number {
        self.element(moment, value, 0)
    }

    /// `index` is row-major.
    pub(super) fn element(&mut self, moment: &Moment, value: Value, index: u32) -> Number {
        let ty = self.function.ty(value);
        let index = index & (ty.count() - 1);
        let mask = ty.elem.storage().mask();
        self.steps = self.steps.saturating_add(1);
        if self.depth > MOST_DEPTH || self.is_spent() {
            return Number::guess(u64::from(index) & mask);
        }
        // Only ops that combine values are worth remembering.
        let is_shared = self.function.defining_op(value).is_none_or(|op| op.operands.len() > 1);
        let key = is_shared.then(|| (moment.clone(), value, index));
        if let Some(&known) = key.as_ref().and_then(|key| self.known.get(key)) {
            return known;
        }
        self.depth += 1;
        let found = match self.function.values[value].def {
            Def::Argument(block, position) => self.argument(moment, block, position, index),
            Def::Result(op, position) => self.result(moment, op, position, index),
        };
        self.depth -= 1;
        let mut number = found.unwrap_or(Number::guess(index.into()));
        number.bits &= mask;
        self.known.extend(key.map(|key| (key, number)));
        number
    }

    fn argument(&mut self, moment: &Moment, block: BlockId, position: usize, index: u32) -> Option<Number> {
        let function = self.function;
        let Some(owner) = self.owners[block] else {
            return Some(Number::exact(match *self.workload.arguments.get(position)? {
                Argument::Bits(bits) => bits,
                Argument::Pointer { buffer, offset } => ((buffer as u64 + 1) << OFFSET_BITS).wrapping_add(offset),
            }));
        };
        let op = &function[owner];
        let trip = moment.trip(owner);
        match (&op.kind, position) {
            (OpKind::For(_), 0) => {
                let lower = self.scalar(moment, op.for_loop().lower);
                let step = self.scalar(moment, op.for_loop().step);
                Some(Number::from(
                    lower.bits.wrapping_add(step.bits.wrapping_mul(trip)),
                    &[lower, step],
                ))
            }
            (OpKind::For(_), _) => Some(self.carried(moment, owner, position - 1, trip, index)),
            (OpKind::While, _) if block == op.regions[0] => Some(self.carried(moment, owner, position, trip, index)),
            (OpKind::While, _) => {
                let test = &function[function.terminator(op.regions[0])];
                Some(self.element(moment, *test.operands.get(position + 1)?, index))
            }
            _ => None,
        }
    }

    /// What the loop carries at `position` when `trip` begins.
    fn carried(&mut self, moment: &Moment, repeat: OpId, position: usize, trip: u64, index: u32) -> Number {
        let function = self.function;
        let op = &function[repeat];
        let initial = op.as_for().map_or(&op.operands[..], |counted| counted.initial);
        let at_first = moment.on_trip(repeat, 0);
        let first = self.element(&at_first, initial[position], index);
        if trip == 0 {
            return first;
        }
        let body = *op.regions.last().expect("a loop has a body");
        let second = self.element(&at_first, function[function.terminator(body)].operands[position], index);
        let change = second.bits.wrapping_sub(first.bits);
        Number::from(first.bits.wrapping_add(change.wrapping_mul(trip)), &[first, second])
    }

    fn result(&mut self, moment: &Moment, id: OpId, position: usize, index: u32) -> Option<Number> {
        let function = self.function;
        let op = &function[id];
        let result = function.ty(op.results[position]);
        Some(match &op.kind {
            &OpKind::Constant(bits) => Number::exact(bits),
            OpKind::DenseConstant(elements) => Number::exact(*elements.get(index as usize)?),
            &OpKind::ProgramId(axis) => Number::exact(moment.program[usize::from(axis)].into()),
            &OpKind::NumPrograms(axis) => Number::exact(self.workload.grid[usize::from(axis)].into()),
            &OpKind::MakeRange { start } => Number::exact((i64::from(start) + i64::from(index)) as u64),
            OpKind::Splat
            | OpKind::Unsplat
            | OpKind::ExpandDims { .. }
            | OpKind::Reshape { .. }
            | OpKind::ConvertLayout => self.element(moment, op.input(), index),
            OpKind::Broadcast => {
                let added = broadcast_mask(&function.ty(op.input()).shape, &result.shape);
                self.element(moment, op.input(), compress(index, !added))
            }
            OpKind::Trans { order } => {
                let back = invert_permutation(&transposition(&function.ty(op.input()).shape, order));
                self.element(moment, op.input(), apply(&back, index))
            }
            &OpKind::Elementwise(kind) => {
                let mut operands = [Number::exact(0); 3];
                let mut types: SmallVec<[Scalar; 3]> = SmallVec::new();
                for (number, &operand) in operands.iter_mut().zip(&op.operands) {
                    *number = self.element(moment, operand, index);
                    types.push(function.ty(operand).elem.storage());
                }
                let bits = interpret::evaluate(kind, &types, result.elem.storage(), operands.map(|number| number.bits));
                Number::from(bits, &operands)
            }
            OpKind::AddPtr => {
                let pointer = self.element(moment, op.add_ptr().pointers, index);
                let offset = self.element(moment, op.add_ptr().offsets, index);
                let elements = function.ty(op.add_ptr().offsets).elem.scalar().signed(offset.bits);
                let bytes = elements.wrapping_mul(result.elem.scalar().bytes().into());
                Number::from(pointer.bits.wrapping_add_signed(bytes), &[pointer, offset])
            }
            OpKind::Load(_) => self.loaded(moment, op, index)?,
            OpKind::Shared(SharedOp::Load) => self.staged(moment, op.source(), index)?,
            // A descriptor stands for the address of its tensor.
            OpKind::Tiled(Tiled::MakeDescriptor { .. }) => self.scalar(moment, *op.operands.first()?),
            OpKind::Tma(TmaOp::AsDescriptor) => self.described(moment, op.input())?,
            OpKind::If => {
                let condition = self.scalar(moment, op.condition());
                let taken = op.regions[usize::from(condition.bits == 0)];
                let yielded = self.element(moment, function[function.terminator(taken)].operands[position], index);
                Number::from(yielded.bits, &[condition, yielded])
            }
            OpKind::For(_) => {
                let trips = self.trips(moment, id);
                let last = self.carried(moment, id, position, trips.bits, index);
                Number::from(last.bits, &[trips, last])
            }
            _ => return None,
        })
    }

    fn loaded(&mut self, moment: &Moment, load: &Op, index: u32) -> Option<Number> {
        let access = load.memory();
        if let Some(mask) = access.mask.map(|mask| self.element(moment, mask, index))
            && mask.bits == 0
        {
            let other = access
                .other
                .map_or(Number::exact(0), |other| self.element(moment, other, index));
            return Some(Number::from(other.bits, &[mask, other]));
        }
        let address = self.element(moment, access.pointers, index);
        let size = self.function.ty(access.pointers).elem.scalar().bytes() as usize;
        let offset = usize::try_from(address.bits & ((1 << OFFSET_BITS) - 1)).ok()?;
        let contents = self
            .buffer_at(address.bits)
            .and_then(|buffer| self.workload.contents.get(buffer));
        let Some(bytes) = contents.and_then(|contents| contents.get(offset..)?.get(..size)) else {
            return Some(Number::guess((offset / size) as u64));
        };
        Some(Number {
            bits: bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
            ground: address.ground.max(Ground::Contents),
        })
    }

    /// An element of a tile of shared memory, if one op fills that from registers.
    fn staged(&mut self, moment: &Moment, tile: Value, index: u32) -> Option<Number> {
        let function = self.function;
        let maker = function.defining_op(tile)?;
        let stored = if maker.kind == OpKind::Shared(SharedOp::Alloc) {
            *maker.operands.first()?
        } else {
            let stores = function
                .ops
                .values()
                .filter(|op| op.kind == OpKind::Shared(SharedOp::Store));
            stores
                .filter(|op| op.operands.len() == 2)
                .map(Op::local_store)
                .find(|store| store.tile == tile)?
                .value
        };
        Some(self.element(moment, stored, index))
    }

    /// The address of the tensor whose map is written at `map`.
    fn described(&mut self, moment: &Moment, map: Value) -> Option<Number> {
        let makers = self
            .function
            .ops
            .values()
            .filter(|op| matches!(op.kind, OpKind::Tma(TmaOp::CreateMap(_))));
        let base = makers.map(Op::create_map).find(|made| made.map == map)?.base;
        Some(self.scalar(moment, base))
    }

    /// How many trips a `for` or a `while` makes.
    pub(super) fn trips(&mut self, moment: &Moment, repeat: OpId) -> Number {
        let function = self.function;
        let Some(counted) = function[repeat].as_for() else {
            return self.while_trips(moment, repeat);
        };
        let bounds = [counted.lower, counted.upper, counted.step].map(|bound| self.scalar(moment, bound));
        let scalar = function.ty(counted.lower).elem.scalar();
        let [lower, upper, step] = bounds.map(|bound| match counted.unsigned {
            true => i128::from(bound.bits),
            false => i128::from(scalar.signed(bound.bits)),
        });
        let trips = if step > 0 {
            (upper - lower + step - 1).max(0) / step
        } else {
            0
        };
        Number::from(trips as u64, &bounds)
    }

    /// The first trip whose test fails, found by doubling and then by halving.
    fn while_trips(&mut self, moment: &Moment, repeat: OpId) -> Number {
        let function = self.function;
        let condition = function[function.terminator(function[repeat].regions[0])].condition();
        let mut ground = Ground::Arguments;
        let mut goes_on = |trip: u64| {
            let test = self.scalar(&moment.on_trip(repeat, trip), condition);
            ground = ground.max(test.ground);
            test.bits != 0
        };
        let mut least = 0;
        let mut most = 0;
        while goes_on(most) {
            if most > MOST_WHILE_TRIPS {
                return Number::guess(0);
            }
            least = most + 1;
            most = 2 * least;
        }
        while least < most {
            let middle = least.midpoint(most);
            if goes_on(middle) {
                least = middle + 1;
            } else {
                most = middle;
            }
        }
        Number { bits: least, ground }
    }
}
