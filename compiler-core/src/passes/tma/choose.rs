//! Which descriptors get a tensor map, and why the others do not.

use std::rc::Rc;

use super::{maps, ragged};
use crate::{
    AssumedApart, Diagnostic, RemarkKind, Span,
    analysis::{Analysis, parameters_among},
    ir::*,
    layout::{BoxedTile, Swizzle},
    legalize,
    passes::{Context, rewrite::rebuild},
    prose,
    target::Feature,
};

const MOST_DIMENSIONS: usize = 5;
/// What must divide the bytes of a box's rows, and the byte at which each starts.
const ROW_ALIGNMENT: u32 = 16;
/// How many ops are searched for what may make a coordinate negative.
const MOST_TERMS: usize = 32;

#[derive(Clone, Copy)]
enum Obstacle {
    Target,
    ChosenAtRunTime,
    Dimensions,
    NarrowRows(u32),
    Padding,
    ByRows(Span),
    Reduction(Span),
    Unaligned(Span),
    Negative(Span),
    /// This access may touch what an earlier one wrote.
    Reordered(Span),
}

fn descriptors(function: &Function) -> impl Iterator<Item = OpId> {
    let ops = function.walk(function.entry()).into_iter();
    ops.filter(|&op| matches!(function[op].kind, OpKind::Tiled(Tiled::MakeDescriptor { .. })))
}

/// Gives a shared layout to each descriptor that TMA may be able to use, so that legalisation leaves it.
pub(crate) fn keep(function: &mut Function, cx: &mut Context) {
    let users = function.users();
    for id in descriptors(function).collect::<Vec<_>>() {
        let descriptor = function[id].results[0];
        let ty = function.ty(descriptor);
        if ty.is_tensor_map() {
            continue;
        }
        let row_bytes = ty.shape[ty.shape.len() - 1] * ty.elem.scalar().bytes();
        let obstacle = if !cx.settings.target.has(Feature::Tma) {
            Some(Obstacle::Target)
        } else if users[descriptor]
            .iter()
            .any(|&user| !matches!(function[user].kind, OpKind::Tiled(_)))
        {
            Some(Obstacle::ChosenAtRunTime)
        } else if ty.shape.len() > MOST_DIMENSIONS {
            Some(Obstacle::Dimensions)
        } else {
            (row_bytes < ROW_ALIGNMENT || ty.elem.scalar().bits() < 8).then_some(Obstacle::NarrowRows(row_bytes))
        };
        if let Some(obstacle) = obstacle {
            cx.reports.diagnostics.push(refusal(function[id].span, obstacle, cx));
            continue;
        }
        let layout = BoxedTile::widest(&ty.shape, ty.elem.scalar().bytes()).layout(&ty.shape);
        function.values[descriptor].ty.encoding = Some(Rc::new(Encoding::Shared(layout)));
    }
}

/// Makes a tensor map for each descriptor that was kept, or else turns its accesses into plain ones after all.
pub(crate) fn choose(function: &mut Function, cx: &mut Context) -> Result<(), Diagnostic> {
    if descriptors(function).next().is_none() {
        return Ok(());
    }
    let survey = Survey::of(function);
    let mut refused = Vec::new();
    let mut formats = Vec::new();
    let mut guarded = Vec::new();
    for id in descriptors(function) {
        let op = &function[id];
        match survey.judge(op, cx) {
            Ok(format) => {
                cx.reports.diagnostics.extend(survey.approval(op));
                cx.reports.assumed_apart.extend(survey.assumptions(op.results[0]));
                formats.push((id, format));
                guarded.extend(survey.needs_guard(op).then_some(op.results[0]));
            }
            Err(obstacle) if survey.is_for_copies(op.results[0]) => {
                let (reason, _) = describe(obstacle, cx);
                return Err(Diagnostic::error(
                    "unsupported",
                    op.span,
                    format!("TMA cannot use this descriptor: {reason}"),
                ));
            }
            Err(obstacle) => {
                cx.reports.diagnostics.push(refusal(op.span, obstacle, cx));
                refused.push(op.results[0]);
            }
        }
    }

    for &descriptor in &refused {
        function.values[descriptor].ty.encoding = None;
    }
    if !guarded.is_empty() {
        ragged::guard_stores(function, &guarded);
    }
    if !(refused.is_empty() && guarded.is_empty()) {
        legalize::expand_descriptors(function);
    }
    rebuild(function, |function, block, id, replacements| {
        let Some(&(_, format)) = formats.iter().find(|(chosen, _)| *chosen == id) else {
            return function.blocks[block].ops.push(id);
        };
        let map = maps::create(function, block, id, format);
        replacements.insert(function[id].results[0], map);
    });
    maps::acquire_late(function, function.entry());
    Ok(())
}

/// One op that reaches global memory.
struct Site<'f> {
    op: &'f Op,
    address: Value,
    roots: u64,
    writes: bool,
    /// The outermost loop round it.
    nest: Option<OpId>,
}

impl Site<'_> {
    fn coordinates(&self, function: &Function) -> &[Value] {
        &self.op.operands[self.op.operands.len() - function.ty(self.address).shape.len()..]
    }
}

