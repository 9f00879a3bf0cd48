//! PTX. Registers stay virtual, since ptxas allocates them.

mod accumulators;
mod arithmetic;
mod calls;
mod disguise;
mod matrix;
mod memory;
mod pressure;
mod registers;
mod tcgen05;
mod tma;
mod version;

use std::fmt;

use cranelift_entity::EntitySet;
use rustc_hash::{FxHashMap, FxHashSet};

use registers::{Operand, Registers, type_of};
use version::{Reach, Version};

use super::Emitted;
use crate::{
    Listing, Parameter, Scalar, Span,
    thread::{Block, Group, If, Inst, Loop, MatrixLine, Node, Nvidia, Op, Program, Pure, TileMove, Val, for_each_inst},
};

/// Appends an instruction, with the span of the one being emitted.
macro_rules! put {
    ($emitter:expr, $($text:tt)*) => {
        $emitter.body.push($emitter.span, format_args!("\t{};", format_args!($($text)*)))
    };
}
use put;

struct Emitter<'a> {
    program: &'a Program,
    registers: Registers<'a>,
    body: Listing,
    span: Option<Span>,
    labels: u32,
    /// The mnemonic of a branch.
    jump: &'static str,
    /// The warps that run what is being emitted, if not all do.
    group: Option<Group>,
    calls: calls::Calls,
    /// The 64-bit value that each pair of words is joined into.
    joins: FxHashMap<&'a [Val], Val>,
    /// Those that a load has already defined.
    loaded_whole: FxHashSet<Val>,
    /// The values that ptxas must not take for constants, and the zero that disguises them, if there are any.
    fragile: EntitySet<Val>,
    zero: Option<Operand>,
    wgmma_factors: EntitySet<Val>,
    /// Their lines count within `body`. Absent if they are not wanted.
    matrix_lines: Option<Vec<MatrixLine>>,
}

pub(super) fn emit(program: &Program, inspect: bool) -> Emitted {
    let mut joins = FxHashMap::default();
    let mut jump = "bra.uni";
    for_each_inst(&program.body, &mut |inst| match inst.op {
        Op::Pure(Pure::Join) => drop(joins.insert(&inst.args[..], inst.results[0])),
        // People read the thread's number this way and branch on it, so a warp may not stay together.
        Op::Nvidia(Nvidia::InlineAsm(_)) => jump = "bra",
        _ => {}
    });
    let (body, calls, loaded_whole) = Default::default();
    let mut emitter = Emitter {
        program,
        registers: Registers::new(program),
        body,
        span: None,
        labels: 0,
        jump,
        group: None,
        calls,
        joins,
        loaded_whole,
        fragile: disguise::fragile_values(program),
        zero: None,
        wgmma_factors: disguise::wgmma_factors(program),
        matrix_lines: inspect.then(Vec::new),
    };
    if !emitter.fragile.is_empty() {
        emitter.zero = Some(emitter.run_time_zero());
    }
    emitter.block(&program.body);
    emitter.span = None;
    put!(emitter, "ret");
    let resources = pressure::estimate(program);
    let (asm, matrix_lines) = emitter.finish(resources.spill_bytes > 0);
    Emitted {
        asm,
        resources,
        matrix_lines,
    }
}

fn parameter_bits(parameter: &Parameter) -> u32 {
    8 * if parameter.pointer {
        Scalar::I64
    } else {
        parameter.scalar
    }
    .bytes()
}

/// Things side by side in braces, as PTX writes a vector.
struct Vector<I>(I);

impl<I: Iterator<Item: fmt::Display> + Clone> fmt::Display for Vector<I> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut separator = "{";
        for item in self.0.clone() {
            f.write_str(std::mem::replace(&mut separator, ", "))?;
            item.fmt(f)?;
        }
        f.write_str("}")
    }
}

