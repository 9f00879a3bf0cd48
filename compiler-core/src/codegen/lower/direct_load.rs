//! Copies by AMD's loads straight into shared memory.
//!
//! A lane must load what belongs in its [place](crate::layout::DirectLoad), which the layout of the pointers may give to
//! another lane. Pointers and masks mostly follow from the thread's number by pure instructions, so the lane works them
//! out for that other number, at no cost inside a loop. Only what it cannot work out comes by a shuffle.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lowerer, memory::groups};
use crate::{
    ir::{MemoryHints, Op},
    layout::{Bases, DirectLoad, Transfer, apply},
    thread::{self, AsyncCopy, Int, Pure, TileMove, Val, Width},
};

/// A value that is so many instructions deep is shuffled, and not worked out.
const DEEPEST: usize = 64;

/// The values of other threads of the same warp.
struct Neighbours {
    /// The values of scalars, which are the same in all threads.
    uniform: FxHashSet<Val>,
    /// By the other thread's number, and this thread's own value.
    known: FxHashMap<(Val, Val), Val>,
}

impl Lowerer<'_> {
    /// How the target can make a copy, whose pointers are adjacent along the index bits in `vector`.
    pub(super) fn as_direct_load(&self, op: &Op, vector: &[u32]) -> Option<DirectLoad> {
        let memory = op.memory();
        let memdesc = memory.tile?;
        let (tile, shared) = self.tile(memdesc);
        let element_bytes = self.scalar(memdesc).bytes();
        let layout = self.layout(memory.pointers);
        let load = DirectLoad::of(&shared, &layout, vector, element_bytes, self.settings.target)?;
        let window_bytes = u64::from(load.window() * element_bytes);
        self.b
            .maybe_ones(tile.origin)
            .is_multiple_of(window_bytes)
            .then_some(load)
    }

    pub(super) fn load_directly(&mut self, op: &Op, load: &DirectLoad, hints: MemoryHints) {
        let memory = op.memory();
        let memdesc = memory.tile.expect("a copy has a destination");
        let (tile, shared) = self.tile(memdesc);
        let layout = self.layout(memory.pointers);
        let scalar = self.scalar(memdesc);
        let mut transfer = Transfer::vector(self.side(&layout, true), load.vector.clone(), scalar.bytes());
        transfer.lanes = load.holders.iter().map(|&lane| apply(&layout.lanes, lane)).collect();
        let port = self.port_for(tile, shared.clone(), &layout, scalar, transfer, true);
        let windows = self.port_by_windows(port, load.window());

        // The thread that this one loads for is in the same warp, whose number may be part of the swizzle.
        let lane_bits = layout.lanes.len();
        let swizzle_of = |index: u32| load.swizzle_of(shared.offset(index));
        let of_warp = (lane_bits..)
            .zip(&layout.warps)
            .map(|(bit, &index)| 1 << bit | swizzle_of(index));
        let bases: Bases = load.holders.iter().copied().chain(of_warp).collect();
        let first_holder = self.of_thread(&bases);

        let (pointers, hints) = self.addresses(op, hints);
        let masks = self.mask(memory.mask, memory.pointers);
        let is_owner = self.thread_has(layout.copy_mask(), 0);
        let mut neighbours = self.neighbours();
        for group in groups(&layout, &load.vector) {
            let register = group[0];
            let holder = self
                .b
                .int_by(Int::Xor, first_holder, swizzle_of(layout.index_of(register)).into());
            let [pointer, mask] =
                [pointers[register], masks[register]].map(|val| self.in_thread(val, holder, &mut neighbours, 0));
            let (start, access) = self.address(&windows, register);
            let (source, source_offset) = self.split_address(pointer);
            let copy = TileMove::Copy(AsyncCopy {
                access,
                source_offset,
                hints,
            });
            self.b
                .effect(thread::Op::Tile(copy), &[start, source, is_owner, mask], &[]);
        }
    }

    fn neighbours(&self) -> Neighbours {
        let scalars = self.function.values.iter().filter(|(_, data)| data.ty.shape.is_empty());
        let held = scalars.filter_map(|(value, _)| self.registers[value].as_ref()?.first());
        Neighbours {
            uniform: held.copied().collect(),
            known: FxHashMap::default(),
        }
    }

    /// What `val` is in `thread`, which is in this thread's warp.
    fn in_thread(&mut self, val: Val, thread: Val, neighbours: &mut Neighbours, depth: usize) -> Val {
        if self.b.as_constant(val).is_some() || thread == self.b.pure(Pure::ThreadId, &[], Width::B32) {
            return val;
        }
        if let Some(&theirs) = neighbours.known.get(&(thread, val)) {
            return theirs;
        }
        let theirs = match self.b.expression(val) {
            Some((Pure::ThreadId, _)) => thread,
            Some((op, args)) if depth < DEEPEST => {
                let mut their_args = args.clone();
                for arg in &mut their_args {
                    *arg = self.in_thread(*arg, thread, neighbours, depth + 1);
                }
                if their_args == args {
                    val
                } else {
                    self.b.pure(op, &their_args, self.b.width(val))
                }
            }
            _ if neighbours.uniform.contains(&val) => val,
            _ => self.shuffle(&thread::Op::Shuffle, val, &[thread]),
        };
        neighbours.known.insert((thread, val), theirs);
        theirs
    }
}
