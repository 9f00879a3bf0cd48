//! Moves index arithmetic from each element to the one scalar that all of them share.

mod bounds;
mod offsets;

use super::{Context, simplify};
use crate::{Vendor, ir::Function};

pub(crate) fn run(function: &mut Function, cx: &Context) {
    if cx.settings.as_written {
        return;
    }
    let mut changed = bounds::narrow(function);
    // AMD's buffer instructions want their offsets in 32 bits.
    if cx.settings.target.vendor() == Vendor::Nvidia {
        changed |= offsets::split(function);
    }
    if changed {
        simplify::run(function);
    }
}
