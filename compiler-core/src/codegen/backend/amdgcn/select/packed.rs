//! CDNA's packed arithmetic, which adds or multiplies two f32s in one instruction.
//!
//! Lowering emits an op on a tensor for one element after another. Two of those become one instruction if that needs no
//! copy: each source must be the same for both, or two words that are a pair of registers or are free to become one.

use smallvec::SmallVec;

use super::{Selector, operands::Source, single};
use crate::{
    backend::amdgcn::{
        machine::{File, Form, Operand, Word},
        opcodes::*,
    },
    thread::{self, Float, Pure, Val},
};

/// How far on the next element's instruction is looked for.
const WINDOW: usize = 12;

/// What one source of a packed instruction is for its two halves.
#[derive(Clone, Copy, PartialEq)]
enum Halves {
    Same,
    Pair([Word; 2]),
}

impl<'a> Selector<'a> {
    /// A plain instruction can issue while an MFMA runs, and a packed one cannot.
    pub(super) fn packs_floats_in(&self, block: &thread::Block) -> bool {
        let is_matrix =
            |node: &thread::Node| matches!(node, thread::Node::Inst(inst) if matches!(inst.op, thread::Op::Mma(_)));
        self.chip.is_cdna() && !block.iter().any(is_matrix)
    }

    /// Returns whether `inst` is now part of a packed instruction, with one of `later` or with an earlier one.
    pub(super) fn select_packed(&mut self, inst: &'a thread::Inst, later: &'a [thread::Node]) -> bool {
        let thread::Op::Pure(op @ Pure::Float(float)) = inst.op else {
            return false;
        };
        let opcode = match float {
            _ if self.is_wide(inst.results[0]) => return false,
            _ if self.is_selected(inst.results[0]) => return true,
            Float::Add | Float::Sub => V_PK_ADD_F32,
            Float::Mul => V_PK_MUL_F32,
            Float::Fma => V_PK_FMA_F32,
            _ => return false,
        };
        let straight_line = later.iter().take(WINDOW).map_while(|node| match node {
            thread::Node::Inst(other) if !matches!(other.op, thread::Op::Amd(_)) => Some(other),
            _ => None,
        });
        for other in straight_line {
            let is_alike = matches!(other.op, thread::Op::Pure(own) if own == op) && other.span == inst.span;
            if !is_alike || self.is_wide(other.results[0]) || self.is_selected(other.results[0]) {
                continue;
            }
            self.span = inst.span;
            if let Some(mut sources) = self.paired_sources(&inst.args, &other.args) {
                if float == Float::Sub {
                    sources[1] = -sources[1];
                }
                let result = self.function.fresh(File::Vector, 2);
                self.vector_into(opcode, &[result], &sources, Operand::None).form = Form::Packed;
                self.function.has_packed_floats = true;
                self.define_result(inst, single(result.slice(0, 1)));
                self.define_result(other, single(result.slice(1, 1)));
                return true;
            }
        }
        false
    }

    fn is_selected(&self, val: Val) -> bool {
        self.word(val) != Operand::None
    }

    /// A shuffle is better folded into the instruction that reads it.
    fn can_be_packed(&self, val: Val) -> bool {
        self.is_selected(val) && !self.is_shuffled(val)
    }

    fn paired_sources(&mut self, low: &[Val], high: &[Val]) -> Option<SmallVec<[Source; 3]>> {
        if !low.iter().chain(high).all(|&val| self.can_be_packed(val)) {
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
