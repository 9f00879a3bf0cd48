//! Edits of arithmetic, where an op's span is the expression that made it.

use ruff_python_ast::{Expr, Operator};

use super::text::Text;
use crate::{
    Edit, Scalar, Span,
    diagnostic::remedy::{Demotion, IntegerSum, OffsetProduct, Root, ValueType, Widening},
};

/// Turns `float64` into `float32` in the expressions and the parameters' annotations that define f64 values.
pub(super) fn demote(text: &Text, demotion: &Demotion) -> Option<Vec<Edit>> {
    let mut edits = Vec::new();
    for name in &demotion.parameters {
        let rest = text.source().get(name.end as usize..)?;
        let annotation = rest[..rest.find([',', ')', '=', '#', '\n'])?].trim_end();
        // An annotation overrides the signature, so it mends an f64 that comes from there too.
        edits.push(Edit {
            span: Span {
                start: name.end,
                end: name.end + annotation.len() as u32,
            },
            text: format!(": {}.float32", text.tl()),
        });
    }
    for span in &demotion.definitions {
        let expression = text.source().get(span.start as usize..span.end as usize);
        for (at, old) in expression.unwrap_or_default().match_indices(".float64") {
            let start = span.start + at as u32;
            edits.push(Edit {
                span: Span {
                    start,
                    end: start + old.len() as u32,
                },
                text: ".float32".into(),
            });
        }
    }
    tiny_sort::stable::sort_by_key(&mut edits, |edit| edit.span);
    edits.dedup();
    (!edits.is_empty()).then_some(edits)
}

pub(super) fn sum_in_f32(text: &Text, start: Span) -> Option<Edit> {
    let f32 = format!("{}.float32", text.tl());
    let makers = [("zeros", 1), ("full", 2), ("to", 0)].into_iter();
    let mut stated =
        makers.filter_map(|(name, at)| text.call(start, &[name])?.arguments.find_argument_value("dtype", at));
    Some(match stated.next() {
        Some(dtype) => text.replace(dtype, f32),
        None => {
            let value = text.expression(start)?;
            text.replace(value, format!("{}.to({f32})", text.operand(value)))
        }
    })
}

/// Widens a factor of each product, and leaves the rest to promotion.
pub(super) fn widen(text: &Text, widening: &Widening) -> Option<Vec<Edit>> {
    // Triton takes only i32 for the offsets of a block pointer or a descriptor.
    let has_blocks = ["make_block_ptr", "make_tensor_descriptor"]
        .iter()
        .any(|name| text.source().contains(name));
    if has_blocks || !widening.can_promote {
        return None;
    }
    let edits = widening.products.iter().map(|product| widen_factor(text, product));
    let mut edits: Vec<Edit> = edits.collect::<Option<_>>()?;
    tiny_sort::stable::sort_by_key(&mut edits, |edit| edit.span);
    edits.dedup();
    let are_apart = edits.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start);
    are_apart.then_some(edits)
}

fn widen_factor(text: &Text, product: &OffsetProduct) -> Option<Edit> {
    let tl = text.tl();
    if let Some(span) = product.program_id
        && text.call(span, &["program_id"]).is_some()
    {
        let id = text.expression(span)?;
        return Some(text.replace(id, format!("{}.to({tl}.int64)", text.of(id))));
    }
    // Either factor will do, and `tl.cast` takes constants as well as tensors.
    let [_, factor] = text.sides(product.span, Operator::Mult)?;
    Some(text.replace(factor, format!("{tl}.cast({}, {tl}.int64)", text.of(factor))))
}

/// Takes Python's own remainder off the dividend, after which the division is exact.
pub(super) fn round_down(text: &Text, division: Span) -> Option<Edit> {
    let [a, b] = text.sides(division, Operator::FloorDiv)?.map(|side| text.operand(side));
    Some(Edit {
        span: division,
        text: format!("({a} - ({a} % {b} + {b}) % {b}) // {b}"),
    })
}

/// Replaces a call of `pow` by one of `root`.
pub(super) fn take_root(text: &Text, power: Span, root: Root, ty: &ValueType) -> Option<Edit> {
    let base = text.call(power, &["pow"])?.arguments.args.first()?;
    let function = match root {
        Root::Sqrt if ty.element == Scalar::F32 => "sqrt_rn",
        _ => root.name(),
    };
    Some(Edit {
        span: power,
        text: format!("{}.{function}({})", text.tl(), text.of(base)),
    })
}

/// What `value.to(..)` converts.
fn converted<'t>(text: &'t Text, span: Span) -> Option<&'t Expr> {
    Some(&text.call(span, &["to"])?.func.as_attribute_expr()?.value)
}

/// Rewrites `(integer + rest).to(T)` as `integer + rest.to(T)`. The sum may have a statement of its own.
pub(super) fn add_as_integer(text: &Text, sum: &IntegerSum) -> Option<Edit> {
    let sides = text.sides(sum.sum, Operator::Add)?;
    let rest = sides[sum.rest];
    let is_promoted = sum.to_float == sum.sum;
    let integer = if is_promoted {
        sides[1 - sum.rest]
    } else {
        converted(text, sum.to_float)?
    };
    let conversion = text.call(sum.to_integer, &["to"])?;
    let dtype = text.of(conversion.arguments.find_argument_value("dtype", 0)?);
    let keeps_type = sum.integer_type.element == sum.result_type.element;
    let can_move = [integer, rest].iter().all(|part| text.can_move(part, sum.to_integer));
    (keeps_type && can_move).then(|| Edit {
        span: sum.to_integer,
        text: format!("({} + {}.to({dtype}))", text.operand(integer), text.operand(rest)),
    })
}
