//! Layouts in which neighbouring lanes touch neighbouring memory.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::{
    Target, Vendor,
    ir::{Access, Function, OPERANDS, Op, OpId, OpKind, Type, Value},
    layout::{Bases, Layout, Threads, apply, axis_mask, bits_of, invert_permutation, transposition, union},
    passes::Context,
};

/// The unit in which memory is fetched.
const SECTOR_BYTES: u32 = 32;
const LINE_BYTES: u32 = 128;
const WIDEST_ACCESS_BYTES: u32 = 16;

pub(super) struct Coalescer {
    threads: Threads,
    /// For each memory op on a tensor.
    layouts: SecondaryMap<OpId, Option<Layout>>,
    /// For each number of elements, the layout of its most contiguous access.
    by_count: FxHashMap<u32, (usize, Layout)>,
}

/// The log2 of the vector length that some accesses share.
struct Group {
    wanted_bits: usize,
    most_bits: usize,
}

impl Group {
    const EMPTY: Self = Self {
        wanted_bits: 0,
        most_bits: usize::MAX,
    };

    fn add(&mut self, op: &Op, access: &Access, target: Target) {
        // Lanes more than a sector apart would leave gaps in each request. A load's second half of a sector then comes
        // from the cache, but on NVIDIA each half of a store's goes to memory by itself.
        let goes_in_halves = matches!(op.kind, OpKind::Store(_)) && target.vendor() == Vendor::Nvidia;
        let most_bytes = if goes_in_halves {
            WIDEST_ACCESS_BYTES
        } else {
            SECTOR_BYTES
        };
        self.wanted_bits = self.wanted_bits.max(access.vector_bits);
        self.most_bits = self.most_bits.min((most_bytes / access.element_bytes).ilog2() as usize);
    }
}

impl Coalescer {
    pub(super) fn new(function: &Function, cx: &Context, ops: &[OpId]) -> Self {
        let threads = cx.settings.threads();
        let dot_operands = dot_operands(function, ops);
        let sites = || {
            ops.iter().filter_map(|&op| {
                Some((
                    op,
                    function[op].access.as_deref()?,
                    function.ty(function[op].operands[0]),
                ))
            })
        };
        let feeds_dot = |op: OpId| function[op].results.first().and_then(|result| dot_operands.get(result));
        // Accesses that run the same way over tensors of one size share a vector length, and so a layout.
        let mut groups: FxHashMap<(u32, Option<u32>), Group> = FxHashMap::default();
        for (op, access, ty) in sites().filter(|&(op, ..)| feeds_dot(op).is_none()) {
            let key = (ty.count(), access.run.first().copied());
            groups
                .entry(key)
                .or_insert(Group::EMPTY)
                .add(&function[op], access, cx.settings.target);
        }
        // A scan is cheapest when each thread holds a stretch of its axis.
        let scanned = |op: &Op| {
            let OpKind::Scan { axis, .. } = op.kind else {
                return None;
            };
            let ty = function.ty(op.operands[0]);
            Some((ty.count(), bits_of(axis_mask(&ty.shape, axis as usize)).collect()))
        };
        let scanned: FxHashMap<u32, Bases> = ops.iter().filter_map(|&op| scanned(&function[op])).collect();
        let mut coalescer = Self {
            threads,
            layouts: SecondaryMap::new(),
            by_count: FxHashMap::default(),
        };
        for (op, access, ty) in sites().filter(|(.., ty)| ty.is_tensor()) {
            let layout = match feeds_dot(op) {
                Some(depth) => coalesced(ty, access, access.vector_bits, depth, threads),
                None if access.is_atomic => coalesced(ty, access, access.vector_bits, &[], threads),
                None => {
                    // A gather is no better off in a layout of its own, and would then have to be converted.
                    let is_gather = access.run.is_empty() && matches!(function[op].kind, OpKind::Load(_));
                    let along_rows = groups.get(&(ty.count(), Some(1))).filter(|_| is_gather);
                    let group = along_rows.unwrap_or(&groups[&(ty.count(), access.run.first().copied())]);
                    coalesced(
                        ty,
                        access,
                        group.wanted_bits.min(group.most_bits),
                        scanned.get(&ty.count()).map_or(&[], |bits| bits),
                        threads,
                    )
                }
            };
            if coalescer
                .by_count
                .get(&ty.count())
                .is_none_or(|(run, _)| *run < access.run.len())
            {
                coalescer
                    .by_count
                    .insert(ty.count(), (access.run.len(), layout.clone()));
            }
            coalescer.layouts[op] = Some(layout);
        }
        coalescer
    }

