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

use std::convert::Infallible;

pub(crate) use descriptors::expand_descriptors;
pub(crate) use dots::{decompose_scaled_dot, split_precision};
pub(crate) use fold::fold;
pub(crate) use inline::inline;
pub(crate) use parameters::bind_parameters;

use crate::{
    Diagnostic,
    ir::{Function, rewrite::expand_ops},
};

pub(crate) type Rewritten<T> = Result<T, Box<Diagnostic>>;

/// Removes, from an inlined kernel whose parameters are bound, every op and type that lowering does not know.
pub(crate) fn expand(function: &mut Function, as_written: bool) -> Result<(), Diagnostic> {
    if as_written {
        selects::sink_into_branches(function, function.entry());
    }
    expand_descriptors(function);
    expand_ops(function, regions::flatten)
        .and_then(|()| expand_ordered(function))
        .and_then(|()| expand_ops(function, |builder, op| Ok(simple::expand(builder, op))))
        .map_err(|error| *error)
}

/// Rewrites every `OpKind::Compound`.
pub(crate) fn expand_compound(function: &mut Function) {
    let Ok(()) = expand_ops::<Infallible>(function, |builder, op| Ok(compound::expand(builder, op)));
}

/// Turns atomic loads, stores and polls into read-modify-write ops.
pub(crate) fn expand_ordered(function: &mut Function) -> Rewritten<()> {
    expand_ops(function, ordered::expand)
}
