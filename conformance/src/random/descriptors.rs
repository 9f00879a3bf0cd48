//! Tensor descriptors, and the loads, stores and reductions through them. All keep to TMA's rules.

use tilescope_core::Scalar::{self, *};

use super::builder::{Builder, Contents, Type, Value, list};
use super::memory::DATA_BOUND;

/// What must divide a base, a stride, a block's row and the start of a block within its row.
const ALIGNMENT_BYTES: u32 = 16;
const MOST_DIMENSIONS: usize = 5;
/// No value that is combined into memory is larger than this.
const REDUCED_BOUND: f64 = 20.0;

pub(super) struct Descriptor {
    name: String,
    block: Type,
    /// No element of its tensor is larger than this.
    bound: f64,
}

impl Descriptor {
    fn ty(&self) -> String {
        format!("!tt.tensordesc<{}>", self.block)
    }
}

/// How many elements make the 16 bytes.
fn granule(scalar: Scalar) -> u32 {
    ALIGNMENT_BYTES / scalar.bytes()
}

impl Builder {
    /// A descriptor of a tensor of this `shape` in a new buffer, of which each program and iteration has its own.
    pub(super) fn descriptor(&mut self, block: &Type, shape: &[u32], contents: Contents) -> Descriptor {
        let granule = granule(block.scalar);
        let mut strides = vec![0; shape.len()];
        let mut span = 1;
        for axis in (0..shape.len()).rev() {
            strides[axis] = i64::from(span);
            let gap = if self.chance(25) { granule } else { 0 };
            span = (span * shape[axis]).next_multiple_of(granule) + gap;
        }
        let last: i64 = shape
            .iter()
            .zip(&strides)
            .map(|(&size, stride)| i64::from(size - 1) * stride)
            .sum();
        let (length, offsets) = self.own_part(last + 1, span.into());
        let buffer = self.aligned_buffer(block.scalar, length, contents);
        let base = offsets
            .iter()
            .fold(buffer, |pointer, offset| self.add_to_pointer(&pointer, offset));

        let sizes: Vec<Value> = shape.iter().map(|&size| self.number(I32, size.into())).collect();
        let outer = &strides[..shape.len() - 1];
        let mut strides: Vec<Value> = outer.iter().map(|&stride| self.number(I64, stride)).collect();
        strides.push(self.constant(&Type::new(&[], I64), 1));
        let text = format!(
            "tt.make_tensor_descriptor {base}, [{}], [{}] : <{}>, <{block}>",
            list(sizes),
            list(strides),
            block.scalar.name()
        );
        Descriptor {
            name: self.op(block.clone(), 0.0, text).name,
            block: block.clone(),
            bound: match contents {
                Contents::Within(bound) => bound as f64,
                Contents::Marker => f64::INFINITY,
            },
        }
    }

    pub(super) fn load_block(&mut self, descriptor: &Descriptor, corner: &[Value]) -> Value {
        let Descriptor { name, block, bound } = descriptor;
        let text = format!(
            "tt.descriptor_load {name}[{}] : {} -> {block}",
            list(corner),
            descriptor.ty()
        );
        self.op(block.clone(), *bound, text)
    }

    /// With a `reduction`, such as `add`, the block is combined with what is there.
    pub(super) fn store_block(
        &mut self,
        descriptor: &Descriptor,
        corner: &[Value],
        value: &Value,
        reduction: Option<&str>,
    ) {
        let op = reduction.map_or("tt.descriptor_store".into(), |kind| {
            format!("tt.descriptor_reduce {kind},")
        });
        self.line(format!(
            "{op} {}[{}], {value} : {}, {}",
            descriptor.name,
            list(corner),
            descriptor.ty(),
            value.ty
        ));
    }

    /// A block of 1 to 5 dimensions, whose rows are whole granules.
    fn any_block(&mut self, scalar: Scalar) -> Type {
        let rank = self.weighted(&[(2, 1), (8, 2), (3, 3), (1, 4), (1, MOST_DIMENSIONS)]);
        let mut shape = vec![1; rank];
        shape[rank - 1] = granule(scalar);
        let spare_bits = (self.tile_elements / granule(scalar)).ilog2();
        for _ in 0..self.random.u32(..=spare_bits).max(self.random.u32(..=spare_bits)) {
            let axis = self.index(rank);
            shape[axis] *= 2;
        }
        Type::new(&shape, scalar)
    }

