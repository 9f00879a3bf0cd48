//! When each buffer is in use, as one stretch of the kernel's ops.
//!
//! Triton allocates after it has turned loops into branches, so a stretch is from the first to the last op, in the order
//! of the text, at which the buffer or a view of it is live.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::ir::{BlockId, Elementwise, Function, Op, OpId, OpKind, Value};

/// The steps from `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Lifetime {
    pub start: u32,
    pub end: u32,
}

impl Lifetime {
    pub(super) const ALWAYS: Self = Self {
        start: 0,
        end: u32::MAX,
    };

    fn at(step: u32) -> Self {
        Self {
            start: step,
            end: step + 1,
        }
    }

    pub(super) fn overlaps(self, other: Self) -> bool {
        self.start < other.end && other.start < self.end
    }

    fn with(self, other: Self) -> Self {
        Self {
            start: self.start.min(other.start),
            end: self.end.max(other.end),
        }
    }
}

pub(super) struct Liveness<'f> {
    function: &'f Function,
    /// An op's last step. One with regions has its first before their ops, and its last after them.
    last_steps: SecondaryMap<OpId, u32>,
    partitions: SecondaryMap<OpId, Option<(OpId, usize)>>,
    /// Of each memdesc by itself.
    lifetimes: SecondaryMap<Value, Lifetime>,
    /// The memdescs that may stand for each: its views, and what it is passed to.
    aliases: SecondaryMap<Value, SmallVec<[Value; 2]>>,
    /// For each memdesc that is used within a loop or a partition which does not define it, that op.
    kept_through: Vec<(Value, OpId)>,
    /// The ops around the one being visited that keep values live to their own end, each with its first step.
    keepers: Vec<(OpId, u32)>,
    step: u32,
}

impl<'f> Liveness<'f> {
    pub(super) fn of(function: &'f Function) -> Self {
        let mut liveness = Self {
            function,
            last_steps: SecondaryMap::new(),
            partitions: SecondaryMap::new(),
            lifetimes: SecondaryMap::new(),
            aliases: SecondaryMap::new(),
            kept_through: Vec::new(),
            keepers: Vec::new(),
            step: 0,
        };
        liveness.visit_block(function.entry(), None);
        for (value, op) in std::mem::take(&mut liveness.kept_through) {
            liveness.extend(value, liveness.last_steps[op]);
        }
        liveness
    }

    pub(super) fn of_scratch(&self, op: OpId) -> Lifetime {
        Lifetime::at(self.last_steps[op])
    }

    pub(super) fn of_allocation(&self, op: OpId) -> Lifetime {
        let buffer = self.function[op].results[0];
        let mut lifetime = self.lifetimes[buffer];
        let mut seen = FxHashSet::default();
        let mut pending = vec![buffer];
        while let Some(value) = pending.pop() {
            lifetime = lifetime.with(self.lifetimes[value]);
            pending.extend(self.aliases[value].iter().filter(|&&alias| seen.insert(alias)));
        }
        lifetime
    }

    pub(super) fn partition(&self, op: OpId) -> Option<(OpId, usize)> {
        self.partitions[op]
    }

    fn next_step(&mut self) -> u32 {
        self.step += 1;
        self.step
    }

    fn extend(&mut self, value: Value, step: u32) {
        self.lifetimes[value] = self.lifetimes[value].with(Lifetime::at(step));
    }

    fn define(&mut self, values: &[Value], step: u32) {
        for &value in values.iter().filter(|&&value| self.function.ty(value).is_memdesc()) {
            self.lifetimes[value] = Lifetime::at(step);
        }
    }

    fn visit_block(&mut self, block: BlockId, partition: Option<(OpId, usize)>) {
        let function = self.function;
        let first = self.next_step();
        self.define(&function[block].args, first);
        for &id in &function[block].ops {
            self.partitions[id] = partition;
            self.visit_op(id, partition);
        }
    }

    fn visit_op(&mut self, id: OpId, partition: Option<(OpId, usize)>) {
        let function = self.function;
        let op = &function[id];
        let first = self.next_step();
        let is_specialised = matches!(op.kind, OpKind::WarpSpecialize(_));
        let keeps = is_specialised || matches!(op.kind, OpKind::For(_) | OpKind::While);
        for &operand in op.operands.iter().filter(|&&value| function.ty(value).is_memdesc()) {
            self.extend(operand, first);
            let defined = self.lifetimes[operand].start;
            let outermost = self.keepers.iter().find(|(_, start)| *start > defined);
            let keeper = outermost.map(|&(keeper, _)| keeper).or(is_specialised.then_some(id));
            self.kept_through.extend(keeper.map(|keeper| (operand, keeper)));
        }

        let mut last = first;
        if op.kind.is_control_flow() {
            self.keepers.extend(keeps.then_some((id, first)));
            for (at, &region) in op.regions.iter().enumerate() {
                self.visit_block(region, if is_specialised { Some((id, at)) } else { partition });
            }
            self.keepers.truncate(self.keepers.len() - usize::from(keeps));
            last = self.next_step();
        }
        self.last_steps[id] = last;
        self.define(&op.results, last);
        self.link_aliases(op);
    }

    fn link(&mut self, sources: &[Value], destinations: &[Value]) {
        for (&source, &destination) in sources.iter().zip(destinations) {
            if self.function.ty(source).is_memdesc() {
                self.aliases[source].push(destination);
            }
        }
    }

    fn link_aliases(&mut self, op: &Op) {
        let function = self.function;
        let yielded = |region: usize| &function[function.terminator(op.regions[region])].operands[..];
        let arguments = |region: usize| &function[op.regions[region]].args[..];
        match op.kind {
            OpKind::For(_) => {
                let carried = &arguments(0)[1..];
                self.link(op.for_loop().initial, carried);
                self.link(yielded(0), carried);
                self.link(carried, &op.results);
            }
            OpKind::While => {
                let passed_on = &yielded(0)[1..];
                self.link(&op.operands, arguments(0));
                self.link(yielded(1), arguments(0));
                self.link(passed_on, arguments(1));
                self.link(passed_on, &op.results);
            }
            OpKind::If | OpKind::WarpSpecialize(_) => {
                for region in 0..op.own_regions().len() {
                    self.link(yielded(region), &op.results);
                }
            }
            OpKind::Elementwise(Elementwise::Select) => {
                for &choice in &op.operands {
                    self.link(&[choice], &op.results);
                }
            }
            _ if op.kind.is_view() => self.link(&[op.source()], &op.results),
            _ => {}
        }
    }
}
