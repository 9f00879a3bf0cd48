//! Reads Triton's decisions off a finished draft.

use super::{
    Config,
    coalesce::Accesses,
    draft::Draft,
    encoding::Kind,
    infer::{is_descriptor_load, is_descriptor_store, is_load},
    pipeliner::Pipelines,
    tiles::LOCAL_LOAD,
};
use crate::{
    TritonAccess, TritonDot, TritonLoop,
    ir::{OpId, OpKind, Value},
};

pub(super) struct Decisions {
    pub dots: Vec<(OpId, TritonDot)>,
    pub accesses: Vec<(OpId, TritonAccess)>,
    pub loops: Vec<TritonLoop>,
}

pub(super) fn decisions(draft: &Draft, config: &Config, accesses: &Accesses, pipelines: &Pipelines) -> Decisions {
    let ops = draft.ops();
    let describe_loop = |&op: &OpId| {
        draft[op].as_for().map(|_| TritonLoop {
            span: draft[op].span,
            stages: pipelines.stages.get(&op).copied().unwrap_or(1),
            is_specialised: pipelines.specialised.contains(&op),
            aborts: pipelines.aborted.contains(&op),
        })
    };
    Decisions {
        dots: ops
            .iter()
            .filter_map(|&op| Some((op, describe_dot(draft, op, config)?)))
            .collect(),
        accesses: ops
            .iter()
            .filter_map(|&op| Some((op, describe_access(draft, op, accesses, pipelines)?)))
            .collect(),
        loops: ops.iter().filter_map(describe_loop).collect(),
    }
}

fn describe_dot(draft: &Draft, op: OpId, config: &Config) -> Option<TritonDot> {
    let dot = draft[op].as_dot()?;
    let warps = match draft.encodings.kind(draft.tensor_encoding(dot.result)) {
        Kind::Blocked(blocked) => blocked.warps.last_chunk(),
        Kind::Matrix(matrix) => matrix.warps.last_chunk(),
        _ => None,
    };
    let is_shared = |factor: Value| {
        let on_the_way = draft.upstream(factor, |op| draft[op].as_dot().is_none() && !is_load(&draft[op]));
        draft.ty(factor).shared_layout().is_some()
            || (draft.ty(factor).is_tensor() && on_the_way.iter().any(|&op| draft[op].kind == LOCAL_LOAD))
    };
    Some(TritonDot {
        span: draft[op].span,
        instruction: config.select(draft.function(), &draft[op])?.mnemonic,
        warps: warps.copied(),
        in_shared_memory: dot.factors().map(is_shared),
    })
}

fn describe_access(draft: &Draft, id: OpId, accesses: &Accesses, pipelines: &Pipelines) -> Option<TritonAccess> {
    let op = &draft[id];
    let is_tma = is_descriptor_load(op) || is_descriptor_store(op);
    let copied = pipelines.direct.get(&draft.origin(id)).copied().or(is_tma.then_some(0));
    let bytes = copied.or_else(|| op.as_memory().map(|_| accesses.bytes(draft, id)))?;
    (is_tma || op.as_memory().is_some()).then(|| TritonAccess {
        span: op.span,
        write: !is_load(op),
        is_atomic: matches!(op.kind, OpKind::AtomicRmw(..) | OpKind::AtomicCas(_)),
        bytes,
        is_direct: copied.is_some(),
        trips_ahead: pipelines.trips_ahead.get(&draft.origin(id)).copied().unwrap_or(0),
    })
}
