//! The backward half of layout assignment: the layouts in which each tensor is wanted.

use cranelift_entity::SecondaryMap;

use super::{
    coalesce::Coalescer,
    propagate::{FixedLayouts, carried_by},
};
use crate::{
    Span,
    ir::{Def, Function, OPERANDS, Op, OpId, OpKind, SharedOp, Value},
    layout::{Layout, apply, broadcast_mask, invert_permutation, transposition},
    passes::{
        Context,
        rewrite::{Parents, incoming},
        tma::copies::is_load,
    },
};

/// Past this many layouts, a value is converted and not computed again.
const MOST_COPIES: usize = 8;

#[derive(Default)]
pub(super) struct Demands {
    /// The layouts in which each tensor is computed.
    pub computed: SecondaryMap<Value, Vec<Layout>>,
    /// Those into which it is then converted, each with the op that wanted it first.
    pub converted: SecondaryMap<Value, Vec<(Layout, Span)>>,
}

impl Demands {
    pub(super) fn all_layouts(&self, value: Value) -> impl Iterator<Item = &Layout> {
        self.computed[value]
            .iter()
            .chain(self.converted[value].iter().map(|(layout, _)| layout))
    }

    pub(super) fn gather(
        function: &Function,
        cx: &Context,
        ops: &[OpId],
        parents: &Parents,
        fixed_layouts: &FixedLayouts,
        coalescer: &Coalescer,
    ) -> Self {
        let mut gatherer = Gatherer {
            function,
            cx,
            parents,
            fixed_layouts,
            coalescer,
            demands: Self::default(),
            pending: Vec::new(),
        };
        for &id in ops {
            let op = &function[id];
            for value in op.results.iter().copied().chain(carried_by(function, op)) {
                if let Some(fixed) = fixed_layouts.of_value(value) {
                    gatherer.pending.push((value, fixed.clone(), op.span));
                }
            }
            let is_root = fixed_layouts.of_op(id).is_some()
                || matches!(op.kind, OpKind::Assert(_) | OpKind::Assume | OpKind::Print(_));
            if is_root {
                gatherer.want_operands(op, fixed_layouts.of_op(id));
            }
            gatherer.drain();
        }
        // A value that only goes round a loop still needs some layout.
        for op in ops
            .iter()
            .map(|&op| &function[op])
            .filter(|op| op.kind == OpKind::While)
        {
            for value in op.regions.iter().flat_map(|&region| &function[region].args) {
                if function.ty(*value).is_tensor() && gatherer.demands.computed[*value].is_empty() {
                    gatherer
                        .pending
                        .push((*value, coalescer.default_for(function.ty(*value)), op.span));
                    gatherer.drain();
                }
            }
        }
        gatherer.demands
    }
}

