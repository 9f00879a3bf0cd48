//! Python that we compile and Triton 3.9's front end refuses. Only what a kernel reaches is looked at, as in Triton.

use ruff_python_ast::{
    CmpOp, Expr, Stmt,
    visitor::{self, Visitor},
};

use super::{
    globals::{bound_name, nested_blocks},
    object::Object,
    statement::last_name,
};
use crate::python::{Evaluator, span_of};
use crate::{Diagnostic, RemarkKind, Span};

/// Those of Python's built-in functions that we evaluate, and a kernel cannot name.
#[rustfmt::skip]
const HOST_BUILTINS: [&str; 21] = [
    "abs", "all", "any", "bool", "callable", "dict", "divmod", "enumerate", "filter", "map", "pow", "repr", "reversed",
    "round", "set", "slice", "sorted", "str", "sum", "tuple", "zip",
];
/// Modules whose functions give plain numbers.
const PLAIN_MODULES: [&str; 4] = ["math", "os", "torch", "np"];
/// How many globals, each defined by the next, are followed.
const MOST_LINKS: usize = 8;

impl<'a> Evaluator<'a> {
    /// Whether Triton's front end would be reading this code, and not Python running it.
    fn is_in_users_kernel(&self) -> bool {
        !self.frame.host && self.in_main_file()
    }

    fn reject(&mut self, span: Span, what: &str, advice: &str) {
        let message = format!("Triton 3.9 rejects {what}");
        self.report(Diagnostic::warning("triton-rejects", RemarkKind::Analysis, span, message).note(advice));
    }

    /// For an expression that has been evaluated to `value`.
    #[inline(never)]
    pub(crate) fn check_expression(&mut self, node: &Expr, value: &Object<'a>) {
        if !self.is_in_users_kernel() {
            return;
        }
        let span = span_of(node);
        let (what, advice) = match node {
            Expr::Name(name) if !self.frame.locals.contains_key(name.id.as_str()) => {
                return self.check_global(span, &name.id, value);
            }
            Expr::Attribute(member) if member.attr.as_str() == "make_block_ptr" => (
                "block pointers, which it has removed",
                "Triton 3.6 still has them; use `tl.make_tensor_descriptor`, or a tensor of pointers",
            ),
            Expr::Compare(test) if test.ops.iter().any(|op| matches!(op, CmpOp::In | CmpOp::NotIn)) => (
                "`in` within a kernel",
                "compare with each value, and join the tests by `or`",
            ),
            Expr::Dict(_) | Expr::Set(_) | Expr::DictComp(_) | Expr::SetComp(_) => {
                ("dictionaries and sets within a kernel", "use a tuple")
            }
            Expr::Lambda(_) => ("a lambda within a kernel", "use a `@triton.jit` function"),
            Expr::Generator(_) => ("a generator within a kernel", "use a list comprehension over a tuple"),
            Expr::ListComp(list) if list.generators.iter().any(|each| is_range(&each.iter)) => (
                "a comprehension over a range",
                "go over a tuple, or use a loop over `tl.static_range`",
            ),
            Expr::Tuple(tuple) if tuple.elts.iter().any(Expr::is_starred_expr) => {
                ("`*` within a tuple", "join tuples with `+`")
            }
            _ => return,
        };
        self.reject(span, what, advice);
    }

    fn check_global(&mut self, span: Span, name: &str, value: &Object<'a>) {
        let globals = self.frame.place.statements();
        match value {
            Object::Function(function) if !function.place.file.is_library => {
                let syntax = function.syntax;
                if syntax.decorator_list.is_empty() && !syntax.parameters.includes("_semantic") {
                    let what = format!("`{name}`, which is a plain Python function");
                    self.reject(
                        span,
                        &what,
                        "decorate it with `@triton.constexpr_function`, or with `@triton.jit`",
                    );
                }
            }
            Object::Function(_) | Object::Primitive(_)
                if HOST_BUILTINS.contains(&name) && !is_imported(globals, name) =>
            {
                let what = format!("Python's `{name}`, which a kernel cannot name");
                self.reject(
                    span,
                    &what,
                    "use Triton's own function, or call it from a `@triton.constexpr_function`",
                );
            }
            Object::Bool(_) | Object::Int(_) | Object::Float(_) | Object::Text(_) | Object::Tuple(_)
                if self.frame.place.within.is_empty() && is_plain(globals, name, MOST_LINKS) =>
            {
                let what = format!("the global `{name}`, which is not a `tl.constexpr`");
                let advice = format!("define it as `{name} = tl.constexpr(..)`; an annotation is not enough");
                self.reject(span, &what, &advice);
            }
            _ => {}
        }
    }

