//! Hides certain operands from ptxas, which would else get them wrong.
//!
//! ptxas 12.8 to 13.4 have two faults with constants:
//!
//! - Where B of an `mma` is one register of two 16-bit floats, they negate it as if it were an f32. `0xc000c000`, which
//!   is two of -2, becomes minus `0x4000c000`, and so -2 and 2.
//! - Converting two fp8s to f16, they may take another number for the upper half of a constant.
//!
//! ptxas finds constants that we do not, as where it proves a load's mask false. So every such operand that does not come
//! straight from memory is XORed with a zero that is known only at run time.
//!
//! 12.8 and 12.9 have a third fault. Where a branch stands between a wgmma and its wait, they give the registers of its A
//! to another value, even if A is needed again, as on the loop's next trip. So such an A is given to wgmma as a copy that
//! ptxas cannot see through, or take out of the loop.

use cranelift_entity::EntitySet;

use super::{Emitter, put, registers::Operand};
use crate::thread::{Inst, Nvidia, Op, Program, Pure, TileMove, Val, Width, for_each_inst};

/// The operand of `inst` that must not be a constant, if it has one.
fn fragile_operand(inst: &Inst) -> Option<Val> {
    match &inst.op {
        Op::Mma(mma) if mma.counts[1] == 1 && mma.inputs[1].scalar().bits() == 16 => Some(inst.args[mma.counts[0]]),
        Op::Pure(Pure::Fp8PairToHalves { .. }) => Some(inst.args[0]),
        _ => None,
    }
}

/// The values to disguise.
pub(super) fn fragile_values(program: &Program) -> EntitySet<Val> {
    let mut from_memory = EntitySet::new();
    let mut fragile = EntitySet::new();
    for_each_inst(&program.body, &mut |inst| match inst.op {
        Op::Tile(TileMove::LoadMatrix { .. }) => from_memory.extend(inst.results.iter().copied()),
        Op::Load(_) if program.constant(inst.args[1]) == Some(1) => from_memory.extend(inst.results.iter().copied()),
        _ => fragile.extend(fragile_operand(inst).filter(|&val| !from_memory.contains(val))),
    });
    fragile
}

/// The values that a wgmma takes as its A.
pub(super) fn wgmma_factors(program: &Program) -> EntitySet<Val> {
    let mut factors = EntitySet::new();
    for_each_inst(&program.body, &mut |inst| {
        if let Op::Nvidia(Nvidia::Wgmma(wgmma)) = &inst.op {
            factors.extend(inst.args[..wgmma.mma.counts[0]].iter().copied());
        }
    });
    factors
}

impl Emitter<'_> {
    /// A zero that might be another number each time, for all that ptxas knows.
    pub(super) fn changing_zero(&mut self) -> Operand {
        let zero = self.run_time_zero();
        let time = self.registers.fresh(Width::B32);
        put!(self, "mov.u32 {time}, %clock");
        put!(self, "and.b32 {zero}, {zero}, {time}");
        zero
    }

    /// No launch has 2 GB of shared memory, but ptxas does not know that.
    pub(super) fn run_time_zero(&mut self) -> Operand {
        let zero = self.registers.fresh(Width::B32);
        put!(self, "mov.u32 {zero}, %dynamic_smem_size");
        put!(self, "shr.u32 {zero}, {zero}, 31");
        zero
    }

    /// `val` in a register, which ptxas cannot take for a constant if that would matter.
    pub(super) fn disguised(&mut self, val: Val) -> Operand {
        let Some(zero) = self.zero.filter(|_| self.fragile.contains(val)) else {
            return self.in_register(val);
        };
        let disguised = self.registers.fresh(Width::B32);
        put!(self, "xor.b32 {disguised}, {zero}, {}", self.registers.read(val));
        disguised
    }
}
