//! Whether a warning or a remark is left out, kept, or made an error.

use tilescope_core::{Diagnostic, Severity};
use tilescope_project::is_allowed_by_comment;

use super::Args;
use super::settings::Settings;
use crate::commands::explain;

/// What `--deny` and `--allow` take to mean every warning.
const ALL_WARNINGS: &str = "warnings";

/// A misspelt code would deny nothing, and let CI pass.
pub(super) fn code(text: &str) -> Result<String, &'static str> {
    if text != ALL_WARNINGS {
        explain::code(text)?;
    }
    Ok(text.to_owned())
}

/// `diagnostic` at the level that was asked for, or `None` if it is allowed. The line's comment comes first, then the
/// flags, then the settings. Within each, a code comes before `warnings`, and then denying before allowing.
pub(super) fn apply(mut diagnostic: Diagnostic, text: &str, args: &Args, settings: &Settings) -> Option<Diagnostic> {
    if diagnostic.severity == Severity::Error {
        return Some(diagnostic);
    }
    let mut names = vec![diagnostic.code.to_string()];
    if diagnostic.severity == Severity::Warning {
        names.push(ALL_WARNINGS.to_owned());
    }
    if is_allowed_by_comment(&diagnostic, text) {
        return None;
    }
    let by_flag = verdict(&names, &args.deny, &args.allow);
    let cause = match (by_flag, verdict(&names, &settings.deny, &settings.allow)) {
        (Some(Verdict::Allowed), _) | (None, Some(Verdict::Allowed)) => return None,
        (Some(Verdict::Denied(name)), _) => format!("`--deny {name}`"),
        (None, Some(Verdict::Denied(name))) => format!("`deny = [\"{name}\"]` in pyproject.toml"),
        (None, None) => return Some(diagnostic),
    };
    diagnostic.severity = Severity::Error;
    diagnostic.notes.push(format!("this is an error because of {cause}"));
    Some(diagnostic)
}

enum Verdict<'a> {
    Allowed,
    Denied(&'a str),
}

fn verdict<'a>(names: &'a [String], denied: &[String], allowed: &[String]) -> Option<Verdict<'a>> {
    names.iter().find_map(|name| {
        if denied.contains(name) {
            Some(Verdict::Denied(name))
        } else {
            allowed.contains(name).then_some(Verdict::Allowed)
        }
    })
}
