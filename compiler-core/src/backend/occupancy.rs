//! How many registers a thread may have, and how many programs then fit on a core.

use crate::{Resources, Target, Vendor, thread::Program};

/// A core is four schedulers on NVIDIA and CDNA, and two on RDNA, each with its own register file.
struct RegisterFile {
    schedulers: u32,
    /// Registers for each lane of one scheduler.
    depth: u32,
    granule: u32,
    most: u32,
    programs: u32,
}

fn register_file(target: Target) -> RegisterFile {
    let warps = target.gpu().warps_per_core;
    match (target.vendor(), target.warp_size()) {
        (Vendor::Nvidia, _) => {
            let programs = if matches!(target, Target::Sm75 | Target::Sm86) { 16 } else { warps / 2 };
            RegisterFile { schedulers: 4, depth: 512, granule: 8, most: 255, programs }
        }
        (Vendor::Amd, 64) => RegisterFile { schedulers: 4, depth: 512, granule: 8, most: 512, programs: warps },
        (Vendor::Amd, _) => RegisterFile { schedulers: 2, depth: 1536, granule: 24, most: 256, programs: warps },
    }
}

/// The most 32-bit registers that a thread can have when a program has `num_warps` warps.
pub(crate) fn register_limit(target: Target, num_warps: u32) -> u32 {
    let file = register_file(target);
    (file.depth / num_warps.div_ceil(file.schedulers)).min(file.most)
}

pub(super) fn fill_in(resources: &mut Resources, program: &Program) {
    let (gpu, file) = (program.target.gpu(), register_file(program.target));
    let warps_by_registers = file.depth / resources.registers.max(1).next_multiple_of(file.granule) * file.schedulers;
    // From Ampere on, the driver keeps 1 KB of shared memory for each program.
    let reserved = if program.target.is_nvidia_since(Target::Sm80) { 1024 } else { 0 };
    let limits = [
        ("warps", gpu.warps_per_core / program.num_warps),
        ("programs", file.programs),
        ("registers", warps_by_registers / program.num_warps),
        ("shared memory", gpu.shared_per_core / (program.shared_bytes + reserved).max(1)),
    ];
    let (limiter, programs) = limits.into_iter().min_by_key(|&(_, programs)| programs).expect("there are limits");
    resources.programs_per_core = programs.max(1);
    resources.occupancy = (resources.programs_per_core * program.num_warps) as f32 / gpu.warps_per_core as f32;
    resources.limiter = limiter.into();
}
