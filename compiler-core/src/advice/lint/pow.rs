//! Powers of one half, which a square root computes in a few instructions.

use super::{Kernel, python_edits, unarranged};
use crate::{
    Change, Diagnostic, Edit, RemarkKind,
    ir::{Cast, Elementwise, MathFn, Op, OpKind, Scalar},
};

pub(super) fn check(kernel: &Kernel) -> Vec<Diagnostic> {
    let powers = kernel
        .ops
        .iter()
        .filter(|op| op.kind == OpKind::Elementwise(Elementwise::Math(MathFn::Pow)));
    powers.filter_map(|op| report(kernel, op)).collect()
}

fn report(kernel: &Kernel, op: &Op) -> Option<Diagnostic> {
    let written = unarranged(kernel.function, op.binary().rhs);
    let cast = kernel.function.defining_op(written);
    let cast = cast.filter(|op| matches!(op.kind, OpKind::Elementwise(Elementwise::Cast(Cast::Float(_)))));
    let exponent = kernel.number(cast.map_or(written, |op| op.input()))?;
    let ty = kernel.function.ty(op.results[0]);
    let (root, replacement, difference) = match exponent {
        0.5 => {
            let exact = if ty.elem.scalar() == Scalar::F32 {
                "tt.precise_sqrt"
            } else {
                "math.sqrt"
            };
            (
                "sqrt",
                exact,
                "at -0, where pow gives +0 and sqrt -0, and at -inf, where pow gives +inf and sqrt NaN",
            )
        }
        -0.5 => (
            "rsqrt",
            "math.rsqrt",
            "at -0, where pow gives +inf and rsqrt -inf, and at -inf, where pow gives +0 and rsqrt NaN",
        ),
        _ => return None,
    };
    let message =
        format!("pow(x, {exponent}) takes a logarithm and an exponential, where {root}(x) takes a few instructions");
    let remark = Diagnostic::remark("pow-as-sqrt", RemarkKind::Missed, op.span, message)
        .label(kernel.place(written), format!("the exponent is {exponent}"))
        .note(format!(
            "it is not rewritten for you, because the two differ {difference}"
        ))
        .field("replacement", root);
    let edit = match kernel.text.map(|text| text.names(op)).as_deref() {
        Some([(_, result), (_, base), _]) => Some(Edit {
            span: op.span,
            text: format!("{result} = {replacement} {base} : {ty}"),
        }),
        _ => python_edits::take_root(
            kernel,
            op,
            if replacement == "tt.precise_sqrt" {
                "sqrt_rn"
            } else {
                root
            },
        ),
    };
    Some(edit.into_iter().fold(remark, |remark, edit| {
        remark.fix(format!("Use {root}"), Change::Edits(vec![edit]))
    }))
}
