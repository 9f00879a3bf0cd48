//! The layouts of anchors flow forward, through every op that lets them and round loops.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::super::{
    draft::{Draft, Place},
    encoding::Encoding,
    infer::{gives_any_encoding, takes_any_encoding},
};
use crate::ir::{OpId, OpKind, Value};

/// The encodings that reach each value, in the order in which they did.
type Candidates = SecondaryMap<Value, SmallVec<[Encoding; 2]>>;

/// No real value is reached by so many. Transposes round a loop could go on making new ones.
const MOST_CANDIDATES: usize = 8;

pub(super) fn run(draft: &mut Draft) {
    let candidates = spread(draft);
    let mut rewriter = Rewriter {
        before: SecondaryMap::new(),
        converted: FxHashMap::default(),
    };
    for (value, encodings) in candidates.iter() {
        // A matrix instruction's layout wins, and otherwise the first to arrive, which is the last anchor's.
        let matrix = encodings
            .iter()
            .find(|&&encoding| draft.encodings.matrix(encoding).is_some());
        if let Some(&chosen) = matrix.or(encodings.first()) {
            rewriter.before[value] = draft.encoding(value);
            draft.set_encoding(value, chosen);
        }
    }
    for op in draft.ops() {
        rewriter.fix_operands(draft, op);
    }
}

fn spread(draft: &mut Draft) -> Candidates {
    let mut candidates = Candidates::new();
    let mut pending = Vec::new();
    for op in draft.ops().into_iter().filter(|&op| draft.is_anchor(op)) {
        for &result in &draft[op].results {
            candidates[result].extend(draft.encoding(result));
            pending.extend(draft.encoding(result).map(|_| result));
        }
    }
    while let Some(value) = pending.pop() {
        for (user, at) in draft.uses(value) {
            let mut reached = draft.destinations((user, at));
            let is_passed_on = !reached.is_empty();
            let is_gathered = matches!(draft[user].kind, OpKind::Gather { .. }) && at == 0;
            if !is_passed_on && !is_gathered {
                reached = draft[user].results.clone();
            }
            reached.retain(|value| draft.encoding(*value).is_some());
            if reached.is_empty() {
                continue;
            }
            let arriving = candidates[value].clone().into_iter();
            let arriving: SmallVec<[Encoding; 2]> = arriving
                .filter_map(|encoding| {
                    if is_passed_on {
                        Some(encoding)
                    } else {
                        draft.forwards(user, encoding)
                    }
                })
                .collect();
            for next in reached {
                let known = &mut candidates[next];
                let count = known.len();
                for &encoding in &arriving {
                    if !known.contains(&encoding) && known.len() < MOST_CANDIDATES {
                        known.push(encoding);
                    }
                }
                pending.extend((known.len() > count).then_some(next));
            }
        }
    }
    candidates
}

struct Rewriter {
    /// The encoding that each value had, if any reached it.
    before: SecondaryMap<Value, Option<Encoding>>,
    converted: FxHashMap<(Value, Encoding), Value>,
}

impl Rewriter {
    fn fix_operands(&mut self, draft: &mut Draft, op: OpId) {
        let common = self.common_encoding(draft, op);
        for at in 0..draft[op].operands.len() {
            let operand = draft[op].operands[at];
            if draft.encoding(operand).is_none() || takes_any_encoding(&draft[op], at) {
                continue;
            }
            let passed_to = draft
                .destinations((op, at))
                .first()
                .map(|&next| draft.tensor_encoding(next));
            let Some(wanted) = passed_to.or(common).or(self.before[operand]) else {
                continue;
            };
            // Each dot keeps a conversion of its own, which AMD's pipeliner can tell from a shared one.
            let known = self
                .converted
                .get(&(operand, wanted))
                .filter(|_| !draft.encodings.is_operand(wanted));
            let converted = match known {
                Some(&converted) => converted,
                None => draft.converted(operand, wanted, Place::AfterValue(operand), op),
            };
            self.converted.insert((operand, wanted), converted);
            draft.set_operand(op, at, converted);
        }
    }

    /// What all the op's operands must now have, if that is not what each had.
    fn common_encoding(&self, draft: &mut Draft, op: OpId) -> Option<Encoding> {
        let reached = draft[op]
            .operands
            .iter()
            .filter(|&&operand| self.before[operand].is_some());
        let reached: SmallVec<[Encoding; 4]> = reached.filter_map(|&operand| draft.encoding(operand)).collect();
        let result = draft[op]
            .results
            .first()
            .and_then(|&result| Some((result, draft.encoding(result)?)));
        let Some((result, now)) = result else {
            let takes_any = matches!(draft[op].kind, OpKind::Reduce { .. } | OpKind::Assert(_));
            return reached.first().copied().filter(|_| takes_any);
        };
        let has_changed = self.before[result].is_some_and(|before| before != now);
        if !has_changed || draft[op].kind.is_control_flow() || gives_any_encoding(&draft[op]) {
            return None;
        }
        let own = reached
            .into_iter()
            .find(|&encoding| draft.forwards(op, encoding) == Some(now));
        own.or_else(|| draft.backwards(op, now))
    }
}
