//! Accesses to global memory that other warps of the program stored to, with no barrier between in Triton's build.
//!
//! Tilescope's own build has a barrier there, so a run of it cannot show the race.

use std::cell::LazyCell;

use crate::{
    Diagnostic, RemarkKind,
    diagnostic::remedy::Remedy,
    indices::{
        bounds::Bound,
        expr::{Atom, Expr, Term},
        trace::{Access, Effect},
    },
    ir::{Effects, OpId, OpKind},
    lint::kernel::{Enclosure, Kernel},
    triton::Barriers,
};

/// One access, and what it is within.
struct Site<'a> {
    op: OpId,
    access: &'a Access,
    enclosures: Vec<Enclosure>,
}

/// A store, and an access that comes after it.
struct Pair<'a> {
    store: &'a Site<'a>,
    later: &'a Site<'a>,
    /// How many enclosures they share, and the loops among those.
    shared: usize,
    loops: Vec<OpId>,
    /// The loop on whose next trip the later one is made, if it does not come later in the text.
    next_trip_of: Option<OpId>,
}

#[derive(Clone, Copy, PartialEq)]
enum Meeting {
    /// Each element of one is at the address of the same element of the other.
    ElementForElement,
    Otherwise,
}

pub(super) fn check(kernel: &Kernel) -> Vec<Diagnostic> {
    let request = kernel.request;
    if request.config.num_warps == 1 || !revisits_a_buffer(kernel) {
        return Vec::new();
    }
    let listed = &kernel.trace().in_order;
    let sites: Vec<Site> = listed
        .iter()
        .filter(|(op, _)| !is_scalar_atomic(kernel, *op) && !kernel.is_masked_off(&kernel.function[*op]))
        .map(|(op, access)| Site {
            op: *op,
            access,
            enclosures: kernel.enclosures(*op),
        })
        .collect();
    let barriers = LazyCell::new(|| Barriers::of(kernel.function, &request.config, request.as_written));
    let mut found = Vec::new();
    for (position, later) in sites.iter().enumerate() {
        let stores = sites
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, store)| may_conflict(store.access, later.access));
        let mut pairs = stores.filter_map(|(own, store)| Pair::new(kernel, store, later, own < position));
        let racing = pairs.find(|pair| {
            let meeting = pair.meeting(kernel);
            meeting.and_then(|meeting| pair.races(barriers.as_ref()?, meeting)) == Some(true)
        });
        found.extend(racing.map(|pair| report(kernel, &pair)));
    }
    found
}

/// Whether some parameter is written through, and accessed by another op too.
fn revisits_a_buffer(kernel: &Kernel) -> bool {
    let accesses = kernel.ops.iter().filter(|op| op.as_memory().is_some());
    let roots = Vec::from_iter(accesses.filter_map(|op| Some((kernel.root_of(op)?, op.kind.effects()))));
    let mut written = roots
        .iter()
        .filter(|(_, effects)| effects.contains(Effects::WRITES_GLOBAL));
    written.any(|(root, _)| roots.iter().filter(|(other, _)| other == root).nth(1).is_some())
}

/// Triton orders these with barriers of their own.
fn is_scalar_atomic(kernel: &Kernel, id: OpId) -> bool {
    let op = &kernel.function[id];
    matches!(op.kind, OpKind::AtomicRmw(..) | OpKind::AtomicCas(_)) && !kernel.function.ty(op.results[0]).is_tensor()
}

fn may_conflict(earlier: &Access, later: &Access) -> bool {
    let effects = (earlier.effect, later.effect);
    earlier.parameter == later.parameter && !matches!(effects, (Effect::Load, _) | (Effect::Atomic, Effect::Atomic))
}

impl<'a> Pair<'a> {
    fn new(kernel: &Kernel, store: &'a Site<'a>, later: &'a Site<'a>, store_is_first: bool) -> Option<Self> {
        let both = || store.enclosures.iter().zip(&later.enclosures);
        let shared = both().take_while(|(ours, theirs)| ours == theirs).count();
        // A helper that stores is called for one part of a buffer after another.
        if kernel.function[store.op].span == kernel.function[later.op].span && later.access.effect == Effect::Store {
            return None;
        }
        let is_loop = |op: &OpId| matches!(kernel.function[*op].kind, OpKind::For(_) | OpKind::While);
        let loops = Vec::from_iter(store.enclosures[..shared].iter().map(|&(op, _)| op).filter(is_loop));
        let are_alternatives = both().nth(shared).is_some_and(|(ours, theirs)| ours.0 == theirs.0);
        let next_trip_of = match store_is_first && !are_alternatives {
            true => None,
            false if later.access.effect == Effect::Load => Some(*loops.last()?),
            false => return None,
        };
        Some(Self {
            store,
            later,
            shared,
            loops,
            next_trip_of,
        })
    }

