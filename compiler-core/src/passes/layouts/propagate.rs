//! The forward half of layout assignment: the layouts that flow from anchors.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::coalesce::Coalescer;
use crate::{
    ir::{Function, Op, OpId, OpKind, SharedOp, Tiled, Value},
    layout::{Layout, apply, axis_mask, transposition},
    passes::{
        Context,
        rewrite::{Parents, incoming},
    },
};

/// Where two layouts meet, the one that is dearer to leave wins.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Strength {
    Default,
    Access,
    Dot,
    Given,
}

type FixedLayout = (Layout, Strength);

#[derive(Default)]
pub(super) struct FixedLayouts {
    values: SecondaryMap<Value, Option<FixedLayout>>,
    /// The layout in which an op runs, if that is fixed: its result's, or its operands' if those are larger.
    ops: SecondaryMap<OpId, Option<Layout>>,
    stored_by_tma: EntitySet<Value>,
}

impl FixedLayouts {
    pub(super) fn of_value(&self, value: Value) -> Option<&Layout> {
        self.values[value].as_ref().map(|(layout, _)| layout)
    }

    pub(super) fn of_op(&self, op: OpId) -> Option<&Layout> {
        self.ops[op].as_ref()
    }

    /// Whether `op` is the plain store that runs in place of TMA's for a tensor with ragged rows, which is rare.
    pub(super) fn stands_in(&self, op: &Op) -> bool {
        op.written_value()
            .is_some_and(|value| self.stored_by_tma.contains(value))
    }

    pub(super) fn find(
        function: &Function,
        cx: &Context,
        ops: &[OpId],
        parents: &Parents,
        coalescer: &Coalescer,
    ) -> Self {
        let mut finder = Finder {
            function,
            cx,
            coalescer,
            fixed_layouts: Self {
                stored_by_tma: stored_by_tma(function, ops),
                ..Self::default()
            },
            only_broadcast: only_broadcast(function, ops),
        };
        let carried = carried_tensors(function, ops);
        let settle = |finder: &mut Finder| {
            while {
                let changed = ops.iter().fold(false, |changed, &op| {
                    finder.visit(op) | finder.carry_into(op, parents) | changed
                });
                changed && !carried.is_empty()
            } {}
        };
        settle(&mut finder);
        // A recurrence over floats is too much work to repeat in several layouts.
        let is_unfixed = |value: &Value| {
            finder.fixed_layouts.values[*value].is_none() && function.ty(*value).elem.storage().is_float()
        };
        let recurrences: Vec<Value> = carried.iter().copied().filter(is_unfixed).collect();
        for &value in &recurrences {
            finder.fixed_layouts.values[value] = Some(finder.default_for(value));
        }
        if !recurrences.is_empty() {
            settle(&mut finder);
        }
        finder.fixed_layouts
    }
}

/// The tensors that an op with control flow takes into its regions or gives out.
pub(super) fn carried_by<'a>(function: &'a Function, op: &'a Op) -> impl Iterator<Item = Value> + 'a {
    let args = op.regions.iter().flat_map(|&region| &function[region].args);
    args.chain(&op.results)
        .copied()
        .filter(|&value| op.kind.is_control_flow() && function.ty(value).is_tensor())
}

fn carried_tensors(function: &Function, ops: &[OpId]) -> Vec<Value> {
    ops.iter().flat_map(|&op| carried_by(function, &function[op])).collect()
}

/// Whether each value is used for nothing but to be broadcast, after elementwise ops.
fn only_broadcast(function: &Function, ops: &[OpId]) -> SecondaryMap<Value, bool> {
    let mut only = SecondaryMap::with_default(true);
    for op in ops.iter().rev().map(|&op| &function[op]) {
        let passes_on = match op.kind {
            OpKind::Broadcast => true,
            OpKind::Elementwise(_) | OpKind::AddPtr | OpKind::ExpandDims { .. } | OpKind::Reshape { .. } => {
                only[op.results[0]]
            }
            _ => false,
        };
        for (at, &operand) in op.operands.iter().enumerate() {
            // A scaled dot wants its scales in a layout of its own.
            only[operand] &= passes_on || (at > 2 && matches!(op.kind, OpKind::DotScaled(_)));
        }
    }
    only
}

