//! Tiles to per-thread IR: each tensor becomes the registers that one thread holds of it.

mod atomic;
mod buffer;
mod chosen;
mod control;
mod convert;
mod counter;
mod debug;
mod direct_load;
mod dot;
mod fragments;
mod hints;
mod inline_asm;
mod math;
mod mbarrier;
mod memory;
mod partitions;
mod placements;
mod reduce;
mod scan;
mod scatter;
mod scratch;
mod shared;
mod tensor_memory;
mod tiles;
mod tma;
mod tma_rows;
mod warps;
mod wgmma;

use std::rc::Rc;

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;

use crate::{
    Diagnostic, Scalar, SharedAccess, SharedBuffer, TensorBuffer,
    analysis::{Analysis, Buffers},
    ir::{BlockId, Elementwise, Function, Op, OpId, OpKind, Value, Window, dense_map},
    layout::{Layout, apply, broadcast_mask, compress, invert_permutation, transposition},
    passes::{Budget, Settings},
    target::Feature,
    thread::{self, Buffer, BufferData, Builder, Int, Program, Pure, Val, Width},
};

/// The most per-thread values that a kernel may unroll into. The largest benchmark has about 20,000.
const MOST_VALUES: usize = 1 << 20;

/// A thread's elements of one tensor, in register order.
type Registers = Rc<[Val]>;

/// A tile in shared memory.
#[derive(Clone, Copy)]
struct Tile {
    buffer: Buffer,
    /// In bytes from the start of the buffer.
    slot: Val,
    /// Of a slice, the offset in bytes of its first element, with which those of the others are XORed.
    origin: Val,
}

/// The buffers that asynchronous work may be using, from their allocation to their release.
#[derive(Clone, Default)]
struct InFlight {
    copy_targets: Vec<Buffer>,
    store_sources: Vec<Buffer>,
    /// Where Triton waits for a dot, it need not name the tiles that the dot reads.
    dot_operands: Vec<Buffer>,
}

impl InFlight {
    fn retain(&mut self, keep: impl Fn(&Buffer) -> bool) {
        self.copy_targets.retain(&keep);
        self.store_sources.retain(&keep);
        self.dot_operands.retain(&keep);
    }

    fn contains(&self, buffer: &Buffer) -> bool {
        [&self.copy_targets, &self.store_sources, &self.dot_operands]
            .iter()
            .any(|list| list.contains(buffer))
    }
}

pub(crate) struct Lowered {
    pub program: Program,
    pub buffers: PrimaryMap<Buffer, BufferData>,
    /// The same buffers, once they have been given their places.
    pub placed: Vec<SharedBuffer>,
    pub tensor_buffers: Vec<TensorBuffer>,
    pub shared_accesses: Vec<SharedAccess>,
    pub placements: placements::Placements,
}

struct Lowerer<'a> {
    function: &'a Function,
    settings: &'a Settings<'a>,
    budget: Budget,
    analysis: Analysis,
    users: SecondaryMap<Value, smallvec::SmallVec<[OpId; 2]>>,
    b: Builder,
    registers: SecondaryMap<Value, Option<Registers>>,
    tiles: SecondaryMap<Value, Option<Tile>>,
    allocations: Buffers,
    in_flight: InFlight,
    /// The warps that run what is being lowered.
    warps: warps::Warps,
    specialised: Option<partitions::Specialised<'a>>,
    scratch: Option<scratch::Scratch>,
    tensor_memory: tensor_memory::TensorMemory,
    /// The loads from shared memory that are put off until a dot needs their elements, each with its tile.
    deferred: FxHashMap<Value, Value>,
    buffers: PrimaryMap<Buffer, BufferData>,
    shared_accesses: Vec<SharedAccess>,
    placements: placements::Placements,
    diagnostics: Vec<Diagnostic>,
    /// Within a scan's region, whether this thread's operands are real. Where they are not, no assertion may fail.
    operands_are_real: Option<Val>,
    /// What is left of the shared memory that Triton gives the op that is being lowered.
    window: Option<Window>,
}

