//! Moves index arithmetic from each element to the one scalar that all of them share.

mod bounds;
mod offsets;

use super::{Context, simplify};
use crate::ir::Function;

pub(crate) fn run(function: &mut Function, cx: &Context) {
    if cx.settings.as_written {
        return;
    }
    let has_narrowed = bounds::narrow(function, cx.settings.target.vendor());
    let has_split = offsets::split(function);
    if has_narrowed || has_split {
        simplify::run(function);
    }
}
