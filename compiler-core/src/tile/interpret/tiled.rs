//! Block pointers and descriptors: windows on a tensor in global memory.

use smallvec::smallvec;

use super::{Data, Machine, Ran, Values, control::Frame, memory::Access};
use crate::{ir::*, layout::stride};

/// A tensor in global memory. The lists go from the outermost dimension inwards.
#[derive(Clone)]
pub(super) struct Window {
    pub base: u64,
    pub shape: Vec<i64>,
    pub stride_bytes: Vec<i64>,
    /// Of a block pointer's block.
    pub offsets: Vec<i64>,
    pub pad_with_nan: bool,
}

impl Window {
    fn of(data: &Data, rank: usize) -> Self {
        let list = |at: usize| data[2 + at * rank..][..rank].iter().map(|&bits| bits as i64).collect();
        Self {
            base: data[0],
            pad_with_nan: data[1] == 1,
            shape: list(0),
            stride_bytes: list(1),
            offsets: list(2),
        }
    }

    fn data(&self) -> Data {
        let lists = self.shape.iter().chain(&self.stride_bytes).chain(&self.offsets);
        let head = [self.base, self.pad_with_nan.into()];
        Vec::from_iter(head.into_iter().chain(lists.map(|&number| number as u64))).into()
    }

    pub(super) fn row_length(&self) -> i64 {
        self.shape[self.shape.len() - 1]
    }

    /// TMA stores whole chunks of 16 bytes, even where a row ends within one.
    pub(super) fn round_rows_to_chunks(&mut self, scalar: Scalar) {
        let chunk = TMA_ALIGNMENT / i64::from(scalar.bytes());
        let last = self.shape.len() - 1;
        self.shape[last] = self.shape[last].saturating_add(chunk - 1) / chunk * chunk;
    }

    /// The block of these indices along each dimension. Bit `i` of `checked` asks for a bounds check on dimension `i`.
    pub(super) fn block(&self, scalar: Scalar, indices: &[Vec<i64>], checked: u32) -> Block {
        let shape: Shape = indices.iter().map(|along| along.len() as u32).collect();
        let count = shape.iter().product::<u32>() as usize;
        let mut pointers = vec![self.base; count];
        let mut mask = vec![1; count];
        for (axis, along) in indices.iter().enumerate() {
            let step = stride(&shape, axis) as usize;
            let is_checked = checked >> axis & 1 == 1;
            for at in 0..count {
                let index = along[at / step % along.len()];
                pointers[at] = pointers[at].wrapping_add_signed(index.wrapping_mul(self.stride_bytes[axis]));
                mask[at] &= u64::from(!is_checked || (0..self.shape[axis]).contains(&index));
            }
        }
        Block {
            scalar,
            pointers,
            mask,
            padding: self.pad_with_nan.then(|| vec![scalar.encode(f64::NAN); count]),
        }
    }
}

/// The elements of one access through a window.
pub(super) struct Block {
    scalar: Scalar,
    pointers: Vec<u64>,
    mask: Vec<u64>,
    padding: Option<Vec<u64>>,
}

impl Block {
    fn access(&self) -> Access<'_> {
        Access {
            scalar: self.scalar,
            pointers: &self.pointers,
            mask: Some(&self.mask),
            other: self.padding.as_deref(),
        }
    }
}

fn indices_from(start: i64, count: u32) -> Vec<i64> {
    (0..count).map(|at| start.wrapping_add(at.into())).collect()
}

/// The indices of a descriptor's block at `coordinates`. A gather or a scatter lists its rows in the first.
pub(super) fn indices_at(frame: &Frame, descriptor: Value, coordinates: &[Value]) -> Vec<Vec<i64>> {
    let along = |(&coordinate, &side): (&Value, &u32)| match frame.ty(coordinate).is_tensor() {
        true => frame.integers(coordinate).collect(),
        false => indices_from(frame.integer(coordinate), side),
    };
    coordinates.iter().zip(&frame.ty(descriptor).shape).map(along).collect()
}

