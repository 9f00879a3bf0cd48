//! Splits a loop nest into the consumers' and the producer's, and threads each ring's position through both.

use rustc_hash::FxHashMap;

use super::decide::{Channel, Plan, RunningDot};
use crate::{
    ir::*,
    passes::{
        Context,
        rewrite::{Copier, Replacements, carry, inherit, replace_in, replaced},
        tma::copies::{Load, Position, tile_of},
    },
};

/// From so many consumer warps on, the producer's warpgroup gives them the registers that it does not need.
const WARPS_THAT_NEED_REGISTERS: u32 = 8;
const PRODUCER_REGISTERS: u32 = 24;
/// For a producer that also works out where each tile is.
const NESTED_PRODUCER_REGISTERS: u32 = 40;

/// A channel's buffers.
struct Rings {
    /// For each load.
    tiles: Vec<Value>,
    full: Value,
    empty: Value,
}

/// Replaces the plan's root, which is in `block`.
pub(super) fn apply(function: &mut Function, cx: &Context, block: BlockId, plan: &Plan) {
    let users = function.users();
    let root = function[plan.root].clone();
    let consumers = cx.settings.num_warps;
    let at = function[block]
        .ops
        .iter()
        .position(|&op| op == plan.root)
        .expect("the root is in the block");
    let following = function.blocks[block].ops.split_off(at + 1);
    function.blocks[block].ops.pop();
    let mut builder = Builder::new(function, block, root.span);
    let rings: Vec<Rings> = plan
        .channels
        .iter()
        .map(|channel| allocate(&mut builder, channel, consumers))
        .collect();
    let first = builder.first_position();

    let [consumer, producer] = [(); 2].map(|()| builder.function.add_block());
    // The copy's loops still carry the values that it lacks, until dead code is removed.
    let mut copier = Copier {
        only: Some(&plan.slice),
        ..Copier::default()
    };
    copier.op(builder.function, plan.root, producer);
    builder.at(producer).append(OpKind::Yield, &[]);
    builder.function.blocks[consumer].ops.push(plan.root);
    builder.at(consumer).append(OpKind::Yield, &root.results);

    for (region, role) in [
        (producer, Role::Producer(&copier.copies)),
        (consumer, Role::Consumer(&users)),
    ] {
        let mut weaver = Weaver {
            plan,
            rings: &rings,
            role,
            consumers,
            replacements: Replacements::default(),
        };
        weaver.block(builder.function, region, &mut vec![first; rings.len()]);
    }

    let is_nested = plan.channels.iter().any(|channel| channel.block != root.regions[0]);
    let registers = if is_nested {
        NESTED_PRODUCER_REGISTERS
    } else {
        PRODUCER_REGISTERS
    };
    let partition = Partition {
        warps: 1,
        registers: (consumers >= WARPS_THAT_NEED_REGISTERS).then_some(registers),
    };
    let types = builder.types(&root.results);
    let results = builder.emit_all(
        OpKind::WarpSpecialize([partition].into()),
        &[],
        &[consumer, producer],
        &types,
    );
    for Rings { tiles, full, empty } in rings {
        [full, empty]
            .into_iter()
            .for_each(|barriers| builder.free_mbarriers(barriers));
        for ring in tiles {
            builder.append(OpKind::Shared(SharedOp::Dealloc), &[ring]);
        }
    }

    let after = function.add_block();
    function.blocks[after].ops = following;
    replace_in(function, after, &root.results.iter().copied().zip(results).collect());
    let following = std::mem::take(&mut function.blocks[after].ops);
    function.blocks[block].ops.extend(following);
}

fn allocate(builder: &mut Builder, channel: &Channel, consumers: u32) -> Rings {
    let mut tiles = Vec::new();
    for &load in &channel.loads {
        let load = builder.function[load].clone();
        let tile = tile_of(builder.function, &load);
        let ring = Builder::new(builder.function, builder.block, load.span).ring(&tile, channel.slots);
        inherit(builder.function, load.results[0], ring);
        tiles.push(ring);
    }
    Rings {
        tiles,
        full: builder.mbarriers("full", channel.slots, 1),
        empty: builder.mbarriers("empty", channel.slots, consumers),
    }
}

