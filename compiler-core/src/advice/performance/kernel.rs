//! Triton's build as the model reads it: TritonGPU IR, and how each access and each dot is done.

use rustc_hash::FxHashMap;

use super::work::{Route, Unit};
use crate::{
    Target, TritonAccess, TritonBuild, Vendor,
    analysis::Analysis,
    ir::{Access, Def, DotForm, Function, Op, OpId, OpKind, Value},
    triton::Skeleton,
};

pub(crate) struct Kernel {
    pub(super) function: Function,
    pub build: TritonBuild,
    pub(super) warps: u32,
    /// A limit that the options set on each thread's.
    pub max_registers: Option<u32>,
    pub(super) accesses: FxHashMap<OpId, Method>,
    /// A dot that has none is computed by plain multiply-adds.
    pub(super) units: FxHashMap<OpId, Unit>,
}

/// How one op reaches global memory.
#[derive(Clone, Copy)]
pub(super) struct Method {
    pub route: Route,
    /// What one thread moves with one instruction.
    pub bytes: u32,
    pub trips_ahead: u32,
}

impl Method {
    fn of(access: &TritonAccess) -> Self {
        let route = match access.is_direct {
            true if access.bytes == 0 => Route::Tma,
            true => Route::AsyncCopy,
            false => Route::Registers,
        };
        Self {
            route,
            bytes: access.bytes,
            trips_ahead: access.trips_ahead,
        }
    }
}

impl Kernel {
    pub(crate) fn modelled(skeleton: Skeleton, warps: u32) -> Self {
        let methods = skeleton.build.accesses.iter().map(Method::of);
        let dots = skeleton.dots.into_iter().zip(&skeleton.build.dots);
        Self {
            accesses: skeleton.accesses.into_iter().zip(methods).collect(),
            units: dots
                .filter_map(|(op, dot)| Some((op, unit_of(&dot.instruction)?)))
                .collect(),
            function: skeleton.function,
            build: skeleton.build,
            max_registers: None,
            warps,
        }
    }

    /// For Triton's own TritonGPU IR, and for Gluon.
    pub(crate) fn as_written(function: Function, build: TritonBuild, target: Target, warps: u32) -> Self {
        let analysis = Analysis::of(&function);
        let ops = function.walk(function.entry());
        let method = |&op: &OpId| Some((op, written_method(&function, &analysis, &function[op], target)?));
        let unit = |&op: &OpId| Some((op, written_unit(&function, &function[op], target)?));
        Self {
            accesses: ops.iter().filter_map(method).collect(),
            units: ops.iter().filter_map(unit).collect(),
            function,
            build,
            max_registers: None,
            warps,
        }
    }

    /// Whether Triton gets as far as launching it.
    pub(crate) fn launches(&self) -> bool {
        let aborts = self.build.loops.iter().any(|each| each.aborts);
        let fails = self.build.dots.iter().any(|dot| dot.instruction == "error");
        self.build.fits && !aborts && !fails
    }
}

fn unit_of(mnemonic: &str) -> Option<Unit> {
    match mnemonic.split('.').next()? {
        "fma" | "error" => None,
        "wgmma" => Some(Unit::WarpGroup),
        "tcgen05" => Some(Unit::TensorMemory),
        _ => Some(Unit::Warp),
    }
}

fn written_unit(function: &Function, op: &Op, target: Target) -> Option<Unit> {
    if op.as_tensor_mma().is_some() {
        return Some(Unit::TensorMemory);
    }
    if matches!(op.kind, OpKind::Dot(dot) if dot.form != DotForm::Plain) {
        return Some(Unit::WarpGroup);
    }
    // For multiply-adds a thread holds whole rows of A. A matrix instruction spreads each row over its lanes.
    let a = function.ty(op.as_dot()?.a);
    let along_k = a.shape.last()? - 1;
    let is_spread = a.layout()?.lanes.iter().any(|lane| lane & along_k != 0);
    let is_rdna3_matrix = target.vendor() == Vendor::Amd && target.is_rdna() && a.elem.scalar().bits() <= 16;
    (is_spread || is_rdna3_matrix).then_some(Unit::Warp)
}

fn written_method(function: &Function, analysis: &Analysis, op: &Op, target: Target) -> Option<Method> {
    // One slot is being read while the others are filled.
    let trips_ahead = |tile: Value| (slots_of(function, tile) - 1).max(1);
    if let Some(copy) = op.as_tma_copy() {
        return Some(Method {
            route: Route::Tma,
            bytes: 0,
            trips_ahead: copy.barrier.map_or(0, |_| trips_ahead(copy.tile)),
        });
    }
    let memory = op.as_memory()?;
    let access = Access::of(function, analysis, op, target)?;
    let held = function
        .ty(memory.pointers)
        .layout()
        .map_or(0, |layout| layout.register_mask());
    Some(Method {
        route: memory.tile.map_or(Route::Registers, |_| Route::AsyncCopy),
        bytes: access.element_bytes << access.vector(held).len(),
        trips_ahead: memory.tile.map_or(0, trips_ahead),
    })
}

/// Of the buffer that `tile` is a view of.
fn slots_of(function: &Function, mut tile: Value) -> u32 {
    while let Def::Result(op, _) = function.values[tile].def
        && function[op].kind.is_view()
    {
        tile = function[op].source();
    }
    function.ty(tile).slots()
}
