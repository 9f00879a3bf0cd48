//! How a tile moves between registers and shared memory: the widest instruction that fits, and the banks it meets.

use super::{Bases, Layout, SharedLayout, rank};

/// 32 banks of four bytes.
pub(super) const BANK_ROW_BYTES: u32 = 128;

/// The registers that write or read a tile.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub layout: &'a Layout,
    /// Whether `stmatrix` or `ldmatrix` is to be had.
    pub matrices: bool,
}

impl Side<'_> {
    /// The index bits that would make a 16-byte matrix row: plainly, and then transposed.
    pub(super) fn matrix_rows(self, element_bytes: u32) -> impl Iterator<Item = Bases> {
        [false, true].into_iter().filter_map(move |transposed| self.matrix_row(element_bytes, transposed))
    }

    fn matrix_row(self, element_bytes: u32, transposed: bool) -> Option<Bases> {
        if !self.matrices || element_bytes > 4 || (transposed && element_bytes != 2) {
            return None;
        }
        let word = self.layout.registers.get(..(4 / element_bytes).ilog2() as usize)?;
        let lanes = &self.layout.lanes;
        let row = if transposed { lanes[2..5].into() } else { word.iter().chain(&lanes[..2]).copied().collect() };
        // Lanes that held copies would write the same row twice.
        (!lanes.contains(&0)).then_some(row)
    }
}

/// One of the like instructions that together move a tile.
#[derive(Clone, Debug)]
pub(crate) struct Transfer {
    /// The index bits that its registers cover, in order.
    pub elements: Bases,
    /// The index of the element whose address each bit of the lane number gives.
    pub lanes: Bases,
    /// What each such address stands for.
    pub bytes: u32,
    /// For `ldmatrix` and `stmatrix`, whether they transpose.
    pub matrix: Option<bool>,
    element_bytes: u32,
    instructions: u32,
}

impl Transfer {
    pub(crate) fn new(shared: &SharedLayout, side: Side, element_bytes: u32) -> Self {
        let layout = side.layout;
        let held = |at: u32| layout.registers.iter().copied().find(|&bit| shared.offset(bit) == 1 << at);
        let mut vector: Bases = (0..(16 / element_bytes).ilog2()).map_while(held).collect();
        while !shared.is_contiguous(&vector) {
            vector.pop();
        }
        for transposed in [false, true] {
            if side.matrix_row(element_bytes, transposed).is_some_and(|row| shared.is_contiguous(&row)) {
                let word = (4 / element_bytes).ilog2() as usize;
                let elements: Bases = layout.registers.iter().copied().take(word + 2).collect();
                let mut lanes: Bases = match transposed {
                    true => [elements[0], layout.lanes[0], layout.lanes[1]][..].into(),
                    false => layout.lanes[2..].into(),
                };
                lanes.extend(elements[word..].iter().copied());
                lanes.resize(5, 0);
                return Self {
                    lanes,
                    bytes: 16,
                    matrix: Some(transposed),
                    ..Self::vector(layout, elements, element_bytes)
                };
            }
        }
        Self::vector(layout, vector, element_bytes)
    }

    /// A plain access in which each lane covers the index bits in `elements`.
    pub(crate) fn vector(layout: &Layout, elements: Bases, element_bytes: u32) -> Self {
        let (bytes, instructions) =
            (element_bytes << elements.len(), (layout.register_count() >> elements.len()) as u32);
        Self { elements, lanes: layout.lanes.clone(), bytes, matrix: None, element_bytes, instructions }
    }

    /// The index bits in which the lanes that are served together differ.
    pub(super) fn phase(&self) -> Bases {
        self.lanes[..self.lanes_per_phase().ilog2() as usize].into()
    }

    pub(crate) fn lanes_per_phase(&self) -> u32 {
        BANK_ROW_BYTES / self.bytes.max(4)
    }

    /// The most different words that the lanes served together ask of one bank.
    pub(crate) fn conflict_ways(&self, shared: &SharedLayout) -> u32 {
        let words = self.phase().into_iter().map(|index| shared.offset(index) * self.element_bytes / 4);
        1 << (rank(words.clone()) - rank(words.map(|word| word % (BANK_ROW_BYTES / 4))))
    }

    /// Passes through the banks, plus one for issuing each instruction.
    pub(super) fn cost(&self, shared: &SharedLayout) -> u32 {
        let warp_bytes = (self.element_bytes << self.elements.len()).max(4) << self.lanes.len();
        self.instructions * (warp_bytes / BANK_ROW_BYTES * self.conflict_ways(shared) + 1)
    }
}
