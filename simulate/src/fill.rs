//! A buffer's first contents. Random ones depend on the buffer's name and the element's index alone, and use no
//! platform's math library, so they are the same bit for bit on every device and in every release.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::thread;

use tilescope_core::Scalar;
use tilescope_protocol::{DType, Init, Number};

use crate::bind::number_bits;
use crate::memory::stored_as;

const FEWEST_FOR_A_THREAD: usize = 1 << 18;

/// Fills `bytes`, which are zero. An error completes the sentence "buffer `x` ...".
pub(crate) fn fill(bytes: &mut [u8], name: &str, dtype: DType, init: &Init) -> Result<(), String> {
    let scalar = if dtype == DType::I1 {
        Scalar::I1
    } else {
        stored_as(dtype)
    };
    let seed = name.bytes().fold(0, |seed, byte| mix(seed, byte.into()));
    let random = |index| mix(seed, index);
    match *init {
        Init::Zeros | Init::File(_) => {}
        Init::Fill(value) => {
            let bits = number_bits(value, scalar).map_err(|problem| format!("cannot be filled: {problem}"))?;
            write(bytes, dtype, |_| bits);
        }
        Init::Normal => {
            let normal = Normal::new();
            write(bytes, dtype, |index| scalar.encode(normal.sample(random(index))));
        }
        Init::Ramp([first, step]) if dtype.is_float() => {
            write(bytes, dtype, |index| {
                scalar.encode(first.to_f64() + step.to_f64() * index as f64)
            });
        }
        Init::Ramp([first, step]) => {
            let (first, step) = first
                .to_integer()
                .zip(step.to_integer())
                .ok_or("needs a ramp of whole numbers")?;
            let steps = (bytes.len() / dtype.size()).saturating_sub(1) as i128;
            for value in [first, first + step * steps] {
                number_bits(Number::Int(value), scalar).map_err(|problem| format!("has too long a ramp: {problem}"))?;
            }
            write(bytes, dtype, |index| (first + step * i128::from(index)) as u64);
        }
        Init::Range([low, high]) if dtype.is_float() => {
            let range = FloatRange::new(scalar, low.to_f64(), high.to_f64()).ok_or_else(|| empty(dtype, low, high))?;
            write(bytes, dtype, |index| range.sample(random(index)));
        }
        Init::Range([low, high]) => {
            let ends = low.to_integer().zip(high.to_integer());
            let (start, end) = ends
                .filter(|(start, end)| start < end)
                .ok_or_else(|| empty(dtype, low, high))?;
            for value in [start, end - 1] {
                number_bits(Number::Int(value), scalar)
                    .map_err(|problem| format!("has too wide a range: {problem}"))?;
            }
            let count = ((end - start) as u128).min(1 << 64);
            write(bytes, dtype, |index| {
                (start + ((u128::from(random(index)) * count) >> 64) as i128) as u64
            });
        }
    }
    Ok(())
}

fn empty(dtype: DType, low: Number, high: Number) -> String {
    let ends = if dtype.is_float() { "finite" } else { "whole" };
    format!("has the range [{low}, {high}], which needs {ends} ends and an {dtype} from the first up to the second")
}

fn write(bytes: &mut [u8], dtype: DType, element: impl Fn(u64) -> u64 + Sync) {
    fn sized<const N: usize>(bytes: &mut [u8], first: usize, element: impl Fn(u64) -> u64) {
        for (place, index) in bytes.as_chunks_mut::<N>().0.iter_mut().zip(first as u64..) {
            place.copy_from_slice(&element(index).to_le_bytes()[..N]);
        }
    }
    let part = |bytes: &mut [u8], first: usize| match dtype.size() {
        1 => sized::<1>(bytes, first, &element),
        2 => sized::<2>(bytes, first, &element),
        4 => sized::<4>(bytes, first, &element),
        _ => sized::<8>(bytes, first, &element),
    };
    // A GPU stands idle while its job's buffers are filled. In a browser there is one core, and so no other thread.
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let share = (bytes.len() / dtype.size()).div_ceil(cores).max(FEWEST_FOR_A_THREAD);
    thread::scope(|scope| {
        let mut shares = bytes.chunks_mut(share * dtype.size()).enumerate();
        let own = shares.next();
        shares.for_each(|(at, bytes)| drop(scope.spawn(move || part(bytes, at * share))));
        own.into_iter().for_each(|(_, bytes)| part(bytes, 0));
    });
}

/// The output at `index` of the SplitMix64 generator that starts from `seed`.
fn mix(seed: u64, index: u64) -> u64 {
    let mut z = seed.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ (z >> 31)
}

/// A number in [0, 1) from the top bits of `random`.
fn unit(random: u64) -> f64 {
    (random >> 11) as i64 as f64 / (1u64 << 53) as f64
}

/// The standard normal distribution, by straight lines between its quantiles: one look-up a sample, where the exact
/// methods take a logarithm. The tails end at about four standard deviations.
struct Normal {
    quantiles: Vec<f64>,
}

