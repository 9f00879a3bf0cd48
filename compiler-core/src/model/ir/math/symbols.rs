//! The library functions that `tt.extern_elementwise` may name: libdevice's, OCML's and Triton's own for HIP.

use smallvec::SmallVec;

use super::MathFn::{self, *};
use crate::ir::{
    Cast, Elementwise, FloatOp, IntOp, Rounding,
    Scalar::{self, F16, F32, F64, I32, I64},
};

/// What a symbol computes, and its signature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Extern {
    pub op: Elementwise,
    pub operands: SmallVec<[Scalar; 3]>,
    pub result: Scalar,
}

/// Functions of floats. libdevice spells one `__nv_STEMf` or `__nv_STEM`, and OCML `__ocml_STEM_f32`.
/// The first stem of a function is its name.
#[rustfmt::skip]
const STEMS: &[(&str, MathFn)] = &[
    ("exp", Exp), ("exp2", Exp2), ("exp10", Exp10), ("expm1", Expm1),
    ("log", Log), ("log2", Log2), ("log10", Log10), ("log1p", Log1p),
    ("pow", Pow), ("powi", Powi), ("pown", Powi), ("sqrt", Sqrt), ("rsqrt", Rsqrt), ("cbrt", Cbrt), ("hypot", Hypot),
    ("fast_exp", FastExp), ("fast_exp10", FastExp10), ("fast_pow", FastPow),
    ("fast_log", FastLog), ("fast_log2", FastLog2), ("fast_log10", FastLog10),
    ("sin", Sin), ("cos", Cos), ("tan", Tan), ("sinpi", SinPi), ("cospi", CosPi),
    ("asin", Asin), ("acos", Acos), ("atan", Atan), ("atan2", Atan2),
    ("sinh", Sinh), ("cosh", Cosh), ("tanh", Tanh), ("asinh", Asinh), ("acosh", Acosh), ("atanh", Atanh),
    ("fast_sin", Sin), ("fast_cos", Cos), ("fast_tan", Tan), ("fast_tanh", Tanh),
    ("erf", Erf), ("erfc", Erfc), ("erfcx", Erfcx), ("erfinv", Erfinv), ("normcdf", NormCdf), ("ncdf", NormCdf),
    ("lgamma", Lgamma), ("tgamma", Tgamma),
    ("j0", BesselJ0), ("j1", BesselJ1), ("jn", BesselJn), ("y0", BesselY0), ("y1", BesselY1), ("yn", BesselYn),
    ("cyl_bessel_i0", BesselI0), ("cyl_bessel_i1", BesselI1), ("i0", BesselI0), ("i1", BesselI1),
    ("floor", Floor), ("ceil", Ceil), ("trunc", Trunc), ("round", Round), ("rint", RoundEven), ("nearbyint", RoundEven),
    ("llround", Round), ("llrint", RoundEven),
    ("copysign", CopySign), ("nextafter", NextAfter), ("fdim", Fdim), ("saturate", Saturate),
    ("ldexp", Ldexp), ("scalbn", Ldexp), ("ilogb", Ilogb),
    ("isnan", IsNan), ("isinf", IsInf), ("isfinite", IsFinite), ("finite", IsFinite), ("signbit", SignBit),
];

/// Functions of integers. libdevice spells one `__nv_STEM` or `__nv_STEMll`, and OCKL `__ockl_STEM_u32`.
const BIT_STEMS: &[(&str, MathFn)] = &[
    ("clz", LeadingZeros),
    ("ffs", FindFirstSet),
    ("popc", CountOnes),
    ("popcount", CountOnes),
    ("brev", ReverseBits),
];

pub(super) fn stem(function: MathFn) -> &'static str {
    STEMS
        .iter()
        .chain(BIT_STEMS)
        .find(|(_, listed)| *listed == function)
        .map_or("", |(stem, _)| stem)
}

