//! The findings as text, JSON lines, SARIF, or GitHub's annotations.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tilescope_core::LineIndex;

use super::kernels::Checked;
use crate::commands::compile::Json;
use crate::failure::{Failure, Outcome};
use crate::{output, python_source, render, trace};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
pub(super) enum Format {
    #[default]
    Text,
    Json,
    Sarif,
    Github,
}

pub(super) fn print(format: Format, files: &[Checked], failures: &[(PathBuf, Failure)]) -> Outcome {
    match format {
        Format::Text => {
            for file in files {
                for finding in &file.findings {
                    output::say(render::diagnostic(file.input.source(), &finding.diagnostic));
                }
            }
            Ok(())
        }
        Format::Json => records(files, failures).iter().try_for_each(output::print_json),
        Format::Sarif => output::print_json(&sarif(&records(files, failures), files)),
        Format::Github => records(files, failures)
            .iter()
            .map(annotation)
            .try_for_each(output::print_line),
    }
}

/// Each diagnostic as `compile --emit json` has it, with its file and its kernel.
fn records(files: &[Checked], failures: &[(PathBuf, Failure)]) -> Vec<Value> {
    let mut records = Vec::new();
    for (path, failure) in failures {
        if let Failure::Error(message) = failure {
            records.push(json!({
                "file": path.display().to_string(), "kernel": null, "severity": "error", "code": "unreadable",
                "line": 1, "column": 1, "message": message,
            }));
        }
    }
    for file in files {
        let lines = LineIndex::new(&file.input.text);
        let json = Json { lines };
        for finding in &file.findings {
            let mut record = json.diagnostic(&finding.diagnostic);
            record["file"] = json!(file.path);
            record["kernel"] = json!(finding.kernel);
            records.push(record);
        }
    }
    records
}

fn field<'a>(record: &'a Value, name: &str) -> &'a str {
    record[name].as_str().unwrap_or_default()
}

fn message_with_notes(record: &Value) -> String {
    let notes = record["notes"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    let lines = Vec::from_iter([field(record, "message")].into_iter().chain(notes));
    lines.join("\n")
}

/// A notebook's lines are those of its joined cells, and a trace's those of one kernel's IR.
fn has_place(record: &Value) -> bool {
    let file = Path::new(field(record, "file"));
    record.get("end_line").is_some() && !python_source::is_notebook(file) && !trace::has_its_name(file)
}

fn sarif(records: &[Value], files: &[Checked]) -> Value {
    let codes = BTreeSet::from_iter(records.iter().map(|record| field(record, "code")));
    let rules = codes.into_iter().filter_map(tilescope_core::explain).map(|rule| {
        json!({
            "id": rule.code,
            "shortDescription": {"text": rule.summary},
            "help": {"text": rule.text, "markdown": rule.text},
        })
    });
    let mut skipped = Vec::new();
    for file in files {
        for skip in &file.skipped {
            skipped.push(json!({
                "level": "note",
                "message": {"text": format!("skipped `{}`: {}", skip.kernel, skip.why)},
                "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri(&file.path)}}}],
            }));
        }
    }
    let driver = json!({"name": "tilescope", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>()});
    json!({
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": driver},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": skipped}],
            "columnKind": "unicodeCodePoints",
            "results": records.iter().map(sarif_result).collect::<Value>(),
        }],
    })
}

fn sarif_result(record: &Value) -> Value {
    let region = if has_place(record) {
        json!({
            "startLine": record["line"], "startColumn": record["column"],
            "endLine": record["end_line"], "endColumn": record["end_column"],
        })
    } else {
        json!({"startLine": 1})
    };
    let level = match field(record, "severity") {
        "remark" => "note",
        severity => severity,
    };
    let location = json!({"artifactLocation": {"uri": uri(field(record, "file"))}, "region": region});
    json!({
        "ruleId": record["code"],
        "level": level,
        "message": {"text": message_with_notes(record)},
        "locations": [{"physicalLocation": location}],
    })
}

fn uri(path: &str) -> String {
    let mut uri = String::from(if path.starts_with('/') { "file://" } else { "" });
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            uri += &format!("%{byte:02X}");
        }
    }
    uri
}

/// A workflow command, such as `::warning file=k.py,title=narrow-access,line=3::..`.
fn annotation(record: &Value) -> String {
    let escaped = |text: &str| text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A");
    let level = match field(record, "severity") {
        "remark" => "notice",
        severity => severity,
    };
    let file = escaped(field(record, "file")).replace(':', "%3A").replace(',', "%2C");
    let mut properties = format!("file={file},title={}", field(record, "code"));
    if has_place(record) {
        properties += &format!(",line={},endLine={}", record["line"], record["end_line"]);
        // GitHub takes columns only within one line.
        if record["line"] == record["end_line"] {
            properties += &format!(",col={},endColumn={}", record["column"], record["end_column"]);
        }
    }
    format!("::{level} {properties}::{}", escaped(&message_with_notes(record)))
}
