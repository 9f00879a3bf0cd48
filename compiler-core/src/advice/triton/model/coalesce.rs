//! The first layouts: a default one for every tensor, and for each access to global memory the one that coalesces it.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::{
    axes::{Axes, Axis},
    draft::Draft,
    encoding::{Blocked, Encoding, Kind, row_major},
    infer::{is_descriptor_load, is_descriptor_store},
};
use crate::{
    Scalar, Target, Vendor,
    ir::{AtomicOp, OpId, OpKind, Shape, Value},
};

const WIDEST_BYTES: u32 = 16;

/// Gives every op its operands in the default layout of their shape, or in the one that the op demands.
pub(super) fn assign_defaults(draft: &mut Draft) {
    for value in draft.function().values.keys().collect::<Vec<_>>() {
        if draft.ty(value).is_tensor() {
            let encoding = draft.encodings.default_for(&draft.ty(value).shape.clone());
            draft.set_encoding(value, encoding);
        }
    }
    for op in draft.ops() {
        if draft[op].as_dot().is_some() {
            assign_to_dot(draft, op);
        } else if let Some((operands, results)) = demanded(draft, op) {
            (0..draft[op].operands.len()).for_each(|at| draft.convert_operand(op, at, operands));
            draft.convert_results(op, results);
        }
    }
}

/// The encodings of the operands and of the results, of an op that cannot have the defaults on both sides.
fn demanded(draft: &mut Draft, op: OpId) -> Option<(Encoding, Encoding)> {
    let source = *draft[op].operands.first()?;
    let from = draft.encoding(source)?;
    match draft[op].kind {
        OpKind::ExpandDims { axis } => {
            let mut wider = draft.encodings.default_blocked(&draft.ty(source).shape);
            for sizes in [&mut wider.per_thread, &mut wider.lanes, &mut wider.warps] {
                sizes.insert(axis as usize, 1);
            }
            wider.order = (0..wider.lanes.len() as u32).collect();
            let to = draft.encodings.add(Kind::Blocked(wider));
            Some((draft.backwards(op, to)?, to))
        }
        OpKind::Split => {
            let to = draft.encoding(draft.result(op))?;
            Some((draft.backwards(op, to)?, to))
        }
        OpKind::Broadcast | OpKind::Reduce { .. } | OpKind::Trans { .. } | OpKind::Join => {
            Some((from, draft.forwards(op, from)?))
        }
        _ => None,
    }
}

/// As for multiply-adds: each thread has a square of the result, as large as 4x4 if there is enough to go round.
fn assign_to_dot(draft: &mut Draft, op: OpId) {
    let ty = draft.ty(draft.result(op));
    let rank = ty.shape.len();
    let side = match ty.count() / draft.encodings.threads.count() {
        16.. => 4,
        4.. => 2,
        _ => 1,
    };
    let per_thread = (0..rank).map(|axis| if axis + 2 < rank { 1 } else { ty.shape[axis].min(side) });
    let blocked = Blocked::covering(
        &ty.shape,
        per_thread.collect(),
        row_major(rank),
        draft.encodings.threads,
    );
    let parent = draft.encodings.add(Kind::Blocked(blocked));
    for side in 0..2 {
        let operand = draft.encodings.add(Kind::Operand {
            side,
            parent,
            k_width: 0,
        });
        draft.convert_operand(op, side, operand);
    }
    draft.convert_operand(op, 2, parent);
    draft.convert_results(op, parent);
}

/// What Triton knows of the addresses and the mask of one access.
#[derive(Clone)]
pub(super) struct Addresses {
    pointers: Vec<Axis>,
    mask: Option<Vec<Axis>>,
    element_bytes: u32,
    /// The most elements that one instruction of its kind can cover.
    most_elements: u32,
}

impl Addresses {
    /// How many neighbours along `axis` the addresses allow one instruction to cover.
    fn aligned_run(&self, axis: u32) -> u32 {
        let pointers = self.pointers[axis as usize];
        let aligned = pointers.divisibility / u64::from(self.element_bytes);
        aligned.min(pointers.contiguity).clamp(1, self.most_elements.into()) as u32
    }

    fn order(&self) -> Shape {
        let mut order = row_major(self.pointers.len());
        tiny_sort::stable::sort_by_key(&mut order, |&axis| {
            std::cmp::Reverse(self.pointers[axis as usize].contiguity)
        });
        order
    }
}

/// For each of the kernel's own ops that takes pointers.
pub(super) struct Accesses(FxHashMap<OpId, Addresses>);

impl Accesses {
    pub(super) fn of(draft: &Draft, target: Target, is_flattened: bool) -> Self {
        let axes = Axes::of(draft.function(), is_flattened);
        let describe = |op: OpId| {
            let access = draft[op].as_memory()?;
            let scalar = draft.ty(access.pointers).elem.scalar();
            let addresses = Addresses {
                pointers: axes.facts(access.pointers).axes.to_vec(),
                mask: access.mask.map(|mask| axes.facts(mask).axes.to_vec()),
                element_bytes: scalar.bytes(),
                most_elements: most_elements(&draft[op].kind, scalar, target),
            };
            Some((op, addresses))
        };
        Self(draft.ops().into_iter().filter_map(describe).collect())
    }

