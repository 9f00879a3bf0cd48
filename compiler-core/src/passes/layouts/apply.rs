//! Rewrites a function with the layouts that were chosen: a copy of an op for each layout in which it is computed,
//! and a conversion for each other layout in which its result is wanted.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{
    coalesce::Coalescer,
    demand::{Demands, operand_layout},
    propagate::FixedLayouts,
};
use crate::{
    Diagnostic, RemarkKind, Span,
    ir::{BlockId, Def, Function, OpId, OpKind, Value},
    layout::{Conversion, Layout},
    passes::{Context, rewrite::inherit},
    prose,
};

pub(super) fn run(
    function: &mut Function,
    cx: &mut Context,
    block: BlockId,
    fixed_layouts: &FixedLayouts,
    demands: &Demands,
    coalescer: &Coalescer,
) {
    Applier {
        function,
        cx,
        fixed_layouts,
        demands,
        coalescer,
        versions: SecondaryMap::new(),
    }
    .block(block);
}

/// Which of some old values each new one is, and in what layout; a scalar has none.
type Slots<'a> = Vec<(usize, Option<&'a Layout>)>;

struct Applier<'a, 'source> {
    function: &'a mut Function,
    cx: &'a mut Context<'source>,
    fixed_layouts: &'a FixedLayouts,
    demands: &'a Demands,
    coalescer: &'a Coalescer,
    /// The new values that stand for each old tensor. Scalars stay as they are.
    versions: SecondaryMap<Value, SmallVec<[Value; 2]>>,
}

