//! The edits that legalisation and the passes make to a function.

use cranelift_entity::{EntityRef, EntitySet};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{BlockId, Builder, Def, Function, Op, OpId, OpKind, Value, ValueData};

/// Values, each with the one that replaces it.
pub(crate) type Replacements = FxHashMap<Value, Value>;

pub(crate) fn replaced(replacements: &Replacements, value: Value) -> Value {
    replacements.get(&value).copied().unwrap_or(value)
}

/// The same, where what replaces a value may have been replaced in its turn.
pub(crate) fn resolved(replacements: &Replacements, mut value: Value) -> Value {
    while let Some(&next) = replacements.get(&value) {
        value = next;
    }
    value
}

/// Resolves the operands of every op, wherever it is.
pub(crate) fn resolve_all(function: &mut Function, replacements: &Replacements) {
    for operand in function.ops.values_mut().flat_map(|op| &mut op.operands) {
        *operand = resolved(replacements, *operand);
    }
}

/// Offers every op to `rule`, outer ones first. It may append other ops in the op's place, and give its new results.
pub(crate) fn expand_ops<E>(
    function: &mut Function,
    rule: impl Fn(&mut Builder, &Op) -> Result<Option<Vec<Value>>, E>,
) -> Result<(), E> {
    let mut replacements = Replacements::default();
    let mut pending = function.body.clone();
    while let Some(block) = pending.pop() {
        let mut failure = None;
        let mut visit = |function: &mut Function, block, id: OpId, replacements: &mut Replacements| {
            let op = function[id].clone();
            let first_new = function.values.len();
            match rule(&mut Builder::new(function, block, op.span), &op) {
                Ok(Some(results)) => {
                    for (&old, new) in op.results.iter().zip(results) {
                        inherit_if_new(function, old, new, first_new);
                        replacements.insert(old, new);
                    }
                }
                Ok(None) => {
                    function.blocks[block].ops.push(id);
                    pending.extend(op.regions);
                }
                Err(error) => drop(failure.get_or_insert(error)),
            }
        };
        refill(function, block, |_| &[], &mut replacements, &mut visit);
        failure.map_or(Ok(()), Err)?;
    }
    // With branches between blocks, a value may be used in one that was refilled before its own.
    resolve_all(function, &replacements);
    Ok(())
}

/// Refills every block, inner ones first. `visit` gets each op with its operands already replaced, and must put it,
/// or what stands in for it, at the end of the block.
pub(crate) fn rebuild(function: &mut Function, mut visit: impl FnMut(&mut Function, BlockId, OpId, &mut Replacements)) {
    refill(
        function,
        function.entry(),
        |op| &op.regions,
        &mut Replacements::default(),
        &mut visit,
    );
}

/// The same for the ops that the warps which run `block` run. Only tensors may be replaced, which no other warps use.
pub(crate) fn rebuild_group(
    function: &mut Function,
    block: BlockId,
    mut visit: impl FnMut(&mut Function, BlockId, OpId, &mut Replacements),
) {
    refill(
        function,
        block,
        Op::own_regions,
        &mut Replacements::default(),
        &mut visit,
    );
}

fn refill(
    function: &mut Function,
    block: BlockId,
    regions_of: fn(&Op) -> &[BlockId],
    replacements: &mut Replacements,
    visit: &mut impl FnMut(&mut Function, BlockId, OpId, &mut Replacements),
) {
    for op in std::mem::take(&mut function.blocks[block].ops) {
        replace_operands(function, op, replacements);
        for region in SmallVec::<[BlockId; 2]>::from(regions_of(&function[op])) {
            refill(function, region, regions_of, replacements, visit);
        }
        visit(function, block, op, replacements);
    }
}

pub(crate) fn replace_operands(function: &mut Function, op: OpId, replacements: &Replacements) {
    function.ops[op]
        .operands
        .iter_mut()
        .for_each(|operand| *operand = replaced(replacements, *operand));
}

/// Replaces the operands of every op within `block`.
pub(crate) fn replace_in(function: &mut Function, block: BlockId, replacements: &Replacements) {
    for op in function.walk(block) {
        replace_operands(function, op, replacements);
    }
}

/// Moves the ops that are `wanted` to the front, with those that they need. No op may have an effect.
pub(crate) fn put_first(function: &Function, ops: &mut [OpId], wanted: impl Fn(&Op) -> bool) {
    let mut found = EntitySet::new();
    let mut needed = EntitySet::new();
    for &id in ops.iter().rev() {
        let op = &function[id];
        if wanted(op) || op.results.iter().any(|&result| needed.contains(result)) {
            found.insert(id);
            needed.extend(op.operands.iter().copied());
            needed.extend(op.regions.iter().flat_map(|&region| function.free_values(region)));
        }
    }
    let (first, rest): (Vec<OpId>, Vec<OpId>) = ops.iter().partition(|&&id| found.contains(id));
    ops.copy_from_slice(&[first, rest].concat());
}

