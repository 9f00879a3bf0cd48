//! Float arithmetic. The approximate instructions get the correctly rounded result, which is within their bounds.

use super::Decoder;
use super::operands::Parts;
use crate::Fault;
use crate::float::{Format, Inexact, Rounding, power_of_two};
use crate::ptx::types::{Kind, Type};

/// How an instruction reads and rounds one element.
#[derive(Clone, Copy)]
pub(super) struct Arithmetic {
    pub(super) ty: Type,
    pub(super) rounding: Rounding,
    /// `.ftz`
    pub(super) flush: bool,
    /// `.sat`: results are kept within zero and one.
    pub(super) unit_range: bool,
    /// `.relu`
    pub(super) non_negative: bool,
    /// `.satfinite`
    pub(super) finite: bool,
}

pub(super) fn rounding(name: &str) -> Option<Rounding> {
    Some(match name {
        "rn" => Rounding::NearestEven,
        "rna" => Rounding::NearestAway,
        "rz" => Rounding::TowardZero,
        "rm" => Rounding::Down,
        "rp" => Rounding::Up,
        _ => return None,
    })
}

pub(super) fn exact(nearest: f64) -> Inexact {
    Inexact { nearest, error: 0.0 }
}

impl Arithmetic {
    pub(super) fn plain(ty: Type) -> Self {
        let ty = ty.element();
        let rounding = Rounding::NearestEven;
        Self {
            ty,
            rounding,
            flush: false,
            unit_range: false,
            non_negative: false,
            finite: false,
        }
    }

    pub(super) fn from_modifiers(parts: &mut Parts, ty: Type) -> Self {
        Self {
            ty: ty.element(),
            rounding: parts.take(rounding).unwrap_or(Rounding::NearestEven),
            flush: parts.flag("ftz"),
            unit_range: parts.flag("sat"),
            non_negative: parts.flag("relu"),
            finite: parts.flag("satfinite"),
        }
    }

    fn is_plain(self) -> bool {
        self.rounding == Rounding::NearestEven && !(self.flush || self.unit_range || self.non_negative || self.finite)
    }

    #[inline]
    fn flushed(self, bits: u64) -> u64 {
        let smallest_normal = match self.ty.kind {
            _ if !self.flush => return bits,
            Kind::Float(format) => format.smallest_normal(),
            _ => f64::MIN_POSITIVE,
        };
        if self.ty.number(bits).abs() < smallest_normal {
            bits & 1 << (self.ty.bits - 1)
        } else {
            bits
        }
    }

    #[inline]
    pub(super) fn read(self, bits: u64) -> f64 {
        self.ty.number(self.flushed(bits))
    }

    #[inline]
    pub(super) fn write(self, mut result: Inexact) -> u64 {
        if self.unit_range && result.nearest.is_nan() || (self.unit_range || self.non_negative) && result.nearest <= 0.0
        {
            result = exact(0.0);
        } else if self.unit_range && result.sticky() > 1.0 {
            result = exact(1.0);
        }
        self.flushed(match self.ty.kind {
            Kind::Float(Format::F32) if self.rounding == Rounding::NearestEven => single(result.sticky() as f32),
            Kind::Float(format) => {
                let encode = if self.finite {
                    Format::encode_saturating
                } else {
                    Format::encode
                };
                let padding = if format == Format::TF32 { 13 } else { 0 };
                u64::from(encode(format, result.sticky(), self.rounding)) << padding
            }
            _ => result.round(self.rounding).to_bits(),
        })
    }
}

/// The hardware gives one NaN, whatever the operands' payloads were.
#[inline]
fn single(value: f32) -> u64 {
    if value.is_nan() {
        0x7fff_ffff
    } else {
        value.to_bits().into()
    }
}

/// Applies `function` to each element of operands that may be packed.
#[inline]
pub(super) fn each_element<const N: usize>(ty: Type, operands: [u64; N], function: impl Fn([u64; N]) -> u64) -> u64 {
    let element = ty.element();
    (0..=u32::from(ty.packed)).fold(0, |result, index| {
        let shift = index * element.bits;
        result | function(operands.map(|operand| operand >> shift & element.mask())) << shift
    })
}

