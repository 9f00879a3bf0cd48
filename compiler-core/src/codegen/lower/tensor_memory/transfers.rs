//! Moves tiles between registers and tensor memory. Each load and store is waited for at once, as in Triton.

use smallvec::SmallVec;

use super::QUARTERS;
use crate::{
    Diagnostic, Scalar,
    ir::{Elementwise, FloatOp, IntPredicate, Op, RowExtreme, TensorStoreOp, Value},
    layout::{Bases, Layout, Place, Places, TensorTransfer, spread},
    lower::{Lowerer, math, memory::groups},
    thread::{self, Int, Nvidia, Tcgen05, TensorAccess, TensorUse, Val, Width},
};

/// The most registers of one instruction. With more, ptxas has too little freedom to schedule.
const MOST_REGISTERS: u32 = 32;

/// How some warps reach a tile.
struct Route {
    places: Places,
    /// The layout that the instructions take or give.
    layout: Layout,
    transfer: TensorTransfer,
    /// Of this warp's first cell.
    address: Val,
}

impl Route {
    /// Each instruction, with the thread's elements that it moves.
    fn instructions(&self) -> Vec<(TensorAccess, SmallVec<[usize; 8]>)> {
        let moved = [&self.transfer.in_register[..], &self.transfer.registers].concat();
        let instruction = |group: SmallVec<[usize; 8]>| {
            let access = TensorAccess {
                shape: self.transfer.shape,
                is_packed: self.transfer.is_packed,
                offset: self.places.of(self.layout.index_of(group[0])).address(),
            };
            (access, group)
        };
        groups(&self.layout, &moved).into_iter().map(instruction).collect()
    }

    fn elements_per_register(&self) -> usize {
        1 << self.transfer.in_register.len()
    }

    /// How far apart a register's elements are, counted in elements. Bytes with a `colStride` of 2 are 2 apart.
    fn spacing(&self) -> usize {
        match self.transfer.in_register.first() {
            Some(&bit) if !self.transfer.is_packed => (self.places.of(bit).byte / self.places.element_bytes) as usize,
            _ => 1,
        }
    }
}

