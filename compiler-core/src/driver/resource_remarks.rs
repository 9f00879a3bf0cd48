//! Says where shared memory and registers went, and what would fit.

use super::{live_values, settings::MOST_THREADS};
use crate::{
    Change, Diagnostic, Kernel, RemarkKind, SharedBuffer, Vendor,
    ir::{Function, OpKind},
    passes::Context,
    prose,
    triton::remarks::{itemise, span_of_largest},
};

/// Registers are allotted in groups of this many.
const NEAR_THE_LIMIT: u32 = 8;
const MOST_NAMED_VALUES: usize = 4;

pub(super) fn does_not_fit(cx: &Context, needed: u32, buffers: &[SharedBuffer]) -> Diagnostic {
    let target = cx.settings.target;
    let limit = cx.settings.target.shared_limit();
    let least = if cx.settings.is_staged {
        "this kernel"
    } else {
        "even one stage"
    };
    let message =
        format!("in Tilescope's build {least} needs {needed} B of shared memory, and {target} allows {limit} B");
    let error = Diagnostic::error(
        "shared-memory-limit",
        span_of_largest(buffers).unwrap_or_default(),
        message,
    )
    .note("use smaller blocks: halving K halves both operands of a dot");
    itemise(error, buffers).field("needed", needed).field("limit", limit)
}

/// `overflow` is what the first attempt needed, if that did not fit.
pub(super) fn describe(
    function: &Function,
    cx: &Context,
    kernel: &Kernel,
    overflow: Option<(u32, Vec<SharedBuffer>)>,
) -> Vec<Diagnostic> {
    let mut remarks = vec![occupancy(function, cx, kernel)];
    if kernel.shared_bytes > 0 {
        let is_tritons = function.reserved_shared_bytes == Some(kernel.shared_bytes);
        let whose = if is_tritons {
            "placed as Triton places it, this kernel"
        } else {
            "Tilescope's build"
        };
        let message = format!(
            "{whose} uses {} B of shared memory, of the {} B that {} allows",
            kernel.shared_bytes,
            cx.settings.target.shared_limit(),
            cx.settings.target
        );
        let remark = Diagnostic::remark("shared-memory", RemarkKind::Analysis, function.span, message)
            .field("bytes", kernel.shared_bytes);
        let total: u32 = kernel.shared_buffers.iter().map(|buffer| buffer.bytes).sum();
        let remark = if total > kernel.shared_bytes {
            remark.note("buffers that are never live together share space")
        } else {
            remark
        };
        let remark = match function.reserved_shared_bytes {
            Some(_) if is_tritons => remark.field("whose", "triton"),
            Some(bytes) => remark.field("whose", "tilescope").note(format!(
                "Triton's build takes {bytes} B; Tilescope needs scratch of its own, for which that leaves no room"
            )),
            None => remark,
        };
        remarks.push(itemise(remark, &kernel.shared_buffers));
    }
    remarks.extend(overflow.map(|(needed, buffers)| cut_down(function, cx, kernel, needed, &buffers)));
    // What our own limit spills is no fault of the kernel's, and the remark on occupancy tells of it.
    let spills = kernel.resources.spill_bytes > 0 && !cx.reports.limits_registers;
    remarks.extend(spills.then(|| spill(function, cx, kernel)));
    remarks.extend(pressure(function, cx, kernel));
    remarks
}

/// Names the values that fill a thread's registers, if they are full.
fn pressure(function: &Function, cx: &Context, kernel: &Kernel) -> Option<Diagnostic> {
    let limit = cx.settings.register_limit();
    let trades_registers = function.ops.values().any(|op| op.partitions().next().is_some());
    if kernel.resources.registers + NEAR_THE_LIMIT < limit || trades_registers {
        return None;
    }
    let peak = live_values::peak(function)?;
    let total: u32 = peak.values.iter().map(|live| live.registers).sum();
    if total < limit / 2 {
        return None;
    }
    let message = format!(
        "in Tilescope's build registers are at their limit of {limit}, and each thread holds most here: {}, in {total} registers",
        prose::count(peak.values.len() as u64, "tile")
    );
    let mut remark = Diagnostic::remark("register-pressure", RemarkKind::Analysis, peak.span, message);
    for live in peak.values.iter().take(MOST_NAMED_VALUES) {
        let ty = function.ty(live.value);
        let tile = format!("{} {} tile", prose::size(&ty.shape), ty.elem.scalar());
        remark = remark.label(live.span, format!("{} registers for this {tile}", live.registers));
    }
    Some(remark.field("registers", total))
}

