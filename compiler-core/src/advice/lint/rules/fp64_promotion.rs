//! f64 arithmetic in a kernel whose data does not call for it.

use cranelift_entity::SecondaryMap;

use crate::{
    Diagnostic, RemarkKind, Span,
    diagnostic::remedy::{DemotedOp, Demotion, Remedy},
    ir::{Cast, Def, Elem, Elementwise, FloatOp, Op, OpKind, Scalar, Value},
    lint::kernel::{Kernel, unarranged},
    prose,
    syntax::op_name,
};

/// f64 values that feed one another, and the ops that make or use them, in order.
#[derive(Default)]
struct Web<'a> {
    values: Vec<Value>,
    ops: Vec<&'a Op>,
}

pub(super) fn check(kernel: &Kernel) -> Vec<Diagnostic> {
    let webs = webs(kernel);
    let mut found: Vec<Diagnostic> = webs.iter().filter_map(|web| report(kernel, web)).collect();
    // The fix changes every f64 in the source, so all must be unwanted.
    let touches_memory = kernel
        .function
        .values
        .values()
        .any(|value| value.ty.elem.scalar() == Scalar::F64 && !matches!(value.ty.elem, Elem::Scalar(_)));
    if let Some(first) = found.first_mut()
        && !touches_memory
        && !webs.iter().flat_map(|web| &web.ops).any(|op| shows_intent(kernel, op))
    {
        first.remedies.extend(demotion(kernel, &webs).map(Remedy::ComputeInF32));
    }
    found
}

fn webs<'a>(kernel: &Kernel<'a>) -> Vec<Web<'a>> {
    let is_f64 = |value: &Value| kernel.function.ty(*value).elem == Scalar::F64.into();
    let values: Vec<Value> = kernel.function.values.keys().filter(is_f64).collect();
    if values.is_empty() {
        return Vec::new();
    }
    let touched = |op: &'a Op| op.operands.iter().chain(&op.results).copied().filter(is_f64);
    let mut neighbours = SecondaryMap::<Value, Vec<Value>>::new();
    let in_ops = kernel
        .ops
        .iter()
        .filter(|op| op.regions.is_empty() && !op.kind.is_terminator());
    let by_ops = in_ops.flat_map(|&op| touched(op).zip(touched(op).skip(1)));
    let by_regions = values
        .iter()
        .flat_map(|&from| kernel.uses.destinations(from).iter().map(move |&to| (from, to)));
    for (a, b) in by_ops.chain(by_regions) {
        neighbours[a].push(b);
        neighbours[b].push(a);
    }
    let mut webs = Vec::<Web>::new();
    let mut web_of = SecondaryMap::<Value, Option<usize>>::new();
    for &seed in &values {
        let mut pending = vec![seed];
        let mut web = Web::default();
        while let Some(value) = pending.pop() {
            if web_of[value].is_none() {
                web_of[value] = Some(webs.len());
                web.values.push(value);
                pending.extend(&neighbours[value]);
            }
        }
        tiny_sort::stable::sort(&mut web.values);
        webs.extend((!web.values.is_empty()).then_some(web));
    }
    for &op in &kernel.ops {
        if let Some(web) = touched(op).next().and_then(|value| web_of[value]) {
            webs[web].ops.push(op);
        }
    }
    webs
}

fn is_arithmetic(op: &Op) -> bool {
    match op.kind {
        OpKind::Elementwise(Elementwise::Float(kind)) => !matches!(kind, FloatOp::Neg | FloatOp::Abs),
        OpKind::Elementwise(kind) => matches!(kind, Elementwise::Math(_) | Elementwise::CmpFloat(_)),
        ref kind => matches!(kind, OpKind::Dot(_)),
    }
}

fn is_conversion(op: &Op) -> bool {
    matches!(op.kind, OpKind::Elementwise(Elementwise::Cast(cast)) if cast != Cast::Bits)
}

/// Whether the op shows that the kernel's data is f64. One loaded number does not: it is an argument by another route.
fn shows_intent(kernel: &Kernel, op: &Op) -> bool {
    match op.kind {
        OpKind::Load(_) => kernel.function.ty(op.results[0]).count() > 1,
        OpKind::Elementwise(kind) => kind == Elementwise::Cast(Cast::Bits),
        OpKind::Print(_) | OpKind::Yield | OpKind::Condition => false,
        ref kind => op.regions.is_empty() && !kind.is_pure() || matches!(kind, OpKind::InlineAsm(_) | OpKind::Return),
    }
}

