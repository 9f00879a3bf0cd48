//! Loads from global memory straight into shared memory.
//!
//! A lane that EXEC switches off writes nothing, and a masked copy must leave zeros. The buffer form gives them for an
//! offset that is out of range. After the global form, a store to shared memory does.

use super::{Selector, operands::Derived};
use crate::{
    backend::amdgcn::{
        machine::{File, Form, Inst, Operand},
        opcodes::*,
    },
    thread::{self, AsyncCopy, Int, Space, TileMove, Val},
};

/// Whether the zeros that earlier copies owe must be stored before `node`.
pub(super) fn ends_run(node: &thread::Node) -> bool {
    use thread::Op;
    let continues = |op: &Op| matches!(op, Op::Pure(_) | Op::Shuffle | Op::Tile(TileMove::Copy(_)));
    !matches!(node, thread::Node::Inst(inst) if continues(&inst.op))
}

impl Selector<'_> {
    pub(super) fn copy_to_shared(&mut self, copy: &AsyncCopy, args: &[Val]) {
        let &[start, source, predicate, mask] = args else {
            unreachable!("a copy has four arguments")
        };
        let size = usize::from(copy.access.bytes == 16);
        let predicate = self.word(predicate);
        let mask = self.word(mask);
        let start = match self.word(start) {
            constant @ Operand::Constant(_) => constant,
            word => self.in_file(word, File::Scalar),
        };
        let needs_zeros = mask != Operand::ONES && !copy.hints.fill_is_unread;
        let buffer = self.buffer_for(Space::Global(copy.hints), source, needs_zeros);
        let (mut inst, active) = if let Some(mut based) = buffer {
            based.offset = self.guarded(based.offset, mask);
            let address = self.buffer_address(based, copy.source_offset);
            let inst = Inst {
                form: Form::Buffer,
                suffix: "lds",
                ..Inst::new(&BUFFER_LOAD_LDS[size], &[], &address, self.span)
            };
            (inst, predicate)
        } else {
            let address = self.global_address(source, copy.source_offset);
            if needs_zeros {
                let mut store = self.store_of_zeros(copy, start);
                if predicate == Operand::ONES {
                    store.operands[Inst::MASK] = mask;
                    store.negated = 1 << Inst::MASK;
                } else {
                    store.operands[Inst::MASK] = self.lanes_without(predicate, mask);
                }
                // It waits for the end of the run of copies, so that those under one mask share their writes to EXEC.
                self.fills.push(store);
            }
            let inst = Inst::new(&GLOBAL_LOAD_LDS[size], &[], &address, self.span);
            (inst, self.lanes_in_both(predicate, mask))
        };
        inst.operands[Inst::SHARED_ADDRESS] = start;
        inst.immediate = copy.access.offset;
        if active != Operand::ONES {
            inst.operands[Inst::MASK] = active;
        }
        self.push(inst);
    }

    fn lanes_in_both(&mut self, a: Operand, b: Operand) -> Operand {
        let len = self.chip.mask_words();
        match (a, b) {
            (Operand::ONES, other) | (other, Operand::ONES) => other,
            _ => self.derive(Derived::Both(a, b), |this| {
                this.scalar(&S_AND[usize::from(len - 1)], len, a, b)
            }),
        }
    }

    fn lanes_without(&mut self, lanes: Operand, dropped: Operand) -> Operand {
        let len = self.chip.mask_words();
        self.derive(Derived::Without(lanes, dropped), |this| {
            let both = this.lanes_in_both(lanes, dropped);
            this.scalar(&S_XOR[usize::from(len - 1)], len, lanes, both)
        })
    }

    /// Stores zeros wherever `copy` would put a lane's bytes.
    fn store_of_zeros(&mut self, copy: &AsyncCopy, start: Operand) -> Inst {
        let bytes = copy.access.bytes;
        let place = self.derive(Derived::LanePlace { start, bytes }, |this| {
            let last_lane = Operand::Constant(this.chip.target.warp_size() - 1);
            let key = Derived::LanePlace {
                start: Operand::None,
                bytes,
            };
            let within = this.derive_once(key, |this| {
                let lane = this.word_op(Int::And, this.arrived.thread_id, last_lane);
                this.word_op(Int::Mul, lane, Operand::Constant(bytes))
            });
            this.word_op(Int::Add, start, within)
        });
        let words = (bytes / 4) as u8;
        let zeros = self.derive_once(Derived::Zeros(words), |this| {
            this.copy(File::Vector, words, Operand::ZERO)
        });
        let op = &DS_WRITE[bytes.ilog2() as usize];
        self.shared_access(op, place, copy.access.offset, Operand::None, zeros)
    }

    pub(super) fn fill_masked_copies(&mut self) {
        for store in std::mem::take(&mut self.fills) {
            self.push(store);
        }
    }
}
