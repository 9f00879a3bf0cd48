//! `tilescope explain`.

use tilescope_core::{Explanation, explanations};

use crate::failure::Outcome;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A diagnostic's code, such as narrow-access [default: list them all]
    #[arg(value_parser = code)]
    code: Option<Explanation>,
}

pub(super) fn code(text: &str) -> Result<Explanation, &'static str> {
    tilescope_core::explain(text).ok_or("there is no such code; `tilescope explain` lists them")
}

pub(crate) fn explain(args: &Args) -> Outcome {
    match args.code {
        Some(Explanation { code, text, .. }) => output::print_line(format!("{code}\n\n{}", text.trim())),
        None => explanations().try_for_each(|each| output::print_line(format!("{:24} {}", each.code, each.summary))),
    }
}
