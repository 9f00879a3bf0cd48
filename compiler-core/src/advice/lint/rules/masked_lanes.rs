//! Reductions, scans and dots whose result depends on what a masked load filled in.

mod doubts;

use self::doubts::doubt;
use crate::{
    Diagnostic, Language, RemarkKind,
    diagnostic::remedy::{LaneSelection, Remedy},
    indices::trace::used_values,
    ir::{Elementwise, FloatOp, Op, OpKind, Value},
    lint::{
        kernel::Kernel,
        padding::{Combiner, Lanes, Padding, Source},
    },
};

/// Masked lanes that reach an op which combines them with the others.
struct Leak<'a> {
    op: &'a Op,
    operand: usize,
    lanes: Lanes<'a>,
    source: Source<'a>,
    /// A dot sums.
    combiner: Combiner,
}

impl Leak<'_> {
    /// Whether the lanes are undefined, and would be harmless if the load filled them with zeros.
    fn needs_only_zeros(&self, kernel: &Kernel) -> bool {
        let value = self.op.operands[self.operand];
        let fill = self.lanes.bits.map(|bits| kernel.scalar(value).decode(bits));
        self.source.is_undefined && fill.is_some_and(|fill| self.combiner.ignores(kernel, value, fill))
    }
}

fn combines(op: &Op) -> bool {
    matches!(op.kind, OpKind::Reduce { .. } | OpKind::Scan { .. } | OpKind::Dot(_))
}

pub(super) fn check(kernel: &Kernel) -> Vec<Diagnostic> {
    let is_masked_load = |op: &&Op| matches!(op.kind, OpKind::Load(_)) && op.memory().mask.is_some();
    if !kernel.ops.iter().any(is_masked_load) || !kernel.ops.iter().any(|op| combines(op)) {
        return Vec::new();
    }
    let padding = Padding::of(kernel);
    let mut leaks: Vec<Leak> = kernel
        .ops
        .iter()
        .filter_map(|op| find_leak(kernel, &padding, op))
        .collect();
    if !leaks.is_empty() {
        let used = used_values(kernel.function);
        leaks.retain(|leak| leak.op.results.iter().any(|&result| used.contains(result)));
    }
    let report = |leak| report(kernel, leak, doubt(kernel, leak, &leaks));
    leaks.iter().map(report).collect()
}

fn find_leak<'a>(kernel: &Kernel<'a>, padding: &Padding<'_, 'a>, op: &'a Op) -> Option<Leak<'a>> {
    match op.kind {
        OpKind::Reduce { axis } => in_reduction(kernel, padding, op, axis, |_| true),
        // A scan carries a lane only into those that come after it.
        OpKind::Scan { axis, reverse } => in_reduction(kernel, padding, op, axis, |it| it.edge.is_trailing == reverse),
        OpKind::Dot(_) => in_dot(kernel, padding, op),
        _ => None,
    }
}

/// The lanes that cut across `axis`, with the load that filled them.
fn across<'p, 'a>(
    padding: &'p Padding<'_, 'a>,
    value: Value,
    axis: u32,
) -> impl Iterator<Item = (Lanes<'a>, Source<'a>)> + 'p {
    let cuts =
        move |lanes: &&Lanes| lanes.edge.axes == 1 << axis || (lanes.edge.axes >> axis & 1 == 1 && !lanes.edge.is_flat);
    let cutting = padding.lanes_of(value).iter().filter(cuts);
    cutting.filter_map(|&lanes| Some((lanes, lanes.source?)))
}

fn in_reduction<'a>(
    kernel: &Kernel<'a>,
    padding: &Padding<'_, 'a>,
    op: &'a Op,
    axis: u32,
    matters: impl Fn(&Lanes) -> bool,
) -> Option<Leak<'a>> {
    let value = op.operands[0];
    let mut candidates = across(padding, value, axis)
        .filter(|(lanes, _)| matters(lanes))
        .peekable();
    candidates.peek()?;
    let combiner = Combiner::of(kernel, op)?;
    let (lanes, source) = candidates.find(|(lanes, source)| {
        let fill = lanes.bits.map(|bits| kernel.scalar(value).decode(bits));
        let is_harmless = |fill| combiner.ignores(kernel, value, fill) || is_clamped(kernel, op, combiner, fill);
        source.is_undefined || !fill.is_some_and(is_harmless)
    })?;
    Some(Leak {
        op,
        operand: 0,
        lanes,
        source,
        combiner,
    })
}

/// Whether the result is only ever compared with a constant that the fill could not beat: `max(max(x), 0)`.
fn is_clamped(kernel: &Kernel, op: &Op, combiner: Combiner, fill: f64) -> bool {
    kernel.uses.users(op.results[0]).iter().all(|user| {
        let is_same =
            matches!(user.kind, OpKind::Elementwise(kind) if Combiner::of_elementwise(kind) == Some(combiner));
        let mut limits = user.operands.iter().filter_map(|&operand| kernel.number(operand));
        is_same
            && limits.any(|limit| match combiner {
                Combiner::Max => limit >= fill,
                Combiner::Min => limit <= fill,
                _ => false,
            })
    }) && op.results.len() == 1
}

