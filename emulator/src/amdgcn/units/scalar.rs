//! Scalar integer instructions.

use crate::Fault;
use crate::amdgcn::state::operand::{Operand, Type};
use crate::amdgcn::state::registers::{EXEC, File, Registers};
use crate::amdgcn::text::decoder::Decoder;

/// Takes the sources, zero-extended, and SCC. The result is cut to the destination's size.
type Compute = fn(u64, u64, bool) -> u64;

/// What an instruction leaves in SCC.
#[derive(Clone, Copy)]
enum Scc {
    Unchanged,
    NonZero,
    /// Whether the result does not fit an unsigned 32-bit integer.
    Carry,
    /// Whether it does not fit a signed one.
    Overflow,
    Test(fn(u64, u64) -> bool),
}

pub(crate) struct Scalar {
    sources: [Operand; 2],
    destination: Option<Registers>,
    result_mask: u64,
    compute: Compute,
    scc: Scc,
    /// The result goes to `exec`, whose old value is the second source and goes to the destination.
    saves_exec: bool,
}

impl Scalar {
    pub(crate) fn execute(&self, file: &mut File) {
        let [a, b] = self.sources.map(|source| source.value(file, 0));
        let result = (self.compute)(a, b, file.scc);
        file.scc = match self.scc {
            Scc::Unchanged => file.scc,
            Scc::NonZero => result & self.result_mask != 0,
            Scc::Carry => result >> 32 != 0,
            Scc::Overflow => result != result as i32 as u64,
            Scc::Test(test) => test(a, b),
        };
        if let Some(destination) = self.destination {
            file.set_scalar(destination, if self.saves_exec { b } else { result });
        }
        if self.saves_exec {
            file.set_exec(result);
        }
    }
}

pub(crate) fn decode(decoder: &mut Decoder, name: &str) -> Result<Option<Scalar>, Fault> {
    let name = classic_name(name);
    let Some((stem, suffix)) = name.rsplit_once('_') else {
        return Ok(None);
    };
    let ty = match suffix {
        "b32" | "u32" | "i32" | "b16" | "i16" | "i8" => Type::B32,
        "b64" | "u64" => Type::B64,
        "i64" => Type::I64,
        _ => return Ok(None),
    };
    let zero = Operand::Constant(0);
    let mut scalar = Scalar {
        sources: [zero; 2],
        destination: None,
        result_mask: u64::MAX >> (64 - ty.bits()),
        compute: |a, _, _| a,
        scc: Scc::Unchanged,
        saves_exec: false,
    };
    if let Some(test) = comparison(stem, suffix) {
        scalar.scc = Scc::Test(test);
        scalar.sources[0] = decoder.uniform_operand(ty)?;
        scalar.sources[1] = match stem.split_once('_') {
            Some(("cmpk", _)) => short_constant(decoder, suffix == "i32")?,
            Some(_) => decoder.uniform_operand(ty)?,
            None => decoder.uniform_operand(Type::B32)?,
        };
    } else if let Some((compute, scc)) = stem.strip_suffix("_saveexec").and_then(logic) {
        let exec = Registers::new(EXEC, ty.words());
        let destination = decoder.write_scalar_or_null(ty.words())?;
        let sources = [decoder.uniform_operand(ty)?, Operand::Registers(decoder.write(exec))];
        scalar = Scalar {
            sources,
            destination,
            compute,
            scc,
            saves_exec: true,
            ..scalar
        };
    } else if let Some((compute, scc)) = updating(&name) {
        let destination = decoder.write_scalar(1)?;
        let old = if stem == "movk" {
            zero
        } else {
            Operand::Registers(decoder.read(destination))
        };
        let operand = if stem.ends_with('k') {
            short_constant(decoder, true)
        } else {
            decoder.uniform_operand(ty)
        };
        scalar = Scalar {
            sources: [old, operand?],
            destination: Some(destination),
            compute,
            scc,
            ..scalar
        };
    } else if let Some((compute, scc)) = unary(&name) {
        let words = if stem.ends_with("_i32") { 1 } else { ty.words() };
        scalar = Scalar {
            destination: decoder.write_scalar_or_null(words)?,
            compute,
            scc,
            ..scalar
        };
        scalar.sources[0] = decoder.uniform_operand(ty)?;
    } else if let Some((compute, scc)) = logic(stem).or_else(|| binary(&name)) {
        let second = if matches!(stem, "lshl" | "lshr" | "ashr" | "bfe" | "bfm") {
            Type::B32
        } else {
            ty
        };
        let destination = decoder.write_scalar_or_null(ty.words())?;
        let first = decoder.uniform_operand(if stem == "bfm" { Type::B32 } else { ty })?;
        let sources = [first, decoder.uniform_operand(second)?];
        scalar = Scalar {
            sources,
            destination,
            compute,
            scc,
            ..scalar
        };
    } else {
        return Ok(None);
    }
    Ok(Some(scalar))
}

