//! A kernel on its way through the model of Triton's passes, with what they need to edit it in place: each value's users
//! and encoding, and each op's block.
//!
//! A draft is never run or verified. It keeps only what bears on layouts and on memory.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::encoding::{Encoding, Encodings};
use crate::{
    ir::{BlockId, Def, Function, Op, OpId, OpKind, Type, Value, dense_map},
    layout::{Layout, Threads},
};

pub(super) type Users = SmallVec<[OpId; 4]>;

/// Where an op goes.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Before(OpId),
    After(OpId),
    /// As early as can be for an op that uses this value.
    AfterValue(Value),
}

pub(super) struct Draft {
    function: Function,
    pub encodings: Encodings,
    encoding_of: SecondaryMap<Value, Option<Encoding>>,
    /// Once for each use, the oldest first.
    users: SecondaryMap<Value, Users>,
    /// Absent once the op is erased.
    blocks: SecondaryMap<OpId, Option<BlockId>>,
    owners: SecondaryMap<BlockId, Option<OpId>>,
    /// For an op that a pass made, the kernel's op that it stands for or serves.
    pub origins: SecondaryMap<OpId, Option<OpId>>,
}

impl std::ops::Index<OpId> for Draft {
    type Output = Op;

    fn index(&self, op: OpId) -> &Op {
        &self.function[op]
    }
}

impl Draft {
    pub(super) fn new(function: Function, threads: Threads) -> Self {
        let mut draft = Self {
            encodings: Encodings::new(threads),
            encoding_of: dense_map(function.values.len()),
            users: dense_map(function.values.len()),
            blocks: dense_map(function.ops.len()),
            owners: SecondaryMap::new(),
            origins: SecondaryMap::new(),
            function,
        };
        draft.index_block(draft.function.entry());
        draft
    }

    fn index_block(&mut self, block: BlockId) {
        for op in self.function[block].ops.clone() {
            self.blocks[op] = Some(block);
            self.add_uses(op);
            for region in self.regions(op) {
                self.owners[region] = Some(op);
                self.index_block(region);
            }
        }
    }

    /// The function, with each tensor's encoding as its layout.
    pub(super) fn laid_out(&mut self) -> &Function {
        for (value, data) in &mut self.function.values {
            let is_in_use = !self.users[value].is_empty();
            if let Some(encoding) = self.encoding_of[value].filter(|_| is_in_use) {
                data.ty = data
                    .ty
                    .with_layout(Layout::clone(&self.encodings.layout(encoding, &data.ty.shape)));
            }
        }
        &self.function
    }

    pub(super) fn function(&self) -> &Function {
        &self.function
    }

    pub(super) fn ty(&self, value: Value) -> &Type {
        self.function.ty(value)
    }

    /// Absent for any value but a tensor in registers.
    pub(super) fn encoding(&self, value: Value) -> Option<Encoding> {
        self.encoding_of[value]
    }

    pub(super) fn tensor_encoding(&self, tensor: Value) -> Encoding {
        self.encoding_of[tensor].expect("every tensor has an encoding")
    }

    pub(super) fn set_encoding(&mut self, value: Value, encoding: Encoding) {
        self.encoding_of[value] = Some(encoding);
    }

    pub(super) fn layout(&self, tensor: Value) -> Rc<Layout> {
        self.encodings
            .layout(self.tensor_encoding(tensor), &self.ty(tensor).shape)
    }

    pub(super) fn result(&self, op: OpId) -> Value {
        self[op].results[0]
    }

    pub(super) fn definer(&self, value: Value) -> Option<OpId> {
        match self.function.values[value].def {
            Def::Result(op, _) => Some(op),
            Def::Argument(..) => None,
        }
    }

    /// The op that defines `value`, if it is of this kind.
    pub(super) fn defined_by(&self, value: Value, kind: &OpKind) -> Option<OpId> {
        self.definer(value).filter(|&op| self[op].kind == *kind)
    }

    pub(super) fn users(&self, value: Value) -> &Users {
        &self.users[value]
    }

    pub(super) fn only_user(&self, value: Value) -> Option<OpId> {
        <[OpId; 1]>::try_from(&self.users[value][..]).ok().map(|[user]| user)
    }

    pub(super) fn origin(&self, op: OpId) -> OpId {
        self.origins[op].unwrap_or(op)
    }

    pub(super) fn is_erased(&self, op: OpId) -> bool {
        self.blocks[op].is_none()
    }

    pub(super) fn block(&self, op: OpId) -> BlockId {
        self.blocks[op].expect("the op is in the kernel")
    }

    pub(super) fn block_of(&self, value: Value) -> BlockId {
        match self.function.values[value].def {
            Def::Result(op, _) => self.block(op),
            Def::Argument(block, _) => block,
        }
    }

