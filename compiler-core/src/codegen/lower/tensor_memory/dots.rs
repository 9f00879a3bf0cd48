//! The work that one thread gives the tensor core: products, copies from shared memory, and commits of both.

use crate::{
    Diagnostic, Scalar,
    ir::{BarrierOp, Factor, Op, TensorDot, TensorMma, Value},
    layout::{Bases, CELL_BYTES, MatrixDescriptor, Place, SharedLayout, apply, bits_of, spread, union},
    lower::{Lowerer, Tile},
    thread::{CopyShape, Int, Nvidia, Tcgen05, TensorUse, Touch, Val},
};

/// One instruction takes this much of each row of A.
const DEPTH_BYTES: u32 = 32;
/// A matrix descriptor counts in chunks of this size.
const CHUNK_BYTES: u32 = 16;
/// Bit 46 of a matrix descriptor, in its high word, tells it from wgmma's.
const DESCRIPTOR_VERSION: u64 = 1 << 14;

/// A tile in shared memory, as the tensor core finds its parts.
struct Matrix {
    tile: Value,
    descriptor: MatrixDescriptor,
    /// The byte offset of each index bit, before swizzling.
    offsets: Bases,
}

/// The fields of the PTX manual's "instruction descriptor".
struct InstructionDescriptor<'a> {
    dot: &'a TensorDot,
    unsigned: bool,
    /// For A and for B, whether M or N is contiguous, and not K.
    transposed: [bool; 2],
    /// The byte of their cells at which the scales start.
    scale_byte: u32,
}

impl InstructionDescriptor<'_> {
    fn format_number(&self, format: Scalar) -> u32 {
        match format {
            Scalar::F16 | Scalar::F8E4M3 => 0,
            Scalar::BF16 | Scalar::F8E5M2 => 1,
            Scalar::F32 => 2,
            Scalar::I8 => u32::from(!self.unsigned),
            Scalar::F4E2M1 if self.dot.instruction.reads_only_fp4() => 1,
            Scalar::F4E2M1 => 5,
            _ => unreachable!("no row of the table reads {format}"),
        }
    }

    fn bits(&self) -> u32 {
        let [rows, columns, _] = self.dot.block;
        let [a, b] = self.dot.factors.map(|factor| self.format_number(factor.format));
        // Each field with its first bit.
        let mut fields = vec![
            (7, a),
            (10, b),
            (15, self.transposed[0].into()),
            (16, self.transposed[1].into()),
            (17, columns / 8),
            (24, rows / 16),
        ];
        match (self.dot.instruction.scaling, self.dot.instruction.accumulator) {
            (Some(scaling), _) => {
                let is_e8m0 = scaling.format == Scalar::I8;
                fields.extend([(4, self.scale_byte), (23, is_e8m0.into()), (29, self.scale_byte)]);
            }
            (None, Scalar::F16) => {}
            (None, Scalar::F32) => fields.push((4, 1)),
            (None, _) => fields.push((4, 2)),
        }
        fields.into_iter().map(|(first, field)| field << first).sum()
    }
}

/// Where a scale is in a tile whose shape is not that of the scales, as Triton 3.6 copies them. That tile is an array of
/// chunks of 128x4 scales, and a chunk's dimensions are the row modulo 32, the row over 32, and the column.
///
/// Of 8 columns, row 33 and column 5 is in chunk 1, at `[1][1][1]`: `512 + 16 + 4 + 1`.
fn index_in_chunks(row: u32, column: u32, columns: u32) -> u32 {
    let chunk = row / 128 * (columns / 4) + column / 4;
    let row_in_chunk = row % 32 * 4 + row % 128 / 32;
    (chunk * 128 + row_in_chunk) * 4 + column % 4
}

