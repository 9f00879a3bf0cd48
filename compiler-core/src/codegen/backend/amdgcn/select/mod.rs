//! Instruction selection: per-thread IR to machine instructions on virtual words.
//!
//! Every instruction is translated where it stands. One that a later instruction absorbs (a negation, a shift, part
//! of an address) is left without users, and the scheduler drops it.

mod arguments;
mod buffer;
mod copies;
mod float;
mod integer;
mod lanes;
mod memory;
mod operands;
mod packed;
mod sums;
mod uniform;

use std::ops::Range;

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};

use self::{memory::Based, operands::Derived, uniform::Uniformity};
use super::{
    abi::Abi,
    chip::Chip,
    machine::{Block, File, Form, Function, If, Inst, Loop, Node, Operand},
    opcodes::*,
};
use crate::{
    diagnostic::{Diagnostic, Span},
    target::{Input, MatrixInstruction},
    thread::{self, Amd, Program, Pure, TileMove, Val, Width},
};

/// The low and high words of a value, each a register or a constant. A `Bool` is one mask, in the first place.
type Value = [Operand; 2];

fn single(operand: Operand) -> Value {
    [operand, Operand::None]
}

fn halves(pair: Operand) -> Value {
    [pair.slice(0, 1), pair.slice(1, 1)]
}

#[derive(Clone, Copy, Default)]
struct Facts<'a> {
    value: Value,
    definition: Option<&'a thread::Inst>,
    /// The serial number of the scope that defines it.
    scope: u32,
    uses: u32,
}

struct Scope {
    serial: u32,
    nodes: Vec<Node>,
    /// Of a loop, the first word that it defines.
    first_word: Option<usize>,
}

struct Selector<'a> {
    program: &'a Program,
    chip: &'static Chip,
    abi: &'a Abi,
    function: Function,
    uniformity: Uniformity,
    facts: Vec<Facts<'a>>,
    scopes: Vec<Scope>,
    serials: u32,
    /// Each with the depth and the serial number of the scope in which it was made.
    derived: FxHashMap<Derived, (Operand, usize, u32)>,
    /// The words that were made outside the loops that were open then, each with the depth of its scope.
    hoisted: FxHashMap<usize, usize>,
    based: FxHashMap<Val, Based>,
    /// The results of instructions that do the work of two.
    absorbing: FxHashSet<Operand>,
    /// The index of the form for each instruction, its inputs, and whether it is scaled.
    matrix_forms: FxHashMap<(*const MatrixInstruction, [Input; 2], bool), i32>,
    /// The stores of zeros that the copies just made still owe.
    fills: Vec<Inst>,
    arrived: arguments::Arrived,
    span: Span,
}

pub(super) fn select(program: &Program, chip: &'static Chip, abi: &Abi) -> Result<(Function, Block), Diagnostic> {
    let mut selector = Selector {
        program,
        chip,
        abi,
        function: Function::default(),
        uniformity: Uniformity::of(program),
        facts: vec![Facts::default(); program.vals.len()],
        scopes: vec![Scope {
            serial: 0,
            first_word: None,
            nodes: Vec::new(),
        }],
        serials: 0,
        derived: FxHashMap::default(),
        hoisted: FxHashMap::default(),
        based: FxHashMap::default(),
        absorbing: FxHashSet::default(),
        matrix_forms: FxHashMap::default(),
        fills: Vec::new(),
        arrived: arguments::Arrived::default(),
        span: Span::default(),
    };
    selector.count_uses(&program.body);
    selector.receive_arguments();
    selector.block(&program.body)?;
    let block = selector.close(Vec::new());
    Ok((selector.function, block))
}

impl<'a> Selector<'a> {
    fn count_uses(&mut self, block: &thread::Block) {
        for node in block {
            match node {
                thread::Node::Inst(inst) => self.count(&inst.args),
                thread::Node::If(branch) => {
                    for arm in &branch.arms {
                        self.count_uses(&arm.block);
                        self.count(&arm.yields);
                    }
                }
                thread::Node::Loop(repeat) => {
                    self.count_uses(&repeat.head);
                    self.count_uses(&repeat.body);
                    self.count(&repeat.inits);
                    self.count(&repeat.nexts);
                }
            }
        }
    }

