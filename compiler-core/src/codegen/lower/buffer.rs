//! The addresses of accesses that the source gives to AMD's buffer instructions.

use super::{Lowerer, Registers};
use crate::{
    Scalar, Vendor,
    ir::{MemoryHints, Op, OpKind, Value},
    thread::{Int, Pure, Val, Width},
};

impl Lowerer<'_> {
    /// The addresses of a memory op, and the hints for its accesses. Those keep `by_buffer` only if the addresses have the
    /// form that it promises the back end.
    pub(super) fn addresses(&mut self, op: &Op, hints: MemoryHints) -> (Registers, MemoryHints) {
        let pointers = op.memory().pointers;
        let is_wanted = hints.by_buffer && self.settings.target.vendor() == Vendor::Amd;
        let in_buffer = is_wanted.then(|| self.buffer_addresses(pointers)).flatten();
        let by_buffer = in_buffer.is_some();
        (
            in_buffer.unwrap_or_else(|| self.get(pointers)),
            MemoryHints { by_buffer, ..hints },
        )
    }

    /// `base + offsets`, with the offsets in bytes as the instruction takes them: 32 bits, and unsigned.
    fn buffer_addresses(&mut self, pointers: Value) -> Option<Registers> {
        let function = self.function;
        let sum = function
            .defining_op(pointers)
            .filter(|op| op.kind == OpKind::AddPtr)?
            .add_ptr();
        let splat = function
            .defining_op(sum.pointers)
            .filter(|op| op.kind == OpKind::Splat)?;
        let base = self.get(splat.input())[0];
        let offsets = self.get(sum.offsets);
        // A constant offset would be folded into the base, and leave the two apart no longer.
        let is_constant = |&offset: &Val| self.b.as_constant(offset).is_some();
        if self.scalar(sum.offsets) != Scalar::I32 || offsets.iter().any(is_constant) {
            return None;
        }
        let element_bytes = function.ty(pointers).elem.scalar().bytes();
        let one = self.b.word(1);
        let address = |&offset: &Val| {
            let bytes = self.b.int_by(Int::Mul, offset, element_bytes.into());
            self.b
                .pure(Pure::MadWide { signed: false }, &[bytes, one, base], Width::B64)
        };
        Some(offsets.iter().map(address).collect())
    }
}
