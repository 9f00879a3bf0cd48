//! Computes a conversion's operand again in the layout that the conversion gives, from ops that can give any layout.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    super::{
        draft::Draft,
        encoding::Encoding,
        flow::Use,
        infer::{gives_any_encoding, takes_any_encoding},
    },
    cost,
};
use crate::ir::{Function, Op, OpId, OpKind, Value};

/// The values that would be computed again, which is a backward slice.
#[derive(Clone, Default)]
pub(super) struct Slice {
    pub values: Vec<Value>,
    members: FxHashSet<Value>,
    /// What each is wanted in. A value that has its encoding already is here, and not in `values`.
    pub wanted: FxHashMap<Value, Encoding>,
    /// For a value that exists in that encoding too, the other, if it comes before every use.
    existing: FxHashMap<Value, Option<Value>>,
}

impl Slice {
    pub(super) fn contains(&self, value: Value) -> bool {
        self.members.contains(&value)
    }

    fn add(&mut self, value: Value) {
        if self.members.insert(value) {
            self.values.push(value);
        }
    }

    /// Nothing if it is wanted in another encoding as well.
    fn want(&mut self, value: Value, encoding: Encoding) -> Option<()> {
        (*self.wanted.entry(value).or_insert(encoding) == encoding).then_some(())
    }

    /// Has the slice start from `other` in place of `value`.
    pub(super) fn stand_in(&mut self, value: Value, other: Value) {
        self.existing.insert(value, Some(other));
    }
}

pub(super) struct Recomputer<'d> {
    pub draft: &'d mut Draft,
    /// The values that are known to equal others in another encoding.
    twins: FxHashMap<(Value, Encoding), Value>,
}

impl<'d> Recomputer<'d> {
    /// Offers `rewrite` each conversion in turn. Returns whether it took any.
    pub(super) fn for_each_conversion(draft: &'d mut Draft, rewrite: fn(&mut Self, OpId) -> Option<()>) -> bool {
        let mut recomputer = Self {
            draft,
            twins: FxHashMap::default(),
        };
        let mut changed = false;
        for conversion in recomputer.draft.conversions() {
            if rewrite(&mut recomputer, conversion).is_some() {
                changed = true;
            } else {
                let (source, encoding) = recomputer.ends(conversion);
                recomputer
                    .twins
                    .insert((source, encoding), recomputer.draft.result(conversion));
            }
        }
        changed
    }

    /// What a conversion takes, and the encoding that it gives.
    pub(super) fn ends(&self, conversion: OpId) -> (Value, Encoding) {
        let result = self.draft.result(conversion);
        (self.draft[conversion].input(), self.draft.tensor_encoding(result))
    }

    pub(super) fn recompute(&mut self, conversion: OpId) -> Option<()> {
        let (source, encoding) = self.ends(conversion);
        if self.draft.encodings.is_operand(encoding) {
            return None;
        }
        if let Some(&twin) = self.twins.get(&(source, encoding))
            && self.draft.dominates(twin, conversion)
        {
            self.draft.replace(conversion, twin);
            return Some(());
        }
        let slice = self.recomputable(Slice::default(), (conversion, 0), encoding, |_, _| false)?;
        cost::is_worthwhile(self.draft, conversion, &slice, 0).then(|| self.rewrite(conversion, &slice))
    }

    /// Like [`Self::extended`], and nothing if the slice has an op that must not run twice.
    pub(super) fn recomputable(
        &mut self,
        slice: Slice,
        root: Use,
        encoding: Encoding,
        stops: fn(&Function, &Op) -> bool,
    ) -> Option<Slice> {
        let slice = self.extended(slice, root, encoding, stops)?;
        let mut definers = slice.values.iter().filter_map(|&value| self.draft.definer(value));
        let is_fixed = |op: OpId| self.draft.is_anchor(op) && !matches!(self.draft[op].kind, OpKind::Reshape { .. });
        (!slice.values.is_empty() && !definers.any(is_fixed)).then_some(slice)
    }