    pub(super) fn owner(&self, block: BlockId) -> Option<OpId> {
        self.owners[block]
    }

    pub(super) fn parent(&self, op: OpId) -> Option<OpId> {
        self.owners[self.block(op)]
    }

    /// The op itself, and then each that is around it.
    pub(super) fn ancestors(&self, op: OpId) -> impl Iterator<Item = OpId> {
        std::iter::successors(Some(op), |&op| self.parent(op))
    }

    pub(super) fn ancestor_in(&self, block: BlockId, op: OpId) -> Option<OpId> {
        self.ancestors(op).find(|&ancestor| self.block(ancestor) == block)
    }

    /// The innermost `scf.for` around the op.
    pub(super) fn loop_around(&self, op: OpId) -> Option<OpId> {
        self.ancestors(op).skip(1).find(|&outer| self[outer].as_for().is_some())
    }

    pub(super) fn is_defined_within(&self, value: Value, outer: OpId) -> bool {
        let owner = self.owners[self.block_of(value)];
        owner.is_some_and(|owner| self.ancestors(owner).any(|ancestor| ancestor == outer))
    }

    pub(super) fn position(&self, op: OpId) -> usize {
        let ops = &self.function[self.block(op)].ops;
        ops.iter()
            .position(|&other| other == op)
            .expect("an op is in its block")
    }

    pub(super) fn dominates(&self, value: Value, user: OpId) -> bool {
        if self.definer(value).is_some_and(|op| self.is_erased(op)) {
            return false;
        }
        let Some(ancestor) = self.ancestor_in(self.block_of(value), user) else {
            return false;
        };
        self.definer(value)
            .is_none_or(|op| self.position(op) < self.position(ancestor))
    }

    /// Those of control flow. The model does not look into a reduction's.
    pub(super) fn regions(&self, op: OpId) -> SmallVec<[BlockId; 2]> {
        if self[op].kind.is_control_flow() {
            self[op].regions.clone()
        } else {
            SmallVec::new()
        }
    }

    /// The ops of `block` and of its control flow, each before those that it contains.
    pub(super) fn ops_in(&self, block: BlockId) -> Vec<OpId> {
        let mut found = Vec::with_capacity(2 * self.function[block].ops.len());
        self.collect(block, &mut found);
        found
    }

    fn collect(&self, block: BlockId, found: &mut Vec<OpId>) {
        for &op in &self.function[block].ops {
            found.push(op);
            if self[op].kind.is_control_flow() {
                self[op].regions.iter().for_each(|&region| self.collect(region, found));
            }
        }
    }

    pub(super) fn ops(&self) -> Vec<OpId> {
        self.ops_in(self.function.entry())
    }

    pub(super) fn ops_where(&self, is_wanted: impl Fn(&Op) -> bool) -> Vec<OpId> {
        let mut ops = self.ops();
        ops.retain(|&op| is_wanted(&self[op]));
        ops
    }

    pub(super) fn conversions(&self) -> Vec<OpId> {
        self.ops_where(|op| op.kind == OpKind::ConvertLayout)
    }

    fn add_uses(&mut self, op: OpId) {
        for &operand in &self.function[op].operands {
            self.users[operand].push(op);
        }
    }

    fn drop_use(&mut self, value: Value, user: OpId) {
        if let Some(at) = self.users[value].iter().position(|&other| other == user) {
            self.users[value].remove(at);
        }
    }

    fn put(&mut self, op: OpId, place: Place) {
        let (block, at) = match place {
            Place::Before(other) => (self.block(other), self.position(other)),
            Place::After(other) => (self.block(other), self.position(other) + 1),
            Place::AfterValue(value) => {
                let after_definer = self.definer(value).map(|definer| self.position(definer) + 1);
                (self.block_of(value), after_definer.unwrap_or(0))
            }
        };
        self.function.blocks[block].ops.insert(at, op);
        self.blocks[op] = Some(block);
    }

    fn take_out(&mut self, op: OpId) {
        let at = self.position(op);
        let block = self.block(op);
        self.function.blocks[block].ops.remove(at);
        self.blocks[op] = None;
    }

    pub(super) fn move_to(&mut self, op: OpId, place: Place) {
        self.take_out(op);
        self.put(op, place);
    }

    /// Adds an op with no results yet, on behalf of `origin`.
    pub(super) fn insert(&mut self, place: Place, origin: OpId, kind: OpKind, operands: &[Value]) -> OpId {
        let op = self.function.ops.push(Op {
            kind,
            operands: operands.into(),
            results: SmallVec::new(),
            regions: SmallVec::new(),
            ..self[origin].clone()
        });
        self.origins[op] = Some(self.origin(origin));
        self.add_uses(op);
        self.put(op, place);
        op
    }

    pub(super) fn add_result(&mut self, op: OpId, ty: Type, encoding: Option<Encoding>) -> Value {
        let value = self.function.add_result(op, ty);
        self.encoding_of[value] = encoding;
        value
    }

