//! Says how a loop was pipelined, or why it was not.

use super::decide::{Method, NoCopy, Obstacle, Overlap, Pipeline};
use crate::{
    Change, Diagnostic, Language, RemarkKind, Span, Target, Vendor,
    ir::{Function, Op, OpId, OpKind},
    passes::{Context, direct_loads::Refusal, tma::copies::is_load},
    prose,
    target::Feature,
};

pub(super) fn explain(
    function: &Function,
    cx: &Context,
    id: OpId,
    decision: &Result<Pipeline, Obstacle>,
) -> Diagnostic {
    let span = function[id].span;
    let pipeline = match decision {
        Ok(pipeline) => pipeline,
        Err(obstacle) => {
            let (reason, place) = describe(*obstacle, cx);
            let is_expected = matches!(obstacle, Obstacle::NoDot | Obstacle::NoLoads | Obstacle::InnerLoop(_));
            let kind = if is_expected {
                RemarkKind::Analysis
            } else {
                RemarkKind::Missed
            };
            let remark = Diagnostic::remark(
                "loop-not-pipelined",
                kind,
                span,
                format!("this loop is not pipelined: {reason}"),
            );
            let follows_option = matches!(function[id].kind, OpKind::For(settings) if settings.num_stages.is_none());
            return match (place, obstacle) {
                (Some(place), _) => remark.label(place, "because of this op"),
                (_, Obstacle::OneStage) if follows_option && cx.settings.num_stages < 2 => {
                    remark.fix("Use 2 stages", Change::NumStages(2))
                }
                _ => remark,
            };
        }
    };
    let copies = pipeline.copies().count() as u32;
    let prefetches = pipeline.prefetches().count() as u32;
    let stages = if copies > 0 { pipeline.stages } else { 2 };
    let by_tma = pipeline.copies().filter(|load| is_load(&function[load.op])).count() as u32;
    let by_threads = match cx.settings.target.vendor() {
        Vendor::Nvidia => "by cp.async",
        Vendor::Amd => "straight into LDS",
    };
    let copied = |count: u32, means: &str| {
        let loads = prose::count(count, "load");
        (
            count,
            format!(
                "{loads} copied {} ahead {means}",
                prose::count(pipeline.distance(), "trip")
            ),
        )
    };
    let fetched = format!(
        "{} fetched 1 trip ahead into registers",
        prose::count(prefetches, "load")
    );
    let methods = [
        copied(by_tma, "by TMA"),
        copied(copies - by_tma, by_threads),
        (prefetches, fetched),
    ]
    .into_iter()
    .filter(|(count, _)| *count > 0)
    .map(|(_, text)| text);
    let message = format!(
        "this loop is pipelined in {stages} stages, with {}",
        prose::list(methods)
    );
    let mut remark = Diagnostic::remark("loop-pipelined", RemarkKind::Passed, span, message).field("stages", stages);
    for load in &pipeline.loads {
        let text = match load.method {
            Method::Copy(_) => {
                let ty = function.ty(function[load.op].results[0]);
                format!(
                    "copied into {stages} buffers of {} B",
                    ty.count() * ty.elem.storage().bytes()
                )
            }
            Method::Registers(reason) => format!("through registers: {}", describe_no_copy(reason, cx)),
            Method::Late(obstacle) => format!("not started early: {}", describe(obstacle, cx).0),
        };
        remark = remark.label(function[load.op].span, text);
    }
    if stages < pipeline.stages {
        remark = remark.note(format!(
            "{} stages were asked for, but a load that goes through registers has only two",
            pipeline.stages
        ));
    }
    match pipeline.overlap {
        Overlap::None => remark,
        // The `tensor-memory` pass has the last word on that.
        Overlap::All if cx.settings.target.has(Feature::TensorMemory) => remark,
        Overlap::All => remark.note("each trip's wgmma keeps running into the next trip"),
        Overlap::Delayed(dot) => remark.label(
            function[dot].span,
            "this dot is put off, and runs right behind the next trip's first",
        ),
    }
}

/// Says why the loops have other stages than the `asked`. `id` is the first of them.
pub(super) fn explain_restaging(function: &Function, id: OpId, asked: u32, stages: u32) -> Diagnostic {
    let reason = if stages > asked {
        "the fourth costs an SM no program, and spares each trip a barrier"
    } else {
        "an SM then holds two programs, and each works while the other waits"
    };
    let message = format!("Tilescope's build has {stages} stages where {asked} were asked for: {reason}");
    Diagnostic::remark("stages-changed", RemarkKind::Passed, function[id].span, message)
        .note("Triton keeps to `num_stages`, and so does Tilescope where it is set on the loop itself")
        .field("stages", stages)
}