pub(crate) fn lower(
    function: &Function,
    settings: &Settings,
    budget: Budget,
    remarks: &mut Vec<Diagnostic>,
) -> Result<Lowered, Diagnostic> {
    let users = function.users();
    let deferred = tiles::deferred_loads(function, &users, settings.as_written);
    let crew = &partitions::Crew::of(function, settings)?;
    let mut lowerer = Lowerer {
        function,
        settings,
        budget,
        analysis: Analysis::of(function),
        users,
        b: Builder::new(settings.target, crew.warps * settings.target.warp_size()),
        registers: dense_map(function.values.len()),
        tiles: SecondaryMap::new(),
        allocations: Buffers::of(function)?,
        in_flight: InFlight::default(),
        warps: warps::Warps {
            first: 0,
            count: settings.num_warps,
        },
        specialised: None,
        scratch: None,
        tensor_memory: tensor_memory::TensorMemory::default(),
        deferred,
        buffers: PrimaryMap::new(),
        shared_accesses: Vec::new(),
        placements: placements::Placements::default(),
        diagnostics: Vec::new(),
        operands_are_real: None,
        window: None,
    };
    let parameters = crate::program::parameters(function);
    for (index, (&value, parameter)) in function[function.entry()].args.iter().zip(&parameters).enumerate() {
        lowerer.b.span = parameter.span;
        let scalar = lowerer.scalar(value);
        let val = lowerer.b.pure(Pure::Parameter(index as u32), &[], Width::of(scalar));
        lowerer.bind_known(value, val);
    }
    lowerer.b.span = function.span;
    let scratch = lowerer.claim_scratch()?;
    lowerer.claim_tensor_memory()?;
    lowerer.program(crew)?;
    let Lowerer {
        b,
        buffers,
        shared_accesses,
        placements,
        diagnostics,
        tensor_memory,
        ..
    } = lowerer;
    remarks.extend(diagnostics);
    let (vals, body) = b.finish();
    let name = thread::symbol(&function.name);
    let program = Program {
        keeps_subnormals: settings.keeps_subnormals,
        name,
        target: settings.target,
        num_warps: crew.warps,
        max_registers: crew.max_registers,
        scratch,
        parameters,
        shared_bytes: function.reserved_shared_bytes.unwrap_or(0),
        vals,
        body,
    };
    Ok(Lowered {
        program,
        buffers,
        placed: Vec::new(),
        tensor_buffers: tensor_memory.into_buffers(),
        shared_accesses,
        placements,
    })
}

impl<'a> Lowerer<'a> {
    fn get(&self, value: Value) -> Registers {
        self.registers[value]
            .clone()
            .expect("a value is lowered before its uses")
    }

    fn set(&mut self, value: Value, registers: impl Into<Registers>) {
        self.registers[value] = Some(registers.into());
    }

    /// Makes `to` stand for the same registers or tile as `from`.
    fn forward(&mut self, from: Value, to: Value) {
        self.registers[to] = self.registers[from].clone();
        self.tiles[to] = self.tiles[from];
    }

    /// Binds a scalar to a value that nothing computes, and tells the builder what is known of it.
    fn bind_known(&mut self, value: Value, val: Val) {
        let scalar = self.scalar(value);
        let twos = if scalar.is_float() || scalar == Scalar::I1 {
            0
        } else {
            self.analysis.facts(value).twos_outside(0)
        };
        self.b
            .assume_bits(val, scalar.mask() & u64::MAX << twos.min(scalar.bits() - 1));
        self.set(value, [val]);
    }

    /// The type as which the elements of `value` are held.
    fn scalar(&self, value: Value) -> Scalar {
        self.function.ty(value).elem.storage()
    }

    fn layout(&self, value: Value) -> Layout {
        self.function
            .ty(value)
            .layout()
            .cloned()
            .unwrap_or_else(|| Layout::replicated(1, self.threads()))
    }

    fn register_count(&self, value: Value) -> usize {
        self.function.ty(value).layout().map_or(1, Layout::register_count)
    }

    /// The image of the thread's number under `bases`.
    fn of_thread(&mut self, bases: &[u32]) -> Val {
        let thread = self.thread_id();
        self.b.linear_map(thread, bases)
    }

    /// Whether the bits of the thread's number under `mask` are `bits`.
    fn thread_has(&mut self, mask: u32, bits: u32) -> Val {
        let thread = self.thread_id();
        let masked = self.b.int_by(Int::And, thread, mask.into());
        self.b.cmp_to(crate::ir::IntPredicate::Eq, masked, bits.into())
    }

    /// Whether the bits under `mask` of the index of the element in `register` are `bits`.
    fn index_has(&mut self, layout: &Layout, register: usize, mask: u32, bits: u32) -> Val {
        if (layout.index_of(register) ^ bits) & mask & layout.register_mask() != 0 {
            return self.b.boolean(false);
        }
        let bases = layout.thread_bases();
        let in_thread = |of: u32| {
            bases
                .iter()
                .enumerate()
                .map(|(at, basis)| u32::from(basis & mask & of != 0) << at)
                .sum()
        };
        self.thread_has(in_thread(mask), in_thread(bits))
    }

