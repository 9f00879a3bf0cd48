//! Puts in shared memory each dot operand that is not already in the registers where its instruction wants it.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{
    Context,
    dots::{KOrder, OPERANDS, Operand, Plan},
    rewrite::{Parents, parents, rebuild},
};
use crate::{
    Diagnostic, RemarkKind, Target,
    ir::{BlockId, Builder, Def, Elem, Encoding, Function, OpId, OpKind, Staging, Type, Value},
    layout::{Bases, SharedLayout, Side, apply, bits_of, invert_permutation, transposition},
};

pub(crate) fn run(function: &mut Function, cx: &mut Context) {
    let ops = function.walk(function.entry());
    let parents = parents(function, &ops);
    let blocks = parents.keys().copied().chain([function.entry()]);
    let owners = blocks.flat_map(|block| function[block].ops.iter().map(move |&op| (op, block))).collect();
    let mut stager = Stager { cx, parents, owners, staged: Vec::new() };
    let mut remarks = Vec::new();
    rebuild(function, |function, block, id, _| {
        if let Some(plan) = stager.cx.plan(&function[id]) {
            let orders = plan.k_orders(function.ty(function[id].operands[0]).layout());
            for (operand, order) in OPERANDS.into_iter().zip(&orders) {
                let value = function[id].operands[operand as usize];
                let in_place = function
                    .ty(value)
                    .layout()
                    .is_some_and(|layout| layout.same_threads(&plan.operand_layout(operand, order)));
                if !in_place || (plan.is_wgmma() && operand == Operand::B) {
                    function.ops[id].operands[operand as usize] =
                        stager.stage(function, block, id, &plan, operand, order);
                    remarks.extend(explain_round_trip(function, stager.cx, id, operand, value));
                }
            }
        }
        function.blocks[block].ops.push(id);
    });
    cx.diagnostics.extend(remarks);
    super::simplify::remove_dead(function);
}

/// Remarks on an operand that is still in the layout in which a dot made it, and yet goes through shared memory.
fn explain_round_trip(
    function: &Function,
    cx: &Context,
    dot: OpId,
    operand: Operand,
    value: Value,
) -> Option<Diagnostic> {
    let (ty, producer) = (function.ty(value), function.defining_op(value)?);
    let is_from_dot = cx.plans.iter().any(|plan| plan.instruction.is_some() && Some(&plan.accumulator) == ty.layout());
    let bytes = ty.count() * ty.elem.scalar().bytes();
    let cause = match operand {
        Operand::A => "the dot that made it divides it among threads otherwise than this one needs",
        Operand::B => "this dot needs its elements in other threads, or in shared memory",
    };
    let message = format!(
        "operand {operand:?} changes layout through shared memory, {bytes} B, on its way from one dot to this: {cause}"
    );
    let remark = Diagnostic::remark("layout-conversion", RemarkKind::Analysis, function[dot].span, message);
    is_from_dot.then(|| remark.label(producer.span, "the operand").field("method", "shared").field("bytes", bytes))
}

/// A value that is in shared memory from some point in a block on.
struct Staged {
    source: Value,
    block: BlockId,
    tile: Value,
}

struct Stager<'a, 'source> {
    cx: &'a Context<'source>,
    parents: Parents,
    /// The block of each op.
    owners: FxHashMap<OpId, BlockId>,
    staged: Vec<Staged>,
}

pub(super) fn tile_type(like: &Type, layout: SharedLayout) -> Type {
    Type {
        elem: Elem::Shared(like.elem.scalar()),
        shape: like.shape.clone(),
        encoding: Some(Rc::new(Encoding::Shared(layout))),
    }
}

impl Stager<'_, '_> {
    /// `block`, and then each block around it.
    fn enclosing(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(Some(block), |block| Some(self.owners[self.parents.get(block)?]))
    }

    /// The block in which to store `value` for use in `block`: outside the loops that do not change it.
    fn place(&self, function: &Function, value: Value, block: BlockId) -> BlockId {
        let defined_in = match function.values[value].def {
            Def::Result(op, _) => self.owners[&op],
            Def::Argument(block, _) => block,
        };
        let is_loop = |block: &BlockId| self.parents.get(block).is_some_and(|&op| function[op].kind != OpKind::If);
        self.enclosing(block)
            .find(|outer| self.cx.budget.frugal || *outer == defined_in || !is_loop(outer))
            .unwrap_or(block)
    }

