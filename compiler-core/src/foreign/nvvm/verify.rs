//! Accepts an `nvvm.mma.sync` exactly when the target has the instruction.

use super::{
    Mma, Part, Register,
    forms::{Element, FORMS, Form},
};
use crate::{
    Change, Diagnostic, Edit, RemarkKind, Span, Target, Vendor,
    syntax::{Parsed, fail},
};

const SIDES: [&str; 2] = ["A", "B"];

fn shape_name([m, n, k]: [u32; 3]) -> String {
    format!("m{m}n{n}k{k}")
}

fn alternatives(names: impl Iterator<Item = impl Into<String>>) -> String {
    names.map(Into::into).collect::<Vec<String>>().join(" or ")
}

/// The PTX instruction, or the first thing that rules it out.
pub(super) fn mnemonic(mma: &Mma, target: Target) -> Parsed<String> {
    if target.vendor() != Vendor::Nvidia {
        return fail(
            "mma-target",
            mma.span,
            format!("nvvm.mma.sync is NVIDIA's, and the target is {target}"),
        );
    }
    let [a, b] = [multiplicand(mma, 0)?, multiplicand(mma, 1)?];
    let form = form(mma, a, b)?;
    let shape = mma.shape.0;
    let name = shape_name(mma.shape.0);
    let Some(&(_, oldest)) = form.shapes.iter().find(|(listed, _)| *listed == shape) else {
        let shapes = alternatives(form.shapes.iter().map(|&(shape, _)| shape_name(shape)));
        return fail(
            "mma-shape",
            mma.shape.1,
            format!("{} has no shape {name}; it has {shapes}", a.name()),
        );
    };
    // Volta's form, in which each quarter of a warp computes a product of its own.
    let by_quarters = a == Element::F16 && shape == [8, 8, 4];
    let [c, d] = accumulators(mma, form, by_quarters)?;
    check_fragments(mma, [a, b, c, d], by_quarters)?;
    if !by_quarters {
        check_layouts(mma, a)?;
    }
    let (saturation, bit_op) = modifiers(mma, a)?;
    let oldest = if a == Element::B1 && bit_op == ".and.popc" {
        oldest.max(Target::Sm80)
    } else {
        oldest
    };
    if target < oldest {
        let message = format!(
            "{name} on {}{bit_op} needs {oldest} or later, and the target is {target}",
            a.name()
        );
        return Err(Box::new(
            Diagnostic::error("mma-target", mma.span, message).field("oldest", oldest),
        ));
    }
    let [left, right] = mma.layouts.map(|(by_column, _)| if by_column { "col" } else { "row" });
    let types = [d, a, b, c].map(Element::name).join(".");
    Ok(format!(
        "mma.sync.aligned.{name}.{left}.{right}{saturation}.{types}{bit_op}"
    ))
}

/// ptxas lets a `b1Op` pass on 4-bit integers, though PTX gives it no meaning there.
pub(super) fn doubt(mma: &Mma) -> Option<Diagnostic> {
    let ((_, span), (element, _)) = mma
        .bit_op
        .zip(mma.multiplicands[0])
        .filter(|(_, (element, _))| element.bits() == 4)?;
    let message = format!(
        "PTX defines b1Op only for b1; ptxas accepts it on {}, with no documented meaning",
        element.name()
    );
    Some(Diagnostic::warning("mma-types", RemarkKind::Analysis, span, message))
}

/// From its attribute, or else from the type of its registers.
fn multiplicand(mma: &Mma, side: usize) -> Parsed<Element> {
    Ok(match (mma.multiplicands[side], mma.operands[side][0].ty) {
        (Some((element, _)), _) => element,
        (None, Register::F16Pair) => Element::F16,
        (None, Register::BF16Pair) => Element::BF16,
        (None, Register::F32) => Element::Tf32,
        (None, Register::F64) => Element::F64,
        (None, Register::I32) => {
            let message = format!(
                "an i32 may hold many element types, so multiplicand{}PtxType must say which",
                SIDES[side]
            );
            return fail("mma-types", mma.span, message);
        }
    })
}

fn form(mma: &Mma, a: Element, b: Element) -> Parsed<&'static Form> {
    let place = |side: usize| mma.multiplicands[side].map_or(mma.span, |(_, span)| span);
    let Some(form) = FORMS.iter().find(|form| form.multiplicands.contains(&a)) else {
        return fail(
            "mma-types",
            place(0),
            format!("{} is an accumulator's type, and A cannot have it", a.name()),
        );
    };
    if !form.multiplicands.contains(&b) {
        let allowed = alternatives(form.multiplicands.iter().map(|element| element.name()));
        return fail(
            "mma-types",
            place(1),
            format!("with A of {}, B must be {allowed}, not {}", a.name(), b.name()),
        );
    }
    Ok(form)
}

