//! A wave's registers, numbered in one space: scalar, then vector, then accumulation.

use std::fmt;
use std::ops::Range;

use crate::machine::POISON;

/// On gfx90a only; elsewhere these are ordinary registers.
pub(crate) const FLAT_SCRATCH: u16 = 102;
pub(crate) const VCC: u16 = 106;
pub(crate) const TTMP0: u16 = 108;
pub(crate) const M0: u16 = 124;
pub(crate) const EXEC: u16 = 126;
pub(crate) const V0: u16 = 256;
pub(crate) const A0: u16 = 512;
pub(crate) const REGISTER_COUNT: usize = 768;
pub(crate) const MAX_LANES: usize = 64;
/// The bytes of one lane of a register.
pub(crate) const WORD: usize = 4;

const POISON_WORD: u32 = u32::from_ne_bytes([POISON; 4]);

/// The 16-bit halves of a register that an operand stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Halves {
    Low,
    High,
    Both,
}

/// Consecutive registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Registers {
    pub(crate) first: u16,
    pub(crate) count: u16,
    pub(crate) halves: Halves,
}

impl Registers {
    pub(crate) const fn new(first: u16, count: u16) -> Self {
        Self {
            first,
            count,
            halves: Halves::Both,
        }
    }

    pub(crate) fn numbers(self) -> Range<usize> {
        usize::from(self.first)..usize::from(self.first + self.count)
    }

    pub(crate) fn is_vector(self) -> bool {
        self.first >= V0
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.first < other.first + other.count && other.first < self.first + self.count
    }
}

impl fmt::Display for Registers {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (prefix, base) = match self.first {
            VCC | 107 => return f.write_str("vcc"),
            M0 => return f.write_str("m0"),
            EXEC | 127 => return f.write_str("exec"),
            A0.. => ("a", A0),
            V0.. => ("v", V0),
            TTMP0.. => ("ttmp", TTMP0),
            _ => ("s", 0),
        };
        let first = self.first - base;
        match self.count {
            1 => write!(f, "{prefix}{first}"),
            count => write!(f, "{prefix}[{first}:{}]", first + count - 1),
        }
    }
}

/// The values of a wave's registers.
#[derive(Hash)]
pub(crate) struct File {
    scalars: [u32; 128],
    vectors: Vec<[u32; MAX_LANES]>,
    mask_words: u16,
    pub(crate) scc: bool,
    /// The MODE register, which steers float arithmetic.
    pub(crate) mode: u32,
}

impl File {
    /// `vectors` counts from `v0`, so it passes 256 where accumulation registers are used.
    pub(crate) fn new(vectors: usize, mask_words: u16) -> Self {
        Self {
            scalars: [0; 128],
            vectors: vec![[0; MAX_LANES]; vectors],
            mask_words,
            scc: false,
            mode: 0,
        }
    }

    pub(crate) fn poison(&mut self) {
        self.scalars.fill(POISON_WORD);
        self.vectors.fill([POISON_WORD; MAX_LANES]);
        self.scc = true;
    }

    /// One or two scalar registers.
    #[inline]
    pub(crate) fn scalar(&self, registers: Registers) -> u64 {
        let first = usize::from(registers.first);
        let high = if registers.count > 1 {
            self.scalars[first + 1]
        } else {
            0
        };
        u64::from(self.scalars[first]) | u64::from(high) << 32
    }

    #[inline]
    pub(crate) fn set_scalar(&mut self, registers: Registers, value: u64) {
        let first = usize::from(registers.first);
        self.scalars[first] = value as u32;
        if registers.count > 1 {
            self.scalars[first + 1] = (value >> 32) as u32;
        }
    }

    #[inline]
    pub(crate) fn exec(&self) -> u64 {
        self.scalar(Registers::new(EXEC, self.mask_words))
    }

    #[inline]
    pub(crate) fn set_exec(&mut self, mask: u64) {
        self.set_scalar(Registers::new(EXEC, self.mask_words), mask);
    }

    #[inline]
    pub(crate) fn vector(&self, number: u16) -> &[u32; MAX_LANES] {
        &self.vectors[usize::from(number - V0)]
    }

    #[inline]
    pub(crate) fn vector_mut(&mut self, number: u16) -> &mut [u32; MAX_LANES] {
        &mut self.vectors[usize::from(number - V0)]
    }

    /// One lane of one or two vector registers.
    #[inline]
    pub(crate) fn lane(&self, registers: Registers, lane: usize) -> u64 {
        let high = if registers.count > 1 {
            self.vector(registers.first + 1)[lane]
        } else {
            0
        };
        u64::from(self.vector(registers.first)[lane]) | u64::from(high) << 32
    }

    #[inline]
    pub(crate) fn set_lane(&mut self, registers: Registers, lane: usize, value: u64) {
        self.vector_mut(registers.first)[lane] = value as u32;
        if registers.count > 1 {
            self.vector_mut(registers.first + 1)[lane] = (value >> 32) as u32;
        }
    }
}

/// The lanes whose bits are set in `mask`, lowest first.
#[inline]
pub(crate) fn lanes_in(mut mask: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
