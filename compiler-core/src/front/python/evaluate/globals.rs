//! Names at module level. Nothing is run: the statement that last binds a name is found, and that alone evaluated.

use ruff_python_ast::{self as ast, ExceptHandler, Expr, Stmt};

use super::{
    object::{Definition, Object, Place},
    primitives,
    statement::{Effects, last_name},
};
use crate::python::{Evaluated, Evaluator, Frame, gluon, library, sources::File, span_of};
use crate::{Diagnostic, LineIndex, RemarkKind};

/// Modules that have a `jit` of their own.
const OTHER_COMPILERS: [&str; 8] = ["numba", "nb", "cuda", "jax", "cute", "tilelang", "cupyx", "flyc"];

/// The field of an error that names what nothing binds, and of one that arose in host code, which is only partly run.
pub(crate) const UNBOUND_NAME: &str = "unbound_name";
const HOST_NAME: &str = "host_name";

/// Whether Python, which runs all of the host's code, may well not meet `error`.
pub(crate) fn is_in_host_code(error: &Diagnostic) -> bool {
    error.fields.iter().any(|(name, _)| name == HOST_NAME)
}

fn in_host_code(error: Box<Diagnostic>, name: &str) -> Box<Diagnostic> {
    if is_in_host_code(&error) {
        error
    } else {
        Box::new(error.field(HOST_NAME, name))
    }
}

type Found<'a> = Evaluated<Option<Object<'a>>>;

/// The blocks of a compound statement at module level.
pub(crate) fn nested_blocks(node: &Stmt) -> Vec<&[Stmt]> {
    match node {
        Stmt::If(node) => std::iter::once(&node.body[..])
            .chain(node.elif_else_clauses.iter().map(|clause| &clause.body[..]))
            .collect(),
        Stmt::Try(node) => {
            let handlers = node
                .handlers
                .iter()
                .map(|ExceptHandler::ExceptHandler(handler)| &handler.body[..]);
            [&node.finalbody[..], &node.orelse[..], &node.body[..]]
                .into_iter()
                .chain(handlers)
                .collect()
        }
        Stmt::With(ast::StmtWith { body, .. })
        | Stmt::For(ast::StmtFor { body, .. })
        | Stmt::While(ast::StmtWhile { body, .. }) => vec![body],
        _ => Vec::new(),
    }
}

pub(crate) fn bound_name(alias: &ast::Alias) -> &str {
    alias
        .asname
        .as_ref()
        .unwrap_or(&alias.name)
        .split('.')
        .next()
        .unwrap_or_default()
}

/// The list or the dictionary that a call such as `items.append(..)` changes.
fn changed_by(call: &Expr) -> Option<&str> {
    let method = call.as_call_expr()?.func.as_attribute_expr()?;
    let changes = [
        "append", "extend", "insert", "update", "pop", "remove", "sort", "reverse", "clear",
    ];
    method
        .value
        .as_name_expr()
        .filter(|_| changes.contains(&method.attr.as_str()))
        .map(|name| name.id.as_str())
}

/// The modules that are known by their customary names, as a kernel is often pasted without its imports.
fn customary_module<'a>(name: &str) -> Option<Object<'a>> {
    let module = match name {
        "tl" => "triton.language",
        "triton" => "triton",
        "gluon" => "triton.experimental.gluon",
        "gl" => "triton.experimental.gluon.language",
        "libdevice" | "tldevice" => "triton.language.extra.libdevice",
        _ => return None,
    };
    Some(Object::Module(module.into()))
}

/// Whether a condition is `HAS_TRITON`, `is_triton_available()` or the like. Where a kernel runs, it holds.
fn asks_for_triton(test: &Expr) -> bool {
    let name = last_name(test).to_ascii_lowercase();
    let mut words = name.split('_').filter(|word| !word.is_empty());
    let is_plain = words.all(|word| ["triton", "has", "have", "is", "available", "installed"].contains(&word));
    is_plain && name.contains("triton")
}

