//! Loads, stores, atomics and asynchronous copies.

use super::Decoder;
use super::float::{Arithmetic, each_element, exact, extreme};
use super::operands::{Parts, vector};
use crate::Fault;
use crate::float::{Format, Inexact};
use crate::ptx::kernel::{Combine, Memory, Operation, Space};
use crate::ptx::malformed;
use crate::ptx::types::Type;

pub(super) fn space(parts: &mut Parts) -> Space {
    let named = parts.take(|word| match word {
        "global" | "const" => Some(Space::Global),
        "shared" | "shared::cta" | "shared::cluster" => Some(Space::Shared),
        "local" | "param" | "param::entry" | "param::func" => Some(Space::Local),
        _ => None,
    });
    named.unwrap_or(Space::Generic)
}

/// Whether a modifier speaks only of ordering or caching. One access at a time, with no cache, satisfies them all.
pub(super) fn is_hint(word: &str) -> bool {
    matches!(
        word,
        "weak" | "volatile" | "relaxed" | "acquire" | "release" | "acq_rel" | "sc"
    ) || matches!(word, "cta" | "cluster" | "gpu" | "gl" | "sys")
        || matches!(word, "ca" | "cg" | "cs" | "lu" | "cv" | "wb" | "wt" | "nc")
        || word.starts_with("L1::")
        || word.starts_with("L2::")
}

/// The operation of an atomic or of `redux`, as a function of the old value and the operand.
pub(super) fn combiner(parts: &mut Parts, ty: Type, flush: bool) -> Result<Combine, Fault> {
    let name = parts.one_of(&["add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"]);
    Ok(combine(name.ok_or_else(|| parts.unsupported())?, ty, flush))
}

/// As [`combiner`], for a minimum or maximum that may have `.abs` and `.NaN`.
pub(super) fn reducer(parts: &mut Parts, ty: Type) -> Result<Combine, Fault> {
    let combine = combiner(parts, ty, false)?;
    if ty != Type::F32 {
        return Ok(combine);
    }
    let kept_bits = if parts.flag("abs") { ty.mask() >> 1 } else { ty.mask() };
    let keeps_nan = parts.flag("NaN");
    Ok(Box::new(move |a, b| {
        if keeps_nan && (ty.number(a).is_nan() || ty.number(b).is_nan()) {
            Format::F32.nan().into()
        } else {
            combine(a & kept_bits, b & kept_bits)
        }
    }))
}

pub(super) fn combine(name: &str, ty: Type, flush: bool) -> Combine {
    let arithmetic = Arithmetic {
        flush,
        ..Arithmetic::plain(ty)
    };
    let float = |function: fn(f64, f64) -> Inexact| -> Combine {
        Box::new(move |a, b| {
            each_element(ty, [a, b], |[a, b]| {
                arithmetic.write(function(arithmetic.read(a), arithmetic.read(b)))
            })
        })
    };
    match name {
        "add" if ty.is_float() => float(Inexact::sum),
        "min" if ty.is_float() => float(|a, b| exact(extreme(a, b, false))),
        "max" if ty.is_float() => float(|a, b| exact(extreme(a, b, true))),
        "add" => Box::new(u64::wrapping_add),
        "min" => Box::new(move |a, b| ty.integer(a).min(ty.integer(b)) as u64),
        "max" => Box::new(move |a, b| ty.integer(a).max(ty.integer(b)) as u64),
        "and" => Box::new(|a, b| a & b),
        "or" => Box::new(|a, b| a | b),
        "xor" => Box::new(|a, b| a ^ b),
        "inc" => Box::new(|old, limit| if old >= limit { 0 } else { old + 1 }),
        "dec" => Box::new(|old, limit| if old == 0 || old > limit { limit } else { old - 1 }),
        _ => Box::new(|_, new| new),
    }
}

impl<'m, 'a> Decoder<'m, 'a> {
    /// The element type and the number of elements.
    fn access(&self, parts: &mut Parts) -> Result<(Type, usize), Fault> {
        let length = parts
            .take(|word| ["v2", "v4", "v8"].iter().position(|&name| name == word))
            .map_or(1, |log| 2 << log);
        let ty = parts.ty()?;
        match ty.bytes() * length {
            ..=16 => Ok((ty, length)),
            32 => self.require(100, parts).map(|()| (ty, length)),
            _ => Err(parts.unsupported()),
        }
    }

