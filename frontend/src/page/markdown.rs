//! The document and what came of it, as Markdown for a bug report.

use leptos::prelude::*;
use tilescope_protocol::link::Language;

use crate::compiler::Compiled;
use crate::format::{self, fenced};
use crate::panes::{resource_facts, severity_name};
use crate::{App, address};

pub(crate) fn report(app: App) -> String {
    let language = match app.document.language.get() {
        Language::Ir => "mlir",
        Language::Python => "python",
    };
    let mut parts = vec![
        format!(
            "Tilescope {}, for `{}`. [Open in the playground]({})",
            env!("CARGO_PKG_VERSION"),
            app.compiler.target(),
            address::share_url(app)
        ),
        fenced(language, &app.document.source.read()),
    ];
    parts.extend(app.compiler.failure.get().map(|failure| fenced("text", &failure)));
    if let Some(compiled) = app.compiler.latest.get().filter(|compiled| app.compiler.is_current(compiled)) {
        parts.extend(results(&compiled));
    }
    parts.join("\n\n") + "\n"
}

fn results(compiled: &Compiled) -> Vec<String> {
    let places = compiled.places();
    let mut parts = Vec::new();
    if let Some(kernel) = compiled.kernel() {
        let options = [("Warps", kernel.num_warps.to_string()), ("Stages", kernel.num_stages.to_string())];
        let facts = options.into_iter().chain(resource_facts(kernel)).map(|(name, value)| format!("- {name}: {value}"));
        let dots = kernel.dots.iter().map(|dot| {
            format!("- Dot on line {}: `{}` (Triton 3.9: `{}`)", places.line(dot.span), dot.instruction, dot.triton)
        });
        parts.push(format::joined(facts.chain(dots), "\n"));
    }
    if !compiled.diagnostics().is_empty() {
        let lines = compiled.diagnostics().iter().map(|found| {
            let (line, severity) = (places.line(found.span), severity_name(found.severity));
            format!("line {line}: {severity}[{}]: {}", found.code, found.message)
        });
        parts.push(fenced("text", &format::joined(lines, "\n")));
    }
    parts
}
