//! Whether two runs of a case agree.

use tilescope_core::{Options, Program, Scalar};
use tilescope_protocol::DType;
use tilescope_simulate::{Buffer, Memory};

use crate::{Case, Failure, Tolerance};

pub(crate) fn scalar(dtype: DType) -> Scalar {
    Scalar::from_name(dtype.name()).expect("a launch spells types as the IR does")
}

fn bits(buffer: Buffer) -> impl Iterator<Item = u64> {
    let element = |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    buffer.bytes.chunks(buffer.dtype.size()).map(element)
}

/// The numbers in a buffer.
pub fn values(buffer: Buffer) -> Vec<f64> {
    bits(buffer).map(|bits| scalar(buffer.dtype).decode(bits)).collect()
}

fn compare_exactly(got: Buffer, want: Buffer) -> Result<(), Failure> {
    if got.bytes == want.bytes {
        return Ok(());
    }
    let scalar = scalar(want.dtype);
    let same = |got: f64, want: f64| scalar.is_float() && (got == want || got.is_nan() && want.is_nan());
    let mut differing = (bits(got).zip(bits(want)).enumerate())
        .filter(|(_, (got, want))| got != want)
        .map(|(index, (got, want))| (index, scalar.decode(got), scalar.decode(want)))
        .filter(|&(_, got, want)| !same(got, want));
    let Some((index, is, should_be)) = differing.next() else {
        return Ok(());
    };
    let name = want.name;
    let count = 1 + differing.count();
    let length = want.len();
    Err(format!(
        "wrong: {name}[{index}] is {is}, not {should_be}; {count} of {length} elements differ"
    ))
}

impl Case {
    /// Compares the buffers after two runs.
    pub fn compare(&self, got: &Memory, want: &Memory) -> Result<(), Failure> {
        if self.tolerance == Tolerance::Exact {
            return got
                .buffers()
                .zip(want.buffers())
                .try_for_each(|(got, want)| compare_exactly(got, want));
        }
        let source = self.recorded.as_ref().map_or(&self.source, |record| &record.source);
        let program = Program::parse(source, &Options::default()).map_err(|errors| errors[0].message.clone())?;
        let comparison = tilescope_simulate::compare(got, want, &self.memory(&self.data)?, &program);
        if comparison.elements == 0 {
            eprintln!(
                "warning: nothing was compared for {}, which changed no element",
                self.name
            );
        }
        if comparison.agrees() {
            return Ok(());
        }
        let worst = comparison.worst.unwrap_or_default();
        let error = comparison.error_over_tolerance;
        Err(format!("wrong: {worst}; {error:.3e} times the tolerance"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exact_means_equal_in_value() {
        let bytes = |values: [f32; 3]| values.map(f32::to_le_bytes).concat();
        let compare = |dtype, got, want| {
            compare_exactly(
                Buffer {
                    name: "x",
                    dtype,
                    bytes: &bytes(got),
                },
                Buffer {
                    name: "x",
                    dtype,
                    bytes: &bytes(want),
                },
            )
        };
        assert_eq!(
            compare(DType::F32, [0.0, f32::NAN, 1.0], [-0.0, -f32::NAN, 1.0]),
            Ok(())
        );
        assert!(compare(DType::I32, [0.0; 3], [-0.0; 3]).is_err());
        let failure = compare(DType::F32, [1.0, 2.0, f32::NAN], [1.0, 3.0, 4.0]).unwrap_err();
        assert_eq!(failure, "wrong: x[1] is 2, not 3; 2 of 3 elements differ");
    }
}
