//! Orders a block so that few registers are live.
//!
//! Anchors keep their order. Anything else waits until an anchor needs it, unless running it sooner frees as many
//! registers as it takes. Loads from shared memory run a little ahead of their need.

use std::ops::Range;

use super::graph::{Graph, Role};

/// How many words may be on their way from shared memory before they are needed.
const PREFETCH_WORDS: usize = 16;
/// How many masked accesses in a row have their operands prepared together, so that they can share writes to EXEC.
const MASKED_RUN: usize = 4;
/// Twice as many do, if their operands take no more vector words than this.
const LONG_RUN_WORDS: usize = 16;
/// With no more live vector words than this, a second order is not worth trying.
const COMFORTABLE: u32 = 48;
/// With more than this, some are sure to be spilled.
const CROWDED: u32 = 256;

#[derive(Clone, Copy, Default)]
struct Progress {
    is_done: bool,
    /// Done, but slow, and nothing has waited for it yet.
    is_pending: bool,
    is_prefetched: bool,
    unfinished_sources: u32,
    /// The last anchor that it depends on, and the first that depends on it.
    after: u32,
    before: u32,
}

struct Ordering<'a> {
    graph: &'a Graph,
    anchors_multiply_adds: bool,
    progress: Vec<Progress>,
    /// For each word: how many of its readers have not run, and the XOR of their numbers.
    readers: Vec<(u32, u32)>,
    order: Vec<u32>,
    /// The shared loads that must run before the next wall, the most urgent last.
    loads: Vec<u32>,
    prefetched_words: usize,
    /// Items, each with the number of its sources that have been looked at.
    stack: Vec<(u32, usize)>,
    candidates: Vec<u32>,
    /// The items between the last sealed wall and the next, which alone may run.
    open: Range<u32>,
    live: u32,
    peak: u32,
}

pub(super) fn order(graph: &Graph) -> Vec<u32> {
    let lazy = Ordering::new(graph, false).run();
    if lazy.peak <= COMFORTABLE || graph.items.iter().all(|item| item.role != Role::MultiplyAdd) {
        return lazy.order;
    }
    // Finishing one element of a dot before starting the next would keep both whole operands live.
    let kept = Ordering::new(graph, true).run();
    if kept.peak < lazy.peak { kept.order } else { lazy.order }
}

impl<'a> Ordering<'a> {
    fn new(graph: &'a Graph, anchors_multiply_adds: bool) -> Self {
        let count = graph.items.len() as u32;
        let mut this = Self {
            graph,
            anchors_multiply_adds,
            progress: vec![
                Progress {
                    before: count,
                    ..Progress::default()
                };
                count as usize
            ],
            readers: vec![(0, 0); graph.words.len()],
            order: Vec::with_capacity(count as usize),
            loads: Vec::new(),
            prefetched_words: 0,
            stack: Vec::new(),
            candidates: Vec::new(),
            open: graph.until_sealed_wall(0),
            live: 0,
            peak: 0,
        };
        for item in 0..count {
            for &word in graph.reads(item) {
                let (left, sum) = &mut this.readers[word as usize];
                (*left, *sum) = (*left + 1, *sum ^ item);
            }
            let after = |&source: &u32| {
                if this.is_anchor(source) {
                    source
                } else {
                    this.at(source).after
                }
            };
            this.progress[item as usize].after = graph.sources(item).iter().map(after).max().unwrap_or(0);
            this.progress[item as usize].unfinished_sources = graph.sources(item).len() as u32;
        }
        for item in (0..count).rev() {
            let before = if this.is_anchor(item) {
                item
            } else {
                this.at(item).before
            };
            for &source in graph.sources(item) {
                this.progress[source as usize].before = this.at(source).before.min(before);
            }
        }
        this
    }

    fn at(&self, item: u32) -> &Progress {
        &self.progress[item as usize]
    }

    fn is_anchor(&self, item: u32) -> bool {
        match self.graph.item(item).role {
            Role::Anchor | Role::Wall => true,
            Role::MultiplyAdd => self.anchors_multiply_adds,
            Role::Free | Role::SharedLoad => false,
        }
    }

    fn run(mut self) -> Self {
        let graph = self.graph;
        let count = self.graph.items.len() as u32;
        let anchors: Vec<u32> = (0..count).filter(|&item| self.is_anchor(item)).collect();
        let mut prepared = 0;
        for (position, &anchor) in anchors.iter().enumerate() {
            if position >= prepared {
                prepared = position + self.masked_run(&anchors[position..]).max(1);
                for &next in &anchors[position..prepared] {
                    graph.sources(next).iter().for_each(|&source| self.demand(source, true));
                }
            }
            let is_wall = graph.item(anchor).role == Role::Wall;
            while is_wall && let Some(load) = self.loads.pop() {
                self.demand(load, false);
            }
            if graph.item(anchor).is_sealed {
                self.open.clone().for_each(|item| self.demand(item, false));
                self.open = graph.until_sealed_wall(anchor + 1);
            }
            self.emit(anchor);
            if position + 1 >= prepared {
                self.run_free_items();
            }
            if is_wall {
                let stretch = (anchor + 1..count).take_while(|&item| graph.item(item).role != Role::Wall);
                let mut loads: Vec<u32> = stretch
                    .filter(|&item| graph.item(item).role == Role::SharedLoad)
                    .collect();
                tiny_sort::stable::sort_by_key(&mut loads, |&load| std::cmp::Reverse((self.at(load).before, load)));
                self.loads = loads;
            }
            self.prefetch();
        }
        self
    }

