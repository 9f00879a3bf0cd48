//! Dots in loops, which the compiler pipelines.

use tilescope_core::Scalar::{self, *};

use super::builder::{Builder, Contents, Type, Value};
use super::dots::Flavour;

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

/// What a loop's trips have in common.
struct DotLoop {
    flavour: Flavour,
    streams: [Stream; 2],
    /// In attention, the fixed tile whose product with the first stream's gives A.
    query: Option<Value>,
    k: u32,
    trips: u32,
    /// Whether the last tiles are cut short.
    ragged: bool,
    /// No operand's element is larger than this.
    bound: i64,
    /// The whole depth, and `k`, as values.
    total: Value,
    step: Value,
}

impl Builder {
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
        let base = self.base(
            &Type::new(&shape, scalar),
            placement.length(),
            placement.span,
            Contents::Within(bound),
        );
        let pointers = self.pointers(&base, &shape, &placement.strides);
        let advance = placement.strides[axis];
        placement.extents[axis] = shape[axis];
        Stream {
            pointers,
            axis,
            advance,
            mask: self.mask(&shape, &placement.extents),
            transposed,
            bound,
        }
    }

    /// Loads the stream's tile at `pointers`, of which only `left` elements along its axis may remain.
    fn next_tile(&mut self, stream: &Stream, pointers: &Value, left: Option<&Value>) -> Value {
        let mut mask = stream.mask.clone();
        if let Some(left) = left {
            let inside = self.below(&pointers.ty.shape, stream.axis, left);
            mask = Some(self.both(mask, inside));
        }
        let tile = self.load_through(pointers, mask, stream.bound);
        if stream.transposed {
            self.transpose(&tile, &[1, 0])
        } else {
            tile
        }
    }

    fn advanced(&mut self, stream: &Stream, pointers: &Value, by: &Value) -> Value {
        let offset = self.scaled(by, stream.advance);
        let offsets = self.broadcast(&offset, &pointers.ty.shape);
        self.add_to_pointer(pointers, &offsets)
    }

    /// The start of some tile, read from a table, as paged attention does.
    fn looked_up(&mut self, done: &Value, k: u32, trips: u32) -> Value {
        let table = self.base(&done.ty, done.bound as i64 + 1, 0, Contents::Within(100));
        let entry = self.add_to_pointer(&table, done);
        let any = self.load_through(&entry, None, 100);
        let tile = self.with_constant("remui", &any, trips.max(1).into(), trips.into());
        self.scaled(&tile, k.into())
    }

    /// Pointers to a tile each of whose slices along the stream's axis is named in a table, as with pages of one token.
    fn gathered(&mut self, stream: &Stream, done: &Value, depth: u32) -> Value {
        let shape = &stream.pointers.ty.shape;
        let size = shape[stream.axis];
        let entry_type = if self.chance(25) { I64 } else { I32 };
        let table = self.base(
            &done.ty.of(entry_type),
            done.bound as i64 + i64::from(size),
            0,
            Contents::Within(100),
        );
        let first = self.add_to_pointer(&table, done);
        let entries = self.pointers(&first, &[size], &[1]);
        let any = self.load_through(&entries, None, 100);
        let slices = self.with_constant("remui", &any, depth.max(1).into(), depth.into());
        let own = self.range(size, 0);
        let own = self.cast(&own, entry_type);
        let distances = self.sum("sub", &slices, &own);
        let distances = self.along(&distances, 2, stream.axis);
        self.advanced(stream, &stream.pointers, &distances)
    }

    /// Stores over the tile that the next trip will load, which a pipeline must then not have loaded early.
    fn overwrite_next_tile(&mut self, stream: &Stream, pointers: &Value, step: &Value, rest: &Value) {
        let next = self.advanced(stream, pointers, step);
        let left = self.sum("sub", rest, step);
        let inside = self.below(&next.ty.shape, stream.axis, &left);
        let mask = self.both(stream.mask.clone(), inside);
        let ones = self.constant(&next.ty.of(next.ty.scalar), 1);
        self.store_through(&next, &ones, Some(mask));
        self.line("gpu.barrier");
    }

    /// The loop of a matrix product; or that of attention, where A is itself the product of a fixed and a loaded tile.
    pub(super) fn dot_loop_step(&mut self) {
        let flavour = self.flavour();
        let ([mut m, mut n, mut k], trips) = (self.dot_shape(flavour), self.pick(&[0, 1, 2, 3, 4, 5, 6]));
        // A tile of the size that real products use is too large for later steps, so it is stored at once.
        let large = self.depth == 0 && self.tile_elements >= 2048 && flavour.a.bits() <= 16 && self.chance(10);
        if large {
            [m, n, k] = self.pick(&[[128, 128, 32], [64, 256, 32], [256, 64, 32], [128, 64, 64]]);
        }
        // Few shapes that are drawn freely have the 64 rows that wgmma needs.
        if !large && self.tile_elements >= 2048 && flavour.a.bits() <= 16 && self.chance(30) {
            [m, n, k] = [64, self.pick(&[16, 32, 64]), 32];
        }
        let ragged = trips > 0 && self.chance(40);
        let depth = k * trips
            - if ragged {
                self.pick(&[1, k / 2, 16]).min(k - 1)
            } else {
                0
            };
        let bound = flavour.operand_bound(k * trips);
        let head = self.pick(&[16, 32]);
        let query = (!large && m <= 64 && k <= 64 && self.chance(30)).then(|| {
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
        let sum = Value {
            bound: sum.bound + (bound * bound) as f64 * f64::from(k * trips),
            ..sum
        };
        let mut initial = vec![sum];
        if self.chance(60) {
            initial.extend(streams.iter().map(|stream| stream.pointers.clone()));
        }
        let total = self.number(I32, depth.into());
        let step = self.number(I32, k.into());
        let dot_loop = DotLoop {
            flavour,
            streams,
            query,
            k,
            trips,
            ragged,
            bound,
            total,
            step,
        };

        let results = self.for_loop([0, k.into(), trips.into()], &initial, |builder, done, carried| {
            builder.trip(&dot_loop, done, carried)
        });
        if large {
            self.store(&results[0])
        } else {
            self.offer(results[0].clone())
        }
        if let Some(pointers) = results.get(1).filter(|_| !ragged && trips > 0 && self.chance(15)) {
            let back = self.number(I32, -i64::from(k));
            let last = self.advanced(&dot_loop.streams[0], pointers, &back);
            let tile = self.next_tile(&dot_loop.streams[0], &last, None);
            self.offer(tile);
        }
    }

    /// The body of a loop that has covered `done` of the depth. It carries the sum, and perhaps each stream's pointers.
    fn trip(&mut self, dot_loop: &DotLoop, done: Value, carried: &[Value]) -> Vec<Value> {
        let &DotLoop {
            flavour,
            ref streams,
            k,
            trips,
            bound,
            ref total,
            ref step,
            ..
        } = dot_loop;
        let left = (dot_loop.ragged || self.chance(20)).then(|| self.sum("sub", total, &done));
        let is_indirect = left.is_none() && carried.len() == 1 && self.chance(60);
        let at = if is_indirect && self.chance(70) {
            self.looked_up(&done, k, trips)
        } else {
            done.clone()
        };
        let pointers = [0, 1].map(|side| match carried.get(1 + side) {
            Some(pointers) => pointers.clone(),
            None if is_indirect && self.chance(40) => self.gathered(&streams[side], &done, k * trips),
            None => self.advanced(&streams[side], &streams[side].pointers, &at),
        });
        let [mut a, mut b] = [0, 1].map(|side| self.next_tile(&streams[side], &pointers[side], left.as_ref()));
        if !is_indirect && self.chance(6) {
            let rest = self.sum("sub", total, &done);
            self.overwrite_next_tile(&streams[1], &pointers[1], step, &rest);
        }
        if self.chance(20) {
            b = self.less_zero_points(&b, &done, k);
        }
        if let Some(query) = &dot_loop.query {
            a = self.scores(flavour, query, &a);
        }
        let operands = [
            self.dot_operand(&a, flavour.a, bound),
            self.dot_operand(&b, flavour.b, bound),
        ];
        let mut next = vec![self.accumulate(flavour, operands, &carried[0], done)];
        next.extend(
            streams
                .iter()
                .zip(&carried[1..])
                .map(|(stream, pointers)| self.advanced(stream, pointers, step)),
        );
        next
    }

    /// `tile` less a row or a column that is loaded on each trip, as when weights are dequantised.
    fn less_zero_points(&mut self, tile: &Value, done: &Value, k: u32) -> Value {
        let tile = self.numeric(tile);
        let axis = self.index(2);
        let mut shape = tile.ty.shape.clone();
        shape[axis] = 1;
        let trip = self.trip_number(done, k);
        self.counters.push(trip);
        let points = self.load(&tile.ty.shaped(&shape));
        self.counters.pop();
        let points = self.broadcast(&points, &tile.ty.shape);
        self.sum("sub", &tile, &points)
    }

    fn trip_number(&mut self, done: &Value, k: u32) -> Value {
        self.with_constant("divsi", done, k.into(), done.bound / f64::from(k))
    }

    /// `query * keys`, often less each row's maximum.
    fn scores(&mut self, flavour: Flavour, query: &Value, keys: &Value) -> Value {
        let zero = self.constant(&Type::new(&[query.ty.shape[0], keys.ty.shape[1]], flavour.sum), 0);
        let scores = self.dot(
            flavour,
            [query, keys, &zero],
            query.bound * keys.bound * f64::from(keys.ty.shape[0]),
        );
        if self.chance(40) {
            return scores;
        }
        let top = self.fold_with(
            if flavour.sum.is_float() { "maxnumf" } else { "maxsi" },
            &scores,
            1,
            None,
        );
        let top = self.expand(&top, 1);
        let top = self.broadcast(&top, &scores.ty.shape);
        self.sum("sub", &scores, &top)
    }

    /// Adds a product to a loop's `sum`, in one of the ways that decide whether the dot can stay in flight.
    pub(super) fn accumulate(&mut self, flavour: Flavour, [a, b]: [Value; 2], sum: &Value, done: Value) -> Value {
        let [add, subtract] = if flavour.sum.is_float() {
            ["addf", "subf"]
        } else {
            ["addi", "subi"]
        };
        let zero = self.constant(&sum.ty, 0);
        match self.random.u32(..14) {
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
                let trip = self.trip_number(&done, a.ty.shape[1]);
                self.store_on_trip(if choice == 2 { sum } else { &next }, &trip);
                next
            }
            4 => {
                let depth = i64::from(a.ty.shape[1]);
                let like = std::slice::from_ref(sum);
                let skipped = self.number(I32, depth);
                let condition = self.compare("ne", &done, &skipped);
                let then = |builder: &mut Self| vec![builder.dot(flavour, [&a, &b, sum], sum.bound)];
                self.if_else(&condition, like, then, |_| like.to_vec()).remove(0)
            }
            5..8 => {
                let next = self.dot(flavour, [&a, &b, sum], sum.bound);
                let trip = self.trip_number(&done, a.ty.shape[1]);
                self.flush_and_reset(&next, &trip)
            }
            8 => {
                let next = self.dot(flavour, [&a, &b, sum], sum.bound);
                self.without_sign_bit(&next)
            }
            _ => self.dot(flavour, [&a, &b, sum], sum.bound),
        }
    }
}