impl Lowerer<'_> {
    /// The route is in `wanted` if an instruction has that layout.
    fn route(&mut self, op: &Op, tile: Value, wanted: &Layout) -> Result<Route, Diagnostic> {
        if self.warps.count < QUARTERS || !self.warps.first.is_multiple_of(QUARTERS) {
            return Err(self.refuse(
                op,
                "needs whole warpgroups of 4 warps, since a warp reaches a quarter of the lanes",
            ));
        }
        if self.scalar(tile).bits() > 32 {
            return Err(self.refuse(op, "moves elements of at most 32 bits"));
        }
        let places = self.places(tile);
        let program_warps = self.b.threads / self.settings.target.warp_size();
        let limit = self
            .settings
            .max_registers
            .unwrap_or(self.settings.target.register_limit(program_warps));
        let most_registers = (limit / 2).clamp(1, MOST_REGISTERS);
        let mut layouts = [wanted.clone(), places.register_layout(self.threads())].into_iter();
        let found = layouts.find_map(|layout| Some((TensorTransfer::find(&places, &layout, most_registers)?, layout)));
        let Some((transfer, layout)) = found else {
            return Err(self.refuse(op, "needs a tile of whole blocks of rows"));
        };

        let quarters = [32, 64].map(Place::lane).into_iter();
        let further = layout.warps[2..].iter().map(|&bit| places.of(bit));
        let bases: Bases = quarters.chain(further).map(Place::address).collect();
        let warp = self.warp_id();
        let of_warp = self.b.linear_map(warp, &bases);
        Ok(Route {
            address: self.b.int(Int::Add, self.get(tile)[0], of_warp),
            places,
            layout,
            transfer,
        })
    }

    pub(super) fn tensor_load(&mut self, op: &Op, extreme: Option<RowExtreme>) -> Result<(), Diagnostic> {
        let tile = op.source();
        let result = op.results[0];
        let scalar = self.scalar(tile);
        let wanted = self.layout(result);
        let route = self.route(op, tile, &wanted)?;

        self.touch_columns(tile, TensorUse::Load);
        self.tcgen05(Tcgen05::FenceAfterSync, &[]);
        let mut loaded = Vec::new();
        for (access, group) in route.instructions() {
            let widths = vec![Width::B32; group.len() / route.elements_per_register()];
            let load = thread::Op::Nvidia(Nvidia::Tcgen05(Tcgen05::Load(access)));
            loaded.push((group, self.b.effect(load, &[route.address], &widths)));
        }
        self.tcgen05(Tcgen05::WaitForLoads, &[]);
        self.tcgen05(Tcgen05::FenceBeforeSync, &[]);

        let mut elements = vec![route.address; route.layout.register_count()];
        for (group, words) in loaded {
            for (registers, word) in group.chunks(route.elements_per_register()).zip(words) {
                let fields = self.elements_of(&[word], scalar).into_iter().step_by(route.spacing());
                registers
                    .iter()
                    .zip(fields)
                    .for_each(|(&at, field)| elements[at] = field);
            }
        }
        let columns = [(scalar, elements)];
        let elements = self
            .convert(&columns, &route.layout, &wanted, "a tile from tensor memory")
            .remove(0);
        self.set(result, elements);
        if let Some(extreme) = extreme {
            self.row_extremes(result, op.results[op.results.len() - 1], extreme);
        }
        Ok(())
    }

    pub(super) fn tensor_store(&mut self, op: &Op, store: TensorStoreOp) -> Result<(), Diagnostic> {
        let scalar = self.scalar(store.tile);
        let given = self.layout(store.value);
        let route = self.route(op, store.tile, &given)?;
        let columns = [(scalar, self.get(store.value).to_vec())];
        let elements = self
            .convert(&columns, &given, &route.layout, "a tile for tensor memory")
            .remove(0);

        // Of the warpgroups that hold copies, the first stores.
        let copying_warps = route.layout.copy_mask() >> route.layout.lanes.len();
        let copying_warpgroups = copying_warps & !(QUARTERS - 1);
        let warp = self.warp_id();
        let copy = self.b.int_by(Int::And, warp, copying_warpgroups.into());
        let mut stores = self.b.cmp_to(IntPredicate::Eq, copy, 0);
        if let Some(predicate) = store.predicate {
            stores = self.b.int(Int::And, stores, self.get(predicate)[0]);
        }
        self.touch_columns(store.tile, TensorUse::Store);
        self.when(stores, |lowerer| {
            lowerer.tcgen05(Tcgen05::FenceAfterSync, &[]);
            let zero = lowerer.b.word(0);
            for (access, group) in route.instructions() {
                let mut args = vec![route.address];
                for registers in group.chunks(route.elements_per_register()) {
                    let mut fields = vec![zero; registers.len() * route.spacing()];
                    for (field, &at) in fields.iter_mut().step_by(route.spacing()).zip(registers) {
                        *field = elements[at];
                    }
                    args.extend(lowerer.b.pack(&fields, scalar));
                }
                lowerer.tcgen05(Tcgen05::Store(access), &args);
            }
            lowerer.tcgen05(Tcgen05::WaitForStores, &[]);
            lowerer.tcgen05(Tcgen05::FenceBeforeSync, &[]);
        });
        Ok(())
    }

    /// sm_103 can do this as it loads. Here it is done in registers, which the whole family can.
    fn row_extremes(&mut self, loaded: Value, result: Value, extreme: RowExtreme) {
        const PURPOSE: &str = "the extremes of rows";
        let combine = match (extreme.is_max, extreme.propagate_nan) {
            (true, true) => FloatOp::Maximum,
            (true, false) => FloatOp::MaxNum,
            (false, true) => FloatOp::Minimum,
            (false, false) => FloatOp::MinNum,
        };
        let columns = self.function.ty(loaded).shape[1] - 1;
        let given = self.layout(loaded);
        let layout = Self::gathered_in_warp(&given, columns, false);
        let held = [(Scalar::F32, self.get(loaded).to_vec())];
        let mut elements = self.convert(&held, &given, &layout, PURPOSE).remove(0);
        if extreme.of_magnitudes {
            elements = self.on_floats(FloatOp::Abs, &[&elements]);
        }

        let by_row = layout.without(columns);
        let in_thread = columns & layout.register_mask();
        let column_of_elements = |column: u32| -> Vec<Val> {
            let index = |row| spread(by_row.index_of(row), !columns) | spread(column, in_thread);
            let rows = 0..by_row.register_count();
            rows.map(|row| elements[layout.register_of(index(row))]).collect()
        };
        let mut extremes = column_of_elements(0);
        for column in 1..1 << in_thread.count_ones() {
            extremes = self.on_floats(combine, &[&extremes, &column_of_elements(column)]);
        }
        for lane_bit in (0..layout.lanes.len()).filter(|&at| layout.lanes[at] & columns != 0) {
            let shuffle = thread::Op::ShuffleXor(1 << lane_bit);
            let others: Vec<Val> = extremes.iter().map(|&own| self.shuffle(&shuffle, own, &[])).collect();
            extremes = self.on_floats(combine, &[&extremes, &others]);
        }
        let extremes = self
            .convert(&[(Scalar::F32, extremes)], &by_row, &self.layout(result), PURPOSE)
            .remove(0);
        self.set(result, extremes);
    }

    fn on_floats(&mut self, op: FloatOp, operands: &[&[Val]]) -> Vec<Val> {
        let operands: Vec<_> = operands.iter().map(|&elements| (Scalar::F32, elements)).collect();
        math::elementwise(&mut self.b, Elementwise::Float(op), &operands, Scalar::F32)
    }
}
