//! Whether two runs of a case agree.

use tilescope_core::Scalar;

use crate::{Buffer, Case, Failure, Tolerance};

/// An element that either run changed.
struct Pair {
    index: usize,
    got: u64,
    want: u64,
}

fn signed(scalar: Scalar, bits: u64) -> i64 {
    let spare = 64 - 8 * scalar.bytes();
    (bits << spare) as i64 >> spare
}

impl Pair {
    fn differs(&self, scalar: Scalar) -> bool {
        if !scalar.is_float() {
            return self.got != self.want;
        }
        let (got, want) = (scalar.decode(self.got), scalar.decode(self.want));
        got != want && !(got.is_nan() && want.is_nan())
    }

    fn distance(&self, scalar: Scalar) -> f64 {
        if !scalar.is_float() {
            return signed(scalar, self.got).abs_diff(signed(scalar, self.want)) as f64;
        }
        let distance = (scalar.decode(self.got) - scalar.decode(self.want)).abs();
        if distance.is_nan() { f64::INFINITY } else { distance }
    }
}

/// The relative L2 error over the type's tolerance, as `bench/vs_triton.py` defines it. Under 1 passes.
fn error_over_tolerance(scalar: Scalar, changed: &[Pair], coarse: f64) -> f64 {
    let distances = changed.iter().filter(|pair| pair.differs(scalar)).map(|pair| pair.distance(scalar));
    let tolerance: f64 = match scalar {
        Scalar::F64 => 1e-9,
        Scalar::F32 => 1e-4,
        Scalar::F16 => 3e-3,
        Scalar::BF16 => 1e-2,
        _ if scalar.is_float() => 3e-2,
        // An integer rounded from a float may land one off, rarely.
        _ if distances.clone().any(|distance| distance > 1.0) => return f64::INFINITY,
        _ => return distances.count() as f64 / changed.len() as f64 / 2e-3,
    };
    let wanted = changed.iter().map(|pair| scalar.decode(pair.want)).filter(|value| value.is_finite());
    let error = distances.fold(0.0, f64::hypot) / wanted.fold(0.0, f64::hypot);
    if error.is_nan() { f64::INFINITY } else { error / tolerance.max(coarse) }
}

impl Case {
    /// Compares the buffers after two runs.
    pub fn compare(&self, got: &[Vec<u8>], want: &[Vec<u8>]) -> Result<(), Failure> {
        let runs = got.iter().zip(want);
        self.buffers.iter().zip(runs).try_for_each(|(buffer, (got, want))| self.compare_buffer(buffer, got, want))
    }

    fn compare_buffer(&self, buffer: &Buffer, got: &[u8], want: &[u8]) -> Result<(), Failure> {
        if got == want {
            return Ok(());
        }
        let scalar = buffer.scalar;
        let elements = buffer.elements(&buffer.bytes).zip(buffer.elements(got).zip(buffer.elements(want))).enumerate();
        let changed: Vec<_> = elements
            .filter(|&(_, (before, after))| after != (before, before))
            .map(|(index, (_, (got, want)))| Pair { index, got, want })
            .collect();
        let differing = || changed.iter().filter(|pair| pair.differs(scalar));
        let Some(worst) = differing().rev().max_by(|a, b| a.distance(scalar).total_cmp(&b.distance(scalar))) else {
            return Ok(());
        };
        let extent = match self.tolerance {
            Tolerance::Exact => format!("{} of {} written elements differ", differing().count(), changed.len()),
            Tolerance::Rounding => {
                // A kernel that rounds to 16 bits or tf32 on the way cannot be compared at f32 precision.
                let rounds = ["truncf", "tf32", "f8E"].iter().any(|word| self.source.contains(word));
                match error_over_tolerance(scalar, &changed, if rounds { 5e-3 } else { 0.0 }) {
                    ..1.0 => return Ok(()),
                    error => format!("{error:.3e} times the tolerance"),
                }
            }
        };
        let show = |bits| {
            if scalar.is_float() { format!("{:?}", scalar.decode(bits)) } else { signed(scalar, bits).to_string() }
        };
        Err(format!(
            "wrong: {}[{}] is {}, not {}; {extent}",
            buffer.name,
            worst.index,
            show(worst.got),
            show(worst.want)
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error(scalar: Scalar, pairs: &[(f64, f64)]) -> f64 {
        let pair = |&(got, want)| Pair { index: 0, got: scalar.encode(got), want: scalar.encode(want) };
        error_over_tolerance(scalar, &pairs.iter().map(pair).collect::<Vec<_>>(), 0.0)
    }

    #[test]
    fn error_is_relative_to_the_finite_values_wanted() {
        let pairs = [(3.0, 3.0), (4.5, 4.0), (f64::NAN, f64::NAN), (f64::INFINITY, f64::INFINITY)];
        assert!((error(Scalar::F32, &pairs) - 1000.0).abs() < 1e-9);
        assert_eq!(error(Scalar::F32, &[(f64::NAN, 1.0)]), f64::INFINITY);
    }

    #[test]
    fn integers_may_rarely_be_one_off() {
        let mut pairs = vec![(7.0, 7.0); 999];
        pairs.push((-1.0, 0.0));
        assert_eq!(error(Scalar::I32, &pairs), 0.5);
        pairs.push((2.0, 0.0));
        assert_eq!(error(Scalar::I32, &pairs), f64::INFINITY);
    }
}