/// The layout in which an op that runs in `layout` wants its operand number `at`, which is a tensor.
pub(super) fn operand_layout(
    function: &Function,
    cx: &Context,
    (fixed_layouts, coalescer): (&FixedLayouts, &Coalescer),
    op: &Op,
    layout: Option<&Layout>,
    at: usize,
) -> Layout {
    let ty = function.ty(op.operands[at]);
    let as_it_comes = |value| {
        fixed_layouts
            .of_value(value)
            .cloned()
            .unwrap_or_else(|| coalescer.default_for(ty))
    };
    let Some(layout) = layout else {
        return as_it_comes(op.operands[at]);
    };
    let wanted = match (&op.kind, &op.plan) {
        (OpKind::Broadcast, _) => layout.without(broadcast_mask(&ty.shape, &function.ty(op.results[0]).shape)),
        (OpKind::Trans { order }, _) => {
            let source = invert_permutation(&transposition(&ty.shape, order));
            layout.mapped(|index| apply(&source, index))
        }
        (OpKind::Join, _) => layout.without(1),
        (OpKind::Split, _) => layout.with_registers(1),
        (OpKind::Shared(SharedOp::DotWait { .. }), _) => as_it_comes(op.results[at]),
        (OpKind::Reshape { allow_reorder: true }, _) if cx.settings.as_written && is_only_reduced(function, op) => {
            // Each thread keeps the elements that it has, as in Triton, which has left no room for a conversion.
            let given = as_it_comes(op.input());
            let is_alike = given.register_count() == layout.register_count() && given.copy_mask() == layout.copy_mask();
            if is_alike { given } else { layout.clone() }
        }
        (OpKind::Histogram, _) => as_it_comes(op.operands[0]),
        (OpKind::Gather { .. } | OpKind::ConvertLayout, _) if at == 0 => as_it_comes(op.operands[0]),
        (_, Some(plan)) if at < 2 => {
            let is_cheap = ty.count() <= cx.settings.threads().count() || function.constant(op.operands[at]).is_some();
            match fixed_layouts.of_value(op.operands[at]) {
                None if is_cheap && !plan.reads_shared() => plan.operand_layout(OPERANDS[at], &plan.k_orders(None)[at]),
                _ => as_it_comes(op.operands[at]),
            }
        }
        (OpKind::DotScaled(scaled), Some(plan)) if at > 2 => {
            plan.scale_layout(OPERANDS[usize::from(at == 4 || !scaled.has_scale[0])])
        }
        _ => layout.clone(),
    };
    wanted.sorted()
}

/// Whether the order of the result's elements does not matter, because all of them are combined into one.
fn is_only_reduced(function: &Function, op: &Op) -> bool {
    let result = op.results[0];
    let mut users = function.ops.values().filter(|user| user.operands.contains(&result));
    let reduces_it = |user: &Op| matches!(user.kind, OpKind::Reduce { .. }) && user.operands.len() == 1;
    function.ty(result).shape.len() == 1 && users.all(reduces_it)
}

struct Gatherer<'a> {
    function: &'a Function,
    cx: &'a Context<'a>,
    parents: &'a Parents,
    fixed_layouts: &'a FixedLayouts,
    coalescer: &'a Coalescer,
    demands: Demands,
    pending: Vec<(Value, Layout, Span)>,
}

impl Gatherer<'_> {
    fn want_operands(&mut self, op: &Op, layout: Option<&Layout>) {
        for (at, &operand) in op
            .operands
            .iter()
            .enumerate()
            .filter(|(_, operand)| self.function.ty(**operand).is_tensor())
        {
            let wanted = operand_layout(
                self.function,
                self.cx,
                (self.fixed_layouts, self.coalescer),
                op,
                layout,
                at,
            );
            self.pending.push((operand, wanted, op.span));
        }
    }

    fn drain(&mut self) {
        while let Some((value, layout, span)) = self.pending.pop() {
            if self.demands.all_layouts(value).any(|known| *known == layout) {
                continue;
            }
            let fixed = self.fixed_layouts.of_value(value);
            // TMA copies a block once, and it is read from shared memory in the first layout that is wanted.
            let is_copied = self.function.defining_op(value).is_some_and(is_load);
            let most_copies = if is_copied { 1 } else { MOST_COPIES };
            if fixed.map_or(self.demands.computed[value].len() == most_copies, |fixed| {
                *fixed != layout
            }) {
                self.demands.converted[value].push((layout, span));
                continue;
            }
            self.demands.computed[value].push(layout.clone());
            let op = match self.function.values[value].def {
                Def::Result(op, _) => &self.function[op],
                Def::Argument(block, _) => &self.function[self.parents[&block]],
            };
            if op.kind.is_control_flow() {
                let sources = incoming(self.function, self.parents, value).unwrap_or_default();
                self.pending
                    .extend(sources.into_iter().map(|source| (source, layout.clone(), op.span)));
            } else if fixed.is_none() {
                self.want_operands(op, Some(&layout));
            }
        }
    }
}
