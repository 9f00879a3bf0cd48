//! `cvt` and `cvta`.

use super::Decoder;
use super::float::{Arithmetic, exact, rounding};
use super::memory::space;
use super::operands::Parts;
use crate::Fault;
use crate::float::{Format, Inexact, Rounding, round_to_integer};
use crate::ptx::kernel::{LOCAL_WINDOW, SHARED_WINDOW, Space};
use crate::ptx::malformed;
use crate::ptx::types::{Kind, ScaleFormat, Type};

impl<'m, 'a> Decoder<'m, 'a> {
    pub(super) fn convert(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        if parts.opcode.ends_with(".bf16x2.ue8m0x2") {
            return self.convert_scales(parts);
        }
        let result = parts.ty()?;
        let source = parts.ty()?;
        self.require(oldest_target(result, source), parts)?;
        let to_integer = parts.take(|word| rounding(word.strip_suffix('i')?));
        let mut output = Arithmetic::from_modifiers(parts, result);
        // `.ftz` speaks only of single precision.
        let input = Arithmetic {
            flush: output.flush && source == Type::F32,
            ..Arithmetic::plain(source)
        };
        output.flush &= result == Type::F32;
        let read = move |bits| to_integer.map_or(input.read(bits), |mode| round_to_integer(input.read(bits), mode));

        let destination = parts.operand()?;
        let operand = parts.operand()?;
        let destination_type = self.widened(destination, result);
        let operand_type = self.widened(operand, source);
        let to = self.destination(destination, destination_type)?;
        let from = [self.source(operand, operand_type)?];
        let float = move |bits| output.write(exact(read(bits)));
        let result_half = output.ty.bits;
        let source_half = input.ty.bits;
        match (result.is_float(), source.is_float()) {
            (false, false) if output.unit_range => {
                self.compute(to, from, move |[a]| result.saturate(source.integer(a)))
            }
            (false, false) => self.compute(to, from, move |[a]| result.extend(source.extend(a))),
            (true, false) => self.compute(to, from, move |[a]| output.write(Inexact::integer(source.integer(a)))),
            (false, true) if to_integer.is_none() => {
                return Err(malformed(
                    "a conversion to an integer needs `.rni`, `.rzi`, `.rmi` or `.rpi`",
                ));
            }
            (false, true) => {
                let nan = if result.bits == 64 || source == Type::F64 {
                    result.extend(1 << (result.bits - 1))
                } else {
                    0
                };
                self.compute(to, from, move |[a]| match read(a) {
                    value if value.is_nan() => nan,
                    value => result.saturate(value as i128),
                });
            }
            (true, true) if source.packed => {
                self.compute(to, from, move |[a]| float(a >> source_half) << result_half | float(a))
            }
            (true, true) if result.packed => {
                let low = self.source(parts.operand()?, source)?;
                self.compute(to, [from[0], low], move |[high, low]| {
                    float(high) << result_half | float(low)
                });
            }
            (true, true) => self.compute(to, from, move |[a]| float(a)),
        }
        Ok(())
    }

    /// Two scale factors to bf16, which holds each exactly.
    fn convert_scales(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        self.require(100, parts)?;
        parts.expect(&["rn", "bf16x2", "ue8m0x2"])?;
        let widen = |byte: u8| u64::from(Format::BF16.encode(ScaleFormat::Ue8m0.number(byte), Rounding::NearestEven));
        self.lanewise(parts, Type::B32, [Type::scalar(Kind::Bits, 16)], move |[pair]| {
            widen((pair >> 8) as u8) << 16 | widen(pair as u8)
        })
    }

    pub(super) fn convert_address(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let window = match space(parts) {
            Space::Shared => SHARED_WINDOW,
            Space::Local => LOCAL_WINDOW,
            Space::Global | Space::Generic => 0,
        };
        let ty = parts.ty()?;
        let shift = if parts.flag("to") {
            window.wrapping_neg()
        } else {
            window
        };
        self.lanewise(parts, ty, [ty], move |[address]| address.wrapping_add(shift))
    }
}

fn oldest_target(result: Type, source: Type) -> u32 {
    let oldest = |ty: Type, other: Type| match ty.kind {
        Kind::Float(Format::E2M1 | Format::E2M3 | Format::E3M2) => 100,
        Kind::Float(Format::E4M3 | Format::E5M2) => 89,
        Kind::Float(Format::BF16) if other != Type::F32 => 90,
        Kind::Float(Format::BF16 | Format::TF32) => 80,
        Kind::Float(Format::F16) if ty.packed => 80,
        _ => 0,
    };
    oldest(result, source).max(oldest(source, result))
}
