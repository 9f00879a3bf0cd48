//! Puts in shared memory each dot operand that is not already in the registers where its instruction wants it.

use rustc_hash::FxHashMap;

use super::{
    Context, direct_loads,
    rewrite::{Parents, parents, rebuild},
    tma::copies::is_load,
};
use crate::{
    Diagnostic, RemarkKind,
    ir::{
        BlockId, Builder, Def, Dot, DotForm, Function, KOrder, OPERANDS, OpId, OpKind, Operand, Plan, SharedOp, Type,
        Value,
    },
    layout::{Bases, SharedLayout, Side, Transfer, apply, invert_permutation, transposition},
    target::{Feature, Residence},
};

pub(crate) fn run(function: &mut Function, cx: &mut Context) {
    let ops = function.walk(function.entry());
    let parents = parents(function, &ops);
    let blocks = parents.keys().copied().chain([function.entry()]);
    let owners = blocks
        .flat_map(|block| function[block].ops.iter().map(move |&op| (op, block)))
        .collect();
    let mut stager = Stager {
        cx,
        parents,
        owners,
        staged: Vec::new(),
    };
    let mut remarks = Vec::new();
    rebuild(function, |function, block, id, _| {
        if let Some(plan) = function[id].plan.clone() {
            remarks.extend(stager.stage_dot(function, block, id, &plan));
        }
        function.blocks[block].ops.push(id);
    });
    cx.reports.diagnostics.extend(remarks);
    super::simplify::remove_dead(function);
}

