//! A dot's plan: its instruction, where each operand must be, and which thread holds which element of each.

use crate::{
    Scalar,
    layout::{Bases, BoxedTile, Layout, MatrixDescriptor, SharedLayout, Swizzle, bits_of, union},
    target::{Bit, Fragment, Input, Issue, MatrixInstruction, Residence, Scaling, Unit},
};

/// One of a dot's two multiplied operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    A,
    B,
}

pub(crate) const OPERANDS: [Operand; 2] = [Operand::A, Operand::B];

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub batch: u32,
    /// M, N and K.
    pub shape: [u32; 3],
    /// Absent for multiply-adds.
    pub instruction: Option<&'static MatrixInstruction>,
    /// The formats in which the operands are multiplied.
    pub inputs: [Input; 2],
    /// The element types in which they arrive. fp4 comes in pairs, as `i8`.
    pub stored: [Scalar; 2],
    pub accumulator: Layout,
    /// The N of one wgmma, or of one tcgen05.
    pub wgmma_n: u32,
    /// Whether the instruction gets A first though its unit [swaps operands](Issue::swaps_operands) by default.
    pub is_untransposed: bool,
    /// How many instructions' worth of K a lane holds side by side, if the options say.
    pub k_pack: Option<u32>,
}

/// Which bit of the K coordinate each bit of an instruction's K stands for, and the bits that count instructions.
/// A sum does not care in what order, so long as both operands agree. Zero marks padding.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KOrder {
    within: [u32; 8],
    pub steps: Bases,
}

impl Plan {
    pub(crate) fn issue(&self) -> Issue {
        let usual = self
            .instruction
            .map_or(Issue::IN_WARP, |instruction| instruction.issue());
        Issue {
            swaps_operands: usual.swaps_operands && !self.is_untransposed,
            ..usual
        }
    }

    pub(crate) fn residence(&self, operand: Operand) -> Residence {
        if self.uses_tensor_memory() && !self.has_room_for_a() {
            return Residence::Shared;
        }
        self.issue().operands[operand as usize]
    }

    pub(crate) fn scaling(&self) -> Option<Scaling> {
        self.instruction?.block_scaling()
    }

    /// Whether the instruction itself reads shared memory, and so dictates how tiles lie there.
    pub(crate) fn reads_shared(&self) -> bool {
        self.issue().operands != [Residence::Registers; 2]
    }

    /// The bits of the accumulator's index that hold the batch, the row and the column.
    pub(crate) fn masks(&self) -> [u32; 3] {
        let [m, n, _] = self.shape;
        [(self.batch - 1) * m * n, (m - 1) * n, n - 1]
    }

    /// How many warps divide M, and N.
    pub(crate) fn warps(&self) -> [u32; 2] {
        let [_, rows, columns] = self.masks();
        [rows, columns].map(|mask| 1 << self.accumulator.warps.iter().filter(|&bit| bit & mask != 0).count())
    }

    /// The bit of the accumulator's index that a bit of the instruction's tile is; zero past the tensor's edge.
    pub(crate) fn accumulator_bit(&self, bit: Bit) -> u32 {
        let [_, rows, columns] = self.masks();
        match (bit, self.issue().swaps_operands) {
            (Bit::M(at), false) | (Bit::N(at), true) => (self.shape[1] << at) & rows,
            (Bit::N(at), false) | (Bit::M(at), true) => (1 << at) & columns,
            _ => 0,
        }
    }

    /// The index bits of the accumulator elements that a thread gives to one instruction.
    pub(crate) fn accumulator_elements(&self) -> Bases {
        let Some(instruction) = self.instruction else {
            return Bases::new();
        };
        let wider = if instruction.unit == Unit::Wgmma {
            bits_of((self.wgmma_n - 1) & !7)
        } else {
            bits_of(0)
        };
        instruction.fragments[2]
            .elements
            .iter()
            .map(|&bit| self.accumulator_bit(bit))
            .chain(wider)
            .collect()
    }

