//! Tells what holds of a kernel from what may come from a guess, or from a limit of ours.

use tilescope_core::{Diagnostic, Language, LineIndex, Options, Severity};

/// The errors that tell of what we cannot do or see, and not of a mistake in the kernel.
const OUR_LIMITS: [&str; 3] = ["unsupported", "missing-module", "limit-exceeded"];
/// The warnings that turn on the sizes of tiles and on their types.
const RESOURCE_WARNINGS: [&str; 3] = ["register-spill", "shared-memory-limit", "triton-out-of-resources"];
/// How many arguments a reason names.
const MOST_NAMED: usize = 6;

fn field<'d>(diagnostic: &'d Diagnostic, name: &str) -> Option<&'d str> {
    let (_, value) = diagnostic.fields.iter().find(|(own, _)| own == name)?;
    Some(value)
}

fn with_code<'d>(found: &'d [Diagnostic], code: &str) -> Option<&'d Diagnostic> {
    found.iter().find(|diagnostic| diagnostic.code == code)
}

/// Why `error` may not be the kernel's own, if it may not. `others` are the warnings and remarks beside it.
fn doubt(error: &Diagnostic, guesses: &[String], others: &[Diagnostic], is_named: bool) -> Option<String> {
    let is_in_host_code = field(error, "host_name").is_some();
    let is_always_wrong = field(error, "unbound_name").is_some() || field(error, "never_in_triton").is_some();
    if error.code == "internal-error" || (is_always_wrong && !is_in_host_code) {
        return None;
    }
    let is_unseen = is_in_host_code || error.code == "missing-module" || error.message.starts_with("`triton.");
    if !guesses.is_empty() && !is_unseen {
        let more = if guesses.len() > MOST_NAMED { " and others" } else { "" };
        let names = guesses[..guesses.len().min(MOST_NAMED)].join("`, `");
        return Some(format!(". That may come from a guess: supply `{names}`{more}"));
    }
    let only_we_overflow =
        error.code == "shared-memory-limit" && with_code(others, "triton-out-of-resources").is_none();
    if is_unseen || only_we_overflow || OUR_LIMITS.contains(&&*error.code) {
        let cause = if is_in_host_code { ", in host code" } else { "" };
        return (!is_named).then(|| format!("{cause} ({})", error.code));
    }
    let assumption = with_code(others, "condition-assumed")?;
    Some(format!(". That may come from a guess: {}", assumption.message))
}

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
    let mut certain = Vec::new();
    let mut first_reason = None;
    for (error, guesses) in errors.into_iter().zip(guesses) {
        match doubt(&error, &guesses, found, is_named) {
            Some(doubt) => {
                first_reason.get_or_insert_with(|| format!("{}: {}{doubt}", place(text, &error), error.message));
            }
            None => certain.push(error),
        }
    }
    if certain.is_empty() {
        found.clear();
        return first_reason;
    }
    found.splice(..0, certain);
    None
}

fn place(text: &str, error: &Diagnostic) -> String {
    let line = LineIndex::new(text).position(error.span.start).line;
    match &error.location {
        Some(other) => format!("line {line}, and line {} of {}", other.line, other.file),
        None => format!("line {line}"),
    }
}

/// Makes remarks of a kernel's warnings about resources if the sizes of its tiles were guessed, and says of them that
/// they rest on a guess if anything was.
pub fn qualify_guessed_warnings(found: &mut [Diagnostic]) {
    let Some(guesses) = with_code(found, "arguments-guessed").cloned() else {
        return;
    };
    for warning in found.iter_mut().filter(|each| each.severity == Severity::Warning) {
        let is_shallow_dot = warning.code == "triton-rejects" && warning.message.contains("this dot");
        if !is_shallow_dot && !RESOURCE_WARNINGS.contains(&&*warning.code) {
            continue;
        }
        warning.notes.push(match field(&guesses, "sizes") {
            Some(sizes) => {
                warning.severity = Severity::Remark;
                format!("this is only a remark, since it rests on guessed sizes: supply {sizes}")
            }
            None => guesses.message.clone(),
        });
    }
}
