//! The per-thread IR, which both back ends consume: SSA over untyped words, with structured control flow.
//!
//! Every condition of an [`If`] or a [`Loop`] is the same in all lanes of a warp, so no branch diverges.
//! Lanes are switched off only by the predicate of a single instruction.

mod barriers;
mod builder;
mod dead_code;
mod float_bounds;
pub(crate) mod inline_asm;
mod known_bits;
mod matrix_lines;
mod nvidia;
mod op;
mod order;
mod ordering;
mod packing;
mod peephole;
mod placement;
mod print;
mod regroup;
mod simplify;
mod tcgen05;
mod verify;

use cranelift_entity::{PrimaryMap, entity_impl};
use smallvec::SmallVec;

pub(crate) use barriers::insert_barriers;
pub(crate) use builder::Builder;
pub(crate) use dead_code::remove_dead_code;
pub(crate) use matrix_lines::{MatrixLine, OperandRegisters};
pub(crate) use nvidia::*;
pub(crate) use op::*;
pub(crate) use order::order_for_registers;
pub(crate) use ordering::{GlobalKind, GlobalTouch};
pub(crate) use placement::{BufferData, place_buffers};
pub(crate) use print::print;
pub(crate) use tcgen05::*;
pub(crate) use verify::verify;

use crate::{api::Parameter, diagnostic::Span, target::Target};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Val(u32);
entity_impl!(Val, "v");

/// An element narrower than 32 bits is held zero-extended in a `B32`; `i1` is a `Bool`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Width {
    Bool,
    B32,
    B64,
}

impl Width {
    pub(crate) fn of(scalar: crate::ir::Scalar) -> Self {
        match scalar.bits() {
            1 => Self::Bool,
            64 => Self::B64,
            _ => Self::B32,
        }
    }

    pub(crate) fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::B32 => 32,
            Self::B64 => 64,
        }
    }

    pub(crate) fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ValData {
    pub width: Width,
    /// No instruction defines a constant, and any argument may be one.
    pub constant: Option<u64>,
    /// The bits that are not known to be zero.
    pub maybe_ones: u64,
}

#[derive(Clone, Debug)]
pub(crate) struct Program {
    /// Safe to use as a symbol.
    pub name: String,
    pub target: Target,
    /// With those of any partitions.
    pub num_warps: u32,
    /// What each thread starts with, if the kernel states it.
    pub max_registers: Option<u32>,
    /// Whether approximate instructions take and give subnormals, where the target lets them.
    pub keeps_subnormals: bool,
    pub scratch: Option<ScratchPool>,
    pub parameters: Vec<Parameter>,
    /// Given at launch, as dynamic shared memory.
    pub shared_bytes: u32,
    pub vals: PrimaryMap<Val, ValData>,
    pub body: Block,
}

/// Global memory of the module's own, so that a launch need pass none. It starts with a lock word for each slot.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScratchPool {
    pub slot_bytes: u32,
}

impl ScratchPool {
    /// More programs than a GPU runs at once of any kernel that uses TMA for large tiles. Any others wait for a slot.
    pub(crate) const SLOTS: u32 = 2048;
    pub(crate) const LOCK_BYTES: u32 = 4 * Self::SLOTS;

    pub(crate) fn bytes(self) -> u32 {
        Self::LOCK_BYTES + Self::SLOTS * self.slot_bytes
    }
}

/// Some of a program's warps, which have a barrier of their own.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Group {
    pub barrier: u32,
    pub warps: u32,
    /// The number of the specialisation of which it is a partition.
    pub specialisation: Option<u32>,
}

impl Group {
    /// The barrier at which all the groups meet.
    pub(crate) const PROGRAM_BARRIER: u32 = 1;
}

pub(crate) type Block = Vec<Node>;

#[derive(Clone, Debug)]
pub(crate) enum Node {
    Inst(Inst),
    If(Box<If>),
    Loop(Box<Loop>),
}

#[derive(Clone, Debug)]
pub(crate) struct Inst {
    pub op: Op,
    pub args: SmallVec<[Val; 4]>,
    pub results: SmallVec<[Val; 4]>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct If {
    pub condition: Val,
    /// For true, then for false.
    pub arms: [Arm; 2],
    pub results: Vec<Val>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct Arm {
    pub block: Block,
    pub yields: Vec<Val>,
    /// If only some warps take this arm, those.
    pub group: Option<Group>,
}

/// `params = inits; loop { head; if !proceed { break } body; params = nexts }`
///
/// The parameters, and whatever `head` defines, stay usable in `body` and after the loop.
#[derive(Clone, Debug)]
pub(crate) struct Loop {
    pub params: Vec<Val>,
    pub inits: Vec<Val>,
    pub head: Block,
    pub proceed: Val,
    pub body: Block,
    pub nexts: Vec<Val>,
    pub span: Span,
}

impl Program {
    pub(crate) fn width(&self, val: Val) -> Width {
        self.vals[val].width
    }

    pub(crate) fn constant(&self, val: Val) -> Option<u64> {
        self.vals[val].constant
    }

    pub(crate) fn threads(&self) -> u32 {
        self.num_warps * self.target.warp_size()
    }
}

/// Calls `visit` on each instruction in `block`, at any depth, in order.
pub(crate) fn for_each_inst<'a>(block: &'a Block, visit: &mut impl FnMut(&'a Inst)) {
    for node in block {
        match node {
            Node::Inst(inst) => visit(inst),
            Node::If(branch) => branch.arms.iter().for_each(|arm| for_each_inst(&arm.block, visit)),
            Node::Loop(repeat) => {
                for_each_inst(&repeat.head, visit);
                for_each_inst(&repeat.body, visit);
            }
        }
    }
}

impl Node {
    pub(crate) fn as_inst(&self) -> Option<&Inst> {
        match self {
            Self::Inst(inst) => Some(inst),
            Self::If(_) | Self::Loop(_) => None,
        }
    }

    pub(crate) fn blocks_mut(&mut self) -> impl Iterator<Item = &mut Block> {
        let blocks = match self {
            Self::Inst(_) => None,
            Self::If(branch) => Some(branch.arms.each_mut().map(|arm| &mut arm.block)),
            Self::Loop(repeat) => Some([&mut repeat.head, &mut repeat.body]),
        };
        blocks.into_iter().flatten()
    }
}

/// A function's name as both assemblers accept it.
pub(crate) fn symbol(name: &str) -> String {
    let plain: String = name
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
        .collect();
    let starts_well = plain.starts_with(|c: char| !c.is_ascii_digit()) && plain != "_";
    if starts_well { plain } else { format!("kernel_{plain}") }
}