fn make_window(frame: &Frame, op: &Op, pad_with_nan: bool) -> Window {
    let handle = frame.ty(op.results[0]);
    let rank = handle.shape.len();
    let bytes = i64::from(handle.elem.scalar().bytes());
    let (&base, lists) = op.operands.split_first().expect("the op is verified");
    let mut numbers = lists.iter().map(|&value| frame.integer(value));
    let shape = numbers.by_ref().take(rank).collect();
    let strides = numbers.by_ref().take(rank);
    let stride_bytes = strides.map(|stride| stride.wrapping_mul(bytes)).collect();
    Window {
        base: frame.data(base)[0],
        shape,
        stride_bytes,
        offsets: numbers.chain(std::iter::repeat(0)).take(rank).collect(),
        pad_with_nan,
    }
}

impl Machine<'_> {
    pub(super) fn tiled(&mut self, frame: &Frame, op: &Op, kind: &Tiled) -> Ran<Values> {
        let (&handle, rest) = op.operands.split_first().expect("the op is verified");
        let ty = frame.ty(handle);
        let scalar = ty.elem.scalar();
        let of_block_pointer = |window: Window, checked| {
            let along = |(&offset, &side)| indices_from(offset, side);
            let indices: Vec<_> = window.offsets.iter().zip(&ty.shape).map(along).collect();
            window.block(scalar, &indices, checked)
        };
        let of_descriptor = |window: Window, at| window.block(scalar, &indices_at(frame, handle, at), u32::MAX);

        let mut window = match *kind {
            Tiled::MakeBlockPointer { .. } => return Ok(smallvec![make_window(frame, op, false).data()]),
            Tiled::MakeDescriptor { pad_with_nan } => {
                return Ok(smallvec![make_window(frame, op, pad_with_nan).data()]);
            }
            _ => self.window(frame, op, handle)?,
        };
        match (kind, rest) {
            (Tiled::Advance, steps) => {
                for (offset, &step) in window.offsets.iter_mut().zip(steps) {
                    *offset = offset.wrapping_add(frame.integer(step));
                }
                Ok(smallvec![window.data()])
            }
            (
                &Tiled::BlockLoad {
                    checked, pad_with_nan, ..
                },
                _,
            ) => self.load_block(op, &of_block_pointer(Window { pad_with_nan, ..window }, checked)),
            (&Tiled::BlockStore { checked, .. }, &[value]) => {
                self.store_block(op, &of_block_pointer(window, checked), frame.data(value), None)
            }
            (Tiled::DescriptorLoad(_) | Tiled::DescriptorGather, at) => self.load_block(op, &of_descriptor(window, at)),
            (Tiled::DescriptorStore, [value, at @ ..]) | (Tiled::DescriptorScatter, [at @ .., value]) => {
                self.store_block(op, &of_descriptor(window, at), frame.data(*value), None)
            }
            (&Tiled::DescriptorReduce(combine), [value, at @ ..]) => {
                self.store_block(op, &of_descriptor(window, at), frame.data(*value), Some(combine))
            }
            _ => unreachable!("the op is verified"),
        }
    }

    /// A descriptor is either a window itself, or the address of a tensor map.
    pub(super) fn window(&self, frame: &Frame, op: &Op, handle: Value) -> Ran<Window> {
        let ty = frame.ty(handle);
        match frame.data(handle) {
            &Data::One(address) => self.mapped_window(op, address, ty),
            data => Ok(Window::of(data, ty.shape.len())),
        }
    }

    pub(super) fn load_block(&mut self, op: &Op, block: &Block) -> Ran<Values> {
        self.visit(op, &block.access(), |_, _| None)
    }

    pub(super) fn store_block(
        &mut self,
        op: &Op,
        block: &Block,
        values: &Data,
        reduce: Option<AtomicOp>,
    ) -> Ran<Values> {
        match reduce {
            Some(combine) => self.accumulate(op, &block.access(), combine, values),
            None => self.store(op, &block.access(), values),
        }
    }
}
