//! Integer and bitwise instructions, and comparisons, under their CDNA names.

use std::cmp::Ordering;

use super::semantics::{Bits, Clamp, F16, F32, F64, Immediate, Lane, Mask, Old, Semantics, op};

pub(super) fn lookup(name: &str) -> Option<Semantics> {
    bitwise(name)
        .or_else(|| sum(name))
        .or_else(|| product(name))
        .or_else(|| ordering(name))
}

fn bitwise(name: &str) -> Option<Semantics> {
    Some(match name {
        "mov_b16" => op!(|a: u16| -> u16 { a }),
        "mov_b32" | "accvgpr_read_b32" | "accvgpr_write_b32" | "accvgpr_mov_b32" => op!(|a: u32| -> u32 { a }),
        "mov_b64" => op!(|a: u64| -> u64 { a }),
        "cndmask_b16" => op!(|a: u16, b: u16, pick: Mask| -> u16 { if pick { b } else { a } }),
        "cndmask_b32" => op!(|a: u32, b: u32, pick: Mask| -> u32 { if pick { b } else { a } }),
        "not_b16" => op!(|a: u16| -> u16 { !a }),
        "and_b16" => op!(|a: u16, b: u16| -> u16 { a & b }),
        "or_b16" => op!(|a: u16, b: u16| -> u16 { a | b }),
        "xor_b16" => op!(|a: u16, b: u16| -> u16 { a ^ b }),
        "not_b32" => op!(|a: u32| -> u32 { !a }),
        "and_b32" => op!(|a: u32, b: u32| -> u32 { a & b }),
        "or_b32" => op!(|a: u32, b: u32| -> u32 { a | b }),
        "xor_b32" => op!(|a: u32, b: u32| -> u32 { a ^ b }),
        "xnor_b32" => op!(|a: u32, b: u32| -> u32 { !(a ^ b) }),
        "or3_b32" => op!(|a: u32, b: u32, c: u32| -> u32 { a | b | c }),
        "xor3_b32" => op!(|a: u32, b: u32, c: u32| -> u32 { a ^ b ^ c }),
        "and_or_b32" => op!(|a: u32, b: u32, c: u32| -> u32 { a & b | c }),
        "lshl_or_b32" => op!(|a: u32, b: u32, c: u32| -> u32 { a.wrapping_shl(b) | c }),
        "bitop3_b32" => op!(|a: u32, b: u32, c: u32, table: Immediate| -> u32 { truth_table(a, b, c, table) }),
        "bitop3_b16" => op!(|a: u16, b: u16, c: u16, table: Immediate| -> u16 {
            truth_table(a.into(), b.into(), c.into(), table) as u16
        }),
        "lshlrev_b16" => op!(|by: u16, a: u16| -> u16 { a.wrapping_shl(by.into()) }),
        "lshrrev_b16" => op!(|by: u16, a: u16| -> u16 { a.wrapping_shr(by.into()) }),
        "ashrrev_i16" => op!(|by: u16, a: i16| -> i16 { a.wrapping_shr(by.into()) }),
        "lshlrev_b32" => op!(|by: u32, a: u32| -> u32 { a.wrapping_shl(by) }),
        "lshrrev_b32" => op!(|by: u32, a: u32| -> u32 { a.wrapping_shr(by) }),
        "ashrrev_i32" => op!(|by: u32, a: i32| -> i32 { a.wrapping_shr(by) }),
        "lshlrev_b64" => op!(|by: u32, a: u64| -> u64 { a.wrapping_shl(by) }),
        "lshrrev_b64" => op!(|by: u32, a: u64| -> u64 { a.wrapping_shr(by) }),
        "ashrrev_i64" => op!(|by: u32, a: i64| -> i64 { a.wrapping_shr(by) }),
        "alignbit_b32" => op!(|high: u32, low: u32, by: u32| -> u32 { (join(high, low) >> (by & 31)) as u32 }),
        "alignbyte_b32" => op!(|high: u32, low: u32, by: u32| -> u32 { (join(high, low) >> (8 * (by & 3))) as u32 }),
        "bfe_u32" => op!(|a: u32, from: u32, bits: u32| -> u32 { a.wrapping_shr(from) & low_mask(bits) }),
        "bfe_i32" => op!(|a: i32, from: u32, bits: u32| -> i32 {
            let spare = 32 - (bits & 31);
            a.wrapping_shr(from)
                .checked_shl(spare)
                .map_or(0, |field| field >> spare)
        }),
        "bfi_b32" => op!(|mask: u32, a: u32, b: u32| -> u32 { mask & a | !mask & b }),
        "bfm_b32" => op!(|bits: u32, from: u32| -> u32 { low_mask(bits).wrapping_shl(from) }),
        "bfrev_b32" => op!(|a: u32| -> u32 { a.reverse_bits() }),
        "perm_b32" => op!(|high: u32, low: u32, selectors: u32| -> u32 {
            u32::from_le_bytes(
                selectors
                    .to_le_bytes()
                    .map(|selector| select_byte(join(high, low), selector)),
            )
        }),
        "bcnt_u32_b32" => op!(|a: u32, b: u32| -> u32 { b.wrapping_add(a.count_ones()) }),
        "mbcnt_lo_u32_b32" => op!(|a: u32, b: u32, lane: Lane| -> u32 { b.wrapping_add(ones_below(a.into(), lane)) }),
        "mbcnt_hi_u32_b32" => op!(|a: u32, b: u32, lane: Lane| -> u32 { b.wrapping_add(ones_below(join(a, 0), lane)) }),
        "ffbh_u32" => op!(|a: u32| -> u32 { if a == 0 { u32::MAX } else { a.leading_zeros() } }),
        "ffbl_b32" => op!(|a: u32| -> u32 { if a == 0 { u32::MAX } else { a.trailing_zeros() } }),
        "ffbh_i32" => op!(|a: i32| -> u32 { leading_sign_bits(a) }),
        _ => return None,
    })
}

