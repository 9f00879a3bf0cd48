//! Runs a program's partitions by turns, each until it has to wait.

use super::{
    Machine, Ran, Values,
    control::{Pause, Task},
    fault,
    order::Strand,
};
use crate::{Diagnostic, ir::*};

impl<'m> Machine<'m> {
    pub(super) fn run_program(&mut self, kernel: &'m Function, arguments: Values) -> Ran<()> {
        // The first is the program's own warps. One that has ended is `None`.
        let mut tasks = vec![Some(self.kernel_task(kernel, arguments))];
        loop {
            let steps_before = self.report.steps;
            for at in 0..tasks.len() {
                self.current = at;
                let Some(task) = &mut tasks[at] else { continue };
                match self.resume(task)? {
                    Pause::Ended(_) if at == 0 => return Ok(()),
                    Pause::Ended(_) => {
                        self.leave_frame(task);
                        self.running_partitions -= 1;
                        tasks[at] = None;
                    }
                    Pause::Forked(op) => {
                        let partitions = self.fork(task, op)?;
                        tasks.splice(1.., partitions.into_iter().map(Some));
                        break;
                    }
                    Pause::Blocked | Pause::TookTurn => {}
                }
            }
            if self.report.steps == steps_before {
                return Err(self.deadlock(&tasks));
            }
        }
    }

    fn fork(&mut self, parent: &Task<'m>, op: &Op) -> Ran<Vec<Task<'m>>> {
        if self.strands.len() > 1 {
            return fault("unsupported", op, "a partition cannot start partitions of its own");
        }
        let mut tasks = Vec::new();
        for (partition, region) in op.partitions() {
            let known = self.strands[0].known.clone();
            self.strands.push(Strand::new(partition.warps, known));
            tasks.push(self.partition_task(parent, region));
        }
        self.running_partitions = tasks.len();
        self.record_partitions();
        Ok(tasks)
    }

    /// The default partition goes on alone, and knows all that the others knew at their ends.
    pub(super) fn join_partitions(&mut self) {
        for strand in self.strands.split_off(1) {
            self.strands[0].known.join(&strand.known);
        }
    }

    /// An atomic that releases passes on what its partition knows to those that later acquire, at any address.
    pub(super) fn order_atomic(&mut self, order: AtomicOrder) {
        let known = &mut self.strands[self.current].known;
        if order.acquire {
            known.join(&self.released);
        }
        if order.release {
            self.released.join(known);
        }
    }

    /// What a message calls a partition. TritonGPU numbers the others from 0.
    pub(super) fn partition_name(&self, at: usize) -> String {
        match at {
            0 if self.strands.len() == 1 => "the program".into(),
            0 => "the default partition".into(),
            _ => format!("partition {}", at - 1),
        }
    }

    fn deadlock(&mut self, tasks: &[Option<Task<'m>>]) -> Box<Diagnostic> {
        let mut waits = Vec::new();
        let mut ended = Vec::new();
        let mut short_of_bytes = None;
        for (at, task) in tasks.iter().enumerate().take(self.strands.len()) {
            self.current = at;
            let name = self.partition_name(at);
            match task {
                Some(task) if task.next_op().kind != OpKind::Yield => {
                    let op = task.next_op();
                    let stuck = self.stuck_at(task.frame(), op);
                    self.record_stuck(task, stuck.barrier, &stuck.wanted);
                    waits.push((op.span, format!("{name} waits for {}", stuck.wanted)));
                    short_of_bytes = short_of_bytes.or(stuck.short_of_bytes);
                }
                // The default partition waits at its end for the others.
                _ => ended.push(format!("{name} has ended")),
            }
        }
        let clauses = waits.iter().map(|(_, wait)| wait).chain(&ended);
        let clauses: Vec<&str> = clauses.map(String::as_str).collect();
        let mut error = short_of_bytes.unwrap_or_else(|| {
            let (first_wait, _) = waits[0];
            Diagnostic::error("deadlock", first_wait, format!("deadlock: {}", clauses.join("; ")))
        });
        for (span, wait) in waits {
            error = error.label(span, wait);
        }
        Box::new(error)
    }
}
