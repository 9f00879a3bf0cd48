//! Dots: alone, chained, and in loops that the compiler pipelines.

use tilescope_core::Scalar::{self, *};

use super::builder::{Builder, Contents, MAX_ELEMENTS, Type, Value, exact_limit};
use super::memory::DATA_BOUND;

/// A dot's element types and input precision.
#[derive(Clone, Copy)]
struct Flavour {
    a: Scalar,
    b: Scalar,
    sum: Scalar,
    precision: &'static str,
}

impl Flavour {
    /// The largest operands for which `terms` products sum exactly, with half of the range to spare.
    fn operand_bound(self, terms: u32) -> i64 {
        let largest = if self.a == I8 { 127 } else { DATA_BOUND };
        ((exact_limit(self.sum) / 2.0 / f64::from(terms.max(1))).sqrt() as i64).min(largest)
    }
}

/// An operand that a loop loads a tile of on each trip.
struct Stream {
    pointers: Value,
    /// The axis along which the tiles follow one another.
    axis: usize,
    advance: i64,
    mask: Option<Value>,
    transposed: bool,
    bound: i64,
}

impl Builder {
    fn flavour(&mut self) -> Flavour {
        let (a, sum) = self.weighted(&[
            (8, (F16, F32)),
            (2, (F16, F16)),
            (4, (BF16, F32)),
            (7, (F32, F32)),
            (2, (F64, F64)),
            (4, (I8, I32)),
            (2, (F8E4M3, F32)),
            (1, (F8E5M2, F32)),
            (1, (F8E4M3Fnuz, F32)),
        ]);
        let b = match a {
            F8E4M3 | F8E5M2 if self.chance(30) => self.pick(&[F8E4M3, F8E5M2]),
            F8E4M3Fnuz if self.chance(40) => F8E5M2Fnuz,
            _ => a,
        };
        let precision =
            if a == F32 { self.pick(&["tf32", "tf32", "tf32", "ieee", "ieee", "tf32x3", "bf16x3"]) } else { "ieee" };
        Flavour { a, b, sum, precision }
    }

    /// M, N and K. Most are large enough for a matrix unit, and the rest are anything.
    fn dot_shape(&mut self, flavour: Flavour) -> [u32; 3] {
        let smallest = if self.chance(65) { 4 } else { 0 };
        // Without a matrix unit, code grows with the product of all three.
        let work =
            self.tile_elements * if matches!(flavour.precision, "ieee") && flavour.a.bits() >= 32 { 16 } else { 64 };
        loop {
            let [m, n, k] = [(); 3].map(|()| 1 << self.random.u32(smallest..=7));
            let operand_bytes = (m * k).max(n * k) * flavour.a.bytes().max(2);
            if m * n <= MAX_ELEMENTS.min(2 * self.tile_elements)
                && operand_bytes <= 2 * MAX_ELEMENTS
                && m * n * k <= work
            {
                return [m, n, k];
            }
        }
    }

    /// `a * b + c`, where the caller has seen to it that the sum is exact and within `bound`.
    fn dot(&mut self, flavour: Flavour, [a, b, c]: [&Value; 3], bound: f64) -> Value {
        let text =
            format!("tt.dot {a}, {b}, {c}, inputPrecision = {} : {} * {} -> {}", flavour.precision, a.ty, b.ty, c.ty);
        self.op(c.ty.clone(), bound, text)
    }

    /// `value` as an operand of type `scalar`, within `bound`.
    fn dot_operand(&mut self, value: &Value, scalar: Scalar, bound: i64) -> Value {
        let small = self.within(value, bound as f64);
        self.cast(&small, scalar)
    }

    fn any_matrix(&mut self, shape: &[u32], scalar: Scalar) -> Value {
        if self.chance(75) {
            return self.operand(&Type::new(shape, scalar));
        }
        let mut order: Vec<_> = (0..shape.len()).collect();
        order.swap(shape.len() - 1, shape.len() - 2);
        let swapped: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
        let value = self.operand(&Type::new(&swapped, scalar));
        self.transpose(&value, &order)
    }

    fn accumulator(&mut self, ty: &Type) -> Value {
        let value = if self.chance(60) { self.constant(ty, 0) } else { self.operand(ty) };
        self.within(&value, exact_limit(ty.scalar) / 2.0)
    }

