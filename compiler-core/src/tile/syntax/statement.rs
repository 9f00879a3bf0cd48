//! One op as it was written, and reading its custom form from the table.

use smallvec::SmallVec;

use super::{
    attribute::{Aliases, Attribute, Attributes},
    cursor::{Cursor, Parsed, fail},
};
use crate::{
    Span,
    ir::{BlockId, Type},
};

/// A use of a value: `%name`, or `%name#index`.
#[derive(Clone, Debug)]
pub(super) struct Operand<'a> {
    pub name: &'a str,
    pub index: u32,
    pub span: Span,
    /// The group that it belongs to, as the op's form numbers them.
    pub group: u8,
    pub written_type: Option<Type>,
}

#[derive(Default)]
pub(super) struct Statement<'a> {
    pub name: &'a str,
    pub span: Span,
    /// In the generic form's order.
    pub operands: Vec<Operand<'a>>,
    pub attributes: Attributes<'a>,
    /// Absent where they follow from the operands' types.
    pub results: Option<Vec<Type>>,
    pub regions: Vec<Vec<BlockId>>,
    pub successors: SmallVec<[BlockId; 2]>,
    pub unsigned_descriptor: bool,
    /// Of the last tensor type in it, as `Aliases` has it.
    pub mfma_depth: u32,
    /// Whether it has a token among its results, which its form gives no type.
    pub gives_token: bool,
}

/// The group of a form's `barriers`. Their predicates are the next.
pub(super) const BARRIERS_GROUP: u8 = 7;

/// Up to any attributes, location or comment. It is empty if the op's name ended the line.
fn rest_of_line<'a>(cursor: &mut Cursor<'a>) -> &'a str {
    if cursor.starts_line() {
        return "";
    }
    let line = cursor.rest().lines().next().unwrap_or_default();
    let line = cursor.advance(line.find("loc(").unwrap_or(line.len()));
    line.split(['{', '/']).next().unwrap_or_default().trim()
}

/// Reads `%name` or `%name#index`.
pub(super) fn operand<'a>(cursor: &mut Cursor<'a>) -> Parsed<Operand<'a>> {
    // A line that stops short must not take the next line's result for its operand.
    let name = if starts_definition(*cursor) {
        None
    } else {
        cursor.clone().name('%')
    };
    let Some(name) = name else {
        return cursor.expected("a value such as `%x`");
    };
    let start = cursor.offset();
    cursor.name('%');
    let index = if !cursor.starts_line() && cursor.eat("#") {
        cursor.unsigned()?
    } else {
        0
    };
    Ok(Operand {
        name,
        index,
        span: cursor.span_from(start),
        group: 0,
        written_type: None,
    })
}

fn starts_definition(mut cursor: Cursor) -> bool {
    if !cursor.starts_line() {
        return false;
    }
    // Real ops have few names, and a bound keeps long lists of operands linear.
    for _ in 0..8 {
        if cursor.name('%').is_none() || (cursor.eat(":") && cursor.unsigned().is_err()) || !cursor.eat(",") {
            break;
        }
    }
    cursor.sees("=")
}

/// Gives each of `operands` the type at its place in `types`.
pub(super) fn assign_types(operands: &mut [Operand], types: Vec<Type>, span: Span) -> Parsed<()> {
    if operands.len() != types.len() {
        return fail(
            "syntax",
            span,
            format!("{} types are given for {} operands", types.len(), operands.len()),
        );
    }
    operands
        .iter_mut()
        .zip(types)
        .for_each(|(operand, ty)| operand.written_type = Some(ty));
    Ok(())
}

impl<'a> Statement<'a> {
    /// Reads the first of the spellings in `forms` that fits, or reports the error of the one that got furthest.
    pub(super) fn read_form(
        &mut self,
        forms: &'static str,
        cursor: &mut Cursor<'a>,
        aliases: &mut Aliases<'a>,
    ) -> Parsed<()> {
        let mut furthest: Parsed<()> = Ok(());
        for form in forms.split('|') {
            let mut attempt = *cursor;
            match self.follow(form, &mut attempt, aliases) {
                Ok(()) => {
                    *cursor = attempt;
                    tiny_sort::stable::sort_by_key(&mut self.operands, |operand| operand.group);
                    return Ok(());
                }
                Err(error) if furthest.as_ref().is_err_and(|best| best.span.start >= error.span.start) => {}
                error => furthest = error,
            }
            *self = Self {
                name: self.name,
                ..Self::default()
            };
        }
        furthest
    }

