//! Places shared-memory buffers, so that those which are never live together share space.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use super::{Block, Buffer, Node, Op, Program, Pure, Space, TileMove, Touch};
use crate::{SharedBuffer, Span};

/// A buffer up to this size keeps its place to itself, which saves the barrier that reusing it would need.
const SMALL_BYTES: u32 = 256;
/// Until so much is kept that way.
const MOST_KEPT_BYTES: u32 = 2048;

pub(crate) struct BufferData {
    pub span: Span,
    pub purpose: String,
    /// Of all its slots together.
    pub bytes: u32,
    pub slots: u32,
    pub for_wgmma: bool,
}

impl Touch {
    pub(super) fn buffer(self) -> Option<Buffer> {
        match self {
            Self::Read(buffer)
            | Self::Write(buffer)
            | Self::Overwrite(buffer)
            | Self::Arrived(buffer)
            | Self::StillRead(buffer) => Some(buffer),
            Self::Global(_) => None,
        }
    }
}

/// Gives every buffer an offset, and every access its buffer's. Returns them in the order of `buffers`.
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
    largest_first.sort_by_key(|&at| std::cmp::Reverse(placed[at].bytes));
    let mut done = Vec::<usize>::new();
    let mut kept = if frugal { MOST_KEPT_BYTES } else { 0 };
    for at in largest_first {
        let SharedBuffer {
            bytes,
            lifetime: [first, last],
            ..
        } = placed[at];
        let is_kept = bytes <= SMALL_BYTES && kept + bytes <= MOST_KEPT_BYTES;
        kept += if is_kept { bytes } else { 0 };
        // A swizzle for wgmma is a function of the address, and repeats every 1024 bytes.
        let alignment = bytes.next_power_of_two().clamp(
            16,
            if buffers[Buffer::from_u32(at as u32)].for_wgmma {
                1024
            } else {
                128
            },
        );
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
        placed[at].offset = offset;
        done.insert(done.partition_point(|&other| placed[other].offset <= offset), at);
    }
    program.shared_bytes = placed
        .iter()
        .map(|buffer| buffer.offset.saturating_add(buffer.bytes))
        .max()
        .unwrap_or(0);
    resolve(&mut program.body, &mut program.vals, &placed);
    placed
}

/// Counts touches in program order, and notes each buffer's first and last.
#[derive(Default)]
struct Clock {
    now: u32,
    lifetimes: SecondaryMap<Buffer, Option<[u32; 2]>>,
}

impl Clock {
    fn block(&mut self, block: &Block) {
        for node in block {
            match node {
                Node::Inst(inst) => {
                    if let Op::Touch(touch) = inst.op
                        && let Some(buffer) = touch.buffer()
                    {
                        self.now += 1;
                        self.lifetimes[buffer].get_or_insert([self.now; 2])[1] = self.now;
                    }
                }
                Node::If(branch) => branch.arms.iter().for_each(|arm| self.block(&arm.block)),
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
                | TileMove::Copy { access, .. },
            ) => access,
            _ => return true,
        };
        if let Space::Shared(buffer) = access.space {
            access.offset = access.offset.wrapping_add_unsigned(offset(buffer));
        }
        true
    });
}
