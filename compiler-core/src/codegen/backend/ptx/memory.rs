//! Loads, stores, atomics and asynchronous copies.

use super::{Emitter, Vector, put, registers::Operand};
use crate::{
    ir::{AtomicOp, CacheModifier, Eviction, Scope},
    thread::{Access, Atomic, Inst, Space, Val, Width},
};

/// The qualifiers of a load or a store, up to the type.
fn qualifiers(space: Space, store: bool) -> &'static str {
    let Space::Global(hints) = space else { return ".shared" };
    // PTX takes one of these at most, and a hint that is only for the other direction is dropped.
    match (hints.cache, hints.eviction) {
        _ if hints.volatile => ".volatile.global",
        (Some(CacheModifier::Cg), _) => ".global.cg",
        (Some(CacheModifier::Cs), _) => ".global.cs",
        (Some(CacheModifier::Ca), _) if !store => ".global.ca",
        (Some(CacheModifier::Cv), _) if !store => ".global.cv",
        (Some(CacheModifier::Wb), _) if store => ".global.wb",
        (Some(CacheModifier::Wt), _) if store => ".global.wt",
        (_, Some(Eviction::First)) => ".global.L1::evict_first",
        (_, Some(Eviction::Last)) => ".global.L1::evict_last",
        _ => ".global",
    }
}

pub(super) fn names_eviction(access: &Access, store: bool) -> bool {
    qualifiers(access.space, store).contains("::evict")
}

fn access_type(bytes: u32) -> &'static str {
    match bytes {
        1 => "u8",
        2 => "u16",
        4 => "b32",
        8 => "v2.b32",
        _ => "v4.b32",
    }
}

fn data(words: &[Operand]) -> String {
    if let [word] = words {
        word.to_string()
    } else {
        Vector(words.iter()).to_string()
    }
}

pub(super) fn scope_name(scope: Scope) -> &'static str {
    match scope {
        Scope::Cta => "cta",
        Scope::Gpu => "gpu",
        Scope::System => "sys",
    }
}

/// How many registers of values an atomic takes.
pub(super) fn vector_length(atomic: &Atomic) -> u32 {
    atomic.access.bytes.div_ceil(atomic.scalar.bytes().max(4))
}

/// The end of an atomic's mnemonic: what it does, and to what type.
fn atomic_operation(atomic: &Atomic) -> String {
    let &Atomic { op, scalar, access, .. } = atomic;
    let bits = scalar.bits();
    let vector = match vector_length(atomic) {
        1 => String::new(),
        length => format!(".v{length}"),
    };
    match op {
        None => format!("cas.b{bits}"),
        Some(AtomicOp::Exchange) => format!("exch.b{bits}"),
        Some(AtomicOp::And) => format!("and.b{bits}"),
        Some(AtomicOp::Or) => format!("or.b{bits}"),
        Some(AtomicOp::Xor) => format!("xor.b{bits}"),
        Some(AtomicOp::Add) => format!("add.u{bits}"),
        Some(AtomicOp::Max) => format!("max.s{bits}"),
        Some(AtomicOp::Min) => format!("min.s{bits}"),
        Some(AtomicOp::UMax) => format!("max.u{bits}"),
        Some(AtomicOp::UMin) => format!("min.u{bits}"),
        Some(AtomicOp::FAdd) if access.bytes == 2 => format!("add.noftz.{scalar}"),
        Some(AtomicOp::FAdd) if bits == 16 => format!("add.noftz{vector}.{scalar}x2"),
        Some(AtomicOp::FAdd) => format!("add{vector}.{scalar}"),
    }
}

