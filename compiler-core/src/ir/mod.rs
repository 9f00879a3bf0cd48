//! The tile IR: Triton's own, held as typed ids into arenas.

mod float;
mod function;
mod math;
mod op;
mod types;

pub(crate) use function::{Block, BlockId, Def, Function, Hints, Module, Op, OpId, Value, ValueData};
pub(crate) use math::MathFn;
pub(crate) use op::*;
pub use types::Scalar;
pub(crate) use types::{Elem, Encoding, Shape, Type};
