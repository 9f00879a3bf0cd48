//! Register allocation.
//!
//! Words that an instruction names together are gathered into groups ([`tuples`]), groups joined by a copy are merged
//! where they never clash ([`coalesce`]), and each group is given consecutive registers ([`assign`]). What does not
//! fit moves down a level ([`spill`]): from scalar registers to the lanes of a vector register, from vector to
//! accumulation registers, and from either to scratch memory. Liveness is by the word, so a tuple's registers are
//! free for others wherever they hold nothing.

mod assign;
mod coalesce;
mod liveness;
mod occupancy;
mod pressure;
mod spill;
mod tuples;

use std::ops::Range;

use self::{liveness::Liveness, pressure::Pressure};
use super::{
    chip::{Chip, SCALAR_REGISTERS, vector_budget},
    machine::{File, Function, Inst, Operand, Word, physical},
    opcodes::{Kind, Memory},
};
use crate::diagnostic::{Diagnostic, Span};

/// Left free when choosing victims, for the temporaries that they will need and for gaps between tuples.
const HEADROOM: u32 = 8;
/// For so many rounds of spilling, room is made by spilling the cheapest groups, and then those that find no room.
const GENTLE_ROUNDS: usize = 3;
/// The registers kept for temporaries in the first rounds.
const RESERVED: [u32; 7] = [0, 0, 0, 0, 0, 8, 24];
/// Enough for any instruction. With these kept, spilling cannot crowd out another group, so the rounds end.
const MOST_TEMPORARIES: u32 = 48;

/// Registers of each file up to the highest in use, and scratch memory.
#[derive(Default)]
pub(super) struct Usage {
    pub scalar: u32,
    pub vector: u32,
    pub accumulator: u32,
    pub scratch_bytes: u32,
}

/// Consecutive words that get consecutive registers.
#[derive(Clone, Copy)]
struct Group {
    first: Word,
    len: u8,
    alignment: u8,
    file: File,
    /// The register, counted in its file, that the hardware delivers it in.
    pinned: Option<u16>,
    /// Whether it only carries a spilled value to or from one instruction.
    is_temporary: bool,
}

impl Group {
    fn words(&self) -> Range<usize> {
        self.first as usize..self.first as usize + usize::from(self.len)
    }

    fn operand(&self) -> Operand {
        Operand::Words {
            first: self.first,
            len: self.len,
        }
    }
}

/// Every operand is within one group.
#[derive(Default)]
struct Groups {
    all: Vec<Group>,
    /// For each word.
    index: Vec<u32>,
}

impl Groups {
    fn add(&mut self, file: File, len: u8, alignment: u8) -> &mut Group {
        let first = self.index.len() as Word;
        let number = self.all.len();
        self.index.extend(std::iter::repeat_n(number as u32, len.into()));
        self.all.push(Group {
            first,
            len,
            alignment,
            file,
            pinned: None,
            is_temporary: false,
        });
        &mut self.all[number]
    }

    /// The number of the group that `operand` is in, and where in it the operand starts.
    fn locate(&self, operand: Operand) -> Option<(usize, u8)> {
        let Operand::Words { first, .. } = operand else {
            return None;
        };
        let number = self.index[first as usize] as usize;
        Some((number, (first - self.all[number].first) as u8))
    }
}

/// What must divide the number of the first of `len` registers.
fn alignment(chip: &Chip, file: File, len: u8) -> u8 {
    match file {
        File::Scalar => len.min(4),
        _ if chip.is_cdna() => len.min(2),
        _ => 1,
    }
}

/// Returns the code with physical registers.
pub(super) fn allocate(
    function: &mut Function,
    chip: &Chip,
    register_limit: u32,
    code: Vec<Inst>,
) -> Result<(Vec<Inst>, Usage), Diagnostic> {
    let (mut code, mut groups) = tuples::gather(function, chip, code);
    let mut liveness = Liveness::of(&code, groups.index.len(), function.labels)?;
    coalesce::coalesce(&mut code, &mut groups, &mut liveness);

    let (vectors, accumulators) = vector_budget(register_limit);
    let mut spiller = spill::Spiller::new(chip, accumulators > 0);
    let mut registers = Vec::new();
    let mut counts = [0; 3];
    let limits = [
        (File::Scalar, SCALAR_REGISTERS),
        (File::Vector, vectors),
        (File::Accumulator, accumulators),
    ];
    for (count, (file, limit)) in counts.iter_mut().zip(limits) {
        let to_accumulators = file == File::Vector && accumulators > 0;
        for (round, reserved) in RESERVED
            .into_iter()
            .chain(std::iter::repeat(MOST_TEMPORARIES))
            .enumerate()
        {
            let pressure = Pressure::of(&groups, &liveness, file);
            let peak = pressure.peak();
            registers.resize(groups.all.len(), 0);
            let victims = if peak > limit {
                pressure.victims(&code, limit - HEADROOM, to_accumulators)
            } else {
                match assign::assign(&groups, &liveness, file, reserved..limit, &mut registers) {
                    Ok(used) => {
                        *count = used;
                        break;
                    }
                    // Gaps between tuples are to blame, and the groups that came last may be the worst to spill.
                    Err(_) if round < GENTLE_ROUNDS => {
                        pressure.victims(&code, peak.saturating_sub(HEADROOM << round), to_accumulators)
                    }
                    Err(homeless) => homeless,
                }
            };
            code = spiller.spill(code, &mut groups, &liveness, &victims);
            liveness = Liveness::of(&code, groups.index.len(), function.labels)?;
        }
    }
    let [scalar, vector, accumulator] = counts;
    // A packed instruction names the whole pair that a source is in.
    let step = if function.has_packed_floats { 2 } else { 1 };
    let usage = Usage {
        scalar: scalar.next_multiple_of(step),
        vector: vector.max(1).next_multiple_of(step),
        accumulator,
        scratch_bytes: spiller.scratch_bytes(),
    };
    if usage.scratch_bytes > chip.scratch_limit {
        return Err(too_much_scratch(&code, chip, usage.scratch_bytes));
    }

    for operand in code.iter_mut().flat_map(|inst| &mut inst.operands) {
        if let Some((group, offset)) = groups.locate(*operand) {
            let first = physical::first(groups.all[group].file) + registers[group] + u16::from(offset);
            *operand = Operand::Physical {
                first,
                len: operand.len(),
            };
        }
    }
    Ok((code, usage))
}

fn too_much_scratch(code: &[Inst], chip: &Chip, bytes: u32) -> Diagnostic {
    let spill = code.iter().find(|inst| inst.kind() == Kind::Store(Memory::Scratch));
    let target = chip.target;
    let limit = chip.scratch_limit;
    let message = format!("each thread would spill {bytes} bytes, and {target} gives a thread at most {limit}");
    Diagnostic::error(
        "register-spill",
        spill.map_or(Span::default(), |inst| inst.span),
        message,
    )
    .note("use smaller blocks or more warps")
}
