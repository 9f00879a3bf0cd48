//! Contiguity, divisibility and constancy as Triton works them out.
//!
//! Our own analysis knows more in some places and, on purpose, less in others. Triton's widths follow from its own.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{
    ir::{BlockId, Cast, Def, Elem, Elementwise, Function, IntOp, IntPredicate, Op, OpKind, Type, Value, dense_map},
    layout::{axis_mask, stride},
};

/// What is taken to divide zero.
const MOST_DIVISOR: u64 = 1 << 62;

/// Along one dimension. Each is a power of two, so the greatest common divisor of two is the lesser.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Axis {
    /// The length of the runs that count up by one.
    pub contiguity: u64,
    /// What divides the first element of each run. For a pointer, in bytes.
    pub divisibility: u64,
    /// The length of the runs of equal elements.
    pub constancy: u64,
}

const UNKNOWN: Axis = Axis {
    contiguity: 1,
    divisibility: 1,
    constancy: 1,
};

impl Axis {
    /// What holds of both. A run that is cut shorter has more first elements.
    fn either(self, other: Self) -> Self {
        let contiguity = self.contiguity.min(other.contiguity);
        let cut = if self.contiguity == other.contiguity {
            MOST_DIVISOR
        } else {
            contiguity
        };
        Self {
            contiguity,
            divisibility: self.divisibility.min(other.divisibility).min(cut),
            constancy: self.constancy.min(other.constancy),
        }
    }

    /// What divides every element.
    fn divisor(self) -> u64 {
        if self.contiguity > 1 { 1 } else { self.divisibility }
    }

    /// The length of the runs of `self` within which no multiple of `bound` is passed.
    fn run_below(self, bound: Self) -> u64 {
        self.contiguity.min(self.divisibility).min(bound.divisibility)
    }
}

/// A scalar has one axis.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Facts {
    pub axes: SmallVec<[Axis; 2]>,
    value: Option<i64>,
}

fn lengths(ty: &Type) -> impl Iterator<Item = u64> {
    let sides = if ty.is_tensor() { &ty.shape[..] } else { &[1] };
    sides.iter().map(|&side| side.into())
}

fn divisor_of(number: i64) -> u64 {
    1 << number.trailing_zeros().min(MOST_DIVISOR.ilog2())
}

fn product(a: u64, b: u64) -> u64 {
    a.saturating_mul(b).min(MOST_DIVISOR)
}

impl Facts {
    fn of(axes: impl IntoIterator<Item = Axis>) -> Self {
        Self {
            axes: axes.into_iter().collect(),
            value: None,
        }
    }

    fn unknown(ty: &Type) -> Self {
        Self::of(lengths(ty).map(|_| UNKNOWN))
    }

    fn uniform(ty: &Type, divisibility: u64, value: Option<i64>) -> Self {
        let axis = |constancy| Axis {
            contiguity: 1,
            divisibility,
            constancy,
        };
        Self {
            axes: lengths(ty).map(axis).collect(),
            value,
        }
    }

    fn constant(ty: &Type, value: i64) -> Self {
        Self::uniform(ty, divisor_of(value), Some(value))
    }

    fn either(&self, other: &Self) -> Self {
        Self {
            axes: self.axes.iter().zip(&other.axes).map(|(a, b)| a.either(*b)).collect(),
            value: self.value.filter(|_| self.value == other.value),
        }
    }
}

pub(super) struct Axes {
    known: SecondaryMap<Value, Facts>,
    /// Whether the nests that ask for it have been flattened into one loop each.
    is_flattened: bool,
}

impl Axes {
    pub(super) fn of(function: &Function, is_flattened: bool) -> Self {
        let mut axes = Self {
            known: dense_map(function.values.len()),
            is_flattened,
        };
        for &parameter in &function[function.entry()].args {
            axes.set(function, parameter, Facts::unknown(function.ty(parameter)));
        }
        axes.block(function, function.entry(), false);
        axes
    }

    pub(super) fn facts(&self, value: Value) -> &Facts {
        &self.known[value]
    }

