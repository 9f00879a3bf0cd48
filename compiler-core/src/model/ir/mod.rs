//! The tile IR: Triton's own, held as typed ids into arenas.

mod access;
mod builder;
mod cfg;
mod effects;
mod function;
mod gpu_ops;
mod gpu_views;
mod math;
mod op;
mod plan;
pub(crate) mod rewrite;
mod tables;
mod tensor_dot;
mod tensor_plan;
mod types;
mod views;

pub(crate) use access::{Access, Limit};
pub(crate) use builder::Builder;
pub(crate) use cfg::{Cfg, edges};
pub(crate) use effects::Effects;
pub(crate) use function::{Block, BlockId, Def, Function, Hints, Module, Op, OpId, Users, Value, ValueData, Window};
pub(crate) use gpu_ops::*;
pub(crate) use gpu_views::TensorStoreOp;
pub(crate) use math::MathFn;
pub(crate) use op::*;
pub(crate) use plan::{KOrder, OPERANDS, Operand, Plan};
pub(crate) use tables::{Available, dense_map};
pub(crate) use tensor_dot::{Factor, TensorDot};
pub(crate) use types::{Elem, Encoding, Shape, Type, shape_fault};
pub(crate) use views::{ForOp, MakeDescriptorOp, MemoryOp};

pub(crate) use crate::scalar::{Precision, Rounding, Scalar};

/// The most bytes of source. The largest real kernels have a tenth of this.
pub(crate) const MAX_SOURCE_BYTES: usize = 8 << 20;
/// The most elements in one tensor, as in Triton.
pub(crate) const MAX_ELEMENTS: u32 = 1 << 20;
pub(crate) const MAX_RANK: usize = 24;
/// What must divide, in bytes, the base and the strides of a tensor that TMA reads, and each block's start in its row.
pub(crate) const TMA_ALIGNMENT: i64 = 16;
/// The most tiles in one buffer of shared memory.
pub(crate) const MAX_SLOTS: u32 = 64;
/// How deep regions, calls and attributes may nest. Walks over them recurse, and a browser's stack is small.
pub(crate) const MAX_NESTING: usize = 64;
/// The most ops in a kernel, once its calls are inlined and its static loops unrolled.
pub(crate) const MAX_OPS: usize = 200_000;
