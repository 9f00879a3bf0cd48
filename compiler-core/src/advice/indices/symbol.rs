//! What is known of one value without running the kernel, and how elementwise ops combine that.

use super::expr::{Atom, Expr, Operation};
use crate::ir::{IntOp, IntPredicate};

/// An expression of more atoms than this is no index, and working with it would be slow.
const MOST_ATOMS: usize = 300;
/// The most comparisons kept of one condition, and the most buffers that one pointer may lead into.
const MOST_PARTS: usize = 16;

#[derive(Clone, Default)]
pub(crate) enum Symbol {
    Integer(Expr),
    /// One of these.
    Pointer(Vec<Address>),
    /// True only where all of these are.
    Condition(Vec<Comparison>),
    /// True if the constant divides the expression.
    Divides(i64, Expr),
    #[default]
    Other,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Address {
    pub parameter: usize,
    /// In elements of the parameter's type.
    pub offset: Expr,
}

/// `difference < 0`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Comparison {
    pub difference: Expr,
    /// Whether it was written with `<=` or `>=`.
    pub inclusive: bool,
}

impl Comparison {
    pub(crate) fn less(left: Expr, right: Expr) -> Self {
        Self {
            difference: left - right,
            inclusive: false,
        }
    }

    fn at_most(left: Expr, right: Expr) -> Self {
        Self {
            difference: left - right - 1.into(),
            inclusive: true,
        }
    }

    pub(crate) fn negated(&self) -> Self {
        Self {
            difference: Expr::from(-1) - self.difference.clone(),
            inclusive: !self.inclusive,
        }
    }
}

impl Symbol {
    pub(crate) fn comparison(predicate: IntPredicate, left: Expr, right: Expr) -> Self {
        use IntPredicate::*;
        Self::Condition(vec![match predicate {
            Slt | Ult => Comparison::less(left, right),
            Sgt | Ugt => Comparison::less(right, left),
            Sle | Ule => Comparison::at_most(left, right),
            Sge | Uge => Comparison::at_most(right, left),
            Eq if let (Some(Atom::Binary(Operation::Rem, dividend, divisor)), Some(0)) =
                (left.atom(), right.constant()) =>
            {
                return divisor
                    .constant()
                    .map_or(Self::Other, |divisor| Self::Divides(divisor, dividend.clone()));
            }
            Eq | Ne => return Self::Other,
        }])
    }

    /// What is known to hold where this condition is true.
    pub(crate) fn if_true(&self) -> &[Comparison] {
        if let Self::Condition(comparisons) = self {
            comparisons
        } else {
            &[]
        }
    }

    /// What is known to hold where this condition is false.
    pub(crate) fn if_false(&self) -> Vec<Comparison> {
        if let [only] = self.if_true() {
            vec![only.negated()]
        } else {
            Vec::new()
        }
    }

    /// A conjunction. One with a side of which nothing is known keeps an entry for it, and so is never negated.
    pub(crate) fn both(&self, other: &Self) -> Self {
        let always = Comparison::less(0.into(), 1.into());
        let sides = [self, other].into_iter().flat_map(|side| match side.if_true() {
            [] => std::slice::from_ref(&always),
            known => known,
        });
        Self::Condition(sides.take(MOST_PARTS).cloned().collect())
    }

    /// What a select or an `if` gives.
    pub(crate) fn either(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Integer(ours), Self::Integer(theirs)) => {
                Self::Integer(Expr::binary(Operation::Either, ours.clone(), theirs.clone()))
            }
            (Self::Pointer(ours), Self::Pointer(theirs)) => {
                let mut all = [&ours[..], theirs].concat();
                tiny_sort::stable::sort(&mut all);
                all.dedup();
                Self::Pointer(all)
            }
            _ => Self::Other,
        }
    }

    pub(crate) fn map(&self, change: impl Fn(&Expr) -> Expr) -> Self {
        match self {
            Self::Integer(value) => Self::Integer(change(value)),
            Self::Pointer(addresses) => Self::Pointer(
                addresses
                    .iter()
                    .map(|old| Address {
                        offset: change(&old.offset),
                        ..*old
                    })
                    .collect(),
            ),
            Self::Condition(comparisons) => Self::Condition(
                comparisons
                    .iter()
                    .map(|old| Comparison {
                        difference: change(&old.difference),
                        ..*old
                    })
                    .collect(),
            ),
            Self::Divides(..) | Self::Other => self.clone(),
        }
    }

    /// An integer's value, or the offset of a pointer that leads into one buffer.
    pub(crate) fn position(&self) -> Option<&Expr> {
        match self {
            Self::Integer(value) => Some(value),
            Self::Pointer(addresses) if let [only] = &addresses[..] => Some(&only.offset),
            _ => None,
        }
    }

    pub(crate) fn is_too_large(&self) -> bool {
        let is_large = |expr: &Expr| expr.atoms().len() > MOST_ATOMS;
        match self {
            Self::Integer(value) => is_large(value),
            Self::Pointer(all) => all.len() > MOST_PARTS || all.iter().any(|address| is_large(&address.offset)),
            _ => false,
        }
    }
}

/// The result of an integer op, if it is one that indices are made with. Nothing is taken to overflow.
pub(crate) fn arithmetic(op: IntOp, left: Expr, right: Expr) -> Option<Expr> {
    use IntOp::*;
    let power_of_two = || {
        right
            .constant()
            .filter(|shift| (0..32).contains(shift))
            .map(|shift| Expr::from(1 << shift))
    };
    Some(match op {
        Add => left + right,
        Sub => as_remainder(&left, &right).unwrap_or_else(|| left - right),
        Mul => left * right,
        DivS | DivU | FloorDivS => Expr::binary(Operation::Div, left, right),
        CeilDivS | CeilDivU => left.ceiling_div(right),
        RemS | RemU => Expr::binary(Operation::Rem, left, right),
        MinS | MinU => Expr::binary(Operation::Min, left, right),
        MaxS | MaxU => Expr::binary(Operation::Max, left, right),
        Shl => left * power_of_two()?,
        ShrS | ShrU => Expr::binary(Operation::Div, left, power_of_two()?),
        // `x & 7` is `x % 8`, and `x & 5` is at most 5.
        And => match right.constant().filter(|mask| (0..i64::MAX).contains(mask))? {
            mask if (mask + 1).count_ones() == 1 => Expr::binary(Operation::Rem, left, (mask + 1).into()),
            _ => Expr::binary(Operation::Either, 0.into(), right),
        },
        MulHiU | Or | Xor | Abs => return None,
    })
}

/// Reads `x - x // d * d` as `x % d`, whose range is known.
fn as_remainder(left: &Expr, right: &Expr) -> Option<Expr> {
    right.terms().next()?.atoms.iter().find_map(|atom| {
        let Atom::Binary(Operation::Div, dividend, divisor) = atom else {
            return None;
        };
        let is_rounded_down = dividend == left && Expr::from(atom.clone()) * divisor.clone() == *right;
        is_rounded_down.then(|| Expr::binary(Operation::Rem, left.clone(), divisor.clone()))
    })
}
