//! Takes control flow out of the regions that run for each element, where threads could not agree on it.

use cranelift_entity::SecondaryMap;

use super::Rewritten;
use crate::{Diagnostic, ir::*, syntax::op_name};

pub(super) fn flatten(builder: &mut Builder, op: &Op) -> Rewritten<Option<Vec<Value>>> {
    match op.kind {
        // A map may not depend on which elements are grouped, so each is put in every place of a group.
        OpKind::MapElementwise { pack } => {
            let mut lanes = Lanes {
                copies: SecondaryMap::new(),
                model: builder.ty(op.operands[0]),
                in_combiner: false,
            };
            let arguments: Vec<_> = op
                .operands
                .iter()
                .flat_map(|&operand| vec![operand; pack as usize])
                .collect();
            Ok(Some(
                lanes
                    .block(builder, op.regions[0], &arguments, None)?
                    .into_iter()
                    .step_by(pack as usize)
                    .collect(),
            ))
        }
        OpKind::Reduce { .. } | OpKind::Scan { .. } => {
            let old = op.regions[0];
            let function = &*builder.function;
            let is_plain = |op: &Op| {
                op.regions.is_empty()
                    && (op.kind.is_pure() || op.kind == OpKind::Yield)
                    && op.results.iter().all(|&result| function.ty(result).shape.is_empty())
            };
            if function[old].ops.iter().all(|&op| is_plain(&function[op])) {
                return Ok(None);
            }
            let flat = builder.function.add_block();
            let arguments = builder.function[old].args.clone();
            let mut lanes = Lanes {
                copies: SecondaryMap::new(),
                model: Type::scalar(Scalar::I1),
                in_combiner: true,
            };
            let results = lanes.block(&mut builder.at(flat), old, &arguments, None)?;
            builder.at(flat).append(OpKind::Yield, &results);
            builder.function.blocks[old].ops = std::mem::take(&mut builder.function.blocks[flat].ops);
            Ok(None)
        }
        _ => Ok(None),
    }
}

/// Runs scalar code for all elements at once. A mask says which of them have reached the code being copied.
struct Lanes {
    copies: SecondaryMap<Value, Option<Value>>,
    /// Has the shape that each scalar takes.
    model: Type,
    in_combiner: bool,
}

impl Lanes {
    fn copies_of(&self, builder: &mut Builder, values: &[Value]) -> Vec<Value> {
        let mut captured = |value| match self.model.is_tensor() {
            true => builder.emit(OpKind::Splat, &[value], self.model.with_elem(builder.ty(value).elem)),
            false => value,
        };
        values
            .iter()
            .map(|&value| self.copies[value].unwrap_or_else(|| captured(value)))
            .collect()
    }

    /// Gives what the block's terminator hands on.
    fn block(
        &mut self,
        builder: &mut Builder,
        block: BlockId,
        arguments: &[Value],
        mask: Option<Value>,
    ) -> Rewritten<Vec<Value>> {
        let Block { args, ops } = builder.function[block].clone();
        args.iter()
            .zip(arguments)
            .for_each(|(&argument, &copy)| self.copies[argument] = Some(copy));
        for op in ops {
            let op = builder.function[op].clone();
            builder.span = op.span;
            let on_scalars = op
                .operands
                .iter()
                .chain(&op.results)
                .all(|&value| builder.function.ty(value).shape.is_empty());
            if !on_scalars {
                return Err(self.refuse(builder, &op));
            }
            let operands = self.copies_of(builder, &op.operands);
            if op.kind.is_terminator() {
                return Ok(operands);
            }
            let results = self.op(builder, &op, operands, mask)?;
            op.results
                .iter()
                .zip(results)
                .for_each(|(&result, copy)| self.copies[result] = Some(copy));
        }
        unreachable!("a verified block ends in a terminator")
    }

