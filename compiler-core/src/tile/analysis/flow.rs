//! Carries facts through a function, round its loops until they settle.
//!
//! Two things are taken on trust when a value is called non-negative: that 32-bit index arithmetic does not
//! overflow, and that a divisor which is known only at run time is positive.

use cranelift_entity::SecondaryMap;

use super::facts::{Facts, twos_in};
use crate::{
    ir::{
        BlockId, Cast, Elem, Elementwise, ForOp, Function, Hints, IntOp, IntPredicate, Op, OpKind, Scalar, Tiled,
        TmaOp, Type, Value, dense_map,
    },
    layout::{apply, axis_mask, bits_of, broadcast_mask, compress, invert_permutation, transposition},
};

/// Sixteen-fold divisibility is all that a 128-bit access can need.
const ENOUGH_TWOS: u32 = 4;

pub(crate) struct Analysis {
    facts: SecondaryMap<Value, Option<Facts>>,
    assumed_non_negative: SecondaryMap<Value, bool>,
}

/// Parameters past the 63rd share a bit.
pub(crate) fn parameter_bit(index: usize) -> u64 {
    1 << index.min(63)
}

/// The positions of the pointer parameters whose bits are among `roots`.
pub(crate) fn parameters_among(function: &Function, roots: u64) -> impl Iterator<Item = usize> {
    let parameters = &function[function.entry()].args;
    let is_pointer = |&at: &usize| matches!(function.ty(parameters[at]).elem, Elem::Pointer(_));
    (0..parameters.len())
        .filter(is_pointer)
        .filter(move |&at| roots & parameter_bit(at) != 0)
}

/// What a contiguous run of `ty` steps by.
pub(super) fn unit(ty: &Type) -> i64 {
    if let Elem::Pointer(scalar) = ty.elem {
        scalar.bytes().into()
    } else {
        1
    }
}

impl Analysis {
    pub(crate) fn of(function: &Function) -> Self {
        Self::supposing(function, 0, 1)
    }

    /// The facts that would hold if, of the parameters whose bits are set in `aligned`, 16 divided each pointer and
    /// `divisor` each integer.
    pub(crate) fn supposing(function: &Function, aligned: u64, divisor: u32) -> Self {
        let mut analysis = Self {
            facts: dense_map(function.values.len()),
            assumed_non_negative: SecondaryMap::new(),
        };
        let entry = function.entry();
        for &op in function[entry]
            .ops
            .iter()
            .filter(|&&op| function[op].kind == OpKind::Assume)
        {
            analysis.read_assumption(function, function[op].condition());
        }
        for (index, &parameter) in function[entry].args.iter().enumerate() {
            let ty = function.ty(parameter);
            let bit = parameter_bit(index);
            let (roots, supposed) = if matches!(ty.elem, Elem::Pointer(_)) {
                (bit, ENOUGH_TWOS)
            } else {
                (0, divisor.ilog2())
            };
            let twos = if aligned & bit != 0 {
                supposed
            } else {
                twos_in(unit(ty))
            };
            analysis.set(
                function,
                parameter,
                Facts {
                    twos,
                    roots,
                    suspects: bit,
                    ..Facts::unknown(ty.count())
                },
            );
        }
        analysis.block(function, entry);
        analysis
    }

    pub(crate) fn facts(&self, value: Value) -> &Facts {
        self.facts[value].as_ref().expect("a value is analysed before its uses")
    }

    /// Contiguity, divisibility and constancy along each axis; a scalar has one.
    pub(crate) fn per_axis(&self, function: &Function, value: Value) -> Option<Vec<[u32; 3]>> {
        let ty = function.ty(value);
        let facts = self.facts[value].as_ref()?;
        let shape = if ty.shape.is_empty() { &[1][..] } else { &ty.shape };
        Some(
            (0..shape.len())
                .map(|axis| facts.along(shape, axis, unit(ty)))
                .collect(),
        )
    }