    /// Drops the hints, and the cache policy operand that one of them brings.
    pub(super) fn drop_hints(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        if parts.flag("L2::cache_hint") {
            self.source(parts.operand()?, Type::B64)?;
        }
        parts.ignore(is_hint);
        Ok(())
    }

    pub(super) fn load_or_store(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let (space, (ty, length), is_store) = (space(parts), self.access(parts)?, parts.name == "st");
        let first = parts.operand()?;
        let second = parts.operand()?;
        let (values, address) = if is_store { (second, first) } else { (first, second) };
        let address = self.address(address, space)?;
        let mut registers = Vec::with_capacity(length);
        for value in vector(values, length)? {
            let held = self.widened(value, ty);
            registers.push(if is_store {
                self.source(value, held)?
            } else {
                self.destination(value, held)?
            });
        }
        self.drop_hints(parts)?;
        self.emit(Operation::Memory(match is_store {
            true => Memory::Store {
                from: registers,
                address,
                ty,
            },
            false => Memory::Load {
                to: registers,
                address,
                ty,
                volatile: parts.opcode.contains(".volatile"),
            },
        }));
        Ok(())
    }

    pub(super) fn atomic(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let (space, (ty, length)) = (space(parts), self.access(parts)?);
        if length > 1 || parts.opcode.contains(".bf16") {
            self.require(90, parts)?;
        }
        parts.flag("noftz");
        let combine = combiner(parts, ty, ty == Type::F32 && space != Space::Shared)?;
        let to = if parts.name == "atom" {
            self.destination_vector(parts.operand()?, length, ty)?
        } else {
            Vec::new()
        };
        let address = self.address(parts.operand()?, space)?;
        let expected = if parts.opcode.contains(".cas") {
            Some(self.source(parts.operand()?, ty)?)
        } else {
            None
        };
        let from = self.source_vector(parts.operand()?, length, ty)?;
        self.drop_hints(parts)?;
        self.emit(Operation::Memory(Memory::Atomic {
            to,
            from,
            expected,
            address,
            ty,
            combine,
        }));
        Ok(())
    }

    /// `cp.async`, with its commit and waits.
    pub(super) fn copy(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        self.require(80, parts)?;
        parts.expect(&["async"])?;
        let operation = match parts.one_of(&["commit_group", "wait_group", "wait_all", "ca", "cg"]) {
            Some("commit_group") => Memory::CommitCopies,
            Some("wait_group") => Memory::WaitForCopies {
                groups_left: parts.immediate()?,
            },
            Some("wait_all") => {
                self.emit(Operation::Memory(Memory::CommitCopies));
                Memory::WaitForCopies { groups_left: 0 }
            }
            Some(level) if (space(parts), space(parts)) == (Space::Shared, Space::Global) => {
                self.start_copy(parts, level)?
            }
            _ => return Err(parts.unsupported()),
        };
        self.emit(Operation::Memory(operation));
        Ok(())
    }

    fn start_copy(&mut self, parts: &mut Parts<'m, 'a>, level: &str) -> Result<Memory, Fault> {
        let to = self.address(parts.operand()?, Space::Shared)?;
        let from = self.address(parts.operand()?, Space::Global)?;
        let size = parts.immediate()?;
        if !matches!((level, size), ("ca", 4 | 8) | (_, 16)) {
            return Err(malformed(format!("`cp.async.{level}` cannot copy {size} bytes")));
        }
        let mut source_size = self.constant(size);
        if parts.operands_left() > usize::from(parts.opcode.contains("cache_hint")) {
            let operand = parts.operand()?;
            if let Ok(register) = self.source(operand, Type::B32) {
                source_size = register;
            } else {
                let ignore_source = self.source(operand, Type::PREDICATE)?;
                source_size = self.temporary(Type::B32);
                self.compute(
                    source_size,
                    [ignore_source],
                    move |[ignore]| if ignore == 0 { size } else { 0 },
                );
            }
        }
        self.drop_hints(parts)?;
        Ok(Memory::Copy {
            to,
            from,
            size: size as usize,
            source_size,
        })
    }
}
