//! Statements, as far as they are settled at compile time.

use std::rc::Rc;

use ruff_python_ast::{
    self as ast, Expr, ExprContext, Stmt,
    visitor::{self, Visitor},
};

use super::{
    globals::{UNBOUND_NAME, bound_name},
    object::Object,
};
use crate::python::{Evaluated, Evaluator, FOLLOWS, span_of};
use crate::{Diagnostic, LineIndex, Location, Position, RemarkKind, Severity, syntax::MAX_ERRORS};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flow {
    Next,
    Returned,
}

/// What some statements may do, going by their text.
#[derive(Default)]
pub(crate) struct Effects<'a> {
    pub assigned: Vec<&'a str>,
    /// The functions that are called by a plain name.
    pub called: Vec<&'a str>,
    pub returns: bool,
    pub returns_value: bool,
}

impl<'a> Effects<'a> {
    pub(crate) fn of(statements: &'a [Stmt]) -> Self {
        let mut effects = Self::default();
        effects.visit_body(statements);
        tiny_sort::stable::sort(&mut effects.assigned);
        effects.assigned.dedup();
        effects
    }
}

impl<'a> Visitor<'a> for Effects<'a> {
    fn visit_stmt(&mut self, node: &'a Stmt) {
        self.returns |= node.is_return_stmt();
        self.returns_value |= node.as_return_stmt().is_some_and(|node| node.value.is_some());
        visitor::walk_stmt(self, node);
    }

    fn visit_expr(&mut self, node: &'a Expr) {
        self.called.extend(
            node.as_call_expr()
                .and_then(|call| call.func.as_name_expr())
                .map(|name| name.id.as_str()),
        );
        match node {
            Expr::Name(name) if name.ctx == ExprContext::Store => self.assigned.push(&name.id),
            _ => visitor::walk_expr(self, node),
        }
    }
}

/// The names that a simple statement reads, whatever its conditions come to.
#[derive(Default)]
struct AlwaysRead<'a>(Vec<&'a ast::ExprName>);

impl<'a> Visitor<'a> for AlwaysRead<'a> {
    fn visit_stmt(&mut self, node: &'a Stmt) {
        if matches!(
            node,
            Stmt::Assign(_) | Stmt::AugAssign(_) | Stmt::Expr(_) | Stmt::Return(_)
        ) {
            visitor::walk_stmt(self, node);
        }
    }

    fn visit_expr(&mut self, node: &'a Expr) {
        match node {
            Expr::Name(name) if name.ctx == ExprContext::Load => self.0.push(name),
            Expr::If(_) | Expr::BoolOp(_) | Expr::Lambda(_) => {}
            Expr::ListComp(_) | Expr::SetComp(_) | Expr::DictComp(_) | Expr::Generator(_) => {}
            _ => visitor::walk_expr(self, node),
        }
    }
}

/// The last part of a dotted name, or of what a call calls: `jit` for `triton.jit(..)`.
pub(crate) fn last_name(node: &Expr) -> &str {
    match node {
        Expr::Name(name) => &name.id,
        Expr::Attribute(node) => &node.attr,
        Expr::Call(node) => last_name(&node.func),
        Expr::StringLiteral(text) => text.value.to_str().rsplit('.').next().unwrap_or_default(),
        _ => "",
    }
}

pub(crate) fn is_constexpr(parameter: &ast::Parameter) -> bool {
    parameter
        .annotation
        .as_deref()
        .is_some_and(|annotation| last_name(annotation) == "constexpr")
}

impl<'a> Evaluator<'a> {
    /// In the main file's jitted code, carries on past a statement that has an error.
    pub(crate) fn statements(&mut self, nodes: &'a [Stmt]) -> Evaluated<Flow> {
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
        // An error that passes up through several files is placed in the innermost.
        let is_placed = error.fields.iter().any(|(name, _)| name == "imported_file");
        if !file.path.is_empty() && !is_placed {
            let Position { line, column, .. } = LineIndex::new(file.text).position(span_of(node).start);
            *error = error
                .note(format!("in {}, line {line}", file.path))
                .field("imported_file", file.path);
            error.location = Some(Location {
                file: file.path.into(),
                line,
                column,
                caller: None,
            });
        }
        let errors = self
            .diagnostics
            .iter()
            .filter(|known| known.severity == Severity::Error)
            .count();
        if self.frame.host || !self.in_main_file() || error.code == "limit-exceeded" || errors >= MAX_ERRORS {
            return Err(error);
        }
        self.report(*error);
        self.report_unbound_names(node);
        let effects = Effects::of(std::slice::from_ref(node));
        self.frame.locals.extend(
            effects
                .assigned
                .into_iter()
                .map(|name| (name, Object::Unusable("".into()))),
        );
        if effects.returns && self.frame.regions == 0 {
            self.frame
                .returns
                .push((self.block, Object::Unusable("".into()), self.span));
            return Ok(Flow::Returned);
        }
        Ok(Flow::Next)
    }

