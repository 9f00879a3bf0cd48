//! Puts a dot's selection and plan into words.

use std::rc::Rc;

use super::{
    Plan,
    select::{Rejection, Request, Selection, Weighed},
};
use crate::{
    Candidate, Change, Diagnostic, DotReport, RemarkKind, Scalar, Span, Target, Vendor,
    diagnostic::remedy::Remedy,
    ir::{Cast, Dot, Elementwise, Function, Op, OpKind, Precision, Value},
    passes::Context,
    prose,
    target::{Feature, Input, Unit},
    triton,
};

/// How the dot that the user wrote became the dots that run.
pub(super) enum Route {
    Direct,
    /// Scaling and a plain dot, since no scaled instruction in this selection would do.
    Decomposed(Selection),
    /// So many dots over pieces of the operands.
    Split(usize),
}

/// A dot that runs.
pub(super) struct Planned {
    pub request: Request,
    pub selection: Selection,
    pub plan: Rc<Plan>,
}

/// The smallest f64 tile that JAX's Pallas lets a warp have.
const PALLAS_TILE: [u32; 3] = [16, 8, 16];

pub(super) fn report(
    cx: &mut Context,
    function: &Function,
    op: &Op,
    request: &Request,
    route: &Route,
    planned: &Planned,
) {
    let span = op.span;
    let plan = &planned.plan;
    let name = |weighed: &Weighed| {
        let n = if plan.reads_shared() {
            plan.wgmma_n
        } else {
            request.shape[1].clamp(8, 256)
        };
        let mnemonic = weighed.instruction.mnemonic(weighed.inputs, n);
        let is_scaled = request.scaled && weighed.instruction.unit == Unit::MfmaF8f6f4;
        if is_scaled {
            mnemonic.replace("v_mfma_", "v_mfma_scale_")
        } else {
            mnemonic
        }
    };
    let refused = if let Route::Decomposed(selection) = route {
        &selection.candidates[..]
    } else {
        &[]
    };
    let unpacked = || "its fp4 operand is not packed along K".to_string();
    let mut candidates: Vec<Candidate> = (refused
        .iter()
        .map(|weighed| (weighed, Some(weighed.reason().unwrap_or_else(unpacked)))))
    .chain(
        planned
            .selection
            .candidates
            .iter()
            .map(|weighed| (weighed, weighed.reason())),
    )
    .map(|(weighed, rejection)| Candidate {
        instruction: name(weighed),
        rate: weighed.rate,
        rejection,
    })
    .collect();
    let winner = planned.selection.winner();
    let instruction = winner.map_or_else(|| "fma".into(), name);

    let mut remark = match winner {
        Some(winner) => matrix_unit(span, planned, winner, &instruction),
        None if cx.settings.as_written => fma_as_written(span, planned),
        None => point_at_widening(fma_fallback(cx, span, planned), function, op, request),
    };
    // Whoever wrote the layouts did the weighing.
    for candidate in candidates.iter().filter(|_| !cx.settings.as_written) {
        if let Some(reason) = &candidate.rejection {
            remark = remark.note(format!("not {}: {reason}", candidate.instruction));
        }
    }
    if let Some(note) = f64_note(planned, cx.settings.target) {
        remark = remark.note(note);
    }
    if let Route::Split(dots) = route {
        remark = remark.note(format!(
            "its precision is reached by splitting the f32 operands, so it runs as {dots} such dots"
        ));
    }
    let [m, n, k] = request.shape;
    cx.reports.diagnostics.push(
        remark
            .field("request", request)
            .field("instruction", &instruction)
            .field("m", m)
            .field("n", n)
            .field("k", k),
    );

    if let Route::Decomposed(selection) = route {
        cx.reports
            .diagnostics
            .push(decomposed(span, request, selection, planned));
    }
    if let Some(winner) = winner {
        cx.reports.diagnostics.extend(widened(span, &planned.request, winner));
        if winner.inputs[0] == Input::Tf32 && matches!(route, Route::Direct) {
            cx.reports
                .diagnostics
                .push(point_at_widening(tf32(span), function, op, request));
        }
    }
    cx.reports
        .diagnostics
        .extend(duplicated(span, plan, cx.settings.num_warps));

    let is_possible = |theirs: &str| {
        let mut allowed = planned
            .selection
            .candidates
            .iter()
            .filter(|weighed| weighed.rejection != Some(Rejection::NotAsWritten));
        allowed.any(|weighed| name(weighed) == theirs) || matches!(route, Route::Decomposed(_))
    };
    let theirs = compare_with_triton(cx, op, request, &instruction, is_possible);
    let rate = fma_rate(cx.settings.target, request.accumulator);
    candidates.push(Candidate {
        instruction: "fma".into(),
        rate,
        rejection: winner.map(|_| "a matrix instruction fits".into()),
    });
    let shape = request.shape;
    let request = request.to_string();
    cx.reports.dots.push(DotReport {
        span,
        shape,
        request,
        instruction,
        triton: theirs,
        warps: plan.warps(),
        candidates,
    });
}

