//! CDNA's wait states, and its runs of memory accesses that may be replayed.

use std::ops::Range;

use super::{named, timers::Timers};
use crate::backend::amdgcn::{
    chip::Chip,
    flow::Tracker,
    machine::{File, Form, Function, Inst, Operand, physical},
    opcodes::{Memory::Shared, *},
};

const M0: Range<usize> = physical::M0 as usize..physical::M0 as usize + 1;

fn is_scalar(registers: &Range<usize>) -> bool {
    physical::file(registers.start as u16) == File::Scalar
}

/// A run of scalar loads, or of global and scratch accesses. After a page fault the hardware may replay the whole
/// run, so none of it may write what any of it reads.
#[derive(Default)]
struct Clause {
    is_scalar: bool,
    reads: Vec<Range<usize>>,
    writes: Vec<Range<usize>>,
}

impl Clause {
    /// Longer runs are broken, which bounds the work of checking one.
    const LONGEST: usize = 64;

    fn must_end_before(&self, inst: &Inst) -> bool {
        let reads = || self.reads.iter().cloned().chain(named(inst.sources()));
        let meets = |written: &Range<usize>| reads().any(|read| read.start < written.end && written.start < read.end);
        !self.writes.is_empty()
            && (self.writes.len() == Self::LONGEST
                || matches!(inst.kind(), Kind::Store(_) | Kind::Atomic(_) | Kind::LoadToShared)
                || self
                    .writes
                    .iter()
                    .cloned()
                    .chain(named(inst.results()))
                    .any(|written| meets(&written)))
    }

    fn end(&mut self) {
        self.reads.clear();
        self.writes.clear();
    }
}

/// CDNA counts wait states: one for each instruction, and as many as an `s_nop` asks for.
pub(super) struct Cdna<'a> {
    chip: &'a Chip,
    function: &'a Function,
    timers: Timers,
    clause: Clause,
}

impl<'a> Cdna<'a> {
    /// Runs for [`Self::LONGEST_GAP`] from a write by the vector unit.
    const WRITTEN: usize = 0;
    const TRANSCENDENTAL: usize = 1;
    /// Until a matrix instruction's result may be touched. That covers its accumulator, which is in the same place.
    const MATRIX_RESULT: usize = 2;
    /// Until the vector unit may write what a wide store is still reading.
    const BEING_STORED: usize = 3;
    /// On register 0 alone: runs for two states from an f64 matrix instruction.
    const MATRIX_F64: usize = 4;
    /// Runs for two states from a load, during which DPP may not read its result.
    const LOADED: usize = 5;
    /// Runs for one state from a write to M0, and from some packed instructions.
    const UNFORWARDED: usize = 6;
    /// One timer for each of the function's matrix forms: like [`Self::MATRIX_RESULT`], on the first register alone.
    const MATRIX_START: usize = 7;

    const LONGEST_GAP: u32 = 5;

    pub(super) fn new(chip: &'a Chip, function: &'a Function) -> Self {
        let timers = Timers::new(Self::MATRIX_START + function.matrix_forms.len());
        Self {
            chip,
            function,
            timers,
            clause: Clause::default(),
        }
    }

    /// The states that must pass before a matrix instruction of `own_form` accumulates in `registers`.
    ///
    /// The hardware forwards an accumulator only whole, and only along a chain of one instruction. Any other result
    /// that overlaps it must be waited for.
    fn until_accumulator_is_ready(&self, own_form: usize, registers: &Range<usize>) -> u32 {
        let mut states = 0;
        for (index, form) in self.function.matrix_forms.iter().enumerate() {
            // A result of four words overlaps v[8:11] if it starts at any of v5 to v11.
            let earliest_start = registers.start + 1 - usize::from(form.result_words);
            for start in earliest_start..registers.end {
                let is_forwarded = index == own_form && start == registers.start;
                if !is_forwarded {
                    states = states.max(self.timers.left(Self::MATRIX_START + index, start..start + 1));
                }
            }
        }
        states
    }

    /// The states that must pass between a write by the vector unit and `inst` reading `registers`.
    fn gap_after_write(&self, inst: &Inst, registers: &Range<usize>) -> u32 {
        match (inst.kind(), is_scalar(registers)) {
            (_, true) if inst.is_access() => 5,
            (_, true) if inst.form == Form::ReadsVcc && registers.start == usize::from(physical::VCC) => 4,
            (_, true) if inst.is_vector_alu() && self.chip.cdna3 => 2,
            (_, true) => 0,
            (Kind::Matrix, _) => 2,
            (Kind::ReadLane, _) => self.chip.cdna3.into(),
            _ if inst.form == Form::Dpp => 2,
            _ if !inst.is_vector_alu() && self.timers.left(Self::MATRIX_F64, 0..1) > 0 => 2,
            _ => 0,
        }
    }

