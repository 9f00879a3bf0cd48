//! Stores that several programs make to one address, where the text alone shows it.

use cranelift_entity::SecondaryMap;

use crate::{
    Diagnostic, Language, RemarkKind, Span,
    diagnostic::remedy::Remedy,
    indices::{
        bounds::Bound,
        expr::{Atom, Expr},
        trace::Access,
    },
    ir::{Elementwise, FloatOp, IntOp, IntPredicate, Op, OpId, OpKind, Value},
    lint::{
        kernel::{Kernel, unarranged},
        updates::{self, only_writes},
    },
    prose, python,
};

/// For each value, a bit for each axis of the grid whose program id it depends on.
type Axes = SecondaryMap<Value, u64>;

pub(super) fn check(kernel: &Kernel) -> Vec<Diagnostic> {
    if kernel.ops.iter().any(|op| synchronises(kernel, op)) {
        return Vec::new();
    }
    let ids = kernel.ops.iter().filter_map(|op| match op.kind {
        OpKind::ProgramId(axis) if !kernel.uses.users(op.results[0]).is_empty() => Some((op.results[0], 1 << axis)),
        _ => None,
    });
    let used = ids.clone().fold(0, |all, (_, bit)| all | bit);
    let axes = kernel.uses.spread(kernel.function, ids, |_, _| true);
    let writes = |op: &Op| only_writes(op) && !kernel.is_masked_off(op);
    let stores = kernel.ids.iter().filter(|&&id| writes(&kernel.function[id]));
    let of_store = |&id: &OpId| same_address(kernel, &axes, used, id).or_else(|| overlap(kernel, id));
    stores.filter_map(of_store).collect()
}

/// Programs that heed an atomic or poll may be taking turns.
fn synchronises(kernel: &Kernel, op: &Op) -> bool {
    match op.kind {
        OpKind::AtomicRmw(..) | OpKind::AtomicCas(_) => !kernel.uses.users(op.results[0]).is_empty(),
        OpKind::Load(hints) => hints.volatile,
        OpKind::InlineAsm(ref asm) => !asm.pure,
        _ => matches!(op.kind, OpKind::Ordered(..)),
    }
}

/// A store whose address is the same for all programs along one axis, and which each of them makes.
fn same_address(kernel: &Kernel, axes: &Axes, used: u64, id: OpId) -> Option<Diagnostic> {
    let store = &kernel.function[id];
    let value = store.written_value()?;
    let is_harmless_mask = |operand| {
        store
            .as_memory()
            .is_some_and(|it| it.mask == Some(operand) && is_bound(kernel, operand))
    };
    let placing = store
        .operands
        .iter()
        .copied()
        .filter(|&it| it != value && !is_harmless_mask(it));
    let mut ignored = placing.fold(used, |ignored, operand| ignored & !axes[operand]);
    if ignored == 0 {
        return None;
    }
    for (outer, _) in kernel.enclosures(id) {
        let outer = &kernel.function[outer];
        ignored &= match outer.as_for() {
            Some(counted) => !(axes[counted.lower] | axes[counted.upper]),
            None if outer.kind == OpKind::If => !axes[outer.condition()],
            None => 0,
        };
    }
    if ignored == 0 {
        return None;
    }

    let update = updates::load_and_store(kernel)
        .into_iter()
        .find(|update| update.write == id);
    let (axis, outcome) = match (&update, ignored & axes[value]) {
        (Some(_), _) => (
            ignored.trailing_zeros(),
            "load and store the same addresses, so updates are lost",
        ),
        (None, 0) => return None,
        (None, differing) => (
            differing.trailing_zeros(),
            "store different values to the same addresses",
        ),
    };
    let message = format!("the programs along axis {axis} of the grid {outcome}");
    // Where another store does heed the axis, this one is mostly for launches that have one program along it.
    let heeds_axis = |op: &&Op| only_writes(op) && op.as_memory().is_some_and(|it| axes[it.pointers] >> axis & 1 == 1);
    let has_other_store = update.is_none() && kernel.ops.iter().any(heeds_axis);
    let new = match has_other_store || has_untaken_atomic(kernel, store.span) {
        true => Diagnostic::remark,
        false => Diagnostic::warning,
    };
    let warning = new("program-race", RemarkKind::Analysis, store.span, message)
        .note(format!(
            "the address does not depend on program id {axis}; this is right only if the grid has one program along that axis"
        ))
        .field("axis", axis);
    let Some(load) = update.and_then(|update| update.load).map(|load| &kernel.function[load]) else {
        return Some(warning);
    };
    let warning = warning.label(load.span, "another program may store after this load");
    Some(
        atomic_remedy(kernel, load, value)
            .into_iter()
            .fold(warning, Diagnostic::remedy),
    )
}

