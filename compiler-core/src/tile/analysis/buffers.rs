//! Which buffer each tile in shared or in tensor memory is a view of.

use cranelift_entity::SecondaryMap;

use crate::{
    Diagnostic,
    ir::{BlockId, Elementwise, Function, Op, OpId, OpKind, SharedOp, Value},
};

#[derive(Default)]
pub(crate) struct Buffers {
    /// For each memdesc, the result of the allocation behind it.
    allocations: SecondaryMap<Value, Option<Value>>,
    /// For each such result, the ops that take any view of it.
    users: SecondaryMap<Value, Vec<OpId>>,
}

impl Buffers {
    /// Buffers are placed when the kernel is compiled, so it is an error if control flow chooses between two.
    pub(crate) fn of(function: &Function) -> Result<Self, Diagnostic> {
        let mut buffers = Self::default();
        buffers.block(function, function.entry())?;
        Ok(buffers)
    }

    pub(crate) fn allocation_of(&self, value: Value) -> Option<Value> {
        self.allocations[value]
    }

    pub(crate) fn users_of(&self, allocation: Value) -> &[OpId] {
        &self.users[allocation]
    }

    /// Returns what the block's terminator hands on.
    fn block<'f>(&mut self, function: &'f Function, block: BlockId) -> Result<&'f [Value], Diagnostic> {
        for &id in &function[block].ops {
            let op = &function[id];
            for allocation in op.operands.iter().filter_map(|&operand| self.allocations[operand]) {
                self.users[allocation].push(id);
            }
            let arguments = |region: usize| &function[op.regions[region]].args[..];
            match &op.kind {
                kind if kind.is_allocation() => self.allocations[op.results[0]] = Some(op.results[0]),
                kind if kind.is_view() => self.flow(op, &[op.source()], &op.results)?,
                OpKind::Shared(SharedOp::DotWait { .. }) => self.flow(op, &op.operands, &op.results)?,
                OpKind::Elementwise(Elementwise::Select) => {
                    for &chosen in &op.operands[1..] {
                        self.flow(op, &[chosen], &op.results)?;
                    }
                }
                OpKind::For(_) => {
                    let carried = &arguments(0)[1..];
                    self.flow(op, op.for_loop().initial, carried)?;
                    let yielded = self.block(function, op.regions[0])?;
                    self.flow(op, yielded, carried)?;
                    self.flow(op, carried, &op.results)?;
                }
                OpKind::While => {
                    self.flow(op, &op.operands, arguments(0))?;
                    let forwarded = &self.block(function, op.regions[0])?[1..];
                    self.flow(op, forwarded, arguments(1))?;
                    self.flow(op, forwarded, &op.results)?;
                    let yielded = self.block(function, op.regions[1])?;
                    self.flow(op, yielded, arguments(0))?;
                }
                OpKind::If | OpKind::WarpSpecialize(_) => {
                    for &region in &op.regions {
                        let yielded = self.block(function, region)?;
                        self.flow(op, yielded, &op.results)?;
                    }
                }
                _ => {}
            }
        }
        Ok(&function[function.terminator(block)].operands)
    }

    fn flow(&mut self, op: &Op, sources: &[Value], destinations: &[Value]) -> Result<(), Diagnostic> {
        for (&source, &destination) in sources.iter().zip(destinations) {
            let Some(allocation) = self.allocations[source] else {
                continue;
            };
            if *self.allocations[destination].get_or_insert(allocation) != allocation {
                let message = "this chooses between two buffers of shared memory as it runs";
                let error = Diagnostic::error("unsupported", op.span, message);
                return Err(error.note("allocate one buffer with a slot for each, and choose with `ttg.memdesc_index`"));
            }
        }
        Ok(())
    }
}
