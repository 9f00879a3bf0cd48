//! Which of a loop's loads can start early, and how.

use rustc_hash::FxHashSet;

use super::room::Footprint;
use crate::{
    Span, Target, Vendor,
    ir::{BlockId, Def, Elem, Function, Op, OpId, OpKind, SharedOp, Users, Value},
    layout::DirectLoad,
    passes::{
        Context,
        direct_loads::{self, Refusal},
        last_dot,
        tma::copies::{fits_ring, is_load, restores},
    },
    target::Feature,
};

/// A load that no dot waits for is fetched early only if it takes no more registers than this.
const SMALL_LOAD_REGISTERS: u32 = 8;

/// Why a loop, or one load in it, is not pipelined.
#[derive(Clone, Copy)]
pub(super) enum Obstacle {
    NotCounted,
    OneStage,
    InnerLoop(Span),
    NoDot,
    Synchronises(Span),
    NoLoads,
    /// The address or the mask needs the result of this op.
    Indirect(Span),
    /// This op may write what the load reads.
    Overwritten(Span),
    Volatile,
    SmallTile,
    Registers(u32),
}

/// Why a load goes through registers.
#[derive(Clone, Copy)]
pub(super) enum NoCopy {
    Target,
    NotStaged,
    Fill,
    Narrow(u32),
    Rearranged,
    Direct(Refusal),
}

#[derive(Clone, Copy)]
pub(super) enum Method {
    /// Into a ring of buffers, by TMA if it goes through a descriptor. If the load goes straight into a dot's tile, this is the allocation that the ring replaces.
    Copy(Option<OpId>),
    Registers(NoCopy),
    Late(Obstacle),
}

/// What computing some values for another trip takes.
#[derive(Clone, Default)]
pub(super) struct Slice {
    pub ops: FxHashSet<OpId>,
    /// Positions among the carried values.
    pub carried: FxHashSet<usize>,
}

pub(super) struct Load {
    pub op: OpId,
    pub method: Method,
    pub slice: Slice,
    /// Whether anything but the allocation that a copy replaces uses it.
    pub is_read_back: bool,
}

impl Load {
    pub(super) fn is_copied(&self) -> bool {
        matches!(self.method, Method::Copy(_))
    }

    /// Whether its ring takes the place of `buffer`.
    pub(super) fn replaces(&self, function: &Function, buffer: Value) -> bool {
        matches!(self.method, Method::Copy(Some(alloc)) if function[alloc].results[0] == buffer)
    }
}

/// What a loop's wgmmas run beside, other than the issue of its copies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Overlap {
    None,
    /// They only accumulate, and go on running into the next trip.
    All,
    /// This one, the second of two, is put off until the next trip has started its first.
    Delayed(OpId),
}

pub(super) struct Pipeline {
    pub stages: u32,
    pub loads: Vec<Load>,
    pub overlap: Overlap,
}

impl Pipeline {
    /// Whether copies go into the slot that a running dot reads, and so wait for it at a second barrier.
    pub(super) fn refills_running_slot(&self) -> bool {
        self.overlap == Overlap::All && self.stages < 4
    }

    /// Whether a trip starts its copies at its end, where their addresses hold up nothing that this trip waits for.
    /// They must then still have a whole trip in which to arrive. TMA's have no addresses to work out.
    pub(super) fn copies_last(&self, function: &Function, target: Target) -> bool {
        self.overlap == Overlap::None
            && self.stages > 2
            && !self.uses_tma(function)
            && target.vendor() == Vendor::Nvidia
    }

    pub(super) fn uses_tma(&self, function: &Function) -> bool {
        self.copies().any(|load| is_load(&function[load.op]))
    }

    /// How many trips ahead copies are made.
    pub(super) fn distance(&self) -> u32 {
        self.stages
            - if self.overlap == Overlap::None || self.refills_running_slot() {
                1
            } else {
                2
            }
    }

    pub(super) fn copies(&self) -> impl Iterator<Item = &Load> {
        self.loads.iter().filter(|load| load.is_copied())
    }

    pub(super) fn prefetches(&self) -> impl Iterator<Item = &Load> {
        self.loads
            .iter()
            .filter(|load| matches!(load.method, Method::Registers(_)))
    }
}

