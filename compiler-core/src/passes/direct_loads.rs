//! Which loads are worth making straight into shared memory on AMD. Staging lays their tiles out for it, and the
//! pipeliner then makes them.

use super::Context;
use crate::{
    ir::{Function, Op},
    layout::DirectLoad,
    target::Feature,
};

/// Why a load goes through registers instead.
#[derive(Clone, Copy)]
pub(super) enum Refusal {
    Target,
    /// A second buffer does not fit.
    NoRoom,
    /// Masked elements are not zeros.
    Fill,
    /// No instruction moves the so many bytes that each lane loads at once.
    Width(u32),
    /// Each lane loads four bytes, and there are only two stages.
    NoFurtherAhead,
    /// Lanes hold copies, or the dot would have to read the tile an element at a time.
    Layout,
}

/// The index bits that each lane of `load` would move, in a loop of so many `stages`.
pub(super) fn vector<'a>(function: &Function, cx: &Context, load: &'a Op, stages: u32) -> Result<&'a [u32], Refusal> {
    let target = cx.settings.target;
    let memory = load.memory();
    let layout = function.ty(memory.pointers).layout().ok_or(Refusal::Layout)?;
    let vector = load.access().vector(layout.register_mask());
    let bytes = load.access().element_bytes << vector.len();
    if !target.has(Feature::DirectLoad) {
        Err(Refusal::Target)
    } else if memory.other.is_some_and(|other| function.constant(other) != Some(0)) {
        Err(Refusal::Fill)
    } else if !DirectLoad::has_width(target, bytes) {
        Err(Refusal::Width(bytes))
    } else if !cx.budget.loads_directly {
        Err(Refusal::NoRoom)
    } else if bytes < 16 && stages <= 2 {
        Err(Refusal::NoFurtherAhead)
    } else {
        Ok(vector)
    }
}
