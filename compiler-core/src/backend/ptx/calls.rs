//! Calls into the driver's `printf` and `assert`, and inline assembly.

use std::rc::Rc;

use super::{Emitter, Vector, put, registers::Operand};
use crate::{
    ir::InlineAsm,
    thread::{Inst, Val, Width},
};

/// What the module must declare for its calls.
#[derive(Default)]
pub(super) struct Calls {
    strings: Vec<Rc<str>>,
    prints: bool,
    fails: bool,
}

impl Calls {
    pub(super) fn declarations(&self) -> Vec<String> {
        const PRINTF: &str = ".extern .func (.param .b32 status) vprintf(.param .b64 format, .param .b64 values);";
        const ASSERT: &str = ".extern .func __assertfail(.param .b64 message, .param .b64 file, .param .b32 line, .param .b64 function, .param .b64 char_size);";
        let functions = [(self.prints, PRINTF), (self.fails, ASSERT)]
            .into_iter()
            .filter(|(used, _)| *used)
            .map(|(_, text)| text.into());
        let string = |(index, text): (usize, &Rc<str>)| {
            format!(".global .align 1 .b8 $text{index}[{}] = {};", text.len() + 1, Vector(text.bytes().chain([0])))
        };
        functions.chain(self.strings.iter().enumerate().map(string)).collect()
    }
}

/// The letter of each operand's constraint, outputs first. A digit stands for the output that an input shares.
fn constraints(asm: &InlineAsm) -> Vec<&str> {
    let each = asm.constraints.split(',').map(|constraint| constraint.trim().trim_start_matches(['=', '&']));
    each.filter(|constraint| !constraint.is_empty() && !constraint.starts_with('~')).collect()
}

/// Replaces `$0` and `${0}` by what `operand` gives for that number.
fn substitute(text: &str, mut operand: impl FnMut(usize) -> Option<String>) -> Result<String, String> {
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('$') {
        out += before;
        if let Some(after) = after.strip_prefix('$') {
            (out, rest) = (out + "$", after);
            continue;
        }
        let (number, after) = match after.strip_prefix('{').and_then(|braced| braced.split_once('}')) {
            Some((inside, after)) => (inside.split(':').next().unwrap_or(inside), after),
            None => after.split_at(after.find(|c: char| !c.is_ascii_digit()).unwrap_or(after.len())),
        };
        out += &number
            .parse()
            .ok()
            .and_then(&mut operand)
            .ok_or_else(|| format!("the assembly names `${number}`, which is not one of its operands"))?;
        rest = after;
    }
    Ok(out + rest)
}

/// Checks the constraints against the registers that the op's types call for.
pub(crate) fn check_inline_asm(asm: &InlineAsm, outputs: &[Width], inputs: &[Width]) -> Result<(), String> {
    let (letters, count) = (constraints(asm), outputs.len() + inputs.len());
    if letters.len() != count {
        return Err(format!(
            "the types need {} output and {} input registers, but there are {} constraints",
            outputs.len(),
            inputs.len(),
            letters.len()
        ));
    }
    for (at, (letter, width)) in letters.into_iter().zip(outputs.iter().chain(inputs)).enumerate() {
        let is_tied =
            at >= outputs.len() && letter.parse().is_ok_and(|output: usize| outputs.get(output) == Some(width));
        if !is_tied
            && !matches!(
                (letter, width),
                ("b", Width::Bool) | ("c" | "h" | "r" | "f", Width::B32) | ("l" | "d", Width::B64)
            )
        {
            return Err(format!(
                "the constraint `{letter}` does not suit operand {at}, which has {} bits",
                width.bits()
            ));
        }
    }
    substitute(&asm.text, |number| (number < count).then(String::new)).map(drop)
}

