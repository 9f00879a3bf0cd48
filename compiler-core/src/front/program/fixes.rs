//! From remedies to fixes.

use std::cell::LazyCell;

use crate::{Diagnostic, Language, Parameter, python, syntax};

/// Turns each diagnostic's remedies into fixes in the source's language. `parameters` are the kernel's, if there is one.
pub(crate) fn write_fixes(source: &str, language: Language, parameters: &[Parameter], diagnostics: &mut [Diagnostic]) {
    // Parsing IR as Python would take longer than compiling it.
    let python = LazyCell::new(|| python::Text::new(source));
    for diagnostic in diagnostics {
        for remedy in std::mem::take(&mut diagnostic.remedies) {
            diagnostic.fixes.extend(match language {
                Language::Ir => syntax::fix(source, diagnostic.span, &remedy),
                Language::Python => python::fix(&python, parameters, diagnostic.span, &remedy),
            });
        }
    }
}
