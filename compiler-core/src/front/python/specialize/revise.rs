//! Guesses again, when a kernel does not compile with the first guesses.
//!
//! This climbs a hill. It takes the first error, tries other types and values for the guesses that the error depends on,
//! and keeps a change with which the evaluation gets further. It stops where no change helps.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{
    alternatives::Hints,
    blame::is_unbound_name,
    dependencies::causes,
    form::{Entry, Evidence},
    survey::Survey,
};
use crate::api::Revised;
use crate::python::{Evaluator, Lookup, MAX_STEPS, Reading, evaluate::object::Object, sources::Sources, span_of};
use crate::{Constant, Diagnostic, Options, PythonKernel, Severity, Specialization, Target};

/// For one kernel and one target: how often it is evaluated, and in how many steps together.
const MOST_TRIALS: usize = 160;
const STEPS: usize = 2_000_000;
/// For one error.
const MOST_CHANGES: usize = 80;
/// The most parameters that change together.
const LARGEST_GROUP: usize = 6;
/// For a kernel that the default target lacks an instruction for, when no target was given.
const OTHER_TARGETS: [Target; 3] = [Target::Sm100, Target::Gfx950, Target::Gfx942];

/// What became of one set of guesses.
struct Trial {
    guesses: Specialization,
    form: PythonKernel,
    errors: Vec<Diagnostic>,
    /// Whether the errors are the verifier's, which runs once evaluation has found none.
    is_evaluated: bool,
    /// How many different expressions of jitted code had a value.
    expressions: usize,
}

impl Trial {
    /// A change of what is compiled at all may leave fewer expressions to evaluate.
    fn improves_on(&self, old: &Self, change: &Change) -> bool {
        let Some(first) = self.errors.first() else { return true };
        if self.is_evaluated != old.is_evaluated {
            return self.is_evaluated;
        }
        let has_moved = (first.span, &first.message) != (old.errors[0].span, &old.errors[0].message);
        let gets_further = has_moved && self.expressions > old.expressions;
        let loses_nothing = change.is_of_guard || self.expressions >= old.expressions;
        gets_further || (loses_nothing && self.errors.len() < old.errors.len())
    }
}

/// One new entry, for one parameter or for several alike.
struct Change<'n> {
    names: Vec<&'n str>,
    entry: Entry,
    is_of_guard: bool,
    /// The lower, the sooner it is tried.
    cost: usize,
}

impl Change<'_> {
    fn applied_to(&self, guesses: &Specialization) -> Specialization {
        let mut changed = guesses.clone();
        for &name in &self.names {
            match self.entry.clone() {
                Entry::Constant(value) => drop(changed.constants.insert(name.into(), value)),
                Entry::Type(ty) => drop(changed.signature.insert(name.into(), ty)),
            }
        }
        changed
    }
}

struct Search<'a, 's> {
    sources: &'a Sources<'a>,
    options: &'s Options,
    target: Option<Target>,
    given: &'s Specialization,
    evidence: Evidence<'a, 's>,
    /// Handed from each trial to the next.
    globals: FxHashMap<Lookup, Option<Object<'a>>>,
    wanted: &'s mut BTreeSet<String>,
    trials_left: usize,
    steps_left: usize,
}