fn sum(name: &str) -> Option<Semantics> {
    macro_rules! clamped {
        ($ty:ty, $wrapping:ident, $saturating:ident) => {
            op!(|a: $ty, b: $ty, clamp: Clamp| -> $ty { if clamp { a.$saturating(b) } else { a.$wrapping(b) } })
        };
    }
    Some(match name {
        "add_u16" => clamped!(u16, wrapping_add, saturating_add),
        "add_i16" => clamped!(i16, wrapping_add, saturating_add),
        "add_u32" => clamped!(u32, wrapping_add, saturating_add),
        "add_i32" => clamped!(i32, wrapping_add, saturating_add),
        "sub_u16" => clamped!(u16, wrapping_sub, saturating_sub),
        "sub_i16" => clamped!(i16, wrapping_sub, saturating_sub),
        "sub_u32" => clamped!(u32, wrapping_sub, saturating_sub),
        "sub_i32" => clamped!(i32, wrapping_sub, saturating_sub),
        "subrev_u16" => op!(|a: u16, b: u16| -> u16 { b.wrapping_sub(a) }),
        "subrev_u32" => op!(|a: u32, b: u32| -> u32 { b.wrapping_sub(a) }),
        "add_co_u32" => op!(|a: u32, b: u32| -> u32 { a.wrapping_add(b) })
            .with_carry(op!(|a: u32, b: u32| -> Mask { a.overflowing_add(b).1 })),
        "sub_co_u32" => {
            op!(|a: u32, b: u32| -> u32 { a.wrapping_sub(b) }).with_carry(op!(|a: u32, b: u32| -> Mask { a < b }))
        }
        "subrev_co_u32" => {
            op!(|a: u32, b: u32| -> u32 { b.wrapping_sub(a) }).with_carry(op!(|a: u32, b: u32| -> Mask { b < a }))
        }
        "addc_co_u32" => op!(|a: u32, b: u32, c: Mask| -> u32 { a.carrying_add(b, c).0 })
            .with_carry(op!(|a: u32, b: u32, c: Mask| -> Mask { a.carrying_add(b, c).1 })),
        "subb_co_u32" => op!(|a: u32, b: u32, c: Mask| -> u32 { a.borrowing_sub(b, c).0 })
            .with_carry(op!(|a: u32, b: u32, c: Mask| -> Mask { a.borrowing_sub(b, c).1 })),
        "subbrev_co_u32" => op!(|a: u32, b: u32, c: Mask| -> u32 { b.borrowing_sub(a, c).0 })
            .with_carry(op!(|a: u32, b: u32, c: Mask| -> Mask { b.borrowing_sub(a, c).1 })),
        "add3_u32" => op!(|a: u32, b: u32, c: u32| -> u32 { a.wrapping_add(b).wrapping_add(c) }),
        "xad_u32" => op!(|a: u32, b: u32, c: u32| -> u32 { (a ^ b).wrapping_add(c) }),
        "sad_u32" => op!(|a: u32, b: u32, c: u32| -> u32 { a.abs_diff(b).wrapping_add(c) }),
        "add_lshl_u32" => op!(|a: u32, b: u32, by: u32| -> u32 { a.wrapping_add(b).wrapping_shl(by) }),
        "lshl_add_u32" => op!(|a: u32, by: u32, c: u32| -> u32 { a.wrapping_shl(by).wrapping_add(c) }),
        // The shifter reaches only to four; larger counts act as zero.
        "lshl_add_u64" => {
            op!(|a: u64, by: u32, c: u64| -> u64 { (a << if by & 7 > 4 { 0 } else { by & 7 }).wrapping_add(c) })
        }
        _ => return None,
    })
}

