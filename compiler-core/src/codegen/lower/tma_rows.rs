//! TMA's gathers and scatters. An instruction moves one box of four rows, and each warp issues those of its own rows.

use super::{Lowerer, memory::groups};
use crate::{
    Diagnostic, Scalar,
    ir::{IntPredicate, Op},
    layout::{Bases, BoxedTile, Layout},
    target::Feature,
    thread::{Int, Nvidia, Tma, Touch, Val},
};

/// The bits of a row's number that one instruction covers.
const FOUR_ROWS: [u32; 2] = [1, 2];

/// The numbers of the rows, each four of them in every lane of some warps.
struct Rows {
    layout: Layout,
    numbers: Vec<Val>,
    /// Whether this is the first of the warps that hold the same rows.
    is_owner: Val,
}

impl Lowerer<'_> {
    pub(super) fn tma_gather(&mut self, op: &Op, slot_is_free: bool) -> Result<(), Diagnostic> {
        self.require(op, Feature::TmaGather, "TMA's gather")?;
        let copy = op.tma_copy();
        let barrier = copy.barrier.expect("a gather has a barrier");
        let predicate = copy.predicate.expect("a gather has a predicate");
        let rows = self.rows(op);
        self.touch_all(&[copy.tile], Touch::AsyncWrite);
        if !slot_is_free {
            self.touch_all(&[copy.tile], Touch::Overwrite);
        }
        // Another warp has told the mbarrier to expect these bytes.
        self.touch(Touch::Release);
        self.touch_all(&[barrier], Touch::Keep);
        let issues = self.b.int(Int::And, rows.is_owner, self.get(predicate)[0]);
        self.when(issues, |lowerer| {
            let barrier = lowerer.tile_address(barrier);
            lowerer.move_rows(op, &rows, Tma::Gather, &[barrier]);
        });
        Ok(())
    }

    pub(super) fn tma_scatter(&mut self, op: &Op) -> Result<(), Diagnostic> {
        self.require(op, Feature::TmaScatter, "TMA's scatter")?;
        let rows = self.rows(op);
        self.touch_all(&[op.tma_copy().tile], Touch::Read);
        self.when(rows.is_owner, |lowerer| lowerer.move_rows(op, &rows, Tma::Scatter, &[]));
        // A warp with no rows closes a group too, so that all count their groups alike.
        self.nvidia(Nvidia::Tma(Tma::Commit), &[]);
        Ok(())
    }

    fn rows(&mut self, op: &Op) -> Rows {
        let value = op.tma_copy().coordinates[0];
        let given = self.layout(value);
        let lanes = Bases::from_elem(0, given.lanes.len());
        let between_fours = |&bit: &u32| if FOUR_ROWS.contains(&bit) { 0 } else { bit };
        let warps = given.warps.iter().map(between_fours).collect();
        let layout = Layout::of_threads(self.function.ty(value).count(), lanes, warps);
        let columns = [(Scalar::I32, self.get(value).to_vec())];
        let numbers = self
            .convert(&columns, &given, &layout, "the rows of a gather or a scatter")
            .remove(0);

        let warp = self.warp_id();
        let copy = self
            .b
            .int_by(Int::And, warp, (layout.copy_mask() >> layout.lanes.len()).into());
        Rows {
            is_owner: self.b.cmp_to(IntPredicate::Eq, copy, 0),
            layout,
            numbers,
        }
    }

    fn move_rows(&mut self, op: &Op, rows: &Rows, instruction: Tma, barrier: &[Val]) {
        let copy = op.tma_copy();
        let width = self.function.ty(copy.descriptor).shape[1];
        let shape = [self.function.ty(copy.coordinates[0]).count(), width];
        let element_bytes = self.scalar(copy.tile).bytes();
        let (_, layout) = self.tile(copy.tile);
        let boxed = BoxedTile::recognise(&layout, &shape, element_bytes).expect("the tile's layout is verified");
        // TMA swizzles the address that it is given.
        let offset = |row: u32, column: u32| boxed.swizzle.apply(layout.offset(row * width + column) * element_bytes);

        let warp = self.warp_id();
        let warp_offsets: Bases = rows.layout.warps.iter().map(|&row| offset(row, 0)).collect();
        let of_warp = self.b.linear_map(warp, &warp_offsets);
        let start = self.tile_address(copy.tile);
        let start = self.b.int(Int::Add, start, of_warp);
        let map = self.get(copy.descriptor)[0];
        let is_elected = self.elect();
        for group in groups(&rows.layout, &FOUR_ROWS) {
            let first_row = rows.layout.index_of(group[0]);
            let numbers: Vec<Val> = group.iter().map(|&at| rows.numbers[at]).collect();
            for column in (0..width).step_by(boxed.box_shape(&shape)[1] as usize) {
                let address = self.b.int_by(Int::Add, start, offset(first_row, column).into());
                let column = self.b.int_by(Int::Add, self.get(copy.coordinates[1])[0], column.into());
                // A padded map counts single elements of fp4, and not their pairs.
                let column = self.b.int_by(Int::Mul, column, 1 + u64::from(boxed.fp4_padded));
                let args = [&[is_elected, map, address], barrier, &[column], &numbers].concat();
                self.nvidia(Nvidia::Tma(instruction), &args);
            }
        }
    }
}
