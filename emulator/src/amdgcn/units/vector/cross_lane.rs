//! Moves between lanes: DPP, and the instructions that read, write or permute lanes.

use crate::Fault;
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::faults::malformed;
use crate::amdgcn::state::operand::{Operand, Type};
use crate::amdgcn::state::registers::{File, MAX_LANES, Registers, lanes_in};
use crate::amdgcn::text::decoder::Decoder;

const ROW: usize = 16;

/// Which lane each lane takes its first source from.
pub(super) struct Shuffle {
    from: [Option<u8>; MAX_LANES],
    enabled: u64,
    edge: Edge,
}

/// What a lane gets from an inactive lane, or from none.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    reads_inactive: bool,
    /// Zero, as opposed to keeping its destination.
    gives_zero: bool,
}

impl Shuffle {
    fn new(edge: Edge, from: impl Fn(usize) -> Option<usize>) -> Self {
        Self {
            from: std::array::from_fn(|lane| from(lane).map(|from| from as u8)),
            enabled: u64::MAX,
            edge,
        }
    }

    /// Reads the DPP modifiers, if there are any.
    pub(super) fn decode(decoder: &mut Decoder) -> Result<Option<Self>, Fault> {
        let Some(from) = dpp_pattern(decoder)? else {
            return Ok(None);
        };
        // Both spellings of `bound_ctrl`, with 0 and with 1, set the bit.
        let edge = Edge {
            reads_inactive: decoder.modifier("fi") == Some("1"),
            gives_zero: decoder.flag("bound_ctrl"),
        };
        let rows = decoder.number_modifier("row_mask")?.unwrap_or(15);
        let banks = decoder.number_modifier("bank_mask")?.unwrap_or(15);
        let enabled = (0..MAX_LANES).filter(|lane| rows >> (lane / ROW) & banks >> (lane / 4 % 4) & 1 == 1);
        Ok(Some(Self {
            enabled: enabled.fold(0, |mask, lane| mask | 1 << lane),
            ..Self::new(edge, from)
        }))
    }

    /// Rearranges `values`, and returns the lanes of `active` that go on to write.
    pub(super) fn apply(&self, values: &mut [u64], active: u64) -> u64 {
        let mut original = [0; MAX_LANES];
        original[..values.len()].copy_from_slice(values);
        let mut writing = active & self.enabled;
        for (lane, (value, from)) in values.iter_mut().zip(self.from).enumerate() {
            match from.filter(|from| self.edge.reads_inactive || active >> from & 1 == 1) {
                Some(from) => *value = original[usize::from(from)],
                None if self.edge.gives_zero => *value = 0,
                None => writing &= !(1 << lane),
            }
        }
        writing
    }
}

type Pattern = Box<dyn Fn(usize) -> Option<usize>>;

