//! What to tell the user of Triton's build.

use super::{Config, allocation::MOST_COLUMNS};
use crate::{
    Change, Diagnostic, RemarkKind, Severity, SharedBuffer, Span, Target, TritonBuild, Vendor,
    ir::{Function, OpKind},
    prose,
};

const MOST_LABELS: usize = 12;
/// What NVIDIA's matrix instructions take of K from each row.
const DEPTH_BITS: u32 = 256;

/// A configuration near the one that was asked for, with what Triton's build of it takes.
pub(crate) struct Alternative {
    /// Such as `num_stages=3`.
    pub setting: String,
    pub change: Option<Change>,
    pub shared_bytes: u32,
}

/// Labels the buffers that are worth naming: all but the smallest of many.
pub(crate) fn itemise(diagnostic: Diagnostic, buffers: &[SharedBuffer]) -> Diagnostic {
    let mut largest: Vec<&SharedBuffer> = buffers.iter().collect();
    tiny_sort::stable::sort_by_key(&mut largest, |buffer| std::cmp::Reverse(buffer.bytes));
    let label = |diagnostic: Diagnostic, buffer: &SharedBuffer| {
        let size = if buffer.slots > 1 {
            format!("{} buffers of {} B", buffer.slots, buffer.bytes / buffer.slots)
        } else {
            format!("{} B", buffer.bytes)
        };
        let [first, last] = buffer.lifetime;
        let SharedBuffer { purpose, offset, .. } = buffer;
        let message = format!("{size} for {purpose}, at offset {offset}, live in steps {first} to {last}");
        diagnostic.label(buffer.span, message)
    };
    largest.into_iter().take(MOST_LABELS).fold(diagnostic, label)
}

pub(crate) fn span_of_largest(buffers: &[SharedBuffer]) -> Option<Span> {
    buffers
        .iter()
        .max_by_key(|buffer| buffer.bytes)
        .map(|buffer| buffer.span)
}

/// For a build that does not fit. Triton checks shared memory first.
pub(crate) fn out_of_resources(build: &TritonBuild, target: Target, kernel: Span, near: &[Alternative]) -> Diagnostic {
    let lacks_shared = build.shared_bytes > target.shared_limit();
    let (resource, required, limit) = if lacks_shared {
        ("shared memory", build.shared_bytes, target.shared_limit())
    } else {
        ("tensor memory", build.tensor_memory_columns, MOST_COLUMNS)
    };
    let message = format!(
        "Triton {} cannot launch this kernel on {target}: out of resource: {resource}, Required: {required}, Hardware \
         limit: {limit}",
        build.version
    );
    let buffers = if lacks_shared { &build.shared_buffers[..] } else { &[] };
    let span = span_of_largest(buffers)
        .or(build.dots.first().map(|dot| dot.span))
        .unwrap_or(kernel);
    let mut warning = itemise(
        Diagnostic::warning("triton-out-of-resources", RemarkKind::Missed, span, message),
        buffers,
    )
    .note("these figures are Triton's, as Tilescope models them")
    .field("whose", "triton")
    .field("resource", resource)
    .field("required", required)
    .field("limit", limit);
    if !near.is_empty() {
        let each = near
            .iter()
            .map(|other| format!("{} ({} B)", other.setting, other.shared_bytes));
        warning = warning.note(format!("the nearest that fit: {}", each.collect::<Vec<_>>().join("; ")));
    }
    for other in near {
        if let Some(change) = &other.change {
            warning = warning.fix(format!("Use {}", other.setting), change.clone());
        }
    }
    warning
}

pub(crate) fn aborts(build: &TritonBuild, target: Target) -> impl Iterator<Item = Diagnostic> {
    build.loops.iter().filter(|repeat| repeat.aborts).map(move |repeat| {
        let message = format!(
            "Triton 3.9 aborts on this loop for {target}: it cannot specialise warps for loads through pointers"
        );
        Diagnostic::warning("triton-fault", RemarkKind::Analysis, repeat.span, message)
            .note("load the dot's operands through tensor descriptors, or drop `warp_specialize=True`")
            .field("triton", "error")
    })
}

