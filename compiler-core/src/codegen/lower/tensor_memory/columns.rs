//! Gives each buffer of tensor memory its columns, so that those which are never live together may share them.

use rustc_hash::FxHashMap;

use crate::{
    Diagnostic, RemarkKind, TensorBuffer,
    analysis::Buffers,
    ir::{BlockId, Function, Op, OpKind, SharedOp, TensorOp, Value},
    layout::{COLUMN_ALIGNMENT, TENSOR_COLUMNS},
    prose,
};

/// A program takes a power of two of columns, and no fewer than this.
const FEWEST_COLUMNS: u32 = 32;
/// A buffer that takes half the lanes starts at lane 0, or at this one.
const SECOND_HALF: u32 = 16;

#[derive(Default)]
pub(super) struct Columns {
    /// In the order of their allocations.
    pub buffers: Vec<TensorBuffer>,
    /// The position there of each allocation's result.
    positions: FxHashMap<Value, usize>,
}

/// What placing a buffer has to respect.
struct Needs {
    /// The specialisation in which it is allocated, as the step at which that starts, and the region.
    group: Option<(u32, BlockId)>,
    takes_half_the_lanes: bool,
    /// If it takes half the lanes, whether either half will do.
    is_free_to_move: bool,
}

impl Columns {
    pub(super) fn of(function: &Function, allocations: &Buffers) -> Result<Self, Diagnostic> {
        let mut survey = Survey {
            function,
            allocations,
            columns: Self::default(),
            needs: Vec::new(),
            now: 0,
        };
        survey.block(function.entry(), None);
        let Survey { mut columns, needs, .. } = survey;
        if columns.buffers.is_empty() {
            return Ok(columns);
        }

        // Sharing costs barriers, so it is kept only where it makes the program take fewer columns.
        columns.place(&needs, false)?;
        let when_shared = columns.taken();
        if columns.place(&needs, true).is_err() || columns.taken() > when_shared {
            columns.place(&needs, false)?;
        }
        Ok(columns)
    }

    pub(super) fn buffer(&self, allocation: Value) -> &TensorBuffer {
        &self.buffers[self.positions[&allocation]]
    }

    /// How many columns the program allocates.
    pub(super) fn taken(&self) -> u32 {
        let end = self.buffers.iter().map(end_of).max();
        end.map_or(0, |end| end.next_power_of_two().max(FEWEST_COLUMNS))
    }

    /// Puts each buffer in the first columns that are free all through its life, or with `keep_apart` at all times.
    fn place(&mut self, needs: &[Needs], keep_apart: bool) -> Result<(), Diagnostic> {
        for at in 0..self.buffers.len() {
            let (earlier, rest) = self.buffers.split_at_mut(at);
            let buffer = &mut rest[0];
            let own = &needs[at];
            let is_concurrent = |other: &Needs| match (own.group, other.group) {
                (Some((start, region)), Some((other_start, other_region))) => {
                    start == other_start && region != other_region
                }
                _ => false,
            };
            let live: Vec<_> = (earlier.iter().zip(needs))
                .filter(|(other, theirs)| {
                    keep_apart || other.lifetime[1] >= buffer.lifetime[0] || is_concurrent(theirs)
                })
                .collect();
            let is_free = |&(first, lane): &(u32, u32)| {
                live.iter().all(|(other, theirs)| {
                    let both_halves = own.takes_half_the_lanes && theirs.takes_half_the_lanes;
                    let is_beside = both_halves && other.first_lane != lane;
                    is_beside || end_of(other) <= first || first + buffer.columns <= other.first_column
                })
            };
            let lanes = if own.takes_half_the_lanes && own.is_free_to_move {
                &[0, SECOND_HALF][..]
            } else {
                &[0]
            };
            let firsts = (0..TENSOR_COLUMNS).step_by(COLUMN_ALIGNMENT as usize);
            let mut starts = firsts
                .filter(|first| first + buffer.columns <= TENSOR_COLUMNS)
                .flat_map(|first| lanes.iter().map(move |&lane| (first, lane)));
            let Some((first, lane)) = starts.find(is_free) else {
                return Err(no_room(buffer, live.into_iter().map(|(other, _)| other)));
            };
            buffer.first_lane = lane;
            buffer.first_column = first;
        }
        Ok(())
    }

    pub(super) fn remark(&self, function: &Function) -> Diagnostic {
        let taken = self.taken();
        let message = format!("this kernel takes {taken} of the {TENSOR_COLUMNS} columns of tensor memory");
        let remark = Diagnostic::remark("tensor-memory", RemarkKind::Analysis, function.span, message)
            .note(format!(
                "a program takes a power of two of columns, and at least {FEWEST_COLUMNS}"
            ))
            .field("columns", taken);
        itemise(remark, self.buffers.iter())
    }
}

fn end_of(buffer: &TensorBuffer) -> u32 {
    buffer.first_column + buffer.columns
}

