//! Places shared-memory buffers, so that those which are never live together share space.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::{Arm, AsyncCopy, Block, Buffer, Node, Op, Program, Pure, Space, TileMove, Touch};
use crate::{SharedBuffer, Span};

/// A buffer up to this size keeps its place to itself, which saves the barrier that reusing it would need.
const SMALL_BYTES: u32 = 256;
/// Until so much is kept that way.
const MOST_KEPT_BYTES: u32 = 2048;

/// A buffer of this size or more starts at the first bank.
const BANK_ROW_BYTES: u32 = 128;

pub(crate) struct BufferData {
    pub span: Span,
    pub purpose: String,
    /// Of all its slots together.
    pub bytes: u32,
    pub slots: u32,
    /// What must divide its offset.
    pub alignment: u32,
    /// Whether the matrix unit reads it.
    pub is_read_async: bool,
    /// Where Triton puts it, in a kernel that is compiled as written.
    pub wanted_offset: Option<u32>,
}

impl Touch {
    pub(super) fn buffer(self) -> Option<Buffer> {
        match self {
            Self::Read(buffer)
            | Self::Write(buffer)
            | Self::Overwrite(buffer)
            | Self::Arrived(buffer)
            | Self::StillRead(buffer)
            | Self::AsyncWrite(buffer)
            | Self::Keep(buffer) => Some(buffer),
            Self::Global(_) | Self::Tensor(_) | Self::Release | Self::WarpRelease | Self::Fork(_) | Self::Join(_) => {
                None
            }
        }
    }
}

/// Gives every buffer an offset, and every access its buffer's. Returns them in the order of `buffers`.
///
/// A kernel that is compiled as written comes with Triton's total as its `shared_bytes`, which then grows only if it must.
pub(crate) fn place_buffers(
    program: &mut Program,
    buffers: &PrimaryMap<Buffer, BufferData>,
    frugal: bool,
) -> Vec<SharedBuffer> {
    let mut clock = Clock::default();
    clock.block(&program.body);
    let describe = |(buffer, data): (Buffer, &BufferData)| {
        let lifetime = clock.lifetimes[buffer].unwrap_or_default();
        SharedBuffer {
            span: data.span,
            purpose: data.purpose.clone(),
            offset: 0,
            bytes: data.bytes,
            slots: data.slots,
            lifetime,
        }
    };
    let mut placed: Vec<SharedBuffer> = buffers.iter().map(describe).collect();
    let mut largest_first: Vec<usize> = (0..placed.len()).collect();
    let wanted_offset = |at: usize| buffers[Buffer::from_u32(at as u32)].wanted_offset.filter(|_| !frugal);
    tiny_sort::stable::sort_by_key(&mut largest_first, |&at| {
        (wanted_offset(at).is_none(), std::cmp::Reverse(placed[at].bytes))
    });
    let mut done = Vec::<usize>::new();
    // Triton's total leaves no room to spare.
    let mut kept = if frugal || program.shared_bytes > 0 {
        MOST_KEPT_BYTES
    } else {
        0
    };
    for at in largest_first {
        let SharedBuffer {
            bytes,
            lifetime: [first, last],
            ..
        } = placed[at];
        let is_kept = bytes <= SMALL_BYTES && kept + bytes <= MOST_KEPT_BYTES;
        kept += if is_kept { bytes } else { 0 };
        let natural = bytes.next_power_of_two().clamp(8, BANK_ROW_BYTES);
        let alignment = natural.max(buffers[Buffer::from_u32(at as u32)].alignment);
        let clashes = |other: &&SharedBuffer| {
            (is_kept && other.bytes <= SMALL_BYTES) || (other.lifetime[0] <= last && first <= other.lifetime[1])
        };
        let mut offset = 0u32;
        for other in done.iter().map(|&other| &placed[other]).filter(clashes) {
            if other.offset < offset.saturating_add(bytes) {
                offset = offset
                    .max(other.offset.saturating_add(other.bytes))
                    .checked_next_multiple_of(alignment)
                    .unwrap_or(u32::MAX);
            }
        }
        // Our own lifetimes decide whether Triton's place is free, so no difference between the two can do harm.
        let is_free = |&wanted: &u32| {
            let is_apart =
                |other: &SharedBuffer| other.offset >= wanted + bytes || wanted >= other.offset + other.bytes;
            done.iter().map(|&other| &placed[other]).filter(clashes).all(is_apart)
        };
        let offset = wanted_offset(at).filter(is_free).unwrap_or(offset);
        placed[at].offset = offset;
        done.insert(done.partition_point(|&other| placed[other].offset <= offset), at);
    }
    program.shared_bytes = placed
        .iter()
        .map(|buffer| buffer.offset.saturating_add(buffer.bytes))
        .fold(program.shared_bytes, u32::max);
    resolve(&mut program.body, &mut program.vals, &placed);
    placed
}

