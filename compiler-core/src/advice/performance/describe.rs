//! Turns a kernel and a launch into the counts that timing goes by.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::{
    costs::Costs,
    demand,
    kernel::Kernel,
    pressure, runs,
    traffic::Traffic,
    values::Values,
    work::{Action, Cost, Direction, Machine, Route, Step, Stretch, Transfer, Work},
};
use crate::{
    Card, Span, Target, Workload,
    ir::{BlockId, Def, Function, OpId, OpKind, SharedOp, Value},
};

/// An op keeps at most this many of the steps that it waits for: the latest.
const MOST_INPUTS: usize = 8;

/// A block, and the group of warps that runs it.
#[derive(Clone, Copy)]
struct Placed {
    block: BlockId,
    partition: usize,
    warps: u32,
    /// For a loop's body, the block that has the loop.
    outside: Option<BlockId>,
}

/// Also gives what had to be assumed.
pub(super) fn describe(kernel: &Kernel, card: Card, workload: &Workload) -> (Work, Vec<(Span, String)>) {
    let function = &kernel.function;
    let programs = workload
        .grid
        .iter()
        .fold(1, |count: u64, &size| count.saturating_mul(size.into()));
    let blocks = blocks(function, kernel.warps);
    let partition_warps: BTreeMap<usize, u32> = blocks.iter().map(|placed| (placed.partition, placed.warps)).collect();
    let warps: u32 = partition_warps.values().sum();
    let machine = machine(card, warps, kernel.max_registers);

    let mut values = Values::new(function, workload);
    let mut runs = runs::count(function, &mut values, workload.grid, programs);
    let mut assumptions = std::mem::take(&mut runs.assumptions);
    let mut traffic = Traffic {
        kernel,
        workload,
        machine: &machine,
        runs: &runs,
        programs,
        values: &mut values,
        assumptions: &mut assumptions,
    };
    let transfers = traffic.transfers(&Vec::from_iter(blocks.iter().map(|placed| placed.block)));
    if values.is_spent() {
        assumptions.insert(
            function.span,
            "the kernel has too much index arithmetic to follow, so some of it is guessed".into(),
        );
    }

    let demands = demand::demands(kernel);
    let pressures = pressure::pressures(kernel, &demands);
    let costs = Costs {
        function,
        demands: &demands,
        users: &function.users(),
        card,
    };
    let stretch = |placed: &Placed| {
        let steps = steps(kernel, placed, &costs, &transfers);
        let mut pressure = pressures[placed.block];
        if placed.outside.is_some() {
            pressure.addresses = steps
                .iter()
                .filter_map(Step::transfer)
                .map(|transfer| transfer.instructions)
                .sum();
        }
        Stretch {
            steps,
            runs: runs.mean[placed.block],
            longest_runs: runs.longest[placed.block],
            entries: placed
                .outside
                .map(|outside| runs.mean[outside].min(runs.mean[placed.block])),
            partition: placed.partition,
            warps: placed.warps.into(),
            pressure,
        }
    };
    let build = &kernel.build;
    let work = Work {
        programs: programs as f64,
        warps: warps.into(),
        most_resident: most_resident(kernel, card.target(), warps).into(),
        is_specialised: partition_warps.len() > 1 || build.loops.iter().any(|each| each.is_specialised),
        recorded_registers: build
            .registers
            .map(|count| [count, build.spill_bytes.unwrap_or(0) / 4].map(f64::from)),
        stretches: blocks.iter().map(stretch).collect(),
        machine,
    };
    (work, assumptions.into_iter().collect())
}

fn machine(card: Card, warps: u32, max_registers: Option<u32>) -> Machine {
    let sheet = card.sheet();
    let target = card.target();
    let gpu = target.gpu();
    Machine {
        cores: sheet.cores.into(),
        cycles_per_microsecond: 1000.0 * sheet.clock_ghz,
        memory_bytes_per_cycle: sheet.memory_gb_per_s / sheet.clock_ghz,
        cache_bytes: f64::from(sheet.cache_mib << 20),
        warp_size: gpu.warp_size.into(),
        warps_per_core: gpu.warps_per_core.into(),
        schedulers: gpu.registers.schedulers.into(),
        f32_rate: gpu.f32_rate.into(),
        f64_rate: gpu.f64_rate.into(),
        register_depth: gpu.registers.depth.into(),
        register_granule: gpu.registers.granule.into(),
        register_limit: target
            .register_limit(warps)
            .min(max_registers.unwrap_or(u32::MAX))
            .into(),
        has_faster_unit: matches!(target, Target::Sm90 | Target::Sm100),
    }
}

fn most_resident(kernel: &Kernel, target: Target, warps: u32) -> u32 {
    const TENSOR_MEMORY_COLUMNS: u32 = 512;
    let gpu = target.gpu();
    let shared_bytes = (kernel.build.shared_bytes + gpu.shared_reserved).next_multiple_of(gpu.shared_granule);
    let limits = [
        gpu.programs_per_core,
        gpu.warps_per_core / warps,
        gpu.shared_per_core / shared_bytes.max(1),
        TENSOR_MEMORY_COLUMNS / kernel.build.tensor_memory_columns.max(1),
    ];
    limits.into_iter().fold(u32::MAX, u32::min).max(1)
}

