//! The options that a `triton.Config` or a launch sets. Each is honoured, or named as ignored.

use super::form::Evidence;
use crate::python::{Evaluator, evaluate::object::Object, span_of};
use crate::{Diagnostic, RemarkKind, Span, Vendor, ir::Module};

/// Those that we honour, each with the only vendor for which Triton has it.
const HONOURED: [(&str, Option<Vendor>); 7] = [
    ("debug", None),
    ("num_warps", None),
    ("num_stages", None),
    ("maxnreg", Some(Vendor::Nvidia)),
    ("matrix_instr_nonkdim", Some(Vendor::Amd)),
    ("waves_per_eu", Some(Vendor::Amd)),
    ("kpack", Some(Vendor::Amd)),
];

impl<'a> Evaluator<'a> {
    /// Puts in `module` all but the warps and the stages, which are part of the kernel's form.
    pub(crate) fn apply_options(&mut self, evidence: &Evidence<'a, '_>, module: &mut Module) {
        match self.target.vendor() {
            Vendor::Nvidia => module.max_registers = self.setting(evidence, "maxnreg"),
            Vendor::Amd => {
                module.matrix_instr_size = self.setting(evidence, "matrix_instr_nonkdim");
                module.waves_per_eu = self.setting(evidence, "waves_per_eu");
                module.kpack = self.setting(evidence, "kpack");
            }
        }
        for (name, span) in stated_options(evidence) {
            if let Some(why) = self.why_ignored(evidence, &name) {
                let message = format!("`{name}` is ignored: {why}");
                self.report(
                    Diagnostic::remark("option-ignored", RemarkKind::Analysis, span, message).field("option", name),
                );
            }
        }
    }

    fn why_ignored(&mut self, evidence: &Evidence<'a, '_>, name: &str) -> Option<String> {
        let value = self.setting(evidence, name);
        Some(match HONOURED.iter().find(|(honoured, _)| *honoured == name) {
            Some((_, Some(vendor))) if *vendor != self.target.vendor() => {
                format!(
                    "it is not an option for {}, and Triton refuses a launch that sets it there",
                    self.target
                )
            }
            Some(_) if value.is_some() => return None,
            Some(_) => "its value is not known until the host code runs".into(),
            None if name == "num_ctas" && value == Some(1) => return None,
            None if name == "num_ctas" => "clusters are not supported, so every figure is for one CTA".into(),
            None if name == "pre_hook" => "host code is not run".into(),
            None => "it is not read from the file, and Triton's figures are for its default".into(),
        })
    }
}

/// The names that the first config and the launches set, and that are not the kernel's parameters; each with its place.
fn stated_options(evidence: &Evidence) -> Vec<(String, Span)> {
    let syntax = evidence.kernel.syntax;
    let mut stated: Vec<(String, Span)> = Vec::new();
    if let Some(Object::Record(config)) = &evidence.config {
        let entries = match config.get("kwargs") {
            Some(Object::Record(kwargs)) => Some(kwargs),
            _ => None,
        };
        for record in entries.into_iter().chain([config]) {
            let set = record
                .names
                .iter()
                .zip(&record.values[..])
                .filter(|(_, value)| **value != Object::None);
            stated.extend(set.map(|(name, _)| (name.to_string(), span_of(&syntax.name))));
        }
        stated.retain(|(name, _)| name != "kwargs");
    }
    for launch in evidence.survey.launches_of(evidence.kernel) {
        for keyword in launch
            .arguments
            .keywords
            .iter()
            .filter(|keyword| !keyword.value.is_none_literal_expr())
        {
            let name = keyword
                .arg
                .as_ref()
                .filter(|name| !stated.iter().any(|(known, _)| known == name.as_str()));
            let span = if launch.is_own {
                span_of(keyword)
            } else {
                span_of(&syntax.name)
            };
            stated.extend(name.map(|name| (name.to_string(), span)));
        }
    }
    stated.retain(|(name, _)| !syntax.parameters.includes(name));
    stated
}
