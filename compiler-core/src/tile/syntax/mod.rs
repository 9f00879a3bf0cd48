//! Triton IR as text: reading it, carrying on past errors, and printing it.

mod attribute;
mod body;
mod control;
mod cursor;
mod editor;
mod fixes;
mod foreign;
mod gpu_meaning;
mod gpu_ops;
mod gpu_spelling;
mod layouts;
mod locations;
mod meaning;
mod memory_layouts;
mod named_layouts;
mod ops;
mod partitions;
mod print;
mod spelling;
mod statement;
#[cfg(test)]
mod tests;
mod types;

pub(crate) use attribute::{Aliases, Attribute, Attributes};
pub(crate) use cursor::{Cursor, Parsed, fail};
pub use editor::{op_summaries, strip_locations};
pub(crate) use fixes::fix;
pub(crate) use foreign::foreign_text;
pub(crate) use locations::Locations;
pub use locations::{LocatedFile, located_files};
pub(crate) use meaning::op_kind;
pub(crate) use named_layouts::{layout_for, read_layout, read_type};
pub(crate) use print::{ModuleAttributes, print};
pub(crate) use spelling::{op_name, quoted};

use self::{body::Body, statement::Statement};
use crate::{
    Diagnostic, Span, Target,
    ir::{BlockId, Function, MAX_NESTING, Module},
};

/// Past this many, more errors only bury the first.
pub(crate) const MAX_ERRORS: usize = 100;

const NO_CLUSTERS: &str = "clusters of several CTAs are not supported; `num_ctas` must be 1";

/// What could be read of a text.
pub(crate) struct Reading<'a> {
    /// Its functions are in the text's order, and unverified.
    pub module: Module,
    pub errors: Vec<Diagnostic>,
    /// The operands that could not be resolved. Whatever else is wrong with their ops only follows from that.
    pub unreliable: Vec<Span>,
    /// Whether an op had to be left out, so that its block may lack a terminator or its module a function.
    pub incomplete: bool,
    pub locations: Locations<'a>,
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    aliases: Aliases<'a>,
    locations: Locations<'a>,
    body: Body<'a>,
    module: Module,
    errors: Vec<Diagnostic>,
    unreliable: Vec<Span>,
    incomplete: bool,
    ops: usize,
}

pub(crate) fn parse(source: &str) -> Reading<'_> {
    let (aliases, body, module, errors, unreliable) = Default::default();
    let mut parser = Parser {
        cursor: Cursor::new(source),
        aliases,
        locations: Locations::default(),
        body,
        module,
        errors,
        unreliable,
        incomplete: false,
        ops: 0,
    };
    parser.items(0);
    if parser.aliases.dots_are_blocked == Some(true) && parser.module.functions.first().is_some_and(is_sketch) {
        parser.module.as_written = false;
    }
    let Parser {
        module,
        errors,
        unreliable,
        incomplete,
        mut locations,
        ..
    } = parser;
    locations.finish(module.functions.first().map(|function| function.span));
    Reading {
        module,
        errors,
        unreliable,
        incomplete,
        locations,
    }
}

/// Triton passes no tensor to a kernel. One that takes them is written by hand, as lit tests are, so a blocked dot in it
/// has yet to be given an instruction.
fn is_sketch(kernel: &Function) -> bool {
    let takes_tensor = |&entry: &BlockId| kernel[entry].args.iter().any(|&value| kernel.ty(value).is_tensor());
    kernel.body.first().is_some_and(takes_tensor) && !kernel.is_staged()
}

/// Whether mending anything else in a file with this error would be wasted work.
pub(crate) fn ends_reading(error: &Diagnostic) -> bool {
    error.code == "already-pipelined" || error.code == "limit-exceeded"
}

