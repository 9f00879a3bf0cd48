//! Makes a choice between two tensors one more result of a later `scf.if` on the same condition.
//!
//! Triton's flattened loops reset an accumulator with such a choice, ahead of the branch that waits for its dot, and
//! count on this being done before any register is read.

use crate::ir::*;

pub(super) fn sink_into_branches(function: &mut Function, block: BlockId) {
    for id in function[block].ops.clone() {
        for region in function[id].regions.clone() {
            sink_into_branches(function, region);
        }
        let op = function[id].clone();
        let (OpKind::Elementwise(Elementwise::Select), &[condition, if_true, if_false]) = (&op.kind, &op.operands[..])
        else {
            continue;
        };
        let chosen = op.results[0];
        if !function.ty(chosen).is_tensor() || function.ty(condition).is_tensor() {
            continue;
        }
        let Some(branch) = branch_before_any_use(function, block, id) else {
            continue;
        };
        for (region, value) in function[branch].regions.clone().into_iter().zip([if_true, if_false]) {
            let end = function.terminator(region);
            function.ops[end].operands.push(value);
        }
        function.values[chosen].def = Def::Result(branch, function[branch].results.len());
        function.ops[branch].results.push(chosen);
        function.blocks[block].ops.retain(|&other| other != id);
    }
}

fn branch_before_any_use(function: &Function, block: BlockId, select: OpId) -> Option<OpId> {
    let chosen = function[select].results[0];
    let is_unaware = |&id: &OpId| {
        let inner = function[id].regions.iter().flat_map(|&region| function.walk(region));
        inner.chain([id]).all(|op| !function[op].operands.contains(&chosen))
    };
    let following = function[block]
        .ops
        .iter()
        .copied()
        .skip_while(|&op| op != select)
        .skip(1);
    following
        .take_while(is_unaware)
        .find(|&op| function[op].kind == OpKind::If && function[op].condition() == function[select].condition())
}
