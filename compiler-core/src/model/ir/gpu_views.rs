//! Typed views of TritonGPU's ops, which name their operands. They are for verified IR.

use super::{BarrierOp, Function, Op, OpKind, TensorOp, TmaOp, Value};

/// An op on an mbarrier, or a `ttng.tc_gen5_commit`.
#[derive(Clone, Copy)]
pub(crate) struct MbarrierOp<'a> {
    pub barrier: Value,
    /// Of a wait.
    pub parity: Option<Value>,
    pub predicate: Option<Value>,
    /// The tiles that a wait keeps allocated.
    pub kept: &'a [Value],
}

/// A TMA load, store, gather or scatter.
#[derive(Clone, Copy)]
pub(crate) struct TmaCopyOp<'a> {
    pub descriptor: Value,
    /// Outermost first.
    pub coordinates: &'a [Value],
    pub tile: Value,
    /// These two are a load's.
    pub barrier: Option<Value>,
    pub predicate: Option<Value>,
}

/// A `ttng.tensormap_create`. Each list starts from the contiguous dimension.
#[derive(Clone, Copy)]
pub(crate) struct CreateMapOp<'a> {
    pub map: Value,
    pub base: Value,
    pub box_shape: &'a [Value],
    pub shape: &'a [Value],
    /// In bytes, and without the contiguous dimension's.
    pub strides: &'a [Value],
    pub steps: &'a [Value],
}

/// A `ttng.tc_gen5_mma`, scaled or not.
#[derive(Clone, Copy)]
pub(crate) struct TensorMmaOp<'a> {
    pub a: Value,
    pub b: Value,
    pub accumulator: Value,
    pub scales: Option<[Value; 2]>,
    pub use_accumulator: Value,
    pub predicate: Value,
    pub barriers: &'a [Value],
    pub barrier_predicates: &'a [Value],
}

/// A `tt.descriptor_store` or a `tt.descriptor_reduce`.
#[derive(Clone, Copy)]
pub(crate) struct DescriptorStoreOp<'a> {
    pub descriptor: Value,
    pub value: Value,
    pub coordinates: &'a [Value],
}

/// A `ttng.tmem_store`, or a `ttng.tmem_alloc` with contents.
#[derive(Clone, Copy)]
pub(crate) struct TensorStoreOp {
    pub value: Value,
    pub tile: Value,
    pub predicate: Option<Value>,
}

/// A `ttng.tmem_copy`.
#[derive(Clone, Copy)]
pub(crate) struct TensorCopyOp {
    pub source: Value,
    pub destination: Value,
    pub barrier: Option<Value>,
}

/// A `ttg.memdesc_index`.
#[derive(Clone, Copy)]
pub(crate) struct IndexOp {
    pub buffer: Value,
    pub slot: Value,
}

impl Op {
    pub(crate) fn mbarrier<'a>(&'a self, function: &Function) -> MbarrierOp<'a> {
        let mut rest = &self.operands[1..];
        let is_wait = self.kind == OpKind::Mbarrier(BarrierOp::Wait);
        let parity = if is_wait { rest.split_off_first().copied() } else { None };
        let has_predicate = rest.first().is_some_and(|&next| !function.ty(next).is_memdesc());
        let predicate = if has_predicate {
            rest.split_off_first().copied()
        } else {
            None
        };
        MbarrierOp {
            barrier: self.operands[0],
            parity,
            predicate,
            kept: rest,
        }
    }

    pub(crate) fn as_tma_copy(&self) -> Option<TmaCopyOp<'_>> {
        match (&self.kind, &self.operands[..]) {
            (OpKind::Tma(TmaOp::Load { .. }), &[descriptor, ref coordinates @ .., barrier, tile, predicate]) => {
                Some(TmaCopyOp {
                    descriptor,
                    coordinates,
                    tile,
                    barrier: Some(barrier),
                    predicate: Some(predicate),
                })
            }
            (OpKind::Tma(TmaOp::Store { .. }), &[descriptor, ref coordinates @ .., tile]) => Some(TmaCopyOp {
                descriptor,
                coordinates,
                tile,
                barrier: None,
                predicate: None,
            }),
            _ => None,
        }
    }

    pub(crate) fn tma_copy(&self) -> TmaCopyOp<'_> {
        self.as_tma_copy().expect("the op is a TMA copy")
    }

    pub(crate) fn create_map(&self) -> CreateMapOp<'_> {
        let (&[map, base], lists) = self.operands.split_first_chunk().expect("the op creates a tensor map");
        let rank = lists.len().div_ceil(4);
        let (box_shape, lists) = lists.split_at(rank);
        let (shape, lists) = lists.split_at(rank);
        let (strides, steps) = lists.split_at(rank - 1);
        CreateMapOp {
            map,
            base,
            box_shape,
            shape,
            strides,
            steps,
        }
    }

    pub(crate) fn as_tensor_mma(&self) -> Option<TensorMmaOp<'_>> {
        let OpKind::Tensor(TensorOp::Mma(mma)) = self.kind else {
            return None;
        };
        let (&[a, b, accumulator], rest) = self.operands.split_first_chunk()?;
        let (scales, rest) = rest.split_at_checked(if mma.scaled.is_some() { 2 } else { 0 })?;
        let (&[use_accumulator, predicate], rest) = rest.split_first_chunk()?;
        let (barriers, barrier_predicates) = rest.split_at(rest.len() / 2);
        Some(TensorMmaOp {
            a,
            b,
            accumulator,
            scales: scales.try_into().ok(),
            use_accumulator,
            predicate,
            barriers,
            barrier_predicates,
        })
    }

    pub(crate) fn descriptor_store(&self) -> DescriptorStoreOp<'_> {
        let (&[descriptor, value], coordinates) = self.operands.split_first_chunk().expect("the op stores a block");
        DescriptorStoreOp {
            descriptor,
            value,
            coordinates,
        }
    }

    pub(crate) fn as_tensor_store(&self) -> Option<TensorStoreOp> {
        match (&self.kind, &self.operands[..]) {
            (OpKind::Tensor(TensorOp::Store), &[value, tile, predicate]) => Some(TensorStoreOp {
                value,
                tile,
                predicate: Some(predicate),
            }),
            (OpKind::Tensor(TensorOp::Alloc), &[value]) => Some(TensorStoreOp {
                value,
                tile: self.results[0],
                predicate: None,
            }),
            _ => None,
        }
    }

    pub(crate) fn tensor_store(&self) -> TensorStoreOp {
        self.as_tensor_store().expect("the op stores to tensor memory")
    }

    pub(crate) fn tensor_copy(&self) -> TensorCopyOp {
        TensorCopyOp {
            source: self.operands[0],
            destination: self.operands[1],
            barrier: self.operands.get(2).copied(),
        }
    }

    pub(crate) fn index(&self) -> IndexOp {
        let [buffer, slot] = self.exactly();
        IndexOp { buffer, slot }
    }

    /// The memdesc that a view or a load takes, or the descriptor of an access.
    pub(crate) fn source(&self) -> Value {
        self.operands[0]
    }
}
