//! Statements, as far as they are settled at compile time.

use ruff_python_ast::{
    self as ast, Expr, ExprContext, Stmt,
    visitor::{self, Visitor},
};

use super::{Evaluated, Evaluator, FOLLOWS, object::Object, span_of};
use crate::{Diagnostic, LineIndex, Severity, syntax::MAX_ERRORS};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Flow {
    Next,
    Returned,
}

/// What some statements may do, going by their text.
#[derive(Default)]
pub(super) struct Effects<'a> {
    pub assigned: Vec<&'a str>,
    pub returns: bool,
}

impl<'a> Effects<'a> {
    pub(super) fn of(statements: &'a [Stmt]) -> Self {
        let mut effects = Self::default();
        effects.visit_body(statements);
        effects.assigned.sort_unstable();
        effects.assigned.dedup();
        effects
    }
}

impl<'a> Visitor<'a> for Effects<'a> {
    fn visit_stmt(&mut self, node: &'a Stmt) {
        self.returns |= node.is_return_stmt();
        visitor::walk_stmt(self, node);
    }

    fn visit_expr(&mut self, node: &'a Expr) {
        match node {
            Expr::Name(name) if name.ctx == ExprContext::Store => self.assigned.push(&name.id),
            _ => visitor::walk_expr(self, node),
        }
    }
}

/// The last part of a dotted name, or of what a call calls: `jit` for `triton.jit(..)`.
pub(super) fn last_name(node: &Expr) -> &str {
    match node {
        Expr::Name(name) => &name.id,
        Expr::Attribute(node) => &node.attr,
        Expr::Call(node) => last_name(&node.func),
        Expr::StringLiteral(text) => text.value.to_str().rsplit('.').next().unwrap_or_default(),
        _ => "",
    }
}

impl<'a> Evaluator<'a> {
    /// In the main file's jitted code, carries on past a statement that has an error.
    pub(super) fn statements(&mut self, nodes: &'a [Stmt]) -> Evaluated<Flow> {
        for node in nodes {
            match self.at(node, |this| this.statement(node)) {
                Ok(Flow::Next) => {}
                Ok(Flow::Returned) => return Ok(Flow::Returned),
                Err(error) => {
                    if self.recover(node, error)? == Flow::Returned {
                        return Ok(Flow::Returned);
                    }
                }
            }
        }
        Ok(Flow::Next)
    }

    fn recover(&mut self, node: &'a Stmt, mut error: Box<Diagnostic>) -> Evaluated<Flow> {
        let file = self.frame.place.file;
        if !file.path.is_empty() && !error.notes.iter().any(|note| note.starts_with("in ")) {
            *error = error.note(format!(
                "in {}, line {}",
                file.path,
                LineIndex::new(file.text).position(span_of(node).start).line
            ));
        }
        let errors = self.diagnostics.iter().filter(|known| known.severity == Severity::Error).count();
        if self.frame.host || !self.in_main_file() || error.code == "limit-exceeded" || errors >= MAX_ERRORS {
            return Err(error);
        }
        self.report(*error);
        let effects = Effects::of(std::slice::from_ref(node));
        self.frame.locals.extend(effects.assigned.into_iter().map(|name| (name, Object::Unusable("".into()))));
        if effects.returns && self.frame.regions == 0 {
            self.frame.returns.push((self.block, Object::Unusable("".into()), self.span));
            return Ok(Flow::Returned);
        }
        Ok(Flow::Next)
    }

    /// Says a thing once, however often a static loop comes upon it.
    pub(super) fn report(&mut self, diagnostic: Diagnostic) {
        let is_news = diagnostic.code != FOLLOWS && !self.diagnostics.contains(&diagnostic);
        if is_news && (diagnostic.severity == Severity::Error || self.diagnostics.len() < MAX_ERRORS) {
            self.diagnostics.push(diagnostic);
        }
    }

    fn statement(&mut self, node: &'a Stmt) -> Evaluated<Flow> {
        match node {
            Stmt::If(node) => self.if_statement(&node.test, &node.body, &node.elif_else_clauses),
            Stmt::For(node) if node.orelse.is_empty() => self.for_statement(node),
            Stmt::While(node) if node.orelse.is_empty() => self.while_statement(node),
            Stmt::Return(node) => {
                if self.frame.regions > 0 {
                    return self.fail(
                        "unsupported",
                        "a kernel cannot return from inside a loop, unless that is a `tl.static_range`",
                    );
                }
                let value = node.value.as_ref().map_or(Ok(Object::None), |value| self.expression(value))?;
                self.frame.returns.push((self.block, value, self.span));
                Ok(Flow::Returned)
            }
            _ => self.simple_statement(node).map(|()| Flow::Next),
        }
    }

