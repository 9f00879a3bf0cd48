//! Offsets that are multiplied in i32, and may wrap before they reach a pointer.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;

use crate::{
    Diagnostic, RemarkKind,
    diagnostic::remedy::{OffsetProduct, Remedy, WidenedOp, Widening},
    ir::{Cast, Elementwise, IntOp, Op, OpKind, Scalar, Value},
    lint::kernel::{Kernel, rearranges, unarranged},
    python::{HostArgument, has_word},
};

/// With a constant stride of this many elements, an ordinary grid of 2^16 programs reaches 2^31.
const LARGE_STRIDE: f64 = 32768.0;
/// The same for a table of 2^19 pages or rows.
const LARGE_PAGE: f64 = 4096.0;
/// What tables are usually called, and other tensors that have only a few elements for each row.
#[rustfmt::skip]
const TABLE_NAMES: [&str; 9] = [
    "block_table", "page_table", "mapping", "indices", "lens", "cos_sin", "topk", "lse", "scale",
];
/// What indices are usually called that count too few things to reach so far.
#[rustfmt::skip]
const FEW: [&str; 10] = ["req", "request", "seq", "n", "head", "expert", "lora", "step", "col", "pos"];
/// How many more products the one diagnostic points at.
const MOST_LABELS: usize = 4;

/// An i32 product of something that grows with the program id or with a loaded index, and a stride.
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
    // The tensor with the largest tiles mostly has the longest rows, so its offset is the first to wrap.
    let likely = products.iter().filter(|product| is_likely(kernel, product));
    let likeliest = likely.min_by_key(|product| Reverse(largest_tile(kernel, product)));
    let Some(main) = likeliest.or(products.first()) else {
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
    vec![diagnostic.remedy(Remedy::WidenOffsets(widening(kernel, &products)))]
}

fn product<'a>(kernel: &Kernel, op: &'a Op, route: Route<'a>) -> Option<Product<'a>> {
    if !is_product(op)
        || kernel.scalar(op.results[0]) != Scalar::I32
        || kernel.ranges.get(op.results[0]).most <= i32::MAX.into()
    {
        return None;
    }
    let is_stride = |value, least: f64| match kernel.number(value) {
        Some(number) => number.abs() >= least,
        None => kernel.ranges.get(value).follows_input,
    };
    let can_wrap = |&[index, stride]: &[Value; 2]| {
        let index = kernel.ranges.get(index);
        (index.follows_program && is_stride(stride, LARGE_STRIDE))
            || (index.follows_load && is_stride(stride, LARGE_PAGE))
    };
    let product = op.binary();
    let [index, stride] = [[product.lhs, product.rhs], [product.rhs, product.lhs]]
        .into_iter()
        .find(can_wrap)?;
    Some(Product {
        op,
        index,
        stride: unarranged(kernel.function, stride),
        route,
    })
}

/// The first program id itself times an argument: one program for each row of a tensor, on the only axis of the grid
/// that has no small limit.
fn is_row_offset(kernel: &Kernel, product: &Product) -> bool {
    program_id(kernel, product).is_some_and(|op| op.kind == OpKind::ProgramId(0)) && kernel.is_parameter(product.stride)
}

/// A loaded index itself times a stride, as in a paged cache or a table of embeddings.
fn is_page_offset(kernel: &Kernel, product: &Product) -> bool {
    let index = kernel.maker(product.index);
    index.is_some_and(|op| matches!(op.kind, OpKind::Load(_)))
        && (kernel.is_parameter(product.stride) || kernel.number(product.stride).is_some())
}

/// The elements of the tensor that the file's own launch passes for the product's pointer, and the launch's line.
fn launched_length(kernel: &Kernel, product: &Product) -> Option<(u64, u32)> {
    match kernel.passed(kernel.root(product.route.pointer.results[0])?)? {
        (&HostArgument::Tensor { len, .. }, line) => Some((len, line)),
        _ => None,
    }
}