fn fma_rate(target: Target, accumulator: Scalar) -> u32 {
    if accumulator == Scalar::F64 {
        target.gpu().f64_rate
    } else {
        target.gpu().f32_rate
    }
}

fn matrix_unit(span: Span, planned: &Planned, winner: &Weighed, name: &str) -> Diagnostic {
    let (request, [rows, columns]) = (&planned.request, planned.plan.warps());
    let how = if planned.plan.uses_tensor_memory() {
        "into tensor memory, which is read with"
    } else {
        "with"
    };
    let message = format!(
        "this {} dot runs on {name}, {how} warps split {rows}x{columns} over M and N",
        prose::shape(&request.shape)
    );
    let mut remark = Diagnostic::remark("dot-matrix-unit", RemarkKind::Passed, span, message)
        .field("warps", prose::shape(&[rows, columns]));
    let sides = ["M", "N", "K"]
        .into_iter()
        .zip(request.shape)
        .zip(winner.instruction.shape);
    let padded: Vec<String> = sides
        .filter(|&((_, side), tile)| side < tile)
        .map(|((name, side), tile)| format!("{name} from {side} to {tile}"))
        .collect();
    if !padded.is_empty() {
        let useful = 100.0 * request.shape.iter().map(|&side| f64::from(side)).product::<f64>()
            / request.work(winner.instruction) as f64;
        let how = if request.shape[2] < winner.instruction.shape[2] {
            "K is padded with zeros"
        } else {
            "the extra results are discarded"
        };
        remark.message += &format!("; it is padded, {}", prose::list(&padded));
        remark = remark
            .note(format!("{how}, so {useful:.0}% of the instruction's work is useful"))
            .field("padded", padded.join(", "));
    }
    if request.accumulator == Scalar::F64 && request.target.has(Feature::TensorMemory) {
        remark = remark.note("not tcgen05.mma: it has no f64 form");
    }
    remark
}

fn fma_as_written(span: Span, planned: &Planned) -> Diagnostic {
    let request = &planned.request;
    let per_thread = planned.plan.accumulator.register_count() as u64 * u64::from(request.shape[2]);
    let message = format!(
        "this {} dot runs on FMA, {per_thread} per thread: its result is not laid out for a matrix instruction",
        prose::shape(&request.shape)
    );
    let remark =
        Diagnostic::remark("dot-fma-fallback", RemarkKind::Missed, span, message).field("fma_per_thread", per_thread);
    let freely = request.select();
    let needs_tf32 = |weighed: &Weighed| weighed.rejection == Some(Rejection::NeedsTf32);
    if freely.winner().is_none() && freely.candidates.iter().any(needs_tf32) {
        remark.note("ieee precision rules out the tf32 matrix instructions")
    } else {
        remark
    }
}

