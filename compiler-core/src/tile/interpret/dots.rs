//! Matrix products. They are summed in f64 and rounded once, which any order of summation comes close to.

use super::{Data, Machine, Ran};
use crate::{ir::*, layout::stride, verify::scaled_operand_shape};

/// A dot's inner loop is this many times cheaper than an elementwise op's.
const PRODUCTS_PER_STEP: u64 = 8;

impl Machine<'_> {
    pub(super) fn dot(&mut self, function: &Function, op: &Op, operands: &[Data]) -> Ran<Data> {
        let ty = |at: usize| function.ty(op.operands[at]);
        let [a, b] = [0, 1].map(|side| match op.kind {
            OpKind::DotScaled(dot) => {
                let scale = dot.has_scale[side].then_some(if side == 0 { 3 } else { operands.len() - 1 });
                scaled(
                    &dot,
                    side,
                    (ty(side), &operands[side]),
                    scale.map(|at| (ty(at), &*operands[at])),
                )
            }
            _ => {
                let scalar = ty(side).elem.scalar();
                let in_tf32 = scalar == Scalar::F32
                    && matches!(
                        op.kind,
                        OpKind::Dot(Dot {
                            precision: Precision::Tf32,
                            ..
                        })
                    );
                operands[side]
                    .iter()
                    .map(|&bits| scalar.decode(if in_tf32 { bits & !0x1fff } else { bits }))
                    .collect()
            }
        });
        let scalar = ty(2).elem.scalar();
        let shape = &ty(2).shape;
        let m = shape[shape.len() - 2] as usize;
        let n = shape[shape.len() - 1] as usize;
        let k = a.len() / (operands[2].len() / n);
        let products = operands[2].len() as u64 * k as u64;
        self.spend(products / PRODUCTS_PER_STEP, op)?;
        self.report.flops += 2 * products;
        let mut sums: Vec<f64> = operands[2].iter().map(|&bits| scalar.decode(bits)).collect();
        for (row, (sums, left)) in sums.chunks_mut(n).zip(a.chunks(k)).enumerate() {
            for (&x, right) in left.iter().zip(b[row / m * k * n..].chunks(n)) {
                // Narrower products are exact in f64 already.
                match scalar {
                    Scalar::F64 => sums
                        .iter_mut()
                        .zip(right)
                        .for_each(|(sum, &y)| *sum = libm::fma(x, y, *sum)),
                    _ => sums.iter_mut().zip(right).for_each(|(sum, y)| *sum += x * y),
                }
            }
        }
        Ok(Data::from_fn(sums.len(), |at| scalar.encode(sums[at])))
    }
}

/// One operand of a scaled dot, unpacked and multiplied by its scales.
fn scaled(dot: &DotScaled, side: usize, (ty, stored): (&Type, &[u64]), scale: Option<(&Type, &[u64])>) -> Vec<f64> {
    let (shape, packed_axis) = scaled_operand_shape(dot, side, &ty.shape);
    let rows = shape[shape.len() - 2] as usize;
    let columns = shape[shape.len() - 1] as usize;
    let element = |at: usize| match packed_axis.map(|axis| stride(&shape, axis) as usize) {
        Some(step) => stored[at / step / 2 * step + at % step] >> (at / step % 2 * 4) & 15,
        None => stored[at],
    };
    let factor = |at: usize| {
        let Some((ty, scales)) = scale else { return 1.0 };
        let (outer, k, depth) = if side == 0 {
            (at / columns, at % columns, columns)
        } else {
            (at / columns / rows * columns + at % columns, at / columns % rows, rows)
        };
        let groups = ty.shape[ty.shape.len() - 1] as usize;
        match (ty.elem.scalar(), scales[outer * groups + k / (depth / groups)]) {
            (Scalar::I8, 255) => f64::NAN,
            (Scalar::I8, exponent) => libm::exp2(exponent as f64 - 127.0),
            (format, bits) => format.decode(bits),
        }
    };
    (0..shape.iter().product::<u32>() as usize)
        .map(|at| dot.formats[side].decode(element(at)) * factor(at))
        .collect()
}
