//! What an elementwise op makes of the lanes of each edge.

use smallvec::SmallVec;

use super::{Combiner, Contents, Edge, Lanes, Padding, Source};
use crate::{
    interpret::evaluate,
    ir::{Def, Elementwise, FloatOp, IntOp, Op, Scalar, Value},
};

/// Kernels write a number this far out for an infinity, and so it is taken to swallow what is added to it.
const AS_GOOD_AS_INFINITE: f64 = 1e4;

/// What an operand holds in the lanes of one edge.
#[derive(Clone, Copy)]
enum Held<'a> {
    Number(u64, Option<Source<'a>>),
    /// Something other than the fill, which depends on it.
    Changed(Source<'a>),
    /// One value all along the edge's axes, such as a row's mean.
    Uniform,
    /// Elements of its own.
    Data,
    /// Another mask has been at work along those axes.
    OtherwiseMasked,
}

impl<'a> Held<'a> {
    fn bits(self) -> Option<u64> {
        if let Self::Number(bits, _) = self {
            Some(bits)
        } else {
            None
        }
    }

    fn source(self) -> Option<Source<'a>> {
        match self {
            Self::Number(_, source) => source,
            Self::Changed(source) => Some(source),
            _ => None,
        }
    }

    fn at(self, edge: Edge) -> Option<Lanes<'a>> {
        matches!(self, Self::Number(..) | Self::Changed(_)).then(|| Lanes {
            edge,
            bits: self.bits(),
            source: self.source(),
        })
    }
}

/// An operand, with what it holds.
type Operand<'a> = (Value, Held<'a>);

