//! `tt.assert` and `tt.print`.

use std::rc::Rc;

use super::{Lowerer, math};
use crate::{
    Diagnostic, RemarkKind, Scalar, Vendor,
    ir::{Cast, Elem, Elementwise, Op, Print, Rounding, Value},
    layout::{axis_mask, stride},
    thread::{self, Int, Nvidia, Pure, Val, Width},
};

impl Lowerer<'_> {
    pub(super) fn assert(&mut self, op: &Op, message: &Rc<str>) {
        let always = self.b.boolean(true);
        let holds = self
            .get(op.condition())
            .iter()
            .fold(always, |all, &element| self.b.int(Int::And, all, element));
        let violated = self.b.not(holds);
        let fails = self.b.int(Int::And, violated, self.operands_are_real.unwrap_or(always));
        if self.b.as_constant(fails) != Some(0) {
            self.b.effect(thread::Op::Fail(message.clone()), &[fails], &[]);
        }
    }

    pub(super) fn print(&mut self, op: &Op, print: &Print) {
        if self.settings.target.vendor() == Vendor::Amd {
            let message =
                "this print is left out: on AMD it needs the runtime's host-call service, which Tilescope does not use";
            let warning = Diagnostic::warning("print-dropped", RemarkKind::Missed, op.span, message);
            return self.diagnostics.push(warning.note("the interpreter prints it"));
        }
        let program: Vec<Val> = (0..3)
            .map(|axis| self.b.pure(Pure::ProgramId(axis), &[], Width::B32))
            .collect();
        let prefix = print.prefix.replace('%', "%%");
        if op.operands.is_empty() {
            let is_first = self.thread_has(u32::MAX, 0);
            self.printf(&format!("pid (%u, %u, %u){prefix}\n").into(), is_first, &program);
        }
        for (at, &operand) in op.operands.iter().enumerate() {
            let shape = &self.function.ty(operand).shape;
            let layout = self.layout(operand);
            let (specifier, elements) = self.promote(operand, print.hex, print.signed.get(at).copied().unwrap_or(true));
            let which = if op.operands.len() > 1 {
                format!("(operand {at}) ")
            } else {
                String::new()
            };
            let format = format!(
                "pid (%u, %u, %u) idx ({}){prefix}{which}{specifier}\n",
                vec!["%u"; shape.len()].join(", ")
            )
            .into();
            let is_owner = self.thread_has(layout.copy_mask(), 0);
            for (index, element) in self.indices(&layout).into_iter().zip(elements) {
                let coordinate = |axis| {
                    let bits = self.b.int_by(Int::And, index, axis_mask(shape, axis).into());
                    self.b.int_by(Int::ShrU, bits, stride(shape, axis).ilog2().into())
                };
                let values: Vec<Val> = program
                    .iter()
                    .copied()
                    .chain((0..shape.len()).map(coordinate))
                    .chain([element])
                    .collect();
                self.printf(&format, is_owner, &values);
            }
        }
    }

    fn printf(&mut self, format: &Rc<str>, predicate: Val, values: &[Val]) {
        self.b.effect(
            thread::Op::Nvidia(Nvidia::Print(format.clone())),
            &[&[predicate], values].concat(),
            &[],
        );
    }

    /// The elements of `value` as `printf` takes them, and the specifier that prints them.
    fn promote(&mut self, value: Value, hex: bool, signed: bool) -> (String, Vec<Val>) {
        let scalar = self.scalar(value);
        let elements = self.get(value);
        let long = if scalar.bits() == 64 { "ll" } else { "" };
        let (specifier, cast) = match scalar {
            _ if hex || matches!(self.function.ty(value).elem, Elem::Pointer(_)) => (
                format!("0x%0{}{long}x", scalar.bytes() * 2),
                (scalar == Scalar::I1).then_some((Cast::ExtU, Scalar::I32)),
            ),
            _ if scalar.is_float() => (
                "%f".into(),
                (scalar != Scalar::F64).then_some((Cast::Float(Rounding::NearestEven), Scalar::F64)),
            ),
            _ if signed && scalar != Scalar::I1 => (
                format!("%{long}d"),
                (scalar.bits() < 32).then_some((Cast::ExtS, Scalar::I32)),
            ),
            _ => (
                format!("%{long}u"),
                (scalar.bits() < 32).then_some((Cast::ExtU, Scalar::I32)),
            ),
        };
        let promote = |(cast, to)| math::elementwise(&mut self.b, Elementwise::Cast(cast), &[(scalar, &elements)], to);
        (specifier, cast.map_or_else(|| elements.to_vec(), promote))
    }
}
