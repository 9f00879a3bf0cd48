//! Loads, stores and atomics, and their addresses.

use super::{Selector, Value, halves, operands::Derived, single};
use crate::{
    backend::amdgcn::{
        machine::{File, Inst, Operand},
        opcodes::*,
    },
    diagnostic::Diagnostic,
    ir::{AtomicOp, CacheModifier},
    thread::{Access, Atomic, Int, Pure, Space, Val},
};

/// An address as a scalar base plus an unsigned 32-bit offset for each lane, which global accesses add themselves.
#[derive(Clone, Copy)]
pub(super) struct Based {
    base: Value,
    offset: Operand,
}

/// A shared-memory access can add this much, less one, to its address.
const SHARED_OFFSETS: i32 = 1 << 16;

impl Selector<'_> {
    /// Records how a 64-bit result splits into a base and an offset, in case it is used as an address.
    pub(super) fn note_base(&mut self, op: Pure, args: &[Val], result: Val) {
        let based = match (op, args) {
            (Pure::MadWide { signed }, &[a, b, base])
                if self.any_vector(&[self.word(a), self.word(b)]) && !self.any_vector(&self.value(base)) =>
            {
                let x = self.maybe_ones(a);
                let y = self.maybe_ones(b);
                let fits = x * y <= u32::MAX.into() && !(signed && (x | y) >> 31 != 0);
                fits.then(|| Based {
                    base: self.value(base),
                    offset: self.word_op(Int::Mul, self.word(a), self.word(b)),
                })
            }
            (Pure::Int(Int::Add), &[a, b]) => [(a, b), (b, a)].into_iter().find_map(|(uniform, varying)| {
                let uniform = self.value(uniform);
                if self.any_vector(&uniform) || !self.is_vector(self.word(varying)) {
                    return None;
                }
                if self.maybe_ones(varying) <= u32::MAX.into() {
                    return Some(Based {
                        base: uniform,
                        offset: self.word(varying),
                    });
                }
                let Based { base, offset } = *self.based.get(&varying)?;
                Some(Based {
                    base: self.wide_sum(Int::Add, base, uniform),
                    offset,
                })
            }),
            _ => None,
        };
        self.based.extend(based.map(|based| (result, based)));
    }

    /// `address` in one operand of `file`, after adding `distance`.
    fn displaced(&mut self, address: Value, distance: i32, file: File) -> Operand {
        let place = |this: &mut Self, address: Value| match address {
            [word, Operand::None] => this.in_file(word, file),
            _ => this.pair_in(address, file),
        };
        if distance == 0 {
            return place(self, address);
        }
        self.derive(Derived::Displaced(address, distance), |this| {
            let term = [distance as u32, (distance >> 31) as u32].map(Operand::Constant);
            let sum = match address {
                [word, Operand::None] => single(this.word_op(Int::Add, word, term[0])),
                _ => this.wide_sum(Int::Add, address, term),
            };
            place(this, sum)
        })
    }

    /// An access with its address and mask. `args` starts with those two.
    fn access(&mut self, op: Op, access: &Access, args: &[Val], result: Operand, data: Operand) -> Inst {
        let address = self.value(args[0]);
        let offset = access.offset;
        let (vector, scalar, immediate) = if let Space::Shared(_) = access.space {
            let immediate = if offset < 0 { 0 } else { offset % SHARED_OFFSETS };
            (
                self.displaced(address, offset - immediate, File::Vector),
                Operand::None,
                immediate,
            )
        } else {
            let reach = &self.chip.offsets;
            let immediate = if reach.contains(&offset) {
                offset
            } else {
                offset.rem_euclid(reach.end)
            };
            let uniform = (!self.any_vector(&address)).then_some(Based {
                base: address,
                offset: Operand::ZERO,
            });
            match uniform.or_else(|| self.based.get(&args[0]).copied()) {
                Some(Based { base, offset: lanes }) => (
                    self.in_file(lanes, File::Vector),
                    self.displaced(base, offset - immediate, File::Scalar),
                    immediate,
                ),
                None => (
                    self.displaced(address, offset - immediate, File::Vector),
                    Operand::Off,
                    immediate,
                ),
            }
        };
        let results = if result == Operand::None { &[][..] } else { &[result] };
        let mut inst = Inst {
            immediate,
            ..Inst::new(op, results, &[vector, data, scalar], self.span)
        };
        if self.word(args[1]) != Operand::ONES {
            inst.operands[Inst::MASK] = self.word(args[1]);
        }
        if let Space::Global(hints) = access.space {
            let caches = &self.chip.caches;
            inst.suffix = match hints.cache {
                _ if hints.volatile => caches.coherent,
                Some(CacheModifier::Cv | CacheModifier::Wt) => caches.coherent,
                Some(CacheModifier::Cs) => caches.streaming,
                _ => [""; 2],
            }[usize::from(data != Operand::None)];
            // CDNA may replay a run of accesses after a page fault, so their addresses must outlast them.
            inst.late = u8::from(self.chip.is_cdna()) << results.len();
        }
        inst
    }

    pub(super) fn load(&mut self, access: &Access, args: &[Val], results: &[Val]) {
        let forms = if let Space::Shared(_) = access.space {
            DS_READ
        } else {
            GLOBAL_LOAD
        };
        let loaded = self.function.fresh(File::Vector, results.len() as u8);
        let mut inst = self.access(
            &forms[access.bytes.ilog2() as usize],
            access,
            args,
            loaded,
            Operand::None,
        );
        if inst.is_masked() {
            inst.operands[Inst::TIED] = self.tuple(&self.parts(&args[2..]), File::Vector);
        }
        self.push(inst);
        for (&result, at) in results.iter().zip(0..) {
            let word = loaded.slice(at, 1);
            let word = if self.uniformity.is_uniform(result) {
                self.copy(File::Scalar, 1, word)
            } else {
                word
            };
            self.define(result, single(word));
        }
    }

    pub(super) fn store(&mut self, access: &Access, args: &[Val]) {
        let forms = if let Space::Shared(_) = access.space {
            DS_WRITE
        } else {
            GLOBAL_STORE
        };
        let data = self.tuple(&self.parts(&args[2..]), File::Vector);
        let inst = self.access(&forms[access.bytes.ilog2() as usize], access, args, Operand::None, data);
        self.push(inst);
    }

    pub(super) fn atomic(&mut self, atomic: &Atomic, args: &[Val], result: Option<Val>) -> Result<(), Diagnostic> {
        let Atomic {
            op,
            scalar,
            order,
            access,
        } = *atomic;
        let shared = matches!(access.space, Space::Shared(_));
        let wide = scalar.bits() == 64;
        let opcode = match (op, scalar.bits()) {
            (Some(AtomicOp::Add), 32) if shared => [DS_ADD_U32, DS_ADD_RTN_U32][usize::from(result.is_some())],
            (_, 32 | 64) if !shared && (self.chip.is_cdna() || !wide || op != Some(AtomicOp::FAdd)) => {
                &global_atomic(op)[usize::from(wide)]
            }
            _ => return Err(self.unsupported(atomic)),
        };
        // A compare-and-swap takes the new value before the expected one.
        let values: Vec<Val> = args[2..].iter().rev().copied().collect();
        let data = self.tuple(&self.parts(&values), File::Vector);
        let old = result.map_or(Operand::None, |_| self.function.fresh(File::Vector, 1 + u8::from(wide)));
        let mut inst = self.access(opcode, &access, args, old, data);
        if let Some(result) = result {
            self.define(result, if wide { halves(old) } else { single(old) });
        }
        if shared {
            self.push(inst);
            return Ok(());
        }

        let caches = &self.chip.caches;
        let scope = order.scope as usize;
        let span = self.span;
        let fence = Inst::new(FENCE, &[], &[], span);
        inst.suffix = caches.atomic[scope][usize::from(result.is_some())];
        if order.release {
            for text in caches.release[scope] {
                self.push(fence);
                self.push(Inst::verbatim(text, span));
            }
            self.push(fence);
        }
        self.push(inst);
        if order.acquire {
            self.push(fence);
            caches.acquire[scope]
                .iter()
                .for_each(|text| self.push(Inst::verbatim(text, span)));
        }
        Ok(())
    }
}
