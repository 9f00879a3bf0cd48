//! Reads functions whose ops are `nvvm.mma.sync` and what it takes to chain them: constants and struct fields.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Function, Part, Placed, Register, attributes::MmaAttributes};
use crate::{
    Diagnostic, Scalar, Span,
    syntax::{Aliases, Attribute, Attributes, Cursor, MAX_ERRORS, Parsed, fail},
};

/// More fields than any instruction's result has, many times over.
const MAX_FIELDS: usize = 256;

struct Parser<'a> {
    cursor: Cursor<'a>,
    aliases: Aliases<'a>,
    types: FxHashMap<&'a str, Vec<Register>>,
    values: FxHashMap<&'a str, Vec<Part>>,
    function: Function,
}

/// The functions that could be read, and an error for each that could not.
pub(super) fn functions(source: &str) -> (Vec<Function>, Vec<Diagnostic>) {
    let (aliases, types, values, function) = Default::default();
    let mut parser = Parser {
        cursor: Cursor::new(source),
        aliases,
        types,
        values,
        function,
    };
    let mut functions = Vec::new();
    let mut errors = Vec::new();
    let mut names = FxHashSet::default();
    let mut modules = 0;
    while !parser.cursor.is_done() && errors.len() < MAX_ERRORS {
        match parser.item(&mut modules) {
            Ok(Some(function)) if !names.insert(function.name.clone()) => {
                errors.push(Diagnostic::error(
                    "duplicate-name",
                    function.span,
                    format!("`@{}` is defined twice", function.name),
                ));
            }
            Ok(function) => functions.extend(function),
            Err(error) => {
                errors.push(*error);
                let rest = parser.cursor.rest();
                let mut starts = rest.match_indices(".func").filter_map(|(at, _)| at.checked_sub(4));
                let next = starts.find(|&at| matches!(rest.get(at..at + 4), Some("llvm" | "func")) && at > 0);
                parser.cursor.advance(next.unwrap_or(rest.len()));
            }
        }
    }
    if errors.is_empty() && modules > 0 {
        errors.extend(parser.cursor.expect("}").err().map(|error| *error));
    }
    if errors.is_empty() && functions.iter().all(|function| function.mmas.is_empty()) {
        errors.push(Diagnostic::error(
            "no-kernel",
            Span::default(),
            "no function has an nvvm.mma.sync",
        ));
    }
    (functions, errors)
}

impl<'a> Parser<'a> {
    /// A function, an alias, or either end of a module. `modules` counts those that are open.
    fn item(&mut self, modules: &mut usize) -> Parsed<Option<Function>> {
        if self.cursor.eat("llvm.func") || self.cursor.eat("func.func") {
            return self.function().map(Some);
        }
        if self.cursor.eat("module") || self.cursor.eat("gpu.module") {
            self.cursor.name('@');
            self.skip_attributes()?;
            self.cursor.expect("{")?;
            *modules += 1;
        } else if *modules > 0 && self.cursor.eat("}") {
            *modules -= 1;
            self.cursor.skip_location()?;
        } else if let Some(name) = self.cursor.name('!') {
            self.cursor.expect("=")?;
            let ty = self.ty()?;
            self.types.insert(name, ty);
        } else if self.cursor.sees("#") {
            self.aliases.define(&mut self.cursor)?;
        } else {
            return self.cursor.unexpected("`llvm.func`");
        }
        Ok(None)
    }

    fn skip_attributes(&mut self) -> Parsed<()> {
        if self.cursor.eat("attributes") {
            self.aliases.dictionary(&mut self.cursor, &mut Attributes::default())
        } else {
            Ok(())
        }
    }

    fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.cursor.list_ends(close, items.is_empty())? {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn register(&mut self) -> Parsed<Register> {
        let start = self.cursor.offset();
        if let Some(name) = self.cursor.name('!') {
            let Some(&[ty]) = self.types.get(name).map(Vec::as_slice) else {
                return fail(
                    "unsupported",
                    self.cursor.span_from(start),
                    format!("`!{name}` is not a type that one register holds"),
                );
            };
            return Ok(ty);
        }
        let found = Register::ALL.into_iter().find(|ty| self.cursor.eat(ty.name()));
        found.map_or_else(
            || self.cursor.expected("i32, f32, f64, vector<2xf16> or vector<2xbf16>"),
            Ok,
        )
    }

    /// A register's type, or those of a struct's fields.
    fn ty(&mut self) -> Parsed<Vec<Register>> {
        let start = self.cursor.offset();
        let mut ahead = self.cursor;
        if let Some(ty) = ahead.name('!').and_then(|name| self.types.get(name)) {
            self.cursor = ahead;
            return Ok(ty.clone());
        }
        if !self.cursor.eat("!llvm.struct") {
            return Ok(vec![self.register()?]);
        }
        self.cursor.expect("<")?;
        self.cursor.expect("(")?;
        let fields = self.list(")", Self::register)?;
        self.cursor.expect(">")?;
        if !(1..=MAX_FIELDS).contains(&fields.len()) {
            return fail(
                "limit-exceeded",
                self.cursor.span_from(start),
                format!("a struct must have 1 to {MAX_FIELDS} fields"),
            );
        }
        Ok(fields)
    }

    fn new_parts(&mut self, types: &[Register]) -> Vec<Part> {
        let first = self.function.parts;
        self.function.parts += types.len();
        types
            .iter()
            .zip(first..)
            .map(|(&ty, number)| Part { ty, number })
            .collect()
    }

    fn name(&mut self) -> Parsed<Placed<&'a str>> {
        let start = self.cursor.offset();
        let Some(name) = self.cursor.name('%') else {
            return self.cursor.expected("a value such as `%a`");
        };
        Ok((name, self.cursor.span_from(start)))
    }

    fn define(&mut self, (name, span): Placed<&'a str>, parts: Vec<Part>) -> Parsed<()> {
        match self.values.insert(name, parts) {
            Some(_) => fail("duplicate-name", span, format!("`%{name}` is defined twice")),
            None => Ok(()),
        }
    }

    fn value(&mut self) -> Parsed<Placed<Vec<Part>>> {
        let (name, span) = self.name()?;
        let undefined = || fail("undefined-name", span, format!("`%{name}` is not defined above"));
        self.values
            .get(name)
            .map_or_else(undefined, |parts| Ok((parts.clone(), span)))
    }

    fn part(&mut self) -> Parsed<Placed<Part>> {
        let (parts, span) = self.value()?;
        let [part] = parts[..] else {
            return fail(
                "type-mismatch",
                span,
                "this is a struct; take a field with llvm.extractvalue",
            );
        };
        Ok((part, span))
    }

    fn function(&mut self) -> Parsed<Function> {
        self.values.clear();
        // Linkage and visibility.
        while self.cursor.word().is_some() {}
        let start = self.cursor.offset();
        let name = self.cursor.symbol()?;
        self.function = Function {
            name,
            span: self.cursor.span_from(start),
            ..Function::default()
        };
        self.cursor.expect("(")?;
        self.list(")", |parser| {
            let (name, span) = parser.name()?;
            parser.cursor.expect(":")?;
            let types = parser.ty()?;
            parser.cursor.skip_location()?;
            let parts = parser.new_parts(&types);
            parser
                .function
                .parameters
                .extend(parts.iter().map(|&part| (name.into(), span, part)));
            parser.define((name, span), parts)
        })?;
        let declared = if self.cursor.eat("->") { self.ty()? } else { Vec::new() };
        self.skip_attributes()?;
        self.cursor.expect("{")?;
        while !["llvm.return", "func.return", "return"]
            .iter()
            .any(|name| self.cursor.eat(name))
        {
            self.op()?;
            self.cursor.skip_location()?;
        }
        let mut returned = (Vec::new(), self.function.span);
        if self.cursor.sees("%") {
            returned = self.value()?;
            self.typed(&returned)?;
        }
        check_types(&returned, &declared)?;
        self.cursor.skip_location()?;
        self.cursor.expect("}")?;
        self.cursor.skip_location()?;
        Ok(Function {
            returned: returned.0,
            ..std::mem::take(&mut self.function)
        })
    }

