//! Whether two runs agree, by the rule of `error_over_tolerance` in `bench/vs_triton.py`.

use tilescope_core::Program;
use tilescope_protocol::{DType, Rounding};

use crate::memory::stored_as;
use crate::{Buffer, Memory};

/// The share of an integer buffer's elements that may be one off, as an integer rounded from a float can be.
const ONE_OFF_SHARE: f64 = 2e-3;
const F32_TOLERANCE: f64 = 1e-4;
/// The least tolerance for a kernel that rounds to tf32, or to 16 bits or fewer, on the way.
const COARSE_TOLERANCE: f64 = 5e-3;

/// How two runs compare.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// The worst buffer's relative error, over its type's tolerance.
    pub error_over_tolerance: f64,
    /// That buffer and the element of it that differs most, unless nothing differs.
    pub worst: Option<String>,
    /// How many elements were compared, in all buffers.
    pub elements: u64,
}

impl Comparison {
    pub fn agrees(&self) -> bool {
        self.error_over_tolerance < 1.0
    }
}

/// Whose changes decide which elements are compared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    Either,
    /// For a reference that ran only some of the programs.
    Reference,
    /// For a reference that does not tell which elements it wrote.
    Run,
}

/// Compares the elements that either run of `program` changed from `before`.
pub fn compare(got: &Memory, want: &Memory, before: &Memory, program: &Program) -> Comparison {
    compare_within(got, want, before, program, Scope::Either)
}

/// The relative error allowed in a buffer of floats.
pub(crate) fn tolerance(dtype: DType) -> f64 {
    match dtype {
        DType::F64 => 1e-9,
        DType::F32 => F32_TOLERANCE,
        DType::F16 => 3e-3,
        DType::Bf16 => 1e-2,
        _ => 3e-2,
    }
}

/// The same rule for a digest, which holds every part of a buffer to it.
pub(crate) fn rounding(dtype: DType, program: Option<&Program>) -> Rounding {
    // In fp8, one element that rounds the other way is further off than a whole buffer may be.
    let tolerance = match dtype {
        DType::F8E4M3Fn | DType::F8E4M3Fnuz => 1.0 / 8.0,
        DType::F8E5M2 | DType::F8E5M2Fnuz => 1.0 / 4.0,
        _ if dtype.is_float() => tolerance(dtype),
        _ => return Rounding::OneOff(ONE_OFF_SHARE),
    };
    Rounding::Relative(tolerance.max(program.map_or(0.0, least_tolerance)))
}

/// What the kernel's own roundings allow, whatever the type of its outputs.
pub fn least_tolerance(program: &Program) -> f64 {
    match program.precision_bits() {
        f64::MANTISSA_DIGITS.. => 0.0,
        f32::MANTISSA_DIGITS.. => F32_TOLERANCE,
        _ => COARSE_TOLERANCE,
    }
}

pub(crate) fn compare_within(
    got: &Memory,
    want: &Memory,
    before: &Memory,
    program: &Program,
    scope: Scope,
) -> Comparison {
    let mut all = Comparison::default();
    for ((got, want), before) in got.buffers().zip(want.buffers()).zip(before.buffers()) {
        let by_got_alone = (scope == Scope::Either).then(|| {
            got.differences(before)
                .filter(|&index| want.bits(index) == before.bits(index))
        });
        let leader = if scope == Scope::Run { got } else { want };
        let indices = leader
            .differences(before)
            .chain(by_got_alone.into_iter().flatten())
            .inspect(|_| all.elements += 1);
        let found = if want.dtype.is_float() {
            float_error(got, want, indices, least_tolerance(program))
        } else {
            integer_error(got, want, indices)
        };
        if let Some((error, index)) = found.filter(|&(error, _)| error > all.error_over_tolerance) {
            all.error_over_tolerance = error;
            all.worst = Some(format!(
                "{}[{index}] is {}, not {}",
                want.name,
                got.text(index),
                want.text(index)
            ));
        }
    }
    all
}

