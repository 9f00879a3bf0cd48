//! Conversions.

use super::semantics::{Bits, F16, F32, F64, Immediate, Mode, Pair, Raw, Semantics, op};
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::mode;
use crate::float::{Format, Rounding};

/// `name` is what follows `v_cvt_`.
pub(super) fn lookup(arch: Arch, name: &str) -> Option<Semantics> {
    // Rust's casts to integers truncate, saturate and turn NaN into zero, as the hardware's do.
    Some(match name {
        "f32_f16" => op!(|a: F16| -> F32 { a }),
        "f16_f32" => op!(|a: F32| -> F16 { a }),
        "f64_f32" => op!(|a: F32| -> F64 { a }),
        "f32_f64" => op!(|a: F64| -> F32 { a }),
        "f32_bf16" if arch == Arch::Gfx950 => op!(|a: u16| -> u32 { u32::from(a) << 16 }),
        "f16_i16" => op!(|a: i16| -> F16 { a.into() }),
        "f16_u16" => op!(|a: u16| -> F16 { a.into() }),
        "f32_i32" => op!(|a: i32| -> F32 { a.into() }),
        "f32_u32" => op!(|a: u32| -> F32 { a.into() }),
        "f64_i32" => op!(|a: i32| -> F64 { a.into() }),
        "f64_u32" => op!(|a: u32| -> F64 { a.into() }),
        "i16_f16" => op!(|a: F16| -> i16 { a as i16 }),
        "u16_f16" => op!(|a: F16| -> u16 { a as u16 }),
        "i32_f32" => op!(|a: F32| -> i32 { a as i32 }),
        "u32_f32" => op!(|a: F32| -> u32 { a as u32 }),
        "i32_f64" => op!(|a: F64| -> i32 { a as i32 }),
        "u32_f64" => op!(|a: F64| -> u32 { a as u32 }),
        "flr_i32_f32" | "floor_i32_f32" => op!(|a: F32| -> i32 { a.floor() as i32 }),
        "i32_i16" => op!(|a: i16| -> i32 { a.into() }),
        "u32_u16" => op!(|a: u16| -> u32 { a.into() }),
        "f32_ubyte0" | "f32_ubyte1" | "f32_ubyte2" | "f32_ubyte3" => {
            op!(|a: u32, byte: Immediate| -> F32 { (a >> (8 * byte) & 0xff).into() })
                .with_immediate(name.strip_prefix("f32_ubyte")?.parse().ok()?)
        }
        "pk_i16_f32" => op!(|a: F32, b: F32| -> u32 { pack([a, b], |x| (x as i16 as u16).into()) }),
        "pk_u16_f32" => op!(|a: F32, b: F32| -> u32 { pack([a, b], |x| (x as u16).into()) }),
        "pk_i16_i32" => op!(|a: i32, b: i32| -> u32 { pack([a.into(), b.into()], |x| (x as i16 as u16).into()) }),
        "pk_u16_u32" => op!(|a: u32, b: u32| -> u32 { pack([a.into(), b.into()], |x| (x as u16).into()) }),
        "pkrtz_f16_f32" | "pk_rtz_f16_f32" => {
            op!(|a: F32, b: F32| -> u32 { pack([a, b], |x| Format::F16.encode(x, Rounding::TowardZero)) })
        }
        "pk_f16_f32" if arch == Arch::Gfx950 => {
            op!(|a: F32, b: F32, mode: Mode| -> u32 { pack([a, b], |x| narrow(Format::F16, x, mode, true)) })
        }
        "pk_bf16_f32" if arch == Arch::Gfx950 => {
            op!(|a: F32, b: F32, mode: Mode| -> u32 { pack([a, b], |x| narrow(Format::BF16, x, mode, true)) })
        }
        _ if matches!(arch, Arch::Gfx90a | Arch::Gfx1100) => return None,
        _ => return small_float(arch, name),
    })
}

/// The formats that an immediate can name, by their place here.
const FORMATS: [Format; 7] = [
    Format::E4M3,
    Format::E5M2,
    Format::E4M3_FNUZ,
    Format::E5M2_FNUZ,
    Format::E2M1,
    Format::F16,
    Format::BF16,
];
/// In an immediate, above the two formats: infinity does not saturate.
const KEEPS_INFINITY: u32 = 1 << 8;