/// Remarks on an operand that is still in the layout in which a dot made it, and yet goes through shared memory.
fn explain_round_trip(function: &Function, dot: OpId, operand: Operand, value: Value) -> Option<Diagnostic> {
    let ty = function.ty(value);
    let producer = function.defining_op(value)?;
    let mut plans = function.ops.values().filter_map(|op| op.plan.as_ref());
    let is_from_dot = plans.any(|plan| plan.instruction.is_some() && Some(&plan.accumulator) == ty.layout());
    let bytes = ty.count() * ty.elem.scalar().bytes();
    let cause = match operand {
        Operand::A => "the dot that made it divides it among threads otherwise than this one needs",
        Operand::B => "this dot needs its elements in other threads, or in shared memory",
    };
    let message = format!(
        "operand {operand:?} changes layout through shared memory, {bytes} B, on its way from one dot to this: {cause}"
    );
    let remark = Diagnostic::remark("layout-conversion", RemarkKind::Analysis, function[dot].span, message);
    is_from_dot.then(|| {
        remark
            .label(producer.span, "the operand")
            .field("method", "shared")
            .field("bytes", bytes)
    })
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

impl Stager<'_, '_> {
    /// Appends to `block` what brings the dot's operands to where its instruction wants them, and returns remarks.
    fn stage_dot(&mut self, function: &mut Function, block: BlockId, id: OpId, plan: &Plan) -> Vec<Diagnostic> {
        let dot = function[id].dot();
        let orders = plan.k_orders(function.ty(dot.a).layout());
        let mut remarks = Vec::new();
        let mut factors = dot.factors();
        for ((operand, order), factor) in OPERANDS.into_iter().zip(&orders).zip(&mut factors) {
            let Some(layout) = function.ty(*factor).layout() else {
                continue;
            };
            let wanted = plan.operand_layout(operand, order);
            let must_be_shared = plan.residence(operand) == Residence::Shared;
            let is_copied = function.defining_op(*factor).is_some_and(is_load);
            if !(must_be_shared || is_copied) && layout.same_threads(&wanted) {
                continue;
            }
            if (self.cx.settings.as_written || self.must_take_turns(plan)) && !must_be_shared {
                // There is no buffer for it.
                let converted = function.ty(*factor).with_layout(wanted);
                *factor = function.emit(block, OpKind::ConvertLayout, &[*factor], converted, function[id].span);
            } else {
                remarks.extend(explain_round_trip(function, id, operand, *factor));
                *factor = self.stage(function, block, id, plan, operand, order);
            }
        }
        // The loads come after both stores, so that lowering can put each off until the dot needs its elements.
        for ((operand, order), factor) in OPERANDS.into_iter().zip(&orders).zip(&mut factors) {
            let tile = function.ty(*factor);
            if tile.is_memdesc() && plan.residence(operand) == Residence::Registers {
                let loaded =
                    Type::tensor(tile.elem.scalar(), &tile.shape).with_layout(plan.operand_layout(operand, order));
                *factor = function.emit(
                    block,
                    OpKind::Shared(SharedOp::Load),
                    &[*factor],
                    loaded,
                    function[id].span,
                );
            }
        }
        let op = &mut function.ops[id];
        op.operands[..2].copy_from_slice(&factors);
        if let OpKind::Dot(Dot {
            form: form @ DotForm::Plain,
            ..
        }) = &mut op.kind
            && plan.reads_shared()
        {
            *form = DotForm::WarpGroup;
        }
        remarks
    }

    /// Whether shared memory has room for either operand but not for both, which Triton still builds. As a last resort
    /// they are then converted into registers, in rounds.
    fn must_take_turns(&self, plan: &Plan) -> bool {
        let [a, b] = OPERANDS.map(|operand| plan.count(operand) * plan.stored[operand as usize].bytes());
        self.cx.budget.frugal && (a.max(b)..a + b).contains(&self.cx.settings.target.shared_limit())
    }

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
        let is_loop = |block: &BlockId| {
            self.parents
                .get(block)
                .is_some_and(|&op| matches!(function[op].kind, OpKind::For(_) | OpKind::While))
        };
        self.enclosing(block)
            .find(|outer| self.cx.budget.frugal || *outer == defined_in || !is_loop(outer))
            .unwrap_or(block)
    }

    /// Returns the dot's operand as a tile in shared memory.
    fn stage(
        &mut self,
        function: &mut Function,
        block: BlockId,
        dot: OpId,
        plan: &Plan,
        operand: Operand,
        order: &KOrder,
    ) -> Value {
        let value = function[dot].operands[operand as usize];
        let span = function[dot].span;
        // A transpose costs nothing once the tile is in shared memory, and neither does a change of layout.
        let mut source = value;
        let mut axes: smallvec::SmallVec<[u32; 4]> = (0..function.ty(value).shape.len() as u32).collect();
        while let Some(op) = function
            .defining_op(source)
            .filter(|op| matches!(op.kind, OpKind::Trans { .. } | OpKind::ConvertLayout))
        {
            if let OpKind::Trans { order } = &op.kind {
                axes.iter_mut().for_each(|axis| *axis = order[*axis as usize]);
            }
            source = op.input();
        }
        let to_operand = transposition(&function.ty(source).shape, &axes);
        let layout = self.choose_layout(function, source, &to_operand, plan, operand, order);

        let suits = |staged: &&Staged| {
            let is_visible = staged.source == source && self.enclosing(block).any(|outer| outer == staged.block);
            is_visible && (!plan.reads_shared() || function.ty(staged.tile).shared_layout() == Some(&layout))
        };
        let (home, tile) = match self.staged.iter().find(suits).filter(|_| !self.cx.budget.frugal) {
            Some(staged) => (staged.block, staged.tile),
            None => {
                let mut builder = Builder {
                    block: self.place(function, source, block),
                    function,
                    span,
                };
                let ty = builder.function.ty(source).in_shared_memory(layout);
                let tile = builder.emit(OpKind::Shared(SharedOp::Alloc), &[source], ty);
                builder.function.values[tile].name = builder.function.values[source].name.clone();
                self.staged.push(Staged {
                    source,
                    block: builder.block,
                    tile,
                });
                (builder.block, tile)
            }
        };
        if axes.is_sorted() {
            return tile;
        }
        let stored = function.ty(tile).shared_layout().expect("a tile has a shared layout");
        let ty = function
            .ty(value)
            .in_shared_memory(stored.transposed(&function.ty(tile).shape, &axes));
        function.emit(home, OpKind::Shared(SharedOp::Trans { order: axes }), &[tile], ty, span)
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
        let ty = function.ty(source);
        let target = self.cx.settings.target;
        let writer = ty.layout().expect("layouts are assigned");
        let bytes = ty.elem.scalar().bytes();
        let to_source = invert_permutation(to_operand);
        let copied_by_tma = function.defining_op(source).filter(|op| is_load(op));
        if let Some(layout) = copied_by_tma.and_then(|load| function.ty(load.source()).shared_layout())
            && (!plan.reads_shared() || plan.matrix_descriptor(operand, &layout.reindexed(&to_source)).is_some())
        {
            return layout.clone();
        }
        let loaded = match function.values[source].def {
            Def::Result(op, _) => function[op]
                .access
                .as_ref()
                .map_or(&[][..], |access| access.vector(writer.register_mask())),
            Def::Argument(..) => &[],
        };
        if plan.reads_shared() {
            return self.wgmma_layout(ty, loaded, to_operand, plan, operand);
        }
        let reader = plan
            .operand_layout(operand, order)
            .mapped(|index| apply(&to_source, index));
        let sides = [Side::writer(writer, target), Side::reader(&reader, target)];
        // An asynchronous copy cannot rearrange the vector that it moves.
        let copied = if target.has(Feature::AsyncCopy) { loaded } else { &[] };
        let free = SharedLayout::between(ty.count(), bytes, sides, copied);
        let Some(vector) = self.direct_load_vector(function, source) else {
            return free;
        };
        // A direct load saves the stores, and may cost that much more in reads.
        let direct = SharedLayout::in_lane_order(ty.count(), bytes, writer, sides[1], vector);
        let cost = |layout: &SharedLayout, side| Transfer::new(layout, side, bytes).cost(layout);
        let pays = cost(&direct, sides[1]) <= cost(&free, sides[0]) + cost(&free, sides[1]);
        if pays { direct } else { free }
    }

    /// wgmma reads rows that lie along K or, for some types, across it. Those of a tile of type `ty` lie along the vector
    /// that was `loaded`, if there is one, and otherwise as its threads can write them most cheaply.
    fn wgmma_layout(
        &self,
        ty: &Type,
        loaded: &[u32],
        to_operand: &Bases,
        plan: &Plan,
        operand: Operand,
    ) -> SharedLayout {
        let lying = |along_k| Some(plan.wgmma_layout(operand, along_k)?.reindexed(to_operand));
        let along = lying(true).expect("wgmma can always read along K");
        let Some(across) = lying(false) else { return along };
        let writer = Side::writer(ty.layout().expect("layouts are assigned"), self.cx.settings.target);
        let cost = |layout: &SharedLayout| Transfer::new(layout, writer, ty.elem.scalar().bytes()).cost(layout);
        let lies_across = match loaded.first() {
            Some(&first) => apply(to_operand, first) & plan.k_mask(operand) == 0,
            None => cost(&across) < cost(&along),
        };
        if lies_across { across } else { along }
    }

    /// What each lane would move, if `source` is a load that its loop can make straight into shared memory.
    fn direct_load_vector<'f>(&self, function: &'f Function, source: Value) -> Option<&'f [u32]> {
        let Def::Result(load, _) = function.values[source].def else {
            return None;
        };
        let owner = *self.parents.get(&self.owners[&load])?;
        let (OpKind::Load(_), OpKind::For(settings)) = (&function[load].kind, &function[owner].kind) else {
            return None;
        };
        let stages = settings
            .num_stages
            .unwrap_or(self.cx.settings.num_stages)
            .min(self.cx.budget.most_stages);
        let vector = direct_loads::vector(function, self.cx, &function[load], stages);
        vector.ok().filter(|_| stages > 1)
    }
}
