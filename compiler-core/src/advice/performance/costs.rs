//! The instructions that a warp issues for each op. The counts are those of NVIDIA's machine code, roughly.

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{
    demand::{Demands, held},
    work::{Cost, Unit},
};
use crate::{
    Card, Scalar,
    ir::{Cast, Elementwise, FloatOp, Function, IntOp, MathFn, Op, OpId, OpKind, SharedOp, TensorOp, Type, Value},
    layout::{Conversion, Layout, axis_mask, bits_of, union},
    target::Input,
};

/// Integer, comparing and selecting instructions run on half of the lanes, and so count for more than one.
const HALF_RATE: f64 = 1.5;
const VECTOR_BYTES: f64 = 16.0;
const BANK_ROW_BYTES: f64 = 128.0;
/// What one `mma.sync` multiplies, in multiply-adds times the bits of an operand.
const INSTRUCTION_SIZE: f64 = 16.0 * 8.0 * 256.0;
/// The same that tcgen05 multiplies in a cycle.
const TCGEN05_RATE: f64 = 4096.0 * 16.0;

pub(super) struct Costs<'a> {
    pub function: &'a Function,
    pub demands: &'a Demands,
    pub users: &'a SecondaryMap<Value, SmallVec<[OpId; 2]>>,
    pub card: Card,
}

fn plain(instructions: f64) -> Cost {
    Cost {
        instructions,
        ..Cost::default()
    }
}

fn with_special(instructions: f64, special: f64) -> Cost {
    Cost {
        special,
        ..plain(instructions)
    }
}

impl Cost {
    fn times(self, count: f64) -> Self {
        Self {
            instructions: self.instructions * count,
            special: self.special * count,
            doubles: self.doubles * count,
            ..self
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            instructions: self.instructions + other.instructions,
            index_instructions: self.index_instructions + other.index_instructions,
            special: self.special + other.special,
            doubles: self.doubles + other.doubles,
            shared_passes: self.shared_passes + other.shared_passes,
            shuffle_rounds: self.shuffle_rounds + other.shuffle_rounds,
            shared_rounds: self.shared_rounds + other.shared_rounds,
            barriers: self.barriers + other.barriers,
        }
    }

    /// `rounds` of `count` shuffles each.
    fn shuffles(rounds: f64, count: f64) -> Self {
        Self {
            shared_passes: rounds * count,
            shuffle_rounds: rounds,
            ..plain(rounds * count)
        }
    }

    /// Each warp writes `count` registers to shared memory, waits for the others, and reads as many.
    fn exchange(count: f64) -> Self {
        Self {
            shared_passes: 2.0 * count,
            shared_rounds: 1.0,
            barriers: 1.0,
            ..plain(2.0 * count + 4.0)
        }
    }
}

