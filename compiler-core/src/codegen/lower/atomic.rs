//! Atomics on global memory.

use super::{Lowerer, math, memory::groups};
use crate::{
    Vendor,
    ir::{AtomicOp, AtomicOrder, MemoryHints, Op, Value},
    thread::{self, Access, Atomic, GlobalKind, Int, Nvidia, Space, Val, Width},
};

impl Lowerer<'_> {
    /// `kind` is absent for a compare-and-swap.
    pub(super) fn atomic(&mut self, op: &Op, kind: Option<AtomicOp>, order: AtomicOrder) {
        let memory = op.memory();
        let result = op.results[0];
        let layout = self.layout(result);
        let scalar = self.scalar(result);
        let count = layout.register_count();
        let operands: Vec<_> = memory
            .expected
            .into_iter()
            .chain(memory.value)
            .map(|operand| self.get(operand))
            .collect();
        let asked = MemoryHints {
            by_buffer: order.by_buffer,
            ..MemoryHints::default()
        };
        let (pointers, hints) = self.addresses(op, asked);
        let mask = self.mask(memory.mask, memory.pointers);
        let is_owner = self.thread_has(layout.copy_mask(), 0);
        self.touch_global(op, self.global_kind(result, kind, order));

        let groups = groups(&layout, op.access().vector(layout.register_mask()));
        // An ordered atomic waits for all of the thread's earlier accesses. A fence on each side does that only once.
        let is_fenced = groups.len() > 1 && self.settings.target.vendor() == Vendor::Nvidia;
        let each_order = if is_fenced {
            AtomicOrder {
                acquire: false,
                release: false,
                ..order
            }
        } else {
            order
        };
        if is_fenced && order.release {
            self.b.effect(thread::Op::Nvidia(Nvidia::Fence(order.scope)), &[], &[]);
        }
        let zero = self.b.constant(Width::of(scalar), 0);
        let mut old = vec![zero; count];
        let mut read = Vec::new();
        for group in groups {
            let (base, offset) = self.split_address(pointers[group[0]]);
            let predicate = self.b.int(Int::And, mask[group[0]], is_owner);
            let bytes = scalar.bytes() * group.len() as u32;
            let access = Access {
                space: Space::Global(hints),
                bytes,
                offset,
            };
            let atomic = Atomic {
                op: kind,
                scalar,
                order: each_order,
                access,
            };
            let values: Vec<Val> = operands
                .iter()
                .flat_map(|operand| group.iter().map(|&at| operand[at]))
                .collect();
            let elements = if group.len() == 1 {
                vec![math::atomic(&mut self.b, atomic, base, predicate, &values)]
            } else {
                self.vector_atomic(atomic, [base, predicate], &values)
            };
            read.push(elements[0]);
            for (&at, element) in group.iter().zip(elements) {
                old[at] = self.b.select(mask[at], element, zero);
            }
        }
        if is_fenced && order.acquire {
            self.b
                .effect(thread::Op::Nvidia(Nvidia::Fence(order.scope)), &read, &[]);
        }
        if layout.copy_mask() != 0 && !self.users[result].is_empty() {
            old = self
                .exchange(&[(scalar, old)], &layout, &layout, "sharing an atomic's result")
                .remove(0);
        }
        self.set(result, old);
    }

    fn global_kind(&self, result: Value, kind: Option<AtomicOp>, order: AtomicOrder) -> GlobalKind {
        match kind {
            _ if self.function.ty(result).count() == 1 && (order.acquire || order.release) => GlobalKind::Lock,
            Some(kind) if kind != AtomicOp::Exchange && self.users[result].is_empty() => GlobalKind::Accumulate(kind),
            _ => GlobalKind::Atomic,
        }
    }

    /// Updates neighbouring elements with one instruction, and returns their old values.
    fn vector_atomic(&mut self, atomic: Atomic, address_and_predicate: [Val; 2], values: &[Val]) -> Vec<Val> {
        let words = self.b.pack(values, atomic.scalar);
        let args = [&address_and_predicate[..], &words].concat();
        let old = self
            .b
            .effect(thread::Op::Atomic(atomic), &args, &[Width::B32; 4][..words.len()]);
        self.b.unpack(&old, atomic.scalar, values.len()).to_vec()
    }
}
