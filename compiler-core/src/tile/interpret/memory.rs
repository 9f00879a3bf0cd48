//! Global memory, and the ops that reach it through pointers.

use super::{Data, Machine, Ran, Values, evaluate};
use crate::{Argument, Diagnostic, RemarkKind, Severity, ir::*};

/// Buffers lie this many bits of address apart, so that no i32 offset leads from one into another.
const SPACING_BITS: u32 = 40;

pub(super) fn bits_of(argument: Argument) -> u64 {
    match argument {
        Argument::Bits(bits) => bits,
        Argument::Pointer { buffer, offset } => ((buffer as u64 + 1) << SPACING_BITS).wrapping_add(offset),
    }
}

/// Each size has an arm of its own, so that the copy is one instruction.
#[inline]
fn from_bytes(element: &[u8]) -> u64 {
    let mut word = [0; 8];
    match element.len() {
        1 => word[..1].copy_from_slice(element),
        2 => word[..2].copy_from_slice(element),
        4 => word[..4].copy_from_slice(element),
        _ => word.copy_from_slice(element),
    }
    u64::from_le_bytes(word)
}

#[inline]
fn write_bytes(element: &mut [u8], bits: u64) {
    let word = bits.to_le_bytes();
    match element.len() {
        1 => element.copy_from_slice(&word[..1]),
        2 => element.copy_from_slice(&word[..2]),
        4 => element.copy_from_slice(&word[..4]),
        _ => element.copy_from_slice(&word),
    }
}

pub(super) struct Memory<'m> {
    pub buffers: &'m mut [Vec<u8>],
    /// How many times an element has been given new bits.
    pub changes: u64,
}

impl Memory<'_> {
    /// The nearest buffer's number, and the offset from its start.
    #[inline]
    pub(super) fn locate(address: u64) -> (usize, i64) {
        let slot = address.wrapping_add(1 << (SPACING_BITS - 1)) >> SPACING_BITS;
        (
            (slot as usize).wrapping_sub(1),
            address.wrapping_sub(slot << SPACING_BITS) as i64,
        )
    }

    #[inline]
    fn element(&mut self, address: u64, size: usize) -> Option<&mut [u8]> {
        let (buffer, offset) = Self::locate(address);
        let start = usize::try_from(offset).ok().filter(|start| start & (size - 1) == 0)?;
        self.buffers.get_mut(buffer)?.get_mut(start..start.checked_add(size)?)
    }

    pub(super) fn read(&self, address: u64, size: usize) -> Option<u64> {
        let (buffer, offset) = Self::locate(address);
        let start = usize::try_from(offset).ok()?;
        Some(from_bytes(
            self.buffers.get(buffer)?.get(start..start.checked_add(size)?)?,
        ))
    }

    /// Whether an element lies in the 16-byte granule that holds a buffer's last byte. Real kernels fetch a scalar
    /// one step ahead of its use, and no GPU faults on that.
    fn is_slack(&self, address: u64, size: usize) -> bool {
        let (buffer, offset) = Self::locate(address);
        let end = self
            .buffers
            .get(buffer)
            .map_or(0, |buffer| buffer.len().next_multiple_of(16) as i64);
        address.is_multiple_of(size as u64) && (0..end).contains(&offset)
    }

    fn fault(&self, op: &Op, address: u64, size: usize, element: usize) -> Box<Diagnostic> {
        let (buffer, offset) = Self::locate(address);
        let what = if matches!(op.kind, OpKind::AtomicRmw(..) | OpKind::AtomicCas(_)) {
            "atomic"
        } else if op.kind.effects().contains(Effects::WRITES_GLOBAL) {
            "store"
        } else {
            "load"
        };
        let Some(length) = self.buffers.get(buffer).map(Vec::len) else {
            return Box::new(
                Diagnostic::error(
                    "out-of-bounds",
                    op.span,
                    format!("element {element} of this {what} has the address {address:#x}, which is in no buffer"),
                )
                .field("element", element),
            );
        };
        let error = if address.is_multiple_of(size as u64) {
            let index = offset / size as i64;
            let count = length / size;
            Diagnostic::error(
                "out-of-bounds",
                op.span,
                format!("element {element} of this {what} is at index {index} of a buffer of {count} elements"),
            )
        } else {
            Diagnostic::error(
                "misaligned-access",
                op.span,
                format!(
                    "element {element} of this {what} is at byte {offset}, which is not a multiple of its size, {size}"
                ),
            )
        };
        Box::new(
            error
                .field("buffer", buffer)
                .field("offset", offset)
                .field("element", element),
        )
    }
}

/// One access of many elements.
pub(super) struct Access<'d> {
    pub scalar: Scalar,
    pub pointers: &'d [u64],
    pub mask: Option<&'d [u64]>,
    /// The result where the mask is false, if not zero.
    pub other: Option<&'d [u64]>,
}

impl Access<'_> {
    /// The index and address of each element that the mask lets through.
    pub(super) fn active(&self) -> impl Iterator<Item = (usize, u64)> {
        self.pointers
            .iter()
            .copied()
            .enumerate()
            .filter(|&(at, _)| self.mask.is_none_or(|mask| mask[at] == 1))
    }
}

