//! Rewrites the code round the groups that leave a full register file.

use std::{cmp::Reverse, collections::BinaryHeap};

use smallvec::SmallVec;

use super::{Groups, alignment, liveness::Liveness};
use crate::{
    backend::amdgcn::{
        chip::Chip,
        machine::{File, Inst, Operand, physical},
        opcodes::*,
    },
    diagnostic::Span,
};

/// Where a spilled group is kept.
#[derive(Clone, Copy)]
enum Refuge {
    /// Nowhere: it has this constant in every word.
    Constant(Operand),
    /// From this lane on, counting through [`Spiller::lane_holders`].
    Lanes(u32),
    Accumulators(Operand),
    /// From this word on.
    Scratch(u32),
}

/// Places in a refuge, each after the position at which its last tenant dies. The first to be free is on top.
type Places = BinaryHeap<Reverse<(Option<u32>, u32)>>;

pub(super) struct Spiller<'a> {
    chip: &'a Chip,
    has_accumulators: bool,
    /// Vector words whose lanes hold scalars.
    lane_holders: Vec<Operand>,
    lanes: u32,
    scratch_words: u32,
}

pub(super) fn is_idle(inst: &Inst) -> bool {
    inst.kind() == Kind::Copy && inst.operands[0] == inst.operands[1]
}

/// Whether operand `at` may be in accumulation registers.
pub(super) fn takes_accumulator(inst: &Inst, at: usize, groups: &Groups) -> bool {
    match inst.kind() {
        Kind::Matrix => matches!(at, 0..=2 | Inst::TIED),
        Kind::Load(_) => matches!(at, 0 | Inst::TIED),
        Kind::Store(_) => at == 1,
        Kind::Copy if at == 0 => !inst.operands[1].is_literal(),
        Kind::Copy => groups
            .locate(inst.operands[0])
            .is_some_and(|(to, _)| groups.all[to].file != File::Scalar),
        _ => false,
    }
}

/// For each group, the constant that is all that is ever put in it, if there is one.
pub(super) fn constants(code: &[Inst], groups: &Groups) -> Vec<Option<Operand>> {
    let mut held = vec![Some(Operand::None); groups.all.len()];
    for inst in code.iter().filter(|inst| !is_idle(inst)) {
        let constant = Some(inst.operands[1]).filter(|from| inst.kind() == Kind::Copy && from.len() == 0);
        for (group, _) in inst.results().iter().filter_map(|&result| groups.locate(result)) {
            held[group] = constant.filter(|_| held[group] == Some(Operand::None) || held[group] == constant);
        }
    }
    held
}

impl<'a> Spiller<'a> {
    pub(super) fn new(chip: &'a Chip, has_accumulators: bool) -> Self {
        Self {
            chip,
            has_accumulators,
            lane_holders: Vec::new(),
            lanes: 0,
            scratch_words: 0,
        }
    }

    pub(super) fn scratch_bytes(&self) -> u32 {
        4 * self.scratch_words
    }

    /// Victims that are never live together share a place.
    fn find_refuges(
        &mut self,
        code: &[Inst],
        groups: &mut Groups,
        liveness: &Liveness,
        victims: &[usize],
    ) -> Vec<Option<Refuge>> {
        let constants = constants(code, groups);
        let extent = |&group: &usize| {
            let segments = || liveness.segments[groups.all[group].words()].iter().flatten();
            (
                segments().map(|segment| segment.start).min(),
                segments().map(|segment| segment.end).max(),
                group,
            )
        };
        let mut extents: Vec<_> = victims.iter().map(extent).collect();
        tiny_sort::stable::sort(&mut extents);
        let mut refuges = vec![None; groups.all.len()];
        // For each size of group.
        let mut places: [Places; 17] = Default::default();
        for (start, end, number) in extents {
            let group = groups.all[number];
            let mut place = |next: &mut u32| {
                let places = &mut places[usize::from(group.len)];
                let place = match places.peek() {
                    Some(&Reverse((free_from, place))) if free_from < start => {
                        places.pop();
                        place
                    }
                    _ => std::mem::replace(next, *next + u32::from(group.len)),
                };
                places.push(Reverse((end, place)));
                place
            };
            refuges[number] = Some(match (constants[number], group.file) {
                (Some(constant), _) => Refuge::Constant(constant),
                (_, File::Scalar) => Refuge::Lanes(place(&mut self.lanes)),
                (_, File::Vector) if self.has_accumulators => {
                    Refuge::Accumulators(groups.add(File::Accumulator, group.len, group.alignment).operand())
                }
                _ => Refuge::Scratch(place(&mut self.scratch_words)),
            });
        }
        let holders = self.lanes.div_ceil(self.chip.target.warp_size()) as usize;
        self.lane_holders
            .resize_with(holders, || groups.add(File::Vector, 1, 1).operand());
        refuges
    }

