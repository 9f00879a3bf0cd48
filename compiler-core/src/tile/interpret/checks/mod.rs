//! Watches a run for its author's mistakes: the ones that a GPU lets pass, or punishes far from their cause.
//!
//! No check changes what the program computes. Each finds what it needs in the values of an op that has just run.

mod causes;
mod descriptors;
mod escapes;
mod examination;
mod hints;
mod marks;
mod ordering;
mod origins;
mod probe;
mod races;
mod rows;
mod shadow;

pub use examination::{Examination, Probe, ProbedTile, Visit};

use self::{escapes::Escapes, origins::Origins, probe::Prober, races::Races, rows::Rows};
use super::{Data, Launch, Machine, Values, control::Task, memory::Access};
use crate::{
    Argument, Diagnostic,
    analysis::Reach,
    ir::{Op, OpKind},
    layout::{axis_mask, compress},
};

const WIDEST_ACCESS_BYTES: u32 = 16;

pub(super) struct Checks<'m> {
    origins: Origins<'m>,
    escapes: Escapes,
    races: Races,
    rows: Rows,
    prober: Option<Prober>,
    /// In elements, of the kernel's narrowest type.
    widest_access: usize,
    pub assertions_warn: bool,
}

impl<'m> Checks<'m> {
    /// `by_parameter` has an entry for each of the kernel's parameters.
    pub(super) fn new(launch: &Launch, probe: &Probe, by_parameter: &[Reach]) -> Self {
        let mut reach = vec![Reach::default(); launch.buffers.len()];
        for (argument, &own) in launch.arguments.iter().zip(by_parameter) {
            if let Argument::Pointer { buffer, .. } = *argument
                && let Some(reach) = reach.get_mut(buffer)
            {
                *reach = reach.and(own);
            }
        }
        let lengths = Vec::from_iter(launch.buffers.iter().map(Vec::len));
        Self {
            origins: Origins::default(),
            escapes: Escapes::default(),
            races: Races::new(launch, &reach, &lengths),
            rows: Rows::new(lengths.len()),
            prober: probe.source.map(|source| Prober::new(probe, source, &reach, &lengths)),
            widest_access: (WIDEST_ACCESS_BYTES
                / reach
                    .iter()
                    .fold(Reach::default(), |all, &it| all.and(it))
                    .least_element_bytes) as usize,
            assertions_warn: probe.assertions_warn,
        }
    }

    pub(super) fn start_program(&mut self, program: [u32; 3]) {
        self.origins.clear();
        self.races.start_program(program);
    }
}

impl<'m> Machine<'m> {
    /// Looks at an op that has just run, and marks the elements of its results that must be followed.
    #[inline(never)]
    pub(super) fn check_op(&mut self, task: &Task<'m>, op: &'m Op, operands: &[Data], results: &mut Values) {
        let frame = task.frame();
        let described = match (&op.kind, op.global_address()) {
            (OpKind::Tiled(_) | OpKind::Tma(_), Some(handle)) => self.window(frame, op, handle).ok(),
            _ => None,
        };
        let Some(checks) = &mut self.checks else { return };
        let function = frame.function;
        let marks_fills = checks.prober.is_some();
        marks::follow(&mut checks.origins, function, op, operands, results, marks_fills);
        checks.rows.note(frame, op, self.program);
        if let Some(prober) = &mut checks.prober {
            prober.reach(task, self.program, op, results);
        }

        let mut found = match op.kind {
            OpKind::Assume => hints::check_assumption(op, &operands[0]),
            OpKind::Tiled(_) | OpKind::Tma(_) => {
                descriptors::check(frame, op).or_else(|| descriptors::check_row_end(frame, op, &described?))
            }
            _ => escapes::check_addresses(&checks.origins, frame, op),
        };
        for (&value, data) in op.results.iter().zip(&*results) {
            found = found.or_else(|| hints::check(&function.values[value], data, checks.widest_access));
        }
        if let Some(mistake) = found {
            self.warn_in_program(mistake);
        }
    }

    /// Looks at the values that decide a branch or the trips of a loop.
    pub(super) fn check_steering(&mut self, op: &Op, steering: &[Data]) {
        let checks = self.checks.as_ref();
        if let Some(mistake) = checks.and_then(|checks| escapes::check_steering(&checks.origins, op, steering)) {
            self.warn_in_program(mistake);
        }
    }

    /// Looks at an access that has just been made. `changed` says whether it gave an element new bits.
    pub(super) fn check_access(&mut self, op: &Op, access: &Access, changed: impl Fn(usize) -> bool) {
        let Some(checks) = &mut self.checks else { return };
        if let Some(prober) = &mut checks.prober {
            prober.access(self.program, op, access);
        }
        if let Some(race) = checks.races.access(op, access, changed) {
            self.warn(race);
        }
    }

    /// Looks at the values that an access has just written.
    pub(super) fn check_written(&mut self, op: &Op, access: &Access, values: &Data) {
        let Some(checks) = &mut self.checks else { return };
        let written = escapes::Written {
            op,
            access,
            values,
            program: self.program,
        };
        if let Some(mistake) = checks.escapes.note(&checks.origins, &self.memory, &written) {
            self.warn_in_program(mistake);
        }
    }

    /// Adds to a fault of `op` what led to it, if that can be told.
    #[cold]
    pub(super) fn with_cause(&self, task: &Task<'m>, op: &Op, fault: Box<Diagnostic>) -> Box<Diagnostic> {
        match self.checks {
            Some(_) => Box::new(causes::explain(task.frame(), op, *fault)),
            None => fault,
        }
    }

    pub(super) fn warn_in_program(&mut self, mistake: Diagnostic) {
        self.warn(mistake.note(format!("in program {}", program_name(self.program))));
    }

    pub(super) fn into_examination(mut self, fault: Option<Diagnostic>) -> Examination {
        let checks = *self.checks.take().expect("the run was checked");
        for escape in checks.escapes.still_in(&self.memory) {
            self.warn(escape);
        }
        if let Some(warning) = checks.races.incomplete(self.module.functions[0].span) {
            self.warn(warning);
        }
        Examination::new(
            self.report,
            fault,
            checks.races.into_stores(),
            checks.rows,
            checks.prober,
        )
    }
}

pub(super) fn program_name([x, y, z]: [u32; 3]) -> String {
    format!("({x}, {y}, {z})")
}

/// `element [2, 5]`, or `the value` of a scalar.
fn element_name(shape: &[u32], index: usize) -> String {
    let coordinate = |axis| compress(index as u32, axis_mask(shape, axis));
    match shape.len() {
        0 => "the value".into(),
        rank => format!("element {:?}", Vec::from_iter((0..rank).map(coordinate))),
    }
}
