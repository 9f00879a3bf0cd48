//! Follows what masked loads fill in through a kernel's arithmetic.
//!
//! An [`Edge`] is a set of lanes: those on one side of a comparison, such as where `lane < width` is false. For each
//! value and each edge, the analysis knows what those lanes hold, or else says nothing of them. The comparison itself
//! holds false there, so masks, selects and multiplications by a mask all follow from folding constants:
//!
//! ```text
//! live    = lane < width                  false
//! v       = load(.., live, other=0)       0, from this load
//! centred = v - mean                      not known, from this load
//! kept    = where(live, centred, 0)       0, by the author's choice
//! ```
//!
//! Where two different masks meet along one axis, either may cover the other's lanes, so nothing is said.

mod arithmetic;
mod combiner;
mod identity;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

pub(super) use self::combiner::Combiner;
use self::identity::{Identities, move_axes};
use super::kernel::Kernel;
use crate::ir::{BlockId, Elementwise, FloatOp, IntOp, IntPredicate, Op, OpKind, Scalar, Value};

/// A value's further edges are dropped.
const MOST_EDGES: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Edge {
    /// The sides of a `<`, each by the first value that is equal to it. Any other condition is itself twice.
    pub compared: [Value; 2],
    /// Whether these are the lanes where it holds.
    holds: bool,
    /// A bit for each axis along which it varies.
    pub axes: u32,
    /// Whether it compares an index that runs through several axes. It may then cut between whole rows.
    pub is_flat: bool,
    /// Whether the lanes come after the others, as those past a tensor's end do.
    pub is_trailing: bool,
}

/// The load that some lanes' contents come from.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub load: &'a Op,
    /// Whether it has no `other`.
    pub is_undefined: bool,
    /// Whether its `other` is neither missing nor zero, and so was chosen for what follows.
    is_chosen: bool,
    /// The op that made the lanes differ from the fill.
    pub changed_by: Option<&'a Op>,
    /// The op that joined them to a value that a loop carries, and the position of its operand that brought them.
    pub joined_by: Option<(&'a Op, usize)>,
    /// Whether they no longer lie as they do in the load's mask.
    pub is_moved: bool,
    /// Whether they only decided a select, by a comparison that they may never pass.
    pub is_compared: bool,
}

/// What one value holds in the lanes of one edge.
#[derive(Clone, Copy)]
pub(super) struct Lanes<'a> {
    pub edge: Edge,
    pub bits: Option<u64>,
    /// Absent if it is a constant that the author put there.
    pub source: Option<Source<'a>>,
}

type Contents<'a> = SmallVec<[Lanes<'a>; 1]>;

pub(super) struct Padding<'k, 'a> {
    kernel: &'k Kernel<'a>,
    identities: Identities,
    contents: SecondaryMap<Value, Contents<'a>>,
}

impl<'k, 'a> Padding<'k, 'a> {
    pub(super) fn of(kernel: &'k Kernel<'a>) -> Self {
        let mut padding = Self {
            kernel,
            identities: Identities::of(kernel),
            contents: SecondaryMap::new(),
        };
        padding.block(kernel.function.entry());
        padding
    }

    pub(super) fn lanes_of(&self, value: Value) -> &[Lanes<'a>] {
        &self.contents[value]
    }

    fn block(&mut self, block: BlockId) {
        let function = self.kernel.function;
        for op in function[block].ops.iter().map(|&op| &function[op]) {
            if op.kind.is_control_flow() {
                op.regions.iter().for_each(|&region| self.block(region));
                self.leave_regions(op);
            } else if let Some(&result) = op.results.first().filter(|&&result| function.ty(result).is_tensor()) {
                let mut contents = self.first_result(op);
                contents.retain(|lanes| lanes.edge.axes != 0 && (lanes.bits.is_some() || lanes.source.is_some()));
                if contents.is_empty() && self.kernel.scalar(result) == Scalar::I1 {
                    contents = self.own_edges(result);
                }
                contents.truncate(MOST_EDGES);
                self.contents[result] = contents;
            }
        }
    }

    /// A loop's results hold what its last trip yields, and a branch's what both sides agree on.
    fn leave_regions(&mut self, op: &Op) {
        let function = self.kernel.function;
        let yielded =
            |region: usize, position: usize| function[function.terminator(op.regions[region])].operands[position];
        for (position, &result) in op.results.iter().enumerate() {
            self.contents[result] = match op.kind {
                OpKind::For(_) => self.contents[yielded(0, position)].clone(),
                OpKind::If => {
                    let others = &self.contents[yielded(1, position)];
                    let agrees = |own: &Lanes| others.iter().any(|it| (it.edge, it.bits) == (own.edge, own.bits));
                    self.contents[yielded(0, position)]
                        .iter()
                        .copied()
                        .filter(agrees)
                        .collect()
                }
                _ => Contents::new(),
            };
        }
    }

