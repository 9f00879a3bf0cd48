//! Drops unused instructions, orders the rest, and lays the blocks out as one sequence.
//!
//! Each block is ordered by itself, with any loop or branch in it as a single step: first for few live registers
//! ([`demand`]), then, within a short window, for few stalls ([`latency`]).

mod demand;
mod graph;
mod latency;

use self::graph::{Graph, Locals, Step};
use super::{
    chip::Chip,
    machine::{Block, Function, If, Inst, Loop, Node, Word},
    opcodes::{LABEL, S_BRANCH},
};
use crate::diagnostic::Span;

/// Scheduled code, as the block round it sees it.
#[derive(Default)]
struct Region {
    code: Vec<Inst>,
    /// The words that it reads and does not define.
    inputs: Vec<Word>,
    /// The words that it defines for later code.
    outputs: Vec<Word>,
}

struct Scheduler<'a> {
    function: &'a mut Function,
    chip: &'a Chip,
    /// The words read by the code seen so far. Blocks are visited from last to first.
    needed: Vec<bool>,
    locals: Locals,
}

pub(super) fn schedule(function: &mut Function, chip: &Chip, block: Block) -> Vec<Inst> {
    let words = function.files.len();
    let mut scheduler = Scheduler {
        function,
        chip,
        needed: vec![false; words],
        locals: Locals::new(words),
    };
    let mut code = scheduler.block(block, &[], &[]).code;
    code.push(Inst::verbatim("s_endpgm", Span::default()));
    code
}

fn assigned(copies: &[Inst]) -> Vec<Word> {
    copies
        .iter()
        .flat_map(|copy| copy.operands[0].words())
        .map(|word| word as Word)
        .collect()
}

impl Scheduler<'_> {
    fn need(&mut self, inst: &Inst) {
        for &source in inst.sources() {
            self.function.words(source).for_each(|word| self.needed[word] = true);
        }
    }

    fn is_needed(&self, inst: &Inst) -> bool {
        !inst.is_pure()
            || inst
                .results()
                .iter()
                .flat_map(|result| result.words())
                .any(|word| self.needed[word])
    }

    /// A loop's block starts with its `parameters` defined, and must have its `exports` ready when it leaves.
    fn block(&mut self, block: Block, parameters: &[Word], exports: &[Word]) -> Region {
        block.copies.iter().for_each(|copy| self.need(copy));
        let mut steps = Vec::with_capacity(block.nodes.len());
        for node in block.nodes.into_iter().rev() {
            match node {
                Node::Inst(inst) if self.is_needed(&inst) => {
                    self.need(&inst);
                    steps.push(Step::Inst(inst));
                }
                Node::Inst(_) => {}
                Node::If(branch) => steps.push(Step::Region(Box::new(self.branch(*branch)))),
                Node::Loop(repeat) => steps.push(Step::Region(Box::new(self.repeat(*repeat)))),
            }
        }
        steps.reverse();

        let edges = graph::Edges {
            parameters,
            exports,
            copies: &block.copies,
        };
        let (graph, inputs) = Graph::new(self.function, self.chip, &mut self.locals, &steps, &edges);
        let mut code = Vec::with_capacity(steps.len() + block.copies.len());
        for item in latency::hide(&graph, &demand::order(&graph)) {
            match Graph::step_of(item).and_then(|index| steps.get_mut(index)) {
                Some(Step::Inst(inst)) => code.push(*inst),
                Some(Step::Region(region)) => code.append(&mut region.code),
                None => {}
            }
        }
        code.extend(block.copies);
        Region {
            code,
            inputs,
            outputs: Vec::new(),
        }
    }

    /// Starts a region with instructions that are not scheduled.
    fn open(&mut self, code: Vec<Inst>) -> Region {
        code.iter().for_each(|inst| self.need(inst));
        let sources = code.iter().flat_map(Inst::sources);
        let inputs = sources
            .flat_map(|&source| self.function.words(source))
            .map(|word| word as Word)
            .collect();
        Region {
            code,
            inputs,
            outputs: Vec::new(),
        }
    }

    fn branch(&mut self, If { test, arms }: If) -> Region {
        let outputs = assigned(&arms[0].copies);
        let [first, second] = arms.map(|arm| self.block(arm, &[], &[]));
        let mut region = Region {
            outputs,
            ..self.open(vec![test])
        };
        let otherwise = Inst::labelled(LABEL, test.immediate, test.span);
        region.code.extend(first.code);
        if second.code.is_empty() {
            region.code.push(otherwise);
        } else {
            let end = self.function.fresh_label();
            region
                .code
                .extend([Inst::labelled(S_BRANCH, end, test.span), otherwise]);
            region.code.extend(second.code);
            region.code.push(Inst::labelled(LABEL, end, test.span));
        }
        region.inputs.extend(first.inputs.into_iter().chain(second.inputs));
        region
    }

    fn repeat(
        &mut self,
        Loop {
            inits,
            block,
            exit,
            words,
            span,
        }: Loop,
    ) -> Region {
        let exports: Vec<Word> = words
            .filter(|&word| self.needed[word])
            .map(|word| word as Word)
            .collect();
        let inner = self.block(block, &assigned(&inits), &exports);
        let mut region = Region {
            outputs: exports,
            ..self.open(inits)
        };
        let top = self.function.fresh_label();
        region.code.push(Inst::labelled(LABEL, top, span));
        region.code.extend(inner.code);
        region
            .code
            .extend([Inst::labelled(S_BRANCH, top, span), Inst::labelled(LABEL, exit, span)]);
        region.inputs.extend(inner.inputs);
        region
    }
}
