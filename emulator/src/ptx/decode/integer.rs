//! Integer arithmetic, logic and bit manipulation.

use super::Decoder;
use super::float::each_element;
use super::operands::Parts;
use crate::Fault;
use crate::ptx::kernel::Operation;
use crate::ptx::types::{Kind, Type, low_bits};

const B32: Type = Type::B32;

fn high_product(ty: Type, a: u64, b: u64) -> u64 {
    (ty.integer(a).wrapping_mul(ty.integer(b)) >> ty.bits) as u64
}

fn extract_field(ty: Type, value: u64, position: u64, length: u64) -> u64 {
    let position = position as u32 & 0xff;
    let length = length as u32 & 0xff;
    // Bits past the top of the value repeat its sign.
    let shifted = (ty.integer(value) >> position.min(64)) as u64;
    if length == 0 {
        0
    } else {
        Type {
            bits: length.min(64),
            ..ty
        }
        .extend(shifted)
    }
}

fn insert_field(field: u64, base: u64, position: u64, length: u64) -> u64 {
    let position = position as u32 & 0xff;
    let mask = low_bits(length as u32 & 0xff).unbounded_shl(position);
    base & !mask | field.unbounded_shl(position) & mask
}

fn permute_bytes(low: u64, high: u64, selectors: u64) -> u64 {
    (0..4).fold(0, |result, place| {
        let selector = selectors >> (4 * place);
        let byte = ((high << 32 | low) >> (8 * (selector & 7))) as u8;
        let byte = if selector & 8 == 0 {
            byte
        } else {
            (byte as i8 >> 7) as u8
        };
        result | u64::from(byte) << (8 * place)
    })
}

fn look_up_bits(table: u64, [a, b, c]: [u64; 3]) -> u64 {
    (0..8).filter(|row| table >> row & 1 == 1).fold(0, |result, row| {
        let pick = |value: u64, bit: u32| if row >> bit & 1 == 1 { value } else { !value };
        result | pick(a, 2) & pick(b, 1) & pick(c, 0)
    })
}

impl<'m, 'a> Decoder<'m, 'a> {
    pub(super) fn integer(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let ty = parts.ty()?;
        if ty.packed {
            return self.packed_integer(parts, ty);
        }
        if parts.flag("cc") {
            return self.with_carry(parts, ty, true);
        }
        let number = move |value| ty.integer(value);
        let name = parts.name;
        match name {
            "addc" | "subc" | "madc" => self.with_carry(parts, ty, false),
            "add" if parts.flag("sat") => {
                self.lanewise(parts, ty, [ty; 2], move |[a, b]| ty.saturate(number(a) + number(b)))
            }
            "sub" if parts.flag("sat") => {
                self.lanewise(parts, ty, [ty; 2], move |[a, b]| ty.saturate(number(a) - number(b)))
            }
            "add" => self.lanewise(parts, ty, [ty; 2], |[a, b]| a.wrapping_add(b)),
            "sub" => self.lanewise(parts, ty, [ty; 2], |[a, b]| a.wrapping_sub(b)),
            "mul" | "mad" => self.multiply(parts, ty),
            // Division by zero has no specified result, and does not trap.
            "div" => self.lanewise(parts, ty, [ty; 2], move |[a, b]| {
                number(a).checked_div(number(b)).unwrap_or(-1) as u64
            }),
            "rem" => self.lanewise(parts, ty, [ty; 2], move |[a, b]| {
                number(a).checked_rem(number(b)).unwrap_or(-1) as u64
            }),
            "min" => self.lanewise(parts, ty, [ty; 2], move |[a, b]| number(a).min(number(b)) as u64),
            "max" => self.lanewise(parts, ty, [ty; 2], move |[a, b]| number(a).max(number(b)) as u64),
            "abs" => self.lanewise(parts, ty, [ty], move |[a]| number(a).unsigned_abs() as u64),
            "neg" => self.lanewise(parts, ty, [ty], |[a]| a.wrapping_neg()),
            "sad" => self.lanewise(parts, ty, [ty; 3], move |[a, b, c]| {
                c.wrapping_add(number(a).abs_diff(number(b)) as u64)
            }),
            "dp4a" => {
                let left = Type { bits: 8, ..ty };
                let right = Type { bits: 8, ..parts.ty()? };
                self.lanewise(parts, ty, [ty; 3], move |[a, b, c]| {
                    let product = |shift: u32| left.extend(a >> shift).wrapping_mul(right.extend(b >> shift));
                    [0, 8, 16, 24].map(product).into_iter().fold(c, u64::wrapping_add)
                })
            }
            _ => self.bitwise(parts, ty),
        }
    }

