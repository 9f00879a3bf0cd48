//! What a reduction or a scan computes, and which fills leave its result alone.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{
    interpret::evaluate,
    ir::{Cast, Def, Elementwise, FloatOp, IntOp, MathFn, Op, OpKind, Scalar, Value},
    lint::kernel::{Kernel, rearranges, unarranged},
};

/// How far back a value's sign is looked for.
const MOST_DEPTH: usize = 12;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Combiner {
    Sum,
    Product,
    Max,
    Min,
}

impl Combiner {
    /// What the op's region does with its first operand, going by what it makes of 2 and 3.
    pub(crate) fn of(kernel: &Kernel, op: &Op) -> Option<Self> {
        match [[2.0, 3.0], [3.0, 2.0]].map(|sides| try_region(kernel, op, sides)) {
            [Some(5.0), Some(5.0)] if op.operands.len() == 1 => Some(Self::Sum),
            [Some(6.0), Some(6.0)] if op.operands.len() == 1 => Some(Self::Product),
            // An `or` and an `and` give these too.
            [Some(3.0), Some(3.0)] if try_region(kernel, op, [1.0, 2.0]) == Some(2.0) => Some(Self::Max),
            [Some(2.0), Some(2.0)] if try_region(kernel, op, [1.0, 2.0]) == Some(1.0) => Some(Self::Min),
            _ => None,
        }
    }

    pub(crate) fn of_elementwise(kind: Elementwise) -> Option<Self> {
        use Elementwise::{Float, Int};
        match kind {
            Float(FloatOp::Add) | Int(IntOp::Add) => Some(Self::Sum),
            Float(FloatOp::Mul) | Int(IntOp::Mul) => Some(Self::Product),
            Float(FloatOp::MaxNum | FloatOp::Maximum) | Int(IntOp::MaxS | IntOp::MaxU) => Some(Self::Max),
            Float(FloatOp::MinNum | FloatOp::Minimum) | Int(IntOp::MinS | IntOp::MinU) => Some(Self::Min),
            _ => None,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Product => "product",
            Self::Max => "maximum",
            Self::Min => "minimum",
        }
    }

    pub(crate) fn identity(self, scalar: Scalar) -> f64 {
        let largest = match scalar.is_float() {
            true => f64::INFINITY,
            false => f64::from((scalar.mask() >> 1).min(i32::MAX as u64) as u32),
        };
        match self {
            Self::Sum => 0.0,
            Self::Product => 1.0,
            Self::Max => -largest,
            Self::Min => largest,
        }
    }

    /// Whether lanes of `value` that hold `fill` leave the result alone. A fill on the far side of zero was chosen to
    /// lose, and so was a zero among magnitudes, or among integers, which are mostly lengths and indices.
    pub(crate) fn ignores(self, kernel: &Kernel, value: Value, fill: f64) -> bool {
        match self {
            Self::Sum => fill == 0.0,
            Self::Product => fill == 1.0,
            Self::Max if fill == 0.0 => !kernel.scalar(value).is_float() || is_non_negative(kernel, value, MOST_DEPTH),
            Self::Max => fill < 0.0,
            Self::Min => fill > 0.0,
        }
    }
}

/// The first result of the op's region, if each left operand is the first of `sides`, and each right one the second.
fn try_region(kernel: &Kernel, op: &Op, sides: [f64; 2]) -> Option<f64> {
    let function = kernel.function;
    let region = &function[op.regions[0]];
    let argument = |(at, &value): (usize, &Value)| (value, kernel.scalar(value).encode(sides[at / op.operands.len()]));
    let mut known: FxHashMap<Value, u64> = region.args.iter().enumerate().map(argument).collect();
    for inner in region.ops.iter().map(|&inner| &function[inner]) {
        let bits_of = |&operand: &Value| known.get(&operand).copied().or(function.constant(operand));
        let bits: SmallVec<[u64; 3]> = inner.operands.iter().map(bits_of).collect::<Option<_>>()?;
        match inner.kind {
            OpKind::Constant(_) => {}
            OpKind::Yield => return Some(kernel.scalar(inner.operands[0]).decode(bits[0])),
            OpKind::Elementwise(kind) => {
                let from: SmallVec<[Scalar; 3]> = inner.operands.iter().map(|&it| kernel.scalar(it)).collect();
                let padded = [0, 1, 2].map(|at| bits.get(at).copied().unwrap_or(0));
                known.insert(
                    inner.results[0],
                    evaluate(kind, &from, kernel.scalar(inner.results[0]), padded),
                );
            }
            _ => return None,
        }
    }
    None
}

fn is_non_negative(kernel: &Kernel, value: Value, depth: usize) -> bool {
    use {Elementwise::*, FloatOp::*, MathFn::*};
    let function = kernel.function;
    if let Some(number) = kernel.number(value) {
        return number >= 0.0;
    }
    let Some(depth) = depth.checked_sub(1) else {
        return false;
    };
    let holds = |operand: &Value| is_non_negative(kernel, *operand, depth);
    let op = match function.values[value].def {
        Def::Result(op, position) if let Some(counted) = function[op].as_for() => {
            return holds(&function[function.terminator(counted.body)].operands[position]);
        }
        Def::Result(op, _) => &function[op],
        Def::Argument(..) => return false,
    };
    let is_square = || unarranged(function, op.operands[0]) == unarranged(function, op.operands[1]);
    // A factor that is the same throughout is taken for a scale.
    let is_scale =
        |operand: &Value| kernel.number(*operand).is_none() && !function.ty(unarranged(function, *operand)).is_tensor();
    match op.kind {
        OpKind::Elementwise(Float(Abs) | Math(Exp | FastExp | Exp2 | FastExp2 | Sqrt | FastSqrt | Rsqrt)) => true,
        OpKind::Elementwise(Cast(self::Cast::ExtU | self::Cast::UnsignedToFloat)) => true,
        OpKind::Elementwise(Float(MaxNum | Maximum)) => op.operands.iter().any(holds),
        OpKind::Elementwise(Float(Mul)) if is_square() => true,
        OpKind::Elementwise(Float(Mul | Div | PreciseDiv)) => op.operands.iter().all(|it| is_scale(it) || holds(it)),
        OpKind::Elementwise(Float(Add | MinNum | Minimum) | Cast(self::Cast::Float(_))) => {
            op.operands.iter().all(holds)
        }
        OpKind::Elementwise(Select) => op.operands[1..].iter().all(holds),
        OpKind::Reduce { .. } => holds(&op.operands[0]),
        _ => rearranges(op) && holds(&op.input()),
    }
}