    /// Reads `: type`, which must be that of `value`.
    fn typed(&mut self, value: &Placed<Vec<Part>>) -> Parsed<()> {
        self.cursor.expect(":")?;
        check_types(value, &self.ty()?)
    }

    fn op(&mut self) -> Parsed<()> {
        let start = self.cursor.offset();
        let result = if self.cursor.sees("%") {
            Some(self.name()?)
        } else {
            None
        };
        if result.is_some() {
            self.cursor.expect("=")?;
        }
        let generic = self.cursor.eat("\"nvvm.mma.sync\"");
        let parts = match if generic {
            Some("nvvm.mma.sync")
        } else {
            self.cursor.word()
        } {
            Some("nvvm.mma.sync") => self.mma(start, generic)?,
            Some("llvm.extractvalue") => {
                let (fields, index) = self.field()?;
                vec![fields[index]]
            }
            Some("llvm.insertvalue") => {
                let (part, span) = self.part()?;
                self.cursor.expect(",")?;
                let (mut fields, index) = self.field()?;
                check_types(&(vec![part], span), &[fields[index].ty])?;
                fields[index] = part;
                fields
            }
            Some("llvm.mlir.undef" | "llvm.mlir.poison" | "llvm.mlir.zero") => self.constant(None)?,
            Some("llvm.mlir.constant") => {
                self.cursor.expect("(")?;
                let dense = self.cursor.eat("dense<");
                let Some(number) = self.cursor.number() else {
                    return self.cursor.expected("a number");
                };
                let span = self.cursor.span_from(start);
                if dense {
                    self.cursor.expect(">")?;
                }
                if self.cursor.eat(":") {
                    self.register()?;
                }
                self.cursor.expect(")")?;
                self.constant(Some((number, span)))?
            }
            Some(name) => {
                let message =
                    format!("`{name}` is not supported: beside nvvm.mma.sync, only constants and struct fields are");
                return fail("unsupported", self.cursor.span_from(start), message);
            }
            None => return self.cursor.expected("an op"),
        };
        result.map_or(Ok(()), |name| self.define(name, parts))
    }

    /// `%struct[index] : type`
    fn field(&mut self) -> Parsed<(Vec<Part>, usize)> {
        let value = self.value()?;
        self.cursor.expect("[")?;
        let index = self.cursor.unsigned()? as usize;
        self.cursor.expect("]")?;
        self.typed(&value)?;
        if index >= value.0.len() {
            return fail(
                "type-mismatch",
                value.1,
                format!("this struct has {} fields, so there is no field {index}", value.0.len()),
            );
        }
        Ok((value.0, index))
    }

    /// Reads `: type`. Every element is `number`, or else zero.
    fn constant(&mut self, number: Option<Placed<&str>>) -> Parsed<Vec<Part>> {
        self.cursor.expect(":")?;
        let types = self.ty()?;
        let parts = self.new_parts(&types);
        let (text, span) = number.unwrap_or(("0", self.function.span));
        for &part in &parts {
            let float = |scalar: Scalar| text.parse().ok().map(|value| scalar.encode(value));
            let bits = match part.ty {
                Register::I32 => text
                    .parse::<i32>()
                    .map(|value| value as u32)
                    .or_else(|_| text.parse())
                    .ok()
                    .map(u64::from),
                Register::F32 => float(Scalar::F32),
                Register::F64 => float(Scalar::F64),
                Register::F16Pair => float(Scalar::F16).map(|half| half * 0x1_0001),
                Register::BF16Pair => float(Scalar::BF16).map(|half| half * 0x1_0001),
            };
            let Some(bits) = bits else {
                return fail(
                    "invalid-attribute",
                    span,
                    format!("`{text}` is not a decimal {}", part.ty.name()),
                );
            };
            self.function.constants.push((part, bits));
        }
        Ok(parts)
    }

