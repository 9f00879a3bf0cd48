//! What is said of a kernel as a whole, of its dots and of its diagnostics.

use tilescope_core::{Compilation, Diagnostic, DotReport, Kernel, Provenance, TritonBuild};

/// Whether it is an `nvvm.mma.sync` file, which goes through no passes, and whose registers are not estimated.
pub fn is_hand_written(kernel: &Kernel) -> bool {
    kernel.resources.limiter.is_empty()
}

/// What is known of Triton's way with a dot, which is its instruction and no more.
/// Nothing is said of an instruction that was written by hand.
pub fn triton_choice(dot: &DotReport) -> Option<String> {
    if dot.candidates.is_empty() {
        return None;
    }
    let choice = match dot.triton.as_str() {
        "error" => return Some("By its rules, Triton 3.9 does not compile this dot.".to_owned()),
        same if same == dot.instruction => "the same instruction",
        other => other,
    };
    Some(format!(
        "By its rules, Triton 3.9 picks {choice}. Only the instruction is compared: its warps and layouts may differ."
    ))
}

/// Whose a build's figures are, and each by its name.
pub fn triton_figures(build: &TritonBuild) -> (String, Vec<(&'static str, String)>) {
    let source = match build.source {
        Provenance::Modelled => "modelled",
        Provenance::Recorded => "recorded",
        _ => "compiled",
    };
    let verdict = if build.fits { "" } else { ", does not fit" };
    let columns = Some(build.tensor_memory_columns).filter(|&columns| columns > 0);
    let figures = [
        (
            "Stages",
            build
                .loops
                .iter()
                .map(|each| each.stages)
                .max()
                .map(|stages| stages.to_string()),
        ),
        ("Shared memory", Some(format!("{} B{verdict}", build.shared_bytes))),
        ("Tensor memory", columns.map(|columns| format!("{columns} columns"))),
    ];
    let known = figures.into_iter().filter_map(|(name, figure)| Some((name, figure?)));
    (format!("Triton {}'s build, {source}", build.version), known.collect())
}

/// The same on a few short lines, for a table.
pub fn triton_in_brief(build: &TritonBuild) -> String {
    let (_, figures) = triton_figures(build);
    let brief = |(name, figure): (&str, String)| match (name, figure.as_str()) {
        ("Stages", "1") => "not pipelined".to_owned(),
        ("Stages", _) => format!("{figure} stages"),
        _ => figure,
    };
    figures.into_iter().map(brief).collect::<Vec<_>>().join("\n")
}

/// The most stages that any loop is pipelined in, which may be fewer than were asked for. Absent without a loop.
pub fn stages_in_use(compilation: &Compilation) -> Option<u32> {
    let stages = |remark: &Diagnostic| match &*remark.code {
        "loop-pipelined" => remark.fields.iter().find(|(name, _)| name == "stages")?.1.parse().ok(),
        "loop-not-pipelined" => Some(1),
        _ => None,
    };
    compilation.diagnostics.iter().filter_map(stages).max()
}

/// Whether any of a diagnostic's text has `query` in it, in either case. Backticks are not shown, so they do not count.
pub fn mentions(diagnostic: &Diagnostic, query: &str) -> bool {
    let plain = |text: &str| text.replace('`', "").to_lowercase();
    let query = plain(query.trim());
    let notes = diagnostic.notes.iter().map(String::as_str);
    let labels = diagnostic.labels.iter().map(|label| label.message.as_str());
    let fixes = diagnostic.fixes.iter().map(|fix| fix.title.as_str());
    let mut texts = [&*diagnostic.code, &diagnostic.message]
        .into_iter()
        .chain(notes)
        .chain(labels)
        .chain(fixes);
    texts.any(|text| plain(text).contains(&query))
}