fn product(name: &str) -> Option<Semantics> {
    Some(match name {
        "mul_lo_u16" => op!(|a: u16, b: u16| -> u16 { a.wrapping_mul(b) }),
        "mul_lo_u32" => op!(|a: u32, b: u32| -> u32 { a.wrapping_mul(b) }),
        "mul_hi_u32" => op!(|a: u32, b: u32| -> u32 { (wide(a, b) >> 32) as u32 }),
        "mul_hi_i32" => op!(|a: i32, b: i32| -> i32 { (signed_wide(a, b) >> 32) as i32 }),
        "mul_u32_u24" => op!(|a: u32, b: u32| -> u32 { wide24(a, b) as u32 }),
        "mul_i32_i24" => op!(|a: i32, b: i32| -> i32 { signed_wide24(a, b) as i32 }),
        "mul_hi_u32_u24" => op!(|a: u32, b: u32| -> u32 { (wide24(a, b) >> 32) as u32 }),
        "mul_hi_i32_i24" => op!(|a: i32, b: i32| -> i32 { (signed_wide24(a, b) >> 32) as i32 }),
        "mad_u32_u24" => op!(|a: u32, b: u32, c: u32| -> u32 { c.wrapping_add(wide24(a, b) as u32) }),
        "mad_i32_i24" => op!(|a: i32, b: i32, c: i32| -> i32 { c.wrapping_add(signed_wide24(a, b) as i32) }),
        "mad_u16" | "mad_i16" | "mad_legacy_u16" => {
            op!(|a: u16, b: u16, c: u16| -> u16 { a.wrapping_mul(b).wrapping_add(c) })
        }
        "mad_u32_u16" => op!(|a: u16, b: u16, c: u32| -> u32 { c.wrapping_add(u32::from(a) * u32::from(b)) }),
        "mad_i32_i16" => op!(|a: i16, b: i16, c: i32| -> i32 { c.wrapping_add(i32::from(a) * i32::from(b)) }),
        "mad_u64_u32" => {
            op!(|a: u32, b: u32, c: u64| -> u64 { wide(a, b).wrapping_add(c) }).with_carry(op!(|a: u32,
                                                                                                b: u32,
                                                                                                c: u64|
             -> Mask {
                wide(a, b).overflowing_add(c).1
            }))
        }
        "mad_i64_i32" => op!(|a: i32, b: i32, c: i64| -> i64 { signed_wide(a, b).wrapping_add(c) }).with_carry(op!(
            |a: i32, b: i32, c: i64| -> Mask { signed_wide(a, b).saturating_add(c) < 0 }
        )),
        "dot4c_i32_i8" => op!(|a: u32, b: u32, c: Old<i32>| -> i32 { dot4(a, b, c, 3) }),
        "dot4_i32_i8" => op!(|a: u32, b: u32, c: i32| -> i32 { dot4(a, b, c, 3) }),
        "dot4_u32_u8" | "dot4_i32_iu8" => {
            op!(|a: u32, b: u32, c: i32, signs: Immediate| -> i32 { dot4(a, b, c, signs) })
        }
        _ => return None,
    })
}