impl MathFn {
    /// What `symbol` computes, which need not be a `MathFn`: `__nv_fabsf` is a plain `FloatOp::Abs`.
    ///
    /// `first` is the type of the call's first operand. It matters only to the few symbols that do not spell a type.
    pub(crate) fn from_symbol(symbol: &str, first: Scalar) -> Option<Extern> {
        if let Some(name) = symbol.strip_prefix("__nv_") {
            return libdevice(name);
        }
        if let Some(name) = symbol.strip_prefix("__triton_hip_") {
            return match name {
                "iabs" if matches!(first, I32 | I64) => Some(uniform(Elementwise::Int(IntOp::Abs), first, 1)),
                "fabs" | "rint" | "llrint" if matches!(first, F32 | F64) => of_floats(name, first),
                _ => libdevice(name).filter(|_| name.starts_with("fast_")),
            };
        }
        let (library, name) = symbol.strip_prefix("__")?.split_once('_')?;
        match (library, name.rsplit_once('_')?) {
            ("ocml", (stem, "f16")) => of_floats(stem, F16),
            ("ocml", (stem, "f32")) => of_floats(stem, F32),
            ("ocml", (stem, "f64")) => of_floats(stem, F64),
            ("ockl", (stem, "u32")) => of_bits(stem, I32, I32),
            ("ockl", (stem, "u64")) => of_bits(stem, I64, I64),
            _ => None,
        }
    }

    /// libdevice's symbol for this function, when its first operand is a `first`.
    pub(crate) fn symbol(self, first: Scalar, result: Scalar) -> Option<String> {
        let stems = STEMS.iter().chain(BIT_STEMS).filter(|(_, listed)| *listed == self);
        let mut symbols = stems.flat_map(|(stem, _)| ["f", "d", "", "ll"].map(|suffix| format!("__nv_{stem}{suffix}")));
        symbols.find(|symbol| {
            Self::from_symbol(symbol, first).is_some_and(|found| found.operands[0] == first && found.result == result)
        })
    }
}

fn uniform(op: Elementwise, scalar: Scalar, arity: usize) -> Extern {
    Extern {
        op,
        operands: SmallVec::from_elem(scalar, arity),
        result: scalar,
    }
}

fn libdevice(name: &str) -> Option<Extern> {
    let float = |op, scalar, arity| Some(uniform(Elementwise::Float(op), scalar, arity));
    let int = |op, scalar, arity| Some(uniform(Elementwise::Int(op), scalar, arity));
    match name {
        "abs" => int(IntOp::Abs, I32, 1),
        "llabs" => int(IntOp::Abs, I64, 1),
        "umulhi" => int(IntOp::MulHiU, I32, 2),
        "umul64hi" => int(IntOp::MulHiU, I64, 2),
        "fast_fdividef" => float(FloatOp::Div, F32, 2),
        "fmaf_rn" => float(FloatOp::Fma, F32, 3),
        "fma_rn" => float(FloatOp::Fma, F64, 3),
        "fdiv_rn" => float(FloatOp::PreciseDiv, F32, 2),
        "ddiv_rn" => float(FloatOp::PreciseDiv, F64, 2),
        "fsqrt_rn" => of_floats("sqrt", F32),
        "dsqrt_rn" => of_floats("sqrt", F64),
        "isnand" | "isinfd" | "isfinited" | "signbitd" => of_floats(&name[..name.len() - 1], F64),
        _ => (name.strip_suffix('f').and_then(|stem| of_floats(stem, F32)))
            .or_else(|| of_floats(name, F64).filter(|_| !name.starts_with("fast_")))
            .or_else(|| of_bits(name, I32, I32))
            .or_else(|| of_bits(name.strip_suffix("ll")?, I64, if name == "brevll" { I64 } else { I32 }))
            .or_else(|| conversion(name)),
    }
}

fn of_floats(stem: &str, scalar: Scalar) -> Option<Extern> {
    let plain = |op, arity| Some(uniform(Elementwise::Float(op), scalar, arity));
    let function = match stem {
        "fabs" => return plain(FloatOp::Abs, 1),
        "fma" => return plain(FloatOp::Fma, 3),
        "fmod" => return plain(FloatOp::Rem, 2),
        "fmin" => return plain(FloatOp::MinNum, 2),
        "fmax" => return plain(FloatOp::MaxNum, 2),
        _ => STEMS.iter().find(|(listed, _)| *listed == stem)?.1,
    };
    let operands = (0..function.arity())
        .map(|index| if function.takes_integer(index) { I32 } else { scalar })
        .collect();
    let result = match function {
        Round | RoundEven if stem.starts_with("ll") => I64,
        _ if function == Ilogb || function.is_predicate() => I32,
        _ => scalar,
    };
    Some(Extern {
        op: Elementwise::Math(function),
        operands,
        result,
    })
}

