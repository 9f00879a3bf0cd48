//! Runs vector instructions.
//!
//! Nearly all are an [`Alu`]: gather the sources, apply one function to every lane, and merge the result. The many
//! encodings (SDWA, DPP, `op_sel`, true16, packed, dual issue) differ only in how they fill one in.

use super::cross_lane::{CrossLane, Shuffle};
use super::float;
use super::format::exponent_mask;
use super::semantics::{Compute, Lanes, MAX_INPUTS};
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::mode;
use crate::amdgcn::state::operand::{Operand, Type};
use crate::amdgcn::state::registers::{File, MAX_LANES, Registers, lanes_in};

pub(crate) enum Vector {
    Single(Box<Alu>),
    /// The halves of a packed or dual-issue instruction. Both read before either writes.
    Pair(Box<[Alu; 2]>),
    /// A scalar comparison of floats, which sets SCC.
    Condition(Box<Alu>, Compute),
    CrossLane(CrossLane),
}

pub(crate) struct Alu {
    pub(super) sources: Vec<Source>,
    pub(super) shuffle: Option<Shuffle>,
    pub(super) value: Option<(Compute, Destination)>,
    /// A comparison's or carry's bit for each lane, and the masks that receive them.
    pub(super) flag: Option<(Compute, [Option<Registers>; 2])>,
}

#[derive(Clone, Copy)]
pub(super) enum Source {
    Value(Value),
    /// The lane's own bit of a mask.
    Mask(Operand),
    Mode,
    Lane,
}

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub(super) operand: Operand,
    pub(super) ty: Type,
    pub(super) field: Option<Field>,
    pub(super) sign_extend: bool,
    pub(super) absolute: bool,
    pub(super) negate: bool,
}

/// Part of a 32-bit register.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Field {
    pub(super) shift: u32,
    pub(super) bits: u32,
}

impl Field {
    pub(super) const LOW: Self = Self { shift: 0, bits: 16 };
    pub(super) const HIGH: Self = Self { shift: 16, bits: 16 };

    pub(super) fn byte(index: u32) -> Self {
        Self {
            shift: 8 * (index & 3),
            bits: 8,
        }
    }

    fn mask(self) -> u32 {
        ((1 << self.bits) - 1) << self.shift
    }
}

/// What becomes of a destination's bits outside its field.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rest {
    Zero,
    Sign,
    Keep,
}

#[derive(Clone, Copy)]
pub(super) struct Destination {
    pub(super) registers: Registers,
    pub(super) ty: Type,
    pub(super) part: Option<(Field, Rest)>,
    pub(super) clamp: bool,
    /// Whether an SDWA select or `op_sel` moves the result within the register.
    pub(super) displaced: bool,
}

/// Room for an instruction's values, kept between instructions.
pub(crate) struct Buffers {
    inputs: [Lanes; MAX_INPUTS],
    results: [Lanes; 2],
}

impl Default for Buffers {
    fn default() -> Self {
        Self {
            inputs: [[0; MAX_LANES]; MAX_INPUTS],
            results: [[0; MAX_LANES]; 2],
        }
    }
}

impl Vector {
    pub(crate) fn execute(&self, arch: Arch, file: &mut File, buffers: &mut Buffers) {
        let Buffers {
            inputs,
            results: [first, second],
        } = buffers;
        let first = &mut first[..arch.lanes()];
        let second = &mut second[..arch.lanes()];
        match self {
            Self::Single(alu) => {
                let active = alu.evaluate(file, inputs, first);
                alu.commit(file, first, active);
                if let Some((compute, masks)) = alu.flag {
                    compute(inputs, second);
                    let bits = second.iter().rev().fold(0, |bits, flag| bits << 1 | flag) & active;
                    masks.into_iter().flatten().for_each(|mask| file.set_scalar(mask, bits));
                }
            }
            Self::Pair(pair) => {
                let active = [
                    pair[0].evaluate(file, inputs, first),
                    pair[1].evaluate(file, inputs, second),
                ];
                pair[0].commit(file, first, active[0]);
                pair[1].commit(file, second, active[1]);
            }
            Self::Condition(alu, compare) => {
                alu.evaluate(file, inputs, &mut first[..1]);
                compare(inputs, &mut first[..1]);
                file.scc = first[0] != 0;
            }
            Self::CrossLane(instruction) => instruction.execute(arch, file),
        }
    }

    pub(crate) fn is_dpp(&self) -> bool {
        matches!(self, Self::Single(alu) if alu.shuffle.is_some())
    }

    /// The destination, if the result is moved within it.
    pub(crate) fn displaced_result(&self) -> Option<Registers> {
        let Self::Single(alu) = self else { return None };
        alu.value
            .filter(|(_, destination)| destination.displaced)
            .map(|(_, destination)| destination.registers)
    }

    /// The registers of the source at `position`.
    pub(crate) fn source(&self, position: usize) -> Option<Registers> {
        let Self::Single(alu) = self else { return None };
        let Source::Value(value) = alu.sources.get(position)? else {
            return None;
        };
        value.operand.registers()
    }
}