/// `stages` are for a loop that does not ask for its own.
pub(super) fn decide(
    function: &Function,
    cx: &Context,
    users: &Users,
    id: OpId,
    stages: u32,
) -> Result<Pipeline, Obstacle> {
    let OpKind::For(settings) = function[id].kind else {
        return Err(Obstacle::NotCounted);
    };
    let block = function[id].regions[0];
    let all = function.walk(block);
    let find = |wanted: fn(&OpKind) -> bool| {
        all.iter()
            .map(|&op| &function[op])
            .find(|op| wanted(&op.kind))
            .map(|op| op.span)
    };
    if let Some(inner) = find(|kind| matches!(kind, OpKind::For(_) | OpKind::While)) {
        return Err(Obstacle::InnerLoop(inner));
    }
    if settings.num_stages.is_none() && all.iter().all(|&op| function[op].plan.is_none()) {
        return Err(Obstacle::NoDot);
    }
    if let Some(sync) = find(|kind| matches!(kind, OpKind::Barrier | OpKind::AtomicCas(_))) {
        return Err(Obstacle::Synchronises(sync));
    }
    let stages = settings.num_stages.unwrap_or(stages).min(cx.budget.most_stages);
    if stages < 2 {
        return Err(Obstacle::OneStage);
    }
    let body = Body {
        function,
        cx,
        users,
        block,
        top: function[block].ops.iter().copied().collect(),
        all,
    };
    let loads = body.loads(settings.num_stages.is_some(), stages);
    match loads.first().map(|load| load.method) {
        None => Err(Obstacle::NoLoads),
        Some(Method::Late(obstacle)) if loads.iter().all(|load| matches!(load.method, Method::Late(_))) => {
            Err(obstacle)
        }
        _ => Ok(Pipeline {
            stages,
            overlap: body.overlap(id, &loads, stages),
            loads,
        }),
    }
}

/// The buffer that a tile is a view of.
pub(super) fn buffer_of(function: &Function, mut tile: Value) -> Value {
    while let Some(view) = function
        .defining_op(tile)
        .filter(|op| op.kind != OpKind::Shared(SharedOp::Alloc))
    {
        tile = view.operands[0];
    }
    tile
}

pub(super) fn is_ring(function: &Function, loads: &[Load], buffer: Value) -> bool {
    loads.iter().any(|load| load.replaces(function, buffer))
}

struct Body<'a> {
    function: &'a Function,
    cx: &'a Context<'a>,
    users: &'a Users,
    block: BlockId,
    /// The ops of the body itself, and then those of its regions too.
    top: FxHashSet<OpId>,
    all: Vec<OpId>,
}

