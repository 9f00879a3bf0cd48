//! `tilescope check`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use tilescope_core::{Diagnostic, Severity, check_each_part, verify_diagnostics};

use crate::failure::{Failure, Outcome};
use crate::input::{Flags, Input};
use crate::{output, render};

/// What `--deny` takes to mean every warning.
const ALL_WARNINGS: &str = "warnings";

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Triton IR or Python, a kernel's folder in Triton's cache, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Make this code an error; `warnings` means every warning
    #[arg(long, value_name = "CODE", value_delimiter = ',', value_parser = deniable)]
    deny: Vec<String>,
    /// Check each part between `// -----` lines on its own
    #[arg(long)]
    split_input_file: bool,
    /// Pass only if the diagnostics are those that the file's `expected-*` comments describe
    #[arg(long)]
    verify_diagnostics: bool,
    /// Leave out the remarks
    #[arg(long, short)]
    quiet: bool,
    #[command(flatten)]
    flags: Flags,
}

/// A misspelt code would deny nothing, and let CI pass.
fn deniable(text: &str) -> Result<String, &'static str> {
    if text != ALL_WARNINGS {
        super::explain::code(text)?;
    }
    Ok(text.to_owned())
}

pub(crate) fn check(args: &Args) -> Outcome {
    let mut passed = true;
    for file in &args.files {
        match check_file(file, args) {
            Ok(()) => {}
            Err(usage @ Failure::Usage(_)) => return Err(usage),
            // One file's failure must not hide what the others have to say.
            Err(failure) => {
                output::say_failure(&failure);
                passed = false;
            }
        }
    }
    Failure::unless(passed)
}

fn check_file(file: &Path, args: &Args) -> Outcome {
    let input = Input::load(file, &args.flags, None)?;
    let compile = |text: &str| tilescope_core::compile(text, &input.options).diagnostics;
    let mut diagnostics = if args.split_input_file {
        check_each_part(&input.text, compile)
    } else {
        compile(&input.text)
    };
    diagnostics
        .iter_mut()
        .for_each(|diagnostic| deny(diagnostic, &args.deny));
    if args.verify_diagnostics {
        diagnostics = verify_diagnostics(&input.text, &diagnostics);
    }
    // Pipelining and unrolling make several ops of one place in the Python, and one remark does for them all.
    let mut said = HashSet::new();
    for diagnostic in &diagnostics {
        let is_repeat =
            (diagnostic.location.as_ref()).is_some_and(|location| !said.insert((location, &diagnostic.message)));
        if diagnostic.severity != Severity::Remark || !(args.quiet || is_repeat) {
            output::say(render::diagnostic(input.source(), diagnostic));
        }
    }
    Failure::unless(
        diagnostics
            .iter()
            .all(|diagnostic| diagnostic.severity != Severity::Error),
    )
}

fn deny(diagnostic: &mut Diagnostic, denied: &[String]) {
    let applies = |code: &&String| match diagnostic.severity {
        Severity::Error => false,
        Severity::Warning => **code == diagnostic.code || *code == ALL_WARNINGS,
        Severity::Remark => **code == diagnostic.code,
    };
    if let Some(code) = denied.iter().find(applies) {
        diagnostic.severity = Severity::Error;
        diagnostic
            .notes
            .push(format!("this is an error because of `--deny {code}`"));
    }
}
