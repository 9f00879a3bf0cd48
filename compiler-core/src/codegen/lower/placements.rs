//! Records the layouts that each tensor passes through, as its ops are lowered. It emits no code.

use rustc_hash::FxHashMap;

use super::{Lowerer, fragments::Fragments};
use crate::{
    LayoutReport, Placement, Role, Span, Storage,
    ir::{Def, Elementwise, MemoryOp, OPERANDS, Op, OpKind, Operand, SharedOp, Value},
    layout::{Layout, SharedLayout, bits_of, compress},
    thread::Buffer,
};

/// The text that stands for a tensor with no name is cut to so many characters.
const LONGEST_NAME: usize = 36;

#[derive(Default)]
pub(crate) struct Placements {
    pub all: Vec<Placement>,
    pub fragments: Fragments,
    /// The positions in `all` of those of each op. Unrolling and pipelining repeat an op, which is listed once.
    by_span: FxHashMap<Span, Vec<usize>>,
    /// The name of what each buffer holds.
    contents: FxHashMap<Buffer, String>,
    /// Of the op that is being lowered.
    pub(super) exchange: Option<Exchange>,
}

/// How a tensor went through shared memory from one layout to another.
pub(super) struct Exchange {
    /// The layout of one round's part.
    pub part: SharedLayout,
    /// The index bits that tell one round from another.
    pub rounds: u32,
}

impl Placements {
    /// Gives the new placement's position, unless the same op has already given the same.
    pub(super) fn add(&mut self, placement: Placement) -> Option<usize> {
        let known = self.by_span.entry(placement.span).or_default();
        if known.iter().any(|&at| self.all[at] == placement) {
            return None;
        }
        known.push(self.all.len());
        self.all.push(placement);
        known.last().copied()
    }
}

fn in_threads(layout: &Layout) -> Storage {
    Storage::Threads {
        layout: LayoutReport::of(layout),
        registers: Vec::new(),
    }
}

