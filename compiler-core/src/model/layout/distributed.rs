//! Which register of which thread holds each element.

use super::{Bases, apply, axis_mask, bits_of, compress, spread, union};

/// How many bits a lane's and a warp's number have.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Threads {
    pub lane_bits: usize,
    pub warp_bits: usize,
}

impl Threads {
    pub(crate) fn new(warp_size: u32, warps: u32) -> Self {
        Self {
            lane_bits: warp_size.ilog2() as usize,
            warp_bits: warps.ilog2() as usize,
        }
    }

    pub(crate) fn count(self) -> u32 {
        1 << (self.lane_bits + self.warp_bits)
    }
}

/// A map from register, lane and warp numbers to an element's index.
///
/// Each bit of the index is the image of exactly one input bit. The other lane and warp bits map to zero:
/// threads that differ only in them hold copies. No register bit maps to zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Layout {
    pub registers: Bases,
    pub lanes: Bases,
    pub warps: Bases,
}

impl Layout {
    /// Every thread holds all `count` elements. With one element, this is a scalar's layout.
    pub(crate) fn replicated(count: u32, threads: Threads) -> Self {
        let zeros = |bits| Bases::from_elem(0, bits);
        Self {
            registers: bits_of(count - 1).collect(),
            lanes: zeros(threads.lane_bits),
            warps: zeros(threads.warp_bits),
        }
    }

    /// A blocked layout over index bits in the given order: `vector_bits` of them go to registers, the next to lanes,
    /// then to warps, and the rest to registers again.
    ///
    /// For 1024 elements, 2 vector bits and 4 warps of 32, a thread's registers select bits 0, 1 and 9, its lane bits 2
    /// to 6, and its warp bits 7 and 8. So thread 1 holds elements 4 to 7 and 516 to 519.
    pub(crate) fn blocked_over(mut bits: impl Iterator<Item = u32>, vector_bits: usize, threads: Threads) -> Self {
        let mut registers: Bases = bits.by_ref().take(vector_bits).collect();
        let lanes = (0..threads.lane_bits).map(|_| bits.next().unwrap_or(0)).collect();
        let warps = (0..threads.warp_bits).map(|_| bits.next().unwrap_or(0)).collect();
        registers.extend(bits);
        Self {
            registers,
            lanes,
            warps,
        }
    }

    /// Triton's blocked layout. `order` lists the dimensions from the fastest-changing.
    pub(crate) fn blocked(shape: &[u32], per_thread: &[u32], lanes: &[u32], warps: &[u32], order: &[u32]) -> Self {
        let mut unused: Vec<_> = (0..shape.len()).map(|axis| bits_of(axis_mask(shape, axis))).collect();
        let mut take = |sizes: &[u32]| -> Bases {
            let axes = order
                .iter()
                .flat_map(|&axis| (0..sizes[axis as usize].ilog2()).map(move |_| axis as usize));
            axes.map(|axis| unused[axis].next().unwrap_or(0)).collect()
        };
        let mut registers = take(per_thread);
        let lanes = take(lanes);
        let warps = take(warps);
        registers.extend(take(shape));
        registers.retain(|basis| *basis != 0);
        Self {
            registers,
            lanes,
            warps,
        }
    }

    /// The images of the bits of a thread's number.
    pub(crate) fn thread_bases(&self) -> Bases {
        self.lanes.iter().chain(&self.warps).copied().collect()
    }

    pub(crate) fn register_count(&self) -> usize {
        1 << self.registers.len()
    }

    /// The index of the element that thread 0 holds in `register`.
    pub(crate) fn index_of(&self, register: usize) -> u32 {
        apply(&self.registers, register as u32)
    }

    /// The register that holds `index`, in whichever thread has it.
    pub(crate) fn register_of(&self, index: u32) -> usize {
        self.registers.iter().enumerate().fold(0, |register, (bit, basis)| {
            register | usize::from(index & basis != 0) << bit
        })
    }

    /// The bits of the index that a thread's registers cover.
    pub(crate) fn register_mask(&self) -> u32 {
        union(&self.registers)
    }

    /// The bits of a thread's number that select nothing.
    pub(crate) fn copy_mask(&self) -> u32 {
        self.thread_bases()
            .iter()
            .enumerate()
            .fold(0, |mask, (bit, &basis)| mask | u32::from(basis == 0) << bit)
    }

    /// Whether every thread holds the same elements in both, if in other registers.
    pub(crate) fn same_threads(&self, other: &Self) -> bool {
        self.lanes == other.lanes && self.warps == other.warps
    }

    /// The same layout with its registers in index order, so that layouts with the same threads are equal.
    pub(crate) fn sorted(mut self) -> Self {
        self.registers.sort_unstable();
        self
    }

    /// The layout in which threads hold what `lanes` and `warps` say, and registers the rest of `count` elements.
    pub(crate) fn of_threads(count: u32, lanes: Bases, warps: Bases) -> Self {
        Self {
            registers: bits_of((count - 1) & !union(&lanes) & !union(&warps)).collect(),
            lanes,
            warps,
        }
    }

    /// The layout after each index has gone through `map`, which is linear.
    pub(crate) fn mapped(&self, map: impl Fn(u32) -> u32) -> Self {
        let each = |bases: &Bases| bases.iter().map(|&basis| map(basis)).collect::<Bases>();
        let mut registers = each(&self.registers);
        registers.retain(|basis| *basis != 0);
        Self {
            registers,
            lanes: each(&self.lanes),
            warps: each(&self.warps),
        }
    }

    /// The layout of what is left when the index bits in `mask` are reduced away, or before they are broadcast.
    pub(crate) fn without(&self, mask: u32) -> Self {
        self.mapped(|index| compress(index, !mask))
    }

    /// The layout with new index bits at `mask`, held in the first registers.
    pub(crate) fn with_registers(&self, mask: u32) -> Self {
        let mut layout = self.mapped(|index| spread(index, !mask));
        layout.registers.insert_many(0, bits_of(mask));
        layout
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocked_wraps_and_replicates() {
        let layout = Layout::blocked(&[4, 64], &[1, 2], &[4, 8], &[2, 1], &[1, 0]);
        assert_eq!(layout.registers[..], [1, 16, 32]);
        assert_eq!(layout.lanes[..], [2, 4, 8, 64, 128]);
        assert_eq!(layout.warps[..], [0]);
        assert_eq!(layout.copy_mask(), 32);
    }

    #[test]
    fn reducing_an_axis_leaves_copies() {
        let rows = Layout::blocked(&[4, 64], &[1, 2], &[4, 8], &[1, 1], &[1, 0]).without(63);
        assert!(rows.registers.is_empty());
        assert_eq!(rows.lanes[..], [0, 0, 0, 1, 2]);
    }
}