struct Survey<'f> {
    function: &'f Function,
    analysis: Analysis,
    /// In program order.
    sites: Vec<Site<'f>>,
}

impl<'f> Survey<'f> {
    fn of(function: &'f Function) -> Self {
        let mut survey = Self {
            function,
            analysis: Analysis::of(function),
            sites: Vec::new(),
        };
        survey.visit(function.entry(), None);
        survey
    }

    fn visit(&mut self, block: BlockId, nest: Option<OpId>) {
        let function = self.function;
        for &id in &function[block].ops {
            let op = &function[id];
            if let Some(address) = op.global_address() {
                self.sites.push(Site {
                    op,
                    address,
                    roots: self.analysis.facts(address).roots,
                    writes: op.kind.effects().contains(Effects::WRITES_GLOBAL),
                    nest,
                });
            }
            let is_loop = matches!(op.kind, OpKind::For(_) | OpKind::While);
            for &region in op.regions.iter().filter(|_| op.kind.is_control_flow()) {
                self.visit(region, nest.or(is_loop.then_some(id)));
            }
        }
    }

    fn uses(&self, descriptor: Value) -> impl Iterator<Item = &Site<'f>> {
        self.sites.iter().filter(move |site| site.address == descriptor)
    }

    /// Whether the source itself hands the descriptor to TMA, which leaves no choice.
    fn is_for_copies(&self, descriptor: Value) -> bool {
        let function = self.function;
        let mut ops = function.walk(function.entry()).into_iter().map(|op| &function[op]);
        ops.any(|op| op.operands.contains(&descriptor) && !matches!(op.kind, OpKind::Tiled(_)))
    }

    fn needs_guard(&self, made: &Op) -> bool {
        let descriptor = made.results[0];
        self.uses(descriptor).any(|site| site.writes)
            && !self.is_for_copies(descriptor)
            && ragged::may_be_ragged(self.function, &self.analysis, made)
    }

    /// Each write with another access that may come after it, where either goes through `descriptor`.
    fn sequences(&self, descriptor: Value) -> impl Iterator<Item = (&Site<'f>, &Site<'f>)> {
        let numbered = || self.sites.iter().enumerate();
        numbered().filter(|(_, site)| site.writes).flat_map(move |(at, write)| {
            let may_follow = move |&(other_at, other): &(usize, &Site)| {
                let shares_loop = other.nest.is_some() && other.nest == write.nest;
                (other_at > at || (other_at < at && shares_loop))
                    && [write.address, other.address].contains(&descriptor)
            };
            numbered().filter(may_follow).map(move |(_, other)| (write, other))
        })
    }

    fn judge(&self, made: &Op, cx: &Context) -> Result<MapFormat, Obstacle> {
        let descriptor = made.results[0];
        let ty = self.function.ty(descriptor);
        let scalar = ty.elem.scalar();
        if !cx.settings.target.has(Feature::Tma) {
            return Err(Obstacle::Target);
        }
        if ty.shape.len() > MOST_DIMENSIONS {
            return Err(Obstacle::Dimensions);
        }
        let pad_with_nan = made.kind == OpKind::Tiled(Tiled::MakeDescriptor { pad_with_nan: true });
        if pad_with_nan && scalar.bits() < 16 {
            return Err(Obstacle::Padding);
        }
        let reductions = self.uses(descriptor).filter_map(|site| match site.op.kind {
            OpKind::Tiled(Tiled::DescriptorReduce(op)) | OpKind::Tma(TmaOp::Store { reduce: Some(op), .. }) => {
                Some((op, site.op.span))
            }
            _ => None,
        });
        let element_type = maps::element_type(scalar, reductions).map_err(Obstacle::Reduction)?;
        let boxed = maps::boxes_of(ty).ok_or(Obstacle::Dimensions)?;
        if !self.is_for_copies(descriptor) {
            self.uses(descriptor).try_for_each(|site| self.judge_access(site))?;
            if let Some((_, later)) = self
                .sequences(descriptor)
                .find(|(write, later)| write.roots & later.roots != 0)
            {
                return Err(Obstacle::Reordered(later.op.span));
            }
        }
        Ok(MapFormat {
            element_type: if boxed.fp4_padded {
                maps::PADDED_FP4
            } else {
                element_type
            },
            swizzle: boxed.swizzle,
            pad_with_nan,
        })
    }

    fn judge_access(&self, site: &Site) -> Result<(), Obstacle> {
        let span = site.op.span;
        if matches!(
            site.op.kind,
            OpKind::Tiled(Tiled::DescriptorGather | Tiled::DescriptorScatter)
        ) {
            return Err(Obstacle::ByRows(span));
        }
        let coordinates = site.coordinates(self.function);
        let element_bytes = self.function.ty(site.address).elem.scalar().bytes();
        let column = self.analysis.facts(coordinates[coordinates.len() - 1]);
        if column.twos_outside(0) < (ROW_ALIGNMENT / element_bytes).ilog2() {
            Err(Obstacle::Unaligned(span))
        } else if site.writes && coordinates.iter().any(|&coordinate| self.looks_negative(coordinate)) {
            Err(Obstacle::Negative(span))
        } else {
            Ok(())
        }
    }

    /// Triton requires a store's coordinates not to be negative. That is doubted only where the kernel subtracts.
    fn looks_negative(&self, coordinate: Value) -> bool {
        let mut pending = vec![coordinate];
        for _ in 0..MOST_TERMS {
            let Some(value) = pending.pop() else { break };
            let doubted = self
                .function
                .defining_op(value)
                .filter(|_| !self.analysis.facts(value).non_negative);
            match doubted.map(|op| (&op.kind, op)) {
                Some((OpKind::Constant(_) | OpKind::Elementwise(Elementwise::Int(IntOp::Sub)), _)) => return true,
                Some((OpKind::Elementwise(_), op)) => pending.extend(&op.operands),
                _ => {}
            }
        }
        false
    }

    /// Nothing orders TMA's accesses with others, so a launch must not give two such parameters one buffer.
    fn assumptions(&self, descriptor: Value) -> Vec<AssumedApart> {
        let mut assumed = Vec::new();
        for (write, later) in self.sequences(descriptor).filter(|(_, later)| !later.writes) {
            let span = later.nest.map_or(later.op.span, |nest| self.function[nest].span);
            for read in parameters_among(self.function, later.roots) {
                let written = parameters_among(self.function, write.roots);
                assumed.extend(written.filter(|&written| written != read).map(|written| AssumedApart {
                    read,
                    written,
                    span,
                }));
            }
        }
        assumed
    }

    fn approval(&self, made: &Op) -> Option<Diagnostic> {
        let descriptor = made.results[0];
        let ty = self.function.ty(descriptor);
        let boxed = maps::boxes_of(ty)?;
        let box_shape = boxed.box_shape(&ty.shape);
        let boxes = ty.count() / box_shape.iter().product::<u32>();
        let swizzle = match boxed.swizzle {
            Swizzle::NONE => "no swizzle".to_owned(),
            swizzle => format!("a swizzle of {} bytes", swizzle.width()),
        };
        let message = format!(
            "TMA copies this descriptor's {} blocks, each with {} of {}, and {swizzle}",
            prose::shape(&ty.shape),
            prose::count(boxes, "instruction"),
            prose::shape(&box_shape),
        );
        let mut remark = Diagnostic::remark("tma", RemarkKind::Passed, made.span, message).field("used", true);
        if self.needs_guard(made) {
            remark = remark.note(format!(
                "if the tensor's rows are not a multiple of {ROW_ALIGNMENT} bytes long, TMA overwrites the bytes after \
                 each up to that; Tilescope's build then makes plain stores, and Triton's does not"
            ));
        }
        Some(self.uses(descriptor).fold(remark, |remark, site| {
            remark.label(site.op.span, if site.writes { "a TMA store" } else { "a TMA load" })
        }))
    }
}

