//! Names the register of the assembly that holds each element of a dot's fragments.
//!
//! Lowering knows which operand of which matrix instruction takes an element, and only the back end knows that
//! operand's registers. Both back ends keep matrix instructions in order, so the two are matched by counting.

use rustc_hash::FxHashMap;

use super::memory::groups;
use crate::{
    MatrixRegister, Placement, Scalar, Span, Storage,
    ir::{KOrder, Operand, Plan},
    layout::{Layout, apply},
    thread::MatrixLine,
};

/// The letters of a matrix instruction's first operands, in the order in which both vendors write them.
const LETTERS: [char; 3] = ['d', 'a', 'b'];

#[derive(Default)]
pub(crate) struct Fragments {
    /// How many matrix instructions have come from each place in the source.
    counts: FxHashMap<Span, usize>,
    all: Vec<Fragment>,
}

/// One placement, as the operand of a dot's instructions.
struct Fragment {
    placement: usize,
    /// An index into [`LETTERS`].
    operand: usize,
    element_bits: u32,
    /// By the register numbers of the placement's layout.
    seats: Vec<Option<Seat>>,
}

/// Where an element meets a matrix instruction.
#[derive(Clone, Copy)]
struct Seat {
    /// Counted among those that come from the dot's place in the source.
    instruction: usize,
    /// Counted among the elements that a thread gives to that instruction.
    position: u32,
}

/// The matrix instructions of one dot. A dot on multiply-adds has none.
pub(super) struct Issued<'a> {
    plan: &'a Plan,
    instructions: Vec<Instruction>,
}

struct Instruction {
    number: usize,
    /// The index of the first element of the accumulator that it adds to.
    tile: u32,
    /// Which step of the sum over K it is.
    step: u32,
}

impl Fragments {
    /// Counts a dot's instructions, in the order in which `register_dot` or `wgmma` has emitted them.
    pub(super) fn issue<'a>(&mut self, span: Span, plan: &'a Plan, order: &KOrder) -> Issued<'a> {
        if plan.instruction.is_none() {
            return Issued {
                plan,
                instructions: Vec::new(),
            };
        }
        let tiles = groups(&plan.accumulator, &plan.accumulator_elements());
        let tiles: Vec<u32> = tiles.iter().map(|group| plan.accumulator.index_of(group[0])).collect();
        let steps = 0..1 << order.steps.len();
        let in_order: Vec<(u32, u32)> = if plan.reads_shared() {
            tiles
                .iter()
                .flat_map(|&tile| steps.clone().map(move |step| (tile, step)))
                .collect()
        } else {
            steps
                .flat_map(|step| tiles.iter().map(move |&tile| (tile, step)))
                .collect()
        };
        let count = self.counts.entry(span).or_default();
        let instructions: Vec<_> = (*count..)
            .zip(in_order)
            .map(|(number, (tile, step))| Instruction { number, tile, step })
            .collect();
        *count += instructions.len();
        Issued { plan, instructions }
    }

    /// Seats each element of an operand in the first instruction that reads it.
    pub(super) fn add_operand(
        &mut self,
        placement: usize,
        Issued { plan, instructions }: &Issued,
        operand: Operand,
        order: &KOrder,
        layout: &Layout,
    ) {
        let Some(fragment) = plan.fragment(operand) else { return };
        let offsets: Vec<u32> = fragment
            .elements
            .iter()
            .map(|&bit| plan.operand_bit(operand, order, bit).unwrap_or(0))
            .collect();
        let first_elements = instructions.iter().map(|instruction| {
            let k = apply(&order.steps, instruction.step);
            (instruction.number, plan.operand_index(operand, instruction.tile, k))
        });
        let side = operand as usize;
        let format = if plan.is_packed(operand) {
            plan.stored[side]
        } else {
            plan.inputs[side].scalar()
        };
        self.all.push(Fragment {
            placement,
            operand: 1 + (side ^ usize::from(plan.issue().swaps_operands)),
            element_bits: format.bits(),
            seats: seat(layout, &offsets, first_elements),
        });
    }

    /// Seats each element of a result in the last instruction that writes it.
    pub(super) fn add_result(&mut self, placement: usize, issued: &Issued, layout: &Layout, scalar: Scalar) {
        let last_first = issued
            .instructions
            .iter()
            .rev()
            .map(|instruction| (instruction.number, instruction.tile));
        let seats = seat(layout, &issued.plan.accumulator_elements(), last_first);
        self.all.push(Fragment {
            placement,
            operand: 0,
            element_bits: scalar.bits(),
            seats,
        });
    }

    /// Fills in the registers of the kernel's placements, from what the back end says of its matrix instructions.
    pub(crate) fn name_registers(&self, placements: &mut [Placement], matrix_lines: &[MatrixLine]) {
        let mut lines: FxHashMap<Span, Vec<&MatrixLine>> = FxHashMap::default();
        for line in matrix_lines {
            if let Some(span) = line.span {
                lines.entry(span).or_default().push(line);
            }
        }
        for fragment in &self.all {
            let placement = &mut placements[fragment.placement];
            // Where some of a dot's instructions were dead code, counting would find the wrong ones.
            let lines = lines
                .get(&placement.span)
                .filter(|lines| lines.len() == self.counts[&placement.span]);
            if let (Some(lines), Storage::Threads { registers, .. }) = (lines, &mut placement.storage) {
                *registers = fragment.registers(lines).unwrap_or_default();
            }
        }
    }
}

/// The earliest seat of each of `layout`'s registers. Each instruction comes with the index of its first element, and
/// `offsets` are the index bits that its other elements differ in. Padding has no such bit, and so repeats an element.
fn seat(layout: &Layout, offsets: &[u32], instructions: impl Iterator<Item = (usize, u32)>) -> Vec<Option<Seat>> {
    let mut seats = vec![None; layout.register_count()];
    for (instruction, first) in instructions {
        for position in 0..1 << offsets.len() {
            seats[layout.register_of(first | apply(offsets, position))].get_or_insert(Seat { instruction, position });
        }
    }
    seats
}

impl Fragment {
    /// `lines` has each of the dot's instructions.
    fn registers(&self, lines: &[&MatrixLine]) -> Option<Vec<MatrixRegister>> {
        let register = |seat: &Option<Seat>| {
            let Seat { instruction, position } = (*seat)?;
            let MatrixLine { line, operands, .. } = lines[instruction];
            let per_register = (32 / self.element_bits).max(1);
            let first_bit = position % per_register * self.element_bits;
            Some(MatrixRegister {
                name: operands[self.operand].name(position / per_register, self.element_bits == 64)?,
                bits: (per_register > 1).then_some([first_bit, first_bit + self.element_bits - 1]),
                element: format!("{}{position}", LETTERS[self.operand]),
                line: *line,
            })
        };
        self.seats.iter().map(register).collect()
    }
}