/// Conversions to and from 8-bit and 4-bit floats. gfx950's scaled forms use only the scale's exponent.
fn small_float(arch: Arch, name: &str) -> Option<Semantics> {
    let (rest, from) = name.rsplit_once('_')?;
    let (form, to) = rest.rsplit_once('_').unwrap_or(("", rest));
    let semantics = match (form, to, from) {
        _ if form.starts_with("scalef32") && arch != Arch::Gfx950 => return None,
        ("", "f32", "fp8" | "bf8") => op!(|a: u8, formats: Immediate| -> F32 { source(formats).decode(a.into()) }),
        ("pk", "f32", "fp8" | "bf8") => op!(|a: u16, formats: Immediate| -> u64 { singles(unpack(a, formats, ONE)) }),
        ("pk", "fp8" | "bf8", "f32") => {
            op!(|a: F32, b: F32, formats: Immediate, mode: Mode| -> u16 { bytes([a, b], ONE, formats, mode) })
        }
        ("scalef32", "f32", "fp8" | "bf8") => {
            op!(|a: u8, scale: Raw<F32>, formats: Immediate| -> F32 { unpack(a, formats, scale)[0] })
        }
        ("scalef32_pk", "f32", "fp8" | "bf8") => {
            op!(|a: u16, scale: Raw<F32>, formats: Immediate| -> u64 { singles(unpack(a, formats, scale)) })
        }
        ("scalef32_pk", "f32", "fp4") => {
            op!(|a: u8, scale: Raw<F32>, formats: Immediate| -> u64 { singles(unpack(a, formats, scale)) })
        }
        ("scalef32_pk", "f16" | "bf16", "fp8" | "bf8") => {
            op!(|a: u16, scale: Raw<F32>, formats: Immediate, mode: Mode| -> u32 {
                pack(unpack(a, formats, scale), |x| narrow(target(formats), x, mode, true))
            })
        }
        ("scalef32_pk", "f16" | "bf16", "fp4") => {
            op!(|a: u8, scale: Raw<F32>, formats: Immediate, mode: Mode| -> u32 {
                pack(unpack(a, formats, scale), |x| narrow(target(formats), x, mode, true))
            })
        }
        ("scalef32_pk", "fp4", "f32") => op!(|a: F32, b: F32, scale: Raw<F32>| -> u8 { nibbles([a, b], scale) }),
        ("scalef32_pk", "fp8" | "bf8", "f32") => {
            op!(
                |a: F32, b: F32, scale: Raw<F32>, formats: Immediate, mode: Mode| -> u16 {
                    bytes([a, b], scale, formats, mode)
                }
            )
        }
        ("scalef32_pk", "fp8" | "bf8", "f16" | "bf16") => {
            op!(|a: Pair, scale: Raw<F32>, formats: Immediate, mode: Mode| -> u16 {
                bytes(
                    [a, a >> 16].map(|half| source(formats).decode(half)),
                    scale,
                    formats,
                    mode,
                )
            })
        }
        _ => return None,
    };
    let place = |name| {
        let format = named_format(arch, name);
        FORMATS.iter().position(|known| Some(*known) == format).unwrap_or(0) as u32
    };
    let keeps_infinity = if arch == Arch::Gfx1201 { KEEPS_INFINITY } else { 0 };
    Some(semantics.with_immediate((place(from) | place(to) << 4 | keeps_infinity).into()))
}

/// The format that mnemonics call `name`. gfx942 has its own pair of 8-bit formats.
pub(crate) fn named_format(arch: Arch, name: &str) -> Option<Format> {
    Some(match (name, arch) {
        ("fp8", Arch::Gfx942) => Format::E4M3_FNUZ,
        ("bf8", Arch::Gfx942) => Format::E5M2_FNUZ,
        ("fp8", _) => Format::E4M3,
        ("bf8", _) => Format::E5M2,
        ("fp4", _) => Format::E2M1,
        ("f16", _) => Format::F16,
        ("bf16", _) => Format::BF16,
        _ => return None,
    })
}

const ONE: u64 = 1f32.to_bits() as u64;

fn source(formats: u32) -> Format {
    FORMATS[formats as usize & 15]
}

fn target(formats: u32) -> Format {
    FORMATS[formats as usize >> 4 & 15]
}

/// The value of an E8M0 scale.
pub(crate) fn block_scale(exponent: u8) -> f64 {
    if exponent == u8::MAX {
        f64::NAN
    } else {
        crate::float::power_of_two(i32::from(exponent) - 127)
    }
}

fn unpack(bits: impl Into<u32>, formats: u32, scale: u64) -> [f64; 2] {
    let bits = bits.into();
    let format = source(formats);
    [bits, bits >> format.bits()].map(|bits| format.decode(bits) * block_scale((scale >> 23) as u8))
}

fn singles([low, high]: [f64; 2]) -> u64 {
    F32::encode(low) | F32::encode(high) << 32
}

fn pack([low, high]: [f64; 2], encode: impl Fn(f64) -> u32) -> u32 {
    encode(low) | encode(high) << 16
}

fn bytes(values: [f64; 2], scale: u64, formats: u32, mode: u32) -> u16 {
    let scale = block_scale((scale >> 23) as u8);
    let keeps_infinity = formats & KEEPS_INFINITY != 0;
    u16::from_le_bytes(values.map(|value| narrow(target(formats), value / scale, mode, keeps_infinity) as u8))
}

/// fp4 has no infinity, so it always saturates.
fn nibbles(values: [f64; 2], scale: u64) -> u8 {
    let scale = block_scale((scale >> 23) as u8);
    let [low, high] = values.map(|value| Format::E2M1.encode_saturating(value / scale, Rounding::NearestEven));
    (low | high << 4) as u8
}

fn narrow(format: Format, value: f64, mode: u32, keeps_infinity: bool) -> u32 {
    if mode & mode::SATURATE != 0 && !(keeps_infinity && value.is_infinite()) {
        format.encode_saturating(value, Rounding::NearestEven)
    } else {
        format.encode(value, Rounding::NearestEven)
    }
}
