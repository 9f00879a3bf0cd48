//! Computes a loop's addresses and masks for a trip that it has not reached.

use crate::{
    ir::{Builder, Elementwise, ForOp, Function, IntOp, IntPredicate, OpId, OpKind, Value},
    passes::rewrite::{Replacements, carry, inherit, replaced},
};

use super::decide::{Load, Slice};

/// A loop as it was before it was rescheduled.
pub(super) struct Original {
    pub id: OpId,
    /// Without the terminator.
    pub ops: Vec<OpId>,
    args: Vec<Value>,
    yields: Vec<Value>,
    step: Value,
}

/// The loop's state at some later trip: its counter, how far that is from the end, and then the carried values
/// that addresses need.
#[derive(Clone)]
pub(super) struct Ahead {
    needed: Slice,
    positions: Vec<usize>,
    pub state: Vec<Value>,
}

impl Ahead {
    /// Whether the loop reaches this trip.
    pub(super) fn is_in_range(&self, builder: &mut Builder) -> Value {
        builder.compare_with(IntPredicate::Ne, self.state[1], 0)
    }

    /// Makes the mask among a load's operands false throughout if the loop ends before this trip.
    fn mask(&self, builder: &mut Builder, operands: &mut Vec<Value>) {
        let in_range = self.is_in_range(builder);
        let in_range = builder.splat_like(in_range, operands[0]);
        match operands.get_mut(1) {
            Some(mask) => *mask = builder.elementwise(Elementwise::Int(IntOp::And), &[*mask, in_range]),
            None => operands.push(in_range),
        }
    }
}

impl Original {
    pub(super) fn new(function: &Function, id: OpId) -> Self {
        let mut body = function[function[id].regions[0]].clone();
        let end = body.ops.pop().expect("a body ends in a yield");
        Self {
            id,
            ops: body.ops,
            args: body.args,
            yields: function[end].operands.to_vec(),
            step: function[id].for_loop().step,
        }
    }

    /// The position among the carried values of the one that `dot` yields, and its argument in the body.
    pub(super) fn carried_from(&self, function: &Function, dot: OpId) -> (usize, Value) {
        let position = self.yields.iter().position(|&value| value == function[dot].results[0]);
        position
            .map(|at| (at, self.args[at + 1]))
            .expect("the dot's result is yielded")
    }

    /// The counter's first value, and its distance from the end. The distance is unsigned and stops at zero, so it
    /// still tells that the loop is over when a counter that runs ahead has wrapped round.
    pub(super) fn first_trip(&self, before: &mut Builder) -> [Value; 2] {
        let ForOp {
            lower, upper, unsigned, ..
        } = before.function[self.id].for_loop();
        let end = before.int(if unsigned { IntOp::MaxU } else { IntOp::MaxS }, lower, upper);
        [lower, before.int(IntOp::Sub, end, lower)]
    }

    /// The state at the first trip, for the sake of `loads`.
    pub(super) fn start<'a>(
        &self,
        function: &Function,
        first_trip: [Value; 2],
        loads: impl Iterator<Item = &'a Load>,
    ) -> Ahead {
        let mut needed = Slice::default();
        for load in loads {
            needed.ops.extend(&load.slice.ops);
            needed.carried.extend(&load.slice.carried);
        }
        let positions: Vec<usize> = (0..self.yields.len())
            .filter(|at| needed.carried.contains(at))
            .collect();
        let state = first_trip
            .into_iter()
            .chain(positions.iter().map(|at| function[self.id].for_loop().initial[*at]))
            .collect();
        Ahead {
            needed,
            positions,
            state,
        }
    }

    /// Emits the ops in `slice` as they would run at `ahead`. Returns what each of their values is there.
    fn replay(&self, builder: &mut Builder, ahead: &Ahead, slice: &Slice) -> Replacements {
        let carried = ahead
            .positions
            .iter()
            .map(|at| self.args[at + 1])
            .zip(ahead.state[2..].iter().copied());
        let mut values: Replacements = carried.chain([(self.args[0], ahead.state[0])]).collect();
        for id in self.ops.iter().filter(|id| slice.ops.contains(id)) {
            let op = builder.function[*id].clone();
            let mut operands: Vec<Value> = op.operands.iter().map(|&operand| replaced(&values, operand)).collect();
            if let OpKind::Load(_) = op.kind {
                ahead.mask(builder, &mut operands);
            }
            let copy = builder.function.append_for(*id, builder.block, op.kind, &operands);
            for old in op.results {
                let new = builder.function.add_result(copy, builder.ty(old));
                inherit(builder.function, old, new);
                values.insert(old, new);
            }
        }
        values
    }

    /// A load's operands at `ahead`.
    pub(super) fn operands(&self, builder: &mut Builder, ahead: &Ahead, load: &Load) -> Vec<Value> {
        let values = self.replay(builder, ahead, &load.slice);
        let mut operands: Vec<Value> = builder.function[load.op]
            .operands
            .iter()
            .map(|&operand| replaced(&values, operand))
            .collect();
        if let OpKind::Load(_) = builder.function[load.op].kind {
            ahead.mask(builder, &mut operands);
        }
        operands
    }

    /// Moves `ahead` on by one trip.
    pub(super) fn advance(&self, builder: &mut Builder, ahead: &mut Ahead) {
        let values = self.replay(builder, ahead, &ahead.needed);
        let counter = builder.int(IntOp::Add, ahead.state[0], self.step);
        let covered = builder.int(IntOp::MinU, ahead.state[1], self.step);
        let distance = builder.int(IntOp::Sub, ahead.state[1], covered);
        ahead.state = [counter, distance]
            .into_iter()
            .chain(ahead.positions.iter().map(|&at| replaced(&values, self.yields[at])))
            .collect();
    }

    /// Makes the loop carry `ahead`, which becomes its state inside the body.
    pub(super) fn carry(&self, function: &mut Function, ahead: &mut Ahead) {
        ahead
            .state
            .iter_mut()
            .for_each(|value| *value = carry(function, self.id, *value).0);
    }
}
