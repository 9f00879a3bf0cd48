//! What a wave's instructions read and change, other than memory that it shares.

use std::collections::VecDeque;

use super::arch::Arch;
use super::registers::File;
use super::waits::{Ticket, Waits};
use crate::machine::Accessor;
use crate::{Fault, FaultKind};

/// One lane's part of a load from global straight into shared memory.
pub(crate) struct DirectCopy {
    pub(crate) ticket: Ticket,
    pub(crate) who: Accessor,
    pub(crate) address: u32,
    pub(crate) size: usize,
}

pub(crate) struct WaveState {
    pub(crate) arch: Arch,
    /// The wave's place in its program.
    pub(crate) index: u32,
    pub(crate) file: File,
    /// Each lane's scratch memory in turn.
    pub(crate) scratch: Vec<u8>,
    pub(crate) waits: Waits,
    pub(crate) last_shared_access: Ticket,
    pub(crate) copies: VecDeque<DirectCopy>,
    /// The line of a barrier that the wave has signalled and not yet waited at.
    pub(crate) signalled: Option<u32>,
}

impl WaveState {
    pub(crate) fn new(arch: Arch, index: u32, vector_registers: usize, scratch_bytes: usize) -> Self {
        Self {
            arch,
            index,
            file: File::new(vector_registers, arch.mask_words()),
            scratch: vec![0; scratch_bytes * arch.lanes()],
            waits: Waits::new(arch),
            last_shared_access: Ticket::default(),
            copies: VecDeque::new(),
            signalled: None,
        }
    }

    pub(crate) fn thread(&self, lane: usize) -> u32 {
        self.index * self.arch.lanes() as u32 + lane as u32
    }

    /// A barrier orders only those shared memory accesses that have finished.
    pub(crate) fn arrive(&self) -> Result<(), Fault> {
        if self.waits.is_outstanding(self.last_shared_access) {
            let what = "this barrier is reached before the shared memory access";
            return Err(self.waits.missing(self.last_shared_access, what));
        }
        self.check_outside_barrier()
    }

    pub(crate) fn check_outside_barrier(&self) -> Result<(), Fault> {
        let Some(line) = self.signalled else { return Ok(()) };
        let message = format!("the wave has not yet waited at the barrier that it signalled at assembly line {line}");
        Err(Fault::new(FaultKind::Barrier, message).related_to(line))
    }
}
