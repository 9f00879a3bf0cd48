//! Reports on a dot that the source has already given to tcgen05. There is nothing left to choose.

use crate::{
    Candidate, Diagnostic, DotReport, RemarkKind,
    ir::{Function, Op, TensorDot},
    passes::Context,
    prose,
};

/// Lowering says what is wrong with a dot that has no instruction.
pub(super) fn report(function: &Function, cx: &mut Context, op: &Op) {
    let target = cx.settings.target;
    let Ok(dot) = TensorDot::of(function, op, target) else {
        return;
    };
    let mma = op.as_tensor_mma().expect("the op is a dot into tensor memory");
    let instruction = dot.mnemonic();
    let shape = prose::shape(&dot.shape);
    let [a, b] = dot.factors.map(|factor| factor.format);
    let scaled = if mma.scales.is_some() { ", block-scaled" } else { "" };
    let warps = prose::count(cx.settings.num_warps, "warp");
    let request = format!(
        "{shape} {a} * {b} -> {}{scaled} on {target}, {warps}",
        dot.instruction.accumulator
    );

    let count: u32 = dot
        .shape
        .iter()
        .zip(dot.block)
        .map(|(side, block)| side / block)
        .product();
    let home_of_a = if function.ty(mma.a).tensor_memory_layout().is_some() {
        "tensor"
    } else {
        "shared"
    };
    let message = format!(
        "this {shape} dot runs on {instruction}, into tensor memory: one thread starts {} of {}, with A in {home_of_a} memory",
        prose::count(count, "instruction"),
        prose::shape(&dot.block),
    );
    let [m, n, k] = dot.shape;
    let remark = Diagnostic::remark("dot-matrix-unit", RemarkKind::Passed, op.span, message)
        .field("request", &request)
        .field("instruction", &instruction)
        .field("m", m)
        .field("n", n)
        .field("k", k);
    // What Triton chose has remarks of its own.
    cx.reports
        .diagnostics
        .extend((!cx.settings.as_written).then_some(remark));
    cx.reports.dots.push(DotReport {
        span: op.span,
        shape: dot.shape,
        request,
        // Triton has no other instruction for this op.
        triton: instruction.clone(),
        warps: [1, 1],
        candidates: vec![Candidate {
            instruction: instruction.clone(),
            rate: dot.instruction.rate(target).unwrap_or(0),
            rejection: None,
        }],
        instruction,
    });
}
