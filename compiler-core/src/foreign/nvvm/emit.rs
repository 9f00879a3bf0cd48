//! Writes each function as a kernel for one warp. Every lane gets the same arguments, and stores what it returns
//! through one more parameter, lane after lane.

use super::{Function, Part, Register};
use crate::{Listing, Parameter, Scalar, Target};

/// The oldest PTX that has every form and every target.
const PTX_VERSION: &str = "8.7";

/// Distinct names give distinct symbols, since `$` is itself escaped.
pub(super) fn symbol(name: &str) -> String {
    let escape = |(at, c): (usize, char)| match c {
        'a'..='z' | 'A'..='Z' => c.into(),
        '_' if name.len() > 1 => c.into(),
        '0'..='9' if at > 0 => c.into(),
        _ => format!("${:x}_", u32::from(c)),
    };
    name.char_indices().map(escape).collect()
}

fn scalar(ty: Register) -> Scalar {
    match ty {
        Register::F32 => Scalar::F32,
        Register::F64 => Scalar::F64,
        Register::I32 | Register::F16Pair | Register::BF16Pair => Scalar::I32,
    }
}

fn register(part: &Part) -> String {
    format!("%{}{}", if part.ty == Register::F64 { "rd" } else { "r" }, part.number)
}

pub(super) fn parameters(function: &Function) -> Vec<Parameter> {
    let new = |name: &str, span, ty, pointer| Parameter {
        name: name.into(),
        span,
        scalar: scalar(ty),
        pointer,
        divisibility: 1,
    };
    let given = function
        .parameters
        .iter()
        .map(|(name, span, part)| new(name, *span, part.ty, false));
    given
        .chain(
            function
                .returned
                .first()
                .map(|part| new("result", function.span, part.ty, true)),
        )
        .collect()
}

/// `mnemonics` has one for each `Mma`, in order.
pub(super) fn module(functions: &[Function], mut mnemonics: &[String], target: Target) -> Listing {
    let mut asm = Listing::default();
    for line in [
        &format!(".version {PTX_VERSION}"),
        &format!(".target {target}"),
        ".address_size 64",
    ] {
        asm.push(None, format_args!("{line}"));
    }
    for function in functions {
        let own;
        (own, mnemonics) = mnemonics.split_at(function.mmas.len());
        kernel(&mut asm, function, own);
    }
    asm
}

fn kernel(asm: &mut Listing, function: &Function, mnemonics: &[String]) {
    let name = symbol(&function.name);
    let parameters = parameters(function);
    let span = Some(function.span);
    let bits = |part: &Part| scalar(part.ty).bits();
    asm.push(None, format_args!(""));
    asm.push(span, format_args!(".visible .entry {name}("));
    for (index, parameter) in parameters.iter().enumerate() {
        let bits = if parameter.pointer { 64 } else { parameter.scalar.bits() };
        let comma = if index + 1 < parameters.len() { "," } else { "" };
        asm.push(
            Some(parameter.span),
            format_args!("    .param .b{bits} {name}_param_{index}{comma}"),
        );
    }
    let count = function.parts.max(1);
    for line in [
        ")",
        "{",
        &format!("    .reg .b32 %r<{count}>, %lane;"),
        &format!("    .reg .b64 %rd<{count}>, %out;"),
    ] {
        asm.push(None, format_args!("{line}"));
    }
    for (index, (_, span, part)) in function.parameters.iter().enumerate() {
        asm.push(
            Some(*span),
            format_args!(
                "    ld.param.b{} {}, [{name}_param_{index}];",
                bits(part),
                register(part)
            ),
        );
    }
    for (part, value) in &function.constants {
        asm.push(
            span,
            format_args!("    mov.b{} {}, {value:#x};", bits(part), register(part)),
        );
    }
    for (mma, mnemonic) in function.mmas.iter().zip(mnemonics) {
        let list = |parts: &Vec<Part>| format!("{{{}}}", parts.iter().map(register).collect::<Vec<_>>().join(", "));
        let lists: Vec<String> = [&mma.results].into_iter().chain(&mma.operands).map(list).collect();
        asm.push(Some(mma.span), format_args!("    {mnemonic} {};", lists.join(", ")));
    }
    if let Some(size) = function.returned.iter().map(|part| bits(part) as usize / 8).max() {
        asm.push(
            span,
            format_args!("    ld.param.b64 %out, [{name}_param_{}];", function.parameters.len()),
        );
        asm.push(span, format_args!("    mov.u32 %lane, %tid.x;"));
        asm.push(
            span,
            format_args!(
                "    mad.wide.u32 %out, %lane, {}, %out;",
                size * function.returned.len()
            ),
        );
        for (index, part) in function.returned.iter().enumerate() {
            asm.push(
                span,
                format_args!(
                    "    st.global.b{} [%out+{}], {};",
                    bits(part),
                    size * index,
                    register(part)
                ),
            );
        }
    }
    asm.push(span, format_args!("    ret;"));
    asm.push(None, format_args!("}}"));
}