/// The types of C and of the result.
fn accumulators(mma: &Mma, form: &Form, by_quarters: bool) -> Parsed<[Element; 2]> {
    let read = |what: &str, Part { ty, .. }: Part| {
        let found = form
            .accumulators
            .iter()
            .find(|element| element.registers().contains(&ty));
        found.copied().map(Ok).unwrap_or_else(|| {
            let allowed = alternatives(form.accumulators.iter().map(|element| element.registers()[0].name()));
            let multiplicand = form.multiplicands[0].name();
            fail(
                "mma-types",
                mma.span,
                format!(
                    "{what} is {}, and a product of {multiplicand} accumulates in {allowed}",
                    ty.name()
                ),
            )
        })
    };
    let [c, d] = [read("C", mma.operands[2][0])?, read("the result", mma.results[0])?];
    if c != d && !(by_quarters && d == Element::F32) {
        let message = format!(
            "C is {} and the result {}; only m8n8k4 may differ, and only from f16 to f32",
            c.name(),
            d.name()
        );
        return fail("mma-types", mma.span, message);
    }
    Ok([c, d])
}

fn check_fragments(mma: &Mma, elements: [Element; 4], by_quarters: bool) -> Parsed<()> {
    let ([m, n, k], [a, b, c]) = (mma.shape.0, &mma.operands);
    let fragments = [
        ("A", a, m * k),
        ("B", b, k * n),
        ("C", c, m * n),
        ("the result", &mma.results, m * n),
    ];
    for ((what, parts, size), element) in fragments.into_iter().zip(elements) {
        let lanes = if by_quarters { 8 } else { 32 };
        let count = size * element.bits() / element.bits().max(32) / lanes;
        let types = element.registers();
        if let Some(part) = parts.iter().find(|part| !types.contains(&part.ty)) {
            let message = format!(
                "{what} holds {}, so its values must be {}, not {}",
                element.name(),
                types[0].name(),
                part.ty.name()
            );
            return fail("mma-types", mma.span, message);
        }
        if parts.len() != count as usize {
            let shape = shape_name(mma.shape.0);
            let given = parts.len();
            let message = format!(
                "{what} of {shape} takes {count} x {} in each lane, and has {given}",
                types[0].name()
            );
            return Err(Box::new(
                Diagnostic::error("mma-fragments", mma.span, message).field("required", count),
            ));
        }
    }
    Ok(())
}

fn check_layouts(mma: &Mma, a: Element) -> Parsed<()> {
    let wrong = mma
        .layouts
        .iter()
        .zip([("A", "row"), ("B", "col")])
        .filter(|((by_column, _), (_, wanted))| *by_column != (*wanted == "col"));
    let wrong: Vec<(Span, &str, &str)> = wrong.map(|(&(_, span), (side, wanted))| (span, side, wanted)).collect();
    if wrong.is_empty() {
        return Ok(());
    }
    let message = format!(
        "{} on {} needs layoutA = row and layoutB = col; only m8n8k4 on f16 has a choice",
        shape_name(mma.shape.0),
        a.name()
    );
    let mut error = Diagnostic::error("mma-layout", mma.span, message);
    for &(span, side, wanted) in &wrong {
        error = error.label(span, format!("layout{side} must be {wanted}"));
    }
    let edits = wrong
        .iter()
        .map(|&(span, _, wanted)| Edit {
            span,
            text: format!("#nvvm.mma_layout<{wanted}>"),
        })
        .collect();
    let error =
        error.note("the fragments must then be loaded in that order, as ldmatrix does with .trans for 16-bit elements");
    Err(Box::new(
        error.fix("Use layoutA = row and layoutB = col", Change::Edits(edits)),
    ))
}

/// What the mnemonic has before its types, and after them.
fn modifiers(mma: &Mma, a: Element) -> Parsed<(&'static str, String)> {
    let is_integer = matches!(a, Element::S8 | Element::U8 | Element::S4 | Element::U4);
    match (mma.saturates, mma.bit_op) {
        (Some(span), _) if !is_integer => fail(
            "mma-types",
            span,
            format!("only 8-bit and 4-bit integers can saturate, not {}", a.name()),
        ),
        (_, Some((_, span))) if a.bits() > 4 => fail("mma-types", span, format!("b1Op is for b1, not {}", a.name())),
        (_, None) if a == Element::B1 => fail("mma-types", mma.span, "b1 needs a b1Op, which is xor_popc or and_popc"),
        (saturates, bit_op) => Ok((
            saturates.map_or("", |_| ".satfinite"),
            bit_op.map_or_else(String::new, |(op, _)| format!(".{op}.popc")),
        )),
    }
}