/// Whether a constant has ruled out an atomic on the same pointer, in the Python function that holds `store`. After
/// `if SPLIT_K == 1: tl.store(...)`, the atomic in the `else` is for the launches with several programs along the axis.
fn has_untaken_atomic(kernel: &Kernel, store: Span) -> bool {
    let is_untaken = |call: Span| kernel.ops.iter().all(|op| op.span != call);
    kernel.language() == Language::Python && python::Text::new(kernel.request.source).has_atomic_like(store, is_untaken)
}

/// Whether a mask only keeps a tile within a limit, as `offsets < n` does. Any other may pick one program.
fn is_bound(kernel: &Kernel, mask: Value) -> bool {
    let test = kernel.maker(mask);
    test.is_some_and(|test| {
        test.kind == OpKind::Elementwise(Elementwise::CmpInt(IntPredicate::Slt))
            && kernel
                .function
                .ty(unarranged(kernel.function, test.binary().lhs))
                .is_tensor()
            && !kernel.ranges.get(test.binary().rhs).follows_program
    })
}

fn atomic_remedy(kernel: &Kernel, load: &Op, stored: Value) -> Option<Remedy> {
    let sum = kernel.function.defining_op(stored).filter(|sum| {
        matches!(
            sum.kind,
            OpKind::Elementwise(Elementwise::Float(FloatOp::Add) | Elementwise::Int(IntOp::Add))
        )
    })?;
    let loaded = sum.operands.iter().position(|&operand| operand == load.results[0])?;
    let is_only_use = kernel.uses.users(load.results[0]).len() == 1 && kernel.uses.users(stored).len() == 1;
    is_only_use.then_some(Remedy::AddAtomically {
        sum: sum.span,
        addend: 1 - loaded,
    })
}

/// A store of a row that is longer than the step from one program's to the next.
fn overlap(kernel: &Kernel, id: OpId) -> Option<Diagnostic> {
    let store = &kernel.function[id];
    let &[size] = &kernel.function.ty(store.as_memory()?.pointers).shape[..] else {
        return None;
    };
    if !kernel.ops.iter().any(|op| may_step_short(kernel, op, size)) {
        return None;
    }
    let (_, access) = kernel.trace().in_order.iter().find(|(op, _)| *op == id)?;
    let lane = Expr::from(Atom::Lane { axis: 0, size });
    let varying = access.offset.filter(|term| !term.is_fixed()) - lane.clone();
    let (axis, step) = (0..3).find_map(|axis| {
        let program = Expr::from(Atom::ProgramId(axis));
        let step = varying.terms().fold(Expr::default(), |sum, term| sum + term.stride());
        (step.clone() * program == varying).then_some((axis, step))
    })?;
    let is_guarded = kernel
        .enclosures(id)
        .iter()
        .any(|&(outer, _)| kernel.function[outer].kind == OpKind::If);
    let length = row_length(access, &lane, size, store.memory().mask.is_some()).filter(|_| !is_guarded)?;
    let shared = (length - step.clone())
        .constant()
        .filter(|&shared| shared > 0 && step.constant() != Some(0))?;
    let message = format!(
        "each program along axis {axis} stores {} that the next one stores too",
        prose::count(shared as u64, "element")
    );
    let warning = Diagnostic::warning("program-race", RemarkKind::Analysis, store.span, message);
    Some(
        warning
            .note("the row is longer than the step from one program to the next")
            .field("axis", axis),
    )
}

/// Whether an op multiplies a program id by less than `size`, or by a size with a constant taken off.
fn may_step_short(kernel: &Kernel, op: &Op, size: u32) -> bool {
    let is_short = |step: Value| match kernel.maker(step) {
        _ if let Some(number) = kernel.number(step) => number < f64::from(size),
        Some(made) => matches!(
            made.kind,
            OpKind::Elementwise(Elementwise::Int(IntOp::Sub | IntOp::Add))
        ),
        None => false,
    };
    op.kind == OpKind::Elementwise(Elementwise::Int(IntOp::Mul))
        && op
            .operands
            .iter()
            .any(|&factor| kernel.ranges.get(factor).follows_program)
        && op
            .operands
            .iter()
            .any(|&it| !kernel.ranges.get(it).follows_program && is_short(it))
}

/// How many elements a program in the middle of the grid stores, if the mask tells.
fn row_length(access: &Access, lane: &Expr, size: u32, is_masked: bool) -> Option<Expr> {
    let whole = Expr::from(i64::from(size));
    let [guard] = &access.guards[..] else {
        return (!is_masked).then_some(whole);
    };
    let bound = Bound::read(guard).pop()?;
    match bound.index {
        index if index == *lane => {
            Some(bound.limit).filter(|limit| limit.constant().is_none_or(|it| it <= size.into()))
        }
        index => (index == access.offset.filter(|term| !term.is_fixed())
            && bound.limit.terms().all(|it| it.is_fixed()))
        .then_some(whole),
    }
}