/// Counts touches in program order, and notes each buffer's first and last.
#[derive(Default)]
struct Clock {
    now: u32,
    lifetimes: SecondaryMap<Buffer, Option<[u32; 2]>>,
    /// From each specialisation's fork to its join.
    specialisations: Vec<[u32; 2]>,
    /// Within a partition, the time of its specialisation, at any moment of which each of its touches may come.
    concurrent: Option<[u32; 2]>,
}

impl Clock {
    fn touch(&mut self, touch: Touch) {
        match (touch, touch.buffer()) {
            (Touch::Fork(_), _) => {
                self.now += 1;
                self.specialisations.push([self.now; 2]);
            }
            (Touch::Join(number), _) => {
                self.now += 1;
                self.specialisations[number as usize][1] = self.now;
            }
            (_, Some(buffer)) => {
                self.now += 1;
                let [from, to] = self.concurrent.unwrap_or([self.now; 2]);
                let [first, last] = self.lifetimes[buffer].unwrap_or([from, to]);
                self.lifetimes[buffer] = Some([first.min(from), last.max(to)]);
            }
            (_, None) => {}
        }
    }

    fn arm(&mut self, arm: &Arm) {
        let outer = self.concurrent;
        if let Some(number) = arm.group.and_then(|group| group.specialisation) {
            self.concurrent = Some(self.specialisations[number as usize]);
        }
        self.block(&arm.block);
        self.concurrent = outer;
    }

    fn block(&mut self, block: &Block) {
        for node in block {
            match node {
                Node::Inst(inst) => {
                    if let Op::Touch(touch) = inst.op {
                        self.touch(touch);
                    }
                }
                Node::If(branch) => branch.arms.iter().for_each(|arm| self.arm(arm)),
                Node::Loop(repeat) => {
                    let start = self.now;
                    self.block(&repeat.head);
                    self.block(&repeat.body);
                    // What was filled before a loop and is used in it must last through every trip.
                    for [first, last] in self.lifetimes.values_mut().flatten() {
                        if *first <= start && *last > start {
                            *last = self.now;
                        }
                    }
                    for time in self.specialisations.iter_mut().filter(|[fork, _]| *fork > start) {
                        *time = [start, self.now];
                    }
                }
            }
        }
    }
}

fn resolve(block: &mut Block, vals: &mut PrimaryMap<super::Val, super::ValData>, placed: &[SharedBuffer]) {
    let offset = |buffer: Buffer| placed[buffer.as_u32() as usize].offset;
    block.retain_mut(|node| {
        node.blocks_mut().for_each(|inner| resolve(inner, vals, placed));
        let Node::Inst(inst) = node else { return true };
        let access = match &mut inst.op {
            Op::Pure(Pure::BufferOffset(buffer)) => {
                vals[inst.results[0]].constant = Some(offset(*buffer).into());
                return false;
            }
            Op::Load(access) | Op::Store(access) => access,
            Op::Atomic(atomic) => &mut atomic.access,
            Op::Tile(
                TileMove::LoadMatrix { access, .. }
                | TileMove::StoreMatrix { access, .. }
                | TileMove::LoadTransposed { access, .. }
                | TileMove::Copy(AsyncCopy { access, .. }),
            ) => access,
            _ => return true,
        };
        if let Space::Shared(buffer) = access.space {
            access.offset = access.offset.wrapping_add_unsigned(offset(buffer));
        }
        true
    });
}
