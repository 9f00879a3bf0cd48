//! Takes an instruction apart, and turns its operands into registers.

use super::Decoder;
use super::scope::Symbol;
use crate::Fault;
use crate::ptx::kernel::{Address, Initial, LOCAL_WINDOW, Register, SHARED_WINDOW, Space};
use crate::ptx::syntax::{Instruction, Operand, Storage};
use crate::ptx::types::Type;
use crate::ptx::{malformed, unsupported};

/// The modifiers and operands of an instruction that are not yet accounted for. Any left over is an error, so that
/// none is ignored by accident.
pub(super) struct Parts<'m, 'a> {
    pub(super) opcode: &'a str,
    pub(super) name: &'a str,
    modifiers: Vec<&'a str>,
    operands: &'m [Operand<'a>],
}

impl<'m, 'a> Parts<'m, 'a> {
    pub(super) fn new(instruction: &'m Instruction<'a>) -> Self {
        let mut words = instruction.opcode.split('.');
        let name = words.next().unwrap_or_default();
        Self {
            opcode: instruction.opcode,
            name,
            modifiers: words.collect(),
            operands: &instruction.operands,
        }
    }

    /// Takes the first modifier that `parse` accepts.
    pub(super) fn take<T>(&mut self, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let (index, value) = self
            .modifiers
            .iter()
            .enumerate()
            .find_map(|(index, word)| Some((index, parse(word)?)))?;
        self.modifiers.remove(index);
        Some(value)
    }

    pub(super) fn one_of(&mut self, names: &[&str]) -> Option<&'a str> {
        self.take(|word| names.contains(&word).then_some(word))
    }

    pub(super) fn flag(&mut self, name: &str) -> bool {
        self.one_of(&[name]).is_some()
    }

    pub(super) fn expect(&mut self, names: &[&str]) -> Result<(), Fault> {
        names.iter().try_for_each(|name| {
            if self.flag(name) {
                Ok(())
            } else {
                Err(self.unsupported())
            }
        })
    }

    pub(super) fn ignore(&mut self, harmless: impl Fn(&str) -> bool) {
        self.modifiers.retain(|word| !harmless(word));
    }

    pub(super) fn ty(&mut self) -> Result<Type, Fault> {
        self.take(Type::parse).ok_or_else(|| self.unsupported())
    }

    pub(super) fn last_type(&self) -> Option<Type> {
        self.modifiers.iter().rev().find_map(|word| Type::parse(word))
    }

    pub(super) fn operands_left(&self) -> usize {
        self.operands.len()
    }

    pub(super) fn operand(&mut self) -> Result<&'m Operand<'a>, Fault> {
        self.operands
            .split_off_first()
            .ok_or_else(|| malformed(format!("`{}` needs more operands", self.opcode)))
    }

    pub(super) fn immediate(&mut self) -> Result<u64, Fault> {
        literal(self.operand()?, Type::B64)
    }

    pub(super) fn ignore_operands(&mut self) {
        self.operands = &[];
    }

    pub(super) fn unsupported(&self) -> Fault {
        unsupported(format_args!("`{}`", self.opcode))
    }

    pub(super) fn finish(self) -> Result<(), Fault> {
        match (self.modifiers.first(), self.operands) {
            (Some(modifier), _) => Err(unsupported(format_args!("`.{modifier}` in `{}`", self.opcode))),
            (None, [_, ..]) => Err(malformed(format!("`{}` has too many operands", self.opcode))),
            (None, []) => Ok(()),
        }
    }
}

/// The bits of a number that is written for type `ty`.
pub(super) fn literal(operand: &Operand, ty: Type) -> Result<u64, Fault> {
    Ok(match (operand, ty.bits) {
        (&Operand::Integer(value), 1) => u64::from(value != 0),
        (&Operand::Integer(value), _) if ty == Type::F32 => (value as i64 as f32).to_bits().into(),
        (&Operand::Integer(value), _) if ty == Type::F64 => (value as i64 as f64).to_bits(),
        (&Operand::Integer(value), _) => value & ty.mask(),
        (&Operand::Single(bits), 32) => bits.into(),
        (&Operand::Single(bits), 64) => f64::from(f32::from_bits(bits)).to_bits(),
        (&Operand::Double(value), 32) => (value as f32).to_bits().into(),
        (&Operand::Double(value), 64) => value.to_bits(),
        _ => return Err(malformed(format!("expected a {}-bit constant", ty.bits))),
    })
}

/// The elements of a vector. A scalar counts as a vector of one.
pub(super) fn elements<'m, 'a>(operand: &'m Operand<'a>) -> &'m [Operand<'a>] {
    match operand {
        Operand::List(elements) => elements,
        scalar => std::slice::from_ref(scalar),
    }
}

pub(super) fn vector<'m, 'a>(operand: &'m Operand<'a>, length: usize) -> Result<&'m [Operand<'a>], Fault> {
    match elements(operand) {
        elements if elements.len() == length => Ok(elements),
        elements => Err(malformed(format!(
            "expected {length} registers in this operand, found {}",
            elements.len()
        ))),
    }
}

