//! Global memory: buffers far apart in a 48-bit address space, so that an overrun never lands in a neighbour.

use std::ops::Range;

use super::POISON;
use crate::{Argument, Fault, FaultKind};

pub(crate) const MAX_BUFFERS: usize = 1024;
const SPACING_BITS: u32 = 36;
/// Each buffer starts this far below a multiple of 4 GiB, so address arithmetic that drops a carry is caught.
/// It is also the alignment that both vendors' allocators promise.
const LEAD: u64 = 256;

/// The widest access of one lane. No such unit is ever mapped only in part.
const GRANULE: usize = 16;
const WORD: usize = 4;

pub(crate) struct GlobalMemory {
    buffers: Vec<Vec<u8>>,
    /// How many stores and atomics have changed something.
    pub(super) changes: u64,
}

fn base(index: usize) -> u64 {
    ((index as u64 + 1) << SPACING_BITS) - LEAD
}

/// The index of the buffer that `address` would be nearest to, which may not exist.
#[inline]
fn nearest(address: u64) -> usize {
    ((address.wrapping_add(1 << (SPACING_BITS - 1)) >> SPACING_BITS) as usize).wrapping_sub(1)
}

impl GlobalMemory {
    pub(super) fn new(buffers: Vec<Vec<u8>>) -> Self {
        Self { buffers, changes: 0 }
    }

    pub(super) fn into_buffers(self) -> Vec<Vec<u8>> {
        self.buffers
    }

    /// Adds memory that the launch did not name, such as a module's constants, and returns its address.
    pub(crate) fn allocate(&mut self, contents: Vec<u8>) -> u64 {
        self.buffers.push(contents);
        base(self.buffers.len() - 1)
    }

    /// The bits that the kernel receives for `argument`. For a tensor map, they are the address that it holds.
    pub(crate) fn argument_bits(argument: Argument) -> u64 {
        match argument {
            Argument::Bits(bits) => bits,
            Argument::Buffer { index, offset } => base(index).wrapping_add(offset),
            Argument::TensorMap(map) => base(map.buffer).wrapping_add(map.offset),
        }
    }

    /// The `size` bytes at `address`, which must be a multiple of `align`, a power of two.
    #[inline]
    pub(crate) fn read(&self, address: u64, size: usize, align: usize) -> Result<&[u8], Fault> {
        let (index, range) = self.locate(address, size, align)?;
        Ok(&self.buffers[index][range])
    }

    /// As [`Self::read`], for a store.
    #[inline]
    pub(crate) fn write(&mut self, address: u64, bytes: &[u8], align: usize) -> Result<(), Fault> {
        let (index, range) = self.locate(address, bytes.len(), align)?;
        let memory = &mut self.buffers[index][range];
        self.changes += u64::from(memory != bytes);
        memory.copy_from_slice(bytes);
        Ok(())
    }

    /// Lets an atomic `change` the `size` bytes at `address`. They may be a [partial word](Self::partial_word).
    pub(crate) fn update(&mut self, address: u64, size: usize, change: impl FnOnce(&mut [u8])) -> Result<(), Fault> {
        let Some((old, inside)) = self.partial_word(address, size) else {
            let mut granule = [0; GRANULE];
            let bytes = &mut granule[..size];
            bytes.copy_from_slice(self.read(address, size, size)?);
            change(bytes);
            return self.write(address, bytes, size);
        };
        let mut new = old;
        change(&mut new);
        if new[inside..] != old[inside..] {
            return Err(Fault::new(
                FaultKind::OutOfBounds,
                "this atomic changes bytes past the end of its buffer",
            ));
        }
        self.write(address, &new[..inside], size)
    }

    /// If `size` bytes at `address` are an aligned word within which a buffer ends: the word, with poison past that end,
    /// and how many of its bytes are in the buffer. A compare-and-swap loop reaches a last narrow element through it.
    pub(crate) fn partial_word(&self, address: u64, size: usize) -> Option<([u8; WORD], usize)> {
        let index = nearest(address);
        let rest = self
            .buffers
            .get(index)?
            .get(usize::try_from(address.wrapping_sub(base(index))).ok()?..)?;
        let is_partial = size == WORD && address.is_multiple_of(WORD as u64) && (1..WORD).contains(&rest.len());
        is_partial.then(|| {
            (
                std::array::from_fn(|at| rest.get(at).copied().unwrap_or(POISON)),
                rest.len(),
            )
        })
    }

    /// Whether an aligned access lies after a buffer's last byte, but in the same granule.
    pub(super) fn is_padding(&self, address: u64, size: usize) -> bool {
        let index = nearest(address);
        let Some(length) = self.buffers.get(index).map(Vec::len) else {
            return false;
        };
        let padding = length as u64..length.next_multiple_of(GRANULE) as u64;
        size <= GRANULE && address.is_multiple_of(size as u64) && padding.contains(&address.wrapping_sub(base(index)))
    }

    #[inline]
    fn locate(&self, address: u64, size: usize, align: usize) -> Result<(usize, Range<usize>), Fault> {
        let index = nearest(address);
        let Some(buffer) = self.buffers.get(index) else {
            return Err(Fault::new(
                FaultKind::OutOfBounds,
                format!("global address {address:#x} is in no buffer"),
            ));
        };
        let offset = address.wrapping_sub(base(index)) as i64;
        if offset < 0 || offset as u64 + size as u64 > buffer.len() as u64 {
            let length = buffer.len();
            let message = format!("{size}-byte access at byte {offset} of buffer {index}, which has {length} bytes");
            return Err(Fault::new(FaultKind::OutOfBounds, message).in_buffer(index));
        }
        if address & (align as u64 - 1) != 0 {
            let message = format!("access at byte {offset} of buffer {index} is not aligned to {align} bytes");
            return Err(Fault::new(FaultKind::Misaligned, message).in_buffer(index));
        }
        Ok((index, offset as usize..offset as usize + size))
    }
}
