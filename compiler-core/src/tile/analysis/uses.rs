//! Where each value goes: to the ops that use it, and into and out of regions.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use crate::ir::{Function, Op, OpKind, Value, dense_map};

pub(crate) struct Uses<'a> {
    users: SecondaryMap<Value, SmallVec<[&'a Op; 2]>>,
    destinations: SecondaryMap<Value, SmallVec<[Value; 2]>>,
}

impl<'a> Uses<'a> {
    pub(crate) fn of(function: &'a Function, ops: &[&'a Op]) -> Self {
        let mut users = dense_map::<_, SmallVec<_>>(function.values.len());
        let mut destinations = SecondaryMap::<_, SmallVec<_>>::new();
        for &op in ops {
            op.operands.iter().for_each(|&operand| users[operand].push(op));
            let mut pass =
                |from: &[Value], to: &[Value]| from.iter().zip(to).for_each(|(&a, &b)| destinations[a].push(b));
            let yields = |region: usize| &function[function.terminator(op.regions[region])].operands[..];
            let args = |region: usize| &function[op.regions[region]].args[..];
            match op.kind {
                OpKind::For(_) => {
                    pass(op.for_loop().initial, &args(0)[1..]);
                    pass(yields(0), &args(0)[1..]);
                    pass(&args(0)[1..], &op.results);
                }
                OpKind::While => {
                    pass(&op.operands, args(0));
                    pass(&yields(0)[1..], args(1));
                    pass(&yields(0)[1..], &op.results);
                    pass(yields(1), args(0));
                }
                OpKind::If | OpKind::WarpSpecialize(_) => {
                    (0..op.own_regions().len()).for_each(|region| pass(yields(region), &op.results))
                }
                OpKind::Reduce { .. } | OpKind::Scan { .. } => {
                    args(0)
                        .chunks(op.operands.len())
                        .for_each(|side| pass(&op.operands, side));
                    pass(yields(0), &op.results);
                }
                OpKind::MapElementwise { pack } => {
                    let spread =
                        |values: &[Value]| values.iter().flat_map(|&v| vec![v; pack as usize]).collect::<Vec<_>>();
                    pass(&spread(&op.operands), args(0));
                    pass(yields(0), &spread(&op.results));
                }
                _ => {}
            }
        }
        Self { users, destinations }
    }

    /// Once for each use.
    pub(crate) fn users(&self, value: Value) -> &[&'a Op] {
        &self.users[value]
    }

    /// The arguments of regions and the results of ops with regions that `value` becomes.
    pub(crate) fn destinations(&self, value: Value) -> &[Value] {
        &self.destinations[value]
    }

    /// Gives each value the union of the sets, as bits, of the `seeds` that it depends on. `passes` says whether an op's
    /// results depend on one of its operands, other than by way of a region.
    pub(crate) fn spread(
        &self,
        function: &Function,
        seeds: impl IntoIterator<Item = (Value, u64)>,
        passes: impl Fn(&Op, Value) -> bool,
    ) -> SecondaryMap<Value, u64> {
        let mut sets = dense_map::<Value, u64>(function.values.len());
        let mut pending = Vec::from_iter(seeds);
        while let Some((value, added)) = pending.pop() {
            if added & !sets[value] == 0 {
                continue;
            }
            sets[value] |= added;
            let mut reach = |next: &Value| pending.push((*next, added));
            self.destinations(value).iter().for_each(&mut reach);
            for user in self.users(value).iter().filter(|user| passes(user, value)) {
                match user.as_for() {
                    Some(counted) if ![counted.lower, counted.upper, counted.step].contains(&value) => {}
                    Some(counted) => function[counted.body].args.iter().for_each(&mut reach),
                    None => user.results.iter().for_each(&mut reach),
                }
            }
        }
        sets
    }
}