impl<'a> Search<'a, '_> {
    fn attempt(&mut self, guesses: Specialization) -> Option<Trial> {
        self.trials_left = self.trials_left.checked_sub(1).filter(|_| self.steps_left > 0)?;
        let revised = Revised {
            arguments: guesses.clone(),
            target: self.target,
        };
        let mut evaluator = Evaluator::guessing(self.sources, self.options, revised);
        evaluator.globals = std::mem::take(&mut self.globals);
        evaluator.steps = MAX_STEPS - self.steps_left;
        evaluator.evaluated = Some(Default::default());

        let form = evaluator.form(&self.evidence, self.given);
        let module = evaluator.translate_form(&self.evidence, &form, self.given);
        let is_evaluated = module.is_ok()
            && evaluator
                .diagnostics
                .iter()
                .all(|each| each.severity != Severity::Error);
        let mut errors = evaluator.finish(module).err().unwrap_or_default();
        errors.retain(|error| error.severity == Severity::Error);

        self.globals = std::mem::take(&mut evaluator.globals);
        self.steps_left = MAX_STEPS.saturating_sub(evaluator.steps);
        self.wanted.append(&mut evaluator.wanted);
        Some(Trial {
            guesses,
            form,
            errors,
            is_evaluated,
            expressions: evaluator.evaluated.map_or(0, |all| all.len()),
        })
    }

    /// The best trial that was found.
    fn climb(&mut self) -> Option<Trial> {
        let mut best = self.attempt(Specialization::default())?;
        'errors: while !best.errors.is_empty() && !best.errors.iter().any(is_final) {
            if needs_another_target(&best) && self.options.target.is_none() {
                break;
            }
            for change in self.changes(&best) {
                let Some(trial) = self.attempt(change.applied_to(&best.guesses)) else {
                    break 'errors;
                };
                if trial.improves_on(&best, &change) {
                    best = trial;
                    continue 'errors;
                }
            }
            break;
        }
        Some(best)
    }

    /// The guesses behind the trial's first error, the nearest first, each with whether it is only a guard.
    fn suspects(&self, trial: &Trial) -> Vec<(&'a str, bool)> {
        let error = &trial.errors[0];
        let kernel = self.evidence.kernel.syntax;
        let mut suspects = Vec::new();
        match causes(self.evidence.survey, kernel, error) {
            Some(causes) => {
                // Steering round a branch must not hide a mistake in it.
                let is_about_the_path = !["type-mismatch", "invalid-shape", "invalid-call"].contains(&&*error.code)
                    || error.message.contains("None");
                let guards = causes.guards.into_iter().filter(|_| is_about_the_path);
                suspects.extend(causes.data.into_iter().map(|name| (name, false)));
                suspects.extend(guards.map(|name| (name, true)));
            }
            None => suspects.extend(kernel.parameters.iter().map(|each| (each.name().as_str(), false))),
        }
        let mut guessed = BTreeSet::from_iter(
            trial
                .form
                .parameters
                .iter()
                .filter(|each| each.guessed)
                .map(|each| &*each.name),
        );
        suspects.retain(|(name, _)| guessed.remove(name));
        suspects
    }

    /// What to try against the trial's first error, the likeliest first.
    fn changes(&self, trial: &Trial) -> Vec<Change<'a>> {
        let source = self.sources.main.text;
        let kernel = span_of(self.evidence.kernel.syntax);
        let hints = Hints::new(
            &trial.errors[0],
            source,
            &source[kernel.start as usize..kernel.end as usize],
        );
        let filled = &trial.form.specialization;
        let entry_of = |name: &str| match filled.constants.get(name) {
            Some(value) => Entry::Constant(value.clone()),
            None => Entry::Type(filled.signature.get(name).cloned().unwrap_or_default()),
        };
        let is_flag = |name| matches!(entry_of(name), Entry::Constant(Constant::Bool(_) | Constant::Text(_)));
        let mut suspects = self.suspects(trial);
        tiny_sort::stable::sort_by_key(&mut suspects, |&(name, is_guard)| {
            !(hints.mentions(&entry_of(name)) || (is_guard && is_flag(name)))
        });

        let mut changes = Vec::new();
        for (place, &(name, is_of_guard)) in suspects.iter().enumerate() {
            let entry = entry_of(name);
            let earlier = suspects[..=place].iter().map(|(other, _)| *other);
            let alike = Vec::from_iter(earlier.filter(|other| entry_of(other) == entry));
            let is_group = (2..=LARGEST_GROUP).contains(&alike.len()) && !is_of_guard;
            for (rank, entry) in hints.alternatives(&entry).into_iter().enumerate() {
                let alone = (vec![name], (place + 1) * (rank + 1));
                let together = is_group.then(|| (alike.clone(), (place + 2) * (rank + 1)));
                changes.extend([alone].into_iter().chain(together).map(|(names, cost)| Change {
                    names,
                    entry: entry.clone(),
                    is_of_guard,
                    cost,
                }));
            }
        }
        tiny_sort::stable::sort_by_key(&mut changes, |change| change.cost);
        changes.truncate(MOST_CHANGES);
        changes
    }
}

