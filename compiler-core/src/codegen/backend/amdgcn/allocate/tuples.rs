//! Gives every word a place in a group, such that each operand is consecutive and aligned.
//!
//! A word that two operands want in different company is copied. An instruction that updates its result in place gets
//! a copy of the old value too. Coalescing removes most copies of both kinds.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Groups, alignment};
use crate::backend::amdgcn::{
    chip::Chip,
    machine::{File, Function, Inst, Operand, physical},
    opcodes::Kind,
};

/// Words that must be consecutive.
struct Home {
    /// Zero once a larger home has taken it over.
    len: u8,
    alignment: u8,
}

struct Gatherer<'a> {
    function: &'a mut Function,
    chip: &'a Chip,
    homes: Vec<Home>,
    /// For each word: its home, and where it is in it.
    places: Vec<Option<(u32, u8)>>,
    /// The matrix operands that have been put together since the last label.
    copied: FxHashMap<SmallVec<[usize; 16]>, Operand>,
    code: Vec<Inst>,
}

pub(super) fn gather(function: &mut Function, chip: &Chip, code: Vec<Inst>) -> (Vec<Inst>, Groups) {
    let places = vec![None; function.files.len()];
    let gathered = Vec::with_capacity(code.len() + code.len() / 8);
    let mut gatherer = Gatherer {
        function,
        chip,
        homes: Vec::new(),
        places,
        copied: FxHashMap::default(),
        code: gathered,
    };
    // Results come first, because a copy can bring a source into line but not a result.
    for &result in code.iter().flat_map(Inst::results).filter(|result| result.len() > 1) {
        gatherer.settle_result(result);
    }
    code.into_iter().for_each(|inst| gatherer.inst(inst));
    gatherer.renumber()
}

impl Gatherer<'_> {
    fn alignment_of(&self, operand: Operand) -> u8 {
        match operand {
            Operand::List { len: 1, .. } => 2,
            _ => alignment(
                self.chip,
                self.function.file(operand).expect("it names registers"),
                operand.len(),
            ),
        }
    }

    fn add_home(&mut self, len: u8, alignment: u8) -> u32 {
        self.homes.push(Home { len, alignment });
        self.homes.len() as u32 - 1
    }

    fn settle_result(&mut self, result: Operand) {
        if let Operand::Words { first, len } = result
            && self.places[first as usize].is_none()
        {
            let home = self.add_home(len, self.alignment_of(result));
            result
                .words()
                .zip(0..)
                .for_each(|(word, at)| self.places[word] = Some((home, at)));
        }
    }

    fn inst(&mut self, mut inst: Inst) {
        if inst.kind() == Kind::Label {
            self.copied = FxHashMap::default();
        }
        for at in inst.result_count.into()..inst.operands.len() {
            let source = inst.operands[at];
            if matches!(source, Operand::List { .. } | Operand::Words { len: 2.., .. }) {
                inst.operands[at] = self.settle_source(source, &inst);
            }
        }
        if inst.kind() != Kind::Entry && inst.operands[Inst::TIED].len() > 0 {
            self.code
                .push(Inst::copy(inst.operands[0], inst.operands[Inst::TIED], inst.span));
            inst.operands[Inst::TIED] = inst.operands[0];
        }
        self.code.push(inst);
    }

    /// Whether `words` start with the `len` words of `home` from `offset` on.
    fn is_run(&self, words: &[usize], (home, offset): (u32, u8), len: u8) -> bool {
        words.len() >= len.into()
            && words
                .iter()
                .zip(offset..offset + len)
                .all(|(&word, at)| self.places[word] == Some((home, at)))
    }

    /// The result names the first word; the others follow it once words are renumbered.
    fn settle_source(&mut self, source: Operand, user: &Inst) -> Operand {
        let mut words: SmallVec<[usize; 16]> = self.function.words(source).collect();
        let len = source.len();
        let alignment = self.alignment_of(source);
        if let Some((home, offset)) = self.places[words[0]]
            && offset.is_multiple_of(alignment)
            && self.is_run(&words, (home, offset), len)
        {
            let home = &mut self.homes[home as usize];
            home.alignment = home.alignment.max(alignment);
            return Operand::Words {
                first: words[0] as u32,
                len,
            };
        }
        // A matrix operand is used several times in a row. Other tuples are not worth keeping for a second user.
        let wanted = (user.kind() == Kind::Matrix).then(|| words.clone());
        if let Some(&earlier) = wanted.as_ref().and_then(|wanted| self.copied.get(wanted)) {
            return earlier;
        }
        let home = self.add_home(len, alignment);
        let mut at = 0;
        while at < len {
            let word = words[usize::from(at)];
            let mut count = 1;
            if let Some((old, _)) = self.places[word] {
                let Home {
                    len: old_len,
                    alignment: old_alignment,
                } = self.homes[old as usize];
                let fits = old != home && old_alignment <= alignment && at.is_multiple_of(old_alignment);
                if fits && self.is_run(&words[at.into()..], (old, 0), old_len) {
                    (count, self.homes[old as usize].len) = (old_len, 0);
                } else {
                    let copy = self.function.fresh(self.function.files[word], 1);
                    self.code.push(Inst::copy(
                        copy,
                        Operand::Words {
                            first: word as u32,
                            len: 1,
                        },
                        user.span,
                    ));
                    self.places.push(None);
                    words[usize::from(at)] = copy.words().start;
                }
            }
            (at..at + count).for_each(|at| self.places[words[usize::from(at)]] = Some((home, at)));
            at += count;
        }
        let settled = Operand::Words {
            first: words[0] as u32,
            len,
        };
        self.copied.extend(wanted.map(|wanted| (wanted, settled)));
        settled
    }

    fn renumber(mut self) -> (Vec<Inst>, Groups) {
        let mut groups = Groups::default();
        let mut firsts: Vec<Option<u32>> = vec![None; self.homes.len() + self.places.len()];
        for inst in &mut self.code {
            for operand in &mut inst.operands {
                let Operand::Words { first, .. } = operand else {
                    continue;
                };
                let file = self.function.files[*first as usize];
                let (key, offset, home) = match self.places[*first as usize] {
                    Some((home, offset)) => (home as usize, offset, &self.homes[home as usize]),
                    None => (self.homes.len() + *first as usize, 0, &Home { len: 1, alignment: 1 }),
                };
                let start = *firsts[key].get_or_insert_with(|| groups.add(file, home.len, home.alignment).first);
                *first = start + u32::from(offset);
            }
        }
        pin_arrivals(&mut self.code, &mut groups, &self.function.arrivals);
        (self.code, groups)
    }
}

/// The entry instruction is the first. An arrival that has become part of a tuple is copied there from its register.
fn pin_arrivals(code: &mut Vec<Inst>, groups: &mut Groups, arrivals: &[u16]) {
    for (at, &register) in arrivals.iter().enumerate() {
        let (arrival, file): (Operand, File) = (code[0].operands[at], physical::file(register));
        let (number, _) = groups.locate(arrival).expect("an arrival is a word");
        let pinned = Some(register - physical::first(file));
        if groups.all[number].len == arrival.len() {
            groups.all[number].pinned = pinned;
        } else {
            let group = groups.add(file, arrival.len(), 1);
            group.pinned = pinned;
            code[0].operands[at] = group.operand();
            code.insert(1, Inst::copy(arrival, group.operand(), code[0].span));
        }
    }
}
