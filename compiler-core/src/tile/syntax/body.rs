//! A function's body: regions, blocks and ops, and the names that tie them together.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::{
    MAX_ERRORS, Parser,
    attribute::{Attributes, pipelined, too_deep},
    cursor::{Parsed, fail},
    gpu_ops::is_for_clusters,
    ops::{self, OpSyntax},
    partitions::bind_captures,
    statement::{Operand, Statement},
};
use crate::{Diagnostic, Span, ir::*};

/// A name as it is defined, and how many values it stands for.
#[derive(Clone, Copy)]
pub(super) struct Name<'a> {
    pub text: &'a str,
    pub span: Span,
    pub count: u32,
}

/// A block's argument, before its block exists.
pub(super) struct Argument<'a> {
    pub name: Name<'a>,
    pub ty: Type,
    pub attributes: Attributes<'a>,
}

#[derive(Clone)]
struct Binding {
    span: Span,
    /// Empty if the op that defines the name could not be read.
    values: SmallVec<[Value; 2]>,
}

/// The function being read.
#[derive(Default)]
pub(super) struct Body<'a> {
    pub function: Function,
    bindings: FxHashMap<&'a str, Binding>,
    /// The names bound in the open regions, in order.
    bound: Vec<&'a str>,
    /// For each open region: its labelled blocks, each with the place of its first use until it is defined.
    labels: Vec<FxHashMap<&'a str, (BlockId, Option<Span>)>>,
    /// Uses of names that were not bound yet, which a later block may still define.
    forward: Vec<(OpId, usize, Operand<'a>)>,
}