fn refusal(span: Span, obstacle: Obstacle, cx: &Context) -> Diagnostic {
    let (reason, place) = describe(obstacle, cx);
    let kind = match obstacle {
        Obstacle::Target => RemarkKind::Analysis,
        _ => RemarkKind::Missed,
    };
    let message = format!("Tilescope's build has plain loads and stores for this descriptor: {reason}");
    let remark = Diagnostic::remark("tma", kind, span, message).field("used", false);
    place
        .into_iter()
        .fold(remark, |remark, place| remark.label(place, "because of this access"))
}

fn describe(obstacle: Obstacle, cx: &Context) -> (String, Option<Span>) {
    let at = |place: Span, reason: &str| (reason.to_owned(), Some(place));
    match obstacle {
        Obstacle::Target => (format!("{} has no TMA", cx.settings.target), None),
        Obstacle::ChosenAtRunTime => (
            "a loop or a branch hands it on, and so it is not known until run time".into(),
            None,
        ),
        Obstacle::Dimensions => (
            format!("TMA copies row-major boxes of at most {MOST_DIMENSIONS} dimensions"),
            None,
        ),
        Obstacle::NarrowRows(bytes) => (
            format!("TMA copies rows of at least {ROW_ALIGNMENT} bytes, and these have {bytes}"),
            None,
        ),
        Obstacle::Padding => ("TMA has no NaN to pad 8-bit floats with".into(), None),
        Obstacle::ByRows(place) => at(
            place,
            "it gathers or scatters rows, which Tilescope does with TMA only where the IR says so",
        ),
        Obstacle::Reduction(place) => at(place, "TMA does not have this reduction for this element type"),
        Obstacle::Unaligned(place) => at(
            place,
            "TMA faults unless a block's rows start at a multiple of 16 bytes, which is not known here",
        ),
        Obstacle::Negative(place) => at(
            place,
            "TMA cannot store a block that starts before the tensor, as this one may",
        ),
        Obstacle::Reordered(place) => at(
            place,
            "the kernel may touch again what it wrote, and TMA would not keep the two in order",
        ),
    }
}