/// RDNA renamed many instructions without changing them.
fn classic_name(name: &str) -> String {
    const RENAMED: [(&str, &str); 9] = [
        ("add_co_ci_", "addc_"),
        ("sub_co_ci_", "subb_"),
        ("_co_", "_"),
        ("_nc_", "_"),
        ("_not1", "n2"),
        ("_not0", "n1"),
        ("ctz_", "ff1_"),
        ("clz_i32_u", "flbit_i32_b"),
        ("cls_", "flbit_"),
    ];
    match RENAMED.iter().find(|(new, _)| name.contains(new)) {
        Some((new, classic)) => name.replace(new, classic),
        None => name.to_owned(),
    }
}

fn short_constant(decoder: &mut Decoder, signed: bool) -> Result<Operand, Fault> {
    let bits = decoder.immediate()?;
    Ok(Operand::Constant(if signed {
        u64::from(bits as i16 as u32)
    } else {
        u64::from(bits as u16)
    }))
}

fn signed(value: u64) -> i64 {
    i64::from(value as i32)
}

fn comparison(stem: &str, suffix: &str) -> Option<fn(u64, u64) -> bool> {
    let relation = stem.strip_prefix("cmp_").or_else(|| stem.strip_prefix("cmpk_"));
    Some(match (relation.unwrap_or(stem), suffix) {
        ("bitcmp0", "b32") => |a, b| a >> (b & 31) & 1 == 0,
        ("bitcmp1", "b32") => |a, b| a >> (b & 31) & 1 == 1,
        ("bitcmp0", "b64") => |a, b| a >> (b & 63) & 1 == 0,
        ("bitcmp1", "b64") => |a, b| a >> (b & 63) & 1 == 1,
        ("eq", _) => |a, b| a == b,
        ("lg", _) => |a, b| a != b,
        ("lt", "u32") => |a, b| a < b,
        ("le", "u32") => |a, b| a <= b,
        ("gt", "u32") => |a, b| a > b,
        ("ge", "u32") => |a, b| a >= b,
        ("lt", "i32") => |a, b| signed(a) < signed(b),
        ("le", "i32") => |a, b| signed(a) <= signed(b),
        ("gt", "i32") => |a, b| signed(a) > signed(b),
        ("ge", "i32") => |a, b| signed(a) >= signed(b),
        _ => return None,
    })
}

fn logic(stem: &str) -> Option<(Compute, Scc)> {
    let compute: Compute = match stem {
        "and" => |a, b, _| a & b,
        "or" => |a, b, _| a | b,
        "xor" => |a, b, _| a ^ b,
        "andn1" => |a, b, _| !a & b,
        "andn2" => |a, b, _| a & !b,
        "orn1" => |a, b, _| !a | b,
        "orn2" => |a, b, _| a | !b,
        "nand" => |a, b, _| !(a & b),
        "nor" => |a, b, _| !(a | b),
        "xnor" => |a, b, _| !(a ^ b),
        _ => return None,
    };
    Some((compute, Scc::NonZero))
}

/// The instructions whose destination is also their first source.
fn updating(name: &str) -> Option<(Compute, Scc)> {
    Some(match name {
        "movk_i32" => (|_, b, _| b, Scc::Unchanged),
        "cmovk_i32" | "cmov_b32" => (|a, b, scc| if scc { b } else { a }, Scc::Unchanged),
        "addk_i32" => binary("add_i32")?,
        "mulk_i32" => binary("mul_i32")?,
        "bitset0_b32" => (|a, b, _| a & !(1 << (b & 31)), Scc::Unchanged),
        "bitset1_b32" => (|a, b, _| a | 1 << (b & 31), Scc::Unchanged),
        _ => return None,
    })
}

fn unary(name: &str) -> Option<(Compute, Scc)> {
    fn found(value: u64, position: u32) -> u64 {
        if value == 0 { u64::MAX } else { position.into() }
    }
    Some(match name {
        "mov_b32" | "mov_b64" => (|a, _, _| a, Scc::Unchanged),
        "not_b32" | "not_b64" => (|a, _, _| !a, Scc::NonZero),
        "abs_i32" => (|a, _, _| signed(a).unsigned_abs(), Scc::NonZero),
        "brev_b32" => (|a, _, _| a.reverse_bits() >> 32, Scc::Unchanged),
        "brev_b64" => (|a, _, _| a.reverse_bits(), Scc::Unchanged),
        "sext_i32_i8" => (|a, _, _| a as i8 as u64, Scc::Unchanged),
        "sext_i32_i16" => (|a, _, _| a as i16 as u64, Scc::Unchanged),
        "bcnt1_i32_b32" | "bcnt1_i32_b64" => (|a, _, _| a.count_ones().into(), Scc::NonZero),
        "ff1_i32_b32" | "ff1_i32_b64" => (|a, _, _| found(a, a.trailing_zeros()), Scc::Unchanged),
        "flbit_i32_b32" => (|a, _, _| found(a, (a as u32).leading_zeros()), Scc::Unchanged),
        "flbit_i32_b64" => (|a, _, _| found(a, a.leading_zeros()), Scc::Unchanged),
        "flbit_i32" => (
            |a, _, _| super::vector::leading_sign_bits(a as i32).into(),
            Scc::Unchanged,
        ),
        _ => return None,
    })
}

