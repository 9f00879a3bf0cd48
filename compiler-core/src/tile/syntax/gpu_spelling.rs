//! From what one of TritonGPU's ops means back to its name and attributes.

use smallvec::{SmallVec, smallvec};

use super::{
    ops::{self, Meaning, SLOT_IS_FREE, keywords::SCALED_FORMAT},
    spelling::{Spelling, array, flags, integer, memory, reduction, word},
};
use crate::ir::*;

type Attributes = Vec<(&'static str, String)>;

fn named(name: &'static str, attributes: Attributes) -> Spelling {
    Spelling {
        name,
        attributes,
        groups: SmallVec::new(),
    }
}

/// An op that has no attributes is found in the table.
fn plain(kind: &OpKind) -> Spelling {
    let row = ops::all().find(|row| matches!(row.meaning, Meaning::Plain(plain) if plain() == *kind));
    named(row.map_or("", |row| row.name), Vec::new())
}

pub(super) fn spell(function: &Function, op: &Op) -> Spelling {
    let count = op.operands.len();
    let spelling = match &op.kind {
        OpKind::Shared(kind) => shared(kind),
        OpKind::Mbarrier(BarrierOp::Wait) => {
            let is_tile = |&&operand: &&Value| function.ty(operand).is_memdesc();
            let tiles = op.operands.iter().skip(1).filter(is_tile).count();
            Some(Spelling {
                groups: smallvec![1, 1, count.saturating_sub(2 + tiles), tiles],
                ..plain(&op.kind)
            })
        }
        OpKind::Mbarrier(kind) => mbarrier(*kind),
        OpKind::Tma(kind) => tma(*kind, count),
        OpKind::Tensor(kind) => tensor(*kind, count),
        OpKind::Compound(kind) => Some(named(compound(kind, count), Vec::new())),
        OpKind::WarpSpecialize(partitions) => {
            let registers: Option<Vec<u32>> = partitions.iter().map(|partition| partition.registers).collect();
            let requested = registers.map(|counts| ("requestedRegisters", array(counts)));
            Some(named("ttg.warp_specialize", Vec::from_iter(requested)))
        }
        _ => None,
    };
    spelling.unwrap_or_else(|| plain(&op.kind))
}

fn shared(kind: &SharedOp) -> Option<Spelling> {
    Some(match kind {
        SharedOp::Trans { order } => named("ttg.memdesc_trans", vec![("order", array(order.iter().copied()))]),
        SharedOp::Subslice { offsets } => named("ttg.memdesc_subslice", vec![("offsets", format!("{offsets:?}"))]),
        SharedOp::AsyncCopy { slot_is_free, hints } => named(
            "ttg.async_copy_global_to_local",
            [memory(*hints), flags([(SLOT_IS_FREE, *slot_is_free)])].concat(),
        ),
        SharedOp::AsyncWait { pending } => named("ttg.async_wait", vec![("num", integer(pending))]),
        SharedOp::DotWait { pending } => named("ttng.warp_group_dot_wait", vec![("pendings", integer(pending))]),
        SharedOp::ProxyFence => named("ttng.fence_async_shared", vec![("bCluster", "false".into())]),
        _ => return None,
    })
}

fn mbarrier(kind: BarrierOp) -> Option<Spelling> {
    Some(match kind {
        BarrierOp::Init { count } => named("ttng.init_barrier", vec![("count", count.to_string())]),
        BarrierOp::Arrive { count } => named("ttng.arrive_barrier", vec![("count", count.to_string())]),
        BarrierOp::Expect { bytes } => named("ttng.barrier_expect", vec![("size", bytes.to_string())]),
        BarrierOp::ArriveAfterCopies { increments } => {
            named("ttng.async_copy_mbarrier_arrive", flags([("noIncrement", !increments)]))
        }
        BarrierOp::Invalidate | BarrierOp::Wait => return None,
    })
}

fn tma(kind: TmaOp, count: usize) -> Option<Spelling> {
    let with_coordinates = |spelling: Spelling, after: usize| Spelling {
        groups: smallvec![1, count.saturating_sub(1 + after), 1, 1, 1],
        ..spelling
    };
    Some(match kind {
        TmaOp::Scratch { bytes } => named(
            "ttg.global_scratch_alloc",
            vec![("alignment", integer(128)), ("nbytes", integer(bytes))],
        ),
        TmaOp::CreateMap(format) => {
            let rank = (count / 4).max(1);
            Spelling {
                name: "ttng.tensormap_create",
                attributes: vec![
                    ("elem_type", integer(format.element_type)),
                    ("fill_mode", integer(u8::from(format.pad_with_nan))),
                    ("interleave_layout", integer(0)),
                    ("swizzle_mode", integer(format.swizzle.tensor_map_mode())),
                ],
                groups: smallvec![1, 1, rank, rank, rank - 1, rank],
            }
        }
        TmaOp::Load { by_rows, slot_is_free } => {
            let promise = flags([(SLOT_IS_FREE, slot_is_free)]);
            match by_rows {
                true => named("ttng.async_tma_gather", promise),
                false => with_coordinates(named("ttng.async_tma_copy_global_to_local", promise), 3),
            }
        }
        TmaOp::Store { by_rows: true, .. } => named("ttng.async_tma_scatter", Vec::new()),
        TmaOp::Store { reduce: Some(op), .. } => {
            with_coordinates(named("ttng.async_tma_reduce", vec![reduction(op)]), 1)
        }
        TmaOp::Store { .. } => with_coordinates(named("ttng.async_tma_copy_local_to_global", Vec::new()), 1),
        TmaOp::StoreWait { pending, reads_only } => named(
            "ttng.async_tma_store_wait",
            [vec![("pendings", integer(pending))], flags([("read_only", reads_only)])].concat(),
        ),
        TmaOp::AcquireMap | TmaOp::AsDescriptor => return None,
    })
}

fn tensor(kind: TensorOp, count: usize) -> Option<Spelling> {
    Some(match kind {
        TensorOp::Load(extreme) => {
            let attributes = |extreme: RowExtreme| {
                let which = if extreme.is_max { "max" } else { "min" };
                vec![
                    ("NaN", extreme.propagate_nan.to_string()),
                    ("abs", extreme.of_magnitudes.to_string()),
                    ("redOp", format!("#ttng.redOp<{which}>")),
                ]
            };
            named("ttng.tmem_load", extreme.map(attributes).unwrap_or_default())
        }
        TensorOp::Subslice { axis, offset } => named(
            "ttng.tmem_subslice",
            vec![("dim", integer(axis)), ("offset", integer(offset))],
        ),
        TensorOp::Mma(mma) => {
            let scale = usize::from(mma.scaled.is_some());
            let barriers = count.saturating_sub(5 + 2 * scale) / 2;
            let mut attributes = flags([("is_async", mma.is_async), ("is_unsigned", mma.unsigned)]);
            let formats = ["a_type", "b_type"].into_iter().zip(mma.scaled.into_iter().flatten());
            attributes.extend(formats.map(|(name, format)| (name, word(SCALED_FORMAT, format))));
            Spelling {
                name: if mma.scaled.is_some() {
                    "ttng.tc_gen5_mma_scaled"
                } else {
                    "ttng.tc_gen5_mma"
                },
                attributes,
                groups: smallvec![1, 1, 1, scale, scale, 1, 1, barriers, barriers],
            }
        }
        TensorOp::Alloc | TensorOp::Store | TensorOp::Copy | TensorOp::Commit => return None,
    })
}

/// These are gone before any stage is printed, and are named only in errors.
fn compound(kind: &Compound, count: usize) -> &'static str {
    match kind {
        Compound::Buffer(BufferOp::Load(_)) => "amdg.buffer_load",
        Compound::Buffer(BufferOp::Store(_)) => "amdg.buffer_store",
        Compound::Buffer(BufferOp::AtomicRmw(..)) => "amdg.buffer_atomic_rmw",
        Compound::Buffer(BufferOp::AtomicCas(_)) => "amdg.buffer_atomic_cas",
        Compound::Buffer(BufferOp::LoadToShared(_)) => "amdg.buffer_load_to_local",
        Compound::UpcastFp4 { .. } if count == 1 => "ttg.fp4_to_fp",
        Compound::UpcastFp4 { .. } => "amdg.scaled_upcast_fp4",
        Compound::UpcastFp8 => "amdg.scaled_upcast_fp8",
        Compound::LocalGather { .. } => "ttg.local_gather",
        Compound::Downcast { to_fp4: true, .. } => "amdg.scaled_downcast_fp4",
        Compound::Downcast { .. } => "amdg.scaled_downcast_fp8",
        Compound::LoadRepacked => "amdg.local_load_packed_transposed",
        Compound::Slice { .. } => "amdg.extract_slice",
        Compound::Concat => "amdg.concat",
        Compound::WaitForCopies => "amdg.async_wait",
    }
}
