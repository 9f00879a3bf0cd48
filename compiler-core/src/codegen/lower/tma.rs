//! Tensor maps, and the copies that TMA makes through them. One thread issues each.

use super::{Lowerer, scratch::MAP_BYTES};
use crate::{
    Diagnostic,
    ir::{MapFormat, Op, TmaOp},
    layout::{BoxedTile, axis_mask, compress, spread},
    target::Feature,
    thread::{Int, Nvidia, Tma, Touch, Val},
};

/// One instruction's part of a copy.
struct TileBox {
    address: Val,
    /// From the contiguous dimension.
    coordinates: Vec<Val>,
}

impl Lowerer<'_> {
    pub(super) fn tma(&mut self, op: &Op, kind: TmaOp) -> Result<(), Diagnostic> {
        self.require(op, Feature::Tma, "TMA")?;
        match kind {
            TmaOp::Scratch { bytes } => {
                let address = self.take_scratch(bytes);
                self.set(op.results[0], [address]);
            }
            TmaOp::CreateMap(format) => self.create_map(op, format),
            TmaOp::AcquireMap => {
                let map = self.get(op.input())[0];
                self.touch(Touch::Release);
                self.in_warp(0, None, |lowerer, _| {
                    lowerer.nvidia(Nvidia::Tma(Tma::AcquireMap), &[map])
                });
            }
            TmaOp::AsDescriptor => self.forward(op.input(), op.results[0]),
            TmaOp::Load {
                by_rows: true,
                slot_is_free,
            } => self.tma_gather(op, slot_is_free)?,
            TmaOp::Store { by_rows: true, .. } => self.tma_scatter(op)?,
            TmaOp::Load { slot_is_free, .. } => self.tma_load(op, slot_is_free),
            TmaOp::Store { reduce, .. } => self.tma_store(op, Tma::Store(reduce)),
            TmaOp::StoreWait { pending, reads_only } => {
                self.nvidia(Nvidia::Tma(Tma::Wait { pending, reads_only }), &[]);
                // Only the thread that issued them has waited.
                for buffer in self.in_flight.store_sources.clone() {
                    self.touch(Touch::StillRead(buffer));
                }
            }
        }
        Ok(())
    }

    /// One warp builds the map in shared memory, and copies it out. Warps take turns, so that several do so at once.
    fn create_map(&mut self, op: &Op, format: MapFormat) {
        let created = op.create_map();
        let draft = self.allocate("a tensor map as it is written".into(), MAP_BYTES, 1);
        let warp = draft.buffer.as_u32() % self.warps.count;
        let lists = [
            &[created.base],
            created.box_shape,
            created.shape,
            created.strides,
            created.steps,
        ];
        let fields: Vec<Val> = lists.concat().into_iter().map(|field| self.get(field)[0]).collect();
        let destination = self.get(created.map)[0];
        let rank = created.shape.len();

        self.touch(Touch::Write(draft.buffer));
        self.in_warp(warp, None, |lowerer, is_elected| {
            let own_word = lowerer.of_thread(&[4, 8, 16, 32, 64]);
            let (address, access) = lowerer.shared_address(draft, own_word, 4);
            let always = lowerer.b.boolean(true);
            let zero = lowerer.b.word(0);
            lowerer.store_words(access, address, always, &[zero]);
            lowerer.nvidia(Nvidia::WarpBarrier, &[]);
            let start = lowerer.start_of(draft);
            let args = [&[start, is_elected], &fields[..]].concat();
            lowerer.nvidia(Nvidia::Tma(Tma::WriteMap { rank, format }), &args);
            lowerer.nvidia(Nvidia::WarpBarrier, &[]);
            lowerer.nvidia(Nvidia::Tma(Tma::PublishMap), &[destination, start]);
        });
    }

    fn boxes(&mut self, op: &Op) -> Vec<TileBox> {
        let copy = op.tma_copy();
        let shape = &self.function.ty(copy.descriptor).shape;
        let element_bytes = self.scalar(copy.tile).bytes();
        let (_, layout) = self.tile(copy.tile);
        let boxed = BoxedTile::recognise(&layout, shape, element_bytes).expect("the tile's layout is verified");
        let between_boxes = (shape.iter().product::<u32>() - 1) & !boxed.box_mask(shape);
        let start = self.tile_address(copy.tile);

        let mut boxes = Vec::new();
        for number in 0..1 << between_boxes.count_ones() {
            let corner = spread(number, between_boxes);
            let mut coordinates = Vec::new();
            for (axis, &coordinate) in copy.coordinates.iter().enumerate().rev() {
                let within = compress(corner, axis_mask(shape, axis));
                coordinates.push(self.b.int_by(Int::Add, self.get(coordinate)[0], within.into()));
            }
            if boxed.fp4_padded {
                // Such a map counts single elements, and not their pairs.
                coordinates[0] = self.b.int_by(Int::Mul, coordinates[0], 2);
            }
            let address = self
                .b
                .int_by(Int::Add, start, (layout.offset(corner) * element_bytes).into());
            boxes.push(TileBox { address, coordinates });
        }
        boxes
    }

    fn tma_load(&mut self, op: &Op, slot_is_free: bool) {
        let copy = op.tma_copy();
        let barrier = copy.barrier.expect("a load has a barrier");
        let predicate = copy.predicate.map(|predicate| self.get(predicate)[0]);
        let map = self.get(copy.descriptor)[0];
        self.touch_all(&[copy.tile], Touch::AsyncWrite);
        if !slot_is_free {
            self.touch_all(&[copy.tile], Touch::Overwrite);
        }
        self.touch_all(&[barrier], Touch::Keep);
        self.in_warp(0, predicate, |lowerer, is_elected| {
            let barrier = lowerer.tile_address(barrier);
            for TileBox { address, coordinates } in lowerer.boxes(op) {
                let args = [&[is_elected, map, address, barrier], &coordinates[..]].concat();
                lowerer.nvidia(Nvidia::Tma(Tma::Load), &args);
            }
        });
    }

    fn tma_store(&mut self, op: &Op, store: Tma) {
        let copy = op.tma_copy();
        let map = self.get(copy.descriptor)[0];
        self.touch_all(&[copy.tile], Touch::Read);
        self.in_warp(0, None, |lowerer, is_elected| {
            for TileBox { address, coordinates } in lowerer.boxes(op) {
                let args = [&[is_elected, map, address], &coordinates[..]].concat();
                lowerer.nvidia(Nvidia::Tma(store), &args);
            }
            lowerer.nvidia(Nvidia::Tma(Tma::Commit), &[]);
        });
    }
}
