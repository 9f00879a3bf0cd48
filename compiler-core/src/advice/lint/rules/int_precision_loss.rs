//! Integers that pass through a float too narrow to hold them, on their way to an integer again.

use cranelift_entity::SecondaryMap;

use crate::{
    Diagnostic, RemarkKind,
    diagnostic::remedy::{IntegerSum, Remedy},
    ir::{Cast, Elementwise, FloatOp, MathFn, Op, OpKind, Scalar, Value},
    lint::kernel::{Kernel, rearranges, unarranged},
};

/// How a float carries an integer.
#[derive(Clone, Copy)]
struct Carried<'a> {
    entry: &'a Op,
    /// The most that the integer's magnitude may be.
    most: f64,
    /// What it has been multiplied by. A factor that is not known counts as one.
    gain: f64,
    /// The least precise format on the way.
    format: Scalar,
}

fn precision(format: Scalar) -> u32 {
    format.float_format().map_or(0, |format| format.mantissa_bits + 1)
}

pub(super) fn check(kernel: &Kernel) -> Vec<Diagnostic> {
    let mut carried = SecondaryMap::<Value, Option<Carried>>::new();
    let mut found = Vec::new();
    for &op in &kernel.ops {
        let Some(&first) = op.operands.first() else { continue };
        // Some values reach a loop's or a branch's results only after the op itself has gone by.
        for &operand in &op.operands {
            let mut pending = carried[operand]
                .map_or(&[][..], |_| kernel.uses.destinations(operand))
                .to_vec();
            while let Some(next) = pending.pop() {
                if carried[next].is_none() {
                    carried[next] = carried[operand];
                    pending.extend(kernel.uses.destinations(next));
                }
            }
        }
        match op.kind {
            OpKind::Elementwise(Elementwise::Cast(cast @ (Cast::SignedToFloat | Cast::UnsignedToFloat))) => {
                let bits = kernel.scalar(first).bits() - u32::from(cast == Cast::SignedToFloat);
                let most = kernel.ranges.get(first).most.min(libm::exp2(bits.into()));
                carried[op.results[0]] = Some(Carried {
                    entry: op,
                    most,
                    gain: 1.0,
                    format: kernel.scalar(op.results[0]),
                });
            }
            OpKind::Elementwise(Elementwise::Cast(Cast::FloatToSigned | Cast::FloatToUnsigned)) => {
                found.extend(carried[first].and_then(|integer| report(kernel, integer, op)));
            }
            _ if op.regions.is_empty() && op.results.len() == 1 => {
                let passed =
                    (0..op.operands.len()).filter_map(|index| pass(kernel, op, index, carried[op.operands[index]]?));
                carried[op.results[0]] = passed.max_by(|a, b| (a.most * a.gain).total_cmp(&(b.most * b.gain)));
            }
            _ => {}
        }
    }
    found
}

/// What becomes of the integer in operand `index`. After a function such as `log` it is no longer an integer's value.
fn pass<'a>(kernel: &Kernel, op: &Op, index: usize, integer: Carried<'a>) -> Option<Carried<'a>> {
    use {FloatOp::*, MathFn::*};
    let OpKind::Elementwise(kind) = op.kind else {
        return rearranges(op).then_some(integer);
    };
    let other = || kernel.number(op.operands[1 - index]).map_or(1.0, f64::abs);
    let factor = match kind {
        Elementwise::Float(Mul | Fma) if index < 2 => other(),
        Elementwise::Float(Div | PreciseDiv) if index == 0 => other().recip(),
        Elementwise::Float(Div | PreciseDiv) => return None,
        Elementwise::Float(_) | Elementwise::Select | Elementwise::Cast(Cast::Float(_)) => 1.0,
        Elementwise::Math(Floor | Ceil | Trunc | Round | RoundEven) => 1.0,
        _ => return None,
    };
    let result = Some(kernel.scalar(op.results[0])).filter(|result| result.is_float())?;
    let format = std::cmp::min_by_key(integer.format, result, |&format| precision(format));
    Some(Carried {
        gain: integer.gain * factor,
        format,
        ..integer
    })
}

