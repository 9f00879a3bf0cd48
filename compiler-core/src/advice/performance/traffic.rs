//! The bytes that each access moves between a core and L2, and how many of those L2 must fetch from memory.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{
    kernel::{Kernel, Method},
    runs::{Runs, spread},
    values::{Ground, Moment, Values},
    work::{Direction, Machine, Route, Transfer},
};
use crate::{
    Span, Workload,
    ir::{BlockId, Effects, Function, MemoryOp, Op, OpId, Type, Value},
    layout::{axis_mask, bits_of, stride},
};

const SECTOR_BYTES: f64 = 32.0;
const LINE_BYTES: f64 = 128.0;
/// A buffer this small stays in each core's L1.
const L1_BYTES: f64 = 65536.0;
/// How many neighbouring programs are compared, to see how many of them read the same tile.
const WINDOW: u64 = 128;
const MASK_SAMPLES: u64 = 8;

/// One access, before the cache is considered.
struct Stream {
    op: OpId,
    block: BlockId,
    buffer: Option<usize>,
    /// Of the whole launch.
    runs: f64,
    transfer: Transfer,
}

pub(super) struct Traffic<'a, 'v> {
    pub kernel: &'a Kernel,
    pub workload: &'a Workload,
    pub machine: &'a Machine,
    pub runs: &'a Runs,
    pub programs: u64,
    pub values: &'a mut Values<'v>,
    pub assumptions: &'a mut BTreeMap<Span, String>,
}

impl Traffic<'_, '_> {
    /// For each access of `blocks` that runs.
    pub(super) fn transfers(&mut self, blocks: &[BlockId]) -> FxHashMap<OpId, Transfer> {
        let kernel = self.kernel;
        let mut streams = Vec::new();
        for &block in blocks {
            for &op in &kernel.function[block].ops {
                streams.extend(
                    kernel
                        .accesses
                        .get(&op)
                        .and_then(|&method| self.stream(op, block, method)),
                );
            }
        }
        self.pass_through_cache(&mut streams);
        streams.into_iter().map(|stream| (stream.op, stream.transfer)).collect()
    }

    fn stream(&mut self, id: OpId, block: BlockId, method: Method) -> Option<Stream> {
        let function = &self.kernel.function;
        let op = &function[id];
        let (moment, _) = self.runs.witnesses[block].first()?;
        let address = self.values.scalar(moment, op.global_address()?);
        if address.ground == Ground::Guess {
            let text =
                "these addresses depend on data that the launch does not give, and are taken to be all different";
            self.assumptions.entry(op.span).or_insert_with(|| text.into());
        }
        let effects = op.kind.effects();
        let direction = match (
            effects.contains(Effects::READS_GLOBAL),
            effects.contains(Effects::WRITES_GLOBAL),
        ) {
            (true, true) => Direction::Atomic,
            (true, false) => Direction::Load,
            (false, _) => Direction::Store,
        };
        let mut transfer = Transfer {
            direction,
            route: method.route,
            trips_ahead: method.trips_ahead.into(),
            instructions: 0.0,
            lines_per_warp: 0.0,
            cache_bytes: 0.0,
            memory_bytes: 0.0,
            revisited_bytes: 0.0,
            buffer_bytes: 0.0,
            run_bytes: LINE_BYTES,
        };
        match op.as_memory() {
            Some(access) => self.measure(access, block, method, &mut transfer),
            None => {
                let tile = copied_tile(function, op)?;
                let element_bytes = tile.elem.scalar().bytes();
                transfer.cache_bytes = f64::from(tile.count() * element_bytes);
                transfer.run_bytes = f64::from(tile.shape.last()? * element_bytes);
            }
        }
        Some(Stream {
            op: id,
            block,
            buffer: self.values.buffer_at(address.bits),
            runs: self.runs.mean[block] * self.programs as f64,
            transfer,
        })
    }

    /// Takes the address to be linear in the bits of the element's index, so that one element for each bit tells all.
    fn measure(&mut self, access: MemoryOp, block: BlockId, method: Method, transfer: &mut Transfer) {
        let ty = self.kernel.function.ty(access.pointers);
        let witnesses = &self.runs.witnesses[block];
        let moment = &witnesses[0].0;
        let first = self.values.scalar(moment, access.pointers).bits;
        let strides: Vec<u64> = bits_of(ty.count() - 1)
            .map(|bit| self.values.element(moment, access.pointers, bit).bits.abs_diff(first))
            .collect();
        let live = access.mask.map_or(1.0, |mask| {
            witnesses
                .iter()
                .map(|(moment, weight)| weight * self.live_share(moment, mask))
                .sum()
        });

        let element_bytes = ty.elem.scalar().bytes();
        let tile = Footprint::of(strides.iter().copied(), element_bytes);
        transfer.cache_bytes = live * tile.pieces(SECTOR_BYTES) * SECTOR_BYTES;
        transfer.run_bytes = tile.run_bytes;

        let held = ty.layout().map_or(1, |layout| layout.register_count()) as f64;
        let lanes = ty.layout().map_or(&[][..], |layout| &layout.lanes);
        let of_lanes = lanes
            .iter()
            .filter(|&&lane| lane != 0)
            .map(|lane| strides[lane.ilog2() as usize]);
        let instruction = Footprint::of(of_lanes, method.bytes.max(element_bytes));
        transfer.instructions = (held * f64::from(element_bytes) / f64::from(method.bytes.max(1))).clamp(1.0, held);
        transfer.lines_per_warp = live * transfer.instructions * instruction.pieces(LINE_BYTES);
    }

