//! The registers that a thread's live tensors take.
//!
//! The assembler interleaves a chain of elementwise ops, so their results never exist whole. Tensors are therefore counted
//! only where they must: after a load, and at a dot, an exchange between threads, or a loop's end.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::{
    demand::{Demands, held},
    kernel::Kernel,
    work::{Pressure, Route, Unit},
};
use crate::{
    Scalar,
    ir::{BlockId, Cast, Def, Elementwise, Function, OpId, OpKind, SharedOp, Value},
};

/// The most registers that are worth filling from shared memory ahead of their use.
const MOST_STREAMED: f64 = 64.0;

pub(super) fn pressures(kernel: &Kernel, demands: &Demands) -> SecondaryMap<BlockId, Pressure> {
    let mut walker = Walker {
        kernel,
        function: &kernel.function,
        demands,
        peaks: SecondaryMap::new(),
    };
    walker.block(kernel.function.entry(), FxHashSet::default());
    walker.peaks
}

struct Walker<'a> {
    kernel: &'a Kernel,
    function: &'a Function,
    demands: &'a Demands,
    peaks: SecondaryMap<BlockId, Pressure>,
}

impl Walker<'_> {
    /// Goes backwards from the end of `block`, at which `live` is.
    fn block(&mut self, block: BlockId, mut live: FxHashSet<Value>) {
        let function = self.function;
        let own: FxHashSet<Value> = function[block]
            .ops
            .iter()
            .flat_map(|&op| &function[op].results)
            .copied()
            .collect();
        for &id in function[block].ops.iter().rev() {
            let op = &function[id];
            let is_load = matches!(op.kind, OpKind::Load(_));
            if is_load || op.as_dot().is_some() {
                let factors = op.as_dot().into_iter().flat_map(|dot| dot.factors());
                live.extend(factors);
                self.note(block, &live, &own, is_load);
            }
            op.results.iter().for_each(|result| _ = live.remove(result));
            if op.kind.is_control_flow() {
                let free: Vec<Value> = op
                    .regions
                    .iter()
                    .flat_map(|&region| function.free_values(region))
                    .collect();
                if matches!(op.kind, OpKind::For(_) | OpKind::While) {
                    live.extend(&free);
                }
                op.regions.iter().for_each(|&region| self.block(region, live.clone()));
                live.extend(free);
            } else if matches!(op.kind, OpKind::Reduce { .. }) {
                self.note(block, &live, &own, false);
            }
            live.extend(op.operands.iter().filter(|&&operand| function.ty(operand).is_tensor()));
            if matches!(op.kind, OpKind::Scan { .. } | OpKind::ConvertLayout | OpKind::Yield) {
                self.note(block, &live, &own, false);
            }
        }
    }

    /// `own` has the results of the block's ops. While loads are in flight, nothing has been widened yet.
    fn note(&mut self, block: BlockId, live: &FxHashSet<Value>, own: &FxHashSet<Value>, is_loading: bool) {
        let mut pressure = Pressure::default();
        for &value in live {
            let (source, registers) = self.registers(value, is_loading && own.contains(&value));
            match source {
                Some(op) if self.function[op].kind == OpKind::Shared(SharedOp::Load) && own.contains(&value) => {
                    pressure.streamed += registers;
                }
                _ => pressure.held += registers,
            }
        }
        pressure.streamed = pressure.streamed.min(MOST_STREAMED);
        let weight = |pressure: Pressure| pressure.held + pressure.streamed / 2.0;
        if weight(pressure) > weight(self.peaks[block]) {
            self.peaks[block] = pressure;
        }
    }

    /// The op whose result holds `value`'s elements, and the registers that it takes.
    fn registers(&self, mut value: Value, is_narrow: bool) -> (Option<OpId>, f64) {
        let function = self.function;
        loop {
            let ty = function.ty(value);
            if !ty.is_tensor() || !self.demands[value].is_data || ty.elem.scalar() == Scalar::I1 {
                return (None, 0.0);
            }
            let registers = held(function, value) * f64::from(ty.elem.storage().bytes()) / 4.0;
            let Def::Result(id, _) = function.values[value].def else {
                return (None, registers);
            };
            let op = &function[id];
            let is_copied = self
                .kernel
                .accesses
                .get(&id)
                .is_some_and(|method| method.route != Route::Registers);
            let is_in_tensor_memory = self.kernel.units.get(&id) == Some(&Unit::TensorMemory);
            match op.kind {
                _ if is_copied || is_in_tensor_memory => return (None, 0.0),
                OpKind::Constant(_) | OpKind::Splat | OpKind::MakeRange { .. } => return (None, 0.0),
                OpKind::Broadcast => value = op.input(),
                OpKind::Elementwise(Elementwise::Cast(Cast::Float(_)))
                    if is_narrow && function.ty(op.input()).elem.scalar().bits() < ty.elem.scalar().bits() =>
                {
                    value = op.input();
                }
                _ => return (Some(id), registers),
            }
        }
    }
}