fn atomic(op: AtomicOp, ty: Scalar, old: u64, operand: u64) -> u64 {
    let op = match op {
        AtomicOp::Exchange => return operand,
        AtomicOp::FAdd => Elementwise::Float(FloatOp::Add),
        AtomicOp::Max if ty.is_float() => Elementwise::Float(FloatOp::MaxNum),
        AtomicOp::Min if ty.is_float() => Elementwise::Float(FloatOp::MinNum),
        AtomicOp::And => Elementwise::Int(IntOp::And),
        AtomicOp::Or => Elementwise::Int(IntOp::Or),
        AtomicOp::Xor => Elementwise::Int(IntOp::Xor),
        AtomicOp::Add => Elementwise::Int(IntOp::Add),
        AtomicOp::Max => Elementwise::Int(IntOp::MaxS),
        AtomicOp::Min => Elementwise::Int(IntOp::MinS),
        AtomicOp::UMax => Elementwise::Int(IntOp::MaxU),
        AtomicOp::UMin => Elementwise::Int(IntOp::MinU),
    };
    evaluate(op, &[ty, ty], ty, [old, operand, 0])
}

impl Machine<'_> {
    /// Gives each element's old bits. From those and its index, `update` may give new ones.
    pub(super) fn visit(
        &mut self,
        op: &Op,
        access: &Access,
        update: impl Fn(usize, u64) -> Option<u64>,
    ) -> Ran<Values> {
        let size = access.scalar.bytes() as usize;
        let mask = access.scalar.mask();
        let mut old = access
            .other
            .map_or_else(|| vec![0; access.pointers.len()], <[u64]>::to_vec);
        for (at, address) in access.active() {
            let Some(bytes) = self.memory.element(address, size) else {
                let fault = self.memory.fault(op, address, size, at);
                let is_load = matches!(op.kind, OpKind::Load(_) | OpKind::Shared(SharedOp::AsyncCopy { .. }));
                if !(is_load && old.len() == 1 && self.memory.is_slack(address, size)) {
                    return Err(fault);
                }
                old[at] = 0;
                self.warn(fault.note("it stays within the buffer's last 16 bytes, so it is read as zero here"));
                continue;
            };
            old[at] = from_bytes(bytes) & mask;
            if let Some(new) = update(at, old[at]) {
                write_bytes(bytes, new);
                self.memory.changes += u64::from(new != old[at]);
            }
            self.report.bytes += size as u64;
        }
        self.check_access(op, access, |at| update(at, old[at]).is_some_and(|new| new != old[at]));
        Ok(Values::from_iter([old.into()]))
    }

    /// Of elements that share an address, the last is kept. A GPU may keep any, so a warning says if they differ.
    pub(super) fn store(&mut self, op: &Op, access: &Access, values: &Data) -> Ran<Values> {
        let bits = &**values;
        let old = self.visit(op, access, |at, _| Some(bits[at]))?;
        self.check_written(op, access, values);
        if access.pointers.is_sorted_by(|a, b| a < b) {
            return Ok(old);
        }
        let size = access.scalar.bytes() as usize;
        let is_lost = |&(at, address): &(usize, u64)| {
            self.memory
                .element(address, size)
                .is_some_and(|kept| *kept != values[at].to_le_bytes()[..size])
        };
        if let Some((lost, address)) = access.active().find(is_lost) {
            let kept = access
                .active()
                .filter(|&(_, other)| other == address)
                .last()
                .map_or(lost, |(at, _)| at);
            let (buffer, offset) = Memory::locate(address);
            let message = format!(
                "elements {lost} and {kept} of this store write different values to index {}, and a GPU may keep either",
                offset / size as i64
            );
            self.warn(
                Diagnostic::error("conflicting-store", op.span, message)
                    .field("buffer", buffer)
                    .field("offset", offset),
            );
        }
        Ok(old)
    }

    /// Combines `values` with what is in memory.
    pub(super) fn accumulate(&mut self, op: &Op, access: &Access, combine: AtomicOp, values: &Data) -> Ran<Values> {
        let old = self.visit(op, access, |at, old| {
            Some(atomic(combine, access.scalar, old, values[at]))
        })?;
        self.check_written(op, access, values);
        Ok(old)
    }

    /// Reports `fault` and carries on. Each op gets one warning of each code.
    pub(super) fn warn(&mut self, fault: Diagnostic) {
        let is_same = |warning: &Diagnostic| warning.span == fault.span && warning.code == fault.code;
        if !self.report.warnings.iter().any(is_same) {
            let severity = Severity::Warning;
            let kind = Some(RemarkKind::Analysis);
            self.report.warnings.push(Diagnostic {
                severity,
                kind,
                ..fault
            });
        }
    }

    pub(super) fn access(&mut self, function: &Function, op: &Op, operands: &[Data]) -> Ran<Values> {
        let scalar = function.ty(op.memory().pointers).elem.scalar();
        let optional = |at: usize| operands.get(at).map(|data| &**data);
        let masked = Access {
            scalar,
            pointers: &operands[0],
            mask: optional(2),
            other: None,
        };
        if let OpKind::AtomicRmw(_, order) | OpKind::AtomicCas(order) = op.kind {
            self.order_atomic(order);
        }
        match op.kind {
            OpKind::Store(_) => self.store(op, &masked, &operands[1]),
            OpKind::AtomicRmw(kind, _) => self.accumulate(op, &masked, kind, &operands[1]),
            OpKind::AtomicCas(_) => self.visit(op, &Access { mask: None, ..masked }, |at, old| {
                (old == operands[1][at]).then(|| operands[2][at])
            }),
            _ => self.visit(
                op,
                &Access {
                    mask: optional(1),
                    other: optional(2),
                    ..masked
                },
                |_, _| None,
            ),
        }
    }
}
