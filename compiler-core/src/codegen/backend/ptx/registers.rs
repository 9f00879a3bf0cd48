//! Names values, and knows which registers wgmma may update in place.

use std::fmt;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::accumulators::f32_accumulators;
use crate::ir::dense_map;
use crate::thread::{Block, If, Loop, Node, Nvidia, Op, Program, Pure, Val, Wgmma, Width, for_each_inst};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Operand {
    Register(Width, u32),
    /// A 16-bit register, which only conversions need.
    Half(u32),
    Constant(Width, u64),
    /// A constant, as a floating-point instruction spells it.
    Float(Width, u64),
}

pub(super) fn type_of(width: Width) -> &'static str {
    match width {
        Width::Bool => "pred",
        Width::B32 => "b32",
        Width::B64 => "b64",
    }
}

fn prefix(width: Width) -> &'static str {
    match width {
        Width::Bool => "%p",
        Width::B32 => "%r",
        Width::B64 => "%rd",
    }
}

impl Operand {
    pub(super) fn width(self) -> Width {
        match self {
            Self::Register(width, _) | Self::Constant(width, _) | Self::Float(width, _) => width,
            Self::Half(_) => Width::B32,
        }
    }

    pub(super) fn as_float(self) -> Self {
        if let Self::Constant(width, bits) = self {
            Self::Float(width, bits)
        } else {
            self
        }
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Register(width, number) => {
                f.write_str(prefix(width))?;
                f.write_str(itoa::Buffer::new().format(number))
            }
            Self::Half(number) => write!(f, "%h{number}"),
            Self::Constant(Width::B64, bits) if bits as i64 != i64::MIN => (bits as i64).fmt(f),
            Self::Constant(Width::B64, bits) => write!(f, "{bits:#x}"),
            Self::Constant(_, bits) if (bits as i32).unsigned_abs() < 1 << 20 => (bits as i32).fmt(f),
            Self::Constant(_, bits) => write!(f, "{bits:#x}"),
            Self::Float(Width::B64, bits) => write!(f, "0d{bits:016X}"),
            Self::Float(_, bits) => write!(f, "0f{bits:08X}"),
        }
    }
}

/// How often a value is read each time that it is written, as far as can be told: 2 stands for more than once.
#[derive(Clone, Copy, Default)]
struct Reads {
    /// The number of loops round its definition.
    depth: u32,
    count: u8,
    /// A loop's parameter is read either in a trip or after the last, never both.
    after_loop: u8,
    has_left_loop: bool,
}

pub(super) struct Registers<'a> {
    program: &'a Program,
    names: SecondaryMap<Val, Option<u32>>,
    /// By width, and then the halves.
    counts: [u32; 4],
    reads: SecondaryMap<Val, Reads>,
    /// The values that must only be written as floats, and the registers that they have been given.
    f32_accumulators: EntitySet<Val>,
    f32_registers: FxHashSet<Operand>,
}

