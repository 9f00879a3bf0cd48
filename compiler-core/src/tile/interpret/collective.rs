//! Ops that run a region on scalars: reductions, scans and maps.
//!
//! Reductions and scans combine neighbours in a tree, as a GPU does. Summing in a row would lose more precision.

use rustc_hash::FxHashMap;

use super::{
    Data, Machine, Ran, Values,
    control::{Frame, Task},
};
use crate::{
    ir::{BlockId, Function, Op, OpKind, Value},
    layout::stride,
};

/// The operands' elements, changed in place.
struct Columns(Vec<Vec<u64>>);

impl Columns {
    fn new(operands: &[Data]) -> Self {
        Self(operands.iter().map(|operand| operand.to_vec()).collect())
    }
}

/// The rows of a tensor along one axis, each in the order in which it is combined.
pub(super) struct Runs {
    pub starts: Vec<usize>,
    pub length: usize,
    step: usize,
    reverse: bool,
}

/// One level of a tree of combinations.
struct Level {
    first: usize,
    gap: usize,
}

impl Runs {
    pub(super) fn new(shape: &[u32], axis: usize, reverse: bool) -> Self {
        let step = stride(shape, axis) as usize;
        let length = shape[axis] as usize;
        let count = shape.iter().product::<u32>() as usize / length;
        Self {
            starts: (0..count).map(|run| run / step * step * length + run % step).collect(),
            length,
            step,
            reverse,
        }
    }

    /// The index in the tensor of a run's element `at`.
    pub(super) fn place(&self, start: usize, at: usize) -> usize {
        start + self.step * if self.reverse { self.length - 1 - at } else { at }
    }

    fn gaps(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.length.ilog2()).map(|level| 1 << level)
    }
}

/// Whether a region only computes, so that it can run on many elements at once.
fn is_arithmetic(function: &Function, region: BlockId) -> bool {
    let mut ops = function[region].ops.iter().map(|&op| &function[op]);
    ops.all(|op| match op.kind {
        OpKind::Elementwise(_) | OpKind::Constant(_) => !function.ty(op.results[0]).is_tensor(),
        _ => op.kind == OpKind::Yield,
    })
}

impl<'m> Machine<'m> {
    /// Combines the two elements of each pair, into the second.
    fn combine(&mut self, task: &mut Task<'m>, op: &Op, columns: &mut Columns, pairs: &[[usize; 2]]) -> Ran<()> {
        let region = op.regions[0];
        let is_arithmetic = is_arithmetic(task.frame().function, region);
        for batch in pairs.chunks(if is_arithmetic { pairs.len().max(1) } else { 1 }) {
            let side = |side: usize| {
                let pick = move |column: &Vec<u64>| Data::from_fn(batch.len(), |at| column[batch[at][side]]);
                columns.0.iter().map(pick)
            };
            let arguments = side(0).chain(side(1)).collect();
            let combined = match is_arithmetic {
                true => self.combine_at_once(task.frame(), region, arguments)?,
                false => self.combiner(task, region, arguments)?,
            };
            for (column, values) in columns.0.iter_mut().zip(combined) {
                for (&[_, right], &bits) in batch.iter().zip(&*values) {
                    column[right] = bits;
                }
            }
        }
        Ok(())
    }

    /// Runs an arithmetic region with a row of elements in the place of each scalar.
    fn combine_at_once(&mut self, frame: &Frame, region: BlockId, arguments: Values) -> Ran<Values> {
        let function = frame.function;
        let count = arguments[0].len();
        let mut rows: FxHashMap<Value, Data> = function[region].args.iter().copied().zip(arguments).collect();
        for op in function[region].ops.iter().map(|&op| &function[op]) {
            self.spend(count as u64, op)?;
            let outer = |value: Value| Data::filled(count, frame.data(value)[0]);
            let row_of = |value: &Value| rows.get(value).cloned().unwrap_or_else(|| outer(*value));
            let operands: Values = op.operands.iter().map(row_of).collect();
            let row = match op.kind {
                OpKind::Elementwise(kind) => self.elementwise(function, op, kind, &operands),
                OpKind::Constant(bits) => Data::filled(count, bits),
                _ => return Ok(operands),
            };
            rows.insert(op.results[0], row);
        }
        unreachable!("a region ends in its terminator")
    }

    /// Combines each element at `first`, and every `2 * gap` after it in each run, with the one `gap` before it.
    fn sweep(&mut self, task: &mut Task<'m>, op: &Op, columns: &mut Columns, runs: &Runs, level: Level) -> Ran<()> {
        let Level { first, gap } = level;
        let mut pairs = Vec::new();
        for &start in &runs.starts {
            let ends = (first..runs.length).step_by(2 * gap);
            pairs.extend(ends.map(|end| [runs.place(start, end - gap), runs.place(start, end)]));
        }
        self.combine(task, op, columns, &pairs)
    }

    /// Leaves in each element the combination of the largest aligned group that ends there.
    fn sweep_up(&mut self, task: &mut Task<'m>, op: &Op, columns: &mut Columns, runs: &Runs) -> Ran<()> {
        runs.gaps().try_for_each(|gap| {
            let level = Level {
                first: 2 * gap - 1,
                gap,
            };
            self.sweep(task, op, columns, runs, level)
        })
    }

    pub(super) fn reduce(&mut self, task: &mut Task<'m>, op: &Op, axis: usize, operands: &[Data]) -> Ran<Values> {
        let runs = Runs::new(&task.frame().ty(op.operands[0]).shape, axis, false);
        let mut columns = Columns::new(operands);
        self.sweep_up(task, op, &mut columns, &runs)?;
        let last = |run: usize| runs.place(runs.starts[run], runs.length - 1);
        let totals = |column: &Vec<u64>| Data::from_fn(runs.starts.len(), |run| column[last(run)]);
        Ok(columns.0.iter().map(totals).collect())
    }

    pub(super) fn scan(
        &mut self,
        task: &mut Task<'m>,
        op: &Op,
        axis: usize,
        reverse: bool,
        operands: &[Data],
    ) -> Ran<Values> {
        let runs = Runs::new(&task.frame().ty(op.operands[0]).shape, axis, reverse);
        let mut columns = Columns::new(operands);
        self.sweep_up(task, op, &mut columns, &runs)?;
        for gap in runs.gaps().rev() {
            let level = Level {
                first: 3 * gap - 1,
                gap,
            };
            self.sweep(task, op, &mut columns, &runs, level)?;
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