fn cut_down(function: &Function, cx: &Context, kernel: &Kernel, needed: u32, buffers: &[SharedBuffer]) -> Diagnostic {
    let target = cx.settings.target;
    let limit = cx.settings.target.shared_limit();
    let used = kernel.shared_bytes;
    let asked = buffers.iter().map(|buffer| buffer.slots).max().unwrap_or(1);
    let fitted = cx.budget.most_stages;
    let span = span_of_largest(buffers).unwrap_or_default();
    let diagnostic = if asked > 1 && !cx.settings.is_staged {
        let each = prose::list(
            buffers
                .iter()
                .filter(|buffer| buffer.slots > 1)
                .map(|buffer| format!("{} B", buffer.bytes / buffer.slots)),
        );
        let message = format!(
            "in Tilescope's build {asked} stages need {needed} B of shared memory ({each} for each stage), over the {limit} B that \
             {target} allows; using num_stages={fitted}, in {used} B"
        );
        let warning =
            Diagnostic::warning("shared-memory-limit", RemarkKind::Missed, span, message).field("stages", fitted);
        let loops_choose = function
            .ops
            .values()
            .any(|op| matches!(op.kind, OpKind::For(settings) if settings.num_stages > Some(fitted)));
        if loops_choose {
            warning
        } else {
            warning.fix(
                format!("Use {}", prose::count(fitted, "stage")),
                Change::NumStages(fitted),
            )
        }
    } else {
        let message = format!(
            "at its fastest Tilescope's build needs {needed} B of shared memory, over the {limit} B that {target} \
             allows; it fits in {used} B by storing operands again for each dot and converting layouts in small rounds"
        );
        Diagnostic::remark("shared-memory-tight", RemarkKind::Missed, span, message)
    };
    itemise(diagnostic, buffers)
        .field("needed", needed)
        .field("limit", limit)
}

fn occupancy(function: &Function, cx: &Context, kernel: &Kernel) -> Diagnostic {
    let resources = &kernel.resources;
    let about = if resources.estimated { "an estimated " } else { "" };
    let core = kernel.target.core_name();
    let message = format!(
        "in Tilescope's build each thread uses {about}{} registers; each {core} holds {} at a time, {:.0}% of its warps, limited by {}",
        resources.registers,
        prose::count(resources.programs_per_core, "program"),
        100.0 * resources.occupancy,
        resources.limiter,
    );
    let remark = Diagnostic::remark("occupancy", RemarkKind::Analysis, function.span, message)
        .field("registers", resources.registers)
        .field("limiter", &resources.limiter);
    match cx.settings.max_registers.filter(|_| cx.reports.limits_registers) {
        Some(most) => remark.note(format!(
            "Tilescope holds a thread to {most} registers so that an SM holds two programs; by estimate that spills {} B",
            resources.spill_bytes
        )),
        None => remark,
    }
}

fn spill(function: &Function, cx: &Context, kernel: &Kernel) -> Diagnostic {
    let fitting = kernel.target.register_limit(kernel.num_warps);
    let limit = cx.settings.max_registers.map_or(fitting, |asked| asked.min(fitting));
    let bytes = kernel.resources.spill_bytes;
    let is_data = |kind: &OpKind| {
        matches!(
            kind,
            OpKind::Load(_) | OpKind::Dot(_) | OpKind::DotScaled(_) | OpKind::ConvertLayout
        )
    };
    let data = function
        .walk(function.entry())
        .into_iter()
        .rev()
        .map(|op| &function[op])
        .filter(|op| is_data(&op.kind));
    let largest = data
        .map(|op| (op.span, function.ty(op.results[0])))
        .max_by_key(|(_, ty)| ty.registers())
        .filter(|(_, ty)| ty.registers() >= limit / 4);
    let mut message = match kernel.resources.estimated {
        true => format!(
            "by estimate, each thread of Tilescope's build will spill {bytes} B to local memory, past its limit of {limit} registers"
        ),
        false => format!(
            "each thread of Tilescope's build spills {bytes} B to scratch memory; its limit is {limit} registers"
        ),
    };
    if limit < fitting {
        let option = match kernel.target.vendor() {
            Vendor::Nvidia => "maxnreg",
            Vendor::Amd => "waves_per_eu",
        };
        let message = format!("{message}, which `{option}` has cut from {fitting}");
        return Diagnostic::warning("register-spill", RemarkKind::Missed, function.span, message).field("bytes", bytes);
    }
    let Some((span, ty)) = largest else {
        return Diagnostic::warning("register-spill", RemarkKind::Missed, function.span, message).field("bytes", bytes);
    };
    message += &format!(
        ": this {} value alone needs {} registers per thread",
        prose::size(&ty.shape),
        ty.registers()
    );
    let warning = Diagnostic::warning("register-spill", RemarkKind::Missed, span, message).field("bytes", bytes);
    let all = ty.registers() * kernel.threads;
    let file = kernel.target.registers_per_core();
    // Twice the warps halve what each thread holds, which helps only if its limit falls by much less.
    let can_spread =
        kernel.target.register_limit(2 * kernel.num_warps) * 2 > limit + limit / 8 && kernel.threads < MOST_THREADS;
    warning.note(match (all >= file, can_spread) {
        (true, _) => format!(
            "it takes {all} registers in all, which fills the {file}-register file, so more warps cannot cure it: \
             loop over smaller blocks"
        ),
        (_, true) => "use more warps, so that each thread holds less, or loop over smaller blocks".into(),
        _ => "more warps would each get fewer registers: use smaller blocks".into(),
    })
}
