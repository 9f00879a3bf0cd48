//! Evaluates per-thread IR for one lane. It refuses an instruction that the target lacks, and is as inexact and as
//! unspecified as `thread::Op` allows.

use cranelift_entity::EntityRef;

use super::Random;
use crate::{
    ir::{Elementwise, FloatPredicate, IntPredicate, Scalar},
    lower::math::elementwise,
    target::{Target, Vendor},
    thread::{Approx, Block, Builder, Float, Inst, Int, Node, Op, Pure, Val, Width},
};

pub(super) struct Kernel {
    body: Block,
    inputs: Vec<Val>,
    outputs: Vec<Val>,
    pub machine: Machine,
}

pub(super) struct Machine {
    target: Target,
    widths: Vec<Width>,
    values: Vec<u64>,
    random: Random,
    /// Eight bytes at address zero.
    pub memory: u64,
    /// What another thread adds to `memory` just before each of the next compare-and-swaps.
    pub interference: Vec<u64>,
}

impl Kernel {
    pub(super) fn new(target: Target, inputs: &[Scalar], build: impl FnOnce(&mut Builder, &[Val]) -> Vec<Val>) -> Self {
        let mut b = Builder::new(target, 64);
        let input = |scalar: &Scalar| {
            let val = b.effect(Op::Barrier, &[], &[Width::of(*scalar)])[0];
            b.assume_bits(val, scalar.mask());
            val
        };
        let inputs: Vec<Val> = inputs.iter().map(input).collect();
        let outputs = build(&mut b, &inputs);
        let (vals, body) = b.finish();
        let (widths, values) = vals.values().map(|val| (val.width, val.constant.unwrap_or(0))).unzip();
        let machine = Machine {
            target,
            widths,
            values,
            random: Random(1),
            memory: 0,
            interference: Vec::new(),
        };
        Self {
            body,
            inputs,
            outputs,
            machine,
        }
    }

    /// Takes `count` elements of each operand in turn.
    pub(super) fn of(target: Target, op: Elementwise, operands: &[Scalar], result: Scalar, count: usize) -> Self {
        let inputs: Vec<Scalar> = operands.iter().flat_map(|&scalar| vec![scalar; count]).collect();
        Self::new(target, &inputs, |b, inputs| {
            // Narrow elements mostly arrive packed.
            let repack = |(&scalar, column): (&Scalar, &[Val])| {
                if scalar.bits() < 8 {
                    return column.into();
                }
                let words = b.pack(column, scalar);
                let extract = |index: usize| {
                    let offset = index as u32 * scalar.bits();
                    let bits = scalar.bits();
                    if bits >= 32 {
                        return column[index];
                    }
                    let opaque = b.effect(Op::ShuffleXor(0), &[words[offset as usize / 32]], &[Width::B32])[0];
                    b.extract(opaque, offset % 32, bits)
                };
                (0..count).map(extract).collect()
            };
            let columns: Vec<Vec<Val>> = operands.iter().zip(inputs.chunks(count)).map(repack).collect();
            let columns: Vec<_> = operands
                .iter()
                .zip(&columns)
                .map(|(&scalar, column)| (scalar, &column[..]))
                .collect();
            elementwise(b, op, &columns, result)
        })
    }

    pub(super) fn run(&mut self, inputs: &[u64]) -> Vec<u64> {
        self.machine.assign(&self.inputs, inputs);
        self.machine.block(&self.body);
        self.machine.read(&self.outputs)
    }
}

fn float_of(width: Width) -> Scalar {
    if width == Width::B64 { Scalar::F64 } else { Scalar::F32 }
}

fn signed(bits: u64, width: Width) -> i64 {
    if width == Width::B64 {
        bits as i64
    } else {
        (bits as i32).into()
    }
}

pub(super) fn compare<T: PartialOrd>(predicate: IntPredicate, a: T, b: T) -> bool {
    use IntPredicate::*;
    match predicate {
        Eq => a == b,
        Ne => a != b,
        Slt | Ult => a < b,
        Sle | Ule => a <= b,
        Sgt | Ugt => a > b,
        Sge | Uge => a >= b,
    }
}

