//! Reads the operands and modifiers of one instruction, and notes which registers it reads and writes.

use super::abi::Kernel;
use super::source::{Source, integer};
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::faults::{malformed, unsupported};
use crate::amdgcn::state::registers::{A0, EXEC, FLAT_SCRATCH, Halves, M0, Registers, TTMP0, V0, VCC};
use crate::{Fault, FaultKind};

pub(crate) struct Decoder<'a> {
    pub(crate) arch: Arch,
    pub(crate) source: &'a Source<'a>,
    pub(crate) kernel: &'a Kernel<'a>,
    /// The instruction's place in the code.
    pub(crate) index: usize,
    /// Last first.
    operands: Vec<&'a str>,
    modifiers: Vec<(&'a str, &'a str)>,
    pub(crate) reads: Vec<Registers>,
    pub(crate) writes: Vec<Registers>,
}

impl<'a> Decoder<'a> {
    pub(crate) fn new(source: &'a Source<'a>, kernel: &'a Kernel<'a>, index: usize) -> Self {
        let (operands, modifiers, reads, writes) = Default::default();
        Self {
            arch: source.arch,
            source,
            kernel,
            index,
            operands,
            modifiers,
            reads,
            writes,
        }
    }

    /// Takes up the text after a mnemonic: operands apart by commas, then modifiers apart by spaces.
    pub(crate) fn load(&mut self, text: &'a str) {
        let mut depth = 0;
        let mut start = 0;
        let mut operand_next = true;
        for (position, byte) in text.bytes().chain([b' ']).enumerate() {
            match byte {
                b'[' | b'(' => depth += 1,
                b']' | b')' => depth -= 1,
                b',' | b' ' | b'\t' if depth == 0 || position == text.len() => {
                    let word = &text[start..position];
                    if !word.is_empty() && std::mem::take(&mut operand_next) {
                        self.operands.push(word);
                    } else if !word.is_empty() {
                        self.modifiers.push(word.split_once(':').unwrap_or((word, "")));
                    }
                    operand_next |= byte == b',';
                    start = position + 1;
                }
                _ => {}
            }
        }
        self.operands.reverse();
    }

    /// Fails if anything was left unread, since ignoring it might change the meaning.
    pub(crate) fn finish(&self) -> Result<(), Fault> {
        match (self.operands.last(), self.modifiers.first()) {
            (Some(operand), _) => Err(malformed(format!("unexpected operand `{operand}`"))),
            (_, Some((name, _))) => Err(unsupported(format!("the modifier `{name}` here"))),
            _ => Ok(()),
        }
    }

    pub(crate) fn operands_left(&self) -> usize {
        self.operands.len()
    }

    pub(crate) fn last_operand_is(&self, word: &str) -> bool {
        self.operands.first() == Some(&word)
    }