    pub(crate) fn is_packed(&self, operand: Operand) -> bool {
        self.inputs[operand as usize].scalar() == Scalar::F4E2M1
    }

    /// An operand's extent along K, in stored elements.
    pub(crate) fn depth(&self, operand: Operand) -> u32 {
        self.shape[2] >> u32::from(self.is_packed(operand))
    }

    pub(crate) fn count(&self, operand: Operand) -> u32 {
        self.batch * self.shape[operand as usize] * self.depth(operand)
    }

    /// The index in `operand` of element `k` of the sum that goes into the accumulator's element `index`.
    pub(crate) fn operand_index(&self, operand: Operand, index: u32, k: u32) -> u32 {
        let [m, n, _] = self.shape;
        match operand {
            Operand::A => index / n * self.depth(operand) + k,
            Operand::B => (index / (m * n) * self.depth(operand) + k) * n + index % n,
        }
    }

    /// The index bits of `operand` that hold K.
    pub(crate) fn k_mask(&self, operand: Operand) -> u32 {
        self.operand_index(operand, 0, self.depth(operand) - 1)
    }

    /// What a lane gives to one instruction.
    pub(crate) fn fragment(&self, operand: Operand) -> Option<Fragment> {
        let instruction = self.instruction.filter(|_| !self.uses_tensor_memory())?;
        let fragment = instruction.fragments[usize::from((operand == Operand::B) != self.issue().swaps_operands)];
        // Two fp4s are one stored element.
        let elements = &fragment.elements[usize::from(self.is_packed(operand))..];
        Some(Fragment { elements, ..fragment })
    }

    /// Deals the bits of K: `for_lanes` to the lanes, and the others to a thread's elements and then to steps.
    fn k_order(&self, operand: Operand, for_lanes: &[u32]) -> KOrder {
        let mut others = bits_of((self.depth(operand) - 1) & !union(for_lanes));
        let mut within = [0; 8];
        if let Some(fragment) = self.fragment(operand) {
            k_bits(fragment.lanes)
                .zip(for_lanes)
                .for_each(|(at, &bit)| within[at] = bit);
            k_bits(fragment.elements)
                .zip(&mut others)
                .for_each(|(at, bit)| within[at] = bit);
        }
        KOrder {
            within,
            steps: others.collect(),
        }
    }

    /// The order in which a lane's share of a row is the widest thing that one instruction can load.
    fn widest_k_order(&self, operand: Operand) -> KOrder {
        let Some(fragment) = self.fragment(operand) else {
            return self.k_order(operand, &[]);
        };
        // Both operands must arrive at the same order, so it goes by the wider.
        let bytes = self.stored[0].bytes().max(self.stored[1].bytes());
        let together = if self.issue().loads_along_k {
            let packed = self.k_pack.map(|instructions| instructions << fragment.elements.len());
            (16 / bytes).min(packed.unwrap_or(u32::MAX))
        } else {
            (4 / bytes).max(1)
        };
        let lane_bits = k_bits(fragment.lanes).count();
        let spare = (self.depth(operand).ilog2() as usize).saturating_sub(lane_bits);
        let for_lanes: Bases = bits_of(self.depth(operand) - 1)
            .skip(spare.min(together.ilog2() as usize))
            .take(lane_bits)
            .collect();
        self.k_order(operand, &for_lanes)
    }

    /// The order of K in each operand, given A's layout if A is in registers. It is A's own, where that will do.
    pub(crate) fn k_orders(&self, a: Option<&Layout>) -> [KOrder; 2] {
        let is_free = self
            .instruction
            .is_some_and(|instruction| !self.reads_shared() && instruction.block_scaling().is_none());
        if let (Some(a), Some(fragment), true) = (a, self.fragment(Operand::A), is_free) {
            let k_lanes = fragment
                .lanes
                .iter()
                .zip(&a.lanes)
                .filter(|(bit, _)| matches!(bit, Bit::K(_)));
            let for_lanes: Bases = k_lanes.map(|(_, &bit)| bit & self.k_mask(Operand::A)).collect();
            let order = self.k_order(Operand::A, &for_lanes);
            if !for_lanes.contains(&0) && self.operand_layout(Operand::A, &order).same_threads(a) {
                return [order.clone(), order];
            }
        }
        OPERANDS.map(|operand| self.widest_k_order(operand))
    }

