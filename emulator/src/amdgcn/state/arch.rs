//! The targets, and the sizes in which they differ.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arch {
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx1100,
    Gfx1201,
}

impl Arch {
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Some(match name {
            "gfx90a" => Self::Gfx90a,
            "gfx942" => Self::Gfx942,
            "gfx950" => Self::Gfx950,
            "gfx1100" => Self::Gfx1100,
            "gfx1201" => Self::Gfx1201,
            _ => return None,
        })
    }

    pub(crate) fn is_cdna(self) -> bool {
        matches!(self, Self::Gfx90a | Self::Gfx942 | Self::Gfx950)
    }

    pub(crate) fn is_cdna3_or_later(self) -> bool {
        matches!(self, Self::Gfx942 | Self::Gfx950)
    }

    pub(crate) fn lanes(self) -> usize {
        if self.is_cdna() { 64 } else { 32 }
    }

    /// The registers that one lane mask takes.
    pub(crate) fn mask_words(self) -> u16 {
        if self.is_cdna() { 2 } else { 1 }
    }

    pub(crate) fn all_lanes(self) -> u64 {
        u64::MAX >> (64 - self.lanes())
    }

    pub(crate) fn max_shared_bytes(self) -> u32 {
        if self == Self::Gfx950 { 160 * 1024 } else { 64 * 1024 }
    }

    /// A wave has up to 8 MiB, which its lanes share.
    pub(crate) fn max_scratch_bytes(self) -> u32 {
        (8 << 20) / self.lanes() as u32
    }

    /// gfx950 reads twice as many bytes in a clock as it writes.
    pub(crate) fn shared_banks(self, is_load: bool) -> usize {
        if self == Self::Gfx950 && is_load { 64 } else { 32 }
    }

    /// The vector registers that the waves of one SIMD share, and the step in which a wave is given them.
    pub(crate) fn register_file(self) -> (u32, u32) {
        if self.is_cdna() { (512, 8) } else { (1536, 24) }
    }
}
