//! The rules for loads, stores, atomics, block pointers and descriptors.

use super::{Check, Checked, is_int, is_pointer};
use crate::ir::*;

impl Check<'_> {
    pub(super) fn access(&self) -> Checked {
        // Each letter is an operand after the pointer: a value, a mask or a timeout.
        let (roles, required, results) = match self.op.kind {
            OpKind::Load(_) => ("mv", 0, 1),
            OpKind::Ordered(Ordered::Load, _) => ("m", 0, 1),
            OpKind::Store(_) | OpKind::Ordered(Ordered::Store, _) => ("vm", 1, 0),
            OpKind::AtomicRmw(..) => ("vm", 1, 1),
            OpKind::AtomicCas(_) => ("vv", 2, 1),
            _ => ("vt", 1, 1),
        };
        self.counts(1 + required..=1 + roles.len(), results)?;
        let pointer = self.operand(0);
        let scalar = pointer.elem.scalar();
        self.operand_fits(
            0,
            is_pointer(pointer) && scalar != Scalar::F4E2M1,
            "made of pointers to whole bytes",
        )?;
        let value = pointer.with_elem(scalar);
        let mask = pointer.with_elem(Scalar::I1);
        for (at, role) in (1..self.op.operands.len()).zip(roles.chars()) {
            match role {
                'v' => self.operand_is(at, &value)?,
                'm' => self.operand_is(at, &mask)?,
                _ => self.operand_is(at, &Type::scalar(Scalar::I64))?,
            }
        }
        match self.op.kind {
            OpKind::AtomicRmw(op, _) => self.atomic(op, scalar)?,
            OpKind::AtomicCas(_) => self.atomic(AtomicOp::Exchange, scalar)?,
            OpKind::Ordered(Ordered::Poll, _) => {
                return self.atomic(AtomicOp::Or, scalar).and_then(|()| self.result_is(mask));
            }
            _ => {}
        }
        self.results_are(&vec![value; results])
    }

    pub(super) fn atomic(&self, op: AtomicOp, scalar: Scalar) -> Checked {
        self.require(scalar.bits() >= 16, || {
            format!("needs elements of at least 16 bits, and not {scalar}")
        })?;
        self.require(
            op == AtomicOp::Exchange || scalar.is_float() == (op == AtomicOp::FAdd),
            || format!("cannot do this operation on {scalar}"),
        )
    }

    /// A store through a descriptor has the extremes of floats too.
    pub(super) fn reduction(&self, op: AtomicOp, scalar: Scalar) -> Checked {
        let is_extreme = matches!(op, AtomicOp::Min | AtomicOp::Max);
        self.atomic(if is_extreme { AtomicOp::Exchange } else { op }, scalar)
    }

    pub(super) fn tiled(&self, kind: &Tiled) -> Checked {
        let creates = matches!(kind, Tiled::MakeBlockPointer { .. } | Tiled::MakeDescriptor { .. });
        let stores = matches!(
            kind,
            Tiled::BlockStore { .. } | Tiled::DescriptorStore | Tiled::DescriptorReduce(_) | Tiled::DescriptorScatter
        );
        self.counts(1..=usize::MAX, usize::from(!stores))?;
        let handle = if creates { self.result() } else { self.operand(0) };
        let rank = handle.shape.len();
        let scalar = handle.elem.scalar();
        let by_pointer = matches!(
            kind,
            Tiled::MakeBlockPointer { .. } | Tiled::Advance | Tiled::BlockLoad { .. } | Tiled::BlockStore { .. }
        );
        let (elem, what) = if by_pointer {
            (Elem::BlockPointer(scalar), "a block pointer")
        } else {
            (Elem::Descriptor(scalar), "a tensor descriptor")
        };
        self.require(handle.elem == elem && scalar != Scalar::F4E2M1, || {
            format!("works on {what}, and not on `{handle}`")
        })?;
        let count = 1 + match kind {
            Tiled::MakeBlockPointer { .. } => 3 * rank,
            Tiled::MakeDescriptor { .. } => 2 * rank,
            Tiled::Advance | Tiled::DescriptorLoad(_) => rank,
            Tiled::BlockLoad { .. } => 0,
            Tiled::BlockStore { .. } => 1,
            Tiled::DescriptorStore | Tiled::DescriptorReduce(_) => 1 + rank,
            Tiled::DescriptorGather => 2,
            Tiled::DescriptorScatter => 3,
        };
        self.counts(count..=count, usize::from(!stores))?;
        if let Tiled::BlockLoad { pad_with_nan: true, .. } | Tiled::MakeDescriptor { pad_with_nan: true } = kind {
            self.require(scalar.is_float(), || format!("cannot pad {scalar} with NaN"))?;
        }
        if creates {
            self.operand_is(0, &Type::scalar(Elem::Pointer(scalar)))?;
            self.scalars(1, rank, if by_pointer { Scalar::I64 } else { Scalar::I32 })?;
            self.scalars(1 + rank, rank, Scalar::I64)?;
            return self.scalars(1 + 2 * rank, count - 1 - 2 * rank, Scalar::I32);
        }
        let mut block = Type::tensor(scalar, &handle.shape);
        let moved = match *kind {
            Tiled::Advance => {
                return self
                    .scalars(1, rank, Scalar::I32)
                    .and_then(|()| self.result_is(handle.clone()));
            }
            Tiled::BlockLoad { checked, .. } | Tiled::BlockStore { checked, .. } => {
                self.require(checked >> rank == 0, || {
                    format!("checks a dimension beyond the block's {rank}")
                })?;
                1
            }
            Tiled::DescriptorGather | Tiled::DescriptorScatter => {
                let rows = self.operand(1);
                self.operand_fits(
                    0,
                    matches!(handle.shape[..], [1, _]),
                    "a descriptor of blocks of one row",
                )?;
                self.operand_fits(1, is_int(rows) && rows.shape.len() == 1, "a vector of integers")?;
                self.scalars(2, 1, Scalar::I32)?;
                block.shape[0] = rows.count();
                3
            }
            _ => {
                self.scalars(count - rank, rank, Scalar::I32)?;
                // The block's dimensions of size 1 may be left out.
                let given = if stores { self.operand(1) } else { self.result() };
                if given.is_tensor() && given.count() == block.count() {
                    block.shape.clone_from(&given.shape);
                }
                1
            }
        };
        if let Tiled::DescriptorReduce(op) = *kind {
            self.reduction(op, scalar)?;
        }
        if stores {
            self.operand_is(moved, &block)
        } else {
            self.result_is(block)
        }
    }
}
