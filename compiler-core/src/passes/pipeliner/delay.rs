//! Puts off the second of a loop's two wgmmas until the next trip has started its first, whose result is then worked on
//! while the second runs.
//!
//! ```text
//! s = dot(q, k[i])                  start s = dot(q, k[i])
//! m = max(s)                        start acc = dot(p, v[i - 1], acc)
//! p = exp2(s - m)           ->      wait for s;    m = max(s)
//! acc *= decay(m)                   wait for acc;  acc *= decay(m)
//! acc = dot(p, v[i], acc)           p = exp2(s - m)
//! ```
//!
//! The first trip multiplies zeros, and the last trip's dot follows the loop.

use super::{
    ahead::Original,
    decide::buffer_of,
    overlap::{set_in_flight, tiles_of},
    schedule::{Rings, Scheduler},
};
use crate::{
    Scalar,
    ir::{Def, Elementwise, Function, Op, OpId, OpKind, SharedOp, Value},
    passes::rewrite::{Copier, Replacements, carry, put_first, replace_operands},
};

/// A dot that has been put off.
#[derive(Clone, Copy)]
pub(super) struct Delayed {
    pub dot: OpId,
    /// The ring that holds its B.
    ring: Value,
    /// Its A and its accumulator, as arguments of the loop's body.
    a: Value,
    accumulator: Value,
    /// The copy of it that the body starts.
    copy: Option<OpId>,
}

impl Delayed {
    /// Makes the yield `end` hand on the dot's operands in place of its result.
    pub(super) fn yield_operands(self, function: &mut Function, end: OpId) {
        let dot = function[self.dot].dot();
        replace_operands(function, end, &Replacements::from_iter([(dot.result, dot.accumulator)]));
        function.ops[end].operands.push(dot.a);
    }

    /// The rest of the body takes the accumulator from the wait, but the dot must take it from the loop.
    pub(super) fn restore_accumulator(self, function: &mut Function) {
        let copy = self.copy.expect("the body starts the dot");
        function.ops[copy].operands[2] = self.accumulator;
    }
}

/// Moves what the dot's `accumulator` needs ahead of the math functions that follow the first dot. They take their turns
/// at one unit, where the decay would otherwise wait for the exponential of every score.
fn update_early(function: &Function, original: &mut Original, accumulator: Value) {
    let can_move = |op: &Op| matches!(op.kind, OpKind::If | OpKind::Yield) || !function.has_effect(op);
    let body = function.walk(function[original.id].regions[0]);
    let ops = original.ops.iter().map(|&op| &function[op]).enumerate();
    let mut later = ops.skip_while(|(_, op)| op.plan.is_none());
    let first_math = later.find(|(_, op)| matches!(op.kind, OpKind::Elementwise(Elementwise::Math(_))));
    if let Some((at, _)) = first_math.filter(|_| body.iter().all(|&op| can_move(&function[op]))) {
        put_first(function, &mut original.ops[at..], |op| {
            op.results.contains(&accumulator)
        });
    }
}

impl Scheduler<'_> {
    /// Before the loop: makes it carry the operands of `dot`, with zeros for the first trip.
    pub(super) fn delay(&mut self, dot: OpId, rings: &Rings) -> Delayed {
        let function = &*self.builder.function;
        let operands = function[dot].dot();
        let buffer = buffer_of(function, operands.b);
        let mut copies = self.pipeline.copies().zip(&rings.buffers.tiles);
        let (load, &ring) = copies
            .find(|(load, _)| load.replaces(function, buffer))
            .expect("B comes from a ring");
        let loaded = function[load.op].results[0];
        let (_, accumulator) = self.original.carried_from(function, dot);

        update_early(function, &mut self.original, operands.accumulator);

        // What the slot happens to hold may be a NaN, which a zero in A would not cancel.
        let last = self.builder.scalar(Scalar::I32, (self.pipeline.stages - 1).into());
        let slot = self.builder.slot(ring, last);
        let zeros = self.builder.constant_like(0, loaded);
        self.builder.append(OpKind::Shared(SharedOp::Store), &[zeros, slot]);
        let zeros = self.builder.constant_like(0, operands.a);
        let (a, _) = carry(self.builder.function, self.original.id, zeros);
        Delayed {
            dot,
            ring,
            a,
            accumulator,
            copy: None,
        }
    }

    /// In the body: starts the dot of the trip before.
    pub(super) fn start_previous_dot(&mut self, delayed: Delayed, rings: &Rings) {
        let copy = self.copy_dot(delayed, [delayed.a, rings.previous_slot(), delayed.accumulator]);
        set_in_flight(self.builder.function, copy);
        self.delayed = Some(Delayed {
            copy: Some(copy),
            ..delayed
        });
    }

    /// Waits for that dot, if `next` is the first op to read its result or to make the next A.
    pub(super) fn end_previous_dot_before(&mut self, next: OpId) {
        let Some(delayed) = self.delayed else { return };
        let Some(copy) = delayed.copy else { return };
        let function = &*self.builder.function;
        let has_waited = self.inside.contains_key(&delayed.accumulator);
        let reads_result = function[next].operands.contains(&delayed.accumulator);
        let makes_a = function[next].results.contains(&function[delayed.dot].dot().a);
        if !has_waited && (reads_result || makes_a) {
            let tiles = Vec::from_iter(tiles_of(function, copy));
            let running = function[copy].results[0];
            let wait = self.wait_for_dots(0, &[running], &tiles);
            let sum = self.builder.function[wait].results[0];
            self.inside.insert(delayed.accumulator, sum);
        }
    }

    /// After the loop: the dot of the last trip. Gives the loop's result that it adds to, and the sum.
    pub(super) fn final_dot(&mut self, delayed: Delayed, rings: &Rings) -> (Value, Value) {
        let function = &*self.builder.function;
        let left = [delayed.a, rings.previous_slot(), delayed.accumulator].map(|argument| {
            let Def::Argument(_, at) = function.values[argument].def else {
                unreachable!("the loop carries it")
            };
            function[self.original.id].results[at - 1]
        });
        let dot = self.copy_dot(delayed, left);
        (left[2], self.builder.function[dot].results[0])
    }

    fn copy_dot(&mut self, delayed: Delayed, [a, slot, accumulator]: [Value; 3]) -> OpId {
        let slot = self.builder.slot(delayed.ring, slot);
        let function = &mut *self.builder.function;
        let old = function[delayed.dot].dot();
        let buffer = buffer_of(function, old.b);
        let mut copier = Copier::default();
        copier
            .values
            .extend([(old.a, a), (buffer, slot), (old.accumulator, accumulator)]);

        let mut ops = vec![delayed.dot];
        let mut tile = old.b;
        while let (Def::Result(view, _), true) = (function.values[tile].def, tile != buffer) {
            ops.push(view);
            tile = function[view].operands[0];
        }
        for id in ops.into_iter().rev() {
            copier.op(function, id, self.builder.block);
        }
        copier.copies[&delayed.dot]
    }
}