/// Whether the search ends at `error`: no guess mends it, or each trial would be as slow as the limit allows.
fn is_final(error: &Diagnostic) -> bool {
    is_unbound_name(error) || error.code == "limit-exceeded"
}

fn needs_another_target(trial: &Trial) -> bool {
    let mut errors = trial.errors.iter();
    errors.any(|error| error.code == "unsupported" && error.message.contains(", and the target is "))
}

fn best_trial<'a>(
    sources: &'a Sources<'a>,
    options: &Options,
    target: Option<Target>,
    wanted: &mut BTreeSet<String>,
) -> Option<Trial> {
    let given = &Specialization {
        config: None,
        ..options.python.specialization.clone()
    };
    let arguments = Specialization::default();
    let mut evaluator = Evaluator::guessing(sources, options, Revised { arguments, target });
    let survey = Survey::new(&mut evaluator);
    let kernel = evaluator.chosen_kernel(&survey, given).ok()?;
    let mut search = Search {
        sources,
        options,
        target,
        given,
        evidence: evaluator.evidence(&survey, kernel, None),
        globals: FxHashMap::default(),
        wanted,
        trials_left: MOST_TRIALS,
        steps_left: STEPS,
    };
    search.climb()
}

/// The guesses that came closest, on the first target that has the kernel's instructions.
fn search<'a>(sources: &'a Sources<'a>, options: &Options, wanted: &mut BTreeSet<String>) -> Revised {
    for target in [None].into_iter().chain(OTHER_TARGETS.map(Some)) {
        let Some(best) = best_trial(sources, options, target, wanted) else {
            break;
        };
        if options.target.is_some() || !needs_another_target(&best) {
            let arguments = best.guesses;
            return Revised { arguments, target };
        }
    }
    Revised::default()
}

/// A hash of all that a search depends on. Every autotune config takes the guesses that suit the first.
fn memo_key(sources: &Sources, options: &Options) -> u64 {
    let python = &options.python;
    let given = Specialization {
        config: None,
        ..python.specialization.clone()
    };
    let settings = format!("{given:?} {:?} {:?}", options.target, options.num_warps);
    let texts = (sources.main.text, &python.files);
    FxBuildHasher.hash_one((texts, settings, python.skip_broken, options.debug))
}

impl<'a> Evaluator<'a> {
    fn guessing(sources: &'a Sources<'a>, options: &Options, revised: Revised) -> Self {
        Self {
            target: options.target.or(revised.target).unwrap_or_default(),
            revised,
            ..Self::new(sources, options)
        }
    }

    /// An evaluator for the kernel that `options` choose, with the best guesses that can be found for it.
    pub(crate) fn with_revised_guesses(sources: &'a Sources<'a>, options: &Options) -> Self {
        let key = memo_key(sources, options);
        let mut wanted = BTreeSet::new();
        let known = options.python.memo.revised(key);
        let revised = known.unwrap_or_else(|| search(sources, options, &mut wanted));
        options.python.memo.keep_revised(key, &revised);
        Self {
            wanted,
            ..Self::guessing(sources, options, revised)
        }
    }
}

/// Reads the kernel with its first guesses, and searches only if those fail. Also gives the files that were looked for
/// in vain.
pub(crate) fn read<'a>(sources: &'a Sources<'a>, options: &Options) -> (Reading, BTreeSet<String>) {
    let given = &options.python.specialization;
    let key = memo_key(sources, options);
    if options.python.memo.revised(key).is_none() && given.config.is_none() {
        let mut evaluator = Evaluator::new(sources, options);
        let reading = evaluator.module(given);
        let is_past_a_limit = |errors: &Vec<Diagnostic>| errors.iter().any(|error| error.code == "limit-exceeded");
        if reading.as_ref().err().is_none_or(is_past_a_limit) {
            options.python.memo.keep_revised(key, &Revised::default());
            return (reading, evaluator.wanted);
        }
    }
    let mut evaluator = Evaluator::with_revised_guesses(sources, options);
    (evaluator.module(given), evaluator.wanted)
}
