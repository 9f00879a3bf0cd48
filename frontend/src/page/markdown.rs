//! The document and what came of it, as Markdown for a bug report.

use leptos::prelude::*;
use tilescope_core::ArgumentOrigin;
use tilescope_document::{Form, Stamp};
use tilescope_ide::markdown::{code_span, fenced};
use tilescope_protocol::link::Language;
use tilescope_views::facts;

use crate::compiler::Compiled;
use crate::format;
use crate::panes::{resource_facts, severity_name};
use crate::{App, address, run};

pub(crate) async fn report(app: App) -> String {
    let compiled = app.compiler.settled().await;
    let stamp = app.document.stamp.get_untracked();
    let mut parts = untrack(|| document(app, &stamp));
    if let Some(form) = compiled.iter().find_map(|compiled| compiled.answer.form.as_ref()) {
        parts.push(arguments(form));
    }
    match stamp.launch {
        Some(own) => parts.push(format!("Launch:\n\n{}", fenced("json", &own))),
        None => parts.extend(run::propose(app).await.ok().map(|proposal| {
            format!(
                "Launch, as Tilescope proposed it:\n\n{}",
                fenced("json", &proposal.launch.to_json())
            )
        })),
    }
    match compiled {
        Ok(compiled) => parts.extend(results(&compiled)),
        Err(failure) => parts.push(fenced("text", &failure)),
    }
    parts.join("\n\n") + "\n"
}

/// The heading, the way to open the document, and its text.
fn document(app: App, stamp: &Stamp) -> Vec<String> {
    let heading = format!(
        "Tilescope {}: the kernel {}, for `{}`.",
        env!("CARGO_PKG_VERSION"),
        code_span(&stamp.kernel),
        app.compiler.target()
    );
    // A runner's address means nothing to the report's reader.
    let link = if app.runners.one_serves_this_page() {
        let fragment = format!("#{}", address::share_fragment(app));
        format!(
            "To open it, add this to the address of any Tilescope playground:\n\n{}",
            fenced("text", &fragment)
        )
    } else {
        format!("[Open in the playground]({})", address::share_url(app))
    };
    let language = match app.document.language.get() {
        Language::Ir => "mlir",
        Language::Python => "python",
    };
    vec![heading, link, fenced(language, &stamp.text)]
}

fn arguments(form: &Form) -> String {
    let json = serde_json::to_string(&form.complete).expect("a specialisation has only string keys");
    let guessed = form.fields.iter().filter(|field| field.origin == ArgumentOrigin::Guess);
    let guessed = format::joined(guessed.map(|field| code_span(&field.name)), ", ");
    let caveat = if guessed.is_empty() {
        guessed
    } else {
        format!(" (guessed: {guessed})")
    };
    format!(
        "Arguments, as a file for `--source`{caveat}:\n\n{}",
        fenced("json", &json)
    )
}

fn results(compiled: &Compiled) -> Vec<String> {
    let places = compiled.places();
    let mut parts = Vec::new();
    if let Some(kernel) = compiled.kernel() {
        let options = [
            ("Warps", Some(kernel.num_warps)),
            ("Stages", facts::stages_in_use(&compiled.answer.compilation)),
            (
                "MFMA size",
                Some(compiled.request.options.matrix_instr_size).filter(|&size| size != 0),
            ),
        ];
        let options = options
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?.to_string())));
        let facts = options
            .chain(resource_facts(kernel))
            .map(|(name, value)| format!("- {name}: {value}"));
        let dots = kernel.dots.iter().map(|dot| {
            let triton = facts::triton_choice(dot)
                .map(|sentence| format!(" {sentence}"))
                .unwrap_or_default();
            format!(
                "- Dot on line {}: `{}`.{triton}",
                places.line(dot.span),
                dot.instruction
            )
        });
        parts.push(format::joined(facts.chain(dots), "\n"));
    }
    if !compiled.diagnostics().is_empty() {
        let lines = compiled.diagnostics().iter().map(|found| {
            let line = places.line(found.span);
            let severity = severity_name(found.severity);
            format!("line {line}: {severity}[{}]: {}", found.code, found.message)
        });
        parts.push(fenced("text", &format::joined(lines, "\n")));
    }
    parts
}
