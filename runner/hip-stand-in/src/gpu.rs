//! The GPU's memory, events and launches. Work is done at once, but its outcome shows only after a synchronisation.

use tilescope_emulator::{Argument, Launch};

use crate::code_object::CodeObject;
use crate::{Handle, Status, require};

/// An address is its allocation's number, from one, above this many bits of offset.
const OFFSET_BITS: u32 = 40;

/// Memory holds one byte throughout until part of it is needed, so that flushing a cache costs nothing.
struct Allocation {
    size: usize,
    filler: u8,
    bytes: Vec<u8>,
}

impl Allocation {
    fn bytes(&mut self) -> &mut Vec<u8> {
        self.bytes.resize(self.size, self.filler);
        &mut self.bytes
    }
}

#[derive(Clone, Copy)]
enum Event {
    Created,
    Queued(u64),
    Happened(u64),
}

pub(crate) struct Gpu {
    pub(crate) modules: Vec<CodeObject>,
    allocations: Vec<Allocation>,
    events: Vec<Event>,
    /// Each instruction of a wave takes one.
    nanoseconds: u64,
    faulted: bool,
}

impl Gpu {
    pub(crate) const fn new() -> Self {
        Self {
            modules: Vec::new(),
            allocations: Vec::new(),
            events: Vec::new(),
            nanoseconds: 0,
            faulted: false,
        }
    }

    pub(crate) fn module(&self, handle: Handle) -> Result<&CodeObject, Status> {
        self.modules.get(handle.wrapping_sub(1)).ok_or(Status::InvalidHandle)
    }

    pub(crate) fn allocate(&mut self, size: usize) -> usize {
        self.allocations.push(Allocation {
            size,
            filler: 0xcd,
            bytes: Vec::new(),
        });
        self.allocations.len() << OFFSET_BITS
    }

    /// The allocation that holds `size` bytes at `address`, and where in it they start.
    fn locate(&self, address: usize, size: usize) -> Result<(usize, usize), Status> {
        let index = (address >> OFFSET_BITS).wrapping_sub(1);
        let offset = address % (1 << OFFSET_BITS);
        let fits = self
            .allocations
            .get(index)
            .is_some_and(|allocation| offset.saturating_add(size) <= allocation.size);
        require(fits, Status::InvalidValue).map(|()| (index, offset))
    }

    pub(crate) fn bytes(&mut self, address: usize, size: usize) -> Result<&mut [u8], Status> {
        let (index, offset) = self.locate(address, size)?;
        Ok(&mut self.allocations[index].bytes()[offset..][..size])
    }

    pub(crate) fn fill(&mut self, address: usize, value: u8, size: usize) -> Result<(), Status> {
        let (index, _) = self.locate(address, size)?;
        if size == self.allocations[index].size {
            self.allocations[index] = Allocation {
                size,
                filler: value,
                bytes: Vec::new(),
            };
            return Ok(());
        }
        self.bytes(address, size).map(|bytes| bytes.fill(value))
    }

    pub(crate) fn launch(
        &mut self,
        function: Handle,
        grid: [u32; 3],
        threads: u32,
        shared_bytes: u32,
        values: Vec<u64>,
    ) -> Result<(), Status> {
        let are_pointers = self
            .module(function)?
            .values(".value_kind")
            .map(|kind| kind == "global_buffer");
        let argument = |(value, is_pointer): (u64, bool)| match self.locate(value as usize, 0) {
            Ok((index, offset)) if is_pointer => Argument::Buffer {
                index,
                offset: offset as u64,
            },
            _ => Argument::Bits(value),
        };
        let mut launch = Launch::new(
            grid,
            threads,
            shared_bytes,
            values.into_iter().zip(are_pointers).map(argument).collect(),
        );
        launch.count_accesses = false;

        let mut buffers = vec![Vec::new(); self.allocations.len()];
        for argument in &launch.arguments {
            if let Argument::Buffer { index, .. } = *argument {
                buffers[index].clone_from(self.allocations[index].bytes());
            }
        }
        match tilescope_emulator::run(&self.module(function)?.assembly, &launch, &mut buffers) {
            Ok(report) => self.nanoseconds += report.steps,
            Err(fault) => {
                eprintln!("the stand-in's emulator stopped: {fault}");
                if std::env::var_os("HIP_STAND_IN_ABORTS").is_some() {
                    eprintln!(
                        ":0:rocdevice.cpp: Callback: Queue 0x7f00 aborting with error : HSA_STATUS_ERROR_EXCEPTION"
                    );
                    std::process::abort();
                }
                self.faulted = true;
            }
        }
        for (allocation, bytes) in self
            .allocations
            .iter_mut()
            .zip(buffers)
            .filter(|(_, bytes)| !bytes.is_empty())
        {
            allocation.bytes = bytes;
        }
        Ok(())
    }

    pub(crate) fn synchronize(&mut self) -> Result<(), Status> {
        for event in &mut self.events {
            if let Event::Queued(time) = *event {
                *event = Event::Happened(time);
            }
        }
        require(!self.faulted, Status::LaunchFailure)
    }

    pub(crate) fn create_event(&mut self) -> Handle {
        self.events.push(Event::Created);
        self.events.len()
    }

    pub(crate) fn record(&mut self, event: Handle) -> Result<(), Status> {
        *self
            .events
            .get_mut(event.wrapping_sub(1))
            .ok_or(Status::InvalidHandle)? = Event::Queued(self.nanoseconds);
        Ok(())
    }

    pub(crate) fn nanoseconds_at(&self, event: Handle) -> Result<u64, Status> {
        match self.events.get(event.wrapping_sub(1)) {
            Some(Event::Happened(time)) => Ok(*time),
            Some(Event::Queued(_)) => Err(Status::NotReady),
            Some(Event::Created) | None => Err(Status::InvalidHandle),
        }
    }
}
