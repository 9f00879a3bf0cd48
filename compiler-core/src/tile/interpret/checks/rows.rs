//! How far apart each buffer's rows are, going by the way in which the kernel steps through it.

use crate::{
    interpret::{control::Frame, memory::Memory},
    ir::{Op, OpKind, Tiled},
};

#[derive(Clone, Copy, Default)]
enum Evidence {
    #[default]
    None,
    /// Where an op of one program first reached.
    Start {
        op: usize,
        program: [u32; 3],
        byte: i64,
    },
    /// The bytes between the starts of two programs, which a tile of rows would overrule.
    Programs(u64),
    Tile(u64),
}

pub(super) struct Rows(Vec<Evidence>);

impl Rows {
    pub(super) fn new(buffers: usize) -> Self {
        Self(vec![Evidence::None; buffers])
    }

    pub(super) fn bytes(&self, buffer: usize) -> Option<u64> {
        match *self.0.get(buffer)? {
            Evidence::Programs(bytes) | Evidence::Tile(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub(super) fn note(&mut self, frame: &Frame, op: &Op, running: [u32; 3]) -> Option<()> {
        let (address, pitch) = first_address_and_pitch(frame, op)?;
        let (buffer, reached) = Memory::locate(address);
        let own = std::ptr::from_ref(op).addr();
        let evidence = self.0.get_mut(buffer)?;
        *evidence = match (*evidence, pitch) {
            (Evidence::Tile(_), _) => return None,
            (_, Some(bytes)) => Evidence::Tile(bytes),
            (Evidence::None, _) => Evidence::Start {
                op: own,
                program: running,
                byte: reached,
            },
            (Evidence::Start { op, program, byte }, _) if op == own && program != running && byte != reached => {
                Evidence::Programs(reached.abs_diff(byte))
            }
            _ => return None,
        };
        Some(())
    }
}

fn first_address_and_pitch(frame: &Frame, op: &Op) -> Option<(u64, Option<u64>)> {
    if let OpKind::Tiled(Tiled::MakeDescriptor { .. }) = op.kind {
        let made = op.make_descriptor();
        let size = u64::from(frame.ty(made.base).elem.scalar().bytes());
        let stride = made.strides.iter().rev().nth(1);
        let pitch = stride.map(|&stride| frame.integer(stride).unsigned_abs().saturating_mul(size));
        return Some((frame.data(made.base)[0], pitch));
    }
    let pointers = op.as_memory()?.pointers;
    let addresses = frame.data(pointers);
    let pitch = match frame.ty(pointers).shape[..] {
        [.., rows, columns] if rows > 1 && columns > 1 => [1, columns as usize]
            .map(|next| addresses[next].abs_diff(addresses[0]))
            .into_iter()
            .max(),
        _ => None,
    };
    Some((addresses[0], pitch))
}