    /// The share of a mask's elements that are true.
    fn live_share(&mut self, moment: &Moment, mask: Value) -> f64 {
        let ty = self.kernel.function.ty(mask);
        let mut is_live = |index: u32| {
            let element = self.values.element(moment, mask, index);
            element.bits != 0 || element.ground == Ground::Guess
        };
        if !is_live(0) {
            let sample = spread(ty.count().into(), MASK_SAMPLES);
            return sample.filter(|&index| is_live(index as u32)).count() as f64 / MASK_SAMPLES as f64;
        }
        // Nearly every mask cuts off the end of each dimension.
        let along = |axis: usize| {
            let size = ty.shape[axis];
            if is_live(axis_mask(&ty.shape, axis)) {
                return 1.0;
            }
            let mut last = 0;
            for bit in (0..size.ilog2()).rev() {
                last |= u32::from(is_live((last | 1 << bit) * stride(&ty.shape, axis))) << bit;
            }
            f64::from(last + 1) / f64::from(size)
        };
        (0..ty.shape.len()).map(along).product()
    }

    /// Each byte of a buffer comes from memory once. It comes again if the cache has lost it by its next use.
    fn pass_through_cache(&mut self, streams: &mut [Stream]) {
        let size_of = |stream: &Stream| {
            stream
                .buffer
                .map_or(f64::MAX, |buffer| self.workload.buffer_bytes[buffer] as f64)
        };
        let sizes: Vec<f64> = streams.iter().map(size_of).collect();

        // First each access by itself: programs that run together share a tile, and later ones may find it still there.
        let mut totals = Vec::new();
        for (stream, &size) in streams.iter().zip(&sizes) {
            let missed = self.machine.missed_after(size);
            let distinct = if missed > 0.0 { self.distinct_share(stream) } else { 1.0 };
            let asked = stream.runs * stream.transfer.cache_bytes * distinct;
            let cold = asked.min(size);
            totals.push(cold + (asked - cold) * missed);
        }

        // Then accesses to one buffer, as in two passes over a row.
        let group = |stream: &Stream| (stream.buffer, stream.transfer.direction == Direction::Load);
        let mut groups: FxHashMap<_, (f64, f64)> = FxHashMap::default();
        for (stream, &total) in streams.iter().zip(&totals) {
            let (sum, largest) = groups.entry(group(stream)).or_default();
            *sum += total;
            *largest = largest.max(total);
        }
        for ((stream, total), size) in streams.iter_mut().zip(totals).zip(sizes) {
            let (sum, largest) = groups[&group(stream)];
            let once = sum.min(size.max(largest));
            let share = if total > 0.0 { total / sum / stream.runs } else { 0.0 };
            let transfer = &mut stream.transfer;
            transfer.memory_bytes = once * share;
            transfer.revisited_bytes = (sum - once) * share;
            transfer.buffer_bytes = size;
            if size <= L1_BYTES && transfer.direction == Direction::Load && transfer.route == Route::Registers {
                transfer.cache_bytes = transfer.cache_bytes.min(size * self.machine.cores / stream.runs);
            }
        }
    }

    /// The share of some neighbouring programs whose tiles differ.
    fn distinct_share(&mut self, stream: &Stream) -> f64 {
        let op = &self.kernel.function[stream.op];
        let place: SmallVec<[Value; 4]> = match op.as_memory() {
            Some(access) => [access.pointers].into_iter().collect(),
            None => {
                let is_coordinate = |&operand: &Value| self.kernel.function.ty(operand).shape.is_empty();
                op.global_address()
                    .into_iter()
                    .chain(op.operands.iter().copied().filter(is_coordinate))
                    .collect()
            }
        };
        let window = WINDOW.min(self.programs);
        let witness = &self.runs.witnesses[stream.block][0].0;
        let tiles = (0..window).map(|program| {
            let moment = witness.in_program(program, self.workload.grid);
            place
                .iter()
                .map(|&value| self.values.scalar(&moment, value).bits)
                .collect::<SmallVec<[u64; 4]>>()
        });
        let distinct = tiles.collect::<FxHashSet<_>>().len();
        if self.values.is_spent() {
            1.0
        } else {
            distinct as f64 / window as f64
        }
    }
}

/// What a copy through a descriptor moves.
fn copied_tile<'f>(function: &'f Function, op: &Op) -> Option<&'f Type> {
    let written = op.as_tma_copy().map(|copy| copy.tile);
    let mut others = op.results.iter().chain(op.operands.iter().rev()).copied();
    let tile = written.or_else(|| others.find(|&value| !function.ty(value).shape.is_empty()))?;
    Some(function.ty(tile))
}

/// Some addresses, as runs of neighbouring bytes.
struct Footprint {
    runs: f64,
    run_bytes: f64,
}

impl Footprint {
    /// Of all sums of some of `strides`, with `width` bytes at each.
    ///
    /// Strides of 2, 4, 8192 and 0 with a width of 2 make two runs of 8 bytes: the first two strides each double the run,
    /// the third starts another, and the last adds nothing.
    fn of(strides: impl Iterator<Item = u64>, width: u32) -> Self {
        let mut strides: SmallVec<[u64; 20]> = strides.collect();
        strides.sort_unstable();
        let mut footprint = Self {
            runs: 1.0,
            run_bytes: width.into(),
        };
        for stride in strides.into_iter().map(|stride| stride as f64) {
            // A gap of less than a sector is fetched all the same.
            if stride < footprint.run_bytes + SECTOR_BYTES {
                footprint.run_bytes += stride;
            } else {
                footprint.runs *= 2.0;
            }
        }
        footprint
    }

    fn pieces(&self, piece_bytes: f64) -> f64 {
        self.runs * (self.run_bytes / piece_bytes).ceil()
    }
}