/// Whether the web only sums narrower numbers, in a loop or a reduction, which is a common way to keep a sum exact.
fn is_accumulator(kernel: &Kernel, web: &Web, arithmetic: &[&Op]) -> bool {
    let is_carried = |&value: &Value| matches!(kernel.function.values[value].def, Def::Argument(..));
    let adds = |op: &&Op| op.kind == OpKind::Elementwise(Elementwise::Float(FloatOp::Add));
    arithmetic
        .iter()
        .all(|op| adds(op) && op.operands.iter().any(is_carried))
        && !web
            .ops
            .iter()
            .any(|op| op.kind == OpKind::Elementwise(Elementwise::Select))
        && !web.values.iter().any(|&value| kernel.is_parameter(value))
}

struct Origin {
    kind: &'static str,
    span: Span,
    description: String,
}

/// `entry` is the first conversion to f64, and `meeting` the op that it is converted for.
fn origin(kernel: &Kernel, web: &Web, entry: Option<&Op>, meeting: &Op) -> Origin {
    let function = kernel.function;
    let new = |kind, span, description| Origin {
        kind,
        span,
        description,
    };
    if let Some(&argument) = web.values.iter().find(|&&value| kernel.is_parameter(value)) {
        let description = format!("the f64 argument {}", kernel.name(argument, "here"));
        return new("argument", kernel.place(argument), description);
    }
    if let Some(load) = web.ops.iter().find(|op| matches!(op.kind, OpKind::Load(_))) {
        return new("load", load.span, "this load of one f64".into());
    }
    let sources = meeting.operands.iter().map(|&operand| unarranged(function, operand));
    let constant = sources
        .filter(|&value| kernel.scalar(value) == Scalar::F64)
        .find_map(|v| Some((v, kernel.number(v)?)));
    match (constant, &meeting.kind) {
        (Some((value, number)), OpKind::Elementwise(Elementwise::Select)) => new(
            "select",
            kernel.place(value),
            format!("this f64 constant ({number:?}), which widens the other arm of a select"),
        ),
        (Some((value, number)), _) => new(
            "constant",
            kernel.place(value),
            format!("this f64 constant ({number:?})"),
        ),
        (None, OpKind::Elementwise(Elementwise::Math(called))) => {
            new("call", meeting.span, format!("this call of the f64 {}", called.name()))
        }
        (None, _) => new(
            "conversion",
            entry.unwrap_or(meeting).span,
            "this conversion to f64".into(),
        ),
    }
}

