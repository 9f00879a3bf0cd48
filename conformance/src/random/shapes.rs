//! Ops that move elements between threads: changes of shape, reductions and scans.

use tilescope_core::Scalar::*;

use super::builder::{Builder, MAX_ELEMENTS, Type, Value, exact_limit, list};

/// Writes a combining region's body, from the left operands and the right ones, and returns its results.
type Combiner<'c> = &'c dyn Fn(&mut Builder, &[Value], &[Value]) -> Vec<Value>;

/// The larger value and, of equal values, the earlier position.
fn arg_max(builder: &mut Builder, left: &[Value], right: &[Value]) -> Vec<Value> {
    let [greater, equal] = if left[0].ty.scalar.is_float() {
        ["ogt", "oeq"]
    } else {
        ["sgt", "eq"]
    };
    let greater = builder.compare(greater, &left[0], &right[0]);
    let equal = builder.compare(equal, &left[0], &right[0]);
    let earlier = builder.compare("slt", &left[1], &right[1]);
    let tie = builder.binary("andi", &equal, &earlier, 1.0);
    let keep_left = builder.binary("ori", &greater, &tie, 1.0);
    left.iter()
        .zip(right)
        .map(|(left, right)| builder.select(&keep_left, left, right))
        .collect()
}

/// Composes the integer maps `x -> a * x + b`, which is associative but does not commute.
fn compose(builder: &mut Builder, left: &[Value], right: &[Value]) -> Vec<Value> {
    let scaled = builder.product(&left[1], &right[0]);
    vec![
        builder.product(&left[0], &right[0]),
        builder.sum("add", &scaled, &right[1]),
    ]
}

impl Builder {
    fn moved(&mut self, value: &Value, shape: &[u32], text: String) -> Value {
        let ty = value.ty.shaped(shape);
        self.op(ty.clone(), value.bound, format!("{text} : {} -> {ty}", value.ty))
    }

    /// A broadcast or a splat.
    pub(super) fn broadcast(&mut self, value: &Value, shape: &[u32]) -> Value {
        let name = if value.ty.shape.is_empty() {
            "splat"
        } else {
            "broadcast"
        };
        if value.ty.shape == shape {
            value.clone()
        } else {
            self.moved(value, shape, format!("tt.{name} {value}"))
        }
    }

    pub(super) fn reshape(&mut self, value: &Value, shape: &[u32]) -> Value {
        if value.ty.shape == shape {
            value.clone()
        } else {
            self.moved(value, shape, format!("tt.reshape {value}"))
        }
    }

    pub(super) fn expand(&mut self, value: &Value, axis: usize) -> Value {
        let mut shape = value.ty.shape.clone();
        shape.insert(axis, 1);
        match shape.len() {
            1 => self.broadcast(value, &shape),
            _ => self.moved(value, &shape, format!("tt.expand_dims {value} {{axis = {axis} : i32}}")),
        }
    }

    pub(super) fn transpose(&mut self, value: &Value, order: &[usize]) -> Value {
        let shape: Vec<_> = order.iter().map(|&axis| value.ty.shape[axis]).collect();
        self.moved(
            value,
            &shape,
            format!("tt.trans {value} {{order = array<i32: {}>}}", list(order)),
        )
    }

    pub(super) fn range(&mut self, size: u32, start: i64) -> Value {
        let ty = Type::new(&[size], I32);
        let end = start + i64::from(size);
        let text = format!("tt.make_range {{end = {end} : i32, start = {start} : i32}} : {ty}");
        self.op(ty, start.abs().max(end) as f64, text)
    }

    /// Gives a vector `rank` dimensions, of which it runs along `axis`.
    pub(super) fn along(&mut self, vector: &Value, rank: usize, axis: usize) -> Value {
        (0..rank)
            .filter(|&other| other != axis)
            .fold(vector.clone(), |value, other| self.expand(&value, other))
    }

    pub(super) fn range_along(&mut self, shape: &[u32], axis: usize, start: i64) -> Value {
        let range = self.range(shape[axis], start);
        self.along(&range, shape.len(), axis)
    }

