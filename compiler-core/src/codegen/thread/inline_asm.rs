//! The constraints and the operand numbers of inline assembly, in LLVM's notation.

use super::Width;
use crate::ir::InlineAsm;

/// The letter of each operand's constraint, outputs first. A digit stands for the output that an input shares.
pub(crate) fn constraints(asm: &InlineAsm) -> Vec<&str> {
    let each = asm
        .constraints
        .split(',')
        .map(|constraint| constraint.trim().trim_start_matches(['=', '&']));
    each.filter(|constraint| !constraint.is_empty() && !constraint.starts_with('~'))
        .collect()
}

/// Replaces `$0` and `${0}` by what `operand` gives for that number.
pub(crate) fn substitute(text: &str, mut operand: impl FnMut(usize) -> Option<String>) -> Result<String, String> {
    let mut out = String::new();
    let mut rest = text;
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
pub(crate) fn check(asm: &InlineAsm, outputs: &[Width], inputs: &[Width]) -> Result<(), String> {
    let letters = constraints(asm);
    let count = outputs.len() + inputs.len();
    if letters.len() != count {
        return Err(format!(
            "the types need {} output and {} input registers, but there are {} constraints",
            outputs.len(),
            inputs.len(),
            letters.len()
        ));
    }
    for (at, (letter, width)) in letters.into_iter().zip(outputs.iter().chain(inputs)).enumerate() {
        let is_tied = at >= outputs.len()
            && letter
                .parse()
                .is_ok_and(|output: usize| outputs.get(output) == Some(width));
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
