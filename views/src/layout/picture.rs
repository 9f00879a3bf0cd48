//! What the Layout pane draws and says for each element of one layout.

use tilescope_core::{MatrixRegister, Placement, Role, Storage};

use super::grid::{Grid, listed};
use super::map::{LayoutMap, Level, Slot};

const BANK_BYTES: u32 = 4;
/// Swizzles move 16 bytes at a time, so that many share a colour.
const BANKS_OF_A_COLOUR: u32 = 4;
/// Tensor memory has cells of four bytes, and one warp reaches 32 of its lanes.
const CELL_BYTES: u32 = 4;
const LANES_OF_A_WARP: u32 = 32;
/// How many hues tell numbers apart before they repeat.
const HUES: u32 = 8;

#[derive(Clone, Debug, PartialEq)]
pub struct Picture {
    pub grid: Grid,
    holder: Holder,
}

#[derive(Clone, Debug, PartialEq)]
enum Holder {
    /// `copies` is set where the threads only ask for the elements, and never hold them.
    Threads {
        map: Box<LayoutMap>,
        registers: Vec<MatrixRegister>,
        copies: bool,
    },
    Shared {
        offsets: Vec<u32>,
        banks: u32,
    },
    TensorMemory {
        lanes: Vec<u32>,
        bytes: Vec<u32>,
    },
}

/// An element's colour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shade {
    /// To be wrapped round a palette.
    pub hue: u32,
    /// Alternates, to show where one lane's elements end or where the hues start again.
    pub lighter: bool,
}

impl Picture {
    pub fn new(placement: &Placement) -> Option<Self> {
        let holder = match &placement.storage {
            Storage::Threads { layout, registers } => Holder::Threads {
                map: Box::new(LayoutMap::new(layout)),
                registers: registers.clone(),
                copies: placement.role == Role::Copied,
            },
            Storage::Shared { offsets, banks } => Holder::Shared {
                offsets: offsets.clone(),
                banks: *banks,
            },
            Storage::TensorMemory { lanes, bytes } => Holder::TensorMemory {
                lanes: lanes.clone(),
                bytes: bytes.clone(),
            },
            _ => return None,
        };
        Some(Self {
            grid: Grid::new(&placement.shape),
            holder,
        })
    }

    /// Absent in shared and in tensor memory.
    pub fn map(&self) -> Option<&LayoutMap> {
        match &self.holder {
            Holder::Threads { map, .. } => Some(map),
            Holder::Shared { .. } | Holder::TensorMemory { .. } => None,
        }
    }