    /// How the two touch one address, if their indices show that they do. A loop that only one of them is in is taken
    /// on its first trip.
    fn meeting(&self, kernel: &Kernel) -> Option<Meeting> {
        let is_inner_trip = |atom: &Atom| matches!(atom, Atom::Trip { depth, .. } if *depth >= self.loops.len());
        let at_first = |site: &Site| site.access.offset.filter(|term| !term.atoms.iter().any(is_inner_trip));
        let stored = at_first(self.store);
        let mut touched = at_first(self.later);
        if self.next_trip_of.is_some() {
            let depth = self.loops.len() - 1;
            let hides_trip = |atom: &Atom| !atom.is_trip() && atom.contains(&|inner| changes_by_trip(inner, depth));
            if touched.terms().any(|term| term.atoms.iter().any(hides_trip)) {
                return None;
            }
            touched = touched.clone() + touched.step_of_loop(depth);
        }

        let varies = |term: Term| {
            term.contains(&|atom| match *atom {
                Atom::Unknown(value) => kernel.function.ty(value).is_tensor(),
                _ => atom.is_lane(),
            })
        };
        let spread = stored.filter(varies);
        let is_same_spread = spread == touched.filter(varies);
        let distance = (touched.clone() - stored.clone()).filter(|term| !varies(term));
        let loads = self.later.access.effect == Effect::Load;
        let is_scattered = |offset: &Expr| {
            offset
                .terms()
                .any(|term| varies(term) && term.contains(&Atom::is_loaded))
        };
        match distance.constant() {
            Some(0) if is_same_spread => Some(Meeting::ElementForElement),
            // Two tables of indices say nothing of how far apart their rows are.
            _ if is_scattered(&stored) && is_scattered(&touched) => None,
            _ if [self.store, self.later].iter().any(|site| has_lower_bound(site.access)) && !loads => None,
            Some(0) => Some(Meeting::Otherwise),
            Some(shift) if loads && shift.abs() < self.run_length(&spread)? => Some(Meeting::Otherwise),
            None if !is_same_spread && distance.atom().is_some_and(Atom::is_loaded) => Some(Meeting::Otherwise),
            _ => None,
        }
    }

    /// How many adjacent elements the store covers.
    fn run_length(&self, spread: &Expr) -> Option<i64> {
        let lane = spread
            .terms()
            .find(|term| term.coefficient == 1 && matches!(term.atoms, [Atom::Lane { .. }]))?;
        let bounds = self.store.access.guards.iter().flat_map(Bound::read);
        let limits = bounds
            .filter(|bound| bound.index == lane.index())
            .filter_map(|bound| bound.limit.constant());
        limits.chain(lane.lane_size()).min()
    }

    fn races(&self, barriers: &Barriers, meeting: Meeting) -> Option<bool> {
        let loads = self.later.access.effect == Effect::Load;
        if meeting == Meeting::ElementForElement && barriers.have_same_warps(self.store.op, self.later.op, loads)? {
            return Some(false);
        }
        Some(!barriers.come_between(self.store.op, self.later.op, self.next_trip_of)?)
    }
}

fn changes_by_trip(atom: &Atom, depth: usize) -> bool {
    matches!(atom, Atom::Unknown(_)) || matches!(atom, Atom::Trip { depth: own, .. } if *own == depth)
}

/// A mask such as `lane >= n` may keep two stores apart.
fn has_lower_bound(access: &Access) -> bool {
    let mut terms = access.guards.iter().flat_map(|guard| guard.difference.terms());
    terms.any(|term| term.coefficient < 0 && term.lane_size().is_some())
}

fn report(kernel: &Kernel, pair: &Pair) -> Diagnostic {
    let function = kernel.function;
    let action = match pair.later.access.effect {
        Effect::Load => "this load reads",
        Effect::Store => "this store overwrites",
        Effect::Atomic => "this atomic updates",
    };
    let when = pair.next_trip_of.map_or("", |_| " on the trip before");
    let message = format!("{action} what other threads stored{when}, and Triton puts no barrier between them");
    let first_apart = pair
        .later
        .enclosures
        .get(pair.shared)
        .map_or(pair.later.op, |&(op, _)| op);
    Diagnostic::warning("missing-barrier", RemarkKind::Analysis, function[pair.later.op].span, message)
        .label(function[pair.store.op].span, "they store it here")
        .note(format!(
            "this is by the layouts of Triton's build for {} with {} warps; Tilescope's build adds a barrier, so its runs do not show the race",
            kernel.target, kernel.request.config.num_warps
        ))
        .remedy(Remedy::Barrier {
            before: function[first_apart].span,
        })
}
