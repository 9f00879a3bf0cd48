//! Takes tensors apart and puts them together, by splits and joins.

use crate::ir::*;

/// Halves `axis`: into its even and its odd elements if `interleaved`, or else into its first and its second half.
pub(super) fn halves(builder: &mut Builder, value: Value, axis: usize, interleaved: bool) -> [Value; 2] {
    let Type { elem, mut shape, .. } = builder.ty(value);
    shape[axis] /= 2;
    // As [before, 2, after], which is of low rank however many dimensions the tensor has.
    let inner: u32 = shape[axis + usize::from(interleaved)..].iter().product();
    let outer = shape.iter().product::<u32>() / inner;
    let grouped = builder.reshape(value, &[outer, 2, inner]);
    let last = builder.trans(grouped, &[0, 2, 1]);
    let half = Type::tensor(elem, &[outer, inner]);
    let parts = builder.emit_all(OpKind::Split, &[last], &[], &[half.clone(), half]);
    [parts[0], parts[1]].map(|part| builder.reshape(part, &shape))
}

/// The part of `value` that has this `shape` and starts at `offsets`.
pub(super) fn slice(builder: &mut Builder, value: Value, offsets: &[u32], shape: &[u32]) -> Value {
    (0..shape.len()).fold(value, |part, axis| {
        slice_along(builder, part, axis, offsets[axis], shape[axis])
    })
}

fn slice_along(builder: &mut Builder, value: Value, axis: usize, start: u32, length: u32) -> Value {
    let side = builder.shape(value)[axis];
    if length == side {
        return value;
    }
    if !start.is_multiple_of(length) {
        let [first, second] =
            [start, start + length / 2].map(|start| slice_along(builder, value, axis, start, length / 2));
        return builder.merge(first, second, axis, false);
    }
    let half = halves(builder, value, axis, false)[usize::from(start >= side / 2)];
    slice_along(builder, half, axis, start % (side / 2), length)
}

/// The tensor of this `shape` that `parts` tile in row-major order.
pub(super) fn concatenate(builder: &mut Builder, parts: &[Value], shape: &[u32]) -> Value {
    let mut parts = parts.to_vec();
    for axis in (0..shape.len()).rev() {
        while builder.shape(parts[0])[axis] < shape[axis] {
            parts = parts
                .chunks(2)
                .map(|pair| builder.merge(pair[0], pair[1], axis, false))
                .collect();
        }
    }
    parts[0]
}

/// Repeats each element of `value` along the one axis on which `like` is larger, if there is one, in its layout.
pub(super) fn repeat_to(builder: &mut Builder, value: Value, like: &Type) -> Value {
    let shape = &like.shape;
    let own = builder.shape(value);
    let Some(axis) = (0..own.len()).find(|&axis| own[axis] != shape[axis]) else {
        return value;
    };
    let outer = own[..=axis].iter().product();
    let inner = own[axis + 1..].iter().product();
    let grouped = builder.reshape(value, &[outer, 1, inner]);
    let ty = Type {
        encoding: like.encoding.clone(),
        ..Type::tensor(builder.ty(value).elem, &[outer, shape[axis] / own[axis], inner])
    };
    let repeated = builder.emit(OpKind::Broadcast, &[grouped], ty);
    builder.reshape(repeated, shape)
}