    /// Adds to `slice` what it takes to have `root` in `encoding`, back to the ops that `stops` picks.
    pub(super) fn extended(
        &mut self,
        mut slice: Slice,
        root: Use,
        encoding: Encoding,
        stops: fn(&Function, &Op) -> bool,
    ) -> Option<Slice> {
        let draft = &mut *self.draft;
        let mut seen = FxHashSet::default();
        let mut pending = vec![(root, encoding)];
        while let Some((place, encoding)) = pending.pop() {
            let value = draft.used(place);
            let Some(own) = draft.encoding(value) else { continue };
            let definer = draft.definer(value);
            if definer.is_some_and(|op| matches!(draft[op].kind, OpKind::For(_) | OpKind::While)) {
                return None;
            }
            slice.want(value, encoding)?;
            if own == encoding {
                continue;
            }
            slice.add(value);
            if let Some(&twin) = self.twins.get(&(value, encoding)) {
                if draft.dominates(twin, place.0) {
                    slice.existing.entry(value).or_insert(Some(twin));
                    continue;
                }
                slice.existing.insert(value, None);
            }
            if !seen.insert(value) {
                continue;
            }
            if let Some(sources) = draft.sources(value) {
                let is_stopped = definer.is_some_and(|op| stops(draft.function(), &draft[op]));
                pending.extend(
                    sources
                        .map(|source| (source, encoding))
                        .into_iter()
                        .filter(|_| !is_stopped),
                );
                continue;
            }

            let op = definer?;
            for &result in draft[op]
                .results
                .iter()
                .filter(|&&result| draft.encoding(result).is_some())
            {
                slice.want(result, encoding)?;
                slice.add(result);
            }
            if draft[op].kind == OpKind::ConvertLayout && cost::is_free(draft, draft[op].input(), own) {
                pending.push(((op, 0), encoding));
            } else if !gives_any_encoding(&draft[op]) && !stops(draft.function(), &draft[op]) {
                let needed = draft.backwards(op, encoding)?;
                let places = (0..draft[op].operands.len()).filter(|&at| !takes_any_encoding(&draft[op], at));
                pending.extend(places.map(|at| ((op, at), needed)));
            }
        }
        Some(slice)
    }

    /// Makes a copy of `slice` in the encodings that it is wanted in, and uses that in place of the conversion.
    pub(super) fn rewrite(&mut self, conversion: OpId, slice: &Slice) {
        let draft = &mut *self.draft;
        let existing = slice.existing.iter().filter_map(|(&value, &twin)| Some((value, twin?)));
        let mut copies: FxHashMap<Value, Value> = existing.collect();
        // The operands that are to be the copies of what they now are.
        let mut rewired: Vec<Use> = Vec::new();
        for &value in &slice.values {
            if copies.contains_key(&value) {
                continue;
            }
            let encoding = slice.wanted[&value];
            let pairs = match (draft.sources(value), draft.definer(value)) {
                (Some(sources), _) => {
                    let old = draft.destinations(sources[0]);
                    for (user, at) in sources {
                        rewired.push((user, draft[user].operands.len()));
                        draft.add_operand(user, draft[user].operands[at]);
                    }
                    let owner = draft.parent(sources[1].0).expect("a yield is in a loop or a branch");
                    let ty = draft.ty(value).clone();
                    let body = draft[owner].as_for().map(|repeat| repeat.body);
                    let argument = body.map(|body| draft.add_argument(body, ty.clone(), encoding));
                    let result = draft.add_result(owner, ty, Some(encoding));
                    Vec::from_iter(old.into_iter().zip(argument.into_iter().chain([result])))
                }
                (None, Some(op)) => {
                    let copy = draft.copy(op);
                    rewired.extend((0..draft[copy].operands.len()).map(|at| (copy, at)));
                    Vec::from_iter(draft[op].results.clone().into_iter().zip(draft[copy].results.clone()))
                }
                (None, None) => unreachable!("a slice has no argument but a loop's"),
            };
            for (old, new) in pairs {
                draft.set_encoding(new, encoding);
                copies.insert(old, new);
                self.twins.insert((old, encoding), new);
            }
        }
        for (user, at) in rewired {
            if let Some(&copy) = copies.get(&draft.used((user, at))) {
                draft.set_operand(user, at, copy);
            }
        }
        let source = draft[conversion].input();
        draft.replace(conversion, copies.get(&source).copied().unwrap_or(source));
    }
}
