//! Makes a TMA copy of each access through a tensor map that no earlier pass has scheduled.

use rustc_hash::FxHashMap;

use super::copies::{Load, is_load, tile_of, tile_type};
use crate::{
    ir::*,
    passes::{
        Context,
        rewrite::{inherit, rebuild},
        simplify,
    },
};

/// Where a store lies.
#[derive(Clone, Copy, Default)]
struct Surroundings {
    in_loop: bool,
    /// The outermost loop while whose next trip the store may go on, and the block that holds that loop.
    outlasted: Option<(OpId, BlockId)>,
}

/// Whether the op may tell another program, or another thread, that this one's stores are done.
fn signals(op: &Op) -> bool {
    matches!(op.kind, OpKind::AtomicRmw(_, order) | OpKind::AtomicCas(order) if order.release)
}

fn is_store(op: &Op) -> bool {
    matches!(
        op.kind,
        OpKind::Tiled(Tiled::DescriptorStore | Tiled::DescriptorReduce(_))
    )
}

/// `loops` are those round `block`, from the outermost.
fn survey(
    function: &Function,
    block: BlockId,
    loops: &mut Vec<(OpId, BlockId)>,
    found: &mut FxHashMap<OpId, Surroundings>,
) {
    for &id in &function[block].ops {
        let op = &function[id];
        if is_store(op) {
            // A map that is made again must have no store in flight.
            let keeps_map = |&&(outer, _): &&(OpId, BlockId)| {
                function[outer]
                    .regions
                    .iter()
                    .any(|&region| function.free_values(region).contains(&op.source()))
            };
            let surroundings = Surroundings {
                in_loop: !loops.is_empty(),
                outlasted: loops.iter().find(keeps_map).copied(),
            };
            found.insert(id, surroundings);
        }
        let is_loop = matches!(op.kind, OpKind::For(_) | OpKind::While);
        loops.extend(is_loop.then_some((id, block)));
        for &region in &op.regions {
            survey(function, region, loops, found);
        }
        loops.pop_if(|_| is_loop);
    }
}

pub(crate) fn expand(function: &mut Function, cx: &Context) {
    let ops = function.walk(function.entry());
    if !ops.iter().any(|&op| matches!(function[op].kind, OpKind::Tiled(_))) {
        return;
    }
    let users = function.users();
    let has_signals = ops.iter().any(|&op| signals(&function[op]));
    let mut stores = FxHashMap::default();
    survey(function, function.entry(), &mut Vec::new(), &mut stores);
    // For each loop, the buffers of the stores that outlast its trips.
    let mut outlasting: FxHashMap<OpId, Vec<Value>> = FxHashMap::default();

    rebuild(function, |function, block, id, replacements| {
        let span = function[id].span;
        let mut builder = Builder::new(function, block, span);
        if is_load(&builder.function[id]) {
            let tile = load_now(&mut builder, id);
            let users = &users[builder.function[id].results[0]];
            return builder.read_loaded(id, users, tile, replacements);
        }
        let Some(&Surroundings { in_loop, outlasted }) = stores.get(&id) else {
            builder.function.blocks[block].ops.push(id);
            if let Some(buffers) = outlasting.remove(&id) {
                let is_last = block == builder.function.entry();
                finish_stores(&mut builder, is_last, &buffers);
            }
            return;
        };
        match outlasted.filter(|_| !(has_signals || cx.budget.frugal)) {
            Some((outer, outer_block)) => {
                let buffer = store_buffer(&mut builder.at(outer_block), id);
                finish_stores(&mut builder, false, &[]);
                start_store(&mut builder, id, buffer);
                outlasting.entry(outer).or_default().push(buffer);
            }
            None => {
                let buffer = store_buffer(&mut builder, id);
                start_store(&mut builder, id, buffer);
                finish_stores(&mut builder, !(in_loop || has_signals), &[buffer]);
                if has_signals {
                    // Only one thread has waited, and any may signal.
                    builder.append(OpKind::Barrier, &[]);
                }
            }
        }
    });
    simplify::run(function);
}

/// Loads a tile, and waits for it.
fn load_now(builder: &mut Builder, id: OpId) -> Value {
    let op = builder.function[id].clone();
    let ty = tile_of(builder.function, &op);
    let tile = builder.emit(OpKind::Shared(SharedOp::Alloc), &[], ty);
    inherit(builder.function, op.results[0], tile);
    let barriers = builder.mbarriers("loaded", 1, 1);
    let first = builder.first_position();
    let barrier = builder.slot(barriers, first.slot);
    let always = builder.scalar(Scalar::I1, 1);
    let load = Load {
        original: id,
        source: op.operands.to_vec(),
        tile,
    };
    builder.start_loads(&[load], barrier, always, false);
    builder.append(OpKind::Mbarrier(BarrierOp::Wait), &[barrier, first.parity, tile]);
    builder.free_mbarriers(barriers);
    tile
}

fn store_buffer(builder: &mut Builder, id: OpId) -> Value {
    let store = builder.function[id].descriptor_store();
    let ty = tile_type(builder.function, store.descriptor, store.value);
    builder.emit(OpKind::Shared(SharedOp::Alloc), &[], ty)
}

fn start_store(builder: &mut Builder, id: OpId, buffer: Value) {
    let op = builder.function[id].clone();
    let store = op.descriptor_store();
    let reduce = match op.kind {
        OpKind::Tiled(Tiled::DescriptorReduce(combine)) => Some(combine),
        _ => None,
    };
    builder.append(OpKind::Shared(SharedOp::Store), &[store.value, buffer]);
    builder.append(OpKind::Shared(SharedOp::ProxyFence), &[]);
    let operands = [&[store.descriptor], store.coordinates, &[buffer]].concat();
    builder.append(OpKind::Tma(TmaOp::Store { by_rows: false, reduce }), &operands);
}

/// Waits for every store, and frees `buffers`. If no store follows these, they need only have read their tiles.
fn finish_stores(builder: &mut Builder, are_last: bool, buffers: &[Value]) {
    let wait = TmaOp::StoreWait {
        pending: 0,
        reads_only: are_last,
    };
    builder.append(OpKind::Tma(wait), &[]);
    for &buffer in buffers {
        builder.append(OpKind::Shared(SharedOp::Dealloc), &[buffer]);
    }
}