#[derive(Clone, Copy)]
enum Role<'a> {
    /// With its copy of each of the consumers' ops.
    Producer(&'a FxHashMap<OpId, OpId>),
    Consumer(&'a Users),
}

/// Puts one side's waits, loads and arrivals into its nest.
struct Weaver<'a> {
    plan: &'a Plan,
    rings: &'a [Rings],
    role: Role<'a>,
    consumers: u32,
    replacements: Replacements,
}

impl Weaver<'_> {
    /// This side's own op for one of the plan's.
    fn own(&self, op: OpId) -> OpId {
        match self.role {
            Role::Producer(copies) => copies[&op],
            Role::Consumer(_) => op,
        }
    }

    /// `positions` has each channel's, and is moved on to the end of the block.
    fn block(&mut self, function: &mut Function, block: BlockId, positions: &mut [Position]) {
        let channels = &self.plan.channels;
        for id in std::mem::take(&mut function.blocks[block].ops) {
            let span = function[id].span;
            let mut builder = Builder::new(function, block, span);
            for (number, channel) in channels.iter().enumerate() {
                let position = &mut positions[number];
                match self.role {
                    Role::Producer(_) if channel.loads.last().is_some_and(|&last| self.own(last) == id) => {
                        self.produce(&mut builder, number, position);
                    }
                    Role::Producer(_) => {}
                    Role::Consumer(users) => {
                        if channel.wait_before == id {
                            self.take(&mut builder, users, number, *position);
                        }
                        if channel.release_before == id {
                            self.give_back(&mut builder, number, position);
                        }
                    }
                }
            }
            if channels
                .iter()
                .flat_map(|channel| &channel.loads)
                .any(|&load| self.own(load) == id)
            {
                continue;
            }

            for at in 0..function[id].operands.len() {
                function.ops[id].operands[at] = replaced(&self.replacements, function[id].operands[at]);
            }
            function.blocks[block].ops.push(id);
            for (number, channel) in channels.iter().enumerate() {
                let running = channel.runs_on.filter(|running| running.until == id);
                if let Some(running) = running {
                    let mut builder = Builder::new(function, block, span);
                    self.end_previous_dot(&mut builder, number, running, positions[number]);
                }
            }
            let inner: Vec<OpId> = function[id]
                .regions
                .iter()
                .flat_map(|&region| function.walk(region))
                .collect();
            let within: Vec<usize> = (0..channels.len())
                .filter(|&at| inner.contains(&self.own(channels[at].loads[0])))
                .collect();
            match function[id].kind {
                _ if within.is_empty() => {
                    for region in function[id].regions.clone() {
                        replace_in(function, region, &self.replacements);
                    }
                }
                OpKind::If => self.branch(function, id, &within, positions),
                _ => self.repeat(function, block, id, &within, positions),
            }
        }
    }

    /// Weaves a region, and has it yield the positions of the channels `within` it.
    fn region(&mut self, function: &mut Function, region: BlockId, within: &[usize], mut positions: Vec<Position>) {
        self.block(function, region, &mut positions);
        let end = function.terminator(region);
        function.ops[end]
            .operands
            .extend(within.iter().flat_map(|&at| [positions[at].slot, positions[at].parity]));
    }

    fn branch(&mut self, function: &mut Function, id: OpId, within: &[usize], positions: &mut [Position]) {
        for region in function[id].regions.clone() {
            self.region(function, region, within, positions.to_vec());
        }
        for &at in within {
            let [slot, parity] = [(); 2].map(|()| function.add_result(id, Type::scalar(Scalar::I32)));
            positions[at] = Position { slot, parity };
        }
    }

    fn repeat(
        &mut self,
        function: &mut Function,
        block: BlockId,
        id: OpId,
        within: &[usize],
        positions: &mut [Position],
    ) {
        let mut inside = positions.to_vec();
        for &at in within {
            (inside[at].slot, positions[at].slot) = carry(function, id, positions[at].slot);
            (inside[at].parity, positions[at].parity) = carry(function, id, positions[at].parity);
        }
        let body = function[id].regions[0];
        let running = within.iter().find_map(|&at| {
            let channel = &self.plan.channels[at];
            let running = channel.runs_on.filter(|_| channel.block == body)?;
            Some((at, function[id].results[running.carried]))
        });
        self.region(function, body, within, inside);

        if let Some((number, accumulator)) = running {
            let ForOp {
                lower, upper, unsigned, ..
            } = function[id].for_loop();
            let span = function[id].span;
            let mut builder = Builder::new(function, block, span);
            self.wait_for_dots(&mut builder, 0, &[accumulator], &self.rings[number].tiles);
            let has_run = builder.compare(
                if unsigned { IntPredicate::Ult } else { IntPredicate::Slt },
                lower,
                upper,
            );
            self.release_previous(&mut builder, number, positions[number], has_run);
        }
    }

    fn produce(&self, builder: &mut Builder, number: usize, position: &mut Position) {
        let channel = &self.plan.channels[number];
        let rings = &self.rings[number];
        // The first time round, this waits for the phase before a new barrier's first, which counts as over.
        let last_round = Position {
            parity: builder.int_with(IntOp::Xor, position.parity, 1),
            ..*position
        };
        builder.wait_at(rings.empty, last_round);
        let load = |(&load, &ring): (&OpId, &Value)| Load {
            original: load,
            source: builder.function[self.own(load)].operands.to_vec(),
            tile: builder.slot(ring, position.slot),
        };
        let loads: Vec<Load> = channel.loads.iter().zip(&rings.tiles).map(load).collect();
        let full = builder.slot(rings.full, position.slot);
        let always = builder.scalar(Scalar::I1, 1);
        builder.start_loads(&loads, full, always, true);
        *position = builder.next_position(*position, channel.slots);
    }

    fn take(&mut self, builder: &mut Builder, users: &Users, number: usize, position: Position) {
        let rings = &self.rings[number];
        builder.wait_at(rings.full, position);
        for (&load, &ring) in self.plan.channels[number].loads.iter().zip(&rings.tiles) {
            let tile = builder.slot(ring, position.slot);
            let users = &users[builder.function[load].results[0]];
            builder.read_loaded(load, users, tile, &mut self.replacements);
        }
    }

    fn give_back(&mut self, builder: &mut Builder, number: usize, position: &mut Position) {
        let channel = &self.plan.channels[number];
        if channel.runs_on.is_none() {
            let empty = builder.slot(self.rings[number].empty, position.slot);
            builder.append(self.arrival(), &[empty]);
        }
        *position = builder.next_position(*position, channel.slots);
    }

    /// Just after `running.until` has started: waits for the dot of the trip before, and gives back its slot.
    fn end_previous_dot(&mut self, builder: &mut Builder, number: usize, running: RunningDot, position: Position) {
        let channel = &self.plan.channels[number];
        for id in [running.dot, running.until] {
            let OpKind::Dot(dot) = &mut builder.function.ops[id].kind else {
                unreachable!("only a plain dot runs on")
            };
            dot.form = DotForm::WarpGroupAsync;
        }
        let started = builder.function[running.until].dot();
        let mut tiles = started.factors().to_vec();
        tiles.retain(|&factor| builder.function.ty(factor).is_memdesc());
        let body_args = builder.function[channel.block].args.clone();
        if running.until == running.dot {
            self.wait_for_dots(builder, 1, &[started.result], &tiles);
        } else {
            let carried = body_args[1 + running.carried];
            self.wait_for_dots(builder, 0, &[started.result, carried], &tiles);
        }
        let first_count = builder.function[channel.parent].for_loop().lower;
        let is_later_trip = builder.compare(IntPredicate::Ne, body_args[0], first_count);
        self.release_previous(builder, number, position, is_later_trip);
    }

    fn arrival(&self) -> OpKind {
        OpKind::Mbarrier(BarrierOp::Arrive { count: self.consumers })
    }

    /// From here on, the accumulators are the wait's results.
    fn wait_for_dots(&mut self, builder: &mut Builder, pending: u32, accumulators: &[Value], tiles: &[Value]) {
        let operands = [accumulators, tiles].concat();
        let types = builder.types(&operands);
        let results = builder.emit_all(OpKind::Shared(SharedOp::DotWait { pending }), &operands, &[], &types);
        self.replacements.extend(accumulators.iter().copied().zip(results));
    }

    /// Gives back the slot before `position`.
    fn release_previous(&self, builder: &mut Builder, number: usize, position: Position, predicate: Value) {
        let is_first = builder.compare_with(IntPredicate::Eq, position.slot, 0);
        let slots = builder.scalar(Scalar::I32, self.plan.channels[number].slots.into());
        let unwrapped = builder.select(is_first, slots, position.slot);
        let previous = builder.int_with(IntOp::Sub, unwrapped, 1);
        let empty = builder.slot(self.rings[number].empty, previous);
        builder.append(self.arrival(), &[empty, predicate]);
    }
}
