//! Typed views of ops, which name their operands. They are for verified IR, in which each op has the operands it should.

use super::{BlockId, Op, OpKind, SharedOp, Tiled, Value};

/// A load, a copy, a store or an atomic through a tensor of pointers, or through one pointer.
#[derive(Clone, Copy)]
pub(crate) struct MemoryOp {
    pub pointers: Value,
    /// What a store or an atomic writes.
    pub value: Option<Value>,
    /// What a compare-and-swap must find.
    pub expected: Option<Value>,
    pub mask: Option<Value>,
    /// What a load gives where the mask is false.
    pub other: Option<Value>,
    /// Where in shared memory a copy goes.
    pub tile: Option<Value>,
}

/// `a * b + accumulator`.
#[derive(Clone, Copy)]
pub(crate) struct DotOp {
    pub a: Value,
    pub b: Value,
    pub accumulator: Value,
    /// Of `a` and of `b`, in a scaled dot.
    pub scales: [Option<Value>; 2],
    /// Where this is false, a warp group's dot starts from zero.
    pub use_accumulator: Option<Value>,
    pub result: Value,
}

impl DotOp {
    pub(crate) fn factors(self) -> [Value; 2] {
        [self.a, self.b]
    }
}

/// An `scf.for`. The body takes the counter, and then the carried values.
#[derive(Clone, Copy)]
pub(crate) struct ForOp<'a> {
    pub lower: Value,
    pub upper: Value,
    pub step: Value,
    /// What each carried value is at first.
    pub initial: &'a [Value],
    pub body: BlockId,
    pub unsigned: bool,
}

/// An elementwise op of two operands.
#[derive(Clone, Copy)]
pub(crate) struct BinaryOp {
    pub lhs: Value,
    pub rhs: Value,
}

/// A `tt.addptr`.
#[derive(Clone, Copy)]
pub(crate) struct AddPtrOp {
    pub pointers: Value,
    pub offsets: Value,
}

/// A `tt.gather`.
#[derive(Clone, Copy)]
pub(crate) struct GatherOp {
    pub source: Value,
    pub indices: Value,
}

/// A `ttg.local_store`.
#[derive(Clone, Copy)]
pub(crate) struct LocalStoreOp {
    pub value: Value,
    pub tile: Value,
}

/// A `tt.make_tensor_descriptor`. Each list starts from the outermost dimension.
#[derive(Clone, Copy)]
pub(crate) struct MakeDescriptorOp<'a> {
    pub base: Value,
    pub shape: &'a [Value],
    /// In elements.
    pub strides: &'a [Value],
}

impl MakeDescriptorOp<'_> {
    pub(crate) fn row_length(&self) -> Value {
        self.shape[self.shape.len() - 1]
    }
}

impl Op {
    pub(crate) fn as_memory(&self) -> Option<MemoryOp> {
        let operand = |at: usize| self.operands.get(at).copied();
        let plain = MemoryOp {
            pointers: operand(0)?,
            value: None,
            expected: None,
            mask: None,
            other: None,
            tile: None,
        };
        match self.kind {
            OpKind::Load(_) => Some(MemoryOp {
                mask: operand(1),
                other: operand(2),
                ..plain
            }),
            OpKind::Store(_) | OpKind::AtomicRmw(..) => Some(MemoryOp {
                value: operand(1),
                mask: operand(2),
                ..plain
            }),
            OpKind::AtomicCas(_) => Some(MemoryOp {
                expected: operand(1),
                value: operand(2),
                ..plain
            }),
            OpKind::Shared(SharedOp::AsyncCopy { .. }) => Some(MemoryOp {
                tile: operand(1),
                mask: operand(2),
                other: operand(3),
                ..plain
            }),
            _ => None,
        }
    }

    /// The pointers, the block pointer or the descriptor through which the op reaches global memory, if it does.
    pub(crate) fn global_address(&self) -> Option<Value> {
        let is_by_handle = matches!(self.kind, OpKind::Tiled(_)) && !self.kind.is_pure();
        let reaches = is_by_handle || self.as_memory().is_some() || self.as_tma_copy().is_some();
        reaches.then(|| self.operands[0])
    }

