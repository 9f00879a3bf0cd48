//! A GPU for tests, which notes what is queued and runs nothing.

use std::{cell::RefCell, time::Duration};

use tilescope_protocol::{Assembly, Device, JobError, Resources};

use super::{Address, Gpu, KernelArg};

pub(super) struct Recorder {
    pub(super) calls: String,
    /// The arguments of each launch.
    pub(super) launches: Vec<Vec<KernelArg>>,
    pub(super) clocks: RefCell<Box<dyn Iterator<Item = u32>>>,
    times: RefCell<Box<dyn Iterator<Item = f64>>>,
    allocated: Address,
}

impl Recorder {
    /// Answers each launch with the next of `times`.
    pub(super) fn new(times: impl Iterator<Item = f64> + 'static) -> Self {
        Self {
            calls: String::new(),
            launches: Vec::new(),
            clocks: RefCell::new(Box::new(std::iter::empty())),
            times: RefCell::new(Box::new(times)),
            allocated: 0,
        }
    }

    fn note(&mut self, call: &str) -> Result<(), JobError> {
        self.calls += call;
        Ok(())
    }
}

impl Gpu for Recorder {
    fn device(&self) -> &Device {
        unreachable!()
    }
    fn cache_bytes(&self) -> usize {
        50 << 20
    }
    fn load(&mut self, _: &Assembly, _: &[usize]) -> Result<Resources, JobError> {
        unreachable!()
    }
    fn disassemble(&self, _: &Assembly) -> Result<String, String> {
        unreachable!()
    }
    fn allocate(&mut self, bytes: usize) -> Result<Address, JobError> {
        self.allocated += bytes as Address;
        Ok(self.allocated - bytes as Address)
    }
    fn upload(&mut self, _: Address, _: &[u8]) -> Result<(), JobError> {
        Ok(())
    }
    fn download(&mut self, _: Address, _: &mut [u8]) -> Result<(), JobError> {
        unreachable!()
    }
    fn copy(&mut self, _: Address, _: Address, _: usize) -> Result<(), JobError> {
        self.note("copy ")
    }
    fn fill(&mut self, _: Address, _: u8, bytes: usize) -> Result<(), JobError> {
        assert!(bytes > self.cache_bytes());
        self.note("flush ")
    }
    fn launch(&mut self, _: [u32; 3], args: &[KernelArg]) -> Result<(), JobError> {
        self.launches.push(args.to_vec());
        self.note("launch ")
    }
    fn record(&mut self, _: usize) -> Result<(), JobError> {
        self.note("event ")
    }
    fn synchronize(&mut self) -> Result<(), JobError> {
        std::thread::sleep(Duration::from_millis(1));
        self.note(";")
    }
    fn elapsed_us(&self, _: usize, _: usize) -> Result<f64, JobError> {
        Ok(self.times.borrow_mut().next().unwrap())
    }
    fn clock_mhz(&self) -> Option<u32> {
        self.clocks.borrow_mut().next()
    }
}