fn binary(name: &str) -> Option<(Compute, Scc)> {
    Some(match name {
        "add_u32" => (|a, b, _| a + b, Scc::Carry),
        "addc_u32" => (|a, b, carry| a + b + u64::from(carry), Scc::Carry),
        "sub_u32" => (|a, b, _| a.wrapping_sub(b), Scc::Carry),
        "subb_u32" => (|a, b, borrow| a.wrapping_sub(b + u64::from(borrow)), Scc::Carry),
        "add_i32" => (|a, b, _| (signed(a) + signed(b)) as u64, Scc::Overflow),
        "sub_i32" => (|a, b, _| (signed(a) - signed(b)) as u64, Scc::Overflow),
        "add_u64" => (|a, b, _| a.wrapping_add(b), Scc::Unchanged),
        "sub_u64" => (|a, b, _| a.wrapping_sub(b), Scc::Unchanged),
        "mul_i32" | "mul_u64" => (|a, b, _| a.wrapping_mul(b), Scc::Unchanged),
        "mul_hi_u32" => (|a, b, _| (a * b) >> 32, Scc::Unchanged),
        "mul_hi_i32" => (|a, b, _| ((signed(a) * signed(b)) >> 32) as u64, Scc::Unchanged),
        "absdiff_i32" => (|a, b, _| signed(a.wrapping_sub(b)).unsigned_abs(), Scc::NonZero),
        "min_u32" => (|a, b, _| a.min(b), Scc::Test(comparison("lt", "u32")?)),
        "max_u32" => (|a, b, _| a.max(b), Scc::Test(comparison("gt", "u32")?)),
        "min_i32" => (
            |a, b, _| signed(a).min(signed(b)) as u64,
            Scc::Test(comparison("lt", "i32")?),
        ),
        "max_i32" => (
            |a, b, _| signed(a).max(signed(b)) as u64,
            Scc::Test(comparison("gt", "i32")?),
        ),
        "cselect_b32" | "cselect_b64" => (|a, b, scc| if scc { a } else { b }, Scc::Unchanged),
        "lshl_b32" => (|a, b, _| a << (b & 31), Scc::NonZero),
        "lshl_b64" => (|a, b, _| a << (b & 63), Scc::NonZero),
        "lshr_b32" => (|a, b, _| a >> (b & 31), Scc::NonZero),
        "lshr_b64" => (|a, b, _| a >> (b & 63), Scc::NonZero),
        "ashr_i32" => (|a, b, _| (signed(a) >> (b & 31)) as u64, Scc::NonZero),
        "ashr_i64" => (|a, b, _| (a as i64 >> (b & 63)) as u64, Scc::NonZero),
        "lshl1_add_u32" => (|a, b, _| (a << 1) + b, Scc::Carry),
        "lshl2_add_u32" => (|a, b, _| (a << 2) + b, Scc::Carry),
        "lshl3_add_u32" => (|a, b, _| (a << 3) + b, Scc::Carry),
        "lshl4_add_u32" => (|a, b, _| (a << 4) + b, Scc::Carry),
        "bfm_b32" => (|a, b, _| ((1 << (a & 31)) - 1) << (b & 31), Scc::Unchanged),
        "bfm_b64" => (|a, b, _| ((1 << (a & 63)) - 1) << (b & 63), Scc::Unchanged),
        "bfe_u32" => (|a, b, _| low_bits((a >> (b & 31)).into(), b, false), Scc::NonZero),
        "bfe_u64" => (|a, b, _| low_bits((a >> (b & 63)).into(), b, false), Scc::NonZero),
        "bfe_i32" => (
            |a, b, _| low_bits((signed(a) >> (b & 31)).into(), b, true),
            Scc::NonZero,
        ),
        "bfe_i64" => (|a, b, _| low_bits((a as i64 >> (b & 63)).into(), b, true), Scc::NonZero),
        "pack_ll_b32_b16" => (|a, b, _| a & 0xffff | b << 16, Scc::Unchanged),
        "pack_lh_b32_b16" => (|a, b, _| a & 0xffff | b & !0xffff, Scc::Unchanged),
        "pack_hl_b32_b16" => (|a, b, _| a >> 16 | b << 16, Scc::Unchanged),
        "pack_hh_b32_b16" => (|a, b, _| a >> 16 | b & !0xffff, Scc::Unchanged),
        _ => return None,
    })
}

/// As many bits of `value` as bits 16 to 22 of `control` say.
fn low_bits(value: i128, control: u64, signed: bool) -> u64 {
    match 128 - (control >> 16 & 127) {
        128 => 0,
        spare if signed => (value << spare >> spare) as u64,
        spare => ((value as u128) << spare >> spare) as u64,
    }
}
