//! The least and the most that a float can be, where it is made from integers and constants, as a random number is.

use super::{Builder, Float, Pure, Val, Width};

/// How many instructions back a value is followed.
const MOST_DEPTH: u32 = 6;

impl Builder {
    /// Both are finite, and the value is then no NaN.
    pub(crate) fn float_bounds(&self, val: Val) -> Option<[f64; 2]> {
        self.bounds_within(val, MOST_DEPTH)
    }

    pub(super) fn as_float(&self, val: Val) -> Option<f64> {
        let bits = self.as_constant(val)?;
        Some(match self.width(val) {
            Width::B64 => f64::from_bits(bits),
            _ => f32::from_bits(bits as u32).into(),
        })
    }

    fn bounds_within(&self, val: Val, depth: u32) -> Option<[f64; 2]> {
        if let Some(constant) = self.as_float(val) {
            return constant.is_finite().then_some([constant; 2]);
        }
        let (op, args) = self.definition(val)?;
        let depth = depth.checked_sub(1)?;
        let of = |at: usize| self.bounds_within(args[at], depth);
        let is_wide = self.width(val) == Width::B64;
        match op {
            Pure::F32ToF64 => of(0),
            Pure::IntToFloat { signed } if self.width(args[0]) == Width::B32 => {
                let most = self.maybe_ones(args[0]) as u32;
                let may_be_negative = signed && most > i32::MAX as u32;
                let bounds = if may_be_negative {
                    [i32::MIN.into(), i32::MAX.into()]
                } else {
                    [0.0, most.into()]
                };
                Some(bounds.map(|bound: f64| if is_wide { bound } else { (bound as f32).into() }))
            }
            Pure::Float(Float::Neg) => of(0).map(|[least, most]| [-most, -least]),
            Pure::Float(Float::Max) => of(0).zip(of(1)).map(|(a, b)| [a[0].max(b[0]), a[1].max(b[1])]),
            Pure::Float(Float::Add) => of_fma([of(0)?, [1.0; 2], of(1)?], is_wide),
            Pure::Float(Float::Sub) => of_fma([of(1)?, [-1.0; 2], of(0)?], is_wide),
            Pure::Float(Float::Mul) => of_fma([of(0)?, of(1)?, [0.0; 2]], is_wide),
            Pure::Float(Float::Fma) => of_fma([of(0)?, of(1)?, of(2)?], is_wide),
            _ => None,
        }
    }
}

/// Those of `a * b + c`. Its extremes are at the operands' own, and rounding keeps their order.
fn of_fma([a, b, c]: [[f64; 2]; 3], is_wide: bool) -> Option<[f64; 2]> {
    let mut bounds = [f64::INFINITY, f64::NEG_INFINITY];
    for corner in 0..8 {
        let (x, y, z) = (a[corner & 1], b[corner >> 1 & 1], c[corner >> 2]);
        let value = if is_wide {
            libm::fma(x, y, z)
        } else {
            libm::fmaf(x as f32, y as f32, z as f32).into()
        };
        bounds = [bounds[0].min(value), bounds[1].max(value)];
    }
    bounds.iter().all(|bound| bound.is_finite()).then_some(bounds)
}
