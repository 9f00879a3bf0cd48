//! Ops on mbarriers. All the warps wait, and one thread does anything else for them.

use super::Lowerer;
use crate::{
    Diagnostic,
    ir::{BarrierOp, Op},
    target::Feature,
    thread::{Int, Nvidia, Touch, Val},
};

impl Lowerer<'_> {
    pub(super) fn mbarrier(&mut self, op: &Op, kind: BarrierOp) -> Result<(), Diagnostic> {
        self.require(op, Feature::Mbarrier, "mbarriers")?;
        if let BarrierOp::Expect { .. } | BarrierOp::Arrive { count: 2.. } = kind {
            self.require(op, Feature::Tma, "Hopper's mbarriers")?;
        }
        let view = op.mbarrier(self.function);
        let buffer = self.tile(view.barrier).0.buffer;
        let address = self.tile_address(view.barrier);
        let always = self.b.boolean(true);
        let predicate = view.predicate.map_or(always, |predicate| self.get(predicate)[0]);
        match kind {
            BarrierOp::Init { .. } | BarrierOp::Invalidate => {
                self.touch(Touch::Overwrite(buffer));
                self.by_one_thread(kind, address, predicate);
                self.touch(Touch::Arrived(buffer));
            }
            BarrierOp::Expect { .. } => {
                // A thread that has yet to see the last phase end would take the end of this one for no change.
                self.touch(Touch::Overwrite(buffer));
                self.by_one_thread(kind, address, predicate);
            }
            BarrierOp::Wait => {
                let parity = self.get(view.parity.expect("a wait has a parity"))[0];
                let parity = self.b.int_by(Int::And, parity, 1);
                self.touch(Touch::Read(buffer));
                self.nvidia(Nvidia::Mbarrier(kind), &[address, predicate, parity]);
                self.keep_buffers(view.kept);
            }
            BarrierOp::Arrive { count } if count.is_multiple_of(self.warps.count) => {
                // Each warp arrives for itself, so none waits for the others.
                let count = count / self.warps.count;
                self.touch(Touch::Read(buffer));
                self.touch(Touch::WarpRelease);
                self.nvidia(Nvidia::WarpBarrier, &[]);
                let is_elected = self.elect();
                let arrives = self.b.int(Int::And, is_elected, predicate);
                self.nvidia(Nvidia::Mbarrier(BarrierOp::Arrive { count }), &[address, arrives]);
            }
            BarrierOp::Arrive { .. } => {
                self.touch(Touch::Release);
                self.touch(Touch::Keep(buffer));
                self.by_one_thread(kind, address, predicate);
            }
            BarrierOp::ArriveAfterCopies { .. } => {
                self.touch(Touch::Read(buffer));
                self.nvidia(Nvidia::Mbarrier(kind), &[address, always]);
            }
        }
        Ok(())
    }

    fn by_one_thread(&mut self, kind: BarrierOp, address: Val, predicate: Val) {
        self.in_warp(0, Some(predicate), |lowerer, is_elected| {
            lowerer.nvidia(Nvidia::Mbarrier(kind), &[address, is_elected]);
        });
    }
}
