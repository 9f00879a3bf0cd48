//! Reading `ttg.warp_specialize`.
//!
//! In the text a partition sees only its own arguments, which stand for the op's operands. In the IR it uses those
//! values themselves, so that no analysis need follow them across.

use rustc_hash::FxHashMap;

use super::{
    Parser,
    attribute::Attribute,
    cursor::{Parsed, fail},
    statement::{Statement, operand},
};
use crate::ir::{Function, OpId, Value};

impl<'a> Parser<'a> {
    /// `(captures) attributes {..} default {..} partition0(arguments) num_warps(4) {..} .. : (types) -> types`
    pub(super) fn specialisation(&mut self, statement: &mut Statement<'a>) -> Parsed<()> {
        self.cursor.expect("(")?;
        statement.operands = self.cursor.list(")", operand)?;
        if self.cursor.eat("attributes") {
            self.aliases.dictionary(&mut self.cursor, &mut statement.attributes)?;
        }
        self.cursor.expect("default")?;
        statement.regions.push(self.region(Vec::new())?);

        let mut warps = Vec::new();
        while self.cursor.rest().starts_with("partition") {
            self.cursor.word();
            let arguments = self.arguments()?;
            self.cursor.expect("num_warps")?;
            self.cursor.expect("(")?;
            let count = self
                .cursor
                .number()
                .map_or_else(|| self.cursor.expected("a number"), Ok)?;
            warps.push(Attribute::Number(count));
            self.cursor.expect(")")?;
            statement.regions.push(self.isolated_region(arguments)?);
        }
        statement
            .attributes
            .0
            .push(("partitionNumWarps", Attribute::List(warps.into())));
        self.cursor.expect(":")?;
        statement.read_signature(&mut self.cursor, &mut self.aliases)
    }
}

/// Replaces the arguments of each of the op's partitions by the values that it captures.
pub(super) fn bind_captures(function: &mut Function, id: OpId) -> Parsed<()> {
    let op = function[id].clone();
    for (_, region) in op.partitions() {
        let arguments = std::mem::take(&mut function.blocks[region].args);
        let ty = |&value: &Value| function.ty(value);
        if !arguments.iter().map(ty).eq(op.operands.iter().map(ty)) {
            let message = "each partition must take arguments of the types of the captured values";
            return fail("type-mismatch", op.span, message);
        }
        let captured: FxHashMap<Value, Value> = arguments.into_iter().zip(op.operands.iter().copied()).collect();
        for inner in function.walk(region) {
            for operand in &mut function.ops[inner].operands {
                *operand = captured.get(operand).copied().unwrap_or(*operand);
            }
        }
    }
    Ok(())
}
