//! PTX text as a tree of statements. Nothing here knows what an instruction means.

mod lexer;
mod parser;

pub(super) use parser::parse;

use super::types::Type;

#[derive(Default)]
pub(super) struct Module<'a> {
    /// The number in the target's name: 90 for `sm_90a`.
    pub(super) capability: u32,
    /// Whether the target's name ends in `a`, which unlocks the features of that one architecture.
    pub(super) specific: bool,
    pub(super) variables: Vec<Variable<'a>>,
    pub(super) functions: Vec<Function<'a>>,
}

pub(super) struct Function<'a> {
    pub(super) name: &'a str,
    pub(super) line: u32,
    pub(super) is_entry: bool,
    pub(super) results: Vec<Variable<'a>>,
    pub(super) parameters: Vec<Variable<'a>>,
    pub(super) required_threads: Option<u64>,
    pub(super) max_threads: Option<u64>,
    /// `.maxnreg`
    pub(super) max_registers: Option<u64>,
    pub(super) body: Vec<Statement<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Storage {
    Register,
    Parameter,
    Local,
    Shared,
    Global,
}

#[derive(Clone)]
pub(super) struct Variable<'a> {
    pub(super) name: &'a str,
    pub(super) line: u32,
    pub(super) storage: Storage,
    pub(super) ty: Type,
    pub(super) align: u64,
    /// The number of elements; none for `name[]`.
    pub(super) length: Option<u64>,
    /// The `N` of `name<N>`, which declares that many numbered registers.
    pub(super) numbered: Option<u64>,
    pub(super) initial: Vec<Operand<'a>>,
}

pub(super) enum Statement<'a> {
    Label(&'a str),
    /// `name: .branchtargets a, b;`
    BranchTargets(&'a str, Vec<Operand<'a>>),
    Variable(Variable<'a>),
    Block(Vec<Statement<'a>>),
    Instruction(Instruction<'a>),
}

pub(super) struct Instruction<'a> {
    pub(super) line: u32,
    pub(super) guard: Option<Operand<'a>>,
    /// With its modifiers: `ld.global.v4.b32`.
    pub(super) opcode: &'a str,
    pub(super) operands: Vec<Operand<'a>>,
}

#[derive(Clone)]
pub(super) enum Operand<'a> {
    Name(&'a str),
    /// `!p`
    Not(&'a str),
    /// `d|p`
    Pair(&'a str, &'a str),
    Integer(u64),
    Single(u32),
    Double(f64),
    /// `[base+offset]`, or `base+offset`.
    Address(Option<&'a str>, u64),
    /// `[map, {x, y}]`: a tensor map's address, and coordinates in its tensor.
    Coordinates(Box<Operand<'a>>, Vec<Operand<'a>>),
    /// `{a, b}` or `(a, b)`
    List(Vec<Operand<'a>>),
}
