//! Waits for memory results before they are used.
//!
//! Accesses that share a counter finish in order, except scalar loads. So a wait for one of them allows as many to
//! stay unfinished as were issued after it.

use super::{
    chip::{Chip, Family},
    flow::{self, Tracker},
    machine::{Function, Inst, Operand, physical},
    opcodes::*,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Counter {
    /// Global and scratch loads, and on CDNA stores too.
    Vector,
    Stores,
    Shared,
    Scalar,
}

const COUNTERS: [Counter; 4] = [Counter::Vector, Counter::Stores, Counter::Shared, Counter::Scalar];

/// Tracked like two more registers: the last access that a barrier must wait for, and the last of all.
const BEFORE_BARRIER: usize = physical::COUNT;
const LAST: usize = physical::COUNT + 1;
/// And like more still: the last load into shared memory, and the last before the end of each group, newest first.
const LAST_COPY: usize = physical::COUNT + 2;
const GROUPS: usize = physical::COUNT + 3;
/// A wait that allows more unfinished groups is taken to allow one fewer than this.
const TRACKED_GROUPS: usize = 16;
const TRACKED: usize = GROUPS + TRACKED_GROUPS;

/// The most instructions between two waits that are made one.
const CLOSE: usize = 4;

/// Accesses are numbered from 1 as they are issued.
#[derive(Clone)]
struct Queue {
    issued: u32,
    finished: u32,
    /// The access that writes each register.
    writers: [u32; TRACKED],
}

struct Waits<'a> {
    chip: &'a Chip,
    queues: Vec<Queue>,
}

pub(super) fn insert_waits(function: &Function, chip: &Chip, code: Vec<Inst>) -> Vec<Inst> {
    let queues = vec![
        Queue {
            issued: 0,
            finished: 0,
            writers: [0; TRACKED]
        };
        COUNTERS.len()
    ];
    let mut code = flow::insert(Waits { chip, queues }, code, function.labels);
    code.retain(|inst| !matches!(inst.kind(), Kind::Fence | Kind::CopyCommit | Kind::CopyWait));
    merge_close_waits(code)
}

/// Makes one wait of two that only a little arithmetic parts. The second's accesses are about due anyway.
fn merge_close_waits(code: Vec<Inst>) -> Vec<Inst> {
    let is_arithmetic = |inst: &&mut Inst| matches!(inst.kind(), Kind::Vector | Kind::Scalar);
    let mut merged: Vec<Inst> = Vec::with_capacity(code.len());
    for inst in code {
        let mut recent = merged.iter_mut().rev().take(CLOSE + 1);
        let earlier = (inst.op == S_WAITCNT)
            .then(|| recent.find(|other| !is_arithmetic(other)))
            .flatten();
        let Some(earlier) = earlier.filter(|earlier| earlier.op == S_WAITCNT) else {
            merged.push(inst);
            continue;
        };
        // A later count is never the greater, since nothing was issued between.
        for (count, later) in earlier.operands.iter_mut().zip(inst.operands) {
            if later != Operand::None {
                *count = later;
            }
        }
    }
    merged
}

impl Waits<'_> {
    fn counter(&self, inst: &Inst) -> Option<Counter> {
        Some(match inst.kind() {
            Kind::ScalarLoad => Counter::Scalar,
            Kind::Crossbar
            | Kind::Load(Memory::Shared)
            | Kind::Store(Memory::Shared)
            | Kind::Atomic(Memory::Shared) => Counter::Shared,
            _ if !inst.is_access() => return None,
            _ if inst.result_count > 0 || self.chip.is_cdna() => Counter::Vector,
            _ => Counter::Stores,
        })
    }

    /// The greatest count that is a wait: one more is what an instruction says to mean none.
    fn most_unfinished(&self, counter: Counter) -> u32 {
        match counter {
            Counter::Scalar => 0,
            Counter::Shared if self.chip.is_cdna() => 14,
            _ => 62,
        }
    }

    /// Whether other threads, once past a barrier, could run ahead of this access.
    fn concerns_barrier(&self, inst: &Inst) -> bool {
        match inst.kind() {
            // CDNA serves all the waves of a program in one order, so a prefetch may stay in flight.
            Kind::Load(Memory::Global) => !self.chip.is_cdna(),
            Kind::Load(memory) | Kind::Store(memory) | Kind::Atomic(memory) => memory != Memory::Scratch,
            _ => false,
        }
    }

    fn must_follow_all_accesses(&self, inst: &Inst) -> bool {
        let [_, coherent_store] = self.chip.caches.coherent;
        self.chip.coherent_store_erratum && inst.kind() == Kind::Store(Memory::Global) && inst.suffix == coherent_store
    }

    fn wait(&mut self, mut counts: [Option<u32>; 4], inst: &Inst, before: &mut Vec<Inst>) {
        let shared = Counter::Shared as usize;
        let scalar = Counter::Scalar as usize;
        let is_split = self.chip.family == Family::Rdna4;
        if !is_split && counts[shared].or(counts[scalar]).is_some() {
            // The two have one counter, which tells nothing while a scalar load is among its accesses.
            let queue = &self.queues[scalar];
            if queue.issued > queue.finished || counts[scalar].is_some() {
                (counts[shared], counts[scalar]) = (Some(0), Some(0));
            }
        }
        for (queue, count) in self.queues.iter_mut().zip(counts) {
            queue.finished = count.map_or(queue.finished, |count| queue.finished.max(queue.issued - count));
        }
        let [vector, stores, shared, scalar] = counts.map(|count| count.map_or(Operand::None, Operand::Constant));
        let waits = match is_split {
            true => &[
                (S_WAIT_LOADCNT, [vector, Operand::None]),
                (S_WAIT_DSCNT, [shared, Operand::None]),
                (S_WAIT_KMCNT, [scalar, Operand::None]),
            ][..],
            false => &[(S_WAITCNT, [vector, shared])],
        };
        for (op, counts) in waits.iter().chain(&[(S_WAIT_STORECNT, [stores, Operand::None])]) {
            if *counts != [Operand::None; 2] {
                before.push(Inst::new(op, &[], counts, inst.span));
            }
        }
    }
}