    pub(super) fn for_access(&self, op: OpId) -> &Layout {
        self.layouts[op].as_ref().expect("the op accesses a tensor")
    }

    /// A layout for a tensor that nothing else decides: that of an access of its size, if there is one.
    pub(super) fn default_for(&self, ty: &Type) -> Layout {
        let spare = (ty.count() / self.threads.count()).max(1).ilog2().min(2) as usize;
        let like_an_access = self.by_count.get(&ty.count()).map(|(_, layout)| layout.clone());
        like_an_access.unwrap_or_else(|| Layout::blocked_over(bits_of(ty.count() - 1), spare, self.threads).sorted())
    }

    /// Whether accessing memory in `layout` costs less than converting to the coalesced layout would.
    pub(super) fn tolerates(&self, op: OpId, access: &Access, layout: &Layout) -> bool {
        let measure = |layout: &Layout| {
            let vector = access.vector(layout.register_mask()).len();
            let across_lanes = access.run[vector..]
                .iter()
                .take_while(|bit| layout.lanes.contains(bit))
                .count();
            // Neighbouring vectors of one thread fill a sector between them.
            let in_thread = access.run[vector..]
                .iter()
                .take_while(|bit| !access.is_atomic && layout.registers.contains(bit))
                .count();
            (
                access.element_bytes << vector,
                access.element_bytes << (vector + across_lanes.max(in_thread)),
            )
        };
        let ((width, stretch), (best_width, best_stretch)) = (measure(layout), measure(self.for_access(op)));
        // Whole sectors will do for a few instructions, but many should fill at least half a cache line each.
        let enough = if layout.register_count() > 32 {
            LINE_BYTES / 2
        } else {
            SECTOR_BYTES
        };
        layout.register_count() <= 2 || (width >= best_width.min(8) && stretch >= best_stretch.min(enough))
    }
}

/// `also_held` are bits to keep in registers as well, as far as there are registers to spare.
fn coalesced(ty: &Type, access: &Access, vector_bits: usize, also_held: &[u32], threads: Threads) -> Layout {
    let spare = (ty.count() / threads.count()).max(1).ilog2() as usize;
    let run = union(&access.run);
    let same_axis = (0..ty.shape.len())
        .map(|axis| axis_mask(&ty.shape, axis))
        .find(|mask| access.run.first().is_some_and(|bit| bit & mask != 0))
        .unwrap_or(0);
    let mut bits: Vec<u32> = access.run.iter().copied().chain(bits_of(same_axis & !run)).collect();
    bits.extend(bits_of((ty.count() - 1) & !run & !same_axis));
    let mut held = vector_bits.min(spare);
    // The lanes keep the bits of a cache line, and any that continue it along its axis.
    let for_lanes = same_axis
        | union(
            &access.run[..access
                .run
                .len()
                .min((LINE_BYTES / access.element_bytes).ilog2() as usize)],
        );
    for bit in also_held.iter().filter(|&bit| bit & for_lanes == 0).take(spare - held) {
        bits.retain(|other| other != bit);
        bits.insert(held, *bit);
        held += 1;
    }
    Layout::blocked_over(bits.into_iter(), held, threads).sorted()
}

/// The values that dots multiply, before any transpose. With each come the low bits of K, if its instruction can
/// read only along K: a thread that holds those too can transpose as it writes to shared memory.
fn dot_operands(function: &Function, ops: &[OpId]) -> FxHashMap<Value, Bases> {
    let mut found = FxHashMap::default();
    for (op, plan) in ops
        .iter()
        .filter_map(|&op| Some((&function[op], function[op].plan.clone()?)))
    {
        for operand in OPERANDS {
            let bytes = plan.stored[operand as usize].bytes();
            let reads_along_k = plan.issue().loads_along_k || (plan.reads_shared() && !plan.can_transpose(operand));
            let wanted = if reads_along_k { (8 / bytes).ilog2() as usize } else { 0 };
            let (mut value, mut depth): (_, Bases) = (
                op.operands[operand as usize],
                bits_of(plan.k_mask(operand)).take(wanted).collect(),
            );
            while let Some(transpose) = function.defining_op(value)
                && let OpKind::Trans { order } = &transpose.kind
            {
                value = transpose.input();
                let source = invert_permutation(&transposition(&function.ty(value).shape, order));
                depth.iter_mut().for_each(|bit| *bit = apply(&source, *bit));
            }
            found.insert(value, depth);
        }
    }
    found
}
