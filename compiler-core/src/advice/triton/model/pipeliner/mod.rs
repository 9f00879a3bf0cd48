//! Which loads Triton starts on an earlier trip of their loop, and the buffers that it gives them.

mod amd;
mod nvidia;
mod partitions;
mod tcgen05;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Config,
    coalesce::Accesses,
    draft::Draft,
    encoding::Kind,
    infer::{is_descriptor_load, is_load},
    tiles::Phases,
};
use crate::{
    Target, Vendor,
    ir::{BlockId, For, OpId, OpKind},
    triton::instruction::Family,
};

/// What the pipeliner did. Each key is one of the kernel's own ops.
#[derive(Default)]
pub(super) struct Pipelines {
    pub stages: FxHashMap<OpId, u32>,
    pub specialised: FxHashSet<OpId>,
    /// The loops that Triton cannot specialise, and aborts on.
    pub aborted: FxHashSet<OpId>,
    pub trips_ahead: FxHashMap<OpId, u32>,
    /// The loads that go straight into shared memory, with what one thread copies at a time.
    pub direct: FxHashMap<OpId, u32>,
    /// The tcgen05 dots that are not waited for at once.
    pub async_dots: FxHashSet<OpId>,
}

/// One loop that may be pipelined.
struct Loop<'a> {
    op: OpId,
    body: BlockId,
    /// The op for as long as which the buffers are allocated.
    scope: OpId,
    stages: u32,
    config: &'a Config,
    accesses: &'a Accesses,
}

/// A load that would gain by starting early.
#[derive(Clone, Copy)]
struct Candidate {
    load: OpId,
    /// How many other such loads stand between it and its use, as one of a page table does.
    indirections: u32,
}

fn settings(draft: &Draft, repeat: OpId) -> For {
    match draft[repeat].kind {
        OpKind::For(settings) => settings,
        _ => For::default(),
    }
}

fn is_loop(draft: &Draft, op: OpId) -> bool {
    matches!(draft[op].kind, OpKind::For(_) | OpKind::While)
}

/// The loop itself or, if a nest is flattened into one loop, the outermost of that nest.
pub(super) fn scope_of(draft: &Draft, repeat: OpId) -> OpId {
    let nest = draft.ancestors(repeat).take_while(|&op| draft[op].as_for().is_some());
    nest.filter(|&op| settings(draft, op).flatten).last().unwrap_or(repeat)
}

pub(super) fn stages_of(draft: &Draft, repeat: OpId, config: &Config) -> u32 {
    let own = settings(draft, repeat).num_stages;
    own.or(settings(draft, scope_of(draft, repeat)).num_stages)
        .unwrap_or(config.num_stages)
}

pub(super) fn run(draft: &mut Draft, config: &Config, accesses: &Accesses) -> Pipelines {
    let mut pipelines = Pipelines::default();
    for op in draft.ops_where(|op| op.as_for().is_some()) {
        let repeat = Loop {
            op,
            body: draft[op].for_loop().body,
            scope: scope_of(draft, op),
            stages: stages_of(draft, op, config),
            config,
            accesses,
        };
        match config.target.vendor() {
            _ if config.target == Target::Sm75 || repeat.stages < 2 || !repeat.is_safe(draft) => {}
            Vendor::Nvidia => nvidia::pipeline(draft, &repeat, &mut pipelines),
            Vendor::Amd => amd::pipeline(draft, &repeat, &mut pipelines),
        }
    }
    pipelines
}

