//! How values reach one another in a draft: through control flow, and through chains of ops.

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};

use super::draft::Draft;
use crate::ir::{Def, OpId, OpKind, Value};

/// One operand of one op.
pub(super) type Use = (OpId, usize);

impl Draft {
    pub(super) fn used(&self, (op, at): Use) -> Value {
        self[op].operands[at]
    }

    /// The newest first.
    pub(super) fn uses(&self, value: Value) -> SmallVec<[Use; 4]> {
        let mut uses = SmallVec::new();
        for &user in self.users(value).iter().rev() {
            let mut places = (0..self[user].operands.len()).map(|at| (user, at));
            uses.extend(places.find(|place| self.used(*place) == value && !uses.contains(place)));
        }
        uses
    }

    /// The arguments and results that control flow passes this operand on to. None for any other use.
    pub(super) fn destinations(&self, (user, at): Use) -> SmallVec<[Value; 2]> {
        let function = self.function();
        let argument = |op: OpId, region: usize, at: usize| function[self[op].regions[region]].args[at];
        let carried = |repeat: OpId, at: usize| smallvec![argument(repeat, 0, at + 1), self[repeat].results[at]];
        let parent = self.parent(user).map(|parent| (parent, &self[parent].kind));
        match (&self[user].kind, parent) {
            (OpKind::For(_), _) => at.checked_sub(3).map_or_else(SmallVec::new, |at| carried(user, at)),
            (OpKind::While, _) => smallvec![argument(user, 0, at)],
            (OpKind::Yield, Some((parent, OpKind::For(_)))) => carried(parent, at),
            (OpKind::Yield, Some((parent, OpKind::If))) => smallvec![self[parent].results[at]],
            (OpKind::Yield, Some((parent, OpKind::While))) => smallvec![argument(parent, 0, at)],
            (OpKind::Condition, Some((parent, _))) if at > 0 => {
                smallvec![argument(parent, 1, at - 1), self[parent].results[at - 1]]
            }
            _ => SmallVec::new(),
        }
    }

    /// The two operands that an `scf.for` or an `scf.if` makes this argument or result of.
    pub(super) fn sources(&self, value: Value) -> Option<[Use; 2]> {
        let function = self.function();
        let (op, at) = match function.values[value].def {
            Def::Result(op, at) => (op, at),
            Def::Argument(block, at) => (self.owner(block)?, at.checked_sub(1)?),
        };
        let yielded = |region: usize| (function.terminator(self[op].regions[region]), at);
        match self[op].kind {
            OpKind::For(_) => Some([(op, at + 3), yielded(0)]),
            OpKind::If => Some([yielded(0), yielded(1)]),
            _ => None,
        }
    }

    /// The ops that `start` leads to by repeated steps, and `start` itself.
    pub(super) fn reach(
        &self,
        start: impl IntoIterator<Item = OpId>,
        mut step: impl FnMut(OpId, &mut Vec<OpId>),
    ) -> FxHashSet<OpId> {
        let mut found = FxHashSet::default();
        let mut pending = Vec::from_iter(start);
        while let Some(op) = pending.pop() {
            if found.insert(op) {
                step(op, &mut pending);
            }
        }
        found
    }

    pub(super) fn consumers(&self, op: OpId) -> impl Iterator<Item = OpId> {
        self[op].results.iter().flat_map(|&result| self.users(result)).copied()
    }

    pub(super) fn producers(&self, op: OpId) -> impl Iterator<Item = OpId> {
        self[op].operands.iter().filter_map(|&operand| self.definer(operand))
    }

    /// The ops that `value` flows into, through those that `passes` accepts.
    pub(super) fn downstream(&self, value: Value, passes: impl Fn(OpId) -> bool) -> FxHashSet<OpId> {
        let first = self.users(value).iter().copied().filter(|&op| passes(op));
        self.reach(first, |op, next| {
            next.extend(self.consumers(op).filter(|&op| passes(op)))
        })
    }

    /// The ops that `value` is computed by, through those that `passes` accepts.
    pub(super) fn upstream(&self, value: Value, passes: impl Fn(OpId) -> bool) -> FxHashSet<OpId> {
        let first = self.definer(value).filter(|&op| passes(op));
        self.reach(first, |op, next| {
            next.extend(self.producers(op).filter(|&op| passes(op)))
        })
    }

    /// The ops within this one, and itself.
    pub(super) fn nested(&self, op: OpId) -> Vec<OpId> {
        let inner = self.regions(op).into_iter().flat_map(|region| self.ops_in(region));
        std::iter::once(op).chain(inner).collect()
    }

    /// What `tensor` was before any conversions.
    pub(super) fn unconverted(&self, mut tensor: Value) -> Value {
        while let Some(conversion) = self.defined_by(tensor, &OpKind::ConvertLayout) {
            tensor = self[conversion].input();
        }
        tensor
    }
}
