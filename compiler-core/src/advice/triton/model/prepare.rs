//! What Triton does to Triton IR before it gives any tensor a layout.

use super::{
    Config, cleanup,
    draft::{Draft, Place},
    infer::{is_descriptor_load, is_elementwise},
};
use crate::{
    Scalar, Vendor,
    ir::{Elem, Elementwise, FloatOp, Function, IntOp, Op, OpId, OpKind, Precision, Type, Value},
    legalize,
};

/// Leaves only ops that Triton's later passes see. Nothing if the kernel cannot be legalised.
pub(super) fn expand(mut function: Function, config: &Config) -> Option<Function> {
    let has_block_pointers = function
        .values
        .values()
        .any(|value| matches!(value.ty.elem, Elem::BlockPointer(_)));
    if has_block_pointers || !config.has_tma() {
        legalize::bind_parameters(&mut function).ok()?;
        legalize::expand_descriptors(&mut function);
    }
    legalize::expand_ordered(&mut function).ok()?;
    legalize::fold(&mut function);
    for value in function.values.values_mut() {
        value.ty.encoding = None;
    }
    Some(function)
}

/// Rewrites each dot that no instruction of the target computes as it stands into ones that some do.
pub(super) fn split_dots(function: &mut Function, config: &Config) {
    let mut pending = vec![function.entry()];
    while let Some(block) = pending.pop() {
        for id in std::mem::take(&mut function.blocks[block].ops) {
            let op = &function[id];
            let replacement = match op.kind {
                OpKind::DotScaled(_) if config.select(function, op).is_none() => {
                    legalize::decompose_scaled_dot(function, block, id)
                }
                OpKind::Dot(dot) if is_split(dot.precision, config) && is_f32(function, op.dot().a) => {
                    legalize::split_precision(function, block, id)
                }
                _ => {
                    pending.extend(op.regions.iter().filter(|_| op.kind.is_control_flow()));
                    function.blocks[block].ops.push(id);
                    continue;
                }
            };
            let old = function[id].dot().result;
            let operands = function.ops.values_mut().flat_map(|op| &mut op.operands);
            operands
                .filter(|operand| **operand == old)
                .for_each(|operand| *operand = replacement);
        }
    }
}

fn is_f32(function: &Function, value: Value) -> bool {
    function.ty(value).elem.scalar() == Scalar::F32
}

fn is_split(precision: Precision, config: &Config) -> bool {
    match precision {
        Precision::Tf32x3 => config.target.vendor() == Vendor::Nvidia,
        _ => matches!(precision, Precision::Bf16x3 | Precision::Bf16x6),
    }
}

pub(super) fn combine(draft: &mut Draft, config: &Config) {
    cleanup::remove_dead_carried(draft);
    for op in draft.ops() {
        fold_sum_into_dot(draft, op).or_else(|| fold_reshape_into_load(draft, op));
    }
    for op in draft.ops() {
        if !draft.is_erased(op) {
            widen_last(draft, op);
        }
    }
    cleanup::remove_dead(draft);
    cleanup::merge_equal_ops(draft);
    if config.target.vendor() == Vendor::Amd {
        cleanup::hoist_invariants(draft);
    }
}

/// `dot(a, b, 0) + c` becomes `dot(a, b, c)`.
fn fold_sum_into_dot(draft: &mut Draft, sum: OpId) -> Option<()> {
    let OpKind::Elementwise(Elementwise::Float(FloatOp::Add) | Elementwise::Int(IntOp::Add)) = draft[sum].kind else {
        return None;
    };
    let terms = draft[sum].binary();
    let from_zero = |(product, addend): (Value, Value)| {
        let dot = draft.definer(product).filter(|_| draft.only_user(product).is_some())?;
        let is_exact = !matches!(draft[dot].kind, OpKind::Dot(dot) if dot.max_imprecise_acc != 0);
        (is_exact && draft.function().constant(draft[dot].as_dot()?.accumulator)? == 0).then_some((dot, addend))
    };
    let (dot, addend) = from_zero((terms.rhs, terms.lhs)).or_else(|| from_zero((terms.lhs, terms.rhs)))?;
    draft.move_to(dot, Place::Before(sum));
    draft.set_operand(dot, 2, addend);
    draft.replace(sum, draft.result(dot));
    Some(())
}