fn fused_multiply_add([a, b, c]: [f64; 3]) -> Inexact {
    let product = a * b;
    let nearest = a.mul_add(b, c);
    let sum = Inexact::sum(product, c);
    Inexact {
        nearest,
        error: (sum.nearest - nearest) + sum.error + a.mul_add(b, -product),
    }
}

fn divide(a: f64, b: f64) -> Inexact {
    let nearest = a / b;
    Inexact {
        nearest,
        error: nearest.mul_add(-b, a) * b.signum(),
    }
}

/// The smaller or larger operand, with -0 below +0. A NaN loses to a number.
pub(super) fn extreme(a: f64, b: f64, larger: bool) -> f64 {
    if a.is_nan() || !b.is_nan() && b.total_cmp(&a).is_gt() == larger {
        b
    } else {
        a
    }
}

/// The f64 approximations read and write only the upper 32 bits.
fn upper_half(value: f64) -> f64 {
    f64::from_bits(value.to_bits() & !u64::from(u32::MAX))
}

type Function = fn([f64; 3]) -> Inexact;

/// An instruction's number of sources, and what it computes.
fn function(parts: &mut Parts, arithmetic: Arithmetic) -> Option<(usize, Function)> {
    let approximate = parts.one_of(&["approx", "full"]) == Some("approx");
    let coarse = approximate && arithmetic.flush && arithmetic.ty == Type::F64;

    Some(match parts.name {
        // Mirrored, so that an exact zero comes out negative.
        "add" if arithmetic.rounding == Rounding::Down => (2, |[a, b, _]| Inexact {
            nearest: -(-a - b),
            ..Inexact::sum(a, b)
        }),
        "sub" if arithmetic.rounding == Rounding::Down => (2, |[a, b, _]| Inexact {
            nearest: -(b - a),
            ..Inexact::sum(a, -b)
        }),
        "add" => (2, |[a, b, _]| Inexact::sum(a, b)),
        "sub" => (2, |[a, b, _]| Inexact::sum(a, -b)),
        "mul" => (2, |[a, b, _]| Inexact {
            nearest: a * b,
            error: a.mul_add(b, -(a * b)),
        }),
        "fma" | "mad" => (3, fused_multiply_add),
        // It multiplies by the reciprocal, which flushes to zero for the largest divisors.
        "div" if approximate => (2, |[a, b, _]| {
            if b.abs() > power_of_two(126) {
                exact(a * (0.0 * b.signum()))
            } else {
                divide(a, b)
            }
        }),
        "div" => (2, |[a, b, _]| divide(a, b)),
        "rcp" if coarse => (1, |[a, ..]| exact(upper_half(upper_half(a).recip()))),
        "rcp" => (1, |[a, ..]| divide(1.0, a)),
        "sqrt" => (1, |[a, ..]| Inexact {
            nearest: a.sqrt(),
            error: a.sqrt().mul_add(-a.sqrt(), a),
        }),
        "rsqrt" if coarse => (1, |[a, ..]| exact(upper_half(upper_half(a).sqrt().recip()))),
        "rsqrt" => (1, |[a, ..]| exact(a.sqrt().recip())),
        "ex2" => (1, |[a, ..]| exact(a.exp2())),
        "lg2" => (1, |[a, ..]| exact(a.log2())),
        "sin" => (1, |[a, ..]| exact(a.sin())),
        "cos" => (1, |[a, ..]| exact(a.cos())),
        "tanh" => (1, |[a, ..]| exact(a.tanh())),
        _ => return None,
    })
}

