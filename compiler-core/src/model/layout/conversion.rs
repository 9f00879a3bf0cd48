//! How elements get from one layout to another.

use super::Layout;

/// Past this many shuffles for each thread, a trip through shared memory is quicker.
const MOST_SHUFFLES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Conversion {
    /// Each thread has its elements already, and at most picks among its registers.
    InThread,
    /// Each warp has them. A thread makes so many shuffles.
    Shuffles(usize),
    Shared,
}

impl Conversion {
    pub(crate) fn between(from: &Layout, to: &Layout) -> Self {
        let stays = |from: &[u32], to: &[u32]| from.iter().zip(to).all(|(from, to)| *from == 0 || from == to);
        // A bit that goes from registers to threads makes each thread fetch both candidates, and pick.
        let choices = 1 << (from.register_mask() & !to.register_mask()).count_ones();
        match to.register_count() * choices {
            _ if !stays(&from.warps, &to.warps) => Self::Shared,
            _ if stays(&from.lanes, &to.lanes) => Self::InThread,
            shuffles @ ..=MOST_SHUFFLES => Self::Shuffles(shuffles),
            _ => Self::Shared,
        }
    }
}
