//! `tt.elementwise_inline_asm`, which passes through to PTX.

use std::rc::Rc;

use super::Lowerer;
use crate::{
    Diagnostic, Scalar, Vendor,
    ir::{InlineAsm, Op},
    thread::{self, Nvidia, Val, Width},
};

impl Lowerer<'_> {
    pub(super) fn inline_asm(&mut self, op: &Op, asm: &Rc<InlineAsm>) -> Result<(), Diagnostic> {
        if self.settings.target.vendor() != Vendor::Nvidia {
            let message = format!(
                "inline assembly is passed through as PTX, so it cannot be compiled for {}",
                self.settings.target
            );
            return Err(Diagnostic::error("unsupported", op.span, message));
        }
        let pack = asm.pack.max(1) as usize;
        self.reserve(pack)?;
        // Narrow elements share a register, up to 32 bits.
        let widths_of = |scalar: Scalar| match scalar.bits() {
            8 | 16 => vec![Width::B32; (pack * scalar.bytes() as usize).div_ceil(4)],
            _ => vec![Width::of(scalar); pack],
        };
        let outputs: Vec<Width> = op
            .results
            .iter()
            .flat_map(|&result| widths_of(self.scalar(result)))
            .collect();
        let inputs: Vec<Width> = op
            .operands
            .iter()
            .flat_map(|&operand| widths_of(self.scalar(operand)))
            .collect();
        thread::inline_asm::check(asm, &outputs, &inputs)
            .map_err(|message| Diagnostic::error("invalid-attribute", op.span, message))?;

        let count = self.register_count(op.results[0]);
        let mut results: Vec<Vec<Val>> = vec![Vec::new(); op.results.len()];
        for first in (0..count).step_by(pack) {
            let mut args = Vec::new();
            for &operand in &op.operands {
                let scalar = self.scalar(operand);
                let held = self.get(operand);
                let elements: Vec<Val> = (first..first + pack).map(|at| held[at % held.len()]).collect();
                args.extend(if scalar == Scalar::I1 {
                    elements[..].into()
                } else {
                    self.registers_for(&elements, scalar)
                });
            }
            let words = self
                .b
                .effect(thread::Op::Nvidia(Nvidia::InlineAsm(asm.clone())), &args, &outputs);
            let mut words = &words[..];
            for (elements, &result) in results.iter_mut().zip(&op.results) {
                let scalar = self.scalar(result);
                let (own, rest) = words.split_at(widths_of(scalar).len());
                elements.extend(
                    if scalar == Scalar::I1 {
                        own.to_vec()
                    } else {
                        self.elements_of(own, scalar)
                    }
                    .into_iter()
                    .take(pack),
                );
                words = rest;
            }
        }
        op.results
            .iter()
            .zip(results)
            .for_each(|(&result, elements)| self.set(result, &elements[..count]));
        Ok(())
    }
}
