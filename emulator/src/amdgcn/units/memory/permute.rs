//! The moves between lanes that use shared memory's crossbar but none of its storage.

use crate::Fault;
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::faults::unsupported;
use crate::amdgcn::state::registers::{File, MAX_LANES, Registers, lanes_in};
use crate::amdgcn::text::decoder::{Decoder, call, number};

pub(crate) struct Permute {
    destination: Registers,
    data: Registers,
    pattern: Pattern,
}

#[derive(Clone, Copy)]
enum Pattern {
    /// Each lane gives the byte address of the lane that it reads, or with `push` of the one that it writes.
    Addressed {
        address: Registers,
        offset: u32,
        push: bool,
    },
    /// Two bits for each lane of a quad.
    Quads(usize),
    Bits {
        and: usize,
        or: usize,
        xor: usize,
    },
}

impl Permute {
    /// `name` is what follows `ds_`.
    pub(super) fn decode(decoder: &mut Decoder, name: &str) -> Result<Option<Self>, Fault> {
        if !matches!(name, "bpermute_b32" | "permute_b32" | "swizzle_b32") {
            return Ok(None);
        }
        let destination = decoder.write_vector(1)?;
        let pattern = if name == "swizzle_b32" {
            swizzle(decoder.modifier("offset").unwrap_or("0"))?
        } else {
            let offset = decoder.number_modifier("offset")?.unwrap_or(0) as u32;
            Pattern::Addressed {
                address: decoder.read_vector(1)?,
                offset,
                push: name == "permute_b32",
            }
        };
        Ok(Some(Self {
            destination,
            data: decoder.read_vector(1)?,
            pattern,
        }))
    }

    /// A lane that no active lane supplies gets zero.
    pub(super) fn execute(&self, arch: Arch, file: &mut File) {
        let exec = file.exec();
        let data = file.vector(self.data.first);
        let mut result = [0; MAX_LANES];
        for lane in lanes_in(exec) {
            let other = match self.pattern {
                Pattern::Addressed { address, offset, .. } => {
                    file.vector(address.first)[lane].wrapping_add(offset) as usize / 4 % arch.lanes()
                }
                Pattern::Quads(selectors) => lane & !3 | selectors >> (2 * (lane & 3)) & 3,
                Pattern::Bits { and, or, xor } => lane & 32 | ((lane & and | or) ^ xor) & 31,
            };
            if matches!(self.pattern, Pattern::Addressed { push: true, .. }) {
                result[other] = data[lane];
            } else if exec >> other & 1 == 1 {
                result[lane] = data[other];
            }
        }
        let destination = file.vector_mut(self.destination.first);
        lanes_in(exec).for_each(|lane| destination[lane] = result[lane]);
    }
}

fn swizzle(text: &str) -> Result<Pattern, Fault> {
    let Some(arguments) = call(text, "swizzle") else {
        return match number(text)? as usize {
            bits @ ..0x8000 => Ok(Pattern::Bits {
                and: bits & 31,
                or: bits >> 5 & 31,
                xor: bits >> 10,
            }),
            bits @ ..0xc000 => Ok(Pattern::Quads(bits)),
            _ => Err(unsupported("rotating and FFT swizzles")),
        };
    };
    let (mode, arguments) = arguments.split_once(',').unwrap_or((arguments, ""));
    if mode == "BITMASK_PERM" {
        let mask = |chosen: &str| {
            let letters = arguments.trim().trim_matches('"').chars();
            letters.fold(0, |mask, letter| mask << 1 | usize::from(chosen.contains(letter)))
        };
        return Ok(Pattern::Bits {
            and: mask("pi"),
            or: mask("1"),
            xor: mask("i"),
        });
    }
    let numbers: Vec<_> = arguments
        .split(',')
        .map(|text| Ok(number(text.trim())? as usize))
        .collect::<Result<_, _>>()?;
    match (mode, &numbers[..]) {
        ("QUAD_PERM", &[a, b, c, d]) => Ok(Pattern::Quads(a | b << 2 | c << 4 | d << 6)),
        ("SWAP", &[group]) => Ok(Pattern::Bits {
            and: 31,
            or: 0,
            xor: group,
        }),
        ("REVERSE", &[group @ 1..=32]) => Ok(Pattern::Bits {
            and: 31,
            or: 0,
            xor: group - 1,
        }),
        ("BROADCAST", &[group @ 1..=32, lane]) => Ok(Pattern::Bits {
            and: !(group - 1),
            or: lane,
            xor: 0,
        }),
        _ => Err(unsupported(format!("`{text}`"))),
    }
}

/// Each 16 lanes have loaded a tile of 16 columns, row after row. Leaves each lane with one column.
pub(super) fn transpose(file: &mut File, registers: Registers, bits: usize) {
    let loaded: [u64; MAX_LANES] = std::array::from_fn(|lane| file.lane(registers, lane));
    let items = 64 / bits;
    for lane in 0..MAX_LANES {
        let column = (0..items).fold(0, |column, row| {
            let index = row * 16 + lane % 16;
            let element = loaded[lane - lane % 16 + index / items] >> (index % items * bits) & ((1 << bits) - 1);
            column | element << (row * bits)
        });
        file.set_lane(registers, lane, column);
    }
}