    /// The index of each of the thread's elements.
    fn indices(&mut self, layout: &Layout) -> Vec<Val> {
        let first = self.of_thread(&layout.thread_bases());
        (0..layout.register_count())
            .map(|register| self.b.int_by(Int::Add, first, layout.index_of(register).into()))
            .collect()
    }

    fn touch(&mut self, touch: thread::Touch) {
        self.b.effect(thread::Op::Touch(touch), &[], &[]);
    }

    /// Refuses to unroll `more` values past the limit.
    fn reserve(&self, more: usize) -> Result<(), Diagnostic> {
        if self.b.size().saturating_add(more) <= MOST_VALUES {
            return Ok(());
        }
        let message = format!("unrolled, this kernel would take each thread more than {MOST_VALUES} instructions");
        Err(Diagnostic::error("limit-exceeded", self.b.span, message)
            .note("use smaller blocks in a loop, or more warps"))
    }

    /// Lowers a block, and returns its terminator's operands.
    fn block(&mut self, block: BlockId) -> Result<&'a [Value], Diagnostic> {
        let function = self.function;
        let outer = self.in_flight.clone();
        for &id in &function[block].ops {
            self.b.span = function[id].span;
            let outer_window = std::mem::replace(&mut self.window, function[id].window);
            self.op(&function[id])?;
            self.window = outer_window;
            if self.settings.inspect {
                self.record_placements(&function[id]);
            }
        }
        self.in_flight.retain(|buffer| outer.contains(buffer));
        Ok(&function[function.terminator(block)].operands)
    }

    fn op(&mut self, op: &'a Op) -> Result<(), Diagnostic> {
        let held = op
            .results
            .iter()
            .chain(&op.operands)
            .filter(|value| !self.deferred.contains_key(value));
        let largest = held.map(|&value| self.register_count(value)).max().unwrap_or(0);
        self.reserve(largest.saturating_mul(32))?;
        if op.kind.is_control_flow() {
            self.keep_chosen_buffers(op);
        }
        match &op.kind {
            OpKind::Yield | OpKind::Condition | OpKind::Return | OpKind::Assume => {}
            OpKind::Hint(hint) => self.hint(op, hint),
            OpKind::For(_) => self.for_loop(op)?,
            OpKind::While => self.while_loop(op)?,
            OpKind::If => self.branch(op)?,
            OpKind::Barrier => drop(self.b.effect(thread::Op::Barrier, &[], &[])),
            OpKind::Load(hints) => {
                let elements = self.load(op, *hints);
                self.set(op.results[0], elements);
            }
            OpKind::Store(hints) => self.store(op, *hints),
            OpKind::AtomicRmw(kind, order) => self.atomic(op, Some(*kind), *order),
            OpKind::AtomicCas(order) => self.atomic(op, None, *order),
            _ if self.is_tensor_op(op) => self.tensor_op(op)?,
            OpKind::Shared(kind) => self.shared_op(op, kind),
            OpKind::Mbarrier(kind) => self.mbarrier(op, *kind)?,
            OpKind::Tma(kind) => self.tma(op, *kind)?,
            OpKind::WarpSpecialize(_) => self.specialise(op)?,
            OpKind::Elementwise(Elementwise::Select) if self.function.ty(op.results[0]).is_staged() => {
                self.select_tile(op)
            }
            OpKind::Dot(_) | OpKind::DotScaled(_) => self.dot(op)?,
            OpKind::Reduce { axis } => self.reduce(op, *axis as usize)?,
            OpKind::Scan { axis, reverse } => self.scan(op, *axis as usize, *reverse)?,
            OpKind::Gather { axis } => self.gather(op, *axis as usize),
            OpKind::Histogram => self.histogram(op),
            OpKind::Assert(message) => self.assert(op, message),
            OpKind::Print(print) => self.print(op, print),
            OpKind::InlineAsm(asm) => self.inline_asm(op, asm)?,
            OpKind::Split => {
                for (half, &result) in (0..).zip(&op.results) {
                    let registers = self.pick(op.input(), result, |index| index << 1 | half);
                    self.set(result, registers);
                }
            }
            _ => {
                let registers = self.compute(op)?;
                self.set(op.results[0], registers);
            }
        }
        Ok(())
    }

    /// The registers of `result`, whose element `i` is element `source(i)` of `operand` and is in the same thread.
    fn pick(&self, operand: Value, result: Value, source: impl Fn(u32) -> u32) -> Vec<Val> {
        let from = self.layout(operand);
        let to = self.layout(result);
        let registers = self.get(operand);
        (0..to.register_count())
            .map(|register| registers[from.register_of(source(to.index_of(register)))])
            .collect()
    }

    /// Lowers an op that has one result and no effect.
    fn compute(&mut self, op: &Op) -> Result<Vec<Val>, Diagnostic> {
        let result = op.results.first().copied().ok_or_else(|| self.unsupported(op))?;
        let scalar = self.scalar(result);
        let count = self.register_count(result);
        let shape = |value| &self.function.ty(value).shape;
        Ok(match &op.kind {
            OpKind::Constant(bits) => vec![self.b.constant(Width::of(scalar), *bits); count],
            OpKind::DenseConstant(elements) => self.dense_constant(elements, result)?,
            OpKind::ProgramId(axis) => vec![self.b.pure(Pure::ProgramId(*axis), &[], Width::B32)],
            OpKind::NumPrograms(axis) => vec![self.b.pure(Pure::NumPrograms(*axis), &[], Width::B32)],
            OpKind::ThreadId => vec![self.b.pure(Pure::ThreadId, &[], Width::B32)],
            OpKind::WarpId => vec![self.b.pure(Pure::WarpId, &[], Width::B32)],
            OpKind::MakeRange { start } => {
                let indices = self.indices(&self.layout(result));
                indices
                    .into_iter()
                    .map(|index| self.b.int_by(Int::Add, index, *start as u64))
                    .collect()
            }
            OpKind::Elementwise(elementwise) => {
                let registers: Vec<Registers> = op.operands.iter().map(|&operand| self.get(operand)).collect();
                let operands: Vec<_> = op
                    .operands
                    .iter()
                    .zip(&registers)
                    .map(|(&operand, held)| (self.scalar(operand), &held[..]))
                    .collect();
                math::elementwise(&mut self.b, *elementwise, &operands, scalar)
            }
            OpKind::AddPtr => self.add_pointers(op),
            OpKind::Splat | OpKind::Unsplat => vec![self.get(op.input())[0]; count],
            OpKind::ExpandDims { .. } | OpKind::Reshape { .. } => self.get(op.input()).to_vec(),
            OpKind::Broadcast => {
                let kept = !broadcast_mask(shape(op.input()), shape(result));
                self.pick(op.input(), result, |index| compress(index, kept))
            }
            OpKind::Trans { order } => {
                let source = invert_permutation(&transposition(shape(op.input()), order));
                self.pick(op.input(), result, |index| apply(&source, index))
            }
            OpKind::Join => {
                let layout = self.layout(result);
                let halves = [0, 1].map(|half| self.pick(op.operands[half], result, |index| index >> 1));
                let choose = |register: usize| {
                    let is_second = self.index_has(&layout, register, 1, 1);
                    self.b.select(is_second, halves[1][register], halves[0][register])
                };
                (0..count).map(choose).collect()
            }
            OpKind::ConvertLayout => {
                let from = self.layout(op.input());
                let to = self.layout(result);
                let source = self.get(op.input());
                self.convert(&[(scalar, source.to_vec())], &from, &to, "a layout conversion")
                    .remove(0)
            }
            _ => return Err(self.unsupported(op)),
        })
    }

    /// Refuses `op` on a target that lacks `feature`, which is called `name`.
    fn require(&self, op: &Op, feature: Feature, name: &str) -> Result<(), Diagnostic> {
        let target = self.settings.target;
        if target.has(feature) {
            return Ok(());
        }
        let op_name = crate::syntax::op_name(self.function, op);
        let message = format!("`{op_name}` needs {name}, which {target} does not have");
        Err(Diagnostic::error("unsupported", op.span, message))
    }

    fn unsupported(&self, op: &Op) -> Diagnostic {
        Diagnostic::error(
            "unsupported",
            op.span,
            format!(
                "`{}` cannot be compiled here",
                crate::syntax::op_name(self.function, op)
            ),
        )
    }

    /// Each thread picks its elements out of all that a register may hold.
    fn dense_constant(&mut self, elements: &[u64], result: Value) -> Result<Vec<Val>, Diagnostic> {
        self.reserve(elements.len())?;
        let width = Width::of(self.scalar(result));
        let everything: Vec<Val> = elements.iter().map(|&bits| self.b.constant(width, bits)).collect();
        let everywhere = Layout::replicated(elements.len() as u32, self.threads());
        Ok(self
            .convert(
                &[(self.scalar(result), everything)],
                &everywhere,
                &self.layout(result),
                "a constant",
            )
            .remove(0))
    }
}
