//! Follows what is in flight along every path through the code, to put waits and no-ops where any path needs them.

use super::{machine::Inst, opcodes::Kind};

/// A model of the hardware's state that knows what an instruction must be preceded by.
pub(super) trait Tracker {
    /// The state, as numbers of which a greater one calls for more care. So where paths meet, the greatest holds.
    fn save(&self) -> Vec<u8>;

    fn restore(&mut self, state: &[u8]);

    /// Moves past `inst`, after adding to `before` what must precede it.
    fn step(&mut self, inst: &Inst, before: &mut Vec<Inst>);
}

/// Returns whether that added anything to `known`.
fn join(known: &mut Vec<u8>, state: Vec<u8>) -> bool {
    if known.is_empty() {
        *known = state;
        return true;
    }
    let grows = known
        .iter()
        .zip(&state)
        .fold(false, |grows, (known, new)| grows | (new > known));
    known
        .iter_mut()
        .zip(state)
        .for_each(|(known, new)| *known = new.max(*known));
    grows
}

pub(super) fn insert(mut tracker: impl Tracker, code: Vec<Inst>, labels: i32) -> Vec<Inst> {
    let initial = tracker.save();
    let mut states = vec![Vec::new(); labels as usize];
    // The instructions to add, and for each the index of the one that it precedes.
    let mut added = Vec::new();
    let mut places = Vec::new();
    let mut is_settled = false;
    while !std::mem::replace(&mut is_settled, true) {
        let mut is_passed = vec![false; labels as usize];
        (added, places) = (Vec::new(), Vec::new());
        tracker.restore(&initial);
        for (index, inst) in code.iter().enumerate() {
            let label = inst.immediate as usize;
            if inst.kind() == Kind::Label {
                if index == 0 || code[index - 1].kind() != Kind::Jump {
                    join(&mut states[label], tracker.save());
                }
                tracker.restore(&states[label]);
                is_passed[label] = true;
                continue;
            }
            tracker.step(inst, &mut added);
            places.resize(added.len(), index);
            if matches!(inst.kind(), Kind::Jump | Kind::Branch) && join(&mut states[label], tracker.save()) {
                is_settled &= !is_passed[label];
            }
        }
    }

    let mut result = Vec::with_capacity(code.len() + added.len());
    let mut copied = 0;
    for (inst, place) in added.into_iter().zip(places) {
        result.extend_from_slice(&code[copied..place]);
        result.push(inst);
        copied = place;
    }
    result.extend_from_slice(&code[copied..]);
    result
}
