//! A layout, read both ways: from a register of a thread to its element, and back.

use tilescope_core::LayoutReport;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    Register,
    Lane,
    Warp,
}

/// A register of a lane of a warp: their numbers' bits side by side, the register's lowest.
pub type Slot = u64;

#[derive(Clone, Debug, PartialEq)]
pub struct LayoutMap {
    /// For each bit of a slot, what it contributes to the element's index.
    bases: Vec<u32>,
    /// The number of bits at each level.
    widths: [u32; 3],
    /// For each bit of an element's index, a slot that holds that element.
    inverse: [Slot; 32],
    /// Changes to a slot that leave its element the same. Each doubles the number of copies.
    copies: Vec<Slot>,
}

impl LayoutMap {
    pub fn new(layout: &LayoutReport) -> Self {
        let levels = [&layout.registers, &layout.lanes, &layout.warps];
        let bases: Vec<u32> = levels.into_iter().flatten().copied().collect();
        // Gaussian elimination over GF(2): `pivots[b]` is an element whose highest bit is b, and a slot that holds it.
        let mut pivots = [(0u32, 0 as Slot); 32];
        let reduce = |pivots: &[(u32, Slot); 32], (mut element, mut slot): (u32, Slot)| {
            while let Some(&(pivot, holder)) = element
                .checked_ilog2()
                .map(|bit| &pivots[bit as usize])
                .filter(|p| p.0 != 0)
            {
                (element, slot) = (element ^ pivot, slot ^ holder);
            }
            (element, slot)
        };
        let mut copies = Vec::new();
        for (bit, &basis) in bases.iter().enumerate() {
            match reduce(&pivots, (basis, 1 << bit)) {
                (0, slot) => copies.push(slot),
                (element, slot) => pivots[element.ilog2() as usize] = (element, slot),
            }
        }
        let inverse = std::array::from_fn(|bit| reduce(&pivots, (1 << bit, 0)).1);
        Self {
            bases,
            widths: levels.map(|level| level.len() as u32),
            inverse,
            copies,
        }
    }

    /// The row-major index of the element in `slot`.
    pub fn element(&self, slot: Slot) -> u32 {
        (0..)
            .zip(&self.bases)
            .filter(|(bit, _)| slot >> bit & 1 == 1)
            .fold(0, |element, (_, basis)| element ^ basis)
    }

    /// The first slot that holds an element.
    pub fn slot(&self, element: u32) -> Slot {
        let bits = 0..u32::BITS - element.leading_zeros();
        bits.filter(|bit| element >> bit & 1 == 1)
            .fold(0, |slot, bit| slot ^ self.inverse[bit as usize])
    }

    pub fn count(&self, level: Level) -> u32 {
        1 << self.widths[level as usize]
    }

    fn shift(&self, level: Level) -> u32 {
        self.widths[..level as usize].iter().sum()
    }

    pub fn get(&self, slot: Slot, level: Level) -> u32 {
        (slot >> self.shift(level)) as u32 & (self.count(level) - 1)
    }

    pub fn with(&self, slot: Slot, level: Level, number: u32) -> Slot {
        slot ^ Slot::from(self.get(slot, level) ^ number.min(self.count(level) - 1)) << self.shift(level)
    }

    /// The numbers at `level` of all the slots that hold the same element as `slot`.
    pub fn holders(&self, slot: Slot, level: Level) -> Vec<u32> {
        let mut numbers = vec![self.get(slot, level)];
        for step in self.copies.iter().map(|&copy| self.get(copy, level)) {
            if !numbers.contains(&(numbers[0] ^ step)) {
                numbers.extend(numbers.clone().iter().map(|number| number ^ step));
            }
        }
        tiny_sort::stable::sort(&mut numbers);
        numbers
    }

    /// The elements that the thread of `slot` holds.
    pub fn of_thread(&self, slot: Slot) -> impl Iterator<Item = u32> {
        (0..self.count(Level::Register)).map(move |register| self.element(self.with(slot, Level::Register, register)))
    }
}