impl<'a> Parser<'a> {
    /// Reports `error`, and resumes after the statement that began at `start`.
    fn recover(&mut self, start: Cursor<'a>, error: Diagnostic) {
        // Each region that the end of the text cuts short would say so.
        let repeated = self.cursor.is_done() && self.errors.last().is_some_and(|last| last.message == error.message);
        let final_word = ends_reading(&error);
        self.errors.extend((!repeated).then_some(error));
        self.incomplete = true;
        if final_word {
            self.cursor.advance(self.cursor.rest().len());
        } else if !self.cursor.is_done() {
            let reached = self.cursor;
            self.cursor = start;
            self.cursor.skip_statement();
            if self.cursor.offset() < reached.offset() && reached.starts_line() {
                self.cursor = reached;
            }
        }
    }

    /// Aliases, modules and functions, up to the end of the text or of the enclosing module.
    fn items(&mut self, depth: usize) {
        while !self.cursor.is_done() && (depth == 0 || !self.cursor.sees("}")) && self.errors.len() < MAX_ERRORS {
            let before = self.cursor;
            if let Err(error) = self.item(depth) {
                self.recover(before, *error);
            }
        }
    }

    fn item(&mut self, depth: usize) -> Parsed<()> {
        let before = self.cursor;
        if self.cursor.sees("{-#") {
            // MLIR's footer of resources, such as the pipeline that reproduces a crash.
            let rest = self.cursor.rest();
            self.cursor.advance(rest.find("#-}").map_or(rest.len(), |end| end + 3));
            return Ok(());
        }
        if self.locations.define(&mut self.cursor)? {
            return Ok(());
        }
        if self.cursor.sees("#") || self.cursor.sees("!") {
            return self.aliases.define(&mut self.cursor);
        }
        match self.op_name() {
            Some(("module" | "builtin.module", generic)) => {
                self.module(generic, depth)?;
                self.cursor.skip_location()
            }
            Some(("tt.func" | "func.func", generic)) => self.function(generic),
            Some((name, _)) if name.contains('.') && ops::find(name).is_none() => {
                body::unknown_op(name, self.cursor.span_from(before.offset()))
            }
            _ => before.unexpected("`module` or `tt.func`"),
        }
    }

    fn module(&mut self, generic: bool, depth: usize) -> Parsed<()> {
        if depth >= MAX_NESTING {
            return attribute::too_deep(self.cursor.offset());
        }
        let mut start = self.cursor.offset();
        let mut attributes = Attributes::default();
        if generic {
            self.no_operands(&mut attributes)?;
        } else {
            self.cursor.name('@');
            if self.cursor.eat("attributes") {
                self.aliases.dictionary(&mut self.cursor, &mut attributes)?;
            }
        }
        let mut span = self.cursor.span_from(start);
        let open = self.cursor.offset();
        self.cursor.expect("{")?;
        self.items(depth + 1);
        if !self.cursor.eat("}") {
            let unclosed = fail(
                "syntax",
                Span {
                    start: open,
                    end: open + 1,
                },
                "this `{` is never closed",
            );
            return if self.errors.is_empty() { unclosed } else { Ok(()) };
        }
        if generic {
            start = self.cursor.offset();
            self.after_region(&mut attributes)?;
            span = self.cursor.span_from(start);
        }
        if let Err(error) = self.module_attributes(&attributes, span) {
            self.errors.push(*error);
        }
        Ok(())
    }

    fn module_attributes(&mut self, attributes: &Attributes, span: Span) -> Parsed<()> {
        let get = |name: &str| {
            ["ttg", "triton_gpu"]
                .iter()
                .find_map(|dialect| attributes.get(&format!("{dialect}.{name}")))
        };
        if get("num-ctas").is_some_and(|count| count.integer() != Some(1)) {
            return fail("unsupported", span, NO_CLUSTERS);
        }
        if let Some(count) = get("num-warps") {
            let count = count
                .integer()
                .and_then(|count| u32::try_from(count).ok())
                .filter(|count| count.is_power_of_two() && *count <= 32);
            let Some(count) = count else {
                return fail(
                    "invalid-attribute",
                    span,
                    "`ttg.num-warps` must be 1, 2, 4, 8, 16 or 32",
                );
            };
            self.module.num_warps = Some(count);
        }
        if let Some(target) = get("target").and_then(Attribute::text) {
            let name = target.replace("cuda:", "sm_").replace("hip:", "");
            self.module.target = Some(name.parse::<Target>().or_else(|why| fail("unsupported", span, why))?);
            self.module.as_written = !attributes.flag(ops::OWN_STAGE);
        }
        self.module.max_registers = attributes.unsigned("ttg.maxnreg");
        Ok(())
    }