    fn packed_integer(&mut self, parts: &mut Parts<'m, 'a>, ty: Type) -> Result<(), Fault> {
        self.require(90, parts)?;
        let function: fn(i128, i128) -> i128 = match parts.name {
            "add" => |a, b| a + b,
            "min" => i128::min,
            "max" => i128::max,
            _ => return Err(parts.unsupported()),
        };
        let half = ty.element();
        let element = move |[a, b]: [u64; 2]| function(half.integer(a), half.integer(b)) as u64 & half.mask();
        self.lanewise(parts, ty, [ty; 2], move |operands| each_element(ty, operands, element))
    }

    fn multiply(&mut self, parts: &mut Parts<'m, 'a>, ty: Type) -> Result<(), Fault> {
        let half = parts.one_of(&["lo", "hi", "wide"]).ok_or_else(|| parts.unsupported())?;
        let result = if half == "wide" {
            Type {
                bits: (ty.bits * 2).min(64),
                ..ty
            }
        } else {
            ty
        };
        let to = self.destination(parts.operand()?, result)?;
        let [a, b] = self.sources(parts, [ty; 2])?;
        let c = if parts.name == "mad" {
            self.source(parts.operand()?, result)?
        } else {
            self.constant(0)
        };
        if half == "hi" {
            self.compute(to, [a, b, c], move |[a, b, c]| high_product(ty, a, b).wrapping_add(c));
        } else {
            self.compute(to, [a, b, c], move |[a, b, c]| {
                ty.extend(a).wrapping_mul(ty.extend(b)).wrapping_add(c)
            });
        }
        Ok(())
    }

    /// The extended-precision forms, which read or write the carry flag.
    fn with_carry(&mut self, parts: &mut Parts<'m, 'a>, ty: Type, sets_carry: bool) -> Result<(), Fault> {
        let name = parts.name.trim_end_matches('c');
        let high = parts.one_of(&["lo", "hi"]) == Some("hi");
        let to = self.destination(parts.operand()?, ty)?;
        let [mut a, mut b] = self.sources(parts, [ty; 2])?;
        if name == "mad" {
            let product = self.temporary(ty);
            let addend = self.source(parts.operand()?, ty)?;
            self.compute(product, [a, b], move |[a, b]| {
                if high {
                    high_product(ty, a, b)
                } else {
                    a.wrapping_mul(b)
                }
            });
            (a, b) = (product, addend);
        } else if !matches!(name, "add" | "sub") {
            return Err(parts.unsupported());
        }
        let from = [
            a,
            b,
            if name == parts.name {
                self.constant(0)
            } else {
                self.carry
            },
        ];
        let sign = if name == "sub" { -1 } else { 1 };
        let total = move |[a, b, carry]: [u64; 3]| i128::from(a) + sign * (i128::from(b) + i128::from(carry));
        let result = self.temporary(ty);
        self.compute(result, from, move |values| total(values) as u64);
        if sets_carry {
            self.compute(self.carry, from, move |values| (total(values) >> ty.bits) as u64);
        }
        self.emit(Operation::Move { to, from: result });
        Ok(())
    }