impl<'a> Parser<'a> {
    pub(super) fn name(&mut self) -> Parsed<Name<'a>> {
        let start = self.cursor.offset();
        let Some(text) = self.cursor.name('%') else {
            return self.cursor.expected("a name such as `%x`");
        };
        Ok(Name {
            text,
            span: self.cursor.span_from(start),
            count: 1,
        })
    }

    /// `(%name: type {attributes} loc(..), ..)`
    pub(super) fn arguments(&mut self) -> Parsed<Vec<Argument<'a>>> {
        self.cursor.expect("(")?;
        let mut arguments = Vec::new();
        while !self.cursor.list_ends(")", arguments.is_empty())? {
            let name = self.name()?;
            self.cursor.expect(":")?;
            let ty = self.aliases.ty(&mut self.cursor)?;
            let mut attributes = Attributes::default();
            self.aliases.dictionary(&mut self.cursor, &mut attributes)?;
            self.locations.mark(name.span, &mut self.cursor)?;
            arguments.push(Argument { name, ty, attributes });
        }
        Ok(arguments)
    }

    fn bind(&mut self, name: Name<'a>, values: SmallVec<[Value; 2]>) {
        for (index, &value) in values.iter().enumerate() {
            let text: Rc<str> = if name.count == 1 {
                name.text.into()
            } else {
                format!("{}#{index}", name.text).into()
            };
            self.body.function.values[value].name = Some((text, name.span));
        }
        match self.body.bindings.insert(
            name.text,
            Binding {
                span: name.span,
                values,
            },
        ) {
            None => self.body.bound.push(name.text),
            Some(first) => {
                let error = Diagnostic::error(
                    "duplicate-name",
                    name.span,
                    format!("`%{}` is defined twice", name.text),
                );
                self.errors.push(error.label(first.span, "first defined here"));
            }
        }
    }

    fn add_arguments(&mut self, block: BlockId, arguments: Vec<Argument<'a>>) {
        for Argument { name, ty, attributes } in arguments {
            let hints = Statement::hints(&attributes, &ty, None);
            let value = self.body.function.add_argument(block, ty);
            self.body.function.values[value].hints = hints;
            self.bind(name, smallvec![value]);
        }
    }

    /// `^name`, as the target of a branch.
    pub(super) fn successor(&mut self) -> Parsed<BlockId> {
        let start = self.cursor.offset();
        let Some(label) = self.cursor.name('^') else {
            return self.cursor.expected("a block such as `^bb1`");
        };
        let Body { labels, function, .. } = &mut self.body;
        let labels = labels.last_mut().expect("ops are read within a region");
        Ok(labels
            .entry(label)
            .or_insert_with(|| (function.add_block(), Some(self.cursor.span_from(start))))
            .0)
    }

    /// `{ blocks }`, whose first block takes `arguments` unless it has a label of its own.
    pub(super) fn region(&mut self, arguments: Vec<Argument<'a>>) -> Parsed<Vec<BlockId>> {
        if self.body.labels.len() >= MAX_NESTING {
            return too_deep(self.cursor.offset());
        }
        let start = self.cursor.offset();
        self.cursor.expect("{")?;
        let outer = (self.body.bound.len(), self.body.forward.len());
        self.body.labels.push(FxHashMap::default());
        let mut blocks = Vec::new();
        if !self.cursor.sees("^") || !arguments.is_empty() {
            blocks.push(self.body.function.add_block());
            self.add_arguments(blocks[0], arguments);
        }
        while !self.cursor.sees("}") && !self.cursor.is_done() && self.errors.len() < MAX_ERRORS {
            let before = self.cursor;
            let read = match blocks.last() {
                Some(&block) if !self.cursor.sees("^") => self.op(block),
                _ => self.label(&mut blocks),
            };
            if let Err(error) = read {
                self.recover(before, *error);
            }
        }
        self.close_region(outer, blocks.len() > 1);
        if !self.cursor.eat("}") {
            self.cursor.advance(self.cursor.rest().len());
            return fail("syntax", Span { start, end: start + 1 }, "this `{` is never closed");
        }
        Ok(blocks)
    }

    /// A region that sees none of the names outside it.
    pub(super) fn isolated_region(&mut self, arguments: Vec<Argument<'a>>) -> Parsed<Vec<BlockId>> {
        let outer = std::mem::take(&mut self.body.bindings);
        let region = self.region(arguments);
        self.body.bindings = outer;
        region
    }

    fn label(&mut self, blocks: &mut Vec<BlockId>) -> Parsed<()> {
        let start = self.cursor.offset();
        let label = self.cursor.clone().name('^').unwrap_or_default();
        let block = self
            .successor()
            .inspect_err(|_| blocks.push(self.body.function.add_block()))?;
        let undefined = self
            .body
            .labels
            .last_mut()
            .and_then(|labels| labels.get_mut(label)?.1.take());
        if undefined.is_none() {
            return fail(
                "duplicate-name",
                self.cursor.span_from(start),
                format!("`^{label}` is defined twice"),
            );
        }
        blocks.push(block);
        let arguments = if self.cursor.sees("(") {
            self.arguments()?
        } else {
            Vec::new()
        };
        self.add_arguments(block, arguments);
        self.cursor.expect(":")
    }

    /// Settles what the region left open, and forgets its names.
    fn close_region(&mut self, (bound, forward): (usize, usize), has_branches: bool) {
        let labels = self.body.labels.pop().unwrap_or_default();
        for (label, span) in labels.into_iter().filter_map(|(label, (_, used))| Some((label, used?))) {
            self.errors.push(Diagnostic::error(
                "undefined-name",
                span,
                format!("no block is labelled `^{label}`"),
            ));
            self.unreliable.push(span);
        }
        for (op, at, operand) in self.body.forward.split_off(forward) {
            let later = self.body.bindings.get(operand.name).map(|binding| binding.span);
            if has_branches && later.is_some() {
                if let Some(value) = self.resolve(&operand) {
                    self.body.function.ops[op].operands[at] = value;
                }
            } else if later.is_none() && !self.body.labels.is_empty() {
                self.body.forward.push((op, at, operand));
            } else {
                let how = if later.is_some() {
                    "used before it is defined"
                } else {
                    "not defined here"
                };
                let error = Diagnostic::error("undefined-name", operand.span, format!("`%{}` is {how}", operand.name));
                self.errors.push(
                    later
                        .into_iter()
                        .fold(error, |error, span| error.label(span, "defined here")),
                );
                self.unreliable.push(operand.span);
            }
        }
        for name in self.body.bound.drain(bound..) {
            self.body.bindings.remove(name);
        }
    }

    /// The value of a name that is bound. Where it gives none, the fault has been reported.
    fn resolve(&mut self, operand: &Operand) -> Option<Value> {
        let Binding { span, values } = &self.body.bindings[operand.name];
        let value = values.get(operand.index as usize).copied();
        let fault = match (value.map(|value| self.body.function.ty(value)), &operand.written_type) {
            (Some(ty), Some(written)) if ty != written => Some((
                "type-mismatch",
                format!("`%{}` is used as `{written}`, but it is `{ty}`", operand.name),
            )),
            (Some(_), _) => return value,
            (None, _) if values.is_empty() => None,
            (None, _) => Some((
                "undefined-name",
                format!("`%{}` has only {} results", operand.name, values.len()),
            )),
        };
        self.errors.extend(
            fault.map(|(code, message)| Diagnostic::error(code, operand.span, message).label(*span, "defined here")),
        );
        self.unreliable.push(operand.span);
        None
    }

    fn op(&mut self, block: BlockId) -> Parsed<()> {
        let start = self.cursor.offset();
        let mut names = Vec::new();
        let read = self.result_names(&mut names).and_then(|()| self.statement(start));
        let added = read.and_then(|(statement, syntax)| self.add_op(block, *statement, syntax, &names));
        if added.is_err() {
            // Bound to nothing, so that their uses raise no more errors.
            names.retain(|name| !self.body.bindings.contains_key(name.text));
            names.into_iter().for_each(|name| self.bind(name, SmallVec::new()));
        }
        added
    }

    fn result_names(&mut self, names: &mut Vec<Name<'a>>) -> Parsed<()> {
        while if names.is_empty() {
            self.cursor.sees("%")
        } else {
            self.cursor.eat(",")
        } {
            let name = self.name()?;
            names.push(Name {
                count: if self.cursor.eat(":") {
                    self.cursor.unsigned()?
                } else {
                    1
                },
                ..name
            });
        }
        if names.is_empty() {
            Ok(())
        } else {
            self.cursor.expect("=")
        }
    }

    fn statement(&mut self, start: u32) -> Parsed<(Box<Statement<'a>>, &'static OpSyntax)> {
        let before = self.cursor;
        let Some((written, generic)) = self.op_name() else {
            return if start == before.offset() {
                before.unexpected("an op")
            } else {
                before.expected("an op")
            };
        };
        let mut statement = Box::new(Statement {
            name: ops::modern_name(written),
            ..Statement::default()
        });
        let Some(syntax) = ops::find(statement.name) else {
            return unknown_op(written, self.cursor.span_from(before.offset()));
        };
        if generic || syntax.form.is_empty() {
            self.own_form(&mut statement, generic)?;
        } else {
            statement.read_form(syntax.form, &mut self.cursor, &mut self.aliases)?;
        }
        statement.unsigned_descriptor = self.aliases.unsigned_descriptor;
        statement.mfma_depth = self.aliases.mfma_depth;
        statement.span = self.cursor.span_from(start);
        if !statement.regions.is_empty() {
            let text = &before.rest()[..(statement.span.end - before.offset()) as usize];
            let first_line = text.lines().next().unwrap_or_default().trim_end();
            statement.span.end = before.offset() + first_line.len() as u32;
        }
        self.locations.mark(statement.span, &mut self.cursor)?;
        if !(self.cursor.starts_line()
            || self.cursor.is_done()
            || self.cursor.rest().starts_with(['}', '%', '"', '^'])
            || self.sees_op())
        {
            return self.cursor.unexpected("the end of the line");
        }
        Ok((statement, syntax))
    }

    fn sees_op(&self) -> bool {
        self.cursor.clone().word().is_some_and(|word| ops::find(word).is_some())
    }

    /// With whether it is quoted, as in the generic form.
    pub(super) fn op_name(&mut self) -> Option<(&'a str, bool)> {
        let Some(quoted) = self.cursor.rest().strip_prefix('"') else {
            return Some((self.cursor.word()?, false));
        };
        let name = quoted
            .split(['"', '\n'])
            .next()
            .filter(|name| quoted[name.len()..].starts_with('"'))?;
        self.cursor.advance(name.len() + 2);
        Some((name, true))
    }

    fn add_op(
        &mut self,
        block: BlockId,
        statement: Statement<'a>,
        syntax: &OpSyntax,
        names: &[Name<'a>],
    ) -> Parsed<()> {
        let span = statement.span;
        let Some(kind) = statement.kind(syntax)? else {
            return Ok(());
        };
        let mut types = statement
            .results
            .clone()
            .map_or_else(|| statement.implied_results(&kind), Ok)?;
        if statement.gives_token {
            types.insert(types.len().min(1), Type::scalar(Elem::Token));
        }
        let named: u64 = names.iter().map(|name| u64::from(name.count)).sum();
        if !names.is_empty() && named != types.len() as u64 {
            return fail(
                "syntax",
                span,
                format!(
                    "`{}` gives {} results here, but {named} are named",
                    statement.name,
                    types.len()
                ),
            );
        }
        let may_branch = matches!(
            kind,
            OpKind::Reduce { .. } | OpKind::Scan { .. } | OpKind::MapElementwise { .. }
        );
        if if may_branch {
            statement.regions.len() > 1
        } else {
            statement.regions.iter().any(|blocks| blocks.len() > 1)
        } {
            return fail("syntax", span, format!("`{}` has too many blocks", statement.name));
        }
        self.ops += 1;
        if self.ops > MAX_OPS {
            return fail(
                "limit-exceeded",
                span,
                format!("a module may have at most {MAX_OPS} ops"),
            );
        }

        let op = self.body.function.append(block, kind, &[], span);
        for (at, operand) in statement.operands.into_iter().enumerate() {
            let known = self.body.bindings.contains_key(operand.name);
            let value = if known { self.resolve(&operand) } else { None };
            // The stand-in is replaced once the name is found, or else there is an error.
            let value = value.unwrap_or_else(|| {
                let detached = self.body.function.add_block();
                self.body.function.add_argument(detached, Type::scalar(Scalar::I32))
            });
            self.body.function.ops[op].operands.push(value);
            self.body.forward.extend((!known).then_some((op, at, operand)));
        }
        let function = &mut self.body.function;
        function.ops[op].regions = statement.regions.into_iter().flatten().collect();
        bind_captures(function, op)?;
        for ty in types {
            let hints = Statement::hints(&statement.attributes, &ty, Some(statement.span));
            let value = function.add_result(op, ty);
            function.values[value].hints = hints;
        }
        let mut results = function[op].results.clone().into_iter();
        for &name in names {
            self.bind(name, results.by_ref().take(name.count as usize).collect());
        }
        Ok(())
    }
}

pub(super) fn unknown_op<T>(name: &str, span: Span) -> Parsed<T> {
    let (dialect, short) = name.split_once('.').unwrap_or(("", name));
    if matches!(dialect, "triton_gpu" | "triton_nvidia_gpu") {
        return pipelined(span, name);
    }
    if is_for_clusters(name) {
        return fail("unsupported", span, super::NO_CLUSTERS);
    }
    let error = Diagnostic::error("unsupported", span, format!("the op `{name}` is not supported"));
    let near = ops::all().find(|op| one_edit_apart(op.name, name) || op.name.ends_with(&format!(".{short}")));
    Err(Box::new(near.into_iter().fold(error, |error, op| {
        error.note(format!("did you mean `{}`?", op.name))
    })))
}

/// Whether the two differ by one changed, added or dropped character, or by one swap.
fn one_edit_apart(a: &str, b: &str) -> bool {
    // The lengths first, since a name may be as long as the source.
    a.len().abs_diff(b.len()) <= 1 && strsim::osa_distance(a, b) <= 1
}
