//! Fixes as the passes state them, in no language. `syntax` writes each as an edit of IR, and `python` of Python.

use super::{Span, prose};
use crate::Scalar;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Remedy {
    /// Gives the diagnostic's dot another input precision.
    Precision(InputPrecision),
    /// Makes the diagnostic's dot accumulate in `required`, and converts its result back to `given`.
    Accumulator { required: Scalar, given: Scalar },
    /// Promises that 16 divides each of these parameters.
    Divisible(Vec<NamedParameter>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum InputPrecision {
    Ieee,
    Tf32,
    Tf32x3,
}

/// A parameter's name in the IR, without its `%`, and where the source declares it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NamedParameter {
    pub name: String,
    pub span: Span,
}

impl InputPrecision {
    /// As both languages spell it.
    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Self::Ieee => "ieee",
            Self::Tf32 => "tf32",
            Self::Tf32x3 => "tf32x3",
        }
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Ieee => "Use ieee precision",
            Self::Tf32 => "Allow tf32, which keeps 10 mantissa bits of each input",
            Self::Tf32x3 => "Use tf32x3",
        }
    }
}

/// The title of [`Remedy::Divisible`], for the parameters as a language names them.
pub(crate) fn promise_title(names: impl Iterator<Item = impl std::fmt::Display>) -> String {
    format!(
        "Promise that 16 divides {}",
        prose::list(names.map(|name| format!("`{name}`")))
    )
}