    /// The bit of an operand's index that a bit of the instruction's tile is; `None` for padding along K.
    pub(crate) fn operand_bit(&self, operand: Operand, order: &KOrder, bit: Bit) -> Option<u32> {
        match bit {
            Bit::K(at) => Some(self.operand_index(operand, 0, order.within[at as usize])).filter(|&index| index != 0),
            _ => Some(self.operand_index(operand, self.accumulator_bit(bit), 0)),
        }
    }

    /// The layout in which the instructions take an operand, with one instruction's registers first.
    pub(crate) fn operand_layout(&self, operand: Operand, order: &KOrder) -> Layout {
        if self.uses_tensor_memory() && operand == Operand::A && self.has_room_for_a() {
            return self.a_in_registers();
        }
        let project = |bases: &Bases| {
            bases
                .iter()
                .map(|&index| self.operand_index(operand, index, 0))
                .collect::<Bases>()
        };
        let place = |bits: &[Bit]| {
            bits.iter()
                .map(|&bit| self.operand_bit(operand, order, bit).unwrap_or(0))
                .collect::<Bases>()
        };
        let (first, lanes) = match self.fragment(operand) {
            Some(fragment) => (place(fragment.elements), place(fragment.lanes)),
            None => (Bases::new(), project(&self.accumulator.lanes)),
        };
        let mut layout = Layout::of_threads(self.count(operand), lanes, project(&self.accumulator.warps));
        let k_mask = self.k_mask(operand);
        // Next come those that one load also covers: more rows for ldmatrix, and more of K on AMD.
        tiny_sort::stable::sort_by_key(&mut layout.registers, |bit| {
            (
                first.iter().position(|own| own == bit).unwrap_or(usize::MAX),
                (bit & k_mask != 0) != self.issue().loads_along_k,
            )
        });
        layout
    }

    /// M or N, and the number of blocks along K.
    pub(crate) fn scale_shape(&self, operand: Operand) -> [u32; 2] {
        let scaling = self.scaling().expect("the instruction takes scales");
        [self.shape[operand as usize], self.shape[2] / scaling.block]
    }

    /// The index, among an operand's scales, of block `block` for the accumulator's element `index`.
    pub(crate) fn scale_index(&self, operand: Operand, index: u32, block: u32) -> u32 {
        let [m, n, _] = self.shape;
        let row = if operand == Operand::A {
            index / n
        } else {
            index / (m * n) * n + index % n
        };
        row * self.scale_shape(operand)[1] + block
    }

    /// The layout in which a scaled instruction takes an operand's scales.
    pub(crate) fn scale_layout(&self, operand: Operand) -> Layout {
        // On AMD each group of lanes has one block's. For `mma.sync`, the first two lanes of each four have all the blocks
        // of A's rows `r` and `r + 8`, and the first has those of B's column.
        const BY_QUAD: [&[Bit]; 2] = [
            &[Bit::M(3), Bit::Same, Bit::M(0), Bit::M(1), Bit::M(2)],
            &[Bit::Same, Bit::Same, Bit::N(0), Bit::N(1), Bit::N(2)],
        ];
        let Some(fragment) = self.fragment(operand) else {
            return self.scales_in_registers(operand);
        };
        let is_mma_sync = self
            .instruction
            .is_some_and(|instruction| instruction.unit == Unit::MmaSync);
        let lane_bits = if is_mma_sync {
            BY_QUAD[operand as usize]
        } else {
            fragment.lanes
        };
        let mut blocks = bits_of(u32::MAX);
        let lanes = lane_bits
            .iter()
            .map(|&bit| match bit {
                Bit::K(_) => blocks.next().unwrap_or(0),
                _ => self.scale_index(operand, self.accumulator_bit(bit), 0),
            })
            .collect();
        let warps = self
            .accumulator
            .warps
            .iter()
            .map(|&index| self.scale_index(operand, index, 0))
            .collect();
        let [rows, blocks] = self.scale_shape(operand);
        Layout::of_threads(self.batch * rows * blocks, lanes, warps)
    }

