//! Loads and stores on global memory.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use super::{Lowerer, math};
use crate::{
    Scalar,
    ir::{Cast, Elementwise, Eviction, Limit, MemoryHints, Op, Value},
    layout::{Layout, apply, union},
    thread::{self, Access, GlobalKind, GlobalTouch, Int, Pure, Space, Touch, Val, Width},
};

/// The registers that each instruction covers, when one covers the index bits in `vector`.
pub(super) fn groups(layout: &Layout, vector: &[u32]) -> Vec<SmallVec<[usize; 8]>> {
    let offsets: SmallVec<[usize; 8]> = (0..1 << vector.len())
        .map(|at| layout.register_of(apply(vector, at)))
        .collect();
    let within = layout.register_of(union(vector));
    let firsts = (0..layout.register_count()).filter(|register| register & within == 0);
    firsts
        .map(|first| offsets.iter().map(|offset| first | offset).collect())
        .collect()
}

impl Lowerer<'_> {
    pub(super) fn add_pointers(&mut self, op: &Op) -> Vec<Val> {
        let pointers = self.get(op.add_ptr().pointers);
        let mut offsets = self.get(op.add_ptr().offsets);
        let size = self.function.ty(op.add_ptr().pointers).elem.scalar().bytes();
        let scalar = self.scalar(op.add_ptr().offsets);
        if scalar.bits() < 32 {
            offsets = math::elementwise(
                &mut self.b,
                Elementwise::Cast(Cast::ExtS),
                &[(scalar, &offsets)],
                Scalar::I32,
            )
            .into();
        }
        let factor = self.b.word(size);
        let add = |(&pointer, &offset): (&Val, &Val)| {
            if scalar == Scalar::I64 {
                let bytes = self.b.int_by(Int::Mul, offset, size.into());
                return self.b.int(Int::Add, pointer, bytes);
            }
            self.b
                .pure(Pure::MadWide { signed: true }, &[offset, factor, pointer], Width::B64)
        };
        pointers.iter().zip(offsets.iter()).map(add).collect()
    }

    /// An address as a register and an offset that the instruction adds.
    pub(super) fn split_address(&self, address: Val) -> (Val, i32) {
        match self.b.split_constant(address) {
            (Some(base), offset) if let Ok(offset) = i32::try_from(offset as i64) => (base, offset),
            _ => (address, 0),
        }
    }

    /// The registers of the mask for `masked`, which are all true if it has none.
    pub(super) fn mask(&mut self, mask: Option<Value>, masked: Value) -> super::Registers {
        match mask {
            Some(mask) => self.get(mask),
            None => vec![self.b.boolean(true); self.register_count(masked)].into(),
        }
    }

    /// Announces an access, so that it is ordered after those of other threads.
    pub(super) fn touch_global(&mut self, op: &Op, kind: GlobalKind) {
        let pointers = op.memory().pointers;
        let access = op.access();
        let layout = self.layout(pointers);
        // Every thread that holds a copy of an element loads it, but only the first writes it.
        let has_one_owner = kind != GlobalKind::Load || layout.copy_mask() == 0;
        let owners = has_one_owner.then(|| FxBuildHasher.hash_one(&layout));
        let touch = GlobalTouch {
            kind,
            pointers,
            roots: access.roots,
            element_bytes: access.element_bytes,
            owners,
        };
        self.touch(Touch::Global(touch));
    }

    /// The thread's elements of what a load reads, in the layout of its pointers.
    pub(super) fn load(&mut self, op: &Op, hints: MemoryHints) -> Vec<Val> {
        let memory = op.memory();
        let layout = self.layout(memory.pointers);
        let scalar = self.function.ty(memory.pointers).elem.scalar();
        let (pointers, mut hints) = self.addresses(op, hints);
        // Where rows may start anywhere, the next warp needs the same line of the cache.
        let shares_lines = op.access().limit == Limit::Alignment && !self.settings.as_written;
        if shares_lines && hints.eviction == Some(Eviction::First) {
            hints.eviction = None;
        }
        let mask = self.mask(memory.mask, memory.pointers);
        let zero = self.b.constant(Width::of(scalar), 0);
        let others = memory.other.map(|other| self.get(other));
        self.touch_global(op, GlobalKind::Load);
        let mut elements = vec![zero; layout.register_count()];
        // Elements that are known to have one address are loaded once.
        let mut loaded: FxHashMap<SmallVec<[Val; 6]>, SmallVec<[Val; 4]>> = FxHashMap::default();
        for group in groups(&layout, op.access().vector(layout.register_mask())) {
            let fill: Vec<Val> = group
                .iter()
                .map(|&at| others.as_ref().map_or(zero, |others| others[at]))
                .collect();
            let pointer = pointers[layout.register_of(layout.index_of(group[0]) & op.access().varying)];
            let mut args: SmallVec<[Val; 6]> = [pointer, mask[group[0]]][..].into();
            args.extend(self.b.pack(&fill, scalar));
            let bytes = scalar.bytes() * group.len() as u32;
            let words = loaded.entry(args.clone()).or_insert_with(|| {
                let (base, offset) = self.split_address(args[0]);
                args[0] = base;
                self.load_words(
                    Access {
                        space: Space::Global(hints),
                        bytes,
                        offset,
                    },
                    &args,
                )
            });
            for (&at, element) in group.iter().zip(self.b.unpack(words, scalar, group.len())) {
                elements[at] = element;
            }
        }
        elements
    }

    /// `args` are the address, the predicate and what a false predicate leaves.
    pub(super) fn load_words(&mut self, access: Access, args: &[Val]) -> SmallVec<[Val; 4]> {
        if self.b.as_constant(args[1]) == Some(0) {
            return args[2..].into();
        }
        let words = self
            .b
            .effect(thread::Op::Load(access), args, &[Width::B32; 4][..args.len() - 2]);
        if access.bytes < 4 {
            self.b
                .assume_bits(words[0], ((1 << (8 * access.bytes)) - 1) | self.b.maybe_ones(args[2]));
        }
        words
    }

    pub(super) fn store_words(&mut self, access: Access, address: Val, predicate: Val, words: &[Val]) {
        if self.b.as_constant(predicate) != Some(0) {
            self.b
                .effect(thread::Op::Store(access), &[&[address, predicate], words].concat(), &[]);
        }
    }

    pub(super) fn store(&mut self, op: &Op, hints: MemoryHints) {
        let memory = op.memory();
        let value = memory.value.expect("a store has a value");
        let layout = self.layout(value);
        let scalar = self.scalar(value);
        let (pointers, hints) = self.addresses(op, hints);
        let values = self.get(value);
        let mask = self.mask(memory.mask, memory.pointers);
        let is_owner = self.thread_has(layout.copy_mask(), 0);
        self.touch_global(op, GlobalKind::Store);
        for group in groups(&layout, op.access().vector(layout.register_mask())) {
            let words = self
                .b
                .pack(&group.iter().map(|&at| values[at]).collect::<Vec<_>>(), scalar);
            let (base, offset) = self.split_address(pointers[group[0]]);
            let predicate = self.b.int(Int::And, mask[group[0]], is_owner);
            let access = Access {
                space: Space::Global(hints),
                bytes: scalar.bytes() * group.len() as u32,
                offset,
            };
            self.store_words(access, base, predicate, &words);
        }
    }
}
