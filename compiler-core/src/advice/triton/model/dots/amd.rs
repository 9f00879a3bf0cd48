//! The layouts of MFMA and WMMA.

use smallvec::smallvec;

use super::{
    super::{
        Config,
        draft::Draft,
        encoding::{Kind, Matrix, MatrixUnit},
    },
    set_accumulator, take_from_registers,
};
use crate::{
    Scalar, Target,
    ir::{OpId, OpKind, Shape, Value},
};

pub(super) fn to_matrix_core(draft: &mut Draft, op: OpId, tile: [u32; 3], config: &Config) {
    let dot = draft[op].dot();
    let a = draft.ty(dot.a);
    let shape = &draft.ty(dot.result).shape;
    let is_tail = takes_a_from_dot(draft, op);
    let warps = match shape[..] {
        [m, n] => divide([m, n], tile[0], config.num_warps, feeds_dot(draft, op, 0), is_tail),
        _ => smallvec![config.num_warps, 1, 1],
    };
    let mut matrix = Matrix {
        unit: match config.target {
            Target::Gfx1100 => MatrixUnit::Wmma { version: 1 },
            Target::Gfx1201 => MatrixUnit::Wmma { version: 2 },
            _ => MatrixUnit::Mfma {
                is_f64: a.elem.scalar() == Scalar::F64,
            },
        },
        tile,
        tiles_per_warp: Shape::from_elem(1, warps.len()),
        warps,
        transposed: true,
    };

    // On gfx950, two 16x16 results side by side make one operand of the next dot.
    let is_16_bit = a.elem.scalar().bits() == 16;
    if let (Target::Gfx950, 16, true, &[m, n]) = (config.target, tile[0], is_16_bit, &shape[..]) {
        let [down, across] = [matrix.warps[0], matrix.warps[1]];
        if n == 16 && across == 1 && m >= 32 * down && feeds_dot(draft, op, 0) {
            matrix.tiles_per_warp = smallvec![2, 1];
        } else if m == 16 && down == 1 && n >= 32 * across && feeds_dot(draft, op, 1) {
            matrix.tiles_per_warp = smallvec![1, 2];
            matrix.transposed = false;
        }
    }

    let own_width = tile[0] * tile[2] / config.target.warp_size();
    let depth = a.shape[a.shape.len() - 1];
    let k_width = match config.target {
        Target::Gfx1100 => tile[2],
        Target::Gfx1201 => own_width,
        // As many as a lane has of one row of the earlier result.
        _ if is_tail && is_16_bit => 4,
        // The deepest instructions take their K in two halves.
        _ if own_width > 16 => own_width / 2,
        _ if !is_tail && depth >= tile[2] * config.kpack => own_width * config.kpack,
        _ => own_width,
    };
    let parent = draft.encodings.add(Kind::Matrix(matrix));
    for side in 0..2 {
        take_from_registers(draft, op, side, parent, k_width);
    }
    set_accumulator(draft, op, parent);
}

/// The head of a chain of dots has its warps along M, so that each has whole rows, and the tail as many as M has room for.
fn divide([m, n]: [u32; 2], side: u32, count: u32, is_head: bool, is_tail: bool) -> Shape {
    if is_head || is_tail {
        let down = if is_head { count } else { m.div_ceil(side).min(count) };
        return smallvec![down, count / down];
    }
    let mut down = 1;
    let mut across = 1;
    while down * across < count {
        if m / (2 * side) / down >= n / side / across && down < m / side {
            down *= 2;
        } else {
            across *= 2;
        }
    }
    if across * side > n {
        smallvec![across, down]
    } else {
        smallvec![down, across]
    }
}

/// Whether the dot's result goes into this operand of another dot in its block, on this trip or the next.
fn feeds_dot(draft: &Draft, dot: OpId, side: usize) -> bool {
    let is_near = |op: OpId| draft.block(op) == draft.block(dot);
    let reaches_dot = |start: Value| {
        let ops = draft.downstream(start, is_near);
        let mut operands = ops
            .iter()
            .filter(|&&op| op != dot)
            .filter_map(|&op| Some(draft[op].as_dot()?.factors()[side]));
        operands.any(|operand| operand == start || draft.definer(operand).is_some_and(|op| ops.contains(&op)))
    };
    let result = draft.result(dot);
    let ops = draft.downstream(result, is_near);
    let values = ops.iter().flat_map(|&op| &draft[op].results).chain([&result]);
    let yields = values
        .flat_map(|&value| draft.uses(value))
        .filter(|&(user, _)| draft[user].kind == OpKind::Yield);
    let mut carried = yields.filter_map(|place| match draft.destinations(place)[..] {
        [argument, _] => Some(argument),
        _ => None,
    });
    reaches_dot(result) || carried.any(reaches_dot)
}

/// Whether A is computed from another dot in its block, on this trip or the last.
fn takes_a_from_dot(draft: &Draft, dot: OpId) -> bool {
    let is_near = |op: OpId| draft.block(op) == draft.block(dot);
    let is_other_dot = |&op: &OpId| op != dot && draft[op].as_dot().is_some();
    let a = draft[dot].dot().a;
    let ops = draft.upstream(a, is_near);
    let inputs = ops.iter().flat_map(|&op| &draft[op].operands).chain([&a]);
    let carried = inputs
        .filter(|&&value| draft.definer(value).is_none())
        .filter_map(|&argument| draft.sources(argument));
    let mut yielded = carried.map(|[_, next]| draft.used(next));
    ops.iter().any(is_other_dot) || yielded.any(|value| draft.upstream(value, is_near).iter().any(is_other_dot))
}