    /// A reduction, or a scan if it has a direction.
    fn fold(
        &mut self,
        inputs: &[Value],
        axis: usize,
        reverse: Option<bool>,
        bound: f64,
        combiner: Combiner,
    ) -> Vec<Value> {
        let mut shape = inputs[0].ty.shape.clone();
        let (name, direction) = match reverse {
            Some(reverse) => ("scan", format!(", reverse = {reverse}")),
            None => {
                shape.remove(axis);
                ("reduce", String::new())
            }
        };
        let results: Vec<_> = inputs
            .iter()
            .map(|input| self.fresh(input.ty.shaped(&shape), bound.max(input.bound)))
            .collect();
        let scalars: Vec<_> = inputs
            .iter()
            .chain(inputs)
            .map(|input| self.fresh(input.ty.shaped(&[]), 0.0))
            .collect();
        let types = |values: &[Value]| list(values.iter().map(|value| &value.ty));
        self.line(format!(
            "{} = \"tt.{name}\"({}) <{{axis = {axis} : i32{direction}}}> ({{",
            list(&results),
            list(inputs)
        ));
        self.depth += 1;
        self.line(format!(
            "^bb0({}):",
            list(scalars.iter().map(|scalar| format!("{scalar}: {}", scalar.ty)))
        ));
        let (left, right) = scalars.split_at(inputs.len());
        let combined = combiner(self, left, right);
        self.line(format!("tt.{name}.return {} : {}", list(&combined), types(&combined)));
        self.depth -= 1;
        self.line(format!("}}) : ({}) -> ({})", types(inputs), types(&results)));
        results
    }

    /// Folds with the `arith` op of this name.
    pub(super) fn fold_with(&mut self, name: &str, value: &Value, axis: usize, reverse: Option<bool>) -> Value {
        let count = f64::from(value.ty.shape[axis]);
        let value = if name == "addf" {
            self.within(value, exact_limit(value.ty.scalar) / count)
        } else {
            value.clone()
        };
        let bound = match name {
            "addf" | "addi" => value.bound * count,
            "muli" | "xori" | "andi" | "ori" => f64::INFINITY,
            _ => value.bound,
        };
        let combiner: Combiner = &|builder, left, right| vec![builder.binary(name, &left[0], &right[0], 0.0)];
        self.fold(&[value], axis, reverse, bound, combiner).remove(0)
    }

    pub(super) fn any_fold(&mut self, value: &Value, axis: usize, reverse: Option<bool>) -> Value {
        let scalar = value.ty.scalar;
        let name = match scalar {
            I1 => self.pick(&["ori", "andi", "xori"]),
            _ if !scalar.is_float() => {
                self.pick(&["addi", "addi", "addi", "maxsi", "minsi", "maxui", "xori", "ori", "muli"])
            }
            _ if f64::from(value.ty.shape[axis]) > exact_limit(scalar) => "maxnumf",
            _ => self.pick(&["addf", "addf", "addf", "maxnumf", "minnumf", "maximumf"]),
        };
        self.fold_with(name, value, axis, reverse)
    }

    fn fold_step(&mut self, reverse: Option<bool>) {
        let value = self.tensor();
        let value = if value.ty.scalar == I1 && self.chance(60) {
            value
        } else {
            self.numeric(&value)
        };
        let shape = value.ty.shape.clone();
        let axis = self.index(value.ty.shape.len());
        let results = match self.random.u32(..10) {
            0 | 1 if value.ty.scalar != I1 => {
                let positions = self.range_along(&shape, axis, 0);
                let positions = self.broadcast(&positions, &shape);
                self.fold(&[value, positions], axis, reverse, 0.0, &arg_max)
            }
            2 | 3 if reverse.is_some() => {
                let terms = self.cast(&value, I32);
                let factors = self.operand(&terms.ty);
                let odd = self.with_constant("ori", &factors, 1, f64::INFINITY);
                self.fold(&[odd, terms], axis, reverse, f64::INFINITY, &compose)
            }
            // As in a softmax: the result goes back to every element that it came from.
            4..7 if reverse.is_none() && value.ty.scalar != I1 => {
                let reduced = self.any_fold(&value, axis, None);
                let expanded = self.expand(&reduced, axis);
                let spread = self.broadcast(&expanded, &shape);
                vec![self.combine(&value, &spread)]
            }
            _ => vec![self.any_fold(&value, axis, reverse)],
        };
        results.into_iter().for_each(|result| self.offer(result));
    }

    pub(super) fn reduce_step(&mut self) {
        self.fold_step(None);
    }

    pub(super) fn scan_step(&mut self) {
        let reverse = self.chance(30);
        self.fold_step(Some(reverse));
    }

