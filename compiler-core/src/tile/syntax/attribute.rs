//! Attributes, and the aliases that stand for them and for types.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::cursor::{Cursor, Parsed, fail};
use crate::{
    Span,
    ir::{MAX_NESTING, Shape, Type},
};

#[derive(Clone, Debug)]
pub(crate) enum Attribute<'a> {
    Unit,
    /// As written: what it means depends on the type that it is given.
    Number(&'a str),
    /// A keyword, such as `true` or `acq_rel`.
    Word(&'a str),
    /// A string or a symbol.
    Text(Rc<str>),
    List(Rc<[Attribute<'a>]>),
    Dictionary(Rc<Attributes<'a>>),
    /// `#dialect.name<key = value, ..>`. A value without a key, as in `#nvvm.mma_layout<row>`, is a `Unit` of that name.
    Dialect(&'a str, Rc<Attributes<'a>>),
    /// A number or a `dense<..>`, with its type.
    Typed(Rc<Attribute<'a>>, Type),
    Signature(Rc<Signature>),
}

#[derive(Debug)]
pub(crate) struct Signature {
    pub inputs: Vec<Type>,
    pub results: Vec<Type>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Attributes<'a>(pub Vec<(&'a str, Attribute<'a>)>);

impl<'a> Attributes<'a> {
    pub(crate) fn get(&self, name: &str) -> Option<&Attribute<'a>> {
        self.0.iter().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub(crate) fn flag(&self, name: &str) -> bool {
        self.get(name)
            .is_some_and(|value| matches!(value, Attribute::Unit) || value.integer() == Some(1))
    }

    pub(crate) fn unsigned(&self, name: &str) -> Option<u32> {
        self.get(name)?.integer()?.try_into().ok()
    }
}

impl<'a> Attribute<'a> {
    pub(crate) fn integer(&self) -> Option<i128> {
        match self {
            Self::Typed(value, _) => value.integer(),
            Self::Word("true") => Some(1),
            Self::Word("false") => Some(0),
            Self::Number(text) => {
                let digits = text.trim_start_matches('-');
                let size = digits
                    .strip_prefix("0x")
                    .map_or_else(|| digits.parse(), |hex| i128::from_str_radix(hex, 16));
                size.ok().map(|size| if text.starts_with('-') { -size } else { size })
            }
            _ => None,
        }
    }

    pub(crate) fn items(&self) -> Option<&[Attribute<'a>]> {
        match self {
            Self::List(items) => Some(items),
            Self::Typed(value, _) => value.items(),
            _ => None,
        }
    }

    pub(crate) fn numbers(&self) -> Option<Shape> {
        self.items()?
            .iter()
            .map(|item| item.integer()?.try_into().ok())
            .collect()
    }

    pub(crate) fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            Self::Word(word) => Some(word),
            _ => None,
        }
    }

    pub(crate) fn entries(&self) -> Option<&Attributes<'a>> {
        match self {
            Self::Dictionary(entries) | Self::Dialect(_, entries) => Some(entries),
            _ => None,
        }
    }
}

/// The most text that a file's aliases may stand for, over all their uses. Each can double the one before it.
const MAX_ALIASED_BYTES: usize = 64 << 20;

/// An attribute with a name, measured so that aliases cannot build what the limits forbid.
struct Alias<'a> {
    value: Attribute<'a>,
    depth: usize,
    /// Its length with the aliases in it written out.
    bytes: usize,
}

/// Reads attributes and types, given the aliases defined so far.
#[derive(Default)]
pub(crate) struct Aliases<'a> {
    attributes: FxHashMap<&'a str, Alias<'a>>,
    pub(super) types: FxHashMap<&'a str, Type>,
    depth: usize,
    deepest: usize,
    aliased_bytes: usize,
    /// Whether the last descriptor type read had unsigned elements. `Type` does not keep signs.
    pub(super) unsigned_descriptor: bool,
    /// The depth of the MFMA that the last tensor type read names, or 0. `Layout` does not keep it.
    pub(super) mfma_depth: u32,
    /// Whether every dot's operand so far has been for a `#ttg.blocked` result, if there has been one.
    pub(super) dots_are_blocked: Option<bool>,
}

pub(super) fn too_deep<T>(at: u32) -> Parsed<T> {
    fail(
        "limit-exceeded",
        Span { start: at, end: at },
        format!("this nests more than {MAX_NESTING} levels deep"),
    )
}

/// The answer to the ops and types with which Triton staged a kernel before its dialects had their present names.
pub(super) fn pipelined<T>(span: Span, what: &str) -> Parsed<T> {
    let message = format!(
        "`{what}` shows that this TritonGPU IR was staged through shared memory by a Triton older than 3.6; \
         give the kernel's .ttir file, which is beside the .ttgir in Triton's cache"
    );
    fail("already-pipelined", span, message)
}

/// `[32:+4, 256:+8]`, as a list of pairs.
fn padding<'a>(cursor: &mut Cursor<'a>) -> Parsed<Attribute<'a>> {
    let number = |cursor: &mut Cursor<'a>| cursor.number().map_or_else(|| cursor.expected("a number"), Ok);
    let pair = |cursor: &mut Cursor<'a>| {
        let interval = number(cursor)?;
        cursor.expect(":")?;
        cursor.expect("+")?;
        Ok(Attribute::List(
            [interval, number(cursor)?].map(Attribute::Number).into(),
        ))
    };
    cursor.expect("[")?;
    Ok(Attribute::List(cursor.list("]", pair)?.into()))
}

