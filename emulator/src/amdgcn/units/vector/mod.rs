//! Vector ALU instructions.

mod alu;
mod convert;
mod cross_lane;
mod decode;
mod division;
mod float;
mod format;
mod integer;
mod semantics;

pub(crate) use alu::{Buffers, Vector};
pub(crate) use convert::{block_scale, named_format};
pub(crate) use cross_lane::CrossLane;
pub(crate) use decode::{decode, decode_dual, decode_scalar_float};
pub(crate) use integer::leading_sign_bits;