fn stored_by_tma(function: &Function, ops: &[OpId]) -> EntitySet<Value> {
    let ops = ops.iter().map(|&op| &function[op]);
    let through_maps = ops.filter(|op| matches!(op.kind, OpKind::Tiled(_)));
    let mut stored = EntitySet::new();
    stored.extend(through_maps.filter_map(Op::written_value));
    stored
}

struct Finder<'a> {
    function: &'a Function,
    cx: &'a Context<'a>,
    coalescer: &'a Coalescer,
    only_broadcast: SecondaryMap<Value, bool>,
    fixed_layouts: FixedLayouts,
}

impl Finder<'_> {
    fn strongest(&self, values: &[Value]) -> Option<FixedLayout> {
        values
            .iter()
            .rev()
            .filter_map(|&value| self.fixed_layouts.values[value].as_ref())
            .max_by_key(|(_, strength)| strength)
            .cloned()
    }

    fn default_for(&self, value: Value) -> FixedLayout {
        (self.coalescer.default_for(self.function.ty(value)), Strength::Default)
    }

    fn given(&self, value: Value) -> Option<FixedLayout> {
        self.function
            .ty(value)
            .layout()
            .map(|layout| (layout.clone().sorted(), Strength::Given))
    }

    /// In IR that is followed as it is written, every tensor keeps its layout.
    fn written(&self, value: Value) -> Option<FixedLayout> {
        self.given(value).filter(|_| self.cx.settings.as_written)
    }

    /// Lets fixed layouts flow into what `id` carries. Returns whether any grew stronger.
    fn carry_into(&mut self, id: OpId, parents: &Parents) -> bool {
        let mut changed = false;
        for value in carried_by(self.function, &self.function[id]) {
            let mut sources = incoming(self.function, parents, value).unwrap_or_default();
            // What the loop yields comes first, so that any conversion is made before it.
            sources.reverse();
            let strength = |fixed: &Option<FixedLayout>| fixed.as_ref().map(|(_, strength)| *strength);
            let fixed = self.written(value).or_else(|| self.strongest(&sources));
            if strength(&fixed) > strength(&self.fixed_layouts.values[value]) {
                (self.fixed_layouts.values[value], changed) = (fixed, true);
            }
        }
        changed
    }

    /// Finds the fixed layouts of an op and of its results. Returns whether a result's grew stronger.
    fn visit(&mut self, id: OpId) -> bool {
        let op = &self.function[id];
        let has_tensor = op
            .operands
            .iter()
            .chain(&op.results)
            .any(|&value| self.function.ty(value).is_tensor());
        let Some((layout, strength)) = has_tensor.then(|| self.layout_of(id, op)).flatten() else {
            return false;
        };
        if let OpKind::Shared(SharedOp::DotWait { .. }) = op.kind {
            return self.visit_dot_wait(id, layout);
        }
        let result_layout = match op.kind {
            OpKind::Reduce { axis } => layout
                .without(axis_mask(&self.function.ty(op.operands[0]).shape, axis as usize))
                .sorted(),
            _ => layout.clone(),
        };
        let mut changed = false;
        for &result in op
            .results
            .iter()
            .filter(|&&result| self.function.ty(result).is_tensor())
        {
            // A load from tensor memory may give the extremes of its rows too, which have a layout of their own.
            let own = matches!(op.kind, OpKind::Tensor(_)).then(|| self.given_or_default(result));
            let old = self.fixed_layouts.values[result].replace(own.unwrap_or((result_layout.clone(), strength)));
            changed |= old.is_none_or(|(_, old)| old < strength);
        }
        self.fixed_layouts.ops[id] = Some(layout);
        changed
    }

    /// Each result of a wait keeps the layout that it is written with.
    fn visit_dot_wait(&mut self, id: OpId, layout: Layout) -> bool {
        for &result in self.function[id]
            .results
            .iter()
            .filter(|&&result| self.function.ty(result).is_tensor())
        {
            self.fixed_layouts.values[result] = Some(self.given_or_default(result));
        }
        self.fixed_layouts.ops[id].replace(layout).is_none()
    }

    fn given_or_default(&self, value: Value) -> FixedLayout {
        self.given(value).unwrap_or_else(|| self.default_for(value))
    }

    fn layout_of(&self, id: OpId, op: &Op) -> Option<FixedLayout> {
        let or_default = |values: &[Value]| Some(self.strongest(values).unwrap_or_else(|| self.default_for(values[0])));
        let moved =
            |(layout, strength): FixedLayout, map: &dyn Fn(&Layout) -> Layout| (map(&layout).sorted(), strength);
        let follows_result =
            !(op.kind.is_control_flow() || op.plan.is_some() || matches!(op.kind, OpKind::Reduce { .. }));
        if follows_result && let Some(written) = op.results.first().and_then(|&result| self.written(result)) {
            return Some(written);
        }
        match &op.kind {
            OpKind::Elementwise(_) | OpKind::AddPtr => {
                let inherited = self.strongest(&op.operands)?;
                self.given(op.results[0]).or(Some(inherited))
            }
            OpKind::ExpandDims { .. } | OpKind::Reshape { .. } => self.strongest(&op.operands),
            OpKind::ConvertLayout => self.given(op.results[0]).or_else(|| self.strongest(&op.operands)),
            OpKind::Trans { order } => {
                let image = transposition(&self.function.ty(op.input()).shape, order);
                Some(moved(self.strongest(&op.operands)?, &|layout| {
                    layout.mapped(|index| apply(&image, index))
                }))
            }
            OpKind::Join => Some(moved(self.strongest(&op.operands)?, &|layout| layout.with_registers(1))),
            OpKind::Split => match self.strongest(&op.operands) {
                Some(fixed) => Some(moved(fixed, &|layout| layout.without(1))),
                None => Some(self.default_for(op.results[0])),
            },
            OpKind::Reduce { .. } | OpKind::Scan { .. } | OpKind::Unsplat => or_default(&op.operands),
            OpKind::InlineAsm(_) => self
                .strongest(&op.operands)
                .or_else(|| Some(self.default_for(op.results[0]))),
            OpKind::Gather { .. } => or_default(&op.operands[1..]),
            OpKind::Histogram => Some(self.default_for(op.results[0])),
            OpKind::Dot(_) | OpKind::DotScaled(_) => Some((op.plan.as_ref()?.accumulator.clone(), Strength::Dot)),
            OpKind::Tiled(Tiled::DescriptorStore | Tiled::DescriptorReduce(_)) => {
                or_default(&[op.descriptor_store().value])
            }
            _ if op.as_memory().is_some() => self.layout_of_access(id, op),
            OpKind::Shared(_) | OpKind::Tma(_) | OpKind::Tensor(_) => {
                let tensor = op
                    .operands
                    .iter()
                    .chain(&op.results)
                    .find(|&&value| self.function.ty(value).is_tensor());
                Some(self.given_or_default(*tensor?))
            }
            _ => None,
        }
    }

    fn layout_of_access(&self, id: OpId, op: &Op) -> Option<FixedLayout> {
        let access = op.access();
        if let Some(given) = self.given(op.operands[0]) {
            return Some(given);
        }
        if matches!(op.kind, OpKind::Load(hints) if !hints.volatile) {
            let is_small = 1 << access.varying.count_ones() <= self.cx.settings.threads().count();
            if self.only_broadcast[op.results[0]] || (is_small && self.strongest(&op.operands).is_none()) {
                return None;
            }
        }
        // The buffer for a conversion might cost the kernel a stage.
        let stands_in = self.fixed_layouts.stands_in(op);
        let inherited = self
            .strongest(&op.operands)
            .filter(|(layout, _)| stands_in || self.coalescer.tolerates(id, access, layout));
        // The strength must not depend on the operands, or it could fall as they change.
        Some((
            inherited.map_or_else(|| self.coalescer.for_access(id).clone(), |(layout, _)| layout),
            Strength::Access,
        ))
    }
}
