//! Ops that index shared memory by data: gather and histogram.

use super::{Lowerer, math};
use crate::{
    Scalar,
    ir::{AtomicOp, AtomicOrder, Cast, Elementwise, IntPredicate, Op, Scope, Value},
    layout::{SharedLayout, apply, axis_mask, bits_of, compress, spread, stride},
    thread::{self, Atomic, Int, Touch, Val, Width},
};

impl Lowerer<'_> {
    /// The low 32 bits of each element of an integer tensor.
    fn words_of(&mut self, value: Value) -> Vec<Val> {
        let scalar = self.scalar(value);
        let elements = self.get(value);
        if scalar == Scalar::I64 {
            math::elementwise(
                &mut self.b,
                Elementwise::Cast(Cast::Trunc),
                &[(scalar, &elements)],
                Scalar::I32,
            )
        } else {
            elements.to_vec()
        }
    }

    /// Writes a tensor to a new buffer, in row-major order.
    fn spill(&mut self, like: Value, elements: &[Val], purpose: &str) -> (super::Tile, SharedLayout) {
        let count = self.function.ty(like).count();
        let scalar = self.scalar(like);
        let layout = self.layout(like);
        let tile = (
            self.allocate(purpose.into(), count * scalar.bytes(), 1),
            SharedLayout::plain(count, &[]),
        );
        let port = self.port(tile.clone(), self.side(&layout, true), scalar, true);
        let is_owner = self.thread_has(layout.copy_mask(), 0);
        self.touch(Touch::Write(tile.0.buffer));
        self.write(&port, elements, is_owner);
        tile
    }

    pub(super) fn gather(&mut self, op: &Op, axis: usize) {
        let source = op.gather().source;
        let result = op.results[0];
        let from = &self.function.ty(source).shape;
        let to = &self.function.ty(result).shape;
        let scalar = self.scalar(source);
        let layout = self.layout(result);
        let (tile, _) = self.spill(source, &self.get(source), "a gather's source");
        self.touch(Touch::Read(tile.buffer));
        // The source's element that has the same coordinates, but zero along the axis.
        let across = |bit| spread(compress(bit, !axis_mask(to, axis)), !axis_mask(from, axis)) * scalar.bytes();
        let offsets: Vec<u32> = bits_of(self.function.ty(result).count() - 1).map(across).collect();
        let thread_part = self.of_thread(
            &layout
                .thread_bases()
                .iter()
                .map(|&index| apply(&offsets, index))
                .collect::<Vec<_>>(),
        );
        let always = self.b.boolean(true);
        let zero = self.b.word(0);
        let indices = self.words_of(op.gather().indices);
        let fetch = |(register, index): (usize, Val)| {
            // An index out of range is undefined, but must not reach outside the buffer.
            let index = self.b.int_by(Int::And, index, (from[axis] - 1).into());
            let along = self
                .b
                .int_by(Int::Mul, index, (stride(from, axis) * scalar.bytes()).into());
            let start = self
                .b
                .int_by(Int::Add, thread_part, apply(&offsets, layout.index_of(register)).into());
            let within = self.b.int(Int::Add, start, along);
            let (address, access) = self.shared_address(tile, within, scalar.bytes());
            let words = self.load_words(
                access,
                &[address, always, zero, zero][..2 + scalar.bytes().div_ceil(4) as usize],
            );
            self.b.unpack(&words, scalar, 1)[0]
        };
        let elements: Vec<Val> = indices.into_iter().enumerate().map(fetch).collect();
        self.set(result, elements);
    }

    pub(super) fn histogram(&mut self, op: &Op) {
        let values = op.operands[0];
        let result = op.results[0];
        let bins = self.function.ty(result).count();
        let layout = self.layout(result);
        let [zero, one] = [0, 1].map(|number| self.b.word(number));
        let tile = self.spill(result, &vec![zero; layout.register_count()], "a histogram's bins");
        let mask = self.mask(op.operands.get(1).copied(), values);
        let is_owner = self.thread_has(self.layout(values).copy_mask(), 0);
        let order = AtomicOrder {
            acquire: false,
            release: false,
            scope: Scope::Cta,
            by_buffer: false,
        };
        self.touch(Touch::Write(tile.0.buffer));
        for (register, bin) in self.words_of(values).into_iter().enumerate() {
            let in_range = self
                .b
                .cmp_to(IntPredicate::Ult, self.get(values)[register], bins.into());
            let counts = [mask[register], is_owner]
                .into_iter()
                .fold(in_range, |all, condition| self.b.int(Int::And, all, condition));
            let within = self.b.int_by(Int::Mul, bin, 4);
            let (address, access) = self.shared_address(tile.0, within, 4);
            let add = Atomic {
                op: Some(AtomicOp::Add),
                scalar: Scalar::I32,
                order,
                access,
            };
            self.b
                .effect(thread::Op::Atomic(add), &[address, counts, one], &[Width::B32]);
        }
        self.touch(Touch::Read(tile.0.buffer));
        let port = self.port(tile, self.side(&layout, false), Scalar::I32, false);
        let counts = self.read(port);
        self.set(result, counts);
    }
}