impl Lowerer<'_> {
    pub(super) fn tensor_mma(&mut self, op: &Op, settings: TensorMma) -> Result<(), Diagnostic> {
        let mma = op.as_tensor_mma().expect("the op is verified");
        let dot = TensorDot::of(self.function, op, self.settings.target).map_err(|why| self.refuse(op, &why))?;
        let unreadable =
            |name: &str| self.refuse(op, &format!("cannot read {name}, which does not lie as tcgen05 needs"));
        let a = match self.is_in_tensor_memory(mma.a) {
            true if self.is_beside_accumulator(&dot, mma.a, mma.accumulator) => None,
            true => return Err(unreadable("A")),
            false => Some(self.factor(&dot, 0, mma.a).ok_or_else(|| unreadable("A"))?),
        };
        let b = self.factor(&dot, 1, mma.b).ok_or_else(|| unreadable("B"))?;
        self.reserve(
            32 * (0..3)
                .map(|side| (dot.shape[side] / dot.block[side]) as usize)
                .product::<usize>(),
        )?;

        let predicate = self.get(mma.predicate)[0];
        let own_barrier = (!settings.is_async).then(|| self.start_own_barrier());
        if own_barrier.is_some() || !mma.barriers.is_empty() {
            self.prepare_to_commit(mma.barriers);
        }
        self.touch_all(&[mma.a, mma.b], Touch::Read);
        for tile in mma.scales.into_iter().flatten().chain(a.is_none().then_some(mma.a)) {
            self.touch_columns(tile, TensorUse::CoreRead);
        }
        self.touch_columns(mma.accumulator, TensorUse::CoreWrite);
        self.in_warp(0, Some(predicate), |lowerer, is_elected| {
            lowerer.tcgen05(Tcgen05::FenceAfterSync, &[]);
            lowerer.multiply(op, &dot, [a.as_ref(), Some(&b)], settings.unsigned, is_elected);
            for (&barrier, &predicate) in mma.barriers.iter().zip(mma.barrier_predicates) {
                let commits = lowerer.b.int(Int::And, is_elected, lowerer.get(predicate)[0]);
                let address = lowerer.tile_address(barrier);
                lowerer.tcgen05(Tcgen05::Commit, &[commits, address]);
            }
            if let Some(barrier) = own_barrier {
                let address = lowerer.start_of(barrier);
                lowerer.tcgen05(Tcgen05::Commit, &[is_elected, address]);
            }
        });
        if let Some(barrier) = own_barrier {
            self.wait_at_own_barrier(barrier, predicate);
            self.touch_all(&[mma.a, mma.b], Touch::Keep);
        }
        Ok(())
    }

    /// Emits an instruction for each block of the accumulator and each step along K.
    fn multiply(&mut self, op: &Op, dot: &TensorDot, matrices: [Option<&Matrix>; 2], unsigned: bool, is_elected: Val) {
        let mma = op.as_tensor_mma().expect("the op is verified");
        let [rows, columns, steps] = [0, 1, 2].map(|side| (0..dot.shape[side]).step_by(dot.block[side] as usize));
        let blocks = rows.flat_map(|row| columns.clone().map(move |column| [row, column]));
        let transposed = matrices.map(|matrix| matrix.is_some_and(|matrix| !matrix.descriptor.k_major));
        let always = self.b.boolean(true);
        for (outer, k) in blocks.flat_map(|outer| steps.clone().map(move |k| (outer, k))) {
            let block = self.places(mma.accumulator).of(outer[0] * dot.shape[1] + outer[1]);
            let accumulator = self.address_at(mma.accumulator, block);
            let [a, b] = [0, 1].map(|side| {
                let index = dot.factors[side].index(outer[side], k);
                match matrices[side] {
                    Some(matrix) => self.describe_part(matrix, index),
                    None => self.address_at(mma.a, self.places(mma.a).of(index)),
                }
            });
            let mut scale_byte = 0;
            let mut scales = Vec::new();
            if let (Some(tiles), Some(scaling)) = (mma.scales, dot.instruction.scaling) {
                for (tile, row) in tiles.into_iter().zip(outer) {
                    let place = self.tensor_layout(tile).place(row, k / scaling.block, 1);
                    scale_byte = place.byte % CELL_BYTES;
                    scales.push(self.address_at(tile, place));
                }
            }
            let descriptor = InstructionDescriptor {
                dot,
                unsigned,
                transposed,
                scale_byte,
            };
            let descriptor = self.b.word(descriptor.bits());
            let use_accumulator = if k == 0 {
                self.get(mma.use_accumulator)[0]
            } else {
                always
            };
            let args = [
                &[is_elected, accumulator, a, b, descriptor, use_accumulator],
                &scales[..],
            ]
            .concat();
            self.tcgen05(Tcgen05::Mma(dot.instruction), &args);
        }
    }

    /// Whether each row of an A in tensor memory fills its cells, and is in the lane of that row of the accumulator.
    fn is_beside_accumulator(&self, dot: &TensorDot, a: Value, accumulator: Value) -> bool {
        let [m, n, k] = dot.shape;
        let factor = dot.factors[0];
        let places = self.places(a);
        let sums = self.places(accumulator);
        let depth = dot.block[2];
        let fills_cells = bits_of(depth - 1)
            .filter(|&k| k >= factor.k_packing)
            .all(|k| places.of(factor.index(0, k)) == Place::byte(k * DEPTH_BYTES / depth));
        let keeps_lanes = bits_of(m - 1).all(|row| places.of(factor.index(row, 0)).lane == sums.of(row * n).lane);
        let rows_stay_in_lanes = places.of(factor.index(0, k - 1)).lane == 0 && sums.of(n - 1).lane == 0;
        fills_cells && keeps_lanes && rows_stay_in_lanes && !places.is_repeated
    }

    /// How the dot's instruction reads A, which is side 0, or B from shared memory, if it can.
    fn factor(&self, dot: &TensorDot, side: usize, tile: Value) -> Option<Matrix> {
        let factor = dot.factors[side];
        let is_a_bit = |index: &u32| *index != 0;
        let along_k = bits_of(dot.block[2] - 1).map(|k| factor.index(0, k));
        let along_outer = bits_of(dot.block[side] - 1).map(|outer| factor.index(outer, 0));
        let mut k_bits: Bases = along_k.filter(is_a_bit).collect();
        let mut outer_bits: Bases = along_outer.filter(is_a_bit).collect();
        let (_, mut layout) = self.tile(tile);

        let is_fp4 = factor.format == Scalar::F4E2M1;
        let is_dense_fp4 = dot.instruction.reads_only_fp4();
        if is_fp4 && !is_dense_fp4 {
            let packed_bits = if factor.k_packing == 2 {
                &mut k_bits
            } else {
                &mut outer_bits
            };
            fill_gaps(&mut layout, packed_bits)?;
        }
        let element_bytes = self.scalar(tile).bytes();
        let matrix = self.matrix(tile, &layout, &k_bits, &outer_bits)?;
        let is_readable = if matrix.descriptor.k_major {
            factor.outer_packing == 1
        } else {
            can_transpose(factor) && !is_dense_fp4 && element_bytes << outer_bits.len() >= CHUNK_BYTES
        };
        is_readable.then_some(matrix)
    }

    fn matrix(&self, tile: Value, layout: &SharedLayout, k_bits: &[u32], outer_bits: &[u32]) -> Option<Matrix> {
        let element_bytes = self.scalar(tile).bytes();
        let descriptor = MatrixDescriptor::of(layout, element_bytes, k_bits, outer_bits)?;
        let unswizzled = |offset: &u32| descriptor.swizzle.apply(offset * element_bytes);
        Some(Matrix {
            tile,
            descriptor,
            offsets: layout.offsets.iter().map(unswizzled).collect(),
        })
    }

    /// The descriptor of the part that starts at element `index`.
    fn describe_part(&mut self, matrix: &Matrix, index: u32) -> Val {
        let zero = self.b.word(0);
        let [low, high] = self.descriptor_words(self.tile(matrix.tile).0, matrix.descriptor, zero);
        let low = self
            .b
            .int_by(Int::Add, low, (apply(&matrix.offsets, index) / CHUNK_BYTES).into());
        let high = self.b.int_by(Int::Or, high, DESCRIPTOR_VERSION);
        self.b.join(low, high)
    }

    pub(super) fn tensor_copy(&mut self, op: &Op) -> Result<(), Diagnostic> {
        let copy = op.tensor_copy();
        let places = self.places(copy.destination);
        let shape = &self.function.ty(copy.destination).shape;
        let is_in_chunks = places.is_repeated && self.function.ty(copy.source).shape != *shape;
        let in_source = |index: u32| match is_in_chunks {
            true => index_in_chunks(index / shape[1], index % shape[1], shape[1]),
            false => index,
        };

        let lanes = if places.is_repeated { 32 } else { 128 };
        let has_room = !places.is_repeated && places.bit_at(Place::byte(CHUNK_BYTES)).is_some();
        let bytes = if has_room { DEPTH_BYTES } else { CHUNK_BYTES };
        let down: Option<Bases> = bits_of(lanes - 1)
            .map(|lane| places.bit_at(Place::lane(lane)))
            .collect();
        let along = bits_of(bytes - places.element_bytes).map(|byte| places.bit_at(Place::byte(byte)));
        let (Some(down), Some(along)) = (down, along.collect::<Option<Bases>>()) else {
            return Err(self.refuse(op, "needs a tile that fills at least 4 columns of every lane"));
        };
        let [row_bits, column_bits] =
            [&down, &along].map(|bits| Bases::from_iter(bits.iter().map(|&bit| in_source(bit))));
        let matrix = self.matrix(copy.source, &self.tile(copy.source).1, &column_bits, &row_bits);
        let Some(matrix) = matrix.filter(|matrix| matrix.descriptor.k_major) else {
            return Err(self.refuse(op, "cannot read its source, which does not lie as tcgen05 needs"));
        };

        if let Some(barrier) = copy.barrier {
            self.prepare_to_commit(&[barrier]);
        }
        self.touch_all(&[copy.source], Touch::Read);
        self.touch_columns(copy.destination, TensorUse::CoreWrite);
        let between_parts = (shape[0] * shape[1] - 1) & !union(&down) & !union(&along);
        let shape = CopyShape {
            bytes,
            is_repeated: places.is_repeated,
        };
        self.in_warp(0, None, |lowerer, is_elected| {
            lowerer.tcgen05(Tcgen05::FenceAfterSync, &[]);
            for corner in (0..1 << between_parts.count_ones()).map(|part| spread(part, between_parts)) {
                let address = lowerer.address_at(copy.destination, places.of(corner));
                let descriptor = lowerer.describe_part(&matrix, in_source(corner));
                lowerer.tcgen05(Tcgen05::Copy(shape), &[is_elected, address, descriptor]);
            }
            if let Some(barrier) = copy.barrier {
                let address = lowerer.tile_address(barrier);
                lowerer.tcgen05(Tcgen05::Commit, &[is_elected, address]);
            }
        });
        Ok(())
    }

    pub(super) fn tensor_commit(&mut self, op: &Op) {
        let commit = op.mbarrier(self.function);
        let predicate = commit.predicate.map(|predicate| self.get(predicate)[0]);
        self.prepare_to_commit(&[commit.barrier]);
        self.in_warp(0, predicate, |lowerer, is_elected| {
            let address = lowerer.tile_address(commit.barrier);
            lowerer.tcgen05(Tcgen05::Commit, &[is_elected, address]);
        });
    }

    /// A commit speaks for all the warps. It also starts a phase, so each must have seen the last one end.
    fn prepare_to_commit(&mut self, barriers: &[Value]) {
        self.touch(Touch::Release);
        self.touch_all(barriers, Touch::Keep);
    }

    /// A dot that is not asynchronous has an mbarrier of its own, for one phase.
    fn start_own_barrier(&mut self) -> Tile {
        let barrier = self.allocate("the mbarrier at which a dot is waited for".into(), 8, 1);
        self.change_barrier(barrier, BarrierOp::Init { count: 1 });
        barrier
    }

    fn wait_at_own_barrier(&mut self, barrier: Tile, predicate: Val) {
        let address = self.start_of(barrier);
        let parity = self.b.word(0);
        self.touch(Touch::Read(barrier.buffer));
        self.nvidia(Nvidia::Mbarrier(BarrierOp::Wait), &[address, predicate, parity]);
        self.change_barrier(barrier, BarrierOp::Invalidate);
    }

    fn change_barrier(&mut self, barrier: Tile, change: BarrierOp) {
        let address = self.start_of(barrier);
        self.touch(Touch::Overwrite(barrier.buffer));
        self.in_warp(0, None, |lowerer, is_elected| {
            lowerer.nvidia(Nvidia::Mbarrier(change), &[address, is_elected]);
        });
        self.touch(Touch::Arrived(barrier.buffer));
    }
}

/// tf32 would need a swizzle that TritonGPU has no layout for, and fp4 must be packed along the contiguous side.
fn can_transpose(factor: Factor) -> bool {
    factor.format != Scalar::F32 && factor.k_packing == 1
}

/// Makes the gap after each 8 bytes of fp4 one more bit of the index, which a descriptor then covers like any other.
fn fill_gaps(layout: &mut SharedLayout, packed_bits: &mut Bases) -> Option<()> {
    const BITS_BEFORE_GAP: usize = 3;
    (layout.has_fp4_gaps() && packed_bits.len() >= BITS_BEFORE_GAP).then(|| {
        packed_bits.insert(BITS_BEFORE_GAP, 1 << layout.offsets.len());
        layout.offsets.push(1 << BITS_BEFORE_GAP);
    })
}