fn of_bits(stem: &str, operand: Scalar, result: Scalar) -> Option<Extern> {
    let &(_, function) = BIT_STEMS.iter().find(|(listed, _)| *listed == stem)?;
    Some(Extern {
        op: Elementwise::Math(function),
        operands: [operand][..].into(),
        result,
    })
}

/// `float_as_int`, `float2int_rn` and their like.
fn conversion(name: &str) -> Option<Extern> {
    let read = |name: &str| match name {
        "float" => Some((F32, true)),
        "double" => Some((F64, true)),
        "int" | "uint" => Some((I32, name == "int")),
        "ll" | "longlong" | "ull" => Some((I64, name != "ull")),
        _ => None,
    };
    let (types, rounding) = if name.contains("_as_") {
        (name, "bits")
    } else {
        name.rsplit_once('_')?
    };
    let (from, to) = types.split_once("_as_").or_else(|| types.split_once('2'))?;
    let ((from, from_signed), (result, to_signed)) = (read(from)?, read(to)?);
    let op = match (from.is_float(), result.is_float(), rounding) {
        (_, _, "bits") if from.bits() == result.bits() => Elementwise::Cast(Cast::Bits),
        (true, true, "rn") => Elementwise::Cast(Cast::Float(Rounding::NearestEven)),
        (true, true, "rz") => Elementwise::Cast(Cast::Float(Rounding::TowardZero)),
        (false, true, "rn") => Elementwise::Cast(if from_signed {
            Cast::SignedToFloat
        } else {
            Cast::UnsignedToFloat
        }),
        (true, false, "rz") => Elementwise::Cast(if to_signed {
            Cast::FloatToSigned
        } else {
            Cast::FloatToUnsigned
        }),
        (true, false, "rn") if to_signed => Elementwise::Math(RoundEven),
        (true, false, "rd") if to_signed => Elementwise::Math(Floor),
        (true, false, "ru") if to_signed => Elementwise::Math(Ceil),
        _ => return None,
    };
    Some(Extern {
        op,
        operands: [from][..].into(),
        result,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn signature(symbol: &str) -> Option<String> {
        MathFn::from_symbol(symbol, F32).map(|found| format!("{:?} {:?} {}", found.op, found.operands, found.result))
    }

    #[test]
    fn symbols_have_their_libraries_signatures() {
        for (symbol, expected) in [
            ("__nv_erf", "Math(Erf) [F64] f64"),
            ("__nv_erff", "Math(Erf) [F32] f32"),
            ("__nv_isinff", "Math(IsInf) [F32] i32"),
            ("__nv_isinfd", "Math(IsInf) [F64] i32"),
            ("__nv_llrintf", "Math(RoundEven) [F32] i64"),
            ("__nv_jnf", "Math(BesselJn) [I32, F32] f32"),
            ("__ocml_i0_f64", "Math(BesselI0) [F64] f64"),
            ("__nv_clzll", "Math(LeadingZeros) [I64] i32"),
            ("__nv_float2int_rd", "Math(Floor) [F32] i32"),
            ("__nv_float_as_uint", "Cast(Bits) [F32] i32"),
            ("__ocml_pown_f64", "Math(Powi) [F64, I32] f64"),
            ("__triton_hip_fast_fdividef", "Float(Div) [F32, F32] f32"),
        ] {
            assert_eq!(signature(symbol).as_deref(), Some(expected), "{symbol}");
        }
        for unknown in [
            "__nv_j2f",
            "__nv_fast_exp",
            "__ocml_exp",
            "expf",
            "__nv_",
            "__nv_fadd_rd",
        ] {
            assert_eq!(signature(unknown), None, "{unknown}");
        }
    }

    #[test]
    fn functions_find_their_symbols() {
        assert_eq!(Erf.symbol(F64, F64).as_deref(), Some("__nv_erf"));
        assert_eq!(IsNan.symbol(F64, I32).as_deref(), Some("__nv_isnand"));
        assert_eq!(RoundEven.symbol(F32, I64).as_deref(), Some("__nv_llrintf"));
    }
}
