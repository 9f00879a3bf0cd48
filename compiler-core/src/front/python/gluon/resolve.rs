//! Settles the layouts that a kernel left to be inferred, and replaces every named layout by the IR's own.

use std::{collections::VecDeque, rc::Rc};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::{
    coalesced::coalesced,
    links::{Link, are_same, links, named, only_sets_layout, set_layout},
};
use crate::{Diagnostic, analysis::Analysis, ir::*, layout::NamedLayout, legalize, python::Evaluated, syntax};

/// For a kernel whose calls are inlined. Only tensors that nothing uses may be left without a layout.
pub(crate) fn resolve(function: &mut Function, warp_size: u32, num_warps: u32) -> Evaluated<()> {
    let ops = function.walk(function.entry());
    let accesses = coalesced_accesses(function, num_warps);
    let network = Network::new(function, &ops);
    network.spread(function, 0..network.links.len());
    if !accesses.is_empty() {
        let analysis = Analysis::of(function);
        for (pointers, warps) in accesses {
            if settled(function, pointers).is_none() {
                let layout = coalesced(function, &analysis, pointers, warp_size, warps);
                set_layout(function, pointers, &NamedLayout::Blocked(layout));
                network.spread(function, network.links_of[pointers].clone());
            }
        }
    }
    network.links.iter().try_for_each(|link| check(function, link))?;
    make_linear(function)?;
    remove_setters(function, &ops);
    require_layouts(function)
}

/// A value's layout, unless that is still to be inferred.
fn settled(function: &Function, value: Value) -> Option<&NamedLayout> {
    named(function.ty(value)).filter(|layout| **layout != NamedLayout::Coalesced)
}

/// The pointers of each access that has a `CoalescedLayout`, with the number of warps that make it.
fn coalesced_accesses(function: &Function, num_warps: u32) -> Vec<(Value, u32)> {
    let own_ops = function.walk_group(function.entry());
    let partitions = own_ops.iter().flat_map(|&op| function[op].partitions());
    let workers = partitions.flat_map(|(partition, region)| {
        let ops = function.walk(region).into_iter();
        ops.map(move |op| (op, partition.warps))
    });
    let all = own_ops.iter().map(|&op| (op, num_warps)).chain(workers);
    all.filter_map(|(op, warps)| Some((function[op].as_memory()?.pointers, warps)))
        .filter(|&(pointers, _)| named(function.ty(pointers)) == Some(&NamedLayout::Coalesced))
        .collect()
}

struct Network {
    links: Vec<Link>,
    /// The places in `links` of those that each value is in.
    links_of: SecondaryMap<Value, Vec<usize>>,
}

impl Network {
    fn new(function: &Function, ops: &[OpId]) -> Self {
        let links: Vec<Link> = ops.iter().flat_map(|&op| links(function, &function[op])).collect();
        let mut links_of: SecondaryMap<Value, Vec<usize>> = SecondaryMap::new();
        for (at, link) in links.iter().enumerate() {
            for &value in link.inputs.iter().chain(&link.outputs) {
                links_of[value].push(at);
            }
        }
        Self { links, links_of }
    }

    /// Carries layouts along these links, and then along those of each value that gains one.
    fn spread(&self, function: &mut Function, first: impl IntoIterator<Item = usize>) {
        let mut pending = VecDeque::new();
        let enqueue = |pending: &mut VecDeque<usize>, at: usize| {
            if self.links[at].step.may_lose_name() {
                pending.push_back(at);
            } else {
                pending.push_front(at);
            }
        };
        first.into_iter().for_each(|at| enqueue(&mut pending, at));
        while let Some(at) = pending.pop_front() {
            for value in follow(function, &self.links[at]) {
                self.links_of[value].iter().for_each(|&at| enqueue(&mut pending, at));
            }
        }
    }
}

/// Gives layouts to those of a link's values that have none, and returns those values.
fn follow(function: &mut Function, link: &Link) -> Vec<Value> {
    let layout_of = |values: &[Value]| values.iter().find_map(|&value| settled(function, value)).cloned();
    let mut of_inputs = layout_of(&link.inputs);
    let mut of_outputs = layout_of(&link.outputs);
    match (&of_inputs, &of_outputs) {
        (Some(layout), None) => of_outputs = link.forward(function, layout).and_then(Result::ok),
        (None, Some(layout)) => of_inputs = link.backward(function, layout),
        _ => {}
    }
    let mut changed = Vec::new();
    for (values, layout) in [(&link.inputs, of_inputs), (&link.outputs, of_outputs)] {
        let Some(layout) = layout else { continue };
        for &value in values {
            if settled(function, value).is_none() {
                set_layout(function, value, &layout);
                changed.push(value);
            }
        }
    }
    changed
}

