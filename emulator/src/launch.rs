//! What to run a kernel on.

use crate::machine::MAX_BUFFERS;
use crate::{Fault, FaultKind, TensorMap};

const MAX_THREADS: u32 = 1024;
/// More shared memory than any target has. Each instruction set checks its target's own limit.
const MAX_SHARED_BYTES: u32 = 256 * 1024;

/// One argument of the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Argument {
    /// A scalar's bits, of which the kernel takes as many low bytes as it declares.
    Bits(u64),
    /// The address `offset` bytes into the buffer at `index`.
    Buffer { index: usize, offset: u64 },
    /// For a PTX parameter of 128 bytes.
    TensorMap(TensorMap),
}

/// A launch. Build it with [`Launch::new`], then set the other fields as needed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    pub grid: [u32; 3],
    /// Threads in each program, all in x.
    pub threads: u32,
    /// Dynamic shared memory in each program.
    pub shared_bytes: u32,
    pub arguments: Vec<Argument>,
    /// The most instructions to execute over the whole launch, counting one for each warp that executes one.
    pub step_budget: u64,
    /// The programs to run, in this order. With `None`, the whole grid runs, x fastest.
    pub programs: Option<Vec<[u32; 3]>>,
    /// Whether to count bank conflicts and sectors, which takes some time.
    pub count_accesses: bool,
}

impl Launch {
    /// A launch of the whole grid, with statistics and a budget of a billion steps.
    pub fn new(grid: [u32; 3], threads: u32, shared_bytes: u32, arguments: Vec<Argument>) -> Self {
        Self {
            grid,
            threads,
            shared_bytes,
            arguments,
            step_budget: 1_000_000_000,
            programs: None,
            count_accesses: true,
        }
    }

    pub(crate) fn validate(&self, buffers: &[Vec<u8>]) -> Result<(), Fault> {
        let refuse = |message: String| Err(Fault::new(FaultKind::Launch, message));
        if !(1..=MAX_THREADS).contains(&self.threads) {
            return refuse(format!(
                "a program has 1 to {MAX_THREADS} threads, not {}",
                self.threads
            ));
        }
        if self.shared_bytes > MAX_SHARED_BYTES {
            return refuse(format!("no target has {} bytes of shared memory", self.shared_bytes));
        }
        if buffers.len() > MAX_BUFFERS {
            return refuse(format!(
                "a launch has at most {MAX_BUFFERS} buffers, not {}",
                buffers.len()
            ));
        }
        for (position, argument) in self.arguments.iter().enumerate() {
            if let Argument::Buffer { index, .. } | Argument::TensorMap(TensorMap { buffer: index, .. }) = *argument
                && index >= buffers.len()
            {
                return refuse(format!(
                    "argument {position} names buffer {index}, of {}",
                    buffers.len()
                ));
            }
        }
        let outside = |program: &&[u32; 3]| program.iter().zip(self.grid).any(|(&id, size)| id >= size);
        match self.programs.iter().flatten().find(outside) {
            Some(program) => refuse(format!("program {program:?} is outside the grid {:?}", self.grid)),
            None => Ok(()),
        }
    }

    pub(crate) fn program_ids(&self) -> Box<dyn Iterator<Item = [u32; 3]> + '_> {
        let [nx, ny, nz] = self.grid;
        match &self.programs {
            Some(programs) => Box::new(programs.iter().copied()),
            None if self.grid.contains(&0) => Box::new(std::iter::empty()),
            None => Box::new((0..nz).flat_map(move |z| (0..ny).flat_map(move |y| (0..nx).map(move |x| [x, y, z])))),
        }
    }
}