/// Most kernels have some i32 product, and only these are warnings: the offset of a row or a page, in a tensor that is
/// known to be large or else may well be.
fn is_likely(kernel: &Kernel, product: &Product) -> bool {
    let is_row = is_row_offset(kernel, product);
    if product.route.scaled || !(is_row || is_page_offset(kernel, product)) {
        return false;
    }
    if let Some((length, _)) = launched_length(kernel, product) {
        return length > 1 << 31;
    }
    let index = kernel.name(unarranged(kernel.function, product.index), "");
    let counts_few = has_word(index.trim_matches('`'), &FEW);
    may_be_large(kernel, product) && !counts_few && !(is_row && has_small_rows(kernel))
}

/// Whether the tensors that have a row for each program are mostly small in a kernel of this kind.
fn has_small_rows(kernel: &Kernel) -> bool {
    kernel.ops.iter().any(|op| match op.kind {
        // Its large tensors are those whose offsets it widens, or looks up.
        _ if is_product(op) => kernel.scalar(op.results[0]) == Scalar::I64,
        OpKind::AddPtr => kernel.ranges.get(op.add_ptr().offsets).follows_load,
        // It is persistent, so its grid is no larger than the GPU.
        OpKind::NumPrograms(0) => true,
        // It picks indices, as an argmax or a top-k does.
        OpKind::Reduce { .. } => op.results.iter().any(|&result| !kernel.scalar(result).is_float()),
        _ => stores_indices(kernel, op),
    })
}

/// A parameter's type may be a guess, so integers that are stored as floats count too.
fn stores_indices(kernel: &Kernel, op: &Op) -> bool {
    op.written_value().is_some_and(|value| {
        let made = kernel.function.defining_op(value);
        matches!(kernel.scalar(value), Scalar::I32 | Scalar::I64)
            || made.is_some_and(|made| made.kind == OpKind::Elementwise(Elementwise::Cast(Cast::SignedToFloat)))
    })
}

/// Integers are mostly lengths and tables, which stay small, and so does what is read one element at a time. A
/// parameter's type may be a guess, so its name counts too.
fn may_be_large(kernel: &Kernel, product: &Product) -> bool {
    let pointer = product.route.pointer.results[0];
    let name = kernel
        .root(pointer)
        .map(|root| kernel.name(kernel.parameter(root), "").to_lowercase());
    let is_table = name.is_some_and(|name| TABLE_NAMES.iter().any(|part| name.contains(part)));
    let has_tiles = largest_tile(kernel, product).is_some();
    kernel.function.ty(pointer).elem.scalar().is_float() && has_tiles && !is_table
}

/// The most elements that one op moves of the product's tensor. Nothing, if every op moves a scalar.
fn largest_tile(kernel: &Kernel, product: &Product) -> Option<u32> {
    let root = kernel.root(product.route.pointer.results[0]);
    let accesses = kernel.ops.iter().filter(|op| kernel.root_of(op) == root);
    let types = accesses.filter_map(|op| Some(kernel.function.ty(op.as_memory()?.pointers)));
    let tiles = types.filter(|ty| ty.is_tensor());
    tiles.map(|ty| ty.count()).max()
}

