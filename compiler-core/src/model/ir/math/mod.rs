//! The math functions: the `math` dialect's, and those that `tt.extern_elementwise` names.

mod reference;
mod symbols;

/// Operands and result share one float type, unless a comment says otherwise.
///
/// A `Fast` function has the same meaning as its namesake, but in f32 trades accuracy for speed as Triton does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MathFn {
    Exp,
    Exp2,
    Exp10,
    Expm1,
    Log,
    Log2,
    Log10,
    Log1p,
    Pow,
    /// The exponent is an integer.
    Powi,
    Sqrt,
    Rsqrt,
    Cbrt,
    Hypot,

    FastExp,
    FastExp2,
    FastExp10,
    FastLog,
    FastLog2,
    FastLog10,
    FastPow,
    FastSqrt,

    Sin,
    Cos,
    Tan,
    SinPi,
    CosPi,
    Asin,
    Acos,
    Atan,
    Atan2,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,

    Erf,
    Erfc,
    Erfcx,
    Erfinv,
    NormCdf,
    Lgamma,
    Tgamma,

    BesselJ0,
    BesselJ1,
    BesselY0,
    BesselY1,
    BesselI0,
    BesselI1,
    /// These two take the order first, as an integer. A negative one gives NaN, as in libdevice.
    BesselJn,
    BesselYn,

    Floor,
    Ceil,
    Trunc,
    /// Ties go away from zero. The result may be an integer, which saturates.
    Round,
    /// The result may be an integer, which saturates.
    RoundEven,
    CopySign,
    NextAfter,
    Fdim,
    Saturate,
    /// The exponent is an integer.
    Ldexp,
    /// The result is an integer.
    Ilogb,

    /// These four give one or zero, in an integer of any width.
    IsNan,
    IsInf,
    IsFinite,
    SignBit,

    /// These five take an integer and give one, perhaps of another width.
    LeadingZeros,
    TrailingZeros,
    FindFirstSet,
    CountOnes,
    ReverseBits,
}

impl MathFn {
    /// The function behind an op such as `math.exp` or `tt.precise_sqrt`.
    pub(crate) fn from_op(name: &str) -> Option<Self> {
        OPS.iter().find(|(op, _)| *op == name).map(|&(_, function)| function)
    }

    /// The op that computes this function, if one does.
    pub(crate) fn op_name(self) -> Option<&'static str> {
        OPS.iter().find(|(_, function)| *function == self).map(|&(op, _)| op)
    }

    /// The name as C or libdevice has it, without a prefix or a type.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::FastExp2 => "exp2",
            Self::FastSqrt => "sqrt",
            Self::TrailingZeros => "ctz",
            _ => symbols::stem(self),
        }
    }

    pub(crate) fn arity(self) -> usize {
        use MathFn::*;
        match self {
            Pow | Powi | FastPow | Hypot | Atan2 | CopySign | NextAfter | Fdim | Ldexp | BesselJn | BesselYn => 2,
            _ => 1,
        }
    }

    /// Whether operand `index` is an integer, and not a float.
    pub(crate) fn takes_integer(self, index: usize) -> bool {
        use MathFn::*;
        match self {
            Powi | Ldexp => index == 1,
            BesselJn | BesselYn => index == 0,
            _ => self.works_on_bits(),
        }
    }

    /// Whether it takes one integer and gives another.
    pub(crate) fn works_on_bits(self) -> bool {
        use MathFn::*;
        matches!(
            self,
            LeadingZeros | TrailingZeros | FindFirstSet | CountOnes | ReverseBits
        )
    }

    /// The operand whose type the others and the result have, where they are floats.
    pub(crate) fn main_operand(self) -> usize {
        usize::from(matches!(self, Self::BesselJn | Self::BesselYn))
    }

    /// Whether the result is always an integer.
    pub(crate) fn gives_integer(self) -> bool {
        self == Self::Ilogb || self.is_predicate() || self.works_on_bits()
    }

    /// Whether the result is a truth value: an `i1` from an op, an `i32` from a library.
    pub(crate) fn is_predicate(self) -> bool {
        matches!(self, Self::IsNan | Self::IsInf | Self::IsFinite | Self::SignBit)
    }
}

const OPS: &[(&str, MathFn)] = {
    use MathFn::*;
    &[
        ("math.exp", FastExp),
        ("math.exp2", FastExp2),
        ("math.expm1", Expm1),
        ("math.log", Log),
        ("math.log2", Log2),
        ("math.log10", Log10),
        ("math.log1p", Log1p),
        ("math.powf", Pow),
        ("math.fpowi", Powi),
        ("math.sqrt", FastSqrt),
        ("tt.precise_sqrt", Sqrt),
        ("math.rsqrt", Rsqrt),
        ("math.cbrt", Cbrt),
        ("math.sin", Sin),
        ("math.cos", Cos),
        ("math.tan", Tan),
        ("math.asin", Asin),
        ("math.acos", Acos),
        ("math.atan", Atan),
        ("math.atan2", Atan2),
        ("math.sinh", Sinh),
        ("math.cosh", Cosh),
        ("math.tanh", Tanh),
        ("math.asinh", Asinh),
        ("math.acosh", Acosh),
        ("math.atanh", Atanh),
        ("math.erf", Erf),
        ("math.erfc", Erfc),
        ("math.floor", Floor),
        ("math.ceil", Ceil),
        ("math.trunc", Trunc),
        ("math.round", Round),
        ("math.roundeven", RoundEven),
        ("math.copysign", CopySign),
        ("math.isnan", IsNan),
        ("math.isinf", IsInf),
        ("math.isfinite", IsFinite),
        ("math.ctlz", LeadingZeros),
        ("math.cttz", TrailingZeros),
        ("math.ctpop", CountOnes),
    ]
};
