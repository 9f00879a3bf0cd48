//! How many programs fit on a core.

use crate::{Resources, layout::TENSOR_COLUMNS, thread::Program};

pub(super) fn fill_in(resources: &mut Resources, program: &Program) {
    let gpu = program.target.gpu();
    let file = &gpu.registers;
    let warps_by_registers = file.depth / resources.registers.max(1).next_multiple_of(file.granule) * file.schedulers;
    let limits = [
        ("warps", gpu.warps_per_core / program.num_warps),
        ("programs", gpu.programs_per_core),
        ("registers", warps_by_registers / program.num_warps),
        (
            "shared memory",
            program.target.programs_with_shared(program.shared_bytes),
        ),
        ("tensor memory", TENSOR_COLUMNS / program.tensor_columns().max(1)),
    ];
    let (limiter, programs) = limits
        .into_iter()
        .min_by_key(|&(_, programs)| programs)
        .expect("there are limits");
    resources.programs_per_core = programs.max(1);
    resources.occupancy = (resources.programs_per_core * program.num_warps) as f32 / gpu.warps_per_core as f32;
    resources.limiter = limiter.into();
}
