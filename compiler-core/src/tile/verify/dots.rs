//! The rules for matrix products. Shapes have no minimum: selection pads, or uses FMA.

use super::{Check, Checked};
use crate::{Diagnostic, diagnostic::remedy::Remedy, ir::*};

/// The shape of operand `side` of a scaled dot, once its fp4 pairs are unpacked, and the axis that they share.
pub(crate) fn scaled_operand_shape(dot: &DotScaled, side: usize, stored: &[u32]) -> (Shape, Option<usize>) {
    let mut shape = Shape::from(stored);
    let last_axis = dot.k_packed[side] == (side == 0);
    let axis = (dot.formats[side] == Scalar::F4E2M1).then(|| shape.len() - 2 + usize::from(last_axis));
    axis.iter().for_each(|&axis| shape[axis] *= 2);
    (shape, axis)
}

impl Check<'_> {
    fn matrices(&self) -> Checked {
        for at in 0..3 {
            let ty = self.operand(at);
            let numbers = matches!(ty.elem, Elem::Scalar(_)) || (at < 2 && matches!(ty.elem, Elem::Shared(_)));
            self.operand_fits(
                at,
                numbers && ty.shape.len() >= 2,
                "a tensor of numbers, with at least two dimensions",
            )?;
        }
        self.operand_fits(
            0,
            self.operand(0).shape.len() <= 3,
            "a tensor of two or three dimensions",
        )
    }

    fn product(&self, a: &[u32], b: &[u32]) -> Checked {
        let rows = a.len() - 2;
        self.require(a.len() == b.len() && a[..rows] == b[..rows], || {
            "needs both operands to have the same batch dimension".into()
        })?;
        self.require(a[rows + 1] == b[rows], || {
            format!(
                "needs one K on both sides, but the left has {} and the right {}",
                a[rows + 1],
                b[rows]
            )
        })?;
        let accumulator = Type::tensor(self.operand(2).elem, &[&a[..=rows], &b[rows + 1..]].concat());
        self.operand_is(2, &accumulator)?;
        self.result_is(self.operand(2).clone())
    }

    pub(super) fn dot(&self, form: DotForm) -> Checked {
        use Scalar::*;
        self.counts(3..=if form == DotForm::Plain { 3 } else { 4 }, 1)?;
        self.matrices()?;
        self.predicates(3)?;
        if form != DotForm::Plain {
            self.tile(1)?;
            let a = self.operand(0);
            self.operand_fits(
                0,
                a.tensor_memory_layout().is_none(),
                "in registers or in shared memory",
            )?;
        }
        let [a, b, accumulator] = [0, 1, 2].map(|at| self.operand(at).elem.scalar());
        self.require(a == b || (a.is_fp8() && b.is_fp8()), || {
            format!("needs operands of one element type, and not {a} and {b}")
        })?;
        let allowed: &[Scalar] = match a {
            F64 => &[F64],
            F32 | BF16 => &[F32],
            I8 => &[I32],
            _ if a == F16 || a.is_fp8() => &[F32, F16],
            _ => return self.fail("type-mismatch", format!("multiplies floats or i8, and not {a}")),
        };
        if !allowed.contains(&accumulator) {
            return Err(Box::new(self.wrong_accumulator(a, accumulator, allowed[0])));
        }
        self.product(&self.operand(0).shape, &self.operand(1).shape)
    }

    fn wrong_accumulator(&self, input: Scalar, given: Scalar, wanted: Scalar) -> Diagnostic {
        let message = format!("a dot of {input} operands needs an {wanted} accumulator, but this one is {given}");
        let mut error = Diagnostic::error("dot-accumulator-type", self.op.span, message)
            .field("operands", input)
            .field("accumulator", given)
            .field("required", wanted)
            .remedy(Remedy::Accumulator {
                required: wanted,
                given,
            });
        if let Some((_, span)) = &self.function.values[self.op.operands[2]].name {
            error = error.label(*span, format!("the {given} accumulator"));
        }
        if input == Scalar::F64 {
            error = error.note(format!(
                "no GPU sums f64 products in {given}, and doing so would lose the precision that f64 was chosen for"
            ));
        }
        error.note(format!(
            "accumulate in {wanted}, and convert the result to {given} afterwards if that is what you want"
        ))
    }

    pub(super) fn scaled_dot(&self, dot: &DotScaled) -> Checked {
        let count = 3 + dot.has_scale.iter().filter(|&&present| present).count();
        self.counts(count..=count, 1)?;
        self.matrices()?;
        self.operand_fits(2, self.operand(2).elem == Scalar::F32.into(), "made of f32")?;
        let shapes = [0, 1].map(|side| scaled_operand_shape(dot, side, &self.operand(side).shape).0);
        self.product(&shapes[0], &shapes[1])?;
        for (side, shape) in shapes.iter().enumerate() {
            let format = dot.formats[side];
            let stored = self.operand(side).elem.scalar();
            let fits = if format == Scalar::F4E2M1 {
                stored == Scalar::I8
            } else {
                stored == format || (!stored.is_float() && stored.bits() == format.bits())
            };
            self.operand_fits(
                side,
                fits,
                format_args!("made of {format}, or of integers that hold it"),
            )?;
            shape_fault(shape).map_or(Ok(()), |why| {
                self.fail("invalid-shape", format!("unpacks too much: {why}"))
            })?;
            if dot.has_scale[side] {
                let at = if side == 0 { 3 } else { count - 1 };
                let rows = shape.len() - 2;
                let scale = self.operand(at);
                let outer = shape[rows + side];
                let k = shape[rows + 1 - side];
                let groups = scale.shape.last().copied().unwrap_or(0);
                let fits = scale.shape[..] == [&shape[..rows], &[outer, groups]].concat() && groups <= k;
                let numbers = !matches!(scale.elem, Elem::Pointer(_))
                    && !scale.is_tiled()
                    && (scale.elem.scalar().is_float() || scale.elem.scalar() == Scalar::I8);
                self.operand_fits(
                    at,
                    fits && numbers,
                    format_args!("{outer} rows of i8 or float scales, one for each group along K"),
                )?;
            }
        }
        Ok(())
    }
}
