//! Weighs every matrix instruction that could run a dot. The outcome is both the decision and its explanation.

use std::fmt;

use crate::{
    Scalar, Target,
    ir::{Dot, Plan, Precision},
    layout::TENSOR_COLUMNS,
    prose,
    target::{Input, MatrixInstruction, Scaling, Unit},
};

#[derive(Clone, Copy)]
pub(super) struct Request {
    pub target: Target,
    pub num_warps: u32,
    pub forced_size: u32,
    pub batch: Option<u32>,
    /// M, N and K.
    pub shape: [u32; 3],
    pub operands: [Scalar; 2],
    pub accumulator: Scalar,
    pub dot: Dot,
    /// Whether the instruction must apply block scales.
    pub scaled: bool,
    /// Those that the dot has, unless it has none or each operand has another kind.
    pub scaling: Result<Option<Scaling>, MixedScales>,
    /// Whether whole rows of the result should stay in one warp.
    pub by_rows: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct MixedScales;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rejection {
    NeedsTf32,
    NoFasterThanFma,
    NotTheForcedSize(u32),
    TileTooLarge { side: char, extent: u32 },
    DepthNotAMultiple { k: u32, depth: u32 },
    NeedsWarpgroup(u32),
    Batched,
    OtherScales,
    TooManyColumns(u32),
    ImpreciseAccumulation,
    NotAsWritten,
    Slower,
    MorePadding,
    SplitsRows,
    NoBetter,
}

#[derive(Clone, Copy)]
pub(super) struct Weighed {
    pub instruction: &'static MatrixInstruction,
    pub inputs: [Input; 2],
    pub rate: u32,
    pub rejection: Option<Rejection>,
}

pub(super) struct Selection {
    pub candidates: Vec<Weighed>,
}

impl Selection {
    pub(super) fn winner(&self) -> Option<&Weighed> {
        self.candidates.iter().find(|candidate| candidate.rejection.is_none())
    }
}

impl Request {
    /// The format in which `instruction` would read an operand: its own, or f16, which holds every fp8 exactly.
    fn input(&self, instruction: &MatrixInstruction, operand: Scalar) -> Option<Input> {
        if instruction.scaling.is_some() {
            return Some(Input::Exact(operand)).filter(|input| self.scaled && instruction.inputs.contains(input));
        }
        if self.scaled {
            let is_narrow = matches!(operand, Scalar::F4E2M1 | Scalar::F8E4M3 | Scalar::F8E5M2);
            return (instruction.unit == Unit::MfmaF8f6f4 && is_narrow).then_some(Input::Exact(operand));
        }
        instruction
            .inputs
            .iter()
            .copied()
            .find(|input| input.scalar() == operand || (operand.is_fp8() && input.scalar() == Scalar::F16))
    }

    /// A 16-bit accumulator is widened to f32 where no instruction has it.
    fn accumulates(&self, instruction: &MatrixInstruction) -> bool {
        let is_native = |candidate: &MatrixInstruction| {
            candidate.accumulator == self.accumulator
                && candidate.inputs == instruction.inputs
                && candidate.shape == instruction.shape
        };
        let widens =
            self.accumulator.is_float() && self.accumulator.bits() == 16 && instruction.accumulator == Scalar::F32;
        is_native(instruction) || (widens && !self.target.matrix_instructions().any(is_native))
    }