impl Costs<'_> {
    /// For any op but an access to global memory, and a dot on a matrix unit.
    pub(super) fn of(&self, op: &Op) -> Cost {
        let function = self.function;
        let count = op.results.first().map_or(1.0, |&result| held(function, result));
        match op.kind {
            OpKind::Elementwise(_) | OpKind::AddPtr => {
                let demand = self.demands[op.results[0]];
                let cost = self.one_element(op).times(count * demand.share);
                if demand.is_data {
                    return cost;
                }
                Cost {
                    index_instructions: cost.instructions,
                    ..Cost::default()
                }
            }
            OpKind::InlineAsm(ref asm) => {
                plain(count * asm.text.matches(';').count().max(1) as f64 / f64::from(asm.pack.max(1)))
            }
            OpKind::MapElementwise { pack } => self.region(op).times(count / f64::from(pack.max(1))),
            OpKind::Reduce { axis } => self.reduction(op, axis as usize).unwrap_or_default(),
            OpKind::Scan { axis, .. } => self.scan(op, axis as usize).unwrap_or_default(),
            OpKind::ConvertLayout => self.conversion(op).unwrap_or_default(),
            OpKind::Gather { .. } => Cost::exchange(count),
            OpKind::Histogram => Cost::exchange(count).plus(plain(20.0 * held(function, op.operands[0]))),
            OpKind::Shared(SharedOp::Load) => self.shared_access(function.ty(op.results[0])),
            OpKind::Shared(SharedOp::Alloc | SharedOp::Store) if !op.operands.is_empty() => Cost {
                barriers: 1.0,
                ..self.shared_access(function.ty(op.operands[0]))
            },
            OpKind::Tensor(TensorOp::Load(_)) => plain(count / 4.0),
            OpKind::Barrier => Cost {
                barriers: 1.0,
                ..plain(1.0)
            },
            OpKind::Dot(_) | OpKind::DotScaled(_) => {
                let a = function.ty(op.dot().a);
                let multiply_adds = count * f64::from(a.shape[a.shape.len() - 1]);
                Cost {
                    doubles: if a.elem.scalar() == Scalar::F64 {
                        multiply_adds
                    } else {
                        0.0
                    },
                    ..plain(multiply_adds)
                }
            }
            _ => Cost::default(),
        }
    }

    fn one_element(&self, op: &Op) -> Cost {
        let function = self.function;
        let to = function.ty(op.results[0]).elem.storage();
        let from = function.ty(op.operands[0]).elem.storage();
        let words = f64::from(from.bytes().max(to.bytes()).div_ceil(4));
        let OpKind::Elementwise(kind) = op.kind else {
            return plain(words);
        };
        let cost = match kind {
            Elementwise::Int(kind) => plain(words * self.integer(op, kind)),
            Elementwise::CmpInt(_) | Elementwise::Select => return plain(words * HALF_RATE),
            Elementwise::CmpFloat(_) => plain(HALF_RATE),
            Elementwise::Cast(Cast::Bits | Cast::Trunc) => Cost::default(),
            Elementwise::Cast(Cast::ExtS | Cast::ExtU | Cast::Float(_)) => plain(1.0),
            Elementwise::Cast(_) => with_special(1.0, 1.0),
            Elementwise::Float(kind) => self.float(op, kind).times(if to.bytes() == 2 { 0.5 } else { 1.0 }),
            Elementwise::Math(function) => math(function),
        };
        match from == Scalar::F64 || to == Scalar::F64 {
            true => Cost {
                doubles: cost.instructions + 8.0 * cost.special,
                ..cost
            },
            false => cost,
        }
    }

    fn integer(&self, op: &Op, kind: IntOp) -> f64 {
        use IntOp::*;
        match kind {
            DivS | DivU | RemS | RemU | CeilDivS | CeilDivU | FloorDivS => {
                match self.function.constant(op.binary().rhs) {
                    Some(divisor) if divisor.is_power_of_two() => 2.0,
                    Some(_) => 5.0,
                    None => 20.0,
                }
            }
            // Logic on masks merges into the comparisons.
            And | Or if self.function.ty(op.results[0]).elem.scalar() == Scalar::I1 => 0.5,
            _ => HALF_RATE,
        }
    }

    fn float(&self, op: &Op, kind: FloatOp) -> Cost {
        let is_sum = |&user: &OpId| {
            matches!(
                self.function[user].kind,
                OpKind::Elementwise(Elementwise::Float(FloatOp::Add | FloatOp::Sub))
            )
        };
        let is_repeated = |value: Value| {
            let maker = self.function.defining_op(value);
            maker.is_some_and(|op| matches!(op.kind, OpKind::Splat | OpKind::Broadcast | OpKind::Constant(_)))
        };
        match kind {
            // These become part of the instruction that uses them.
            FloatOp::Neg | FloatOp::Abs => Cost::default(),
            FloatOp::Mul if matches!(&self.users[op.results[0]][..], [user] if is_sum(user)) => Cost::default(),
            FloatOp::Add | FloatOp::Sub | FloatOp::Mul | FloatOp::Fma => plain(1.0),
            FloatOp::MinNum | FloatOp::MaxNum | FloatOp::Minimum | FloatOp::Maximum => plain(HALF_RATE),
            FloatOp::Clamp { .. } => plain(2.0 * HALF_RATE),
            FloatOp::Div if is_repeated(op.binary().rhs) => plain(2.0),
            FloatOp::Div => with_special(6.0, 1.0),
            FloatOp::PreciseDiv => with_special(10.0, 1.0),
            FloatOp::Rem => with_special(30.0, 1.0),
        }
    }

    /// One application of a combiner.
    fn region(&self, op: &Op) -> Cost {
        let inner = op
            .regions
            .iter()
            .flat_map(|&region| self.function.walk(region))
            .map(|id| &self.function[id]);
        let arithmetic = inner.filter(|inner| matches!(inner.kind, OpKind::Elementwise(_)));
        arithmetic
            .map(|inner| self.one_element(inner))
            .fold(Cost::default(), Cost::plus)
    }

    fn reduction(&self, op: &Op, axis: usize) -> Option<Cost> {
        let spread = Spread::of(self.function.ty(op.operands[0]), axis)?;
        let results = spread.held / spread.in_thread;
        let words = results * op.operands.len() as f64;
        let combinations = spread.held - results + results * (spread.lane_bits + spread.warp_bits);
        let within_warps = self
            .region(op)
            .times(combinations)
            .plus(Cost::shuffles(spread.lane_bits, words));
        if spread.warp_bits == 0.0 {
            return Some(within_warps);
        }
        let between_warps = Cost::exchange(words).plus(Cost::shuffles(spread.warp_bits, words));
        Some(within_warps.plus(between_warps).plus(Cost::exchange(words)))
    }

    fn scan(&self, op: &Op, axis: usize) -> Option<Cost> {
        let ty = self.function.ty(op.operands[0]);
        let spread = Spread::of(ty, axis)?;
        let registers = ty.layout()?.register_mask();
        let neighbours = bits_of(axis_mask(&ty.shape, axis))
            .take_while(|bit| registers & bit != 0)
            .count();
        let totals = spread.held / f64::from(1 << neighbours);
        let words = totals * op.operands.len() as f64;
        let combinations = 2.0 * spread.held + 2.0 * totals * spread.lane_bits;
        let within_warps = self
            .region(op)
            .times(combinations)
            .plus(Cost::shuffles(spread.lane_bits + 1.0, words));
        Some(match spread.warp_bits {
            0.0 => within_warps,
            bits => within_warps.plus(Cost::exchange(words * bits.exp2() / 2.0)),
        })
    }

    fn conversion(&self, op: &Op) -> Option<Cost> {
        let from = self.function.ty(op.input());
        let to = self.function.ty(op.results[0]);
        let words_per_element = f64::from(to.elem.storage().bytes()) / 4.0;
        Some(match Conversion::between(from.layout()?, to.layout()?) {
            Conversion::InThread => Cost::default(),
            Conversion::Shuffles(count) => Cost::shuffles(1.0, (count as f64 * words_per_element).ceil()),
            Conversion::Shared => {
                let there_and_back = self.shared_access(from).plus(self.shared_access(to));
                Cost {
                    barriers: 2.0,
                    ..there_and_back.plus(plain(8.0 + held(self.function, op.results[0]) / 4.0))
                }
            }
        })
    }

    /// A load or a store of a whole tile, in 16-byte pieces and with no bank conflict.
    fn shared_access(&self, ty: &Type) -> Cost {
        let Some(layout) = ty.layout() else { return plain(1.0) };
        let bytes = layout.register_count() as f64 * f64::from(ty.elem.storage().bytes());
        let instructions = (bytes / VECTOR_BYTES).ceil();
        let distinct_lanes = f64::from(1 << layout.lanes.iter().filter(|&&lane| lane != 0).count());
        Cost {
            shared_passes: instructions.max(bytes * distinct_lanes / BANK_ROW_BYTES),
            shared_rounds: 0.5,
            ..plain(instructions)
        }
    }

    /// What each of `warps` issues for a dot, and the cycles that the unit would take at its peak rate.
    pub(super) fn dot(&self, op: &Op, unit: Unit, warps: f64) -> (Cost, f64) {
        let function = self.function;
        let (a, result) = match op.as_tensor_mma() {
            Some(mma) => (function.ty(mma.a), function.ty(mma.accumulator)),
            None => (function.ty(op.dot().a), function.ty(op.dot().result)),
        };
        let format = a.elem.scalar();
        let depth = f64::from(a.shape[a.shape.len() - 1]);
        let depth_bytes = depth * f64::from(format.bytes());
        let columns = f64::from(result.shape[result.shape.len() - 1]);
        let rows = f64::from(result.count()) / columns;
        let Some(layout) = result.layout().filter(|_| unit != Unit::TensorMemory) else {
            let cost = Cost {
                shared_passes: (rows + columns) * depth_bytes / BANK_ROW_BYTES / warps,
                ..plain(4.0)
            };
            return (cost, rows.max(128.0) * columns * depth_bytes * 8.0 / TCGEN05_RATE);
        };

        // Warps that the tile is too small for repeat the work of others.
        let warp_elements = layout.register_count() as f64 * f64::from(self.card.target().warp_size());
        let cycles = warps * warp_elements * depth / self.peak_rate(format, result.elem.scalar());
        if unit == Unit::Warp {
            return (plain(warp_elements * depth_bytes * 8.0 / INSTRUCTION_SIZE), cycles);
        }
        // Each instruction reads 64 rows of A, and B anew, for the four warps that issue it.
        let own_columns = in_warp(layout, columns as u32 - 1);
        let own_rows = warp_elements / own_columns;
        let from_a = if a.is_memdesc() { own_rows } else { 0.0 };
        let from_b = own_rows / 16.0 * own_columns / 4.0;
        let instructions = own_rows / 16.0 * depth_bytes / 32.0;
        let cost = Cost {
            shared_passes: (from_a + from_b) * depth_bytes / BANK_ROW_BYTES,
            ..plain(4.0 + 4.0 * instructions)
        };
        (cost, cycles)
    }

    /// In multiply-adds for each cycle of one core. A format with no instruction of its own is widened to f16.
    fn peak_rate(&self, format: Scalar, sum: Scalar) -> f64 {
        let target = self.card.target();
        let fastest = |format: Scalar| {
            let reads = |inputs: &[Input]| inputs.iter().any(|input| input.scalar() == format);
            let suitable = target
                .matrix_instructions()
                .filter(|instruction| reads(instruction.inputs));
            suitable.filter_map(|instruction| instruction.rate(target)).max()
        };
        let rate = fastest(format)
            .or_else(|| fastest(Scalar::F16))
            .unwrap_or(target.gpu().f32_rate);
        let is_halved = self.card.sheet().halves_f32_sums && sum == Scalar::F32;
        f64::from(rate) / if is_halved { 2.0 } else { 1.0 }
    }
}

