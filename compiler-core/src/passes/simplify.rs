//! Shares equal ops, and removes those whose results are never used.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::rewrite::{Replacements, incoming, parents, replace_in, replace_operands};
use crate::ir::{Available, BlockId, Def, Function, OpId, OpKind, Type, Value, dense_map};

pub(crate) fn run(function: &mut Function) {
    let mut known = Available::with_capacity(function.ops.len());
    cse(function, function.entry(), &mut known, &mut Replacements::default());
    remove_dead(function);
}

type Expression = (OpKind, SmallVec<[Value; 4]>, Type);

/// Common subexpression elimination.
fn cse(function: &mut Function, block: BlockId, known: &mut Available<Expression>, replacements: &mut Replacements) {
    known.enter(block);
    for id in function[block].ops.clone() {
        replace_operands(function, id, replacements);
        if function[id].kind.is_control_flow() {
            let op = function[id].clone();
            for &region in op.own_regions() {
                cse(function, region, known, replacements);
            }
            // Other warps cannot use these warps' tensors.
            for (_, region) in op.partitions() {
                cse(function, region, &mut Available::with_capacity(0), replacements);
            }
            continue;
        }
        let op = &function[id];
        op.regions
            .clone()
            .into_iter()
            .for_each(|region| replace_in(function, region, replacements));
        let op = &function[id];
        // Each dot keeps its own remark, and each hint its own value.
        if let [result] = op.results[..]
            && op.kind.is_pure()
            && op.regions.is_empty()
            && !matches!(op.kind, OpKind::Dot(_) | OpKind::DotScaled(_))
            && function.values[result].hints.is_none()
        {
            let expression = (
                op.kind.clone(),
                SmallVec::from_slice(&op.operands),
                function.ty(result).clone(),
            );
            if let Some(earlier) = known.earlier(expression, result) {
                replacements.insert(result, earlier);
            }
        }
    }
    known.leave();
}

/// Removes unused ops, and the unused values that `scf.for` and `scf.if` carry.
pub(crate) fn remove_dead(function: &mut Function) {
    let ops = function.walk(function.entry());
    let (live_ops, live) = liveness(function, &ops);
    for &id in &ops {
        let regions = function[id].own_regions().to_vec();
        let keep: Vec<bool> = match function[id].kind {
            OpKind::For(_) => function[regions[0]].args[1..].iter().map(|&arg| live[arg]).collect(),
            OpKind::If | OpKind::WarpSpecialize(_) => function[id].results.iter().map(|&result| live[result]).collect(),
            _ => continue,
        };
        let kept = |values: &[Value], skip: usize| -> SmallVec<[Value; 4]> {
            values
                .iter()
                .enumerate()
                .filter(|&(at, _)| at < skip || keep[at - skip])
                .map(|(_, &value)| value)
                .collect()
        };
        if matches!(function[id].kind, OpKind::For(_)) {
            function.ops[id].operands = kept(&function[id].operands, 3);
            function.blocks[regions[0]].args = kept(&function[regions[0]].args, 1).to_vec();
            for (index, arg) in function[regions[0]].args.clone().into_iter().enumerate() {
                function.values[arg].def = Def::Argument(regions[0], index);
            }
        }
        function.ops[id].results = kept(&function[id].results, 0)[..].into();
        for (index, result) in function[id].results.clone().into_iter().enumerate() {
            function.values[result].def = Def::Result(id, index);
        }
        for region in regions {
            let end = function.terminator(region);
            function.ops[end].operands = kept(&function[end].operands, 0);
        }
    }
    let regions = ops.iter().flat_map(|&op| function[op].regions.clone());
    for block in regions.chain([function.entry()]).collect::<Vec<_>>() {
        function.blocks[block].ops.retain(|&op| live_ops[op]);
    }
}

fn liveness(function: &Function, ops: &[OpId]) -> (SecondaryMap<OpId, bool>, SecondaryMap<Value, bool>) {
    let parents = parents(function, ops);
    let mut live_ops = dense_map::<OpId, bool>(function.ops.len());
    let mut live = dense_map::<Value, bool>(function.values.len());
    let mut pending: Vec<Value> = Vec::new();
    for &id in ops {
        let op = &function[id];
        live_ops[id] = function.has_effect(op);
        match op.kind {
            OpKind::For(_) => pending.extend(&op.operands[..3]),
            OpKind::Yield => {}
            OpKind::While => pending.extend(op.regions.iter().flat_map(|&region| &function[region].args)),
            _ if live_ops[id] => pending.extend(&op.operands),
            _ => {}
        }
    }
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut live[value], true) {
            continue;
        }
        if let Some(sources) = incoming(function, &parents, value) {
            pending.extend(sources);
        } else if let Def::Result(id, _) = function.values[value].def {
            live_ops[id] = true;
            pending.extend(&function[id].operands);
            pending.extend(
                function[id]
                    .regions
                    .iter()
                    .flat_map(|&region| &function[function.terminator(region)].operands),
            );
        }
    }
    (live_ops, live)
}
