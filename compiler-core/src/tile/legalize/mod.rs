//! Rewrites the whole language into the part of it that the rest of the compiler knows.

mod compound;
mod descriptors;
mod dots;
mod fold;
mod inline;
mod narrow;
mod ordered;
mod parameters;
mod regions;
mod selects;
mod simple;
mod slices;
mod structure;
#[cfg(test)]
mod tests;

use cranelift_entity::{EntityRef, SecondaryMap};

pub(crate) use descriptors::expand_descriptors;
pub(crate) use dots::{decompose_scaled_dot, split_precision};
pub(crate) use fold::fold;
pub(crate) use inline::inline;
pub(crate) use parameters::bind_parameters;

use crate::{Diagnostic, ir::*};

pub(crate) type Rewritten<T> = Result<T, Box<Diagnostic>>;

/// Removes, from an inlined kernel whose parameters are bound, every op and type that lowering does not know.
pub(crate) fn expand(function: &mut Function, as_written: bool) -> Result<(), Diagnostic> {
    if as_written {
        selects::sink_into_branches(function, function.entry());
    }
    expand_descriptors(function);
    rewrite(function, regions::flatten)
        .and_then(|()| expand_ordered(function))
        .and_then(|()| rewrite(function, |builder, op| Ok(simple::expand(builder, op))))
        .map_err(|error| *error)
}

/// Rewrites every `OpKind::Compound`.
pub(crate) fn expand_compound(function: &mut Function) {
    rewrite(function, |builder, op| Ok(compound::expand(builder, op))).expect("the rule has no errors");
}

/// Turns atomic loads, stores and polls into read-modify-write ops.
pub(crate) fn expand_ordered(function: &mut Function) -> Rewritten<()> {
    rewrite(function, ordered::expand)
}

/// Offers every op to `rule`, which may append other ops in its place and give its new results.
fn rewrite(
    function: &mut Function,
    rule: impl Fn(&mut Builder, &Op) -> Rewritten<Option<Vec<Value>>>,
) -> Rewritten<()> {
    let mut replacements = Replacements::default();
    let mut pending = function.body.clone();
    while let Some(block) = pending.pop() {
        for id in std::mem::take(&mut function.blocks[block].ops) {
            let op = function[id].clone();
            let first_new = function.values.len();
            match rule(&mut Builder::new(function, block, op.span), &op)? {
                Some(results) => op
                    .results
                    .iter()
                    .zip(results)
                    .for_each(|(&old, new)| replacements.add(function, old, new, first_new)),
                None => {
                    function.blocks[block].ops.push(id);
                    pending.extend(op.regions);
                }
            }
        }
    }
    replacements.apply(function);
    Ok(())
}

#[derive(Default)]
struct Replacements(SecondaryMap<Value, Option<Value>>);

impl Replacements {
    /// A value numbered `first_new` or later was made to stand for `old`, and takes over its name and hints.
    fn add(&mut self, function: &mut Function, old: Value, new: Value, first_new: usize) {
        self.0[old] = Some(new);
        if new.index() >= first_new {
            let ValueData { name, hints, .. } = function.values[old].clone();
            function.values[new].name = name;
            function.values[new].hints = hints.or(function.values[new].hints.take());
        }
    }

    fn resolve(&self, value: Value) -> Value {
        std::iter::successors(Some(value), |&value| self.0[value])
            .last()
            .unwrap_or(value)
    }

    fn apply(&self, function: &mut Function) {
        function
            .ops
            .values_mut()
            .flat_map(|op| &mut op.operands)
            .for_each(|operand| *operand = self.resolve(*operand));
    }
}
