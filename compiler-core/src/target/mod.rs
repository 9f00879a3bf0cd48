//! The GPUs that Tilescope compiles for, as data.

mod amd;
mod matrix;
mod nvidia;

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

pub(crate) use matrix::{Bit, Fragment, Input, MatrixInstruction, Unit};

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
    /// Well-known cards. The rates are the first one's.
    pub cards: &'static str,
    pub warp_size: u32,
    /// The most shared memory that one program can have.
    pub shared_limit: u32,
    pub shared_per_core: u32,
    pub warps_per_core: u32,
    pub f32_rate: u32,
    pub f64_rate: u32,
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
        Self::gpus().find(|gpu| gpu.target == self).expect("every target has a row")
    }

    pub fn name(self) -> &'static str {
        self.gpu().name
    }

    /// Well-known cards of this generation.
    pub fn cards(self) -> &'static str {
        self.gpu().cards
    }

    pub fn vendor(self) -> Vendor {
        if self < Self::Gfx90a { Vendor::Nvidia } else { Vendor::Amd }
    }

    pub fn warp_size(self) -> u32 {
        self.gpu().warp_size
    }

    /// The most shared memory, in bytes, that one program can have.
    pub fn shared_limit(self) -> u32 {
        self.gpu().shared_limit
    }

    /// Whether this is an NVIDIA target no older than `oldest`.
    pub(crate) fn is_nvidia_since(self, oldest: Self) -> bool {
        self.vendor() == Vendor::Nvidia && self >= oldest
    }

    /// The target's matrix instructions, the most capable first.
    pub(crate) fn matrix_instructions(self) -> impl Iterator<Item = &'static MatrixInstruction> {
        nvidia::MATRIX.iter().chain(amd::MATRIX).filter(move |instruction| instruction.rate(self).is_some())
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
            format!("unknown target `{name}`; the targets are {}", names.join(", "))
        })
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
