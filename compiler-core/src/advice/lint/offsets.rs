//! Offsets that are multiplied in i32, and may wrap before they reach a pointer.

use cranelift_entity::SecondaryMap;

use super::{Kernel, Text, python_edits, rearranges, unarranged};
use crate::{
    Change, Diagnostic, Edit, RemarkKind, Span,
    ir::{Cast, Elementwise, IntOp, Op, OpKind, Scalar, Value},
};

/// With a constant stride of this many elements, an ordinary grid of 2^16 programs reaches 2^31.
const LARGE_STRIDE: f64 = 32768.0;
/// How many more products the one diagnostic points at.
const MOST_LABELS: usize = 4;

/// An i32 product of something that grows with the program id, and a stride.
struct Product<'a> {
    op: &'a Op,
    index: Value,
    stride: Value,
    route: Route<'a>,
}

/// How a value becomes an offset.
#[derive(Clone, Copy)]
struct Route<'a> {
    /// An `addptr` that it reaches.
    pointer: &'a Op,
    /// Whether it is multiplied again on the way, so that it counts rows and not elements.
    scaled: bool,
}

fn is_product(op: &Op) -> bool {
    op.kind == OpKind::Elementwise(Elementwise::Int(IntOp::Mul))
}

/// Whether an offset that wraps in an operand is wrong in the result too.
fn carries_offset(op: &Op) -> bool {
    rearranges(op)
        || matches!(
            op.kind,
            OpKind::Elementwise(Elementwise::Int(IntOp::Add | IntOp::Sub | IntOp::Mul))
        )
}

fn is_widening(op: &Op) -> bool {
    op.kind == OpKind::Elementwise(Elementwise::Cast(Cast::ExtS))
}

pub(super) fn check(kernel: &Kernel) -> Vec<Diagnostic> {
    let mut routes = SecondaryMap::<Value, Option<Route>>::new();
    let mut products = Vec::new();
    for &op in kernel.ops.iter().rev() {
        if op.kind == OpKind::AddPtr {
            routes[op.add_ptr().offsets] = Some(Route {
                pointer: op,
                scaled: false,
            });
        } else if (carries_offset(op) || is_widening(op))
            && let Some(route) = routes[op.results[0]]
        {
            let onward = Route {
                scaled: route.scaled || is_product(op),
                ..route
            };
            op.operands.iter().for_each(|&operand| routes[operand] = Some(onward));
            products.extend(product(kernel, op, route));
        }
    }
    products.reverse();
    let Some(main) = products
        .iter()
        .find(|product| is_row_offset(kernel, product))
        .or(products.first())
    else {
        return Vec::new();
    };
    let mut diagnostic = describe(kernel, main);
    for other in products
        .iter()
        .filter(|other| other.op.span != main.op.span)
        .take(MOST_LABELS)
    {
        diagnostic = diagnostic.label(other.op.span, "this product can wrap too");
    }
    diagnostic = diagnostic.field("products", products.len());
    let edits = match kernel.text {
        Some(text) => widen(kernel, text, &products),
        None => python_edits::widen(kernel, products.iter().map(|product| (product.op, product.index))),
    };
    if let Some(edits) = edits {
        diagnostic = diagnostic.fix("Widen to i64 before multiplying", Change::Edits(edits));
    }
    vec![diagnostic]
}

fn product<'a>(kernel: &Kernel, op: &'a Op, route: Route<'a>) -> Option<Product<'a>> {
    if !is_product(op)
        || kernel.scalar(op.results[0]) != Scalar::I32
        || kernel.ranges.get(op.results[0]).most <= i32::MAX.into()
    {
        return None;
    }
    let is_stride = |value| match kernel.number(value) {
        Some(number) => number.abs() >= LARGE_STRIDE,
        None => kernel.ranges.get(value).follows_input,
    };
    let product = op.binary();
    let mut orders = [[product.lhs, product.rhs], [product.rhs, product.lhs]].into_iter();
    let [index, stride] =
        orders.find(|&[index, stride]| kernel.ranges.get(index).follows_program && is_stride(stride))?;
    Some(Product {
        op,
        index,
        stride: unarranged(kernel.function, stride),
        route,
    })
}