fn itemise<'b>(diagnostic: Diagnostic, buffers: impl Iterator<Item = &'b TensorBuffer>) -> Diagnostic {
    const MOST_LABELS: usize = 12;
    buffers.take(MOST_LABELS).fold(diagnostic, |diagnostic, buffer| {
        let size = prose::count(buffer.columns, "column");
        let label = format!("{size} for {}, from column {}", buffer.purpose, buffer.first_column);
        diagnostic.label(buffer.span, label)
    })
}

fn no_room<'b>(buffer: &TensorBuffer, live: impl Iterator<Item = &'b TensorBuffer>) -> Diagnostic {
    let message = format!(
        "there is no room for the {} of {} among the {TENSOR_COLUMNS} of tensor memory",
        prose::count(buffer.columns, "column"),
        buffer.purpose
    );
    let error = Diagnostic::error("tensor-memory-limit", buffer.span, message)
        .note("use smaller blocks or fewer slots: an accumulator of 128 rows takes a column for each of its own")
        .field("columns", buffer.columns)
        .field("limit", TENSOR_COLUMNS);
    itemise(error, live)
}

/// Lists the buffers with their lifetimes, in steps of one op.
struct Survey<'a> {
    function: &'a Function,
    allocations: &'a Buffers,
    columns: Columns,
    needs: Vec<Needs>,
    now: u32,
}

impl Survey<'_> {
    fn block(&mut self, block: BlockId, group: Option<(u32, BlockId)>) {
        let function = self.function;
        for op in function[block].ops.iter().map(|&op| &function[op]) {
            self.now += 1;
            let start = self.now;
            if op.kind == OpKind::Tensor(TensorOp::Alloc) {
                self.add(op, group);
            }
            for allocation in op
                .operands
                .iter()
                .flat_map(|&operand| self.allocations.allocations_of(operand))
            {
                if let Some(&at) = self.columns.positions.get(&allocation) {
                    self.columns.buffers[at].lifetime[1] = start;
                }
            }
            if !op.kind.is_control_flow() {
                continue;
            }
            for &region in &op.regions {
                let is_partition = matches!(op.kind, OpKind::WarpSpecialize(_));
                self.block(region, if is_partition { Some((start, region)) } else { group });
            }
            // What one trip allocates and hands to the next lives all through the loop.
            let carried = op.regions.iter().flat_map(|&region| &function[region].args);
            for allocation in carried.flat_map(|&tile| self.allocations.allocations_of(tile)) {
                if let Some(&at) = self.columns.positions.get(&allocation) {
                    let [first, last] = &mut self.columns.buffers[at].lifetime;
                    *first = start.min(*first);
                    *last = self.now;
                }
            }
            // What is allocated before a loop or a specialisation, and used in it, must last to its end.
            for [first, last] in self.columns.buffers.iter_mut().map(|buffer| &mut buffer.lifetime) {
                if *first < start && *last >= start {
                    *last = self.now;
                }
            }
        }
    }

    fn add(&mut self, op: &Op, group: Option<(u32, BlockId)>) {
        let function = self.function;
        let value = op.results[0];
        let ty = function.ty(value);
        let scalar = ty.elem.scalar();
        let layout = ty.tensor_memory_layout().expect("the buffer is in tensor memory");
        let users = self.allocations.users_of(value).iter().map(|&user| &function[user]);
        let mut dots = users.clone().filter_map(Op::as_tensor_mma);
        let is_this = |tile: Value| self.allocations.allocation_of(tile) == Some(value);
        let role = match dots.clone().next() {
            Some(dot) if is_this(dot.accumulator) => "accumulator",
            Some(dot) if is_this(dot.a) => "dot operand",
            Some(_) => "scales",
            None => "tile",
        };
        let name = function.values[value].name.as_ref();
        let name = name.map_or(String::new(), |(name, _)| format!(" `%{name}`"));
        let is_reinterpreted = users
            .clone()
            .any(|user| user.kind == OpKind::Shared(SharedOp::Reinterpret));
        // Then its users are not all known.
        let is_chosen = self.allocations.is_alternative(value);

        self.needs.push(Needs {
            group,
            takes_half_the_lanes: layout.takes_half_the_lanes() && !is_reinterpreted && !is_chosen,
            // An A in tensor memory must be in its accumulator's lanes.
            is_free_to_move: dots.all(|dot| function.ty(dot.a).tensor_memory_layout().is_none()),
        });
        self.columns.positions.insert(value, self.columns.buffers.len());
        self.columns.buffers.push(TensorBuffer {
            span: op.span,
            purpose: format!("the {}x{scalar} {role}{name}", prose::shape(&ty.shape)),
            first_lane: 0,
            first_column: 0,
            columns: layout.columns(scalar.bytes()) * ty.slots(),
            slots: ty.slots(),
            lifetime: [self.now; 2],
        });
    }
}
