//! Ops that run a region on scalars: reductions, scans and maps.
//!
//! Reductions and scans combine neighbours in a tree, as a GPU does. Summing in a row would lose more precision.

use super::{Data, Machine, Ran, Values, control::Task};
use crate::{ir::Op, layout::stride};

/// The operands' elements, changed in place.
struct Columns(Vec<Vec<u64>>);

impl Columns {
    fn new(operands: &[Data]) -> Self {
        Self(operands.iter().map(|operand| operand.to_vec()).collect())
    }
}

/// Where each run along `axis` starts, how far apart its elements are, and how many it has.
fn runs(shape: &[u32], axis: usize) -> (impl Iterator<Item = usize> + Clone + use<>, usize, usize) {
    let step = stride(shape, axis) as usize;
    let length = shape[axis] as usize;
    let count = shape.iter().product::<u32>() as usize / length;
    (
        (0..count).map(move |run| run / step * step * length + run % step),
        step,
        length,
    )
}

impl<'m> Machine<'m> {
    /// Combines the elements at `left` and `right`, into `right`.
    fn combine(&mut self, task: &mut Task<'m>, op: &Op, columns: &mut Columns, left: usize, right: usize) -> Ran<()> {
        let pair = [left, right]
            .into_iter()
            .flat_map(|at| columns.0.iter().map(move |column| Data::One(column[at])))
            .collect();
        let combined = self.combiner(task, op.regions[0], pair)?;
        columns
            .0
            .iter_mut()
            .zip(combined)
            .for_each(|(column, value)| column[right] = value[0]);
        Ok(())
    }

    /// Leaves in each element the combination of the largest aligned group that ends there.
    fn sweep_up(
        &mut self,
        task: &mut Task<'m>,
        op: &Op,
        columns: &mut Columns,
        length: usize,
        place: &impl Fn(usize) -> usize,
    ) -> Ran<()> {
        for gap in (0..length.ilog2()).map(|level| 1 << level) {
            (2 * gap - 1..length)
                .step_by(2 * gap)
                .try_for_each(|at| self.combine(task, op, columns, place(at - gap), place(at)))?;
        }
        Ok(())
    }

    pub(super) fn reduce(&mut self, task: &mut Task<'m>, op: &Op, axis: usize, operands: &[Data]) -> Ran<Values> {
        let (starts, step, length) = runs(&task.frame().ty(op.operands[0]).shape, axis);
        let mut columns = Columns::new(operands);
        starts
            .clone()
            .try_for_each(|start| self.sweep_up(task, op, &mut columns, length, &|at| start + at * step))?;
        Ok(columns
            .0
            .iter()
            .map(|column| {
                starts
                    .clone()
                    .map(|start| column[start + (length - 1) * step])
                    .collect::<Vec<_>>()
                    .into()
            })
            .collect())
    }

    pub(super) fn scan(
        &mut self,
        task: &mut Task<'m>,
        op: &Op,
        axis: usize,
        reverse: bool,
        operands: &[Data],
    ) -> Ran<Values> {
        let (starts, step, length) = runs(&task.frame().ty(op.operands[0]).shape, axis);
        let mut columns = Columns::new(operands);
        for start in starts {
            let place = |at| start + step * if reverse { length - 1 - at } else { at };
            self.sweep_up(task, op, &mut columns, length, &place)?;
            for gap in (0..length.ilog2()).rev().map(|level| 1 << level) {
                (3 * gap - 1..length)
                    .step_by(2 * gap)
                    .try_for_each(|at| self.combine(task, op, &mut columns, place(at - gap), place(at)))?;
            }
        }
        Ok(columns.0.into_iter().map(Data::from).collect())
    }

    pub(super) fn map(&mut self, task: &mut Task<'m>, op: &Op, pack: usize, operands: &[Data]) -> Ran<Values> {
        let count = operands[0].len();
        let mut results = vec![vec![0; count]; op.results.len()];
        for start in (0..count).step_by(pack) {
            // A tensor smaller than one group fills it with copies.
            let group = || (start..start + pack).map(|at| at % count);
            let arguments = operands
                .iter()
                .flat_map(|operand| group().map(|at| Data::One(operand[at])))
                .collect();
            let mapped = self.combiner(task, op.regions[0], arguments)?;
            for (result, values) in results.iter_mut().zip(mapped.chunks(pack)) {
                group().zip(values).for_each(|(at, value)| result[at] = value[0]);
            }
        }
        Ok(results.into_iter().map(Data::from).collect())
    }
}