/// The first program id itself times an argument that counts elements: one program for each row of a tensor, on the
/// only axis of the grid that has no small limit. Most kernels have some i32 product, so the rest are only remarks.
fn is_row_offset(kernel: &Kernel, product: &Product) -> bool {
    let index = kernel.function.defining_op(unarranged(kernel.function, product.index));
    index.is_some_and(|op| op.kind == OpKind::ProgramId(0))
        && !product.route.scaled
        && kernel.is_parameter(product.stride)
}

fn describe(kernel: &Kernel, product: &Product) -> Diagnostic {
    let known = kernel.number(product.stride).map(f64::abs);
    let stride = known.map_or_else(|| kernel.name(product.stride, "a stride"), |number| number.to_string());
    let is_row = is_row_offset(kernel, product);
    let index = if is_row {
        "the program id"
    } else {
        "an index that grows with the program id"
    };
    let message = format!("{index} times {stride} is computed in i32, and wraps once the offset reaches 2^31 elements");
    let new = if is_row {
        Diagnostic::warning
    } else {
        Diagnostic::remark
    };
    let example = known.unwrap_or(1_048_576.0);
    let first = (2_147_483_648.0 / example).ceil();
    let wanted = (first * example) as i64;
    let which = if is_row { "program" } else { "index" };
    let element = kernel.function.ty(product.route.pointer.results[0]).elem.scalar();
    new("offset-overflow", RemarkKind::Analysis, product.op.span, message)
        .label(product.route.pointer.span, "the wrapped offset would be added to this pointer")
        .note(format!("with a stride of {example}, {which} {first} gets offset {} instead of {wanted}", wanted as i32))
        .note(format!(
            "that takes a tensor of over {} GiB of {element}; to allow one, widen a factor to i64 before the multiply, not after it",
            2 * element.bytes()
        ))
        .field("stride", stride.trim_matches('`'))
}

/// Makes the products i64, and everything between them and their pointers. Gives up if anything else uses one of those.
fn widen(kernel: &Kernel, text: Text, products: &[Product]) -> Option<Vec<Edit>> {
    let mut wide = SecondaryMap::<Value, bool>::new();
    products.iter().for_each(|product| wide[product.op.results[0]] = true);
    let mut edits = Vec::new();
    let stem = text.fresh_name("wide");
    let retyped = |span| Edit {
        span,
        text: "i64".into(),
    };
    for &op in &kernel.ops {
        if !op.operands.iter().chain(&op.results).any(|&value| wide[value]) {
            continue;
        }
        if op.kind == OpKind::AddPtr {
            let signature = text.signature(op);
            let inputs = Span {
                end: text
                    .get(signature)
                    .find("->")
                    .map_or(signature.end, |at| signature.start + at as u32),
                ..signature
            };
            edits.push(retyped(text.element_types(inputs, "i32").last()?));
            continue;
        }
        let names = text.names(op);
        if is_widening(op) {
            // Its users are not known here by name, so it stays, as a move.
            let ty = kernel.function.ty(op.results[0]);
            edits.push(Edit {
                span: op.span,
                text: format!(
                    "{} = arith.bitcast {} : {ty} to {ty}",
                    names.first()?.1,
                    names.get(1)?.1
                ),
            });
            continue;
        }
        if !carries_offset(op) || names.len() != 1 + op.operands.len() {
            return None;
        }
        wide[op.results[0]] = true;
        let mut lines = String::new();
        for (&operand, &(span, name)) in op
            .operands
            .iter()
            .zip(&names[1..])
            .filter(|(operand, _)| !wide[**operand])
        {
            let ty = kernel.function.ty(operand);
            let widened = format!("{stem}{}", edits.len());
            lines += &format!(
                "{widened} = arith.extsi {name} : {ty} to {}{}",
                ty.with_elem(Scalar::I64),
                text.line_break(op)
            );
            edits.push(Edit { span, text: widened });
        }
        edits.push(Edit {
            span: names[0].0,
            text: lines + names[0].1,
        });
        let types: Vec<Edit> = text.element_types(text.signature(op), "i32").map(retyped).collect();
        edits.extend((!types.is_empty()).then_some(types)?);
    }
    edits.sort_by_key(|edit| edit.span);
    Some(edits)
}
