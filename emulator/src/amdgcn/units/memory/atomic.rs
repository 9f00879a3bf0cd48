//! What atomics compute.

use crate::amdgcn::state::arch::Arch;
use crate::float::{Format, Rounding};

#[derive(Clone, Copy)]
pub(crate) struct Atomic {
    /// Takes the old value, the data and the value to compare with, all zero-extended.
    compute: fn(u64, u64, u64) -> u64,
    pub(super) words: u16,
    pub(super) compares: bool,
}

impl Atomic {
    /// `name` is as any generation spells it: `smax_x2`, `max_i64` and `max_rtn_i64` are one instruction.
    pub(super) fn named(name: &str) -> Option<Self> {
        let name = name.replace("_rtn", "").replace("_num", "");
        let (stem, ty) = match name.rsplit_once('_') {
            Some((stem, "x2")) => (stem, "u64"),
            Some(parts) => parts,
            None => (name.as_str(), "u32"),
        };
        let compares = matches!(stem, "cmpswap" | "cmpst" | "cmpstore");
        let compute: fn(u64, u64, u64) -> u64 = match (stem, ty) {
            ("add", "f32") => |a, b, _| (single(a) + single(b)).to_bits().into(),
            ("min", "f32") => |a, b, _| single(a).min(single(b)).to_bits().into(),
            ("max", "f32") => |a, b, _| single(a).max(single(b)).to_bits().into(),
            ("add", "f64") => |a, b, _| (f64::from_bits(a) + f64::from_bits(b)).to_bits(),
            ("min", "f64") => |a, b, _| f64::from_bits(a).min(f64::from_bits(b)).to_bits(),
            ("max", "f64") => |a, b, _| f64::from_bits(a).max(f64::from_bits(b)).to_bits(),
            ("pk_add", "f16") => |a, b, _| add_pairs(Format::F16, a, b),
            ("pk_add", "bf16") => |a, b, _| add_pairs(Format::BF16, a, b),
            _ if !matches!(ty, "b32" | "u32" | "i32" | "b64" | "u64" | "i64") => return None,
            _ if compares => |old, new, expected| if old == expected { new } else { old },
            ("swap" | "wrxchg" | "storexchg", _) => |_, b, _| b,
            ("add", _) => |a, b, _| a.wrapping_add(b),
            ("sub", _) => |a, b, _| a.wrapping_sub(b),
            ("and", _) => |a, b, _| a & b,
            ("or", _) => |a, b, _| a | b,
            ("xor", _) => |a, b, _| a ^ b,
            ("inc", _) => |a, b, _| if a >= b { 0 } else { a + 1 },
            ("dec", _) => |a, b, _| if a == 0 || a > b { b } else { a - 1 },
            ("smin", "u32") | ("min", "i32") => |a, b, _| (a as i32).min(b as i32) as u64,
            ("smax", "u32") | ("max", "i32") => |a, b, _| (a as i32).max(b as i32) as u64,
            ("smin", _) | ("min", "i64") => |a, b, _| (a as i64).min(b as i64) as u64,
            ("smax", _) | ("max", "i64") => |a, b, _| (a as i64).max(b as i64) as u64,
            ("umin" | "min", _) => |a, b, _| a.min(b),
            ("umax" | "max", _) => |a, b, _| a.max(b),
            _ => return None,
        };
        Some(Self {
            compute,
            words: if ty.ends_with("64") { 2 } else { 1 },
            compares,
        })
    }

    /// Like [`Self::named`], for global memory, where gfx90a adds f32s without subnormals whatever the mode.
    pub(super) fn in_global(arch: Arch, name: &str) -> Option<Self> {
        let mut atomic = Self::named(name)?;
        if arch == Arch::Gfx90a && name == "add_f32" {
            atomic.compute = |a, b, _| flushed(flushed(single(a)) + flushed(single(b))).to_bits().into();
        }
        Some(atomic)
    }

    pub(super) fn apply(self, old: u64, data: u64, compare: u64) -> u64 {
        (self.compute)(old, data, compare)
    }
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn flushed(value: f32) -> f32 {
    if value.is_subnormal() {
        0f32.copysign(value)
    } else {
        value
    }
}

fn add_pairs(format: Format, a: u64, b: u64) -> u64 {
    let half = |shift: u32| {
        let sum = format.decode((a >> shift) as u32) + format.decode((b >> shift) as u32);
        u64::from(format.encode(sum, Rounding::NearestEven)) << shift
    };
    half(0) | half(16)
}
