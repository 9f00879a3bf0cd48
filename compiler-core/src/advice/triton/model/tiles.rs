//! Tiles and buffers of shared memory in a draft.

use super::{
    draft::{Draft, Place},
    encoding::{Encoding, Kind, MatrixUnit},
};
use crate::{
    Scalar, Target,
    ir::{Elem, Elementwise, OpId, OpKind, SharedOp, Type, Value},
    layout::{Bases, BoxedTile, SharedLayout, Swizzle, axis_mask, bits_of},
};

pub(super) const ALLOC: OpKind = OpKind::Shared(SharedOp::Alloc);
pub(super) const LOCAL_LOAD: OpKind = OpKind::Shared(SharedOp::Load);

fn tile_of(ty: &Type, layout: SharedLayout) -> Type {
    Type::tensor(ty.elem.storage(), &ty.shape).in_shared_memory(layout)
}

/// A tile with no swizzle.
pub(super) fn plain(ty: &Type, order: &[u32]) -> Type {
    let bits: Bases = order
        .iter()
        .flat_map(|&axis| bits_of(axis_mask(&ty.shape, axis as usize)))
        .collect();
    tile_of(ty, SharedLayout::plain(ty.count(), &bits))
}

/// A tile for TMA or for the matrix unit, with the widest swizzle that its contiguous side allows.
pub(super) fn boxed(ty: &Type, transposed: bool) -> Type {
    let with = |swizzle| BoxedTile {
        swizzle,
        element_bytes: ty.elem.storage().bytes(),
        transposed,
        fp4_padded: false,
    };
    let widest = Swizzle::ALL.into_iter().map(with).find(|tile| tile.fits(&ty.shape));
    tile_of(ty, widest.unwrap_or(with(Swizzle::NONE)).layout(&ty.shape))
}

/// How Triton swizzles a tile for a dot's operand. It changes neither the tile's size nor its alignment, but two dots
/// share a tile only if they want the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Phases {
    /// How many elements stay together.
    pub chunk: u32,
    pub rows_in_phase: u32,
    pub count: u32,
}

impl Phases {
    const NONE: Self = Self {
        chunk: 1,
        rows_in_phase: 1,
        count: 1,
    };

    /// For `ldmatrix`, whose rows are `chunk` elements long.
    pub(super) fn for_matrix_loads(ty: &Type, contiguous: usize, chunk: u32, most: u32) -> Self {
        let in_bank_row = 128 / ty.elem.storage().bytes();
        let rows_in_phase = (in_bank_row / ty.shape[contiguous]).max(1);
        Self {
            chunk,
            rows_in_phase,
            count: ((in_bank_row / chunk).min(most) / rows_in_phase).max(1),
        }
    }
}

pub(super) fn mbarrier() -> Type {
    plain(&Type::tensor(Scalar::I64, &[1]), &[0])
}

impl Draft {
    /// The tile in which `tensor` is best kept, for the threads' own loads.
    pub(super) fn plain_tile(&self, tensor: Value) -> Type {
        let ty = self.ty(tensor);
        match self.encoding(tensor) {
            Some(encoding) => plain(ty, &self.encodings.memory_order(encoding, &ty.shape)),
            None => plain(&Type::tensor(ty.elem, &[1]), &[0]),
        }
    }

    /// The same with row `r` XORed with `r / rows_in_phase % count` chunks.
    pub(super) fn swizzled_tile(&self, tensor: Value, phases: Phases) -> Type {
        let ty = self.ty(tensor);
        let order = self.encodings.memory_order(self.tensor_encoding(tensor), &ty.shape);
        let mut layout = plain(ty, &order)
            .shared_layout()
            .expect("a tile has a shared layout")
            .clone();
        for (row, index) in bits_of(u32::MAX).zip(bits_of(axis_mask(&ty.shape, order[1] as usize))) {
            let phase = row / phases.rows_in_phase % phases.count;
            layout.offsets[index.ilog2() as usize] ^= phase * phases.chunk % ty.shape[order[0] as usize];
        }
        tile_of(ty, layout)
    }