    /// A hint replaces what was worked out, even with less.
    fn set(&mut self, function: &Function, value: Value, mut facts: Facts) {
        if let Some(hints) = &function.values[value].hints {
            let hinted = |hint: &[u32], at: usize, own: u64| hint.get(at).map_or(own, |&size| divisor_of(size.into()));
            for (at, axis) in facts.axes.iter_mut().enumerate() {
                axis.contiguity = hinted(&hints.contiguity, at, axis.contiguity);
                axis.divisibility = hinted(&hints.divisibility, at, axis.divisibility);
                axis.constancy = hinted(&hints.constancy, at, axis.constancy);
            }
        }
        self.known[value] = facts;
    }

    /// Returns whether any destination lost a fact.
    fn merge(&mut self, sources: &[Value], destinations: &[Value]) -> bool {
        let mut changed = false;
        for (&source, &destination) in sources.iter().zip(destinations) {
            let old = &self.known[destination];
            let new = if old.axes.is_empty() {
                self.known[source].clone()
            } else {
                old.either(&self.known[source])
            };
            changed |= new != *old;
            self.known[destination] = new;
        }
        changed
    }

    /// What the outer loop of a flattened nest computes for the inner one is carried round, from a first value of zero.
    /// So no run of it is known to count up, however it was computed. Pointers start as poison, and lose nothing.
    fn carry_into(&mut self, function: &Function, outer: BlockId, inner: BlockId) {
        for value in function.free_values(inner) {
            let ty = function.ty(value);
            let is_carried =
                matches!(function.values[value].def, Def::Result(op, _) if function[outer].ops.contains(&op));
            let is_fixed = function.defining_op(value).is_some_and(|op| op.operands.is_empty());
            if is_carried && !is_fixed && matches!(ty.elem, Elem::Scalar(_)) {
                self.known[value] = self.known[value].either(&Facts::constant(ty, 0));
            }
        }
    }

    fn block(&mut self, function: &Function, block: BlockId, is_flattened: bool) {
        for op in function[block].ops.iter().map(|&op| &function[op]) {
            let yields = |region: usize| &function[function.terminator(op.regions[region])].operands[..];
            let args = |region: usize| &function[op.regions[region]].args[..];
            match op.kind {
                OpKind::For(settings) => {
                    let repeat = op.for_loop();
                    if is_flattened {
                        self.carry_into(function, block, repeat.body);
                    }
                    let [lower, step] = [repeat.lower, repeat.step].map(|bound| self.known[bound].axes[0].divisibility);
                    self.known[args(0)[0]] = Facts::uniform(function.ty(repeat.lower), lower.min(step), None);
                    self.merge(repeat.initial, &args(0)[1..]);
                    while {
                        self.block(function, repeat.body, self.is_flattened && settings.flatten);
                        self.merge(yields(0), &args(0)[1..])
                    } {}
                    self.merge(&args(0)[1..], &op.results);
                }
                OpKind::While => {
                    self.merge(&op.operands, args(0));
                    while {
                        self.block(function, op.regions[0], false);
                        self.merge(&yields(0)[1..], args(1));
                        self.block(function, op.regions[1], false);
                        self.merge(yields(1), args(0))
                    } {}
                    self.merge(args(1), &op.results);
                }
                OpKind::If => {
                    for region in 0..2 {
                        self.block(function, op.regions[region], false);
                        self.merge(yields(region), &op.results);
                    }
                }
                _ => {
                    for &result in &op.results {
                        let ty = function.ty(result);
                        let facts = self.result(function, op, ty).unwrap_or_else(|| Facts::unknown(ty));
                        self.set(function, result, facts);
                    }
                }
            }
        }
    }

