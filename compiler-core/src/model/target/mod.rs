//! The GPUs that Tilescope compiles for, as data.

mod amd;
mod cards;
mod features;
mod matrix;
mod nvidia;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

pub use cards::Card;
pub(crate) use features::Feature;
pub(crate) use matrix::{Bit, Fragment, Input, Issue, MatrixInstruction, Residence, Scaling, Unit};

use crate::Scalar;

/// A GPU generation to compile for. Each vendor's are in order of age. As text, one is `sm_90` or `gfx942`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
#[non_exhaustive]
pub enum Target {
    Sm75,
    Sm80,
    Sm86,
    Sm89,
    #[default]
    Sm90,
    Sm100,
    Sm120,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx1100,
    Gfx1201,
}

/// GPUs with no target of their own, and the target of their family.
const RELATIVES: [(&str, Target); 7] = [
    ("sm_87", Target::Sm86),
    ("sm_103", Target::Sm100),
    ("sm_110", Target::Sm100),
    ("sm_121", Target::Sm120),
    ("gfx1101", Target::Gfx1100),
    ("gfx1151", Target::Gfx1100),
    ("gfx1200", Target::Gfx1201),
];

/// Whose assembly a target runs: PTX or AMDGCN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Vendor {
    Nvidia,
    Amd,
}

/// One GPU generation. A core is an NVIDIA SM or an AMD CU; rates are multiply-adds per clock per core.
pub(crate) struct Gpu {
    pub target: Target,
    pub name: &'static str,
    pub vendor: Vendor,
    pub features: &'static [Feature],
    /// Well-known cards. The rates are the first one's.
    pub cards: &'static str,
    pub warp_size: u32,
    /// The most shared memory that one program can have.
    pub shared_limit: u32,
    pub shared_per_core: u32,
    /// The step in which programs are given it.
    pub shared_granule: u32,
    /// What the driver keeps for itself, for each program.
    pub shared_reserved: u32,
    /// How shared memory serves a load. Stores are served [in order](Banks::IN_ORDER) everywhere.
    pub reads: Banks,
    pub warps_per_core: u32,
    pub programs_per_core: u32,
    pub registers: RegisterFiles,
    pub f32_rate: u32,
    pub f64_rate: u32,
    /// The fp8 formats that an instruction converts.
    pub converted_fp8: &'static [Input],
}

/// How shared memory serves a warp: in phases, each of as many lanes as could fill every bank once.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Banks {
    /// Each is four bytes wide.
    pub count: u32,
    /// With 16 bytes a lane, the lanes of a phase differ by XORs of these. With fewer, they are neighbours.
    pub widest_phase: &'static [u32],
}

impl Banks {
    pub(crate) const IN_ORDER: Self = Self {
        count: 32,
        widest_phase: &[1, 2, 4],
    };

    /// The bytes that one phase can move.
    pub(crate) fn row_bytes(self) -> u32 {
        4 * self.count
    }

    /// The lanes of a phase differ by XORs of these, when each asks for `bytes`.
    pub(crate) fn phase(self, bytes: u32) -> &'static [u32] {
        const NEIGHBOURS: [u32; 6] = [1, 2, 4, 8, 16, 32];
        if bytes == 16 {
            self.widest_phase
        } else {
            &NEIGHBOURS[..(self.row_bytes() / bytes.max(4)).ilog2() as usize]
        }
    }
}

/// A core's 32-bit vector registers. Each of its schedulers has a file of its own.
#[derive(Clone, Copy)]
pub(crate) struct RegisterFiles {
    pub schedulers: u32,
    /// Registers for each lane of one scheduler.
    pub depth: u32,
    /// The step in which warps are given them.
    pub granule: u32,
    /// The most that one thread's instructions can name.
    pub most: u32,
}

