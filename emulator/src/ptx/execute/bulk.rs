//! TMA: bulk copies between global and shared memory, and the making of the tensor maps that describe them.

use super::Warp;
use super::memory::{Place, from_bytes};
use crate::float::{Format, Rounding};
use crate::machine::{Accessor, Machine, POISON, Queue};
use crate::ptx::fragment::CHUNK;
use crate::ptx::illegal;
use crate::ptx::kernel::{Address, Bulk, BulkSource, Reduction, Register, TensorMapOperation};
use crate::ptx::tensor_map::{MAP_ALIGN, MAP_BYTES, MapBytes, Piece, TensorMap};
use crate::ptx::types::{Kind, Type};
use crate::{Fault, FaultKind};

/// These two bytes, repeated, are a NaN in each float format that a tensor map has.
const NAN_FILL: [u8; 2] = [0xf7, 0x7f];

/// What one bulk copy moves. The pieces' shared addresses are the hardware's, which count from before the kernel's bytes.
struct Transfer {
    pieces: Vec<Piece>,
    map: Option<TensorMap>,
}

fn map_bytes(bytes: &[u8]) -> MapBytes {
    std::array::from_fn(|index| bytes[index])
}

fn round_to_tf32(chunk: &mut [u8]) {
    for element in chunk.as_chunks_mut().0 {
        let value = f32::from_le_bytes(*element);
        *element = (Format::TF32.encode(value.into(), Rounding::NearestEven) << 13).to_le_bytes();
    }
}