fn fma_fallback(cx: &Context, span: Span, planned: &Planned) -> Diagnostic {
    let request = &planned.request;
    let candidates = &planned.selection.candidates;
    // The smallest tile comes nearest to fitting, unless a larger one failed on K alone.
    let nearness = |weighed: &&Weighed| {
        (
            matches!(weighed.rejection, Some(Rejection::DepthNotAMultiple { .. })),
            weighed.rejection != Some(Rejection::NeedsTf32),
        )
    };
    let nearest = candidates.iter().max_by_key(nearness);
    let cause = match nearest.and_then(|weighed| weighed.rejection) {
        None => format!(
            "{} has no matrix instruction for {} * {} -> {}",
            cx.settings.target, request.operands[0], request.operands[1], request.accumulator
        ),
        Some(Rejection::NeedsTf32) => "ieee precision rules out the tf32 matrix instructions".into(),
        Some(Rejection::NoFasterThanFma) => format!("the f64 matrix unit of {} is no faster", cx.settings.target),
        Some(Rejection::DepthNotAMultiple { k, .. }) => {
            format!("K={k} is not a multiple of the K of any instruction that fits M and N")
        }
        Some(Rejection::TileTooLarge { side, extent }) => {
            format!("no matrix instruction that Tilescope generates has a tile as small as {side}={extent}")
        }
        Some(_) => "no matrix instruction fits".into(),
    };
    let per_thread = planned.plan.accumulator.register_count() as u64 * u64::from(request.shape[2]);
    let message = format!(
        "this {} dot runs on FMA, {per_thread} per thread: {cause}",
        prose::shape(&request.shape)
    );
    let mut remark =
        Diagnostic::remark("dot-fma-fallback", RemarkKind::Missed, span, message).field("fma_per_thread", per_thread);
    let rate = fma_rate(cx.settings.target, request.accumulator);
    if let Some(best) = candidates
        .iter()
        .map(|weighed| weighed.rate)
        .max()
        .filter(|&best| best > rate)
    {
        remark = remark.note(format!(
            "FMA peaks at {rate} multiply-adds per clock on each {}, {}x below the matrix unit's {best}",
            cx.settings.target.core_name(),
            best / rate
        ));
    }
    let allowing_tf32 = Request {
        dot: Dot {
            precision: Precision::Tf32,
            ..request.dot
        },
        ..*request
    };
    if allowing_tf32.select().winner().is_some() {
        remark = remark.field("tf32", "fits").remedy(Remedy::Precision(Precision::Tf32));
    } else if request.forced_size == 0
        && (Request {
            forced_size: 16,
            ..*request
        })
        .select()
        .winner()
        .is_some()
    {
        remark = remark.fix(
            "Force the 16x16 instruction, and pad to it",
            Change::MatrixInstrSize(16),
        );
    }
    remark
}

/// Labels the conversions that widened the operands, if the matrix unit takes them as they were.
fn point_at_widening(mut remark: Diagnostic, function: &Function, op: &Op, request: &Request) -> Diagnostic {
    let [Some(a), Some(b)] = op.dot().factors().map(|factor| widening_of(function, factor)) else {
        return remark;
    };
    let narrow = Request {
        operands: [a, b].map(|cast| function.ty(cast.input()).elem.scalar()),
        ..*request
    };
    let selection = narrow.select();
    let Some(winner) = selection.winner() else {
        return remark;
    };
    for (cast, from) in [a, b].into_iter().zip(narrow.operands) {
        remark = remark.label(cast.span, format!("this widens an operand from {from}"));
    }
    remark.field("widened_from", narrow.operands[0]).note(format!(
        "without the widening the products are the same, and the matrix unit makes {} of them per clock",
        winner.rate
    ))
}

fn widening_of(function: &Function, mut value: Value) -> Option<&Op> {
    loop {
        let op = function.defining_op(value)?;
        match op.kind {
            OpKind::Trans { .. } | OpKind::ConvertLayout | OpKind::Reshape { .. } => value = op.input(),
            OpKind::Elementwise(Elementwise::Cast(Cast::Float(_))) => {
                let [from, to] = [op.input(), value].map(|value| function.ty(value).elem.scalar());
                return (from.bits() < to.bits()).then_some(op);
            }
            _ => return None,
        }
    }
}

fn f64_note(planned: &Planned, target: Target) -> Option<String> {
    let ([m, n, k], [rows, columns]) = (planned.request.shape, planned.plan.warps());
    let tile = [m / rows, n / columns, k];
    let is_small = tile.iter().zip(PALLAS_TILE).any(|(&side, least)| side < least);
    (planned.request.operands[0] == Scalar::F64 && target.vendor() == Vendor::Nvidia && is_small).then(|| {
        let tile = prose::shape(&tile);
        let least = prose::shape(&PALLAS_TILE);
        format!(
            "a warp's {tile} share is below the {least} that JAX's Pallas has required \
             to avoid crashes in Triton; the hardware has no such minimum"
        )
    })
}

fn decomposed(span: Span, request: &Request, selection: &Selection, planned: &Planned) -> Diagnostic {
    let wide = request.operands.into_iter().find(|format| format.bits() > 8);
    let cause = match (request.target, wide) {
        (Target::Sm100 | Target::Sm120 | Target::Gfx950, Some(wide)) => {
            format!("the {wide} side rules out the block-scaled instruction, which takes only fp8, fp6 and fp4")
        }
        (Target::Sm120, None) if selection.candidates.is_empty() => {
            "Tilescope does not generate the block-scaled mma.sync that multiplies fp8 by fp4".into()
        }
        (Target::Sm100 | Target::Sm120, None) => "no block-scaled instruction fits it".into(),
        _ if selection.candidates.is_empty() => format!("{} has no block-scaled matrix instruction", request.target),
        _ => "no F8F6F4 instruction fits it".into(),
    };
    let plain = planned.request.operands[0];
    let message = format!("this scaled dot's operands are unpacked, scaled and fed to a plain {plain} dot: {cause}");
    Diagnostic::remark("scaled-dot-decomposed", RemarkKind::Missed, span, message).field("multiplied_as", plain)
}

