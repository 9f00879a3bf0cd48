//! Attributes and types, and the aliases that stand for them.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{
    cursor::{Cursor, Parsed, fail},
    layouts,
};
use crate::{
    Span,
    ir::{Elem, MAX_NESTING, MAX_SLOTS, Scalar, Shape, Type, shape_fault},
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
    types: FxHashMap<&'a str, Type>,
    depth: usize,
    deepest: usize,
    aliased_bytes: usize,
    /// Whether the last descriptor type read had unsigned elements. `Type` does not keep signs.
    pub(super) unsigned_descriptor: bool,
}

pub(super) fn too_deep<T>(at: u32) -> Parsed<T> {
    fail(
        "limit-exceeded",
        Span { start: at, end: at },
        format!("this nests more than {MAX_NESTING} levels deep"),
    )
}

/// The answer to the ops and layouts with which Triton itself stages a kernel, most of which are not read.
pub(super) fn pipelined<T>(span: Span, what: &str) -> Parsed<T> {
    let message = format!(
        "`{what}` shows that this TritonGPU IR was staged through shared memory or pipelined by Triton; \
         give the kernel's .ttir file, which is beside the .ttgir in Triton's cache"
    );
    fail("already-pipelined", span, message)
}

/// `16x16x`
fn dimensions(cursor: &mut Cursor) -> Parsed<Shape> {
    let mut shape = Shape::new();
    while shape.is_empty() || cursor.rest().starts_with(|c: char| c.is_ascii_digit()) {
        shape.push(cursor.unsigned().or_else(|_| cursor.expected("a dimension"))?);
        if !cursor.rest().starts_with('x') {
            return cursor.expected("`x` and an element type");
        }
        cursor.advance(1);
    }
    Ok(shape)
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
        if cursor.sees("loc") {
            return cursor.skip_location();
        }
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

    fn nested<T>(&mut self, cursor: &mut Cursor<'a>, read: fn(&mut Self, &mut Cursor<'a>) -> Parsed<T>) -> Parsed<T> {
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
        Ok(if cursor.eat(":") {
            Attribute::Typed(Rc::new(value), self.ty(cursor)?)
        } else {
            value
        })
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
        } else if cursor.sees("<") && (name.starts_with("tt.") || name.starts_with("nvvm.")) {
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

    pub(super) fn ty(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Type> {
        self.nested(cursor, Self::type_within)
    }

    fn type_within(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Type> {
        let before = *cursor;
        if cursor.eat("tensor") {
            cursor.expect("<")?;
            return self.shaped(cursor, before.offset(), true);
        }
        // Where an op can only take a pointer, MLIR leaves out the type's name.
        if cursor.eat("!tt.ptr") || cursor.sees("<") {
            return self.pointer(cursor, before.offset());
        }
        if cursor.eat("!tt.tensordesc") {
            return self.descriptor(cursor);
        }
        if cursor.eat("!ttg.memdesc") {
            return self.memdesc(cursor);
        }
        if cursor.eat("!ttg.async.token") {
            return Ok(Type::scalar(Elem::Token));
        }
        let name = cursor.name('!');
        let word = if name.is_none() { cursor.word() } else { None };
        let span = cursor.span_from(before.offset());
        match (name, word) {
            (Some(name), _) => match self.types.get(name) {
                Some(ty) => Ok(ty.clone()),
                None if name.ends_with(".memdesc") || name.ends_with("async.token") => {
                    pipelined(span, &format!("!{name}"))
                }
                None => fail("unsupported", span, format!("the type `!{name}` is not supported")),
            },
            (_, Some(word)) => {
                let signless = word
                    .strip_prefix(['s', 'u'])
                    .filter(|rest| rest.starts_with('i'))
                    .unwrap_or(word);
                match Scalar::from_name(signless) {
                    Some(scalar) => Ok(Type::scalar(scalar)),
                    None if before.starts_line() => before.expected("a type"),
                    None => fail(
                        "unsupported",
                        span,
                        format!("`{word}` is not a type that Tilescope knows"),
                    ),
                }
            }
            _ => cursor.expected("a type"),
        }
    }

    /// `16x16xf32, layout>`
    fn shaped(&mut self, cursor: &mut Cursor<'a>, start: u32, in_registers: bool) -> Parsed<Type> {
        let shape = dimensions(cursor)?;
        if !in_registers {
            self.unsigned_descriptor = cursor.rest().starts_with("ui");
        }
        let element = self.ty(cursor)?;
        let layout = if cursor.eat(",") {
            Some((cursor.offset(), self.attribute(cursor)?))
        } else {
            None
        };
        let layout = layout
            .map(|(start, attribute)| (cursor.span_from(start), attribute))
            .filter(|_| in_registers);
        cursor.expect(">")?;
        if let Some(fault) = shape_fault(&shape) {
            return fail("invalid-shape", cursor.span_from(start), fault);
        }
        if !element.shape.is_empty() || element.is_staged() {
            return fail(
                "type-mismatch",
                cursor.span_from(start),
                "a tensor's elements are numbers or pointers",
            );
        }
        let ty = Type::tensor(element.elem, &shape);
        let Some((span, attribute)) = layout else { return Ok(ty) };
        layouts::resolve(&attribute, &shape)
            .map(|layout| ty.with_layout(layout))
            .or_else(|why| fail("invalid-layout", span, why))
    }

    /// `<16x16xf32, layout, #smem, mutable>`. A dimension in front of those that the layout covers counts slots.
    pub(super) fn memdesc(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Type> {
        let start = cursor.offset();
        cursor.expect("<")?;
        let mut shape = dimensions(cursor)?;
        let element = self.ty(cursor)?;
        cursor.expect(",")?;
        let attribute = self.attribute(cursor)?;
        let Some(rank) = layouts::shared_rank(&attribute) else {
            let name = if let Attribute::Dialect(name, _) = attribute {
                name
            } else {
                "ttg.memdesc"
            };
            return pipelined(cursor.span_from(start), &format!("#{name}"));
        };
        cursor.expect(",")?;
        self.attribute(cursor)?;
        if cursor.eat(",") {
            cursor.expect("mutable")?;
        }
        cursor.expect(">")?;
        let span = cursor.span_from(start);

        // A tile of one element has no basis to tell its rank by, and then a first dimension over 1 counts slots.
        let has_slots = rank.map_or(shape.len() > 1 && shape[0] > 1, |rank| {
            rank > 0 && shape.len() == rank + 1
        });
        let slots = has_slots.then(|| shape.remove(0));
        if let Some(fault) = shape_fault(&shape) {
            return fail("invalid-shape", span, fault);
        }
        let scalar = match element.elem {
            Elem::Scalar(scalar) if element.shape.is_empty() && scalar.bits() >= 8 => scalar,
            _ => return fail("type-mismatch", span, "shared memory holds numbers of whole bytes"),
        };
        let layout = layouts::resolve_shared(&attribute, &shape).or_else(|why| fail("invalid-layout", span, why))?;
        let tile = Type::tensor(scalar, &shape).in_shared_memory(layout);
        match slots {
            None => Ok(tile),
            Some(slots @ 1..=MAX_SLOTS) => Ok(tile.with_elem(Elem::Slots(scalar, slots))),
            Some(_) => fail(
                "invalid-shape",
                span,
                format!("a buffer has from 1 to {MAX_SLOTS} slots"),
            ),
        }
    }

    fn pointer(&mut self, cursor: &mut Cursor<'a>, start: u32) -> Parsed<Type> {
        cursor.expect("<")?;
        let pointee = self.ty(cursor)?;
        // Global, generic and constant addresses are all reached by the same loads.
        if cursor.eat(",") {
            self.attribute(cursor)?;
        }
        cursor.expect(">")?;
        match pointee.elem {
            Elem::Scalar(scalar) if pointee.is_tensor() => Ok(Type::tensor(Elem::BlockPointer(scalar), &pointee.shape)),
            Elem::Scalar(scalar) => Ok(Type::scalar(Elem::Pointer(scalar))),
            _ => fail(
                "unsupported",
                cursor.span_from(start),
                "a pointer to pointers is not supported; load an i64 and use `tt.int_to_ptr`",
            ),
        }
    }

    /// `<16x16xf32>` or, as older releases have it, `<tensor<16x16xf32>>`.
    pub(super) fn descriptor(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Type> {
        let start = cursor.offset();
        cursor.expect("<")?;
        let wrapped = cursor.eat("tensor");
        if wrapped {
            cursor.expect("<")?;
        }
        let block = self.shaped(cursor, start, false)?;
        if wrapped {
            cursor.expect(">")?;
        }
        match block.elem {
            Elem::Scalar(scalar) => Ok(block.with_elem(Elem::Descriptor(scalar))),
            _ => fail(
                "type-mismatch",
                cursor.span_from(start),
                "a descriptor's elements are numbers",
            ),
        }
    }
}