    fn op(
        &mut self,
        builder: &mut Builder,
        op: &Op,
        mut operands: Vec<Value>,
        mask: Option<Value>,
    ) -> Rewritten<Vec<Value>> {
        match &op.kind {
            OpKind::If => {
                let otherwise = builder.not(operands[0]);
                let masks = [operands[0], otherwise].map(|taken| Some(builder.and_mask(mask, taken)));
                let first = self.block(builder, op.regions[0], &[], masks[0])?;
                let second = self.block(builder, op.regions[1], &[], masks[1])?;
                return Ok(choose(builder, operands[0], &first, &second));
            }
            OpKind::ProgramId(_) | OpKind::NumPrograms(_) => {
                let id = builder.emit(op.kind.clone(), &[], Type::scalar(Scalar::I32));
                return Ok(self.copies_of(builder, &[id]));
            }
            OpKind::Assume => return Ok(Vec::new()),
            kind if kind.is_pure() => {}
            OpKind::Assert(_) => {
                let absent = mask.map(|mask| builder.not(mask));
                operands[0] = absent.map_or(operands[0], |absent| builder.int(IntOp::Or, absent, operands[0]));
            }
            _ if self.in_combiner => return Err(self.refuse(builder, op)),
            OpKind::For(options) => return self.for_loop(builder, op, options.unsigned, &operands, mask),
            OpKind::While => return self.while_loop(builder, op, &operands, mask),
            OpKind::Load(_) if operands.len() == 1 => operands.extend(mask),
            OpKind::Load(_) => operands[1] = builder.and_mask(mask, operands[1]),
            OpKind::Print(_) | OpKind::InlineAsm(_) if mask.is_none() => {}
            _ => return Err(self.refuse(builder, op)),
        }
        let types: Vec<_> = op
            .results
            .iter()
            .map(|&result| self.model.with_elem(builder.ty(result).elem))
            .collect();
        Ok(builder.emit_all(op.kind.clone(), &operands, &[], &types))
    }

    fn for_loop(
        &mut self,
        builder: &mut Builder,
        op: &Op,
        unsigned: bool,
        operands: &[Value],
        mask: Option<Value>,
    ) -> Rewritten<Vec<Value>> {
        let upper = operands[1];
        let step = operands[2];
        let less = if unsigned { IntPredicate::Ult } else { IntPredicate::Slt };
        let enters = builder.compare(less, operands[0], upper);
        let active = builder.and_mask(mask, enters);
        let state = [&operands[..1], &operands[3..]].concat();
        let last = repeat(builder, active, &state, |builder, active, state| {
            let carried = self.block(builder, op.regions[0], state, Some(active))?;
            // The next value of the counter may have overflowed, but the distance to the end has not.
            let distance = builder.int(IntOp::Sub, upper, state[0]);
            let goes_on = builder.compare(IntPredicate::Ugt, distance, step);
            let counter = builder.int(IntOp::Add, state[0], step);
            Ok([vec![goes_on, counter], carried].concat())
        })?;
        Ok(last[1..].into())
    }

    fn while_loop(
        &mut self,
        builder: &mut Builder,
        op: &Op,
        operands: &[Value],
        mask: Option<Value>,
    ) -> Rewritten<Vec<Value>> {
        let tested = self.block(builder, op.regions[0], operands, mask)?;
        let active = builder.and_mask(mask, tested[0]);
        repeat(builder, active, &tested[1..], |builder, active, state| {
            let next = self.block(builder, op.regions[1], state, Some(active))?;
            self.block(builder, op.regions[0], &next, Some(active))
        })
    }

    fn refuse(&self, builder: &Builder, op: &Op) -> Box<Diagnostic> {
        let place = if self.in_combiner {
            "the region of a reduction or a scan"
        } else {
            "the region of `tt.map_elementwise`"
        };
        Box::new(Diagnostic::error(
            "unsupported",
            op.span,
            format!("this `{}` is not supported in {place}", op_name(builder.function, op)),
        ))
    }
}

fn choose(builder: &mut Builder, condition: Value, first: &[Value], second: &[Value]) -> Vec<Value> {
    first
        .iter()
        .zip(second)
        .map(|(&a, &b)| builder.select(condition, a, b))
        .collect()
}

/// Loops while any element is active. `body` gives whether each goes on, and then its next state.
fn repeat(
    builder: &mut Builder,
    active: Value,
    state: &[Value],
    mut body: impl FnMut(&mut Builder, Value, &[Value]) -> Rewritten<Vec<Value>>,
) -> Rewritten<Vec<Value>> {
    let initial = [&[active], state].concat();
    let types = builder.types(&initial);
    let ((before, tested), (after, current)) = (builder.region(&types), builder.region(&types));
    let any = builder.at(before).any(tested[0]);
    builder
        .at(before)
        .append(OpKind::Condition, &[&[any], &tested[..]].concat());
    let mut inner = builder.at(after);
    let next = body(&mut inner, current[0], &current[1..])?;
    let next = choose(&mut inner, current[0], &next, &current);
    inner.append(OpKind::Yield, &next);
    Ok(builder.emit_all(OpKind::While, &initial, &[before, after], &types)[1..].into())
}