impl<'a> Aliases<'a> {
    /// Reads `#name = attribute` or `!name = type`.
    pub(crate) fn define(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        if let Some(name) = cursor.name('!') {
            cursor.expect("=")?;
            let ty = self.ty(cursor)?;
            self.types.insert(name, ty);
            return Ok(());
        }
        let Some(name) = cursor.name('#') else {
            return cursor.unexpected("an alias such as `#blocked`");
        };
        cursor.expect("=")?;
        self.deepest = 0;
        let start = cursor.offset();
        let aliased_before = self.aliased_bytes;
        let value = self.attribute(cursor)?;
        let bytes = (cursor.span_from(start).end - start) as usize + (self.aliased_bytes - aliased_before);
        self.attributes.insert(
            name,
            Alias {
                value,
                depth: self.deepest,
                bytes,
            },
        );
        Ok(())
    }

    /// What `#name`, which has just been read, stands for.
    fn expand(&mut self, name: &str, span: Span) -> Parsed<Attribute<'a>> {
        let Some(alias) = self.attributes.get(name) else {
            return fail("undefined-name", span, format!("`#{name}` is not defined above"));
        };
        self.deepest = self.deepest.max(self.depth - 1 + alias.depth);
        self.aliased_bytes += alias.bytes;
        if self.deepest > MAX_NESTING {
            too_deep(span.start)
        } else if self.aliased_bytes > MAX_ALIASED_BYTES {
            let message = format!("written out, the aliases up to here take more than {MAX_ALIASED_BYTES} bytes");
            fail("limit-exceeded", span, message)
        } else {
            Ok(alias.value.clone())
        }
    }

    pub(super) fn nested<T>(
        &mut self,
        cursor: &mut Cursor<'a>,
        read: fn(&mut Self, &mut Cursor<'a>) -> Parsed<T>,
    ) -> Parsed<T> {
        if self.depth >= MAX_NESTING {
            return too_deep(cursor.offset());
        }
        self.depth += 1;
        self.deepest = self.deepest.max(self.depth);
        let result = read(self, cursor);
        self.depth -= 1;
        result
    }

    /// Adds the entries of a `{..}` to `into`, if one is next.
    pub(crate) fn dictionary(&mut self, cursor: &mut Cursor<'a>, into: &mut Attributes<'a>) -> Parsed<()> {
        if cursor.eat("{") {
            into.0.extend(cursor.list("}", |cursor| self.entry(cursor))?);
        }
        Ok(())
    }

    fn entry(&mut self, cursor: &mut Cursor<'a>) -> Parsed<(&'a str, Attribute<'a>)> {
        let before = *cursor;
        let key = match cursor.word() {
            Some(word) => word,
            None if cursor.sees("\"") => {
                cursor.string()?;
                let span = cursor.span_from(before.offset());
                &before.rest()[1..(span.end - span.start - 1) as usize]
            }
            None => return cursor.expected("an attribute's name"),
        };
        Ok((
            key,
            if cursor.eat("=") {
                self.attribute(cursor)?
            } else {
                Attribute::Unit
            },
        ))
    }

    pub(crate) fn attribute(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Attribute<'a>> {
        self.nested(cursor, Self::attribute_within)
    }

    fn attribute_within(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Attribute<'a>> {
        let value = if let Some(number) = cursor.number() {
            Attribute::Number(number)
        } else if cursor.eat("dense") {
            cursor.expect("<")?;
            let value = self.attribute(cursor)?;
            cursor.expect(">")?;
            value
        } else {
            return self.untyped_attribute(cursor);
        };
        if !cursor.eat(":") {
            return Ok(value);
        }
        // A hint has a number for each dimension, so its type may be one that no tensor of the kernel could have.
        if let Attribute::List(items) = &value
            && !items.len().is_power_of_two()
            && cursor.eat(&format!("tensor<{}xi32>", items.len()))
        {
            return Ok(value);
        }
        Ok(Attribute::Typed(Rc::new(value), self.ty(cursor)?))
    }

    fn untyped_attribute(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Attribute<'a>> {
        let start = cursor.offset();
        Ok(if cursor.sees("\"") {
            Attribute::Text(cursor.string()?.into())
        } else if cursor.sees("@") {
            Attribute::Text(cursor.symbol()?.into())
        } else if cursor.sees("(") {
            Attribute::Signature(Rc::new(self.signature(cursor)?))
        } else if cursor.eat("[") {
            Attribute::List(cursor.list("]", |cursor| self.attribute(cursor))?.into())
        } else if cursor.eat("array") {
            cursor.expect("<")?;
            cursor.word();
            cursor.eat(":");
            Attribute::List(cursor.list(">", |cursor| self.attribute(cursor))?.into())
        } else if cursor.sees("{") {
            let mut entries = Attributes::default();
            self.dictionary(cursor, &mut entries)?;
            Attribute::Dictionary(Rc::new(entries))
        } else if let Some(name) = cursor.name('#') {
            if name.contains('.') {
                return Ok(Attribute::Dialect(name, Rc::new(self.parameters(cursor, name)?)));
            }
            self.expand(name, cursor.span_from(start))?
        } else if cursor.sees("!") || cursor.sees("tensor") {
            Attribute::Typed(Rc::new(Attribute::Unit), self.ty(cursor)?)
        } else if let Some(word) = cursor.word() {
            Attribute::Word(word)
        } else {
            return cursor.expected("an attribute");
        })
    }

    fn parameters(&mut self, cursor: &mut Cursor<'a>, name: &str) -> Parsed<Attributes<'a>> {
        let mut entries = Attributes::default();
        if cursor.sees("<{") {
            cursor.advance(1);
            self.dictionary(cursor, &mut entries)?;
            while cursor.eat(",") {
                entries.0.push(self.entry(cursor)?);
            }
            cursor.expect(">")?;
        } else if name == "ttg.padded_shared" && cursor.eat("<") {
            entries.0.push(("padding", padding(cursor)?));
            self.dictionary(cursor, &mut entries)?;
            cursor.expect(">")?;
        } else if cursor.sees("<")
            && ["tt.", "ttng.", "nvvm."]
                .iter()
                .any(|dialect| name.starts_with(dialect))
        {
            cursor.advance(1);
            entries.0 = cursor.list(">", |cursor| self.entry(cursor))?;
        } else if cursor.sees("<") {
            cursor.skip_brackets("<", ">")?;
        }
        Ok(entries)
    }

    /// `(inputs) -> results`
    pub(super) fn signature(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Signature> {
        cursor.expect("(")?;
        let inputs = cursor.list(")", |cursor| self.ty(cursor))?;
        cursor.expect("->")?;
        Ok(Signature {
            inputs,
            results: self.results(cursor)?,
        })
    }

    /// One type, or any number in parentheses.
    pub(super) fn results(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Vec<Type>> {
        if !cursor.eat("(") {
            return Ok(vec![self.ty(cursor)?]);
        }
        cursor.list(")", |cursor| {
            let ty = self.ty(cursor)?;
            self.dictionary(cursor, &mut Attributes::default())?;
            Ok(ty)
        })
    }
}
