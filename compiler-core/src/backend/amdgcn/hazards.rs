//! Separates instructions that the hardware does not keep apart by itself.
//!
//! The rules are those of AMD's instruction set manuals and of LLVM's hazard recogniser, for the instructions that
//! this back end emits.

use std::ops::Range;

use super::{
    chip::{Chip, Family},
    flow::{self, Tracker},
    machine::{File, Form, Function, Inst, Operand, physical},
    opcodes::*,
};

pub(super) fn insert_no_ops(function: &Function, chip: &Chip, code: Vec<Inst>) -> Vec<Inst> {
    if chip.is_cdna() {
        let tracker = Cdna { chip, function, timers: Timers::new(Cdna::TIMERS), clause: Clause::default() };
        flow::insert(tracker, code, function.labels)
    } else {
        flow::insert(Rdna { chip, timers: Timers::new(Rdna::TIMERS) }, code, function.labels)
    }
}

/// Several countdowns for each register.
struct Timers {
    clock: u32,
    deadlines: Vec<[u32; physical::COUNT]>,
}

impl Timers {
    fn new(count: usize) -> Self {
        Self { clock: 0, deadlines: vec![[0; physical::COUNT]; count] }
    }

    fn start(&mut self, timer: usize, registers: Range<usize>, ticks: u32) {
        let deadline = self.clock + ticks;
        self.deadlines[timer][registers].iter_mut().for_each(|old| *old = deadline.max(*old));
    }

    /// The most that is left on any of `registers`.
    fn left(&self, timer: usize, registers: Range<usize>) -> u32 {
        self.deadlines[timer][registers].iter().fold(self.clock, |latest, &deadline| latest.max(deadline)) - self.clock
    }

    fn clear(&mut self, timer: usize, registers: Range<usize>) {
        self.deadlines[timer][registers].fill(0);
    }

    fn save(&self) -> Vec<u8> {
        self.deadlines
            .as_flattened()
            .iter()
            .map(|deadline| deadline.saturating_sub(self.clock).min(255) as u8)
            .collect()
    }

    fn restore(&mut self, state: &[u8]) {
        self.clock = 0;
        self.deadlines.as_flattened_mut().iter_mut().zip(state).for_each(|(deadline, &left)| *deadline = left.into());
    }
}

fn is_scalar(registers: &Range<usize>) -> bool {
    physical::file(registers.start as u16) == File::Scalar
}

fn named(operands: &[Operand]) -> impl Iterator<Item = Range<usize>> {
    operands.iter().map(|operand| operand.registers()).filter(|registers| !registers.is_empty())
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
                || matches!(inst.kind(), Kind::Store(_) | Kind::Atomic(_))
                || self.writes.iter().cloned().chain(named(inst.results())).any(|written| meets(&written)))
    }

    fn end(&mut self) {
        self.reads.clear();
        self.writes.clear();
    }
}

/// CDNA counts wait states: one for each instruction, and as many as an `s_nop` asks for.
struct Cdna<'a> {
    chip: &'a Chip,
    function: &'a Function,
    timers: Timers,
    clause: Clause,
}

