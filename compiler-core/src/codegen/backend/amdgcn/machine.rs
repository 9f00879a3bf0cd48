//! Machine instructions, from selection to printing.
//!
//! Virtual registers are single 32-bit words. An operand of several words asks for consecutive registers, and the
//! allocator arranges that. Every lane is active between instructions: a masked access carries its mask as an
//! operand, and a sequence that communicates through SCC or VCC is one instruction, until registers are allocated.
//! So any pass may put any instruction between any two.

use std::ops::Range;

use super::opcodes::{self, Kind, Op};
use crate::diagnostic::Span;

pub(super) type Word = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum File {
    Scalar,
    Vector,
    /// CDNA's accumulation registers, which only matrix instructions, loads and stores can name.
    Accumulator,
}

/// Physical registers are numbered in one sequence: the scalar ones as the hardware encodes them, then the others.
pub(super) mod physical {
    use super::File;

    pub(crate) const FLAT_SCRATCH: u16 = 102;
    pub(crate) const VCC: u16 = 106;
    pub(crate) const TTMP: u16 = 108;
    pub(crate) const M0: u16 = 124;
    pub(crate) const EXEC: u16 = 126;
    pub(crate) const VECTOR: u16 = 128;
    pub(crate) const ACCUMULATOR: u16 = VECTOR + 256;
    pub(crate) const COUNT: usize = ACCUMULATOR as usize + 256;

    pub(in super::super) fn first(file: File) -> u16 {
        match file {
            File::Scalar => 0,
            File::Vector => VECTOR,
            File::Accumulator => ACCUMULATOR,
        }
    }