impl Emitter<'_> {
    fn finish(self, spills: bool) -> (Listing, Vec<MatrixLine>) {
        let program = self.program;
        let version = Version::needed_by(program);
        let mut out = Listing::default();
        let mut plain = |text: fmt::Arguments| out.push(None, text);
        plain(format_args!(".version {version}"));
        plain(format_args!(
            ".target {}{}",
            program.target,
            Reach::of(program).suffix()
        ));
        plain(format_args!(".address_size 64"));
        plain(format_args!(""));
        self.calls
            .declarations()
            .iter()
            .for_each(|line| plain(format_args!("{line}")));
        if program.shared_bytes > 0 {
            plain(format_args!(".extern .shared .align 1024 .b8 $shared[];"));
        }
        if let Some(pool) = program.scratch {
            plain(format_args!(
                ".global .align {} .b8 $scratch[{}];",
                tma::MAP_BYTES,
                pool.bytes()
            ));
        }
        plain(format_args!(".visible .entry {}(", program.name));
        for (index, parameter) in program.parameters.iter().enumerate() {
            let comma = if index + 1 < program.parameters.len() { "," } else { "" };
            out.push(
                Some(parameter.span),
                format_args!(
                    "\t.param .b{} {}_param_{index}{comma}",
                    parameter_bits(parameter),
                    program.name
                ),
            );
        }
        // Left to choose for a kernel that spills much, ptxas gives up and uses 32 registers.
        let registers = match program.max_registers {
            Some(most) => Some(format!(".maxnreg {most}")),
            None => spills.then(|| ".minnctapersm 1".into()),
        };
        [")".into(), format!(".reqntid {}", program.threads())]
            .into_iter()
            .chain(registers)
            .chain(["{".into()])
            .chain(self.registers.declarations())
            .for_each(|line| out.push(None, format_args!("{line}")));
        let mut matrix_lines = self.matrix_lines.unwrap_or_default();
        for matrix in &mut matrix_lines {
            matrix.line += out.spans.len() as u32;
        }
        out.text += &self.body.text;
        out.spans.extend(self.body.spans);
        out.push(None, format_args!("}}"));
        (out, matrix_lines)
    }

    fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels
    }

    fn place(&mut self, label: u32) {
        self.body.push(self.span, format_args!("$L{label}:"));
    }

    /// `val` in a register, even if it is a constant.
    fn in_register(&mut self, val: Val) -> Operand {
        match self.registers.read(val) {
            constant @ Operand::Constant(..) => self.copy(constant),
            register => register,
        }
    }

    fn copy(&mut self, source: Operand) -> Operand {
        let copy = self.registers.fresh(source.width());
        self.mov(copy, source);
        copy
    }

    fn mov(&mut self, to: Operand, from: Operand) {
        if self.registers.holds_f32_accumulator(to) {
            put!(self, "mov.f32 {to}, {}", from.as_float());
        } else {
            put!(self, "mov.{} {to}, {from}", type_of(to.width()));
        }
    }

    /// What to put in front of an instruction so that it runs only where `predicate` holds.
    fn guard(&mut self, predicate: Val) -> String {
        if self.program.constant(predicate) == Some(1) {
            String::new()
        } else {
            format!("@{} ", self.in_register(predicate))
        }
    }

    fn block(&mut self, block: &Block) {
        for node in block {
            match node {
                Node::Inst(inst) => self.inst(inst),
                Node::If(branch) => self.branch(branch),
                Node::Loop(repeat) => self.repeat(repeat),
            }
        }
    }

    /// Sets all of `destinations` at once.
    fn assign(&mut self, destinations: &[Operand], sources: &[Val]) {
        let mut moves: Vec<_> = destinations
            .iter()
            .zip(sources)
            .map(|(&to, &from)| (to, self.registers.read(from)))
            .filter(|(to, from)| to != from)
            .collect();
        let written: FxHashSet<Operand> = moves.iter().map(|&(to, _)| to).collect();
        moves
            .iter_mut()
            .filter(|(_, from)| written.contains(from))
            .for_each(|(_, from)| *from = self.copy(*from));
        for (to, from) in moves {
            self.mov(to, from);
        }
    }

    fn branch(&mut self, branch: &If) {
        let results = self.registers.define_all(&branch.results);
        let otherwise = self.label();
        let end = self.label();
        let jump = self.jump;
        let has_else = !results.is_empty() || !branch.arms[1].block.is_empty();
        self.span = Some(branch.span);
        let condition = self.in_register(branch.condition);
        put!(self, "@!{condition} {jump} $L{otherwise}");
        for (arm, label) in branch.arms.iter().zip([otherwise, end]).take(1 + usize::from(has_else)) {
            let outer = self.group;
            self.group = arm.group.or(outer);
            self.block(&arm.block);
            self.group = outer;
            self.span = Some(branch.span);
            self.assign(&results, &arm.yields);
            if has_else && label == otherwise {
                put!(self, "{jump} $L{end}");
            }
            self.place(label);
        }
    }

    fn repeat(&mut self, repeat: &Loop) {
        let params = self.registers.define_all(&repeat.params);
        let top = self.label();
        let end = self.label();
        let jump = self.jump;
        self.span = Some(repeat.span);
        self.assign(&params, &repeat.inits);
        // With the test at the bottom a trip has one branch, but the head is emitted twice.
        let is_short = repeat.head.len() <= 8
            && repeat
                .head
                .iter()
                .all(|node| matches!(node, Node::Inst(Inst { op: Op::Pure(_), .. })));
        let test = |emitter: &mut Self, negation: &str, label: u32| {
            emitter.block(&repeat.head);
            emitter.span = Some(repeat.span);
            let proceed = emitter.in_register(repeat.proceed);
            put!(emitter, "@{negation}{proceed} {jump} $L{label}");
        };
        if is_short {
            test(self, "!", end);
            self.place(top);
        } else {
            self.place(top);
            test(self, "!", end);
        }
        self.registers.keep_accumulators_in_place(repeat);
        self.block(&repeat.body);
        self.span = Some(repeat.span);

        self.assign(&params, &repeat.nexts);
        if is_short {
            test(self, "", top);
        } else {
            put!(self, "{jump} $L{top}");
        }
        self.place(end);
    }

    fn inst(&mut self, inst: &Inst) {
        self.span = Some(inst.span);
        let args = &inst.args[..];
        match &inst.op {
            Op::Pure(Pure::Join) if self.loaded_whole.contains(&inst.results[0]) => {}
            Op::Pure(op) => self.pure(*op, args, inst.results[0]),
            Op::ShuffleXor(mask) => {
                let value = self.in_register(args[0]);
                let result = self.registers.define(inst.results[0]);
                put!(self, "shfl.sync.bfly.b32 {result}, {value}, {mask}, 31, -1");
            }
            Op::Shuffle => {
                let value = self.in_register(args[0]);
                let lane = self.registers.read(args[1]);
                let result = self.registers.define(inst.results[0]);
                put!(self, "shfl.sync.idx.b32 {result}, {value}, {lane}, 31, -1");
            }
            Op::Any => {
                let condition = self.in_register(args[0]);
                let result = self.registers.define(inst.results[0]);
                put!(self, "vote.sync.any.pred {result}, {condition}, -1");
            }
            Op::Load(access) => self.load(access, inst),
            Op::Store(access) => self.store(access, args),
            Op::Atomic(atomic) => self.atomic(atomic, inst),
            Op::Barrier => match self.group {
                None => put!(self, "bar.sync 0"),
                // Even for one warp: `bar.warp.sync` does not wait for its loads, which TMA could then overtake.
                Some(Group { barrier, warps, .. }) => put!(self, "bar.sync {barrier}, {}", 32 * warps),
            },
            Op::Fail(message) => self.fail(message, args[0]),
            Op::Mma(mma) => self.mma(mma, inst),
            Op::Tile(op) => self.tile_move(op, inst),
            Op::Nvidia(op) => self.nvidia(op, inst),
            Op::Amd(_) => unreachable!("lowering makes these for AMD alone"),
            Op::Touch(_) => unreachable!("touches have become barriers"),
        }
    }

    fn tile_move(&mut self, op: &TileMove, inst: &Inst) {
        match op {
            TileMove::LoadMatrix { access, transposed } => self.load_matrix(access, *transposed, inst),
            TileMove::StoreMatrix { access, transposed } => self.store_matrix(access, *transposed, &inst.args),
            TileMove::LoadTransposed { .. } => unreachable!("no NVIDIA target has the feature"),
            TileMove::Copy(copy) => self.copy_async(&copy.access, copy.source_offset, &inst.args),
            TileMove::CopyCommit => put!(self, "cp.async.commit_group"),
            TileMove::CopyWait(pending) => put!(self, "cp.async.wait_group {pending}"),
        }
    }

    fn nvidia(&mut self, op: &Nvidia, inst: &Inst) {
        match op {
            Nvidia::Fence(scope) => put!(self, "fence.acq_rel.{}", memory::scope_name(*scope)),
            Nvidia::ProxyFence => put!(self, "fence.proxy.async.shared::cta"),
            Nvidia::WgmmaFence => self.wgmma_fence(inst),
            Nvidia::Wgmma(wgmma) => self.wgmma(wgmma, inst),
            Nvidia::WgmmaCommit => put!(self, "wgmma.commit_group.sync.aligned"),
            Nvidia::WgmmaWait(pending) => self.wgmma_wait(*pending, inst),
            Nvidia::Elect => {
                let is_elected = self.registers.define(inst.results[0]);
                put!(self, "elect.sync _|{is_elected}, -1");
            }
            Nvidia::WarpBarrier => put!(self, "bar.warp.sync -1"),
            Nvidia::ProgramBarrier => put!(self, "barrier.sync {}", Group::PROGRAM_BARRIER),
            Nvidia::SetRegisters { count, is_more } => {
                let way = if *is_more { "inc" } else { "dec" };
                put!(self, "setmaxnreg.{way}.sync.aligned.u32 {count}");
            }
            Nvidia::Mbarrier(op) => self.mbarrier(*op, &inst.args),
            Nvidia::Tma(op) => self.tma(*op, &inst.args),
            Nvidia::Tcgen05(op) => self.tcgen05(*op, inst),
            Nvidia::Print(format) => self.print(format, &inst.args),
            Nvidia::InlineAsm(asm) => self.inline_asm(asm, inst),
        }
    }

    /// The two 16-bit halves of a word, each in its own register.
    fn halves(&mut self, word: Val) -> [Operand; 2] {
        let word = self.disguised(word);
        let halves = [self.registers.half(), self.registers.half()];
        put!(self, "mov.b32 {}, {word}", Vector(halves.iter()));
        halves
    }
}
