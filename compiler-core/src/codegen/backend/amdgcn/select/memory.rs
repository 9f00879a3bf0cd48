//! Loads, stores and atomics, and their addresses.

use super::{Selector, Value, halves, operands::Derived, single};
use crate::{
    backend::amdgcn::{
        machine::{File, Inst, Operand},
        opcodes::*,
    },
    diagnostic::Diagnostic,
    ir::{AtomicOp, CacheModifier, MemoryHints},
    thread::{Access, Atomic, Int, Pure, Space, Val},
};

/// An address as a scalar base plus an unsigned 32-bit offset for each lane, which global accesses add themselves.
#[derive(Clone, Copy)]
pub(super) struct Based {
    pub base: Value,
    pub offset: Operand,
    /// What no lane's offset exceeds.
    pub largest: u64,
}

/// A shared-memory access can add this much, less one, to its address.
const SHARED_OFFSETS: i32 = 1 << 16;

impl Selector<'_> {
    /// Records how a 64-bit result splits into a base and an offset, in case it is used as an address.
    pub(super) fn note_base(&mut self, op: Pure, args: &[Val], result: Val) {
        let based = match (op, args) {
            (Pure::MadWide { signed }, &[a, b, address]) => self.advanced_base(signed, [a, b], address),
            (Pure::Int(Int::Add), &[a, b]) => [(a, b), (b, a)].into_iter().find_map(|(uniform, varying)| {
                let uniform = self.value(uniform);
                if self.any_vector(&uniform) || !self.is_vector(self.word(varying)) {
                    return None;
                }
                if self.maybe_ones(varying) <= u32::MAX.into() {
                    return Some(Based {
                        base: uniform,
                        offset: self.word(varying),
                        largest: self.maybe_ones(varying),
                    });
                }
                let based = *self.based.get(&varying)?;
                Some(Based {
                    base: self.wide_sum(Int::Add, based.base, uniform),
                    ..based
                })
            }),
            _ => None,
        };
        self.based.extend(based.map(|based| (result, based)));
    }

    /// The parts of `address + a * b`.
    fn advanced_base(&mut self, signed: bool, [a, b]: [Val; 2], address: Val) -> Option<Based> {
        let factors = [self.word(a), self.word(b)];
        if !self.any_vector(&factors) {
            let based = *self.based.get(&address)?;
            let base = self.multiply_add_wide(signed, factors[0], factors[1], based.base);
            return Some(Based { base, ..based });
        }
        let based = self.base_of(address)?;
        let [x, y] = [a, b].map(|factor| self.maybe_ones(factor));
        let largest = (x * y).saturating_add(based.largest);
        if largest > u32::MAX.into() || (signed && (x | y) >> 31 != 0) {
            return None;
        }
        let offset = self.hoist(&[factors[0], factors[1], based.offset], |this| {
            let product = this.word_op(Int::Mul, factors[0], factors[1]);
            this.word_op(Int::Add, based.offset, product)
        });
        Some(Based {
            offset,
            largest,
            ..based
        })
    }

    /// `address` in one operand of `file`, after adding `distance`.
    pub(super) fn displaced(&mut self, address: Value, distance: i32, file: File) -> Operand {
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

    /// `address` as a scalar base and each lane's offset, if it is known to be that.
    pub(super) fn base_of(&self, address: Val) -> Option<Based> {
        let value = self.value(address);
        let uniform = (!self.any_vector(&value)).then_some(Based {
            base: value,
            offset: Operand::ZERO,
            largest: 0,
        });
        uniform.or_else(|| self.based.get(&address).copied())
    }

    /// The vector and the scalar operand of a global access to `address` plus `distance`.
    pub(super) fn global_address(&mut self, address: Val, distance: i32) -> [Operand; 2] {
        match self.base_of(address) {
            Some(Based { base, offset, .. }) => [
                self.in_file(offset, File::Vector),
                self.displaced(base, distance, File::Scalar),
            ],
            None => {
                let whole = match self.with_hoisted_term(address, distance) {
                    Some(sum) => self.pair_in(sum, File::Vector),
                    None => self.displaced(self.value(address), distance, File::Vector),
                };
                [whole, Operand::Off]
            }
        }
    }

    /// An access to shared memory by every lane. It has a `result` or `data`, or both.
    pub(super) fn shared_access(
        &mut self,
        op: Op,
        address: Operand,
        offset: i32,
        result: Operand,
        data: Operand,
    ) -> Inst {
        let immediate = if offset < 0 { 0 } else { offset % SHARED_OFFSETS };
        let address = self.displaced(single(address), offset - immediate, File::Vector);
        Inst {
            immediate,
            ..Inst::new(op, result.as_results(), &[address, data], self.span)
        }
    }

    /// An access by every lane, without a buffer resource.
    fn plain_access(&mut self, op: Op, access: &Access, address: Val, result: Operand, data: Operand) -> Inst {
        let offset = access.offset;
        if let Space::Shared(_) = access.space {
            return self.shared_access(op, self.word(address), offset, result, data);
        }
        let reach = &self.chip.offsets;
        let immediate = if reach.contains(&offset) {
            offset
        } else {
            offset.rem_euclid(reach.end)
        };
        let [vector, scalar] = self.global_address(address, offset - immediate);
        Inst {
            immediate,
            ..Inst::new(op, result.as_results(), &[vector, data, scalar], self.span)
        }
    }

    /// Gives an access the mask of the lanes that take part, and what its space asks for.
    fn complete(&self, mut inst: Inst, space: Space, mask: Operand) -> Inst {
        if mask != Operand::ONES {
            inst.operands[Inst::MASK] = mask;
        }
        if let Space::Global(hints) = space {
            inst.suffix = self.cache_modifiers(hints)[usize::from(inst.kind() == Kind::Store(Memory::Global))];
            // CDNA may replay a run of accesses after a page fault, so their addresses must outlast them.
            inst.late = u8::from(self.chip.is_cdna()) << inst.result_count;
        }
        inst
    }

    /// For a load, and for a store.
    fn cache_modifiers(&self, hints: MemoryHints) -> [&'static str; 2] {
        let caches = &self.chip.caches;
        match hints.cache {
            _ if hints.volatile => caches.coherent,
            Some(CacheModifier::Cv | CacheModifier::Wt) => caches.coherent,
            Some(CacheModifier::Cs) => caches.streaming,
            _ => [""; 2],
        }
    }

    pub(super) fn load(&mut self, access: &Access, args: &[Val], results: &[Val]) {
        let (&[address, predicate], others) = args.split_first_chunk().expect("a load has an address and a predicate");
        let size = access.bytes.ilog2() as usize;
        let others = self.parts(others);
        let mut mask = self.word(predicate);
        let fills_with_zeros = mask != Operand::ONES && others.iter().all(|&word| word == Operand::ZERO);
        let loaded = self.function.fresh(File::Vector, results.len() as u8);
        let inst = match self.buffer_for(access.space, address, fills_with_zeros) {
            Some(mut based) => {
                if fills_with_zeros {
                    based.offset = self.guarded(based.offset, mask);
                    mask = Operand::ONES;
                }
                self.buffer_access(&BUFFER_LOAD[size], based, access.offset, loaded, Operand::None)
            }
            None => {
                let forms = if let Space::Shared(_) = access.space {
                    DS_READ
                } else {
                    GLOBAL_LOAD
                };
                self.plain_access(&forms[size], access, address, loaded, Operand::None)
            }
        };
        let mut inst = self.complete(inst, access.space, mask);
        if inst.is_masked() {
            inst.operands[Inst::TIED] = self.tuple(&others, File::Vector);
        }
        self.push(inst);
        self.define_loaded(results, loaded);
    }

    pub(super) fn load_transposed(&mut self, access: &Access, element_bytes: u32, address: Val, results: &[Val]) {
        let op = &DS_READ_TRANSPOSED[element_bytes.ilog2() as usize];
        let loaded = self.function.fresh(File::Vector, results.len() as u8);
        let inst = self.plain_access(op, access, address, loaded, Operand::None);
        self.push(inst);
        self.define_loaded(results, loaded);
    }

    fn define_loaded(&mut self, results: &[Val], loaded: Operand) {
        for (&result, at) in results.iter().zip(0..) {
            let word = loaded.slice(at, 1);
            if !self.uniformity.is_uniform(result) {
                self.define(result, single(word));
                continue;
            }
            let scalar = self.copy(File::Scalar, 1, word);
            self.define(result, single(scalar));
            // An instruction that wants it in a vector register need not move it back.
            self.derive(Derived::Moved(scalar, File::Vector), |_| word);
        }
    }

    pub(super) fn store(&mut self, access: &Access, args: &[Val]) {
        let (&[address, predicate], words) = args
            .split_first_chunk()
            .expect("a store has an address and a predicate");
        let size = access.bytes.ilog2() as usize;
        let data = self.tuple(&self.parts(words), File::Vector);
        let inst = match self.buffer_for(access.space, address, false) {
            Some(based) => self.buffer_access(&BUFFER_STORE[size], based, access.offset, Operand::None, data),
            None => {
                let forms = if let Space::Shared(_) = access.space {
                    DS_WRITE
                } else {
                    GLOBAL_STORE
                };
                self.plain_access(&forms[size], access, address, Operand::None, data)
            }
        };
        self.push(self.complete(inst, access.space, self.word(predicate)));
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
        let (&[address, predicate], values) = args
            .split_first_chunk()
            .expect("an atomic has an address and a predicate");
        let buffer = self.buffer_for(access.space, address, false);
        let opcode = match (op, scalar.bits()) {
            (Some(AtomicOp::Add), 32) if shared => [DS_ADD_U32, DS_ADD_RTN_U32][usize::from(result.is_some())],
            (_, 32 | 64) if !shared && (self.chip.is_cdna() || !wide || op != Some(AtomicOp::FAdd)) => {
                &global_atomic(op)[2 * usize::from(buffer.is_some()) + usize::from(wide)]
            }
            _ => return Err(self.unsupported(atomic)),
        };
        // A compare-and-swap takes the new value before the expected one.
        let values: Vec<Val> = values.iter().rev().copied().collect();
        let data = self.tuple(&self.parts(&values), File::Vector);
        // A buffer atomic returns in the registers of its data.
        let old_words = if buffer.is_some() {
            data.len()
        } else {
            1 + u8::from(wide)
        };
        let old = result.map_or(Operand::None, |_| self.function.fresh(File::Vector, old_words));
        let inst = match buffer {
            Some(based) => self.buffer_access(opcode, based, access.offset, old, data),
            None => self.plain_access(opcode, &access, address, old, data),
        };
        let mut inst = self.complete(inst, access.space, self.word(predicate));
        if let Some(result) = result {
            self.define(result, if wide { halves(old) } else { single(old.slice(0, 1)) });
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
