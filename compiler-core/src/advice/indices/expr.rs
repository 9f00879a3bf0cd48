//! Integers as polynomials, so that two spellings of one index are equal.
//!
//! `(pid * 64 + arange(0, 64))[:, None] * stride` is `64·pid·stride + lane·stride`: two terms, each a coefficient times
//! some atoms.

use std::{
    collections::BTreeMap,
    ops::{Add, Mul, Sub},
    rc::Rc,
};

use crate::ir::Value;

/// What a polynomial does not look into.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Atom {
    /// The kernel's parameter at this position.
    Parameter(usize),
    NumPrograms(usize),
    ProgramId(usize),
    /// An element's place along one axis of its tile.
    Lane {
        axis: u32,
        size: u32,
    },
    /// The trips made so far by a loop inside `depth` others. Loops of the same length share one.
    Trip {
        depth: usize,
        count: Expr,
    },
    /// An integer read from a parameter's buffer.
    Loaded {
        parameter: usize,
        offset: Expr,
    },
    Binary(Operation, Expr, Expr),
    /// A value that is not index arithmetic. It is taken not to be negative.
    Unknown(Value),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Operation {
    Div,
    Rem,
    Min,
    Max,
    /// One of the two.
    Either,
    /// The first, in those elements where it is less than the second. There are no others.
    Below,
}

/// Each product of atoms, in order, with its coefficient, which is not zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Expr(Rc<BTreeMap<Vec<Atom>, i64>>);

#[derive(Clone, Copy)]
pub(crate) struct Term<'e> {
    pub coefficient: i64,
    pub atoms: &'e [Atom],
}

impl Atom {
    pub(crate) fn operands(&self) -> Vec<&Expr> {
        match self {
            Self::Trip { count: inner, .. } | Self::Loaded { offset: inner, .. } => vec![inner],
            Self::Binary(_, left, right) => vec![left, right],
            _ => Vec::new(),
        }
    }

    /// Whether this atom, or any within it, passes `test`.
    pub(crate) fn contains(&self, test: &impl Fn(&Atom) -> bool) -> bool {
        test(self) || self.operands().into_iter().any(|operand| operand.contains(test))
    }

    /// Whether it is the same throughout a launch.
    pub(crate) fn is_fixed(&self) -> bool {
        !self.contains(&|atom| !matches!(atom, Self::Parameter(_) | Self::NumPrograms(_) | Self::Binary(..)))
    }

    pub(crate) fn is_lane(&self) -> bool {
        matches!(self, Self::Lane { .. })
    }

    pub(crate) fn is_trip(&self) -> bool {
        matches!(self, Self::Trip { .. })
    }

    pub(crate) fn is_loaded(&self) -> bool {
        matches!(self, Self::Loaded { .. })
    }

    pub(crate) fn parameter(&self) -> Option<usize> {
        if let Self::Parameter(position) = *self {
            Some(position)
        } else {
            None
        }
    }

    /// The dividend and the divisor of a quotient or a remainder.
    pub(crate) fn division(&self) -> Option<(&Expr, &Expr)> {
        match self {
            Self::Binary(Operation::Div | Operation::Rem, dividend, divisor) => Some((dividend, divisor)),
            _ => None,
        }
    }
}

impl<'e> Term<'e> {
    /// The factors that are the same throughout a launch, with the coefficient: the term's stride.
    pub(crate) fn stride(self) -> Expr {
        Expr::product(
            self.coefficient,
            self.atoms.iter().filter(|atom| atom.is_fixed()).cloned().collect(),
        )
    }

    /// The other factors: what the stride is multiplied by.
    pub(crate) fn index(self) -> Expr {
        Expr::product(1, self.atoms.iter().filter(|atom| !atom.is_fixed()).cloned().collect())
    }

    pub(crate) fn is_fixed(self) -> bool {
        self.atoms.iter().all(Atom::is_fixed)
    }

    pub(crate) fn contains(self, test: &impl Fn(&Atom) -> bool) -> bool {
        self.atoms.iter().any(|atom| atom.contains(test))
    }

