//! Which of a kernel's parameters an error may come from.
//!
//! This goes by the text, and errs toward a dependence. A statement, or a call in it, depends on its own names, on
//! those of the conditions and loops around it, and on those that decide an earlier `return`. A name depends on every
//! statement that assigns it, and a helper's parameter on what each call passes. So only the second of these depends on
//! `BLOCK`:
//!
//! ```python
//! rows = tl.arange(0, 100)
//! sums = tl.zeros((BLOCK, 3), tl.float32)
//! ```

use ruff_python_ast::{
    Expr, ExprCall, Stmt, StmtFunctionDef,
    visitor::{self, Visitor},
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{entries::Names, survey::Survey};
use crate::python::{
    evaluate::{
        globals::nested_blocks,
        statement::{Effects, last_name},
    },
    span_of,
};
use crate::{Diagnostic, Span};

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
/// Gluon reads these with functions of the same names.
pub(super) const LAUNCH_OPTIONS: [&str; 2] = ["num_warps", "num_ctas"];
/// How many calls are followed back from one error.
const MOST_CALLS: usize = 64;

/// Names, the nearest to the error first.
#[derive(Default)]
pub(super) struct Causes<'a> {
    /// Those whose values reach it.
    pub data: Vec<&'a str>,
    /// Those that only decide which statements are compiled.
    pub guards: Vec<&'a str>,
}

impl Causes<'_> {
    pub(super) fn contains(&self, name: &str) -> bool {
        self.data.contains(&name) || self.guards.contains(&name)
    }
}

/// The names and the calls of one statement, without those of the statements inside it.
#[derive(Default)]
struct Mentions<'a> {
    names: Vec<(&'a str, Span)>,
    calls: Vec<&'a ExprCall>,
    /// Whether one part of it may decide whether, or with what, another is evaluated.
    has_branches: bool,
}

impl<'a> Visitor<'a> for Mentions<'a> {
    fn visit_expr(&mut self, node: &'a Expr) {
        self.calls.extend(node.as_call_expr());
        self.has_branches |= matches!(
            node,
            Expr::If(_) | Expr::BoolOp(_) | Expr::Named(_) | Expr::ListComp(_) | Expr::DictComp(_) | Expr::Generator(_)
        );
        let read = node.as_name_expr().filter(|name| name.ctx.is_load());
        self.names.extend(read.map(|name| (name.id.as_str(), span_of(name))));
        let option = node.as_call_expr().map(|call| last_name(&call.func));
        let option = option.filter(|name| LAUNCH_OPTIONS.contains(name));
        self.names.extend(option.map(|name| (name, span_of(node))));
        visitor::walk_expr(self, node);
    }
}

struct Statement<'a> {
    span: Span,
    mentions: Mentions<'a>,
    /// The statements that decide whether it is compiled: the one around it, and the last that may have returned.
    guards: Vec<usize>,
}

impl<'a> Statement<'a> {
    fn names(&self) -> impl Iterator<Item = &'a str> {
        self.mentions.names.iter().map(|(name, _)| *name)
    }
}

/// A function's statements, each before those inside it.
#[derive(Default)]
struct Body<'a> {
    statements: Vec<Statement<'a>>,
    assignments: FxHashMap<&'a str, Vec<usize>>,
    last_return: Option<usize>,
}

impl<'a> Body<'a> {
    fn of(function: &'a StmtFunctionDef) -> Self {
        let mut body = Self::default();
        body.add(&function.body, None);
        body
    }