    /// Of an access through a descriptor: where along the contiguous dimension its block starts.
    pub(crate) fn innermost_coordinate(&self) -> Option<Value> {
        use Tiled::*;
        match self.kind {
            OpKind::Tiled(DescriptorLoad(_) | DescriptorStore | DescriptorReduce(_) | DescriptorGather) => {
                self.operands.last().copied()
            }
            OpKind::Tiled(DescriptorScatter) => Some(self.operands[2]),
            _ => self.as_tma_copy()?.coordinates.last().copied(),
        }
    }

    /// What the op writes to global memory from registers, or combines with what is there.
    pub(crate) fn written_value(&self) -> Option<Value> {
        use Tiled::*;
        match self.kind {
            OpKind::Tiled(BlockStore { .. } | DescriptorStore | DescriptorReduce(_)) => Some(self.operands[1]),
            OpKind::Tiled(DescriptorScatter) => self.operands.last().copied(),
            _ => self.as_memory()?.value,
        }
    }

    pub(crate) fn as_dot(&self) -> Option<DotOp> {
        let has_scale = match self.kind {
            OpKind::Dot(_) => [false; 2],
            OpKind::DotScaled(dot) => dot.has_scale,
            _ => return None,
        };
        let (&[a, b, accumulator], rest) = self.operands.split_first_chunk()?;
        let mut rest = rest.iter().copied();
        let scales = has_scale.map(|present| if present { rest.next() } else { None });
        Some(DotOp {
            a,
            b,
            accumulator,
            scales,
            use_accumulator: rest.next(),
            result: self.results[0],
        })
    }

    pub(crate) fn as_for(&self) -> Option<ForOp<'_>> {
        let OpKind::For(settings) = self.kind else { return None };
        let (&[lower, upper, step], initial) = self.operands.split_first_chunk()?;
        Some(ForOp {
            lower,
            upper,
            step,
            initial,
            body: self.regions[0],
            unsigned: settings.unsigned,
        })
    }

    /// For an op that is known to be of that kind, as are all those below.
    pub(crate) fn memory(&self) -> MemoryOp {
        self.as_memory().expect("the op accesses global memory")
    }

    pub(crate) fn dot(&self) -> DotOp {
        self.as_dot().expect("the op is a dot")
    }

    /// The only operand: of a cast, a broadcast or a transpose, say.
    pub(crate) fn input(&self) -> Value {
        let [input] = self.exactly();
        input
    }

    /// What an `scf.if`, an `scf.condition`, an assertion or an assumption tests.
    pub(crate) fn condition(&self) -> Value {
        self.operands[0]
    }

    pub(crate) fn binary(&self) -> BinaryOp {
        let [lhs, rhs] = self.exactly();
        BinaryOp { lhs, rhs }
    }

    pub(crate) fn add_ptr(&self) -> AddPtrOp {
        let [pointers, offsets] = self.exactly();
        AddPtrOp { pointers, offsets }
    }

    pub(crate) fn gather(&self) -> GatherOp {
        let [source, indices] = self.exactly();
        GatherOp { source, indices }
    }

    pub(crate) fn make_descriptor(&self) -> MakeDescriptorOp<'_> {
        let (&base, lists) = self.operands.split_first().expect("a descriptor has a base");
        let (shape, strides) = lists.split_at(lists.len() / 2);
        MakeDescriptorOp { base, shape, strides }
    }

    pub(crate) fn local_store(&self) -> LocalStoreOp {
        let [value, tile] = self.exactly();
        LocalStoreOp { value, tile }
    }

    pub(super) fn exactly<const COUNT: usize>(&self) -> [Value; COUNT] {
        self.operands[..]
            .try_into()
            .expect("the op has as many operands as its view names")
    }

    pub(crate) fn for_loop(&self) -> ForOp<'_> {
        self.as_for().expect("the op is a counted loop")
    }
}