impl Emitter<'_> {
    /// The generic address of a string.
    fn string(&mut self, text: &Rc<str>) -> Operand {
        let strings = &mut self.calls.strings;
        let index = strings.iter().position(|known| known == text).unwrap_or_else(|| {
            strings.push(text.clone());
            strings.len() - 1
        });
        let address = self.registers.fresh(Width::B64);
        put!(self, "cvta.global.u64 {address}, $text{index}");
        address
    }

    /// Runs `body` in a scope of its own, in the threads where `predicate` holds.
    fn scope_where(&mut self, predicate: Val, body: impl FnOnce(&mut Self)) {
        let (predicate, end) = (self.in_register(predicate), self.label());
        put!(self, "@!{predicate} bra $L{end}");
        self.body.push(self.span, format_args!("\t{{"));
        body(self);
        self.body.push(self.span, format_args!("\t}}"));
        self.place(end);
    }

    fn call(&mut self, callee: &str, args: &[Operand]) {
        for (at, arg) in args.iter().enumerate() {
            put!(self, ".param .b{} $arg{at}", arg.width().bits());
            put!(self, "st.param.b{} [$arg{at}], {arg}", arg.width().bits());
        }
        put!(self, "call {callee}, ({})", (0..args.len()).map(|at| format!("$arg{at}")).collect::<Vec<_>>().join(", "));
    }

    pub(super) fn fail(&mut self, message: &Rc<str>, condition: Val) {
        self.calls.fails = true;
        self.scope_where(condition, |emitter| {
            let (message, kernel) = (emitter.string(message), emitter.string(&emitter.program.name[..].into()));
            emitter.call(
                "__assertfail",
                &[message, kernel, Operand::Constant(Width::B32, 0), kernel, Operand::Constant(Width::B64, 1)],
            );
        });
    }

    pub(super) fn print(&mut self, format: &Rc<str>, args: &[Val]) {
        self.calls.prints = true;
        self.scope_where(args[0], |emitter| {
            put!(emitter, ".local .align 8 .b8 $values[{}]", 8 * args.len());
            let mut offset = 0u32;
            for value in emitter.all_in_registers(&args[1..]) {
                let bits = value.width().bits();
                offset = offset.next_multiple_of(bits / 8);
                put!(emitter, "st.local.b{bits} [$values+{offset}], {value}");
                offset += bits / 8;
            }
            let (format, values) = (emitter.string(format), emitter.registers.fresh(Width::B64));
            put!(emitter, "cvta.local.u64 {values}, $values");
            put!(emitter, ".param .b32 $status");
            emitter.call("($status), vprintf", &[format, values]);
        });
    }

    pub(super) fn inline_asm(&mut self, asm: &InlineAsm, inst: &Inst) {
        let (letters, results) = (constraints(asm), self.registers.define_all(&inst.results));
        let is_half = |letter: &str| matches!(letter, "h" | "c");
        let mut operands: Vec<Operand> = results
            .iter()
            .zip(&letters)
            .map(|(&result, letter)| if is_half(letter) { self.registers.half() } else { result })
            .collect();
        for (&arg, letter) in inst.args.iter().zip(&letters[results.len()..]) {
            let shared = letter.parse().ok().map(|output: usize| operands[output]);
            let wants_half = is_half(letter) || matches!(shared, Some(Operand::Half(_)));
            let input = if wants_half { self.halves(arg)[0] } else { self.in_register(arg) };
            if let Some(output) = shared {
                put!(self, "mov.{} {output}, {input}", if wants_half { "b16" } else { super::type_of(input.width()) });
            }
            operands.push(shared.unwrap_or(input));
        }
        let text = substitute(&asm.text, |number| Some(operands.get(number)?.to_string()))
            .expect("lowering checked the operands");
        text.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .for_each(|line| self.body.push(self.span, format_args!("\t{line}")));
        for (result, output) in results.iter().zip(&operands).filter(|(result, output)| result != output) {
            put!(self, "cvt.u32.u16 {result}, {output}");
        }
    }
}
