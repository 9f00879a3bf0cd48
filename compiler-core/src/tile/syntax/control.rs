//! The forms that the table cannot describe: the generic one, and those with regions or successors.

use super::{
    Parser,
    attribute::{Attribute, Attributes},
    body::{Argument, Name},
    cursor::{Parsed, fail},
    statement::{Operand, Statement, assign_types, operand},
};
use crate::ir::{BlockId, OpKind, Scalar, Type};

impl<'a> Parser<'a> {
    pub(super) fn own_form(&mut self, statement: &mut Statement<'a>, generic: bool) -> Parsed<()> {
        let start = self.cursor.offset();
        match statement.name {
            _ if generic => self.generic(statement)?,
            "scf.for" => self.for_loop(statement)?,
            "scf.if" => self.conditional(statement)?,
            "scf.while" => self.while_loop(statement)?,
            "ttg.warp_specialize" => self.specialisation(statement)?,
            "cf.br" => self.edge(statement)?,
            "cf.cond_br" => {
                statement.operands.push(operand(&mut self.cursor)?);
                for _ in 0..2 {
                    self.cursor.expect(",")?;
                    self.edge(statement)?;
                }
            }
            name => {
                return fail(
                    "syntax",
                    self.cursor.span_from(start),
                    format!("this op has only the generic form: `\"{name}\"(..)`"),
                );
            }
        }
        if !generic {
            self.cursor.eat("attributes");
            self.aliases.dictionary(&mut self.cursor, &mut statement.attributes)?;
        }
        if matches!(statement.name, "scf.for" | "scf.if") && statement.results.as_ref().is_none_or(Vec::is_empty) {
            statement
                .regions
                .iter()
                .flatten()
                .for_each(|&block| self.imply_yield(block, start));
        }
        Ok(())
    }

    /// A `scf.yield` of nothing may be left out.
    fn imply_yield(&mut self, block: BlockId, at: u32) {
        let function = &mut self.body.function;
        if function[block]
            .ops
            .last()
            .is_none_or(|&op| !function[op].kind.is_terminator())
        {
            function.append(block, OpKind::Yield, &[], crate::Span { start: at, end: at });
        }
    }

    /// `(operands) [successors] <{properties}> (regions) {attributes} : (types) -> types`
    pub(super) fn generic(&mut self, statement: &mut Statement<'a>) -> Parsed<()> {
        self.cursor.expect("(")?;
        statement.operands = self.cursor.list(")", operand)?;
        if self.cursor.eat("[") {
            while !self.cursor.list_ends("]", statement.successors.is_empty())? {
                statement.successors.push(self.successor()?);
            }
        }
        self.properties(&mut statement.attributes)?;
        if self.cursor.eat("(") {
            while !self.cursor.list_ends(")", statement.regions.is_empty())? {
                statement.regions.push(self.region(Vec::new())?);
            }
        }
        self.aliases.dictionary(&mut self.cursor, &mut statement.attributes)?;
        self.cursor.expect(":")?;
        statement.read_signature(&mut self.cursor, &mut self.aliases)
    }

    pub(super) fn properties(&mut self, into: &mut Attributes<'a>) -> Parsed<()> {
        if self.cursor.eat("<") {
            self.aliases.dictionary(&mut self.cursor, into)?;
            self.cursor.expect(">")?;
        }
        Ok(())
    }

    /// `(%argument = %initial, ..)`
    fn carried(&mut self) -> Parsed<(Vec<Name<'a>>, Vec<Operand<'a>>)> {
        self.cursor.expect("(")?;
        let mut names = Vec::new();
        let mut initial = Vec::new();
        while !self.cursor.list_ends(")", names.is_empty())? {
            names.push(self.name()?);
            self.cursor.expect("=")?;
            initial.push(operand(&mut self.cursor)?);
        }
        Ok((names, initial))
    }

    fn for_loop(&mut self, statement: &mut Statement<'a>) -> Parsed<()> {
        if self.cursor.eat("unsigned") {
            statement.attributes.0.push(("unsignedCmp", Attribute::Unit));
        }
        let mut names = vec![self.name()?];
        for keyword in ["=", "to", "step"] {
            self.cursor.expect(keyword)?;
            statement.operands.push(operand(&mut self.cursor)?);
        }
        let start = self.cursor.offset();
        let mut types = Vec::new();
        if self.cursor.eat("iter_args") {
            let (carried, initial) = self.carried()?;
            names.extend(carried);
            statement.operands.extend(initial);
            self.cursor.expect("->")?;
            types = self.aliases.results(&mut self.cursor)?;
        }
        assign_types(
            &mut statement.operands[3..],
            types.clone(),
            self.cursor.span_from(start),
        )?;
        statement.results = Some(types.clone());
        if !self.cursor.eat(":") {
            return self
                .cursor
                .expected("`:` and the induction variable's type, such as `: i32`");
        }
        types.insert(0, self.aliases.ty(&mut self.cursor)?);
        statement.operands[0].written_type = Some(types[0].clone());
        statement.regions.push(self.region(arguments(names, types))?);
        Ok(())
    }

    fn conditional(&mut self, statement: &mut Statement<'a>) -> Parsed<()> {
        statement.operands.push(Operand {
            written_type: Some(Type::scalar(Scalar::I1)),
            ..operand(&mut self.cursor)?
        });
        statement.results = Some(if self.cursor.eat("->") {
            self.aliases.results(&mut self.cursor)?
        } else {
            Vec::new()
        });
        statement.regions.push(self.region(Vec::new())?);
        statement.regions.push(if self.cursor.eat("else") {
            self.region(Vec::new())?
        } else {
            vec![self.body.function.add_block()]
        });
        Ok(())
    }

    fn while_loop(&mut self, statement: &mut Statement<'a>) -> Parsed<()> {
        let (names, initial) = if self.cursor.sees("(") {
            self.carried()?
        } else {
            Default::default()
        };
        statement.operands = initial;
        self.cursor.expect(":")?;
        statement.read_signature(&mut self.cursor, &mut self.aliases)?;
        let types = statement
            .operands
            .iter()
            .filter_map(|operand| operand.written_type.clone())
            .collect();
        statement.regions.push(self.region(arguments(names, types))?);
        self.cursor.expect("do")?;
        statement.regions.push(self.region(Vec::new())?);
        Ok(())
    }

    /// `^block` or `^block(operands : types)`
    fn edge(&mut self, statement: &mut Statement<'a>) -> Parsed<()> {
        statement.successors.push(self.successor()?);
        let start = self.cursor.offset();
        if self.cursor.eat("(") {
            let mut operands = self.cursor.list(":", operand)?;
            let types = self.cursor.list(")", |cursor| self.aliases.ty(cursor))?;
            assign_types(&mut operands, types, self.cursor.span_from(start))?;
            statement.operands.extend(operands);
        }
        Ok(())
    }
}

fn arguments(names: Vec<Name<'_>>, types: Vec<Type>) -> Vec<Argument<'_>> {
    names
        .into_iter()
        .zip(types)
        .map(|(name, ty)| Argument {
            name,
            ty,
            attributes: Attributes::default(),
        })
        .collect()
}
