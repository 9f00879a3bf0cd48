//! The vocabulary in which vector instructions are defined: a typed closure for one lane.

use std::marker::PhantomData;

use crate::amdgcn::state::operand::Type;
use crate::amdgcn::state::registers::MAX_LANES;
use crate::float::{Format, Rounding};

pub(super) const MAX_INPUTS: usize = 5;

pub(super) type Lanes = [u64; MAX_LANES];
pub(super) type Compute = fn(&[Lanes; MAX_INPUTS], &mut [u64]);

/// Where one of a closure's parameters comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Input {
    Operand(Type),
    /// The destination's old value.
    Destination(Type),
    /// A lane mask: the next operand, or `vcc` if none is left.
    Mask,
    /// Whether the instruction has the `clamp` modifier.
    Clamp,
    /// [`Semantics::immediate`].
    Immediate,
    Mode,
    Lane,
}

#[derive(Clone, Copy)]
pub(super) struct Semantics {
    pub(super) inputs: &'static [Input],
    /// An operand's type, or [`Input::Mask`] for a comparison.
    pub(super) result: Input,
    pub(super) compute: Compute,
    /// A second result, which goes to a lane mask. It takes the same inputs.
    pub(super) carry: Option<Compute>,
    pub(super) immediate: u64,
}

impl Semantics {
    pub(super) fn with_carry(self, carry: Self) -> Self {
        Self {
            carry: Some(carry.compute),
            ..self
        }
    }

    pub(super) fn with_immediate(self, immediate: u64) -> Self {
        Self { immediate, ..self }
    }
}

/// Makes [`Semantics`] of a closure whose parameter and result types are [`Bits`].
macro_rules! op {
    (|$($name:ident: $input:ty),*| -> $result:ty $body:block) => {{
        use $crate::amdgcn::units::vector::semantics::{Bits, Semantics};
        Semantics {
            inputs: const { &[$(<$input as Bits>::INPUT),*] },
            result: <$result as Bits>::INPUT,
            compute: |inputs, results| {
                let [$($name),*, ..] = inputs;
                for (lane, result) in (0..$crate::amdgcn::state::registers::MAX_LANES).zip(results) {
                    $(let $name = <$input as Bits>::decode($name[lane]);)*
                    *result = <$result as Bits>::encode($body);
                }
            },
            carry: None,
            immediate: 0,
        }
    }};
}
pub(super) use op;

/// How a parameter or result is held in a register.
pub(super) trait Bits {
    const INPUT: Input;
    type Native;

    /// Ignores any bits above the type's own.
    fn decode(bits: u64) -> Self::Native;
    fn encode(value: Self::Native) -> u64;
}

macro_rules! bits {
    ($($marker:ty: $input:expr, $native:ty, $decode:expr, $encode:expr;)*) => {$(
        impl Bits for $marker {
            const INPUT: Input = $input;
            type Native = $native;

            #[inline(always)]
            fn decode(bits: u64) -> $native {
                $decode(bits)
            }

            #[inline(always)]
            fn encode(value: $native) -> u64 {
                $encode(value)
            }
        }
    )*};
}

// Floats of every width are computed with as doubles, in which one sum, product, quotient or root of narrower floats
// is close enough to round correctly.
pub(super) struct F16;
pub(super) struct F32;
pub(super) struct F64;
/// Two 16-bit floats, undecoded.
pub(super) struct Pair;
pub(super) struct Mask;
pub(super) struct Clamp;
pub(super) struct Immediate;
pub(super) struct Mode;
pub(super) struct Lane;
/// The destination's old value.
pub(super) struct Old<T>(PhantomData<T>);
/// A value of type `T`, undecoded.
pub(super) struct Raw<T>(PhantomData<T>);

bits! {
    u8: Input::Operand(Type::B8), u8, |bits| bits as u8, u64::from;
    u16: Input::Operand(Type::B16), u16, |bits| bits as u16, u64::from;
    i16: Input::Operand(Type::B16), i16, |bits| bits as i16, |value| u64::from(value as u16);
    u32: Input::Operand(Type::B32), u32, |bits| bits as u32, u64::from;
    i32: Input::Operand(Type::B32), i32, |bits| bits as i32, |value| u64::from(value as u32);
    u64: Input::Operand(Type::B64), u64, u64::from, u64::from;
    i64: Input::Operand(Type::I64), i64, |bits| bits as i64, |value| value as u64;
    F16: Input::Operand(Type::F16), f64, |bits| Format::F16.decode(bits as u32), encode_half;
    F32: Input::Operand(Type::F32), f64, |bits| f32::from_bits(bits as u32).into(), encode_single;
    F64: Input::Operand(Type::F64), f64, f64::from_bits, encode_double;
    Pair: Input::Operand(Type::Pair), u32, |bits| bits as u32, u64::from;
    Mask: Input::Mask, bool, |bits| bits != 0, u64::from;
    Clamp: Input::Clamp, bool, |bits| bits != 0, u64::from;
    Immediate: Input::Immediate, u32, |bits| bits as u32, u64::from;
    Mode: Input::Mode, u32, |bits| bits as u32, u64::from;
    Lane: Input::Lane, u32, |bits| bits as u32, u64::from;
}

// Every NaN result is the quiet one with no payload, so that results do not depend on the host.

#[inline(always)]
fn encode_half(value: f64) -> u64 {
    if value.is_nan() {
        0x7e00
    } else {
        Format::F16.encode(value, Rounding::NearestEven).into()
    }
}

#[inline(always)]
fn encode_single(value: f64) -> u64 {
    if value.is_nan() {
        0x7fc0_0000
    } else {
        (value as f32).to_bits().into()
    }
}

#[inline(always)]
fn encode_double(value: f64) -> u64 {
    if value.is_nan() { 0x7ff8 << 48 } else { value.to_bits() }
}

impl<T: Bits> Bits for Old<T> {
    const INPUT: Input = match T::INPUT {
        Input::Operand(ty) => Input::Destination(ty),
        other => other,
    };
    type Native = T::Native;

    #[inline(always)]
    fn decode(bits: u64) -> T::Native {
        T::decode(bits)
    }

    #[inline(always)]
    fn encode(value: T::Native) -> u64 {
        T::encode(value)
    }
}

impl<T: Bits> Bits for Raw<T> {
    const INPUT: Input = T::INPUT;
    type Native = u64;

    #[inline(always)]
    fn decode(bits: u64) -> u64 {
        bits
    }

    #[inline(always)]
    fn encode(value: u64) -> u64 {
        value
    }
}
