//! Folds what constants settle, as Triton does before it writes a kernel's IR.
//!
//! Python leaves much of this behind, since `x = 0` makes a run-time value and a stride of 1 is a multiplication.

use cranelift_entity::EntitySet;

use crate::ir::rewrite::{Replacements, resolved};
use crate::{interpret::evaluate, ir::*};

/// For a function of one block. Also removes the ops that nothing uses.
pub(crate) fn fold(function: &mut Function) {
    let entry = function.entry();
    Folder {
        function,
        replacements: Replacements::default(),
    }
    .region(entry);
    sweep(function, entry, &mut EntitySet::new());
}

struct Folder<'f> {
    function: &'f mut Function,
    replacements: Replacements,
}

impl Folder<'_> {
    fn region(&mut self, block: BlockId) {
        let end = self.splice(block, &[], block);
        self.function.blocks[block].ops.push(end);
    }

    /// Moves a block's ops to the end of `into`, all but its terminator, which it gives.
    fn splice(&mut self, block: BlockId, arguments: &[Value], into: BlockId) -> OpId {
        self.replace(&self.function[block].args.clone(), arguments);
        let end = self.function.terminator(block);
        for id in std::mem::take(&mut self.function.blocks[block].ops) {
            self.function.ops[id]
                .operands
                .iter_mut()
                .for_each(|operand| *operand = resolved(&self.replacements, *operand));
            if id != end {
                self.op(id, into);
            }
        }
        end
    }

    fn replace(&mut self, old: &[Value], new: &[Value]) {
        self.replacements.extend(old.iter().copied().zip(new.iter().copied()));
    }

    fn op(&mut self, id: OpId, into: BlockId) {
        let op = self.function[id].clone();
        let known: Vec<_> = op
            .operands
            .iter()
            .map(|&operand| self.function.constant(operand))
            .collect();
        let once = match (&op.kind, &known[..]) {
            (OpKind::If, &[Some(holds)]) => Some((op.regions[usize::from(holds == 0)], Vec::new())),
            (OpKind::For(For { unsigned: false, .. }), &[Some(lower), Some(upper), Some(step), ..]) => {
                let [lower, upper, step] = [lower, upper, step]
                    .map(|bits| i128::from(self.function.ty(op.for_loop().lower).elem.scalar().signed(bits)));
                if lower >= upper {
                    return self.replace(&op.results, op.for_loop().initial);
                }
                (lower + step >= upper).then(|| (op.regions[0], [&op.operands[..1], &op.operands[3..]].concat()))
            }
            _ => None,
        };
        if let Some((region, arguments)) = once {
            let end = self.splice(region, &arguments, into);
            return self.replace(&op.results, &self.function[end].operands.clone());
        }
        if let Some(bits) = constant_result(self.function, &op, &known) {
            self.function.ops[id] = Op {
                kind: OpKind::Constant(bits),
                operands: Default::default(),
                ..op
            };
        } else if let Some(at) =
            passed_operand(self.function, &op, &known).filter(|_| self.function.values[op.results[0]].hints.is_none())
        {
            return self.replace(&op.results, &op.operands[at..=at]);
        } else {
            op.regions.iter().for_each(|&region| self.region(region));
        }
        self.function.blocks[into].ops.push(id);
    }
}

/// Arithmetic in f64 is left as it was written, for the search for accidental FP64 to point at.
fn constant_result(function: &Function, op: &Op, known: &[Option<u64>]) -> Option<u64> {
    let Elem::Scalar(to) = function.ty(*op.results.first()?).elem else {
        return None;
    };
    let from: Vec<Scalar> = op
        .operands
        .iter()
        .map(|&operand| function.ty(operand).elem.storage())
        .collect();
    match (&op.kind, known) {
        (
            OpKind::Splat | OpKind::Broadcast | OpKind::ExpandDims { .. } | OpKind::Reshape { .. } | OpKind::Unsplat,
            &[bits],
        ) => bits,
        (OpKind::Elementwise(Elementwise::Int(IntOp::Mul | IntOp::And)), [Some(0), _] | [_, Some(0)]) => Some(0),
        (OpKind::Elementwise(Elementwise::Int(IntOp::RemS | IntOp::RemU)), [_, Some(1)]) => Some(0),
        (OpKind::Elementwise(Elementwise::Math(_)), _) => None,
        (OpKind::Elementwise(kind), _) if matches!(kind, Elementwise::Cast(_)) || !from.contains(&Scalar::F64) => {
            let bits = |at: usize| known.get(at).copied().unwrap_or(Some(0));
            Some(evaluate(*kind, &from, to, [bits(0)?, bits(1)?, bits(2)?]))
        }
        _ => None,
    }
}

/// The operand that the op gives back unchanged, if there is one.
fn passed_operand(function: &Function, op: &Op, known: &[Option<u64>]) -> Option<usize> {
    use IntOp::*;
    let (identity, commutes) = match op.kind {
        OpKind::Elementwise(Elementwise::Select) => return known[0].map(|holds| 2 - holds as usize),
        OpKind::Elementwise(Elementwise::Int(Add | Or | Xor)) => (0, true),
        OpKind::Elementwise(Elementwise::Int(Sub | Shl | ShrS | ShrU)) | OpKind::AddPtr => (0, false),
        OpKind::Elementwise(Elementwise::Int(Mul)) => (1, true),
        OpKind::Elementwise(Elementwise::Int(DivS | DivU)) => (1, false),
        OpKind::Elementwise(Elementwise::Int(And)) => (function.ty(op.operands[0]).elem.scalar().mask(), true),
        _ => return None,
    };
    if known[1] == Some(identity) {
        Some(0)
    } else {
        (commutes && known[0] == Some(identity)).then_some(1)
    }
}

fn sweep(function: &mut Function, block: BlockId, used: &mut EntitySet<Value>) {
    let mut kept = Vec::new();
    for id in std::mem::take(&mut function.blocks[block].ops).into_iter().rev() {
        let op = function[id].clone();
        if function.has_effect(&op) || op.results.iter().any(|&result| used.contains(result)) {
            op.regions.iter().for_each(|&region| sweep(function, region, used));
            used.extend(op.operands);
            kept.push(id);
        }
    }
    kept.reverse();
    function.blocks[block].ops = kept;
}
