//! A seeded generator of well-typed kernels whose results are exact.
//!
//! The compiler may fuse a multiply with an add, and sum in any order. So every float in a generated kernel is a whole
//! number with a known bound, and an operand is first made smaller wherever its result could be rounded. The
//! interpreter and the emulator must then agree on every element.

mod builder;
mod control;
mod descriptor_loops;
mod descriptors;
mod dot_loops;
mod dots;
mod elementwise;
mod flushes;
mod memory;
mod revisits;
mod shapes;
mod shrink;

pub use shrink::shrink;

use crate::Case;
use builder::Builder;

const MAX_STEPS: usize = 9;

/// The kernel of this seed, named `random-SEED`.
pub fn random_case(seed: u64) -> Case {
    generate(seed, MAX_STEPS)
}

/// The kernel of this seed, cut short after at most `steps` steps.
fn generate(seed: u64, steps: usize) -> Case {
    let mut builder = Builder::new(seed);
    let matrix_instr_size = builder.weighted(&[(4, 0), (1, 16), (1, 32)]);
    for _ in 0..builder.random.usize(2..=MAX_STEPS).min(steps) {
        builder.step();
    }
    builder.store_unused(0);
    Case {
        matrix_instr_size,
        ..builder.finish(format!("random-{seed}"))
    }
}

impl Builder {
    /// Adds one construct, and offers its results to later steps.
    fn step(&mut self) {
        let nested = u32::from(self.depth < 2);
        let step = self.weighted::<fn(&mut Self)>(&[
            (4, Self::load_step),
            (2, Self::index_step),
            (8, Self::arithmetic_step),
            (3, Self::select_step),
            (3, Self::cast_step),
            (5, Self::reduce_step),
            (3, Self::scan_step),
            (4, Self::transpose_step),
            (3, Self::reshape_step),
            (3, Self::broadcast_step),
            (2, Self::join_or_split_step),
            (1, Self::gather_step),
            (1, Self::histogram_step),
            (1, Self::store_step),
            (1, Self::exchange_step),
            (1, Self::concatenate_step),
            (1, Self::scaled_dot_step),
            (2, Self::atomic_step),
            (3, Self::revisit_step),
            (5, Self::dot_step),
            (1, Self::multiply_and_sum_step),
            (4 * u32::from(self.depth == 0) + nested, Self::dot_loop_step),
            (2, Self::descriptor_load_step),
            (1, Self::descriptor_store_step),
            (1, Self::descriptor_reduce_step),
            (nested, Self::descriptor_stream_step),
            (u32::from(self.depth == 0) + nested, Self::descriptor_dot_step),
            (2 * u32::from(self.depth == 0), Self::persistent_dot_step),
            (3 * nested, Self::for_step),
            (nested, Self::while_step),
            (2 * nested, Self::if_step),
        ]);
        step(self);
    }
}