    /// Whether the instruction can read an operand from shared memory with M or N contiguous.
    pub(crate) fn can_transpose(&self, operand: Operand) -> bool {
        match self.stored[operand as usize].bytes() {
            1 => self.uses_tensor_memory() && !self.is_packed(operand),
            bytes => bytes == 2,
        }
    }

    /// The M of one wgmma or tcgen05 for A, and its N for B.
    fn outer_extent(&self, operand: Operand) -> u32 {
        match operand {
            Operand::A if self.uses_tensor_memory() => self.shape[0].min(128),
            Operand::A => 64,
            Operand::B => self.wgmma_n,
        }
    }

    /// Whether fp4 is read by an instruction that also reads fp8, and so must take as much room.
    fn has_gaps(&self, operand: Operand) -> bool {
        self.is_packed(operand)
            && self
                .instruction
                .is_some_and(|instruction| !instruction.reads_only_fp4())
    }

    /// The width in bytes of the strips in which wgmma or tcgen05 reads an operand, if it can with that side contiguous.
    pub(crate) fn wgmma_strip(&self, operand: Operand, k_contiguous: bool) -> Option<u32> {
        let bytes = self.stored[operand as usize].bytes();
        let extent = if k_contiguous {
            self.depth(operand) << u32::from(self.has_gaps(operand))
        } else {
            self.outer_extent(operand)
        };
        Some((extent * bytes).min(128)).filter(|&width| width >= 32 && (k_contiguous || self.can_transpose(operand)))
    }

    pub(crate) fn wgmma_layout(&self, operand: Operand, k_contiguous: bool) -> Option<SharedLayout> {
        let k_mask = self.k_mask(operand);
        let inner = if k_contiguous {
            k_mask
        } else {
            (self.count(operand) - 1) & !k_mask
        };
        let swizzle = Swizzle::of_width(self.wgmma_strip(operand, k_contiguous)?)?;
        if self.has_gaps(operand) {
            let tile = BoxedTile {
                swizzle,
                element_bytes: 1,
                transposed: operand == Operand::B,
                fp4_padded: true,
            };
            return Some(match operand {
                Operand::A => tile.layout(&[self.shape[0], self.depth(operand)]),
                Operand::B => tile.layout(&[self.depth(operand), self.shape[1]]),
            });
        }
        Some(SharedLayout::strips(
            inner,
            (self.count(operand) - 1) & !inner,
            self.stored[operand as usize].bytes(),
            swizzle,
        ))
    }

    /// How wgmma or tcgen05 would be told of an operand that lies as `layout` says, if it can read it so.
    pub(crate) fn matrix_descriptor(&self, operand: Operand, layout: &SharedLayout) -> Option<MatrixDescriptor> {
        let instruction = self.instruction.filter(|_| !self.has_gaps(operand))?;
        let depth = instruction.shape[2] >> u32::from(self.is_packed(operand));
        let outer_extent = self.outer_extent(operand);
        let k_mask = self.k_mask(operand);
        let k_bits: Bases = bits_of(k_mask).take(depth.ilog2() as usize).collect();
        let outer_bits: Bases = bits_of((self.count(operand) - 1) & !k_mask)
            .take(outer_extent.ilog2() as usize)
            .collect();
        let bytes = self.stored[operand as usize].bytes();
        let can_transpose = self.can_transpose(operand) && outer_extent * bytes >= Swizzle::NONE.width();
        MatrixDescriptor::of(layout, bytes, &k_bits, &outer_bits).filter(|found| found.k_major || can_transpose)
    }
}

/// The positions within K of those of `bits` that are in K.
fn k_bits(bits: &[Bit]) -> impl Iterator<Item = usize> {
    bits.iter()
        .filter_map(|bit| if let Bit::K(at) = bit { Some(*at as usize) } else { None })
}