    /// The parameters that are themselves factors.
    pub(crate) fn parameters(self) -> impl Iterator<Item = usize> + 'e {
        self.atoms.iter().filter_map(Atom::parameter)
    }

    /// The size of the lane that is a factor, if one is.
    pub(crate) fn lane_size(self) -> Option<i64> {
        self.atoms.iter().find_map(|atom| {
            if let Atom::Lane { size, .. } = *atom {
                Some(size.into())
            } else {
                None
            }
        })
    }

    /// What `divisor` must be multiplied by to give this term, if that is fixed.
    fn fixed_quotient(self, divisor: Term) -> Option<Expr> {
        let mut atoms = self.atoms.to_vec();
        for atom in divisor.atoms {
            atoms.remove(atoms.iter().position(|own| own == atom)?);
        }
        let is_exact = self.coefficient.checked_rem(divisor.coefficient) == Some(0) && atoms.iter().all(Atom::is_fixed);
        is_exact.then(|| Expr::product(self.coefficient / divisor.coefficient, atoms))
    }
}

impl Expr {
    fn product(coefficient: i64, atoms: Vec<Atom>) -> Self {
        Self::sum([(atoms, coefficient)])
    }

    fn sum(products: impl IntoIterator<Item = (Vec<Atom>, i64)>) -> Self {
        let mut terms = BTreeMap::new();
        for (atoms, coefficient) in products {
            let total: &mut i64 = terms.entry(atoms).or_default();
            *total = total.wrapping_add(coefficient);
        }
        terms.retain(|_, coefficient| *coefficient != 0);
        Self(Rc::new(terms))
    }

    pub(crate) fn binary(operation: Operation, left: Self, right: Self) -> Self {
        match (operation, left.constant(), right.constant()) {
            (Operation::Min, Some(left), Some(right)) => left.min(right).into(),
            (Operation::Max, Some(left), Some(right)) => left.max(right).into(),
            (Operation::Min | Operation::Max | Operation::Either, ..) if left == right => left,
            (Operation::Div, Some(left), Some(right @ 1..)) => (left / right).into(),
            (Operation::Rem, Some(left), Some(right @ 1..)) => (left % right).into(),
            (Operation::Div, _, Some(1)) => left,
            (Operation::Div, _, Some(divisor @ 2..))
                if left
                    .terms()
                    .all(|term| term.is_fixed() && term.coefficient % divisor == 0) =>
            {
                Self::sum(
                    left.terms()
                        .map(|term| (term.atoms.to_vec(), term.coefficient / divisor)),
                )
            }
            (Operation::Rem, _, Some(1)) => 0.into(),
            _ => Atom::Binary(operation, left, right).into(),
        }
    }

    pub(crate) fn ceiling_div(self, divisor: Self) -> Self {
        Self::binary(Operation::Div, self + divisor.clone() - 1.into(), divisor)
    }

