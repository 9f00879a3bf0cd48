//! Finds the guessed arguments that an error may come from.

use ruff_python_ast::{Expr, ExprContext, visitor, visitor::Visitor};

use super::{
    dependencies::{LAUNCH_OPTIONS, causes},
    entries::Names,
    form::Evidence,
    survey::Launch,
    survey::Survey,
};
use crate::python::{
    Evaluator,
    evaluate::{globals::UNBOUND_NAME, object::Object},
    sources::Sources,
};
use crate::{ArgumentOrigin, Diagnostic, Options, PythonParameter};

/// Whether no argument would mend `error`: it is the use of a name that nothing binds.
pub(super) fn is_unbound_name(error: &Diagnostic) -> bool {
    error.fields.iter().any(|(name, _)| name == UNBOUND_NAME)
}

/// Each assignment's names, with repeats.
#[derive(Default)]
struct Assigned<'a>(Vec<&'a str>);

impl<'a> Visitor<'a> for Assigned<'a> {
    fn visit_expr(&mut self, node: &'a Expr) {
        match node {
            Expr::Name(name) if name.ctx == ExprContext::Store => self.0.push(&name.id),
            _ => visitor::walk_expr(self, node),
        }
    }
}

/// Whether the function that launches gives one of `argument`'s names several values.
fn has_several_values(launch: &Launch, argument: &Expr) -> bool {
    let Some(function) = launch.place.within.last() else {
        return false;
    };
    let mut assigned = Assigned::default();
    assigned.visit_body(&function.body);
    let mut names = Names::default();
    names.visit_expr(argument);
    let count = |name: &str| {
        assigned.0.iter().filter(|own| **own == name).count() + usize::from(function.parameters.includes(name))
    };
    names.0.into_iter().any(|name| count(name) > 1)
}

impl<'a> Evaluator<'a> {
    /// Whether a launch may well never pass what `parameter` was given, or never together with the other arguments.
    fn is_doubtful(&mut self, evidence: &Evidence<'a, '_>, parameter: &PythonParameter) -> bool {
        let kernel = evidence.kernel;
        let launches = Vec::from_iter(evidence.survey.launches_of(kernel));
        let passed_by = |launch: &Launch<'a>| launch.argument(kernel, &parameter.name);
        match (parameter.origin, &launches[..]) {
            (ArgumentOrigin::Guess | ArgumentOrigin::Heuristic, _) | (ArgumentOrigin::Default, []) => true,
            (ArgumentOrigin::Default, _) => launches
                .iter()
                .any(|launch| passed_by(launch).is_some() || !launch.is_spelled_out()),
            (ArgumentOrigin::Autotune, _) => evidence.prunes_configs(),
            (ArgumentOrigin::Launch, [first, others @ ..]) => passed_by(first).is_none_or(|argument| {
                let value = self.try_host(&first.place, argument);
                let may_be_anothers = parameter.constexpr && !others.is_empty() && value.is_none();
                // An attribute that starts as `None` is mostly set later, by code that is not run here.
                let may_be_set = argument.is_attribute_expr() && matches!(value, Some(Object::None));
                may_be_anothers || may_be_set || has_several_values(first, argument)
            }),
            _ => false,
        }
    }
}

impl Options {
    /// For each of `errors`, from compiling `source` with these options: the guessed parameters that it may come
    /// from, the likeliest first. An error with none holds whatever is passed for them.
    pub fn guesses_behind(&self, source: &str, errors: &[Diagnostic]) -> Vec<Vec<String>> {
        self.blame(source, errors)
            .unwrap_or_else(|| vec![Vec::new(); errors.len()])
    }

    fn blame(&self, source: &str, errors: &[Diagnostic]) -> Option<Vec<Vec<String>>> {
        let given = &self.python.specialization;
        let sources = Sources::new(source, &self.python).ok()?;
        let mut evaluator = Evaluator::with_revised_guesses(&sources, self);
        let survey = Survey::new(&mut evaluator);
        let kernel = evaluator.chosen_kernel(&survey, given).ok()?;
        let evidence = evaluator.evidence(&survey, kernel, given.config);
        let mut guesses = evaluator.form(&evidence, given).parameters;
        guesses.retain(|parameter| evaluator.is_doubtful(&evidence, parameter));

        let behind = |error: &Diagnostic| {
            let mut blamed = Vec::from_iter(&guesses);
            let mut options = Vec::new();
            if is_unbound_name(error) {
                blamed.clear();
            } else if let Some(causes) = causes(&survey, kernel.syntax, error) {
                let is_unstated = |name: &str| name != "num_warps" || self.num_warps.is_none();
                options.extend(
                    LAUNCH_OPTIONS
                        .into_iter()
                        .filter(|name| causes.contains(name) && is_unstated(name)),
                );
                let nearest_first = || causes.data.iter().chain(&causes.guards);
                blamed.retain(|guess| causes.contains(&guess.name));
                tiny_sort::stable::sort_by_key(&mut blamed, |guess| {
                    nearest_first().position(|name| *name == guess.name)
                });
            } else if error.code == "limit-exceeded" {
                // Only a constant decides how far loops are unrolled, and how large tiles are.
                blamed.retain(|guess| guess.constexpr);
            } else {
                tiny_sort::stable::sort_by_key(&mut blamed, |guess| !guess.constexpr);
            }
            let names = blamed.into_iter().map(|guess| guess.name.as_str()).chain(options);
            Vec::from_iter(names.map(str::to_owned))
        };
        Some(errors.iter().map(behind).collect())
    }
}