    /// An error ends a statement, but the names that it would have gone on to read are still looked for.
    fn report_unbound_names(&mut self, node: &'a Stmt) {
        let mut read = AlwaysRead::default();
        read.visit_stmt(node);
        for name in read.0 {
            let is_reported = self.diagnostics.iter().any(|known| known.span == span_of(name));
            if !is_reported
                && let Err(error) = self.at(name, |this| this.name(&name.id))
                && error.fields.iter().any(|(field, _)| field == UNBOUND_NAME)
            {
                self.report(*error);
            }
        }
    }

    /// Says a thing once, however often a static loop comes upon it.
    pub(crate) fn report(&mut self, diagnostic: Diagnostic) {
        let is_news = diagnostic.code != FOLLOWS && !self.diagnostics.contains(&diagnostic);
        if is_news && (diagnostic.severity == Severity::Error || self.diagnostics.len() < MAX_ERRORS) {
            self.diagnostics.push(diagnostic);
        }
    }

    fn statement(&mut self, node: &'a Stmt) -> Evaluated<Flow> {
        self.check_statement(node);
        match node {
            Stmt::If(node) => self.if_statement(&node.test, &node.body, &node.elif_else_clauses),
            Stmt::For(node) if node.orelse.is_empty() => self.for_statement(node),
            Stmt::While(node) if node.orelse.is_empty() => self.while_statement(node),
            Stmt::Return(node) => {
                if self.frame.regions > 0 {
                    return self
                        .refuse("a kernel cannot return from inside a loop, unless that is a `tl.static_range`");
                }
                let value = node
                    .value
                    .as_ref()
                    .map_or(Ok(Object::None), |value| self.expression(value))?;
                self.frame.returns.push((self.block, value, self.span));
                Ok(Flow::Returned)
            }
            Stmt::With(node) => self.with_statement(node),
            Stmt::Try(attempt) if self.frame.host && attempt.finalbody.is_empty() => self.try_statement(attempt),
            _ => self.simple_statement(node).map(|()| Flow::Next),
        }
    }

    /// The only contexts that a kernel can enter are the profiler's scopes, which do nothing here.
    fn with_statement(&mut self, node: &'a ast::StmtWith) -> Evaluated<Flow> {
        for item in &node.items {
            match self.expression(&item.context_expr)? {
                Object::Record(record) if &*record.kind == "scope" && item.optional_vars.is_none() => {}
                other => {
                    return self.at(item, |this| {
                        this.site().mismatch("a scope of Triton's profiler", &other)
                    });
                }
            }
        }
        self.statements(&node.body)
    }

    /// What fails here might succeed on the host, so taking a handler is an assumption.
    fn try_statement(&mut self, node: &'a ast::StmtTry) -> Evaluated<Flow> {
        match (self.statements(&node.body), node.handlers.first()) {
            (Ok(Flow::Next), _) => self.statements(&node.orelse),
            (Err(error), Some(ast::ExceptHandler::ExceptHandler(handler))) if error.code != "limit-exceeded" => {
                let message = format!("a `try` in host code is taken to fail, since {}", error.message);
                self.report(Diagnostic::warning(
                    "condition-assumed",
                    RemarkKind::Analysis,
                    self.span,
                    message,
                ));
                self.statements(&handler.body)
            }
            (outcome, _) => outcome,
        }
    }