    fn add(&mut self, block: &'a [Stmt], parent: Option<usize>) {
        for node in block {
            let index = self.statements.len();
            let mut mentions = Mentions::default();
            let mut assigned = Names::default();
            match node {
                Stmt::If(node) => {
                    mentions.visit_expr(&node.test);
                    for test in node.elif_else_clauses.iter().filter_map(|clause| clause.test.as_ref()) {
                        mentions.visit_expr(test);
                    }
                }
                Stmt::While(node) => mentions.visit_expr(&node.test),
                Stmt::For(node) => {
                    mentions.visit_expr(&node.iter);
                    assigned.visit_expr(&node.target);
                }
                Stmt::AugAssign(change) => {
                    assigned.visit_expr(&change.target);
                    mentions.names = Vec::from_iter(assigned.0.iter().map(|&name| (name, span_of(&*change.target))));
                    mentions.visit_expr(&change.value);
                }
                _ => {
                    mentions.visit_stmt(node);
                    assigned.0 = Effects::of(std::slice::from_ref(node)).assigned;
                }
            }
            for name in assigned.0 {
                self.assignments.entry(name).or_default().push(index);
            }
            self.statements.push(Statement {
                span: span_of(node),
                mentions,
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

    /// An error in a call comes from that call's names. One on a loop or an `if` may come from anything inside it, and
    /// from what that assigns.
    fn causes_of(&self, error: &Diagnostic) -> Option<Causes<'a>> {
        let mut statements = self.statements.iter();
        let innermost = statements.rfind(|statement| contains(statement.span, error.span))?;
        let all = 0..self.statements.len();
        let inside = Vec::from_iter(all.filter(|&index| contains(innermost.span, self.statements[index].span)));

        let quoted = error.message.split('`').skip(1).step_by(2);
        let quoted = quoted.filter_map(|word| self.assignments.get_key_value(word.trim_start_matches('%')));
        let mut seeds = Causes::default();
        seeds.data.extend(quoted.map(|(name, _)| *name));
        let in_error = innermost
            .mentions
            .names
            .iter()
            .filter(|(_, at)| contains(error.span, *at));
        seeds.data.extend(in_error.map(|(name, _)| *name));
        let is_in_one_call = inside.len() == 1
            && !innermost.mentions.has_branches
            && innermost.mentions.calls.iter().any(|call| span_of(*call) == error.span);
        if !is_in_one_call {
            seeds
                .data
                .extend(inside.iter().flat_map(|&at| self.statements[at].names()));
        }
        if inside.len() > 1 {
            let mut changed: Vec<_> = self.assignments.iter().collect();
            changed.retain(|(_, places)| places.iter().any(|at| inside.binary_search(at).is_ok()));
            tiny_sort::stable::sort(&mut changed);
            seeds.data.extend(changed.into_iter().map(|(name, _)| *name));
        }
        Some(self.follow(seeds, inside))
    }

    /// All that `seeds`, and the compiling of `statements`, depend on. It searches breadth first.
    fn follow(&self, seeds: Causes<'a>, mut statements: Vec<usize>) -> Causes<'a> {
        let mut found = Causes::default();
        let mut seen = FxHashSet::default();
        let mut pending = std::collections::VecDeque::from(seeds.data);
        let mut expanded = FxHashSet::default();
        while let Some(name) = pending.pop_front() {
            if seen.insert(name) {
                found.data.push(name);
                for &at in self.assignments.get(name).into_iter().flatten() {
                    if expanded.insert(at) {
                        statements.push(at);
                        pending.extend(self.statements[at].names());
                    }
                }
            }
        }

        pending.extend(seeds.guards);
        let mut guarding = Vec::from_iter(statements.iter().rev().flat_map(|&at| &self.statements[at].guards));
        loop {
            if let Some(name) = pending.pop_front() {
                if seen.insert(name) {
                    found.guards.push(name);
                    guarding.extend(self.assignments.get(name).into_iter().flatten());
                }
            } else if let Some(&at) = guarding.pop() {
                if expanded.insert(at) {
                    pending.extend(self.statements[at].names());
                    guarding.extend(&self.statements[at].guards);
                }
            } else {
                return found;
            }
        }
    }

    /// What decides `inner`, the causes within `helper`, at this function's uses of it. `None` if there is no use.
    fn causes_through(&self, helper: &'a StmtFunctionDef, inner: &Causes<'a>) -> Option<Causes<'a>> {
        let is_use = |&at: &usize| self.statements[at].names().any(|name| name == helper.name.as_str());
        let uses = Vec::from_iter((0..self.statements.len()).filter(is_use));
        let mut seeds = Causes::default();
        for statement in uses.iter().map(|&at| &self.statements[at]) {
            let is_helper = |callee: &Expr| callee.as_name_expr().is_some_and(|name| name.id == helper.name.id);
            let calls = statement.mentions.calls.iter().filter(|call| is_helper(&call.func));
            let calls = Vec::from_iter(calls.map(|call| &call.arguments));
            let is_spelled_out = calls.iter().all(|arguments| {
                !arguments.args.iter().any(Expr::is_starred_expr)
                    && arguments.keywords.iter().all(|keyword| keyword.arg.is_some())
            });
            if calls.is_empty() || !is_spelled_out || helper.parameters.vararg.is_some() {
                seeds.data.extend(statement.names());
                continue;
            }
            for (names, into) in [(&inner.data, &mut seeds.data), (&inner.guards, &mut seeds.guards)] {
                let mut passed = Names::default();
                for (name, position) in names
                    .iter()
                    .filter_map(|name| Some((name, helper.parameters.index(name)?)))
                {
                    let arguments = calls.iter().filter_map(|call| call.find_argument_value(name, position));
                    arguments.for_each(|argument| passed.visit_expr(argument));
                }
                into.extend(passed.0);
            }
        }
        (!uses.is_empty()).then(|| self.follow(seeds, uses))
    }
}

fn contains(outer: Span, inner: Span) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// The names in `kernel` that `error` may come from. `None` if it may come from any.
pub(super) fn causes<'a>(survey: &Survey<'a>, kernel: &'a StmtFunctionDef, error: &Diagnostic) -> Option<Causes<'a>> {
    let mut parameters = kernel.parameters.iter_non_variadic_params();
    if let Some(parameter) = parameters.find(|parameter| contains(span_of(*parameter), error.span)) {
        return Some(Causes {
            data: vec![parameter.name().as_str()],
            guards: Vec::new(),
        });
    }
    LOCAL_ERRORS.contains(&&*error.code).then_some(())?;
    let functions = || survey.kernels.iter().map(|function| function.syntax);
    let at_fault = functions().find(|function| contains(span_of(*function), error.span))?;
    let mut pending = vec![(at_fault, Body::of(at_fault).causes_of(error)?)];
    let mut bodies = Vec::new();
    let mut found: Option<Causes> = None;
    for _ in 0..MOST_CALLS {
        let Some((function, inner)) = pending.pop() else {
            return found;
        };
        if std::ptr::eq(function, kernel) {
            let all = found.get_or_insert_default();
            all.data.extend(inner.data);
            all.guards.extend(inner.guards);
            continue;
        }
        if bodies.is_empty() {
            bodies.extend(functions().map(|caller| (caller, Body::of(caller))));
        }
        for (caller, body) in &bodies {
            pending.extend(body.causes_through(function, &inner).map(|outer| (*caller, outer)));
        }
    }
    None
}
