//! Fixes as the passes and the lints state them, in no language: places in the source, and what is known of the values
//! there. `syntax` writes each as an edit of IR, and `python` of Python. Either declines where the text is not as it
//! expects.

use super::{Span, prose};
use crate::{Scalar, scalar::Precision};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Remedy {
    /// Gives the diagnostic's dot another input precision.
    Precision(Precision),
    /// Makes the diagnostic's dot accumulate in `required`, and converts its result back to `given`.
    Accumulator {
        required: Scalar,
        given: Scalar,
    },
    /// Promises that 16 divides each of these parameters.
    Divisible(Vec<NamedParameter>),
    /// Makes the diagnostic's signed division round down.
    RoundDown,
    /// Replaces the diagnostic's power, whose result is a `ty`, by a root.
    TakeRoot {
        root: Root,
        ty: ValueType,
    },
    AddAsInteger(IntegerSum),
    WidenOffsets(Widening),
    ComputeInF32(Demotion),
    SelectLanes(LaneSelection),
    /// Gives a masked load, whose result is a `ty`, an `other` of zero.
    FillWithZeros {
        load: Span,
        ty: ValueType,
    },
    /// Makes an f32 of the value from which a loop's sum starts.
    SumInF32 {
        start: Span,
    },
    /// Puts a barrier before the statement that holds an op.
    Barrier {
        before: Span,
    },
    /// Replaces the diagnostic's store, which writes back `sum`, by an atomic addition of its operand `addend`.
    AddAtomically {
        sum: Span,
        addend: usize,
    },
    ProtectFromAutotuner(Protection),
}

impl Remedy {
    /// What the fix is called. A parameter is given the name that it has in IR.
    pub(crate) fn title(&self) -> String {
        match self {
            Self::Precision(Precision::Ieee) => "Use ieee precision".into(),
            Self::Precision(Precision::Tf32) => "Allow tf32, which keeps 10 mantissa bits of each input".into(),
            Self::Precision(split) => format!("Use {}", split.keyword()),
            Self::Accumulator { required, .. } => format!("Accumulate in {required}"),
            Self::Divisible(parameters) => {
                promise_title(parameters.iter().map(|parameter| format!("%{}", parameter.name)))
            }
            Self::RoundDown => "Round down, as Python does".into(),
            Self::TakeRoot { root, .. } => format!("Use {}", root.name()),
            Self::AddAsInteger(sum) => format!("Add {} as an integer", sum.name),
            Self::WidenOffsets(_) => "Widen to i64 before multiplying".into(),
            Self::ComputeInF32(demotion) if demotion.parameters.is_empty() => "Compute in f32".into(),
            Self::ComputeInF32(_) => "Take f32 arguments, and compute in f32".into(),
            Self::SelectLanes(selection) => format!("Put {} in the masked lanes", selection.fill),
            Self::FillWithZeros { .. } => "Fill the masked lanes with 0".into(),
            Self::SumInF32 { .. } => "Sum in f32".into(),
            Self::Barrier { .. } => "Add a barrier".into(),
            Self::AddAtomically { .. } => "Add atomically".into(),
            Self::ProtectFromAutotuner(it) => format!("List `{}` in `{}`", it.parameter, it.keyword),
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

/// A parameter's name in the IR, without its `%`, and where the source declares it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NamedParameter {
    pub name: String,
    pub span: Span,
}

/// The type of a number, or of a tensor of numbers that has no layout.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ValueType {
    /// Empty for a number.
    pub shape: Vec<u32>,
    pub element: Scalar,
}

/// An operand whose lanes are to be `fill` where the mask of `load` is false.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LaneSelection {
    pub load: Span,
    pub user: Span,
    pub operand: usize,
    /// Where the operand is made, if nothing else uses it.
    pub only_here: Option<Span>,
    pub fill: f64,
    pub ty: ValueType,
}

/// A parameter that is to be listed under a keyword of `triton.autotune`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Protection {
    pub decorator: Span,
    pub keyword: &'static str,
    pub parameter: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Root {
    Sqrt,
    Rsqrt,
}

impl Root {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sqrt => "sqrt",
            Self::Rsqrt => "rsqrt",
        }
    }
}

/// `to_integer(to_float(integer) + rest)`, which is to become `integer + to_integer(rest)`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct IntegerSum {
    /// What the diagnostic calls the integer.
    pub name: String,
    pub to_float: Span,
    pub sum: Span,
    pub to_integer: Span,
    /// Which of the sum's two operands is the rest.
    pub rest: usize,
    /// Whether the integer is splatted, broadcast or reshaped between its conversion and the sum.
    pub is_rearranged: bool,
    pub integer_type: ValueType,
    pub sum_type: ValueType,
    pub result_type: ValueType,
}

/// Products of i32 that are to be computed in i64, as is all that lies between them and their pointers.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Widening {
    pub products: Vec<OffsetProduct>,
    /// For a language that states every type: the ops to change, in order. Absent if one of them must stay as it is.
    pub retyped: Option<Vec<WidenedOp>>,
    /// For a language that promotes operands: whether every op that a wider value would reach can take it.
    pub can_promote: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct OffsetProduct {
    pub span: Span,
    /// Where the program id is read, if that is one of the factors.
    pub program_id: Option<Span>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WidenedOp {
    /// Adds the offsets to pointers.
    AddPtr(Span),
    /// Extended the offsets to `ty`, which they will already have.
    Extension { span: Span, ty: ValueType },
    /// Computes offsets. Each operand that is still narrow has its type here.
    Arithmetic { span: Span, narrow: Vec<Option<ValueType>> },
}

/// Every f64 of a kernel, which is to become an f32.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Demotion {
    /// Where the f64 parameters are named.
    pub parameters: Vec<Span>,
    /// Where the other f64 values are defined.
    pub definitions: Vec<Span>,
    /// The ops that need more than another type, in order.
    pub ops: Vec<DemotedOp>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum DemotedOp {
    /// Converts between f32 and f64, and so goes.
    Conversion {
        span: Span,
        /// The op that defines its operand, if one does.
        input: Option<Span>,
        users: Vec<Span>,
    },
    /// Has one value, which is given here as an f32.
    Constant { span: Span, value: f32 },
    /// Lists a value for each element.
    DenseConstant(Span),
    /// May name a library's f64 function.
    Function(Span),
}
