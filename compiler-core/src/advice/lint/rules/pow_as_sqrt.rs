//! Powers of one half, which a square root computes in a few instructions.

use crate::{
    Diagnostic, RemarkKind,
    diagnostic::remedy::{Remedy, Root},
    ir::{Cast, Elementwise, MathFn, Op, OpKind},
    lint::kernel::{Kernel, unarranged},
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
    let root = match exponent {
        0.5 => Root::Sqrt,
        -0.5 => Root::Rsqrt,
        _ => return None,
    };
    let difference = match root {
        Root::Sqrt => "at -0, where pow gives +0 and sqrt -0, and at -inf, where pow gives +inf and sqrt NaN",
        Root::Rsqrt => "at -0, where pow gives +inf and rsqrt -inf, and at -inf, where pow gives +0 and rsqrt NaN",
    };
    let name = root.name();
    let ty = kernel.value_type(op.results[0]);
    let message =
        format!("pow(x, {exponent}) takes a logarithm and an exponential, where {name}(x) takes a few instructions");
    let remark = Diagnostic::remark("pow-as-sqrt", RemarkKind::Missed, op.span, message)
        .label(kernel.place(written), format!("the exponent is {exponent}"))
        .note(format!(
            "it is not rewritten for you, because the two differ {difference}"
        ))
        .field("replacement", name)
        .remedy(Remedy::TakeRoot { root, ty });
    Some(remark)
}