impl Body<'_> {
    /// The values that the dots among `ops` wait for.
    fn awaited(&self, ops: &[OpId]) -> FxHashSet<Value> {
        let mut awaited = FxHashSet::default();
        for op in ops.iter().rev().map(|&op| &self.function[op]) {
            if op.plan.is_some()
                || op.kind == OpKind::Shared(SharedOp::Alloc)
                || op.results.iter().any(|result| awaited.contains(result))
            {
                awaited.extend(&op.operands);
            }
        }
        awaited
    }

    fn loads(&self, every_load_counts: bool, stages: u32) -> Vec<Load> {
        let function = self.function;
        let first_dot = self.all.iter().position(|&op| function[op].plan.is_some());
        let awaited = self.awaited(&self.all);
        let before_first_dot = self.awaited(&self.all[..first_dot.map_or(0, |at| at + 1)]);
        let limit = self.cx.settings.register_limit();
        let mut spare = if self.cx.settings.target.vendor() == Vendor::Amd {
            limit / 2
        } else {
            limit / 4
        };
        let mut loads = Vec::new();
        let lookups = self.lookups(&awaited);
        for &id in function[self.block].ops.iter().filter(|id| !lookups.contains(id)) {
            if is_load(&function[id]) {
                loads.push(self.tma_load(id));
            }
            let (op, OpKind::Load(_)) = (&function[id], &function[id].kind) else {
                continue;
            };
            let ty = function.ty(op.results[0]);
            let Some(layout) = ty.layout() else { continue };
            let words = function[id].access().vector(layout.register_mask()).len();
            let registers =
                (layout.register_count() as u32 >> words) * (ty.elem.storage().bytes() << words).div_ceil(4);
            if !(every_load_counts || awaited.contains(&op.results[0]) || registers <= SMALL_LOAD_REGISTERS) {
                continue;
            }
            // Packed weights, say. With two stages a ring would fetch no further ahead than registers do.
            let may_read_back = stages > 2 && before_first_dot.contains(&op.results[0]);
            let (method, slice) = match (self.slice_of_load(id), self.copy(id, may_read_back, stages)) {
                (Err(obstacle), _) => (Method::Late(obstacle), Slice::default()),
                (Ok(slice), Ok(copy)) => (copy, slice),
                (Ok(slice), Err(_)) if registers > spare => (Method::Late(Obstacle::Registers(registers)), slice),
                (Ok(slice), Err(reason)) => {
                    spare -= registers;
                    (Method::Registers(reason), slice)
                }
            };
            let is_read_back = matches!(method, Method::Copy(None)) || self.users[op.results[0]].len() > 1;
            loads.push(Load {
                op: id,
                method,
                slice,
                is_read_back,
            });
        }
        // AMD's scalar loads take no mask, which an early load needs for the trip after the last.
        let is_pipelined = loads.iter().any(|load| !matches!(load.method, Method::Late(_)));
        if is_pipelined && self.cx.settings.target.vendor() == Vendor::Nvidia {
            let others = function[self.block].ops.iter().filter(|id| !lookups.contains(id));
            loads.extend(others.filter_map(|&id| self.scalar_load(id)));
        }
        loads
    }

    /// A scalar, such as a block's scale, would otherwise make each trip wait out the whole latency of memory.
    fn scalar_load(&self, id: OpId) -> Option<Load> {
        let op = &self.function[id];
        if !matches!(op.kind, OpKind::Load(_)) || !self.function.ty(op.results[0]).shape.is_empty() {
            return None;
        }
        Some(Load {
            op: id,
            method: Method::Registers(NoCopy::NotStaged),
            slice: self.slice_of_load(id).ok()?,
            is_read_back: false,
        })
    }

    fn tma_load(&self, id: OpId) -> Load {
        let function = self.function;
        let users = &self.users[function[id].results[0]];
        let is_alloc = |op: &OpId| restores(function, &function[id], &function[*op]) && self.top.contains(op);
        let alloc = users.iter().copied().find(is_alloc);
        let (method, slice) = match self.slice_of_load(id) {
            Ok(slice) if fits_ring(function, &function[id]) => (Method::Copy(alloc), slice),
            Ok(_) => (Method::Late(Obstacle::SmallTile), Slice::default()),
            Err(obstacle) => (Method::Late(obstacle), Slice::default()),
        };
        Load {
            op: id,
            method,
            slice,
            is_read_back: alloc.is_none() || users.len() > 1,
        }
    }

    /// The ops that give the addresses of the loads that dots wait for. Loads among them, such as that of a page
    /// table, run as part of those and have no schedule of their own.
    fn lookups(&self, awaited: &FxHashSet<Value>) -> FxHashSet<OpId> {
        let is_awaited_load = |id: &&OpId| {
            let op = &self.function[**id];
            is_load(op) || (matches!(op.kind, OpKind::Load(_)) && awaited.contains(&op.results[0]))
        };
        let loads = self.function[self.block].ops.iter().filter(is_awaited_load);
        loads
            .filter_map(|&id| self.slice_of_load(id).ok())
            .flat_map(|slice| slice.ops)
            .collect()
    }

    /// Whether a load gives the same values when it runs some trips early.
    fn can_run_early(&self, id: OpId) -> Result<(), Obstacle> {
        let function = self.function;
        if matches!(function[id].kind, OpKind::Load(hints) if hints.volatile) {
            return Err(Obstacle::Volatile);
        }
        // A descriptor has a tensor map only if nothing overwrites what it loads.
        if is_load(&function[id]) {
            return Ok(());
        }
        let overwrites = |op: &&OpId| {
            let writes = !matches!(function[**op].kind, OpKind::Load(_));
            writes
                && function[**op]
                    .access
                    .as_ref()
                    .is_some_and(|access| access.roots & function[id].access().roots != 0)
        };
        self.all
            .iter()
            .find(overwrites)
            .map_or(Ok(()), |&writer| Err(Obstacle::Overwritten(function[writer].span)))
    }

    fn slice_of_load(&self, id: OpId) -> Result<Slice, Obstacle> {
        let function = self.function;
        self.can_run_early(id)?;
        let mut slice = Slice::default();
        let mut pending = function[id].operands.to_vec();
        while let Some(value) = pending.pop() {
            match function.values[value].def {
                Def::Argument(block, at) if block == self.block && at > 0 && slice.carried.insert(at - 1) => {
                    pending.push(function[function.terminator(block)].operands[at - 1]);
                }
                Def::Result(source, _) if self.top.contains(&source) && slice.ops.insert(source) => {
                    let op = &function[source];
                    if matches!(op.kind, OpKind::Load(_)) && source != id {
                        self.can_run_early(source).map_err(|_| Obstacle::Indirect(op.span))?;
                    } else if !op.kind.is_pure() || !op.regions.is_empty() || op.plan.is_some() {
                        return Err(Obstacle::Indirect(op.span));
                    }
                    pending.extend(&op.operands);
                }
                _ => {}
            }
        }
        Ok(slice)
    }

    fn copy(&self, id: OpId, may_read_back: bool, stages: u32) -> Result<Method, NoCopy> {
        let function = self.function;
        let load = &self.function[id];
        let is_alloc = |op: &OpId| function[*op].kind == OpKind::Shared(SharedOp::Alloc) && self.top.contains(op);
        let alloc = self.users[load.results[0]].iter().copied().find(is_alloc);
        if self.cx.settings.target.vendor() == Vendor::Amd {
            return self.direct_load(load, alloc.ok_or(NoCopy::NotStaged)?, stages);
        }
        if !self.cx.settings.target.has(Feature::AsyncCopy) {
            return Err(NoCopy::Target);
        }
        let is_number = matches!(function.ty(load.results[0]).elem, Elem::Scalar(scalar) if scalar.bits() >= 8);
        let layout = function
            .ty(load.results[0])
            .layout()
            .filter(|_| alloc.is_some() || (may_read_back && is_number));
        let layout = layout.ok_or(NoCopy::NotStaged)?;
        let shared = alloc.and_then(|alloc| function.ty(function[alloc].results[0]).shared_layout());
        let access = function[id].access();
        let vector = access.vector(layout.register_mask());
        let bytes = access.element_bytes << vector.len();
        if load
            .memory()
            .other
            .is_some_and(|other| function.constant(other) != Some(0))
        {
            Err(NoCopy::Fill)
        } else if bytes < 4 {
            Err(NoCopy::Narrow(bytes))
        } else if shared.is_some_and(|shared| !shared.is_contiguous(vector)) {
            Err(NoCopy::Rearranged)
        } else {
            Ok(Method::Copy(alloc))
        }
    }

    fn direct_load(&self, load: &Op, alloc: OpId, stages: u32) -> Result<Method, NoCopy> {
        let function = self.function;
        let vector = direct_loads::vector(function, self.cx, load, stages).map_err(NoCopy::Direct)?;
        let layouts = function
            .ty(function[alloc].results[0])
            .shared_layout()
            .zip(function.ty(load.results[0]).layout());
        let target = self.cx.settings.target;
        layouts
            .and_then(|(shared, layout)| DirectLoad::of(shared, layout, vector, load.access().element_bytes, target))
            .map(|_| Method::Copy(Some(alloc)))
            .ok_or(NoCopy::Direct(Refusal::Layout))
    }

    fn overlap(&self, id: OpId, loads: &[Load], stages: u32) -> Overlap {
        if self.dots_only_accumulate(loads) {
            return Overlap::All;
        }
        self.dot_to_delay(id, loads, stages)
            .map_or(Overlap::None, Overlap::Delayed)
    }

    fn dot_to_delay(&self, id: OpId, loads: &[Load], stages: u32) -> Option<OpId> {
        let function = self.function;
        // Such a dot keeps its slot for one more trip.
        let [_, last] = last_dot::that_can_run_on(function, self.users, self.block).filter(|_| stages > 2)?;
        let dot = function[last].dot();
        // Its A is held for longer too, which must not cost a core its second program.
        let footprint = Footprint::of(function, id, loads);
        let costs_a_program = footprint.programs(self.cx, stages) > 1
            && footprint.has_registers_for(self.cx, 2, 0)
            && !footprint.has_registers_for(self.cx, 2, function.ty(dot.a).registers());
        // With more, as in attention's backward pass, those between would each wait for it.
        let is_second = self.all.iter().filter(|&&op| function[op].plan.is_some()).count() == 2;
        let is_plain = matches!(function[last].kind, OpKind::Dot(_)) && dot.use_accumulator.is_none();
        (is_second && is_plain && is_ring(function, loads, buffer_of(function, dot.b)) && !costs_a_program)
            .then_some(last)
    }

    /// Whether every dot is a wgmma that only accumulates, from tiles that nothing overwrites in the next trip.
    fn dots_only_accumulate(&self, loads: &[Load]) -> bool {
        let function = self.function;
        let end = function.terminator(self.block);

        let is_steady = |&operand: &Value| {
            let buffer = buffer_of(function, operand);
            let is_outside = matches!(function.values[buffer].def, Def::Result(op, _) if !self.top.contains(&op));
            function.ty(operand).shared_layout().is_some() && (is_ring(function, loads, buffer) || is_outside)
        };
        let overlaps = |id: OpId| {
            let op = &function[id];
            let Def::Argument(block, at) = function.values[op.dot().accumulator].def else {
                return false;
            };
            let only_accumulates = block == self.block
                && self.users[op.dot().accumulator].len() == 1
                && self.users[op.results[0]][..] == [end]
                && function[end].operands[at - 1] == op.results[0];
            only_accumulates && op.dot().factors().iter().all(is_steady)
        };
        let mut dots = self
            .all
            .iter()
            .filter_map(|&id| Some((id, function[id].plan.clone()?)))
            .peekable();
        let has_ring = loads.iter().any(Load::is_copied);
        has_ring && dots.peek().is_some() && dots.all(|(id, plan)| plan.issue().is_async && overlaps(id))
    }
}