    /// The swizzle of `tensor`'s tile, when that is read as a dot's `operand`.
    pub(super) fn phases(&self, tensor: Value, operand: Encoding, target: Target) -> Option<Phases> {
        let Kind::Operand { side, parent, k_width } = *self.encodings.kind(operand) else {
            return None;
        };
        let Some(matrix) = self.encodings.matrix(parent) else {
            return Some(Phases::NONE);
        };
        let ty = self.ty(tensor);
        let contiguous = self.encodings.memory_order(self.encoding(tensor)?, &ty.shape)[0] as usize;
        let is_along_k = contiguous == ty.shape.len() - 1 - side;
        let bytes = ty.elem.storage().bytes();
        Some(match matrix.unit {
            MatrixUnit::MmaSync | MatrixUnit::Wgmma if is_along_k => {
                Phases::for_matrix_loads(ty, contiguous, 4 * k_width, 8)
            }
            MatrixUnit::MmaSync | MatrixUnit::Wgmma => Phases::for_matrix_loads(ty, contiguous, 8, 4 * k_width),
            _ if is_along_k || (target == Target::Gfx950 && bytes <= 2) => {
                let bank_row_bytes = if target == Target::Gfx950 { 256 } else { 128 };
                let rows_in_phase = (bank_row_bytes / bytes / ty.shape[contiguous]).max(1);
                Phases {
                    chunk: k_width,
                    rows_in_phase,
                    count: (16 / rows_in_phase).min(ty.shape[contiguous] / k_width).max(1),
                }
            }
            _ => Phases::NONE,
        })
    }

    /// A buffer of `slots` tiles that is allocated for as long as the op `around` runs.
    pub(super) fn buffer_around(&mut self, around: OpId, origin: OpId, kind: OpKind, tile: &Type, slots: u32) -> Value {
        let ty = tile.with_elem(Elem::Slots(tile.elem.scalar(), slots));
        let buffer = self.emit(Place::Before(around), origin, kind, &[], ty);
        self.insert(
            Place::After(around),
            origin,
            OpKind::Shared(SharedOp::Dealloc),
            &[buffer],
        );
        buffer
    }

    /// Has a load fill a slot of `buffer`, and its users read that. A user that would put the tensor into just such a
    /// tile takes the slot instead, if `is_complete` says that the slot has all that the load gives.
    pub(super) fn load_through(&mut self, load: OpId, buffer: Value, is_complete: bool) {
        let loaded = self.result(load);
        let users = self.users(loaded).clone();
        let tile_type = self.ty(buffer).tile();
        let slot = self.emit(
            Place::Before(load),
            load,
            OpKind::Shared(SharedOp::Index),
            &[buffer],
            tile_type.clone(),
        );
        let store = self.insert(
            Place::After(load),
            load,
            OpKind::Shared(SharedOp::Store),
            &[loaded, slot],
        );
        let read = self.insert(Place::After(store), load, LOCAL_LOAD, &[slot]);
        let mut value = self.add_result(read, self.ty(loaded).clone(), self.encoding(loaded));
        if let Some(access) = self[load].as_memory().filter(|_| !is_complete) {
            let operands: Vec<Value> = access.mask.into_iter().chain([value]).chain(access.other).collect();
            let kind = OpKind::Elementwise(Elementwise::Select);
            let select = self.insert(Place::After(read), load, kind, &operands);
            value = self.add_result(select, self.ty(loaded).clone(), self.encoding(loaded));
        }
        for user in users {
            if is_complete && self[user].kind == ALLOC && *self.ty(self.result(user)) == tile_type {
                self.replace(user, slot);
            } else {
                self.replace_in(user, loaded, value);
            }
        }
    }

    /// The ops that use a tile or a view of it, but for the views themselves.
    pub(super) fn readers(&self, tile: Value) -> Vec<OpId> {
        let mut readers = Vec::new();
        let mut pending = vec![tile];
        while let Some(view) = pending.pop() {
            for &user in self.users(view) {
                if self[user].kind.is_view() {
                    pending.push(self.result(user));
                } else {
                    readers.push(user);
                }
            }
        }
        readers
    }

    /// What `tile` is a view of.
    pub(super) fn viewed(&self, mut tile: Value) -> Value {
        while let Some(view) = self.definer(tile).filter(|&op| self[op].kind.is_view()) {
            tile = self[view].source();
        }
        tile
    }
}
