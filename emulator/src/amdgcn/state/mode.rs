//! Bits of the MODE register.

pub(crate) const ROUNDING: u32 = 0xf;
/// The first of two bits: set, they keep denormal inputs and denormal results.
pub(crate) const DENORMALS_32_SHIFT: u32 = 4;
pub(crate) const DENORMALS_16_64_SHIFT: u32 = 6;
pub(crate) const IEEE: u32 = 1 << 9;
/// Conversions to f16 and fp8 saturate.
pub(crate) const SATURATE: u32 = 1 << 23;
