//! The few dependences that RDNA does not wait for by itself.

use std::ops::Range;

use super::{named, timers::Timers};
use crate::backend::amdgcn::{
    chip::{Chip, Family},
    flow::Tracker,
    machine::{Inst, physical},
    opcodes::*,
};

/// RDNA interlocks most dependences. Its timers count vector instructions.
pub(super) struct Rdna<'a> {
    chip: &'a Chip,
    timers: Timers,
}

impl<'a> Rdna<'a> {
    /// RDNA 3 does not wait for a transcendental result that is read within five vector instructions.
    const TRANSCENDENTAL: usize = 0;
    const MATRIX_RESULT: usize = 1;
    /// On RDNA 4, once the vector unit has read either of a pair of scalar registers, a later write to the pair must be
    /// waited for. These three are flags: that read, and an unfinished write by each unit.
    const SEEN_BY_VECTOR: usize = 2;
    const SCALAR_WRITE: usize = 3;
    const VECTOR_WRITE: usize = 4;
    const TIMERS: usize = 5;

    const FOR_EVER: u32 = 1 << 30;
    const SCALARS: Range<usize> = 0..physical::TTMP as usize;

    pub(super) fn new(chip: &'a Chip) -> Self {
        Self {
            chip,
            timers: Timers::new(Self::TIMERS),
        }
    }

    fn wait(what: &'static str, inst: &Inst, before: &mut Vec<Inst>) {
        before.push(Inst {
            suffix: what,
            ..Inst::new(S_WAIT_ALU, &[], &[], inst.span)
        });
    }

    fn separate_scalars(&mut self, inst: &Inst, before: &mut Vec<Inst>) {
        let timers = &mut self.timers;
        let is_vector = inst.is_vector_alu();
        let scalars = |operands| named(operands).filter(|registers| Self::SCALARS.contains(&registers.start));
        let pairs = |registers: &Range<usize>| registers.start & !1..registers.end.next_multiple_of(2);
        let vcc = usize::from(physical::VCC);
        for source in scalars(inst.sources()) {
            if timers.left(Self::SCALAR_WRITE, source.clone()) > 0 {
                Self::wait("depctr_sa_sdst(0)", inst, before);
                timers.clear(Self::SCALAR_WRITE, Self::SCALARS);
            }
            if is_vector && timers.left(Self::VECTOR_WRITE, source.clone()) > 0 {
                let is_vcc = source.start == vcc;
                Self::wait(
                    if is_vcc {
                        "depctr_va_vcc(0)"
                    } else {
                        "depctr_va_sdst(0)"
                    },
                    inst,
                    before,
                );
                timers.clear(Self::VECTOR_WRITE, if is_vcc { vcc..vcc + 2 } else { 0..vcc });
            }
            if is_vector {
                timers.start(Self::SEEN_BY_VECTOR, pairs(&source), Self::FOR_EVER);
            }
        }
        for result in scalars(inst.results()) {
            if timers.left(Self::SEEN_BY_VECTOR, result.clone()) > 0 {
                timers.start(
                    if is_vector {
                        Self::VECTOR_WRITE
                    } else {
                        Self::SCALAR_WRITE
                    },
                    result,
                    Self::FOR_EVER,
                );
            }
        }
    }
}

impl Tracker for Rdna<'_> {
    fn save(&self) -> Vec<u8> {
        self.timers.save()
    }

    fn restore(&mut self, state: &[u8]) {
        self.timers.restore(state);
        let flags = self.timers.deadlines[Self::SEEN_BY_VECTOR..].as_flattened_mut();
        flags
            .iter_mut()
            .for_each(|flag| *flag = if *flag > 0 { Self::FOR_EVER } else { 0 });
    }

    fn step(&mut self, inst: &Inst, before: &mut Vec<Inst>) {
        let is_alu = inst.is_vector_alu() || inst.kind() == Kind::Scalar;
        if self.chip.family == Family::Rdna4 && is_alu {
            self.separate_scalars(inst, before);
        }
        if !inst.is_vector_alu() {
            return;
        }
        let timers = &mut self.timers;
        if named(inst.sources()).any(|source| timers.left(Self::TRANSCENDENTAL, source) > 0) {
            Self::wait("depctr_va_vdst(0)", inst, before);
            timers.clear(Self::TRANSCENDENTAL, 0..physical::COUNT);
        }
        let factors = &inst.operands[1..3];
        if inst.kind() == Kind::Matrix && named(factors).any(|factor| timers.left(Self::MATRIX_RESULT, factor) > 0) {
            before.push(Inst::new(V_NOP, &[], &[], inst.span));
            timers.clock += 1;
        }
        timers.clock += 1;
        match inst.kind() {
            Kind::Matrix => timers.start(Self::MATRIX_RESULT, inst.operands[0].registers(), 1),
            Kind::Transcendental if self.chip.family == Family::Rdna3 => {
                timers.start(Self::TRANSCENDENTAL, inst.operands[0].registers(), 6);
            }
            _ => {}
        }
    }
}