    fn obstacle(&self, instruction: &'static MatrixInstruction, inputs: [Input; 2], rate: u32) -> Option<Rejection> {
        let ([m, n, k], [rows, columns, depth], gpu) = (self.shape, instruction.shape, self.target.gpu());
        let is_mfma = matches!(instruction.unit, Unit::Mfma | Unit::MfmaF8f6f4);
        let is_wgmma = instruction.unit == Unit::Wgmma;
        let is_tcgen05 = instruction.unit == Unit::Tcgen05;
        let takes_warpgroup = is_wgmma || is_tcgen05;
        let has_these_scales = |scaling: Option<Scaling>| scaling.is_none() || scaling == instruction.block_scaling();
        let is_forced = is_mfma && self.forced_size != 0;
        // The small tiles of mma.sync and WMMA still beat multiply-adds when padded.
        let pads = !self.scaled && (is_forced || !(takes_warpgroup || is_mfma));
        Some(if inputs[0] == Input::Tf32 && self.dot.precision == Precision::Ieee {
            Rejection::NeedsTf32
        } else if instruction.accumulator == Scalar::F64 && rate <= gpu.f64_rate && rate < gpu.f32_rate / 8 {
            Rejection::NoFasterThanFma
        } else if is_forced && rows != self.forced_size {
            Rejection::NotTheForcedSize(self.forced_size)
        } else if !self.scaling.is_ok_and(has_these_scales) {
            Rejection::OtherScales
        } else if !pads && m < rows {
            Rejection::TileTooLarge { side: 'M', extent: m }
        } else if !pads && n < columns {
            Rejection::TileTooLarge { side: 'N', extent: n }
        } else if !pads && k < depth {
            Rejection::DepthNotAMultiple { k, depth }
        } else if takes_warpgroup && self.num_warps < 4 {
            Rejection::NeedsWarpgroup(self.num_warps)
        } else if takes_warpgroup && self.batch.is_some() {
            Rejection::Batched
        } else if is_wgmma && inputs[0].scalar().is_fp8() && self.dot.max_imprecise_acc <= k {
            Rejection::ImpreciseAccumulation
        } else if is_tcgen05 && self.tensor_columns(instruction, inputs) > TENSOR_COLUMNS {
            Rejection::TooManyColumns(self.tensor_columns(instruction, inputs))
        } else {
            return None;
        })
    }

    fn tensor_columns(&self, instruction: &'static MatrixInstruction, inputs: [Input; 2]) -> u32 {
        Plan::undivided(1, self.shape, Some(instruction), inputs, inputs.map(Input::scalar)).tensor_columns()
    }

    /// The multiply-adds that `instruction` would do, padding included.
    pub(super) fn work(&self, instruction: &MatrixInstruction) -> u64 {
        self.shape
            .iter()
            .zip(instruction.shape)
            .map(|(&side, tile)| u64::from(side.max(tile)))
            .product()
    }

    pub(super) fn select(&self) -> Selection {
        self.select_by(|instruction, inputs, rate| self.obstacle(instruction, inputs, rate))
    }

