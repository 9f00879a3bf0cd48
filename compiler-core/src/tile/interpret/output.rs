//! `tt.print` and `tt.assert`, worded as Triton's are.

use super::{Data, Machine, Ran, fault};
use crate::{
    ir::*,
    layout::{axis_mask, compress},
};

/// Output past this is dropped, as a GPU's full buffer drops it.
const MAX_OUTPUT_BYTES: usize = 1 << 20;

fn coordinates(shape: &[u32], index: usize) -> String {
    let coordinate = |axis| {
        format!(
            "{:1$}",
            compress(index as u32, axis_mask(shape, axis)),
            (shape[axis] - 1).to_string().len()
        )
    };
    format!("({})", (0..shape.len()).map(coordinate).collect::<Vec<_>>().join(", "))
}

fn number(elem: Elem, bits: u64, hex: bool, signed: bool) -> String {
    match elem {
        Elem::Scalar(scalar) if hex => format!("0x{bits:00$x}", scalar.bits().div_ceil(4) as usize),
        Elem::Scalar(scalar) if scalar.is_float() => format!("{:.6}", scalar.decode(bits)).to_lowercase(),
        Elem::Scalar(scalar) if signed && scalar != Scalar::I1 => scalar.signed(bits).to_string(),
        Elem::Scalar(_) => bits.to_string(),
        _ => format!("{bits:#x}"),
    }
}

fn assert(function: &Function, op: &Op, message: &str, condition: &[u64]) -> Ran<()> {
    let Some(index) = condition.iter().position(|&holds| holds == 0) else {
        return Ok(());
    };
    let shape = &function.ty(op.operands[0]).shape;
    let place = if shape.is_empty() {
        String::new()
    } else {
        format!(" at {}", coordinates(shape, index))
    };
    fault("assertion-failed", op, format!("assertion failed{place}: {message}"))
}

impl Machine<'_> {
    pub(super) fn assert(&mut self, function: &Function, op: &Op, message: &str, condition: &[u64]) -> Ran<()> {
        let only_warns = self.checks.as_ref().is_some_and(|checks| checks.assertions_warn);
        match assert(function, op, message, condition) {
            Err(failure) if only_warns => {
                self.warn_in_program(failure.note("Triton tests it only under its `debug` option"));
                Ok(())
            }
            outcome => outcome,
        }
    }

    pub(super) fn print(&mut self, function: &Function, op: &Op, print: &Print, operands: &[Data]) {
        let ([x, y, z], prefix) = (self.program, &print.prefix);
        let elements = operands
            .iter()
            .enumerate()
            .flat_map(|(at, data)| data.iter().enumerate().map(move |(index, &bits)| (at, index, bits)));
        let lines = elements.map(|(at, index, bits)| {
            let ty = function.ty(op.operands[at]);
            let which = if operands.len() > 1 {
                format!("(operand {at}) ")
            } else {
                String::new()
            };
            format!(
                " idx {}{prefix}{which}{}",
                coordinates(&ty.shape, index),
                number(ty.elem, bits, print.hex, print.signed[at])
            )
        });
        let output = &mut self.report.output;
        for line in lines.chain(operands.is_empty().then(|| prefix.clone())) {
            if output.len() >= MAX_OUTPUT_BYTES {
                break;
            }
            output.push_str(&format!("pid ({x}, {y}, {z}){line}\n"));
            if output.len() >= MAX_OUTPUT_BYTES {
                output.push_str("(further output is dropped)\n");
            }
        }
    }
}
