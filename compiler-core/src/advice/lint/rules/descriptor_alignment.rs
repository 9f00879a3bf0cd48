//! Descriptors whose base, strides or offsets are known to break TMA's rules of alignment.

use crate::{
    Diagnostic, RemarkKind, Span,
    indices::expr::{Atom, Term},
    ir::{Op, OpKind, TMA_ALIGNMENT, Tiled, Value},
    lint::kernel::Kernel,
    python::HostArgument,
    target::Feature,
};

/// A number of bytes that a position takes in some program, on some trip.
struct Misalignment {
    bytes: i64,
    /// The parameter whose value in the file's launch makes it so.
    parameter: Option<usize>,
}

pub(super) fn check(kernel: &Kernel) -> Vec<Diagnostic> {
    let of_op = |op: &&Op| match op.kind {
        OpKind::Tiled(Tiled::MakeDescriptor { .. }) => check_tensor(kernel, op),
        _ => {
            let innermost = op.innermost_coordinate()?;
            let found = misalignment(kernel, innermost, op.global_address()?)?;
            let what = format!("this block can start {} bytes into its rows", found.bytes);
            Some(report(kernel, op.span, what, &found))
        }
    };
    kernel.ops.iter().filter_map(of_op).collect()
}

fn check_tensor(kernel: &Kernel, op: &Op) -> Option<Diagnostic> {
    let made = op.make_descriptor();
    let descriptor = op.results[0];
    let (_, outer) = made.strides.split_last()?;
    if let Some(found) = outer
        .iter()
        .find_map(|&stride| misalignment(kernel, stride, descriptor))
    {
        let what = format!("this descriptor has a stride of {} bytes", found.bytes);
        return Some(report(kernel, op.span, what, &found));
    }
    let found = misalignment(kernel, made.base, descriptor)?;
    let what = format!("this descriptor's base can be {} bytes into its buffer", found.bytes);
    Some(report(kernel, op.span, what, &found))
}

/// Tries the first program on its first trip, and then each step from there.
fn misalignment(kernel: &Kernel, position: Value, descriptor: Value) -> Option<Misalignment> {
    let element_bytes = i64::from(kernel.function.ty(descriptor).elem.scalar().bytes());
    let position = kernel.trace().symbols[position].position()?;
    let (fixed, stepping): (Vec<Term>, Vec<Term>) = position.terms().partition(|term| term.is_fixed());
    let try_sum = |terms: &[Term]| {
        let elements = terms
            .iter()
            .try_fold(0i64, |sum, &term| sum.checked_add(value_of(kernel, term)?))?;
        let bytes = elements.checked_mul(element_bytes)?;
        (bytes % TMA_ALIGNMENT != 0).then(|| Misalignment {
            bytes,
            parameter: terms.iter().find_map(|term| term.parameters().next()),
        })
    };
    let with_step = |&step: &Term| try_sum(&[&fixed[..], &[step]].concat());
    try_sum(&fixed).or_else(|| stepping.iter().find_map(with_step))
}

/// With each program id and each count of trips at 1.
fn value_of(kernel: &Kernel, term: Term) -> Option<i64> {
    term.atoms
        .iter()
        .try_fold(term.coefficient, |product, atom| match *atom {
            Atom::ProgramId(_) | Atom::Trip { .. } => Some(product),
            Atom::Parameter(position) => match kernel.passed(position)? {
                (HostArgument::Integer(value), _) => product.checked_mul(*value),
                _ => None,
            },
            _ => None,
        })
}

fn report(kernel: &Kernel, span: Span, what: String, found: &Misalignment) -> Diagnostic {
    let message = format!(
        "{what}, and TMA needs a multiple of {TMA_ALIGNMENT}, so Triton's code for sm_90 and later is wrong for it"
    );
    let new = if kernel.target.has(Feature::Tma) {
        Diagnostic::warning
    } else {
        Diagnostic::remark
    };
    let mut diagnostic = new("descriptor-alignment", RemarkKind::Analysis, span, message).field("bytes", found.bytes);
    if let Some(position) = found.parameter
        && let Some((HostArgument::Integer(value), line)) = kernel.passed(position)
    {
        let name = kernel.name(kernel.parameter(position), "an argument");
        diagnostic = diagnostic.note(format!("the launch on line {line} passes {value} for {name}"));
    }
    diagnostic.note("pad the tensor's rows, or use pointers and a mask")
}
