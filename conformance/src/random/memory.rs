//! Loads, stores and atomics. Each has a buffer of its own, which ends at the last element that its mask lets through.

use tilescope_core::Scalar::*;

use super::builder::{Builder, Contents, Type, Value};

/// Loaded data is within this bound, which every type holds exactly.
pub(super) const DATA_BOUND: i64 = 7;

/// Where a tile's elements lie in a buffer.
pub(super) struct Placement {
    pub(super) strides: Vec<i64>,
    /// How much of each dimension the mask lets through.
    pub(super) extents: Vec<u32>,
    /// The distance from one such tile to the next.
    pub(super) span: i64,
}

impl Placement {
    /// The elements from the first that is let through to the last.
    pub(super) fn length(&self) -> i64 {
        1 + self
            .extents
            .iter()
            .zip(&self.strides)
            .map(|(&extent, stride)| i64::from(extent.max(1) - 1) * stride)
            .sum::<i64>()
    }
}

impl Builder {
    /// Strides in any order, with gaps, and extents that may leave part of the tile out.
    pub(super) fn placement(&mut self, shape: &[u32]) -> Placement {
        let mut order: Vec<_> = (0..shape.len()).rev().collect();
        if self.chance(35) {
            self.random.shuffle(&mut order);
        }
        let mut strides = vec![0; shape.len()];
        let mut span = self.weighted(&[(18, 1), (1, 2), (1, 3)]);
        for axis in order {
            strides[axis] = span;
            span = span * i64::from(shape[axis]) + self.weighted(&[(14, 0), (3, 16), (1, 1), (1, 2), (1, 4)]);
        }
        let masked = self.chance(45);
        let mut extent = |size: u32| match self.random.u32(..4) {
            0 if masked => self.random.u32(..=size),
            1 | 2 if masked && size >= 32 => self.random.u32(1..=size / 16) * 16,
            _ => size,
        };
        Placement {
            strides,
            extents: shape.iter().map(|&size| extent(size)).collect(),
            span,
        }
    }

    pub(super) fn add_to_pointer(&mut self, pointer: &Value, offset: &Value) -> Value {
        self.op(
            pointer.ty.clone(),
            0.0,
            format!("tt.addptr {pointer}, {offset} : {}, {}", pointer.ty, offset.ty),
        )
    }

    pub(super) fn scaled(&mut self, index: &Value, factor: i64) -> Value {
        if factor == 1 {
            return index.clone();
        }
        let factor = self.number(index.ty.scalar, factor);
        let factor = self.broadcast(&factor, &index.ty.shape);
        self.product(index, &factor)
    }

    /// Gives each program and iteration `length` elements of its own, `span` apart. Returns the length of the whole
    /// buffer, and the offsets whose sum leads to this one's part.
    pub(super) fn own_part(&mut self, mut length: i64, mut span: i64) -> (u64, Vec<Value>) {
        let mut offsets = Vec::new();
        for counter in self.counters.clone() {
            offsets.push(self.scaled(&counter, span));
            length += counter.bound as i64 * span;
            span *= counter.bound as i64 + 1;
        }
        (length as u64, offsets)
    }

    /// A new buffer with `length` elements for each program and iteration, and a pointer to those of this one.
    pub(super) fn base(&mut self, ty: &Type, length: i64, span: i64, contents: Contents) -> Value {
        let (length, offsets) = self.own_part(length, span);
        let pointer = self.buffer(ty.scalar, length, contents);
        offsets
            .iter()
            .fold(pointer, |pointer, offset| self.add_to_pointer(&pointer, offset))
    }

    /// The pointers to a tile, built in one of the ways that people write them.
    pub(super) fn pointers(&mut self, base: &Value, shape: &[u32], strides: &[i64]) -> Value {
        let index_type = if self.chance(15) { I64 } else { I32 };
        let summed = self.chance(50);
        let mut pointers = base.clone();
        let mut total = None;
        for (axis, &stride) in strides.iter().enumerate() {
            let range = self.range_along(shape, axis, 0);
            let range = self.cast(&range, index_type);
            let offsets = self.scaled(&range, stride);
            let reach: Vec<_> = (0..shape.len())
                .map(|other| if summed || other <= axis { shape[other] } else { 1 })
                .collect();
            let offsets = self.broadcast(&offsets, &reach);
            pointers = self.broadcast(&pointers, &reach);
            match total.take() {
                _ if !summed => pointers = self.add_to_pointer(&pointers, &offsets),
                Some(so_far) => total = Some(self.sum("add", &so_far, &offsets)),
                None => total = Some(offsets),
            }
        }
        total.map_or(pointers.clone(), |total| self.add_to_pointer(&pointers, &total))
    }