    pub(super) fn dot_step(&mut self) {
        let flavour = self.flavour();
        let [mut m, mut n, mut k] = self.dot_shape(flavour);
        // An earlier result as either operand makes a chain.
        let fits = |ty: &Type| {
            ty.shape.len() == 2
                && ty.shape.iter().all(|&size| size <= 64)
                && ty.elements() * flavour.a.bytes() <= 2 * MAX_ELEMENTS
        };
        let mut operands = [None, None];
        if let Some(earlier) = if self.chance(60) { self.take(fits) } else { None } {
            let side = usize::from(self.chance(30));
            let [rows, columns] = [earlier.ty.shape[0], earlier.ty.shape[1]];
            [m, n, k] = if side == 0 { [rows, n.min(32), columns] } else { [m.min(32), columns, rows] };
            operands[side] = Some(earlier);
        }
        let batched = operands.iter().all(Option::is_none) && (m * n).max(m * k).max(n * k) <= 512 && self.chance(30);
        let batch = if batched { vec![self.pick(&[1, 2, 4])] } else { Vec::new() };
        let shape = |rows, columns| [&batch[..], &[rows, columns]].concat();
        let ([a, b], bound) = (operands, flavour.operand_bound(k));
        let a = a.unwrap_or_else(|| self.any_matrix(&shape(m, k), flavour.a));
        let b = b.unwrap_or_else(|| self.any_matrix(&shape(k, n), flavour.b));
        let (a, b) = (self.dot_operand(&a, flavour.a, bound), self.dot_operand(&b, flavour.b, bound));
        let c = self.accumulator(&Type::new(&shape(m, n), flavour.sum));
        let result = self.dot(flavour, [&a, &b, &c], c.bound + a.bound * b.bound * f64::from(k));
        self.offer(result);
    }

    /// A matrix product spelled as a broadcast, a multiply and a sum, which the compiler may rewrite.
    pub(super) fn multiply_and_sum_step(&mut self) {
        let (shape, scalar) = ([(); 3].map(|()| self.pick(&[4, 16, 16])), self.pick(&[F32, F32, F16, I32]));
        let [a, b] = [([shape[0], shape[1]], 2), ([shape[1], shape[2]], 0)].map(|(matrix, missing)| {
            let value = self.operand(&Type::new(&matrix, scalar));
            let value = self.within(&value, DATA_BOUND as f64);
            let value = self.expand(&value, missing);
            self.broadcast(&value, &shape)
        });
        let (products, axis) = (self.product(&a, &b), self.pick(&[1, 1, 1, 0, 2]));
        let result = self.fold_with(if scalar.is_float() { "addf" } else { "addi" }, &products, axis, None);
        self.offer(result);
    }

    /// Tiles of `shape` that follow one another along `axis`, in a matrix that is `depth` long there.
    fn stream(&mut self, mut shape: [u32; 2], mut axis: usize, depth: u32, scalar: Scalar, bound: i64) -> Stream {
        let transposed = self.chance(20);
        if transposed {
            (shape, axis) = ([shape[1], shape[0]], 1 - axis);
        }
        let mut whole = shape;
        whole[axis] = depth.max(1);
        let mut placement = self.placement(&whole);
        placement.extents[axis] = depth;
        let base = self.base(&Type::new(&shape, scalar), placement.length(), placement.span, Contents::Within(bound));
        let (pointers, advance) = (self.pointers(&base, &shape, &placement.strides), placement.strides[axis]);
        placement.extents[axis] = shape[axis];
        Stream { pointers, axis, advance, mask: self.mask(&shape, &placement.extents), transposed, bound }
    }

    /// Loads the stream's tile at `pointers`, of which only `left` elements along its axis may remain.
    fn next_tile(&mut self, stream: &Stream, pointers: &Value, left: Option<&Value>) -> Value {
        let mut mask = stream.mask.clone();
        if let Some(left) = left {
            let inside = self.below(&pointers.ty.shape, stream.axis, left);
            mask = Some(self.both(mask, inside));
        }
        let tile = self.load_through(pointers, mask, stream.bound);
        if stream.transposed { self.transpose(&tile, &[1, 0]) } else { tile }
    }

    fn advanced(&mut self, stream: &Stream, pointers: &Value, by: &Value) -> Value {
        let offset = self.scaled(by, stream.advance);
        let offsets = self.broadcast(&offset, &pointers.ty.shape);
        self.add_to_pointer(pointers, &offsets)
    }