    fn first_result(&self, op: &'a Op) -> Contents<'a> {
        match op.kind {
            OpKind::Load(_) => self.load(op),
            OpKind::Elementwise(Elementwise::CmpInt(predicate)) if self.is_of_indices(op) => {
                self.comparison(op, predicate)
            }
            OpKind::Elementwise(kind) => self.elementwise(op, kind),
            OpKind::Reduce { axis } => self.reduction(op, axis),
            OpKind::Dot(_) => self.dot(op),
            _ if op.operands.len() == 1 => {
                let moved =
                    |lanes: &Lanes<'a>| Some(lanes.along(move_axes(self.kernel.function, op, lanes.edge.axes)?));
                self.contents[op.input()].iter().filter_map(moved).collect()
            }
            _ => Contents::new(),
        }
    }

    fn is_of_indices(&self, comparison: &Op) -> bool {
        let mut lanes = comparison.operands.iter().flat_map(|&operand| &self.contents[operand]);
        lanes.all(|lanes| lanes.source.is_none())
    }

    fn comparison(&self, op: &Op, predicate: IntPredicate) -> Contents<'a> {
        use IntPredicate::*;
        let sides = op.binary();
        let (less, greater, is_negated) = match predicate {
            Slt | Ult => (sides.lhs, sides.rhs, false),
            Sgt | Ugt => (sides.rhs, sides.lhs, false),
            Sge | Uge => (sides.lhs, sides.rhs, true),
            Sle | Ule => (sides.rhs, sides.lhs, true),
            Eq | Ne => return Contents::new(),
        };
        let axes = [less, greater].map(|side| self.identities.axes(side));
        let is_always_less = self
            .kernel
            .number(greater)
            .is_some_and(|limit| self.kernel.ranges.is_below(less, limit));
        let side = |holds: bool| Lanes {
            edge: Edge {
                compared: [less, greater].map(|side| self.identities.first(side)),
                holds,
                axes: axes[0] | axes[1],
                is_flat: axes.iter().any(|axes| axes.count_ones() > 1),
                is_trailing: (axes[0] != 0) != holds,
            },
            bits: Some((holds != is_negated).into()),
            source: None,
        };
        match is_always_less {
            true => Contents::from_iter([side(true)]),
            false => Contents::from_iter([false, true].map(side)),
        }
    }

    /// For a condition that is no `<`, and is not made of any.
    fn own_edges(&self, condition: Value) -> Contents<'a> {
        let axes = self.identities.axes(condition);
        let side = |holds: bool| Lanes {
            edge: Edge {
                compared: [self.identities.first(condition); 2],
                holds,
                axes,
                is_flat: axes.count_ones() > 1,
                is_trailing: true,
            },
            bits: Some(holds.into()),
            source: None,
        };
        [false, true].into_iter().filter(|_| axes != 0).map(side).collect()
    }

    fn load(&self, op: &'a Op) -> Contents<'a> {
        let load = op.memory();
        let Some(mask) = load.mask else { return Contents::new() };
        let bits = load.other.map_or(Some(0), |other| self.kernel.function.constant(other));
        let source = Source {
            load: op,
            is_undefined: load.other.is_none(),
            is_chosen: bits != Some(0),
            changed_by: None,
            joined_by: None,
            is_moved: false,
            is_compared: false,
        };
        let masked = self.contents[mask]
            .iter()
            .filter(|lanes| lanes.bits == Some(0) && bits.is_some());
        let filled = masked.map(|lanes| Lanes {
            edge: lanes.edge,
            bits,
            source: Some(source),
        });
        filled.collect()
    }

    /// Rows that are masked whole stay so.
    fn reduction(&self, op: &Op, axis: u32) -> Contents<'a> {
        let below = (1 << axis) - 1;
        let keeps_zero = Combiner::of(self.kernel, op).is_some();
        let whole_rows = self.contents[op.operands[0]]
            .iter()
            .filter(|lanes| lanes.edge.axes >> axis & 1 == 0);
        let zeros = whole_rows.filter(|lanes| keeps_zero && lanes.bits == Some(0));
        zeros
            .map(|lanes| {
                lanes
                    .along(lanes.edge.axes & below | lanes.edge.axes >> 1 & !below)
                    .moved()
            })
            .collect()
    }

    /// A's masked rows, and B's masked columns, are the result's.
    fn dot(&self, op: &'a Op) -> Contents<'a> {
        let dot = op.dot();
        let rank = self.kernel.function.ty(dot.result).shape.len();
        let addition = match self.kernel.scalar(dot.result).is_float() {
            true => Elementwise::Float(FloatOp::Add),
            false => Elementwise::Int(IntOp::Add),
        };
        let mut contents = Contents::new();
        for (factor, kept_axis) in [(dot.a, rank - 2), (dot.b, rank - 1)] {
            let zeros = self.contents[factor]
                .iter()
                .filter(|it| it.edge.axes == 1 << kept_axis && it.bits == Some(0));
            contents
                .extend(zeros.filter_map(|product| self.accumulate(op, addition, product.moved(), dot.accumulator)));
        }
        contents
    }
}

impl Lanes<'_> {
    fn along(mut self, axes: u32) -> Self {
        if axes == self.edge.axes {
            return self;
        }
        self.edge.axes = axes;
        self.moved()
    }

    fn moved(mut self) -> Self {
        if let Some(source) = &mut self.source {
            source.is_moved = true;
        }
        self
    }
}
