//! Finds the guessed arguments that an error may come from.
//!
//! This goes by the kernel's text, and errs toward blaming a guess. A statement depends on its own names, on those of
//! the conditions and loops around it, and on those that decide an earlier `return`. A name depends on every statement
//! that assigns it. So with `BLOCK` guessed, only the second of these is blamed on it:
//!
//! ```python
//! rows = tl.arange(0, 100)
//! sums = tl.zeros((BLOCK, 3), tl.float32)
//! ```

use ruff_python_ast::{Expr, Stmt, StmtFunctionDef, visitor::Visitor};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{entries::Names, survey::Survey};
use crate::python::{
    Evaluator,
    evaluate::{globals::nested_blocks, statement::Effects},
    sources::Sources,
    span_of,
};
use crate::{ArgumentOrigin, Diagnostic, Options, Span};

/// The errors that one statement causes. Any other, such as running out of shared memory, is the whole kernel's.
const LOCAL_ERRORS: [&str; 8] = [
    "syntax",
    "undefined-name",
    "missing-module",
    "unsupported",
    "type-mismatch",
    "invalid-shape",
    "invalid-call",
    "static-assertion-failed",
];

struct Statement<'a> {
    span: Span,
    /// Without those of the statements inside it.
    names: Vec<&'a str>,
    /// The statements that decide whether it is compiled: the one around it, and the last that may have returned.
    guards: Vec<usize>,
}

/// A kernel's statements, each before those inside it.
#[derive(Default)]
struct Dependencies<'a> {
    statements: Vec<Statement<'a>>,
    assignments: FxHashMap<&'a str, Vec<usize>>,
    last_return: Option<usize>,
}

impl<'a> Dependencies<'a> {
    fn add(&mut self, block: &'a [Stmt], parent: Option<usize>) {
        for node in block {
            let index = self.statements.len();
            let mut names = Names::default();
            let mut assigned = Names::default();
            match node {
                Stmt::If(node) => {
                    names.visit_expr(&node.test);
                    for test in node.elif_else_clauses.iter().filter_map(|clause| clause.test.as_ref()) {
                        names.visit_expr(test);
                    }
                }
                Stmt::While(node) => names.visit_expr(&node.test),
                Stmt::For(node) => {
                    names.visit_expr(&node.iter);
                    assigned.visit_expr(&node.target);
                }
                _ => {
                    names.visit_stmt(node);
                    assigned.0 = Effects::of(std::slice::from_ref(node)).assigned;
                }
            }
            for name in assigned.0 {
                self.assignments.entry(name).or_default().push(index);
            }
            self.statements.push(Statement {
                span: span_of(node),
                names: names.0,
                guards: parent.into_iter().chain(self.last_return).collect(),
            });
            if node.is_return_stmt() {
                self.last_return = Some(index);
            }
            for inner in nested_blocks(node) {
                self.add(inner, Some(index));
            }
        }
    }

    /// The names that the innermost statement at `span` depends on, if there is one. An error on a loop or an `if`
    /// may come from anything inside it.
    fn names_behind(&self, span: Span) -> Option<FxHashSet<&'a str>> {
        let innermost = self
            .statements
            .iter()
            .rfind(|statement| contains(statement.span, span))?;
        let all = 0..self.statements.len();
        let mut pending = Vec::from_iter(all.filter(|&index| contains(innermost.span, self.statements[index].span)));
        let mut visited = FxHashSet::default();
        let mut names = FxHashSet::default();
        while let Some(index) = pending.pop() {
            if !visited.insert(index) {
                continue;
            }
            let statement = &self.statements[index];
            pending.extend(&statement.guards);
            for &name in &statement.names {
                if names.insert(name) {
                    pending.extend(self.assignments.get(name).into_iter().flatten());
                }
            }
        }
        Some(names)
    }
}

fn contains(outer: Span, inner: Span) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Whether `error` is the use of a name that `function` never binds. No argument would define it.
fn is_unbound_name(error: &Diagnostic, source: &str, function: &StmtFunctionDef) -> bool {
    let Some(name) = source.get(error.span.start as usize..error.span.end as usize) else {
        return false;
    };
    error.code == "undefined-name"
        && name.chars().all(|c| c == '_' || c.is_alphanumeric())
        && contains(span_of(function), error.span)
        && !function.parameters.includes(name)
        && !Effects::of(&function.body).assigned.contains(&name)
}

impl Options {
    /// For each of `errors`, from compiling `source` with these options: the guessed parameters that it may come
    /// from. An error with none holds whatever is passed for them.
    pub fn guesses_behind(&self, source: &str, errors: &[Diagnostic]) -> Vec<Vec<String>> {
        self.blame(source, errors)
            .unwrap_or_else(|| vec![Vec::new(); errors.len()])
    }

    fn blame(&self, source: &str, errors: &[Diagnostic]) -> Option<Vec<Vec<String>>> {
        let given = &self.python.specialization;
        let sources = Sources::new(source, &self.python).ok()?;
        let mut evaluator = Evaluator::new(&sources, self);
        let survey = Survey::new(&mut evaluator);
        let kernel = evaluator.chosen_kernel(&survey, given).ok()?;
        let evidence = evaluator.evidence(&survey, kernel, given.config);
        let form = evaluator.form(&evidence, given);

        // A default is only a guess, unless the file launches the kernel and always leaves the argument out.
        let is_left_out = |name: &str| {
            let mut passed = survey.launches_of(kernel).map(|launch| launch.argument(kernel, name));
            form.launched && passed.all(|argument: Option<&Expr>| argument.is_none())
        };
        let guesses: Vec<&str> = form
            .parameters
            .iter()
            .filter(|each| each.guessed || (each.origin == ArgumentOrigin::Default && !is_left_out(&each.name)))
            .map(|each| each.name.as_str())
            .collect();

        let mut dependencies = Dependencies::default();
        dependencies.add(&kernel.syntax.body, None);
        let behind = |error: &Diagnostic| {
            let mut functions = survey.kernels.iter();
            if functions.any(|function| is_unbound_name(error, source, function.syntax)) {
                return Vec::new();
            }
            let mut parameters = kernel.syntax.parameters.iter_non_variadic_params();
            let names = match parameters.find(|parameter| contains(span_of(*parameter), error.span)) {
                Some(parameter) => Some(FxHashSet::from_iter([parameter.name().as_str()])),
                None if LOCAL_ERRORS.contains(&&*error.code) => dependencies.names_behind(error.span),
                None => None,
            };
            let is_behind = |guess: &str| names.as_ref().is_none_or(|names| names.contains(guess));
            let blamed = guesses.iter().filter(|guess| is_behind(guess));
            blamed.map(|guess| guess.to_string()).collect()
        };
        Some(errors.iter().map(behind).collect())
    }
}