/// A descriptor load can leave out the leading dimensions of one element.
fn fold_reshape_into_load(draft: &mut Draft, reshape: OpId) -> Option<()> {
    let OpKind::Reshape { .. } = draft[reshape].kind else {
        return None;
    };
    let loaded = draft[reshape].input();
    let load = draft.definer(loaded).filter(|&op| is_descriptor_load(&draft[op]))?;
    let ty = draft.ty(draft.result(reshape)).clone();
    draft
        .only_user(loaded)
        .filter(|_| draft.ty(loaded).shape.ends_with(&ty.shape))?;
    let Op { kind, operands, .. } = draft[load].clone();
    let narrower = draft.emit(Place::Before(load), load, kind, &operands, ty);
    draft.replace(reshape, narrower);
    Some(())
}

/// Whether `tensor` is a splat or a constant.
fn is_uniform(draft: &Draft, tensor: Value) -> bool {
    draft
        .definer(tensor)
        .is_some_and(|op| matches!(draft[op].kind, OpKind::Splat | OpKind::Constant(_)))
}

/// A uniform tensor in another shape, which may be a scalar's.
fn in_shape(draft: &mut Draft, uniform: Value, shape: &[u32], user: OpId) -> Option<Value> {
    let op = draft[draft.definer(uniform)?].clone();
    if op.kind == OpKind::Splat && shape.is_empty() {
        return Some(op.input());
    }
    let ty = Type::tensor(draft.ty(uniform).elem, shape);
    Some(draft.emit(Place::Before(user), user, op.kind, &op.operands, ty))
}

/// Does an op before the splat or the broadcast that it follows, where it has fewer elements to work on.
fn widen_last(draft: &mut Draft, id: OpId) -> Option<()> {
    let op = draft[id].clone();
    let &[result] = &op.results[..] else { return None };
    let ty = draft.ty(result).clone();
    let is_reshaping = matches!(
        op.kind,
        OpKind::ExpandDims { .. } | OpKind::Broadcast | OpKind::Reshape { .. }
    );
    let can_move = is_reshaping || (is_elementwise(&op) && op.kind.is_pure() && op.regions.is_empty());
    if !can_move || !ty.is_tensor() || draft.function().values[result].hints.is_some() {
        return None;
    }
    let narrow = |operand: Value| Some(draft[draft.defined_by(operand, &OpKind::Broadcast)?].input());
    let first_narrow = op.operands.iter().find_map(|&operand| narrow(operand));
    let mut shape = first_narrow
        .map(|narrow| draft.ty(narrow).shape.clone())
        .unwrap_or_default();
    let suits = |&operand: &Value| {
        is_uniform(draft, operand) || narrow(operand).is_some_and(|narrow| draft.ty(narrow).shape == shape)
    };
    if !op.operands.iter().all(suits) {
        return None;
    }

    let narrowed: Vec<Option<Value>> = op.operands.iter().map(|&operand| narrow(operand)).collect();
    match (&op.kind, first_narrow) {
        (_, None) if is_reshaping => {
            let uniform = in_shape(draft, op.input(), &ty.shape, id)?;
            draft.replace(id, uniform);
            return Some(());
        }
        (OpKind::Broadcast, Some(narrow)) => {
            draft.set_operand(id, 0, narrow);
            return Some(());
        }
        (OpKind::Reshape { .. }, _) => return None,
        (&OpKind::ExpandDims { axis }, _) => shape.insert(axis as usize, 1),
        _ => {}
    }
    let mut operands = Vec::new();
    for (&operand, narrow) in op.operands.iter().zip(narrowed) {
        operands.push(narrow.or_else(|| in_shape(draft, operand, &shape, id))?);
    }
    let early = draft.emit(Place::Before(id), id, op.kind, &operands, Type::tensor(ty.elem, &shape));
    draft.rewrite(
        id,
        if shape.is_empty() {
            OpKind::Splat
        } else {
            OpKind::Broadcast
        },
        &[early],
    );
    Some(())
}