/// Points at the op for whose sake each trip of a pipelined loop waits for its only wgmma.
pub(super) fn explain_wait(function: &Function, id: OpId, pipeline: &Pipeline) -> Option<Diagnostic> {
    let body = function[id]
        .as_for()
        .filter(|_| pipeline.overlap == Overlap::None)?
        .body;
    let ops = function[body].ops.iter().map(|&op| &function[op]);
    let [dot] = Vec::from_iter(ops.clone().filter(|op| op.as_dot().is_some()))[..] else {
        return None;
    };
    if !dot.plan().issue().is_async || dot.plan().uses_tensor_memory() {
        return None;
    }
    // A conversion is the compiler's own, made for the sake of the op that the author wrote.
    let unconverted = |value| match function.defining_op(value) {
        Some(op) if op.kind == OpKind::ConvertLayout => op.operands[0],
        _ => value,
    };
    let reads_sum = |op: &&Op| {
        let inner = op.regions.iter().flat_map(|&region| function.free_values(region));
        let mut read = op.operands.iter().copied().chain(inner);
        read.any(|value| unconverted(value) == dot.dot().result)
    };
    let mut written = ops.filter(|op| !matches!(op.kind, OpKind::Yield | OpKind::ConvertLayout));
    let reader = written.find(reads_sum)?;
    let is_branch = reader.kind == OpKind::If;
    let message = format!(
        "this {} uses the accumulator inside the loop, so in Tilescope's build each trip waits for its wgmma",
        if is_branch { "branch" } else { "op" }
    );
    let remark = Diagnostic::remark("wgmma-wait", RemarkKind::Missed, reader.span, message)
        .label(dot.span, "this would otherwise keep running into the next trip")
        .note("what is computed from the accumulator needs registers beside it, which may bring them to their limit");
    Some(match is_branch {
        true => remark.note("sum over K in an inner loop, and do the branch's work after that loop"),
        false => remark,
    })
}

fn describe(obstacle: Obstacle, cx: &Context) -> (String, Option<Span>) {
    let (reason, place) = match obstacle {
        Obstacle::NotCounted => ("a while loop does not tell whether another trip will run", None),
        Obstacle::OneStage if cx.budget.most_stages == 1 => ("only one stage fits in shared memory", None),
        Obstacle::OneStage => ("it has one stage", None),
        Obstacle::InnerLoop(inner) => ("only innermost loops are, and it holds another", Some(inner)),
        Obstacle::NoDot => {
            let setting = match cx.settings.language {
                Language::Ir => "tt.num_stages on the loop",
                Language::Python => "`tl.range(.., num_stages=N)`",
            };
            let reason = "it has no dot, so other warps are left to hide its loads";
            return (format!("{reason}; {setting} asks for it anyway"), None);
        }
        Obstacle::Synchronises(op) => (
            "it synchronises with other threads, and a load must not start before that",
            Some(op),
        ),
        Obstacle::NoLoads => (
            "it has no tensor load that runs on every trip and is worth starting early",
            None,
        ),
        Obstacle::Indirect(op) => (
            "a load's address or mask needs a result that cannot be had before the trip itself",
            Some(op),
        ),
        Obstacle::Overwritten(op) => (
            "the loop writes through the same pointer argument that a load reads",
            Some(op),
        ),
        Obstacle::SmallTile => (
            "TMA's tiles lie at least 128 bytes apart, and this one is smaller",
            None,
        ),
        Obstacle::Volatile => ("a volatile load cannot move", None),
        Obstacle::Registers(count) => {
            return (
                format!("holding a load for the next trip would take {count} more registers"),
                None,
            );
        }
    };
    (reason.into(), place)
}

fn describe_no_copy(reason: NoCopy, cx: &Context) -> String {
    match reason {
        NoCopy::Direct(refusal) => describe_refusal(refusal, cx.settings.target),
        NoCopy::Target => format!("{} has no cp.async", cx.settings.target),
        NoCopy::NotStaged => "it does not go straight into shared memory for a dot".into(),
        NoCopy::Fill => "cp.async can fill masked elements only with zeros".into(),
        NoCopy::Narrow(bytes) => format!("cp.async moves at least 4 bytes, and this moves {bytes}"),
        NoCopy::Rearranged => {
            "its instruction reads it along K, so it is transposed on the way to shared memory".into()
        }
    }
}

fn describe_refusal(refusal: Refusal, target: Target) -> String {
    match refusal {
        Refusal::Target => format!("Tilescope has no load straight into LDS for {target}"),
        Refusal::NoRoom => "a load straight into LDS needs a second buffer, which does not fit".into(),
        Refusal::Fill => "a load straight into LDS can fill masked elements only with zeros".into(),
        Refusal::Width(bytes) => {
            format!("each lane loads {bytes} bytes, and no load straight into LDS on {target} does")
        }
        Refusal::NoFurtherAhead => {
            "with two stages, four-byte loads straight into LDS would fetch no further ahead".into()
        }
        Refusal::Layout => "a load straight into LDS keeps the lanes' order, which does not suit this tile".into(),
    }
}
