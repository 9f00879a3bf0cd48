//! Finds the values that share a register with an f32 accumulator of wgmma.
//!
//! If such a register is ever written by an instruction that is not typed `.f32`, ptxas 12.8 and 12.9 overlook that
//! wgmma changes it, and give integer instructions its earlier value. Here they take `%r2` to be zero:
//!
//! ```text
//! mov.b32 %r1, 0;                     // With `mov.f32 %r1, 0f00000000` they get it right.
//! wgmma.mma_async...f32.f16.f16 {%r1, ...}, ...;
//! selp.b32 %r2, 0, %r1, %p0;
//! ```
//!
//! So these values are only ever written by wgmma, by float arithmetic and by `mov.f32`.

use cranelift_entity::EntitySet;

use crate::{
    Scalar,
    thread::{Nvidia, Op, Program, Pure, Val, for_each_inst},
};

/// Follows each accumulator backwards, through the instructions that may update it in place. The trail ends at a
/// value that a loop or a branch hands on, which is included, or at any other instruction, whose result is not.
pub(super) fn f32_accumulators(program: &Program) -> EntitySet<Val> {
    let mut insts = Vec::new();
    for_each_inst(&program.body, &mut |inst| insts.push(inst));
    let mut found = EntitySet::new();
    for inst in insts.into_iter().rev() {
        match &inst.op {
            Op::Nvidia(Nvidia::Wgmma(wgmma)) if wgmma.mma.instruction.accumulator == Scalar::F32 => {
                // The accumulator follows A, and B's descriptor.
                let accumulator = inst.args[wgmma.mma.counts[0] + 1..].iter().take(inst.results.len());
                found.extend(accumulator.copied());
                found.extend(inst.results.iter().copied());
            }
            Op::Nvidia(Nvidia::WgmmaFence | Nvidia::WgmmaWait(_)) => {
                for (&arg, &result) in inst.args.iter().zip(&inst.results) {
                    if found.contains(result) {
                        found.insert(arg);
                    }
                }
            }
            Op::Pure(Pure::Float(_)) if found.contains(inst.results[0]) => found.extend(inst.args.iter().copied()),
            _ => {
                for &result in &inst.results {
                    found.remove(result);
                }
            }
        }
    }
    found
}
