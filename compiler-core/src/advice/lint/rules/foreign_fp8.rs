//! Conversions of fp8 formats that the target has no instruction for.

use crate::{
    Diagnostic, RemarkKind, Target, Vendor,
    ir::{Cast, Elementwise, Op, OpKind, Scalar},
    lint::kernel::Kernel,
};

pub(super) fn check(kernel: &Kernel) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let formats = Scalar::ALL
        .into_iter()
        .filter_map(|format| Some((format, format.fp8_twin()?)));
    for (format, twin) in formats.filter(|&(format, _)| !kernel.target.converts_fp8(format)) {
        let converts = |op: &&&Op| {
            matches!(op.kind, OpKind::Elementwise(Elementwise::Cast(Cast::Float(_))))
                && [op.input(), op.results[0]]
                    .iter()
                    .any(|&value| kernel.scalar(value) == format)
        };
        let Some(op) = kernel.ops.iter().find(converts) else {
            continue;
        };
        found.push(report(kernel.target, op, format, twin));
        if kernel.target.vendor() == Vendor::Nvidia && format != Scalar::F8E5M2 {
            let message = format!(
                "Triton 3.9 fails to compile a conversion of {format} for {}",
                kernel.target
            );
            found.push(
                Diagnostic::warning("triton-fault", RemarkKind::Analysis, op.span, message).field("triton", "error"),
            );
        }
    }
    found
}

fn report(target: Target, op: &Op, format: Scalar, twin: Scalar) -> Diagnostic {
    let has = Target::all().filter(|other| other.converts_fp8(format));
    let nearest = has
        .min_by_key(|other| other.vendor() != target.vendor())
        .expect("some target has each format");
    let message = format!("{format} is converted in software on {target}: the hardware conversion needs {nearest}");
    let mut remark = Diagnostic::remark("foreign-fp8", RemarkKind::Missed, op.span, message)
        .note("the result is the same, and takes more instructions")
        .field("format", format);
    if target.converts_fp8(twin) {
        let difference = format!("{}, and {}", twin.describe_range(), format.describe_range());
        remark = remark
            .note(format!(
                "{target} converts {twin}, but the data must be encoded again for it, not relabelled: {difference}"
            ))
            .field("native", twin);
    }
    remark
}
