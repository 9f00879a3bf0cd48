//! The lints' fixes for Python source, where an op's span is the expression that made it.

use cranelift_entity::SecondaryMap;
use ruff_python_ast::{Expr, Operator};

use super::{Kernel, rearranges, unarranged};
use crate::{
    Edit, Span,
    ir::{Cast, Elementwise, Op, OpKind, Value},
};

fn source<'a>(kernel: &Kernel<'a>, span: Span) -> &'a str {
    kernel
        .source
        .get(span.start as usize..span.end as usize)
        .unwrap_or_default()
}

/// Turns `float64` into `float32` in the expressions and the parameters' annotations that define `values`.
pub(super) fn demote(kernel: &Kernel, values: impl Iterator<Item = Value>) -> Option<Vec<Edit>> {
    let mut edits = Vec::new();
    for value in values {
        let mut span = kernel.place(value);
        if kernel.is_parameter(value) {
            let rest = kernel
                .source
                .get(span.end as usize..)
                .filter(|_| kernel.python.is_python())?;
            let annotation = &rest[..rest.find([',', ')', '=', '#', '\n'])?];
            span = Span {
                start: span.end,
                end: span.end + annotation.trim_end().len() as u32,
            };
            // An annotation overrides the signature, so it mends an f64 that comes from there too.
            edits.push(Edit {
                span,
                text: format!(": {}.float32", kernel.python.tl()),
            });
            continue;
        }
        for (at, old) in source(kernel, span).match_indices(".float64") {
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
    edits.sort_by_key(|edit| edit.span);
    edits.dedup();
    (!edits.is_empty()).then_some(edits)
}

/// Widens a factor of each product. Gives up if the wider value would reach an op that needs its type to stay.
pub(super) fn widen<'a>(kernel: &Kernel, products: impl Iterator<Item = (&'a Op, Value)>) -> Option<Vec<Edit>> {
    let (text, mut wide, mut edits) = (&kernel.python, SecondaryMap::<Value, bool>::new(), Vec::new());
    for (product, index) in products {
        let index = unarranged(kernel.function, index);
        let widened = match text.expression(kernel.place(index)) {
            Some(id) if text.call(kernel.place(index), &["program_id"]).is_some() => {
                wide[index] = true;
                text.replace(id, format!("{}.to({}.int64)", text.of(id), text.tl()))
            }
            // Either factor will do, and `tl.cast` takes constants as well as tensors.
            _ => {
                let [_, factor] = text.sides(product.span, Operator::Mult)?;
                text.replace(
                    factor,
                    format!("{tl}.cast({}, {tl}.int64)", text.of(factor), tl = text.tl()),
                )
            }
        };
        wide[product.results[0]] = true;
        edits.push(widened);
    }
    for op in kernel.ops.iter().filter(|op| op.kind != OpKind::AddPtr) {
        if op.operands.iter().any(|&operand| wide[operand]) {
            match op.kind {
                OpKind::Elementwise(Elementwise::Cast(Cast::Bits)) => return None,
                OpKind::Elementwise(Elementwise::CmpInt(_) | Elementwise::Cast(_)) | OpKind::Store(_) => {}
                OpKind::Elementwise(Elementwise::Int(_) | Elementwise::Select) => wide[op.results[0]] = true,
                _ if rearranges(op) => wide[op.results[0]] = true,
                _ => return None,
            }
        }
    }
    edits.sort_by_key(|edit| edit.span);
    edits.dedup();
    // Triton takes only i32 for the offsets of a block pointer or a descriptor.
    let has_blocks = ["make_block_ptr", "make_tensor_descriptor"]
        .iter()
        .any(|name| kernel.source.contains(name));
    (!has_blocks && edits.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start)).then_some(edits)
}

/// Takes Python's own remainder off the dividend, after which the division is exact.
pub(super) fn round_down(kernel: &Kernel, division: &Op) -> Option<Edit> {
    let [a, b] = kernel
        .python
        .sides(division.span, Operator::FloorDiv)?
        .map(|side| kernel.python.operand(side));
    Some(Edit {
        span: division.span,
        text: format!("({a} - ({a} % {b} + {b}) % {b}) // {b}"),
    })
}

/// Replaces a call of `pow` by one of `root`.
pub(super) fn take_root(kernel: &Kernel, power: &Op, root: &str) -> Option<Edit> {
    let text = &kernel.python;
    let call = kernel.python.call(power.span, &["pow"])?;
    Some(Edit {
        span: power.span,
        text: format!("{}.{root}({})", text.tl(), text.of(call.arguments.args.first()?)),
    })
}

/// What `value.to(..)` converts.
fn converted<'t>(kernel: &'t Kernel, span: Span) -> Option<&'t Expr> {
    Some(&kernel.python.call(span, &["to"])?.func.as_attribute_expr()?.value)
}

/// Rewrites `(integer + rest).to(T)` as `integer + rest.to(T)`. The sum may have a statement of its own.
pub(super) fn add_afterwards(kernel: &Kernel, entry: &Op, (sum, rest): (&Op, usize), exit: &Op) -> Option<Edit> {
    let text = &kernel.python;
    let sides = kernel.python.sides(sum.span, Operator::Add)?;
    let integer = if entry.span == sum.span {
        sides[1 - rest]
    } else {
        converted(kernel, entry.span)?
    };
    let to = text.of(text
        .call(exit.span, &["to"])?
        .arguments
        .find_argument_value("dtype", 0)?);
    let keeps_type = kernel.scalar(entry.operands[0]) == kernel.scalar(exit.results[0]);
    (keeps_type && [integer, sides[rest]].iter().all(|part| text.can_move(part, exit.span))).then(|| Edit {
        span: exit.span,
        text: format!("({} + {}.to({to}))", text.operand(integer), text.operand(sides[rest])),
    })
}
