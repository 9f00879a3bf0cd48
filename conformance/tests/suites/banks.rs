//! The bank conflicts that the compiler reports are those that the emulator counts in the code.

use tilescope_conformance::bench;
use tilescope_core::{Options, Target, compile};
use tilescope_protocol::{Job, Kernel};
use tilescope_simulate::{Simulator, assembly, run};

#[test]
fn the_worst_conflict_that_is_reported_is_the_worst_that_occurs() {
    let names = ["transpose-f32", "matmul-f32", "matmul-i8-nt", "attention-d64"];
    for case in bench().into_iter().filter(|case| names.contains(&&*case.name)) {
        for target in [
            Target::Sm80,
            Target::Gfx942,
            Target::Gfx950,
            Target::Gfx1100,
            Target::Gfx1201,
        ] {
            let mut options = Options::default();
            (options.target, options.num_warps, options.inspect) = (Some(target), case.launch.num_warps, true);
            let kernel = compile(&case.source, &options).kernel.unwrap();
            let reported = kernel
                .shared_accesses
                .iter()
                .map(|access| u64::from(access.conflict_ways))
                .max();

            let mut job = Job::new(Kernel::Assembly(assembly(&kernel)), case.launch.clone());
            job.launch.grid = [1; 3];
            let shared = run(&job, Simulator::Emulator)
                .unwrap()
                .traffic
                .into_iter()
                .filter(|line| line.shared_passes > 0);
            let counted = shared
                .map(|line| 1 + line.bank_conflicts.div_ceil(line.shared_passes))
                .max();
            assert_eq!(reported, counted, "{} on {target}", case.name);
        }
    }
}