    fn count(&mut self, vals: &[Val]) {
        vals.iter().for_each(|val| self.facts[val.index()].uses += 1);
    }

    fn value(&self, val: Val) -> Value {
        match (self.program.constant(val), self.program.width(val)) {
            (None, _) => self.facts[val.index()].value,
            (Some(bit), Width::Bool) => single(if bit == 0 { Operand::ZERO } else { Operand::ONES }),
            (Some(bits), Width::B32) => single(Operand::Constant(bits as u32)),
            (Some(bits), Width::B64) => [bits as u32, (bits >> 32) as u32].map(Operand::Constant),
        }
    }

    /// A `B32`, a `Bool`'s mask, or the low word of a `B64`.
    fn word(&self, val: Val) -> Operand {
        self.value(val)[0]
    }

    fn is_wide(&self, val: Val) -> bool {
        self.program.width(val) == Width::B64
    }

    /// The bits of `val` that are not known to be zero.
    fn maybe_ones(&self, val: Val) -> u64 {
        self.program.vals[val].maybe_ones
    }

    fn define(&mut self, val: Val, value: Value) {
        self.facts[val.index()].value = value;
    }

    /// The pure instruction that defines `val`, and its arguments.
    fn definition(&self, val: Val) -> Option<(Pure, &'a [Val])> {
        let inst = self.facts[val.index()].definition?;
        if let thread::Op::Pure(op) = inst.op {
            Some((op, &inst.args))
        } else {
            None
        }
    }

    /// Whether the instruction that defines `val` goes away, and is run no more often, if its user absorbs it.
    /// Taking apart one that has itself absorbed another would only bring that one back.
    fn is_absorbable(&self, val: Val) -> bool {
        let facts = &self.facts[val.index()];
        facts.uses == 1 && facts.scope == self.scope().serial && !self.absorbing.contains(&facts.value[0])
    }

    fn scope(&self) -> &Scope {
        self.scopes.last().expect("the outermost scope stays open")
    }

    fn push_node(&mut self, node: Node) {
        self.scopes
            .last_mut()
            .expect("the outermost scope stays open")
            .nodes
            .push(node);
    }

    fn push(&mut self, inst: Inst) {
        self.push_node(Node::Inst(inst));
    }

    fn open(&mut self, first_word: Option<usize>) {
        self.serials += 1;
        self.scopes.push(Scope {
            serial: self.serials,
            first_word,
            nodes: Vec::new(),
        });
    }

    fn close(&mut self, copies: Vec<Inst>) -> Block {
        Block {
            nodes: self.scopes.pop().expect("a scope is open").nodes,
            copies,
        }
    }

    fn unsupported(&self, what: impl std::fmt::Debug) -> Diagnostic {
        Diagnostic::error(
            "unsupported",
            self.span,
            format!("{} has no instruction for {what:?}", self.chip.target),
        )
    }

    fn block(&mut self, block: &'a thread::Block) -> Result<(), Diagnostic> {
        for nodes in block.chunk_by(packed::are_one_op) {
            if copies::ends_run(&nodes[0]) {
                self.fill_masked_copies();
            }
            match nodes {
                [thread::Node::Inst(inst)] => self.inst(inst)?,
                [thread::Node::If(branch)] => self.branch(branch)?,
                [thread::Node::Loop(repeat)] => self.repeat(repeat)?,
                _ => self.elementwise(nodes)?,
            }
        }
        self.fill_masked_copies();
        Ok(())
    }

    fn inst(&mut self, inst: &'a thread::Inst) -> Result<(), Diagnostic> {
        use thread::Op;
        self.span = inst.span;
        let args = &inst.args[..];
        let value = match &inst.op {
            Op::Pure(op @ Pure::FloatToInt { .. }) if self.uniformity.is_uniform(inst.results[0]) => {
                let [word, _] = self.pure(*op, args, inst.results[0])?;
                single(self.in_file(word, File::Scalar))
            }
            Op::Pure(op) => self.pure(*op, args, inst.results[0])?,
            Op::ShuffleXor(mask) => single(self.shuffle_xor(args[0], *mask)),
            Op::Shuffle => single(self.shuffle(args[0], args[1])),
            Op::Any => single(self.any(args[0])),
            effect => return self.effect(effect, args, &inst.results),
        };
        self.define_result(inst, value);
        Ok(())
    }

