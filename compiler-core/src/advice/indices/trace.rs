//! Follows a kernel's index arithmetic, and lists its accesses, its comparisons and its loops.

use std::collections::BTreeSet;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{
    bounds::{Bound, clamp},
    expr::{Atom, Expr, Operation},
    symbol::{Address, Comparison, Symbol, arithmetic},
};
use crate::ir::*;

/// A loop's body is followed twice, so nested loops multiply. Past this many ops the rest is left out.
const MOST_OPS: usize = 100_000;
/// The most accesses, and the most comparisons, that are kept.
const MOST_RECORDS: usize = 256;
/// After a reshape a lane lies along no axis. Adding this to its axis keeps it apart from those that do.
const RESHAPED: u32 = MAX_RANK as u32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Effect {
    Load,
    Store,
    Atomic,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Access {
    pub parameter: usize,
    /// In elements of the parameter's type.
    pub offset: Expr,
    pub effect: Effect,
    /// Its mask, and the conditions of the `if`s around it.
    pub guards: Vec<Comparison>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Loop {
    pub lower: Expr,
    pub upper: Expr,
    pub step: Expr,
    pub trip: Expr,
}

#[derive(Clone, Default)]
pub(crate) struct Trace {
    pub accesses: BTreeSet<Access>,
    /// The same in the kernel's order, each with its op. One that may lead into several buffers is left out.
    pub in_order: Vec<(OpId, Access)>,
    /// What each value is, on any trip of the loops around it.
    pub symbols: SecondaryMap<Value, Symbol>,
    pub loops: BTreeSet<Loop>,
    /// Those that the kernel uses, in a mask or otherwise.
    pub comparisons: BTreeSet<Comparison>,
    /// Those that it computes and then drops.
    pub unused_comparisons: BTreeSet<Comparison>,
    /// What its hints and assertions demand: a parameter, and what must divide it.
    pub multiples: BTreeSet<(usize, i64)>,
    pub unused_parameters: BTreeSet<usize>,
    /// The buffers whose elements it reads as unsigned.
    pub unsigned: BTreeSet<usize>,
    /// The buffers that hold the scales of a scaled dot.
    pub scales: BTreeSet<usize>,
    pub has_assertions: bool,
    /// Whether some access is not listed.
    pub incomplete: bool,
}

/// `function` is one block, with no calls. What goes through a block pointer or a descriptor is left out.
pub(crate) fn trace(function: &Function) -> Trace {
    let mut tracer = Tracer {
        function,
        used: used_values(function),
        symbols: SecondaryMap::new(),
        guards: Vec::new(),
        depth: 0,
        followed: 0,
        recording: true,
        trace: Trace::default(),
    };
    let parameters = &function[function.entry()].args;
    let symbols = parameters
        .iter()
        .enumerate()
        .map(|(parameter, &value)| match function.ty(value).elem {
            Elem::Pointer(_) => Symbol::Pointer(vec![Address {
                parameter,
                offset: 0.into(),
            }]),
            _ if is_integer(function.ty(value)) => Symbol::Integer(Atom::Parameter(parameter).into()),
            _ => Symbol::Other,
        });
    tracer.region(function.entry(), symbols.collect());
    let unused_parameters = (0..parameters.len())
        .filter(|&at| !tracer.used.contains(parameters[at]))
        .collect();
    Trace {
        unused_parameters,
        symbols: tracer.symbols,
        ..tracer.trace
    }
}

/// The values on which some effect depends.
pub(crate) fn used_values(function: &Function) -> EntitySet<Value> {
    let mut used = EntitySet::new();
    for op in function
        .walk(function.entry())
        .into_iter()
        .rev()
        .map(|op| &function[op])
    {
        if !op.kind.is_pure() || op.results.iter().any(|&result| used.contains(result)) {
            used.extend(op.operands.iter().copied());
        }
    }
    used
}

fn is_integer(ty: &Type) -> bool {
    matches!(ty.elem, Elem::Scalar(scalar) if !scalar.is_float() && scalar != Scalar::I1)
}

struct Tracer<'f> {
    function: &'f Function,
    used: EntitySet<Value>,
    symbols: SecondaryMap<Value, Symbol>,
    /// What holds in the current region.
    guards: Vec<Comparison>,
    /// How many loops enclose it.
    depth: usize,
    followed: usize,
    /// False while a loop's body is followed only to learn how its carried values advance.
    recording: bool,
    trace: Trace,
}

impl Tracer<'_> {
    fn integer(&self, value: Value) -> Expr {
        match &self.symbols[value] {
            Symbol::Integer(known) => known.clone(),
            _ => Atom::Unknown(value).into(),
        }
    }

    fn symbols_of(&self, values: &[Value]) -> Vec<Symbol> {
        values.iter().map(|&value| self.symbols[value].clone()).collect()
    }

    fn bind(&mut self, values: &[Value], symbols: Vec<Symbol>) {
        let symbols = symbols.into_iter().chain(std::iter::repeat(Symbol::Other));
        for (&value, symbol) in values.iter().zip(symbols) {
            self.symbols[value] = if symbol.is_too_large() { Symbol::Other } else { symbol };
            self.note_alignment(value);
        }
    }

    /// Follows a block, and gives the operands of its terminator.
    fn region(&mut self, block: BlockId, arguments: Vec<Symbol>) -> Vec<Symbol> {
        let function = self.function;
        self.bind(&function[block].args, arguments);
        for &id in &function[block].ops {
            let op = &function[id];
            self.followed += 1;
            if self.followed > MOST_OPS {
                self.trace.incomplete = true;
                break;
            }
            let results = match op.kind {
                OpKind::For(_) => self.for_loop(op),
                OpKind::While => self.while_loop(op),
                OpKind::If => self.branches(op),
                OpKind::WarpSpecialize(_) => {
                    op.partitions()
                        .for_each(|(_, region)| drop(self.region(region, Vec::new())));
                    self.region(op.regions[0], Vec::new())
                }
                _ => vec![self.simple_op(id)],
            };
            self.bind(&op.results, results);
        }
        self.symbols_of(&function[function.terminator(block)].operands)
    }

    fn guarded_region(&mut self, guards: &[Comparison], block: BlockId, arguments: Vec<Symbol>) -> Vec<Symbol> {
        let outer = self.guards.len();
        self.guards.extend_from_slice(guards);
        let results = self.region(block, arguments);
        self.guards.truncate(outer);
        results
    }

    fn branches(&mut self, op: &Op) -> Vec<Symbol> {
        let condition = self.symbols[op.condition()].clone();
        let taken = self.guarded_region(condition.if_true(), op.regions[0], Vec::new());
        let other = self.guarded_region(&condition.if_false(), op.regions[1], Vec::new());
        taken
            .iter()
            .zip(&other)
            .map(|(taken, other)| taken.either(other))
            .collect()
    }

    fn for_loop(&mut self, op: &Op) -> Vec<Symbol> {
        let [lower, upper, step] = [0, 1, 2].map(|at| self.integer(op.operands[at]));
        let count = (upper.clone() - lower.clone()).ceiling_div(step.clone());
        let trip = Expr::from(Atom::Trip {
            depth: self.depth,
            count: count.clone(),
        });
        let counter = Symbol::Integer(lower.clone() + step.clone() * trip.clone());
        if self.recording && self.trace.loops.len() < MOST_RECORDS {
            self.trace.loops.insert(Loop {
                lower,
                upper,
                step,
                trip: trip.clone(),
            });
        }
        let body = op.regions[0];
        self.any_loop(
            op.for_loop().initial,
            &self.function[body].args[1..],
            &trip,
            &count,
            &|tracer, carried| tracer.region(body, [vec![counter.clone()], carried].concat()),
        )
    }

    fn while_loop(&mut self, op: &Op) -> Vec<Symbol> {
        let test = op.regions[0];
        let body = op.regions[1];
        let condition = self.function[self.function.terminator(test)].condition();
        let count = Expr::from(Atom::Unknown(condition));
        let trip = Expr::from(Atom::Trip {
            depth: self.depth,
            count: count.clone(),
        });
        self.any_loop(
            &op.operands,
            &self.function[test].args,
            &trip,
            &count,
            &|tracer, carried| {
                let mut passed = tracer.region(test, carried);
                let condition = passed.remove(0);
                tracer.guarded_region(condition.if_true(), body, passed)
            },
        );
        Vec::new()
    }

    /// Follows a loop twice: first to find the carried values that grow by the same amount on each trip, and then with
    /// those written as `initial + amount * trip`. Gives the carried values after `count` trips.
    fn any_loop(
        &mut self,
        initial: &[Value],
        carried: &[Value],
        trip: &Expr,
        count: &Expr,
        one_trip: &dyn Fn(&mut Self, Vec<Symbol>) -> Vec<Symbol>,
    ) -> Vec<Symbol> {
        let initial = self.symbols_of(initial);
        let placeholder = |(symbol, &value): (&Symbol, &Value)| match symbol {
            Symbol::Integer(_) | Symbol::Pointer(_) => symbol.map(|_| Atom::Unknown(value).into()),
            _ => Symbol::Other,
        };
        let before: Vec<Symbol> = initial.iter().zip(carried).map(placeholder).collect();

        self.depth += 1;
        let was_recording = std::mem::replace(&mut self.recording, false);
        let after = one_trip(self, before.clone());
        self.recording = was_recording;

        let changes = |atom: &Atom| match atom {
            Atom::Unknown(value) => carried.contains(value),
            _ => trip.atom() == Some(atom),
        };
        let after_trips = |trips: &Expr| -> Vec<Symbol> {
            let advanced = |at: usize| {
                let amount = after[at].position()?.clone() - before[at].position()?.clone();
                (!amount.contains(&changes))
                    .then(|| initial[at].map(|start| start.clone() + amount.clone() * trips.clone()))
            };
            (0..initial.len())
                .map(|at| advanced(at).unwrap_or_else(|| before[at].clone()))
                .collect()
        };
        if self.recording {
            one_trip(self, after_trips(trip));
        }
        self.depth -= 1;
        after_trips(count)
    }

    fn simple_op(&mut self, id: OpId) -> Symbol {
        let function = self.function;
        let op = &function[id];
        let operand = |at: usize| &self.symbols[op.operands[at]];
        let renumbered = |renumber: &dyn Fn(u32) -> u32| operand(0).map(|expr| expr.with_axes(&renumber));
        match op.kind {
            OpKind::Constant(bits) if is_integer(function.ty(op.results[0])) => {
                Symbol::Integer(function.ty(op.results[0]).elem.scalar().signed(bits).into())
            }
            OpKind::ProgramId(axis) => Symbol::Integer(Atom::ProgramId(axis.into()).into()),
            OpKind::NumPrograms(axis) => Symbol::Integer(Atom::NumPrograms(axis.into()).into()),
            OpKind::MakeRange { start } => Symbol::Integer(match function.ty(op.results[0]).count() {
                1 => i64::from(start).into(),
                size => Expr::from(i64::from(start)) + Atom::Lane { axis: 0, size }.into(),
            }),
            OpKind::Splat | OpKind::Unsplat | OpKind::Broadcast | OpKind::ConvertLayout => operand(0).clone(),
            OpKind::ExpandDims { axis: new } => renumbered(&|axis| axis + u32::from(axis >= new)),
            OpKind::Trans { ref order } => {
                renumbered(&|axis| order.iter().position(|&from| from == axis).map_or(axis, |to| to as u32))
            }
            OpKind::Reshape { .. } => renumbered(&|axis| axis + RESHAPED),
            OpKind::Join | OpKind::Cat => operand(0).either(operand(1)),
            OpKind::Elementwise(kind) => self.elementwise(op, kind),
            OpKind::AddPtr => self.add_pointer(op),
            OpKind::Load(_) | OpKind::Shared(SharedOp::AsyncCopy { .. }) => self.access(id, Effect::Load),
            OpKind::Store(_) => self.access(id, Effect::Store),
            OpKind::AtomicRmw(..) | OpKind::AtomicCas(_) => self.access(id, Effect::Atomic),
            OpKind::Assume | OpKind::Assert(_) => {
                if let Symbol::Divides(divisor, dividend) = operand(0).clone() {
                    self.demand_multiple(&dividend, divisor);
                }
                self.trace.has_assertions |= op.kind != OpKind::Assume;
                Symbol::Other
            }
            // What a tile was filled with is followed through it.
            OpKind::Shared(SharedOp::Alloc | SharedOp::Load) | OpKind::Tensor(TensorOp::Alloc) => op
                .operands
                .first()
                .map_or(Symbol::Other, |&source| self.symbols[source].clone()),
            OpKind::DotScaled(_) => self.note_scales(op.dot().scales.into_iter().flatten()),
            OpKind::Tensor(TensorOp::Mma(_)) => {
                self.note_scales(op.as_tensor_mma().and_then(|mma| mma.scales).into_iter().flatten())
            }
            _ => Symbol::Other,
        }
    }

    fn note_scales(&mut self, scales: impl Iterator<Item = Value>) -> Symbol {
        let buffers: Vec<usize> = scales.filter_map(|scale| self.loaded_from(scale)).collect();
        self.trace.scales.extend(buffers);
        Symbol::Other
    }

    fn elementwise(&mut self, op: &Op, kind: Elementwise) -> Symbol {
        let function = self.function;
        let first = op.operands[0];
        let last = op.operands[op.operands.len() - 1];
        let on_integers = is_integer(function.ty(first));
        if let Elementwise::Cast(Cast::ExtU | Cast::UnsignedToFloat) = kind {
            let buffer = self.loaded_from(first);
            self.trace.unsigned.extend(buffer);
        }
        match kind {
            Elementwise::Int(kind) if on_integers => {
                arithmetic(kind, self.integer(first), self.integer(last)).map_or(Symbol::Other, Symbol::Integer)
            }
            Elementwise::Int(IntOp::And) => self.symbols[first].both(&self.symbols[last]),
            Elementwise::Int(IntOp::Xor) if function.constant(last) == Some(1) => {
                Symbol::Condition(self.symbols[first].if_false())
            }
            Elementwise::CmpInt(predicate) if on_integers => {
                let condition = Symbol::comparison(predicate, self.integer(first), self.integer(last));
                let is_used = self.used.contains(op.results[0]);
                let list = if is_used {
                    &mut self.trace.comparisons
                } else {
                    &mut self.trace.unused_comparisons
                };
                if self.recording && list.len() < MOST_RECORDS {
                    list.extend(condition.if_true().iter().cloned());
                }
                condition
            }
            Elementwise::Select => {
                let bounds: Vec<Bound> = self.symbols[first].if_true().iter().flat_map(Bound::read).collect();
                let chosen = self.symbols[op.operands[1]].map(|value| clamp(value, &bounds));
                chosen.either(&self.symbols[last])
            }
            Elementwise::Cast(Cast::ExtU) if !on_integers => {
                Symbol::Integer(Expr::binary(Operation::Either, 0.into(), 1.into()))
            }
            Elementwise::Cast(Cast::ExtS | Cast::ExtU | Cast::Trunc) => self.symbols[first].clone(),
            // A pointer may change its type, but what happens to it as an integer is not followed.
            Elementwise::Cast(Cast::Bits) if !on_integers && !is_integer(function.ty(op.results[0])) => {
                self.symbols[first].clone()
            }
            _ => Symbol::Other,
        }
    }

    /// The bytes in an element of a parameter's buffer, and in one of those that `pointer` points to.
    fn element_bytes(&self, parameter: usize, pointer: Value) -> [i64; 2] {
        let parameter = self.function[self.function.entry()].args[parameter];
        [parameter, pointer].map(|value| self.function.ty(value).elem.scalar().bytes().into())
    }

    fn add_pointer(&self, op: &Op) -> Symbol {
        let Symbol::Pointer(addresses) = &self.symbols[op.add_ptr().pointers] else {
            return Symbol::Other;
        };
        let added = self.integer(op.add_ptr().offsets);
        let advance = |address: &Address| {
            let elements = match self.element_bytes(address.parameter, op.add_ptr().pointers) {
                [own, cast] if cast >= own => added.clone() * (cast / own).into(),
                [own, cast] => Expr::binary(Operation::Div, added.clone(), (own / cast).into()),
            };
            Address {
                offset: address.offset.clone() + elements,
                ..*address
            }
        };
        Symbol::Pointer(addresses.iter().map(advance).collect())
    }

    /// Records an access, and gives what it loads.
    fn access(&mut self, id: OpId, effect: Effect) -> Symbol {
        let op = &self.function[id];
        let MemoryOp {
            pointers: pointer,
            mask,
            ..
        } = op.memory();
        let Symbol::Pointer(addresses) = self.symbols[pointer].clone() else {
            self.trace.incomplete |= self.recording;
            return Symbol::Other;
        };
        for Address { parameter, offset } in addresses.iter().filter(|_| self.recording) {
            let [own, cast] = self.element_bytes(*parameter, pointer);
            // Through a wider type, each element covers several of the buffer's.
            let covered = (cast > own).then(|| {
                Atom::Lane {
                    axis: u32::MAX / 2,
                    size: (cast / own) as u32,
                }
                .into()
            });
            let offset = offset.clone() + covered.unwrap_or_default();
            let guards = [
                &self.guards[..],
                mask.map_or(&[][..], |mask| self.symbols[mask].if_true()),
            ]
            .concat();
            let access = Access {
                parameter: *parameter,
                offset,
                effect,
                guards,
            };
            if addresses.len() == 1 && self.trace.in_order.len() < MOST_RECORDS {
                self.trace.in_order.push((id, access.clone()));
            }
            if self.trace.accesses.len() < MOST_RECORDS {
                self.trace.accesses.insert(access);
            } else {
                self.trace.incomplete = true;
            }
        }
        match &addresses[..] {
            [Address { parameter, offset }]
                if effect == Effect::Load && is_integer(self.function.ty(op.results[0])) =>
            {
                Symbol::Integer(
                    Atom::Loaded {
                        parameter: *parameter,
                        offset: offset.clone(),
                    }
                    .into(),
                )
            }
            _ => Symbol::Other,
        }
    }

    fn loaded_from(&self, value: Value) -> Option<usize> {
        let Symbol::Integer(integer) = &self.symbols[value] else {
            return None;
        };
        if let Atom::Loaded { parameter, .. } = integer.atom()? {
            Some(*parameter)
        } else {
            None
        }
    }

    /// A promise that a value is aligned, such as the start of a descriptor's row, is one about its strides.
    fn note_alignment(&mut self, value: Value) {
        let data = &self.function.values[value];
        let Some(&promised) = data.hints.as_ref().and_then(|hints| hints.divisibility.iter().min()) else {
            return;
        };
        let unit = if let Elem::Pointer(scalar) = data.ty.elem {
            scalar.bytes()
        } else {
            1
        };
        if let Some(position) = self.symbols[value].position().cloned() {
            self.demand_multiple(&position, (promised / unit).into());
        }
    }

    fn demand_multiple(&mut self, of: &Expr, divisor: i64) {
        for term in of.terms().filter(|term| divisor > 1 && term.coefficient % divisor != 0) {
            self.trace
                .multiples
                .extend(term.parameters().last().map(|parameter| (parameter, divisor)));
        }
    }
}