    /// Adds the entries of a `{..}`, if one is next, each with the place of its value.
    fn attributes(&mut self, into: &mut Vec<(&'a str, Placed<Attribute<'a>>)>) -> Parsed<()> {
        if self.cursor.eat("{") {
            into.extend(self.list("}", |parser| {
                let Some(key) = parser.cursor.word() else {
                    return parser.cursor.expected("an attribute's name");
                };
                parser.cursor.expect("=")?;
                let start = parser.cursor.offset();
                Ok((
                    key,
                    (
                        parser.aliases.attribute(&mut parser.cursor)?,
                        parser.cursor.span_from(start),
                    ),
                ))
            })?);
        }
        Ok(())
    }

    fn mma(&mut self, start: u32, generic: bool) -> Parsed<Vec<Part>> {
        let mut operands = Vec::new();
        let mut counts = Vec::new();
        let mut entries = Vec::new();
        for group in if generic { &[""][..] } else { &["A", "B", "C"] } {
            if !generic {
                self.cursor.expect(group)?;
            }
            self.cursor.expect(if generic { "(" } else { "[" })?;
            let parts = self.list(if generic { ")" } else { "]" }, Self::part)?;
            counts.push(parts.len());
            operands.extend(parts);
        }
        let span = self.cursor.span_from(start);
        if self.cursor.eat("<") {
            self.attributes(&mut entries)?;
            self.cursor.expect(">")?;
        }
        self.attributes(&mut entries)?;
        let attributes = MmaAttributes { entries, op: span };
        if generic {
            let sizes = attributes
                .required("operandSegmentSizes")?
                .0
                .numbers()
                .unwrap_or_default();
            counts = sizes.into_iter().map(|size| size as usize).collect();
        }
        if counts.len() != 3
            || counts.contains(&0)
            || counts.iter().map(|&count| count as u64).sum::<u64>() != operands.len() as u64
        {
            return fail("mma-fragments", span, "A, B and C each need at least one value");
        }
        self.cursor.expect(":")?;
        self.cursor.expect("(")?;
        let mut types = self.list(")", Self::register)?;
        if !generic && types.len() == 3 {
            types = types
                .iter()
                .zip(&counts)
                .flat_map(|(&ty, &count)| vec![ty; count])
                .collect();
        } else if !generic || types.len() != operands.len() {
            return fail("type-mismatch", span, "its type must list the types of A, B and C");
        }
        operands
            .iter()
            .zip(types)
            .try_for_each(|(&(part, span), ty)| check_types(&(vec![part], span), &[ty]))?;
        self.cursor.expect("->")?;
        let types = self.ty()?;
        let results = self.new_parts(&types);
        let mut parts = operands.into_iter().map(|(part, _)| part);
        let operands = [0, 1, 2].map(|group| parts.by_ref().take(counts[group]).collect());
        self.function.mmas.push(attributes.describe(operands, results.clone())?);
        Ok(results)
    }
}

fn check_types((parts, span): &Placed<Vec<Part>>, declared: &[Register]) -> Parsed<()> {
    let actual: Vec<Register> = parts.iter().map(|part| part.ty).collect();
    if actual == declared {
        return Ok(());
    }
    let spell = |types: &[Register]| format!("({})", types.iter().map(|ty| ty.name()).collect::<Vec<_>>().join(", "));
    fail(
        "type-mismatch",
        *span,
        format!("this gives {}, where {} is declared", spell(&actual), spell(declared)),
    )
}
