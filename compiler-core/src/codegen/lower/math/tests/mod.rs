//! Runs each expansion in a small evaluator, and compares it with what the op means.

mod atomics;
mod conversions;
mod evaluator;
mod functions;
mod integers;

use crate::ir::Scalar;

/// How many samples a sweep takes. `TILESCOPE_MATH_SAMPLES` asks for a longer run.
fn samples() -> usize {
    std::env::var("TILESCOPE_MATH_SAMPLES").map_or(4_000, |count| count.parse().expect("a number of samples"))
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.bits() % limit
    }

    /// Between -1 and 1.
    fn unit(&mut self) -> f64 {
        self.bits() as i64 as f64 / i64::MAX as f64
    }

    /// Of every length and both signs, and often near a power of two or a tie.
    fn integer(&mut self, scalar: Scalar) -> u64 {
        let width = scalar.bits().into();
        let [first, second] = [(); 2].map(|()| 1u64 << self.below(width));
        let magnitude = match self.below(3) {
            0 => (first | second).wrapping_add(self.below(3)).wrapping_sub(1),
            _ => (self.bits() & scalar.mask()) >> self.below(width),
        };
        (if self.below(3) == 0 {
            magnitude.wrapping_neg()
        } else {
            magnitude
        }) & scalar.mask()
    }

    /// From the whole range, but mostly from where functions change: near zero, one, whole numbers and quarter turns.
    fn float(&mut self, scalar: Scalar) -> u64 {
        const SPECIAL: [f64; 9] = [0.0, 0.5, 1.0, 2.0, 3.0, 1e-45, f32::MAX as f64, f64::INFINITY, f64::NAN];
        let sign = 1f64.copysign(self.unit());
        let tiny = self.unit() * libm::exp2(-(self.below(56) as f64));
        let value = match self.below(16) {
            0..4 => return self.bits() & scalar.mask(),
            4 => return self.integer(scalar),
            5 | 6 => sign * SPECIAL[self.below(9) as usize],
            7 => sign * (self.below(12) as f64 / 2.0 + tiny),
            8 => sign * (1.0 - tiny.abs()),
            9 => (self.unit() * libm::exp2(self.below(34) as f64)).round() * std::f64::consts::FRAC_PI_2,
            10 => self.unit() * 1100.0,
            11 => self.unit() * 180.0,
            12 | 13 => self.unit() * 1.5,
            _ => self.unit() * libm::exp2(self.below(12) as f64 - 6.0),
        };
        scalar.encode(value)
    }
}

/// Equal, or both NaN.
fn same(scalar: Scalar, a: u64, b: u64) -> bool {
    a == b || (a <= scalar.mask() && scalar.is_float() && scalar.decode(a).is_nan() && scalar.decode(b).is_nan())
}