impl Loop<'_> {
    fn ops(&self, draft: &Draft) -> Vec<OpId> {
        draft.function()[self.body].ops.clone()
    }

    /// Triton leaves a loop alone if it has a loop, a barrier, an assertion or a print, or hands a value on untouched.
    fn is_safe(&self, draft: &Draft) -> bool {
        let is_ordered = |op: OpId| matches!(draft[op].kind, OpKind::Barrier | OpKind::Assert(_) | OpKind::Print(_));
        let yielded = &draft[draft.function().terminator(self.body)].operands;
        !self.ops(draft).into_iter().any(|op| is_loop(draft, op))
            && !draft.nested(self.op).into_iter().any(is_ordered)
            && yielded.iter().all(|&value| draft.definer(value).is_some())
    }

    /// The body's own ops that use the op's results, themselves or within their regions.
    fn users(&self, draft: &Draft, op: OpId) -> impl Iterator<Item = OpId> {
        draft
            .consumers(op)
            .filter_map(move |user| draft.ancestor_in(self.body, user))
    }

    /// The loads that feed a dot or, if the loop has its own `num_stages`, anything; in the order in which a search from
    /// each use finds them. A load that `gains` refuses hides those behind it.
    fn candidates(&self, draft: &Draft, gains: impl Fn(OpId) -> bool) -> Vec<Candidate> {
        let has_one_tile =
            |load: OpId| is_descriptor_load(&draft[load]) || !wants_two_swizzles(draft, load, self.config.target);
        let gains = |load: OpId| has_one_tile(load) && gains(load);
        let mut search = Search::default();
        let ops = self.ops(draft);
        for &op in ops.iter().filter(|&&op| draft[op].as_dot().is_some()) {
            search.seen.clear();
            // An accumulator that is written to tensor memory is a use of its own.
            let is_stored = self.config.family(draft, op) == Some(Family::Tcgen05);
            let accumulator = draft.definer(draft[op].dot().accumulator).filter(|_| is_stored);
            for start in accumulator.into_iter().chain([op]) {
                search.from(draft, self.body, start, gains);
            }
        }
        if [self.op, self.scope]
            .iter()
            .any(|&op| settings(draft, op).num_stages.is_some())
        {
            for &op in ops
                .iter()
                .filter(|&&op| !is_load(&draft[op]) && !draft[op].kind.is_terminator())
            {
                search.from(draft, self.body, op, gains);
            }
        }
        search.found.retain(|found| found.indirections + 1 < self.stages);
        search.found
    }

    /// How many trips ahead each op of the body runs. `own` is given the most of the op's users, which it must precede.
    fn schedule(&self, draft: &Draft, own: impl Fn(OpId, u32) -> u32) -> FxHashMap<OpId, u32> {
        let mut ahead = FxHashMap::default();
        for op in self.ops(draft).into_iter().rev() {
            let of_users = self.users(draft, op).filter_map(|user| ahead.get(&user).copied()).max();
            ahead.insert(op, own(op, of_users.unwrap_or(0)));
        }
        ahead
    }

    fn record(&self, draft: &Draft, ahead: &FxHashMap<OpId, u32>, pipelines: &mut Pipelines) {
        pipelines
            .stages
            .insert(self.op, ahead.values().max().map_or(1, |most| most + 1));
        for (&op, &trips) in ahead {
            for load in draft.nested(op).into_iter().filter(|&op| is_load(&draft[op])) {
                let most = pipelines.trips_ahead.entry(draft.origin(load)).or_default();
                *most = trips.max(*most);
            }
        }
    }
}

/// Whether the load is converted for dots that would each have its tile laid out in another way.
fn wants_two_swizzles(draft: &Draft, load: OpId, target: Target) -> bool {
    let loaded = draft.result(load);
    let ty = draft.ty(loaded);
    let wish = |&user: &OpId| {
        let converted = (draft[user].kind == OpKind::ConvertLayout).then(|| draft.result(user))?;
        let encoding = draft.encoding(converted)?;
        if let (Kind::Linear { .. }, Vendor::Nvidia) = (draft.encodings.kind(encoding), target.vendor()) {
            // This is an operand that is yet to be transposed, and wants K contiguous.
            let k_axis = draft.encodings.memory_order(encoding, &ty.shape)[0];
            let chunk = 4 * draft.encodings.run(encoding, &ty.shape, k_axis);
            return Some((k_axis, Phases::for_matrix_loads(ty, k_axis as usize, chunk, 8)));
        }
        let contiguous = draft.encodings.memory_order(draft.encoding(loaded)?, &ty.shape)[0];
        Some((contiguous, draft.phases(loaded, encoding, target)?))
    };
    let wishes: Vec<(u32, Phases)> = draft.users(loaded).iter().rev().map_while(wish).collect();
    wishes.iter().any(|wish| *wish != wishes[0])
}

#[derive(Default)]
struct Search {
    found: Vec<Candidate>,
    seen: FxHashSet<OpId>,
    /// The loads that two uses want at different times.
    excluded: FxHashSet<OpId>,
}

impl Search {
    fn from(&mut self, draft: &Draft, body: BlockId, start: OpId, gains: impl Fn(OpId) -> bool) {
        let mut pending = vec![(start, 0)];
        while let Some((op, mut indirections)) = pending.pop() {
            if draft.block(op) != body || !self.seen.insert(op) || self.excluded.contains(&op) {
                continue;
            }
            if is_load(&draft[op]) {
                if !gains(op) || !self.note(Candidate { load: op, indirections }) {
                    continue;
                }
                indirections += 1;
            }
            let accumulator = draft[op].as_dot().map(|dot| dot.accumulator);
            let operands = draft.nested(op).into_iter().flat_map(|inner| &draft[inner].operands);
            let operands = operands.filter(|&&operand| Some(operand) != accumulator);
            pending.extend(
                operands
                    .filter_map(|&operand| Some((draft.definer(operand)?, indirections)))
                    .rev(),
            );
        }
    }

    /// Returns whether the load is still a candidate.
    fn note(&mut self, candidate: Candidate) -> bool {
        match self.found.iter().position(|known| known.load == candidate.load) {
            None => self.found.push(candidate),
            Some(at) if self.found[at].indirections != candidate.indirections => {
                self.found.remove(at);
                self.excluded.insert(candidate.load);
                return false;
            }
            Some(_) => {}
        }
        true
    }
}
