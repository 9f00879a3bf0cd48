//! A tensor as a heat map, with the elements that stand out marked.

use serde::{Deserialize, Serialize};
use tilescope_protocol::Bytes;

/// The most cells on a side. In a larger tensor a cell stands for a block of elements, and shows the gravest.
const MOST_CELLS: usize = 256;
/// From the least value to the greatest.
const RAMP: [[u8; 3]; 2] = [[0x12, 0x2b, 0x52], [0xa8, 0xe6, 0xdc]];
/// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
const PROGRAM_HUES: [[u8; 3]; 5] = [
    [0x56, 0xb4, 0xe9],
    [0x00, 0x9e, 0x73],
    [0x00, 0x72, 0xb2],
    [0xcc, 0x79, 0xa7],
    [0xe6, 0x9f, 0x00],
];

/// What sets an element apart. The later are the graver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Mark {
    Untouched,
    Unwritten,
    Masked,
    Shared,
    Differs,
    Infinite,
    Nan,
    Raced,
}

impl Mark {
    pub fn name(self) -> &'static str {
        match self {
            Self::Untouched => "not touched",
            Self::Unwritten => "not written",
            Self::Masked => "masked",
            Self::Shared => "touched by several programs",
            Self::Differs => "not as the reference",
            Self::Infinite => "infinite",
            Self::Nan => "NaN",
            Self::Raced => "raced for",
        }
    }

    pub fn colour(self) -> [u8; 3] {
        match self {
            Self::Untouched | Self::Unwritten | Self::Masked => [0xd0, 0xd0, 0xd0],
            Self::Shared => [0x33, 0x33, 0x33],
            Self::Differs => [0xd5, 0x1e, 0x00],
            Self::Infinite => [0xe6, 0x9f, 0x00],
            Self::Nan => [0xff, 0x3c, 0xc8],
            Self::Raced => [0xf0, 0xe4, 0x42],
        }
    }
}

/// How one element is drawn.
#[derive(Clone, Copy)]
pub(super) enum Paint {
    Value(f64),
    /// By the number of the program that touches it.
    Program(u32),
    Marked(Mark),
}

impl Paint {
    pub(super) fn of_number(value: f64) -> Self {
        match value {
            _ if value.is_nan() => Self::Marked(Mark::Nan),
            _ if value.is_infinite() => Self::Marked(Mark::Infinite),
            _ => Self::Value(value),
        }
    }

    pub(super) fn mark(self) -> Option<Mark> {
        if let Self::Marked(mark) = self {
            Some(mark)
        } else {
            None
        }
    }

    /// In a map of programs, any touch outranks none.
    fn gravity(self) -> Option<Option<Mark>> {
        (self.mark() != Some(Mark::Untouched)).then_some(self.mark())
    }
}

/// How a tensor's elements are laid out in rows.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Grid {
    pub elements: usize,
    pub columns: usize,
    /// Whether the rows are only the picture's: the tensor has one axis.
    pub is_folded: bool,
}

impl Grid {
    pub(super) fn new(elements: usize, row_length: usize) -> Self {
        let is_folded = row_length >= elements || row_length == 0;
        let columns = match is_folded {
            true => (2 * elements.isqrt()).next_power_of_two().max(32).min(elements.max(1)),
            false => row_length,
        };
        Self {
            elements,
            columns,
            is_folded,
        }
    }

    pub fn rows(self) -> usize {
        self.elements.div_ceil(self.columns).max(1)
    }

    /// The rows and the columns that one cell stands for.
    fn block(self) -> [usize; 2] {
        [self.rows(), self.columns].map(|side| side.div_ceil(MOST_CELLS))
    }

    /// Down and across.
    pub fn cells(self) -> [usize; 2] {
        let [rows, columns] = self.block();
        [self.rows().div_ceil(rows), self.columns.div_ceil(columns)]
    }

    fn cell_of(self, element: usize) -> usize {
        let [rows, columns] = self.block();
        element / self.columns / rows * self.cells()[1] + element % self.columns / columns
    }