    pub fn level_name(&self, level: Level) -> &'static str {
        match (level, &self.holder) {
            (Level::Warp, _) => "Warp",
            (Level::Lane, _) => "Lane",
            (Level::Register, Holder::Threads { copies: true, .. }) => "Element",
            (Level::Register, _) => "Register",
        }
    }

    pub fn shade(&self, element: u32, level: Level) -> Shade {
        match &self.holder {
            Holder::Threads { map, .. } => {
                let slot = map.slot(element);
                let lane = map.get(slot, Level::Lane);
                let stripe = if level == Level::Lane { lane / HUES } else { lane };
                Shade {
                    hue: map.get(slot, level),
                    lighter: stripe.count_ones() % 2 == 1,
                }
            }
            Holder::Shared { offsets, banks } => {
                let hue = bank(offsets, *banks, element) / BANKS_OF_A_COLOUR;
                Shade {
                    hue,
                    lighter: hue >= HUES,
                }
            }
            Holder::TensorMemory { lanes, .. } => Shade {
                hue: offset(lanes, element) / LANES_OF_A_WARP,
                lighter: offset(lanes, element) % 2 == 1,
            },
        }
    }

    /// Whether one thread, one bank or one lane of tensor memory has both.
    pub fn together(&self, element: u32, other: u32) -> bool {
        match &self.holder {
            Holder::Threads { map, .. } => {
                let thread = |element| map.with(map.slot(element), Level::Register, 0);
                thread(element) == thread(other)
            }
            Holder::Shared { offsets, banks } => bank(offsets, *banks, element) == bank(offsets, *banks, other),
            Holder::TensorMemory { lanes, .. } => offset(lanes, element) == offset(lanes, other),
        }
    }

    /// What the magnifier writes in an element's cell.
    pub fn cell(&self, element: u32) -> String {
        match &self.holder {
            Holder::Threads { map, .. } => {
                let slot = map.slot(element);
                format!("{}:{}", map.get(slot, Level::Lane), map.get(slot, Level::Register))
            }
            Holder::Shared { offsets, .. } => offset(offsets, element).to_string(),
            Holder::TensorMemory { lanes, bytes } => {
                format!("{}:{}", offset(lanes, element), offset(bytes, element) / CELL_BYTES)
            }
        }
    }

    /// How to read the picture.
    pub fn legend(&self) -> &'static str {
        match self.holder {
            Holder::Threads { copies: true, .. } => {
                "The chosen thread's elements turn black. Cells read lane:element, counting the thread's elements."
            }
            Holder::Threads { .. } => {
                "The chosen thread's elements turn black. Cells read lane:register. As in Triton's layouts, a register \
                 number counts the thread's elements, whatever their width."
            }
            Holder::Shared { .. } => {
                "Each colour is four banks, and the chosen bank's cells turn black. Cells read bytes from the tile's start."
            }
            Holder::TensorMemory { .. } => {
                "Each colour is the 32 lanes of tensor memory that one warp reaches, and the chosen lane's cells turn \
                 black. Cells read lane:column, from the tile's start."
            }
        }
    }

    /// Where an element is.
    pub fn describe(&self, element: u32) -> String {
        let name = self.grid.element_name(element);
        match &self.holder {
            Holder::Threads { map, copies, .. } => {
                let holders = |level| {
                    counted(
                        &self.level_name(level).to_lowercase(),
                        &map.holders(map.slot(element), level),
                    )
                };
                let threads = format!("{} · {}", holders(Level::Warp), holders(Level::Lane));
                match copies {
                    true => format!("{name} is copied by {threads}"),
                    false => format!("{name} is in {threads} · {}", holders(Level::Register)),
                }
            }
            Holder::Shared { offsets, banks } => {
                format!(
                    "{name} is at byte {} of the tile, in bank {}",
                    offset(offsets, element),
                    bank(offsets, *banks, element)
                )
            }
            Holder::TensorMemory { lanes, bytes } => {
                let byte = offset(bytes, element);
                format!(
                    "{name} is in lane {} of the tile, at byte {} of column {}",
                    offset(lanes, element),
                    byte % CELL_BYTES,
                    byte / CELL_BYTES
                )
            }
        }
    }

    /// The assembly's own name for a slot, if a matrix instruction takes it.
    pub fn in_assembly(&self, slot: Slot) -> Option<String> {
        let Holder::Threads { map, registers, .. } = &self.holder else {
            return None;
        };
        let MatrixRegister {
            name,
            bits,
            element,
            line,
            ..
        } = registers.get(map.get(slot, Level::Register) as usize)?;
        let part = bits
            .map(|[first, last]| format!("bits {first}–{last} of "))
            .unwrap_or_default();
        Some(format!(
            "That is {part}`{name}`: element `{element}` of the matrix instruction on line {line} of the assembly."
        ))
    }
}

fn offset(offsets: &[u32], element: u32) -> u32 {
    let picked = offsets.iter().enumerate().filter(|(bit, _)| element >> bit & 1 == 1);
    picked.fold(0, |offset, (_, part)| offset ^ part)
}

fn bank(offsets: &[u32], banks: u32, element: u32) -> u32 {
    offset(offsets, element) / BANK_BYTES % banks
}

/// `lane 5`, `lanes 0–3, 32–35`, `lanes 0, 4 … 28`. Only numbers that are evenly spaced are left out.
fn counted(noun: &str, numbers: &[u32]) -> String {
    let is_even = |step| numbers.windows(2).all(|pair| pair[1] - pair[0] == step);
    match *numbers {
        [only] => format!("{noun} {only}"),
        [first, second, _, _, .., last] if second - first > 1 && is_even(second - first) => {
            format!("{noun}s {first}, {second} … {last}")
        }
        _ => {
            let runs = numbers
                .chunk_by(|number, next| number + 1 == *next)
                .map(|run| match run {
                    [first, _, .., last] => format!("{first}–{last}"),
                    short => listed(short),
                });
            format!("{noun}s {}", runs.collect::<Vec<_>>().join(", "))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::counted;

    #[test]
    fn a_list_of_lanes_leaves_out_only_what_can_be_told() {
        assert_eq!(counted("lane", &[5]), "lane 5");
        assert_eq!(
            counted("lane", &[0, 1, 16, 17, 32, 33, 48, 49]),
            "lanes 0, 1, 16, 17, 32, 33, 48, 49"
        );
        assert_eq!(counted("lane", &[0, 1, 2, 3, 32, 33, 34, 35]), "lanes 0–3, 32–35");
        assert_eq!(counted("lane", &[1, 5, 9, 13, 17, 21, 25, 29]), "lanes 1, 5 … 29");
        assert_eq!(counted("warp", &[0, 1, 2, 3, 4, 5, 6, 7]), "warps 0–7");
    }
}
