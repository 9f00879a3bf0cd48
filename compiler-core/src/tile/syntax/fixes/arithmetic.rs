//! Edits that put other arithmetic in the place of one op.

use super::text::{Text, spelled};
use crate::{
    Edit, Scalar, Span,
    diagnostic::remedy::{IntegerSum, Root, ValueType},
};

pub(super) fn round_down(text: Text, division: Span) -> Option<Edit> {
    let (span, _) = text.tokens(division).find(|(_, token)| *token == "arith.divsi")?;
    Some(Edit {
        span,
        text: "arith.floordivsi".into(),
    })
}

pub(super) fn take_root(text: Text, power: Span, root: Root, ty: &ValueType) -> Option<Edit> {
    let [(_, result), (_, base), _] = text.names(power)[..] else {
        return None;
    };
    let op = match root {
        Root::Sqrt if ty.element == Scalar::F32 => "tt.precise_sqrt",
        Root::Sqrt => "math.sqrt",
        Root::Rsqrt => "math.rsqrt",
    };
    Some(Edit {
        span: power,
        text: format!("{result} = {op} {base} : {}", spelled(ty)),
    })
}

pub(super) fn add_as_integer(text: Text, sum: &IntegerSum) -> Option<Edit> {
    let integer_type = spelled(&sum.integer_type);
    let sum_type = spelled(&sum.sum_type);
    let result_type = spelled(&sum.result_type);
    let mut integer = text.names(sum.to_float).get(1)?.1.to_owned();
    let rest = text.names(sum.sum).get(1 + sum.rest)?.1;
    let result = text.names(sum.to_integer).first()?.1;

    let stem = text.fresh_name("exact");
    let mut lines = vec![format!(
        "{stem}_rest = arith.fptosi {rest} : {sum_type} to {result_type}"
    )];
    if integer_type.shape.is_empty() && integer_type.elem == result_type.elem && !result_type.shape.is_empty() {
        lines.push(format!(
            "{stem}_base = tt.splat {integer} : {integer_type} -> {result_type}"
        ));
        integer = format!("{stem}_base");
    } else if integer_type != result_type || sum.is_rearranged {
        return None;
    }
    lines.push(format!("{result} = arith.addi {integer}, {stem}_rest : {result_type}"));
    Some(Edit {
        span: sum.to_integer,
        text: lines.join(&text.line_break(sum.to_integer)),
    })
}