    #[inline(never)]
    fn simple_statement(&mut self, node: &'a Stmt) -> Evaluated<()> {
        let what = match node {
            Stmt::Expr(node) if node.value.is_string_literal_expr() || node.value.is_ellipsis_literal_expr() => {
                return Ok(());
            }
            Stmt::Expr(node) => return self.expression(&node.value).map(drop),
            Stmt::Assign(node) => {
                let value = self.expression(&node.value).and_then(|value| self.assignable(value))?;
                return node.targets.iter().try_for_each(|target| self.bind(target, value.clone()));
            }
            Stmt::AnnAssign(ast::StmtAnnAssign { target, annotation, value: Some(value), .. }) => {
                let value = self.expression(value)?;
                let value = if last_name(annotation) == "constexpr" { value } else { self.assignable(value)? };
                return self.bind(target, value);
            }
            Stmt::AugAssign(node) => {
                let (old, change) = (self.expression(&node.target)?, self.expression(&node.value)?);
                let value = self.binary(node.op, &old, &change).and_then(|value| self.assignable(value))?;
                return self.bind(&node.target, value);
            }
            Stmt::Assert(node) => return self.assertion(node),
            Stmt::Pass(_) | Stmt::AnnAssign(_) => return Ok(()),
            Stmt::For(_) | Stmt::While(_) => "a loop's `else`",
            Stmt::Break(_) => "`break`",
            Stmt::Continue(_) => "`continue`",
            Stmt::FunctionDef(_) => "a nested `def`",
            Stmt::With(_) => "`with`",
            Stmt::Try(_) => "`try`",
            Stmt::Raise(_) => "`raise`",
            Stmt::Import(_) | Stmt::ImportFrom(_) => "`import`",
            _ => "this kind of statement",
        };
        self.fail("unsupported", format!("{what} is not supported in a kernel"))
    }

    /// As in Triton without its debug option, a kernel's `assert` checks nothing.
    fn assertion(&mut self, node: &'a ast::StmtAssert) -> Evaluated<()> {
        let holds = self.expression(&node.test)?;
        if !self.frame.host || self.truth(&holds)? {
            return Ok(());
        }
        let message = node.msg.as_ref().map(|message| self.expression(message)).transpose()?;
        self.fail("invalid-call", message.map_or("an assertion fails".into(), |message| message.to_string()))
    }

    /// What a variable that is not a constexpr holds: in jitted code, numbers become run-time values.
    pub(super) fn assignable(&mut self, value: Object<'a>) -> Evaluated<Object<'a>> {
        match &value {
            _ if self.frame.host => Ok(value),
            Object::Bool(_) | Object::Int(_) | Object::Float(_) => self.tensor(&value).map(Object::Tensor),
            Object::Tuple(items) => {
                items.iter().map(|item| self.assignable(item.clone())).collect::<Evaluated<_>>().map(Object::Tuple)
            }
            _ => Ok(value),
        }
    }

    pub(super) fn bind(&mut self, target: &'a Expr, value: Object<'a>) -> Evaluated<()> {
        match (target, &value) {
            (Expr::Name(name), _) => {
                if let Object::Tensor(tensor) = value
                    && self.in_main_file()
                {
                    self.function.values[tensor.value]
                        .name
                        .get_or_insert_with(|| (name.id.as_str().into(), span_of(name)));
                }
                self.frame.locals.insert(&name.id, value);
                Ok(())
            }
            (Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }), _) => match &value {
                Object::Tuple(items) if items.len() == elts.len() => {
                    elts.iter().zip(items.iter()).try_for_each(|(target, item)| self.bind(target, item.clone()))
                }
                _ => self.mismatch(&format!("{} values to unpack", elts.len()), &value),
            },
            _ => self.at(target, |this| {
                this.fail(
                    "unsupported",
                    "only a name can be assigned to; to change elements, use `tl.where` or `tl.store`",
                )
            }),
        }
    }
}