/// A zero in either factor takes a position along K out of the sum.
fn in_dot<'a>(kernel: &Kernel<'a>, padding: &Padding<'_, 'a>, op: &'a Op) -> Option<Leak<'a>> {
    let dot = op.dot();
    let rank = kernel.function.ty(dot.result).shape.len() as u32;
    let factors = [(dot.a, rank - 1), (dot.b, rank - 2)];
    let has_zeros = factors.iter().any(|&(factor, axis)| {
        let mut along_k = padding
            .lanes_of(factor)
            .iter()
            .filter(|lanes| lanes.edge.axes >> axis & 1 == 1);
        along_k.any(|lanes| lanes.bits == Some(0) && lanes.source.is_none_or(|source| !source.is_undefined))
    });
    let mut leaks = factors.iter().enumerate().filter_map(|(operand, &(factor, axis))| {
        let (lanes, source) = across(padding, factor, axis).next()?;
        Some(Leak {
            op,
            operand,
            lanes,
            source,
            combiner: Combiner::Sum,
        })
    });
    // A factor of which nothing is known may have been zeroed by other means.
    let is_known = |&(factor, axis): &(Value, u32)| {
        across(padding, factor, axis).next().is_some() || is_unmasked_load(kernel, factor)
    };
    leaks.next().filter(|_| !has_zeros && factors.iter().all(is_known))
}

fn is_unmasked_load(kernel: &Kernel, value: Value) -> bool {
    let load = kernel.function.defining_op(value).and_then(Op::as_memory);
    load.is_some_and(|load| load.mask.is_none())
}

fn report(kernel: &Kernel, leak: &Leak, doubt: Option<&str>) -> Diagnostic {
    let Leak {
        op, source, combiner, ..
    } = *leak;
    let value = op.operands[leak.operand];
    let scalar = kernel.scalar(value);
    let what = match op.kind {
        OpKind::Dot(_) => "dot".to_owned(),
        OpKind::Scan { .. } => format!("running {}", combiner.name()),
        _ => combiner.name().to_owned(),
    };
    let identity = combiner.identity(scalar);
    let fill = leak.lanes.bits.map(|bits| scalar.decode(bits));
    let needs_only_zeros = leak.needs_only_zeros(kernel);
    let how = match fill {
        _ if needs_only_zeros => "they are undefined".to_owned(),
        Some(0.0) if combiner == Combiner::Max => "their 0 wins if all the data are negative".to_owned(),
        Some(0.0) if combiner == Combiner::Min => "their 0 wins if all the data are positive".to_owned(),
        Some(fill) => format!("they hold {}, and not {identity}", fill as f32),
        None => format!("by now they do not hold {identity}"),
    };
    let message = format!("the masked lanes of a load join this {what}, and {how}");
    let mut warning = match doubt {
        Some(doubt) => Diagnostic::remark("masked-lanes", RemarkKind::Analysis, op.span, message)
            .note(format!("this is only a remark, since {doubt}")),
        None => Diagnostic::warning("masked-lanes", RemarkKind::Analysis, op.span, message),
    };
    warning = warning.label(source.load.span, describe_load(kernel, source.load));
    if let Some(change) = source.changed_by.filter(|change| change.span != op.span) {
        warning = warning.label(change.span, describe_change(change));
    }
    if source.is_undefined {
        warning =
            warning.note("with no `other`, Triton leaves masked lanes undefined; today's back ends mostly give 0");
    }
    let remedy = match needs_only_zeros {
        true => Some(Remedy::FillWithZeros {
            load: source.load.span,
            ty: kernel.value_type(source.load.results[0]),
        }),
        false => selection(kernel, leak, identity).map(Remedy::SelectLanes),
    };
    match remedy {
        Some(remedy) => warning.remedy(remedy),
        None => {
            let select = if kernel.language() == Language::Python {
                "`tl.where`"
            } else {
                "a select"
            };
            warning.note(format!("put {identity} in those lanes with {select}"))
        }
    }
}

fn describe_load(kernel: &Kernel, load: &Op) -> String {
    match load.memory().other.and_then(|other| kernel.number(other)) {
        Some(other) => format!("this fills them with {}", other as f32),
        None => "this has no `other`".into(),
    }
}

fn describe_change(op: &Op) -> &'static str {
    match op.kind {
        OpKind::Elementwise(Elementwise::Float(FloatOp::Sub)) => {
            "this subtracts from them too, so they hold minus what is subtracted"
        }
        _ => "this changes them too",
    }
}

/// Where the load's own mask can take the lanes out: at the op, or where they join what a loop carries.
fn selection(kernel: &Kernel, leak: &Leak, identity: f64) -> Option<LaneSelection> {
    let function = kernel.function;
    let (user, operand) = leak.source.joined_by.unwrap_or((leak.op, leak.operand));
    let value = user.operands[operand];
    let is_joined_alike = match user.kind {
        OpKind::Elementwise(kind) => Combiner::of_elementwise(kind) == Some(leak.combiner),
        _ => true,
    };
    let is_same_tile = function.ty(value).shape == function.ty(leak.source.load.results[0]).shape;
    let only_here = function
        .defining_op(value)
        .filter(|_| kernel.uses.users(value).len() == 1)
        .map(|op| op.span);
    (is_same_tile && is_joined_alike && !leak.source.is_moved).then(|| LaneSelection {
        load: leak.source.load.span,
        user: user.span,
        operand,
        only_here,
        fill: identity,
        ty: kernel.value_type(value),
    })
}