impl Emitter<'_> {
    pub(super) fn address(&mut self, base: Val, offset: i32) -> String {
        let base = self.in_register(base);
        if offset == 0 {
            format!("[{base}]")
        } else {
            format!("[{base}+{offset}]")
        }
    }

    pub(super) fn all_in_registers(&mut self, vals: &[Val]) -> Vec<Operand> {
        vals.iter().map(|&val| self.in_register(val)).collect()
    }

    pub(super) fn load(&mut self, access: &Access, inst: &Inst) {
        let address = self.address(inst.args[0], access.offset);
        let guard = self.guard(inst.args[1]);
        let words = self.registers.define_all(&inst.results);
        // ptxas shuffles registers about if a 64-bit value is loaded as two words.
        let joined: Option<Vec<Val>> = inst
            .results
            .chunks(2)
            .map(|pair| self.joins.get(pair).copied())
            .collect();
        if let Some(joined) = joined {
            let wide = self.registers.define_all(&joined);
            for (wide, other) in wide.iter().zip(inst.args[2..].chunks(2)).filter(|_| !guard.is_empty()) {
                put!(
                    self,
                    "mov.b64 {wide}, {{{}, {}}}",
                    self.registers.read(other[0]),
                    self.registers.read(other[1])
                );
            }
            let ty = if wide.len() == 1 { "b64" } else { "v2.b64" };
            put!(
                self,
                "{guard}ld{}.{ty} {}, {address}",
                qualifiers(access.space, false),
                data(&wide)
            );
            for (wide, halves) in wide.iter().zip(words.chunks(2)) {
                put!(self, "mov.b64 {}, {wide}", data(halves));
            }
            return self.loaded_whole.extend(joined);
        }
        if !guard.is_empty() {
            self.assign(&words, &inst.args[2..]);
        }
        put!(
            self,
            "{guard}ld{}.{} {}, {address}",
            qualifiers(access.space, false),
            access_type(access.bytes),
            data(&words)
        );
    }

    pub(super) fn store(&mut self, access: &Access, args: &[Val]) {
        let address = self.address(args[0], access.offset);
        let guard = self.guard(args[1]);
        let words = self.all_in_registers(&args[2..]);
        put!(
            self,
            "{guard}st{}.{} {address}, {}",
            qualifiers(access.space, true),
            access_type(access.bytes),
            data(&words)
        );
    }

    pub(super) fn atomic(&mut self, atomic: &Atomic, inst: &Inst) {
        let address = self.address(inst.args[0], atomic.access.offset);
        let guard = self.guard(inst.args[1]);
        let operation = atomic_operation(atomic);
        let is_vector = atomic.access.bytes > atomic.scalar.bytes();
        let semantics = match (atomic.order.acquire, atomic.order.release) {
            (true, true) => "acq_rel",
            (true, false) => "acquire",
            (false, true) => "release",
            (false, false) => "relaxed",
        };
        let scope = scope_name(atomic.order.scope);
        let space = if let Space::Shared(_) = atomic.access.space {
            "shared"
        } else {
            "global"
        };
        let is_half = atomic.access.bytes == 2;
        let values: Vec<Operand> = inst.args[2..]
            .iter()
            .map(|&val| {
                if is_half {
                    self.halves(val)[0]
                } else {
                    self.in_register(val)
                }
            })
            .collect();
        let values = match values[..] {
            [expected, value] if !is_vector => format!("{expected}, {value}"),
            _ => data(&values),
        };
        if inst.results.is_empty() && !atomic.order.acquire && !matches!(atomic.op, None | Some(AtomicOp::Exchange)) {
            return put!(
                self,
                "{guard}red.{semantics}.{scope}.{space}.{operation} {address}, {values}"
            );
        }
        let old: Vec<Operand> = if is_half {
            vec![self.registers.half()]
        } else if inst.results.is_empty() {
            (0..vector_length(atomic))
                .map(|_| self.registers.fresh(Width::of(atomic.scalar)))
                .collect()
        } else {
            self.registers.define_all(&inst.results).to_vec()
        };
        put!(
            self,
            "{guard}atom.{semantics}.{scope}.{space}.{operation} {}, {address}, {values}",
            data(&old)
        );
        if let (true, Some(&result)) = (is_half, inst.results.first()) {
            let result = self.registers.define(result);
            put!(self, "cvt.u32.u16 {result}, {}", old[0]);
        }
    }

    pub(super) fn copy_async(&mut self, access: &Access, source_offset: i32, args: &[Val]) {
        let to = self.address(args[0], access.offset);
        let from = self.address(args[1], source_offset);
        let guard = self.guard(args[2]);
        // Only a 16-byte copy can bypass L1.
        let bytes = access.bytes;
        let cache = if access.bytes == 16 { "cg" } else { "ca" };

        if self.program.constant(args[3]) == Some(1) {
            return put!(self, "{guard}cp.async.{cache}.shared.global {to}, {from}, {bytes}");
        }
        let mask = self.in_register(args[3]);
        let size = self.registers.fresh(Width::B32);
        put!(self, "selp.b32 {size}, {bytes}, 0, {mask}");
        put!(
            self,
            "{guard}cp.async.{cache}.shared.global {to}, {from}, {bytes}, {size}"
        );
    }
}
