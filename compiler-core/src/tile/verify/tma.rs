//! The rules for mbarriers, tensor maps and TMA's copies.

use super::{Check, Checked, is_pointer};
use crate::{ir::*, layout::BoxedTile};

/// The most dimensions of a tensor map.
const MOST_DIMENSIONS: usize = 5;
/// A gather or a scatter moves rows four at a time.
const ROWS_AT_A_TIME: u32 = 4;
/// The most scratch for one allocation. A tensor map takes 128 bytes.
const MOST_SCRATCH_BYTES: u32 = 4096;

impl Check<'_> {
    pub(super) fn barrier_at(&self, at: usize) -> Checked {
        let tile = self.tile(at)?;
        let fits = tile.elem.scalar() == Scalar::I64 && tile.count() == 1;
        self.operand_fits(at, fits, "an mbarrier, which is one i64 in shared memory")
    }

    pub(super) fn mbarrier(&self, kind: BarrierOp) -> Checked {
        let operands = match kind {
            BarrierOp::Init { .. } | BarrierOp::Invalidate | BarrierOp::ArriveAfterCopies { .. } => 1..=1,
            BarrierOp::Expect { .. } => 2..=2,
            BarrierOp::Arrive { .. } => 1..=2,
            BarrierOp::Wait => 2..=usize::MAX,
        };
        self.counts(operands, 0)?;
        self.barrier_at(0)?;
        if kind != BarrierOp::Wait {
            return self.predicates(1);
        }
        self.scalars(1, 1, Scalar::I32)?;
        (2..self.op.operands.len()).try_for_each(|at| {
            let ty = self.operand(at);
            let is_predicate = at == 2 && *ty == Type::scalar(Scalar::I1);
            self.operand_fits(at, is_predicate || ty.is_memdesc(), "a predicate, or a tile to keep")
        })
    }

    pub(super) fn tma(&self, kind: TmaOp) -> Checked {
        match kind {
            TmaOp::Scratch { bytes } => {
                self.counts(0..=0, 1)?;
                self.require(bytes <= MOST_SCRATCH_BYTES, || {
                    format!("can give at most {MOST_SCRATCH_BYTES} bytes")
                })?;
                self.result_is(Type::scalar(Elem::Pointer(Scalar::I8)))
            }
            TmaOp::CreateMap(_) => self.create_map(),
            TmaOp::AcquireMap => self.counts(1..=1, 0).and_then(|()| self.address_at(0)),
            TmaOp::AsDescriptor => {
                self.counts(1..=1, 1)?;
                self.address_at(0)?;
                self.require(self.result().is_tensor_map(), || {
                    "gives a descriptor with a shared layout".into()
                })
            }
            TmaOp::Load { by_rows, .. } => {
                self.counts(5..=usize::MAX, 0)?;
                let barrier = self.op.operands.len() - 3;
                self.barrier_at(barrier)?;
                self.predicates(barrier + 2)?;
                self.tma_copy(by_rows, barrier - 1, barrier + 1)
            }
            TmaOp::Store { by_rows, reduce } => {
                self.counts(3..=usize::MAX, 0)?;
                let tile = self.op.operands.len() - 1;
                self.tma_copy(by_rows, tile - 1, tile)?;
                reduce.map_or(Ok(()), |op| self.reduction(op, self.operand(0).elem.scalar()))
            }
            TmaOp::StoreWait { .. } => self.counts(0..=0, 0),
        }
    }

    fn address_at(&self, at: usize) -> Checked {
        let ty = self.operand(at);
        self.operand_fits(at, is_pointer(ty) && !ty.is_tensor(), "one pointer")
    }

    fn create_map(&self) -> Checked {
        let count = self.op.operands.len();
        let rank = count / 4;
        self.counts(0..=usize::MAX, 0)?;
        self.require(count % 4 == 1 && (1..=MOST_DIMENSIONS).contains(&rank), || {
            format!("needs a box, a shape, strides and steps of 1 to {MOST_DIMENSIONS} dimensions")
        })?;
        self.address_at(0)?;
        self.address_at(1)?;
        self.scalars(2, 2 * rank, Scalar::I32)?;
        self.scalars(2 + 2 * rank, rank - 1, Scalar::I64)?;
        self.scalars(count - rank, rank, Scalar::I32)
    }

    /// The descriptor comes first, and so many coordinates after it.
    fn tma_copy(&self, by_rows: bool, coordinates: usize, tile_at: usize) -> Checked {
        let descriptor = self.operand(0);
        self.operand_fits(0, descriptor.is_tensor_map(), "a descriptor with a shared layout")?;
        let rank = descriptor.shape.len();
        self.require(coordinates == rank && rank <= MOST_DIMENSIONS, || {
            format!(
                "needs a coordinate for each of its descriptor's dimensions, of which there may be {MOST_DIMENSIONS}"
            )
        })?;
        let mut block = descriptor.shape.clone();
        if by_rows {
            self.operand_fits(0, matches!(block[..], [1, _]), "a descriptor of blocks of one row")?;
            let rows = self.operand(1);
            let fits = rows.elem == Scalar::I32.into() && rows.shape.len() == 1 && rows.count() >= ROWS_AT_A_TIME;
            self.operand_fits(1, fits, format_args!("a vector of at least {ROWS_AT_A_TIME} i32s"))?;
            block[0] = rows.count();
        }
        self.scalars(1 + usize::from(by_rows), rank - usize::from(by_rows), Scalar::I32)?;

        let tile = self.tile(tile_at)?;
        let scalar = descriptor.elem.scalar();
        let holds_block = tile.elem.scalar() == scalar && tile.count() == block.iter().product::<u32>();
        let wanted = Type::tensor(scalar, &block);
        self.operand_fits(tile_at, holds_block, format_args!("a tile for a `{wanted}`"))?;
        let layout = tile.shared_layout().expect("the tile is in shared memory");
        let lies_in_boxes = BoxedTile::recognise(layout, &block, scalar.bytes()).is_some_and(|boxed| !boxed.transposed);
        let is_as_described = by_rows
            || descriptor
                .shared_layout()
                .is_some_and(|own| own.offsets == layout.offsets);
        self.operand_fits(
            tile_at,
            lies_in_boxes && is_as_described,
            "in the `nvmma_shared` layout of its descriptor",
        )
    }
}