impl<'m, 'a> Decoder<'m, 'a> {
    fn check_width(&self, name: &str, register: Register, ty: Type) -> Result<(), Fault> {
        let info = self.kernel.registers[register];
        if info.mask == ty.mask() || info.initial != Initial::Poison {
            return Ok(());
        }
        Err(malformed(format!(
            "`{name}` has {} bits, where {} are needed",
            info.mask.count_ones(),
            ty.bits
        )))
    }

    /// `ty`, or the wider type of the register that `operand` names. Loads, stores and conversions allow that.
    pub(super) fn widened(&mut self, operand: &Operand<'a>, ty: Type) -> Type {
        match operand {
            Operand::Name(name) => match self.resolve(name) {
                Ok(Symbol::Register(register)) => Type {
                    bits: ty.bits.max(self.kernel.registers[register].mask.count_ones()),
                    ..ty
                },
                _ => ty,
            },
            _ => ty,
        }
    }

    pub(super) fn source(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Register, Fault> {
        let register = match *operand {
            Operand::Name(name) | Operand::Address(Some(name), _) => match (self.resolve(name)?, operand) {
                (Symbol::Register(register), Operand::Name(_)) => {
                    self.check_width(name, register, ty).map(|()| register)?
                }
                (Symbol::Variable(_, address), &Operand::Address(_, offset)) => {
                    self.constant(address.wrapping_add(offset) & ty.mask())
                }
                (Symbol::Variable(_, address), _) => self.constant(address & ty.mask()),
                _ => return Err(malformed(format!("`{name}` cannot be used like this"))),
            },
            Operand::Not(name) => {
                let predicate = self.source(&Operand::Name(name), Type::PREDICATE)?;
                let inverse = self.temporary(ty);
                self.compute(inverse, [predicate], |[value]| value ^ 1);
                inverse
            }
            Operand::List(ref elements) if elements.len() == 1 => return self.source(&elements[0], ty),
            _ => self.constant(literal(operand, ty)?),
        };
        if self.kernel.has_wgmma {
            self.reads.push(register);
        }
        Ok(register)
    }

    pub(super) fn sources<const N: usize>(
        &mut self,
        parts: &mut Parts<'m, 'a>,
        types: [Type; N],
    ) -> Result<[Register; N], Fault> {
        let mut registers = [0; N];
        for (register, ty) in registers.iter_mut().zip(types) {
            *register = self.source(parts.operand()?, ty)?;
        }
        Ok(registers)
    }

    pub(super) fn destination(&mut self, operand: &Operand<'a>, ty: Type) -> Result<Register, Fault> {
        let [Operand::Name(name)] = *elements(operand) else {
            return Err(malformed("expected a register to write"));
        };
        let register = match name {
            "_" => self.temporary(ty),
            _ => match self.resolve(name)? {
                Symbol::Register(register) if self.kernel.registers[register].initial == Initial::Poison => register,
                _ => return Err(malformed(format!("`{name}` cannot be written"))),
            },
        };
        self.check_width(name, register, ty)?;
        if self.kernel.has_wgmma {
            self.writes.push(register);
        }
        Ok(register)
    }

    /// The destinations `d|p`, of which the predicate is optional.
    pub(super) fn destination_pair(
        &mut self,
        operand: &Operand<'a>,
        ty: Type,
    ) -> Result<(Register, Option<Register>), Fault> {
        let &Operand::Pair(first, second) = operand else {
            return Ok((self.destination(operand, ty)?, None));
        };
        let first = self.destination(&Operand::Name(first), ty)?;
        Ok((first, Some(self.destination(&Operand::Name(second), Type::PREDICATE)?)))
    }

    pub(super) fn source_vector(
        &mut self,
        operand: &Operand<'a>,
        length: usize,
        ty: Type,
    ) -> Result<Vec<Register>, Fault> {
        vector(operand, length)?
            .iter()
            .map(|element| self.source(element, ty))
            .collect()
    }

    pub(super) fn destination_vector(
        &mut self,
        operand: &Operand<'a>,
        length: usize,
        ty: Type,
    ) -> Result<Vec<Register>, Fault> {
        vector(operand, length)?
            .iter()
            .map(|element| self.destination(element, ty))
            .collect()
    }

    pub(super) fn address(&mut self, operand: &Operand<'a>, space: Space) -> Result<Address, Fault> {
        let &Operand::Address(base, offset) = operand else {
            return Err(malformed("expected an address in brackets"));
        };
        let base = match base.map(|name| self.resolve(name)).transpose()? {
            Some(Symbol::Register(register)) => register,
            Some(Symbol::Variable(Storage::Shared, address)) if space == Space::Generic => {
                self.constant(SHARED_WINDOW + address)
            }
            Some(Symbol::Variable(Storage::Local | Storage::Parameter, address)) if space == Space::Generic => {
                self.constant(LOCAL_WINDOW + address)
            }
            Some(Symbol::Variable(_, address)) => self.constant(address),
            Some(Symbol::Label(_) | Symbol::BranchTargets(_)) => return Err(malformed("a label is not an address")),
            None => self.constant(0),
        };
        if self.kernel.has_wgmma {
            self.reads.push(base);
        }
        Ok(Address { space, base, offset })
    }

    pub(super) fn label(&mut self, operand: &Operand<'a>) -> Result<usize, Fault> {
        match operand {
            Operand::Name(name) if let Symbol::Label(label) = self.resolve(name)? => Ok(label),
            _ => Err(malformed("expected a label")),
        }
    }
}
