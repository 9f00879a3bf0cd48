//! Signed division of indices that start below zero, which rounds otherwise than Python's `//` does.

use cranelift_entity::SecondaryMap;

use crate::{
    Diagnostic, Language, RemarkKind,
    diagnostic::remedy::Remedy,
    ir::{Cast, Elementwise, IntOp, Op, OpKind, Value},
    lint::kernel::{Kernel, rearranges},
};

/// A value in the first program and on a loop's first trip: `first + step * i`, for each `i` up to `last`.
#[derive(Clone, Copy)]
struct Progression {
    first: i64,
    step: i64,
    last: i64,
}

impl Progression {
    fn single(first: i64) -> Self {
        Self {
            first,
            step: 0,
            last: 0,
        }
    }

    fn least(self) -> Option<i64> {
        self.first.checked_add(self.step.checked_mul(self.last)?.min(0))
    }

    fn scaled(self, factor: i64) -> Option<Self> {
        Some(Self {
            first: self.first.checked_mul(factor)?,
            step: self.step.checked_mul(factor)?,
            ..self
        })
    }

    /// Nothing if both vary, since they may do so together or along different axes.
    fn combine(op: IntOp, a: Self, b: Self) -> Option<Self> {
        let b = if op == IntOp::Sub { b.scaled(-1)? } else { b };
        let (varying, single) = if a.step == 0 { (b, a) } else { (a, b) };
        match op {
            _ if single.step != 0 => None,
            IntOp::Add | IntOp::Sub => Some(Self {
                first: varying.first.checked_add(single.first)?,
                ..varying
            }),
            IntOp::Mul => varying.scaled(single.first),
            _ => None,
        }
    }
}

pub(super) fn check(kernel: &Kernel) -> Vec<Diagnostic> {
    let mut known = SecondaryMap::<Value, Option<Progression>>::new();
    let mut found = Vec::new();
    for &op in &kernel.ops {
        let operand = |index: usize| known[op.operands[index]];
        let progression = match op.kind {
            OpKind::Constant(bits) => Some(Progression::single(kernel.scalar(op.results[0]).signed(bits))),
            OpKind::ProgramId(_) => Some(Progression::single(0)),
            OpKind::MakeRange { start } => Some(Progression {
                first: start.into(),
                step: 1,
                last: (kernel.function.ty(op.results[0]).count() - 1).into(),
            }),
            OpKind::For(_) | OpKind::Elementwise(Elementwise::Cast(Cast::ExtS)) => operand(0),
            OpKind::Elementwise(Elementwise::Int(IntOp::DivS)) => {
                found.extend(operand(0).and_then(|dividend| report(kernel, op, dividend)));
                None
            }
            OpKind::Elementwise(Elementwise::Int(kind)) if op.operands.len() == 2 => operand(0)
                .zip(operand(1))
                .and_then(|(a, b)| Progression::combine(kind, a, b)),
            _ if rearranges(op) => operand(0),
            _ => None,
        };
        if progression.is_some() {
            let counter = op.regions.first().map(|&body| kernel.function[body].args[0]);
            known[counter.unwrap_or_else(|| op.results[0])] = progression;
        }
    }
    found
}

fn report(kernel: &Kernel, op: &Op, dividend: Progression) -> Option<Diagnostic> {
    let least = dividend.least().filter(|&least| least < 0 && dividend.step != 0)?;
    let divisor = kernel.number(op.binary().rhs).map(|number| number as i64);
    if divisor.is_some_and(|divisor| divisor <= 1 || (least % divisor == 0 && dividend.step % divisor == 0)) {
        return None;
    }
    // Triton's runs are as long as the power of two that divides both the start and the divisor.
    let misleads_triton = dividend.step == 1 && least % 2 == 0 && divisor.is_some_and(|divisor| divisor % 2 == 0);
    let operator = if kernel.language() == Language::Python {
        "a tensor's //"
    } else {
        "divsi"
    };
    let message =
        format!("this dividend starts at {least}, and {operator} rounds toward zero, where Python's // rounds down");
    let new = if misleads_triton {
        Diagnostic::warning
    } else {
        Diagnostic::remark
    };
    let mut diagnostic = new("negative-division", RemarkKind::Analysis, op.span, message).field("least", least);
    if let Some(divisor) = divisor {
        let example = if least % divisor == 0 {
            least + dividend.step.saturating_abs()
        } else {
            least
        };
        let ours = example / divisor;
        let pythons = example.div_euclid(divisor);
        diagnostic = diagnostic.note(format!(
            "{example} over {divisor} is {ours} here, and {pythons} in Python"
        ));
    }
    if misleads_triton {
        diagnostic = diagnostic.note(
            "Tilescope assumes no constancy for a dividend that may be negative; Triton 3.9 takes the quotients to come \
             in aligned runs of equal values, and can compute a wrong result",
        );
    }
    Some(diagnostic.remedy(Remedy::RoundDown))
}
