//! How the tables describe a matrix instruction.

use std::fmt;

use super::Target;
use crate::Scalar;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Unit {
    MmaSync,
    /// Four warps at once, asynchronously, with B in shared memory and N up to 256.
    Wgmma,
    /// Started by one thread, asynchronously, with the accumulator in tensor memory, M of 64 or 128, and N up to 256.
    Tcgen05,
    Mfma,
    /// MFMA over any mix of fp8 and fp4, with an optional scale for each 32 elements of K.
    MfmaF8f6f4,
    Wmma,
}

/// How a unit's instructions are issued, and where they find their operands.
#[derive(Clone, Copy)]
pub(crate) struct Issue {
    /// For A and for B.
    pub operands: [Residence; 2],
    pub accumulator: Residence,
    /// How many warps hold one instruction's result, or reach it in tensor memory. They lie along M.
    pub warps: u32,
    /// Whether it goes on running after it is issued, until it is waited for.
    pub is_async: bool,
    /// Whether it is given the dot's B as its first operand and A as its second. That transposes the result, so that a
    /// lane holds neighbours in a row: they store as one vector, and feed another dot without moving.
    pub swaps_operands: bool,
    /// Whether a lane's elements of each operand must be neighbours along K, with no load that can transpose them.
    pub loads_along_k: bool,
}

/// Where an instruction can find an operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Residence {
    Registers,
    Shared,
    /// In shared memory, or else in registers. For tcgen05 it goes from those to tensor memory.
    Either,
    Tensor,
}

impl Issue {
    /// That of `mma.sync`, and of plain multiply-adds.
    pub(crate) const IN_WARP: Self = Self {
        operands: [Residence::Registers; 2],
        accumulator: Residence::Registers,
        warps: 1,
        is_async: false,
        swaps_operands: false,
        loads_along_k: false,
    };
}

impl Unit {
    pub(crate) fn issue(self) -> Issue {
        match self {
            Self::MmaSync => Issue::IN_WARP,
            Self::Wgmma => Issue {
                operands: [Residence::Either, Residence::Shared],
                warps: 4,
                is_async: true,
                ..Issue::IN_WARP
            },
            Self::Tcgen05 => Issue {
                accumulator: Residence::Tensor,
                ..Self::Wgmma.issue()
            },
            Self::Mfma | Self::MfmaF8f6f4 | Self::Wmma => Issue {
                swaps_operands: true,
                loads_along_k: true,
                ..Issue::IN_WARP
            },
        }
    }
}

/// The format in which an instruction reads an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    Exact(Scalar),
    /// An f32 whose low 13 mantissa bits are ignored. AMD calls it xf32.
    Tf32,
}

impl Input {
    pub(crate) fn scalar(self) -> Scalar {
        match self {
            Self::Exact(scalar) => scalar,
            Self::Tf32 => Scalar::F32,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Exact(scalar) => scalar.name(),
            Self::Tf32 => "tf32",
        }
    }
}

/// How a block-scaled instruction's scales apply: one to each `block` elements along K.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Scaling {
    pub block: u32,
    /// An `i8` holds an e8m0.
    pub format: Scalar,
}

impl Scaling {
    /// That of the MX formats.
    pub(crate) const MX: Self = Self {
        block: 32,
        format: Scalar::I8,
    };
    pub(crate) const NVFP4: Self = Self {
        block: 16,
        format: Scalar::F8E4M3,
    };
    pub(crate) const E8M0_BY_16: Self = Self { block: 16, ..Self::MX };

    /// The bits of the scale that changes nothing.
    pub(crate) fn one(self) -> u8 {
        if self.format == Scalar::I8 { 127 } else { 0x38 }
    }
}

impl fmt::Display for Scaling {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let format = if self.format == Scalar::I8 {
            "e8m0"
        } else {
            self.format.name()
        };
        write!(f, "one {format} scale for each {} elements", self.block)
    }
}

/// One bit of a coordinate in the instruction's tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Bit {
    M(u32),
    N(u32),
    K(u32),
    /// Lanes that differ only in this bit hold the same elements.
    Same,
}

/// The coordinate bit that each bit of an element's index in its thread, and of the lane number, selects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fragment {
    pub elements: &'static [Bit],
    pub lanes: &'static [Bit],
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct MatrixInstruction {
    /// The mnemonic, with `{a}`, `{b}` and `{n}` where it varies.
    pub template: &'static str,
    pub unit: Unit,
    /// M, N and K. For wgmma N is the least, and for tcgen05 M is too.
    pub shape: [u32; 3],
    /// A and B may each be any of these.
    pub inputs: &'static [Input],
    pub accumulator: Scalar,
    /// Of an instruction that cannot do without scales.
    pub scaling: Option<Scaling>,
    /// Of A, B and the accumulator. tcgen05 has none.
    pub fragments: [Fragment; 3],
    /// The targets that have it, each with its peak multiply-adds per clock per core.
    pub rates: &'static [(Target, u32)],
}

