//! Leaves wgmmas running while a pipelined loop issues its copies and starts its next trip.

use super::{
    decide::{Overlap, buffer_of},
    schedule::{Rings, Scheduler},
};
use crate::{
    ir::{Def, DotForm, Function, OpId, OpKind, SharedOp, Value},
    passes::rewrite::Replacements,
};

pub(super) fn set_in_flight(function: &mut Function, id: OpId) {
    if let OpKind::Dot(dot) = &mut function.ops[id].kind {
        dot.form = DotForm::WarpGroupAsync;
    }
}

pub(super) fn tiles_of(function: &Function, dot: OpId) -> impl Iterator<Item = Value> {
    function[dot]
        .dot()
        .factors()
        .into_iter()
        .filter(|&operand| function.ty(operand).is_memdesc())
}

impl Scheduler<'_> {
    /// Waits for dots. The op's first results are their accumulators; `tiles` are what they read.
    pub(super) fn wait_for_dots(&mut self, pending: usize, accumulators: &[Value], tiles: &[Value]) -> OpId {
        let operands = [accumulators, tiles].concat();
        let wait = self.builder.append(
            OpKind::Shared(SharedOp::DotWait {
                pending: pending as u32,
            }),
            &operands,
        );
        for operand in operands {
            self.builder.function.add_result(wait, self.builder.ty(operand));
        }
        wait
    }

    /// Leaves the dots that have just started running while the next copies are issued.
    pub(super) fn copy_behind(&mut self, dots: &[OpId], rings: &Rings) {
        let function = &mut *self.builder.function;
        let runs_on = self.pipeline.overlap == Overlap::All;
        // Each dot's old result now comes from the wait, so that everything that used it waits too.
        let mut awaited = Vec::new();
        let mut running = Vec::new();
        let mut tiles = Vec::new();
        for &id in if runs_on { dots } else { &dots[..1] } {
            set_in_flight(function, id);
            let result = function.ops[id].results.remove(0);
            running.push(function.add_result(id, function.ty(result).clone()));
            awaited.push(result);
            tiles.extend(tiles_of(function, id));
        }
        let waits_first = self.pipeline.refills_running_slot();
        if !waits_first {
            self.copy_ahead(rings);
        }
        let pending = match self.delayed {
            Some(delayed) => {
                self.start_previous_dot(delayed, rings);
                1
            }
            None if runs_on => dots.len(),
            None => 0,
        };
        let wait = self.wait_for_dots(pending, &running, &tiles);
        if waits_first {
            self.builder.append(OpKind::Barrier, &[]);
            self.copy_ahead(rings);
        }
        self.inside
            .extend(awaited.into_iter().zip(self.builder.function[wait].results.clone()));
    }

    /// After the loop: lets the last dots, and the copies that ran past its end, finish.
    pub(super) fn drain(&mut self, rings: &Rings, after: &mut Replacements) {
        if let Some(delayed) = self.delayed {
            after.extend([self.final_dot(delayed, rings)]);
        }
        if self.pipeline.overlap == Overlap::All {
            let function = &*self.builder.function;
            let mut tiles = rings.buffers.tiles.clone();
            let mut results = Vec::new();
            let is_outside = |buffer: &Value| match function.values[*buffer].def {
                Def::Result(op, _) => !self.original.ops.contains(&op),
                Def::Argument(..) => false,
            };
            for dot in self.dots() {
                tiles.extend(
                    tiles_of(function, dot)
                        .map(|tile| buffer_of(function, tile))
                        .filter(is_outside),
                );
                results.push(function[self.original.id].results[self.original.carried_from(function, dot).0]);
            }
            let wait = self.wait_for_dots(0, &results, &tiles);
            after.extend(results.into_iter().zip(self.builder.function[wait].results.clone()));
        }
        if !rings.tokens.is_empty() {
            self.token(SharedOp::AsyncWait { pending: 0 }, &[]);
        }
        if let Some(barriers) = rings.buffers.barriers {
            self.builder.free_mbarriers(barriers);
        }
        for &buffer in &rings.buffers.tiles {
            self.builder.append(OpKind::Shared(SharedOp::Dealloc), &[buffer]);
        }
    }
}
