//! How much of each tensor is computed at all. One instruction moves several elements, and needs only the first's address.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::kernel::Kernel;
use crate::ir::{Function, Op, OpId, OpKind, Value};

#[derive(Clone, Copy, Default)]
pub(super) struct Demand {
    /// Of a thread's elements.
    pub share: f64,
    /// Whether it is wanted for more than addresses and masks.
    pub is_data: bool,
}

impl Demand {
    const WHOLE: Self = Self {
        share: 1.0,
        is_data: true,
    };
}

pub(super) type Demands = SecondaryMap<Value, Demand>;

/// How many elements of `value` each thread has.
pub(super) fn held(function: &Function, value: Value) -> f64 {
    function
        .ty(value)
        .layout()
        .map_or(1.0, |layout| layout.register_count() as f64)
}

pub(super) fn demands(kernel: &Kernel) -> Demands {
    let function = &kernel.function;
    let ops = function.walk(function.entry());
    let loops = ops.iter().filter_map(|&op| function[op].as_for());
    let loop_ends: FxHashSet<OpId> = loops.map(|counted| function.terminator(counted.body)).collect();
    let mut demands = Demands::new();
    // The second pass takes what a loop's body wants of a carried value to the ops that yield it.
    for &id in ops.iter().rev().chain(ops.iter().rev()) {
        let op = &function[id];
        if let Some(counted) = op.as_for() {
            let yielded = &function[function.terminator(counted.body)].operands;
            let carried = function[counted.body].args.iter().skip(1).zip(&op.results);
            for ((&initial, &next), (&argument, &result)) in counted.initial.iter().zip(yielded).zip(carried) {
                for (value, of) in [(initial, argument), (initial, result), (next, argument), (next, result)] {
                    let demand = demands[of];
                    raise(&mut demands, value, demand);
                }
            }
            [counted.lower, counted.upper, counted.step]
                .into_iter()
                .for_each(|bound| raise(&mut demands, bound, Demand::WHOLE));
        } else if let Some((access, method)) = op.as_memory().zip(kernel.accesses.get(&id)) {
            let element_bytes = function.ty(access.pointers).elem.scalar().bytes();
            let first_of_each = Demand {
                share: f64::from(element_bytes) / f64::from(method.bytes.max(element_bytes)),
                is_data: false,
            };
            for &operand in &op.operands {
                let is_address = operand == access.pointers || Some(operand) == access.mask;
                raise(
                    &mut demands,
                    operand,
                    if is_address { first_of_each } else { Demand::WHOLE },
                );
            }
        } else if !loop_ends.contains(&id) {
            op.operands
                .iter()
                .for_each(|&operand| pass_on(function, op, operand, &mut demands));
        }
    }
    demands
}

fn raise(demands: &mut Demands, value: Value, to: Demand) {
    let demand = &mut demands[value];
    demand.share = demand.share.max(to.share);
    demand.is_data |= to.is_data;
}

fn pass_on(function: &Function, op: &Op, operand: Value, demands: &mut Demands) {
    let is_by_element = matches!(
        op.kind,
        OpKind::Elementwise(_)
            | OpKind::AddPtr
            | OpKind::Splat
            | OpKind::Broadcast
            | OpKind::ExpandDims { .. }
            | OpKind::Reshape { .. }
            | OpKind::Trans { .. }
            | OpKind::ConvertLayout
    );
    let mut demand = Demand::WHOLE;
    if let (true, &[result]) = (is_by_element, &op.results[..]) {
        demand = demands[result];
        demand.share = (demand.share * held(function, result) / held(function, operand)).min(1.0);
    }
    raise(demands, operand, demand);
}
