//! Machine instructions as text. This is a good share of the back end's time, so it avoids `format!` where it can.

use std::fmt::Write;

use super::{
    chip::{Chip, Family},
    machine::{File, Form, Function, INLINE_FLOATS, Inst, Operand, is_inline_integer, physical},
    opcodes::{Kind, S_WAITCNT, VERBATIM},
};
use crate::{
    api::Listing,
    diagnostic::Span,
    thread::{MatrixLine, OperandRegisters},
};

/// Gives the matrix lines, if `inspect` asks for them.
pub(super) fn print(
    listing: &mut Listing,
    function: &Function,
    chip: &Chip,
    code: &[Inst],
    inspect: bool,
) -> Vec<MatrixLine> {
    let mut matrix_lines = Vec::new();
    listing.text.reserve(40 * code.len());
    for inst in code {
        let span = Some(inst.span).filter(|&span| span != Span::default());
        print_inst(&mut listing.text, function, chip, inst);
        listing.text.push('\n');
        listing.spans.push(span);
        if inspect && inst.kind() == Kind::Matrix {
            matrix_lines.push(MatrixLine {
                line: listing.spans.len() as u32,
                span,
                operands: [0, 1, 2].map(|at| vector_registers(inst.operands[at])),
            });
        }
        if inst.kind() == Kind::Barrier && chip.family == Family::Rdna4 {
            listing.push(span, format_args!("\ts_barrier_wait -1"));
        }
    }
    matrix_lines
}

fn vector_registers(operand: Operand) -> OperandRegisters {
    let Operand::Physical { first, .. } = operand else {
        return OperandRegisters::None;
    };
    let (file, start) = match physical::file(first) {
        File::Vector => ('v', physical::VECTOR),
        File::Accumulator => ('a', physical::ACCUMULATOR),
        _ => return OperandRegisters::None,
    };
    OperandRegisters::Consecutive {
        file,
        first: (first - start).into(),
    }
}

fn number(text: &mut String, value: i32) {
    if value < 0 {
        text.push('-');
    }
    let value = value.unsigned_abs();
    if value >= 10 {
        number(text, (value / 10) as i32);
    }
    text.push(char::from(b'0' + (value % 10) as u8));
}

fn print_inst(text: &mut String, function: &Function, chip: &Chip, inst: &Inst) {
    let kind = inst.kind();
    if kind == Kind::Label {
        text.push_str(".L");
        number(text, inst.immediate);
        return text.push(':');
    }
    text.push('\t');
    text.push_str(inst.op.name(chip.family));
    let mut operands = inst.operands;
    match kind {
        Kind::Jump | Kind::Branch => {
            text.push_str(" .L");
            return number(text, inst.immediate);
        }
        Kind::Control if inst.op == VERBATIM => return text.push_str(inst.suffix),
        Kind::Control if inst.op == S_WAITCNT => {
            for (counter, count) in [" vmcnt(", " lgkmcnt("].into_iter().zip(operands) {
                if let Operand::Constant(count) = count {
                    text.push_str(counter);
                    number(text, count as i32);
                    text.push(')');
                }
            }
            return;
        }
        Kind::Matrix => {
            text.push_str(&function.matrix_forms[inst.immediate as usize].mnemonic);
            // The accumulator is written before the scales.
            operands[3..].rotate_right(1);
        }
        _ if inst.form == Form::Packed => return print_packed_operands(text, inst),
        // The data is written first.
        Kind::Store(_) | Kind::Atomic(_) if inst.form == Form::Buffer && inst.result_count == 0 => operands.swap(0, 1),
        _ if inst.form == Form::Dpp => text.push_str("_dpp"),
        _ if inst.form == Form::ReadsVcc => operands[4] = Operand::None,
        _ => {}
    }

    let mut separator = " ";
    for (at, operand) in operands
        .into_iter()
        .enumerate()
        .filter(|&(_, operand)| operand != Operand::None)
    {
        text.push_str(std::mem::replace(&mut separator, ", "));
        if (inst.negated | inst.absolute) >> at & 1 == 0 {
            print_operand(text, operand);
            continue;
        }
        if operand == Operand::ZERO {
            // The assembler would read `-0` as the integer 0.
            text.push_str(if inst.negated >> at & 1 == 1 { "neg(0)" } else { "0" });
            continue;
        }
        let bar = if inst.absolute >> at & 1 == 1 { "|" } else { "" };
        text.extend([if inst.negated >> at & 1 == 1 { "-" } else { "" }, bar]);
        print_operand(text, operand);
        text.push_str(bar);
    }

    if inst.form == Form::Buffer {
        text.push_str(" offen");
    }
    if kind == Kind::Matrix {
        text.push_str(&function.matrix_forms[inst.immediate as usize].modifiers);
    } else if inst.immediate != 0 {
        text.push_str(" offset:");
        number(text, inst.immediate);
    }
    if !inst.suffix.is_empty() {
        text.extend([" ", inst.suffix]);
    }
    if inst.form == Form::Dpp {
        text.push_str(" row_mask:0xf bank_mask:0xf bound_ctrl:1");
    }
}