    /// Records the one result of `inst`, and where it came from.
    fn define_result(&mut self, inst: &'a thread::Inst, value: Value) {
        let scope = self.scope().serial;
        let facts = &mut self.facts[inst.results[0].index()];
        *facts = Facts {
            value,
            definition: Some(inst),
            scope,
            uses: facts.uses,
        };
    }

    fn effect(&mut self, op: &thread::Op, args: &[Val], results: &[Val]) -> Result<(), Diagnostic> {
        use thread::Op;
        match op {
            Op::Load(access) => self.load(access, args, results),
            Op::Store(access) => self.store(access, args),
            Op::Atomic(atomic) => self.atomic(atomic, args, results.first().copied())?,
            Op::Barrier => self.push(Inst::new(S_BARRIER, &[], &[], self.span)),
            Op::Fail(_) => self.trap_if(args[0]),
            Op::Mma(mma) => self.matrix(mma, args, results),
            Op::Tile(TileMove::Copy(copy)) => self.copy_to_shared(copy, args),
            Op::Tile(TileMove::CopyCommit) => self.push(Inst::new(COPY_COMMIT, &[], &[], self.span)),
            &Op::Tile(TileMove::CopyWait(pending)) => self.push(Inst {
                immediate: pending.min(i32::MAX as u32) as i32,
                ..Inst::new(COPY_WAIT, &[], &[], self.span)
            }),
            Op::Tile(TileMove::LoadTransposed { access, element_bytes }) => {
                self.load_transposed(access, *element_bytes, args[0], results);
            }
            &Op::Amd(Amd::SetPriority(level)) => {
                self.push(Inst::new(S_SETPRIO, &[], &[Operand::Constant(level.into())], self.span));
            }
            Op::Amd(Amd::ScheduleBarrier) => self.push(Inst::new(SCHEDULE_BARRIER, &[], &[], self.span)),
            other => return Err(self.unsupported(other)),
        }
        Ok(())
    }

    fn pure(&mut self, op: Pure, args: &[Val], result: Val) -> Result<Value, Diagnostic> {
        if self.is_wide(result) {
            self.note_base(op, args, result);
        }
        Ok(match op {
            Pure::Parameter(index) => self.parameter(index as usize, result),
            Pure::ThreadId => single(self.arrived.thread_id),
            Pure::WarpId => single(self.warp_id()),
            Pure::ProgramId(axis) => single(self.program_id(axis)),
            Pure::NumPrograms(axis) => single(self.num_programs(axis)),
            Pure::SharedBase => single(Operand::ZERO),
            Pure::Int(op) => self.integer(op, args[0], args[1])?,
            Pure::MadWide { signed } => {
                self.multiply_add_wide(signed, self.word(args[0]), self.word(args[1]), self.value(args[2]))
            }
            Pure::LeadingZeros | Pure::CountOnes | Pure::ReverseBits => single(self.bit_scan(op, self.word(args[0]))),
            Pure::CmpInt(predicate) => single(self.compare(predicate, self.value(args[0]), self.value(args[1]))),
            Pure::Select => self.choose(args[0], args[1], args[2]),
            Pure::Extract { offset, bits, signed } => {
                single(self.extract(self.word(args[0]), offset.into(), bits.into(), signed))
            }
            Pure::Permute(selector) => {
                let selector = Operand::Constant(u32::from_le_bytes(selector));
                single(self.vector(V_PERM_B32, 1, &[self.word(args[1]), self.word(args[0]), selector]))
            }
            Pure::Join => [self.word(args[0]), self.word(args[1])],
            Pure::Low => single(self.value(args[0])[0]),
            Pure::High => single(self.value(args[0])[1]),
            _ => self.floating(op, args, result)?,
        })
    }

