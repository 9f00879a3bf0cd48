//! The oldest version of PTX that has all that a kernel uses, since a driver refuses any version newer than itself.

use std::fmt;

use super::memory::{names_eviction, vector_length};
use crate::{
    Scalar, Target,
    thread::{Nvidia, Op, Program, Pure, Tcgen05, TileMove, Tma, for_each_inst},
};

/// Major and minor.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version(u8, u8);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// The most bytes of parameters that a kernel could have before PTX 8.1.
const SMALL_PARAMETER_BYTES: u32 = 4096;

/// Which GPUs can run a kernel.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reach {
    /// The target and all later ones.
    Portable,
    /// Those with the target's major number: sm_103 with sm_100, and sm_121 with sm_120.
    Family,
    /// The target alone.
    Architecture,
}

impl Reach {
    pub(super) fn of(program: &Program) -> Self {
        let mut reach = Self::Portable;
        for_each_inst(&program.body, &mut |inst| {
            reach = reach.max(Self::of_instruction(&inst.op))
        });
        // Families begin with Blackwell.
        if reach == Self::Family && program.target < Target::Sm100 {
            Self::Architecture
        } else {
            reach
        }
    }

    fn of_instruction(op: &Op) -> Self {
        match op {
            Op::Nvidia(Nvidia::Wgmma(_)) => Self::Architecture,
            Op::Nvidia(Nvidia::Tcgen05(Tcgen05::Mma(row))) if row.accumulator == Scalar::I32 => Self::Architecture,
            Op::Nvidia(Nvidia::Tcgen05(_) | Nvidia::SetRegisters { .. }) => Self::Family,
            Op::Nvidia(Nvidia::Tma(Tma::WriteMap { .. } | Tma::Scatter)) => Self::Family,
            Op::Mma(mma) if mma.scaled => Self::Family,
            _ => Self::Portable,
        }
    }

    /// What follows the target's name.
    pub(super) fn suffix(self) -> &'static str {
        match self {
            Self::Portable => "",
            Self::Family => "f",
            Self::Architecture => "a",
        }
    }
}

impl Version {
    pub(super) fn needed_by(program: &Program) -> Self {
        let mut needed = Self::of_target(program.target);
        if Reach::of(program) == Reach::Family {
            needed = needed.max(Self(8, 8));
        }
        let parameter_sizes = program
            .parameters
            .iter()
            .map(|parameter| super::parameter_bits(parameter) / 8);
        let parameter_bytes = parameter_sizes.fold(0u32, |offset, size| offset.next_multiple_of(size) + size);
        if parameter_bytes > SMALL_PARAMETER_BYTES {
            needed = needed.max(Self(8, 1));
        }
        for_each_inst(&program.body, &mut |inst| {
            if let Some(version) = Self::of_instruction(&inst.op, program.target) {
                needed = needed.max(version);
            }
        });
        needed
    }

    fn of_target(target: Target) -> Self {
        match target {
            Target::Sm75 => Self(6, 3),
            Target::Sm80 => Self(7, 0),
            Target::Sm86 => Self(7, 1),
            Target::Sm89 | Target::Sm90 => Self(7, 8),
            Target::Sm100 => Self(8, 6),
            _ => Self(8, 7),
        }
    }

    /// `None` for an instruction that is as old as every target that has it.
    fn of_instruction(op: &Op, target: Target) -> Option<Self> {
        match op {
            Op::Mma(mma) if mma.inputs[0].scalar().is_fp8() => Some(Self(8, 4)),
            Op::Mma(_) | Op::Tile(TileMove::LoadMatrix { .. }) => Some(Self(6, 5)),
            Op::Load(access) if names_eviction(access, false) => Some(Self(7, 4)),
            Op::Store(access) if names_eviction(access, true) => Some(Self(7, 4)),
            Op::Nvidia(Nvidia::Tcgen05(Tcgen05::Mma(row))) if row.scaling.is_some() => Some(Self(8, 8)),
            Op::Nvidia(Nvidia::Wgmma(_) | Nvidia::ProxyFence) => Some(Self(8, 0)),
            Op::Nvidia(Nvidia::Tma(Tma::WriteMap { .. } | Tma::PublishMap | Tma::AcquireMap)) => Some(Self(8, 3)),
            Op::Nvidia(Nvidia::Tma(_) | Nvidia::Elect | Nvidia::SetRegisters { .. }) => Some(Self(8, 0)),
            Op::Nvidia(Nvidia::Mbarrier(_)) if target >= Target::Sm90 => Some(Self(8, 0)),
            Op::Nvidia(Nvidia::Mbarrier(_)) => Some(Self(7, 1)),
            Op::Atomic(atomic) if vector_length(atomic) > 1 => Some(Self(8, 1)),
            Op::Pure(Pure::NarrowPair(format) | Pure::Fp8PairToHalves { format, .. })
                if format.is_fp8() && target == Target::Sm89 =>
            {
                Some(Self(8, 1))
            }
            // The text is the author's, and is not read. This version has all of Hopper's and Ada's usual instructions.
            Op::Nvidia(Nvidia::InlineAsm(_)) if target == Target::Sm100 => Some(Self(8, 7)),
            Op::Nvidia(Nvidia::InlineAsm(_)) => Some(Self(8, 4)),
            _ => None,
        }
    }
}
