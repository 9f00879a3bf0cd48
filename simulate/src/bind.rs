//! Checks a launch against the kernel's parameters, and gives each argument its bits.

use tilescope_core::Scalar;
use tilescope_protocol::{ErrorKind, JobError, Launch, Number};

use crate::flatten::{FlatArg, Value, check_padding, flatten};
use crate::memory::stored_as;
use crate::tensor_map::{TENSOR_MAP_BYTES, TensorMap};

/// Buffers start on a boundary of at least this many bytes, on every device.
const BUFFER_ALIGNMENT: u64 = 256;

/// What the kernel gets for one parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    /// `buffer` counts the launch's buffers in the order of their names.
    Pointer {
        buffer: usize,
        byte_offset: u64,
    },
    Scalar {
        bits: u64,
        size: usize,
    },
    /// Passed by value. Only Triton's own assembly takes one.
    TensorMap(TensorMap),
    /// A pointer to memory that the device is to allocate for the launch. Only Triton's own assembly takes one.
    Scratch {
        bytes: u64,
    },
}

impl Argument {
    /// In bytes.
    pub fn size(&self) -> usize {
        match *self {
            Self::Pointer { .. } | Self::Scratch { .. } => size_of::<u64>(),
            Self::TensorMap(_) => TENSOR_MAP_BYTES,
            Self::Scalar { size, .. } => size,
        }
    }
}

/// What is known of a parameter, from the IR or from a job that brings assembly.
pub(crate) struct Parameter {
    name: Option<String>,
    scalar: Scalar,
    pointer: bool,
    divisibility: u64,
}

impl From<&tilescope_core::Parameter> for Parameter {
    fn from(parameter: &tilescope_core::Parameter) -> Self {
        let scalar = parameter.scalar;
        let pointer = parameter.pointer;
        let divisibility = parameter.divisibility.max(1).into();
        Self {
            name: Some(parameter.name.trim_start_matches('%').to_owned()),
            scalar,
            pointer,
            divisibility,
        }
    }
}

impl Parameter {
    pub(crate) fn all(parameters: &[tilescope_core::Parameter]) -> Vec<Self> {
        parameters.iter().map(Self::from).collect()
    }

    /// Reads a type such as `i32` or `!tt.ptr<f16>`.
    pub(crate) fn from_type(text: &str) -> Result<Self, JobError> {
        let pointee = text.strip_prefix("!tt.ptr<").and_then(|rest| rest.strip_suffix('>'));
        let scalar = Scalar::from_name(pointee.unwrap_or(text));
        let scalar =
            scalar.ok_or_else(|| refusal(format!("`{text}` is not a parameter type such as i32 or !tt.ptr<f16>")))?;
        Ok(Self {
            name: None,
            scalar,
            pointer: pointee.is_some(),
            divisibility: 1,
        })
    }

    pub(crate) fn type_name(&self) -> String {
        if self.pointer {
            format!("!tt.ptr<{}>", self.scalar)
        } else {
            self.scalar.to_string()
        }
    }

    /// Nothing for a pointer.
    pub(crate) fn number_type(&self) -> Option<Scalar> {
        (!self.pointer).then_some(self.scalar)
    }

    /// In bytes, as our own code takes it.
    pub(crate) fn size(&self) -> usize {
        self.number_type()
            .map_or(size_of::<u64>(), |scalar| scalar.bytes() as usize)
    }

    pub(crate) fn describe(&self) -> String {
        self.name
            .as_ref()
            .map_or_else(|| self.type_name(), |name| format!("{name}: {}", self.type_name()))
    }
}

/// The arguments for our own code, or for the interpreter.
pub(crate) fn bind(parameters: &[Parameter], launch: &Launch) -> Result<Vec<Argument>, JobError> {
    let flat = flatten(parameters, launch)?;
    check_padding(&flat)?;
    bind_flat(parameters, &flat, launch)
}

/// One argument for each of `parameters`.
pub(crate) fn bind_flat(
    parameters: &[Parameter],
    flat: &[FlatArg],
    launch: &Launch,
) -> Result<Vec<Argument>, JobError> {
    if launch.grid.contains(&0) {
        return Err(refusal(format!("the grid is {:?}, which has no programs", launch.grid)));
    }
    let wanted = parameters.len();
    let given = flat.len();
    if wanted != given {
        let detail = if given == launch.args.len() {
            miscount(parameters, flat, launch)
        } else {
            "each descriptor counts as its pointer, its sizes and its strides".into()
        };
        return Err(refusal(format!(
            "the kernel takes {wanted} arguments and the launch gives {given}: {detail}"
        )));
    }
    let bind_at = |(parameter, arg): (&Parameter, &FlatArg)| {
        let index = arg.position;
        let refuse = |problem| refusal(format!("args[{index}] (`{}`): {problem}", parameter.describe()));
        let argument = bind_one(parameter, arg.value, launch).map_err(refuse)?;
        let Some(problem) = indivisible(parameter, arg.value) else {
            return Ok(argument);
        };
        let mut error = refuse(problem);
        error.not_divisible.clone_from(&parameter.name);
        Err(error)
    };
    parameters.iter().zip(flat).map(bind_at).collect()
}