fn report(kernel: &Kernel, web: &Web) -> Option<Diagnostic> {
    let function = kernel.function;
    let gpu = kernel.target.gpu();
    let arithmetic: Vec<&Op> = web.ops.iter().copied().filter(|op| is_arithmetic(op)).collect();
    let conversions = web.ops.iter().copied().filter(|op| is_conversion(op));
    let (entries, exits): (Vec<&Op>, Vec<&Op>) =
        conversions.partition(|op| kernel.scalar(op.results[0]) == Scalar::F64);
    let is_tensor = |&value: &Value| function.ty(value).count() > 1;
    let widens = entries.iter().any(|op| kernel.scalar(op.input()).is_float());
    let takes_tensor = web
        .values
        .iter()
        .any(|value| kernel.is_parameter(*value) && is_tensor(value));
    // Working out one number from f64 arguments or integers costs nothing, and is usually meant.
    let is_trifling = !widens && !web.values.iter().any(is_tensor);
    if arithmetic.is_empty() || is_trifling || takes_tensor || web.ops.iter().any(|op| shows_intent(kernel, op)) {
        return None;
    }
    let entry = entries.first().copied();
    let meets = |op: &&Op| {
        let takes_entry = |entry: &Op| {
            op.operands
                .iter()
                .any(|&value| unarranged(function, value) == entry.results[0])
        };
        matches!(op.kind, OpKind::Elementwise(_) | OpKind::Dot(_)) && entry.is_some_and(takes_entry)
    };
    let meeting = web.ops.iter().copied().find(meets).unwrap_or(arithmetic[0]);
    let origin = origin(kernel, web, entry, meeting);

    let count = prose::count(arithmetic.len() as u64, "operation");
    let mut diagnostic = if is_accumulator(kernel, web, &arithmetic) {
        let message = "this sum of narrower numbers is kept in f64, which is more exact and slower than f32";
        Diagnostic::remark("fp64-promotion", RemarkKind::Analysis, arithmetic[0].span, message)
    } else {
        let message = format!(
            "FP64 begins at {}, and spreads to {count} whose result is never stored as f64",
            origin.description
        );
        Diagnostic::warning("fp64-promotion", RemarkKind::Missed, origin.span, message)
    };
    let labels = [
        entry.map(|op| (op.span, format!("an {} becomes f64 here", kernel.scalar(op.input())))),
        Some((
            meeting.span,
            format!("so this {} is in f64", op_name(function, meeting)),
        )),
        exits.first().map(|op| {
            (
                op.span,
                format!("the result is cut back to {} here", kernel.scalar(op.results[0])),
            )
        }),
    ];
    for (span, message) in labels.into_iter().flatten() {
        diagnostic = diagnostic.label(span, message);
    }
    let rate = match gpu.f32_rate / gpu.f64_rate {
        1 => "the same as f32, but each value takes two registers".into(),
        ratio => format!("1/{ratio} of f32's {}", gpu.f32_rate),
    };
    diagnostic = diagnostic.note(format!(
        "{} does {} f64 multiply-adds per clock on each {}, {rate}",
        gpu.name,
        gpu.f64_rate,
        kernel.target.core_name()
    ));
    if arithmetic
        .iter()
        .any(|op| matches!(op.kind, OpKind::Elementwise(Elementwise::Math(_))))
    {
        diagnostic = diagnostic.note("f64 functions also take several times the instructions of their f32 forms");
    }
    let advice = match origin.kind {
        "argument" | "load" => "convert it to f32 once, before it meets the tensors",
        "constant" | "select" => "give the constant the type f32, and remove any cast to f64 beside it",
        _ => "leave the operands in f32",
    };
    let diagnostic = diagnostic
        .note(format!("if f32 is enough, {advice}"))
        .field("origin", origin.kind);
    Some(
        diagnostic
            .field("operations", arithmetic.len())
            .field("f64_rate", gpu.f64_rate)
            .field("f32_rate", gpu.f32_rate),
    )
}

/// What it takes to turn every f64 of `webs` into an f32. Nothing, if f32 cannot hold one of the constants.
fn demotion(kernel: &Kernel, webs: &[Web]) -> Option<Demotion> {
    let mut ops = Vec::new();
    for &op in &kernel.ops {
        let Some(&result) = op.results.first() else { continue };
        let input = op.operands.first().copied().unwrap_or(result);
        let span = op.span;
        match (&op.kind, [kernel.scalar(input), kernel.scalar(result)]) {
            (OpKind::Elementwise(Elementwise::Cast(_)), [Scalar::F32, Scalar::F64] | [Scalar::F64, Scalar::F32]) => {
                ops.push(DemotedOp::Conversion {
                    span,
                    input: kernel.function.defining_op(input).map(|op| op.span),
                    users: kernel.uses.users(result).iter().map(|user| user.span).collect(),
                });
            }
            (&OpKind::Constant(bits), [_, Scalar::F64]) => {
                let exact = f64::from_bits(bits);
                let value = exact as f32;
                if exact.is_normal() && !value.is_normal() {
                    return None;
                }
                ops.push(DemotedOp::Constant { span, value });
            }
            (OpKind::DenseConstant(_), [_, Scalar::F64]) => ops.push(DemotedOp::DenseConstant(span)),
            (OpKind::Elementwise(_), [Scalar::F64, _]) => ops.push(DemotedOp::Function(span)),
            _ => {}
        }
    }
    let values = webs.iter().flat_map(|web| web.values.iter().copied());
    let (parameters, others): (Vec<Value>, Vec<Value>) = values.partition(|&value| kernel.is_parameter(value));
    let places = |values: Vec<Value>| values.into_iter().map(|value| kernel.place(value)).collect();
    Some(Demotion {
        parameters: places(parameters),
        definitions: places(others),
        ops,
    })
}
