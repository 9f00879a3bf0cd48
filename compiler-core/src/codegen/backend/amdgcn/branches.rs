//! A branch reaches 128 KB either way. One that must go further gets there in hops.

use super::{
    machine::{Function, Inst},
    opcodes::{Kind, LABEL, S_BRANCH},
};

/// A hop of so many instructions is in reach, with room for the hops of other branches: none exceeds 16 bytes.
const HOP: usize = 7000;

pub(super) fn shorten(function: &mut Function, mut code: Vec<Inst>) -> Vec<Inst> {
    if code.len() <= HOP {
        return code;
    }
    let mut places = vec![0; function.labels as usize];
    for (index, inst) in code.iter().enumerate().filter(|(_, inst)| inst.kind() == Kind::Label) {
        places[inst.immediate as usize] = index;
    }
    // A stop stands before each instruction whose index is a multiple of the hop, and holds labelled jumps.
    let mut stops = vec![Vec::new(); code.len().div_ceil(HOP)];
    for (index, inst) in code.iter_mut().enumerate() {
        if !matches!(inst.kind(), Kind::Jump | Kind::Branch) {
            continue;
        }
        let place = places[inst.immediate as usize];
        if place.abs_diff(index) <= HOP {
            continue;
        }
        let mut passed: Vec<usize> = (index.min(place) / HOP + 1..=index.max(place) / HOP).collect();
        if place > index {
            passed.reverse();
        }
        for stop in passed {
            let label = function.fresh_label();
            stops[stop].extend([
                Inst::labelled(LABEL, label, inst.span),
                Inst::labelled(S_BRANCH, inst.immediate, inst.span),
            ]);
            inst.immediate = label;
        }
    }
    let mut result = Vec::with_capacity(code.len());
    for (stop, stretch) in stops.into_iter().zip(code.chunks(HOP)) {
        if !stop.is_empty() {
            let past = function.fresh_label();
            let span = stop[0].span;
            result.push(Inst::labelled(S_BRANCH, past, span));
            result.extend(stop);
            result.push(Inst::labelled(LABEL, past, span));
        }
        result.extend_from_slice(stretch);
    }
    result
}