    /// Each instruction that names a victim names a temporary instead, which is filled before it or saved after it.
    pub(super) fn spill(
        &mut self,
        code: Vec<Inst>,
        groups: &mut Groups,
        liveness: &Liveness,
        victims: &[usize],
    ) -> Vec<Inst> {
        let refuges = self.find_refuges(&code, groups, liveness, victims);
        let mut result = Vec::with_capacity(2 * code.len());
        for mut inst in code.into_iter().filter(|inst| !is_idle(inst)) {
            let original = inst;
            let mut saves = SmallVec::<[(Operand, Refuge, u8); 2]>::new();
            let mut filled = SmallVec::<[Operand; 4]>::new();
            for (at, &operand) in original.operands.iter().enumerate() {
                let Some((number, offset)) = groups.locate(operand) else {
                    continue;
                };
                let Some(refuge) = refuges[number] else { continue };
                if let Refuge::Accumulators(all) = refuge
                    && takes_accumulator(&original, at, groups)
                {
                    inst.operands[at] = all.slice(offset, operand.len());
                    continue;
                }
                // A result that is updated in place must stay in the registers of its old value.
                let earlier = original.operands[..at]
                    .iter()
                    .zip(inst.operands)
                    .find(|&(&before, now)| {
                        before == operand
                            && groups
                                .locate(now)
                                .is_some_and(|(group, _)| groups.all[group].is_temporary)
                    });
                let temporary = earlier.map(|(_, now)| now).unwrap_or_else(|| {
                    let victim = groups.all[number];
                    let len = operand.len();
                    // A single word may have been placed at an even register on purpose.
                    let least = if self.chip.shift_erratum {
                        victim.alignment.min(2)
                    } else {
                        1
                    };
                    let group = groups.add(victim.file, len, alignment(self.chip, victim.file, len).max(least));
                    (group.is_temporary, group.pinned) = (true, victim.pinned.filter(|_| inst.kind() == Kind::Entry));
                    group.operand()
                });
                inst.operands[at] = temporary;
                if at < inst.result_count.into() {
                    saves.push((temporary, refuge, offset));
                } else if !filled.contains(&temporary) {
                    filled.push(temporary);
                    self.transfer(&mut result, temporary, (refuge, offset), false, inst.span);
                }
            }
            if !matches!(saves[..], [(_, Refuge::Constant(_), _)]) {
                result.push(inst);
            }
            for (temporary, refuge, offset) in saves {
                self.transfer(&mut result, temporary, (refuge, offset), true, inst.span);
            }
        }
        result
    }

    /// Moves `temporary` to its part of a refuge if `saves`, and otherwise from there.
    fn transfer(
        &self,
        code: &mut Vec<Inst>,
        temporary: Operand,
        (refuge, offset): (Refuge, u8),
        saves: bool,
        span: Span,
    ) {
        match refuge {
            Refuge::Constant(_) if saves => {}
            Refuge::Constant(constant) => code.push(Inst::copy(temporary, constant, span)),
            Refuge::Accumulators(all) => {
                let kept = all.slice(offset, temporary.len());
                code.push(if saves {
                    Inst::copy(kept, temporary, span)
                } else {
                    Inst::copy(temporary, kept, span)
                });
            }
            Refuge::Lanes(first) => code.extend((0..temporary.len()).map(|at| {
                let lane = first + u32::from(offset + at);
                let lanes = self.chip.target.warp_size();
                let word = temporary.slice(at, 1);
                let holder = self.lane_holders[(lane / lanes) as usize];
                if !saves {
                    return Inst::new(V_READLANE, &[word], &[holder, Operand::Constant(lane % lanes)], span);
                }
                let mut write = Inst::new(V_WRITELANE, &[holder], &[word, Operand::Constant(lane % lanes)], span);
                write.operands[Inst::TIED] = holder;
                write
            })),
            Refuge::Scratch(first) => {
                let len = temporary.len().min(4);
                for at in (0..temporary.len()).step_by(4) {
                    let address = 4 * (first + u32::from(offset + at)) as i32;
                    let immediate = address % self.chip.offsets.end;
                    let mut base = Operand::Off;
                    if immediate != address || !self.chip.sets_up_scratch {
                        // VCC holds nothing between instructions.
                        base = Operand::Physical {
                            first: physical::VCC,
                            len: 1,
                        };
                        code.push(Inst::copy(base, Operand::Constant((address - immediate) as u32), span));
                    }
                    let part = temporary.slice(at, len);
                    let form = len.ilog2() as usize;
                    let inst = match saves {
                        true => Inst::new(&SCRATCH_STORE[form], &[], &[Operand::Off, part, base], span),
                        false => Inst::new(&SCRATCH_LOAD[form], &[part], &[Operand::Off, Operand::None, base], span),
                    };
                    code.push(Inst { immediate, ..inst });
                }
            }
        }
    }
}