    fn result(&self, function: &Function, op: &Op, ty: &Type) -> Option<Facts> {
        let input = || &self.known[op.operands[0]];
        let with_axes = |axes| Facts { axes, ..*input() };
        Some(match &op.kind {
            OpKind::Constant(bits) if !ty.elem.storage().is_float() => {
                Facts::constant(ty, ty.elem.storage().signed(*bits))
            }
            OpKind::Poison => Facts::uniform(ty, MOST_DIVISOR, None),
            &OpKind::MakeRange { start } => Facts::of([Axis {
                contiguity: ty.count().into(),
                divisibility: divisor_of(start.into()),
                constancy: 1,
            }]),
            OpKind::Splat => Facts::uniform(ty, input().axes[0].divisibility, input().value),
            &OpKind::ExpandDims { axis } => {
                let mut axes = input().axes.clone();
                let divisibility = axes.iter().map(|axis| axis.divisor()).min()?;
                axes.insert(
                    axis as usize,
                    Axis {
                        divisibility,
                        ..UNKNOWN
                    },
                );
                with_axes(axes)
            }
            OpKind::Broadcast => {
                let mut axes = input().axes.clone();
                let sides = lengths(function.ty(op.input())).zip(lengths(ty));
                for (axis, (_, length)) in axes.iter_mut().zip(sides).filter(|(_, (from, _))| *from == 1) {
                    axis.contiguity = 1;
                    axis.constancy = length;
                }
                with_axes(axes)
            }
            OpKind::Trans { order } => with_axes(order.iter().map(|&axis| input().axes[axis as usize]).collect()),
            OpKind::Reshape { .. } => reshaped(input(), function.ty(op.input()), ty),
            OpKind::Load(_) => {
                let mask = op.memory().mask.map(|mask| &self.known[mask].axes);
                let constancy = |at: usize| mask.map_or(MOST_DIVISOR, |mask| mask[at].constancy);
                Facts::of(input().axes.iter().enumerate().map(|(at, pointers)| Axis {
                    constancy: pointers.constancy.min(constancy(at)),
                    ..UNKNOWN
                }))
            }
            OpKind::AddPtr => {
                let Elem::Pointer(pointee) = ty.elem else { return None };
                let offsets = &self.known[op.add_ptr().offsets].axes;
                let pairs = input().axes.iter().zip(offsets);
                Facts::of(pairs.map(|(&base, &offset)| sum(base, offset, pointee.bytes().into(), false)))
            }
            OpKind::Elementwise(Elementwise::Cast(Cast::ExtS | Cast::ExtU | Cast::Trunc)) => input().clone(),
            OpKind::Elementwise(Elementwise::Cast(Cast::Bits)) => {
                let is_pointer = |ty: &Type| matches!(ty.elem, Elem::Pointer(_));
                (is_pointer(ty) == is_pointer(function.ty(op.input()))).then(|| input().clone())?
            }
            OpKind::Elementwise(Elementwise::Select) => self.selected(function, op)?,
            &OpKind::Elementwise(Elementwise::CmpInt(predicate)) => {
                compared(predicate, input(), &self.known[op.binary().rhs], ty)
            }
            &OpKind::Elementwise(Elementwise::Int(kind)) if kind != IntOp::Abs => {
                integer(kind, input(), &self.known[op.binary().rhs], ty)?
            }
            _ => return None,
        })
    }

    fn selected(&self, function: &Function, op: &Op) -> Option<Facts> {
        let &[condition, if_true, if_false] = &op.operands[..] else {
            return None;
        };
        if let Some(holds) = self.known[condition].value {
            return Some(self.known[if holds == 0 { if_false } else { if_true }].clone());
        }
        let mut facts = self.known[if_true].either(&self.known[if_false]);
        if function.ty(condition).is_tensor() {
            for (axis, condition) in facts.axes.iter_mut().zip(&self.known[condition].axes) {
                if axis.contiguity > condition.constancy {
                    axis.divisibility = axis.divisibility.min(condition.constancy);
                }
                axis.contiguity = axis.contiguity.min(condition.constancy);
                axis.constancy = axis.constancy.min(condition.constancy);
            }
        }
        Some(facts)
    }
}

/// `a + b * unit`, or the difference.
fn sum(a: Axis, b: Axis, unit: u64, subtracts: bool) -> Axis {
    let a_counts = a.contiguity.min(b.constancy);
    let b_counts = if subtracts { 1 } else { a.constancy.min(b.contiguity) };
    let contiguity = a_counts.max(b_counts);
    let both = a.divisibility.min(product(b.divisibility, unit));
    let divisibility = match (a.contiguity > 1, b.contiguity > 1) {
        (true, true) if subtracts && a.contiguity == b.contiguity => both,
        (true, true) => both.min(2),
        (false, false) => both,
        _ => both.min(product(contiguity, unit)),
    };
    Axis {
        contiguity,
        divisibility,
        constancy: a.constancy.min(b.constancy),
    }
}

fn constant_result(kind: IntOp, a: Option<i64>, b: Option<i64>) -> Option<i64> {
    match kind {
        IntOp::Mul if a == Some(0) || b == Some(0) => Some(0),
        IntOp::RemS | IntOp::RemU if b == Some(1) => Some(0),
        IntOp::Add => a?.checked_add(b?),
        IntOp::Sub => a?.checked_sub(b?),
        IntOp::Mul => a?.checked_mul(b?),
        _ => None,
    }
}