    fn read_assumption(&mut self, function: &Function, condition: Value) {
        if let Some(op) = function.defining_op(condition)
            && let OpKind::Elementwise(Elementwise::CmpInt(IntPredicate::Sge | IntPredicate::Sgt)) = op.kind
            && let Some(bound) = function.constant(op.binary().rhs)
            && function.ty(op.binary().rhs).elem.storage().signed(bound) >= 0
        {
            self.assumed_non_negative[op.binary().lhs] = true;
        }
    }

    fn set(&mut self, function: &Function, value: Value, mut facts: Facts) {
        let ty = function.ty(value);
        if let Some(hints) = &function.values[value].hints {
            facts = apply_hints(facts, hints, ty);
        }
        facts.non_negative |= self.assumed_non_negative[value];
        if facts.twos >= ENOUGH_TWOS && ty.elem != Scalar::I1.into() {
            facts.suspects = 0;
        }
        self.facts[value] = Some(facts);
    }

    /// Lets each of `sources` flow into its destination. Returns whether that lost any fact.
    fn merge(&mut self, sources: &[Value], destinations: &[Value]) -> bool {
        let mut changed = false;
        for (&source, &destination) in sources.iter().zip(destinations) {
            let old = self.facts[destination].clone();
            let new = self.facts(source);
            let merged = old.as_ref().map_or_else(|| new.clone(), |old| old.either(new, 0));
            // Hints stay out of a loop's values, so that facts only ever weaken and the loop settles.
            changed |= old.as_ref() != Some(&merged);
            self.facts[destination] = Some(merged);
        }
        changed
    }

    fn block(&mut self, function: &Function, block: BlockId) {
        for &id in &function[block].ops {
            let op = &function[id];
            let yields = |region: usize| &function[function.terminator(op.regions[region])].operands[..];
            let args = |region: usize| &function[op.regions[region]].args[..];
            match op.kind {
                OpKind::For(_) => {
                    let ForOp {
                        lower, step, initial, ..
                    } = op.for_loop();
                    let [lower, step] = [lower, step].map(|value| self.facts(value));
                    let counter = Facts {
                        origin: None,
                        non_negative: lower.non_negative,
                        ..lower.either(step, 0)
                    };
                    self.set(function, args(0)[0], counter);
                    self.merge(initial, &args(0)[1..]);
                    while {
                        self.block(function, op.regions[0]);
                        self.merge(yields(0), &args(0)[1..])
                    } {}
                    self.merge(&args(0)[1..], &op.results);
                }
                OpKind::While => {
                    self.merge(&op.operands, args(0));
                    while {
                        self.block(function, op.regions[0]);
                        self.merge(&yields(0)[1..], args(1));
                        self.block(function, op.regions[1]);
                        self.merge(yields(1), args(0))
                    } {}
                    self.merge(args(1), &op.results);
                }
                OpKind::If => {
                    for region in 0..2 {
                        self.block(function, op.regions[region]);
                        self.merge(yields(region), &op.results);
                    }
                }
                OpKind::WarpSpecialize(_) => {
                    op.regions.iter().for_each(|&region| self.block(function, region));
                    self.merge(yields(0), &op.results);
                }
                OpKind::Tma(TmaOp::CreateMap(_)) => {
                    // From here on, the map's address leads to the tensor.
                    let created = op.create_map();
                    let roots = self.facts(created.base).roots;
                    self.facts[created.map]
                        .iter_mut()
                        .for_each(|facts| facts.roots |= roots);
                }
                _ => {
                    for &result in &op.results {
                        let facts = self.result(function, op, function.ty(result));
                        self.set(function, result, facts);
                    }
                }
            }
        }
    }

