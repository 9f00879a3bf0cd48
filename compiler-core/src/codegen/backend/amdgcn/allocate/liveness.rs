//! Where each word is live.
//!
//! Position `i` is the gap after instruction `i`. So a word is live from the index of the instruction that writes it
//! up to that of the last that reads it, and a result can take the register of a source that dies.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{
    backend::amdgcn::{machine::Inst, opcodes::Kind},
    diagnostic::Diagnostic,
};

/// The most words live at the ends of blocks, over all blocks. An op that loops for each of a thread's elements makes
/// this grow as the square of their number.
const MOST_LIVE_OUT: usize = 1 << 23;

/// Sorted, and neither overlapping nor touching.
pub(super) type Segments = SmallVec<[Range<u32>; 2]>;

pub(super) struct Liveness {
    /// For each word.
    pub segments: Vec<Segments>,
    /// For each position: how many loops are round it.
    pub depths: Vec<u8>,
}

struct BasicBlock {
    insts: Range<usize>,
    successors: SmallVec<[usize; 2]>,
}

fn basic_blocks(code: &[Inst], labels: i32) -> Vec<BasicBlock> {
    let mut blocks = Vec::new();
    let mut start = 0;
    let mut labelled = vec![0; labels as usize];
    for (index, inst) in code.iter().enumerate() {
        if inst.kind() == Kind::Label {
            labelled[inst.immediate as usize] = blocks.len();
        }
        let is_last = code.get(index + 1).is_none_or(|next| next.kind() == Kind::Label);
        if is_last || matches!(inst.kind(), Kind::Jump | Kind::Branch) {
            blocks.push(BasicBlock {
                insts: start..index + 1,
                successors: SmallVec::new(),
            });
            start = index + 1;
        }
    }
    for (number, block) in blocks.iter_mut().enumerate() {
        let last = &code[block.insts.end - 1];
        if matches!(last.kind(), Kind::Jump | Kind::Branch) {
            block.successors.push(labelled[last.immediate as usize]);
        }
        if last.kind() != Kind::Jump && block.insts.end < code.len() {
            block.successors.push(number + 1);
        }
    }
    blocks
}

fn loop_depths(blocks: &[BasicBlock], positions: usize) -> Vec<u8> {
    let mut depths = vec![0u8; positions];
    for (number, block) in blocks.iter().enumerate() {
        for &top in block.successors.iter().filter(|&&successor| successor <= number) {
            let inside = &mut depths[blocks[top].insts.start..block.insts.end];
            inside.iter_mut().for_each(|depth| *depth = depth.saturating_add(1));
        }
    }
    depths
}

/// For each block, the words that are live at its end.
///
/// Each word is followed backwards from the blocks that read it to those that write it, so the work is in step with
/// the size of the answer.
fn live_out(code: &[Inst], blocks: &[BasicBlock], words: usize) -> Result<Vec<Vec<u32>>, Diagnostic> {
    const NOWHERE: u32 = u32::MAX;
    let mut predecessors = vec![SmallVec::<[u32; 2]>::new(); blocks.len()];
    let mut last_mention = vec![NOWHERE; words];
    let mut writers = vec![SmallVec::<[u32; 2]>::new(); words];
    let mut early_reads = Vec::new();
    for (block, number) in blocks.iter().zip(0..) {
        block
            .successors
            .iter()
            .for_each(|&successor| predecessors[successor].push(number));
        for inst in &code[block.insts.clone()] {
            for word in inst.sources().iter().flat_map(|source| source.words()) {
                if std::mem::replace(&mut last_mention[word], number) != number {
                    early_reads.push((word as u32, number));
                }
            }
            for word in inst.results().iter().flat_map(|result| result.words()) {
                last_mention[word] = number;
                if writers[word].last() != Some(&number) {
                    writers[word].push(number);
                }
            }
        }
    }
    tiny_sort::stable::sort(&mut early_reads);

    let mut live = vec![Vec::new(); blocks.len()];
    let mut pending = Vec::new();
    let mut total = 0;
    for (word, reader) in early_reads {
        pending.push(reader);
        while let Some(block) = pending.pop() {
            for &earlier in &predecessors[block as usize] {
                if live[earlier as usize].last() != Some(&word) {
                    live[earlier as usize].push(word);
                    total += 1;
                    if writers[word as usize].binary_search(&earlier).is_err() {
                        pending.push(earlier);
                    }
                }
            }
        }
        if total > MOST_LIVE_OUT {
            return Err(too_much_live(&code[blocks[reader as usize].insts.end - 1]));
        }
    }
    Ok(live)
}

fn too_much_live(inst: &Inst) -> Diagnostic {
    let message =
        format!("unrolled, a thread's branches would together carry more than {MOST_LIVE_OUT} live registers");
    Diagnostic::error("limit-exceeded", inst.span, message).note("use smaller blocks in a loop, or more warps")
}

/// Adds a segment that starts no later than those there are, to a list that is still in reverse.
fn prepend(segments: &mut Segments, segment: Range<u32>) {
    match segments.last_mut() {
        _ if segment.is_empty() => {}
        Some(next) if next.start <= segment.end => *next = segment.start.min(next.start)..segment.end.max(next.end),
        _ => segments.push(segment),
    }
}

impl Liveness {
    pub(super) fn of(code: &[Inst], words: usize, labels: i32) -> Result<Self, Diagnostic> {
        let blocks = basic_blocks(code, labels);
        let mut segments = vec![Segments::new(); words];
        // Going backwards: where the segment ends that each live word is in.
        let mut ends: Vec<Option<u32>> = vec![None; words];
        for (block, mut opened) in blocks.iter().zip(live_out(code, &blocks, words)?).rev() {
            opened
                .iter()
                .for_each(|&word| ends[word as usize] = Some(block.insts.end as u32));
            for index in block.insts.clone().rev() {
                let inst = &code[index];
                let position = index as u32;
                for word in inst.results().iter().flat_map(|result| result.words()) {
                    prepend(&mut segments[word], position..ends[word].take().unwrap_or(position + 1));
                }
                for (source, at) in inst.sources().iter().zip(inst.result_count..) {
                    let end = position + u32::from(inst.late >> at & 1);
                    for word in source.words() {
                        if ends[word].is_none() {
                            opened.push(word as u32);
                        }
                        ends[word] = ends[word].max(Some(end));
                    }
                }
            }
            for word in opened {
                if let Some(end) = ends[word as usize].take() {
                    prepend(&mut segments[word as usize], block.insts.start as u32..end);
                }
            }
        }
        segments.iter_mut().for_each(|segments| segments.reverse());
        Ok(Self {
            segments,
            depths: loop_depths(&blocks, code.len()),
        })
    }
}

pub(super) fn overlap(a: &Segments, b: &Segments) -> bool {
    let (few, many) = if a.len() < b.len() { (a, b) } else { (b, a) };
    few.iter().any(|segment| {
        many.get(many.partition_point(|other| other.end <= segment.start))
            .is_some_and(|other| other.start < segment.end)
    })
}

/// Adds segments that overlap none of those in `to`.
pub(super) fn unite(to: &mut Segments, mut from: Segments) {
    if from.len() > to.len() {
        std::mem::swap(to, &mut from);
    }
    for mut segment in from {
        let at = to.partition_point(|other| other.start < segment.start);
        if to.get(at).is_some_and(|next| next.start == segment.end) {
            segment.end = to.remove(at).end;
        }
        match at.checked_sub(1).map(|before| &mut to[before]) {
            Some(previous) if previous.end == segment.start => previous.end = segment.end,
            _ => to.insert(at, segment),
        }
    }
}