fn describe(kernel: &Kernel, product: &Product) -> Diagnostic {
    let known = kernel.number(product.stride).map(f64::abs);
    let stride = known.map_or_else(|| kernel.name(product.stride, "a stride"), |number| number.to_string());
    let is_row = is_row_offset(kernel, product) && !product.route.scaled;
    let index = match kernel.ranges.get(product.index) {
        _ if is_row => "the program id",
        range if range.follows_load => "a loaded index",
        _ => "an index that grows with the program id",
    };
    let message = format!("{index} times {stride} is computed in i32, and wraps once the offset reaches 2^31 elements");
    let new = if is_likely(kernel, product) {
        Diagnostic::warning
    } else {
        Diagnostic::remark
    };
    let example = known.unwrap_or(1_048_576.0);
    let first = (2_147_483_648.0 / example).ceil();
    let wanted = (first * example) as i64;
    let which = if is_row { "program" } else { "index" };
    let element = kernel.function.ty(product.route.pointer.results[0]).elem.scalar();
    let diagnostic = new("offset-overflow", RemarkKind::Analysis, product.op.span, message)
        .label(product.route.pointer.span, "the wrapped offset would be added to this pointer")
        .note(format!("with a stride of {example}, {which} {first} gets offset {} instead of {wanted}", wanted as i32))
        .note(format!(
            "that takes a tensor of over {} GiB of {element}; to allow one, widen a factor to i64 before the multiply, not after it",
            2 * element.bytes()
        ))
        .field("stride", stride.trim_matches('`'));
    match is_row.then(|| launched_length(kernel, product)).flatten() {
        Some((length, line)) => diagnostic.note(format!("the launch on line {line} passes one of {length} elements")),
        None => diagnostic,
    }
}

fn widening(kernel: &Kernel, products: &[Product]) -> Widening {
    let place = |product: &Product| OffsetProduct {
        span: product.op.span,
        program_id: program_id(kernel, product).map(|op| op.span),
    };
    Widening {
        products: products.iter().map(place).collect(),
        retyped: retyped_ops(kernel, products),
        can_promote: can_promote(kernel, products),
    }
}

/// The op that reads the program id, if the product's index is no more than that.
fn program_id<'a>(kernel: &Kernel<'a>, product: &Product) -> Option<&'a Op> {
    let index = kernel.maker(product.index);
    index.filter(|op| matches!(op.kind, OpKind::ProgramId(_)))
}

/// The products, and every op between them and their pointers. Nothing, if any other op uses one of their results.
fn retyped_ops(kernel: &Kernel, products: &[Product]) -> Option<Vec<WidenedOp>> {
    let mut wide = SecondaryMap::<Value, bool>::new();
    products.iter().for_each(|product| wide[product.op.results[0]] = true);
    let mut retyped = Vec::new();
    for &op in &kernel.ops {
        if !op.operands.iter().chain(&op.results).any(|&value| wide[value]) {
            continue;
        }
        let span = op.span;
        if op.kind == OpKind::AddPtr {
            retyped.push(WidenedOp::AddPtr(span));
        } else if is_widening(op) {
            let ty = kernel.value_type(op.results[0]);
            retyped.push(WidenedOp::Extension { span, ty });
        } else if carries_offset(op) {
            wide[op.results[0]] = true;
            let narrow_type = |&operand: &Value| (!wide[operand]).then(|| kernel.value_type(operand));
            let narrow = op.operands.iter().map(narrow_type).collect();
            retyped.push(WidenedOp::Arithmetic { span, narrow });
        } else {
            return None;
        }
    }
    Some(retyped)
}

/// Whether the products, and the program ids among their factors, reach only ops that take a wider operand as it comes.
fn can_promote(kernel: &Kernel, products: &[Product]) -> bool {
    let mut wide = SecondaryMap::<Value, bool>::new();
    for product in products {
        for op in program_id(kernel, product).into_iter().chain([product.op]) {
            wide[op.results[0]] = true;
        }
    }
    for &op in &kernel.ops {
        if !op.operands.iter().any(|&operand| wide[operand]) {
            continue;
        }
        match op.kind {
            OpKind::Elementwise(Elementwise::Cast(Cast::Bits)) => return false,
            OpKind::Elementwise(Elementwise::CmpInt(_) | Elementwise::Cast(_)) | OpKind::AddPtr | OpKind::Store(_) => {}
            OpKind::Elementwise(Elementwise::Int(_) | Elementwise::Select) => wide[op.results[0]] = true,
            _ if rearranges(op) => wide[op.results[0]] = true,
            _ => return false,
        }
    }
    true
}
