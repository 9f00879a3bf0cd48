//! Reads the source operands that may be constants.

use super::decoder::Decoder;
use super::source::integer;
use crate::Fault;
use crate::amdgcn::state::faults::{malformed, unsupported};
use crate::amdgcn::state::operand::{Operand, Type};
use crate::float::{Format, Rounding};

impl Decoder<'_> {
    /// Parses a source operand, and notes the read.
    pub(crate) fn source_operand(&mut self, text: &str, ty: Type) -> Result<Operand, Fault> {
        if let Some(registers) = self.register(text, ty.words())? {
            return Ok(Operand::Registers(self.read(registers)));
        }
        let constant = if text == "null" { Some(0) } else { constant(ty, text) };
        constant
            .map(Operand::Constant)
            .ok_or_else(|| malformed(format!("`{text}` is no register or 32-bit constant")))
    }

    /// The next operand, which must be the same in all lanes.
    pub(crate) fn uniform_operand(&mut self, ty: Type) -> Result<Operand, Fault> {
        let text = self.operand()?;
        if let Some(offset) = self.code_offset(text)? {
            return Ok(Operand::Constant(offset.into()));
        }
        match self.source_operand(text, ty)? {
            Operand::Registers(registers) if registers.is_vector() => {
                Err(malformed(format!("expected a scalar operand, found `{text}`")))
            }
            operand => Ok(operand),
        }
    }

    /// Half of the distance from an `s_getpc_b64` to a label, in either form that a call or a long branch uses.
    fn code_offset(&self, text: &str) -> Result<Option<u32>, Fault> {
        let source = self.source;
        let (to, from, high) = if let Some((symbol, half)) = text.split_once("@rel32@") {
            let getpc = source.instructions[..self.index]
                .iter()
                .rposition(|other| other.text.starts_with("s_getpc"));
            let to = source
                .label(symbol)
                .map_err(|_| unsupported(format!("the address of `{symbol}`, which is not code")));
            (
                to?,
                getpc.ok_or_else(|| malformed("no `s_getpc_b64` comes before this offset"))? + 1,
                half.starts_with("hi"),
            )
        } else if let Some((labels, half)) = text.strip_prefix('(').and_then(|text| text.split_once(')'))
            && let Some((to, from)) = labels.split_once('-')
            && matches!(half, "&4294967295" | "&0xffffffff" | ">>32")
        {
            (source.label(to.trim())?, source.label(from.trim())?, half == ">>32")
        } else {
            return Ok(None);
        };
        Ok(Some(((to as i64 - from as i64) >> if high { 32 } else { 0 }) as u32))
    }
}

/// The bits that the hardware supplies for the constant `text`.
fn constant(ty: Type, text: &str) -> Option<u64> {
    let Some(value) = integer(text) else {
        let value: f64 = text.parse().ok().filter(|_| text.contains('.') && ty != Type::Pair)?;
        return Some(match ty.bits() {
            64 => value.to_bits(),
            16 => Format::F16.encode(value, Rounding::NearestEven).into(),
            _ => (value as f32).to_bits().into(),
        });
    };
    let is_inline = (-16..=64).contains(&value);
    let is_literal = (i64::from(i32::MIN)..=i64::from(u32::MAX)).contains(&value);
    // A literal has 32 bits, which each 64-bit type widens in its own way.
    Some(match ty {
        _ if ty.bits() < 64 => return is_literal.then_some(u64::from(value as u32)),
        _ if is_inline || !is_literal => value as u64,
        Type::F64 => (value as u64) << 32,
        Type::I64 => value as i32 as u64,
        _ => u64::from(value as u32),
    })
}