    /// The source has made the choice, so nothing counts against an instruction that it allows but a wrong result.
    pub(super) fn select_among(
        &self,
        is_allowed: impl Fn(&'static MatrixInstruction, [Input; 2]) -> bool,
    ) -> Selection {
        self.select_by(
            |instruction, inputs, rate| match self.obstacle(instruction, inputs, rate) {
                _ if !is_allowed(instruction, inputs) => Some(Rejection::NotAsWritten),
                Some(
                    Rejection::NoFasterThanFma | Rejection::NotTheForcedSize(_) | Rejection::ImpreciseAccumulation,
                ) => None,
                // Only wgmma and the scaled instructions cannot be padded.
                Some(Rejection::TileTooLarge { .. } | Rejection::DepthNotAMultiple { .. })
                    if instruction.unit == Unit::Mfma =>
                {
                    None
                }
                obstacle => obstacle,
            },
        )
    }

    fn select_by(
        &self,
        obstacle: impl Fn(&'static MatrixInstruction, [Input; 2], u32) -> Option<Rejection>,
    ) -> Selection {
        let weigh = |instruction: &'static MatrixInstruction| {
            let inputs = [
                self.input(instruction, self.operands[0])?,
                self.input(instruction, self.operands[1])?,
            ];
            let rate = instruction
                .rate(self.target)
                .filter(|_| self.accumulates(instruction))?;
            Some(Weighed {
                instruction,
                inputs,
                rate,
                rejection: obstacle(instruction, inputs, rate),
            })
        };
        let mut candidates: Vec<Weighed> = self.target.matrix_instructions().filter_map(weigh).collect();
        // The least time wins; then needing no conversion, and keeping rows whole; then the table's order,
        // which puts larger tiles first.
        let time = |candidate: &Weighed| (self.work(candidate.instruction) << 12) / u64::from(candidate.rate);
        let converts = |candidate: &Weighed| candidate.inputs.map(Input::scalar) != self.operands;
        let splits_rows = |candidate: &Weighed| {
            let warps_on_rows = self.batch.unwrap_or(1) * self.shape[0] / candidate.instruction.shape[0];
            self.by_rows && candidate.instruction.unit == Unit::Mfma && warps_on_rows < self.num_warps
        };
        let viable = candidates.iter().filter(|candidate| candidate.rejection.is_none());
        if let Some(best) = viable
            .min_by_key(|candidate| (time(candidate), converts(candidate), splits_rows(candidate)))
            .copied()
        {
            for loser in candidates
                .iter_mut()
                .filter(|other| !std::ptr::eq(other.instruction, best.instruction))
            {
                let reason = if loser.rate < best.rate {
                    Rejection::Slower
                } else if self.work(loser.instruction) > self.work(best.instruction) {
                    Rejection::MorePadding
                } else if splits_rows(loser) && !splits_rows(&best) {
                    Rejection::SplitsRows
                } else {
                    Rejection::NoBetter
                };
                loser.rejection.get_or_insert(reason);
            }
        }
        Selection { candidates }
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let ([m, n, k], [a, b]) = (self.shape, self.operands);
        if let Some(batch) = self.batch {
            write!(f, "{batch} of ")?;
        }
        write!(f, "{m}x{n}x{k} {a} * {b} -> {}", self.accumulator)?;
        match (self.scaled, a, self.dot.precision) {
            (true, ..) => f.write_str(", block-scaled")?,
            (_, Scalar::F32, Precision::Ieee) => f.write_str(", ieee precision")?,
            (_, Scalar::F32, _) => f.write_str(", tf32 allowed")?,
            _ => {}
        }
        write!(f, " on {}, {}", self.target, prose::count(self.num_warps, "warp"))
    }
}

impl Weighed {
    pub(super) fn reason(&self) -> Option<String> {
        let [rows, columns, _] = self.instruction.shape;
        Some(match self.rejection? {
            Rejection::NeedsTf32 => {
                "it keeps 10 of f32's 23 mantissa bits, and this dot asks for ieee precision".into()
            }
            Rejection::NoFasterThanFma => "this GPU's f64 matrix unit is no faster than its f64 FMA".into(),
            Rejection::NotTheForcedSize(size) => format!("the matrix instruction size is forced to {size}"),
            Rejection::TileTooLarge { side: 'M', extent } if self.instruction.unit.issue().warps > 1 => {
                format!("its {rows}-row tile is larger than M={extent}")
            }
            Rejection::TileTooLarge { side, extent } => {
                format!("its {rows}x{columns} tile is larger than {side}={extent}")
            }
            Rejection::DepthNotAMultiple { k, depth } => {
                format!("its tile fits M and N, but K={k} is not a multiple of {depth}")
            }
            Rejection::NeedsWarpgroup(warps) if self.instruction.unit == Unit::Tcgen05 => {
                format!("it takes four warps to reach all of tensor memory, and the kernel has {warps}")
            }
            Rejection::OtherScales => format!("it takes {} of both operands", self.instruction.block_scaling()?),
            Rejection::TooManyColumns(columns) => {
                format!("it would need {columns} columns of tensor memory, which has {TENSOR_COLUMNS}")
            }
            Rejection::NeedsWarpgroup(warps) => format!("it takes four warps at once, and the kernel has {warps}"),
            Rejection::Batched => "Tilescope does not use it for batched dots".into(),
            Rejection::ImpreciseAccumulation => {
                "it sums fp8 products with fewer bits than f32 has, and maxNumImpreciseAcc does not exceed K".into()
            }
            Rejection::NotAsWritten => "the source lays the result out for another instruction".into(),
            Rejection::Slower => "it fits, but its peak rate is lower".into(),
            Rejection::MorePadding => "it would spend more work on padding".into(),
            Rejection::SplitsRows => format!(
                "with {rows} rows a warp, each row would be split among warps, \
                 and this kernel reduces or multiplies rows of a dot"
            ),
            Rejection::NoBetter => "it fits, but is no faster and takes more instructions or conversions".into(),
        })
    }
}
