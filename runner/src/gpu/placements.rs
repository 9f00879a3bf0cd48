//! Copies of a kernel's inputs, so that its time is not an accident of where they lie.
//!
//! Which lines of a cache two buffers contend for depends on their physical addresses. On an H100, that moves the time
//! of one matmul by 4%.

use tilescope_protocol::JobError;

use super::{Gpu, buffers::DeviceBuffers};

/// How many places each input is given, its first included.
const PLACES: usize = 4;
/// A buffer is counted as no smaller than this, which bounds the number of copies.
const PAGE_BYTES: usize = 2 << 20;

/// The places of a launch's buffers for samples to take in turn. `inputs` has the number and size of each buffer that
/// the kernel leaves as it is. Any two neighbours among them meet in every pair of their places.
pub(super) fn vary(
    gpu: &mut dyn Gpu,
    buffers: &DeviceBuffers,
    inputs: Vec<(usize, usize)>,
) -> Result<Vec<DeviceBuffers>, JobError> {
    let mut placements = vec![buffers.clone(); PLACES * PLACES];
    // Inputs that are much larger than the cache only stream through it, and their copies would cost memory.
    let mut room = 2 * gpu.cache_bytes();
    let mut moved = 0;
    for (number, bytes) in inputs {
        let Some(left) = room.checked_sub(bytes.max(PAGE_BYTES)) else {
            continue;
        };
        let mut places = vec![buffers.addresses[number]];
        for _ in 1..PLACES {
            places.push(buffers.duplicate(gpu, number, bytes)?);
        }
        for (turn, placement) in placements.iter_mut().enumerate() {
            placement.addresses[number] = places[(turn + moved * (turn / PLACES)) % PLACES];
        }
        (room, moved) = (left, moved + 1);
    }
    Ok(placements)
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::gpu::recorder::Recorder;

    #[test]
    fn inputs_that_fit_meet_in_every_pair_of_places_and_the_rest_stay() {
        let mut gpu = Recorder::new(std::iter::empty());
        let buffers = DeviceBuffers {
            addresses: [1, 2, 3, 4, 5].map(|at| at << 40).into(),
            scratch: 0,
        };
        let inputs = vec![(0, 40 << 20), (1, 1 << 30), (3, 40 << 20), (4, 40 << 20)];
        let placements = vary(&mut gpu, &buffers, inputs).unwrap();
        let count = |numbers: &[usize]| {
            let places = |one: &DeviceBuffers| numbers.iter().map(|&at| one.addresses[at]).collect::<Vec<_>>();
            placements.iter().map(places).collect::<HashSet<_>>().len()
        };
        assert_eq!(
            [count(&[0]), count(&[3]), count(&[0, 3]), count(&[1, 2, 4])],
            [4, 4, 16, 1]
        );
        assert_eq!(gpu.calls, "copy ".repeat(6));
    }
}