fn compare_floats(predicate: FloatPredicate, a: f64, b: f64) -> bool {
    use FloatPredicate::*;
    match a.partial_cmp(&b) {
        None => matches!(predicate, Ueq | Ugt | Uge | Ult | Ule | Une | Uno),
        Some(order) if order.is_lt() => matches!(predicate, Olt | Ole | One | Ord | Ult | Ule | Une),
        Some(order) if order.is_gt() => matches!(predicate, Ogt | Oge | One | Ord | Ugt | Uge | Une),
        Some(_) => matches!(predicate, Oeq | Oge | Ole | Ord | Ueq | Uge | Ule),
    }
}

fn float(op: Float, [a, b, c]: [f64; 3], width: Width) -> f64 {
    match op {
        Float::Add => a + b,
        Float::Sub => a - b,
        Float::Mul => a * b,
        Float::Fma if width == Width::B32 => (a as f32).mul_add(b as f32, c as f32).into(),
        Float::Fma => a.mul_add(b, c),
        Float::Div => a / b,
        Float::Sqrt => a.sqrt(),
        Float::Neg => -a,
        Float::Abs => a.abs(),
        Float::Min => a.min(b),
        Float::Max => a.max(b),
        Float::Floor => a.floor(),
        Float::Ceil => a.ceil(),
        Float::Trunc => a.trunc(),
        Float::RoundEven => a.round_ties_even(),
    }
}

impl Machine {
    fn read(&self, vals: &[Val]) -> Vec<u64> {
        vals.iter().map(|val| self.values[val.index()]).collect()
    }

    fn assign(&mut self, vals: &[Val], values: &[u64]) {
        for (val, value) in vals.iter().zip(values) {
            self.values[val.index()] = value & self.widths[val.index()].mask();
        }
    }

    fn block(&mut self, block: &Block) {
        for node in block {
            match node {
                Node::Inst(inst) => self.inst(inst),
                Node::If(branch) => {
                    let arm = &branch.arms[usize::from(self.values[branch.condition.index()] == 0)];
                    self.block(&arm.block);
                    self.assign(&branch.results, &self.read(&arm.yields));
                }
                Node::Loop(repeat) => {
                    self.assign(&repeat.params, &self.read(&repeat.inits));
                    for round in 0.. {
                        assert!(round < 200, "a loop does not end");
                        self.block(&repeat.head);
                        if self.values[repeat.proceed.index()] == 0 {
                            break;
                        }
                        self.block(&repeat.body);
                        self.assign(&repeat.params, &self.read(&repeat.nexts));
                    }
                }
            }
        }
    }

    fn inst(&mut self, inst: &Inst) {
        let mut args = [0; 4];
        for (slot, arg) in args.iter_mut().zip(&inst.args) {
            *slot = self.values[arg.index()];
        }
        let result = match inst.op {
            Op::Barrier => return,
            Op::Any | Op::ShuffleXor(0) => args[0],
            Op::Pure(op) => {
                let widths = [inst.args[0], inst.results[0]].map(|val| self.widths[val.index()]);
                self.pure(op, [args[0], args[1], args[2]], widths)
            }
            Op::Load(access) => {
                assert_eq!(args[0] % u64::from(access.bytes), 0);
                return self.assign(&inst.results, &[self.memory >> (8 * args[0]), self.memory >> 32]);
            }
            Op::Atomic(atomic) => {
                assert!(atomic.op.is_none() && args[0] % u64::from(atomic.scalar.bytes()) == 0 && args[1] == 1);
                self.memory = self.memory.wrapping_add(self.interference.pop().unwrap_or(0));
                let old = self.memory >> (8 * args[0]) & atomic.scalar.mask();
                if old == args[2] {
                    self.memory ^= (old ^ args[3]) << (8 * args[0]);
                }
                old
            }
            ref op => panic!("{op:?} has no place in an expansion"),
        };
        self.assign(&inst.results, &[result]);
    }

