//! Mbarriers, tensor maps and TMA's copies.

use super::{Emitter, Vector, put};
use crate::{
    Target,
    ir::{AtomicOp, BarrierOp, MapFormat},
    target::Feature,
    thread::{Tma, Val, Width},
};

pub(super) const MAP_BYTES: u32 = 128;

fn reduction_name(op: AtomicOp) -> &'static str {
    match op {
        AtomicOp::Add | AtomicOp::FAdd => "add",
        AtomicOp::Max | AtomicOp::UMax => "max",
        AtomicOp::Min | AtomicOp::UMin => "min",
        AtomicOp::And => "and",
        AtomicOp::Or => "or",
        AtomicOp::Xor => "xor",
        AtomicOp::Exchange => unreachable!("no descriptor exchanges"),
    }
}

impl Emitter<'_> {
    pub(super) fn mbarrier(&mut self, op: BarrierOp, args: &[Val]) {
        let barrier = self.address(args[0], 0);
        if op == BarrierOp::Wait {
            return self.wait_for_phase(&barrier, args[1], args[2]);
        }
        let guard = self.guard(args[1]);
        match op {
            BarrierOp::Init { count } => put!(self, "{guard}mbarrier.init.shared.b64 {barrier}, {count}"),
            BarrierOp::Invalidate => put!(self, "{guard}mbarrier.inval.shared.b64 {barrier}"),
            BarrierOp::Expect { bytes } => put!(
                self,
                "{guard}mbarrier.arrive.expect_tx.shared.b64 _, {barrier}, {bytes}"
            ),
            BarrierOp::Arrive { count: 1 } => put!(self, "{guard}mbarrier.arrive.shared.b64 _, {barrier}"),
            BarrierOp::Arrive { count } => put!(self, "{guard}mbarrier.arrive.shared.b64 _, {barrier}, {count}"),
            BarrierOp::ArriveAfterCopies { increments } => {
                let counting = if increments { "" } else { ".noinc" };
                put!(self, "{guard}cp.async.mbarrier.arrive{counting}.shared.b64 {barrier}");
            }
            BarrierOp::Wait => unreachable!("a wait was emitted above"),
        }
    }

    fn wait_for_phase(&mut self, barrier: &str, predicate: Val, parity: Val) {
        let [again, end] = [self.label(), self.label()];
        let is_conditional = self.program.constant(predicate) != Some(1);
        if is_conditional {
            let predicate = self.in_register(predicate);
            put!(self, "@!{predicate} bra.uni $L{end}");
        }
        // `try_wait` sleeps for a while before it gives up.
        let test = if self.program.target.has(Feature::Tma) {
            "try_wait"
        } else {
            "test_wait"
        };
        let parity = self.registers.read(parity);
        let has_ended = self.registers.fresh(Width::Bool);
        self.place(again);
        put!(
            self,
            "mbarrier.{test}.parity.shared.b64 {has_ended}, {barrier}, {parity}"
        );
        put!(self, "@!{has_ended} bra $L{again}");
        if is_conditional {
            self.place(end);
        }
    }

    pub(super) fn tma(&mut self, op: Tma, args: &[Val]) {
        match op {
            Tma::WriteMap { rank, format } => self.write_map(rank, format, args),
            Tma::PublishMap => {
                let [to, from] = [args[0], args[1]].map(|address| self.address(address, 0));
                let copy = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned";
                put!(self, "{copy} {to}, {from}, {MAP_BYTES}");
            }
            Tma::AcquireMap => {
                let map = self.address(args[0], 0);
                put!(self, "fence.proxy.tensormap::generic.acquire.gpu {map}, {MAP_BYTES}");
            }
            Tma::Load => {
                let guard = self.guard(args[0]);
                let [tile, barrier] = [args[2], args[3]].map(|address| self.address(address, 0));
                let (rank, source) = self.tensor_place(args[1], &args[4..]);
                // Hopper's first assemblers know only the form for clusters.
                let space = if self.program.target == Target::Sm90 {
                    "cluster"
                } else {
                    "cta"
                };
                let copy = format!("cp.async.bulk.tensor.{rank}d.shared::{space}.global.mbarrier::complete_tx::bytes");
                put!(self, "{guard}{copy} {tile}, {source}, {barrier}");
            }
            Tma::Store(reduce) => {
                let guard = self.guard(args[0]);
                let tile = self.address(args[2], 0);
                let (rank, destination) = self.tensor_place(args[1], &args[3..]);
                let copy = match reduce.map(reduction_name) {
                    Some(name) => format!("cp.reduce.async.bulk.tensor.{rank}d.global.shared::cta.{name}.bulk_group"),
                    None => format!("cp.async.bulk.tensor.{rank}d.global.shared::cta.bulk_group"),
                };
                put!(self, "{guard}{copy} {destination}, {tile}");
            }
            Tma::Gather => {
                let guard = self.guard(args[0]);
                let [tile, barrier] = [args[2], args[3]].map(|address| self.address(address, 0));
                let (_, source) = self.tensor_place(args[1], &args[4..]);
                let copy = "cp.async.bulk.tensor.2d.shared::cta.global.tile::gather4.mbarrier::complete_tx::bytes";
                put!(self, "{guard}{copy} {tile}, {source}, {barrier}");
            }
            Tma::Scatter => {
                let guard = self.guard(args[0]);
                let tile = self.address(args[2], 0);
                let (_, destination) = self.tensor_place(args[1], &args[3..]);
                let copy = "cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group";
                put!(self, "{guard}{copy} {destination}, {tile}");
            }
            Tma::Commit => put!(self, "cp.async.bulk.commit_group"),
            Tma::Wait { pending, reads_only } => {
                let what = if reads_only { ".read" } else { "" };
                put!(self, "cp.async.bulk.wait_group{what} {pending}");
            }
        }
    }

    /// The number of dimensions, and `[map, {coordinates}]`.
    fn tensor_place(&mut self, map: Val, coordinates: &[Val]) -> (usize, String) {
        let map = self.in_register(map);
        let coordinates = self.all_in_registers(coordinates);
        (coordinates.len(), format!("[{map}, {}]", Vector(coordinates.iter())))
    }

    fn write_map(&mut self, rank: usize, format: MapFormat, args: &[Val]) {
        let map = self.address(args[0], 0);
        let guard = self.guard(args[1]);
        let mut values = self.all_in_registers(&args[2..]).into_iter();
        let mut next = || values.next().expect("the map has all its fields");
        let mut set = |field: &str, bits: u32, value: String| {
            put!(
                self,
                "{guard}tensormap.replace.tile.{field}.shared::cta.b1024.b{bits} {map}, {value}"
            );
        };
        set("global_address", 64, next().to_string());
        set("rank", 32, (rank - 1).to_string());
        let lists = [
            ("box_dim", 32, rank),
            ("global_dim", 32, rank),
            ("global_stride", 64, rank - 1),
            ("element_stride", 32, rank),
        ];
        for (field, bits, length) in lists {
            (0..length).for_each(|dimension| set(field, bits, format!("{dimension}, {}", next())));
        }
        set("elemtype", 32, format.element_type.to_string());
        set("interleave_layout", 32, "0".into());
        set("swizzle_mode", 32, format.swizzle.tensor_map_mode().to_string());
        set("fill_mode", 32, u8::from(format.pad_with_nan).to_string());
    }
}
