//! Which registers of a file are taken, anywhere in a range of positions.

use std::ops::{BitOrAssign, Range};

/// A set of up to 256 registers.
#[derive(Clone, Copy, Default)]
pub(super) struct Registers([u128; 2]);

impl BitOrAssign for Registers {
    fn bitor_assign(&mut self, other: Self) {
        self.0 = [self.0[0] | other.0[0], self.0[1] | other.0[1]];
    }
}

impl Registers {
    pub(super) fn range(range: Range<u32>) -> Self {
        let below = |end: u32, half: u32| !u128::MAX.checked_shl(end.saturating_sub(128 * half)).unwrap_or(0);
        Self([0, 1].map(|half| below(range.end, half) & !below(range.start, half)))
    }

    /// Each member less `distance`, which is under 128.
    pub(super) fn lowered(self, distance: u32) -> Self {
        let [low, high] = self.0;
        Self([
            low >> distance | high.checked_shl(128 - distance).unwrap_or(0),
            high >> distance,
        ])
    }

    /// The lowest register in `range` that is not a member and that `alignment`, which is 1, 2 or 4, divides.
    pub(super) fn first_absent(self, range: Range<u32>, alignment: u8) -> Option<u32> {
        let aligned = [u128::MAX, u128::MAX / 3, u128::MAX / 15][alignment.ilog2() as usize];
        let allowed = Self::range(range);
        (0..2).find_map(|half| {
            let free = !self.0[half] & allowed.0[half] & aligned;
            (free != 0).then(|| 128 * half as u32 + free.trailing_zeros())
        })
    }
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// Taken at every position under the node.
    throughout: Registers,
    /// Taken at some of them, by a range that was recorded at this node or below it.
    somewhere: Registers,
}

/// A binary tree over positions, so that both operations take logarithmic time. Node 1 is the root.
pub(super) struct Occupancy {
    nodes: Vec<Node>,
}

impl Occupancy {
    pub(super) fn new(positions: usize) -> Self {
        Self {
            nodes: vec![Node::default(); 2 * positions.next_power_of_two()],
        }
    }

    /// Visits the nodes that make up `range` with `true`, and all that are above them with `false`.
    fn walk(leaves: usize, range: &Range<u32>, mut visit: impl FnMut(usize, bool)) {
        let mut left = leaves + range.start as usize;
        let mut right = leaves + range.end as usize;
        let mut first = left / 2;
        let mut last = (right - 1) / 2;
        while left < right {
            if left % 2 == 1 {
                visit(left, true);
            }
            if right % 2 == 1 {
                visit(right - 1, true);
            }
            (left, right) = (left.div_ceil(2), right / 2);
        }
        while first > 0 {
            visit(first, false);
            if last != first {
                visit(last, false);
            }
            (first, last) = (first / 2, last / 2);
        }
    }

    pub(super) fn take(&mut self, range: &Range<u32>, registers: Registers) {
        Self::walk(self.nodes.len() / 2, range, |node, is_inside| {
            self.nodes[node].somewhere |= registers;
            if is_inside {
                self.nodes[node].throughout |= registers;
            }
        });
    }

    pub(super) fn taken(&self, range: &Range<u32>) -> Registers {
        let mut taken = Registers::default();
        Self::walk(self.nodes.len() / 2, range, |node, is_inside| {
            taken |= if is_inside {
                self.nodes[node].somewhere
            } else {
                self.nodes[node].throughout
            };
        });
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_is_taken_exactly_where_it_meets_another() {
        let ranges = || (0..13).flat_map(|start| (start + 1..14).map(move |end| start..end));
        for held in ranges() {
            let mut occupancy = Occupancy::new(13);
            occupancy.take(&held, Registers::range(0..130));
            for asked in ranges() {
                let meets = asked.start < held.end && held.start < asked.end;
                assert_eq!(
                    occupancy.taken(&asked).first_absent(0..256, 4),
                    Some(if meets { 132 } else { 0 })
                );
            }
        }
    }
}