/// Says where arguments are missing or too many: at the gap that lets the others fit their parameters best.
fn miscount(parameters: &[Parameter], flat: &[FlatArg], launch: &Launch) -> String {
    let matched = parameters.len().min(flat.len());
    let gap = parameters.len().abs_diff(flat.len());
    let fit = |(parameter, arg): (&Parameter, &FlatArg)| {
        let likeness = match arg.value {
            Value::Pointer { buffer, .. } => parameter.name.as_ref().is_some_and(|name| name.starts_with(buffer)),
            Value::Number(number) => matches!(number, Number::Float(_)) == parameter.scalar.is_float(),
        };
        if bind_one(parameter, arg.value, launch).is_ok() {
            2 + i64::from(likeness)
        } else {
            0
        }
    };
    // Pairs before the gap are counted from the start, and those after it from the end.
    let from_start: Vec<i64> = parameters.iter().zip(flat).map(fit).collect();
    let from_end: Vec<i64> = parameters.iter().rev().zip(flat.iter().rev()).map(fit).collect();
    let mut scores = vec![from_end.iter().sum::<i64>()];
    for at in 0..matched {
        scores.push(scores[at] + from_start[at] - from_end[matched - 1 - at]);
    }
    let best = scores.iter().max();
    let first = scores.iter().position(|score| Some(score) == best).unwrap_or(0);
    let last = scores.iter().rposition(|score| Some(score) == best).unwrap_or(0) + gap - 1;

    let is_short = flat.len() < parameters.len();
    let name = |at: usize| match is_short {
        true => format!("args[{at}] (`{}`)", parameters[at].describe()),
        false => format!("args[{at}]"),
    };
    let verdict = if is_short { "missing" } else { "too many" };
    match (last - first + 1 == gap, gap) {
        (true, 1) => format!("{} seems to be {verdict}", name(first)),
        (true, _) => format!("{} to {} seem to be {verdict}", name(first), name(last)),
        (false, 1) => format!("one of {} to {} seems to be {verdict}", name(first), name(last)),
        (false, _) => format!("{gap} of {} to {} seem to be {verdict}", name(first), name(last)),
    }
}

/// What is wrong, if an argument is not the multiple that the kernel was compiled to assume.
fn indivisible(parameter: &Parameter, value: Value) -> Option<String> {
    let Parameter {
        scalar, divisibility, ..
    } = *parameter;
    let problem = match value {
        Value::Number(number) => {
            let value = number.to_integer().filter(|_| !scalar.is_float())?;
            (value % i128::from(divisibility) != 0).then(|| format!("a multiple of {divisibility}, not {number}"))
        }
        Value::Pointer { offset, .. } => {
            let bytes = offset.saturating_mul(scalar.bytes().into());
            (bytes % divisibility.min(BUFFER_ALIGNMENT) != 0).then(|| {
                format!("an address that is a multiple of {divisibility}, and offset {offset} is {bytes} bytes")
            })
        }
    };
    Some(format!(
        "the kernel assumes {}. To run it so, drop that assumption: `divisible_by_16` in Python, `tt.divisibility` in IR",
        problem?
    ))
}

