//! Tensor maps, and TMA's copies through them.

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::{
    Data, Machine, Ran, Values,
    control::{Frame, Task},
    fault,
    order::{Agent, Queue},
    tiled::{Block, Window, indices_at},
    tiles::{Site, site_of},
};
use crate::ir::*;

/// A program's scratch lies here, far from every buffer. It can hold only tensor maps.
const SCRATCH_START: u64 = 1 << 62;
const SCRATCH_SPACING: u64 = 1 << 20;

/// The types of element, as `MapFormat` numbers them, whose loads round to tf32.
const TF32_TYPES: [u32; 2] = [11, 12];
/// And those whose shape counts fp4 elements, two to a byte.
const FP4_TYPES: [u32; 2] = [13, 14];

struct TensorMap {
    window: Window,
    rounds_to_tf32: bool,
}

/// A map is known by its address, and is not written there as bytes.
#[derive(Default)]
pub(super) struct TensorMaps {
    by_address: FxHashMap<u64, TensorMap>,
    scratch: FxHashMap<Site, u64>,
}

impl TensorMaps {
    /// Maps in the launch's own buffers outlast the program that made them.
    pub(super) fn drop_scratch(&mut self) {
        if !self.scratch.is_empty() {
            self.by_address.retain(|&address, _| address < SCRATCH_START);
            self.scratch.clear();
        }
    }
}

/// To the nearest, and to even on a tie. tf32 lacks the low 13 bits of an f32.
fn round_to_tf32(bits: u64) -> u64 {
    if f32::from_bits(bits as u32).is_nan() {
        return bits;
    }
    let last_kept_bit = bits >> 13 & 1;
    (bits + 0xfff + last_kept_bit) & !0x1fff
}

impl<'m> Machine<'m> {
    pub(super) fn tma_op(&mut self, task: &Task<'m>, op: &Op, kind: TmaOp) -> Ran<Values> {
        let frame = task.frame();
        match kind {
            TmaOp::Scratch { .. } => {
                let next = SCRATCH_START + self.maps.scratch.len() as u64 * SCRATCH_SPACING;
                let address = *self.maps.scratch.entry(site_of(task, op)).or_insert(next);
                return Ok(smallvec![Data::One(address)]);
            }
            TmaOp::AsDescriptor => return Ok(smallvec![Data::One(frame.data(op.input())[0])]),
            TmaOp::CreateMap(format) => self.create_map(frame, op, format)?,
            TmaOp::AcquireMap => {}
            TmaOp::Load { .. } => self.tma_load(frame, op)?,
            TmaOp::Store { reduce, .. } => {
                let block = self.tma_block(frame, op)?;
                let stamp = self.start(Queue::TmaStores);
                self.strand().store_groups.close(Some(stamp));
                let elements = self.read_tile(frame, op, op.tma_copy().tile, stamp)?;
                self.store_block(op, &block, &elements, reduce)?;
            }
            TmaOp::StoreWait { pending, .. } => {
                let ended = self.strand().store_groups.wait(pending);
                self.waited(ended);
            }
        }
        Ok(Values::new())
    }

    fn create_map(&mut self, frame: &Frame, op: &Op, format: MapFormat) -> Ran<()> {
        let create = op.create_map();
        if create.steps.iter().any(|&step| frame.integer(step) != 1) {
            return fault(
                "unsupported",
                op,
                "the interpreter cannot skip elements of a tensor map",
            );
        }
        let outermost_first = |list: &[Value]| Vec::from_iter(list.iter().rev().map(|&value| frame.integer(value)));
        let mut shape = outermost_first(create.shape);
        if FP4_TYPES.contains(&format.element_type) {
            shape[create.shape.len() - 1] /= 2;
        }
        let window = Window {
            base: frame.data(create.base)[0],
            offsets: vec![0; shape.len()],
            shape,
            // `mapped_window` adds the last, which is the size of the descriptor's elements.
            stride_bytes: outermost_first(create.strides),
            pad_with_nan: format.pad_with_nan,
        };
        let map = TensorMap {
            window,
            rounds_to_tf32: TF32_TYPES.contains(&format.element_type),
        };
        self.maps.by_address.insert(frame.data(create.map)[0], map);
        Ok(())
    }

    /// The tensor that the map at `address` describes, as a descriptor of type `descriptor` sees it.
    pub(super) fn mapped_window(&self, op: &Op, address: u64, descriptor: &Type) -> Ran<Window> {
        let Some(map) = self.maps.by_address.get(&address) else {
            let message = "no `ttng.tensormap_create` has written the tensor map that this reads";
            return fault("bad-tensor-map", op, message);
        };
        let mut window = map.window.clone();
        if window.shape.len() != descriptor.shape.len() {
            let message = format!(
                "this descriptor has {} dimensions, and its tensor map has {}",
                descriptor.shape.len(),
                window.shape.len()
            );
            return fault("bad-tensor-map", op, message);
        }
        window.stride_bytes.push(descriptor.elem.scalar().bytes().into());
        Ok(window)
    }

    fn tma_block(&self, frame: &Frame, op: &Op) -> Ran<Block> {
        let copy = op.tma_copy();
        let scalar = frame.ty(copy.descriptor).elem.scalar();
        let indices = indices_at(frame, copy.descriptor, copy.coordinates);
        let mut window = self.window(frame, op, copy.descriptor)?;
        if matches!(op.kind, OpKind::Tma(TmaOp::Store { .. })) {
            window.round_rows_to_chunks(scalar);
        }
        Ok(window.block(scalar, &indices, u32::MAX))
    }

    fn tma_load(&mut self, frame: &Frame, op: &Op) -> Ran<()> {
        let copy = op.tma_copy();
        if !frame.holds(copy.predicate) {
            self.skip_write(frame, op, copy.tile);
            return Ok(());
        }
        let tile = frame.ty(copy.tile);
        let block = self.tma_block(frame, op)?;
        let mut elements = self.load_block(op, &block)?.remove(0);
        if let &Data::One(address) = frame.data(copy.descriptor)
            && self.maps.by_address[&address].rounds_to_tf32
            && tile.elem.scalar() == Scalar::F32
        {
            elements = Data::from_fn(elements.len(), |at| round_to_tf32(elements[at]));
        }
        let barrier = self.barrier_address(frame, op, copy.barrier.expect("a load has a barrier"))?;
        let stamp = self.stamp(Agent::Loads(barrier));
        self.write_tile(frame, op, copy.tile, &elements, stamp)?;
        self.count_bytes(op, barrier, tile.count() * tile.elem.scalar().bytes(), stamp)
    }
}
