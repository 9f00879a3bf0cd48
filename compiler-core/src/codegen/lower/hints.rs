//! The ops with which Triton steers LLVM's schedule on AMD. Each is followed, or a remark says that it is not.

use super::Lowerer;
use crate::{
    Diagnostic, RemarkKind, Vendor,
    ir::{Hint, Op},
    thread::{self, Amd},
};

const HIGHEST_PRIORITY: u8 = 3;

/// What we do for `hint`, or else what we do instead.
fn follow(hint: &Hint) -> Result<Amd, &'static str> {
    match hint.name {
        "rocdl.s.setprio" => {
            let level = hint.text.split_whitespace().next().and_then(|word| word.parse().ok());
            let level = level.filter(|&level| level <= HIGHEST_PRIORITY);
            level.map(Amd::SetPriority).ok_or("a priority is a number from 0 to 3")
        }
        // Its mask names the instructions that may cross it, and none need.
        "rocdl.sched.barrier" => Ok(Amd::ScheduleBarrier),
        "amdg.cond_barrier" => Err(
            "Triton holds some warps one barrier behind the others, so that they take turns on the matrix unit \
             (ping-pong). In Tilescope's code all warps stay in step",
        ),
        "amdg.memory_counter_wait" | "rocdl.s.waitcnt" | "llvm.fence" => {
            Err("Tilescope works out its own waits, from what each instruction and barrier needs")
        }
        _ => Err("Tilescope's scheduler chooses its own order within each stretch between scheduling barriers"),
    }
}

impl Lowerer<'_> {
    pub(super) fn hint(&mut self, op: &Op, hint: &Hint) {
        if self.settings.target.vendor() != Vendor::Amd {
            return;
        }
        match follow(hint) {
            Ok(instruction) => drop(self.b.effect(thread::Op::Amd(instruction), &[], &[])),
            Err(instead) => {
                let message = format!("`{}` is not reproduced: {instead}", hint.name);
                let remark = Diagnostic::remark("hint-not-reproduced", RemarkKind::Analysis, op.span, message);
                self.diagnostics.push(remark.field("hint", hint.name));
            }
        }
    }
}