fn report(
    kernel: &Kernel,
    Carried {
        entry,
        most,
        gain,
        format,
    }: Carried,
    exit: &Op,
) -> Option<Diagnostic> {
    let bits = precision(format);
    let source = entry.input();
    let result = kernel.scalar(exit.results[0]);
    let exact = libm::exp2(bits.into());
    // Scaled far enough down, or bound for a narrow integer, the lost digits would have been dropped anyway.
    if format == Scalar::F64 || most <= exact || most * gain <= exact / 256.0 || result.bits() <= bits {
        return None;
    }
    let name = kernel.name(unarranged(kernel.function, source), "this integer");
    let message =
        format!("{name} passes through {format} and back, and {format} is exact only up to 2^{bits} = {exact}");
    let mut warning = match guessed_buffer(kernel, entry) {
        Some(buffer) => Diagnostic::remark("int-precision-loss", RemarkKind::Analysis, entry.span, message)
            .note(format!("this is only a remark, since the type of {buffer} is a guess")),
        None => Diagnostic::warning("int-precision-loss", RemarkKind::Analysis, entry.span, message),
    };
    warning = warning.label(exit.span, format!("it becomes an {result} again here"));
    let example = most
        .min(2e9)
        .min(format.decode(format.float_format()?.largest()))
        .floor();
    let spacing = libm::ldexp(1.0, libm::ilogb(example) + 1 - bits as i32);
    warning = warning.note(format!(
        "at {example} the spacing of {format} is {spacing}, so the result can be off by {}",
        spacing / 2.0
    ));
    warning = warning.field("format", format).field("exact_up_to", exact);
    let Some(sum) = integer_sum(kernel, entry, exit, &name) else {
        return Some(warning.note("keep the large part in integers, or compute in f64"));
    };
    let advice = format!("add {name} after the conversion back; the rest is then rounded toward zero by itself");
    Some(warning.note(advice).remedy(Remedy::AddAsInteger(sum)))
}

/// The parameter whose guessed type may be the only reason for the conversion `entry`: what is loaded through it is what
/// is converted, or is the float that the integer is then added to or chosen against.
fn guessed_buffer(kernel: &Kernel, entry: &Op) -> Option<String> {
    let loads = kernel.ops.iter().filter(|op| matches!(op.kind, OpKind::Load(_)));
    let mut guessed = loads.filter_map(|load| {
        let root = kernel.root_of(load).filter(|&root| kernel.has_guessed_type(root))?;
        Some((load.results[0], root))
    });
    // Data that is cast, or goes through a function such as `exp`, is a float whatever its buffer holds.
    let keeps_type = |op: &Op, _| {
        rearranges(op)
            || matches!(
                op.kind,
                OpKind::Reduce { .. } | OpKind::Elementwise(Elementwise::Float(_) | Elementwise::Select)
            )
    };
    let converted = kernel.uses.spread(kernel.function, [(entry.results[0], 1)], keeps_type);
    let (_, root) = guessed.find(|&(loaded, _)| {
        let data = kernel.uses.spread(kernel.function, [(loaded, 1)], keeps_type);
        let mut values = kernel.function.values.keys();
        data[entry.input()] != 0 || values.any(|value| data[value] & converted[value] != 0)
    })?;
    Some(kernel.name(kernel.parameter(root), "a buffer"))
}

/// The sum that `exit` converts, if it is of what `entry` converted and something else.
fn integer_sum(kernel: &Kernel, entry: &Op, exit: &Op, name: &str) -> Option<IntegerSum> {
    let sum = kernel.function.defining_op(exit.input())?;
    if sum.kind != OpKind::Elementwise(Elementwise::Float(FloatOp::Add)) {
        return None;
    }
    let converted = entry.results[0];
    let mut addends = sum.operands.iter();
    let position = addends.position(|&addend| unarranged(kernel.function, addend) == converted)?;
    Some(IntegerSum {
        name: name.into(),
        to_float: entry.span,
        sum: sum.span,
        to_integer: exit.span,
        rest: 1 - position,
        is_rearranged: sum.operands[position] != converted,
        integer_type: kernel.value_type(entry.input()),
        sum_type: kernel.value_type(exit.input()),
        result_type: kernel.value_type(exit.results[0]),
    })
}