    pub(super) fn transpose_step(&mut self) {
        let value = self.tensor();
        let mut order: Vec<_> = (0..value.ty.shape.len()).collect();
        self.random.shuffle(&mut order);
        if order.is_sorted() {
            order.reverse();
        }
        let result = self.transpose(&value, &order);
        self.offer(result);
    }

    pub(super) fn reshape_step(&mut self) {
        let value = self.tensor();
        let shape = self.shape_of(value.ty.elements());
        let result = self.reshape(&value, &shape);
        self.offer(result);
    }

    pub(super) fn broadcast_step(&mut self) {
        let mut value = self.take(|_| true).unwrap_or_else(|| self.tensor());
        if !value.ty.shape.contains(&1) && value.ty.shape.len() < 4 {
            let axis = self.index(value.ty.shape.len() + 1);
            value = self.expand(&value, axis);
        }
        let mut shape = value.ty.shape.clone();
        for axis in (0..shape.len()).filter(|&axis| value.ty.shape[axis] == 1) {
            let room = (self.tile_elements / shape.iter().product::<u32>()).max(1);
            shape[axis] = 1 << self.random.u32(..=room.ilog2());
        }
        let result = self.broadcast(&value, &shape);
        self.offer(result);
    }

    pub(super) fn join_or_split_step(&mut self) {
        let value = self.tensor();
        let elements = value.ty.elements();
        if elements == 1 || elements < MAX_ELEMENTS && value.ty.shape.len() < 4 && self.chance(50) {
            let other = self.operand(&value.ty);
            let joined = self.moved(
                &value,
                &[&value.ty.shape[..], &[2]].concat(),
                format!("tt.join {value}, {other}"),
            );
            return self.offer(Value {
                bound: value.bound.max(other.bound),
                ..joined
            });
        }
        let shape = match value.ty.shape.split_last() {
            Some((2, rest @ [_, ..])) => rest.to_vec(),
            _ => self.shape_of(elements / 2),
        };
        let pairs = self.reshape(&value, &[&shape[..], &[2]].concat());
        let halves = [(); 2].map(|()| self.fresh(value.ty.shaped(&shape), value.bound));
        self.line(format!(
            "{} = tt.split {pairs} : {} -> {}",
            list(&halves),
            pairs.ty,
            halves[0].ty
        ));
        halves.into_iter().for_each(|half| self.offer(half));
    }

    /// `tt.cat` may order its elements in any way, so they are then reduced.
    pub(super) fn concatenate_step(&mut self) {
        let ty = Type::new(&[1 << self.random.u32(..10)], self.any_scalar());
        let a = self.operand(&ty);
        let b = self.operand(&ty);
        let both = self.moved(&a, &[2 * ty.elements()], format!("tt.cat {a}, {b}"));
        let result = self.any_fold(
            &Value {
                bound: a.bound.max(b.bound),
                ..both
            },
            0,
            None,
        );
        self.offer(result);
    }

    /// Data-dependent indices below `size`, which is a power of two.
    pub(super) fn indices(&mut self, shape: &[u32], size: u32) -> Value {
        let any = if self.chance(50) {
            self.index_expression(shape)
        } else {
            self.operand(&Type::new(shape, I32))
        };
        self.with_constant("andi", &any, i64::from(size) - 1, size.into())
    }

    pub(super) fn gather_step(&mut self) {
        let value = self.numeric_tensor();
        let mut shape = value.ty.shape.clone();
        let axis = self.index(value.ty.shape.len());
        shape[axis] = 1
            << self
                .random
                .u32(..=shape[axis].ilog2() + u32::from(value.ty.elements() < MAX_ELEMENTS));
        let indices = self.indices(&shape, value.ty.shape[axis]);
        let ty = value.ty.shaped(&shape);
        let text = format!(
            "tt.gather {value}[{indices}] {{axis = {axis} : i32}} : ({}, {}) -> {ty}",
            value.ty, indices.ty
        );
        let result = self.op(ty, value.bound, text);
        self.offer(result);
    }

    pub(super) fn histogram_step(&mut self) {
        let count = self.any_shape().iter().product();
        let bins = 1 << self.random.u32(1..8);
        let samples = self.indices(&[count], bins);
        let histogram = self.moved(&samples, &[bins], format!("tt.histogram {samples}"));
        self.offer(Value {
            bound: count.into(),
            ..histogram
        });
    }
}