fn dpp_pattern(decoder: &mut Decoder) -> Result<Option<Pattern>, Fault> {
    for (name, group) in [("quad_perm", 4), ("dpp8", 8)] {
        if let Some(list) = decoder.list_modifier(name)? {
            if list.len() != group || list.iter().any(|&lane| lane as usize >= group) {
                return Err(malformed(format!("`{name}` takes {group} lanes, each below {group}")));
            }
            return Ok(Some(Box::new(move |lane| {
                Some(lane - lane % group + list[lane % group] as usize)
            })));
        }
    }
    for (name, flipped) in [("row_mirror", 15), ("row_half_mirror", 7)] {
        if decoder.flag(name) {
            return Ok(Some(Box::new(move |lane| Some(lane ^ flipped))));
        }
    }
    type Counted = (&'static str, fn(usize, usize) -> Option<usize>);
    const EVERYWHERE: [Counted; 3] = [
        ("row_shl", |lane, by| (lane % ROW + by < ROW).then_some(lane + by)),
        ("row_shr", |lane, by| (lane % ROW >= by).then(|| lane - by)),
        ("row_ror", |lane, by| {
            Some(lane - lane % ROW + lane.wrapping_sub(by) % ROW)
        }),
    ];
    const CDNA: &[Counted] = &[
        ("wave_shl", |lane, _| (lane < 63).then_some(lane + 1)),
        ("wave_shr", |lane, _| lane.checked_sub(1)),
        ("wave_rol", |lane, _| Some((lane + 1) % 64)),
        ("wave_ror", |lane, _| Some((lane + 63) % 64)),
        ("row_bcast", |lane, last| (lane & !last).checked_sub(1)),
        ("row_newbcast", |lane, from| Some(lane - lane % ROW + from % ROW)),
    ];
    const RDNA: &[Counted] = &[
        ("row_share", |lane, from| Some(lane - lane % ROW + from % ROW)),
        ("row_xmask", |lane, mask| Some(lane ^ (mask % ROW))),
    ];
    for &(name, from) in EVERYWHERE
        .iter()
        .chain(if decoder.arch.is_cdna() { CDNA } else { RDNA })
    {
        if let Some(count) = decoder.number_modifier(name)? {
            return Ok(Some(Box::new(move |lane| from(lane, count as usize % 32))));
        }
    }
    Ok(None)
}

pub(crate) enum CrossLane {
    Nop,
    /// With no `lane`, reads the first active one.
    Read {
        destination: Option<Registers>,
        source: Registers,
        lane: Option<Operand>,
    },
    Write {
        destination: Registers,
        value: Operand,
        lane: Operand,
    },
    /// Each lane reads the lane that its four bits of `selectors` name, in the row at its own lane xor `other_row`.
    Permute {
        destination: Registers,
        source: Registers,
        selectors: [Operand; 2],
        other_row: usize,
        edge: Edge,
    },
    /// Swaps the odd blocks of `distance` lanes in the first register with the even blocks in the second.
    Swap {
        registers: [Registers; 2],
        distance: usize,
        edge: Edge,
    },
}

impl CrossLane {
    pub(super) fn decode(decoder: &mut Decoder, name: &str) -> Result<Option<Self>, Fault> {
        let uniform = |decoder: &mut Decoder| decoder.uniform_operand(Type::B32);
        Ok(Some(match name {
            "nop" => Self::Nop,
            "readlane_b32" | "readfirstlane_b32" => Self::Read {
                destination: decoder.write_scalar_or_null(1)?,
                source: decoder.read_vector(1)?,
                lane: (name == "readlane_b32").then(|| uniform(decoder)).transpose()?,
            },
            "writelane_b32" => Self::Write {
                destination: decoder.update_vector()?,
                value: uniform(decoder)?,
                lane: uniform(decoder)?,
            },
            "permlane16_b32" | "permlanex16_b32" if !decoder.arch.is_cdna() => {
                let options = decoder.bits_modifier("op_sel")?.unwrap_or(0);
                Self::Permute {
                    destination: decoder.update_vector()?,
                    source: decoder.read_vector(1)?,
                    selectors: [uniform(decoder)?, uniform(decoder)?],
                    other_row: if name == "permlanex16_b32" { ROW } else { 0 },
                    edge: Edge {
                        reads_inactive: options & 1 != 0,
                        gives_zero: options & 2 != 0,
                    },
                }
            }
            "permlane16_swap_b32" | "permlane32_swap_b32" if decoder.arch == Arch::Gfx950 => Self::Swap {
                registers: [decoder.update_vector()?, decoder.update_vector()?],
                distance: if name == "permlane16_swap_b32" { ROW } else { 2 * ROW },
                edge: Edge {
                    reads_inactive: decoder.modifier("fi") == Some("1"),
                    gives_zero: decoder.flag("bound_ctrl"),
                },
            },
            _ => return Ok(None),
        }))
    }

    pub(super) fn execute(&self, arch: Arch, file: &mut File) {
        let exec = file.exec();
        let selected = |lane: Operand, file: &File| lane.value(file, 0) as usize % arch.lanes();
        let values = |file: &File, register: Registers| file.vector(register.first).map(u64::from);
        let write = |file: &mut File, destination, shuffle: &Shuffle, mut values: [u64; MAX_LANES]| {
            let writing = shuffle.apply(&mut values, exec);
            lanes_in(writing).for_each(|lane| file.set_lane(destination, lane, values[lane]));
        };
        match *self {
            Self::Nop | Self::Read { destination: None, .. } => {}
            Self::Read {
                destination: Some(destination),
                source,
                lane,
            } => {
                let lane = lane.map_or(exec.trailing_zeros() as usize % MAX_LANES, |lane| selected(lane, file));
                file.set_scalar(destination, file.lane(source, lane));
            }
            Self::Write {
                destination,
                value,
                lane,
            } => {
                file.set_lane(destination, selected(lane, file), value.value(file, 0));
            }
            Self::Permute {
                destination,
                source,
                selectors: [low, high],
                other_row,
                edge,
            } => {
                let selectors = low.value(file, 0) | high.value(file, 0) << 32;
                let within = |lane: usize| (selectors >> (4 * (lane % ROW))) as usize % ROW;
                let shuffle = Shuffle::new(edge, |lane| Some((lane - lane % ROW) ^ other_row | within(lane)));
                write(file, destination, &shuffle, values(file, source));
            }
            Self::Swap {
                registers: [first, second],
                distance,
                edge,
            } => {
                let old_first = values(file, first);
                let old_second = values(file, second);
                let even: u64 = if distance == ROW {
                    0x0000_ffff_0000_ffff
                } else {
                    0xffff_ffff
                };
                let across = |enabled| Shuffle {
                    enabled,
                    ..Shuffle::new(edge, |lane| Some(lane ^ distance))
                };
                write(file, first, &across(!even), old_second);
                write(file, second, &across(even), old_first);
            }
        }
    }
}
