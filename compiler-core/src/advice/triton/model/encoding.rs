//! Layouts as Triton names them. Its passes compare the names, so two that place every element alike may still differ.

use std::{cell::RefCell, rc::Rc};

use cranelift_entity::{PrimaryMap, entity_impl};
use rustc_hash::FxHashMap;

use crate::{
    ir::Shape,
    layout::{Bases, Layout, Threads, axis_mask, bits_of, compress, spread, union},
    syntax,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Encoding(u32);
entity_impl!(Encoding, "#");

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Blocked(Blocked),
    /// What is left of `parent` when its dimension `axis` is reduced away.
    Slice {
        axis: u32,
        parent: Encoding,
    },
    /// The result of a matrix instruction.
    Matrix(Matrix),
    /// A, or B, of a dot whose result has the encoding `parent`. A lane holds `k_width` neighbours along K.
    Operand {
        side: usize,
        parent: Encoding,
        k_width: u32,
    },
    /// Any other, as it lays out one shape.
    Linear {
        layout: Layout,
        shape: Shape,
    },
}

/// Each list has an entry for each dimension. `order` starts from the fastest-changing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Blocked {
    pub per_thread: Shape,
    pub lanes: Shape,
    pub warps: Shape,
    pub order: Shape,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Matrix {
    pub unit: MatrixUnit,
    /// The M, N and K that one warp has of one instruction.
    pub tile: [u32; 3],
    pub warps: Shape,
    /// How many neighbouring tiles one warp has, along each dimension.
    pub tiles_per_warp: Shape,
    pub transposed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum MatrixUnit {
    MmaSync,
    Wgmma,
    Mfma { is_f64: bool },
    Wmma { version: u32 },
}

/// The dimensions, from the last to the first.
pub(super) fn row_major(rank: usize) -> Shape {
    (0..rank as u32).rev().collect()
}

impl Blocked {
    /// Deals the lanes, and then the warps, to the dimensions in `order`. The last takes whatever is left.
    pub(super) fn covering(shape: &[u32], per_thread: Shape, order: Shape, threads: Threads) -> Self {
        let mut lanes = Shape::from_elem(1, shape.len());
        let mut warps = lanes.clone();
        let mut lanes_left = 1 << threads.lane_bits;
        let mut warps_left = 1 << threads.warp_bits;
        for (at, axis) in order.iter().map(|&axis| axis as usize).enumerate() {
            let is_last = at + 1 == order.len();
            let wanted = if is_last {
                u32::MAX
            } else {
                shape[axis] / per_thread[axis]
            };
            lanes[axis] = wanted.clamp(1, lanes_left);
            warps[axis] = (wanted / lanes[axis]).clamp(1, warps_left);
            lanes_left /= lanes[axis];
            warps_left /= warps[axis];
        }
        Self {
            per_thread,
            lanes,
            warps,
            order,
        }
    }

    fn layout(&self, shape: &[u32]) -> Layout {
        Layout::blocked(shape, &self.per_thread, &self.lanes, &self.warps, &self.order)
    }
}

impl Matrix {
    fn attribute(&self) -> String {
        let Self { tile, warps, .. } = self;
        let (name, version, tile) = match self.unit {
            MatrixUnit::MmaSync => ("nvidia_mma", 2, &tile[..2]),
            MatrixUnit::Wgmma => ("nvidia_mma", 3, &tile[..]),
            MatrixUnit::Mfma { .. } => ("amd_mfma", 3, &tile[..]),
            MatrixUnit::Wmma { version } => ("amd_wmma", version, &tile[..]),
        };
        let bits = if self.unit == (MatrixUnit::Mfma { is_f64: true }) {
            64
        } else {
            32
        };
        format!(
            "#ttg.{name}<{{version = {version}, warpsPerCTA = {warps:?}, instrShape = {tile:?}, tilesPerWarp = {:?}, \
             isTransposed = {}, elementBitWidth = {bits}}}>",
            self.tiles_per_warp, self.transposed
        )
    }
}

/// Every encoding of one kernel, each made once.
pub(super) struct Encodings {
    pub threads: Threads,
    kinds: PrimaryMap<Encoding, Kind>,
    known: FxHashMap<Kind, Encoding>,
    layouts: RefCell<FxHashMap<(Encoding, Shape), Rc<Layout>>>,
}

impl Encodings {
    pub(super) fn new(threads: Threads) -> Self {
        Self {
            threads,
            kinds: PrimaryMap::new(),
            known: FxHashMap::default(),
            layouts: RefCell::default(),
        }
    }

    pub(super) fn add(&mut self, kind: Kind) -> Encoding {
        *self
            .known
            .entry(kind)
            .or_insert_with_key(|kind| self.kinds.push(kind.clone()))
    }

    pub(super) fn kind(&self, encoding: Encoding) -> &Kind {
        &self.kinds[encoding]
    }

    pub(super) fn is_blocked(&self, encoding: Encoding) -> bool {
        matches!(self.kinds[encoding], Kind::Blocked(_))
    }

    pub(super) fn is_operand(&self, encoding: Encoding) -> bool {
        matches!(self.kinds[encoding], Kind::Operand { .. })
    }

    pub(super) fn matrix(&self, encoding: Encoding) -> Option<&Matrix> {
        match &self.kinds[encoding] {
            Kind::Matrix(matrix) => Some(matrix),
            _ => None,
        }
    }

    /// What a tensor has before any pass has chosen: one element for each thread, in row-major order.
    pub(super) fn default_blocked(&self, shape: &[u32]) -> Blocked {
        Blocked::covering(
            shape,
            Shape::from_elem(1, shape.len()),
            row_major(shape.len()),
            self.threads,
        )
    }

    pub(super) fn default_for(&mut self, shape: &[u32]) -> Encoding {
        self.add(Kind::Blocked(self.default_blocked(shape)))
    }

    pub(super) fn linear(&mut self, layout: Layout, shape: &[u32]) -> Encoding {
        self.add(Kind::Linear {
            layout,
            shape: shape.into(),
        })
    }

    pub(super) fn layout(&self, encoding: Encoding, shape: &[u32]) -> Rc<Layout> {
        let key = (encoding, Shape::from(shape));
        if let Some(layout) = self.layouts.borrow().get(&key) {
            return layout.clone();
        }
        let layout = Rc::new(self.resolve(encoding, shape));
        self.layouts.borrow_mut().insert(key, layout.clone());
        layout
    }

    fn resolve(&self, encoding: Encoding, shape: &[u32]) -> Layout {
        let of_attribute = |attribute: String| {
            syntax::read_layout(&attribute, shape).expect("the model names only known instructions")
        };
        match &self.kinds[encoding] {
            Kind::Blocked(blocked) => blocked.layout(shape),
            &Kind::Slice { axis, parent } => {
                let mut wider = Shape::from(shape);
                wider.insert(axis as usize, 1);
                self.resolve(parent, &wider)
            }
            Kind::Matrix(matrix) => of_attribute(matrix.attribute()),
            &Kind::Operand { side, parent, k_width } => match &self.kinds[parent] {
                Kind::Matrix(matrix) => of_attribute(format!(
                    "#ttg.dot_op<{{opIdx = {side}, parent = {}, kWidth = {k_width}}}>",
                    matrix.attribute()
                )),
                Kind::Blocked(blocked) => {
                    let k_axis = shape.len() - 1 - side;
                    let mut whole_k = blocked.clone();
                    whole_k.per_thread[k_axis] = shape[k_axis];
                    whole_k.layout(shape)
                }
                _ => unreachable!("a dot's result is blocked, or a matrix instruction's"),
            },
            Kind::Linear { layout, shape: own } => resized(layout, own, shape),
        }
    }

    /// The dimensions, from the one along which a thread's first registers run.
    pub(super) fn order(&self, encoding: Encoding, shape: &[u32]) -> Shape {
        if let Kind::Blocked(blocked) = &self.kinds[encoding] {
            return blocked.order.clone();
        }
        order_of(&self.layout(encoding, shape).registers, shape)
    }

    /// The order in which a tensor of this encoding is best kept in shared memory: that of the lanes, unless a thread
    /// holds a run of its own.
    pub(super) fn memory_order(&self, encoding: Encoding, shape: &[u32]) -> Shape {
        let layout = self.layout(encoding, shape);
        let by_registers = order_of(&layout.registers, shape);
        if self.run(encoding, shape, by_registers[0]) > 1 {
            by_registers
        } else {
            order_of(&layout.lanes, shape)
        }
    }

    /// How many neighbours along `axis` a thread has in its first registers.
    pub(super) fn run(&self, encoding: Encoding, shape: &[u32], axis: u32) -> u32 {
        let layout = self.layout(encoding, shape);
        let neighbours = bits_of(axis_mask(shape, axis as usize)).zip(&layout.registers);
        1 << neighbours.take_while(|(bit, register)| bit == *register).count()
    }
}

/// The dimensions in the order in which `bases` first move along them, and then the others from the last.
fn order_of(bases: &[u32], shape: &[u32]) -> Shape {
    let mut order = row_major(shape.len());
    tiny_sort::stable::sort_by_key(&mut order, |&axis| {
        let first = bases
            .iter()
            .position(|basis| basis & axis_mask(shape, axis as usize) != 0);
        first.unwrap_or(usize::MAX)
    });
    order
}

/// The layout of a tensor of the shape `to`. Threads past its edge hold copies, and registers what the threads leave.
fn resized(layout: &Layout, from: &[u32], to: &[u32]) -> Layout {
    let moved = |index: u32| {
        let along = |axis: usize| spread(compress(index, axis_mask(from, axis)), axis_mask(to, axis));
        (0..from.len()).map(along).sum()
    };
    let mut layout = layout.mapped(moved);
    let held = layout.register_mask() | union(&layout.thread_bases());
    let rest: Bases = bits_of((to.iter().product::<u32>() - 1) & !held).collect();
    layout.registers.extend(rest);
    layout
}
