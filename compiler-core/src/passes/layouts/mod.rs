//! Gives every tensor a layout.
//!
//! Large loads and dots are anchors: their layouts flow forward, and a tensor that gets one that way has a fixed layout.
//! The rest, mostly index arithmetic and small loads, is computed afresh in each layout that its users want.
//! So a conversion is left only where two anchors meet.

mod access_remarks;
mod apply;
mod coalesce;
mod demand;
mod propagate;

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::{Context, for_each_group};
use crate::{
    LayoutReport, ValueReport,
    analysis::{Analysis, write_only},
    ir::{Access, BlockId, Function, Value},
};

pub(crate) fn run(function: &mut Function, cx: &mut Context) {
    let ops = function.walk(function.entry());
    let analysis = Analysis::of(function);
    for &op in &ops {
        function.ops[op].access = Access::of(function, &analysis, &function[op], cx.settings.target).map(Rc::new);
    }
    cx.reports.write_only = write_only(function, &analysis, &ops);
    for_each_group(function, cx, |function, cx, block| {
        assign(function, cx, &analysis, block)
    });
    tiny_sort::stable::sort_by_key(&mut cx.reports.values, |report| report.span);
}

/// Lays out the tensors of the warps that run `block`.
fn assign(function: &mut Function, cx: &mut Context, analysis: &Analysis, block: BlockId) {
    let ops = function.walk_group(block);
    let parents = super::rewrite::parents(function, &ops);
    let coalescer = coalesce::Coalescer::new(function, cx, &ops);
    let fixed_layouts = propagate::FixedLayouts::find(function, cx, &ops, &parents, &coalescer);
    let demands = demand::Demands::gather(function, cx, &ops, &parents, &fixed_layouts, &coalescer);
    access_remarks::report(function, cx, &ops, &fixed_layouts, &demands);
    if cx.settings.inspect {
        cx.reports
            .values
            .extend(describe_values(function, analysis, &demands, block));
    }
    apply::run(function, cx, block, &fixed_layouts, &demands, &coalescer);
}

fn describe_values(
    function: &Function,
    analysis: &Analysis,
    demands: &demand::Demands,
    block: BlockId,
) -> Vec<ValueReport> {
    let defined_in = |region: BlockId| {
        let ops = function.walk(region).into_iter().map(|op| &function[op]);
        ops.flat_map(|op| {
            op.regions
                .iter()
                .flat_map(|&inner| &function[inner].args)
                .chain(&op.results)
        })
    };
    let partitions = function
        .walk(function.entry())
        .into_iter()
        .flat_map(|op| function[op].partitions());
    let owners: FxHashMap<Value, BlockId> = partitions
        .flat_map(|(_, region)| defined_in(region).map(move |&value| (value, region)))
        .collect();
    (function.values.iter())
        .filter(|(value, _)| owners.get(value).copied().unwrap_or(function.entry()) == block)
        .filter_map(|(value, data)| {
            let ((name, span), axes) = (data.name.as_ref()?, analysis.per_axis(function, value)?);
            let [contiguity, divisibility, constancy] =
                [0, 1, 2].map(|fact| axes.iter().map(|axis| axis[fact]).collect());
            let layouts = demands.all_layouts(value).map(LayoutReport::of);
            let name = name.to_string();
            let ty = data.ty.to_string();
            let shape = data.ty.shape.to_vec();
            Some(ValueReport {
                name,
                span: *span,
                ty,
                shape,
                contiguity,
                divisibility,
                constancy,
                layouts: layouts.collect(),
            })
        })
        .collect()
}
