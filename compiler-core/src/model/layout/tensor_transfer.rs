//! How `tcgen05.ld` and `tcgen05.st` move a tile between tensor memory and a layout of registers.

use super::{Bases, CELL_BYTES, Layout, Place, Places};

/// Which cell each thread of a warp takes. The names give the lanes, and the bits along each, of one repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TensorShape {
    Lanes32Bits32,
    Lanes16Bits64,
    Lanes16Bits128,
    Lanes16Bits256,
    /// Both halves of the warp take the same 16 lanes, the second so many columns on.
    Halves {
        offset: u32,
    },
}

/// One bit of a cell's place: so many lanes down, or so many registers' worth of columns along.
#[derive(Clone, Copy)]
enum Step {
    Down(u32),
    Along(u32),
}

/// The figures of the PTX manual's section "Matrix Fragments", bit by bit.
struct Pattern {
    threads: &'static [Step],
    registers: &'static [Step],
    /// From one repeat to the next, in registers' worth of columns.
    repeat: u32,
}

impl TensorShape {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Lanes32Bits32 => "32x32b",
            Self::Lanes16Bits64 => "16x64b",
            Self::Lanes16Bits128 => "16x128b",
            Self::Lanes16Bits256 => "16x256b",
            Self::Halves { .. } => "16x32bx2",
        }
    }

    pub(crate) fn registers_per_repeat(self) -> usize {
        1 << self.pattern().registers.len()
    }

    fn pattern(self) -> Pattern {
        use Step::*;
        match self {
            Self::Lanes32Bits32 => Pattern {
                threads: &[Down(1), Down(2), Down(4), Down(8), Down(16)],
                registers: &[],
                repeat: 1,
            },
            Self::Lanes16Bits64 => Pattern {
                threads: &[Down(8), Along(1), Down(1), Down(2), Down(4)],
                registers: &[],
                repeat: 2,
            },
            Self::Lanes16Bits128 => Pattern {
                threads: &[Along(1), Along(2), Down(1), Down(2), Down(4)],
                registers: &[Down(8)],
                repeat: 4,
            },
            Self::Lanes16Bits256 => Pattern {
                threads: &[Along(2), Along(4), Down(1), Down(2), Down(4)],
                registers: &[Along(1), Down(8)],
                repeat: 8,
            },
            Self::Halves { .. } => Pattern {
                threads: &[Down(1), Down(2), Down(4), Down(8)],
                registers: &[],
                repeat: 1,
            },
        }
    }
}

/// What one instruction moves of a thread's elements.
pub(crate) struct TensorTransfer {
    pub shape: TensorShape,
    /// Whether a register holds the low halves of two neighbouring cells.
    pub is_packed: bool,
    /// The index bits that count the elements of a register, from its low end.
    pub in_register: Bases,
    /// Those that count the instruction's registers.
    pub registers: Bases,
}

impl TensorTransfer {
    /// The instruction that moves `layout`, with up to `most_registers` at a time, if any does.
    pub(crate) fn find(places: &Places, layout: &Layout, most_registers: u32) -> Option<Self> {
        let second_half = places.of(layout.lanes[4]);
        let halves = TensorShape::Halves {
            offset: second_half.address(),
        };
        let shapes = [
            TensorShape::Lanes32Bits32,
            TensorShape::Lanes16Bits256,
            TensorShape::Lanes16Bits128,
            TensorShape::Lanes16Bits64,
        ];
        let mut shapes = shapes.into_iter().chain((second_half.lane == 0).then_some(halves));
        shapes.find_map(|shape| {
            let attempt = |is_packed| Self::of_shape(places, layout, shape, is_packed, most_registers);
            attempt(true).or_else(|| attempt(false))
        })
    }

    fn of_shape(
        places: &Places,
        layout: &Layout,
        shape: TensorShape,
        is_packed: bool,
        most_registers: u32,
    ) -> Option<Self> {
        let pattern = shape.pattern();
        let register_bytes = CELL_BYTES << u32::from(is_packed);
        let place = |step: Step| match step {
            Step::Down(lanes) => Place::lane(lanes),
            Step::Along(registers) => Place::byte(registers * register_bytes),
        };
        let is_held = |bit: &u32| bit & layout.register_mask() != 0;
        let held_at = |step: Step| places.bit_at(place(step)).filter(is_held);

        let mut in_register = places.within_cell();
        if is_packed {
            let has_a_cell_each = places.element_bytes == 2 && in_register.is_empty();
            in_register.push(places.bit_at(Place::byte(CELL_BYTES)).filter(|_| has_a_cell_each)?);
        }
        // Every warp takes a copy of the scales to its own quarter, and a short tile of them has copies in spare lanes.
        let follows = |&basis: &u32, &step: &Step| match places.bit_at(place(step)) {
            Some(bit) => basis == bit,
            None => basis == 0 && places.is_repeated,
        };
        let by_lane = layout.lanes.iter().zip(pattern.threads);
        let by_warp = layout.warps.get(..2)?.iter().zip(&[Step::Down(32), Step::Down(64)]);
        let threads_fit = by_lane.chain(by_warp).all(|(basis, step)| follows(basis, step));
        if !threads_fit || !in_register.iter().all(is_held) {
            return None;
        }

        let mut registers: Bases = pattern
            .registers
            .iter()
            .map(|&step| held_at(step))
            .collect::<Option<_>>()?;
        let repeats = (0..).map_while(|doubling| held_at(Step::Along(pattern.repeat << doubling)));
        registers.extend(repeats.take((most_registers.ilog2() as usize).saturating_sub(registers.len())));
        Some(Self {
            shape,
            is_packed,
            in_register,
            registers,
        })
    }
}
