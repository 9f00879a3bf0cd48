//! Rewrites the ops that are short for others.

use super::{
    dots::{power_of_two, unpack_fp4},
    narrow, slices,
};
use crate::ir::*;

pub(super) fn expand(builder: &mut Builder, op: &Op) -> Option<Vec<Value>> {
    let OpKind::Compound(kind) = &op.kind else { return None };
    let results = builder.types(&op.results);
    if *kind == Compound::WaitForCopies {
        let token = Type::scalar(Elem::Token);
        let group = builder.emit(OpKind::Shared(SharedOp::CommitGroup), &[], token.clone());
        let awaited = [&op.operands[..], &[group]].concat();
        return Some(vec![builder.emit(
            OpKind::Shared(SharedOp::AsyncWait { pending: 0 }),
            &awaited,
            token,
        )]);
    }
    let (&source, rest) = op.operands.split_first()?;
    let value = match *kind {
        Compound::Buffer(access) => {
            let (&offsets, rest) = rest.split_first()?;
            let bases = builder.splat_like(source, offsets);
            let pointers = builder.add_ptr(bases, offsets);
            return Some(builder.emit_all(access.plain(), &[&[pointers], rest].concat(), &[], &results));
        }
        Compound::UpcastFp4 { axis } => {
            let numbers = unpack_fp4(builder, source, axis as usize, results[0].elem.scalar());
            scaled(builder, numbers, rest.first(), &results[0])
        }
        Compound::UpcastFp8 => {
            let numbers = builder.convert_float(source, results[0].elem.scalar());
            scaled(builder, numbers, rest.first(), &results[0])
        }
        Compound::LocalGather { axis } => {
            let (&indices, token) = rest.split_first()?;
            let contents = Type::tensor(results[0].elem, &builder.shape(source));
            let loaded = builder.emit(OpKind::Shared(SharedOp::Load), &[&[source], token].concat(), contents);
            builder.emit(OpKind::Gather { axis }, &[loaded, indices], results[0].clone())
        }
        Compound::Downcast { axis, to_fp4 } => {
            let quotients = narrow::unscale(builder, source, *rest.first()?);
            match to_fp4 {
                true => narrow::to_fp4_pairs(builder, quotients, axis as usize),
                false => builder.convert_float(quotients, results[0].elem.scalar()),
            }
        }
        Compound::LoadRepacked => narrow::load_repacked(builder, &op.operands, &results[0]),
        Compound::Slice { ref offsets } => slices::slice(builder, source, offsets, &results[0].shape),
        Compound::Concat => slices::concatenate(builder, &op.operands, &results[0].shape),
        Compound::WaitForCopies => unreachable!("it was expanded above"),
    };
    Some(vec![builder.lay_out_as(value, &results[0])])
}

/// A scale is an e8m0 byte, or a bf16 that has one as its exponent.
fn scaled(builder: &mut Builder, numbers: Value, scales: Option<&Value>, result: &Type) -> Value {
    let numbers = builder.lay_out_as(numbers, result);
    let Some(&scales) = scales else { return numbers };
    let scales = slices::repeat_to(builder, scales, result);
    let mut factors = builder.lay_out_as(scales, result);
    if builder.ty(scales).elem == Scalar::I8.into() {
        factors = power_of_two(builder, factors, false);
    }
    let factors = builder.convert_float(factors, result.elem.scalar());
    builder.float(FloatOp::Mul, numbers, factors)
}
