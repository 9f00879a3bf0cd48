//! Arithmetic, comparisons and conversions.

use tilescope_core::Scalar::{self, *};

use super::builder::{Builder, Type, Value, exact_limit};

fn is_fp8(scalar: Scalar) -> bool {
    scalar.is_float() && scalar.bits() == 8
}

impl Builder {
    pub(super) fn binary(&mut self, name: &str, a: &Value, b: &Value, bound: f64) -> Value {
        self.op(a.ty.clone(), bound, format!("arith.{name} {a}, {b} : {}", a.ty))
    }

    pub(super) fn with_constant(&mut self, name: &str, a: &Value, b: i64, bound: f64) -> Value {
        let b = self.constant(&a.ty, b);
        self.binary(name, a, &b, bound)
    }

    pub(super) fn compare(&mut self, predicate: &str, a: &Value, b: &Value) -> Value {
        let name = if a.ty.scalar.is_float() { "cmpf" } else { "cmpi" };
        self.op(
            a.ty.of(I1),
            1.0,
            format!("arith.{name} {predicate}, {a}, {b} : {}", a.ty),
        )
    }

    pub(super) fn select(&mut self, condition: &Value, a: &Value, b: &Value) -> Value {
        let condition_type = if condition.ty.shape.is_empty() {
            String::new()
        } else {
            format!("{}, ", condition.ty)
        };
        self.op(
            a.ty.clone(),
            a.bound.max(b.bound),
            format!("arith.select {condition}, {a}, {b} : {condition_type}{}", a.ty),
        )
    }

    /// `value` if it is within `bound`; otherwise a remainder of it, which still depends on all its bits.
    pub(super) fn within(&mut self, value: &Value, bound: f64) -> Value {
        if value.bound <= bound {
            return value.clone();
        }
        let integer = if value.ty.scalar.is_float() {
            self.cast(value, I32)
        } else {
            value.clone()
        };
        let modulus = [101, 31, 13, 7, 3, 2]
            .into_iter()
            .find(|&modulus| modulus as f64 - 1.0 <= bound)
            .unwrap_or(1);
        let remainder = self.with_constant("remsi", &integer, modulus, modulus as f64 - 1.0);
        self.cast(&remainder, value.ty.scalar)
    }

    /// Converts a value. A conversion may round, since every target must round alike, but it never overflows.
    pub(super) fn cast(&mut self, value: &Value, to: Scalar) -> Value {
        let from = value.ty.scalar;
        let convert = |builder: &mut Self, name: &str, value: &Value, bound: f64| {
            let ty = value.ty.of(to);
            builder.op(
                ty.clone(),
                bound,
                format!("arith.{name} {value} : {} to {ty}", value.ty),
            )
        };
        let rounded = |bound: f64| {
            if bound > exact_limit(to) {
                (bound * 1.25).ceil()
            } else {
                bound
            }
        };
        let largest = match to {
            _ if is_fp8(to) => 200.0,
            F16 => 50_000.0,
            _ => 2f64.powi(60),
        };
        match (from.is_float(), to.is_float()) {
            _ if from == to => value.clone(),
            (true, true) if is_fp8(from) != is_fp8(to) && from != F64 && to != F64 => {
                let (value, ty) = (self.within(value, largest), value.ty.of(to));
                let rounding = if is_fp8(to) { ", rounding = rtne" } else { "" };
                self.op(
                    ty.clone(),
                    rounded(value.bound),
                    format!("tt.fp_to_fp {value}{rounding} : {} -> {ty}", value.ty),
                )
            }
            _ if is_fp8(from) || is_fp8(to) || from.is_float() && to.is_float() && from.bits() == to.bits() => {
                let single = self.cast(value, F32);
                self.cast(&single, to)
            }
            _ if to == I1 => {
                let zero = self.constant(&value.ty, 0);
                self.compare(if from.is_float() { "ogt" } else { "sgt" }, value, &zero)
            }
            _ if from == I1 => convert(self, if to.is_float() { "uitofp" } else { "extui" }, value, 1.0),
            (false, false) => convert(
                self,
                if to.bits() > from.bits() { "extsi" } else { "trunci" },
                value,
                value.bound,
            ),
            (true, false) if value.bound >= exact_limit(to) => {
                let wide = self.cast(value, I64);
                self.cast(&wide, to)
            }
            (true, false) => convert(self, "fptosi", value, value.bound),
            (true, true) if to.bits() > from.bits() => convert(self, "extf", value, value.bound),
            (from_float, true) => {
                let value = self.within(value, largest.min(2f64.powi(40)));
                convert(
                    self,
                    if from_float { "truncf" } else { "sitofp" },
                    &value,
                    rounded(value.bound),
                )
            }
        }
    }

    /// `value` in a type that has arithmetic.
    pub(super) fn numeric(&mut self, value: &Value) -> Value {
        if value.ty.scalar != I1 && !is_fp8(value.ty.scalar) {
            return value.clone();
        }
        let scalar = self.any_scalar();
        self.cast(value, scalar)
    }

    pub(super) fn numeric_tensor(&mut self) -> Value {
        let value = self.tensor();
        self.numeric(&value)
    }

    /// Adds or subtracts without rounding.
    pub(super) fn sum(&mut self, name: &str, a: &Value, b: &Value) -> Value {
        if !a.ty.scalar.is_float() {
            return self.binary(&format!("{name}i"), a, b, a.bound + b.bound);
        }
        let half = exact_limit(a.ty.scalar) / 2.0;
        let a = self.within(a, half);
        let b = self.within(b, half);
        self.binary(&format!("{name}f"), &a, &b, a.bound + b.bound)
    }