    /// A scalar comparison that succeeds if `condition` holds in any lane.
    fn test(&mut self, condition: Val) -> (Op, [Operand; 2]) {
        if let Some((Pure::CmpInt(predicate), &[a, b])) = self.definition(condition)
            && !self.is_wide(a)
            && !self.any_vector(&[self.word(a), self.word(b)])
        {
            return (
                &compare_int(predicate)[2],
                self.one_literal([self.word(a), self.word(b)]),
            );
        }
        (
            &S_CMP_LG[usize::from(self.chip.mask_words() - 1)],
            [self.word(condition), Operand::ZERO],
        )
    }

    fn branch_unless(&mut self, condition: Val) -> Inst {
        let (op, sources) = self.test(condition);
        Inst {
            form: Form::Branch,
            immediate: self.function.fresh_label(),
            ..Inst::new(op, &[], &sources, self.span)
        }
    }

    fn trap_if(&mut self, condition: Val) {
        let test = self.branch_unless(condition);
        let nodes = vec![Node::Inst(Inst::new(S_TRAP, &[], &[], self.span))];
        let trap = Block {
            nodes,
            copies: Vec::new(),
        };
        self.push_node(Node::If(Box::new(If {
            test,
            arms: [trap, Block::default()],
        })));
    }

    /// Gives registers to values that copies will assign.
    fn define_joined(&mut self, vals: &[Val]) {
        for &val in vals {
            let file = if self.uniformity.is_uniform(val) {
                File::Scalar
            } else {
                File::Vector
            };
            let value = match self.program.width(val) {
                Width::Bool => single(self.fresh_mask()),
                Width::B32 => single(self.function.fresh(file, 1)),
                Width::B64 => halves(self.function.fresh(file, 2)),
            };
            self.define(val, value);
        }
    }

    fn copies(&self, to: &[Val], from: &[Val]) -> Vec<Inst> {
        let pairs = to
            .iter()
            .zip(from)
            .flat_map(|(&to, &from)| self.value(to).into_iter().zip(self.value(from)));
        pairs
            .filter(|(to, from)| to != from)
            .map(|(to, from)| Inst::copy(to, from, self.span))
            .collect()
    }

    fn branch(&mut self, branch: &'a thread::If) -> Result<(), Diagnostic> {
        self.span = branch.span;
        let test = self.branch_unless(branch.condition);
        self.define_joined(&branch.results);
        let mut arms = [Block::default(), Block::default()];
        for (selected, arm) in arms.iter_mut().zip(&branch.arms) {
            self.open(None);
            self.block(&arm.block)?;
            self.span = branch.span;
            *selected = self.close(self.copies(&branch.results, &arm.yields));
        }
        self.push_node(Node::If(Box::new(If { test, arms })));
        Ok(())
    }

    /// The copies run in turn, so a parameter that feeds another is set aside. Its copy goes first: once it has been read,
    /// its own next value can be computed in its register.
    fn copies_to_next_trip(&mut self, repeat: &thread::Loop, parameters: &Range<usize>) -> Vec<Inst> {
        let mut set_aside = Vec::new();
        let mut others = Vec::new();
        for mut copy in self.copies(&repeat.params, &repeat.nexts) {
            match copy.operands[1] {
                source @ Operand::Words { first, len } if parameters.contains(&(first as usize)) => {
                    copy.operands[1] = self.copy(self.function.files[first as usize], len, source);
                    set_aside.push(copy);
                }
                _ => others.push(copy),
            }
        }
        [set_aside, others].concat()
    }

    fn repeat(&mut self, repeat: &'a thread::Loop) -> Result<(), Diagnostic> {
        self.span = repeat.span;
        let first = self.function.files.len();
        self.define_joined(&repeat.params);
        let parameters = first..self.function.files.len();
        let inits = self.copies(&repeat.params, &repeat.inits);

        self.open(Some(first));
        self.block(&repeat.head)?;
        self.span = repeat.span;
        let test = self.branch_unless(repeat.proceed);
        self.push(test);
        self.block(&repeat.body)?;
        self.span = repeat.span;
        let copies = self.copies_to_next_trip(repeat, &parameters);
        let block = self.close(copies);
        let words = first..self.function.files.len();
        self.push_node(Node::Loop(Box::new(Loop {
            inits,
            block,
            exit: test.immediate,
            words,
            span: repeat.span,
        })));
        Ok(())
    }
}
