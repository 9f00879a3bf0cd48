//! How much shared memory Triton takes to move a tile from one layout to another.
//!
//! It deals the bits of the tile's index into three parts of an address: the vector that one lane moves, the bank, and
//! the row of banks, which it calls the segment. A segment bit that is a register bit in both layouts need not be in the
//! address at all: the exchange goes in two rounds, in half the space.

use smallvec::SmallVec;

use crate::{
    Target, Vendor,
    layout::{Bases, Layout, bits_of, rank, union},
    target::Feature,
    triton::Release,
};

const WIDEST_BYTES: u32 = 16;
const BANK_BYTES: u32 = 4;

/// Triton shuffles if each warp keeps its elements, and at most one bit moves between registers and lanes.
pub(crate) fn needs_shared_memory(from: &Layout, to: &Layout) -> bool {
    let to_lanes = (from.register_mask() & union(&to.lanes)).count_ones();
    let to_registers = (union(&from.lanes) & to.register_mask()).count_ones();
    from.warps != to.warps || to_lanes.max(to_registers) > 1
}

/// A way in which a warp moves 16 bytes for each address, by the bits of the lane's number.
#[derive(Clone, Copy)]
struct Instruction {
    /// The lanes that share one address's bytes.
    sharing: &'static [usize],
    /// The lanes whose addresses are served together.
    together: &'static [usize],
}

const VECTOR: Instruction = Instruction {
    sharing: &[],
    together: &[0, 1, 2],
};
const MATRIX: Instruction = Instruction {
    sharing: &[0, 1],
    together: &[2, 3, 4],
};
const TRANSPOSED_MATRIX: Instruction = Instruction {
    sharing: &[2, 3, 4],
    together: &[0, 1],
};

/// The index bits that matter to the banks.
struct Pattern {
    vector: Bases,
    /// Those in which the addresses that are served together differ, for the stores and for the loads.
    together: [Bases; 2],
    banks: u32,
    /// How many register bits the instructions need within one round.
    kept_registers: usize,
}

pub(super) struct Exchange<'a> {
    from: &'a Layout,
    to: &'a Layout,
    /// All the bits of the tile's index.
    index_mask: u32,
    element_bytes: u32,
    target: Target,
    release: Release,
}

fn pick(bases: &[u32], places: &[usize]) -> Bases {
    places.iter().map(|&at| bases[at]).collect()
}

/// Those of `bases` that `mask` has, in order.
fn within(bases: &[u32], mask: u32) -> Bases {
    bases.iter().copied().filter(|basis| basis & mask != 0).collect()
}

impl<'a> Exchange<'a> {
    pub(super) fn new(from: &'a Layout, to: &'a Layout, element_bytes: u32, target: Target, release: Release) -> Self {
        Self {
            from,
            to,
            index_mask: from.register_mask() | union(&from.thread_bases()),
            element_bytes,
            target,
            release,
        }
    }

    /// With plain loads and stores.
    pub(super) fn bytes_by_vectors(&self) -> u32 {
        self.bytes(&self.vector_pattern())
    }

    /// With whichever pair of instructions conflicts least, and then takes least room.
    pub(super) fn bytes_by_any_instruction(&self) -> u32 {
        if self.target.vendor() == Vendor::Amd {
            return self.bytes_by_vectors();
        }
        let loads = self.instructions(Feature::MatrixLoad);
        let stores = self.instructions(Feature::MatrixStore).into_iter();
        let pairs = stores.flat_map(|store| loads.iter().map(move |&load| (store, load)));
        let patterns = pairs.filter_map(|(store, load)| self.wide_pattern(store, load));
        let best = patterns
            .map(|pattern| (self.conflicts(&pattern), self.bytes(&pattern)))
            .min();
        best.map_or_else(|| self.bytes_by_vectors(), |(_, bytes)| bytes)
    }

    fn instructions(&self, matrices: Feature) -> SmallVec<[Instruction; 3]> {
        let count = match self.element_bytes {
            _ if !self.target.has(matrices) => 1,
            2 => 3,
            1 | 4 => 2,
            _ => 1,
        };
        [VECTOR, MATRIX, TRANSPOSED_MATRIX][..count].into()
    }

    /// How many index bits so many bytes take.
    fn bits_in(&self, bytes: u32) -> usize {
        (bytes / self.element_bytes).max(1).ilog2() as usize
    }

    fn vector_pattern(&self) -> Pattern {
        let mut vector = within(&self.from.registers, self.to.register_mask());
        vector.truncate(self.bits_in(WIDEST_BYTES));
        if vector.len() < self.bits_in(BANK_BYTES) {
            self.fill_bank(&mut vector);
        }
        let vector_bytes = self.element_bytes << vector.len();

        // Triton 3.6 takes every GPU's banks, and the order of its lanes, to be NVIDIA's.
        let knows_amd = self.release == Release::V3_9;
        let banks = if knows_amd && self.target == Target::Gfx950 {
            64
        } else {
            32
        };
        let served = if knows_amd { banks } else { self.target.warp_size() };
        let lanes_together = (served / (vector_bytes / BANK_BYTES).max(1)).ilog2() as usize;
        let first_lanes = |layout: &Layout| layout.lanes.iter().copied().take(lanes_together).collect();
        let loading = match self.target {
            _ if !knows_amd || vector_bytes < WIDEST_BYTES => first_lanes(self.to),
            Target::Gfx942 | Target::Gfx1100 => pick(&self.to.lanes, &[0, 1, 4]),
            Target::Gfx950 => pick(&self.to.lanes, &[0, 1, 3, 4]),
            _ => first_lanes(self.to),
        };
        Pattern {
            vector,
            together: [first_lanes(self.from), loading],
            banks,
            kept_registers: 0,
        }
    }