impl Warp<'_> {
    pub(super) fn bulk(&mut self, machine: &mut Machine, operation: &Bulk, active: u32) -> Result<(), Fault> {
        self.for_each_lane(active, |warp, lane| match *operation {
            Bulk::Load { to, ref from, mbarrier } => {
                let transfer = warp.transfer(machine, from, to, lane, false)?;
                warp.bulk_load(machine, &transfer, mbarrier, lane)
            }
            Bulk::Store {
                ref to,
                from,
                ref reduction,
            } => {
                let transfer = warp.transfer(machine, to, from, lane, true)?;
                warp.bulk_store(machine, &transfer, reduction.as_ref(), lane)
            }
            Bulk::Commit => {
                warp.bulk_stores.commit(lane);
                Ok(())
            }
            Bulk::Wait { groups_left } => warp.bulk_stores.wait(&mut machine.shared, lane, groups_left),
        })
    }

    fn transfer(
        &self,
        machine: &mut Machine,
        global: &BulkSource,
        shared: Address,
        lane: usize,
        is_store: bool,
    ) -> Result<Transfer, Fault> {
        let start = self.shared_address(shared, lane)?.wrapping_add(self.kernel.shared_base);
        let coordinate = |&register: &Register| i64::from(self.rows[register][lane] as i32);
        let (map, corners): (_, Vec<Vec<i64>>) = match global {
            &BulkSource::Bytes { address, size } => {
                return self.contiguous_transfer(self.address_bits(address, lane), start, self.rows[size][lane]);
            }
            BulkSource::Box { map, coordinates } => (map, vec![coordinates.iter().map(coordinate).collect()]),
            BulkSource::Rows { map, column, rows } => {
                let corner = |row| vec![coordinate(column), coordinate(row)];
                (map, rows.iter().map(corner).collect())
            }
        };
        let map = self.read_tensor_map(machine, *map, lane)?;
        if matches!(global, BulkSource::Rows { .. }) && map.rows_in_box() != 1 {
            let message = format!("a gather or scatter needs a box of one row, not {}", map.rows_in_box());
            return Err(Fault::new(FaultKind::TensorMap, message));
        }
        if let Some(negative) = corners.iter().flatten().find(|&&coordinate| is_store && coordinate < 0) {
            return Err(illegal(format!(
                "a store by TMA cannot start at the coordinate {negative}"
            )));
        }
        Ok(Transfer {
            pieces: map.pieces(&corners, start)?,
            map: Some(map),
        })
    }

    fn contiguous_transfer(&self, global: u64, shared: u32, size: u64) -> Result<Transfer, Fault> {
        if size > self.kernel.shared_bytes.into() {
            let message = format!("a copy of {size} bytes is larger than shared memory");
            return Err(Fault::new(FaultKind::OutOfBounds, message));
        }
        if !(size | u64::from(shared)).is_multiple_of(CHUNK as u64) {
            let message = format!("a bulk copy's size and shared address must be multiples of {CHUNK} bytes");
            return Err(Fault::new(FaultKind::Misaligned, message));
        }
        let piece = |offset: u64| Piece {
            shared: shared.wrapping_add(offset as u32),
            global: global.wrapping_add(offset),
            length: CHUNK,
        };
        Ok(Transfer {
            pieces: (0..size).step_by(CHUNK).map(piece).collect(),
            map: None,
        })
    }

    fn read_tensor_map(&self, machine: &Machine, address: Address, lane: usize) -> Result<TensorMap, Fault> {
        let bytes = match self.locate(address, lane) {
            Place::Local(at) if self.kernel.tensor_map_parameters.contains(&at) => {
                map_bytes(&self.kernel.local_image[at as usize..])
            }
            Place::Global(at) => {
                let bytes = map_bytes(machine.global.read(at, MAP_BYTES, MAP_ALIGN)?);
                let fences = &self.resources.borrow().tensor_maps;
                fences.check_use(at, &bytes, self.index as u8, &machine.shared.order)?;
                bytes
            }
            _ => {
                return Err(illegal(
                    "a copy's tensor map must be in global memory, or be a parameter",
                ));
            }
        };
        TensorMap::decode(&bytes)
    }

    fn count_sectors(&self, machine: &mut Machine, transfer: &Transfer) {
        let inside = transfer.pieces.iter().filter(|piece| piece.length > 0);
        let size = transfer.map.as_ref().map_or(CHUNK, TensorMap::chunk_bytes);
        machine
            .counters
            .global(self.line, inside.map(|piece| piece.global), size);
    }

    fn bulk_load(
        &self,
        machine: &mut Machine,
        transfer: &Transfer,
        mbarrier: Address,
        lane: usize,
    ) -> Result<(), Fault> {
        let who = self.accessor(lane as u8);
        let address = self.shared_address(mbarrier, lane)?;
        machine.shared.use_mbarrier(who, address)?;
        let mbarriers = &mut self.resources.borrow_mut().mbarriers;
        let mbarrier = mbarriers.get(address)?;

        let map = transfer.map.as_ref();
        let data_bytes = map.map_or(CHUNK, TensorMap::chunk_bytes);
        let fill = if map.is_some_and(|map| map.fill_nan) {
            NAN_FILL
        } else {
            [0; 2]
        };
        let outside: [u8; CHUNK] = std::array::from_fn(|byte| if byte < data_bytes { fill[byte % 2] } else { POISON });
        let is_tf32 = map.is_some_and(|map| map.element.kind == Kind::Float(Format::TF32));
        let align = if data_bytes == CHUNK { CHUNK } else { 1 };
        for piece in &transfer.pieces {
            let address = piece.shared.wrapping_sub(self.kernel.shared_base);
            let chunk = machine.shared.bulk_write(who, mbarrier.agent, address, CHUNK)?;
            chunk.copy_from_slice(&outside);
            let inside = &mut chunk[..piece.length];
            if !inside.is_empty() {
                inside.copy_from_slice(machine.global.read(piece.global, piece.length, align)?);
            }
            if is_tf32 {
                round_to_tf32(inside);
            }
        }
        self.count_sectors(machine, transfer);
        // Elements outside the tensor are counted, and padding is not.
        let bytes = transfer.pieces.len() * data_bytes;
        mbarrier.complete_bytes(bytes as u64, who.warp, &mut machine.shared.order)
    }

    fn bulk_store(
        &mut self,
        machine: &mut Machine,
        transfer: &Transfer,
        reduction: Option<&Reduction>,
        lane: usize,
    ) -> Result<(), Fault> {
        let map = transfer.map.as_ref();
        if map.is_some_and(|map| map.chunk_bytes() < CHUNK) {
            return Err(crate::ptx::unsupported("a store of padded elements by TMA"));
        }
        let element = map.map_or(Type::B32, |map| map.element);
        let combine = reduction.map(|reduction| {
            let found = reduction.iter().find(|(ty, _)| *ty == element);
            found.ok_or_else(|| illegal("TMA does not have this reduction for the tensor map's type of element"))
        });
        let combine = combine.transpose()?;
        let who = self.accessor(lane as u8);
        for piece in &transfer.pieces {
            let address = piece.shared.wrapping_sub(self.kernel.shared_base);
            let chunk = self.bulk_stores.read(&mut machine.shared, who, address)?;
            // The hardware writes a whole chunk, even where the tensor's row ends within it.
            match combine {
                _ if piece.length == 0 => {}
                None => machine.global.write(piece.global, chunk, CHUNK)?,
                Some((ty, combine)) => {
                    let size = ty.bytes();
                    for (index, operand) in chunk.chunks(size).enumerate() {
                        machine
                            .global
                            .update(piece.global + (index * size) as u64, size, |old| {
                                let new = combine(from_bytes(old), from_bytes(operand));
                                old.copy_from_slice(&new.to_le_bytes()[..size]);
                            })?;
                    }
                }
            }
        }
        self.count_sectors(machine, transfer);
        Ok(())
    }

    pub(super) fn change_tensor_map(
        &mut self,
        machine: &mut Machine,
        operation: &TensorMapOperation,
        active: u32,
    ) -> Result<(), Fault> {
        let fences = &mut self.resources.borrow_mut().tensor_maps;
        match *operation {
            TensorMapOperation::Replace { map, field, value } => self.for_each_lane(active, |warp, lane| {
                if !warp.address_bits(map, lane).is_multiple_of(MAP_ALIGN as u64) {
                    let message = format!("a tensor map must be aligned to {MAP_ALIGN} bytes");
                    return Err(Fault::new(FaultKind::Misaligned, message));
                }
                match warp.locate(map, lane) {
                    Place::Global(at) => fences.replace(at, warp.line),
                    Place::Shared(_) => {}
                    Place::Local(_) => return Err(illegal("only a map in global or shared memory can be changed")),
                }
                let offset = map.offset.wrapping_add(field.bytes().start as u64);
                let place = warp.locate(Address { offset, ..map }, lane);
                let value = warp.rows[value][lane].to_le_bytes();
                warp.write(machine, lane, place, &value[..field.bytes().len()])
            })?,
            TensorMapOperation::Publish { to, from } => {
                self.uniform(to.base, active, "addresses")?;
                self.uniform(from.base, active, "addresses")?;
                let who = self.accessor(Accessor::MANY_LANES);
                // The lanes meet before and after, so one may write the map and all may then reuse its bytes.
                machine.shared.order.drain(who.warp, Queue::Warp);
                let bytes = map_bytes(
                    machine
                        .shared
                        .read(who, self.shared_address(from, 0)?, MAP_BYTES, MAP_ALIGN)?,
                );
                machine.shared.order.drain(who.warp, Queue::Warp);
                machine.global.write(self.address_bits(to, 0), &bytes, MAP_ALIGN)?;
                fences.publish(self.address_bits(to, 0), bytes, who, &machine.shared.order);
            }
            TensorMapOperation::Release => fences.release(),
            TensorMapOperation::Acquire { map } => self.for_each_lane(active, |warp, lane| {
                if let Place::Global(at) = warp.locate(map, lane) {
                    let bytes = map_bytes(machine.global.read(at, MAP_BYTES, MAP_ALIGN)?);
                    fences.acquire(at, bytes, warp.accessor(lane as u8), &machine.shared.order);
                }
                Ok(())
            })?,
        }
        Ok(())
    }
}
