//! A launch's buffers on a GPU, each between two guard zones.

use tilescope_protocol::{ErrorKind, JobError};
use tilescope_simulate::{Argument, Memory};

use super::{Address, Gpu, KernelArg};

/// Wide enough for an overrun by a whole tile, and a multiple of any alignment that a kernel may count on.
const GUARD_BYTES: usize = 64 << 10;
/// Unlike zero, a byte that kernels seldom write.
const GUARD_FILL: u8 = 0xa5;

#[derive(Clone)]
pub(super) struct DeviceBuffers {
    /// Where each buffer's first element is, in the order of the [`Memory`] that they came from.
    pub(super) addresses: Vec<Address>,
    /// Where Triton's global scratch is, or 0 if the kernel takes none.
    pub(super) scratch: Address,
}

impl DeviceBuffers {
    pub(super) fn upload(gpu: &mut dyn Gpu, memory: &Memory, arguments: &[Argument]) -> Result<Self, JobError> {
        let mut addresses = Vec::new();
        for buffer in memory.buffers() {
            let start = gpu.allocate(buffer.bytes.len() + 2 * GUARD_BYTES)?;
            let address = start + GUARD_BYTES as u64;
            gpu.fill(start, GUARD_FILL, GUARD_BYTES)?;
            gpu.fill(address + buffer.bytes.len() as u64, GUARD_FILL, GUARD_BYTES)?;
            if !buffer.bytes.is_empty() {
                gpu.upload(address, buffer.bytes)?;
            }
            addresses.push(address);
        }
        let scratch_bytes = arguments.iter().find_map(|argument| match *argument {
            Argument::Scratch { bytes } => Some(bytes),
            _ => None,
        });
        let scratch = scratch_bytes.map_or(Ok(0), |bytes| gpu.allocate(bytes as usize))?;
        Ok(Self { addresses, scratch })
    }

    /// A copy of one buffer, of `bytes`, with its guard zones, which a kernel may read.
    pub(super) fn duplicate(&self, gpu: &mut dyn Gpu, number: usize, bytes: usize) -> Result<Address, JobError> {
        let start = gpu.allocate(bytes + 2 * GUARD_BYTES)?;
        gpu.copy(
            start,
            self.addresses[number] - GUARD_BYTES as u64,
            bytes + 2 * GUARD_BYTES,
        )?;
        Ok(start + GUARD_BYTES as u64)
    }

    /// What the kernel gets for each of `arguments`.
    pub(super) fn kernel_args(&self, gpu: &dyn Gpu, arguments: &[Argument]) -> Result<Vec<KernelArg>, JobError> {
        let kernel_arg = |argument: &Argument| {
            Ok(match *argument {
                Argument::Pointer { buffer, byte_offset } => KernelArg::Bits(self.addresses[buffer] + byte_offset),
                Argument::Scalar { bits, .. } => KernelArg::Bits(bits),
                Argument::Scratch { .. } => KernelArg::Bits(self.scratch),
                Argument::TensorMap(ref map) => {
                    let base = self.addresses[map.buffer] + map.byte_offset;
                    KernelArg::TensorMap(Box::new(gpu.encode(map, base)?))
                }
            })
        };
        arguments.iter().map(kernel_arg).collect()
    }

    /// The buffers as they are now, provided that nothing was written round them.
    pub(super) fn download(&self, gpu: &mut dyn Gpu, before: &Memory) -> Result<Memory, JobError> {
        let mut guard = vec![0; GUARD_BYTES];
        for (buffer, &address) in before.buffers().zip(&self.addresses) {
            let size = buffer.dtype.size();
            let stray = |element: i64| {
                let name = buffer.name;
                let len = buffer.len();
                let message = format!("the kernel wrote outside buffer `{name}`: at element {element} of {len}");
                Err(JobError::new(ErrorKind::Fault, message))
            };
            gpu.download(address + buffer.bytes.len() as u64, &mut guard)?;
            if let Some(byte) = guard.iter().position(|&byte| byte != GUARD_FILL) {
                return stray((buffer.len() + byte / size) as i64);
            }
            gpu.download(address - GUARD_BYTES as u64, &mut guard)?;
            if let Some(byte) = guard.iter().rev().position(|&byte| byte != GUARD_FILL) {
                return stray(-1 - (byte / size) as i64);
            }
        }
        let mut after = before.try_clone()?;
        for (bytes, &address) in after.contents_mut().zip(&self.addresses) {
            if !bytes.is_empty() {
                gpu.download(address, bytes)?;
            }
        }
        Ok(after)
    }
}