    /// How many of the first `anchors` are masked accesses whose operands should be prepared together.
    fn masked_run(&self, anchors: &[u32]) -> usize {
        let graph = self.graph;
        let joins = |&&next: &&u32| {
            graph.item(next).is_masked && graph.item(next).role == Role::Anchor && self.at(next).after < anchors[0]
        };
        let run = anchors.iter().take(2 * MASKED_RUN).take_while(joins).count();
        let operands = anchors[..run].iter().flat_map(|&access| graph.reads(access));
        let vector_words = operands.filter(|&&word| graph.words[word as usize].1).count();
        if vector_words <= LONG_RUN_WORDS {
            run
        } else {
            run.min(MASKED_RUN)
        }
    }

    /// Runs `item` after whatever it needs.
    fn demand(&mut self, item: u32, prefetches: bool) {
        let bottom = self.stack.len();
        self.stack.push((item, 0));
        while self.stack.len() > bottom {
            let (item, seen) = self.stack.pop().expect("the stack is not empty");
            if self.at(item).is_done {
                continue;
            }
            if let Some(&source) = self.graph.sources(item).get(seen) {
                self.stack.push((item, seen + 1));
                if !self.at(source).is_done {
                    self.stack.push((source, 0));
                }
                continue;
            }
            self.emit(item);
            self.run_free_items();
            if prefetches {
                self.prefetch();
            }
        }
    }

    fn prefetch(&mut self) {
        while self.prefetched_words < PREFETCH_WORDS
            && let Some(&load) = self.loads.last()
            && self.at(self.at(load).after).is_done
        {
            self.loads.pop();
            if !self.at(load).is_done {
                self.demand(load, false);
                self.progress[load as usize].is_prefetched = true;
                self.prefetched_words += self.graph.item(load).defines.len();
            }
        }
    }

    fn emit(&mut self, item: u32) {
        let graph = self.graph;
        self.order.push(item);
        self.progress[item as usize].is_done = true;
        self.progress[item as usize].is_pending = graph.item(item).is_slow;
        for &source in graph.sources(item) {
            let progress = &mut self.progress[source as usize];
            if std::mem::take(&mut progress.is_pending) {
                self.prefetched_words -= if progress.is_prefetched {
                    graph.item(source).defines.len()
                } else {
                    0
                };
                self.candidates.extend(graph.users(source).iter().rev());
            }
        }
        for &word in graph.reads(item) {
            let (left, sum) = &mut self.readers[word as usize];
            (*left, *sum) = (*left - 1, *sum ^ item);
            match *left {
                0 => self.live -= u32::from(graph.words[word as usize].1),
                1 => self.candidates.push(*sum),
                _ => {}
            }
        }
        let defined = graph.item(item).defines.clone().map(|word| word as usize);
        self.live += defined
            .filter(|&word| graph.words[word].1 && self.readers[word].0 > 0)
            .count() as u32;
        self.peak = self.peak.max(self.live);
        for &user in graph.users(item).iter().rev() {
            self.progress[user as usize].unfinished_sources -= 1;
            if self.at(user).unfinished_sources == 0 {
                self.candidates.push(user);
            }
        }
    }

    fn run_free_items(&mut self) {
        while let Some(item) = self.candidates.pop() {
            if self.is_free_now(item) {
                self.emit(item);
            }
        }
    }

    /// Whether `item` can run now without waiting, and without adding to the live words of either file.
    fn is_free_now(&self, item: u32) -> bool {
        let graph = self.graph;
        let progress = self.at(item);
        if progress.is_done
            || !self.open.contains(&item)
            || progress.unfinished_sources > 0
            || self.is_anchor(item)
            || graph.item(item).role == Role::SharedLoad
            || graph.sources(item).iter().any(|&source| self.at(source).is_pending)
        {
            return false;
        }
        let mut gain = [0i32; 2];
        let file = |word: u32| usize::from(graph.words[word as usize].1);
        graph
            .reads(item)
            .iter()
            .filter(|&&word| self.readers[word as usize].0 == 1)
            .for_each(|&word| gain[file(word)] += 1);
        graph.item(item).defines.clone().for_each(|word| gain[file(word)] -= 1);
        // Among more words than there are registers, one that merely replaces another would be spilled as well.
        let [scalars, vectors] = gain;
        scalars >= 0 && vectors >= i32::from(self.live > CROWDED)
    }
}