/// How many different values the index bits in `mask` take within one warp.
fn in_warp(layout: &Layout, mask: u32) -> f64 {
    f64::from(1 << ((layout.register_mask() | union(&layout.lanes)) & mask).count_ones())
}

/// How one dimension of a tensor is dealt out.
struct Spread {
    /// A thread's elements, and how many of those lie along the dimension.
    held: f64,
    in_thread: f64,
    lane_bits: f64,
    warp_bits: f64,
}

impl Spread {
    fn of(ty: &Type, axis: usize) -> Option<Self> {
        let layout = ty.layout()?;
        let along = |bits: u32| f64::from((bits & axis_mask(&ty.shape, axis)).count_ones());
        Some(Self {
            held: layout.register_count() as f64,
            in_thread: along(layout.register_mask()).exp2(),
            lane_bits: along(union(&layout.lanes)),
            warp_bits: along(union(&layout.warps)),
        })
    }
}

fn math(function: MathFn) -> Cost {
    use MathFn::*;
    match function {
        FastExp2 | FastLog2 | FastSqrt | Rsqrt | Floor | Ceil | Trunc | RoundEven => with_special(1.0, 1.0),
        FastExp | FastExp10 | FastLog | FastLog10 | Exp2 => with_special(5.0, 1.0),
        Exp | Exp10 | Sqrt | FastPow => with_special(10.0, 1.0),
        Tanh | Erf | Expm1 => with_special(18.0, 2.0),
        Log | Log2 | Log10 | Log1p | Sin | Cos | SinPi | CosPi => with_special(28.0, 1.0),
        CopySign | Saturate | Fdim | Round | IsNan | IsInf | IsFinite | SignBit => plain(2.0),
        _ if function.works_on_bits() => with_special(1.0, 1.0),
        _ => with_special(60.0, 2.0),
    }
}