/// The `tl.dot`s that Triton's front end refuses on NVIDIA, for being shallower than any instruction.
pub(crate) fn shallow_dots(function: &Function, config: &Config) -> Vec<Diagnostic> {
    let ops = function.walk(function.entry()).into_iter().map(|op| &function[op]);
    let dots = ops.filter(|op| matches!(op.kind, OpKind::Dot(_)) && config.target.vendor() == Vendor::Nvidia);
    let refusals = dots.filter_map(|op| {
        let a = function.ty(op.dot().a);
        let scalar = a.elem.scalar();
        let least = DEPTH_BITS / scalar.bits();
        let depth = *a.shape.last().filter(|&&depth| depth < least)?;
        let message = format!(
            "Triton 3.9 rejects this dot: on NVIDIA, K must be at least {least} for {scalar}, and it is {depth}"
        );
        let warning = Diagnostic::warning("triton-rejects", RemarkKind::Analysis, op.span, message);
        Some(warning.note("pad K with masked loads, or multiply and use `tl.sum`"))
    });
    refusals.collect()
}

/// Says of a remark on Tilescope's own build that it is one, and puts Triton's figure beside ours.
pub(crate) fn set_beside(remark: &mut Diagnostic, build: Option<&TritonBuild>) {
    let figure: fn(&TritonBuild, Span) -> Option<String> = match &*remark.code {
        "shared-memory" | "shared-memory-limit" | "shared-memory-tight" => shared_memory,
        "vector-access" | "small-access" | "narrow-access" => access,
        "loop-pipelined" | "loop-not-pipelined" => pipeline,
        "dot-matrix-unit" | "dot-fma-fallback" | "dot-duplicated-work" => split,
        "layout-conversion" | "occupancy" | "register-spill" => |_, _| None,
        _ => return,
    };
    remark.fields.push(("whose".into(), "tilescope".into()));
    let theirs = build.and_then(|build| Some((&build.version, figure(build, remark.span)?)));
    match theirs {
        Some((version, figure)) => {
            remark.notes.push(format!(
                "this is Tilescope's build; Triton {version}'s, as modelled, {figure}"
            ));
        }
        None if remark.message.contains("Tilescope") => {}
        None => remark
            .notes
            .push("this is Tilescope's build; Triton's may differ".into()),
    }

    // That our own build had to be cut down is no fault of a kernel that Triton can launch.
    if remark.code == "shared-memory-limit" && build.is_some_and(|build| build.fits) {
        remark.notes.retain(|note| note.contains("Tilescope"));
        remark.fixes.clear();
        if remark.severity == Severity::Warning {
            remark.severity = Severity::Remark;
        }
    }
}

fn shared_memory(build: &TritonBuild, _: Span) -> Option<String> {
    let verdict = if build.fits { "fits" } else { "does not fit" };
    Some(format!("takes {} B of shared memory and {verdict}", build.shared_bytes))
}

fn access(build: &TritonBuild, span: Span) -> Option<String> {
    let bytes = build
        .accesses
        .iter()
        .filter(|access| access.span == span)
        .map(|access| access.bytes)
        .min()?;
    Some(if bytes == 0 {
        "uses TMA here".into()
    } else {
        format!("moves {bytes} B at a time here")
    })
}

fn pipeline(build: &TritonBuild, span: Span) -> Option<String> {
    if let Some(repeat) = build.loops.iter().find(|repeat| repeat.span == span) {
        return Some(match repeat.stages {
            1 => "does not pipeline this loop".into(),
            stages => format!("has {stages} trips of this loop in flight"),
        });
    }
    Some(
        match build.accesses.iter().find(|access| access.span == span)?.trips_ahead {
            0 => "does not start this load early".into(),
            trips => format!("starts this load {} ahead", prose::count(trips, "trip")),
        },
    )
}

fn split(build: &TritonBuild, span: Span) -> Option<String> {
    let dot = build
        .dots
        .iter()
        .find(|dot| dot.span == span && dot.instruction != "error")?;
    Some(match dot.warps {
        Some(warps) => format!("uses {} on {} warps", dot.instruction, prose::shape(&warps)),
        None => format!("uses {}", dot.instruction),
    })
}