/// A source of one word is written as the aligned pair that it is in, and both halves of the result select it there.
///
/// So `v[4:5] * v7` is `v[4:5], v[6:7] op_sel:[0,1]`: `op_sel` picks each source's word for the low result, and
/// `op_sel_hi`, which is all ones unless it is written, for the high.
fn print_packed_operands(text: &mut String, inst: &Inst) {
    let sources = inst.sources().iter().take_while(|&&source| source != Operand::None);
    let count = sources.clone().count();
    let mut for_low = 0;
    let mut for_high = 0;
    text.push(' ');
    print_operand(text, inst.operands[0]);
    for (&source, at) in sources.zip(0..) {
        text.push_str(", ");
        match source {
            Operand::Physical { first, len: 1 } => {
                let is_odd = u8::from(first % 2 == 1);
                for_low |= is_odd << at;
                for_high |= is_odd << at;
                print_registers(text, first & !1, 2);
            }
            _ => {
                for_high |= u8::from(source.len() == 2) << at;
                print_operand(text, source);
            }
        }
    }
    let negated = inst.negated >> inst.result_count;
    let all = (1 << count) - 1;
    for (modifier, bits, default) in [
        (" op_sel:", for_low, 0),
        (" op_sel_hi:", for_high, all),
        (" neg_lo:", negated, 0),
        (" neg_hi:", negated, 0),
    ] {
        if bits != default {
            text.push_str(modifier);
            for at in 0..count {
                text.push(if at == 0 { '[' } else { ',' });
                number(text, (bits >> at & 1).into());
            }
            text.push(']');
        }
    }
}

fn print_operand(text: &mut String, operand: Operand) {
    let float = |matches: &dyn Fn(f32) -> bool| {
        INLINE_FLOATS
            .iter()
            .find(|(value, _)| matches(*value))
            .map(|named| named.1)
    };
    match operand {
        Operand::Physical { first, len } => print_registers(text, first, len),
        Operand::Constant(bits) if is_inline_integer((bits as i32).into()) => number(text, bits as i32),
        Operand::Constant(bits) => match float(&|value| value.to_bits() == bits) {
            Some(name) => text.push_str(name),
            None => write!(text, "{bits:#x}").expect("a string takes any text"),
        },
        Operand::Double(high) => text.extend(float(&|value| f64::from(value).to_bits() >> 32 == u64::from(high))),
        Operand::Off => text.push_str("off"),
        Operand::Null => text.push_str("null"),
        Operand::None | Operand::Words { .. } | Operand::List { .. } => unreachable!("registers have been allocated"),
    }
}

fn print_registers(text: &mut String, first: u16, len: u8) {
    let special = |name: &'static str, start: u16| {
        [
            name,
            if len == 2 {
                ""
            } else {
                ["_lo", "_hi"][usize::from(first - start)]
            },
        ]
    };
    let (prefix, start) = match (physical::file(first), first) {
        (File::Vector, _) => ("v", physical::VECTOR),
        (File::Accumulator, _) => ("a", physical::ACCUMULATOR),
        (_, physical::EXEC..) => return text.extend(special("exec", physical::EXEC)),
        (_, physical::M0) => return text.push_str("m0"),
        (_, physical::TTMP..) => ("ttmp", physical::TTMP),
        (_, physical::VCC..) => return text.extend(special("vcc", physical::VCC)),
        (_, physical::FLAT_SCRATCH..) => return text.extend(special("flat_scratch", physical::FLAT_SCRATCH)),
        _ => ("s", 0),
    };
    text.push_str(prefix);
    let index = i32::from(first - start);
    if len == 1 {
        return number(text, index);
    }
    text.push('[');
    number(text, index);
    text.push(':');
    number(text, index + i32::from(len) - 1);
    text.push(']');
}
