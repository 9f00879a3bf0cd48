//! The emulator's readers of PTX and AMDGCN, and the first steps of what they read. The settings are the threads, the
//! bytes of shared memory, and a mask of the arguments that are pointers, below a leading 1 that marks their count.

#![no_main]

use tilescope_emulator::{Argument, FaultKind, Launch};
use tilescope_fuzz::numbers;

tilescope_fuzz::target!(check);

fn check(settings: &str, assembly: &str) -> bool {
    let [threads, shared_bytes, pointers] = numbers(settings);
    let arguments = (0..pointers.max(1).ilog2()).map(|position| match pointers >> position & 1 {
        1 => Argument::Buffer { index: 0, offset: 0 },
        _ => Argument::Bits(64),
    });
    let mut launch = Launch::new([1; 3], threads, shared_bytes, arguments.collect());
    launch.step_budget = 600;
    let Err(fault) = tilescope_emulator::run(assembly, &launch, &mut [vec![0; 1 << 16]]) else {
        return true;
    };
    assert!(!fault.to_string().is_empty());
    !matches!(
        fault.kind,
        FaultKind::Syntax | FaultKind::Unsupported | FaultKind::Launch
    )
}
