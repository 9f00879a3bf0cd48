//! Tells the errors that are a kernel's own from those that may not be.

use tilescope_core::{Diagnostic, Language, LineIndex, Options, Severity};

/// The errors that tell of what we cannot do or see, and not of a mistake in the kernel.
const OUR_LIMITS: [&str; 3] = ["unsupported", "missing-module", "limit-exceeded"];

/// Takes out the errors that may come from a guess, or from a limit of ours. If no other error is left, the kernel
/// is skipped, and this says why.
///
/// `is_named` says that the user asked for this very file, so that what we cannot compile in it stays an error.
pub fn set_aside_doubtful_errors(
    text: &str,
    options: &Options,
    is_named: bool,
    found: &mut Vec<Diagnostic>,
) -> Option<String> {
    let errors = Vec::from_iter(found.extract_if(.., |diagnostic| diagnostic.severity == Severity::Error));
    if errors.is_empty() {
        return None;
    }
    let guesses = if options.language == Language::Python {
        options.guesses_behind(text, &errors)
    } else {
        vec![Vec::new(); errors.len()]
    };
    let lines = LineIndex::new(text);
    let mut certain = Vec::new();
    let mut first_doubt = None;
    for (error, guesses) in errors.into_iter().zip(guesses) {
        let what = format!("line {}: {}", lines.position(error.span.start).line, error.message);
        let is_our_limit = OUR_LIMITS.contains(&&*error.code);
        if is_our_limit && !is_named {
            first_doubt.get_or_insert(format!("{what} ({})", error.code));
        } else if is_our_limit || guesses.is_empty() || error.code == "internal-error" {
            certain.push(error);
        } else {
            let names = guesses.join("`, `");
            first_doubt.get_or_insert(format!("{what}. That may come from a guess: supply `{names}`"));
        }
    }
    if certain.is_empty() {
        found.clear();
        return first_doubt;
    }
    found.splice(..0, certain);
    None
}