    fn result(&self, function: &Function, op: &Op, ty: &Type) -> Facts {
        let count = ty.count();
        let scalar = ty.elem.storage();
        let operand = |index: usize| self.facts(op.operands[index]);
        let operand_ty = |index: usize| function.ty(op.operands[index]);
        let any_function = || Facts::any_function(count, op.operands.iter().map(|&value| self.facts(value)));
        // A pointer that was read from memory or made from an integer may point anywhere.
        let twos = twos_in(unit(ty));
        let roots = if matches!(ty.elem, Elem::Pointer(_)) {
            u64::MAX
        } else {
            0
        };
        match &op.kind {
            OpKind::Constant(bits) => Facts::constant(count, scalar.signed(*bits)),
            OpKind::MakeRange { start } => Facts::range(count, (*start).into()),
            OpKind::ProgramId(_) | OpKind::NumPrograms(_) => Facts {
                non_negative: true,
                ..Facts::unknown(1)
            },
            OpKind::Tma(TmaOp::Scratch { .. }) => Facts::unknown(count),
            OpKind::Tiled(Tiled::MakeDescriptor { .. }) => Facts {
                roots: operand(0).roots,
                ..Facts::unknown(count)
            },
            // A map that the kernel was handed may describe any tensor.
            OpKind::Tma(TmaOp::AsDescriptor) => Facts {
                roots: match function.defining_op(op.input()).map(|source| &source.kind) {
                    Some(OpKind::Tma(TmaOp::Scratch { .. })) => operand(0).roots,
                    _ => u64::MAX,
                },
                ..Facts::unknown(count)
            },
            OpKind::Splat => operand(0).reindexed(count, |_| 0),
            OpKind::Unsplat | OpKind::ExpandDims { .. } | OpKind::Reshape { .. } | OpKind::ConvertLayout => {
                operand(0).clone()
            }
            OpKind::Broadcast => {
                let kept = !broadcast_mask(&operand_ty(0).shape, &ty.shape);
                operand(0).reindexed(count, |bit| compress(bit, kept))
            }
            OpKind::Trans { order } => {
                let source = invert_permutation(&transposition(&operand_ty(0).shape, order));
                operand(0).reindexed(count, |bit| apply(&source, bit))
            }
            OpKind::AddPtr => {
                let offset = match operand_ty(1).elem.storage() {
                    narrow if narrow.bits() < 32 => operand(1).extended_with_wrap(narrow),
                    _ => operand(1).clone(),
                };
                Facts {
                    roots: operand(0).roots,
                    ..operand(0).add(&offset.scale(unit(ty)))
                }
            }
            OpKind::Elementwise(Elementwise::Cast(Cast::Bits)) if roots != 0 && operand(0).roots == 0 => Facts {
                roots,
                ..any_function()
            },
            OpKind::Elementwise(elementwise) => {
                let known = self.elementwise(*elementwise, &op.operands, operand_ty(0).elem.storage());
                known.unwrap_or_else(any_function).wrapped_to(scalar)
            }
            OpKind::Load(hints) if !hints.volatile => Facts {
                twos,
                roots,
                suspects: 0,
                ..any_function()
            },
            _ => Facts {
                twos,
                roots,
                ..Facts::unknown(count)
            },
        }
    }

    fn elementwise(&self, op: Elementwise, operands: &[Value], scalar: Scalar) -> Option<Facts> {
        use IntPredicate::*;
        let a = self.facts(operands[0]);
        let b = self.facts(*operands.last()?);
        Some(match op {
            Elementwise::Select => {
                let chosen = self.facts(operands[1]).either(b, a.varying());
                Facts {
                    suspects: chosen.suspects | a.suspects,
                    ..chosen
                }
            }
            _ if scalar.is_float() || scalar == Scalar::I1 => return None,
            Elementwise::Int(op) => integer(op, a, b, scalar)?,
            Elementwise::CmpInt(Slt | Sge | Ult | Uge) => a.less_than(b, scalar),
            Elementwise::CmpInt(Sgt | Sle | Ugt | Ule) => b.less_than(a, scalar),
            Elementwise::Cast(Cast::ExtS) if scalar.bits() >= 32 => a.clone(),
            Elementwise::Cast(Cast::ExtS | Cast::ExtU) if a.non_negative => a.clone(),
            Elementwise::Cast(Cast::ExtS) => a.extended_with_wrap(scalar),
            Elementwise::Cast(Cast::ExtU) => Facts {
                non_negative: true,
                ..a.extended_with_wrap(scalar)
            },
            Elementwise::Cast(Cast::Trunc) => Facts {
                non_negative: false,
                ..a.clone()
            },
            Elementwise::Cast(Cast::Bits) => a.clone(),
            _ => return None,
        })
    }
}

