//! The largest grid that each vendor's GPUs can launch.

use tilescope_core::Vendor;
use tilescope_protocol::{ErrorKind, JobError};

/// Both vendors give a program 16 bits for each of y and z.
const MOST_IN_Y_AND_Z: u32 = u16::MAX as u32;

/// Refuses a `grid` of programs of `threads` threads that `vendor`'s driver would refuse.
pub(crate) fn check_grid(grid: [u32; 3], vendor: Vendor, threads: u32) -> Result<(), JobError> {
    let (driver, most_in_x) = match vendor {
        Vendor::Nvidia => ("CUDA".to_owned(), i32::MAX as u32),
        // The hardware counts a grid in threads, in 32 bits.
        Vendor::Amd => (format!("with {threads} threads HIP"), u32::MAX / threads.max(1)),
    };
    let most = [most_in_x, MOST_IN_Y_AND_Z, MOST_IN_Y_AND_Z];
    if grid.iter().zip(most).all(|(&size, most)| size <= most) {
        return Ok(());
    }
    Err(JobError::new(
        ErrorKind::Launch,
        format!("the grid is {grid:?}, and {driver} allows at most {most:?}"),
    ))
}
