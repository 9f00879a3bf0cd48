//! Writes whose result depends on what the buffer held, so that making one twice differs from making it once.

use super::kernel::{Kernel, rearranges};
use crate::ir::{AtomicOp, Effects, Elementwise, FloatOp, IntOp, Op, OpId, OpKind, Tiled, Value};

/// Each has a bit in a set.
const MOST_LOADS: usize = 64;

pub(super) struct Update {
    pub parameter: usize,
    pub write: OpId,
    /// Absent for an atomic.
    pub load: Option<OpId>,
}

pub(super) fn accumulates(op: &Op) -> bool {
    use AtomicOp::*;
    matches!(
        op.kind,
        OpKind::AtomicRmw(Add | FAdd | Xor, _) | OpKind::Tiled(Tiled::DescriptorReduce(Add | FAdd | Xor))
    )
}

pub(super) fn only_writes(op: &Op) -> bool {
    op.kind.effects() == Effects::WRITES_GLOBAL && op.written_value().is_some()
}

pub(super) fn only_reads(op: &Op) -> bool {
    op.kind.effects() == Effects::READS_GLOBAL
}

/// Whether an op that is applied to its own result gives that result again.
fn is_idempotent(op: &Op) -> bool {
    use {Elementwise::*, FloatOp::*, IntOp::*};
    let chooses = matches!(
        op.kind,
        OpKind::Elementwise(
            Select
                | Cast(_)
                | CmpInt(_)
                | CmpFloat(_)
                | Int(MinS | MinU | MaxS | MaxU | And | Or)
                | Float(MinNum | MaxNum | Minimum | Maximum | Clamp { .. })
        )
    );
    chooses || rearranges(op) || !op.regions.is_empty()
}

/// The stores that write back what was computed from the elements that they replace.
pub(super) fn load_and_store(kernel: &Kernel) -> Vec<Update> {
    let function = kernel.function;
    let ids = || kernel.ids.iter().copied();
    let stores = Vec::from_iter(ids().filter(|&id| only_writes(&function[id])));
    let stored_roots = Vec::from_iter(stores.iter().filter_map(|&id| kernel.root_of(&function[id])));
    let is_of_stored = |op: &Op| only_reads(op) && kernel.root_of(op).is_some_and(|root| stored_roots.contains(&root));
    let loads = Vec::from_iter(ids().filter(|&id| is_of_stored(&function[id])).take(MOST_LOADS));
    if loads.is_empty() {
        return Vec::new();
    }

    let passes = |op: &Op, _: Value| op.global_address().is_none();
    let seeds = loads
        .iter()
        .enumerate()
        .map(|(bit, &id)| (function[id].results[0], 1 << bit));
    let computed = kernel.uses.spread(function, seeds, passes);
    let changing = kernel.ops.iter().filter(|op| !is_idempotent(op) && op.kind.is_pure());
    let seeds = changing.flat_map(|op| op.results.iter().map(|&result| (result, computed[result])));
    let changed = kernel.uses.spread(function, seeds, passes);

    let update = |&write: &OpId| {
        let sources = changed[function[write].written_value()?];
        let mut sources = loads.iter().enumerate().filter(|(bit, _)| sources >> bit & 1 == 1);
        let (_, &load) = sources.find(|&(_, &load)| is_same_place(kernel, load, write))?;
        Some(Update {
            parameter: kernel.root_of(&function[write])?,
            write,
            load: Some(load),
        })
    };
    stores.iter().filter_map(update).collect()
}

fn is_same_place(kernel: &Kernel, load: OpId, store: OpId) -> bool {
    let [reading, writing] = [load, store].map(|id| &kernel.function[id]);
    if kernel.root_of(reading) != kernel.root_of(writing) {
        return false;
    }
    let trace = kernel.trace();
    if let (OpKind::Tiled(_), OpKind::Tiled(_)) = (&reading.kind, &writing.kind) {
        let position = |&coordinate: &Value| trace.symbols[coordinate].position();
        let [loaded, stored] = [&reading.operands[1..], &writing.operands[2..]].map(|at| at.iter().map(position));
        return loaded.eq(stored);
    }
    let offset_of = |id: OpId| {
        trace
            .in_order
            .iter()
            .find(|(op, _)| *op == id)
            .map(|(_, it)| &it.offset)
    };
    offset_of(load).is_some() && offset_of(load) == offset_of(store)
}