    fn states_needed(&self, inst: &Inst) -> u32 {
        let timers = &self.timers;
        let mut states = if inst.op == &V_FMA_F[1] {
            timers.left(Self::MATRIX_F64, 0..1)
        } else {
            0
        };
        if inst.kind() == Kind::LoadToShared {
            states = timers.left(Self::UNFORWARDED, M0);
        }
        for (at, operand) in inst
            .operands
            .iter()
            .enumerate()
            .filter(|(_, operand)| operand.len() > 0)
        {
            let registers = operand.registers();
            let is_result = at < inst.result_count.into();
            let left = |timer: usize| timers.left(timer, registers.clone());
            // Lanes that DPP leaves alone keep the old result, so it counts as read.
            if !is_result || inst.form == Form::Dpp {
                let gap = self.gap_after_write(inst, &registers);
                states = states.max((left(Self::WRITTEN) + gap).saturating_sub(Self::LONGEST_GAP));
                if inst.is_vector_alu() && inst.kind() != Kind::Transcendental {
                    states = states.max(left(Self::TRANSCENDENTAL));
                }
            }
            if inst.is_vector_alu() {
                states = states.max(left(Self::UNFORWARDED));
            }
            if inst.form == Form::Dpp {
                states = states.max(left(Self::LOADED));
            }
            if inst.kind() == Kind::Matrix && (is_result || at == Inst::TIED) {
                states = states.max(self.until_accumulator_is_ready(inst.immediate as usize, &registers));
            } else {
                states = states.max(left(Self::MATRIX_RESULT));
            }
            if is_result && inst.is_vector_alu() {
                states = states.max(left(Self::BEING_STORED));
            }
        }
        states
    }

    fn record(&mut self, inst: &Inst) {
        let chip = self.chip;
        let timers = &mut self.timers;
        if !inst.is_vector_alu() {
            named(inst.results()).for_each(|result| timers.start(Self::LOADED, result, 2));
        }
        if inst.delays_packed_result() || inst.operands[0].registers() == M0 {
            timers.start(Self::UNFORWARDED, inst.operands[0].registers(), 1);
        }
        match inst.kind() {
            Kind::Matrix => {
                let form = &self.function.matrix_forms[inst.immediate as usize];
                let result = inst.operands[0].registers();
                let passes = u32::from(form.passes);
                let latency = if form.is_f64 { 18 } else { passes + 3 } + u32::from(chip.cdna4);
                timers.start(
                    Self::MATRIX_START + inst.immediate as usize,
                    result.start..result.start + 1,
                    latency,
                );
                timers.start(Self::MATRIX_RESULT, result, latency);
                if form.is_f64 {
                    timers.start(Self::MATRIX_F64, 0..1, 2);
                }
            }
            Kind::Store(memory) | Kind::Atomic(memory) if memory != Shared => {
                let data = inst.sources()[1];
                if data.len() > 2 && !is_scalar(&data.registers()) {
                    timers.start(Self::BEING_STORED, data.registers(), 1 + u32::from(chip.cdna3));
                }
            }
            kind if inst.is_vector_alu() => {
                for result in named(inst.results()) {
                    timers.start(Self::WRITTEN, result.clone(), Self::LONGEST_GAP);
                    if kind == Kind::Transcendental && chip.cdna3 {
                        timers.start(Self::TRANSCENDENTAL, result, 1);
                    }
                }
            }
            _ => {}
        }
    }
}

impl Tracker for Cdna<'_> {
    fn save(&self) -> Vec<u8> {
        self.timers.save()
    }

    fn restore(&mut self, state: &[u8]) {
        // A clause goes on past a label, and any branch has ended it.
        self.timers.restore(state);
    }

    fn step(&mut self, inst: &Inst, before: &mut Vec<Inst>) {
        let is_scalar = inst.kind() == Kind::ScalarLoad;
        let in_shared = matches!(
            inst.kind(),
            Kind::Load(Shared) | Kind::Store(Shared) | Kind::Atomic(Shared)
        );
        let joins_clause = is_scalar || (inst.is_access() && !in_shared);
        if !joins_clause || is_scalar != self.clause.is_scalar {
            self.clause.end();
        }
        let mut states = self.states_needed(inst).max(self.clause.must_end_before(inst).into());
        if states > 0 {
            self.clause.end();
        }
        self.timers.clock += states + 1;
        while states > 0 {
            before.push(Inst::new(
                S_NOP,
                &[],
                &[Operand::Constant(states.min(16) - 1)],
                inst.span,
            ));
            states = states.saturating_sub(16);
        }
        if joins_clause {
            self.clause.is_scalar = is_scalar;
            self.clause.reads.extend(named(inst.sources()));
            self.clause.writes.extend(named(inst.results()));
            if inst.form == Form::Buffer && matches!(inst.kind(), Kind::Atomic(_)) {
                // Its result replaces its data.
                self.clause.reads.extend(named(inst.results()));
            }
        }
        self.record(inst);
    }
}
