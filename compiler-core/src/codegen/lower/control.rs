//! Loops and branches. Their conditions are scalars, so all threads go the same way.

use super::{Lowerer, Tile, memory::groups};
use crate::{
    Diagnostic,
    ir::{BlockId, Def, ForOp, Op, Value},
    thread::Val,
};

impl Lowerer<'_> {
    /// The registers of `values` in a row, to cross the edge of a loop or a branch. Narrow elements are packed into
    /// words as those of `firsts` were loaded, so that they need not be taken apart to cross.
    fn pack_carried(&mut self, values: &[Value], firsts: &[Value]) -> Vec<Val> {
        let mut words = Vec::new();
        for (&value, &first) in values.iter().zip(firsts) {
            if self.is_in_tensor_memory(value) {
                words.push(self.get(value)[0]);
                continue;
            }
            if self.function.ty(value).is_staged() {
                // A tile's buffer is known, so only its place there crosses. A token holds nothing.
                let place = self.tiles[value].into_iter().flat_map(|tile| [tile.slot, tile.origin]);
                words.extend(place.take(self.place_words(value)));
                continue;
            }
            let registers = self.get(value);
            if self.is_packed(value) {
                let elements: Vec<Val> = self.packing_order(first).into_iter().map(|at| registers[at]).collect();
                words.extend(self.b.pack(&elements, self.scalar(value)));
            } else {
                words.extend(registers.iter());
            }
        }
        words
    }

    /// Only a slice has an origin.
    fn place_words(&self, tile: Value) -> usize {
        let is_slice = self
            .function
            .ty(tile)
            .shared_layout()
            .is_some_and(|layout| layout.whole.is_some());
        1 + usize::from(is_slice)
    }

    /// The registers of `value`, with those that one instruction loaded side by side.
    fn packing_order(&self, value: Value) -> Vec<usize> {
        let layout = self.layout(value);
        let access = if let Def::Result(op, _) = self.function.values[value].def {
            self.function[op].access.as_ref()
        } else {
            None
        };
        groups(
            &layout,
            access.map_or(&[], |access| access.vector(layout.register_mask())),
        )
        .concat()
    }

    fn is_packed(&self, value: Value) -> bool {
        let scalar = self.scalar(value);
        matches!(scalar.bits(), 8 | 16) && self.register_count(value) * scalar.bytes() as usize >= 4
    }

    /// The inverse of [`Self::pack_carried`], on the other side of the edge.
    fn unpack_carried(&mut self, values: &[Value], firsts: &[Value], mut words: &[Val]) {
        for (&value, &first) in values.iter().zip(firsts) {
            if self.is_in_tensor_memory(value) {
                self.set(value, [*words.split_off_first().expect("a tile's address crosses")]);
                continue;
            }
            if self.function.ty(value).is_staged() {
                if let Some(allocation) = self.allocations.allocation_of(value) {
                    let place = words
                        .split_off(..self.place_words(value))
                        .expect("a tile's place crosses");
                    self.tiles[value] = self.tiles[allocation].map(|whole| Tile {
                        slot: place[0],
                        origin: place.get(1).copied().unwrap_or(whole.origin),
                        ..whole
                    });
                }
                continue;
            }
            let scalar = self.scalar(value);
            let count = self.register_count(value);
            let is_packed = self.is_packed(value);
            let (own, rest) = words.split_at(if is_packed {
                count * scalar.bytes() as usize / 4
            } else {
                count
            });
            if is_packed {
                let mut elements: Vec<_> = self
                    .packing_order(first)
                    .into_iter()
                    .zip(self.b.unpack(own, scalar, count))
                    .collect();
                tiny_sort::stable::sort(&mut elements);
                self.set(
                    value,
                    elements.into_iter().map(|(_, element)| element).collect::<Vec<_>>(),
                );
            } else if !self.function.ty(value).is_tensor() {
                self.b.assume_uniform(own[0]);
                self.bind_known(value, own[0]);
            } else {
                // The edge hides how narrow they are.
                own.iter().for_each(|&val| self.b.assume_bits(val, scalar.mask()));
                self.set(value, own);
            }
            words = rest;
        }
    }

    pub(super) fn for_loop(&mut self, op: &Op) -> Result<(), Diagnostic> {
        let ForOp {
            initial: firsts, body, ..
        } = op.for_loop();
        let args = &self.function[body].args;
        let counter = self.counter(op.for_loop());
        let inits = [counter.initial.clone(), self.pack_carried(firsts, firsts)].concat();
        let mut open = self.b.begin_loop(inits);
        let params = open.params.clone();
        let (counter_state, carried) = params.split_at(counter.initial.len());
        self.b.assume_uniform(counter_state[0]);
        self.bind_known(args[0], counter_state[0]);
        let proceed = self.has_trips_left(&counter, counter_state);
        self.b.proceed_if(&mut open, proceed);
        self.unpack_carried(&args[1..], firsts, carried);
        let yields = self.block(body)?;
        self.b.span = op.span;
        let mut nexts = self.advance_counter(&counter, counter_state);
        nexts.extend(self.pack_carried(yields, firsts));
        self.b.end_loop(open, nexts, &[]);
        self.unpack_carried(&op.results, firsts, carried);
        Ok(())
    }

    pub(super) fn while_loop(&mut self, op: &Op) -> Result<(), Diagnostic> {
        let (firsts, [head, body]) = (&op.operands, [op.regions[0], op.regions[1]]);
        let inits = self.pack_carried(firsts, firsts);
        let mut open = self.b.begin_loop(inits);
        self.unpack_carried(&self.function[head].args, firsts, &open.params);
        let tested = self.block(head)?;
        let condition = self.get(tested[0])[0];
        let forwarded = &tested[1..];
        let passed = self.pack_carried(forwarded, forwarded);
        self.b.proceed_if(&mut open, condition);
        self.unpack_carried(&self.function[body].args, forwarded, &passed);
        let yields = self.block(body)?;
        let nexts = self.pack_carried(yields, firsts);
        self.b.end_loop(open, nexts, &passed);
        self.unpack_carried(&op.results, forwarded, &passed);
        Ok(())
    }

    /// Lowers a region that is sure to run, and whose yields are the results of `op`.
    pub(super) fn inline_region(&mut self, op: &Op, region: BlockId) -> Result<(), Diagnostic> {
        let yields = self.block(region)?;
        for (&result, &value) in op.results.iter().zip(yields) {
            self.forward(value, result);
        }
        Ok(())
    }

    pub(super) fn branch(&mut self, op: &Op) -> Result<(), Diagnostic> {
        let condition = self.get(op.condition())[0];
        if let Some(taken) = self.b.as_constant(condition) {
            return self.inline_region(op, op.regions[usize::from(taken == 0)]);
        }
        let mut arm = |region: usize| {
            self.b.begin_arm();
            let yields = self.block(op.regions[region])?;
            let yields = self.pack_carried(yields, &op.results);
            Ok(self.b.end_arm(yields))
        };
        let arms = [arm(0)?, arm(1)?];
        self.b.span = op.span;
        let results = self.b.branch(condition, arms);
        self.unpack_carried(&op.results, &op.results, &results);
        Ok(())
    }
}