fn bind_one(parameter: &Parameter, value: Value, launch: &Launch) -> Result<Argument, String> {
    let Parameter { scalar, pointer, .. } = *parameter;
    match value {
        Value::Number(number) if pointer => Err(format!(r#"a pointer takes {{"buffer": NAME}}, not {number}"#)),
        Value::Number(number) => {
            let bits = argument_bits(number, scalar)?;
            Ok(Argument::Scalar {
                bits,
                size: scalar.bytes() as usize,
            })
        }
        Value::Pointer { buffer: name, .. } if !pointer => Err(format!("it takes a number, not buffer `{name}`")),
        Value::Pointer { buffer: name, offset } => {
            let found = launch.buffers.iter().enumerate().find(|(_, (other, _))| *other == name);
            let (buffer, (_, spec)) = found.ok_or_else(|| format!("the launch has no buffer `{name}`"))?;
            // Bytes may hold anything: booleans, packed fp4, or a format that the user's tools lack.
            let stored = stored_as(spec.dtype);
            if stored != scalar && !(stored == Scalar::I8 && scalar.bytes() == 1) {
                return Err(format!("buffer `{name}` holds {}, not {scalar}", spec.dtype));
            }
            if offset > spec.len {
                return Err(format!(
                    "offset {offset} is past the end of buffer `{name}`, of {} elements",
                    spec.len
                ));
            }
            let byte_offset = offset.saturating_mul(spec.dtype.size() as u64);
            Ok(Argument::Pointer { buffer, byte_offset })
        }
    }
}

/// As [`number_bits`], but a finite number must not overflow a float, nor a negative one stand for true.
fn argument_bits(number: Number, scalar: Scalar) -> Result<u64, String> {
    let bits = number_bits(number, scalar)?;
    let wanted = number.to_f64();
    let overflows = if scalar.is_float() {
        // No format rounds a number above 1 by more than an eighth, unless it saturates or gives infinity.
        wanted.is_finite() && wanted.abs() > 1.0 && (scalar.decode(bits) - wanted).abs() > wanted.abs() / 8.0
    } else {
        scalar == Scalar::I1 && wanted < 0.0
    };
    if overflows {
        Err(format!("{number} does not fit in {scalar}"))
    } else {
        Ok(bits)
    }
}

/// `number` as a `scalar`. Floats are rounded; an integer must be whole, and fit as signed or as unsigned.
pub(crate) fn number_bits(number: Number, scalar: Scalar) -> Result<u64, String> {
    if scalar.is_float() {
        return Ok(scalar.encode(number.to_f64()));
    }
    let value = number
        .to_integer()
        .ok_or_else(|| format!("{number} is not an exact integer, as {scalar} needs"))?;
    let values = 1i128 << scalar.bits();
    if !(-values / 2..values).contains(&value) {
        return Err(format!("{number} does not fit in {scalar}"));
    }
    Ok((value & (values - 1)) as u64)
}

fn refusal(message: String) -> JobError {
    JobError::new(ErrorKind::Launch, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bound(args: &str) -> Result<Vec<Argument>, String> {
        let parameter = |name: &str, ty| Parameter {
            name: Some(name.into()),
            divisibility: 16,
            ..Parameter::from_type(ty).unwrap()
        };
        let buffers = r#"{"a": {"dtype": "f32", "len": 8}, "b": {"dtype": "f16", "len": 64}}"#;
        let launch = Launch::parse(&format!(r#"{{"grid": [1], "args": {args}, "buffers": {buffers}}}"#)).unwrap();
        bind(
            &[
                parameter("x", "!tt.ptr<f16>"),
                parameter("n", "i32"),
                parameter("s", "f32"),
            ],
            &launch,
        )
        .map_err(|error| error.message)
    }

    #[test]
    fn a_number_takes_its_parameters_type() {
        let expected = [
            Argument::Pointer {
                buffer: 1,
                byte_offset: 16,
            },
            Argument::Scalar {
                bits: 0xffff_fff0,
                size: 4,
            },
            Argument::Scalar {
                bits: 2f32.to_bits().into(),
                size: 4,
            },
        ];
        assert_eq!(bound(r#"[{"buffer": "b", "offset": 8}, -16.0, 2]"#).unwrap(), expected);
    }

    #[test]
    fn a_broken_assumption_names_its_parameter_in_a_field() {
        let size = Parameter {
            name: Some("n".into()),
            divisibility: 16,
            ..Parameter::from_type("i32").unwrap()
        };
        let refusal = |args| {
            let launch = Launch::parse(&format!(r#"{{"grid": [1], "args": {args}}}"#)).unwrap();
            bind(std::slice::from_ref(&size), &launch).unwrap_err()
        };
        assert_eq!(refusal("[1000]").not_divisible.as_deref(), Some("n"));
        assert_eq!(refusal("[0.5]").not_divisible, None);
    }

    #[test]
    fn a_misfit_names_its_argument() {
        let cases = [
            (
                r#"[{"buffer": "b"}]"#,
                "args[1] (`n: i32`) to args[2] (`s: f32`) seem to be missing",
            ),
            ("[16, 0.5]", "args[0] (`x: !tt.ptr<f16>`) seems to be missing"),
            (r#"[{"buffer": "b"}, 0.5]"#, "args[1] (`n: i32`) seems to be missing"),
            (r#"[{"buffer": "b"}, 16]"#, "args[2] (`s: f32`) seems to be missing"),
            (
                r#"[{"buffer": "a"}, {"buffer": "b"}, 0, 0.5]"#,
                "args[0] seems to be too many",
            ),
            (
                r#"[{"buffer": "b"}, 0, 0, 0]"#,
                "one of args[1] to args[3] seems to be too many",
            ),
            ("[1, 0, 0]", "args[0] (`x: !tt.ptr<f16>`): a pointer takes"),
            (r#"[{"buffer": "c"}, 0, 0]"#, "the launch has no buffer `c`"),
            (r#"[{"buffer": "a"}, 0, 0]"#, "buffer `a` holds f32, not f16"),
            (r#"[{"buffer": "b", "offset": 72}, 0, 0]"#, "past the end of buffer `b`"),
            (r#"[{"buffer": "b", "offset": 1}, 0, 0]"#, "offset 1 is 2 bytes"),
            (
                r#"[{"buffer": "b"}, 1000, 0]"#,
                "args[1] (`n: i32`): the kernel assumes a multiple of 16",
            ),
            (r#"[{"buffer": "b"}, 0.5, 0]"#, "0.5 is not an exact integer"),
            (r#"[{"buffer": "b"}, 4294967296, 0]"#, "does not fit in i32"),
            (
                r#"[{"buffer": "b"}, 0, -1e39]"#,
                "args[2] (`s: f32`): -1e39 does not fit in f32",
            ),
            (
                r#"[{"buffer": "b"}, 0, {"buffer": "a"}]"#,
                "args[2] (`s: f32`): it takes a number",
            ),
        ];
        for (args, expected) in cases {
            let message = bound(args).unwrap_err();
            assert!(message.contains(expected), "{args}: {message}");
        }
    }
}