/// The error over the tolerance and the worst element's index, unless all are equal.
fn integer_error(got: Buffer, want: Buffer, indices: impl Iterator<Item = usize>) -> Option<(f64, usize)> {
    let mut count = 0u64;
    let mut off = 0u64;
    let mut worst = (0, 0);
    for index in indices {
        let distance = got.integer(index).abs_diff(want.integer(index));
        count += 1;
        off += u64::from(distance > 0);
        if distance > worst.0 {
            worst = (distance, index);
        }
    }
    match worst {
        (0, _) => None,
        (1, index) => Some((off as f64 / count as f64 / ONE_OFF_SHARE, index)),
        (_, index) => Some((f64::INFINITY, index)),
    }
}

fn float_error(got: Buffer, want: Buffer, indices: impl Iterator<Item = usize>, least: f64) -> Option<(f64, usize)> {
    let scalar = stored_as(want.dtype);
    // `hypot` keeps the norms of huge or tiny f64 values from overflowing or vanishing.
    let mut error = 0f64;
    let mut norm = 0f64;
    let mut worst = (0.0, 0);
    for index in indices {
        let got = scalar.decode(got.bits(index));
        let want = scalar.decode(want.bits(index));
        if want.is_finite() {
            norm = norm.hypot(want);
        }
        if got != want && !(got.is_nan() && want.is_nan()) {
            let distance = if (got - want).is_nan() {
                f64::INFINITY
            } else {
                (got - want).abs()
            };
            error = error.hypot(distance);
            if distance > worst.0 {
                worst = (distance, index);
            }
        }
    }
    let tolerance = tolerance(want.dtype).max(least);
    let relative = if error.is_finite() { error / norm } else { f64::INFINITY };
    (error > 0.0).then_some((relative / tolerance, worst.1))
}

#[cfg(test)]
mod tests {
    use tilescope_protocol::{Bytes, Launch};

    use super::*;

    fn memory(dtype: DType, values: &[f64]) -> Memory {
        let launch = format!(
            r#"{{"grid": [1], "buffers": {{"x": {{"dtype": "{dtype}", "len": {}}}}}}}"#,
            values.len()
        );
        let bytes = values
            .iter()
            .flat_map(|&value| stored_as(dtype).encode(value).to_le_bytes()[..dtype.size()].to_vec());
        Memory::new(
            &Launch::parse(&launch).unwrap(),
            &[("x".to_owned(), Bytes(bytes.collect()))].into(),
        )
        .unwrap()
    }

    /// For a kernel whose ops are `body`.
    fn compared(dtype: DType, got: &[f64], want: &[f64], body: &str) -> Comparison {
        let ir = format!("tt.func public @k(%x: f32) {{\n{body}\ntt.return\n}}");
        let program = Program::parse(&ir, &Default::default()).unwrap();
        compare(
            &memory(dtype, got),
            &memory(dtype, want),
            &memory(dtype, &vec![7.0; got.len()]),
            &program,
        )
    }

    #[test]
    fn floats_are_judged_by_the_norm_of_the_changed_elements() {
        let got = [3.0, 4.0 + 1.0 / 1024.0, 7.0];
        let want = [3.0, 4.0, 7.0];
        let fine = compared(DType::F32, &got, &want, "");
        assert!((fine.error_over_tolerance - 1.0 / 1024.0 / 5.0 / 1e-4).abs() < 1e-9);
        assert_eq!(
            (fine.elements, fine.worst.as_deref()),
            (2, Some("x[1] is 4.0009766, not 4.0"))
        );
        assert!(compared(DType::F32, &got, &want, "%y = arith.truncf %x : f32 to f16").agrees());
    }

    #[test]
    fn a_nan_agrees_only_with_a_nan() {
        assert!(compared(DType::F16, &[f64::NAN, f64::INFINITY], &[f64::NAN, f64::INFINITY], "").agrees());
        assert!(!compared(DType::F16, &[f64::NAN, 1.0], &[1.0, 1.0], "").agrees());
        assert!(!compared(DType::F16, &[1.0, 1.0], &[f64::NAN, 1.0], "").agrees());
    }

    #[test]
    fn a_write_that_the_reference_did_not_make_counts() {
        assert!(!compared(DType::F32, &[1.0, 0.0], &[1.0, 7.0], "").agrees());
    }

    #[test]
    fn integers_may_be_one_off_but_rarely() {
        let want = vec![1.0; 1000];
        let with = |first: &[f64]| compared(DType::I32, &[first, &want[first.len()..]].concat(), &want, "").agrees();
        assert_eq!([with(&[2.0]), with(&[2.0, 0.0]), with(&[3.0])], [true, false, false]);
    }
}
