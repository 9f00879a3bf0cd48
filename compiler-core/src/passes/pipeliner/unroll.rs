//! Unrolls a small loop that only loads and computes, and makes the loads of several trips at once.
//!
//! Such a loop, as in a reduction over a long row, would otherwise wait out the whole latency of memory on each trip.
//! AMD's code is left as short as it is.

use crate::{
    Diagnostic, RemarkKind, Vendor,
    ir::{BlockId, Builder, Effects, Function, IntOp, Op, OpKind, Value},
    passes::{
        Context,
        rewrite::{Copier, put_first, rebuild, replaced},
        simplify,
        trips::{Trips, fold_comparisons},
    },
};

const MOST_TRIPS_AT_ONCE: i64 = 8;
/// What the loads that are made at once may take. With more, fewer warps would fit on a core.
const MOST_LOADED_REGISTERS: i64 = 64;
/// In ops on one element.
const LARGEST_BODY: i64 = 1200;

pub(crate) fn run(function: &mut Function, cx: &mut Context) {
    let settings = cx.settings;
    let has_loop = |function: &Function| function.ops.values().any(|op| op.as_for().is_some());
    if settings.as_written || settings.is_staged || settings.target.vendor() == Vendor::Amd || !has_loop(function) {
        return;
    }
    let mut changed = false;
    rebuild(function, |function, block, id, replacements| {
        let op = function[id].clone();
        let counted = op.as_for().and_then(|repeat| Trips::of(function, repeat));
        let Some(trips) = counted else {
            return function.blocks[block].ops.push(id);
        };
        fold_comparisons(function, op.for_loop().body, trips);
        changed = true;
        let at_once = trips_at_once(function, &op, trips);
        if at_once < 2 {
            return function.blocks[block].ops.push(id);
        }
        let results = unroll(&mut Builder::new(function, block, op.span), &op, trips, at_once);
        replacements.extend(op.results.iter().copied().zip(results));
        let message = format!("Tilescope's build unrolls this loop, and makes the loads of {at_once} trips at once");
        let remark = Diagnostic::remark("loop-unrolled", RemarkKind::Passed, op.span, message);
        cx.reports.diagnostics.push(remark.field("trips_at_once", at_once));
    });
    if changed {
        simplify::run(function);
    }
}

fn trips_at_once(function: &Function, repeat: &Op, trips: Trips) -> i64 {
    let mut size = 0;
    let mut loaded_bytes = 0;
    for op in function
        .walk(repeat.for_loop().body)
        .into_iter()
        .map(|op| &function[op])
    {
        let types = || op.results.iter().map(|&result| function.ty(result));
        let is_plain = match op.kind {
            OpKind::Yield | OpKind::If => true,
            OpKind::Load(_) => op.kind.effects() == Effects::READS_GLOBAL,
            _ => op.kind.is_pure() && op.regions.is_empty() && op.plan.is_none(),
        };
        if !is_plain || types().any(|ty| ty.is_staged()) {
            return 1;
        }
        for ty in types() {
            let elements = ty.layout().map_or(1, |layout| layout.register_count()) as i64;
            match op.kind {
                OpKind::Load(_) => loaded_bytes += (elements * i64::from(ty.elem.storage().bytes())).max(4),
                OpKind::Elementwise(_) => size += elements,
                _ => {}
            }
        }
    }
    // A loop that asks for stages has been pipelined as it asked.
    let asks_for_stages = matches!(repeat.kind, OpKind::For(settings) if settings.num_stages.is_some());
    if loaded_bytes == 0 || asks_for_stages {
        return 1;
    }
    let most = (4 * MOST_LOADED_REGISTERS / loaded_bytes).min(LARGEST_BODY / size.max(1));
    most.min(MOST_TRIPS_AT_ONCE).min(trips.count)
}

/// Emits a loop of groups of trips, and then the trips that are left over. Returns what they leave.
fn unroll(builder: &mut Builder, original: &Op, trips: Trips, at_once: i64) -> Vec<Value> {
    let repeat = original.for_loop();
    let groups = trips.count / at_once;
    let mut carried = repeat.initial.to_vec();
    let mut done = 0;
    if groups > 1 {
        done = groups * at_once;
        let end = builder.constant_like(trips.counter_on(done) as u64, repeat.lower);
        let step = builder.constant_like((at_once * trips.step) as u64, repeat.lower);
        let types = builder.types(&builder.function[repeat.body].args);
        let (body, args) = builder.region(&types);
        let mut inside = builder.at(body);
        let counters: Vec<Value> = (0..at_once)
            .map(|trip| inside.int_with(IntOp::Add, args[0], (trip * trips.step) as u64))
            .collect();
        let yields = emit_group(&mut inside, repeat.body, &counters, args[1..].to_vec());
        inside.append(OpKind::Yield, &yields);
        let operands = [&[repeat.lower, end, step], repeat.initial].concat();
        carried = builder.emit_all(original.kind.clone(), &operands, &[body], &types[1..]);
        // A mask that only the last trip needs, and a test for the first, are now known in most of the copies.
        let group_trips = Trips {
            step: at_once * trips.step,
            count: groups,
            ..trips
        };
        fold_comparisons(builder.function, body, group_trips);
    }
    let left_over: Vec<Value> = (done..trips.count)
        .map(|trip| builder.constant_like(trips.counter_on(trip) as u64, repeat.lower))
        .collect();
    for counters in left_over.chunks(at_once as usize) {
        carried = emit_group(builder, repeat.body, counters, carried);
    }
    carried
}

/// Emits a copy of `body` for each of `counters`, with the loads of all of them first.
fn emit_group(builder: &mut Builder, body: BlockId, counters: &[Value], mut carried: Vec<Value>) -> Vec<Value> {
    let function = &mut *builder.function;
    let group = function.add_block();
    let end = function.terminator(body);
    for &counter in counters {
        let arguments = std::iter::once(counter).chain(carried);
        let mut copier = Copier {
            values: function[body].args.iter().copied().zip(arguments).collect(),
            ..Copier::default()
        };
        for id in function[body].ops.clone().into_iter().filter(|&id| id != end) {
            copier.op(function, id, group);
        }
        carried = function[end]
            .operands
            .iter()
            .map(|&next| replaced(&copier.values, next))
            .collect();
    }

    let mut ops = std::mem::take(&mut function.blocks[group].ops);
    put_first(function, &mut ops, |op| matches!(op.kind, OpKind::Load(_)));
    function.blocks[builder.block].ops.extend(ops);
    carried
}
