//! A launch for a kernel that came without one.
//!
//! The IR does not say what its integers mean or how long its buffers are. So this guesses the integers, and lets the
//! interpreter find the lengths: each access out of bounds grows a buffer, until one program runs to its end.

use std::collections::BTreeMap;

use tilescope_core::{InterpretOptions, Parameter, Program, Scalar};
use tilescope_protocol::{Arg, BufferSpec, DType, Init, Launch, Number};

use crate::Memory;
use crate::interpreted::{Bound, stray_access};

/// The values tried for integer arguments. Sizes and strides that are all equal describe square, dense matrices.
const SIZES: [i128; 4] = [256, 64, 16, 1];
const FIRST_LEN: u64 = 256;
const MAX_BYTES: u64 = 32 << 20;
const MAX_TRIALS: usize = 96;
const TRIAL_STEPS: u64 = 1 << 26;

/// A launch of one program that the interpreter runs without a fault or, failing that, one that fits the parameters.
pub fn propose(program: &Program) -> Launch {
    let fitted = SIZES.into_iter().find_map(|size| fit(program, guess(program, size)));
    fitted.unwrap_or_else(|| guess(program, SIZES[0]))
}

fn guess(program: &Program, size: i128) -> Launch {
    let mut buffers = BTreeMap::new();
    let args = program.parameters().iter().map(|parameter| {
        if !parameter.pointer {
            return Arg::Number(guess_number(parameter, size));
        }
        let dtype = DType::from_name(parameter.scalar.name()).unwrap_or(DType::I8);
        // Wide integers in memory are mostly indices, and small ones keep other buffers small.
        let init = if dtype.is_float() {
            Init::Normal
        } else {
            Init::Range([0, if dtype == DType::I1 { 2 } else { 4 }].map(Number::Int))
        };
        let buffer = parameter.name.trim_start_matches('%').to_owned();
        buffers.insert(buffer.clone(), BufferSpec { dtype, len: FIRST_LEN, init });
        Arg::Buffer { buffer, offset: 0 }
    });
    Launch::new([1, 1, 1], args.collect(), buffers)
}

fn guess_number(parameter: &Parameter, size: i128) -> Number {
    let value = match parameter.scalar {
        scalar if scalar.is_float() => return Number::Float(if parameter.name.contains("eps") { 1e-5 } else { 1.0 }),
        Scalar::I1 => return Number::Int((parameter.divisibility <= 1).into()),
        Scalar::I8 => size.min(64),
        _ => size,
    };
    Number::Int(value.max(parameter.divisibility.into()))
}

fn fit(program: &Program, mut launch: Launch) -> Option<Launch> {
    let mut options = InterpretOptions::default();
    options.max_steps = TRIAL_STEPS;
    for _ in 0..MAX_TRIALS {
        let mut memory = Memory::new(&launch, &BTreeMap::new()).ok()?;
        let Err(fault) = Bound::new(program, &launch).ok()?.interpret(&mut memory, &options) else {
            return Some(launch);
        };
        let (index, byte_offset) = stray_access(&fault)?;
        grow(&mut launch, index, byte_offset)?;
        if launch.bytes() > MAX_BYTES {
            break;
        }
    }
    None
}

/// Makes room for an access `byte_offset` from the start of a buffer.
fn grow(launch: &mut Launch, index: usize, byte_offset: i64) -> Option<()> {
    let (name, spec) = launch.buffers.iter_mut().nth(index)?;
    let elements = (byte_offset.unsigned_abs() / spec.dtype.size() as u64 + 1).checked_next_power_of_two()?;
    if byte_offset >= 0 {
        spec.len = elements.max(2 * spec.len);
        return Some(());
    }
    // Room before the pointer comes from moving the pointer along.
    let room = elements.max(spec.len);
    spec.len += room;
    for arg in &mut launch.args {
        match arg {
            Arg::Buffer { buffer, offset } if buffer == name => *offset += room,
            _ => {}
        }
    }
    Some(())
}