    /// Multiplies without rounding.
    pub(super) fn product(&mut self, a: &Value, b: &Value) -> Value {
        if !a.ty.scalar.is_float() {
            return self.binary("muli", a, b, a.bound * b.bound);
        }
        let limit = exact_limit(a.ty.scalar);
        let b = self.within(b, limit.sqrt());
        let a = self.within(a, limit / b.bound.max(1.0));
        self.binary("mulf", &a, &b, a.bound * b.bound)
    }

    /// Some function of two values of one numeric type.
    pub(super) fn combine(&mut self, a: &Value, b: &Value) -> Value {
        let any = f64::INFINITY;
        let larger = a.bound.max(b.bound);
        match (self.random.u32(..10), a.ty.scalar.is_float()) {
            (0..3, _) => self.sum("add", a, b),
            (3..5, _) => self.sum("sub", a, b),
            (5..7, _) => self.product(a, b),
            (7, true) => {
                let name = self.pick(&["maxnumf", "minnumf", "maximumf", "minimumf"]);
                self.binary(name, a, b, larger)
            }
            (_, true) => {
                let name = self.pick(&["arith.negf", "math.absf", "math.floor", "math.ceil"]);
                let changed = self.op(a.ty.clone(), a.bound, format!("{name} {a} : {}", a.ty));
                self.sum("add", &changed, b)
            }
            (7, false) => {
                let name = self.pick(&["maxsi", "minsi", "maxui", "minui", "andi", "ori", "xori"]);
                self.binary(name, a, b, 2.0 * larger + 1.0)
            }
            (8, false) => {
                let name = self.pick(&["shli", "shrsi", "shrui"]);
                let amount = self.with_constant("andi", b, i64::from(a.ty.scalar.bits()) - 1, any);
                self.binary(name, a, &amount, any)
            }
            (_, false) => {
                let name = self.pick(&["divsi", "remsi", "divui", "remui"]);
                let small = self.with_constant("andi", b, 63, any);
                let divisor = self.with_constant("addi", &small, 1, any);
                self.binary(name, a, &divisor, if name.ends_with("si") { a.bound } else { any })
            }
        }
    }

    pub(super) fn any_comparison(&mut self, a: &Value, b: &Value) -> Value {
        let predicate = match a.ty.scalar.is_float() {
            true => self.pick(&["olt", "ole", "ogt", "oge", "oeq", "une", "one", "ult"]),
            false => self.pick(&["slt", "sle", "sgt", "sge", "eq", "ne", "ult", "uge"]),
        };
        self.compare(predicate, a, b)
    }

    /// A splat of a small number, or another value.
    fn second_operand(&mut self, ty: &Type) -> Value {
        if self.chance(75) {
            return self.operand(ty);
        }
        let small = self.random.i64(-4..=4);
        let scalar = if matches!(ty.scalar, F16 | BF16) {
            F32
        } else {
            ty.scalar
        };
        let number = self.number(scalar, small);
        let number = self.cast(&number, ty.scalar);
        self.broadcast(&number, &ty.shape)
    }

    pub(super) fn arithmetic_step(&mut self) {
        let a = self.take(|_| true).unwrap_or_else(|| self.tensor());
        let a = self.numeric(&a);
        let b = self.second_operand(&a.ty);
        let result = if self.chance(50) {
            self.combine(&a, &b)
        } else {
            self.combine(&b, &a)
        };
        self.offer(result);
    }

    pub(super) fn select_step(&mut self) {
        let a = self.numeric_tensor();
        let b = self.second_operand(&a.ty);
        let mut condition = if self.chance(15) {
            self.condition()
        } else {
            self.any_comparison(&a, &b)
        };
        if self.chance(25) {
            let other = self.operand(&condition.ty);
            let name = self.pick(&["andi", "ori", "xori"]);
            condition = self.binary(name, &condition, &other, 1.0);
        }
        let other = self.second_operand(&a.ty);
        let result = if self.chance(30) {
            condition
        } else {
            self.select(&condition, &a, &other)
        };
        self.offer(result);
    }

    pub(super) fn cast_step(&mut self) {
        let value = self.tensor();
        let scalar = self.any_storage();
        let result = self.cast(&value, scalar);
        self.offer(result);
    }

    /// Arithmetic on ranges, about which the compiler deduces contiguity and constancy, and may deduce too much.
    pub(super) fn index_expression(&mut self, shape: &[u32]) -> Value {
        let axis = self.index(shape.len());
        let any = f64::INFINITY;
        let start = self.pick(&[0, 0, 0, 1, 4, 16, -3, -16, -64]);
        let mut index = self.range_along(shape, axis, start);
        index = self.broadcast(&index, shape);
        for _ in 0..self.random.u32(1..=3) {
            let amount = self.pick(&[1, 2, 3, 4, 8, 16, 24, 32]);
            let other = if self.chance(25) {
                let axis = self.index(shape.len());
                let range = self.range_along(shape, axis, amount);
                self.broadcast(&range, shape)
            } else {
                let number = self.number(I32, amount);
                self.broadcast(&number, shape)
            };
            index = match self.pick(&[
                "addi", "subi", "muli", "divsi", "remsi", "divui", "remui", "andi", "ori", "xori", "maxsi", "minsi",
                "shift", "flip", "where",
            ]) {
                "shift" => {
                    let name = self.pick(&["shli", "shrsi", "shrui"]);
                    self.with_constant(name, &index, amount % 5, any)
                }
                "flip" => self.binary("subi", &other, &index, any),
                "where" => {
                    let condition = self.any_comparison(&index, &other);
                    self.select(&condition, &index, &other)
                }
                name => self.binary(name, &index, &other, any),
            };
        }
        index
    }

    pub(super) fn index_step(&mut self) {
        let shape = self.any_shape();
        let index = self.index_expression(&shape);
        self.offer(index);
    }
}
