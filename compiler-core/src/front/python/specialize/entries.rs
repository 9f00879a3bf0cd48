//! Tells a file's kernels from their helpers.

use ruff_python_ast::{
    Expr, StmtFunctionDef,
    visitor::{self, Visitor},
};
use rustc_hash::FxHashSet;

use super::survey::Survey;
use crate::python::{Evaluator, evaluate::statement::Effects, sources::Sources, span_of};
use crate::{LineIndex, Options};

/// The plain names in some code, whether it reads or assigns them.
#[derive(Default)]
pub(super) struct Names<'a>(pub Vec<&'a str>);

impl<'a> Visitor<'a> for Names<'a> {
    fn visit_expr(&mut self, node: &'a Expr) {
        match node {
            Expr::Name(name) => self.0.push(name.id.as_str()),
            _ => visitor::walk_expr(self, node),
        }
    }
}

impl Options {
    /// The names of the kernels in `source`, in the file's order: the jitted functions that it launches, and those
    /// that return nothing and that no jitted function uses. A name that is defined more than once is given as
    /// `NAME@LINE`. `None` if the file cannot be parsed.
    pub fn python_kernel_names(&self, source: &str) -> Option<Vec<String>> {
        let sources = Sources::new(source, &self.python).ok()?;
        let survey = Survey::new(&mut Evaluator::new(&sources, self));
        let broken_kernels = sources.main.broken.iter().filter(|broken| broken.may_be_jitted(source));
        let mut used: FxHashSet<&str> = broken_kernels.flat_map(|broken| broken.mentions(source)).collect();
        for function in &survey.kernels {
            let mut names = Names::default();
            names.visit_body(&function.syntax.body);
            let assigned = Effects::of(&function.syntax.body).assigned;
            let is_local = |name: &str| assigned.contains(&name) || function.syntax.parameters.includes(name);
            let own_name = function.syntax.name.as_str();
            used.extend(names.0.into_iter().filter(|name| *name != own_name && !is_local(name)));
        }
        let mut kernels = Vec::new();
        for function in &survey.kernels {
            let syntax = function.syntax;
            let is_helper = used.contains(syntax.name.as_str()) || Effects::of(&syntax.body).returns_value;
            if !is_helper || survey.launches_of(function).next().is_some() {
                kernels.push(syntax);
            }
        }
        tiny_sort::stable::sort_by_key(&mut kernels, |syntax| syntax.range.start());
        let lines = LineIndex::new(source);
        let label = |syntax: &&StmtFunctionDef| {
            let namesakes = survey
                .kernels
                .iter()
                .filter(|other| other.syntax.name.id == syntax.name.id);
            match namesakes.count() {
                1 => syntax.name.to_string(),
                _ => format!("{}@{}", syntax.name, lines.position(span_of(&syntax.name).start).line),
            }
        };
        Some(kernels.iter().map(label).collect())
    }
}
