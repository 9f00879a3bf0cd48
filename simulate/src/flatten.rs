//! A launch's arguments, one for each parameter: a descriptor becomes its pointer, its sizes and its strides.

use tilescope_core::Scalar;
use tilescope_protocol::{Arg, Descriptor, ErrorKind, JobError, Launch, Number, Padding};

use crate::bind::Parameter;
use crate::tensor_map::check_tma_rules;

/// What the launch gives one parameter.
#[derive(Clone, Copy)]
pub(crate) struct FlatArg<'a> {
    /// Of the argument that it came from, among the launch's `args`.
    pub(crate) position: usize,
    pub(crate) value: Value<'a>,
    /// On the pointer of a descriptor that the kernel takes as a `!tt.tensordesc`.
    pub(crate) descriptor: Option<&'a Descriptor>,
}

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    /// `offset` counts elements.
    Pointer {
        buffer: &'a str,
        offset: u64,
    },
    Number(Number),
}

/// The result may be longer or shorter than `parameters`, which only tell how the kernel takes each descriptor.
pub(crate) fn flatten<'a>(parameters: &[Parameter], launch: &'a Launch) -> Result<Vec<FlatArg<'a>>, JobError> {
    let mut flat = Vec::new();
    for (position, arg) in launch.args.iter().enumerate() {
        let plain = |value| FlatArg {
            position,
            value,
            descriptor: None,
        };
        match arg {
            Arg::Number(number) => flat.push(plain(Value::Number(*number))),
            Arg::Buffer { buffer, offset } => flat.push(plain(Value::Pointer {
                buffer,
                offset: *offset,
            })),
            Arg::Descriptor { descriptor } => {
                let refuse = |problem| JobError::new(ErrorKind::Launch, format!("args[{position}]: {problem}"));
                check_tma_rules(descriptor, launch).map_err(refuse)?;
                let remaining = parameters.get(flat.len()..).unwrap_or_default();
                let form = Form::of(remaining, descriptor.shape.len()).map_err(refuse)?;
                flat.push(FlatArg {
                    position,
                    value: Value::Pointer {
                        buffer: &descriptor.buffer,
                        offset: descriptor.offset,
                    },
                    descriptor: (form == Form::Whole).then_some(descriptor),
                });
                let numbers = form.numbers(descriptor).into_iter();
                flat.extend(numbers.map(|number| plain(Value::Number(Number::Int(number.into())))));
            }
        }
    }
    Ok(flat)
}

/// Refuses a padding that our code and the interpreter would lose: they take a `!tt.tensordesc` as a plain pointer.
pub(crate) fn check_padding(flat: &[FlatArg]) -> Result<(), JobError> {
    let pads_with_nan = |arg: &&FlatArg| arg.descriptor.is_some_and(|it| it.padding == Padding::Nan);
    let Some(arg) = flat.iter().find(pads_with_nan) else {
        return Ok(());
    };
    let message = format!(
        "args[{}]: Tilescope's code and its interpreter pad a descriptor parameter with zeros only. For NaN, make the \
         descriptor in the kernel, or run Triton's own assembly",
        arg.position
    );
    Err(JobError::new(ErrorKind::Launch, message))
}

/// What follows a descriptor's pointer among a kernel's parameters.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    /// The shape in i32 and the strides in i64, as after a `!tt.tensordesc`.
    Whole,
    /// As Triton rewrites it for a GPU with no TMA: the shape and the strides in i64, some `flags` of type i1, and then
    /// the same as [`Form::Whole`]. The first flag asks for NaN padding. Later releases add one for rounding to tf32.
    Decomposed { flags: usize },
}

impl Form {
    /// The form in which `parameters` start with a descriptor of `rank`.
    fn of(parameters: &[Parameter], rank: usize) -> Result<Self, String> {
        let Some((base, rest)) = parameters.split_first() else {
            return Err("the kernel has no parameter left for this descriptor".into());
        };
        let fits = |form: &Self| {
            let types = form.types(rank);
            let given = rest.iter().take(types.len()).map(Parameter::number_type);
            base.number_type().is_none() && given.eq(types.into_iter().map(Some))
        };
        let forms = [
            Self::Whole,
            Self::Decomposed { flags: 1 },
            Self::Decomposed { flags: 2 },
        ];
        forms.into_iter().find(fits).ok_or_else(|| {
            format!(
                "this descriptor has rank {rank}, and `{}` is no descriptor of that rank: it would be followed by \
                 {rank} sizes in i32 and {rank} strides in i64",
                base.describe()
            )
        })
    }

    pub(crate) fn types(self, rank: usize) -> Vec<Scalar> {
        let whole = [vec![Scalar::I32; rank], vec![Scalar::I64; rank]].concat();
        match self {
            Self::Whole => whole,
            Self::Decomposed { flags } => [vec![Scalar::I64; 2 * rank], vec![Scalar::I1; flags], whole].concat(),
        }
    }

    /// One for each of [`Self::types`].
    pub(crate) fn numbers(self, descriptor: &Descriptor) -> Vec<u64> {
        let layout = [&descriptor.shape[..], &descriptor.strides].concat();
        match self {
            Self::Whole => layout,
            Self::Decomposed { flags } => {
                let pads_with_nan = u64::from(descriptor.padding == Padding::Nan);
                let rounds_to_tf32 = 0;
                [&layout, &[pads_with_nan, rounds_to_tf32][..flags], &layout].concat()
            }
        }
    }
}
