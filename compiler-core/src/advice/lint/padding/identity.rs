//! Which integers are equal but for their arrangement, and along which axes each value varies.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{
    ir::{Cast, Elementwise, Function, Op, OpKind, Value},
    lint::kernel::{Kernel, rearranges},
};

pub(super) struct Identities {
    firsts: SecondaryMap<Value, Option<Value>>,
    axes: SecondaryMap<Value, u32>,
}

/// A bit for each axis that is longer than one.
fn long_axes(shape: &[u32]) -> u32 {
    let long = shape.iter().enumerate().filter(|(_, size)| **size > 1);
    long.map(|(axis, _)| 1 << axis).sum()
}

/// Where a set of its operand's axes is in the result of an op that rearranges, if they stay axes.
pub(super) fn move_axes(function: &Function, op: &Op, axes: u32) -> Option<u32> {
    let has = |axis: usize| axes >> axis & 1 == 1;
    match op.kind {
        OpKind::Splat | OpKind::Broadcast | OpKind::ConvertLayout => Some(axes),
        OpKind::ExpandDims { axis } => {
            let below = (1 << axis) - 1;
            Some(axes & below | (axes & !below) << 1)
        }
        OpKind::Trans { ref order } => {
            let moved = order.iter().enumerate().filter(|(_, from)| has(**from as usize));
            Some(moved.map(|(to, _)| 1 << to).sum())
        }
        OpKind::Reshape { .. } => {
            let [from, to] = [op.input(), op.results[0]].map(|value| &function.ty(value).shape);
            let [old, new] = [from, to].map(|shape| shape.iter().enumerate().filter(|(_, size)| **size > 1));
            if old.clone().map(|(_, size)| size).eq(new.clone().map(|(_, size)| size)) {
                return Some(
                    old.zip(new)
                        .filter(|((from, _), _)| has(*from))
                        .map(|(_, (to, _))| 1 << to)
                        .sum(),
                );
            }
            (to.len() == 1).then_some(u32::from(axes != 0))
        }
        _ => None,
    }
}

impl Identities {
    pub(super) fn of(kernel: &Kernel) -> Self {
        let function = kernel.function;
        let mut identities = Self {
            firsts: SecondaryMap::new(),
            axes: function
                .values
                .iter()
                .map(|(value, data)| (value, long_axes(&data.ty.shape)))
                .collect(),
        };
        let mut seen: FxHashMap<(&OpKind, SmallVec<[Value; 2]>, u32), Value> = FxHashMap::default();
        for &op in &kernel.ops {
            let [result] = op.results[..] else { continue };
            let of_operands = op
                .operands
                .iter()
                .fold(0, |axes, &operand| axes | identities.axes[operand]);
            identities.axes[result] &= match op.kind {
                OpKind::Constant(_) | OpKind::Elementwise(_) | OpKind::AddPtr | OpKind::Load(_) => of_operands,
                _ if rearranges(op) => move_axes(function, op, of_operands).unwrap_or(u32::MAX),
                _ => u32::MAX,
            };

            if kernel.scalar(result).is_float() || !op.kind.is_pure() || !op.regions.is_empty() {
                continue;
            }
            let mut operands: SmallVec<_> = op.operands.iter().map(|&it| identities.first(it)).collect();
            identities.firsts[result] = Some(match op.kind {
                OpKind::Elementwise(Elementwise::Cast(Cast::ExtS | Cast::ExtU)) => operands[0],
                _ if rearranges(op) => operands[0],
                _ => {
                    if commutes(op) {
                        tiny_sort::stable::sort(&mut operands);
                    }
                    let is_range = matches!(op.kind, OpKind::MakeRange { .. });
                    let length = if is_range { function.ty(result).count() } else { 0 };
                    *seen.entry((&op.kind, operands, length)).or_insert(result)
                }
            });
        }
        identities
    }

    /// The first value that is equal to this one.
    pub(super) fn first(&self, value: Value) -> Value {
        self.firsts[value].unwrap_or(value)
    }

    pub(super) fn axes(&self, value: Value) -> u32 {
        self.axes[value]
    }
}

fn commutes(op: &Op) -> bool {
    use crate::ir::IntOp::*;
    matches!(op.kind, OpKind::Elementwise(Elementwise::Int(Add | Mul | And | Or)))
}
