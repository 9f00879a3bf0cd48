//! Keeps the values of some ops in one program, and maps what those ops touch in all.

use super::{
    Probe, ProbedTile,
    origins::{Kind, is_unknown, kind_of},
    shadow::Shadow,
};
use crate::{
    Span,
    analysis::Reach,
    interpret::{
        Data,
        control::Task,
        memory::{Access, Memory},
    },
    ir::{Elem, Op, OpKind},
};

/// Of the ops on a line that was unrolled or inlined many times, only the first are kept.
const MOST_OPS: usize = 256;

pub(super) struct Prober {
    source: Span,
    program: [u32; 3],
    trip: u64,
    /// In the order of their first runs.
    ops: Vec<Watched>,
    /// Each program that has touched anything.
    programs: Vec<[u32; 3]>,
    /// The first and the last to touch each element, by position plus one.
    touched: Shadow<[u32; 2]>,
}

struct Watched {
    /// The op's address, which only tells it from others.
    op: usize,
    runs: u64,
    tile: Option<ProbedTile>,
}

impl Prober {
    pub(super) fn new(probe: &Probe, source: Span, reach: &[Reach], lengths: &[usize]) -> Self {
        let sizes = reach.iter().map(|reach| reach.least_element_bytes);
        Self {
            source,
            program: probe.program,
            trip: probe.trip,
            ops: Vec::new(),
            programs: Vec::new(),
            touched: Shadow::new(lengths.iter().copied().zip(sizes)),
        }
    }

    fn watches(&self, op: &Op) -> bool {
        (self.source.start..self.source.end).contains(&op.span.start)
    }

    pub(super) fn reach(&mut self, task: &Task, program: [u32; 3], op: &Op, results: &[Data]) {
        if program != self.program || !self.watches(op) {
            return;
        }
        let address = std::ptr::from_ref(op).addr();
        let position = match self.ops.iter().position(|watched| watched.op == address) {
            Some(position) => position,
            None if self.ops.len() == MOST_OPS => return,
            None => {
                self.ops.push(Watched {
                    op: address,
                    runs: 0,
                    tile: None,
                });
                self.ops.len() - 1
            }
        };
        let watched = &mut self.ops[position];
        // A trip past the last shows the last.
        if watched.runs <= self.trip {
            watched.tile = tile_of(task, op, results);
        }
        watched.runs += 1;
    }

    pub(super) fn access(&mut self, program: [u32; 3], op: &Op, access: &Access) {
        if !self.watches(op) {
            return;
        }
        if self.programs.last() != Some(&program) {
            self.programs.push(program);
        }
        let own = self.programs.len() as u32;
        let size = access.scalar.bytes() as usize;
        for (_, address) in access.active() {
            let (buffer, offset) = Memory::locate(address);
            for [first, last] in self.touched.cells_mut(buffer, offset as usize..offset as usize + size) {
                *first = if *first == 0 { own } else { *first };
                *last = own;
            }
        }
    }

    pub(super) fn touched_by(&self, buffer: usize, byte: usize) -> Option<[[u32; 3]; 2]> {
        let cell = self.touched.cell(buffer, byte).filter(|&[first, _]| first != 0)?;
        Some(cell.map(|number| self.programs[number as usize - 1]))
    }

    pub(super) fn take_tiles(&mut self) -> Vec<ProbedTile> {
        let tiles = self.ops.drain(..).filter_map(|watched| {
            Some(ProbedTile {
                trips: watched.runs,
                ..watched.tile?
            })
        });
        tiles.collect()
    }
}

/// What a store writes, or any other op's result, if that is of numbers.
fn tile_of(task: &Task, op: &Op, results: &[Data]) -> Option<ProbedTile> {
    let frame = task.frame();
    let written = op.as_memory().filter(|access| access.value.is_some());
    let (value, data) = match (written, &op.kind) {
        (Some(access), _) => (access.value?, frame.data(access.value?)),
        (_, OpKind::Constant(_) | OpKind::Splat | OpKind::Broadcast) => return None,
        _ => (*op.results.first()?, results.first()?),
    };
    let Elem::Scalar(scalar) = frame.ty(value).elem else {
        return None;
    };
    let mask = written.and_then(|access| access.mask).map(|mask| frame.data(mask));
    let is_masked = |at: usize| match (mask, data.marks()) {
        (Some(mask), _) => mask[at] == 0,
        (_, marks) => marks.is_some_and(|marks| kind_of(marks[at]) == Kind::Filled || is_unknown(marks[at])),
    };
    Some(ProbedTile {
        span: op.span,
        shape: frame.ty(value).shape.to_vec(),
        scalar,
        bits: data.to_vec(),
        masked: (0..data.len()).map(is_masked).collect(),
        trips: 0,
    })
}