    pub(super) fn below(&mut self, shape: &[u32], axis: usize, limit: &Value) -> Value {
        let range = self.range_along(shape, axis, 0);
        let limit = self.broadcast(limit, &range.ty.shape);
        let inside = if self.chance(80) {
            self.compare("slt", &range, &limit)
        } else {
            self.compare("sgt", &limit, &range)
        };
        self.broadcast(&inside, shape)
    }

    pub(super) fn both(&mut self, mask: Option<Value>, other: Value) -> Value {
        mask.map_or(other.clone(), |mask| self.binary("andi", &mask, &other, 1.0))
    }

    pub(super) fn mask(&mut self, shape: &[u32], extents: &[u32]) -> Option<Value> {
        let mut mask = None;
        for (axis, &extent) in extents.iter().enumerate() {
            if extent < shape[axis] || self.chance(10) {
                let limit = self.number(I32, extent.into());
                let inside = self.below(shape, axis, &limit);
                mask = Some(self.both(mask, inside));
            }
        }
        let further = match self.random.u32(..25) {
            0 => self.condition(),
            1 | 2 if !shape.is_empty() => {
                let a = self.index_expression(shape);
                let b = self.pick(&[0, 3, 8, 16]);
                let b = self.constant(&a.ty, b);
                self.any_comparison(&a, &b)
            }
            3 => match self.take(|ty| ty.shape == shape) {
                Some(value) => self.cast(&value, I1),
                None => return mask,
            },
            _ => return mask,
        };
        let further = self.broadcast(&further, shape);
        Some(self.both(mask, further))
    }

    /// The same addresses, running backwards along one axis.
    fn mirrored(&mut self, pointers: &Value, placement: &Placement) -> Value {
        let axis = self.index(placement.strides.len());
        let range = self.range_along(&pointers.ty.shape, axis, 0);
        let last = self.constant(&range.ty, i64::from(placement.extents[axis].max(1)) - 1);
        let twice = self.sum("add", &range, &range);
        let stride = placement.strides[axis];
        let distance = self.sum("sub", &last, &twice);
        let offsets = self.scaled(&distance, stride);
        let offsets = self.broadcast(&offsets, &pointers.ty.shape);
        self.add_to_pointer(pointers, &offsets)
    }

    /// Pointers to a tile in a new buffer, and their mask.
    fn access(&mut self, ty: &Type, contents: Contents) -> (Value, Option<Value>) {
        let placement = self.placement(&ty.shape);
        let base = self.base(ty, placement.length(), placement.span, contents);
        let mut pointers = self.pointers(&base, &ty.shape, &placement.strides);
        if !ty.shape.is_empty() && self.chance(6) {
            pointers = self.mirrored(&pointers, &placement);
        }
        (pointers, self.mask(&ty.shape, &placement.extents))
    }

    pub(super) fn load_through(&mut self, pointers: &Value, mask: Option<Value>, bound: i64) -> Value {
        let ty = pointers.ty.of(pointers.ty.scalar);
        let mut operands = pointers.to_string();
        if let Some(mask) = mask {
            operands += &format!(", {mask}");
            if self.chance(70) {
                let other = if self.chance(65) {
                    0
                } else {
                    self.random.i64(-bound..=bound)
                };
                operands += &format!(", {}", self.constant(&ty, other));
            }
        }
        self.op(ty, bound as f64, format!("tt.load {operands} : {}", pointers.ty))
    }

    pub(super) fn load(&mut self, ty: &Type) -> Value {
        let bound = if ty.scalar.is_float() {
            DATA_BOUND
        } else {
            self.pick(&[DATA_BOUND, 127])
        };
        let (pointers, mask) = if !ty.shape.is_empty() && self.chance(12) {
            let size = 1 << self.random.u32(2..10);
            let base = self.base(ty, size.into(), size.into(), Contents::Within(bound));
            let indices = self.indices(&ty.shape, size);
            let base = self.broadcast(&base, &ty.shape);
            (self.add_to_pointer(&base, &indices), self.mask(&ty.shape, &ty.shape))
        } else {
            self.access(ty, Contents::Within(bound))
        };
        self.load_through(&pointers, mask, bound)
    }

