//! How large each integer may be, and what it depends on.

use cranelift_entity::SecondaryMap;

use super::kernel::{rearranges, unarranged};
use crate::ir::{Cast, Elementwise, Function, IntOp, IntPredicate, Op, OpKind, Value, dense_map};

#[derive(Clone, Copy)]
pub(super) struct Range {
    /// No element's magnitude is greater, barring overflow.
    pub most: f64,
    /// Whether it grows with a program id.
    pub follows_program: bool,
    /// Whether it grows with an argument or with data.
    pub follows_input: bool,
    /// Whether it grows with an index that was loaded, such as a page number.
    pub follows_load: bool,
}

impl Default for Range {
    fn default() -> Self {
        Self {
            most: f64::INFINITY,
            follows_program: false,
            follows_input: true,
            follows_load: false,
        }
    }
}

impl Range {
    fn fixed(most: f64) -> Self {
        Self {
            most,
            follows_program: false,
            follows_input: false,
            follows_load: false,
        }
    }

    fn with(self, other: Self, most: f64) -> Self {
        let follows_program = self.follows_program || other.follows_program;
        Self {
            most,
            follows_program,
            follows_input: self.follows_input || other.follows_input,
            follows_load: self.follows_load || other.follows_load,
        }
    }
}

/// These are for deciding what to warn of, and not for optimising: a value that is compared with a constant limit is
/// taken to matter only below it, as the index behind a mask does.
pub(super) struct Ranges(SecondaryMap<Value, Range>);

impl Ranges {
    pub(super) fn of(function: &Function, ops: &[&Op]) -> Self {
        let mut limits = SecondaryMap::<Value, Option<f64>>::new();
        for op in ops {
            use IntPredicate::*;
            if let OpKind::Elementwise(Elementwise::CmpInt(Slt | Sle | Ult | Ule)) = op.kind
                && let Some(bits) = function.constant(op.binary().rhs)
                && let limit @ 2.0.. = function.ty(op.binary().rhs).elem.storage().decode(bits)
            {
                let known = &mut limits[unarranged(function, op.binary().lhs)];
                *known = Some(known.unwrap_or(0.0).max(limit));
            }
        }
        let mut ranges = Self(dense_map(function.values.len()));
        for op in ops {
            if let OpKind::For(_) = op.kind {
                let lower = ranges.0[op.for_loop().lower];
                let upper = ranges.0[op.for_loop().upper];
                ranges.0[function[op.regions[0]].args[0]] = lower.with(upper, lower.most.max(upper.most));
            } else if let [result] = op.results[..] {
                let range = ranges.result(function, op).unwrap_or_default();
                // Data may be compared with anything, so only an index is bounded in this way.
                let limit = limits[result].filter(|_| range.follows_program);
                ranges.0[result] = limit.map_or(range, |limit| Range::fixed(range.most.min(limit)));
            }
        }
        ranges
    }

    /// Whether a value is sure to be less than `limit`, with no mask to keep it so.
    pub(super) fn is_below(&self, value: Value, limit: f64) -> bool {
        self.0[value].most < limit
    }

    pub(super) fn get(&self, value: Value) -> Range {
        self.0[value]
    }

    fn result(&self, function: &Function, op: &Op) -> Option<Range> {
        let ty = function.ty(op.results[0]);
        let operand = |index: usize| self.0[op.operands[index]];
        Some(match op.kind {
            _ if ty.elem.storage().is_float() => return None,
            OpKind::Constant(bits) => Range::fixed(ty.elem.storage().decode(bits).abs()),
            OpKind::MakeRange { start } => Range::fixed(f64::from(start).abs() + f64::from(ty.count() - 1)),
            OpKind::ProgramId(axis) | OpKind::NumPrograms(axis) => {
                let most = if axis == 0 { i32::MAX } else { u16::MAX.into() };
                Range {
                    follows_program: true,
                    ..Range::fixed(most.into())
                }
            }
            OpKind::Load(_) => Range {
                follows_load: true,
                ..Range::default()
            },
            _ if rearranges(op) => operand(0),
            OpKind::Elementwise(Elementwise::Select) => {
                operand(1).with(operand(2), operand(1).most.max(operand(2).most))
            }
            OpKind::Elementwise(Elementwise::Cast(cast @ (Cast::ExtS | Cast::ExtU | Cast::Trunc))) => {
                let bits = function.ty(op.input()).elem.storage().bits() - u32::from(cast == Cast::ExtS);
                Range {
                    most: operand(0).most.min(libm::exp2(bits.into())),
                    ..operand(0)
                }
            }
            OpKind::Elementwise(Elementwise::Int(kind)) => {
                let a = operand(0);
                let b = operand(op.operands.len() - 1);
                let constant = function
                    .constant(*op.operands.last()?)
                    .map(|bits| ty.elem.storage().decode(bits));
                integer(
                    kind,
                    a,
                    b,
                    constant.filter(|&constant| constant >= 0.0),
                    ty.elem.storage().bits(),
                )?
            }
            _ => return None,
        })
    }
}

/// `constant` is the second operand, if it is known and not negative.
fn integer(op: IntOp, a: Range, b: Range, constant: Option<f64>, bits: u32) -> Option<Range> {
    use IntOp::*;
    let whole = libm::exp2(bits.into());
    Some(match (op, constant) {
        (Add | Sub | Or | Xor, _) => a.with(b, a.most + b.most),
        (Mul, _) => a.with(b, a.most.min(whole) * b.most.min(whole)),
        (Shl, Some(amount)) => Range {
            most: a.most * libm::exp2(amount),
            ..a
        },
        (ShrS | ShrU, Some(amount)) => Range {
            most: a.most.min(whole) / libm::exp2(amount),
            ..a
        },
        (DivS | DivU | CeilDivS | CeilDivU | FloorDivS, _) => Range {
            most: a.most.min(whole) / constant.unwrap_or(1.0).max(1.0),
            ..a
        },
        (RemS | RemU | And | MinS | MinU, Some(limit)) => Range::fixed(limit.min(a.most)),
        (RemS | RemU, _) => Range {
            most: a.most.min(b.most),
            ..a
        },
        (MinS | MinU | And, _) => a.with(b, a.most.min(b.most)),
        (MaxS | MaxU | Abs, _) => a.with(b, a.most.max(b.most)),
        _ => return None,
    })
}