    /// The element at a point, whose coordinates run from 0 to 1.
    pub fn element_at(self, across: f64, down: f64) -> usize {
        let row = ((down * self.rows() as f64) as usize).min(self.rows() - 1);
        let column = ((across * self.columns as f64) as usize).min(self.columns - 1);
        (row * self.columns + column).min(self.elements.saturating_sub(1))
    }

    /// The element that is drawn in the cell of `element`.
    pub(super) fn shown_for(self, element: usize, paint: impl Fn(usize) -> Paint) -> usize {
        let [rows, columns] = self.block();
        let top = element / self.columns / rows * rows;
        let left = element % self.columns / columns * columns;
        let right = (left + columns).min(self.columns);
        let block = (top..top + rows).flat_map(|row| (left..right).map(move |column| row * self.columns + column));
        let graver = |best: usize, other: usize| {
            if paint(other).gravity() > paint(best).gravity() {
                other
            } else {
                best
            }
        };
        block.filter(|&other| other < self.elements).fold(element, graver)
    }

    /// `[2, 5]`, or `[37]`.
    pub(super) fn subscript(self, element: usize) -> String {
        match self.is_folded {
            true => format!("[{element}]"),
            false => format!("[{}, {}]", element / self.columns, element % self.columns),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Picture {
    pub grid: Grid,
    /// Four bytes for each cell.
    pub pixels: Bytes,
    /// The values at the ends of the ramp, if any element is drawn by its value.
    pub range: Option<[f64; 2]>,
    pub marked: Vec<Marked>,
}

/// The elements that have one mark.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marked {
    pub mark: Mark,
    pub count: usize,
    pub first: usize,
}

impl Picture {
    pub(super) fn new(grid: Grid, paint: impl Fn(usize) -> Paint) -> Self {
        let [down, across] = grid.cells();
        let mut cells: Vec<Option<Paint>> = vec![None; down * across];
        let mut range: Option<[f64; 2]> = None;
        let mut marked: Vec<Marked> = Vec::new();
        for element in 0..grid.elements {
            let own = paint(element);
            match own {
                Paint::Value(value) => {
                    range = Some(range.map_or([value; 2], |[low, high]| [low.min(value), high.max(value)]))
                }
                Paint::Marked(mark) => match marked.iter_mut().find(|it| it.mark == mark) {
                    Some(marked) => marked.count += 1,
                    None => marked.push(Marked {
                        mark,
                        count: 1,
                        first: element,
                    }),
                },
                Paint::Program(_) => {}
            }
            let cell = &mut cells[grid.cell_of(element)];
            if cell.is_none_or(|shown| own.gravity() > shown.gravity()) {
                *cell = Some(own);
            }
        }
        tiny_sort::stable::sort_by_key(&mut marked, |it| std::cmp::Reverse(it.mark));
        let pixel = |cell: &Option<Paint>| {
            let [red, green, blue] = cell.map_or([0; 3], |paint| colour(paint, range));
            [red, green, blue, if cell.is_some() { 255 } else { 0 }]
        };
        Self {
            grid,
            pixels: Bytes(cells.iter().flat_map(pixel).collect()),
            range,
            marked,
        }
    }

    pub fn ramp() -> [[u8; 3]; 2] {
        RAMP
    }
}

fn colour(paint: Paint, range: Option<[f64; 2]>) -> [u8; 3] {
    match paint {
        Paint::Marked(mark) => mark.colour(),
        Paint::Program(number) => PROGRAM_HUES[number as usize % PROGRAM_HUES.len()],
        Paint::Value(value) => {
            let share = range
                .filter(|[low, high]| low < high)
                .map_or(0.5, |[low, high]| (value - low) / (high - low));
            let [dark, light] = RAMP.map(|end| end.map(f64::from));
            [0, 1, 2].map(|channel| (dark[channel] + share * (light[channel] - dark[channel])) as u8)
        }
    }
}