fn integer(kind: IntOp, a: &Facts, b: &Facts, ty: &Type) -> Option<Facts> {
    if let Some(value) = constant_result(kind, a.value, b.value) {
        return Some(Facts::constant(ty, value));
    }
    let shift = b
        .value
        .and_then(|bits| u32::try_from(bits).ok())
        .filter(|&bits| bits < 62);
    let along = |((&left, &right), length): ((&Axis, &Axis), u64)| {
        let plain = Axis {
            constancy: left.constancy.min(right.constancy),
            ..UNKNOWN
        };
        let divided_by = |divisibility: u64| Axis {
            divisibility: divisibility.max(1),
            ..plain
        };
        // Only a run of the whole length counts, against a divisor that is the same all along.
        let is_range = left.contiguity == length && right.constancy == length;
        let run = if is_range { left.run_below(right) } else { 1 };
        Some(match kind {
            IntOp::Add | IntOp::Sub => sum(left, right, 1, kind == IntOp::Sub),
            IntOp::Mul | IntOp::DivS | IntOp::DivU if b.value == Some(1) => left,
            IntOp::Mul if a.value == Some(1) => right,
            IntOp::Mul => divided_by(product(left.divisor(), right.divisor())),
            IntOp::DivS | IntOp::DivU => {
                let divisor = b
                    .value
                    .map(i64::unsigned_abs)
                    .filter(|divisor| divisor.is_power_of_two());
                Axis {
                    constancy: plain.constancy.max(run),
                    ..divided_by(divisor.map_or(1, |divisor| left.divisor() / divisor))
                }
            }
            IntOp::RemS | IntOp::RemU => Axis {
                contiguity: run,
                ..divided_by(if right.constancy > 1 {
                    left.divisibility.min(right.divisibility)
                } else {
                    1
                })
            },
            IntOp::Shl | IntOp::ShrS | IntOp::ShrU if shift == Some(0) => left,
            IntOp::Shl => divided_by(product(left.divisor(), 1 << shift.unwrap_or(0))),
            IntOp::ShrS | IntOp::ShrU => divided_by(shift.map_or(1, |shift| left.divisor() >> shift)),
            IntOp::MinS | IntOp::MinU | IntOp::MaxS | IntOp::MaxU => left.either(right),
            IntOp::And | IntOp::Or | IntOp::Xor => plain,
            _ => return None,
        })
    };
    let axes = a.axes.iter().zip(&b.axes).zip(lengths(ty)).map(along);
    Some(Facts::of(axes.collect::<Option<SmallVec<[Axis; 2]>>>()?))
}

/// A run that starts at a multiple of the bound's divisor is all below the bound, or all not.
fn compared(predicate: IntPredicate, a: &Facts, b: &Facts, ty: &Type) -> Facts {
    use IntPredicate::*;
    let along = |((&left, &right), length): ((&Axis, &Axis), u64)| {
        let run = match predicate {
            Slt | Ult | Sge | Uge if right.constancy == length => left.run_below(right),
            Sgt | Ugt | Sle | Ule if left.constancy == length => right.run_below(left),
            _ => 1,
        };
        Axis {
            constancy: left.constancy.min(right.constancy).max(run),
            ..UNKNOWN
        }
    };
    Facts::of(a.axes.iter().zip(&b.axes).zip(lengths(ty)).map(along))
}

/// Each new dimension has the facts of the old one in which it starts.
fn reshaped(facts: &Facts, from: &Type, to: &Type) -> Facts {
    if let Some(value) = facts.value {
        return Facts::constant(to, value);
    }
    let along = |(at, length): (usize, u64)| {
        let step = stride(&to.shape, at);
        let old = (0..from.shape.len())
            .find(|&old| axis_mask(&from.shape, old) & step != 0)
            .unwrap_or(0);
        let skipped = u64::from(step / stride(&from.shape, old)).max(1);
        let axis = facts.axes[old];
        match axis.contiguity {
            1 => Axis {
                constancy: (axis.constancy / skipped).clamp(1, length),
                ..axis
            },
            _ if skipped == 1 => axis.either(Axis {
                contiguity: axis.contiguity.min(length),
                ..axis
            }),
            _ => UNKNOWN,
        }
    };
    Facts::of(lengths(to).enumerate().map(along))
}