    pub(super) fn add_argument(&mut self, block: BlockId, ty: Type, encoding: Encoding) -> Value {
        let value = self.function.add_argument(block, ty);
        self.set_encoding(value, encoding);
        value
    }

    /// Adds an op whose one result has no encoding.
    pub(super) fn emit(&mut self, place: Place, origin: OpId, kind: OpKind, operands: &[Value], ty: Type) -> Value {
        let op = self.insert(place, origin, kind, operands);
        self.add_result(op, ty, None)
    }

    /// A copy of an op that is not control flow, just before it.
    pub(super) fn copy(&mut self, original: OpId) -> OpId {
        let Op {
            kind,
            operands,
            results,
            regions,
            ..
        } = self[original].clone();
        let op = self.insert(Place::Before(original), original, kind, &operands);
        self.function.ops[op].regions = regions;
        for result in results {
            self.add_result(op, self.ty(result).clone(), self.encoding(result));
        }
        op
    }

    /// `tensor` itself if it has that encoding, or else a new conversion of it.
    pub(super) fn converted(&mut self, tensor: Value, encoding: Encoding, place: Place, origin: OpId) -> Value {
        if self.encoding(tensor).is_none_or(|own| own == encoding) {
            return tensor;
        }
        let op = self.insert(place, origin, OpKind::ConvertLayout, &[tensor]);
        self.add_result(op, self.ty(tensor).clone(), Some(encoding))
    }

    /// Gives the op this operand in `encoding`, by a conversion just before it.
    pub(super) fn convert_operand(&mut self, op: OpId, at: usize, encoding: Encoding) {
        let converted = self.converted(self[op].operands[at], encoding, Place::Before(op), op);
        self.set_operand(op, at, converted);
    }

    /// Makes the op give its results in `encoding`, and converts them back for their users.
    pub(super) fn convert_results(&mut self, op: OpId, encoding: Encoding) {
        for result in self[op].results.clone() {
            let Some(old) = self.encoding(result).filter(|&old| old != encoding) else {
                continue;
            };
            let users = self.users[result].clone();
            self.set_encoding(result, encoding);
            let converted = self.converted(result, old, Place::After(op), op);
            users
                .into_iter()
                .for_each(|user| self.replace_in(user, result, converted));
        }
    }

    pub(super) fn set_operand(&mut self, op: OpId, at: usize, value: Value) {
        let old = std::mem::replace(&mut self.function.ops[op].operands[at], value);
        if old != value {
            self.drop_use(old, op);
            self.users[value].push(op);
        }
    }

    pub(super) fn add_operand(&mut self, op: OpId, value: Value) {
        self.function.ops[op].operands.push(value);
        self.users[value].push(op);
    }

    pub(super) fn remove_operand(&mut self, op: OpId, at: usize) {
        let old = self.function.ops[op].operands.remove(at);
        self.drop_use(old, op);
    }

    pub(super) fn remove_result(&mut self, op: OpId, at: usize) {
        self.function.ops[op].results.remove(at);
        for (at, result) in self[op].results.clone().into_iter().enumerate() {
            self.function.values[result].def = Def::Result(op, at);
        }
    }

    pub(super) fn remove_argument(&mut self, block: BlockId, at: usize) {
        self.function.blocks[block].args.remove(at);
        for (at, argument) in self.function[block].args.clone().into_iter().enumerate() {
            self.function.values[argument].def = Def::Argument(block, at);
        }
    }

    /// Makes the op another, with the same results.
    pub(super) fn rewrite(&mut self, op: OpId, kind: OpKind, operands: &[Value]) {
        while !self[op].operands.is_empty() {
            self.remove_operand(op, 0);
        }
        self.function.ops[op].kind = kind;
        operands.iter().for_each(|&operand| self.add_operand(op, operand));
    }

    pub(super) fn replace_in(&mut self, user: OpId, old: Value, new: Value) {
        for at in 0..self[user].operands.len() {
            if self[user].operands[at] == old {
                self.set_operand(user, at, new);
            }
        }
    }

    pub(super) fn replace_uses(&mut self, old: Value, new: Value) {
        for user in self.users[old].clone() {
            self.replace_in(user, old, new);
        }
    }

    /// Replaces an op of one result.
    pub(super) fn replace(&mut self, op: OpId, value: Value) {
        self.replace_uses(self.result(op), value);
        self.erase(op);
    }

    pub(super) fn erase(&mut self, op: OpId) {
        for region in self.regions(op) {
            self.function[region]
                .ops
                .clone()
                .into_iter()
                .rev()
                .for_each(|inner| self.erase(inner));
        }
        for operand in self[op].operands.clone() {
            self.drop_use(operand, op);
        }
        self.take_out(op);
    }
}