    /// Returns a handle to the dot's operand in shared memory.
    fn stage(
        &mut self,
        function: &mut Function,
        block: BlockId,
        dot: OpId,
        plan: &Plan,
        operand: Operand,
        order: &KOrder,
    ) -> Value {
        let (value, span) = (function[dot].operands[operand as usize], function[dot].span);
        // A transpose costs nothing once the tile is in shared memory, and neither does a change of layout.
        let mut source = value;
        let mut axes: smallvec::SmallVec<[u32; 4]> = (0..function.ty(value).shape.len() as u32).collect();
        while let Some(op) =
            function.defining_op(source).filter(|op| matches!(op.kind, OpKind::Trans { .. } | OpKind::ConvertLayout))
        {
            if let OpKind::Trans { order } = &op.kind {
                axes.iter_mut().for_each(|axis| *axis = order[*axis as usize]);
            }
            source = op.operands[0];
        }
        let to_operand = transposition(&function.ty(source).shape, &axes);
        let layout = self.choose_layout(function, source, &to_operand, plan, operand, order);

        let suits = |staged: &&Staged| {
            let is_visible = staged.source == source && self.enclosing(block).any(|outer| outer == staged.block);
            is_visible && (!plan.is_wgmma() || function.ty(staged.tile).shared_layout() == Some(&layout))
        };
        let (home, tile) = match self.staged.iter().find(suits).filter(|_| !self.cx.budget.frugal) {
            Some(staged) => (staged.block, staged.tile),
            None => {
                let mut builder = Builder { block: self.place(function, source, block), function, span };
                let tile = builder.emit(
                    OpKind::Staging(Staging::Alloc { slots: 1 }),
                    &[],
                    tile_type(builder.function.ty(source), layout),
                );
                builder.function.values[tile].name = builder.function.values[source].name.clone();
                builder.append(OpKind::Staging(Staging::Store), &[tile, source]);
                self.staged.push(Staged { source, block: builder.block, tile });
                (builder.block, tile)
            }
        };
        if axes.is_sorted() {
            return tile;
        }
        let stored = function.ty(tile).shared_layout().expect("a tile has a shared layout");
        let ty = tile_type(function.ty(value), stored.reindexed(&invert_permutation(&to_operand)));
        function.emit(home, OpKind::Trans { order: axes }, &[tile], ty, span)
    }

    /// The layout for `source` in shared memory. `to_operand` maps its indices to the operand's.
    fn choose_layout(
        &self,
        function: &Function,
        source: Value,
        to_operand: &Bases,
        plan: &Plan,
        operand: Operand,
        order: &KOrder,
    ) -> SharedLayout {
        let (ty, target) = (function.ty(source), self.cx.target);
        let writer = ty.layout().expect("layouts are assigned");
        let bytes = ty.elem.scalar().bytes();
        let loaded = match function.values[source].def {
            Def::Result(op, _) => {
                self.cx.accesses[op].as_ref().map_or(&[][..], |access| access.vector(writer.register_mask()))
            }
            Def::Argument(..) => &[],
        };
        if plan.is_wgmma() {
            let first =
                loaded.first().or(writer.registers.first()).copied().or(bits_of(ty.count() - 1).next()).unwrap_or(0);
            let along_k = apply(to_operand, first) & plan.k_mask(operand) != 0;
            let layout = plan.wgmma_layout(operand, along_k).or_else(|| plan.wgmma_layout(operand, true));
            return layout.expect("wgmma can always read along K").reindexed(to_operand);
        }
        let to_source = invert_permutation(to_operand);
        let reader = plan.operand_layout(operand, order).mapped(|index| apply(&to_source, index));
        let sides = [Side::writer(writer, target), Side::reader(&reader, target)];
        // An asynchronous copy cannot rearrange the vector that it moves.
        let copied = if target.is_nvidia_since(Target::Sm80) { loaded } else { &[] };
        SharedLayout::between(ty.count(), bytes, sides, copied)
    }
}
