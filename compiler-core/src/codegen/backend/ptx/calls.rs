//! Calls into the driver's `printf` and `assert`, and inline assembly.

use std::rc::Rc;

use super::{Emitter, Vector, put, registers::Operand};
use crate::{
    ir::InlineAsm,
    thread::{
        Inst, Val, Width,
        inline_asm::{constraints, substitute},
    },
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
            format!(
                ".global .align 1 .b8 $text{index}[{}] = {};",
                text.len() + 1,
                Vector(text.bytes().chain([0]))
            )
        };
        functions.chain(self.strings.iter().enumerate().map(string)).collect()
    }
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
        let predicate = self.in_register(predicate);
        let end = self.label();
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
        put!(
            self,
            "call {callee}, ({})",
            (0..args.len())
                .map(|at| format!("$arg{at}"))
                .collect::<Vec<_>>()
                .join(", ")
        );
    }

    pub(super) fn fail(&mut self, message: &Rc<str>, condition: Val) {
        self.calls.fails = true;
        self.scope_where(condition, |emitter| {
            let message = emitter.string(message);
            let kernel = emitter.string(&emitter.program.name[..].into());
            emitter.call(
                "__assertfail",
                &[
                    message,
                    kernel,
                    Operand::Constant(Width::B32, 0),
                    kernel,
                    Operand::Constant(Width::B64, 1),
                ],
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
            let format = emitter.string(format);
            let values = emitter.registers.fresh(Width::B64);
            put!(emitter, "cvta.local.u64 {values}, $values");
            put!(emitter, ".param .b32 $status");
            emitter.call("($status), vprintf", &[format, values]);
        });
    }

    pub(super) fn inline_asm(&mut self, asm: &InlineAsm, inst: &Inst) {
        let letters = constraints(asm);
        let results = self.registers.define_all(&inst.results);
        let is_half = |letter: &str| matches!(letter, "h" | "c");
        let mut operands: Vec<Operand> = results
            .iter()
            .zip(&letters)
            .map(|(&result, letter)| if is_half(letter) { self.registers.half() } else { result })
            .collect();
        for (&arg, letter) in inst.args.iter().zip(&letters[results.len()..]) {
            let shared = letter.parse().ok().map(|output: usize| operands[output]);
            let wants_half = is_half(letter) || matches!(shared, Some(Operand::Half(_)));
            let input = if wants_half {
                self.halves(arg)[0]
            } else {
                self.in_register(arg)
            };
            if let Some(output) = shared {
                put!(
                    self,
                    "mov.{} {output}, {input}",
                    if wants_half {
                        "b16"
                    } else {
                        super::type_of(input.width())
                    }
                );
            }
            operands.push(shared.unwrap_or(input));
        }
        let text = substitute(&asm.text, |number| Some(operands.get(number)?.to_string()))
            .expect("lowering checked the operands");
        text.lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .for_each(|line| self.body.push(self.span, format_args!("\t{line}")));
        for (result, output) in results
            .iter()
            .zip(&operands)
            .filter(|(result, output)| result != output)
        {
            put!(self, "cvt.u32.u16 {result}, {output}");
        }
    }
}
