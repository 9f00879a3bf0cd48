//! Dots of every shape and type, alone and chained.

use tilescope_core::Scalar::{self, *};

use super::builder::{Builder, MAX_ELEMENTS, Type, Value, exact_limit};
use super::memory::DATA_BOUND;

/// A dot's element types and input precision.
#[derive(Clone, Copy)]
pub(super) struct Flavour {
    pub(super) a: Scalar,
    pub(super) b: Scalar,
    pub(super) sum: Scalar,
    precision: &'static str,
}

impl Flavour {
    /// The largest operands for which `terms` products sum exactly, with half of the range to spare.
    pub(super) fn operand_bound(self, terms: u32) -> i64 {
        let largest = if self.a == I8 { 127 } else { DATA_BOUND };
        ((exact_limit(self.sum) / 2.0 / f64::from(terms.max(1))).sqrt() as i64).min(largest)
    }
}

impl Builder {
    pub(super) fn flavour(&mut self) -> Flavour {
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
        let precision = if a == F32 {
            self.pick(&["tf32", "tf32", "tf32", "ieee", "ieee", "tf32x3", "bf16x3"])
        } else {
            "ieee"
        };
        Flavour { a, b, sum, precision }
    }

    /// M, N and K. Most are large enough for a matrix unit, and the rest are anything.
    pub(super) fn dot_shape(&mut self, flavour: Flavour) -> [u32; 3] {
        let smallest = if self.chance(65) { 4 } else { 0 };
        // Without a matrix unit, code grows with the product of all three.
        let work = self.tile_elements
            * if matches!(flavour.precision, "ieee") && flavour.a.bits() >= 32 {
                16
            } else {
                64
            };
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
    pub(super) fn dot(&mut self, flavour: Flavour, [a, b, c]: [&Value; 3], bound: f64) -> Value {
        let text = format!(
            "tt.dot {a}, {b}, {c}, inputPrecision = {} : {} * {} -> {}",
            flavour.precision, a.ty, b.ty, c.ty
        );
        self.op(c.ty.clone(), bound, text)
    }

    /// `value` as an operand of type `scalar`, within `bound`.
    pub(super) fn dot_operand(&mut self, value: &Value, scalar: Scalar, bound: i64) -> Value {
        let small = self.within(value, bound as f64);
        self.cast(&small, scalar)
    }

    pub(super) fn any_matrix(&mut self, shape: &[u32], scalar: Scalar) -> Value {
        if self.chance(6) {
            let value = self.random.i64(-3..=3);
            return self.constant(&Type::new(shape, scalar), value);
        }
        if self.chance(75) {
            return self.operand(&Type::new(shape, scalar));
        }
        let mut order: Vec<_> = (0..shape.len()).collect();
        order.swap(shape.len() - 1, shape.len() - 2);
        let swapped: Vec<_> = order.iter().map(|&axis| shape[axis]).collect();
        let value = self.operand(&Type::new(&swapped, scalar));
        self.transpose(&value, &order)
    }

    pub(super) fn accumulator(&mut self, ty: &Type) -> Value {
        let value = if self.chance(60) {
            self.constant(ty, 0)
        } else {
            self.operand(ty)
        };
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
            [m, n, k] = if side == 0 {
                [rows, n.min(32), columns]
            } else {
                [m.min(32), columns, rows]
            };
            operands[side] = Some(earlier);
        }
        let batched = operands.iter().all(Option::is_none) && (m * n).max(m * k).max(n * k) <= 512 && self.chance(30);
        let batch = if batched {
            vec![self.pick(&[1, 2, 4])]
        } else {
            Vec::new()
        };
        let shape = |rows, columns| [&batch[..], &[rows, columns]].concat();
        let ([a, b], bound) = (operands, flavour.operand_bound(k));
        let a = a.unwrap_or_else(|| self.any_matrix(&shape(m, k), flavour.a));
        let b = b.unwrap_or_else(|| self.any_matrix(&shape(k, n), flavour.b));
        let a = self.dot_operand(&a, flavour.a, bound);
        let b = self.dot_operand(&b, flavour.b, bound);
        let c = self.accumulator(&Type::new(&shape(m, n), flavour.sum));
        let result = self.dot(flavour, [&a, &b, &c], c.bound + a.bound * b.bound * f64::from(k));
        self.offer(result);
    }

    /// One side of a scaled dot, as its text, its types and its bound.
    fn scaled_operand(&mut self, format: &str, rows: u32, k: u32, is_b: bool) -> (String, String, f64) {
        let (scalar, depth) = match format {
            "e2m1" => (I8, k / 2),
            "e4m3" => (F8E4M3, k),
            "e5m2" => (F8E5M2, k),
            _ => (BF16, k),
        };
        let shape = if is_b { [depth, rows] } else { [rows, depth] };
        let mut value = self.operand(&Type::new(&shape, scalar));
        if scalar != I8 {
            value = self.dot_operand(&value, scalar, DATA_BOUND);
        }
        if scalar == BF16 {
            return (value.to_string(), value.ty.to_string(), value.bound);
        }
        // Scales of 2 and 4, which make e2m1's halves whole.
        let any = self.operand(&Type::new(&[rows, k / 32], I8));
        let bit = self.with_constant("andi", &any, 1, 1.0);
        let scale = self.with_constant("ori", &bit, -128, f64::INFINITY);
        (
            format!("{value} scale {scale}"),
            format!("{}, {}", value.ty, scale.ty),
            4.0 * DATA_BOUND as f64,
        )
    }

    pub(super) fn scaled_dot_step(&mut self) {
        let ([m, n], k) = ([(); 2].map(|()| self.pick(&[8, 16, 32, 32])), self.pick(&[32, 64, 128]));
        let lhs = self.pick(&["e2m1", "e4m3", "e5m2", "bf16"]);
        let rhs = self.pick(&["e2m1", "e4m3", "e5m2"]);
        let (a, a_types, a_bound) = self.scaled_operand(lhs, m, k, false);
        let (b, b_types, b_bound) = self.scaled_operand(rhs, n, k, true);
        let c = self.accumulator(&Type::new(&[m, n], F32));
        let text = format!("tt.dot_scaled {a}, {b}, {c} lhs = {lhs} rhs = {rhs} {{fastMath = false}}");
        let bound = c.bound + a_bound * b_bound * f64::from(k);
        let result = self.op(
            c.ty.clone(),
            bound,
            format!("{text} : {a_types} * {b_types} -> {}", c.ty),
        );
        self.offer(result);
    }

    /// A matrix product spelled as a broadcast, a multiply and a sum, which the compiler may rewrite.
    pub(super) fn multiply_and_sum_step(&mut self) {
        let shape = [(); 3].map(|()| self.pick(&[4, 16, 16]));
        let scalar = self.pick(&[F32, F32, F16, I32]);
        let [a, b] = [([shape[0], shape[1]], 2), ([shape[1], shape[2]], 0)].map(|(matrix, missing)| {
            let value = self.operand(&Type::new(&matrix, scalar));
            let value = self.within(&value, DATA_BOUND as f64);
            let value = self.expand(&value, missing);
            self.broadcast(&value, &shape)
        });
        let products = self.product(&a, &b);
        let axis = self.pick(&[1, 1, 1, 0, 2]);
        let result = self.fold_with(if scalar.is_float() { "addf" } else { "addi" }, &products, axis, None);
        self.offer(result);
    }
}