impl<'a> Padding<'_, 'a> {
    fn held(&self, value: Value, edge: Edge) -> Held<'a> {
        let all = &self.contents[value];
        match all
            .iter()
            .find(|lanes| lanes.edge == edge)
            .map(|lanes| (lanes.bits, lanes.source))
        {
            Some((Some(bits), source)) => Held::Number(bits, source),
            Some((None, Some(source))) => Held::Changed(source),
            _ if let Some(bits) = self.kernel.function.constant(value) => Held::Number(bits, None),
            _ if all.iter().any(|lanes| lanes.edge.axes & edge.axes != 0) => Held::OtherwiseMasked,
            _ if self.identities.axes(value) & edge.axes != 0 => Held::Data,
            _ => Held::Uniform,
        }
    }

    pub(super) fn elementwise(&self, op: &'a Op, kind: Elementwise) -> Contents<'a> {
        let mut edges: SmallVec<[Edge; 4]> = SmallVec::new();
        for lanes in op.operands.iter().flat_map(|&operand| &self.contents[operand]) {
            if !edges.contains(&lanes.edge) {
                edges.push(lanes.edge);
            }
        }
        let result_at = |edge: Edge| {
            let operands: SmallVec<[Operand; 3]> = op.operands.iter().map(|&it| (it, self.held(it, edge))).collect();
            let held = match (kind, &operands[..]) {
                (Elementwise::Select, &[(_, condition), (_, if_true), (_, if_false)]) => {
                    select(condition, if_true, if_false)
                }
                (Elementwise::Float(FloatOp::Fma), &[a, b, addend]) => {
                    let product = self.apply(op, Elementwise::Float(FloatOp::Mul), &[a, b]);
                    self.apply(
                        op,
                        Elementwise::Float(FloatOp::Add),
                        &[(op.results[0], product), addend],
                    )
                }
                _ => self.apply(op, kind, &operands),
            };
            held.at(edge)
        };
        edges.into_iter().filter_map(result_at).collect()
    }

    /// Adds a dot's accumulator to lanes of its product, which are zero.
    pub(super) fn accumulate(&self, op: &'a Op, add: Elementwise, product: Lanes<'a>, to: Value) -> Option<Lanes<'a>> {
        let operands = [
            (op.results[0], Held::Number(0, product.source)),
            (to, self.held(to, product.edge)),
        ];
        self.apply(op, add, &operands).at(product.edge)
    }

    fn apply(&self, op: &'a Op, kind: Elementwise, operands: &[Operand<'a>]) -> Held<'a> {
        if let &[lhs, rhs] = operands
            && let Some(held) = self
                .settled_by(kind, lhs, rhs, true)
                .or_else(|| self.settled_by(kind, rhs, lhs, false))
        {
            return held;
        }
        let sourced = operands
            .iter()
            .enumerate()
            .find_map(|(at, (_, held))| Some((at, held.source()?)));
        let changed = |source: Source<'a>| Source {
            changed_by: source.changed_by.or(Some(op)),
            ..source
        };
        if let Some(bits) = operands
            .iter()
            .map(|(_, held)| held.bits())
            .collect::<Option<SmallVec<[u64; 3]>>>()
        {
            let from: SmallVec<[Scalar; 3]> = operands.iter().map(|&(value, _)| self.kernel.scalar(value)).collect();
            let to = self.kernel.scalar(op.results[0]);
            let result = evaluate(kind, &from, to, [0, 1, 2].map(|at| bits.get(at).copied().unwrap_or(0)));
            let is_same = |at: usize| from[at].decode(bits[at]) == to.decode(result);
            return Held::Number(
                result,
                sourced.map(|(at, it)| if is_same(at) { it } else { changed(it) }),
            );
        }

        let Some((position, mut source)) = sourced.filter(|(_, source)| !source.is_chosen) else {
            return Held::Data;
        };
        let combiner = Combiner::of_elementwise(kind);
        for &(value, held) in operands {
            let is_carried = matches!(self.kernel.function.values[value].def, Def::Argument(..));
            match held {
                Held::OtherwiseMasked => return held,
                // Rounding up, as in `(length + size - 1) // size`, brings a zero back.
                Held::Changed(_) if matches!(kind, Elementwise::Int(IntOp::DivS | IntOp::DivU)) => return Held::Data,
                // For all that is known, it is zero there.
                Held::Data if combiner.is_none_or(|combiner| combiner == Combiner::Product) => return held,
                Held::Data if is_carried => source.joined_by = source.joined_by.or(Some((op, position))),
                _ => {}
            }
        }
        Held::Changed(changed(source))
    }

    /// The result of a binary op, if one operand's number decides it, or leaves it to the other.
    fn settled_by(&self, kind: Elementwise, own: Operand<'a>, other: Operand<'a>, is_left: bool) -> Option<Held<'a>> {
        use Elementwise::{Float, Int};
        let (value, Held::Number(bits, source)) = own else {
            return None;
        };
        let scalar = self.kernel.scalar(value);
        let number = scalar.decode(bits);
        let is_huge = scalar.is_float() && number.abs() >= AS_GOOD_AS_INFINITE;
        // Between two numbers, only a zero that is defined matters: it settles a product with one that is not.
        if other.1.bits().is_some() {
            let is_defined_zero = number == 0.0 && source.is_none_or(|source| !source.is_undefined);
            let is_product = matches!(kind, Float(FloatOp::Mul) | Int(IntOp::Mul | IntOp::And));
            return (is_product && is_defined_zero).then_some(own.1);
        }
        match kind {
            Float(FloatOp::Mul) | Int(IntOp::Mul | IntOp::And) if number == 0.0 => Some(own.1),
            Int(IntOp::Or) if bits == scalar.mask() => Some(own.1),
            Float(FloatOp::Div | FloatOp::PreciseDiv) if is_left && (number == 0.0 || is_huge) => Some(own.1),
            Float(FloatOp::Div | FloatOp::PreciseDiv) if is_huge => Some(Held::Number(0, source)),
            Int(IntOp::DivS | IntOp::DivU | IntOp::RemS | IntOp::RemU | IntOp::Shl | IntOp::ShrS | IntOp::ShrU) => {
                (is_left && number == 0.0).then_some(own.1)
            }
            Float(FloatOp::Add | FloatOp::Mul) if is_huge => Some(own.1),
            Float(FloatOp::Sub) if is_huge => Some(Held::Number(
                scalar.encode(if is_left { number } else { -number }),
                source,
            )),
            _ => {
                let leaves_other = Combiner::of_elementwise(kind)?.ignores(self.kernel, value, number);
                (leaves_other && !matches!(other.1, Held::Uniform)).then_some(other.1)
            }
        }
    }
}

fn select<'a>(condition: Held<'a>, if_true: Held<'a>, if_false: Held<'a>) -> Held<'a> {
    match condition {
        Held::Number(holds, source) => match if holds == 1 { if_true } else { if_false } {
            Held::Number(bits, own) => Held::Number(bits, own.or(source)),
            chosen => chosen,
        },
        _ if if_true.bits().is_some() && if_true.bits() == if_false.bits() => if_true,
        Held::Changed(source) => Held::Changed(Source {
            is_compared: true,
            ..source
        }),
        _ => Held::Data,
    }
}