    /// Fills the rest of a bank's word with bits that no two lanes of a warp differ in.
    fn fill_bank(&self, vector: &mut Bases) {
        let from_warps = within(&self.from.warps, u32::MAX);
        let to_warps = within(&self.to.warps, u32::MAX);
        let stored_together = within(&self.from.registers, union(&to_warps));
        let loaded_together = within(&self.to.registers, union(&from_warps));
        let merit = |bits: &Bases| (bits.len(), std::cmp::Reverse(bits.iter().copied().min()));
        vector.extend(std::cmp::max_by_key(stored_together, loaded_together, merit));
        vector.extend(within(&from_warps, union(&to_warps)));
        for at in 0..from_warps.len().max(to_warps.len()) {
            for &bit in from_warps.get(at).into_iter().chain(to_warps.get(at)) {
                if !vector.contains(&bit) {
                    vector.push(bit);
                }
            }
        }
        vector.truncate(self.bits_in(BANK_BYTES));
    }

    /// The pattern in which both instructions move 16 bytes for each address, if there is one.
    fn wide_pattern(&self, store: Instruction, load: Instruction) -> Option<Pattern> {
        const ADDRESS_BITS: usize = 3;
        let mut sides = [(self.from, store), (self.to, load)];
        // The side that has more of the 16 bytes in each lane's own registers comes first.
        tiny_sort::stable::sort_by_key(&mut sides, |(_, instruction)| instruction.sharing.len());
        let [(first, first_instruction), (second, second_instruction)] = sides;
        let first_lanes = pick(&first.lanes, first_instruction.sharing);
        let second_lanes = pick(&second.lanes, second_instruction.sharing);
        let (from_registers, from_lanes) = second_lanes.split_at(second_lanes.len() - first_lanes.len());

        let own_bits = self.bits_in(WIDEST_BYTES) - second_lanes.len();
        let mut vector: Bases = within(&first.registers, second.register_mask()).get(..own_bits)?.into();
        let registers_agree = from_registers.iter().all(|bit| first.registers.contains(bit));
        if second_lanes.contains(&0) || !registers_agree || from_lanes != &first_lanes[..] {
            return None;
        }
        vector.extend(second_lanes);

        let together = |layout: &Layout, instruction: Instruction| {
            let spare = within(&layout.registers, !union(&vector));
            let registers = spare.get(..ADDRESS_BITS - instruction.together.len())?;
            Some(Bases::from_iter(
                registers
                    .iter()
                    .copied()
                    .chain(pick(&layout.lanes, instruction.together)),
            ))
        };
        let kept = |instruction: Instruction| instruction.sharing.len() + instruction.together.len() - ADDRESS_BITS;
        Some(Pattern {
            together: [together(self.from, store)?, together(self.to, load)?],
            vector,
            banks: 32,
            kept_registers: kept(store).min(kept(load)),
        })
    }

    /// The bases of the segment: first the index bits that no addresses served together differ in, and then XORs of a
    /// bit that only stores differ in with one that only loads do.
    fn segment(&self, pattern: &Pattern) -> Bases {
        let index_bits = self.index_mask.count_ones() as usize;
        let length = index_bits.saturating_sub(self.bits_in(pattern.banks * BANK_BYTES));
        let [stores, loads] = [0, 1].map(|side| union(&pattern.vector) | union(&pattern.together[side]));
        let mut segment: Bases = bits_of(self.index_mask & !stores & !loads).collect();

        let mut sides = [stores & !loads, loads & !stores].map(|mask| bits_of(mask).collect::<Bases>());
        tiny_sort::stable::sort_by_key(&mut sides, Bases::len);
        let [fewer, more] = sides;
        let lacking = length.saturating_sub(segment.len() + fewer.len()).min(fewer.len());
        segment.extend(fewer.iter().zip(&more).skip(lacking).map(|(a, b)| a ^ b));
        segment.extend(fewer[..lacking].iter().chain(&more[..lacking]).copied());
        segment.truncate(length);
        segment
    }

    /// The extra passes through the banks, of a store and of a load together.
    fn conflicts(&self, pattern: &Pattern) -> u32 {
        let segment = self.segment(pattern);
        let dimensions = |bases: &Bases| rank(bases.iter().copied());
        let extra_passes = |together: &Bases| {
            let joint = rank(segment.iter().chain(together).copied());
            (1 << (dimensions(&segment) + dimensions(together) - joint)) - 1
        };
        pattern.together.iter().map(extra_passes).sum()
    }

    fn bytes(&self, pattern: &Pattern) -> u32 {
        let is_in_both = |basis: &&u32| self.from.registers.contains(basis) && self.to.registers.contains(basis);
        let round_bits = self
            .segment(pattern)
            .iter()
            .filter(is_in_both)
            .skip(pattern.kept_registers)
            .count();
        ((self.index_mask + 1) >> round_bits) * self.element_bytes
    }
}