    /// The name and the items of the list that `node` is, if plain Python may change it. Lists are values here, so it
    /// must be one that the function has made itself: anything else that held it would miss the change.
    fn own_list(&self, node: &'a Expr) -> Option<(&'a str, Rc<[Object<'a>]>)> {
        let name = node.as_name_expr().filter(|_| self.frame.host)?.id.as_str();
        match self.frame.locals.get(name)? {
            Object::Tuple(items) if Rc::strong_count(items) == 1 => Some((name, items.clone())),
            _ => None,
        }
    }

    /// Runs `call` if it is `items.append(item)`, and says whether it was.
    fn append(&mut self, call: &'a ast::ExprCall) -> Evaluated<bool> {
        let method = call.func.as_attribute_expr().filter(|method| &method.attr == "append");
        let list = method.and_then(|method| self.own_list(&method.value));
        let (Some((name, items)), [item]) = (list, &call.arguments.args[..]) else {
            return Ok(false);
        };
        let longer = [&items[..], &[self.expression(item)?]].concat();
        self.tuple(longer)
            .map(|longer| self.frame.locals.insert(name, longer).is_some())
    }

    #[inline(never)]
    fn simple_statement(&mut self, node: &'a Stmt) -> Evaluated<()> {
        let what = match node {
            Stmt::Expr(node) if node.value.is_string_literal_expr() || node.value.is_ellipsis_literal_expr() => {
                return Ok(());
            }
            Stmt::Expr(node)
                if let Expr::Call(call) = &*node.value
                    && self.append(call)? =>
            {
                return Ok(());
            }
            Stmt::Expr(node) => return self.expression(&node.value).map(drop),
            Stmt::Assign(node) => {
                let value = self.expression(&node.value)?;
                return node
                    .targets
                    .iter()
                    .try_for_each(|target| self.assign(target, value.clone()));
            }
            Stmt::AnnAssign(ast::StmtAnnAssign {
                target,
                annotation,
                value: Some(value),
                ..
            }) => {
                let value = self.expression(value)?;
                let value = if last_name(annotation) == "constexpr" {
                    value
                } else {
                    self.assignable(value)?
                };
                return self.bind(target, value);
            }
            Stmt::AugAssign(node) => {
                let old = self.expression(&node.target)?;
                let change = self.expression(&node.value)?;
                let value = self
                    .binary(node.op, &old, &change)
                    .and_then(|value| self.assignable(value))?;
                return self.bind(&node.target, value);
            }
            Stmt::Assert(node) => return self.assertion(node),
            Stmt::AnnAssign(node) => {
                self.frame
                    .announced
                    .extend((last_name(&node.annotation) == "constexpr").then(|| last_name(&node.target)));
                return Ok(());
            }
            Stmt::Pass(_) => return Ok(()),
            Stmt::Import(ast::StmtImport { names, .. }) | Stmt::ImportFrom(ast::StmtImportFrom { names, .. })
                if self.frame.host =>
            {
                for name in names.iter().map(bound_name) {
                    let imported = self.binding(node, name)?;
                    self.frame.locals.extend(imported.map(|object| (name, object)));
                }
                return Ok(());
            }
            Stmt::FunctionDef(ast::StmtFunctionDef { name, .. }) | Stmt::ClassDef(ast::StmtClassDef { name, .. })
                if self.frame.host =>
            {
                return self.define(name, node);
            }
            Stmt::Raise(raise) if self.frame.host => {
                let exception = raise.exc.as_deref().map_or("an exception", last_name);
                return self.fail("invalid-call", format!("with these constants, this raises {exception}"));
            }
            Stmt::For(_) | Stmt::While(_) => "a loop's `else`",
            Stmt::Break(_) => "`break`",
            Stmt::Continue(_) => "`continue`",
            Stmt::FunctionDef(_) => "a nested `def`",
            Stmt::Try(_) => "`try`",
            Stmt::Raise(_) => "`raise`",
            Stmt::Import(_) | Stmt::ImportFrom(_) => "`import`",
            _ => "this kind of statement",
        };
        self.refuse(format!("{what} is not supported in a kernel"))
    }

    /// Fails on a statement that Triton refuses in a kernel too. Plain Python may have it, and then the limit is ours.
    fn refuse<T>(&self, message: impl Into<String>) -> Evaluated<T> {
        let error = Diagnostic::error("unsupported", self.span, message);
        Err(Box::new(if self.frame.host {
            error
        } else {
            error.field("never_in_triton", true)
        }))
    }

    /// As in Triton without its debug option, a kernel's `assert` checks nothing.
    fn assertion(&mut self, node: &'a ast::StmtAssert) -> Evaluated<()> {
        let holds = self.expression(&node.test)?;
        // In a kernel it is a `device_assert`.
        if !self.frame.host && self.debug && holds.is_tensor() {
            let text = node.msg.as_deref().and_then(Expr::as_string_literal_expr);
            let message = Object::Text(text.map_or("", |text| text.value.to_str()).into());
            let device_assert = self.library_member("device_assert")?.unwrap_or(Object::None);
            return self.call(&device_assert, vec![holds, message].into()).map(drop);
        }
        if !self.frame.host || self.truth(&holds)? {
            return Ok(());
        }
        let message = node.msg.as_ref().map(|message| self.expression(message)).transpose()?;
        self.fail(
            "invalid-call",
            message.map_or("an assertion fails".into(), |message| message.to_string()),
        )
    }

    /// What a variable that is not a constexpr holds: in jitted code, numbers become run-time values.
    pub(crate) fn assignable(&mut self, value: Object<'a>) -> Evaluated<Object<'a>> {
        match &value {
            _ if self.frame.host => Ok(value),
            Object::Bool(_) | Object::Int(_) | Object::Float(_) => self.tensors().tensor(&value).map(Object::Tensor),
            _ if let Some(items) = value.sequence() => Ok(value.with_parts(
                items
                    .iter()
                    .map(|item| self.assignable(item.clone()))
                    .collect::<Evaluated<_>>()?,
            )),
            _ => Ok(value),
        }
    }

    /// `target = value`, where only the names that were announced as constexprs keep a number as it is.
    fn assign(&mut self, target: &'a Expr, value: Object<'a>) -> Evaluated<()> {
        self.unpack(target, value, &mut |this, name, value| {
            let count = this.frame.announced.len();
            this.frame.announced.retain(|&announced| announced != name);
            if this.frame.announced.len() < count {
                Ok(value)
            } else {
                this.assignable(value)
            }
        })
    }

    pub(crate) fn bind(&mut self, target: &'a Expr, value: Object<'a>) -> Evaluated<()> {
        self.unpack(target, value, &mut |_, _, value| Ok(value))
    }

    /// Gives each name of `target` its part of `value`, as `convert` leaves that.
    fn unpack(
        &mut self,
        target: &'a Expr,
        value: Object<'a>,
        convert: &mut dyn FnMut(&mut Self, &str, Object<'a>) -> Evaluated<Object<'a>>,
    ) -> Evaluated<()> {
        match target {
            Expr::Name(name) => {
                let value = convert(self, &name.id, value)?;
                if let Some(handle) = value.handle()
                    && self.in_main_file()
                {
                    let data = &mut self.function.values[handle];
                    data.name
                        .get_or_insert_with(|| (name.id.as_str().into(), span_of(name)));
                }
                self.frame.locals.insert(&name.id, value);
                Ok(())
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => match value.sequence()
            {
                Some(items) if items.len() == elts.len() => elts
                    .iter()
                    .zip(items)
                    .try_for_each(|(target, item)| self.unpack(target, item.clone(), convert)),
                _ => self
                    .site()
                    .mismatch(&format!("{} values to unpack", elts.len()), &value),
            },
            // An `__init__` sets its instance's fields.
            Expr::Attribute(ast::ExprAttribute { value: owner, attr, .. })
                if self.frame.instance == Some(last_name(owner))
                    && let Some(instance) = self.frame.locals.get(last_name(owner)) =>
            {
                self.bounded(instance.with_field(attr, value))
                    .and_then(|instance| self.bind(owner, instance))
            }
            // Only the host reads the name of a class or a function.
            Expr::Attribute(node) if self.frame.host && &node.attr == "__name__" => Ok(()),
            Expr::Subscript(node) if let Some((name, items)) = self.own_list(&node.value) => {
                let index = self.expression(&node.slice)?;
                self.site().constant_item(&items, &index)?;
                let mut items = items.to_vec();
                let at = self.site().constant_int(&index)?.rem_euclid(items.len() as i128);
                items[at as usize] = value;
                self.tuple(items)
                    .map(|changed| drop(self.frame.locals.insert(name, changed)))
            }
            _ => self.at(target, |this| {
                let message = "only a name can be assigned to; to change elements, use `tl.where` or `tl.store`";
                this.fail("unsupported", message)
            }),
        }
    }
}
