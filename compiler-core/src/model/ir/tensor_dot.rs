//! What a `ttng.tc_gen5_mma` asks of the hardware: its instruction, and how each operand is divided among those.

use super::{Function, OPERANDS, Op, OpKind, Operand, Scalar, TensorOp, Type};
use crate::{
    Target,
    layout::{CELL_BYTES, MOST_BLOCK_COLUMNS, SharedLayout, TensorMemoryFormat},
    target::{Input, MatrixInstruction, Scaling, Unit},
};

pub(crate) struct TensorDot {
    /// M, N and K.
    pub shape: [u32; 3],
    /// The M, N and K of one instruction.
    pub block: [u32; 3],
    pub instruction: &'static MatrixInstruction,
    pub factors: [Factor; 2],
}

/// One of the two multiplied tiles.
#[derive(Clone, Copy)]
pub(crate) struct Factor {
    pub format: Scalar,
    operand: Operand,
    /// The length of the tile's rows.
    width: u32,
    /// How many elements of M or N, and of K, one stored element holds.
    pub outer_packing: u32,
    pub k_packing: u32,
}

impl Factor {
    fn new(operand: Operand, ty: &Type, format: Scalar, outer: u32) -> Self {
        let is_fp4 = format == Scalar::F4E2M1;
        let outer_packing = outer / ty.shape[operand as usize];
        Self {
            format,
            operand,
            width: ty.shape[1],
            outer_packing,
            k_packing: if is_fp4 && outer_packing == 1 { 2 } else { 1 },
        }
    }

    /// The index of the stored element that holds element `k` of A's row, or B's column, `outer`.
    pub(crate) fn index(self, outer: u32, k: u32) -> u32 {
        let outer = outer / self.outer_packing;
        let k = k / self.k_packing;
        match self.operand {
            Operand::A => outer * self.width + k,
            Operand::B => k * self.width + outer,
        }
    }
}

impl TensorDot {
    /// The error ends a sentence that starts with the op's name.
    pub(crate) fn of(function: &Function, op: &Op, target: Target) -> Result<Self, String> {
        let (OpKind::Tensor(TensorOp::Mma(settings)), Some(mma)) = (&op.kind, op.as_tensor_mma()) else {
            unreachable!("the op is a dot into tensor memory")
        };
        let tiles = [mma.a, mma.b].map(|tile| function.ty(tile));
        let accumulator = function.ty(mma.accumulator);
        let sum = accumulator.elem.scalar();
        let [m, n] = [accumulator.shape[0], accumulator.shape[1]];
        let formats = settings.scaled.unwrap_or(tiles.map(|tile| tile.elem.scalar()));
        let factors = OPERANDS.map(|operand| {
            let side = operand as usize;
            Factor::new(operand, tiles[side], formats[side], accumulator.shape[side])
        });
        let k = tiles[0].shape[1] * factors[0].k_packing;

        let scaling = match mma.scales {
            Some(scales) => Some(scaling_of(scales.map(|scales| function.ty(scales)), [m, n, k])?),
            None => None,
        };
        // The instructions for fp4 alone read it densely, and the other reads it with gaps.
        let has_gaps = tiles[1].shared_layout().is_some_and(SharedLayout::has_fp4_gaps);
        let is_dense_fp4 = formats == [Scalar::F4E2M1; 2] && !has_gaps;
        let suits = |row: &&MatrixInstruction| {
            let reads = |format: &Scalar| row.inputs.iter().any(|input| input.scalar() == *format);
            row.unit == Unit::Tcgen05
                && row.accumulator == sum
                && row.scaling == scaling
                && formats.iter().all(reads)
                && row.reads_only_fp4() == is_dense_fp4
        };
        let Some(instruction) = target.matrix_instructions().find(suits) else {
            let scales = scaling.map_or(String::new(), |scaling| format!(", with {scaling}"));
            return Err(format!(
                "has no instruction for {} * {} -> {sum} on {target}{scales}",
                formats[0], formats[1]
            ));
        };

        let format = accumulator.tensor_memory_layout().map(|layout| layout.format);
        let Some(TensorMemoryFormat::Blocks {
            rows,
            columns,
            column_stride,
        }) = format
        else {
            return Err("cannot accumulate into a tile of scales".into());
        };
        if column_stride * sum.bytes() != CELL_BYTES {
            return Err(format!(
                "needs a `colStride` of {} for an {sum} accumulator",
                CELL_BYTES / sum.bytes()
            ));
        }
        let [least_rows, _, depth] = instruction.shape;
        let block = [rows.min(m), columns.min(n).min(MOST_BLOCK_COLUMNS), depth];
        if block[0] != rows || rows < least_rows || block[1] < LEAST_COLUMNS || k < depth {
            return Err(format!(
                "needs whole blocks of at least {least_rows}x{LEAST_COLUMNS}, and a K of at least {depth}"
            ));
        }
        Ok(Self {
            shape: [m, n, k],
            block,
            instruction,
            factors,
        })
    }

    pub(crate) fn mnemonic(&self) -> String {
        let inputs = self.factors.map(|factor| Input::Exact(factor.format));
        self.instruction.mnemonic(inputs, self.block[1])
    }
}

/// The least N of one instruction.
const LEAST_COLUMNS: u32 = 8;

fn scaling_of(scales: [&Type; 2], [m, n, k]: [u32; 3]) -> Result<Scaling, String> {
    let is_in_format =
        |ty: &Type| ty.tensor_memory_layout().map(|layout| layout.format) == Some(TensorMemoryFormat::Scales);
    let [a, b] = scales;
    if !scales.into_iter().all(is_in_format) {
        return Err("needs its scales in `tensor_memory_scales_encoding`".into());
    }
    if a.shape[0] < m || b.shape[0] < n || a.shape[1] != b.shape[1] || a.elem != b.elem {
        return Err(format!("needs {m} and {n} rows of scales, of one length and one type"));
    }
    Ok(Scaling {
        block: k / a.shape[1],
        format: a.elem.scalar(),
    })
}
