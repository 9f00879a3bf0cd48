//! What the integer parameters that have a part in addresses do there.

use std::collections::BTreeSet;

use super::Kernel;
use crate::indices::expr::{Atom, Expr, Term};

pub(super) struct Roles {
    /// Those that limit or divide an index.
    pub sizes: BTreeSet<usize>,
    /// Those that only move the start of a tensor, and so are zero.
    pub offsets: BTreeSet<usize>,
    /// Those that only set the distance between its parts.
    pub strides: BTreeSet<usize>,
}

impl Roles {
    /// `atoms` are those of every offset and bound.
    pub(super) fn new(kernel: &Kernel, atoms: &BTreeSet<&Atom>) -> Self {
        let accesses = || kernel.trace.accesses.iter();
        let bounds = || kernel.bounds.all.iter().map(|(_, bound)| bound);
        let offset_terms = || accesses().flat_map(|access| access.offset.terms());
        let index_terms = || bounds().flat_map(|bound| bound.index.terms());
        let limit_terms = || bounds().flat_map(|bound| bound.limit.terms());

        // The divisions by which a loop's trips are counted do not show its ends to be sizes.
        let trip_counts: Vec<&Atom> = atoms
            .iter()
            .filter_map(|atom| {
                if let Atom::Trip { count, .. } = atom {
                    count.atom()
                } else {
                    None
                }
            })
            .collect();
        let divisions = atoms
            .iter()
            .filter(|atom| !trip_counts.contains(atom))
            .filter_map(|atom| atom.division());
        let divided = divisions.flat_map(|(dividend, divisor)| [dividend.parameters(), divisor.parameters()].concat());
        let sole_limits = bounds()
            .map(|bound| bound.limit.parameters())
            .filter(|all| all.len() == 1)
            .flatten();
        let multipliers = offset_terms()
            .chain(index_terms())
            .filter(|term| !term.is_fixed())
            .flat_map(Term::parameters);
        let never_zero: BTreeSet<usize> = divided.chain(sole_limits).chain(multipliers).collect();

        let nested = atoms
            .iter()
            .filter(|atom| !atom.is_loaded())
            .flat_map(|atom| atom.operands());
        let mut sizes: BTreeSet<usize> = nested.flat_map(Expr::parameters).collect();
        sizes.extend(index_terms().chain(limit_terms()).flat_map(Term::parameters));

        // One that only some accesses of a buffer add is the stride between its halves.
        let moves_whole_buffers = |parameter: &usize| {
            let adds = |offset: &Expr| offset.parameters().contains(parameter);
            let moved: BTreeSet<usize> = accesses()
                .filter(|one| adds(&one.offset))
                .map(|one| one.parameter)
                .collect();
            accesses().all(|access| adds(&access.offset) || !moved.contains(&access.parameter))
        };
        let added = offset_terms().filter(|term| term.is_fixed()).flat_map(Term::parameters);
        let added = added.filter(|parameter| sizes.contains(parameter) || moves_whole_buffers(parameter));
        let subtracted = limit_terms()
            .filter(|term| term.coefficient < 0)
            .flat_map(Term::parameters);
        let offsets: BTreeSet<usize> = added.chain(subtracted).filter(|at| !never_zero.contains(at)).collect();

        let strides = offset_terms()
            .flat_map(Term::parameters)
            .filter(|at| !sizes.contains(at))
            .collect();
        Self {
            sizes,
            offsets,
            strides,
        }
    }
}
