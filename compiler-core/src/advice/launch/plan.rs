//! One choice of sizes, grid, strides and lengths.

use super::{
    Kernel,
    evaluate::Point,
    grid,
    sizes::{self, Fit, Sizes},
    tensors,
};
use crate::python::HostArgument;

/// The least length given to a buffer whose offsets are unknown.
const GUESSED_LENGTH: i64 = 1 << 16;

pub(super) struct Plan {
    pub grid: [u32; 3],
    /// By parameter: the value of each integer.
    pub integers: Vec<Option<i64>>,
    /// By parameter: the length of each buffer whose offsets are known.
    pub lengths: Vec<Option<i64>>,
    pub fits: Vec<(usize, Fit)>,
    /// The strides that leave gaps in their tensors.
    pub padded: Vec<usize>,
    /// The buffers to which a store may write one element twice.
    pub overlapping: Vec<usize>,
    /// The buffers that are given no room for the one element by which their accesses are shifted.
    pub shifted: Vec<usize>,
    pub has_host_grid: bool,
    /// Whether the grid and every integer are the file's own, so that its tensors fit them.
    pub is_hosts: bool,
}

impl Plan {
    /// `blocks` is how many blocks each size reaches into. `host_grid` is the one that the file computes for them.
    pub(super) fn new(kernel: &Kernel, blocks: i64, host_grid: Option<[u32; 3]>) -> Self {
        let all = 0..kernel.parameters.len();
        let given = all.clone().map(|at| match kernel.hosts(at) {
            Some(&HostArgument::Integer(value)) if kernel.is_integer(at) => Some(value),
            _ => None,
        });
        let given: Vec<Option<i64>> = given.collect();
        let is_hosts = host_grid.is_some() && all.clone().all(|at| given[at].is_some() || !kernel.is_integer(at));

        let footprints = kernel.footprints();
        let Sizes { mut integers, fits } = sizes::choose(kernel, &given, blocks);
        let grid = host_grid.unwrap_or_else(|| {
            grid::choose(
                kernel,
                &footprints,
                Point::new(&integers, &kernel.contents),
                &vec![None; given.len()],
            )
        });
        let padded = tensors::choose_strides(kernel, &footprints, grid, &mut integers);

        let point = Point {
            grid,
            ..Point::new(&integers, &kernel.contents)
        };
        let host_length = |at| match kernel.hosts(at) {
            Some(&HostArgument::Tensor { len, .. }) if is_hosts => i64::try_from(len).ok(),
            _ => None,
        };
        let length = |at: usize| host_length(at).or_else(|| tensors::length(&footprints, point, at));
        let shifted = all
            .clone()
            .filter(|&at| !is_hosts && tensors::skips_first_element(&footprints, at))
            .collect();
        let lengths = all
            .map(|at| kernel.parameters[at].pointer.then(|| length(at)).flatten())
            .collect();
        let overlapping = footprints
            .iter()
            .filter(|footprint| !is_hosts && tensors::overlaps(footprint, point));
        let mut overlapping: Vec<usize> = overlapping.map(|footprint| footprint.access.parameter).collect();
        overlapping.dedup();
        Self {
            grid,
            integers,
            lengths,
            fits,
            padded,
            overlapping,
            shifted,
            has_host_grid: host_grid.is_some(),
            is_hosts,
        }
    }

    /// The length of a pointer's buffer, or a guess at it.
    pub(super) fn length(&self, parameter: usize) -> u64 {
        let guess = || self.lengths.iter().flatten().copied().fold(GUESSED_LENGTH, i64::max);
        self.lengths[parameter].unwrap_or_else(guess).unsigned_abs()
    }

    pub(super) fn bytes(&self, kernel: &Kernel) -> u64 {
        let buffers = kernel
            .parameters
            .iter()
            .enumerate()
            .filter(|(_, parameter)| parameter.pointer);
        buffers
            .map(|(at, parameter)| self.length(at) * u64::from(parameter.scalar.bytes()))
            .sum()
    }
}