impl<'a> Applier<'a, '_> {
    fn version(&self, value: Value, layout: Option<&Layout>) -> Value {
        let found = self.versions[value]
            .iter()
            .find(|&&version| self.function.ty(version).layout() == layout);
        if layout.is_none() {
            value
        } else {
            *found.expect("every layout that is used was demanded")
        }
    }

    /// `old` in `layout`, defined by `def`.
    fn define(&mut self, old: Value, layout: Option<&Layout>, def: Def) -> Value {
        let Some(layout) = layout else {
            self.function.values[old].def = def;
            return old;
        };
        let mut data = self.function.values[old].clone();
        (data.ty, data.def) = (data.ty.with_layout(layout.clone()), def);
        let new = self.function.values.push(data);
        self.versions[old].push(new);
        new
    }

    fn block(&mut self, block: BlockId) {
        for id in std::mem::take(&mut self.function.blocks[block].ops) {
            let results = self.function[id].results.clone();
            let span = self.function[id].span;
            if self.function[id].kind.is_control_flow() {
                self.control_flow(id);
                self.function.blocks[block].ops.push(id);
            } else if self.function[id].kind.is_terminator() {
                self.function.blocks[block].ops.push(id);
            } else if self.fixed_layouts.of_op(id).is_some()
                || !results.iter().any(|&result| self.function.ty(result).is_tensor())
            {
                self.copy(block, id, self.fixed_layouts.of_op(id));
            } else {
                self.demands.computed[results[0]]
                    .iter()
                    .for_each(|layout| self.copy(block, id, Some(layout)));
            }
            results.into_iter().for_each(|result| self.convert(block, result, span));
        }
    }

    fn copy(&mut self, block: BlockId, id: OpId, layout: Option<&Layout>) {
        let mut op = self.function[id].clone();
        for (at, operand) in op
            .operands
            .iter_mut()
            .enumerate()
            .filter(|(_, operand)| self.function.ty(**operand).is_tensor())
        {
            let wanted = operand_layout(
                self.function,
                self.cx,
                (self.fixed_layouts, self.coalescer),
                &self.function[id],
                layout,
                at,
            );
            *operand = self.version(*operand, Some(&wanted));
        }
        let new = self.function.ops.next_key();
        for (index, result) in op.results.iter_mut().enumerate() {
            let layout = self
                .fixed_layouts
                .of_value(*result)
                .or(layout)
                .filter(|_| self.function.ty(*result).is_tensor());
            *result = self.define(*result, layout, Def::Result(new, index));
        }
        if op.kind == OpKind::ConvertLayout {
            self.explain(op.input(), op.results[0], op.span, None);
        }
        self.function.ops.push(op);
        self.function.blocks[block].ops.push(new);
    }

    fn convert(&mut self, block: BlockId, old: Value, span: Span) {
        let demands = self.demands;
        let wanted = demands.converted[old].iter().map(|(layout, user)| (layout, *user));
        // A loop's result comes out in the layouts of the value that it carried, which may not be those asked for.
        for (layout, user) in wanted.chain(demands.computed[old].iter().map(|layout| (layout, span))) {
            if self.versions[old]
                .iter()
                .all(|&version| self.function.ty(version).layout() != Some(layout))
            {
                let source = self.versions[old][0];
                let ty = self.function.ty(old).with_layout(layout.clone());
                let converted = self.function.emit(block, OpKind::ConvertLayout, &[source], ty, span);
                inherit(self.function, old, converted);
                self.versions[old].push(converted);
                self.explain(source, converted, span, Some(user));
            }
        }
    }

    fn slots(&self, values: &[Value]) -> Slots<'a> {
        let each = |(at, &value): (usize, &Value)| -> Slots<'a> {
            let layouts = self.demands.computed[value].iter().map(|layout| (at, Some(layout)));
            if self.function.ty(value).is_tensor() {
                layouts.collect()
            } else {
                vec![(at, None)]
            }
        };
        values.iter().enumerate().flat_map(each).collect()
    }

    /// Fills `slots` from the operands of `op` that follow its first `skip`.
    fn pass(&mut self, op: OpId, skip: usize, slots: &Slots) {
        let old = self.function[op].operands.clone();
        let passed = slots.iter().map(|&(at, layout)| self.version(old[skip + at], layout));
        self.function.ops[op].operands = old[..skip].iter().copied().chain(passed).collect();
    }

    /// Rewrites a region whose arguments after the first `skip` fill `slots`. Returns its terminator.
    fn region(&mut self, region: BlockId, skip: usize, slots: &Slots, span: Span) -> OpId {
        let old = self.function.blocks[region].args.split_off(skip);
        for (index, &(at, layout)) in slots.iter().enumerate() {
            let arg = self.define(old[at], layout, Def::Argument(region, skip + index));
            self.function.blocks[region].args.push(arg);
        }
        let ops = std::mem::take(&mut self.function.blocks[region].ops);
        old.into_iter().for_each(|arg| self.convert(region, arg, span));
        let conversions = std::mem::replace(&mut self.function.blocks[region].ops, ops);
        self.block(region);
        self.function.blocks[region].ops.splice(0..0, conversions);
        self.function.terminator(region)
    }

    fn control_flow(&mut self, id: OpId) {
        let op = self.function[id].clone();
        let args = |applier: &Self, region: usize, skip: usize| {
            applier.slots(&applier.function[op.regions[region]].args[skip..])
        };
        let outputs = match op.kind {
            OpKind::For(_) => {
                let slots = args(self, 0, 1);
                self.pass(id, 3, &slots);
                let end = self.region(op.regions[0], 1, &slots, op.span);
                self.pass(end, 0, &slots);
                slots
            }
            OpKind::While => {
                let before = args(self, 0, 0);
                let after = args(self, 1, 0);
                self.pass(id, 0, &before);
                let test = self.region(op.regions[0], 0, &before, op.span);
                self.pass(test, 1, &after);
                let end = self.region(op.regions[1], 0, &after, op.span);
                self.pass(end, 0, &before);
                after
            }
            _ => {
                let slots = self.slots(&op.results);
                for &region in op.own_regions() {
                    let end = self.region(region, 0, &Vec::new(), op.span);
                    self.pass(end, 0, &slots);
                }
                slots
            }
        };
        let results = outputs
            .iter()
            .enumerate()
            .map(|(index, &(at, layout))| self.define(op.results[at], layout, Def::Result(id, index)));
        self.function.ops[id].results = results.collect();
    }

    /// Remarks on a conversion that moves data. `user` wanted it, unless the source asked for it itself.
    fn explain(&mut self, from: Value, to: Value, span: Span, user: Option<Span>) {
        let is_described_as_written = self.cx.settings.as_written && user.is_none();
        if is_described_as_written {
            return;
        }
        let ty = self.function.ty(from);
        let (Some(from), Some(to)) = (ty.layout(), self.function.ty(to).layout()) else {
            return;
        };
        let bytes = ty.count() * ty.elem.storage().bytes();
        let (method, cost) = match Conversion::between(from, to) {
            Conversion::InThread => return,
            Conversion::Shuffles(shuffles) => (
                "shuffles",
                format!(
                    "within each warp, by shuffling {} a thread",
                    prose::count(shuffles as u64, "element")
                ),
            ),
            Conversion::Shared => (
                "shared",
                format!("through shared memory: {bytes} B in all are written and read back, with barriers between"),
            ),
        };
        let whose = if self.cx.settings.as_written {
            "in Tilescope's build, "
        } else {
            ""
        };
        let message = format!("{whose}this {} value changes layout {cost}", prose::size(&ty.shape));
        let remark = Diagnostic::remark("layout-conversion", RemarkKind::Analysis, span, message)
            .field("method", method)
            .field("bytes", bytes);
        self.cx.reports.diagnostics.push(match user {
            Some(user) => remark.label(
                user,
                "this op needs its elements in other threads than those that produce them",
            ),
            None => remark,
        });
    }
}
