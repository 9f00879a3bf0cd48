//! Loops and branches.

use std::fmt;

use tilescope_core::Scalar::*;

use super::builder::{Builder, Type, Value, exact_limit, list};

fn types(values: &[Value]) -> String {
    list(values.iter().map(|value| &value.ty))
}

/// The bound that a carried value must keep to on every iteration.
fn carried_bound(ty: &Type) -> f64 {
    if ty.scalar.is_float() {
        (exact_limit(ty.scalar) / 2.0).min(100.0)
    } else {
        f64::INFINITY
    }
}

/// What a loop asks of the compiler. None of it may change the results.
#[derive(Clone, Copy)]
pub(super) struct LoopHints {
    pub(super) num_stages: Option<u32>,
    pub(super) warp_specialize: bool,
    pub(super) flatten: bool,
}

impl fmt::Display for LoopHints {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut attributes = Vec::from_iter(self.num_stages.map(|stages| format!("tt.num_stages = {stages} : i32")));
        attributes.extend(self.warp_specialize.then(|| "tt.warp_specialize".to_owned()));
        attributes.extend(self.flatten.then(|| "tt.flatten".to_owned()));
        if attributes.is_empty() {
            return Ok(());
        }
        write!(f, " {{{}}}", list(attributes))
    }
}

impl Builder {
    /// `specialize` is the chance of `tt.warp_specialize`, in percent.
    pub(super) fn loop_hints(&mut self, specialize: u32) -> LoopHints {
        LoopHints {
            num_stages: self.chance(20).then(|| self.random.u32(1..=4)),
            warp_specialize: self.chance(specialize),
            flatten: self.chance(10),
        }
    }

    /// A scalar that is the same in all threads, and may differ between programs and iterations.
    pub(super) fn condition(&mut self) -> Value {
        let value = match self.counters.last().cloned() {
            Some(counter) if self.chance(50) => counter,
            _ => self
                .take(|ty| ty.shape.is_empty())
                .unwrap_or_else(|| self.number(I32, 1)),
        };
        let value = self.cast(&value, I32);
        let threshold = self.random.i64(0..3);
        let threshold = self.number(I32, threshold);
        self.any_comparison(&value, &threshold)
    }

    /// Writes a region whose values go out of scope at its end. `body` returns what it yields.
    fn region(&mut self, body: impl FnOnce(&mut Self) -> Vec<Value>) -> Vec<Value> {
        let outer = self.pool.len();
        self.depth += 1;
        let yielded = body(self);
        self.store_unused(outer);
        if !yielded.is_empty() {
            self.line(format!("scf.yield {} : {}", list(&yielded), types(&yielded)));
        }
        self.depth -= 1;
        yielded
    }

    fn like(&mut self, values: &[Value]) -> Vec<Value> {
        values
            .iter()
            .map(|value| self.fresh(value.ty.clone(), value.bound))
            .collect()
    }

    /// An `scf.for` of `trips` trips. The bounds of the `initial` values must hold on every trip. `body` gets the
    /// induction variable and the carried values.
    pub(super) fn for_loop(
        &mut self,
        range: [i64; 3],
        initial: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let hints = self.loop_hints(12);
        self.hinted_loop(range, initial, hints, body)
    }

    pub(super) fn hinted_loop(
        &mut self,
        [start, step, trips]: [i64; 3],
        initial: &[Value],
        hints: LoopHints,
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let last = start + (trips - 1) * step;
        let end = if self.chance(70) {
            last + step
        } else {
            last + self.random.i64(1..=step)
        };
        // A pipeline that looks ahead must not let the induction variable overflow, nor take it to be unsigned.
        // With the last origin, the step past the end may itself overflow.
        let top = i64::from(i32::MAX);
        let origins = [
            (12, 0),
            (2, -step - 3),
            (1, top - last.max(start) - step),
            (2, top - end.max(start)),
        ];
        let origin = self.weighted(&origins);
        let index_type = if self.chance(12) { I64 } else { I32 };
        let [lower, upper, stride] = [origin + start, origin + end, step].map(|value| self.number(index_type, value));
        let counter = self.fresh(lower.ty.clone(), f64::INFINITY);
        let carried = self.like(initial);
        let results = self.like(initial);
        let pairs = list(
            carried
                .iter()
                .zip(initial)
                .map(|(carried, initial)| format!("{carried} = {initial}")),
        );
        let header = format!("scf.for {counter} = {lower} to {upper} step {stride}");
        self.line(if initial.is_empty() {
            format!("{header} : {} {{", lower.ty)
        } else {
            format!(
                "{} = {header} iter_args({pairs}) -> ({}) : {} {{",
                list(&results),
                types(initial),
                lower.ty
            )
        });
        self.region(|builder| {
            let counter = if origin == 0 {
                counter
            } else {
                builder.with_constant("subi", &counter, origin, f64::INFINITY)
            };
            let counter = Value {
                bound: last.max(start) as f64,
                ..builder.cast(&counter, I32)
            };
            body(builder, counter, &carried)
        });
        self.line(format!("}}{hints}"));
        results
    }