    /// The generic form of a module or a function, up to its region.
    fn no_operands(&mut self, attributes: &mut Attributes<'a>) -> Parsed<()> {
        ["(", ")"].into_iter().try_for_each(|token| self.cursor.expect(token))?;
        self.properties(attributes)?;
        self.cursor.expect("(")
    }

    fn after_region(&mut self, attributes: &mut Attributes<'a>) -> Parsed<()> {
        self.cursor.expect(")")?;
        self.aliases.dictionary(&mut self.cursor, attributes)?;
        self.cursor.expect(":")?;
        self.aliases.signature(&mut self.cursor).map(drop)
    }

    fn function(&mut self, generic: bool) -> Parsed<()> {
        self.body = Body::default();
        let function = if generic {
            self.generic_function()?
        } else {
            self.custom_function()?
        };
        let span = function.span;
        self.module.functions.push(function);
        self.locations.mark(span, &mut self.cursor)
    }

    fn custom_function(&mut self) -> Parsed<Function> {
        let public = self.cursor.eat("public") || !(self.cursor.eat("private") || self.cursor.eat("nested"));
        let start = self.cursor.offset();
        let name = self.cursor.symbol()?;
        let span = self.cursor.span_from(start);
        let arguments = self.arguments()?;
        let result_types = if self.cursor.eat("->") {
            self.aliases.results(&mut self.cursor)?
        } else {
            Vec::new()
        };
        if self.cursor.eat("attributes") {
            self.aliases.dictionary(&mut self.cursor, &mut Attributes::default())?;
        }
        let body = self.region(arguments)?;
        Ok(Function {
            name,
            public,
            span,
            result_types,
            body,
            ..std::mem::take(&mut self.body.function)
        })
    }

    fn generic_function(&mut self) -> Parsed<Function> {
        let start = self.cursor.offset();
        let mut attributes = Attributes::default();
        self.no_operands(&mut attributes)?;
        let span = self.cursor.span_from(start);
        let body = self.region(Vec::new())?;
        self.after_region(&mut attributes)?;
        let text = |name| attributes.get(name).and_then(Attribute::text);
        let (Some(name), Some(Attribute::Signature(signature))) = (text("sym_name"), attributes.get("function_type"))
        else {
            return fail(
                "invalid-attribute",
                span,
                "a function needs `sym_name` and `function_type`",
            );
        };
        let mut function = std::mem::take(&mut self.body.function);
        let arguments = body
            .first()
            .map(|&entry| function[entry].args.clone())
            .unwrap_or_default();
        if !arguments
            .iter()
            .map(|&argument| function.ty(argument))
            .eq(&signature.inputs)
        {
            return fail(
                "type-mismatch",
                span,
                "the first block's arguments differ from `function_type`",
            );
        }
        for (argument, given) in arguments.into_iter().zip(
            attributes
                .get("arg_attrs")
                .and_then(Attribute::items)
                .unwrap_or_default(),
        ) {
            function.values[argument].hints = given
                .entries()
                .and_then(|given| Statement::hints(given, function.ty(argument), None));
        }
        let public = text("sym_visibility").is_none_or(|visibility| visibility == "public");
        Ok(Function {
            name: name.into(),
            public,
            span,
            result_types: signature.results.clone(),
            body,
            ..function
        })
    }
}
