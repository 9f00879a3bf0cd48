//! A cell of bookkeeping for each element of the buffers, made a page at a time as they are touched.

use std::ops::Range;

const PAGE_CELLS: usize = 1 << 12;
/// With eight bytes to a cell, that is 256 MiB in a browser and 2 GiB elsewhere.
pub(super) const MOST_CELLS: usize = if cfg!(target_pointer_width = "32") {
    1 << 25
} else {
    1 << 28
};

pub(super) struct Shadow<Cell> {
    buffers: Vec<Pages<Cell>>,
    cells: usize,
    /// Whether a page was refused, so that some elements have no cell.
    pub is_incomplete: bool,
}

struct Pages<Cell> {
    /// A cell stands for `1 << element_bits` bytes.
    element_bits: u32,
    pages: Vec<Vec<Cell>>,
}

impl<Cell: Copy + Default> Shadow<Cell> {
    /// Takes each buffer's length, and the size of its smallest access.
    pub(super) fn new(buffers: impl Iterator<Item = (usize, u32)>) -> Self {
        let pages_for = |(length, element_bytes): (usize, u32)| Pages {
            element_bits: element_bytes.ilog2(),
            pages: vec![Vec::new(); length.div_ceil(element_bytes as usize * PAGE_CELLS)],
        };
        Self {
            buffers: buffers.map(pages_for).collect(),
            cells: 0,
            is_incomplete: false,
        }
    }

    /// The cells of one aligned element. None, if it is outside the buffers or there is no room.
    #[inline]
    pub(super) fn cells_mut(&mut self, buffer: usize, bytes: Range<usize>) -> &mut [Cell] {
        let Some(pages) = self.buffers.get_mut(buffer) else {
            return &mut [];
        };
        let first = bytes.start >> pages.element_bits;
        let count = (bytes.len() >> pages.element_bits).max(1);
        let Some(page) = pages.pages.get_mut(first / PAGE_CELLS) else {
            return &mut [];
        };
        if page.is_empty() {
            if self.cells >= MOST_CELLS || page.try_reserve_exact(PAGE_CELLS).is_err() {
                self.is_incomplete = true;
                return &mut [];
            }
            page.resize(PAGE_CELLS, Cell::default());
            self.cells += PAGE_CELLS;
        }
        &mut page[first % PAGE_CELLS..][..count]
    }

    pub(super) fn cell(&self, buffer: usize, byte: usize) -> Option<Cell> {
        let pages = self.buffers.get(buffer)?;
        let index = byte >> pages.element_bits;
        pages.pages.get(index / PAGE_CELLS)?.get(index % PAGE_CELLS).copied()
    }
}