    pub(super) fn load_step(&mut self) {
        let shape = if self.chance(10) { Vec::new() } else { self.any_shape() };
        let ty = Type::new(&shape, self.any_storage());
        let value = self.load(&ty);
        self.offer(value);
    }

    pub(super) fn store(&mut self, value: &Value) {
        let value = if value.ty.scalar == I1 {
            self.cast(value, I8)
        } else {
            value.clone()
        };
        let (pointers, mask) = self.access(&value.ty, Contents::Marker);
        self.store_through(&pointers, &value, mask);
    }

    pub(super) fn store_through(&mut self, pointers: &Value, value: &Value, mask: Option<Value>) {
        let mask = mask.map_or(String::new(), |mask| format!(", {mask}"));
        self.line(format!("tt.store {pointers}, {value}{mask} : {}", pointers.ty));
    }

    pub(super) fn store_step(&mut self) {
        let value = self.tensor();
        self.store(&value);
    }

    /// Passes a tile between threads through global memory, and reads it back transposed.
    pub(super) fn exchange_step(&mut self) {
        let value = self.numeric_tensor();
        let Placement { strides, span, .. } = self.placement(&value.ty.shape);
        let base = self.base(&value.ty, span, span, Contents::Marker);
        let pointers = self.pointers(&base, &value.ty.shape, &strides);
        self.store_through(&pointers, &value, None);
        self.line("gpu.barrier");
        let transposed = self.transpose(&pointers, &(0..strides.len()).rev().collect::<Vec<_>>());
        let result = self.load_through(&transposed, None, 0);
        self.offer(Value {
            bound: value.bound,
            ..result
        });
    }

    /// Stores each value from `first` on that no step has picked, so that no work is dead.
    pub(super) fn store_unused(&mut self, first: usize) {
        for (value, used) in self.pool.split_off(first) {
            if !used {
                self.store(&value);
            }
        }
    }

    /// An atomic on distinct addresses, whose result is used; or one on colliding addresses, whose order cannot show.
    pub(super) fn atomic_step(&mut self) {
        let value = self.take(|_| true).unwrap_or_else(|| self.tensor());
        let scalar = self.weighted(&[(4, I32), (1, I64), (4, F32), (2, F16), (1, BF16), (1, F64)]);
        let value = self.cast(&value, scalar);
        let (value, shape) = (self.within(&value, 100.0), value.ty.shape);
        let colliding = scalar.bits() > 16 && !shape.is_empty() && self.chance(40);
        let name = match scalar.is_float() {
            true => "fadd",
            false => self.pick(&[
                "add",
                "add",
                "max",
                "min",
                "umax",
                "umin",
                "and",
                "or",
                "xor",
                if colliding { "add" } else { "exch" },
            ]),
        };
        let (pointers, mask) = if colliding {
            let base = self.base(&value.ty, 16, 16, Contents::Within(DATA_BOUND));
            let indices = self.indices(&shape, 16);
            let base = self.broadcast(&base, &shape);
            (self.add_to_pointer(&base, &indices), self.mask(&shape, &shape))
        } else {
            self.access(&value.ty, Contents::Within(DATA_BOUND))
        };
        let is_used = !colliding && self.chance(60);
        self.atomic_through(name, &pointers, &value, mask, is_used.then_some(DATA_BOUND as f64));
    }

    /// Given a `bound` on the old values, offers them to later steps.
    pub(super) fn atomic_through(
        &mut self,
        name: &str,
        pointers: &Value,
        value: &Value,
        mask: Option<Value>,
        bound: Option<f64>,
    ) {
        let ty = &value.ty;
        let mask = mask.unwrap_or_else(|| self.constant(&ty.of(I1), 1));
        let order = self.pick(&["relaxed", "acq_rel", "acquire", "release"]);
        let text = format!(
            "tt.atomic_rmw {name}, {order}, gpu, {pointers}, {value}, {mask} : ({}, {ty}, {}) -> {ty}",
            pointers.ty, mask.ty
        );
        let old = self.op(ty.clone(), bound.unwrap_or_default(), text);
        if bound.is_some() {
            // A masked-off element's result is unspecified.
            let zero = self.constant(ty, 0);
            let result = self.select(&mask, &old, &zero);
            self.offer(result);
        }
    }
}
