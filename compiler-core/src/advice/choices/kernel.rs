//! What every remark looks at: the kernel, where each of its ops stands, and who fills and reads its buffers.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::{
    Target,
    analysis::Buffers,
    ir::{BarrierOp, BlockId, Function, Op, OpId, OpKind, SharedOp, TensorOp, TmaOp, Value},
};

pub(super) struct Kernel<'a> {
    pub function: &'a Function,
    pub target: Target,
    pub num_warps: u32,
    /// In order, each before those in its regions.
    pub ops: Vec<OpId>,
    pub users: SecondaryMap<Value, SmallVec<[OpId; 2]>>,
    pub positions: SecondaryMap<OpId, Position>,
    buffers: Buffers,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Position {
    /// Its index in [`Kernel::ops`].
    pub order: usize,
    /// The innermost loop round it.
    pub in_loop: Option<OpId>,
    /// Absent if the program's own warps run it.
    pub partition: Option<BlockId>,
}

/// An op that fills or reads a tile.
#[derive(Clone, Copy)]
pub(super) struct TileUse {
    pub op: OpId,
    pub tile: Value,
    pub writes: bool,
}

pub(super) fn is_loop(op: &Op) -> bool {
    matches!(op.kind, OpKind::For(_) | OpKind::While)
}

pub(super) fn is_dot(op: &Op) -> bool {
    op.as_dot().is_some() || op.as_tensor_mma().is_some()
}

/// The tile that `op` fills, if it does.
pub(super) fn filled_tile(op: &Op) -> Option<Value> {
    match op.kind {
        OpKind::Shared(SharedOp::Store) | OpKind::Tensor(TensorOp::Store | TensorOp::Copy) => {
            op.operands.get(1).copied()
        }
        OpKind::Shared(SharedOp::AsyncCopy { .. }) => op.memory().tile,
        OpKind::Tma(TmaOp::Load { .. }) => Some(op.tma_copy().tile),
        OpKind::Tensor(TensorOp::Mma(_)) => op.as_tensor_mma().map(|mma| mma.accumulator),
        _ if op.kind.is_allocation() && !op.operands.is_empty() => op.results.first().copied(),
        _ => None,
    }
}

fn reads_tiles(op: &Op) -> bool {
    let moves_out = matches!(
        op.kind,
        OpKind::Shared(SharedOp::Load)
            | OpKind::Tensor(TensorOp::Load(_) | TensorOp::Copy)
            | OpKind::Tma(TmaOp::Store { .. })
    );
    moves_out || is_dot(op)
}

impl<'a> Kernel<'a> {
    pub(super) fn new(function: &'a Function, target: Target, num_warps: u32, buffers: Buffers) -> Self {
        let ops = function.walk(function.entry());
        let mut positions: SecondaryMap<OpId, Position> = SecondaryMap::new();
        for (order, &id) in ops.iter().enumerate() {
            positions[id].order = order;
            let op = &function[id];
            for &region in &op.regions {
                let mut inner = positions[id];
                if is_loop(op) {
                    inner.in_loop = Some(id);
                } else if !op.own_regions().contains(&region) {
                    inner.partition = Some(region);
                }
                function[region]
                    .ops
                    .iter()
                    .for_each(|&within| positions[within] = inner);
            }
        }
        Self {
            function,
            target,
            num_warps,
            ops,
            users: function.users(),
            positions,
            buffers,
        }
    }

    pub(super) fn each_op(&self) -> impl Iterator<Item = &'a Op> {
        self.ops.iter().map(|&id| &self.function[id])
    }

    /// The loops round `op`, innermost first.
    pub(super) fn loops_round(&self, op: OpId) -> impl Iterator<Item = OpId> {
        std::iter::successors(self.positions[op].in_loop, |&inner| self.positions[inner].in_loop)
    }

    pub(super) fn is_within(&self, op: OpId, outer_loop: OpId) -> bool {
        self.loops_round(op).any(|found| found == outer_loop)
    }

    /// The result of the allocation behind a memdesc.
    pub(super) fn buffer_of(&self, tile: Value) -> Option<Value> {
        self.buffers.allocation_of(tile)
    }

    /// The ops that take any view of `buffer`.
    pub(super) fn users_of(&self, buffer: Value) -> &[OpId] {
        self.buffers.users_of(buffer)
    }

    /// Each fill and each read of a view of `buffer`, in order. Contents that it is allocated with do not count.
    pub(super) fn uses_of(&self, buffer: Value) -> Vec<TileUse> {
        let mut uses = Vec::new();
        for &id in self.users_of(buffer) {
            let op = &self.function[id];
            for &tile in op.operands.iter().filter(|&&tile| self.buffer_of(tile) == Some(buffer)) {
                let writes = filled_tile(op) == Some(tile);
                if writes || reads_tiles(op) {
                    uses.push(TileUse { op: id, tile, writes });
                }
            }
        }
        uses
    }

    pub(super) fn is_mbarrier(&self, buffer: Value) -> bool {
        let mut users = self.users_of(buffer).iter();
        users.any(|&op| matches!(self.function[op].kind, OpKind::Mbarrier(BarrierOp::Init { .. })))
    }
}
