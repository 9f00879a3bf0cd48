//! How a tile moves between registers and shared memory: the widest instruction that fits, and the banks it meets.

use super::{Bases, Layout, SharedLayout, apply, rank};
use crate::target::{Banks, Feature, Target};

/// What each lane of a transposing load reads.
const TRANSPOSED_BYTES: u32 = 8;

/// The registers that write or read a tile.
#[derive(Clone, Copy)]
pub(crate) struct Side<'a> {
    pub layout: &'a Layout,
    /// Whether `stmatrix` or `ldmatrix` is to be had.
    pub matrices: bool,
    /// Whether AMD's transposing load is.
    pub transposes: bool,
    pub banks: Banks,
}

impl<'a> Side<'a> {
    pub(crate) fn writer(layout: &'a Layout, target: Target) -> Self {
        Self {
            layout,
            matrices: target.has(Feature::MatrixStore),
            transposes: false,
            banks: Banks::IN_ORDER,
        }
    }

    pub(crate) fn reader(layout: &'a Layout, target: Target) -> Self {
        Self {
            layout,
            matrices: target.has(Feature::MatrixLoad),
            transposes: target.has(Feature::TransposingLoad),
            banks: target.gpu().reads,
        }
    }

    /// The index bits that would make a 16-byte matrix row: plainly, and then transposed.
    pub(super) fn matrix_rows(self, element_bytes: u32) -> impl Iterator<Item = Bases> {
        [false, true]
            .into_iter()
            .filter_map(move |transposed| self.matrix_row(element_bytes, transposed))
    }

    fn matrix_row(self, element_bytes: u32, transposed: bool) -> Option<Bases> {
        if !self.matrices || element_bytes > 4 || (transposed && element_bytes != 2) {
            return None;
        }
        let word = self.layout.registers.get(..(4 / element_bytes).ilog2() as usize)?;
        let lanes = &self.layout.lanes;
        let row = if transposed {
            lanes[2..5].into()
        } else {
            word.iter().chain(&lanes[..2]).copied().collect()
        };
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
    /// Whether it is AMD's transposing load.
    pub transposes: bool,
    pub banks: Banks,
    element_bytes: u32,
    instructions: u32,
}

impl Transfer {
    pub(crate) fn new(shared: &SharedLayout, side: Side, element_bytes: u32) -> Self {
        let layout = side.layout;
        let held = |at: u32| {
            layout
                .registers
                .iter()
                .copied()
                .find(|&bit| shared.offset(bit) == 1 << at)
        };
        let mut vector: Bases = (0..(16 / element_bytes).ilog2()).map_while(held).collect();
        while !shared.is_contiguous(&vector) {
            vector.pop();
        }
        for transposed in [false, true] {
            if side
                .matrix_row(element_bytes, transposed)
                .is_some_and(|row| shared.is_contiguous(&row))
            {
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
                    ..Self::vector(side, elements, element_bytes)
                };
            }
        }
        let is_narrow = element_bytes << vector.len() < TRANSPOSED_BYTES;
        is_narrow
            .then(|| Self::transposing(shared, side, element_bytes))
            .flatten()
            .unwrap_or_else(|| Self::vector(side, vector, element_bytes))
    }

    /// Each 16 lanes read a tile of 16 columns, row after row, and each lane is left with one column.
    ///
    /// With 16-bit elements there are four rows, and lane 6 gives the address of columns 8 to 11 of row 1. So an
    /// address covers two bits of the column, and the lane's number holds the other two and then the row.
    fn transposing(shared: &SharedLayout, side: Side, element_bytes: u32) -> Option<Self> {
        if !side.transposes || element_bytes > 2 {
            return None;
        }
        let bits = (TRANSPOSED_BYTES / element_bytes).ilog2() as usize;
        let rows = side.layout.registers.get(..bits)?;
        let (columns, groups) = side.layout.lanes.split_at(4);
        let (adjacent, other_columns) = columns.split_at(bits);
        shared.is_contiguous(adjacent).then(|| Self {
            lanes: other_columns.iter().chain(rows).chain(groups).copied().collect(),
            transposes: true,
            ..Self::vector(side, rows.into(), element_bytes)
        })
    }

    /// A plain access in which each lane covers the index bits in `elements`.
    pub(crate) fn vector(Side { layout, banks, .. }: Side, elements: Bases, element_bytes: u32) -> Self {
        let bytes = element_bytes << elements.len();
        let instructions = (layout.register_count() >> elements.len()) as u32;
        Self {
            elements,
            lanes: layout.lanes.clone(),
            bytes,
            matrix: None,
            transposes: false,
            banks,
            element_bytes,
            instructions,
        }
    }

    /// The indices of the lanes that are served together differ by XORs of these.
    pub(super) fn phase(&self) -> Bases {
        self.banks
            .phase(self.bytes)
            .iter()
            .map(|&lanes| apply(&self.lanes, lanes))
            .collect()
    }

    /// The lanes of each phase, in order.
    pub(crate) fn phases(&self) -> Vec<Vec<u32>> {
        let differences = self.banks.phase(self.bytes);
        let mut phases: Vec<Vec<u32>> = Vec::new();
        for first in 0..1 << self.lanes.len() {
            if !phases.iter().any(|phase| phase.contains(&first)) {
                let mut phase: Vec<u32> = (0..1 << differences.len())
                    .map(|at| first ^ apply(differences, at))
                    .collect();
                phase.sort_unstable();
                phases.push(phase);
            }
        }
        phases
    }

    /// The most different words that the lanes served together ask of one bank.
    pub(crate) fn conflict_ways(&self, shared: &SharedLayout) -> u32 {
        let words = self
            .phase()
            .into_iter()
            .map(|index| shared.offset(index) * self.element_bytes / 4);
        if !shared.padding.is_empty() {
            return self.count_conflicts(shared);
        }
        1 << (rank(words.clone()) - rank(words.map(|word| word % self.banks.count)))
    }

    /// Padding is not linear, so with it the lanes of each phase are gone through one by one.
    fn count_conflicts(&self, shared: &SharedLayout) -> u32 {
        let ways_in = |phase: Vec<u32>| {
            let mut words: Vec<u32> = Vec::new();
            for lane in phase {
                let first = shared.padded(shared.offset(apply(&self.lanes, lane))) * self.element_bytes / 4;
                words.extend(first..first + self.bytes.div_ceil(4));
            }
            words.sort_unstable();
            words.dedup();
            let in_bank = |bank: u32| words.iter().filter(|&word| word % self.banks.count == bank).count() as u32;
            (0..self.banks.count).map(in_bank).max()
        };
        self.phases().into_iter().filter_map(ways_in).max().unwrap_or(1)
    }

    /// For a load into `layout`: a permutation for each of its words, if they pair other elements than are loaded together.
    pub(super) fn repacking(&self, layout: &Layout) -> u32 {
        let in_word = (4 / self.element_bytes.min(4)).ilog2() as usize;
        if self.elements.get(..in_word) == layout.registers.get(..in_word) {
            return 0;
        }
        (layout.register_count() >> in_word) as u32
    }

    /// Passes through the banks, plus one for issuing each instruction.
    pub(crate) fn cost(&self, shared: &SharedLayout) -> u32 {
        let warp_bytes = (self.element_bytes << self.elements.len()).max(4) << self.lanes.len();
        self.instructions * (warp_bytes / self.banks.row_bytes() * self.conflict_ways(shared) + 1)
    }
}