    pub(crate) fn terms(&self) -> impl Iterator<Item = Term<'_>> {
        self.0.iter().map(|(atoms, &coefficient)| Term { coefficient, atoms })
    }

    /// The sum of the terms that pass `test`.
    pub(crate) fn filter(&self, test: impl Fn(Term) -> bool) -> Self {
        Self::sum(
            self.terms()
                .filter(|&term| test(term))
                .map(|term| (term.atoms.to_vec(), term.coefficient)),
        )
    }

    pub(crate) fn constant(&self) -> Option<i64> {
        self.terms()
            .all(|term| term.atoms.is_empty())
            .then(|| self.constant_term())
    }

    pub(crate) fn constant_term(&self) -> i64 {
        self.0.get(&[][..]).copied().unwrap_or(0)
    }

    /// The one atom that this is, if it is no more.
    pub(crate) fn atom(&self) -> Option<&Atom> {
        match self.terms().next()? {
            Term {
                coefficient: 1,
                atoms: [atom],
            } if self.0.len() == 1 => Some(atom),
            _ => None,
        }
    }

    pub(crate) fn contains(&self, test: &impl Fn(&Atom) -> bool) -> bool {
        self.terms().any(|term| term.contains(test))
    }

    /// Every atom, at any depth, with repeats.
    pub(crate) fn atoms(&self) -> Vec<&Atom> {
        let mut found: Vec<&Atom> = self.0.keys().flatten().collect();
        let mut next = 0;
        while let Some(&atom) = found.get(next) {
            found.extend(
                atom.operands()
                    .into_iter()
                    .flat_map(|operand| operand.0.keys().flatten()),
            );
            next += 1;
        }
        found
    }

    /// Every parameter, at any depth, once and in order.
    pub(crate) fn parameters(&self) -> Vec<usize> {
        let mut found: Vec<usize> = self.atoms().into_iter().filter_map(Atom::parameter).collect();
        tiny_sort::stable::sort(&mut found);
        found.dedup();
        found
    }

    /// Puts `replace(atom)` for each atom of each term.
    pub(crate) fn substitute(&self, replace: &impl Fn(&Atom) -> Atom) -> Self {
        Self::sum(self.terms().map(|term| {
            let mut atoms: Vec<Atom> = term.atoms.iter().map(replace).collect();
            tiny_sort::stable::sort(&mut atoms);
            (atoms, term.coefficient)
        }))
    }

    /// What it grows by from one trip to the next, of the loop that is inside `depth` others.
    pub(crate) fn step_of_loop(&self, depth: usize) -> Self {
        let is_counter = |atom: &Atom| matches!(atom, Atom::Trip { depth: own, .. } if *own == depth);
        let counted = self.terms().filter(|term| term.atoms.iter().any(is_counter));
        Self::sum(counted.map(|term| {
            let others = term.atoms.iter().filter(|atom| !is_counter(atom));
            (others.cloned().collect(), term.coefficient)
        }))
    }

    /// The same elements, after the axes of their tile have been renumbered.
    pub(crate) fn with_axes(&self, renumber: &impl Fn(u32) -> u32) -> Self {
        self.substitute(&|atom| match atom {
            &Atom::Lane { axis, size } => Atom::Lane {
                axis: renumber(axis),
                size,
            },
            Atom::Loaded { parameter, offset } => Atom::Loaded {
                parameter: *parameter,
                offset: offset.with_axes(renumber),
            },
            Atom::Binary(operation, left, right) => {
                Atom::Binary(*operation, left.with_axes(renumber), right.with_axes(renumber))
            }
            _ => atom.clone(),
        })
    }

    /// Each fixed `stride` for which all the terms of `stride * index` are among these.
    pub(crate) fn strides_of(&self, index: &Self) -> Vec<Self> {
        let Some(key) = index.terms().next() else {
            return Vec::new();
        };
        let is_part = |stride: &Self| {
            let part = stride.clone() * index.clone();
            part.0
                .iter()
                .all(|(atoms, coefficient)| self.0.get(atoms) == Some(coefficient))
        };
        self.terms()
            .filter_map(|term| term.fixed_quotient(key))
            .filter(is_part)
            .collect()
    }
}

impl From<i64> for Expr {
    fn from(constant: i64) -> Self {
        Self::product(constant, Vec::new())
    }
}

impl From<Atom> for Expr {
    fn from(atom: Atom) -> Self {
        Self::product(1, vec![atom])
    }
}

impl Add for Expr {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::sum(
            self.terms()
                .chain(other.terms())
                .map(|term| (term.atoms.to_vec(), term.coefficient)),
        )
    }
}

impl Sub for Expr {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + other * Self::from(-1)
    }
}

impl Mul for Expr {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let product = |left: Term, right: Term| {
            let mut atoms = [left.atoms, right.atoms].concat();
            tiny_sort::stable::sort(&mut atoms);
            (atoms, left.coefficient.wrapping_mul(right.coefficient))
        };
        Self::sum(
            self.terms()
                .flat_map(|left| other.terms().map(move |right| product(left, right))),
        )
    }
}
