//! Ops that make tensors, compute on their elements, or move those about.

use smallvec::{SmallVec, smallvec};

use super::{Data, Ran, Values, evaluate, fault};
use crate::{
    ir::*,
    layout::{axis_mask, bits_of, stride},
};

pub(super) fn elementwise(function: &Function, op: &Op, kind: Elementwise, operands: &[Data]) -> Data {
    if let (Elementwise::Select, &[condition]) = (kind, &*operands[0]) {
        return operands[2 - condition as usize].clone();
    }
    let from: SmallVec<[Scalar; 3]> = op
        .operands
        .iter()
        .map(|&operand| function.ty(operand).elem.storage())
        .collect();
    let to = function.ty(op.results[0]).elem.storage();
    let columns = [0, 1, 2].map(|at| &*operands[at.min(operands.len() - 1)]);
    if let [&[a], &[b], &[c]] = columns {
        return Data::One(evaluate(kind, &from, to, [a, b, c]));
    }
    common_elementwise(kind, from[0], to, columns)
        .unwrap_or_else(|| each(columns, |bits| evaluate(kind, &from, to, bits)))
}

#[inline(always)]
fn each([a, b, c]: [&[u64]; 3], element: impl Fn([u64; 3]) -> u64) -> Data {
    let operands = a.iter().zip(b).zip(c);
    Vec::from_iter(operands.map(|((&a, &b), &c)| element([a, b, c]))).into()
}

/// Gives the commonest ops a loop each, in which the op and its types are constants. That is several times faster.
fn common_elementwise(kind: Elementwise, from: Scalar, to: Scalar, columns: [&[u64]; 3]) -> Option<Data> {
    use {Elementwise::*, Scalar::*};
    macro_rules! own_loops {
        ($($from:ident -> $to:ident: $($kind:expr),+;)+) => {
            $($(if (from, to, kind) == ($from, $to, $kind) {
                return Some(each(columns, |bits| evaluate($kind, &[$from; 3], $to, bits)));
            })+)+
        };
    }
    own_loops! {
        I32 -> I32: Int(IntOp::Add), Int(IntOp::Mul);
        I64 -> I64: Int(IntOp::Add), Int(IntOp::Mul);
        I32 -> I1: CmpInt(IntPredicate::Slt);
        I1 -> I1: Int(IntOp::And);
        I1 -> F32: Select;
        F32 -> F32: Float(FloatOp::Add), Float(FloatOp::Sub), Float(FloatOp::Mul), Float(FloatOp::Div),
            Float(FloatOp::MaxNum);
        F16 -> F32: Cast(crate::ir::Cast::Float(Rounding::NearestEven));
        F32 -> F16: Cast(crate::ir::Cast::Float(Rounding::NearestEven));
    }
    None
}

/// Whether this is the one piece of assembly that Triton's own passes write: the split of a `tf32x3` dot's operands.
pub(super) fn is_rounding_to_tf32(function: &Function, op: &Op, asm: &InlineAsm) -> bool {
    let is_one_f32 = |values: &[Value]| matches!(*values, [value] if function.ty(value).elem == Scalar::F32.into());
    asm.text == "cvt.rna.tf32.f32 $0, $1;" && asm.pack == 1 && is_one_f32(&op.operands) && is_one_f32(&op.results)
}

/// To the nearest, and away from zero on a tie. tf32 lacks the low 13 bits of an f32.
pub(super) fn round_to_tf32(elements: &[u64]) -> Data {
    Data::from_fn(elements.len(), |at| match elements[at] {
        bits if f32::from_bits(bits as u32).is_nan() => bits,
        bits => (bits + 0x1000) & !0x1fff,
    })
}

/// Picks elements by a linear map: `sources` gives, for each bit of the result's index, a bit of the operand's.
fn pick(from: &[u64], sources: impl Iterator<Item = u32>) -> Data {
    let mut indices = vec![0];
    for source in sources {
        let half = indices.len();
        indices.extend_from_within(..);
        indices[half..].iter_mut().for_each(|index| *index |= u64::from(source));
    }
    indices.iter_mut().for_each(|index| *index = from[*index as usize]);
    indices.into()
}

