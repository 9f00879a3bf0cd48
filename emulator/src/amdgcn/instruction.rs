//! Decodes the code, by handing each instruction to the unit that runs it.

use super::state::faults::unsupported;
use super::state::registers::Registers;
use super::text::abi::Kernel;
use super::text::decoder::Decoder;
use super::text::source::{Source, first_word};
use super::units::control::{self, Control};
use super::units::matrix::{self, Matrix};
use super::units::memory::{self, Access};
use super::units::scalar::{self, Scalar};
use super::units::vector::{self, Vector};
use crate::Fault;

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