impl Lowerer<'_> {
    /// To be called once `op` has been lowered.
    pub(super) fn record_placements(&mut self, op: &Op) {
        let exchange = self.placements.exchange.take();
        match op.kind {
            OpKind::Dot(_) | OpKind::DotScaled(_) => self.record_dot(op),
            OpKind::Tensor(_) => self.record_tensor_op(op),
            OpKind::Load(_) => self.record_in_threads(op.results[0], op.span, Role::Loaded),
            OpKind::Store(_) | OpKind::AtomicRmw(..) => self.record_in_threads(op.operands[1], op.span, Role::Stored),
            OpKind::Shared(SharedOp::Load) if self.deferred.contains_key(&op.results[0]) => {}
            OpKind::Shared(SharedOp::Load) => self.record_in_threads(op.results[0], op.span, Role::ReadBack),
            OpKind::Shared(SharedOp::AsyncCopy { .. }) => self.record_copy(op),
            OpKind::Shared(SharedOp::Store) => {
                self.record_tile(op.local_store().tile, self.name_of(op.local_store().value), op.span)
            }
            OpKind::Shared(SharedOp::Alloc) if let [contents] = op.operands[..] => {
                self.record_tile(op.results[0], self.name_of(contents), op.span);
            }
            OpKind::ConvertLayout => {
                if let Some(exchange) = exchange {
                    self.record_exchange(op, &exchange);
                }
                self.record_in_threads(op.results[0], op.span, Role::Converted);
            }
            OpKind::Reduce { .. } | OpKind::Scan { .. } => {
                let unnamed = op
                    .operands
                    .iter()
                    .filter(|&&operand| self.given_name(operand).is_none());
                for value in op.results.iter().chain(unnamed).copied().collect::<Vec<_>>() {
                    self.record_in_threads(value, op.span, Role::Computed);
                }
            }
            _ => self.record_named(op),
        }
    }

    fn record_named(&mut self, op: &Op) {
        let function = self.function;
        let arguments = op.regions.iter().flat_map(|&region| &function[region].args);
        for &value in arguments
            .chain(&op.results)
            .filter(|&&value| function.values[value].name.is_some())
        {
            self.record_in_threads(value, op.span, Role::Computed);
        }
    }

    pub(super) fn placement(&self, value: Value, span: Span, role: Role, storage: Storage) -> Placement {
        let shape = self.function.ty(value).shape.to_vec();
        Placement {
            value: self.name_of(value),
            span,
            shape,
            role,
            storage,
            note: None,
        }
    }

    pub(super) fn record_in_threads(&mut self, value: Value, span: Span, role: Role) {
        if let Some(layout) = self.function.ty(value).layout() {
            self.placements
                .add(self.placement(value, span, role, in_threads(layout)));
        }
    }

    fn record_copy(&mut self, op: &Op) {
        let MemoryOp {
            pointers,
            tile: Some(tile),
            ..
        } = op.memory()
        else {
            return;
        };
        let ring = self.allocations.allocation_of(tile).unwrap_or(tile);
        let value = self.given_name(ring).unwrap_or_else(|| self.text_at(op.span));
        let copy = self.placement(pointers, op.span, Role::Copied, in_threads(&self.layout(pointers)));
        let note =
            "Each thread asks for its elements, which go straight to shared memory and pass through no register.";
        self.placements.add(Placement {
            value: value.clone(),
            note: Some(note.into()),
            ..copy
        });
        self.record_tile(tile, value, op.span);
    }

    /// `offset` gives an index bit's place in the tile, in elements.
    fn in_shared_memory(&self, value: Value, offset: impl Fn(u32) -> u32) -> Storage {
        let index_bits = bits_of(self.function.ty(value).count() - 1);
        let offsets = index_bits.map(|bit| offset(bit) * self.scalar(value).bytes()).collect();
        Storage::Shared {
            offsets,
            banks: self.settings.target.gpu().reads.count,
        }
    }

    fn record_tile(&mut self, memdesc: Value, name: String, span: Span) {
        let (tile, layout) = self.tile(memdesc);
        self.placements.contents.insert(tile.buffer, name);
        let storage = self.in_shared_memory(memdesc, |bit| layout.offset(bit));
        let note = self.buffers[tile.buffer].is_read_async.then(|| {
            "The matrix unit reads it from here through a descriptor, so as that operand it has no fragments in registers.".into()
        });
        self.placements.add(Placement {
            note,
            ..self.placement(memdesc, span, Role::Shared, storage)
        });
    }

    fn record_exchange(&mut self, op: &Op, Exchange { part, rounds }: &Exchange) {
        let value = op.results[0];
        let storage = self.in_shared_memory(value, |bit| part.offset(compress(bit, !rounds)));
        let note = match 1 << rounds.count_ones() {
            1 => "It passes through here to change layout.".to_owned(),
            count => format!("It passes through here to change layout, in {count} rounds that use the same bytes."),
        };
        self.placements.add(Placement {
            note: Some(note),
            ..self.placement(value, op.span, Role::Shared, storage)
        });
    }

    fn record_dot(&mut self, op: &Op) {
        let plan = op.plan();
        let orders = plan.k_orders(self.function.ty(op.dot().a).layout());
        let issued = self.placements.fragments.issue(op.span, plan, &orders[0]);
        for (operand, order) in OPERANDS.into_iter().zip(&orders) {
            let value = op.operands[operand as usize];
            if plan.reads_shared() && self.tiles[value].is_some() {
                continue;
            }
            let layout = plan.operand_layout(operand, order);
            let role = if operand == Operand::A {
                Role::OperandA
            } else {
                Role::OperandB
            };
            let note = plan.issue().swaps_operands.then(|| {
                "The instruction is given the dot's B as its A and the dot's A as its B, so that a lane's results are \
                 neighbours in a row."
                    .into()
            });
            let placement = Placement {
                note,
                ..self.placement(value, op.span, role, in_threads(&layout))
            };
            if let Some(at) = self.placements.add(placement) {
                self.placements
                    .fragments
                    .add_operand(at, &issued, operand, order, &layout);
            }
        }
        let result = op.results[0];
        let layout = self.layout(op.results[0]);
        if let Some(at) = self
            .placements
            .add(self.placement(result, op.span, Role::DotResult, in_threads(&layout)))
        {
            self.placements
                .fragments
                .add_result(at, &issued, &layout, self.function.ty(result).elem.scalar());
        }
    }

    /// The value's name or, failing that, the name of what it is a copy of, or the text that computes it.
    pub(super) fn name_of(&self, value: Value) -> String {
        if let Some(content) = self.tiles[value].and_then(|tile| self.placements.contents.get(&tile.buffer)) {
            let is_view = self
                .function
                .defining_op(value)
                .is_some_and(|op| matches!(op.kind, OpKind::Shared(SharedOp::Trans { .. })));
            return if is_view {
                format!("{content}, transposed")
            } else {
                content.clone()
            };
        }
        let mut value = value;
        loop {
            if let Some(name) = self.given_name(value) {
                return name;
            }
            match (self.copy_of(value), self.function.defining_op(value)) {
                (Some(original), _) if self.tiles[original].is_some() => return self.name_of(original),
                (Some(original), _) => value = original,
                (None, op) => return op.map_or_else(|| "a carried value".into(), |op| self.text_at(op.span)),
            }
        }
    }

    /// The value that this one repeats in another type or layout, or that a loop starts it from.
    fn copy_of(&self, value: Value) -> Option<Value> {
        match self.function.values[value].def {
            Def::Result(op, _) => {
                let op = &self.function[op];
                let is_copy = matches!(
                    op.kind,
                    OpKind::ConvertLayout | OpKind::Shared(SharedOp::Load) | OpKind::Elementwise(Elementwise::Cast(_))
                );
                is_copy.then(|| op.operands[0])
            }
            Def::Argument(body, index) => {
                let mut ops = self.function.ops.values();
                let owner = ops.find(|op| matches!(op.kind, OpKind::For(_)) && op.regions[0] == body)?;
                // A loop's arguments begin with its counter.
                (index > 0).then(|| owner.for_loop().initial[index - 1])
            }
        }
    }

    fn given_name(&self, value: Value) -> Option<String> {
        self.function.values[value]
            .name
            .as_ref()
            .map(|(name, _)| name.to_string())
    }

    fn text_at(&self, span: Span) -> String {
        let text = self
            .settings
            .source
            .get(span.start as usize..span.end as usize)
            .unwrap_or_default();
        let start: String = text
            .chars()
            .take_while(|&next| next != '\n')
            .take(LONGEST_NAME)
            .collect();
        if start.len() < text.len() { start + "…" } else { start }
    }
}