    /// What one thread moves with one instruction, in the layout that the access now has.
    pub(super) fn bytes(&self, draft: &Draft, op: OpId) -> u32 {
        let addresses = &self.0[&draft.origin(op)];
        let pointers = draft[op].memory().pointers;
        let Some(encoding) = draft.encoding(pointers) else {
            return addresses.element_bytes;
        };
        let shape = &draft.ty(pointers).shape;
        let axis = draft.encodings.order(encoding, shape)[0];
        let run = draft
            .encodings
            .run(encoding, shape, axis)
            .min(addresses.aligned_run(axis));
        let unmasked = addresses
            .mask
            .as_ref()
            .map_or(u64::MAX, |mask| mask[axis as usize].constancy);
        unmasked.min(run.into()) as u32 * addresses.element_bytes
    }
}

fn most_elements(kind: &OpKind, scalar: Scalar, target: Target) -> u32 {
    let bytes = match *kind {
        OpKind::AtomicCas(_) => 0,
        OpKind::AtomicRmw(..) if !scalar.is_float() || scalar == Scalar::F64 => 0,
        OpKind::AtomicRmw(..) if target.vendor() == Vendor::Amd => 4,
        OpKind::AtomicRmw(AtomicOp::FAdd, _) if target < Target::Sm90 && scalar == Scalar::F16 => 4,
        OpKind::AtomicRmw(AtomicOp::FAdd, _) if target < Target::Sm90 => 0,
        _ => WIDEST_BYTES,
    };
    (bytes / scalar.bytes()).max(1)
}

/// For each op, the first of those that chains of operands and results connect it with.
fn components(draft: &Draft) -> SecondaryMap<OpId, Option<OpId>> {
    let mut leaders: SecondaryMap<OpId, Option<OpId>> = SecondaryMap::new();
    for leader in draft.ops() {
        if leaders[leader].is_none() {
            let connected = draft.reach([leader], |op, next| {
                next.extend(draft.consumers(op).chain(draft.producers(op)).chain(draft.parent(op)));
                next.extend(
                    draft
                        .regions(op)
                        .iter()
                        .flat_map(|&region| &draft.function()[region].ops),
                );
            });
            connected.into_iter().for_each(|op| leaders[op] = Some(leader));
        }
    }
    leaders
}

pub(super) fn run(draft: &mut Draft, accesses: &Accesses) {
    let components = components(draft);
    let tensor_accesses = draft.ops_where(|op| {
        op.as_memory()
            .is_some_and(|access| draft.ty(access.pointers).is_tensor())
    });
    let shape_of = |draft: &Draft, op: OpId| draft.ty(draft[op].memory().pointers).shape.clone();
    let group = |draft: &Draft, op: OpId| (components[op], shape_of(draft, op), accesses.0[&op].order());
    let own_run = |draft: &Draft, op: OpId| {
        let axis = accesses.0[&op].order()[0];
        accesses.0[&op]
            .aligned_run(axis)
            .min(shape_of(draft, op)[axis as usize])
    };
    // A load takes the longest run of any related access of its shape and order, so that they share one layout.
    let mut longest_runs = FxHashMap::default();
    for &op in &tensor_accesses {
        let longest = longest_runs.entry(group(draft, op)).or_insert(1);
        *longest = own_run(draft, op).max(*longest);
    }
    for op in tensor_accesses {
        let run = match draft[op].kind {
            OpKind::Load(_) => longest_runs[&group(draft, op)],
            _ => own_run(draft, op),
        };
        let encoding = in_runs(draft, draft[op].memory().pointers, run, accesses.0[&op].order());
        (0..draft[op].operands.len()).for_each(|at| draft.convert_operand(op, at, encoding));
        draft.convert_results(op, encoding);
    }

    for op in draft.ops_where(|op| is_descriptor_load(op) || is_descriptor_store(op)) {
        let stored = draft[op]
            .operands
            .iter()
            .rposition(|&operand| draft.ty(operand).is_tensor());
        let stored = stored.filter(|_| draft[op].results.is_empty());
        let tile = stored.map_or_else(|| draft.result(op), |at| draft[op].operands[at]);
        let ty = draft.ty(tile);
        let encoding = in_runs(
            draft,
            tile,
            WIDEST_BYTES / ty.elem.storage().bytes(),
            row_major(ty.shape.len()),
        );
        stored
            .into_iter()
            .for_each(|at| draft.convert_operand(op, at, encoding));
        draft.convert_results(op, encoding);
    }
}

/// Each thread has `run` neighbours along the first dimension of `order`, if there are enough to go round.
fn in_runs(draft: &mut Draft, tensor: Value, run: u32, order: Shape) -> Encoding {
    let ty = draft.ty(tensor);
    let threads = draft.encodings.threads;
    let mut per_thread = Shape::from_elem(1, ty.shape.len());
    per_thread[order[0] as usize] = (ty.count() / threads.count()).clamp(1, run);
    let blocked = Blocked::covering(&ty.shape, per_thread, order, threads);
    draft.encodings.add(Kind::Blocked(blocked))
}
