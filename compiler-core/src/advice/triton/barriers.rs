//! Which warps make each access to global memory in Triton's build, and where barriers come between the accesses.
//!
//! Triton adds no barrier for global memory. Those that it adds for shared memory order global accesses too.

use cranelift_entity::EntitySet;

use super::{Config, Release, allocate, skeleton};
use crate::{
    ir::{BlockId, Function, Op, OpId, OpKind, SharedOp},
    layout::Bases,
};

/// Each op is named by the kernel's op that it stands for.
#[derive(Clone, PartialEq)]
enum Step {
    /// With the index bit that each bit of the warp's number selects. A scalar has none.
    Access(OpId, Option<Bases>),
    Barrier,
    Enter(OpId),
    Leave(OpId),
}

pub(crate) struct Barriers(Vec<Step>);

impl Barriers {
    /// For an inlined kernel. Nothing if it is past the model's limits.
    pub(crate) fn of(kernel: &Function, config: &Config, as_written: bool) -> Option<Self> {
        if as_written {
            return Self::of_laid_out(kernel, config, &|op| op, &EntitySet::new());
        }
        // One of our own later stages is no input of Triton's.
        if kernel.is_staged() {
            return None;
        }
        let skeleton = skeleton(kernel, config)?;
        let accesses = skeleton.accesses.iter().zip(&skeleton.build.accesses);
        let mut copied = EntitySet::new();
        copied.extend(accesses.filter(|(_, it)| it.is_direct).map(|(&op, _)| op));
        let origin = |op: OpId| skeleton.origins[op].unwrap_or(op);
        Self::of_laid_out(&skeleton.function, config, &origin, &copied)
    }

    fn of_laid_out(
        function: &Function,
        config: &Config,
        origin: &dyn Fn(OpId) -> OpId,
        copied: &EntitySet<OpId>,
    ) -> Option<Self> {
        let allocation = allocate(function, config.target, Release::V3_9)?;
        let mut exchanges = EntitySet::new();
        let owners = allocation.buffers.iter().filter_map(|buffer| buffer.op);
        exchanges.extend(owners.filter(|&op| !function[op].kind.is_allocation()));
        let mut lister = Lister {
            function,
            origin,
            copied,
            exchanges,
            steps: Vec::new(),
        };
        lister.block(function.entry());
        Some(Self(lister.steps))
    }

    fn find(&self, access: OpId) -> Option<(usize, Option<&Bases>)> {
        self.0.iter().enumerate().find_map(|(position, step)| match step {
            Step::Access(op, warps) if *op == access => Some((position, warps.as_ref())),
            _ => None,
        })
    }

    /// Whether one warp, and the same one, has each element in both accesses. Only one copy of an element is stored,
    /// but every copy is loaded.
    pub(crate) fn have_same_warps(&self, store: OpId, later: OpId, later_loads: bool) -> Option<bool> {
        let (_, storing) = self.find(store)?;
        let (_, warps) = self.find(later)?;
        let has_copies = warps.is_none_or(|warps| warps.contains(&0));
        Some(storing == warps && !(later_loads && has_copies))
    }

    /// Whether a barrier comes after `earlier` and before `later`, which is on the next trip if a loop is given.
    pub(crate) fn come_between(&self, earlier: OpId, later: OpId, next_trip_of: Option<OpId>) -> Option<bool> {
        let (from, _) = self.find(earlier)?;
        let (to, _) = self.find(later)?;
        let has_barrier = |from: usize, to: usize| self.0.get(from..to).is_some_and(|it| it.contains(&Step::Barrier));
        let Some(repeated) = next_trip_of else {
            return Some(has_barrier(from, to));
        };
        let start = self.0.iter().position(|step| *step == Step::Enter(repeated))?;
        let end = self.0.iter().position(|step| *step == Step::Leave(repeated))?;
        Some(has_barrier(from, end) || has_barrier(start, to))
    }
}

struct Lister<'a> {
    function: &'a Function,
    origin: &'a dyn Fn(OpId) -> OpId,
    /// The loads that become asynchronous copies.
    copied: &'a EntitySet<OpId>,
    /// The ops that pass data between warps through scratch.
    exchanges: EntitySet<OpId>,
    steps: Vec<Step>,
}

impl Lister<'_> {
    fn block(&mut self, block: BlockId) {
        let function = self.function;
        for &id in &function[block].ops {
            let op = &function[id];
            if let Some(access) = op.as_memory() {
                let warps = function.ty(access.pointers).layout().map(|layout| layout.warps.clone());
                self.steps.push(Step::Access((self.origin)(id), warps));
            }
            if self.exchanges.contains(id) || self.waits_for_all(op) {
                self.steps.push(Step::Barrier);
            }
            if op.kind.is_control_flow() {
                self.steps.push(Step::Enter((self.origin)(id)));
                op.regions.iter().for_each(|&region| self.block(region));
                self.steps.push(Step::Leave((self.origin)(id)));
                // A pipelined loop is followed by a wait for its copies.
                let mut inner = op.regions.iter().flat_map(|&region| &function[region].ops);
                if inner.any(|&inner| self.copied.contains(inner)) {
                    self.steps.push(Step::Barrier);
                }
            }
        }
    }

    fn waits_for_all(&self, op: &Op) -> bool {
        let reads_tile = |op: &Op| {
            op.operands
                .iter()
                .any(|&operand| self.function.ty(operand).is_memdesc())
        };
        match op.kind {
            OpKind::Barrier | OpKind::Mbarrier(_) | OpKind::WarpSpecialize(_) => true,
            OpKind::Shared(SharedOp::Load | SharedOp::AsyncWait { .. }) => true,
            OpKind::Dot(_) | OpKind::Tensor(_) => reads_tile(op),
            _ => false,
        }
    }
}