impl Alu {
    /// Fills `inputs` and `result`, and returns the lanes to write.
    fn evaluate(&self, file: &File, inputs: &mut [Lanes; MAX_INPUTS], result: &mut [u64]) -> u64 {
        let lanes = result.len();
        let mut active = file.exec();
        for (position, (source, input)) in self.sources.iter().zip(inputs.iter_mut()).enumerate() {
            let input = &mut input[..lanes];
            match source {
                Source::Value(value) => {
                    fetch(value.operand, file, input);
                    if let (0, Some(shuffle)) = (position, &self.shuffle) {
                        active = shuffle.apply(input, active);
                    }
                    value.modify(input, file.mode);
                }
                Source::Mask(mask) => {
                    let mask = mask.value(file, 0);
                    input
                        .iter_mut()
                        .enumerate()
                        .for_each(|(lane, bit)| *bit = mask >> lane & 1);
                }
                Source::Mode => input.fill(file.mode.into()),
                Source::Lane => input.iter_mut().zip(0..).for_each(|(input, lane)| *input = lane),
            }
        }
        if let Some((compute, destination)) = &self.value {
            compute(inputs, result);
            if destination.ty == Type::F16 && file.mode & mode::SATURATE != 0 {
                self.saturate_halves(inputs, result);
            }
            if destination.clamp {
                result
                    .iter_mut()
                    .for_each(|bits| *bits = float::clamp_to_unit(destination.ty, *bits));
            }
            flush_unless(
                denormals_kept(destination.ty, file.mode) & 2 != 0,
                destination.ty,
                result,
            );
        }
        active
    }

    /// Turns overflows into the largest finite half. An infinite source still gives infinity.
    fn saturate_halves(&self, inputs: &[Lanes; MAX_INPUTS], result: &mut [u64]) {
        for (lane, bits) in result.iter_mut().enumerate() {
            let infinite = |(source, input): (&Source, &Lanes)| match source {
                Source::Value(value) => float::is_infinite(value.ty, input[lane]),
                _ => false,
            };
            if float::is_infinite(Type::F16, *bits) && !self.sources.iter().zip(inputs).any(infinite) {
                *bits -= 1;
            }
        }
    }

    fn commit(&self, file: &mut File, result: &[u64], active: u64) {
        let Some((_, Destination { registers, part, .. })) = self.value else {
            return;
        };
        if !registers.is_vector() {
            return file.set_scalar(registers, result[0]);
        }
        let Some((field, rest)) = part else {
            for word in 0..registers.count {
                let register = file.vector_mut(registers.first + word);
                let shift = 32 * word;
                if active.count_ones() as usize == result.len() {
                    register
                        .iter_mut()
                        .zip(result)
                        .for_each(|(lane, bits)| *lane = (bits >> shift) as u32);
                } else {
                    lanes_in(active).for_each(|lane| register[lane] = (result[lane] >> shift) as u32);
                }
            }
            return;
        };
        let register = file.vector_mut(registers.first);
        for lane in lanes_in(active) {
            let placed = (result[lane] as u32) << field.shift & field.mask();
            let spare = 32 - field.shift - field.bits;
            register[lane] = match rest {
                Rest::Zero => placed,
                Rest::Sign => ((placed << spare) as i32 >> spare) as u32,
                Rest::Keep => register[lane] & !field.mask() | placed,
            };
        }
    }
}

fn fetch(operand: Operand, file: &File, input: &mut [u64]) {
    match operand {
        Operand::Registers(registers) if registers.is_vector() => {
            input
                .iter_mut()
                .zip(file.vector(registers.first))
                .for_each(|(input, &low)| *input = low.into());
            if registers.count > 1 {
                let high = file.vector(registers.first + 1);
                input
                    .iter_mut()
                    .zip(high)
                    .for_each(|(input, &high)| *input |= u64::from(high) << 32);
            }
        }
        uniform => input.fill(uniform.value(file, 0)),
    }
}

impl Value {
    pub(super) fn plain(operand: Operand, ty: Type) -> Self {
        Self {
            operand,
            ty,
            field: None,
            sign_extend: false,
            absolute: false,
            negate: false,
        }
    }

    fn modify(&self, input: &mut [u64], mode: u32) {
        if let Some(Field { shift, bits }) = self.field {
            let up = 64 - shift - bits;
            let down = 64 - bits;
            if self.sign_extend {
                input
                    .iter_mut()
                    .for_each(|input| *input = ((*input << up) as i64 >> down) as u64);
            } else {
                input.iter_mut().for_each(|input| *input = *input << up >> down);
            }
        }
        if self.absolute || self.negate {
            let sign = self.ty.bits() - 1;
            let cleared = u64::from(self.absolute) << sign;
            let flipped = u64::from(self.negate) << sign;
            input.iter_mut().for_each(|input| *input = *input & !cleared ^ flipped);
        }
        flush_unless(denormals_kept(self.ty, mode) & 1 != 0, self.ty, input);
    }
}

fn denormals_kept(ty: Type, mode: u32) -> u32 {
    match ty {
        Type::F32 => mode >> mode::DENORMALS_32_SHIFT,
        Type::F16 | Type::F64 => mode >> mode::DENORMALS_16_64_SHIFT,
        _ => 3,
    }
}

fn flush_unless(kept: bool, ty: Type, values: &mut [u64]) {
    if !kept {
        let exponent = exponent_mask(ty);
        let sign = 1 << (ty.bits() - 1);
        values
            .iter_mut()
            .filter(|bits| **bits & exponent == 0)
            .for_each(|bits| *bits &= sign);
    }
}