fn widened(span: Span, request: &Request, winner: &Weighed) -> Option<Diagnostic> {
    let (from, to) = request
        .operands
        .into_iter()
        .zip(winner.inputs)
        .find(|(from, to)| *from != to.scalar())?;
    let target = request.target;
    let native = |format| {
        target
            .matrix_instructions()
            .any(|instruction| instruction.inputs.contains(&Input::Exact(format)))
    };
    let twin = from.fp8_twin().expect("only fp8 is widened");
    let cause = if native(from) {
        format!("no {from} instruction of {target} suits this dot")
    } else if native(twin) {
        format!(
            "the matrix unit of {target} reads the other fp8 encoding ({}; {})",
            twin.describe_range(),
            from.describe_range()
        )
    } else {
        format!("{target} has no matrix instruction for {from}")
    };
    let message = format!(
        "the {from} operands are widened to {} first, exactly: {cause}",
        to.name()
    );
    Some(
        Diagnostic::remark("dot-operands-widened", RemarkKind::Missed, span, message)
            .field("from", from)
            .field("to", to.name()),
    )
}

fn tf32(span: Span) -> Diagnostic {
    let message = "this dot keeps 10 of each f32 input's 23 mantissa bits: the rest are truncated, not rounded";
    let remark = Diagnostic::remark("dot-tf32-precision", RemarkKind::Analysis, span, message).note(
        "each input may shrink by up to 2^-10 of itself; ieee keeps every bit, \
               and tf32x3 nearly all for three times the matrix work",
    );
    remark
        .remedy(Remedy::Precision(Precision::Ieee))
        .remedy(Remedy::Precision(Precision::Tf32x3))
}

fn duplicated(span: Span, plan: &Plan, num_warps: u32) -> Option<Diagnostic> {
    let useful = num_warps >> plan.accumulator.warps.iter().filter(|&&bit| bit == 0).count();
    // Only one thread starts a dot into tensor memory, whatever the warps.
    (useful < num_warps && !plan.uses_tensor_memory()).then(|| {
        let result = prose::shape(&plan.shape[..2]);
        let message = format!(
            "the {result} result is covered by {}, so the other {} repeat its work",
            prose::count(useful, "warp"),
            num_warps - useful
        );
        let remark =
            Diagnostic::remark("dot-duplicated-work", RemarkKind::Missed, span, message).field("useful_warps", useful);
        remark.fix(
            format!("Use {}", prose::count(useful, "warp")),
            Change::NumWarps(useful),
        )
    })
}

/// Returns what Triton picks, and remarks on it where that is not what runs here or is known to go wrong.
///
/// Its rules start from Triton IR. Layouts that are already written overrule a choice that `is_possible` refuses.
fn compare_with_triton(
    cx: &mut Context,
    op: &Op,
    request: &Request,
    ours: &str,
    is_possible: impl Fn(&str) -> bool,
) -> String {
    let Request {
        target,
        operands,
        accumulator,
        dot,
        num_warps,
        forced_size,
        ..
    } = *request;
    let shape: Vec<u32> = request.batch.into_iter().chain(request.shape).collect();
    let (theirs, fault) = match op.kind {
        OpKind::DotScaled(scaled) => triton::scaled_dot_choice(target, shape, scaled, num_warps, forced_size),
        _ => triton::dot_choice(target, shape, operands, accumulator, dot, num_warps, forced_size),
    };
    if cx.settings.as_written && !is_possible(&theirs) {
        return ours.into();
    }
    if let Some(fault) = fault {
        cx.reports
            .diagnostics
            .push(Diagnostic::warning("triton-fault", RemarkKind::Analysis, op.span, fault).field("triton", &theirs));
    } else if theirs != ours {
        let message = format!("Triton 3.9 would use {theirs} for this dot, where Tilescope uses {ours}");
        cx.reports.diagnostics.push(
            Diagnostic::remark("triton-differs", RemarkKind::Analysis, op.span, message).field("triton", &theirs),
        );
    }
    theirs
}