/// Layouts that reach a link from two sides must agree.
fn check(function: &Function, link: &Link) -> Evaluated<()> {
    let conflict = |first: &NamedLayout, second: &NamedLayout| {
        let message = format!("a tensor here has an automatic layout, and its uses want both `{first}` and `{second}`");
        let error = Diagnostic::error("invalid-layout", link.span, message);
        Err(Box::new(
            error.note("give it one of them, and `gl.convert_layout` it to the other"),
        ))
    };
    if let Some([first, second]) = link.clash(function) {
        return conflict(first, second);
    }
    let Some(given) = settled(function, link.inputs[0]) else {
        return Ok(());
    };
    for &output in &link.outputs {
        let Some(made) = settled(function, output) else {
            continue;
        };
        let is_undone = || {
            let wanted = link.backward(function, made);
            wanted.is_some_and(|wanted| are_same(given, &wanted, link.input_shape(function)))
        };
        match link.forward(function, given) {
            Some(Ok(wanted)) if are_same(made, &wanted, &function.ty(output).shape) => {}
            _ if is_undone() => {}
            Some(Err(why)) => return Err(Box::new(Diagnostic::error("invalid-layout", link.span, why))),
            Some(Ok(wanted)) => return conflict(&wanted, made),
            None => {}
        }
    }
    Ok(())
}

fn make_linear(function: &mut Function) -> Evaluated<()> {
    let mut known: FxHashMap<(NamedLayout, Shape), Rc<Encoding>> = FxHashMap::default();
    for value in function.values.keys() {
        let ty = function.ty(value);
        if named(ty).is_none() {
            continue;
        }
        let Some(name) = settled(function, value) else {
            function.values[value].ty.encoding = None;
            continue;
        };
        let key = (name.clone(), ty.shape.clone());
        if !known.contains_key(&key) {
            let span = function.defining_op(value).map_or(function.span, |op| op.span);
            let layout = syntax::layout_for(name, &ty.shape);
            let layout = layout.map_err(|why| Diagnostic::error("invalid-layout", span, why))?;
            known.insert(key.clone(), Rc::new(Encoding::Registers(layout)));
        }
        function.values[value].ty.encoding = Some(known[&key].clone());
    }
    Ok(())
}

/// Takes out each `set_auto_layout`, whose operand now has the layout itself.
fn remove_setters(function: &mut Function, ops: &[OpId]) {
    let mut source_of: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
    let mut is_removed: SecondaryMap<OpId, bool> = SecondaryMap::new();
    for &id in ops {
        for operand in &mut function.ops[id].operands {
            *operand = source_of[*operand].unwrap_or(*operand);
        }
        if only_sets_layout(function, &function[id]) {
            let source = function[id].input();
            let result = function[id].results[0];
            let ValueData { name, hints, .. } = function.values[result].clone();
            let kept = &mut function.values[source];
            kept.name = kept.name.take().or(name);
            kept.hints = hints.or(kept.hints.take());
            source_of[result] = Some(source);
            is_removed[id] = true;
        }
    }
    for block in function.blocks.values_mut() {
        block.ops.retain(|&op| !is_removed[op]);
    }
}

fn require_layouts(function: &Function) -> Evaluated<()> {
    let first_lacking = |function: &Function| {
        let lacks = |&value: &Value| function.ty(value).is_tensor() && function.ty(value).encoding.is_none();
        let mut ops = function.walk(function.entry()).into_iter();
        ops.find(|&op| function[op].results.iter().any(lacks))
            .map(|op| function[op].span)
    };
    if first_lacking(function).is_none() {
        return Ok(());
    }
    let mut in_use = function.clone();
    legalize::fold(&mut in_use);
    let Some(span) = first_lacking(&in_use) else {
        return Ok(());
    };
    let error = Diagnostic::error("invalid-layout", span, "nothing gives this tensor a layout");
    Err(Box::new(error.note(
        "pass `layout=..` where it is made, or call `gl.set_auto_layout` on a tensor that is computed from it",
    )))
}
