//! AMD's loads from global straight into shared memory.
//!
//! One instruction fills a window of shared memory: lane 0's bytes, then lane 1's, and so on. It cannot scatter them. So
//! a swizzle is applied at the source instead: each lane loads the elements that belong in its place in the window.

use super::{Bases, Layout, SharedLayout, apply, invert};
use crate::target::{Feature, Target};

/// How the elements that a layout gives to each warp can be loaded into a tile.
pub(crate) struct DirectLoad {
    /// The index bits that one lane's bytes cover.
    pub vector: Bases,
    /// For each bit of a place in the window, the lane whose elements belong there if the window is not swizzled.
    pub holders: Bases,
}

impl DirectLoad {
    /// Whether `target` can load so many bytes a lane.
    pub(crate) fn has_width(target: Target, bytes: u32) -> bool {
        match bytes {
            4 => target.has(Feature::DirectLoad),
            16 => target.has(Feature::WideDirectLoad),
            _ => false,
        }
    }

    /// The widest load that fits, when the index bits in `vector` are adjacent in global memory.
    pub(crate) fn of(
        shared: &SharedLayout,
        layout: &Layout,
        vector: &[u32],
        element_bytes: u32,
        target: Target,
    ) -> Option<Self> {
        let widest_first = (0..=vector.len()).rev().map(|bits| &vector[..bits]);
        widest_first
            .filter(|vector| Self::has_width(target, element_bytes << vector.len()))
            .find_map(|vector| Self::with_vector(shared, layout, vector))
    }

    fn with_vector(shared: &SharedLayout, layout: &Layout, vector: &[u32]) -> Option<Self> {
        let lanes = 1 << layout.lanes.len();
        let window = lanes << vector.len();
        let places: Bases = layout
            .lanes
            .iter()
            .map(|&index| shared.offset(index) >> vector.len())
            .collect();
        let fits = shared.is_contiguous(vector)
            && places.iter().all(|&place| place < lanes)
            && shared.padding.iter().all(|padding| padding.interval >= window);
        Some(Self {
            vector: vector.into(),
            holders: invert(&places).filter(|_| fits)?,
        })
    }

    /// How many elements one instruction loads.
    pub(crate) fn window(&self) -> u32 {
        1 << (self.vector.len() + self.holders.len())
    }

    /// What the swizzle XORs into the holders' numbers in the window whose first lane holds the element at `offset`.
    ///
    /// Take 8 elements a lane, in order, and a row whose first element is swizzled to 24 within its window. Lane 0's
    /// elements then belong in place 3, and so each lane loads for the one whose number is its own XOR 3.
    pub(crate) fn swizzle_of(&self, offset: u32) -> u32 {
        apply(&self.holders, (offset % self.window()) >> self.vector.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::layout::{Padding, Side};

    #[test]
    fn each_lane_loads_what_belongs_in_its_place_and_reads_do_not_conflict() {
        let target = Target::Gfx950;
        let rows = Layout::blocked(&[128, 64], &[1, 8], &[8, 8], &[4, 1], &[1, 0]);
        let operand = Layout::blocked(&[128, 64], &[1, 8], &[32, 2], &[4, 1], &[0, 1]);
        let reader = Side::reader(&operand, target);
        let vector = [1, 2, 4];
        let shared = SharedLayout::in_lane_order(128 * 64, 2, &rows, reader, &vector);
        assert_eq!(
            crate::layout::Transfer::new(&shared, reader, 2).conflict_ways(&shared),
            1
        );

        let load = DirectLoad::of(&shared, &rows, &vector, 2, target).unwrap();
        for first in (0..128).step_by(8).map(|row| row * 64) {
            for lane in 0..64 {
                let holder = apply(&load.holders, lane) ^ load.swizzle_of(shared.offset(first));
                let offset = shared.offset(first ^ apply(&rows.lanes, holder));
                assert_eq!(offset % load.window(), 8 * lane);
            }
        }
    }

    #[test]
    fn a_window_has_no_gaps() {
        let rows = Layout::blocked(&[64, 64], &[1, 8], &[8, 8], &[1, 1], &[1, 0]);
        let fits = |shared: &SharedLayout, target| DirectLoad::of(shared, &rows, &[1, 2, 4], 2, target).is_some();
        let mut shared = SharedLayout::plain(64 * 64, &[]);
        assert!(fits(&shared, Target::Gfx950));
        // Four bytes from each of these lanes would lie 16 apart.
        assert!(!fits(&shared, Target::Gfx942));
        for (interval, is_between_windows) in [(512, true), (64, false)] {
            shared.padding = [Padding { interval, amount: 8 }][..].into();
            assert_eq!(fits(&shared, Target::Gfx950), is_between_windows);
        }
    }
}