/// The kernel's blocks, but for those of combiners.
fn blocks(function: &Function, warps: u32) -> Vec<Placed> {
    let mut found = vec![Placed {
        block: function.entry(),
        partition: 0,
        warps,
        outside: None,
    }];
    let mut next = 0;
    while let Some(&outer) = found.get(next) {
        next += 1;
        let ops = function[outer.block].ops.iter().map(|&op| &function[op]);
        for op in ops.filter(|op| op.kind.is_control_flow()) {
            let outside = matches!(op.kind, OpKind::For(_) | OpKind::While).then_some(outer.block);
            found.extend(op.own_regions().iter().map(|&block| Placed {
                block,
                outside,
                ..outer
            }));
            found.extend(op.partitions().enumerate().map(|(at, (partition, block))| Placed {
                block,
                partition: at + 1,
                warps: partition.warps,
                outside: None,
            }));
        }
    }
    found
}

fn steps(kernel: &Kernel, placed: &Placed, costs: &Costs, transfers: &FxHashMap<OpId, Transfer>) -> Vec<Step> {
    let function = &kernel.function;
    let block = &function[placed.block];
    let mut steps = Vec::new();
    let mut positions: FxHashMap<OpId, usize> = FxHashMap::default();
    for &op in &block.ops {
        if let Some(step) = step(kernel, op, placed.warps, costs, transfers) {
            positions.insert(op, steps.len());
            steps.push(step);
        }
    }

    // An op that costs nothing passes on what it waits for. The second pass links each trip to the one before.
    let mut makers: SecondaryMap<Value, Vec<usize>> = SecondaryMap::new();
    for _ in 0..if placed.outside.is_some() { 2 } else { 1 } {
        for id in &block.ops {
            let op = &function[*id];
            let mut inputs: Vec<usize> = op
                .operands
                .iter()
                .flat_map(|&operand| &makers[operand])
                .copied()
                .collect();
            inputs.sort_unstable_by(|a, b| b.cmp(a));
            inputs.dedup();
            inputs.truncate(MOST_INPUTS);
            if let Some(&position) = positions.get(id) {
                steps[position].inputs = std::mem::replace(&mut inputs, vec![position]);
            }
            let filled = (op.kind == OpKind::Shared(SharedOp::Store)).then(|| op.local_store().tile);
            op.results
                .iter()
                .copied()
                .chain(filled)
                .for_each(|result| makers[result].clone_from(&inputs));
        }
        let yielded = &function[function.terminator(placed.block)].operands;
        for (&argument, &next) in block.args.iter().rev().zip(yielded.iter().rev()) {
            makers[argument] = makers[next].clone();
        }
    }
    steps
}

/// Nothing for an op that costs nothing.
fn step(kernel: &Kernel, id: OpId, warps: u32, costs: &Costs, transfers: &FxHashMap<OpId, Transfer>) -> Option<Step> {
    let function = &kernel.function;
    let op = &function[id];
    let is_copied = |value: Value| match function.values[value].def {
        Def::Result(maker, _) => kernel
            .accesses
            .get(&maker)
            .is_some_and(|method| method.route != Route::Registers),
        Def::Argument(..) => false,
    };
    let (cost, action) = if let Some(&transfer) = transfers.get(&id) {
        (transfer_cost(&transfer, warps), Action::Transfer(transfer))
    } else if let Some(&unit) = kernel.units.get(&id) {
        let (cost, cycles) = costs.dot(op, unit, warps.into());
        (cost, Action::Dot { unit, cycles })
    } else if op.kind.is_control_flow() {
        (Cost::default(), Action::Control)
    } else if op.kind == OpKind::Shared(SharedOp::Store) && is_copied(op.local_store().value) {
        return None;
    } else {
        let cost = costs.of(op);
        if cost.instructions + cost.index_instructions == 0.0 {
            return None;
        }
        let is_exchange = cost.barriers > 0.0 && !matches!(op.kind, OpKind::Shared(_));
        (cost, if is_exchange { Action::Exchange } else { Action::Compute })
    };
    Some(Step {
        span: op.span,
        inputs: Vec::new(),
        cost,
        action,
    })
}

fn transfer_cost(transfer: &Transfer, warps: u32) -> Cost {
    const BANK_ROW_BYTES: f64 = 128.0;
    let is_staged = transfer.route != Route::Registers;
    let staged_bytes = if is_staged { transfer.cache_bytes } else { 0.0 };
    Cost {
        instructions: transfer.instructions.max(1.0),
        shared_passes: staged_bytes / BANK_ROW_BYTES / f64::from(warps),
        barriers: f64::from(is_staged && transfer.direction == Direction::Load),
        ..Cost::default()
    }
}