    /// A tensor's shape, and where a block starts in it. Along two axes at most, the block may stick out or miss it.
    /// Only a load may start before the tensor does.
    fn placed_block(&mut self, block: &Type, is_load: bool) -> (Vec<u32>, Vec<Value>) {
        let rank = block.shape.len();
        let mut shape = block.shape.clone();
        let mut corner = vec![0; rank];
        for _ in 0..2 {
            let axis = self.index(rank);
            let side = block.shape[axis];
            shape[axis] = self.random.u32(1..=2 * side);
            let step = if axis == rank - 1 { granule(block.scalar) } else { 1 };
            let earliest = if is_load && self.chance(25) {
                -i64::from(side / step)
            } else {
                0
            };
            corner[axis] = self.random.i64(earliest..=(shape[axis] / step).into()) * i64::from(step);
        }
        (shape, corner.into_iter().map(|start| self.number(I32, start)).collect())
    }

    pub(super) fn descriptor_load_step(&mut self) {
        let scalar = self.any_storage();
        let block = self.any_block(scalar);
        let (shape, corner) = self.placed_block(&block, true);
        let descriptor = self.descriptor(&block, &shape, Contents::Within(DATA_BOUND));
        let loaded = self.load_block(&descriptor, &corner);
        self.offer(loaded);
    }

    pub(super) fn descriptor_store_step(&mut self) {
        let scalar = self.any_storage();
        let block = self.any_block(scalar);
        let value = self.operand(&block);
        let (shape, corner) = self.placed_block(&block, false);
        let descriptor = self.descriptor(&block, &shape, Contents::Marker);
        self.store_block(&descriptor, &corner, &value, None);
    }

    pub(super) fn descriptor_reduce_step(&mut self) {
        let scalar = self.weighted(&[(4, I32), (1, I64), (4, F32), (2, F16), (1, BF16)]);
        let kind = if scalar.is_float() {
            "add"
        } else {
            self.pick(&["add", "min", "max", "and", "or", "xor"])
        };
        let block = self.any_block(scalar);
        let value = self.operand(&block);
        let value = self.within(&value, REDUCED_BOUND);
        let (shape, corner) = self.placed_block(&block, false);
        let descriptor = self.descriptor(&block, &shape, Contents::Within(DATA_BOUND));
        for _ in 0..self.random.u32(1..=2) {
            self.store_block(&descriptor, &corner, &value, Some(kind));
        }
    }

    /// A loop with no dot, which sums the blocks of a tensor along one axis and may copy each to another tensor.
    pub(super) fn descriptor_stream_step(&mut self) {
        let scalar = self.pick(&[F32, F16, BF16, I32]);
        let block = self.any_block(scalar);
        let axis = self.index(block.shape.len());
        let side = block.shape[axis];
        let trips = self.random.u32(..=5);
        let mut shape = block.shape.clone();
        shape[axis] = (side * trips).saturating_sub(self.random.u32(..side)).max(1);
        let source = self.descriptor(&block, &shape, Contents::Within(DATA_BOUND));
        let copy = self
            .chance(50)
            .then(|| self.descriptor(&block, &shape, Contents::Marker));

        let total = Value {
            bound: DATA_BOUND as f64 * f64::from(trips),
            ..self.constant(&block, 0)
        };
        let hints = self.loop_hints(25);
        let results = self.hinted_loop(
            [0, side.into(), trips.into()],
            &[total],
            hints,
            |builder, done, carried| {
                let mut corner = vec![builder.constant(&done.ty, 0); shape.len()];
                corner[axis] = done;
                let loaded = builder.load_block(&source, &corner);
                if let Some(copy) = &copy {
                    builder.store_block(copy, &corner, &loaded, None);
                }
                let add = if scalar.is_float() { "addf" } else { "addi" };
                vec![builder.binary(add, &carried[0], &loaded, carried[0].bound)]
            },
        );
        self.offer(results[0].clone());
    }
}
