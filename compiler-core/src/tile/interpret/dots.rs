//! Matrix products. They are summed in f64 and rounded once, which any order of summation comes close to.

use std::rc::Rc;

use super::{Data, Machine, Ran, control::Frame, fault, order::Queue};
use crate::{ir::*, layout::stride, verify::scaled_operand_shape};

/// A dot's inner loop is this many times cheaper than an elementwise op's.
const PRODUCTS_PER_STEP: u64 = 8;
/// Of the dots that a partition has not waited for, the results of so many are watched.
const MOST_WATCHED_DOTS: usize = 16;

/// A tensor, or what was read from a tile.
#[derive(Clone, Copy)]
pub(super) struct Elements<'a> {
    pub ty: &'a Type,
    pub bits: &'a [u64],
}

impl Machine<'_> {
    pub(super) fn dot(&mut self, frame: &Frame, op: &Op) -> Ran<Data> {
        let dot = op.dot();
        let settings = if let OpKind::Dot(settings) = op.kind {
            settings
        } else {
            Dot::default()
        };
        let stamp = (settings.form != DotForm::Plain).then(|| self.start(Queue::WarpGroupDots));
        let mut factors = [Vec::new(), Vec::new()];
        for (side, operand) in dot.factors().into_iter().enumerate() {
            let ty = frame.ty(operand);
            let bits = match stamp {
                Some(stamp) if ty.is_memdesc() => &self.read_tile(frame, op, operand, stamp)?,
                None if ty.is_memdesc() => {
                    let stamp = self.act();
                    &self.read_tile(frame, op, operand, stamp)?
                }
                _ => frame.data(operand),
            };
            let scale = dot.scales[side].map(|scale| Elements {
                ty: frame.ty(scale),
                bits: frame.data(scale),
            });
            factors[side] = match &op.kind {
                OpKind::DotScaled(formats) => scaled(formats, side, Elements { ty, bits }, scale),
                _ => numbers(Elements { ty, bits }, settings.precision),
            };
        }
        let addend = frame.holds(dot.use_accumulator).then(|| &**frame.data(dot.accumulator));
        let sums = self.multiply(op, &factors, frame.ty(dot.accumulator), addend)?;

        let Some(stamp) = stamp else { return Ok(sums) };
        let strand = self.strand();
        strand.dot_groups.close(Some(stamp));
        if settings.form == DotForm::WarpGroup {
            let ended = strand.dot_groups.wait(0);
            self.waited(ended);
        } else {
            if strand.running_dots.len() == MOST_WATCHED_DOTS {
                strand.running_dots.remove(0);
            }
            strand.running_dots.push((sums.clone(), stamp));
        }
        Ok(sums)
    }

    /// Until its wait, a warp-group dot's result may only be handed on, or be the accumulator of another such dot.
    pub(super) fn check_dots_ended(&self, frame: &Frame, op: &Op) -> Ran<()> {
        let read = match op.kind {
            OpKind::Shared(SharedOp::DotWait { .. }) => &[],
            // Triton itself chooses so between a running accumulator and zeros.
            OpKind::Elementwise(Elementwise::Select) if !frame.ty(op.condition()).is_tensor() => &[],
            OpKind::Dot(dot) if dot.form != DotForm::Plain => &op.dot().factors()[..],
            _ => &op.operands[..],
        };
        let running = &self.strands[self.current].running_dots;
        let is_running = |&value: &Value| {
            running.iter().any(|(result, _)| match (result, frame.data(value)) {
                (Data::Many(result), Data::Many(operand)) => Rc::ptr_eq(result, operand),
                _ => false,
            })
        };
        if read.iter().any(is_running) {
            let message = "this reads the result of a dot that may still be running, before a \
                           `ttng.warp_group_dot_wait` for it";
            return fault("missing-wait", op, message);
        }
        Ok(())
    }

    /// The product of two row-major matrices, or batches of them, as a tensor of type `result`.
    pub(super) fn multiply(
        &mut self,
        op: &Op,
        [a, b]: &[Vec<f64>; 2],
        result: &Type,
        addend: Option<&[u64]>,
    ) -> Ran<Data> {
        let scalar = result.elem.scalar();
        let count = result.count() as usize;
        let m = result.shape[result.shape.len() - 2] as usize;
        let n = result.shape[result.shape.len() - 1] as usize;
        let k = a.len() / (count / n);
        let products = count as u64 * k as u64;
        self.spend(products / PRODUCTS_PER_STEP, op)?;
        self.report.flops += 2 * products;
        let mut sums: Vec<f64> = match addend {
            Some(addend) => addend.iter().map(|&bits| scalar.decode(bits)).collect(),
            None => vec![0.0; count],
        };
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

/// One operand of a dot, as it is multiplied.
pub(super) fn numbers(operand: Elements, precision: Precision) -> Vec<f64> {
    let scalar = operand.ty.elem.scalar();
    let in_tf32 = scalar == Scalar::F32 && precision == Precision::Tf32;
    let kept = if in_tf32 { !0x1fff } else { u64::MAX };
    operand.bits.iter().map(|&bits| scalar.decode(bits & kept)).collect()
}

/// One operand of a scaled dot, unpacked and multiplied by its scales.
pub(super) fn scaled(dot: &DotScaled, side: usize, operand: Elements, scale: Option<Elements>) -> Vec<f64> {
    let stored = operand.bits;
    let (shape, packed_axis) = scaled_operand_shape(dot, side, &operand.ty.shape);
    let rows = shape[shape.len() - 2] as usize;
    let columns = shape[shape.len() - 1] as usize;
    let element = |at: usize| match packed_axis.map(|axis| stride(&shape, axis) as usize) {
        Some(step) => stored[at / step / 2 * step + at % step] >> (at / step % 2 * 4) & 15,
        None => stored[at],
    };
    let factor = |at: usize| {
        let Some(Elements { ty, bits: scales }) = scale else {
            return 1.0;
        };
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