    fn pure(&mut self, op: Pure, args: [u64; 3], [from, to]: [Width; 2]) -> u64 {
        let [a, b, c] = args;
        let real = |bits| float_of(from).decode(bits);
        let integer = |bits, is_signed| {
            if is_signed {
                signed(bits, from).into()
            } else {
                i128::from(bits)
            }
        };
        let nvidia = self.target.vendor() == Vendor::Nvidia;
        match op {
            Pure::Int(op) => self.int(op, a, b, from),
            Pure::MadWide { signed } => ((integer(a, signed) * integer(b, signed)) as u64).wrapping_add(c),
            Pure::LeadingZeros => (a as u32).leading_zeros().into(),
            Pure::CountOnes => a.count_ones().into(),
            Pure::ReverseBits => (a as u32).reverse_bits().into(),
            Pure::CmpInt(predicate) => {
                let signed = matches!(
                    predicate,
                    IntPredicate::Slt | IntPredicate::Sle | IntPredicate::Sgt | IntPredicate::Sge
                );
                compare(predicate, integer(a, signed), integer(b, signed)).into()
            }
            Pure::Select => [c, b][a as usize],
            Pure::Extract {
                offset,
                bits,
                signed: true,
            } => ((a << (64 - offset - bits)) as i64 >> (64 - bits)) as u64,
            Pure::Extract {
                offset,
                bits,
                signed: false,
            } => a << (64 - offset - bits) >> (64 - bits),
            Pure::Permute(selector) => {
                u32::from_le_bytes(selector.map(|byte| ((a | b << 32) >> (8 * byte)) as u8)).into()
            }
            Pure::Join => a | b << 32,
            Pure::Low => a,
            Pure::High => a >> 32,
            Pure::Float(op) => float_of(to).encode(float(op, args.map(real), to)),
            Pure::CmpFloat(predicate) => compare_floats(predicate, real(a), real(b)).into(),
            Pure::Approx(op) => self.approximate(op, real(a), real(b)).to_bits().into(),
            Pure::IntToFloat { signed } if nvidia || from == Width::B32 => match to {
                Width::B64 => (integer(a, signed) as f64).to_bits(),
                _ => (integer(a, signed) as f32).to_bits().into(),
            },
            Pure::FloatToInt { signed } if nvidia || to == Width::B32 => {
                let most = i128::from(to.mask() >> u32::from(signed));
                (real(a) as i128).clamp(if signed { !most } else { 0 }, most) as u64
            }
            Pure::F32ToF64 | Pure::F64ToF32 => float_of(to).encode(real(a)),
            Pure::Widen { format, index } if format == Scalar::F16 || (!nvidia && self.converts(format)) => {
                Scalar::F32.encode(format.decode(a >> (u32::from(index) * format.bits())))
            }
            Pure::NarrowPair(format) if self.converts(format) => {
                let overflows = |x: f64| !nvidia && format.bits() == 8 && x.abs() > format.decode(format.encode(1e9));
                let [low, high] = [a, b]
                    .map(real)
                    .map(|x| format.encode(if overflows(x) { f64::NAN } else { x }));
                low | high << format.bits() | self.random.bits() << (2 * format.bits())
            }
            Pure::FloatPair(op, format) if nvidia => {
                let half = |offset: u32| {
                    let [x, y] = [a, b].map(|word| format.decode(word >> offset & 0xffff));
                    let exact = match op {
                        Float::Add => x + y,
                        Float::Sub => x - y,
                        Float::Mul => x * y,
                        Float::Min => libm::fminimum_num(x, y),
                        _ => libm::fmaximum_num(x, y),
                    };
                    format.encode(exact) << offset
                };
                half(0) | half(16)
            }
            Pure::FloatToNarrowInt { signed, bits } if nvidia => {
                let most = (1i64 << (bits - u8::from(signed))) - 1;
                (real(a) as i64).clamp(if signed { !most } else { 0 }, most) as u32 as u64
            }
            Pure::Fp8PairToHalves { format, index } if nvidia && self.converts(format) => {
                let [low, high] = [0, 8].map(|offset| Scalar::F16.encode(format.decode(a >> (16 * index + offset))));
                low | high << 16
            }
            _ => panic!("{} has no {op:?} from {from:?} to {to:?}", self.target),
        }
    }

