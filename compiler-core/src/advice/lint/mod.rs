//! Mistakes that compile without complaint: checks on what the kernel says, whatever code it then gets.

mod flow;
mod kernel;
mod ranges;
mod rules;

use self::{kernel::Kernel, rules::RULES};
use crate::{Diagnostic, Target, ir::Function};

/// Checks an inlined kernel.
pub(crate) fn run(source: &str, function: &Function, target: Target, diagnostics: &mut Vec<Diagnostic>) {
    let kernel = Kernel::new(source, function, target);
    let mut found: Vec<Diagnostic> = RULES.iter().flat_map(|check| check(&kernel)).collect();
    // A function that is inlined twice has each of its faults twice.
    found.sort_by(|a, b| (a.span, &a.code).cmp(&(b.span, &b.code)));
    found.dedup_by(|a, b| (a.span, &a.code) == (b.span, &b.code));
    // The ops that a remedy adds have no layouts.
    if function.values.values().any(|value| value.ty.encoding.is_some()) {
        found.iter_mut().for_each(|diagnostic| diagnostic.remedies.clear());
    }
    diagnostics.extend(found);
}