fn binds(node: &Stmt, name: &str) -> bool {
    let targets = |target: &Expr| match target {
        Expr::Name(target) => target.id == name,
        Expr::Subscript(item) => last_name(&item.value) == name,
        _ => Effects::of(std::slice::from_ref(node)).assigned.contains(&name),
    };
    match node {
        Stmt::FunctionDef(ast::StmtFunctionDef { name: own, .. })
        | Stmt::ClassDef(ast::StmtClassDef { name: own, .. }) => own == name,
        Stmt::Import(ast::StmtImport { names, .. }) | Stmt::ImportFrom(ast::StmtImportFrom { names, .. }) => names
            .iter()
            .any(|alias| bound_name(alias) == name || &alias.name == "*"),
        Stmt::Expr(node) => changed_by(&node.value) == Some(name),
        Stmt::Assign(node) => node.targets.iter().any(targets),
        Stmt::AugAssign(ast::StmtAugAssign { target, .. })
        | Stmt::AnnAssign(ast::StmtAnnAssign {
            target, value: Some(_), ..
        }) => targets(target),
        _ => nested_blocks(node).into_iter().flatten().any(|node| binds(node, name)),
    }
}

impl<'a> Evaluator<'a> {
    pub(crate) fn global(&mut self, name: &str) -> Evaluated<Object<'a>> {
        if let Some(found) = self.captured(name)? {
            return Ok(found);
        }
        let place = Place {
            closure: None,
            ..self.frame.place.clone()
        };
        let before = self.frame.before;
        for depth in (0..=place.within.len()).rev() {
            let scope = Place {
                within: place.within[..depth].into(),
                ..place.clone()
            };
            // By the time that a function runs, the scopes around it have run to their ends.
            if let Some(found) = self.lookup(
                &scope,
                name,
                if depth == place.within.len() { before } else { u32::MAX },
            )? {
                return Ok(found);
            }
            if let Some(function) = scope
                .within
                .last()
                .filter(|function| function.parameters.includes(name))
            {
                let outer = Place {
                    within: place.within[..depth - 1].into(),
                    ..place.clone()
                };
                if let Some(passed) = self.host_parameter(&outer, function, name) {
                    return passed;
                }
                return self
                    .fail(
                        "undefined-name",
                        format!(
                            "`{name}` is a parameter of the host function `{}`, which is not run",
                            function.name
                        ),
                    )
                    .map_err(|error| in_host_code(error, name));
            }
        }
        let builtin = match name {
            "__name__" if self.host_calls.is_some() && self.in_main_file() => Some(Object::Text("__main__".into())),
            "torch" | "math" if self.host_calls.is_some() => Some(Object::Module(name.into())),
            "__name__" => Some(Object::Text("kernel".into())),
            _ if let Some(module) = customary_module(name) => Some(module),
            _ => match primitives::find(name).filter(|_| place.file.is_library || !name.starts_with('_')) {
                None if place.file.is_library && name.starts_with('_') => self.private_member(name)?,
                None => self.library_member(&format!("_builtin_{name}"))?,
                primitive => primitive,
            },
        };
        builtin.ok_or_else(|| self.undefined(name))
    }

    #[inline(never)]
    fn undefined(&self, name: &str) -> Box<Diagnostic> {
        let error = Box::new(Diagnostic::error(
            "undefined-name",
            self.span,
            format!("`{name}` is not defined"),
        ));
        if self.frame.host || Effects::of(self.frame.body).assigned.contains(&name) {
            return error;
        }
        let place = &self.frame.place;
        let scopes = place
            .within
            .iter()
            .map(|function| &function.body[..])
            .chain([place.statements()]);
        let is_declared_global = |line: &str| line.trim_start().starts_with("global ") && line.contains(name);
        let host_may_bind = scopes.flatten().any(|node| binds(node, name))
            || place.file.text.contains("globals()")
            || place.file.text.lines().any(is_declared_global);
        if host_may_bind {
            in_host_code(error, name)
        } else {
            Box::new(error.field(UNBOUND_NAME, name))
        }
    }

    pub(crate) fn library_member(&mut self, name: &str) -> Found<'a> {
        self.lookup(&Place::top(&self.sources.library), name, u32::MAX)
    }

    /// Gluon's modules share their own private names, and those of the rest of the library.
    fn private_member(&mut self, name: &str) -> Found<'a> {
        match self.gluon_member(library::gluon::LANGUAGE, name)? {
            None => self.library_member(name),
            found => Ok(found),
        }
    }

    /// What `name` is in one scope, just before an offset.
    pub(crate) fn lookup(&mut self, scope: &Place<'a>, name: &str, before: u32) -> Found<'a> {
        let statements = scope
            .within
            .last()
            .map_or_else(|| scope.statements(), |function| &function.body);
        let key = (statements.as_ptr().cast(), name.into(), before);
        if let Some(known) = self.globals.get(&key) {
            return Ok(known.clone());
        }
        let mut left_out = scope.file.broken.iter().filter(|_| scope.within.is_empty());
        if let Some(broken) = left_out.find(|broken| broken.may_bind(scope.file.text, name)) {
            return Err(Box::new(broken.error.clone()));
        }
        // Modules that import from each other find nothing the second time round.
        self.globals.insert(key.clone(), None);
        let reported = self.span;
        let use_span = self.in_main_file().then_some(self.span);
        let found = self.in_frame(
            Frame {
                before,
                ..Frame::new(scope.clone(), true)
            },
            |this| this.last_binding(statements, name),
        );
        let found = match found {
            Ok(Some(object)) if !object.values().is_empty() => {
                self.fail("type-mismatch", format!("`{name}` is a tensor made outside a kernel"))
            }
            Err(error) if error.span != reported && error.labels.is_empty() => {
                Err(Box::new(use_span.into_iter().fold(*error, |error, span| {
                    error.label(span, format!("`{name}` is needed here"))
                })))
            }
            found => found,
        };
        let found = found.map_err(|error| in_host_code(error, name));
        match &found {
            Ok(found) => self.globals.insert(key, found.clone()),
            Err(_) => self.globals.remove(&key),
        };
        found
    }

    pub(crate) fn last_binding(&mut self, statements: &'a [Stmt], name: &str) -> Found<'a> {
        let before = self.frame.before;
        self.spend(statements.len() / 4)?;
        for node in statements
            .iter()
            .rev()
            .filter(|node| span_of(node).start < before && binds(node, name))
        {
            if let Some(found) = self.at(node, |this| this.binding(node, name))? {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Evaluates an expression at module level, where only the statements before it have run.
    pub(crate) fn as_of(&mut self, statement: &Stmt, node: &'a Expr) -> Evaluated<Object<'a>> {
        self.in_frame(
            Frame {
                before: span_of(statement).start,
                ..Frame::new(self.frame.place.clone(), true)
            },
            |this| this.expression(node),
        )
    }

    pub(crate) fn binding(&mut self, statement: &'a Stmt, name: &str) -> Found<'a> {
        match statement {
            Stmt::FunctionDef(syntax) => {
                let jitted = self.is_jitted(syntax);
                Ok(Some(Object::Function(
                    Definition {
                        place: self.frame.place.clone(),
                        syntax,
                        jitted,
                    }
                    .into(),
                )))
            }
            Stmt::Import(node) => {
                let alias = node.names.iter().rfind(|alias| bound_name(alias) == name);
                Ok(alias.map(|alias| {
                    Object::Module(
                        if alias.asname.is_some() {
                            alias.name.as_str()
                        } else {
                            name
                        }
                        .into(),
                    )
                }))
            }
            Stmt::ImportFrom(node) => {
                let module = self.frame.place.file.imported_module(node);
                match node.names.iter().rfind(|alias| bound_name(alias) == name) {
                    Some(alias) => match self.attribute(&Object::Module(module.into()), &alias.name) {
                        // Packages such as vLLM hand Triton on through a module of their own.
                        Err(error) => customary_module(&alias.name).map(Some).ok_or(error),
                        Ok(found) => Ok(Some(found)),
                    },
                    None => self.own_member(&module, name),
                }
            }
            Stmt::Assign(_) | Stmt::AnnAssign(_) | Stmt::AugAssign(_) => self.in_frame(
                Frame {
                    before: span_of(statement).start,
                    ..Frame::new(self.frame.place.clone(), true)
                },
                |this| {
                    this.statements(std::slice::from_ref(statement))?;
                    Ok(this.frame.locals.remove(name))
                },
            ),
            Stmt::If(node) => self.conditional_binding(statement, node, name),
            Stmt::Try(_) | Stmt::With(_) => {
                let attempts: Vec<_> = nested_blocks(statement)
                    .into_iter()
                    .map(|block| self.last_binding(block, name))
                    .collect();
                let best = attempts
                    .iter()
                    .find(|attempt| matches!(attempt, Ok(Some(_))))
                    .or(attempts.iter().find(|attempt| attempt.is_err()));
                best.cloned().unwrap_or(Ok(None))
            }
            Stmt::ClassDef(syntax) => self.class(statement, syntax).map(Some),
            _ => self.fail(
                "unsupported",
                format!("`{name}` is changed by a loop or a call in host code, which is not run"),
            ),
        }
    }

    pub(crate) fn is_jitted(&mut self, function: &'a ast::StmtFunctionDef) -> bool {
        function.decorator_list.iter().any(|decorator| {
            let node = decorator
                .expression
                .as_call_expr()
                .map_or(&decorator.expression, |call| &call.func);
            let renamed = |this: &mut Self| {
                this.expression(node)
                    .is_ok_and(|found| matches!(found, Object::Primitive("jit" | gluon::primitives::JIT)))
            };
            let is_another = |node: &ast::ExprAttribute| OTHER_COMPILERS.contains(&last_name(&node.value));
            (last_name(node) == "jit" && !node.as_attribute_expr().is_some_and(is_another))
                || (node.is_name_expr() && self.at(node, |this| Ok(renamed(this))).unwrap_or(false))
        })
    }

    /// Where a condition depends on the host, takes the first branch that binds the name, and says so if it matters.
    fn conditional_binding(&mut self, statement: &'a Stmt, node: &'a ast::StmtIf, name: &str) -> Found<'a> {
        let tests =
            std::iter::once(Some(&*node.test)).chain(node.elif_else_clauses.iter().map(|clause| clause.test.as_ref()));
        let mut possible = Vec::new();
        let mut unknown = None;
        for (test, block) in tests.zip(nested_blocks(statement)) {
            let holds = match test {
                Some(test) if !asks_for_triton(test) => {
                    self.as_of(statement, test).and_then(|holds| self.truth(&holds)).ok()
                }
                _ => Some(true),
            };
            unknown = unknown.or(test.filter(|_| holds.is_none()));
            if holds != Some(false) {
                possible.push(self.last_binding(block, name));
            }
            if holds == Some(true) {
                break;
            }
        }
        // What a host function passes to its kernel is not known if any branch leaves it unknown.
        if !self.frame.place.within.is_empty()
            && let Some(Err(error)) = possible.iter().find(|found| found.is_err())
        {
            return Err(error.clone());
        }
        let values: Vec<_> = possible.iter().flatten().flatten().cloned().collect();
        let Some(first) = values.first() else {
            return possible.into_iter().find(Result::is_err).unwrap_or(Ok(None));
        };
        let matters = values.iter().any(|other| other != first) || (values.len() == 1 && first.number().is_some());
        if let Some(test) = unknown.filter(|_| matters) {
            let file = self.frame.place.file;
            let span = if self.in_main_file() { span_of(test) } else { self.span };
            let place = format!(
                "line {} of {}",
                LineIndex::new(file.text).position(span_of(test).start).line,
                if file.path.is_empty() { "this file" } else { file.path }
            );
            let message = format!(
                "`{name}` depends on a condition that only the host can decide, at {place}; it is taken to be `{first}`"
            );
            self.report(Diagnostic::warning(
                "condition-assumed",
                RemarkKind::Analysis,
                span,
                message,
            ));
        }
        Ok(Some(first.clone()))
    }

    pub(crate) fn module_file(&mut self, module: &str) -> Option<&'a File<'a>> {
        // `importlib` reaches files such as `05-wgmma.py`.
        let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| "_-".contains(c) || c.is_alphanumeric());
        let stem = module.split('.').all(is_name).then(|| module.replace('.', "/"))?;
        let paths = [format!("{stem}/__init__.py"), format!("{stem}.py")];
        let file = paths.iter().find_map(|path| self.sources.files.get(path.as_str()));
        if file.is_none() {
            self.wanted.extend(paths);
        }
        file
    }

    /// A name that a module's own text binds.
    pub(crate) fn own_member(&mut self, module: &str, name: &str) -> Found<'a> {
        if let Some(known) = self.known_member(module, name)? {
            return Ok(Some(known));
        }
        let Some(file) = super::attribute::is_foreign(module)
            .then(|| self.module_file(module))
            .flatten()
        else {
            return Ok(None);
        };
        if let Err([error, ..]) = file.parsed() {
            let line = LineIndex::new(file.text).position(error.span.start).line;
            return self.fail(
                "syntax",
                format!("{} cannot be read: line {line}: {}", file.path, error.message),
            );
        }
        self.lookup(&Place::top(file), name, u32::MAX)
    }
}
