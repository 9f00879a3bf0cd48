//! Puts what the rules found into the words and the types of the API.

use super::{
    Allocation, Release,
    allocation::{Buffer, MOST_COLUMNS},
};
use crate::{
    SharedBuffer, Target, TritonBuild,
    ir::{Function, OpKind, TmaOp, Type, Value},
    prose,
};

/// The memory of `function`, which is TritonGPU IR.
pub(crate) fn summarise(function: &Function, allocation: &Allocation, target: Target, release: Release) -> TritonBuild {
    let last_step = allocation.buffers.iter().filter(|buffer| buffer.op.is_some());
    let last_step = last_step.map(|buffer| buffer.lifetime.end).max().unwrap_or(1);
    let report = |buffer: &Buffer| {
        let op = buffer.op.map(|op| &function[op]);
        let allocated = op.filter(|op| op.kind.is_allocation());
        SharedBuffer {
            span: op.map_or(function.span, |op| op.span),
            purpose: purpose(function, buffer),
            offset: buffer.offset,
            bytes: buffer.bytes,
            slots: allocated.map_or(1, |op| function.ty(op.results[0]).slots()),
            lifetime: [buffer.lifetime.start, buffer.lifetime.end.min(last_step) - 1],
        }
    };
    TritonBuild {
        version: release.name().into(),
        shared_bytes: allocation.shared_bytes,
        fits: fits(target, allocation.shared_bytes, allocation.tensor_memory_columns),
        tensor_memory_columns: allocation.tensor_memory_columns,
        shared_buffers: allocation.buffers.iter().map(report).collect(),
        ..TritonBuild::default()
    }
}

pub(crate) fn fits(target: Target, shared_bytes: u32, tensor_memory_columns: u32) -> bool {
    shared_bytes <= target.shared_limit() && tensor_memory_columns <= MOST_COLUMNS
}

fn purpose(function: &Function, buffer: &Buffer) -> String {
    let Some(op) = buffer.op.map(|op| &function[op]) else {
        return "the state of each partition's warps".into();
    };
    let describe = |value: Value| {
        let ty = function.ty(value);
        format!("{}x{}", prose::shape(&ty.shape), ty.elem.storage())
    };
    match op.kind {
        OpKind::ConvertLayout => format!("a change of the layout of a {} tile", describe(op.input())),
        OpKind::Reduce { .. } => "a reduction across warps".into(),
        OpKind::Scan { .. } => "a scan across warps".into(),
        OpKind::Gather { .. } => "the source of a gather".into(),
        OpKind::Histogram => "a histogram's bins".into(),
        OpKind::AtomicRmw(..) | OpKind::AtomicCas(_) => "the result of an atomic".into(),
        OpKind::Tma(TmaOp::CreateMap(_)) => "a tensor map that is being written".into(),
        OpKind::WarpSpecialize(_) => "the values that the partitions capture".into(),
        _ if is_mbarrier(function.ty(op.results[0])) => "mbarriers".into(),
        _ => format!("a {} tile", describe(op.results[0])),
    }
}

fn is_mbarrier(ty: &Type) -> bool {
    ty.count() == 1 && ty.elem.scalar().bytes() == 8
}
