//! What comes of a loop's `warp_specialize`.
//!
//! The rings of a specialised loop are modelled, and the few hundred bytes through which its partitions talk only roughly.

use super::{
    super::{
        draft::Draft,
        infer::{is_descriptor_load, is_load},
    },
    Loop, settings, stages_of,
};
use crate::{
    Target,
    ir::{OpId, OpKind},
    triton::instruction::Family,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Partitions {
    None,
    /// Blackwell's last for as long as the loop that asks for them.
    Around(OpId),
    /// Hopper's do all the kernel's work, so no ring is ever freed.
    WholeKernel,
    /// Hopper's pass has found no wgmma to give a partition, and has turned the pipeliner off all the same.
    Abandoned,
}

pub(super) fn of(draft: &Draft, repeat: &Loop) -> Partitions {
    let config = repeat.config;
    let asks = |&op: &OpId| settings(draft, op).warp_specialize && stages_of(draft, op, config) > 1;
    let mut loads = repeat.ops(draft).into_iter().filter(|&op| is_load(&draft[op]));
    if config.target > Target::Sm90 {
        let outer = draft.ancestors(repeat.op).filter(asks).last();
        let has_tma = loads.any(|load| is_descriptor_load(&draft[load]));
        return outer.filter(|_| has_tma).map_or(Partitions::None, Partitions::Around);
    }
    let ops = draft.ops();
    let has_else = |&op: &OpId| {
        draft[op].kind == OpKind::If && (!draft[op].results.is_empty() || draft.ops_in(draft[op].regions[1]).len() > 1)
    };
    if config.num_warps != 4 || !ops.iter().any(asks) || ops.iter().any(has_else) {
        return Partitions::None;
    }
    let is_wgmma = |op: OpId| matches!(config.family(draft, op), Some(Family::Wgmma { .. }));
    if repeat.ops(draft).into_iter().any(is_wgmma) {
        Partitions::WholeKernel
    } else {
        Partitions::Abandoned
    }
}

/// Hopper's pass gives the loads of wgmma's operands to a partition that can only issue TMA.
pub(super) fn loads_operand_by_pointers(draft: &Draft, repeat: &Loop) -> bool {
    let factors = repeat
        .ops(draft)
        .into_iter()
        .filter_map(|op| draft[op].as_dot())
        .flat_map(|dot| dot.factors());
    let mut sources = factors.flat_map(|factor| draft.upstream(factor, |op| draft.block(op) == repeat.body));
    sources.any(|op| matches!(draft[op].kind, OpKind::Load(_)) && draft.is_anchor(op))
}
