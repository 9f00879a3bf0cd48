//! Matrix products whose operands come through descriptors, in one loop or in a persistent kernel's two.

use tilescope_core::Scalar::*;

use super::builder::{Builder, Contents, Type, Value};
use super::control::LoopHints;
use super::descriptors::Descriptor;
use super::dots::Flavour;

/// A product whose result is a column of tiles.
#[derive(Clone, Copy)]
struct Product {
    flavour: Flavour,
    /// M, N and K of one dot.
    shape: [u32; 3],
    trips: u32,
    /// The rows of A and the whole of K, either of which may end within a tile.
    rows: u32,
    depth: u32,
    /// Whether A is stored with M contiguous, and B with K.
    transposed: [bool; 2],
    /// No operand's element is larger than this.
    bound: i64,
}

/// A pair that is given as rows and columns, in the order in which it is stored.
fn stored<T>([rows, columns]: [T; 2], transposed: bool) -> [T; 2] {
    if transposed { [columns, rows] } else { [rows, columns] }
}

impl Builder {
    fn any_product(&mut self, tiles: u32) -> Product {
        let flavour = self.flavour();
        // With 16 elements a side, every row is whole granules.
        let mut shape = self.dot_shape(flavour).map(|side| side.clamp(16, 64));
        // Few shapes that are drawn freely have the rows that wgmma and tcgen05 need.
        if self.tile_elements >= 2048 && flavour.a.bits() <= 16 && self.chance(60) {
            shape = [self.pick(&[64, 128]), self.pick(&[16, 32]), self.pick(&[32, 64])];
        }
        let [m, _, k] = shape;
        let trips = self.random.u32(..=5);
        let mut cut_short = |length: u32| length.saturating_sub(self.pick(&[0, 0, 1, 8])).max(1);
        Product {
            flavour,
            shape,
            trips,
            rows: cut_short(m * tiles),
            depth: cut_short(k * trips),
            transposed: [self.chance(15), self.chance(50)],
            bound: flavour.operand_bound(k * trips),
        }
    }

    fn describe_operands(&mut self, product: &Product) -> [Descriptor; 2] {
        let [m, n, k] = product.shape;
        let blocks = [[m, k], [k, n]];
        let shapes = [[product.rows, product.depth], [product.depth, n]];
        let scalars = [product.flavour.a, product.flavour.b];
        [0, 1].map(|side| {
            let transposed = product.transposed[side];
            let block = Type::new(&stored(blocks[side], transposed), scalars[side]);
            self.descriptor(
                &block,
                &stored(shapes[side], transposed),
                Contents::Within(product.bound),
            )
        })
    }

    /// The loop along K, for the tile of the result that starts at `row`.
    fn product_tile(&mut self, product: &Product, operands: &[Descriptor; 2], row: &Value, hints: LoopHints) -> Value {
        let [m, n, k] = product.shape;
        let sum = Value {
            bound: (product.bound * product.bound) as f64 * f64::from(k * product.trips),
            ..self.constant(&Type::new(&[m, n], product.flavour.sum), 0)
        };
        let zero = self.constant(&row.ty, 0);
        let range = [0, k.into(), product.trips.into()];
        let trip = |builder: &mut Self, done: Value, carried: &[Value]| {
            let corners = [[row.clone(), done.clone()], [done.clone(), zero]];
            let factors = [0, 1].map(|side| {
                let transposed = product.transposed[side];
                let block = builder.load_block(&operands[side], &stored(corners[side].clone(), transposed));
                if transposed {
                    builder.transpose(&block, &[1, 0])
                } else {
                    block
                }
            });
            if builder.chance(30) {
                return vec![builder.accumulate(product.flavour, factors, &carried[0], done)];
            }
            vec![builder.dot(
                product.flavour,
                [&factors[0], &factors[1], &carried[0]],
                carried[0].bound,
            )]
        };
        self.hinted_loop(range, &[sum], hints, trip).remove(0)
    }

    pub(super) fn descriptor_dot_step(&mut self) {
        let product = self.any_product(1);
        let operands = self.describe_operands(&product);
        let row = self.number(I32, 0);
        let hints = self.loop_hints(50);
        let sum = self.product_tile(&product, &operands, &row, hints);
        if sum.ty.elements() > self.tile_elements {
            self.store(&sum)
        } else {
            self.offer(sum)
        }
    }

    /// A loop over the tiles of the result, round the loop along K.
    pub(super) fn persistent_dot_step(&mut self) {
        let tiles = self.random.u32(..=3);
        let product = self.any_product(tiles);
        let [m, n, _] = product.shape;
        let made_once = self.chance(80).then(|| self.describe_operands(&product));
        let scalar = if self.chance(60) {
            product.flavour.sum
        } else {
            self.any_scalar()
        };
        let output = self
            .chance(70)
            .then(|| self.descriptor(&Type::new(&[m, n], scalar), &[product.rows, n], Contents::Marker));

        let hints = LoopHints {
            flatten: self.chance(50),
            ..self.loop_hints(50)
        };
        self.hinted_loop([0, 1, tiles.into()], &[], hints, |builder, tile, _| {
            let operands = made_once.unwrap_or_else(|| builder.describe_operands(&product));
            let row = builder.scaled(&tile, m.into());
            let inner_hints = builder.loop_hints(10);
            builder.counters.push(tile.clone());
            let sum = builder.product_tile(&product, &operands, &row, inner_hints);
            builder.counters.pop();
            match &output {
                Some(output) => {
                    let value = builder.cast(&sum, scalar);
                    let corner = [row.clone(), builder.constant(&row.ty, 0)];
                    builder.store_block(output, &corner, &value, None);
                }
                None => builder.store_on_trip(&sum, &tile),
            }
            Vec::new()
        });
    }
}