    fn follow(&mut self, form: &'static str, cursor: &mut Cursor<'a>, aliases: &mut Aliases<'a>) -> Parsed<()> {
        let mut items = form.split_ascii_whitespace();
        while let Some(item) = items.next() {
            match item.as_bytes() {
                b"?(" => {
                    if !self.sees_optional(items.clone(), *cursor) {
                        items.find(|&item| item == ")?");
                    }
                }
                b")?" => {}
                b"{}" => aliases.dictionary(cursor, &mut self.attributes)?,
                &[sigil @ (b'%' | b'*'), digit] => {
                    let mut more = sigil == b'%' || cursor.sees("%");
                    while more {
                        self.operands.push(Operand {
                            group: digit - b'0',
                            ..operand(cursor)?
                        });
                        more = sigil == b'*' && cursor.eat(",");
                    }
                }
                &[b't', digit @ b'0'..=b'9'] => {
                    for (at, operand) in self
                        .operands
                        .iter_mut()
                        .filter(|operand| operand.group == digit - b'0')
                        .enumerate()
                    {
                        if at > 0 {
                            cursor.expect(",")?;
                        }
                        operand.written_type = Some(aliases.ty(cursor)?);
                    }
                }
                &[b'm', digit @ b'0'..=b'9'] => {
                    cursor.eat("!ttg.memdesc");
                    let ty = aliases.memdesc(cursor)?;
                    let mut group = self.operands.iter_mut().filter(|operand| operand.group == digit - b'0');
                    group.next().expect("the form has read the operand").written_type = Some(ty);
                }
                b"r" => self.results = Some(vec![aliases.ty(cursor)?; if self.name == "tt.split" { 2 } else { 1 }]),
                b"rd" => {
                    cursor.eat("!tt.tensordesc");
                    self.results = Some(vec![aliases.descriptor(cursor)?]);
                }
                b"r*" => {
                    let mut types = Vec::new();
                    while types.is_empty() || cursor.eat(",") {
                        types.push(aliases.ty(cursor)?);
                    }
                    self.results = Some(types);
                }
                b"_" => drop(operand(cursor)?),
                b"dep" if cursor.eat("[") => {
                    if !cursor.sees("]") {
                        operand(cursor)?;
                    }
                    cursor.expect("]")?;
                    self.gives_token = true;
                }
                b"dep" => {}
                b"barriers" => self.read_barriers(cursor)?,
                b"line" => self.attributes.0.push(("text", Attribute::Word(rest_of_line(cursor)))),
                [b'#', ..] => {
                    let number = cursor.number().map_or_else(|| cursor.expected("a number"), Ok)?;
                    self.attributes.0.push((&item[1..], Attribute::Number(number)));
                }
                b"fn" => self.read_signature(cursor, aliases)?,
                // Neither list changes what we compile: no overflow or NaN is assumed away, and every barrier is a full one.
                b"flags" => while cursor.word().is_some() && cursor.eat(",") {},
                b"addressSpaces" => while !cursor.starts_line() && cursor.word().is_some() && cursor.eat("|") {},
                [b'$', ..] if cursor.starts_line() && cursor.rest().starts_with(char::is_alphabetic) => {
                    return cursor.expected(&format!("the op's `{}`", &item[1..]));
                }
                [b'$', ..] => self.attributes.0.push((&item[1..], aliases.attribute(cursor)?)),
                [b'!', ..] => self
                    .attributes
                    .0
                    .extend(cursor.eat(&item[1..]).then_some((&item[1..], Attribute::Unit))),
                _ => cursor.expect(item)?,
            }
        }
        Ok(())
    }

    fn read_barriers(&mut self, cursor: &mut Cursor<'a>) -> Parsed<()> {
        while cursor.eat(",") {
            self.operands.push(Operand {
                group: BARRIERS_GROUP,
                ..operand(cursor)?
            });
            cursor.expect("[")?;
            self.operands.push(Operand {
                group: BARRIERS_GROUP + 1,
                ..operand(cursor)?
            });
            cursor.expect("]")?;
        }
        Ok(())
    }

    /// Whether the optional part that begins with `items` is there, going by its first two.
    fn sees_optional(&self, items: impl Iterator<Item = &'static str>, mut cursor: Cursor) -> bool {
        for item in items.take(2) {
            match item.as_bytes() {
                [b'%' | b'*', _] => return cursor.sees("%") && !starts_definition(cursor),
                &[b't', digit @ b'0'..=b'9'] => {
                    return self.operands.iter().any(|operand| operand.group == digit - b'0');
                }
                _ if !cursor.eat(item) => return false,
                _ if item != "," && item != ":" => break,
                _ => {}
            }
        }
        true
    }

    pub(super) fn read_signature(&mut self, cursor: &mut Cursor<'a>, aliases: &mut Aliases<'a>) -> Parsed<()> {
        let start = cursor.offset();
        let signature = aliases.signature(cursor)?;
        self.results = Some(signature.results);
        assign_types(&mut self.operands, signature.inputs, cursor.span_from(start))
    }
}