impl Tracker for Waits<'_> {
    fn save(&self) -> Vec<u8> {
        let mut state = Vec::with_capacity(COUNTERS.len() * TRACKED);
        for queue in &self.queues {
            let urgency = |&writer: &u32| {
                if writer > queue.finished {
                    255 - (queue.issued - writer).min(254) as u8
                } else {
                    0
                }
            };
            state.extend(queue.writers.iter().map(urgency));
        }
        state
    }

    fn restore(&mut self, state: &[u8]) {
        for (queue, state) in self.queues.iter_mut().zip(state.chunks(TRACKED)) {
            queue
                .writers
                .iter_mut()
                .zip(state)
                .for_each(|(writer, &urgency)| *writer = urgency.into());
            queue.issued = 255;
            queue.finished = if state[LAST] == 0 { 255 } else { 0 };
        }
    }

    fn step(&mut self, inst: &Inst, before: &mut Vec<Inst>) {
        if inst.kind() == Kind::CopyCommit {
            let writers = &mut self.queues[Counter::Vector as usize].writers;
            return writers.copy_within(LAST_COPY..TRACKED - 1, GROUPS);
        }
        let mut counts = [None; 4];
        for (count, (queue, counter)) in counts.iter_mut().zip(self.queues.iter().zip(COUNTERS)) {
            if queue.issued > queue.finished {
                let awaited = match inst.kind() {
                    Kind::Barrier => queue.writers[BEFORE_BARRIER],
                    Kind::Fence => queue.writers[LAST],
                    // Else a loop would wait for the kernel's arguments on every trip.
                    Kind::Branch if counter == Counter::Scalar => queue.writers[LAST],
                    Kind::CopyWait => queue.writers[GROUPS + (inst.immediate as usize).min(TRACKED_GROUPS - 1)],
                    _ => inst
                        .operands
                        .iter()
                        .flat_map(|operand| &queue.writers[operand.registers()])
                        .fold(0, |a, &b| a.max(b)),
                };
                *count =
                    (awaited > queue.finished).then(|| (queue.issued - awaited).min(self.most_unfinished(counter)));
            }
        }
        if inst.kind() == Kind::Fence {
            // Cache write-backs are not tracked, but count as stores.
            counts[if self.chip.is_cdna() {
                Counter::Vector
            } else {
                Counter::Stores
            } as usize] = Some(0);
        }
        if self.must_follow_all_accesses(inst) {
            // Whatever the queues hold, since cache invalidations are not tracked either, but count as loads.
            for counter in [Counter::Vector, Counter::Stores, Counter::Scalar] {
                counts[counter as usize] = Some(0);
            }
        }
        if counts != [None; 4] {
            self.wait(counts, inst, before);
        }
        if let Some(counter) = self.counter(inst) {
            let concerns_barrier = self.concerns_barrier(inst);
            let queue = &mut self.queues[counter as usize];
            queue.issued += 1;
            let written = inst.results().iter().flat_map(|result| result.registers());
            for register in written.chain([LAST]).chain(concerns_barrier.then_some(BEFORE_BARRIER)) {
                queue.writers[register] = queue.issued;
            }
            if inst.kind() == Kind::LoadToShared {
                queue.writers[LAST_COPY] = queue.issued;
            }
        }
    }
}