fn integer(op: IntOp, a: &Facts, b: &Facts, scalar: Scalar) -> Option<Facts> {
    let count = 1 << a.steps.len();
    let shift = b
        .value()
        .filter(|amount| (0..i64::from(scalar.bits()) - 1).contains(amount));
    let divisor_is_positive = b.value().is_none_or(|divisor| divisor > 0);
    let mixed = a.varying() | b.varying();
    Some(match op {
        IntOp::Add => a.add(b),
        IntOp::Sub => a.add(&b.scale(-1)),
        IntOp::Mul => a.multiply(b),
        IntOp::Shl => a.scale(1 << shift?),
        IntOp::ShrS | IntOp::ShrU if a.non_negative => a.floor_quotient(&Facts::constant(count, 1 << shift?)),
        // Division rounds toward zero, so runs of equal quotients are aligned only at and above zero.
        IntOp::DivS | IntOp::DivU if a.non_negative && divisor_is_positive => a.floor_quotient(b),
        IntOp::RemS | IntOp::RemU if a.non_negative => a.floor_remainder(b),
        IntOp::RemU => a.extended_with_wrap(scalar).floor_remainder(b),
        IntOp::RemS => a.wrapped_remainder(b),
        IntOp::And
            if let Some(mask) = b
                .value()
                .filter(|&mask| mask > 0 && (mask as u64 + 1).is_power_of_two()) =>
        {
            Facts {
                non_negative: true,
                ..a.floor_remainder(&Facts::constant(count, mask.checked_add(1)?))
            }
        }
        IntOp::And => Facts {
            twos: a.twos_outside(0).max(b.twos_outside(0)),
            non_negative: a.non_negative || b.non_negative,
            ..Facts::any_function(count, [a, b].into_iter())
        },
        IntOp::MinS | IntOp::MinU | IntOp::MaxU => a.either(b, mixed),
        IntOp::MaxS => Facts {
            non_negative: a.non_negative || b.non_negative,
            ..a.either(b, mixed)
        },
        _ => return None,
    })
}

fn apply_hints(mut facts: Facts, hints: &Hints, ty: &Type) -> Facts {
    let shape = if ty.shape.is_empty() { &[1][..] } else { &ty.shape };
    let low_bits = |axis: usize, length: u32| bits_of(axis_mask(shape, axis)).take(twos_in(length.into()) as usize);
    for (axis, &length) in hints.contiguity.iter().enumerate().take(shape.len()) {
        let run: u32 = low_bits(axis, length.max(1)).sum();
        if run & !facts.run_along(shape, axis, unit(ty)) != 0 {
            facts = facts.clone().blur(facts.varying());
            (facts.opaque, facts.wrapping, facts.origin) = (facts.opaque & !run, facts.wrapping & !run, None);
            for (at, bit) in bits_of(run).enumerate() {
                facts.steps[bit.ilog2() as usize] = unit(ty) << at;
            }
        }
    }
    for (axis, &length) in hints.constancy.iter().enumerate().take(shape.len()) {
        facts.opaque &= !low_bits(axis, length.max(1)).sum::<u32>();
    }
    // Divisibility is promised only of the first element of each run, so it is of no use while a run is in doubt.
    let runs = (0..shape.len()).map(|axis| (facts.run_along(shape, axis, unit(ty)), axis));
    let (run, axis) = runs.max_by_key(|(run, _)| run.count_ones()).unwrap_or_default();
    if let Some(&divisor) = hints
        .divisibility
        .get(axis)
        .filter(|&&divisor| divisor > 0 && (run != 0 || facts.wrapping == 0))
        && facts.twos_outside(run) < twos_in(divisor.into())
    {
        facts = Facts {
            twos: twos_in(divisor.into()),
            origin: None,
            ..facts.clone().blur(facts.varying() & !run)
        };
    }
    facts
}
