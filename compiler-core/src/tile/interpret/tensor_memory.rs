//! The ops on Blackwell's tensor memory, and tcgen05's dots.

use smallvec::smallvec;

use super::{
    Data, Machine, Ran, Values,
    addresses::tensor_memory_offset,
    control::{Frame, Task},
    dots::{self, Elements},
    evaluate, fault,
    order::Queue,
};
use crate::{ir::*, layout::TensorMemoryFormat};

/// Scales are copied in chunks of so many rows and columns.
const CHUNK_ROWS: usize = 128;
const CHUNK_COLUMNS: usize = 4;

impl<'m> Machine<'m> {
    pub(super) fn tensor_op(&mut self, task: &Task<'m>, op: &Op, kind: TensorOp) -> Ran<Values> {
        let frame = task.frame();
        let mut results = Values::new();
        match (kind, &op.operands[..]) {
            (TensorOp::Alloc, _) => results.push(self.allocate(task, op)?),
            (TensorOp::Load(extreme), &[tile]) => {
                let stamp = self.act();
                let elements = self.read_tile(frame, op, tile, stamp)?;
                let extremes = extreme.map(|extreme| row_extremes(extreme, frame.ty(tile), &elements));
                results = smallvec![elements];
                results.resize(op.results.len() - usize::from(extremes.is_some()), Data::default());
                results.extend(extremes);
            }
            (TensorOp::Store, &[_, tile, predicate]) if !frame.holds(predicate) => self.skip_write(frame, op, tile),
            (TensorOp::Store, &[value, tile, _]) => {
                let stamp = self.act();
                self.write_tile(frame, op, tile, frame.data(value), stamp)?;
            }
            (TensorOp::Subslice { axis, offset }, &[tile]) => {
                let corner = match axis {
                    0 => tensor_memory_offset(frame.ty(tile), offset, 0),
                    _ => tensor_memory_offset(frame.ty(tile), 0, offset),
                };
                results.push(self.view(frame, op, tile)?.moved_by(corner).data());
            }
            (TensorOp::Copy, &[source, destination, ref barrier @ ..]) => {
                self.tensor_copy(frame, op, source, destination)?;
                barrier
                    .iter()
                    .try_for_each(|&barrier| self.commit(frame, op, barrier))?;
            }
            (TensorOp::Mma(mma), _) => self.tensor_mma(frame, op, mma)?,
            (TensorOp::Commit, _) => {
                let commit = op.mbarrier(frame.function);
                if frame.holds(commit.predicate) {
                    self.commit(frame, op, commit.barrier)?;
                }
            }
            _ => unreachable!("the op is verified"),
        }
        // Any other result is a token.
        results.resize(op.results.len(), Data::default());
        Ok(results)
    }

    fn tensor_copy(&mut self, frame: &Frame, op: &Op, source: Value, destination: Value) -> Ran<()> {
        let stamp = self.start(Queue::TensorCore);
        let mut elements = self.read_tile(frame, op, source, stamp)?;
        let to = frame.ty(destination);
        let is_scales = to
            .tensor_memory_layout()
            .is_some_and(|layout| layout.format == TensorMemoryFormat::Scales);
        if is_scales && frame.ty(source).shape != to.shape {
            let rows = to.shape[0] as usize;
            let columns = to.shape[1] as usize;
            if rows < CHUNK_ROWS || columns < CHUNK_COLUMNS {
                let message = format!("scales are copied in chunks of {CHUNK_ROWS}x{CHUNK_COLUMNS}");
                return fault("invalid-shape", op, message);
            }
            elements = Data::from_fn(elements.len(), |at| {
                elements[index_in_chunks(at / columns, at % columns, columns)]
            });
        }
        self.write_tile(frame, op, destination, &elements, stamp)
    }