    /// One to three values to carry round a loop or out of a branch.
    fn carried_values(&mut self) -> Vec<Value> {
        let one = |builder: &mut Self| {
            let value = builder.take(|_| true).unwrap_or_else(|| builder.tensor());
            let value = builder.numeric(&value);
            let bound = carried_bound(&value.ty).min(exact_limit(value.ty.scalar));
            let value = if builder.chance(20) {
                builder.constant(&value.ty, 0)
            } else {
                builder.within(&value, bound)
            };
            Value { bound, ..value }
        };
        (0..self.weighted(&[(3, 1), (2, 2), (1, 3)]))
            .map(|_| one(self))
            .collect()
    }

    /// Takes a few steps, and returns new values for `carried`.
    fn update(&mut self, carried: &[Value]) -> Vec<Value> {
        self.pool.extend(carried.iter().map(|value| (value.clone(), true)));
        for _ in 0..self.random.u32(..3) {
            self.step();
        }
        let next = |builder: &mut Self, value: &Value| {
            // Values that trade places catch a back end that copies them one at a time.
            let alike: Vec<_> = carried.iter().filter(|other| other.ty == value.ty).collect();
            let base = builder.pick(&alike);
            let other = builder.chance(85).then(|| builder.operand(&value.ty));
            let next = other.map_or(base.clone(), |other| builder.combine(base, &other));
            builder.within(&next, value.bound)
        };
        carried.iter().map(|value| next(self, value)).collect()
    }

    fn counted_update(&mut self, counter: Value, carried: &[Value]) -> Vec<Value> {
        self.counters.push(counter);
        let outer = self.pool.len();
        let next = self.update(carried);
        self.store_unused(outer);
        self.counters.pop();
        next
    }

    pub(super) fn for_step(&mut self) {
        let range = [
            self.pick(&[0, 0, 1]),
            self.pick(&[1, 1, 2]),
            self.pick(&[0, 1, 2, 3, 3, 4]),
        ];
        let initial = self.carried_values();
        for result in self.for_loop(range, &initial, Self::counted_update) {
            self.offer(result);
        }
    }

    pub(super) fn while_step(&mut self) {
        let trips = self.random.i64(0..4);
        let limit = self.number(I32, trips);
        let zero = self.number(I32, 0);
        let initial = [
            vec![Value {
                bound: trips as f64,
                ..zero
            }],
            self.carried_values(),
        ]
        .concat();
        let before = self.like(&initial);
        let after = self.like(&initial);
        let results = self.like(&initial);
        let pairs = list(
            before
                .iter()
                .zip(&initial)
                .map(|(before, initial)| format!("{before} = {initial}")),
        );
        self.line(format!(
            "{} = scf.while ({pairs}) : ({1}) -> ({1}) {{",
            list(&results),
            types(&initial)
        ));
        self.depth += 1;
        let more = self.compare("slt", &before[0], &limit);
        self.line(format!("scf.condition({more}) {} : {}", list(&before), types(&before)));
        self.depth -= 1;
        self.line("} do {");
        self.region(|builder| {
            builder.line(format!(
                "^bb0({}):",
                list(after.iter().map(|value| format!("{value}: {}", value.ty)))
            ));
            let count = builder.with_constant("addi", &after[0], 1, trips as f64);
            [vec![count], builder.counted_update(after[0].clone(), &after[1..])].concat()
        });
        self.line("}");
        results.into_iter().skip(1).for_each(|result| self.offer(result));
    }

    pub(super) fn if_step(&mut self) {
        let condition = self.condition();
        if self.chance(25) {
            self.line(format!("scf.if {condition} {{"));
            self.region(|builder| {
                builder.step();
                Vec::new()
            });
            return self.line("}");
        }
        let values = self.carried_values();
        let then = |builder: &mut Self| builder.update(&values);
        let otherwise = |builder: &mut Self| {
            if builder.chance(50) {
                builder.update(&values)
            } else {
                values.clone()
            }
        };
        for result in self.if_else(&condition, &values, then, otherwise) {
            self.offer(result);
        }
    }

    /// An `scf.if` whose results have the types and bounds of `like`.
    pub(super) fn if_else(
        &mut self,
        condition: &Value,
        like: &[Value],
        then: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        let results = self.like(like);
        self.line(format!(
            "{} = scf.if {condition} -> ({}) {{",
            list(&results),
            types(&results)
        ));
        self.region(then);
        self.line("} else {");
        self.region(otherwise);
        self.line("}");
        results
    }
}