    #[inline(never)]
    pub(crate) fn check_statement(&mut self, node: &Stmt) {
        if !self.is_in_users_kernel() {
            return;
        }
        let (span, what, advice) = match node {
            Stmt::For(repeat) if !repeat.iter.is_call_expr() => (
                span_of(&*repeat.iter),
                "a loop over anything but a range",
                "loop over `tl.static_range`, and index the tuple",
            ),
            Stmt::Assign(assignment) => match &assignment.targets[..] {
                [_, _, ..] => (span_of(node), "a chain of assignments", "assign each name by itself"),
                [target @ Expr::Subscript(_)] => (span_of(target), "assignment to an item", "make a new tuple"),
                [target @ Expr::Tuple(names)] if names.elts.iter().any(Expr::is_starred_expr) => (
                    span_of(target),
                    "`*` among the names that are assigned",
                    "slice the tuple",
                ),
                _ => return,
            },
            Stmt::Delete(_) => (span_of(node), "`del`", "leave it out"),
            Stmt::Import(_) | Stmt::ImportFrom(_) => (span_of(node), "an import within a kernel", "move it out"),
            _ => return,
        };
        self.reject(span, what, advice);
    }
}

fn is_range(node: &Expr) -> bool {
    let callee = node.as_call_expr().map(|call| last_name(&call.func));
    matches!(callee, Some("range" | "static_range"))
}

/// Every statement at module level, within `if` and `try` too.
fn flattened(statements: &[Stmt]) -> Vec<&Stmt> {
    let mut all: Vec<&Stmt> = statements.iter().collect();
    let mut next = 0;
    while let Some(statement) = all.get(next) {
        all.extend(nested_blocks(statement).into_iter().flatten());
        next += 1;
    }
    all
}

fn is_imported(globals: &[Stmt], name: &str) -> bool {
    let imports = flattened(globals).into_iter().filter_map(Stmt::as_import_from_stmt);
    let mut aliases = imports.flat_map(|import| &import.names);
    aliases.any(|alias| ["*", name].contains(&bound_name(alias)))
}

/// Whether the file defines `name`, and only from literals, Python's own functions and other such names. Anything
/// else might give a `tl.constexpr`, which we do not tell from its value.
fn is_plain(globals: &[Stmt], name: &str, links: usize) -> bool {
    let is_it = |target: &Expr| target.as_name_expr().is_some_and(|target| target.id == name);
    let mut sources = Names::default();
    let mut is_defined = false;
    for statement in flattened(globals) {
        let value = match statement {
            Stmt::Assign(assignment) if assignment.targets.iter().any(is_it) => Some(&*assignment.value),
            Stmt::AnnAssign(assignment) if is_it(&assignment.target) => assignment.value.as_deref(),
            _ => None,
        };
        is_defined |= value.is_some();
        value.into_iter().for_each(|value| sources.visit_expr(value));
    }
    tiny_sort::stable::sort(&mut sources.0);
    sources.0.dedup();
    let is_pythons = |source: &str| {
        PLAIN_MODULES.contains(&source)
            || HOST_BUILTINS.contains(&source)
            || ["int", "float", "min", "max", "len"].contains(&source)
    };
    sources.0.retain(|source| !is_pythons(source));
    // Each name that is followed uses up links, so that the search stays small however the globals refer to each other.
    let left = links.checked_sub(sources.0.len());
    is_defined && left.is_some_and(|left| sources.0.iter().all(|source| is_plain(globals, source, left)))
}

#[derive(Default)]
struct Names<'a>(Vec<&'a str>);

impl<'a> Visitor<'a> for Names<'a> {
    fn visit_expr(&mut self, node: &'a Expr) {
        self.0.extend(node.as_name_expr().map(|name| name.id.as_str()));
        visitor::walk_expr(self, node);
    }
}