    pub(crate) fn operand(&mut self) -> Result<&'a str, Fault> {
        self.operands.pop().ok_or_else(|| malformed("too few operands"))
    }

    /// Skips the next operand if it is `word`.
    pub(crate) fn skip(&mut self, word: &str) -> bool {
        self.operands.pop_if(|operand| *operand == word).is_some()
    }

    pub(crate) fn immediate(&mut self) -> Result<i64, Fault> {
        number(self.operand()?)
    }

    pub(crate) fn modifier(&mut self, name: &str) -> Option<&'a str> {
        let position = self.modifiers.iter().position(|modifier| modifier.0 == name)?;
        Some(self.modifiers.remove(position).1)
    }

    pub(crate) fn flag(&mut self, name: &str) -> bool {
        self.modifier(name).is_some()
    }

    pub(crate) fn number_modifier(&mut self, name: &str) -> Result<Option<i64>, Fault> {
        self.modifier(name).map(number).transpose()
    }

    /// A modifier such as `quad_perm:[1,0,3,2]`.
    pub(crate) fn list_modifier(&mut self, name: &str) -> Result<Option<Vec<i64>>, Fault> {
        let items = |list: &str| {
            list.trim_matches(['[', ']'])
                .split(',')
                .map(|item| number(item.trim()))
                .collect()
        };
        self.modifier(name).map(items).transpose()
    }

    /// A modifier such as `op_sel:[1,0]`, with a bit for each operand.
    pub(crate) fn bits_modifier(&mut self, name: &str) -> Result<Option<u32>, Fault> {
        let bits = |list: Vec<i64>| {
            list.iter()
                .rev()
                .fold(0, |bits, &item| bits << 1 | u32::from(item != 0))
        };
        Ok(self.list_modifier(name)?.map(bits))
    }

    /// The `count` registers that `text` names, or `None` if it names no register.
    pub(crate) fn register(&self, text: &str, count: u16) -> Result<Option<Registers>, Fault> {
        let Some(registers) = self.named(text)? else {
            return Ok(None);
        };
        if registers.count != count {
            return Err(malformed(format!(
                "this operand takes {count} registers, but `{text}` has {}",
                registers.count
            )));
        }
        let alignment = if registers.is_vector() {
            count.min(self.arch.mask_words())
        } else {
            count.min(4)
        };
        if !registers.first.is_multiple_of(alignment.next_power_of_two()) {
            return Err(malformed(format!(
                "`{text}` must start at a multiple of {}",
                alignment.next_power_of_two()
            )));
        }
        Ok(Some(registers))
    }

    fn named(&self, text: &str) -> Result<Option<Registers>, Fault> {
        let (name, part) = text
            .rsplit_once('_')
            .filter(|(_, part)| matches!(*part, "lo" | "hi"))
            .unwrap_or((text, ""));
        let first = match name {
            "m0" => return Ok(Some(Registers::new(M0, 1))),
            "exec" => EXEC,
            "vcc" if self.kernel.has_vcc || !self.arch.is_cdna() => VCC,
            "vcc" => {
                return Err(Fault::new(
                    FaultKind::OutOfBounds,
                    "the descriptor does not reserve vcc",
                ));
            }
            "flat_scratch" if self.arch == Arch::Gfx90a => FLAT_SCRATCH,
            _ => return self.numbered(text),
        };
        Ok(Some(Registers::new(
            first + u16::from(part == "hi"),
            if part.is_empty() { 2 } else { 1 },
        )))
    }

    fn numbered(&self, text: &str) -> Result<Option<Registers>, Fault> {
        let (name, halves) = match text.rsplit_once('.') {
            Some((name, "l")) => (name, Halves::Low),
            Some((name, "h")) => (name, Halves::High),
            _ => (text, Halves::Both),
        };
        let (prefix, range) = name.split_at(name.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(0));
        let (base, allocated) = match prefix {
            "s" => (0, self.kernel.scalar_registers),
            "v" => (V0, self.kernel.vector_registers),
            "a" => (A0, self.kernel.accumulation_registers),
            "ttmp" => (TTMP0, 16),
            _ => return Ok(None),
        };
        let range = range.trim_matches(['[', ']']);
        let (first, last) = range.split_once(':').unwrap_or((range, range));
        match (first.trim().parse::<u16>(), last.trim().parse::<u16>()) {
            (Ok(_), Ok(last)) if last >= allocated => {
                let message =
                    format!("`{text}` is beyond the {allocated} such registers that the descriptor allocates");
                Err(Fault::new(FaultKind::OutOfBounds, message))
            }
            (Ok(first), Ok(last)) if first <= last => Ok(Some(Registers {
                first: base + first,
                count: last - first + 1,
                halves,
            })),
            _ => Ok(None),
        }
    }

    fn registers_of_kind(&mut self, count: u16, vector: bool) -> Result<Registers, Fault> {
        let text = self.operand()?;
        let registers = self
            .register(text, count)?
            .filter(|registers| registers.is_vector() == vector);
        let kind = if vector { "vector" } else { "scalar" };
        registers.ok_or_else(|| malformed(format!("expected a {kind} register, found `{text}`")))
    }

    /// The next operand, noted as neither read nor written.
    pub(crate) fn vector(&mut self, count: u16) -> Result<Registers, Fault> {
        self.registers_of_kind(count, true)
    }

    pub(crate) fn read_vector(&mut self, count: u16) -> Result<Registers, Fault> {
        self.registers_of_kind(count, true)
            .map(|registers| self.read(registers))
    }

    pub(crate) fn write_vector(&mut self, count: u16) -> Result<Registers, Fault> {
        self.registers_of_kind(count, true)
            .map(|registers| self.write(registers))
    }

    /// A vector register that is both read and written.
    pub(crate) fn update_vector(&mut self) -> Result<Registers, Fault> {
        self.read_vector(1).map(|register| self.write(register))
    }

    pub(crate) fn read_scalar(&mut self, count: u16) -> Result<Registers, Fault> {
        self.registers_of_kind(count, false)
            .map(|registers| self.read(registers))
    }

    pub(crate) fn write_scalar(&mut self, count: u16) -> Result<Registers, Fault> {
        self.registers_of_kind(count, false)
            .map(|registers| self.write(registers))
    }

    /// A scalar destination, which `null` discards.
    pub(crate) fn write_scalar_or_null(&mut self, count: u16) -> Result<Option<Registers>, Fault> {
        if self.skip("null") {
            Ok(None)
        } else {
            self.write_scalar(count).map(Some)
        }
    }

    pub(crate) fn read(&mut self, registers: Registers) -> Registers {
        self.reads.push(registers);
        registers
    }

    pub(crate) fn write(&mut self, registers: Registers) -> Registers {
        self.writes.push(registers);
        registers
    }
}

pub(crate) fn number(text: &str) -> Result<i64, Fault> {
    integer(text).ok_or_else(|| malformed(format!("expected a number, found `{text}`")))
}

/// The text between the brackets of `name(...)`.
pub(crate) fn call<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')
}