impl<'a> Registers<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        let mut registers = Self {
            program,
            names: dense_map(program.vals.len()),
            counts: [0; 4],
            reads: dense_map(program.vals.len()),
            f32_accumulators: EntitySet::new(),
            f32_registers: FxHashSet::default(),
        };
        if program.target == crate::Target::Sm90 {
            registers.count_reads(&program.body, 0);
            registers.f32_accumulators = f32_accumulators(program);
        }
        registers
    }

    fn note_reads(&mut self, vals: &[Val], depth: u32) {
        for &val in vals {
            let reads = &mut self.reads[val];
            let times = if depth > reads.depth { 2 } else { 1 };
            let count = if reads.has_left_loop {
                &mut reads.after_loop
            } else {
                &mut reads.count
            };
            *count = (*count + times).min(2);
        }
    }

    /// Only one arm runs. So if one just hands on a value, that is no more than the other's first read of it.
    fn count_reads_in_arms(&mut self, branch: &If, depth: u32) {
        let mut read_in_arms = FxHashSet::default();
        for arm in &branch.arms {
            self.count_reads(&arm.block, depth);
            if !branch.results.is_empty() {
                for_each_inst(&arm.block, &mut |inst| read_in_arms.extend(inst.args.iter().copied()));
            }
        }
        for arm in &branch.arms {
            let only_hands_on = arm.block.is_empty();
            let mut yields = arm.yields.clone();
            yields.retain(|val| !(only_hands_on && read_in_arms.remove(val)));
            self.note_reads(&yields, depth);
        }
    }

    fn count_reads(&mut self, block: &Block, depth: u32) {
        for node in block {
            match node {
                Node::Inst(inst) => {
                    self.note_reads(&inst.args, depth);
                    inst.results.iter().for_each(|&val| self.reads[val].depth = depth);
                }
                Node::If(branch) => {
                    self.count_reads_in_arms(branch, depth);
                    branch.results.iter().for_each(|&val| self.reads[val].depth = depth);
                }
                Node::Loop(repeat) => {
                    self.note_reads(&repeat.inits, depth);
                    repeat.params.iter().for_each(|&val| self.reads[val].depth = depth + 1);
                    self.count_reads(&repeat.head, depth + 1);
                    // Whatever the head reads, it reads on the way out too.
                    let read_in_head: Vec<u8> = repeat.params.iter().map(|&val| self.reads[val].count).collect();
                    self.count_reads(&repeat.body, depth + 1);
                    self.note_reads(&repeat.nexts, depth + 1);
                    for (&val, after_loop) in repeat.params.iter().zip(read_in_head) {
                        self.reads[val] = Reads {
                            depth,
                            after_loop,
                            has_left_loop: true,
                            ..self.reads[val]
                        };
                    }
                    // What else the head defines may be read after the loop, in another one.
                    for node in &repeat.head {
                        let defined = match node {
                            Node::Inst(inst) => &inst.results[..],
                            Node::If(inner) => &inner.results,
                            Node::Loop(inner) => &inner.params,
                        };
                        defined.iter().for_each(|&val| self.reads[val].count = 2);
                    }
                }
            }
        }
    }

    /// Whether the one instruction that reads `val` may overwrite its register.
    fn is_last_read(&self, val: Val) -> bool {
        self.program.constant(val).is_none() && self.reads[val].count < 2 && self.reads[val].after_loop < 2
    }

    /// Whether `new`, which wgmma will use, may stay in the register of `old`.
    pub(super) fn can_take_over(&self, new: Val, old: Val) -> bool {
        self.is_last_read(old) && (self.holds_f32_accumulator(self.read(old)) || !self.f32_accumulators.contains(new))
    }

    pub(super) fn holds_f32_accumulator(&self, register: Operand) -> bool {
        self.f32_registers.contains(&register)
    }

    /// Where a loop's parameter is only ever updated, by wgmma and by instructions that read it last, gives every
    /// step of that its register, so that no copy is needed at the end of the trip.
    pub(super) fn keep_accumulators_in_place(&mut self, repeat: &Loop) {
        let mut roots: FxHashMap<Val, (Val, bool)> =
            repeat.params.iter().map(|&param| (param, (param, false))).collect();
        let mut steps = Vec::new();
        for node in &repeat.body {
            let inst = match node {
                Node::Inst(inst) => inst,
                // A branch that resets an accumulator, or else leaves it running.
                Node::If(branch) => {
                    let idle_arms = branch.arms.iter().filter(|arm| arm.block.is_empty());
                    for (old, &new) in idle_arms.flat_map(|arm| arm.yields.iter().zip(&branch.results)) {
                        if let Some(&(param, true)) = roots.get(old).filter(|_| self.is_last_read(*old)) {
                            roots.insert(new, (param, true));
                            steps.push((new, param));
                        }
                    }
                    continue;
                }
                Node::Loop(_) => continue,
            };
            let is_tied = matches!(
                inst.op,
                Op::Nvidia(Nvidia::WgmmaFence | Nvidia::WgmmaWait(_) | Nvidia::Wgmma(Wgmma { accumulate: true, .. }))
            );
            let updated = match inst.op {
                Op::Pure(Pure::Float(_)) => inst
                    .args
                    .iter()
                    .find(|arg| roots.contains_key(arg) && self.is_last_read(**arg))
                    .map_or(&[][..], std::slice::from_ref),
                Op::Nvidia(Nvidia::Wgmma(wgmma)) if is_tied => &inst.args[wgmma.mma.counts[0] + 1..],
                _ if is_tied => &inst.args,
                _ => continue,
            };
            for (old, &new) in updated
                .iter()
                .zip(&inst.results)
                .filter(|(old, _)| self.is_last_read(**old))
            {
                if let Some(&(param, has_wgmma)) = roots.get(old) {
                    roots.insert(new, (param, has_wgmma || is_tied));
                    steps.push((new, param));
                }
            }
        }
        let closed: FxHashSet<Val> = repeat
            .params
            .iter()
            .zip(&repeat.nexts)
            .filter(|(param, next)| roots.get(next) == Some(&(**param, true)))
            .map(|(&param, _)| param)
            .collect();
        steps
            .into_iter()
            .filter(|(_, param)| closed.contains(param))
            .for_each(|(step, param)| self.names[step] = self.names[param]);
    }

    pub(super) fn fresh(&mut self, width: Width) -> Operand {
        self.counts[width as usize] += 1;
        Operand::Register(width, self.counts[width as usize] - 1)
    }

    pub(super) fn half(&mut self) -> Operand {
        self.counts[3] += 1;
        Operand::Half(self.counts[3] - 1)
    }

    /// Says that `val` is in `register`.
    pub(super) fn bind(&mut self, val: Val, register: Operand) -> Operand {
        if let Operand::Register(_, number) = register {
            self.names[val] = Some(number);
        }
        register
    }

    /// The register for `val`: a new one, unless it has one already.
    pub(super) fn define(&mut self, val: Val) -> Operand {
        if self.names[val].is_some() {
            return self.read(val);
        }
        self.define_anew(val)
    }

    pub(super) fn define_anew(&mut self, val: Val) -> Operand {
        let register = self.fresh(self.program.width(val));
        if self.f32_accumulators.contains(val) {
            self.f32_registers.insert(register);
        }
        self.bind(val, register)
    }

    pub(super) fn define_all(&mut self, vals: &[Val]) -> Vec<Operand> {
        vals.iter().map(|&val| self.define(val)).collect()
    }

    pub(super) fn read(&self, val: Val) -> Operand {
        let width = self.program.width(val);
        self.program
            .constant(val)
            .map_or(Operand::Register(width, self.names[val].unwrap_or(0)), |bits| {
                Operand::Constant(width, bits)
            })
    }

    pub(super) fn declarations(&self) -> impl Iterator<Item = String> {
        let classes = [Width::Bool, Width::B32, Width::B64]
            .map(|width| (type_of(width), prefix(width)))
            .into_iter()
            .chain([("b16", "%h")]);
        classes
            .zip(self.counts)
            .filter(|(_, count)| *count > 0)
            .map(|((ty, prefix), count)| format!("\t.reg .{ty} {prefix}<{count}>;"))
    }
}
