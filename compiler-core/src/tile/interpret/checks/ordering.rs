//! Which work of other programs the running one knows to be over, by the atomics that it has made.
//!
//! A program's *epoch* counts its releases. What it did in an epoch is known to whoever acquires a flag that it
//! released then or later, and to whoever acquires from them in turn. Programs run one after another, so each flag's
//! releases only grow at the end, and to know of them is to know how many there were.

use rustc_hash::FxHashMap;

/// What atomics synchronise through.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Flag {
    Address(u64),
    /// Stands for every element that a large tensor of atomics touches.
    Buffer(usize),
}

/// For each flag, how many of its releases are known.
type Knowledge = FxHashMap<Flag, usize>;

#[derive(Default)]
struct History {
    /// The number of the program, and its epoch.
    releases: Vec<(u64, u32)>,
    /// What those programs knew by then.
    inherited: Knowledge,
}

#[derive(Default)]
pub(super) struct Ordering {
    flags: FxHashMap<Flag, History>,
    known: Knowledge,
    /// How many programs have started. The last of them is running.
    pub program: u64,
    pub epoch: u32,
}

fn learn(known: &mut Knowledge, from: &Knowledge) {
    for (&flag, &count) in from {
        let own = known.entry(flag).or_default();
        *own = count.max(*own);
    }
}

impl Ordering {
    pub(super) fn start_program(&mut self) {
        self.program += 1;
        self.epoch = 0;
        self.known.clear();
    }

    pub(super) fn acquire(&mut self, flag: Flag) {
        if let Some(history) = self.flags.get(&flag) {
            learn(&mut self.known, &history.inherited);
            self.known.insert(flag, history.releases.len());
        }
    }

    pub(super) fn release(&mut self, flags: &[Flag]) {
        for &flag in flags {
            let history = self.flags.entry(flag).or_default();
            history.releases.pop_if(|(program, _)| *program == self.program);
            history.releases.push((self.program, self.epoch));
            learn(&mut history.inherited, &self.known);
        }
        self.epoch = self.epoch.saturating_add(1);
    }

    /// Whether what `program` did in `epoch` is known to be over.
    pub(super) fn follows(&self, program: u64, epoch: u32) -> bool {
        self.known.iter().any(|(flag, &count)| {
            let releases = &self.flags[flag].releases[..count];
            let found = releases.binary_search_by_key(&program, |&(program, _)| program);
            found.is_ok_and(|at| releases[at].1 >= epoch)
        })
    }
}