impl MatrixInstruction {
    pub(super) const fn scaled(self, scaling: Scaling) -> Self {
        Self {
            scaling: Some(scaling),
            ..self
        }
    }

    /// The scales that it takes, or may take.
    pub(crate) fn block_scaling(&self) -> Option<Scaling> {
        self.scaling.or((self.unit == Unit::MfmaF8f6f4).then_some(Scaling::MX))
    }

    pub(crate) fn reads_only_fp4(&self) -> bool {
        self.inputs == FP4
    }

    /// A scaled dot is waited for at once, since the next one's scales take the place of its own.
    pub(crate) fn issue(&self) -> Issue {
        let usual = self.unit.issue();
        Issue {
            is_async: usual.is_async && self.scaling.is_none(),
            ..usual
        }
    }

    pub(crate) fn rate(&self, target: Target) -> Option<u32> {
        self.rates.iter().find(|(has, _)| *has == target).map(|&(_, rate)| rate)
    }

    pub(crate) fn mnemonic(&self, [a, b]: [Input; 2], n: u32) -> String {
        let spell = |input: Input| match (self.unit, input.scalar()) {
            (Unit::MmaSync | Unit::Wgmma, Scalar::F8E4M3) => "e4m3",
            (Unit::MmaSync | Unit::Wgmma, _) => "e5m2",
            (_, Scalar::F8E4M3 | Scalar::F8E4M3Fnuz) => "fp8",
            _ => "bf8",
        };
        self.template
            .replace("{a}", spell(a))
            .replace("{b}", spell(b))
            .replace("{n}", &n.to_string())
    }
}

pub(super) const F16: &[Input] = &[Input::Exact(Scalar::F16)];
pub(super) const BF16: &[Input] = &[Input::Exact(Scalar::BF16)];
pub(super) const TF32: &[Input] = &[Input::Tf32];
pub(super) const F32: &[Input] = &[Input::Exact(Scalar::F32)];
pub(super) const F64: &[Input] = &[Input::Exact(Scalar::F64)];
pub(super) const I8: &[Input] = &[Input::Exact(Scalar::I8)];
pub(super) const FP8: &[Input] = &[Input::Exact(Scalar::F8E4M3), Input::Exact(Scalar::F8E5M2)];
pub(super) const FP4: &[Input] = &[Input::Exact(Scalar::F4E2M1)];
pub(super) const FP8_OR_FP4: &[Input] = &[FP8[0], FP8[1], FP4[0]];
pub(super) const FNUZ: &[Input] = &[Input::Exact(Scalar::F8E4M3Fnuz), Input::Exact(Scalar::F8E5M2Fnuz)];

pub(super) const fn fragment(elements: &'static [Bit], lanes: &'static [Bit]) -> Fragment {
    Fragment { elements, lanes }
}

pub(super) const fn row(
    template: &'static str,
    unit: Unit,
    shape: [u32; 3],
    inputs: &'static [Input],
    accumulator: Scalar,
    fragments: [Fragment; 3],
    rates: &'static [(Target, u32)],
) -> MatrixInstruction {
    MatrixInstruction {
        template,
        unit,
        shape,
        inputs,
        accumulator,
        scaling: None,
        fragments,
        rates,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fragment_covers_its_tile_once() {
        for target in Target::all() {
            for instruction in target.matrix_instructions().filter(|row| row.unit != Unit::Tcgen05) {
                let [m, n, k] = instruction.shape.map(u32::ilog2);
                // A warp holds 16 of a wgmma's 64 rows.
                let m: Vec<_> = (0..if instruction.unit == Unit::Wgmma { 4 } else { m })
                    .map(Bit::M)
                    .collect();
                let (n, k): (Vec<_>, Vec<_>) = ((0..n).map(Bit::N).collect(), (0..k).map(Bit::K).collect());
                for (fragment, sides) in instruction.fragments.iter().zip([[&m, &k], [&k, &n], [&m, &n]]) {
                    let held: Vec<_> = fragment
                        .elements
                        .iter()
                        .chain(fragment.lanes)
                        .filter(|&&b| b != Bit::Same)
                        .collect();
                    let wanted: Vec<_> = sides.into_iter().flatten().collect();
                    assert_eq!(
                        1 << fragment.lanes.len(),
                        target.warp_size(),
                        "{}",
                        instruction.template
                    );
                    assert_eq!(held.len(), wanted.len(), "{}", instruction.template);
                    assert!(wanted.iter().all(|bit| held.contains(bit)), "{}", instruction.template);
                }
            }
        }
    }
}