pub(super) fn rearrange(function: &Function, op: &Op, operands: &[Data]) -> Ran<Values> {
    let Some(result) = op.results.first().map(|&result| function.ty(result)) else {
        return unknown(op);
    };
    let count = result.count() as usize;
    let ty = |at: usize| function.ty(op.operands[at]);
    let signed = |at: usize, index: usize| ty(at).elem.scalar().signed(operands[at][index]);
    let data = match &op.kind {
        OpKind::Constant(bits) => Data::filled(count, *bits),
        OpKind::DenseConstant(elements) => elements.to_vec().into(),
        OpKind::Poison if result.is_staged() => Data::default(),
        OpKind::Poison if result.is_tiled() => vec![0; 2 + 3 * result.shape.len()].into(),
        OpKind::Poison => Data::filled(count, 0),
        OpKind::MakeRange { start } => Data::from_fn(count, |at| (start.wrapping_add(at as i32) as u32).into()),
        OpKind::AddPtr => {
            let size = i64::from(result.elem.scalar().bytes());
            let offset_type = ty(1).elem.scalar();
            let pointers = &*operands[0];
            let offsets = &*operands[1];
            Data::from_fn(count, |at| {
                pointers[at].wrapping_add_signed(offset_type.signed(offsets[at]).wrapping_mul(size))
            })
        }
        OpKind::Splat => Data::filled(count, operands[0][0]),
        OpKind::Unsplat | OpKind::ExpandDims { .. } | OpKind::Reshape { .. } | OpKind::ConvertLayout => {
            operands[0].clone()
        }
        OpKind::Broadcast => {
            let bits = |axis| {
                bits_of(axis_mask(&ty(0).shape, axis))
                    .chain(std::iter::repeat(0))
                    .take(result.shape[axis].ilog2() as usize)
            };
            pick(&operands[0], (0..result.shape.len()).rev().flat_map(bits))
        }
        OpKind::Trans { order } => pick(
            &operands[0],
            order
                .iter()
                .rev()
                .flat_map(|&axis| bits_of(axis_mask(&ty(0).shape, axis as usize))),
        ),
        OpKind::Join => Data::from_fn(count, |at| operands[at % 2][at / 2]),
        OpKind::Split => {
            return Ok((0..2)
                .map(|side| Data::from_fn(count, |at| operands[0][2 * at + side]))
                .collect());
        }
        OpKind::Cat => [&*operands[0], &*operands[1]].concat().into(),
        OpKind::Gather { axis } => {
            let step = stride(&result.shape, *axis as usize) as usize;
            let axis = *axis as usize;
            let picks = result.shape[axis] as usize;
            let size = ty(0).shape[axis] as usize;
            if let Some(index) = (0..count)
                .map(|at| signed(1, at))
                .find(|index| !(0..size as i64).contains(index))
            {
                return fault(
                    "out-of-bounds",
                    op,
                    format!("this gathers index {index} from an axis of {size}"),
                );
            }
            Data::from_fn(count, |at| {
                operands[0][(at / step / picks * size + operands[1][at] as usize) * step + at % step]
            })
        }
        OpKind::Histogram => {
            let mut bins = vec![0; count];
            let counted = (0..operands[0].len()).filter(|&at| operands.get(1).is_none_or(|mask| mask[at] == 1));
            counted
                .map(|at| signed(0, at))
                .filter(|bin| (0..count as i64).contains(bin))
                .for_each(|bin| bins[bin as usize] += 1);
            bins.into()
        }
        _ => return unknown(op),
    };
    Ok(smallvec![data])
}

fn unknown<T>(op: &Op) -> Ran<T> {
    fault("unsupported", op, "the interpreter cannot run this op")
}