impl<'m, 'a> Decoder<'m, 'a> {
    pub(super) fn float(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let ty = parts.ty()?;
        let arithmetic = Arithmetic::from_modifiers(parts, ty);
        if ty == Type::F32
            && let Some(narrow) = parts.take(Type::parse)
        {
            return self.mixed_precision(parts, narrow, arithmetic);
        }
        if ty.kind == Kind::Float(Format::BF16) {
            self.require(
                if matches!(parts.name, "fma" | "min" | "max" | "abs" | "neg") {
                    80
                } else {
                    90
                },
                parts,
            )?;
        }
        let sign = 1 << (arithmetic.ty.bits - 1);
        let native = ty == Type::F32 && arithmetic.is_plain();
        let f = |bits: u64| f32::from_bits(bits as u32);
        match parts.name {
            // The commonest instructions go straight to the host's.
            "add" if native => self.lanewise(parts, ty, [ty; 2], move |[a, b]| single(f(a) + f(b))),
            "sub" if native => self.lanewise(parts, ty, [ty; 2], move |[a, b]| single(f(a) - f(b))),
            "mul" if native => self.lanewise(parts, ty, [ty; 2], move |[a, b]| single(f(a) * f(b))),
            "fma" if native => self.lanewise(parts, ty, [ty; 3], move |[a, b, c]| single(f(a).mul_add(f(b), f(c)))),
            "neg" => self.lanewise(parts, ty, [ty], move |a| {
                each_element(ty, a, |[a]| arithmetic.flushed(a) ^ sign)
            }),
            "abs" => self.lanewise(parts, ty, [ty], move |a| {
                each_element(ty, a, |[a]| arithmetic.flushed(a) & !sign)
            }),
            "copysign" => self.lanewise(parts, ty, [ty; 2], move |[a, b]| a & sign | b & !sign),
            "min" | "max" => self.extremum(parts, ty, arithmetic),
            _ => self.rounded(parts, ty, arithmetic),
        }
    }

    /// An f32 `add`, `sub` or `fma` whose sources, but for the last, have 16 bits.
    fn mixed_precision(
        &mut self,
        parts: &mut Parts<'m, 'a>,
        narrow: Type,
        arithmetic: Arithmetic,
    ) -> Result<(), Fault> {
        self.require(100, parts)?;
        let exists =
            matches!(parts.name, "add" | "sub" | "fma") && narrow.is_float() && narrow.bits == 16 && !narrow.packed;
        let (sources, function) = function(parts, arithmetic)
            .filter(|_| exists)
            .ok_or_else(|| parts.unsupported())?;
        let mut types = [narrow; 3];
        types[sources - 1] = Type::F32;
        let to = self.destination(parts.operand()?, Type::F32)?;
        let mut from = [self.constant(0); 3];
        for (register, ty) in from[..sources].iter_mut().zip(types) {
            *register = self.source(parts.operand()?, ty)?;
        }
        self.compute(to, from, move |operands| {
            arithmetic.write(function(std::array::from_fn(|index| {
                types[index].number(operands[index])
            })))
        });
        Ok(())
    }

    fn extremum(&mut self, parts: &mut Parts<'m, 'a>, ty: Type, arithmetic: Arithmetic) -> Result<(), Fault> {
        let larger = parts.name == "max";
        let keep_nan = parts.flag("NaN");
        let magnitudes = parts.flag("abs");
        let xor_sign = parts.flag("xorsign");
        let three = parts.operands_left() == 4;
        self.require(
            if three {
                100
            } else if keep_nan || ty.element().bits == 16 {
                80
            } else {
                0
            },
            parts,
        )?;
        let to = self.destination(parts.operand()?, ty)?;
        let [a, b] = self.sources(parts, [ty; 2])?;
        let c = if three { self.source(parts.operand()?, ty)? } else { b };
        let pick = move |values: [f64; 3]| {
            let [a, b, c] = if magnitudes { values.map(f64::abs) } else { values };
            let negate = xor_sign && values[0].is_sign_negative() != values[1].is_sign_negative();
            match extreme(extreme(a, b, larger), c, larger) {
                _ if keep_nan && values.iter().any(|value| value.is_nan()) => f64::NAN,
                result if negate => -result,
                result => result,
            }
        };
        self.compute(to, [a, b, c], move |operands| {
            each_element(ty, operands, |elements| {
                arithmetic.write(exact(pick(elements.map(|bits| arithmetic.read(bits)))))
            })
        });
        Ok(())
    }

    fn rounded(&mut self, parts: &mut Parts<'m, 'a>, ty: Type, arithmetic: Arithmetic) -> Result<(), Fault> {
        let (sources, function) = function(parts, arithmetic).ok_or_else(|| parts.unsupported())?;
        let to = self.destination(parts.operand()?, ty)?;
        let mut from = [self.constant(0); 3];
        for register in &mut from[..sources] {
            *register = self.source(parts.operand()?, ty)?;
        }
        self.compute(to, from, move |operands| {
            each_element(ty, operands, |elements| {
                arithmetic.write(function(elements.map(|bits| arithmetic.read(bits))))
            })
        });
        Ok(())
    }
}