impl Normal {
    const BITS: u32 = 12;

    fn new() -> Self {
        let steps = 1 << Self::BITS;
        let mut quantiles = vec![0.0; steps + 1];
        let mut x = 0.0;
        for step in steps / 2 + 1..=steps {
            // The last quantile is infinite, so a finite one from within the last step stands for it.
            let tail = ((steps - step) as f64).max(0.125) / steps as f64;
            for _ in 0..8 {
                // Newton's method, from the quantile before.
                x += (libm::erfc(x * FRAC_1_SQRT_2) / 2.0 - tail) * TAU.sqrt() * libm::exp(x * x / 2.0);
            }
            (quantiles[steps - step], quantiles[step]) = (-x, x);
        }
        Self { quantiles }
    }

    fn sample(&self, random: u64) -> f64 {
        let step = (random >> (64 - Self::BITS)) as usize;
        let below = self.quantiles[step];
        let above = self.quantiles[step + 1];
        below + (above - below) * unit(random << Self::BITS)
    }
}

/// Uniform floats in a half-open range.
struct FloatRange {
    scalar: Scalar,
    low: f64,
    high: f64,
    /// A value that is in the range even after rounding.
    inside: u64,
}

impl FloatRange {
    fn new(scalar: Scalar, low: f64, high: f64) -> Option<Self> {
        let nearest = [low, low.midpoint(high)].map(|value| scalar.encode(value));
        let inside = nearest
            .into_iter()
            .find(|&bits| (low..high).contains(&scalar.decode(bits)))?;
        (high - low).is_finite().then_some(Self {
            scalar,
            low,
            high,
            inside,
        })
    }

    fn sample(&self, random: u64) -> u64 {
        let bits = self.scalar.encode(self.low + (self.high - self.low) * unit(random));
        // Rounding to a narrow type can land on the excluded end, or outside.
        if (self.low..self.high).contains(&self.scalar.decode(bits)) {
            bits
        } else {
            self.inside
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Buffer;

    fn values(name: &str, dtype: DType, init: Init) -> Result<Vec<f64>, String> {
        let mut bytes = vec![0; 100_000 * dtype.size()];
        fill(&mut bytes, name, dtype, &init)?;
        let buffer = Buffer {
            name,
            dtype,
            bytes: &bytes,
        };
        Ok((0..buffer.len())
            .map(|index| stored_as(dtype).decode(buffer.bits(index)))
            .collect())
    }

    fn ends(values: &[f64]) -> (f64, f64) {
        (
            values.iter().copied().fold(f64::MAX, f64::min),
            values.iter().copied().fold(f64::MIN, f64::max),
        )
    }

    #[test]
    fn normal_has_the_normal_moments() {
        let values = values("x", DType::F32, Init::Normal).unwrap();
        let moment = |power| values.iter().map(|value| value.powi(power)).sum::<f64>() / values.len() as f64;
        assert!(moment(1).abs() < 0.01 && (moment(2) - 1.0).abs() < 0.02 && (moment(4) - 3.0).abs() < 0.1);
    }

    #[test]
    fn a_name_always_gives_the_same_values_and_another_name_others() {
        let first = |name| values(name, DType::F64, Init::Normal).unwrap()[0];
        assert_eq!(first("x"), -0.5924667121661439, "saved launches count on these values");
        assert_ne!(first("x"), first("y"));
    }

    #[test]
    fn an_element_depends_on_its_index_alone_however_the_work_is_shared() {
        let mut bytes = vec![0; 4 * (2 * FEWEST_FOR_A_THREAD + 3)];
        write(&mut bytes, DType::I32, |index| index);
        assert!(
            bytes
                .as_chunks()
                .0
                .iter()
                .zip(0..)
                .all(|(&element, index)| u32::from_le_bytes(element) == index)
        );
    }

    #[test]
    fn a_ramp_must_fit_its_type() {
        let ramp = Init::Ramp([Number::Int(5), Number::Int(3)]);
        assert_eq!(values("k", DType::I32, ramp.clone()).unwrap()[..3], [5.0, 8.0, 11.0]);
        assert!(
            values("k", DType::I16, ramp)
                .unwrap_err()
                .contains("has too long a ramp")
        );
    }

    #[test]
    fn ranges_exclude_their_upper_end() {
        let range = |low, high| Init::Range([Number::Int(low), Number::Int(high)]);
        assert_eq!(ends(&values("k", DType::I8, range(-8, 8)).unwrap()), (-8.0, 7.0));
        assert_eq!(ends(&values("k", DType::F8E4M3Fn, range(1, 2)).unwrap()), (1.0, 1.875));
        assert!(values("k", DType::I8, range(0, 256)).is_ok());
        assert!(
            values("k", DType::I8, range(0, 257))
                .unwrap_err()
                .contains("256 does not fit in i8")
        );
        assert!(
            values("k", DType::F32, range(3, 3))
                .unwrap_err()
                .contains("has the range [3, 3]")
        );
    }
}
