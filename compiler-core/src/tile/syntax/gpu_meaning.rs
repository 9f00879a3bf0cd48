//! From the name and the attributes of one of TritonGPU's ops to what it means.

use super::{
    attribute::Attribute,
    cursor::{Parsed, fail},
    ops::{SLOT_IS_FREE, keywords::*},
    statement::Statement,
};
use crate::{ir::*, layout::Swizzle};

/// The most arrivals or bytes that one phase of an mbarrier can wait for.
const MOST_PENDING: u32 = (1 << 20) - 1;

impl Statement<'_> {
    /// `None` for an op of another dialect.
    pub(super) fn gpu_kind(&self) -> Parsed<Option<OpKind>> {
        if ["multicast", "two_ctas"].iter().any(|name| self.attributes.flag(name)) {
            return fail("unsupported", self.span, super::NO_CLUSTERS);
        }
        let flag = |name| self.attributes.flag(name);
        let buffer = |op| OpKind::Compound(Compound::Buffer(op));
        Ok(Some(match self.name {
            "ttg.memdesc_trans" => OpKind::Shared(SharedOp::Trans {
                order: self.numbers("order")?,
            }),
            "ttg.memdesc_subslice" => OpKind::Shared(SharedOp::Subslice {
                offsets: self.numbers("offsets")?,
            }),
            "ttg.async_copy_global_to_local" => OpKind::Shared(SharedOp::AsyncCopy {
                slot_is_free: flag(SLOT_IS_FREE),
                hints: self.memory_hints()?,
            }),
            "ttg.async_wait" => OpKind::Shared(SharedOp::AsyncWait {
                pending: self.number("num")?,
            }),
            "ttg.local_gather" => OpKind::Compound(Compound::LocalGather {
                axis: self.number("axis")?,
            }),
            "ttg.fp4_to_fp" | "amdg.scaled_upcast_fp4" => OpKind::Compound(Compound::UpcastFp4 {
                axis: self.number("axis")?,
            }),
            "ttg.warp_specialize" => self.specialisation()?,

            "ttng.warp_group_dot" if flag("isAsync") => self.dot(DotForm::WarpGroupAsync)?,
            "ttng.warp_group_dot" => self.dot(DotForm::WarpGroup)?,
            "ttng.warp_group_dot_wait" => OpKind::Shared(SharedOp::DotWait {
                pending: self.number("pendings")?,
            }),

            "ttng.init_barrier" => OpKind::Mbarrier(BarrierOp::Init {
                count: self.pending("count")?,
            }),
            "ttng.arrive_barrier" => OpKind::Mbarrier(BarrierOp::Arrive {
                count: self.pending("count")?,
            }),
            "ttng.barrier_expect" => OpKind::Mbarrier(BarrierOp::Expect {
                bytes: self.pending("size")?,
            }),
            "ttng.async_copy_mbarrier_arrive" => OpKind::Mbarrier(BarrierOp::ArriveAfterCopies {
                increments: !flag("noIncrement"),
            }),

            "ttg.global_scratch_alloc" => OpKind::Tma(TmaOp::Scratch {
                bytes: self.number("nbytes")?,
            }),
            "ttng.tensormap_create" => OpKind::Tma(TmaOp::CreateMap(self.map_format()?)),
            "ttng.async_tma_copy_global_to_local" | "ttng.async_tma_gather" => OpKind::Tma(TmaOp::Load {
                by_rows: self.name.ends_with("gather"),
                slot_is_free: flag(SLOT_IS_FREE),
            }),
            "ttng.async_tma_copy_local_to_global" | "ttng.async_tma_scatter" => OpKind::Tma(TmaOp::Store {
                by_rows: self.name.ends_with("scatter"),
                reduce: None,
            }),
            "ttng.async_tma_reduce" => OpKind::Tma(TmaOp::Store {
                by_rows: false,
                reduce: Some(self.reduction()?),
            }),
            "ttng.async_tma_store_wait" => OpKind::Tma(TmaOp::StoreWait {
                pending: self.number("pendings")?,
                reads_only: flag("read_only"),
            }),

            "ttng.tmem_load" => OpKind::Tensor(TensorOp::Load(self.row_extreme()?)),
            // Before 3.9 only columns could be sliced.
            "ttng.tmem_subslice" => OpKind::Tensor(TensorOp::Subslice {
                axis: self.attributes.unsigned("dim").unwrap_or(1),
                offset: self.number("N").or_else(|_| self.number("offset"))?,
            }),
            "ttng.tc_gen5_mma" => self.tensor_mma(None),
            "ttng.tc_gen5_mma_scaled" => self.tensor_mma(Some([
                self.keyword("a_type", SCALED_FORMAT)?,
                self.keyword("b_type", SCALED_FORMAT)?,
            ])),

            "amdg.scaled_downcast_fp4" | "amdg.scaled_downcast_fp8" => OpKind::Compound(Compound::Downcast {
                axis: self.number("axis")?,
                to_fp4: self.name.ends_with("fp4"),
            }),
            "amdg.extract_slice" => OpKind::Compound(Compound::Slice {
                offsets: self.numbers("static_offsets")?,
            }),
            "amdg.buffer_load" => buffer(BufferOp::Load(self.memory_hints()?)),
            "amdg.buffer_store" => buffer(BufferOp::Store(self.memory_hints()?)),
            "amdg.buffer_load_to_local" => buffer(BufferOp::LoadToShared(self.memory_hints()?)),
            "amdg.buffer_atomic_rmw" => buffer(BufferOp::AtomicRmw(
                self.keyword("atomic_rmw_op", ATOMIC)?,
                self.order()?,
            )),
            "amdg.buffer_atomic_cas" => buffer(BufferOp::AtomicCas(self.order()?)),
            _ => return Ok(None),
        }))
    }

    fn pending(&self, name: &str) -> Parsed<u32> {
        let count = self
            .attributes
            .unsigned(name)
            .filter(|count| (1..=MOST_PENDING).contains(count));
        count.map_or_else(|| self.lacks(name, &format!("from 1 to {MOST_PENDING}")), Ok)
    }

    fn specialisation(&self) -> Parsed<OpKind> {
        let warps = self.numbers("partitionNumWarps")?;
        if !warps.iter().all(|count| count.is_power_of_two() && *count <= 16) {
            return self.lacks("num_warps", "1, 2, 4, 8 or 16 for each partition");
        }
        let registers = self.attributes.get("requestedRegisters").and_then(Attribute::numbers);
        let partition = |(at, &warps): (usize, &u32)| Partition {
            warps,
            registers: registers.as_ref().and_then(|counts| counts.get(at).copied()),
        };
        Ok(OpKind::WarpSpecialize(
            warps.iter().enumerate().map(partition).collect(),
        ))
    }

    fn map_format(&self) -> Parsed<MapFormat> {
        if self.number("interleave_layout")? != 0 {
            return fail("unsupported", self.span, "interleaved tensor maps are not supported");
        }
        let mode = self.number("swizzle_mode")?;
        let Some(swizzle) = Swizzle::ALL
            .into_iter()
            .find(|swizzle| swizzle.tensor_map_mode() == mode)
        else {
            return self.lacks("swizzle_mode", "from 0 to 3");
        };
        Ok(MapFormat {
            element_type: self.number("elem_type")?,
            swizzle,
            pad_with_nan: self.number("fill_mode")? == 1,
        })
    }

    fn row_extreme(&self) -> Parsed<Option<RowExtreme>> {
        let Some(reduction) = self.attributes.get("redOp") else {
            return Ok(None);
        };
        // It is written `#ttng.redOp<max>`.
        let Some(names) = reduction.entries() else {
            return self.lacks("redOp", "`#ttng.redOp<min>` or `#ttng.redOp<max>`");
        };
        Ok(Some(RowExtreme {
            is_max: names.flag("max"),
            of_magnitudes: self.attributes.flag("abs"),
            propagate_nan: self.attributes.flag("NaN"),
        }))
    }

    fn tensor_mma(&self, scaled: Option<[Scalar; 2]>) -> OpKind {
        OpKind::Tensor(TensorOp::Mma(TensorMma {
            scaled,
            is_async: self.attributes.flag("is_async"),
            unsigned: self.attributes.flag("is_unsigned"),
        }))
    }
}
