//! Decoded instructions, and the operands that all kinds of them share.

use super::abi::Kernel;
use super::control::{self, Control};
use super::decoder::Decoder;
use super::matrix::{self, Matrix};
use super::memory::{self, Access};
use super::registers::{File, Registers};
use super::scalar::{self, Scalar};
use super::source::{Source, first_word, integer};
use super::vector::{self, Vector};
use super::{malformed, unsupported};
use crate::Fault;
use crate::float::{Format, Rounding};

pub(super) struct Instruction<'a> {
    pub(super) line: u32,
    pub(super) mnemonic: &'a str,
    pub(super) operation: Operation,
    /// The registers named or implied, but for the read of `exec` that every vector instruction makes.
    pub(super) reads: Vec<Registers>,
    pub(super) writes: Vec<Registers>,
}

pub(super) enum Operation {
    Control(Control),
    Scalar(Scalar),
    Vector(Vector),
    Matrix(Box<Matrix>),
    Memory(Access),
}

impl Instruction<'_> {
    /// Whether the vector ALU issues it, as it does matrix instructions.
    pub(super) fn is_valu(&self) -> bool {
        self.mnemonic.starts_with("v_")
    }

    pub(super) fn reads_any(&self, registers: Registers) -> bool {
        self.reads.iter().any(|read| read.overlaps(registers))
    }

    pub(super) fn writes_any(&self, registers: Registers) -> bool {
        self.writes.iter().any(|write| write.overlaps(registers))
    }
}

pub(super) fn decode_all<'a>(source: &'a Source<'a>, kernel: &'a Kernel<'a>) -> Result<Vec<Instruction<'a>>, Fault> {
    let instructions = source.instructions.iter().enumerate().map(|(index, statement)| {
        let mut decoder = Decoder::new(source, kernel, index);
        let (mnemonic, rest) = first_word(statement.text);
        let operation = decode(&mut decoder, mnemonic, rest).map_err(|fault| fault.at_line(statement.line))?;
        Ok(Instruction {
            line: statement.line,
            mnemonic,
            operation,
            reads: decoder.reads,
            writes: decoder.writes,
        })
    });
    instructions.collect()
}

fn decode<'a>(decoder: &mut Decoder<'a>, mnemonic: &str, rest: &'a str) -> Result<Operation, Fault> {
    let operation = if let Some(control) = control::decode_without_operands(decoder.arch, mnemonic, rest)? {
        Some(Operation::Control(control))
    } else if let Some(name) = mnemonic.strip_prefix("v_dual_") {
        Some(Operation::Vector(vector::decode_dual(decoder, name, rest)?))
    } else {
        decoder.load(rest);
        match mnemonic.split_once('_').unwrap_or_default() {
            ("v", name) if name.starts_with("mfma_") || name.starts_with("wmma_") => {
                matrix::decode(decoder, name)?.map(|matrix| Operation::Matrix(Box::new(matrix)))
            }
            ("v", name) => vector::decode(decoder, name)?.map(Operation::Vector),
            ("s", name) if !name.starts_with("load_") => decode_scalar(decoder, name)?,
            (space, name) => memory::decode(decoder, space, name)?.map(Operation::Memory),
        }
    };
    let operation = operation.ok_or_else(|| unsupported(format!("`{mnemonic}` on this target")))?;
    decoder.finish()?;
    Ok(operation)
}

fn decode_scalar(decoder: &mut Decoder, name: &str) -> Result<Option<Operation>, Fault> {
    if let Some(control) = control::decode(decoder, name)? {
        Ok(Some(Operation::Control(control)))
    } else if let Some(scalar) = scalar::decode(decoder, name)? {
        Ok(Some(Operation::Scalar(scalar)))
    } else {
        Ok(vector::decode_scalar_float(decoder, name)?.map(Operation::Vector))
    }
}

/// The type of an operand, which decides its size and what a constant means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    B8,
    B16,
    B32,
    /// Two 16-bit floats.
    Pair,
    B64,
    I64,
    F16,
    F32,
    F64,
}

impl Type {
    pub(super) fn bits(self) -> u32 {
        match self {
            Self::B8 => 8,
            Self::B16 | Self::F16 => 16,
            Self::B32 | Self::Pair | Self::F32 => 32,
            Self::B64 | Self::I64 | Self::F64 => 64,
        }
    }

    pub(super) fn words(self) -> u16 {
        self.bits().div_ceil(32) as u16
    }

    /// The bits that the hardware supplies for the constant `text`.
    fn constant(self, text: &str) -> Option<u64> {
        let Some(value) = integer(text) else {
            let value: f64 = text.parse().ok().filter(|_| text.contains('.') && self != Self::Pair)?;
            return Some(match self.bits() {
                64 => value.to_bits(),
                16 => Format::F16.encode(value, Rounding::NearestEven).into(),
                _ => (value as f32).to_bits().into(),
            });
        };
        let is_inline = (-16..=64).contains(&value);
        let is_literal = (i64::from(i32::MIN)..=i64::from(u32::MAX)).contains(&value);
        // A literal has 32 bits, which each 64-bit type widens in its own way.
        Some(match self {
            _ if self.bits() < 64 => return is_literal.then_some(u64::from(value as u32)),
            _ if is_inline || !is_literal => value as u64,
            Self::F64 => (value as u64) << 32,
            Self::I64 => value as i32 as u64,
            _ => u64::from(value as u32),
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Operand {
    Registers(Registers),
    Constant(u64),
}

impl Operand {
    /// Parses a source operand, and notes the read.
    pub(super) fn parse(decoder: &mut Decoder, text: &str, ty: Type) -> Result<Self, Fault> {
        if let Some(registers) = decoder.register(text, ty.words())? {
            return Ok(Self::Registers(decoder.read(registers)));
        }
        let constant = if text == "null" { Some(0) } else { ty.constant(text) };
        constant
            .map(Self::Constant)
            .ok_or_else(|| malformed(format!("`{text}` is no register or 32-bit constant")))
    }

    /// The next operand, which must be the same in all lanes.
    pub(super) fn next_uniform(decoder: &mut Decoder, ty: Type) -> Result<Self, Fault> {
        let text = decoder.operand()?;
        if let Some(offset) = control::code_offset(decoder, text)? {
            return Ok(Self::Constant(offset.into()));
        }
        match Self::parse(decoder, text, ty)? {
            Self::Registers(registers) if registers.is_vector() => {
                Err(malformed(format!("expected a scalar operand, found `{text}`")))
            }
            operand => Ok(operand),
        }
    }

    pub(super) fn registers(self) -> Option<Registers> {
        match self {
            Self::Registers(registers) => Some(registers),
            Self::Constant(_) => None,
        }
    }

    #[inline]
    pub(super) fn value(self, file: &File, lane: usize) -> u64 {
        match self {
            Self::Registers(registers) if registers.is_vector() => file.lane(registers, lane),
            Self::Registers(registers) => file.scalar(registers),
            Self::Constant(bits) => bits,
        }
    }
}
