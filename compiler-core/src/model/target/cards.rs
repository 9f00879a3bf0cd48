//! The cards whose times can be predicted, from their makers' data sheets.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::Target;

/// A GPU as it is sold. As text, one is `h100` or `mi300x`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "&str", try_from = "String")]
pub struct Card(usize);

pub(crate) struct Sheet {
    name: &'static str,
    title: &'static str,
    target: Target,
    pub cores: u32,
    pub clock_ghz: f64,
    pub memory_gb_per_s: f64,
    /// Of the last level: L2 on NVIDIA, and the Infinity Cache where AMD has one.
    pub cache_mib: u32,
    /// Whether its matrix units run at half their rate when they sum floats in f32, as GeForce's do.
    pub halves_f32_sums: bool,
    is_calibrated: bool,
}

/// `size` is the cores, the clock, the memory's bandwidth and the cache, in the units of [`Sheet`].
const fn sheet(name: &'static str, title: &'static str, target: Target, size: (u32, f64, f64, u32)) -> Sheet {
    Sheet {
        name,
        title,
        target,
        cores: size.0,
        clock_ghz: size.1,
        memory_gb_per_s: size.2,
        cache_mib: size.3,
        halves_f32_sums: false,
        is_calibrated: false,
    }
}

impl Sheet {
    const fn calibrated(mut self) -> Self {
        self.is_calibrated = true;
        self
    }

    const fn geforce(mut self) -> Self {
        self.halves_f32_sums = true;
        self
    }
}

#[rustfmt::skip]
const SHEETS: &[Sheet] = &[
    sheet("h100", "H100 SXM", Target::Sm90, (132, 1.98, 3350.0, 50)).calibrated(),
    sheet("h200", "H200 SXM", Target::Sm90, (132, 1.98, 4800.0, 60)).calibrated(),
    sheet("t4", "T4", Target::Sm75, (40, 1.59, 320.0, 4)),
    sheet("a100", "A100 80GB SXM", Target::Sm80, (108, 1.41, 2039.0, 40)),
    sheet("a40", "A40", Target::Sm86, (84, 1.74, 696.0, 6)),
    sheet("rtx4090", "RTX 4090", Target::Sm89, (128, 2.52, 1008.0, 72)).geforce(),
    sheet("l40s", "L40S", Target::Sm89, (142, 2.52, 864.0, 96)),
    sheet("b200", "B200", Target::Sm100, (148, 1.965, 7700.0, 126)),
    sheet("rtx5090", "RTX 5090", Target::Sm120, (170, 2.41, 1792.0, 96)).geforce(),
    sheet("mi210", "MI210", Target::Gfx90a, (104, 1.7, 1638.0, 8)),
    sheet("mi300x", "MI300X", Target::Gfx942, (304, 2.1, 5300.0, 256)),
    sheet("mi355x", "MI355X", Target::Gfx950, (256, 2.4, 8000.0, 256)),
    sheet("rx7900xtx", "RX 7900 XTX", Target::Gfx1100, (96, 2.5, 960.0, 96)),
    sheet("rx9070xt", "RX 9070 XT", Target::Gfx1201, (64, 2.97, 640.0, 64)),
];

impl Card {
    /// Every card. Each target has one at least.
    pub fn all() -> impl Iterator<Item = Self> {
        (0..SHEETS.len()).map(Self)
    }

    pub(crate) fn sheet(self) -> &'static Sheet {
        &SHEETS[self.0]
    }

    pub fn name(self) -> &'static str {
        self.sheet().name
    }

    /// As its maker writes it.
    pub fn title(self) -> &'static str {
        self.sheet().title
    }

    pub fn target(self) -> Target {
        self.sheet().target
    }

    /// Whether the model's constants were fitted to times measured on this card. The others borrow those constants.
    pub fn is_calibrated(self) -> bool {
        self.sheet().is_calibrated
    }
}

impl fmt::Display for Card {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Card {
    type Err = String;

    /// Case, spaces and dashes do not count, so `RTX 4090` is `rtx4090`.
    fn from_str(name: &str) -> Result<Self, String> {
        let plain = name.replace([' ', '-', '_'], "").to_ascii_lowercase();
        Self::all().find(|card| card.name() == plain).ok_or_else(|| {
            let names: Vec<_> = Self::all().map(Self::name).collect();
            format!("unknown card `{name}`; the cards are {}", names.join(", "))
        })
    }
}

impl TryFrom<String> for Card {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        name.parse()
    }
}

impl From<Card> for &str {
    fn from(card: Card) -> Self {
        card.name()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_target_has_a_card() {
        for target in Target::all() {
            assert!(Card::all().any(|card| card.target() == target), "{target}");
        }
    }
}
