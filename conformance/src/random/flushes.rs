//! What a persistent kernel does in its one flattened loop: every few trips it stores the sum, and starts another.

use tilescope_core::Scalar::*;

use super::builder::{Builder, Value};

impl Builder {
    /// Stores `sum` on some trips, and gives the value with which the next trip starts.
    pub(super) fn flush_and_reset(&mut self, sum: &Value, trip: &Value) -> Value {
        let trips_per_tile = self.random.i64(2..=3);
        let period = self.number(I32, trips_per_tile);
        let step = self.binary("remsi", trip, &period, trips_per_tile as f64);
        let last_step = self.constant(&step.ty, trips_per_tile - 1);
        let is_last = self.compare("eq", &step, &last_step);
        let first_value = if self.chance(80) { 0 } else { 1 };
        let restart = self.constant(&sum.ty, first_value);
        // Triton hoists the reset out of the branch, as a select, unless other work is in its way.
        let is_select = self.chance(60);
        let flush = |builder: &mut Self| {
            builder.store_on_trip(sum, trip);
            vec![if is_select { sum.clone() } else { restart.clone() }]
        };
        let merged = self
            .if_else(&is_last, std::slice::from_ref(sum), flush, |_| vec![sum.clone()])
            .remove(0);
        if is_select {
            self.select(&is_last, &restart, sum)
        } else {
            merged
        }
    }

    /// Stores `value`, perhaps in another type, to a place of this trip's own.
    pub(super) fn store_on_trip(&mut self, value: &Value, trip: &Value) {
        let scalar = if self.chance(60) {
            value.ty.scalar
        } else {
            self.any_scalar()
        };
        let value = self.cast(value, scalar);
        self.counters.push(trip.clone());
        self.store(&value);
        self.counters.pop();
    }

    /// The magnitude of a float, taken by integer arithmetic on its bits. Any other `value` stays as it is.
    pub(super) fn without_sign_bit(&mut self, value: &Value) -> Value {
        if value.ty.scalar != F32 {
            return value.clone();
        }
        let words = value.ty.of(I32);
        let bits = self.op(
            words.clone(),
            f64::INFINITY,
            format!("tt.bitcast {value} : {} -> {words}", value.ty),
        );
        let cleared = self.with_constant("andi", &bits, i32::MAX.into(), f64::INFINITY);
        self.op(
            value.ty.clone(),
            value.bound,
            format!("tt.bitcast {cleared} : {words} -> {}", value.ty),
        )
    }
}
