//! The diagnostics of a compilation as its user sees them.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Diagnostic, Severity};

/// A generated kernel can earn one remark a hundred thousand times, which nobody reads and no editor draws quickly.
const MAX_ALIKE: usize = 250;

/// Puts errors first and the rest in the source's order, and drops repeats.
pub(super) fn tidy(diagnostics: &mut Vec<Diagnostic>) {
    tiny_sort::stable::sort_by_key(diagnostics, |diagnostic| {
        (diagnostic.severity != Severity::Error, diagnostic.span.start)
    });
    // A function that is inlined twice is remarked on twice.
    let mut seen = FxHashSet::default();
    diagnostics.retain(|diagnostic| seen.insert((diagnostic.span, diagnostic.message.clone())));

    let mut counts = FxHashMap::default();
    diagnostics.retain_mut(|diagnostic| {
        let count = counts
            .entry((diagnostic.code.clone(), diagnostic.severity == Severity::Remark))
            .or_insert(0);
        *count += 1;
        if *count == MAX_ALIKE {
            diagnostic
                .notes
                .push(format!("only the first {MAX_ALIKE} with this code are reported"));
        }
        *count <= MAX_ALIKE
    });
}