/// Gives `to` the name and the hints of `from`.
pub(crate) fn inherit(function: &mut Function, from: Value, to: Value) {
    function.values[to].name = function.values[from].name.clone();
    function.values[to].hints = function.values[from].hints.clone();
}

/// A value numbered `first_new` or later was made to stand for `from`, and takes over its name and any hints.
pub(crate) fn inherit_if_new(function: &mut Function, from: Value, to: Value, first_new: usize) {
    if to.index() >= first_new {
        let ValueData { name, hints, .. } = function.values[from].clone();
        function.values[to].name = name;
        function.values[to].hints = hints.or(function.values[to].hints.take());
    }
}

/// Copies ops with their regions.
#[derive(Default)]
pub(crate) struct Copier<'a> {
    /// If given, the only ops within regions that are copied, besides terminators.
    pub only: Option<&'a FxHashSet<OpId>>,
    /// What stands for each value in the copies.
    pub values: Replacements,
    pub copies: FxHashMap<OpId, OpId>,
}

impl Copier<'_> {
    /// Adds a copy of an op to the end of `into`.
    pub(crate) fn op(&mut self, function: &mut Function, id: OpId, into: BlockId) {
        let op = function[id].clone();
        let operands: Vec<Value> = op
            .operands
            .iter()
            .map(|&operand| replaced(&self.values, operand))
            .collect();
        let copy = function.append_for(id, into, op.kind, &operands);
        self.copies.insert(id, copy);
        for region in op.regions {
            let block = function.add_block();
            function.ops[copy].regions.push(block);
            for old in function[region].args.clone() {
                let new = function.add_argument(block, function.ty(old).clone());
                self.adopt(function, old, new);
            }
            for inner in function[region].ops.clone() {
                if self.only.is_none_or(|only| only.contains(&inner)) || function[inner].kind.is_terminator() {
                    self.op(function, inner, block);
                }
            }
        }
        for old in op.results {
            let new = function.add_result(copy, function.ty(old).clone());
            self.adopt(function, old, new);
        }
    }

    fn adopt(&mut self, function: &mut Function, old: Value, new: Value) {
        inherit(function, old, new);
        self.values.insert(old, new);
    }
}

/// Makes the `scf.for` loop `op` carry one more value. Returns its argument in the body and its result; the caller
/// adds what the body yields.
pub(crate) fn carry(function: &mut Function, op: OpId, initial: Value) -> (Value, Value) {
    let ty = function.ty(initial).clone();
    function.ops[op].operands.push(initial);
    (
        function.add_argument(function[op].regions[0], ty.clone()),
        function.add_result(op, ty),
    )
}

/// The values that `value` may take over from, if it is an argument or a result of a loop or a branch.
pub(crate) fn incoming(function: &Function, parents: &Parents, value: Value) -> Option<Vec<Value>> {
    let (op, argument_of, index) = match function.values[value].def {
        Def::Result(op, index) => (op, None, index),
        Def::Argument(block, index) => (*parents.get(&block)?, Some(block), index),
    };
    let op = &function[op];
    let yielded = |region: usize, index: usize| function[function.terminator(op.regions[region])].operands[index];
    Some(match (&op.kind, argument_of) {
        (OpKind::For(_), None) => vec![function[op.regions[0]].args[index + 1]],
        (OpKind::For(_), Some(_)) if index > 0 => vec![op.for_loop().initial[index - 1], yielded(0, index - 1)],
        (OpKind::WarpSpecialize(_), _) => vec![yielded(0, index)],
        (OpKind::If, _) => vec![yielded(0, index), yielded(1, index)],
        (OpKind::While, None) => vec![function[op.regions[1]].args[index]],
        (OpKind::While, Some(block)) if block == op.regions[0] => vec![op.operands[index], yielded(1, index)],
        (OpKind::While, Some(_)) => vec![yielded(0, index + 1)],
        _ => return None,
    })
}

/// Each region's op.
pub(crate) type Parents = FxHashMap<BlockId, OpId>;

pub(crate) fn parents(function: &Function, ops: &[OpId]) -> Parents {
    ops.iter()
        .flat_map(|&op| function[op].regions.iter().map(move |&region| (region, op)))
        .collect()
}
