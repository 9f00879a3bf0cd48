//! Integer arguments that fit their bits, but perhaps not their sign.
//!
//! The IR's integers have no sign, so an `i32` takes both -1 and 4294967295. Python's have one.

use tilescope_core::{Language, Parameter, python_kernels};
use tilescope_protocol::{ErrorKind, JobError, Launch};

use crate::bind;
use crate::flatten::{Value, flatten};
use crate::source::Source;

/// Refuses a number that the kernel would read as another, and warns of each that it might.
pub(crate) fn check_signs(
    source: &Source,
    kernel: &str,
    parameters: &[Parameter],
    launch: &Launch,
) -> Result<Vec<JobError>, JobError> {
    let mut warnings = Vec::new();
    for (parameter, arg) in parameters
        .iter()
        .zip(flatten(&bind::Parameter::all(parameters), launch)?)
    {
        let Value::Number(number) = arg.value else { continue };
        let index = arg.position;
        let scalar = parameter.scalar;
        let name = parameter.name.trim_start_matches('%');
        let Some(value) = number.to_integer().filter(|_| !scalar.is_float() && scalar.bits() > 1) else {
            continue;
        };
        let count = 1i128 << scalar.bits();
        if (0..count / 2).contains(&value) {
            continue;
        }
        let problem = |ty: &str, text: String| {
            let error = JobError::new(
                ErrorKind::Launch,
                format!("args[{index}] (`{name}: {ty}`): {value} {text}"),
            );
            source.error_at(parameter.span, error)
        };
        match python_type(source, kernel, name) {
            Some(ty) if ty.starts_with('u') == (value < 0) => {
                return Err(problem(
                    &ty,
                    format!("does not fit in {ty}; give `{name}` a type that holds it"),
                ));
            }
            None if value > 0 => {
                let text = format!("fits only as unsigned; signed ops read it as {}", value - count);
                warnings.push(problem(scalar.name(), text));
            }
            _ => {}
        }
    }
    Ok(warnings)
}

/// A Python parameter's type as Triton spells it, such as `i32` or `u32`.
fn python_type(source: &Source, kernel: &str, parameter: &str) -> Option<String> {
    if source.options.language != Language::Python {
        return None;
    }
    let given = source.options.python.specialization.signature.get(parameter).cloned();
    given.or_else(|| {
        let mut form = python_kernels(source.text, &source.options)
            .into_iter()
            .find(|form| form.name == kernel)?;
        form.specialization.signature.remove(parameter)
    })
}
