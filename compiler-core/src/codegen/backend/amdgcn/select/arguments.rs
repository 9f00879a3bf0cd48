//! Reads what a wave is started with: its ids, and the kernel's arguments.

use super::{Selector, Value, single};
use crate::{
    backend::amdgcn::{
        abi::GRID_SIZE_OFFSET,
        machine::{File, Inst, Operand, physical},
        opcodes::*,
    },
    ir::IntPredicate,
    thread::{Int, Val, Width},
};

#[derive(Default)]
pub(super) struct Arrived {
    pub thread_id: Operand,
    dispatch_packet: Operand,
    program_ids: [Operand; 3],
    /// The words of the argument segment.
    arguments: Vec<Operand>,
}

impl Selector<'_> {
    pub(super) fn receive_arguments(&mut self) {
        let mut results = Vec::new();
        let mut arrive = |register: u16, len: u8| {
            self.function.arrivals.push(register);
            results.push(self.function.fresh(physical::file(register), len));
            results[results.len() - 1]
        };
        let segment = arrive(self.abi.argument_pointer, 2);
        self.arrived.thread_id = arrive(physical::VECTOR, 1);
        if let Some(register) = self.abi.dispatch_pointer {
            self.arrived.dispatch_packet = arrive(register, 2);
        }
        if let Some(register) = self.abi.program_ids {
            self.arrived.program_ids = [0, 1, 2].map(|axis| arrive(register + axis, 1));
        }
        self.push(Inst::new(ENTRY, &results, &[], self.span));

        let words = self.abi.argument_bytes / 4;
        while let loaded = self.arrived.arguments.len() as u32
            && loaded < words
        {
            let chunk = self.scalar_load(segment, loaded * 4, 1 << (words - loaded).min(4).ilog2());
            self.arrived
                .arguments
                .extend((0..chunk.len()).map(|word| chunk.slice(word, 1)));
        }
    }

    fn scalar_load(&mut self, base: Operand, offset: u32, len: u8) -> Operand {
        let result = self.function.fresh(File::Scalar, len);
        let op = &S_LOAD[len.ilog2() as usize];
        self.push(Inst {
            late: 0b10,
            ..Inst::new(op, &[result], &[base, Operand::Constant(offset)], self.span)
        });
        result
    }

    pub(super) fn parameter(&mut self, index: usize, result: Val) -> Value {
        let (offset, bytes) = self.abi.arguments[index];
        let words = &self.arrived.arguments[offset as usize / 4..];
        if bytes == 8 {
            return [words[0], words[1]];
        }
        let field = single(self.extract(words[0], offset % 4 * 8, bytes * 8, false));
        match self.program.width(result) {
            Width::Bool => single(self.compare(IntPredicate::Ne, field, single(Operand::ZERO))),
            _ => field,
        }
    }

    pub(super) fn warp_id(&mut self) -> Operand {
        let first_thread = self.copy(File::Scalar, 1, self.arrived.thread_id);
        self.word_op(
            Int::ShrU,
            first_thread,
            Operand::Constant(self.chip.target.warp_size().ilog2()),
        )
    }

    pub(super) fn program_id(&mut self, axis: u8) -> Operand {
        let temporary = |number: u16| Operand::Physical {
            first: physical::TTMP + number,
            len: 1,
        };
        match (self.abi.program_ids, axis) {
            (Some(_), _) => self.arrived.program_ids[usize::from(axis)],
            (None, 0) => self.copy(File::Scalar, 1, temporary(9)),
            (None, _) => self.extract(temporary(7), 16 * (u32::from(axis) - 1), 16, false),
        }
    }

    pub(super) fn num_programs(&mut self, axis: u8) -> Operand {
        let threads = self.scalar_load(self.arrived.dispatch_packet, GRID_SIZE_OFFSET + 4 * u32::from(axis), 1);
        if axis == 0 {
            self.word_op(Int::ShrU, threads, Operand::Constant(self.program.threads().ilog2()))
        } else {
            threads
        }
    }
}
