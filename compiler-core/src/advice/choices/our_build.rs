//! Keeps what the passes say of an as-written kernel from being taken for Triton's.

use crate::{Change, Diagnostic, Severity, diagnostic::remedy::Remedy};

/// The remarks on what TritonGPU IR leaves open, which Tilescope settles in its own way.
const OF_OUR_BUILD: [&str; 5] = [
    "occupancy",
    "register-spill",
    "shared-memory-tight",
    "scaled-dot-decomposed",
    "dot-operands-widened",
];

/// Says whose figures these are, and drops the fixes that need the kernel to be planned again.
pub(crate) fn mark_our_build(diagnostics: &mut [Diagnostic]) {
    for diagnostic in diagnostics {
        let replans = |change: &Change| {
            matches!(
                change,
                Change::NumWarps(_) | Change::NumStages(_) | Change::MatrixInstrSize(_)
            )
        };
        diagnostic.fixes.retain(|fix| !replans(&fix.change));
        diagnostic
            .remedies
            .retain(|remedy| !matches!(remedy, Remedy::Precision(_)));
        if !OF_OUR_BUILD.contains(&&*diagnostic.code) {
            continue;
        }
        if !diagnostic.message.contains("Tilescope's build") {
            diagnostic.message.insert_str(0, "in Tilescope's build, ");
        }
        diagnostic.fields.push(("whose".into(), "tilescope".into()));
        // Triton's build may well not spill.
        if diagnostic.severity == Severity::Warning {
            diagnostic.severity = Severity::Remark;
        }
    }
}
