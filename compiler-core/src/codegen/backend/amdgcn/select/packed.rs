//! CDNA's packed arithmetic, which adds or multiplies two f32s in one instruction.
//!
//! Lowering emits an op on a tensor for one element after another. The same step of two elements becomes one instruction
//! if that needs no copy: each source must be the same for both, or two words that are a pair of registers or are free
//! to become one.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use smallvec::SmallVec;

use super::{Selector, operands::Source, single};
use crate::{
    backend::amdgcn::{
        machine::{File, Form, Operand, Word},
        opcodes::*,
    },
    diagnostic::Diagnostic,
    target::Feature,
    thread::{self, Float, Pure, Val},
};

/// A pure instruction's place in the expansion of one element.
#[derive(Clone, Copy)]
struct Step {
    /// How many instructions of the expansion lead up to it. Two that are as deep do not depend on each other.
    depth: u32,
    /// A hash of the ops and the constants that do.
    shape: u64,
}

fn as_pure(node: &thread::Node) -> Option<(&thread::Inst, Pure)> {
    match node {
        thread::Node::Inst(inst) if let thread::Op::Pure(op) = inst.op => Some((inst, op)),
        _ => None,
    }
}

/// Whether both are pure instructions from one place in the source.
pub(super) fn are_one_op(a: &thread::Node, b: &thread::Node) -> bool {
    as_pure(a)
        .zip(as_pure(b))
        .is_some_and(|((a, _), (b, _))| a.span == b.span)
}

/// What one source of a packed instruction is for its two halves.
#[derive(Clone, Copy, PartialEq)]
enum Halves {
    Same,
    Pair([Word; 2]),
}

impl<'a> Selector<'a> {
    /// Selects pure instructions that come from one op.
    pub(super) fn elementwise(&mut self, nodes: &'a [thread::Node]) -> Result<(), Diagnostic> {
        let mut insts = nodes.iter().filter_map(as_pure).map(|(inst, _)| inst);
        if !self.chip.target.has(Feature::F32PairArithmetic)
            || insts.clone().all(|inst| self.packed_opcode(inst).is_none())
        {
            return insts.try_for_each(|inst| self.inst(inst));
        }
        let mut steps = self.steps(nodes);
        tiny_sort::stable::sort_by_key(&mut steps, |(_, step)| step.depth);
        for level in steps.chunk_by(|(_, a), (_, b)| a.depth == b.depth) {
            let mut next_alike = vec![None; level.len()];
            let mut latest = FxHashMap::default();
            for (at, &(inst, step)) in level.iter().enumerate() {
                if let Some(earlier) = latest.insert(step.shape, at) {
                    next_alike[earlier] = Some(inst);
                }
            }
            for (&(inst, _), partner) in level.iter().zip(next_alike) {
                let is_selected = self.word(inst.results[0]) != Operand::None;
                if !is_selected && !partner.is_some_and(|partner| self.select_packed(inst, partner)) {
                    self.inst(inst)?;
                }
            }
        }
        Ok(())
    }

    fn steps(&self, nodes: &'a [thread::Node]) -> Vec<(&'a thread::Inst, Step)> {
        let mut known = FxHashMap::<Val, Step>::default();
        let step_of = |(inst, op): (&'a thread::Inst, Pure)| {
            let mut depth = 0;
            let mut shape = FxHasher::default();
            // Neighbours are different fields of one word, and that must not tell their steps apart.
            let is_unpacking = matches!(op, Pure::Extract { .. } | Pure::Widen { .. });
            (!is_unpacking).then_some(op).hash(&mut shape);
            for &arg in &inst.args {
                let earlier = known.get(&arg);
                depth = depth.max(earlier.map_or(0, |step| step.depth + 1));
                (earlier.map(|step| step.shape), self.program.constant(arg)).hash(&mut shape);
            }
            let step = Step {
                depth,
                shape: shape.finish(),
            };
            known.insert(inst.results[0], step);
            (inst, step)
        };
        nodes.iter().filter_map(as_pure).map(step_of).collect()
    }

