//! Turns `cf` branches into `scf.if` and `scf.while`.
//!
//! Early returns, which are what Triton writes, become nested ifs that keep their conditions. Any other graph
//! becomes a run of blocks, each guarded by a test of which one is next, inside a loop if the graph has cycles.

use rustc_hash::FxHashSet;

use super::{Rewritten, inline::Inliner};
use crate::{Diagnostic, ir::*};

struct Graph {
    cfg: Cfg,
    /// One of the terminators that leave the region. Its operands stand for what any of them hands on.
    exit: OpId,
}

/// What the guarded blocks hand to each other, besides the values of the source.
struct Control {
    /// The number of the block to run next. The exit comes after the last block.
    next: Value,
    results: Vec<Value>,
}

impl Inliner<'_> {
    pub(super) fn structure(&mut self, entry: BlockId, into: BlockId) -> Rewritten<(OpId, Vec<Value>)> {
        let cfg = Cfg::new(self.source, entry);
        let Some(last) = cfg.successors.iter().position(|successors| successors.is_empty()) else {
            let span = self.source[self.source.terminator(entry)].span;
            return Err(Box::new(Diagnostic::error(
                "invalid-structure",
                span,
                "no path from here ever returns",
            )));
        };
        let graph = Graph {
            exit: self.source.terminator(cfg.blocks[last]),
            cfg,
        };
        let meetings = (!graph.cfg.is_cyclic()).then(|| graph.cfg.post_dominators());
        let exit = graph.cfg.blocks.len();
        let mut budget = 2 * graph.cfg.blocks.len();
        let results =
            match meetings.filter(|meetings| nests_well(&graph.cfg, meetings, 0, exit, self.depth, &mut budget)) {
                Some(meetings) => {
                    let arguments = self.copies_of(&self.source[entry].args);
                    self.nested(&graph.cfg, &meetings, (0, arguments), exit, into)?
                }
                None => self.guarded(&graph, into)?,
            };
        Ok((graph.exit, results))
    }

    /// Copies the blocks from one, given its arguments, until `end`, whose arguments it gives.
    fn nested(
        &mut self,
        cfg: &Cfg,
        meetings: &[usize],
        start: (usize, Vec<Value>),
        end: usize,
        into: BlockId,
    ) -> Rewritten<Vec<Value>> {
        let (source, (mut at, mut arguments)) = (self.source, start);
        while at != end {
            let block = cfg.blocks[at];
            self.map(&source[block].args, &arguments);
            self.ops(block, into)?;
            let terminator = &source[source.terminator(block)];
            arguments = self.copies_of(&terminator.operands);
            if let OpKind::CondBranch(..) = terminator.kind {
                let mut arms = Vec::new();
                let mut types = Vec::new();
                self.depth += 1;
                for (to, passed) in edges(source, terminator) {
                    let arm = self.out.add_block();
                    let values = self.nested(
                        cfg,
                        meetings,
                        (cfg.numbers[&to], self.copies_of(passed)),
                        meetings[at],
                        arm,
                    )?;
                    types = values.iter().map(|&value| self.out.ty(value).clone()).collect();
                    self.out.append(arm, OpKind::Yield, &values, terminator.span);
                    arms.push(arm);
                }
                self.depth -= 1;
                arguments = Builder::new(&mut self.out, into, terminator.span).emit_all(
                    OpKind::If,
                    &arguments[..1],
                    &arms,
                    &types,
                );
            }
            at = meetings[at];
        }
        Ok(arguments)
    }

    fn guarded(&mut self, graph: &Graph, into: BlockId) -> Rewritten<Vec<Value>> {
        let source = self.source;
        let cfg = &graph.cfg;
        let span = self.source[graph.exit].span;
        let escaping = escaping_values(source, cfg);
        let carried: Vec<Value> = (1..cfg.blocks.len())
            .flat_map(|at| [&source[cfg.blocks[at]].args[..], &escaping[at]].concat())
            .collect();
        let mut builder = Builder::new(&mut self.out, into, span);
        let next = builder.constant(0, Type::scalar(Scalar::I32));
        let mut unset = |values: &[Value]| {
            Vec::from_iter(
                values
                    .iter()
                    .map(|&value| builder.emit(OpKind::Poison, &[], source.ty(value).clone())),
            )
        };
        let mut control = Control {
            next,
            results: unset(&source[graph.exit].operands),
        };
        let initial = unset(&carried);
        self.map(&carried, &initial);
        self.step(cfg, 0, &mut control, into)?;
        if !cfg.is_cyclic() {
            self.run_guarded(cfg, &escaping, &mut control, into)?;
            return Ok(control.results);
        }

        let initial = self.state(&control, &carried);
        let mut builder = Builder::new(&mut self.out, into, span);
        let types = builder.types(&initial);
        let ((before, tested), (after, state)) = (builder.region(&types), builder.region(&types));
        let running = builder
            .at(before)
            .compare_with(IntPredicate::Ne, tested[0], cfg.blocks.len() as u64);
        builder
            .at(before)
            .append(OpKind::Condition, &[&[running], &tested[..]].concat());
        self.set_state(&mut control, &carried, &state);
        self.run_guarded(cfg, &escaping, &mut control, after)?;
        let state = self.state(&control, &carried);
        self.out.append(after, OpKind::Yield, &state, span);
        let last = Builder::new(&mut self.out, into, span).emit_all(OpKind::While, &initial, &[before, after], &types);
        self.set_state(&mut control, &carried, &last);
        Ok(control.results)
    }

    fn state(&self, control: &Control, values: &[Value]) -> Vec<Value> {
        [&[control.next], &control.results[..], &self.copies_of(values)].concat()
    }

    fn set_state(&mut self, control: &mut Control, values: &[Value], state: &[Value]) {
        let (results, copies) = state[1..].split_at(control.results.len());
        *control = Control {
            next: state[0],
            results: results.into(),
        };
        self.map(values, copies);
    }

    fn run_guarded(
        &mut self,
        cfg: &Cfg,
        escaping: &[Vec<Value>],
        control: &mut Control,
        into: BlockId,
    ) -> Rewritten<()> {
        let source = self.source;
        for (at, &block) in cfg.blocks.iter().enumerate().skip(1) {
            let span = source[source.terminator(block)].span;
            let passed = cfg.successors[at].iter().flat_map(|&to| &source[cfg.blocks[to]].args);
            let changed: Vec<Value> = escaping[at].iter().chain(passed).copied().collect();
            let skipped = self.state(control, &changed);
            let arms = [self.out.add_block(), self.out.add_block()];
            let is_next =
                Builder::new(&mut self.out, into, span).compare_with(IntPredicate::Eq, control.next, at as u64);
            self.step(cfg, at, control, arms[0])?;
            let taken = self.state(control, &changed);
            let mut builder = Builder::new(&mut self.out, into, span);
            builder.at(arms[0]).append(OpKind::Yield, &taken);
            builder.at(arms[1]).append(OpKind::Yield, &skipped);
            let state = builder.emit_all(OpKind::If, &[is_next], &arms, &builder.types(&taken));
            self.set_state(control, &changed, &state);
        }
        Ok(())
    }

    /// Copies one block, and records where its terminator goes and what it passes.
    fn step(&mut self, cfg: &Cfg, at: usize, control: &mut Control, into: BlockId) -> Rewritten<()> {
        let source = self.source;
        self.ops(cfg.blocks[at], into)?;
        let terminator = &source[source.terminator(cfg.blocks[at])];
        let operands = self.copies_of(&terminator.operands);
        let targets: Vec<_> = edges(source, terminator)
            .iter()
            .map(|&(to, passed)| (to, self.copies_of(passed)))
            .collect();
        if targets.is_empty() {
            control.results.clone_from(&operands);
            control.next =
                Builder::new(&mut self.out, into, terminator.span).constant_like(cfg.blocks.len() as u64, control.next);
        }
        for (edge, (to, passed)) in targets.iter().enumerate() {
            let old = [vec![control.next], self.copies_of(&source[*to].args)].concat();
            let mut builder = Builder::new(&mut self.out, into, terminator.span);
            let mut new = [
                &[builder.constant_like(cfg.numbers[to] as u64, control.next)],
                &passed[..],
            ]
            .concat();
            // The arguments of the block that is not taken may still be in use.
            for (new, old) in new.iter_mut().zip(old).filter(|_| targets.len() == 2) {
                *new = if edge == 0 {
                    builder.select(operands[0], *new, old)
                } else {
                    builder.select(operands[0], old, *new)
                };
            }
            control.next = new[0];
            self.map(&source[*to].args, &new[1..]);
        }
        Ok(())
    }
}