    fn bitwise(&mut self, parts: &mut Parts<'m, 'a>, ty: Type) -> Result<(), Fault> {
        match parts.name {
            "and" => self.lanewise(parts, ty, [ty; 2], |[a, b]| a & b),
            "or" => self.lanewise(parts, ty, [ty; 2], |[a, b]| a | b),
            "xor" => self.lanewise(parts, ty, [ty; 2], |[a, b]| a ^ b),
            "not" => self.lanewise(parts, ty, [ty], |[a]| !a),
            "cnot" => self.lanewise(parts, ty, [ty], |[a]| u64::from(a == 0)),
            "shl" => self.lanewise(parts, ty, [ty, B32], |[a, by]| a.unbounded_shl(by as u32)),
            "shr" if ty.is_signed() => self.lanewise(parts, ty, [ty, B32], move |[a, by]| {
                (ty.extend(a) as i64 >> by.min(63)) as u64
            }),
            "shr" => self.lanewise(parts, ty, [ty, B32], |[a, by]| a.unbounded_shr(by as u32)),
            "shf" => {
                let left = parts.one_of(&["l", "r"]) == Some("l");
                let clamp = parts.one_of(&["clamp", "wrap"]) == Some("clamp");
                self.lanewise(parts, ty, [B32; 3], move |[low, high, by]| {
                    let by = if clamp { by.min(32) } else { by & 31 };
                    (high << 32 | low) >> if left { 32 - by } else { by }
                })
            }
            "popc" => self.lanewise(parts, B32, [ty], |[a]| a.count_ones().into()),
            "clz" => self.lanewise(parts, B32, [ty], move |[a]| (a.leading_zeros() + ty.bits - 64).into()),
            "brev" => self.lanewise(parts, ty, [ty], move |[a]| a.reverse_bits() >> (64 - ty.bits)),
            "bfind" => {
                let as_shift = parts.flag("shiftamt");
                self.lanewise(parts, B32, [ty], move |[a]| {
                    let value = ty.integer(a);
                    let top = value.max(!value).checked_ilog2();
                    top.map_or(u32::MAX, |top| if as_shift { ty.bits - 1 - top } else { top })
                        .into()
                })
            }
            "bfe" => self.lanewise(parts, ty, [ty, B32, B32], move |[a, at, length]| {
                extract_field(ty, a, at, length)
            }),
            "bfi" => self.lanewise(parts, ty, [ty, ty, B32, B32], |[a, b, at, length]| {
                insert_field(a, b, at, length)
            }),
            "prmt" => self.lanewise(parts, ty, [B32; 3], |[a, b, selectors]| permute_bytes(a, b, selectors)),
            "lop3" => self.lanewise(parts, ty, [B32; 4], |[a, b, c, table]| look_up_bits(table, [a, b, c])),
            _ => Err(parts.unsupported()),
        }
    }

    /// A copy, or the packing or unpacking of a vector.
    pub(super) fn mov(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let ty = parts.ty()?;
        let destination = parts.operand()?;
        let source = parts.operand()?;
        let part = |count: usize| Type::scalar(Kind::Bits, ty.bits / count as u32);
        match (
            super::operands::elements(destination).len(),
            super::operands::elements(source).len(),
        ) {
            (1, 1) => {
                let operation = Operation::Move {
                    to: self.destination(destination, ty)?,
                    from: self.source(source, ty)?,
                };
                self.emit(operation);
            }
            (1, count @ (2 | 4)) if ty.bits >= 16 => {
                let to = self.destination(destination, ty)?;
                let bits = part(count).bits;
                let mut from = self.source_vector(source, count, part(count))?;
                from.resize(4, self.constant(0));
                self.compute(to, [from[0], from[1], from[2], from[3]], move |[a, b, c, d]| {
                    a | (b | (c | d << bits) << bits) << bits
                });
            }
            (count @ (2 | 4), 1) if ty.bits >= 16 => {
                let from = self.source(source, ty)?;
                for (index, to) in self
                    .destination_vector(destination, count, part(count))?
                    .into_iter()
                    .enumerate()
                {
                    let shift = index as u32 * part(count).bits;
                    self.compute(to, [from], move |[whole]| whole >> shift);
                }
            }
            _ => return Err(parts.unsupported()),
        }
        Ok(())
    }
}
