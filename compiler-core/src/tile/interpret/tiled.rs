//! Block pointers and descriptors. Both hold a base, a shape, strides, offsets, and whether to pad with NaN.

use super::{
    Data, Machine, Ran, Values,
    memory::{Access, atomic},
};
use crate::{ir::*, layout::stride};

impl Machine<'_> {
    pub(super) fn tiled(&mut self, function: &Function, op: &Op, kind: &Tiled, operands: &[Data]) -> Ran<Values> {
        let handle = function.ty(
            if matches!(kind, Tiled::MakeBlockPointer { .. } | Tiled::MakeDescriptor { .. }) {
                op.results[0]
            } else {
                op.operands[0]
            },
        );
        let rank = handle.shape.len();
        let scalar = handle.elem.scalar();
        let signed = |at: usize, index: usize| function.ty(op.operands[at]).elem.storage().signed(operands[at][index]);
        let first_offset = 1 + 2 * rank;
        let pads = 1 + 3 * rank;
        let (stored, checked) = match *kind {
            Tiled::MakeBlockPointer { .. } | Tiled::MakeDescriptor { .. } => {
                let mut parts: Vec<u64> = (0..operands.len()).map(|at| signed(at, 0) as u64).collect();
                parts.resize(pads, 0);
                parts.push((*kind == Tiled::MakeDescriptor { pad_with_nan: true }).into());
                return Ok(Values::from_iter([parts.into()]));
            }
            Tiled::Advance => {
                let mut parts = operands[0].to_vec();
                parts[first_offset..pads]
                    .iter_mut()
                    .zip(1..)
                    .for_each(|(offset, at)| *offset = offset.wrapping_add_signed(signed(at, 0)));
                return Ok(Values::from_iter([parts.into()]));
            }
            Tiled::BlockLoad { checked, .. } => (None, checked),
            Tiled::BlockStore { checked, .. } => (Some(1), checked),
            Tiled::DescriptorLoad(_) | Tiled::DescriptorGather => (None, u32::MAX),
            Tiled::DescriptorStore | Tiled::DescriptorReduce(_) => (Some(1), u32::MAX),
            Tiled::DescriptorScatter => (Some(3), u32::MAX),
        };

        let parts = &operands[0];
        let by_rows = matches!(kind, Tiled::DescriptorGather | Tiled::DescriptorScatter);
        let count = function
            .ty(stored.map_or_else(|| op.results[0], |at| op.operands[at]))
            .count() as usize;
        let mut pointers = vec![parts[0]; count];
        let mut mask = vec![1; count];
        for axis in 0..rank {
            let step = stride(&handle.shape, axis) as usize;
            let size = handle.shape[axis] as usize;
            let bytes = (parts[1 + rank + axis] as i64).wrapping_mul(scalar.bytes().into());
            for at in 0..count {
                let within = (at / step % size) as i64;
                let index = match handle.elem {
                    Elem::BlockPointer(_) => within.wrapping_add(parts[first_offset + axis] as i64),
                    _ if by_rows => within + signed(1 + axis, if axis == 0 { at / step } else { 0 }),
                    _ => within + signed(operands.len() - rank + axis, 0),
                };
                pointers[at] = pointers[at].wrapping_add_signed(index.wrapping_mul(bytes));
                mask[at] &= u64::from(checked >> axis & 1 == 0 || (0..parts[1 + axis] as i64).contains(&index));
            }
        }
        let with_nan = parts[pads] == 1 || matches!(kind, Tiled::BlockLoad { pad_with_nan: true, .. });
        let padding = with_nan.then(|| vec![scalar.encode(f64::NAN); count]);
        let access = Access {
            scalar,
            pointers: &pointers,
            mask: Some(&mask),
            other: padding.as_deref(),
        };
        match (stored.map(|value| &operands[value]), kind) {
            (Some(values), Tiled::DescriptorReduce(combine)) => {
                self.visit(op, &access, |at, old| Some(atomic(*combine, scalar, old, values[at])))
            }
            (Some(values), _) => self.store(op, &access, values),
            (None, _) => self.visit(op, &access, |_, _| None),
        }
    }
}
