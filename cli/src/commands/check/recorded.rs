//! The arguments that recordings give to the kernels that they were made from.

use std::collections::BTreeSet;
use std::path::Path;

use tilescope_core::{Constant, Options, Specialization, python_kernels};

use crate::case::Recording;
use crate::failure::Outcome;
use crate::{files, launch};

struct RecordedLaunch {
    arguments: Specialization,
    num_warps: Option<u32>,
    num_stages: Option<u32>,
    launches: u64,
}

impl RecordedLaunch {
    fn parameters(&self) -> BTreeSet<&String> {
        self.arguments
            .signature
            .keys()
            .chain(self.arguments.constants.keys())
            .collect()
    }
}

#[derive(Default)]
pub(super) struct Recordings(Vec<RecordedLaunch>);

impl Recordings {
    /// Does nothing unless `folder` is a recording with its Python.
    pub(super) fn add(&mut self, folder: &Path) -> Outcome {
        let source = folder.join("source.json");
        if let Some(recording) = Recording::read(folder)?.filter(|_| source.is_file()) {
            let launch = launch::read(&folder.join("launch.json"))?;
            self.0.push(RecordedLaunch {
                arguments: files::read_json(&source)?,
                num_warps: launch.num_warps,
                num_stages: launch.num_stages,
                launches: recording.launches,
            });
        }
        Ok(())
    }

    /// Fills in `options` from the most launched recording with the name and the parameters of the kernel that they
    /// choose in `text`, and says whether there is one.
    pub(super) fn supply(&self, text: &str, options: &mut Options) -> bool {
        let label = options.python.specialization.kernel.as_deref().unwrap_or_default();
        let name = label.split('@').next();
        let mut candidates = Vec::from_iter(self.0.iter().filter(|each| each.arguments.kernel.as_deref() == name));
        if candidates.is_empty() {
            return false;
        }
        let forms = python_kernels(text, options);
        let namesakes = Vec::from_iter(forms.iter().filter(|form| Some(form.name.as_str()) == name));
        let parameters = Vec::from_iter(
            namesakes
                .iter()
                .map(|form| form.parameters.iter().map(|each| &each.name)),
        );
        candidates.retain(|each| parameters.iter().all(|own| each.parameters() == own.clone().collect()));
        let Some(recorded) = candidates.into_iter().rev().max_by_key(|each| each.launches) else {
            return false;
        };

        let mut arguments = recorded.arguments.clone();
        // The recording's own file has the functions that were passed. This one may not.
        let is_local = |value: &Constant| matches!(value, Constant::Python { python } if !python.starts_with("tl.") && !text.contains(python.as_str()));
        arguments.constants.retain(|_, value| !is_local(value));
        fill_in(&mut options.python.specialization, &arguments);
        options.num_warps = options.num_warps.or(recorded.num_warps);
        options.num_stages = options.num_stages.or(recorded.num_stages);
        true
    }
}

/// Adds the arguments of `more` that `given` does not have.
pub(super) fn fill_in(given: &mut Specialization, more: &Specialization) {
    for (name, ty) in &more.signature {
        if !given.constants.contains_key(name) {
            given.signature.entry(name.clone()).or_insert_with(|| ty.clone());
        }
    }
    for (name, value) in &more.constants {
        if given.signature.get(name).is_none_or(|ty| ty == "constexpr") {
            given.constants.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }
    if given.divisible_by_16.is_none() {
        given.divisible_by_16.clone_from(&more.divisible_by_16);
    }
}