    /// The loop of a matrix product; or that of attention, where A is itself the product of a fixed and a loaded tile.
    pub(super) fn dot_loop_step(&mut self) {
        let flavour = self.flavour();
        let ([m, n, k], trips) = (self.dot_shape(flavour), self.pick(&[0, 1, 2, 3, 4, 5, 6]));
        let ragged = trips > 0 && self.chance(40);
        let depth = k * trips - if ragged { self.pick(&[1, k / 2, 16]).min(k - 1) } else { 0 };
        let (bound, head) = (flavour.operand_bound(k * trips), self.pick(&[16, 32]));
        let query = (m <= 64 && k <= 64 && self.chance(30)).then(|| {
            let query = self.any_matrix(&[m, head], flavour.a);
            self.dot_operand(&query, flavour.a, flavour.operand_bound(head))
        });
        // Some operands are converted on their way, which takes them through registers.
        let [a_stored, b_stored] =
            [flavour.a, flavour.b].map(|scalar| if self.chance(15) { self.pick(&[I8, F16]) } else { scalar });
        let first = match query {
            Some(_) => self.stream([head, k], 1, depth, flavour.b, flavour.operand_bound(head).min(bound)),
            None => self.stream([m, k], 1, depth, a_stored, bound),
        };
        let streams = [first, self.stream([k, n], 0, depth, b_stored, bound)];
        let sum = self.accumulator(&Type::new(&[m, n], flavour.sum));
        let sum = Value { bound: sum.bound + (bound * bound) as f64 * f64::from(k * trips), ..sum };
        let mut initial = vec![sum];
        if self.chance(60) {
            initial.extend(streams.iter().map(|stream| stream.pointers.clone()));
        }
        let (total, step) = (self.number(I32, depth.into()), self.number(I32, k.into()));

        let results = self.for_loop([0, k.into(), trips.into()], &initial, |builder, done, carried| {
            let left = (ragged || builder.chance(20)).then(|| builder.sum("sub", &total, &done));
            let [mut a, b] = [0, 1].map(|side| {
                let stream = &streams[side];
                let pointers =
                    carried.get(1 + side).cloned().unwrap_or_else(|| builder.advanced(stream, &stream.pointers, &done));
                builder.next_tile(stream, &pointers, left.as_ref())
            });
            if let Some(query) = &query {
                a = builder.scores(flavour, query, &a);
            }
            let operands = [builder.dot_operand(&a, flavour.a, bound), builder.dot_operand(&b, flavour.b, bound)];
            let mut next = vec![builder.accumulate(flavour, operands, &carried[0], done)];
            next.extend(
                streams.iter().zip(&carried[1..]).map(|(stream, pointers)| builder.advanced(stream, pointers, &step)),
            );
            next
        });
        self.offer(results[0].clone());
    }

    /// `query * keys`, often less each row's maximum.
    fn scores(&mut self, flavour: Flavour, query: &Value, keys: &Value) -> Value {
        let zero = self.constant(&Type::new(&[query.ty.shape[0], keys.ty.shape[1]], flavour.sum), 0);
        let scores = self.dot(flavour, [query, keys, &zero], query.bound * keys.bound * f64::from(keys.ty.shape[0]));
        if self.chance(40) {
            return scores;
        }
        let top = self.fold_with(if flavour.sum.is_float() { "maxnumf" } else { "maxsi" }, &scores, 1, None);
        let top = self.expand(&top, 1);
        let top = self.broadcast(&top, &scores.ty.shape);
        self.sum("sub", &scores, &top)
    }

    /// Adds a product to a loop's `sum`, in one of the ways that decide whether the dot can stay in flight.
    fn accumulate(&mut self, flavour: Flavour, [a, b]: [Value; 2], sum: &Value, done: Value) -> Value {
        let [add, subtract] = if flavour.sum.is_float() { ["addf", "subf"] } else { ["addi", "subi"] };
        let zero = self.constant(&sum.ty, 0);
        match self.random.u32(..10) {
            0 => {
                let product = self.dot(flavour, [&a, &b, &zero], sum.bound);
                self.binary(add, sum, &product, sum.bound)
            }
            1 => {
                let negated = self.binary(subtract, &zero, sum, sum.bound);
                self.dot(flavour, [&a, &b, &negated], sum.bound)
            }
            // The sum, before or after, is also stored on each trip.
            choice @ (2 | 3) => {
                let next = self.dot(flavour, [&a, &b, sum], sum.bound);
                let depth = i64::from(a.ty.shape[1]);
                let trip = self.with_constant("divsi", &done, depth, done.bound / depth as f64);
                let first = self.pool.len();
                self.offer(if choice == 2 { sum.clone() } else { next.clone() });
                self.counters.push(trip);
                self.store_unused(first);
                self.counters.pop();
                next
            }
            _ => self.dot(flavour, [&a, &b, sum], sum.bound),
        }
    }
}