    pub(in super::super) fn file(register: u16) -> File {
        match register {
            ..VECTOR => File::Scalar,
            VECTOR..ACCUMULATOR => File::Vector,
            ACCUMULATOR.. => File::Accumulator,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) enum Operand {
    #[default]
    None,
    /// Consecutive virtual words.
    Words {
        first: Word,
        len: u8,
    },
    /// Any virtual words, as a range of [`Function::lists`], to be put in aligned consecutive registers. A list of
    /// one word asks for an even register.
    List {
        at: u32,
        len: u8,
    },
    Physical {
        first: u16,
        len: u8,
    },
    /// In a 64-bit operand, sign-extended.
    Constant(u32),
    /// An f64 that instructions can hold inline, by its high word.
    Double(u32),
    /// An address operand that is not in use.
    Off,
    /// Discards a result, on RDNA.
    Null,
}

/// The floats that instructions can hold inline, besides zero.
pub(super) const INLINE_FLOATS: [(f32, &str); 8] = [
    (0.5, "0.5"),
    (-0.5, "-0.5"),
    (1.0, "1.0"),
    (-1.0, "-1.0"),
    (2.0, "2.0"),
    (-2.0, "-2.0"),
    (4.0, "4.0"),
    (-4.0, "-4.0"),
];

pub(super) fn is_inline_integer(value: i64) -> bool {
    (-16..=64).contains(&value)
}

impl Operand {
    pub(super) const ZERO: Self = Self::Constant(0);
    pub(super) const ONES: Self = Self::Constant(u32::MAX);

    /// How many registers it names.
    pub(super) fn len(self) -> u8 {
        match self {
            Self::Words { len, .. } | Self::List { len, .. } | Self::Physical { len, .. } => len,
            _ => 0,
        }
    }

    /// Some of its registers. A constant stands for itself in each.
    pub(super) fn slice(self, offset: u8, len: u8) -> Self {
        match self {
            Self::Words { first, .. } => Self::Words {
                first: first + u32::from(offset),
                len,
            },
            Self::Physical { first, .. } => Self::Physical {
                first: first + u16::from(offset),
                len,
            },
            _ => self,
        }
    }

    /// Itself as an instruction's results, which are none if it is `None`.
    pub(super) fn as_results(&self) -> &[Self] {
        if *self == Self::None {
            &[]
        } else {
            std::slice::from_ref(self)
        }
    }

    /// Its words, once lists are gone.
    pub(super) fn words(self) -> Range<usize> {
        match self {
            Self::Words { first, len } => first as usize..first as usize + usize::from(len),
            _ => 0..0,
        }
    }

    pub(super) fn registers(self) -> Range<usize> {
        match self {
            Self::Physical { first, len } => usize::from(first)..usize::from(first) + usize::from(len),
            _ => 0..0,
        }
    }

    /// Whether it is a constant that takes an extra word of the instruction.
    pub(super) fn is_literal(self) -> bool {
        matches!(self, Self::Constant(bits)
            if !is_inline_integer((bits as i32).into()) && INLINE_FLOATS.iter().all(|(float, _)| float.to_bits() != bits))
    }
}

/// How an instruction differs from its opcode alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    Plain,
    /// The first source comes from another lane, as the suffix says.
    Dpp,
    /// `result, a, b, if_true, if_false`: a scalar comparison, and a selection by it.
    Select,
    /// `a, b`: a scalar comparison, and a branch that is taken if it fails.
    Branch,
    /// `result, a, b_low, b_high`: a scalar sum or difference of 64 bits.
    Carry,
    /// The last operand is a mask that the instruction reads from VCC.
    ReadsVcc,
    /// An access through a buffer resource. Its sources are each lane's offset, the data of a store or of an atomic that
    /// returns nothing, the resource, and a scalar offset. An atomic that returns has its data tied to its result.
    Buffer,
    /// Works on two f32s. A source is a pair of words, or one word or constant that serves for both.
    Packed,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Inst {
    pub op: Op,
    pub form: Form,
    /// Results first, then sources, as they are printed; but see [`Self::MASK`] and [`Self::TIED`].
    pub operands: [Operand; 6],
    pub result_count: u8,
    /// A bit for each source that may share no register with a result.
    pub late: u8,
    /// A bit for each source that is negated, as a mask may be too, and for each whose absolute value is taken first.
    pub negated: u8,
    pub absolute: u8,
    /// An address offset, unless the kind says otherwise.
    pub immediate: i32,
    pub suffix: &'static str,
    pub span: Span,
}

impl Inst {
    /// Where an access to memory has the mask of the lanes that take part, if not all do.
    pub(super) const MASK: usize = 4;
    /// Where a load into shared memory has the address to which its immediate is added to make M0.
    pub(super) const SHARED_ADDRESS: usize = 3;
    /// Where an instruction that updates its result in place has the old value.
    pub(super) const TIED: usize = 5;

    pub(super) fn new(op: Op, results: &[Operand], sources: &[Operand], span: Span) -> Self {
        let mut operands = [Operand::None; 6];
        operands[..results.len()].copy_from_slice(results);
        operands[results.len()..][..sources.len()].copy_from_slice(sources);
        let result_count = results.len() as u8;
        Self {
            op,
            form: Form::Plain,
            operands,
            result_count,
            late: 0,
            negated: 0,
            absolute: 0,
            immediate: 0,
            suffix: "",
            span,
        }
    }

    pub(super) fn copy(to: Operand, from: Operand, span: Span) -> Self {
        Self::new(opcodes::COPY, &[to], &[from], span)
    }

    /// A label, or a jump to one.
    pub(super) fn labelled(op: Op, label: i32, span: Span) -> Self {
        Self {
            immediate: label,
            ..Self::new(op, &[], &[], span)
        }
    }

    pub(super) fn verbatim(text: &'static str, span: Span) -> Self {
        Self {
            suffix: text,
            ..Self::new(opcodes::VERBATIM, &[], &[], span)
        }
    }

    pub(super) fn kind(&self) -> Kind {
        if self.form == Form::Branch {
            Kind::Branch
        } else {
            self.op.kind
        }
    }

    pub(super) fn results(&self) -> &[Operand] {
        &self.operands[..self.result_count.into()]
    }

    pub(super) fn sources(&self) -> &[Operand] {
        &self.operands[self.result_count.into()..]
    }

    pub(super) fn is_access(&self) -> bool {
        matches!(
            self.op.kind,
            Kind::Load(_) | Kind::LoadToShared | Kind::Store(_) | Kind::Atomic(_)
        )
    }

    pub(super) fn is_masked(&self) -> bool {
        self.is_access() && self.operands[Self::MASK] != Operand::None
    }

    /// Whether LLVM keeps a packed instruction's result from the next one. It takes the `op_sel_hi` of the first source,
    /// which is set for a pair and for an odd register, for a selection of the destination.
    pub(super) fn delays_packed_result(&self) -> bool {
        let first = self.operands[1];
        self.form == Form::Packed && (first.len() == 2 || first.registers().start % 2 == 1)
    }

    /// Whether the vector ALU runs it.
    pub(super) fn is_vector_alu(&self) -> bool {
        matches!(
            self.op.kind,
            Kind::Vector | Kind::Transcendental | Kind::ReadLane | Kind::Matrix
        )
    }

    /// Whether its results depend on its sources alone, and it does nothing else.
    pub(super) fn is_pure(&self) -> bool {
        self.is_vector_alu()
            || matches!(
                self.kind(),
                Kind::Scalar | Kind::Copy | Kind::Crossbar | Kind::ScalarLoad
            )
    }
}

/// One matrix instruction with its operand formats.
#[derive(PartialEq)]
pub(super) struct MatrixForm {
    pub mnemonic: String,
    pub modifiers: String,
    /// How long it occupies the matrix unit, in steps of four clocks.
    pub passes: u8,
    pub result_words: u8,
    pub is_f64: bool,
}

/// What a kernel's instructions refer to.
#[derive(Default)]
pub(super) struct Function {
    /// For each virtual word.
    pub files: Vec<File>,
    /// For each: the aligned pair of words that it is part of, if it is known to be.
    pub pairs: Vec<Option<[Word; 2]>>,
    pub has_packed_floats: bool,
    pub lists: Vec<Word>,
    pub matrix_forms: Vec<MatrixForm>,
    /// The register in which each result of the entry instruction arrives.
    pub arrivals: Vec<u16>,
    pub labels: i32,
}

impl Function {
    pub(super) fn fresh(&mut self, file: File, len: u8) -> Operand {
        let first = self.files.len() as Word;
        self.files.extend(std::iter::repeat_n(file, len.into()));
        let pair_of = |at: Word| (len > 1).then(|| [first + (at & !1), first + (at | 1)]);
        self.pairs.extend((0..len.into()).map(pair_of));
        Operand::Words { first, len }
    }

    pub(super) fn fresh_label(&mut self) -> i32 {
        self.labels += 1;
        self.labels - 1
    }

    pub(super) fn words(&self, operand: Operand) -> impl Iterator<Item = usize> {
        let listed = match operand {
            Operand::List { at, len } => &self.lists[at as usize..][..len.into()],
            _ => &[],
        };
        operand.words().chain(listed.iter().map(|&word| word as usize))
    }

    /// Absent for a constant.
    pub(super) fn file(&self, operand: Operand) -> Option<File> {
        match operand {
            Operand::Words { first, .. } => Some(self.files[first as usize]),
            Operand::List { at, .. } => Some(self.files[self.lists[at as usize] as usize]),
            Operand::Physical { first, .. } => Some(physical::file(first)),
            _ => None,
        }
    }
}

/// Selected code, before it is scheduled. Only the copies that end a block or start a loop assign a word twice.
#[derive(Default)]
pub(super) struct Block {
    pub nodes: Vec<Node>,
    /// Give a branch its results, or a loop its next parameters. None reads what another writes.
    pub copies: Vec<Inst>,
}

pub(super) enum Node {
    Inst(Inst),
    If(Box<If>),
    Loop(Box<Loop>),
}

pub(super) struct If {
    /// Branches to the second arm.
    pub test: Inst,
    pub arms: [Block; 2],
}

pub(super) struct Loop {
    /// Give the parameters their first values.
    pub inits: Vec<Inst>,
    /// Among its nodes is one branch, to `exit`.
    pub block: Block,
    pub exit: i32,
    /// Includes every word that the loop defines.
    pub words: Range<usize>,
    pub span: Span,
}