    fn converts(&self, format: Scalar) -> bool {
        use Target::*;
        match format {
            Scalar::F16 => true,
            Scalar::BF16 => matches!(self.target, Sm80 | Sm86 | Sm89 | Sm90 | Sm100 | Sm120 | Gfx950),
            Scalar::F8E4M3 | Scalar::F8E5M2 => matches!(self.target, Sm89 | Sm90 | Sm100 | Sm120 | Gfx950 | Gfx1201),
            Scalar::F8E4M3Fnuz | Scalar::F8E5M2Fnuz => self.target == Gfx942,
            _ => false,
        }
    }

    fn int(&mut self, op: Int, a: u64, b: u64, width: Width) -> u64 {
        let sa = signed(a, width);
        let sb = signed(b, width);
        match op {
            Int::DivS | Int::DivU | Int::RemS | Int::RemU if self.target.vendor() == Vendor::Amd => {
                panic!("{op:?} on AMD")
            }
            Int::MulHiU | Int::MulHiS if width != Width::B32 => panic!("a wide {op:?}"),
            Int::Shl | Int::ShrS | Int::ShrU if b >= width.bits().into() => self.random.bits(),
            Int::Add => a.wrapping_add(b),
            Int::Sub => a.wrapping_sub(b),
            Int::Mul => a.wrapping_mul(b),
            Int::MulHiU => (a * b) >> 32,
            Int::MulHiS => ((sa * sb) >> 32) as u64,
            Int::DivS => sa.wrapping_div(sb) as u64,
            Int::DivU => a / b,
            Int::RemS => sa.wrapping_rem(sb) as u64,
            Int::RemU => a % b,
            Int::And => a & b,
            Int::Or => a | b,
            Int::Xor => a ^ b,
            Int::Shl => a << b,
            Int::ShrS => (sa >> b) as u64,
            Int::ShrU => a >> b,
            Int::MinS => sa.min(sb) as u64,
            Int::MinU => a.min(b),
            Int::MaxS => sa.max(sb) as u64,
            Int::MaxU => a.max(b),
        }
    }

    /// Up to one unit in the last place off for a reciprocal and two for the rest, with subnormals flushed.
    fn approximate(&mut self, op: Approx, a: f64, b: f64) -> f32 {
        let flush = |x: f64| {
            if x.abs() < f32::MIN_POSITIVE.into() {
                0f64.copysign(x)
            } else {
                x
            }
        };
        let exact = match op {
            Approx::Exp2 => flush(libm::exp2(flush(a))),
            Approx::Log2 => libm::log2(flush(a)),
            Approx::Reciprocal => flush(1.0 / flush(a)),
            Approx::Rsqrt => 1.0 / flush(a).sqrt(),
            Approx::Sqrt => flush(a).sqrt(),
            Approx::Div if self.target.vendor() == Vendor::Nvidia => a / b,
            Approx::Div => panic!("an approximate division on AMD"),
        };
        let nearest = exact as f32;
        if !nearest.is_normal() || f64::from(nearest) == exact {
            return nearest;
        }
        let unit = match op {
            Approx::Log2 if exact.abs() < 1.0 => f64::from(f32::EPSILON),
            _ => super::functions::unit_in_last_place(Scalar::F32, exact),
        };
        let reach = if op == Approx::Reciprocal { 0.5 } else { 1.5 };
        ((exact + self.random.unit() * reach * unit) as f32).clamp(f32::MIN, f32::MAX)
    }
}