impl Target {
    /// Every target, NVIDIA's first.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::gpus().map(|gpu| gpu.target)
    }

    fn gpus() -> impl Iterator<Item = &'static Gpu> {
        nvidia::GPUS.iter().chain(amd::GPUS)
    }

    pub(crate) fn gpu(self) -> &'static Gpu {
        // The rows are in the order of the variants.
        let gpu = Self::gpus().nth(self as usize).expect("every target has a row");
        debug_assert_eq!(gpu.target, self);
        gpu
    }

    pub fn name(self) -> &'static str {
        self.gpu().name
    }

    /// Well-known cards of this generation.
    pub fn cards(self) -> &'static str {
        self.gpu().cards
    }

    pub fn vendor(self) -> Vendor {
        self.gpu().vendor
    }

    pub fn warp_size(self) -> u32 {
        self.gpu().warp_size
    }

    /// The most shared memory, in bytes, that one program can have.
    pub fn shared_limit(self) -> u32 {
        self.gpu().shared_limit
    }

    /// The most 32-bit registers that a thread can have when a program has `num_warps` warps.
    pub(crate) fn register_limit(self, num_warps: u32) -> u32 {
        let files = self.gpu().registers;
        (files.depth / num_warps.div_ceil(files.schedulers)).min(files.most)
    }

    /// How many programs a core has the shared memory for, if each takes `bytes`.
    pub(crate) fn programs_with_shared(self, bytes: u32) -> u32 {
        let gpu = self.gpu();
        let allotted = (bytes + gpu.shared_reserved).next_multiple_of(gpu.shared_granule);
        gpu.shared_per_core / allotted.max(1)
    }

    pub(crate) fn most_warps_per_scheduler(self) -> u32 {
        self.gpu().warps_per_core / self.gpu().registers.schedulers
    }

    /// The 32-bit registers of all a core's threads together.
    pub(crate) fn registers_per_core(self) -> u32 {
        let files = self.gpu().registers;
        files.schedulers * files.depth * self.warp_size()
    }

    /// What the vendor calls a core. To a user, "core" would suggest one lane of it.
    pub(crate) fn core_name(self) -> &'static str {
        if self.vendor() == Vendor::Nvidia { "SM" } else { "CU" }
    }

    /// Whether `format` is one of the fp8 formats, and an instruction converts it.
    pub(crate) fn converts_fp8(self, format: Scalar) -> bool {
        self.gpu().converted_fp8.contains(&Input::Exact(format))
    }

    /// Whether this is one of AMD's graphics GPUs, which run in wave32, and not one of its CDNA accelerators.
    pub(crate) fn is_rdna(self) -> bool {
        self.vendor() == Vendor::Amd && self.warp_size() == 32
    }

    pub(crate) fn has(self, feature: Feature) -> bool {
        self.gpu().features.contains(&feature)
    }

    /// The target's matrix instructions, the most capable first.
    pub(crate) fn matrix_instructions(self) -> impl Iterator<Item = &'static MatrixInstruction> {
        nvidia::MATRIX
            .iter()
            .chain(amd::MATRIX)
            .filter(move |instruction| instruction.rate(self).is_some())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Target {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::all().find(|target| target.name() == name).ok_or_else(|| {
            let names: Vec<_> = Self::all().map(Self::name).collect();
            let unknown = format!("unknown target `{name}`; the targets are {}", names.join(", "));
            match RELATIVES.iter().find(|(relative, _)| *relative == name) {
                Some((_, target)) => format!("{unknown}. Use {target}{}", caveat(name)),
                None => unknown,
            }
        })
    }
}

/// What a relative's user must know of its family's code.
fn caveat(relative: &str) -> String {
    match relative {
        "sm_103" => ", whose code sm_103 runs too unless it multiplies i8 with tcgen05".into(),
        "sm_110" => {
            ", whose instructions sm_110 has too. The runner changes the `.target` of code that needs it".into()
        }
        _ => format!(", whose instructions {relative} has too"),
    }
}

impl TryFrom<String> for Target {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Target> for &str {
    fn from(target: Target) -> Self {
        target.name()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_with_no_target_is_pointed_to_that_of_its_family() {
        let refusal = |name: &str| name.parse::<Target>().unwrap_err();
        assert!(refusal("sm_103").contains("Use sm_100"));
        assert!(refusal("gfx1151").contains("Use gfx1100"));
        assert!(!refusal("gfx1030").contains("Use"));
    }
}
