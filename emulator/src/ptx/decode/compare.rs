//! Comparisons and selections.

use std::cmp::Ordering;

use super::Decoder;
use super::float::{Arithmetic, each_element, exact};
use super::operands::Parts;
use crate::Fault;
use crate::ptx::kernel::{Operation, Register};
use crate::ptx::types::Type;

// A comparison is the set of outcomes for which it holds.
const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

fn outcomes(name: &str) -> Option<u8> {
    Some(match name {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        "equ" | "neu" | "ltu" | "leu" | "gtu" | "geu" => outcomes(&name[..2])? | UNORDERED,
        _ => return None,
    })
}

#[inline]
fn holds(outcomes: u8, order: Option<Ordering>) -> u64 {
    u64::from(outcomes & order.map_or(UNORDERED, |order| 1 << (order as i8 + 1)) != 0)
}

impl<'m, 'a> Decoder<'m, 'a> {
    /// `setp` and `set`.
    pub(super) fn compare(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let outcomes = parts.take(outcomes).ok_or_else(|| parts.unsupported())?;
        let logic = parts.one_of(&["and", "or", "xor"]);
        let result = if parts.name == "set" {
            parts.ty()?
        } else {
            Type::PREDICATE
        };
        let ty = parts.ty()?;
        let arithmetic = Arithmetic {
            flush: parts.flag("ftz"),
            ..Arithmetic::plain(ty)
        };
        let (to, second) = self.destination_pair(parts.operand()?, result)?;
        let from = self.sources(parts, [ty; 2])?;
        if logic.is_none() && second.is_none() && result == Type::PREDICATE {
            self.test(to, from, ty, arithmetic, outcomes);
            return Ok(());
        }

        let tested = self.temporary(ty);
        let other = self.temporary(Type::PREDICATE);
        self.test(tested, from, ty, arithmetic, outcomes);
        // The third source may be one of the destinations.
        let from = if logic.is_some() {
            self.source(parts.operand()?, Type::PREDICATE)?
        } else {
            self.constant(0)
        };
        self.emit(Operation::Move { to: other, from });
        let combine: fn(u64, u64) -> u64 = match logic {
            Some("and") => |a, b| a & b,
            Some("xor") => |a, b| a ^ b,
            _ => |a, b| a | b,
        };
        let half = arithmetic.ty.bits;
        if let Some(second) = second {
            self.compute(second, [tested, other], move |[a, b]| {
                combine(if ty.packed { a >> half } else { a ^ 1 }, b)
            });
        }
        let element = if ty.packed && result != Type::PREDICATE {
            Type { packed: true, ..result }
        } else {
            result
        };
        let truth = if result.is_float() {
            Arithmetic::plain(element).write(exact(1.0))
        } else {
            element.element().mask()
        };
        self.compute(to, [tested, other], move |[a, b]| {
            each_element(element, [a], |[a]| combine(a, b) * truth)
        });
        Ok(())
    }

    /// Sets the lowest bit of each element of `to` to the comparison's result.
    fn test(&mut self, to: Register, from: [Register; 2], ty: Type, arithmetic: Arithmetic, outcomes: u8) {
        if ty.is_float() {
            let order = move |[a, b]: [u64; 2]| arithmetic.read(a).partial_cmp(&arithmetic.read(b));
            self.compute(to, from, move |operands| {
                each_element(ty, operands, |pair| holds(outcomes, order(pair)))
            });
        } else {
            let bias = u64::from(ty.is_signed()) << (ty.bits - 1);
            self.compute(to, from, move |[a, b]| {
                holds(outcomes, Some((a ^ bias).cmp(&(b ^ bias))))
            });
        }
    }

    /// `selp` and `slct`.
    pub(super) fn select(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let ty = parts.ty()?;
        if parts.name == "selp" {
            return self.lanewise(
                parts,
                ty,
                [ty, ty, Type::PREDICATE],
                |[a, b, first]| if first != 0 { a } else { b },
            );
        }
        let selector = parts.ty()?;
        self.lanewise(parts, ty, [ty, ty, selector], move |[a, b, c]| {
            if selector.number(c) >= 0.0 { a } else { b }
        })
    }

    /// `testp`
    pub(super) fn classify(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let ty = parts.ty()?;
        let smallest_normal = if ty == Type::F64 {
            f64::MIN_POSITIVE
        } else {
            f32::MIN_POSITIVE.into()
        };
        let test: fn(f64, bool) -> bool = match parts.take(Some) {
            Some("finite") => |value, _| value.is_finite(),
            Some("infinite") => |value, _| value.is_infinite(),
            Some("number") => |value, _| !value.is_nan(),
            Some("notanumber") => |value, _| value.is_nan(),
            // PTX counts zero as normal.
            Some("normal") => |value, subnormal| value.is_finite() && !subnormal,
            Some("subnormal") => |_, subnormal| subnormal,
            _ => return Err(parts.unsupported()),
        };
        self.lanewise(parts, Type::PREDICATE, [ty], move |[a]| {
            let value = ty.number(a);
            test(value, value != 0.0 && value.abs() < smallest_normal).into()
        })
    }
}
