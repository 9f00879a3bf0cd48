//! Reading types.

use std::rc::Rc;

use super::{
    attribute::{Aliases, pipelined},
    cursor::{Cursor, Parsed, fail},
    layouts, memory_layouts,
};
use crate::ir::{Elem, MAX_SLOTS, Scalar, Shape, Type, shape_fault};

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

/// `16x16`
fn bare_shape(cursor: &mut Cursor) -> Parsed<Shape> {
    let mut shape = Shape::from_elem(cursor.unsigned()?, 1);
    while cursor.rest().starts_with('x') {
        cursor.advance(1);
        shape.push(cursor.unsigned()?);
    }
    Ok(shape)
}

impl<'a> Aliases<'a> {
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
        let layout = layout.map(|(start, attribute)| (cursor.span_from(start), attribute));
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
        self.mfma_depth = layout
            .as_ref()
            .and_then(|(_, attribute)| layouts::mfma_depth(attribute))
            .unwrap_or(0);
        let Some((span, attribute)) = layout else { return Ok(ty) };
        if let Some(is_blocked) = layouts::is_operand_of_blocked(&attribute) {
            *self.dots_are_blocked.get_or_insert(true) &= is_blocked;
        }
        if layouts::is_of_small_blocks(&attribute) {
            return fail(
                "unsupported",
                span,
                "the layouts of CDNA's 4x4, 4x64 and 64x4 MFMAs are not supported",
            );
        }
        let encoded = if in_registers {
            layouts::resolve(&attribute, &shape).map(|layout| ty.with_layout(layout))
        } else {
            // A descriptor's layout may leave out leading dimensions of size 1, as the tiles that it loads then do.
            let spare = memory_layouts::rank(&attribute).map_or(0, |rank| shape.len().saturating_sub(rank));
            let laid_out = &shape[shape.iter().take(spare).take_while(|&&size| size == 1).count()..];
            let resolve_within =
                |whole: &[u32]| memory_layouts::resolve(&attribute, element.elem.scalar(), laid_out, whole);
            let encoding = resolve_within(laid_out).or_else(|why| match *laid_out {
                // A gather's block is one row of a tile that has enough of them for its swizzle.
                [1, columns] => resolve_within(&[8, columns]),
                _ => Err(why),
            });
            encoding.map(|encoding| Type {
                encoding: Some(Rc::new(encoding)),
                ..ty
            })
        };
        encoded.or_else(|why| fail("invalid-layout", span, why))
    }

    /// `<16x16xf32, layout, space, mutable, 16x64>`. A dimension in front of those that the layout covers counts slots.
    /// The last shape is the one that was allocated, if this is a slice of it.
    pub(super) fn memdesc(&mut self, cursor: &mut Cursor<'a>) -> Parsed<Type> {
        let start = cursor.offset();
        cursor.expect("<")?;
        let mut shape = dimensions(cursor)?;
        let element = self.ty(cursor)?;
        cursor.expect(",")?;
        let attribute = self.attribute(cursor)?;
        cursor.expect(",")?;
        self.attribute(cursor)?;
        let mut allocated = shape.clone();
        while cursor.eat(",") {
            if !cursor.eat("mutable") {
                allocated = bare_shape(cursor)?;
            }
        }
        cursor.expect(">")?;
        let span = cursor.span_from(start);

        // A tile of one element has no basis to tell its rank by, and then a first dimension over 1 counts slots.
        let has_slots = memory_layouts::rank(&attribute).map_or(shape.len() > 1 && shape[0] > 1, |rank| {
            rank > 0 && shape.len() == rank + 1
        });
        let slots = has_slots.then(|| shape.remove(0));
        let whole = &allocated[allocated.len().saturating_sub(shape.len())..];
        if let Some(fault) = shape_fault(&shape).or_else(|| shape_fault(whole)) {
            return fail("invalid-shape", span, fault);
        }
        if whole.len() < shape.len() || shape.iter().zip(whole).any(|(part, all)| part > all) {
            return fail(
                "invalid-shape",
                span,
                "a slice must lie within the shape that was allocated",
            );
        }
        let scalar = match element.elem {
            Elem::Scalar(scalar) if element.shape.is_empty() && scalar.bits() >= 8 => scalar,
            _ => return fail("type-mismatch", span, "a memdesc holds numbers of whole bytes"),
        };
        let elem = match slots {
            None => Elem::Shared(scalar),
            Some(slots @ 1..=MAX_SLOTS) => Elem::Slots(scalar, slots),
            Some(_) => {
                return fail(
                    "invalid-shape",
                    span,
                    format!("a buffer has from 1 to {MAX_SLOTS} slots"),
                );
            }
        };
        let encoding = memory_layouts::resolve(&attribute, scalar, &shape, whole);
        let encoding = Some(Rc::new(encoding.or_else(|why| fail("invalid-layout", span, why))?));
        Ok(Type { elem, shape, encoding })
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
            Elem::Scalar(scalar) if block.tensor_memory_layout().is_none() => {
                Ok(block.with_elem(Elem::Descriptor(scalar)))
            }
            _ => fail(
                "type-mismatch",
                cursor.span_from(start),
                "a descriptor's elements are numbers, and any layout is one of shared memory",
            ),
        }
    }
}