/// Whether nested ifs would stay shallow, and copy no more blocks than `budget`.
fn nests_well(cfg: &Cfg, meetings: &[usize], mut at: usize, end: usize, depth: usize, budget: &mut usize) -> bool {
    while at != end {
        if *budget == 0 || depth > MAX_NESTING / 2 {
            return false;
        }
        *budget -= 1;
        if !cfg.successors[at]
            .iter()
            .all(|&to| nests_well(cfg, meetings, to, meetings[at], depth + 1, budget))
        {
            return false;
        }
        at = meetings[at];
    }
    true
}

/// For each block, the results of its ops that other blocks use.
fn escaping_values(function: &Function, cfg: &Cfg) -> Vec<Vec<Value>> {
    let defined = |block: BlockId| {
        function[block]
            .ops
            .iter()
            .flat_map(|&op| &function[op].results)
            .copied()
    };
    let mut escaping = FxHashSet::default();
    for &block in &cfg.blocks {
        let own: FxHashSet<Value> = defined(block).collect();
        escaping.extend(
            function
                .walk(block)
                .into_iter()
                .flat_map(|op| &function[op].operands)
                .filter(|value| !own.contains(value))
                .copied(),
        );
    }
    cfg.blocks
        .iter()
        .map(|&block| defined(block).filter(|value| escaping.contains(value)).collect())
        .collect()
}
