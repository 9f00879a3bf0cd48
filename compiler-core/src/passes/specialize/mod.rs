//! Warp specialisation: one more warp, the producer, makes a loop nest's TMA loads, and the program's own consume them.
//!
//! The producer runs a copy of the nest that has only the loads and their coordinates. Each load goes through a ring of
//! tiles with two rings of mbarriers: `full` says that a tile has arrived, and `empty` that the consumers have done with
//! it. So the producer runs as far ahead as the rings allow, into the nest's next tile too, and the consumers meet at no
//! barrier.

mod decide;
mod remarks;
mod rewrite;

use super::{Context, simplify, tma::copies::is_load};
use crate::{
    ir::{BlockId, Function, OpId, OpKind},
    target::Unit,
};

/// One warpgroup's rows of a wgmma.
const WARPGROUP_ROWS: u32 = 64;
const WARPGROUP: u32 = 4;

/// Why a loop is specialised.
#[derive(Clone, Copy, PartialEq)]
enum Request {
    /// It has `tt.warp_specialize`.
    Asked,
    /// It holds a loop of loads for a dot, whose pipeline would otherwise drain at the end of each tile.
    Persistent,
}

fn request(function: &Function, id: OpId) -> Option<Request> {
    let OpKind::For(settings) = function[id].kind else {
        return None;
    };
    let inner = || {
        function
            .walk(function[id].regions[0])
            .into_iter()
            .map(|op| &function[op])
    };
    let loads_for_dot = |body: BlockId| {
        let ops = || function[body].ops.iter().map(|&op| &function[op]);
        ops().any(is_load) && ops().any(|op| op.as_dot().is_some())
    };
    if settings.warp_specialize {
        Some(Request::Asked)
    } else {
        inner()
            .filter_map(|op| op.as_for())
            .any(|inner| loads_for_dot(inner.body))
            .then_some(Request::Persistent)
    }
}

/// With `warp_specialize`, four warps stand for one of two warpgroups that share the rows of each dot, as in Triton.
pub(crate) fn choose_warps(function: &Function, cx: &mut Context) {
    let has_wgmma = cx
        .settings
        .target
        .matrix_instructions()
        .any(|instruction| instruction.unit == Unit::Wgmma);
    let has_layouts = function.values.values().any(|value| value.ty.layout().is_some());
    if !has_wgmma || has_layouts || cx.settings.num_warps != WARPGROUP {
        return;
    }
    let ops = function.walk(function.entry());
    let asks = |&id: &OpId| {
        request(function, id) == Some(Request::Asked)
            && function
                .walk(function[id].regions[0])
                .into_iter()
                .any(|op| is_load(&function[op]))
    };
    let mut results = ops
        .iter()
        .filter_map(|&op| function[op].as_dot())
        .map(|dot| function.ty(dot.result))
        .peekable();
    let has_dots = results.peek().is_some();
    if has_dots && results.all(|ty| ty.shape.len() == 2 && ty.shape[0] >= 2 * WARPGROUP_ROWS) && ops.iter().any(asks) {
        cx.settings.num_warps = 2 * WARPGROUP;
    }
}

pub(crate) fn run(function: &mut Function, cx: &mut Context) {
    if !cx.settings.is_staged && visit(function, cx, function.entry()) {
        simplify::run(function);
    }
}

/// Specialises the outermost loops that can be. Returns whether there were any.
fn visit(function: &mut Function, cx: &mut Context, block: BlockId) -> bool {
    let mut changed = false;
    for id in function[block].ops.clone() {
        if let Some(request) = request(function, id) {
            let decision = decide::decide(function, cx, id);
            cx.reports
                .diagnostics
                .push(remarks::explain(function, cx, id, request, &decision));
            if let Ok(plan) = decision {
                rewrite::apply(function, cx, block, &plan);
                changed = true;
                continue;
            }
        }
        for region in function[id].regions.clone() {
            changed |= visit(function, cx, region);
        }
    }
    changed
}
