//! Which buffer each tile in shared or in tensor memory is a view of.

use cranelift_entity::SecondaryMap;

use crate::{
    Diagnostic,
    ir::{BarrierOp, BlockId, Elementwise, Function, Op, OpId, OpKind, SharedOp, Value},
};

#[derive(Default)]
pub(crate) struct Buffers {
    /// For each memdesc, the result of the allocation behind it.
    allocations: SecondaryMap<Value, Option<Value>>,
    /// If control flow chooses among several, the others.
    alternatives: SecondaryMap<Value, Vec<Value>>,
    /// Each memdesc that another is a view of or takes over from, with that other.
    flows: Vec<(Value, Value)>,
    /// For each such result, the ops that take any view of it.
    users: SecondaryMap<Value, Vec<OpId>>,
}

impl Buffers {
    /// Shared memory is placed when the kernel is compiled, so it is an error to access a tile that control flow chooses
    /// from two buffers. A wait may name one, as Triton's loops do for the tiles of the dot of the trip before.
    pub(crate) fn of(function: &Function) -> Result<Self, Diagnostic> {
        let mut buffers = Self::default();
        buffers.block(function, function.entry());
        buffers.find_alternatives();
        for op in function.walk(function.entry()).into_iter().map(|op| &function[op]) {
            let is_chosen = |&tile: &Value| buffers.is_chosen(tile) && function.ty(tile).shared_layout().is_some();
            if accessed(op).iter().any(is_chosen) {
                let message = "for this op's tile, the kernel chooses between two buffers of shared memory as it runs";
                let error = Diagnostic::error("unsupported", op.span, message);
                return Err(error.note("allocate one buffer with a slot for each, and choose with `ttg.memdesc_index`"));
            }
        }
        Ok(buffers)
    }

    /// Whether control flow chooses the buffer of `value`.
    pub(crate) fn is_chosen(&self, value: Value) -> bool {
        !self.alternatives[value].is_empty()
    }

    /// Whether control flow may choose `allocation` in place of another. `users_of` leaves out the users of such a choice.
    pub(crate) fn is_alternative(&self, allocation: Value) -> bool {
        self.alternatives.values().any(|others| others.contains(&allocation))
    }

    /// Every allocation that may be behind `value`.
    pub(crate) fn allocations_of(&self, value: Value) -> Vec<Value> {
        self.allocations[value]
            .iter()
            .chain(&self.alternatives[value])
            .copied()
            .collect()
    }

    pub(crate) fn allocation_of(&self, value: Value) -> Option<Value> {
        self.allocations[value]
    }

    pub(crate) fn users_of(&self, allocation: Value) -> &[OpId] {
        &self.users[allocation]
    }

    /// Returns what the block's terminator hands on.
    fn block<'f>(&mut self, function: &'f Function, block: BlockId) -> &'f [Value] {
        for &id in &function[block].ops {
            let op = &function[id];
            for allocation in op.operands.iter().filter_map(|&operand| self.allocations[operand]) {
                self.users[allocation].push(id);
            }
            let arguments = |region: usize| &function[op.regions[region]].args[..];
            match &op.kind {
                kind if kind.is_allocation() => self.allocations[op.results[0]] = Some(op.results[0]),
                kind if kind.is_view() => self.flow(&[op.source()], &op.results),
                OpKind::Shared(SharedOp::DotWait { .. }) => self.flow(&op.operands, &op.results),
                OpKind::Elementwise(Elementwise::Select) => {
                    for &chosen in &op.operands[1..] {
                        self.flow(&[chosen], &op.results);
                    }
                }
                OpKind::For(_) => {
                    let carried = &arguments(0)[1..];
                    self.flow(op.for_loop().initial, carried);
                    let yielded = self.block(function, op.regions[0]);
                    self.flow(yielded, carried);
                    self.flow(carried, &op.results);
                }
                OpKind::While => {
                    self.flow(&op.operands, arguments(0));
                    let forwarded = &self.block(function, op.regions[0])[1..];
                    self.flow(forwarded, arguments(1));
                    self.flow(forwarded, &op.results);
                    let yielded = self.block(function, op.regions[1]);
                    self.flow(yielded, arguments(0));
                }
                OpKind::If | OpKind::WarpSpecialize(_) => {
                    for &region in &op.regions {
                        let yielded = self.block(function, region);
                        self.flow(yielded, &op.results);
                    }
                }
                _ => {}
            }
        }
        &function[function.terminator(block)].operands
    }

    fn flow(&mut self, sources: &[Value], destinations: &[Value]) {
        for (&source, &destination) in sources.iter().zip(destinations) {
            if let Some(allocation) = self.allocations[source] {
                self.allocations[destination].get_or_insert(allocation);
                self.flows.push((source, destination));
            }
        }
    }

    /// Lets every allocation flow as far as it can, round loops too.
    fn find_alternatives(&mut self) {
        let flows = std::mem::take(&mut self.flows);
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for &(source, destination) in &flows {
                let known = self.allocations_of(destination);
                let mut more = self.allocations_of(source);
                more.retain(|allocation| !known.contains(allocation));
                has_grown |= !more.is_empty();
                self.alternatives[destination].extend(more);
            }
        }
    }
}

/// The operands of `op`, less the tiles that it only hands on or keeps allocated.
fn accessed(op: &Op) -> &[Value] {
    match op.kind {
        OpKind::Mbarrier(BarrierOp::Wait) => &op.operands[..1],
        OpKind::Elementwise(Elementwise::Select) => &[],
        ref kind if kind.is_control_flow() || kind.is_terminator() || kind.is_view() => &[],
        _ => &op.operands,
    }
}