    fn tensor_mma(&mut self, frame: &Frame, op: &Op, kind: TensorMma) -> Ran<()> {
        let mma = op.as_tensor_mma().expect("the op is verified");
        if !frame.holds(mma.predicate) {
            self.skip_write(frame, op, mma.accumulator);
            return Ok(());
        }
        let stamp = self.start(Queue::TensorCore);
        let accumulator = frame.ty(mma.accumulator);
        let mut factors = [Vec::new(), Vec::new()];
        for (side, operand) in [mma.a, mma.b].into_iter().enumerate() {
            let ty = frame.ty(operand);
            let stored = self.read_tile(frame, op, operand, stamp)?;
            let stored = Elements { ty, bits: &stored };
            let (Some(formats), Some(scales)) = (kind.scaled, mma.scales) else {
                factors[side] = match kind.unsigned && !ty.elem.scalar().is_float() {
                    true => stored.bits.iter().map(|&bits| bits as f64).collect(),
                    false => dots::numbers(stored, Precision::Tf32),
                };
                continue;
            };
            let outer = accumulator.shape[side];
            let scale_type = frame.ty(scales[side]);
            if scale_type.shape[0] < outer || scale_type.shape[1] > ty.count() / outer {
                let message = format!("this needs {outer} rows of scales, each for a group of elements along K");
                return fault("invalid-shape", op, message);
            }
            let dot = DotScaled {
                formats,
                has_scale: [true; 2],
                k_packed: [ty.shape[side] == outer; 2],
                fast_math: false,
            };
            let scale_bits = self.read_tile(frame, op, scales[side], stamp)?;
            let scale = Elements {
                ty: scale_type,
                bits: &scale_bits,
            };
            factors[side] = dots::scaled(&dot, side, stored, Some(scale));
        }
        let addend = match frame.holds(mma.use_accumulator) {
            true => Some(self.read_tile(frame, op, mma.accumulator, stamp)?),
            false => None,
        };
        let sums = self.multiply(op, &factors, accumulator, addend.as_deref())?;
        self.write_tile(frame, op, mma.accumulator, &sums, stamp)?;

        for (&barrier, &predicate) in mma.barriers.iter().zip(mma.barrier_predicates) {
            if frame.holds(predicate) {
                self.commit(frame, op, barrier)?;
            }
        }
        if !kind.is_async {
            let ended = self.strand().latest(Queue::TensorCore);
            self.waited(ended);
        }
        Ok(())
    }
}

/// Where a scale is in a tile whose shape is not that of the scales. That tile is a row-major array of chunks, and a
/// chunk's dimensions are the row modulo 32, the row over 32, and the column.
///
/// Of 8 columns, row 33 and column 5 is in chunk 1, at `[1][1][1]`: `512 + 16 + 4 + 1`.
fn index_in_chunks(row: usize, column: usize, columns: usize) -> usize {
    let chunk = row / CHUNK_ROWS * (columns / CHUNK_COLUMNS) + column / CHUNK_COLUMNS;
    let row_in_chunk = row % 32 * (CHUNK_ROWS / 32) + row % CHUNK_ROWS / 32;
    (chunk * CHUNK_ROWS + row_in_chunk) * CHUNK_COLUMNS + column % CHUNK_COLUMNS
}

fn row_extremes(extreme: RowExtreme, tile: &Type, elements: &[u64]) -> Data {
    let apply = |op, a, b| evaluate(Elementwise::Float(op), &[Scalar::F32; 2], Scalar::F32, [a, b, 0]);
    let combine = match (extreme.is_max, extreme.propagate_nan) {
        (true, true) => FloatOp::Maximum,
        (true, false) => FloatOp::MaxNum,
        (false, true) => FloatOp::Minimum,
        (false, false) => FloatOp::MinNum,
    };
    let of_row = |row: &[u64]| {
        let numbers = row.iter().map(|&bits| match extreme.of_magnitudes {
            true => apply(FloatOp::Abs, bits, bits),
            false => bits,
        });
        numbers.reduce(|a, b| apply(combine, a, b)).expect("a row has elements")
    };
    Vec::from_iter(elements.chunks(tile.shape[1] as usize).map(of_row)).into()
}
