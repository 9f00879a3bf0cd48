//! Finds the expression that an op came from, so that a fix can be written as an edit of it.

use ruff_python_ast::{
    self as ast, Expr, ExprContext, Stmt,
    visitor::{self, Visitor},
};

use crate::python::{
    evaluate::{globals::nested_blocks, statement::last_name},
    sources::File,
    span_of,
};
use crate::{Edit, Span};

/// A Python source, parsed when a fix first needs it. Nothing is found in a source of another language.
pub(crate) struct Text<'a>(File<'a>);

struct Search<'t, F> {
    wanted: F,
    found: Option<&'t Expr>,
}

impl<'t, F: Fn(&Expr) -> bool> Visitor<'t> for Search<'t, F> {
    fn visit_expr(&mut self, node: &'t Expr) {
        if (self.wanted)(node) {
            self.found = self.found.or(Some(node));
        } else {
            visitor::walk_expr(self, node);
        }
    }
}

pub(super) fn insertion(at: u32, text: String) -> Edit {
    Edit {
        span: Span { start: at, end: at },
        text,
    }
}

impl<'a> Text<'a> {
    pub(crate) fn new(source: &'a str) -> Self {
        let mut file = File::new("", source);
        file.skip_broken();
        Self(file)
    }

    pub(crate) fn source(&self) -> &'a str {
        self.0.text
    }

    /// The first expression that is `wanted`, in the top-level statement that holds `near`.
    fn search(&self, near: Span, wanted: impl Fn(&Expr) -> bool) -> Option<&Expr> {
        let mut search = Search { wanted, found: None };
        search.visit_stmt(
            self.0
                .parsed()
                .ok()?
                .iter()
                .find(|node| span_of(node).end >= near.end)?,
        );
        search.found
    }

    pub(crate) fn expression(&self, span: Span) -> Option<&Expr> {
        self.search(span, |node| span_of(node) == span)
    }

    /// The call at `span`, if it is of a function or a method with one of these names.
    pub(crate) fn call(&self, span: Span, names: &[&str]) -> Option<&ast::ExprCall> {
        self.expression(span)?
            .as_call_expr()
            .filter(|call| names.contains(&last_name(&call.func)))
    }

    /// Whether the function that holds the call `store` calls an atomic on the same base, at a place that is `wanted`.
    pub(crate) fn has_atomic_like(&self, store: Span, wanted: impl Fn(Span) -> bool) -> bool {
        let base = self.expression(store).and_then(|node| base_name(node.as_call_expr()?));
        let is_like = |call: &ast::ExprCall| is_atomic(call) && base_name(call) == base;
        let is_wanted = |node: &Expr| node.as_call_expr().is_some_and(is_like) && wanted(span_of(node));
        base.is_some() && self.search(store, is_wanted).is_some()
    }

    /// The two sides of the operator at `span`.
    pub(crate) fn sides(&self, span: Span, op: ast::Operator) -> Option<[&Expr; 2]> {
        self.expression(span)?
            .as_bin_op_expr()
            .filter(|node| node.op == op)
            .map(|node| [&*node.left, &*node.right])
    }

    /// Whether `node` would mean the same at `later`: it loads nothing, and its names are not assigned on the way.
    pub(crate) fn can_move(&self, node: &Expr, later: Span) -> bool {
        let from = span_of(node);
        let spoils = |part: &Expr| match part {
            Expr::Call(call) => last_name(&call.func) == "load" || is_atomic(call),
            Expr::Name(read) => {
                let assigns = |other: &Expr| {
                    let is_store = other
                        .as_name_expr()
                        .is_some_and(|it| it.ctx == ExprContext::Store && it.id == read.id);
                    // An assignment's target stands before its value, so the search starts with the line.
                    is_store && (self.line_start(from)..self.line_start(later)).contains(&span_of(other).start)
                };
                self.search(later, assigns).is_some()
            }
            _ => false,
        };
        let mut search = Search {
            wanted: spoils,
            found: None,
        };
        search.visit_expr(node);
        search.found.is_none() || (later.start <= from.start && from.end <= later.end)
    }

    fn line_start(&self, span: Span) -> u32 {
        self.0.text[..span.start as usize].rfind('\n').map_or(0, |at| at as u32)
    }

    pub(crate) fn of(&self, node: &Expr) -> &'a str {
        &self.0.text[span_of(node).start as usize..span_of(node).end as usize]
    }

    /// The expression's text, in brackets unless it can be an operand without them.
    pub(crate) fn operand(&self, node: &Expr) -> String {
        let is_whole = matches!(
            node,
            Expr::Name(_) | Expr::Call(_) | Expr::Attribute(_) | Expr::Subscript(_)
        );
        if is_whole || node.is_literal_expr() {
            self.of(node).into()
        } else {
            format!("({})", self.of(node))
        }
    }

    pub(crate) fn replace(&self, node: &Expr, text: String) -> Edit {
        Edit {
            span: span_of(node),
            text,
        }
    }

    /// Adds an argument after the others of the call at `call`.
    pub(crate) fn add_argument(&self, call: Span, argument: &str) -> Option<Edit> {
        let node = self.expression(call)?;
        let arguments = &node.as_call_expr()?.arguments;
        let given = arguments.args.iter().map(span_of);
        let end = given.chain(arguments.keywords.iter().map(span_of)).max()?.end;
        // After the brackets that may close the last argument, and before a trailing comma or a comment.
        let rest = &self.of(node)[(end - call.start) as usize..];
        let closing = rest[..rest.len() - 1].split([',', '#']).next()?.trim_end().len() as u32;
        Some(insertion(end + closing, format!(", {argument}")))
    }

    /// The innermost statement that holds `span`, and then those around it.
    pub(crate) fn statements_around(&self, span: Span) -> Vec<&Stmt> {
        let holds = |node: &&Stmt| span_of(node).start <= span.start && span.end <= span_of(node).end;
        let outermost = self.0.parsed().unwrap_or_default().iter().find(holds);
        let mut around = Vec::from_iter(std::iter::successors(outermost, |&node| match node {
            Stmt::FunctionDef(function) => function.body.iter().find(holds),
            Stmt::ClassDef(class) => class.body.iter().find(holds),
            _ => nested_blocks(node).into_iter().flatten().find(holds),
        }));
        around.reverse();
        around
    }

    /// Whether a name that is bound at `earlier` is bound at `later` too: no block or function ends between them.
    pub(crate) fn stays_in_scope(&self, earlier: Span, later: Span) -> bool {
        let around_later = self.statements_around(later);
        let owner = self.statements_around(earlier).get(1).copied();
        owner.is_some_and(|owner| around_later.iter().any(|other| std::ptr::eq(owner, *other)))
    }

    /// What the file calls `triton.language`, or Gluon's language.
    pub(crate) fn tl(&self) -> &str {
        let imports = self.0.parsed().unwrap_or_default().iter().flat_map(|node| match node {
            Stmt::Import(ast::StmtImport { names, .. }) | Stmt::ImportFrom(ast::StmtImportFrom { names, .. }) => {
                &names[..]
            }
            _ => &[],
        });
        let names = ["triton.language", "triton.experimental.gluon.language", "language"];
        let mut aliases = imports.filter(|alias| names.contains(&alias.name.as_str()));
        aliases
            .next()
            .map_or("tl", |alias| alias.asname.as_ref().unwrap_or(&alias.name))
    }
}

fn is_atomic(call: &ast::ExprCall) -> bool {
    last_name(&call.func).starts_with("atomic_")
}

/// `out`, for `tl.store(out + row * n + columns, ...)`.
fn base_name(access: &ast::ExprCall) -> Option<&str> {
    let mut pointer = access.arguments.args.first()?;
    while let Expr::BinOp(sum) = pointer {
        pointer = &sum.left;
    }
    Some(pointer.as_name_expr()?.id.as_str())
}