impl Cdna<'_> {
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
    /// Three timers, for results of 4, 8 and 16 words: like [`Self::MATRIX_RESULT`], on the first register alone.
    const MATRIX_START: usize = 6;
    const TIMERS: usize = 9;

    const LONGEST_GAP: u32 = 5;

    fn start_timer(len: usize) -> usize {
        Self::MATRIX_START + len.ilog2() as usize - 2
    }

    /// The states that must pass between a write by the vector unit and `inst` reading `registers`.
    fn gap_after_write(&self, inst: &Inst, registers: &Range<usize>) -> u32 {
        match (inst.kind(), is_scalar(registers)) {
            (_, true) if inst.is_access() => 5,
            (_, true) if inst.form == Form::ReadsVcc && registers.start == physical::VCC.into() => 4,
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
        let mut states = if inst.op == &V_FMA_F[1] { timers.left(Self::MATRIX_F64, 0..1) } else { 0 };
        for (at, operand) in inst.operands.iter().enumerate().filter(|(_, operand)| operand.len() > 0) {
            let (registers, is_result) = (operand.registers(), at < inst.result_count.into());
            let left = |timer: usize| timers.left(timer, registers.clone());
            // Lanes that DPP leaves alone keep the old result, so it counts as read.
            if !is_result || inst.form == Form::Dpp {
                let gap = self.gap_after_write(inst, &registers);
                states = states.max((left(Self::WRITTEN) + gap).saturating_sub(Self::LONGEST_GAP));
                if inst.is_vector_alu() && inst.kind() != Kind::Transcendental {
                    states = states.max(left(Self::TRANSCENDENTAL));
                }
            }
            if inst.form == Form::Dpp {
                states = states.max(left(Self::LOADED));
            }
            let mut unfinished = left(Self::MATRIX_RESULT);
            if inst.kind() == Kind::Matrix && unfinished > 0 {
                // Accumulating into the very registers of the last result needs no gap.
                let first = registers.start..registers.start + 1;
                if (is_result || at == Inst::TIED)
                    && timers.left(Self::start_timer(registers.len()), first) == unfinished
                {
                    unfinished = 0;
                }
            }
            states = states.max(unfinished);
            if is_result && inst.is_vector_alu() {
                states = states.max(left(Self::BEING_STORED));
            }
        }
        states
    }

    fn record(&mut self, inst: &Inst) {
        let (chip, timers) = (self.chip, &mut self.timers);
        if !inst.is_vector_alu() {
            named(inst.results()).for_each(|result| timers.start(Self::LOADED, result, 2));
        }
        match inst.kind() {
            Kind::Matrix => {
                let form = &self.function.matrix_forms[inst.immediate as usize];
                let (result, passes) = (inst.operands[0].registers(), u32::from(form.passes));
                let latency = if form.is_f64 { 18 } else { passes + 3 } + u32::from(chip.cdna4);
                timers.start(Self::start_timer(result.len()), result.start..result.start + 1, latency);
                timers.start(Self::MATRIX_RESULT, result, latency);
                if form.is_f64 {
                    timers.start(Self::MATRIX_F64, 0..1, 2);
                }
            }
            Kind::Store(memory) | Kind::Atomic(memory) if memory != Memory::Shared => {
                let data = inst.sources()[1];
                if data.len() > 2 {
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
        let joins_clause = is_scalar
            || matches!(inst.kind(), Kind::Load(memory) | Kind::Store(memory) | Kind::Atomic(memory) if memory != Memory::Shared);
        if !joins_clause || is_scalar != self.clause.is_scalar {
            self.clause.end();
        }
        let mut states = self.states_needed(inst).max(self.clause.must_end_before(inst).into());
        if states > 0 {
            self.clause.end();
        }
        self.timers.clock += states + 1;
        while states > 0 {
            before.push(Inst::new(S_NOP, &[], &[Operand::Constant(states.min(16) - 1)], inst.span));
            states = states.saturating_sub(16);
        }
        if joins_clause {
            self.clause.is_scalar = is_scalar;
            self.clause.reads.extend(named(inst.sources()));
            self.clause.writes.extend(named(inst.results()));
        }
        self.record(inst);
    }
}

/// RDNA interlocks most dependences. Its timers count vector instructions.
struct Rdna<'a> {
    chip: &'a Chip,
    timers: Timers,
}

impl Rdna<'_> {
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

    fn wait(what: &'static str, inst: &Inst, before: &mut Vec<Inst>) {
        before.push(Inst { suffix: what, ..Inst::new(S_WAIT_ALU, &[], &[], inst.span) });
    }

    fn separate_scalars(&mut self, inst: &Inst, before: &mut Vec<Inst>) {
        let (timers, is_vector) = (&mut self.timers, inst.is_vector_alu());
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
                Self::wait(if is_vcc { "depctr_va_vcc(0)" } else { "depctr_va_sdst(0)" }, inst, before);
                timers.clear(Self::VECTOR_WRITE, if is_vcc { vcc..vcc + 2 } else { 0..vcc });
            }
            if is_vector {
                timers.start(Self::SEEN_BY_VECTOR, pairs(&source), Self::FOR_EVER);
            }
        }
        for result in scalars(inst.results()) {
            if timers.left(Self::SEEN_BY_VECTOR, result.clone()) > 0 {
                timers.start(if is_vector { Self::VECTOR_WRITE } else { Self::SCALAR_WRITE }, result, Self::FOR_EVER);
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
        flags.iter_mut().for_each(|flag| *flag = if *flag > 0 { Self::FOR_EVER } else { 0 });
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