fn ordering(name: &str) -> Option<Semantics> {
    fn of<T: Bits<Native: Ord + Copy>>(stem: &str) -> Option<Semantics> {
        Some(match stem {
            "min" => op!(|a: T, b: T| -> T { a.min(b) }),
            "max" => op!(|a: T, b: T| -> T { a.max(b) }),
            "min3" => op!(|a: T, b: T, c: T| -> T { a.min(b).min(c) }),
            "max3" => op!(|a: T, b: T, c: T| -> T { a.max(b).max(c) }),
            "med3" => op!(|a: T, b: T, c: T| -> T { a.min(b).max(a.max(b).min(c)) }),
            "minmax" => op!(|a: T, b: T, c: T| -> T { a.min(b).max(c) }),
            "maxmin" => op!(|a: T, b: T, c: T| -> T { a.max(b).min(c) }),
            _ => return None,
        })
    }
    match name.split_once('_')? {
        (stem, "u16") => of::<u16>(stem),
        (stem, "i16") => of::<i16>(stem),
        (stem, "u32") => of::<u32>(stem),
        (stem, "i32") => of::<i32>(stem),
        _ => None,
    }
}

/// `name` is what follows `v_cmp_`, as in `lt_f32`.
pub(super) fn comparison(name: &str) -> Option<Semantics> {
    /// A condition's place here has one bit for each outcome that it accepts: less, equal, greater, unordered.
    const CONDITIONS: [&str; 16] = [
        "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "t",
    ];
    fn of<T: Bits<Native: PartialOrd>>() -> Semantics {
        op!(|a: T, b: T, accepted: Immediate| -> Mask {
            let outcome = match a.partial_cmp(&b) {
                Some(Ordering::Less) => 1,
                Some(Ordering::Equal) => 2,
                Some(Ordering::Greater) => 4,
                None => 8,
            };
            accepted & outcome != 0
        })
    }
    let (condition, ty) = name.split_once('_')?;
    let condition = match condition {
        "ne" => "lg",
        "tru" => "t",
        other => other,
    };
    let semantics = match ty {
        "u16" => of::<u16>(),
        "i16" => of::<i16>(),
        "u32" => of::<u32>(),
        "i32" => of::<i32>(),
        "u64" => of::<u64>(),
        "i64" => of::<i64>(),
        "f16" => of::<F16>(),
        "f32" => of::<F32>(),
        "f64" => of::<F64>(),
        _ => return None,
    };
    Some(semantics.with_immediate(CONDITIONS.iter().position(|known| *known == condition)? as u64))
}

/// How many bits from the top equal the sign; all ones if every bit does.
pub(crate) fn leading_sign_bits(value: i32) -> u32 {
    match value ^ value >> 31 {
        0 => u32::MAX,
        magnitude => magnitude.leading_zeros(),
    }
}

fn join(high: u32, low: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn low_mask(bits: u32) -> u32 {
    (1 << (bits & 31)) - 1
}

fn ones_below(mask: u64, lane: u32) -> u32 {
    (mask & ((1 << lane) - 1)).count_ones()
}

fn truth_table(a: u32, b: u32, c: u32, table: u32) -> u32 {
    let literal = |value: u32, positive: u32| if positive != 0 { value } else { !value };
    let rows = (0..8).filter(|row| table >> row & 1 == 1);
    rows.fold(0, |result, row| {
        result | literal(a, row & 4) & literal(b, row & 2) & literal(c, row & 1)
    })
}

fn select_byte(bytes: u64, selector: u8) -> u8 {
    match selector {
        0..8 => (bytes >> (8 * selector)) as u8,
        8..12 => ((bytes >> (16 * (selector - 8))) as i16 >> 15) as u8,
        12 => 0,
        _ => 0xff,
    }
}

fn wide(a: u32, b: u32) -> u64 {
    u64::from(a) * u64::from(b)
}

fn signed_wide(a: i32, b: i32) -> i64 {
    i64::from(a) * i64::from(b)
}

fn wide24(a: u32, b: u32) -> u64 {
    wide(a & 0xff_ffff, b & 0xff_ffff)
}

fn signed_wide24(a: i32, b: i32) -> i64 {
    signed_wide(a << 8 >> 8, b << 8 >> 8)
}

/// `signs` has a bit for each of `a` and `b` whose bytes are signed.
fn dot4(a: u32, b: u32, sum: i32, signs: u32) -> i32 {
    let widen = |byte: u8, signed: u32| {
        if signed != 0 {
            i32::from(byte as i8)
        } else {
            i32::from(byte)
        }
    };
    let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
    pairs.fold(sum, |sum, (a, b)| {
        sum.wrapping_add(widen(a, signs & 1) * widen(b, signs & 2))
    })
}