    /// The packed instruction for `inst`, and whether its second source must be negated.
    fn packed_opcode(&self, inst: &thread::Inst) -> Option<(Op, bool)> {
        match inst.op {
            _ if self.is_wide(inst.results[0]) => None,
            thread::Op::Pure(Pure::Float(Float::Add)) => Some((V_PK_ADD_F32, false)),
            thread::Op::Pure(Pure::Float(Float::Sub)) => Some((V_PK_ADD_F32, true)),
            thread::Op::Pure(Pure::Float(Float::Mul)) => Some((V_PK_MUL_F32, false)),
            thread::Op::Pure(Pure::Float(Float::Fma)) => Some((V_PK_FMA_F32, false)),
            _ => None,
        }
    }

    /// Returns whether it has made one instruction of the two.
    fn select_packed(&mut self, low: &'a thread::Inst, high: &'a thread::Inst) -> bool {
        let Some((opcode, subtracts)) = self
            .packed_opcode(low)
            .filter(|&own| self.packed_opcode(high) == Some(own))
        else {
            return false;
        };
        self.span = low.span;
        let Some(mut sources) = self.paired_sources(&low.args, &high.args) else {
            return false;
        };
        if subtracts {
            sources[1] = -sources[1];
        }
        // The first two sources commute, and a single word in first place saves a wait state.
        if sources[0].operand.len() == 2 {
            sources.swap(0, 1);
        }
        let result = self.function.fresh(File::Vector, 2);
        self.vector_into(opcode, &[result], &sources, Operand::None).form = Form::Packed;
        self.function.has_packed_floats = true;
        self.define_result(low, single(result.slice(0, 1)));
        self.define_result(high, single(result.slice(1, 1)));
        true
    }

    fn paired_sources(&mut self, low: &[Val], high: &[Val]) -> Option<SmallVec<[Source; 3]>> {
        // A shuffle is better folded into the instruction that reads it.
        if low.iter().chain(high).any(|&val| self.is_shuffled(val)) {
            return None;
        }
        let mut found = SmallVec::<[(Source, Halves); 3]>::new();
        for (&low, &high) in low.iter().zip(high) {
            let low = self.source(low);
            let high = self.source(high);
            let halves = self.halves_of(low, high)?;
            // A word can be in only one pair.
            let clashes = |&(_, earlier): &(Source, Halves)| match (earlier, halves) {
                (Halves::Pair(a), Halves::Pair(b)) => a != b && a.iter().any(|word| b.contains(word)),
                _ => false,
            };
            if found.iter().any(clashes) {
                return None;
            }
            found.push((low, halves));
        }
        if found.iter().all(|&(_, halves)| halves == Halves::Same) {
            return None;
        }
        let join = |(source, halves): (Source, Halves)| {
            let Halves::Pair(words) = halves else { return source };
            words
                .iter()
                .for_each(|&word| self.function.pairs[word as usize] = Some(words));
            let operand = self.pair_in(words.map(|first| Operand::Words { first, len: 1 }), File::Vector);
            Source { operand, ..source }
        };
        Some(found.into_iter().map(join).collect())
    }

    fn halves_of(&self, low: Source, high: Source) -> Option<Halves> {
        if low.absolute || high.absolute || low.negated != high.negated {
            return None;
        }
        if low.operand == high.operand {
            return Some(Halves::Same);
        }
        let word = |source: Source| {
            self.is_vector(source.operand)
                .then(|| source.operand.words().start as Word)
        };
        let words = [word(low)?, word(high)?];
        let is_free_for_it = |&word: &Word| self.function.pairs[word as usize].is_none_or(|pair| pair == words);
        words.iter().all(is_free_for_it).then_some(Halves::Pair(words))
    }
}
