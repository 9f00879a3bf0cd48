//! Regroups index arithmetic in a loop into a uniform part that changes with each trip, and each thread's own part that
//! does not.
//!
//! `(k + row) * stride + column` becomes `k * stride + (row * stride + column)`. The first term is one scalar
//! instruction for the whole tile, and the second leaves the loop. ptxas does this itself in 32 bits, so it is for AMD
//! alone. It does not for the 64-bit steps of an address.

use super::{Builder, Int, Pure, Val, Width};
use crate::Vendor;

/// A value as the sum of its parts.
#[derive(Clone, Copy)]
enum Parts {
    Moving(Val),
    Fixed(Val),
    Both { moving: Val, fixed: Val },
}

impl Builder {
    pub(super) fn regroup(&mut self, op: Int, a: Val, b: Val) -> Option<Val> {
        use Parts::*;
        let depth = self.depth(a).max(self.depth(b));
        let is_linear = matches!(op, Int::Add | Int::Mul | Int::Shl) && self.width(a) != Width::Bool;
        if depth == 0 || !is_linear || self.target.vendor() != Vendor::Amd {
            return None;
        }
        // The rules for sums move constants outwards, to become the offsets of accesses.
        if op == Int::Add && [a, b].iter().any(|&val| self.split_constant(val).1 != 0) {
            return None;
        }
        let [moving, fixed] = match (op, self.parts(a, depth)?, self.parts(b, depth)?) {
            (Int::Add, Both { moving, fixed }, Fixed(term)) | (Int::Add, Fixed(term), Both { moving, fixed }) => {
                [moving, self.int(op, fixed, term)]
            }
            (Int::Add, Both { moving, fixed }, Moving(term)) | (Int::Add, Moving(term), Both { moving, fixed }) => {
                [self.int(op, moving, term), fixed]
            }
            (Int::Add, Both { moving: x, fixed: p }, Both { moving: y, fixed: q }) => {
                [self.int(op, x, y), self.int(op, p, q)]
            }
            (Int::Mul | Int::Shl, Both { moving, fixed }, Fixed(factor))
            | (Int::Mul, Fixed(factor), Both { moving, fixed })
                if self.seems_uniform(factor)
                    && !(self.as_constant(factor).is_some() && self.split_constant(a).1 != 0) =>
            {
                [self.int(op, moving, factor), self.int(op, fixed, factor)]
            }
            _ => return None,
        };
        // Under an `if` the fixed part cannot leave the loop, and the two parts would trade terms without end.
        if self.depth(fixed) >= depth {
            return None;
        }
        Some(self.int(Int::Add, moving, fixed))
    }

    /// The `MadWide` of `args`. `(base + moving * 2) + fixed * 2` becomes `(base + fixed * 2) + moving * 2`, whose first
    /// step leaves the loop.
    pub(super) fn regroup_address(&mut self, op: Pure, args: [Val; 3]) -> Val {
        let [fixed, size, partial] = args;
        if let Some((inner @ Pure::MadWide { .. }, [moving, factor, base])) = self.definition(partial)
            && self.target.vendor() == Vendor::Nvidia
            && self.depth(moving) > self.depth(fixed).max(self.depth(base))
        {
            let start = self.intern(op, &[fixed, size, base], Width::B64);
            return self.intern(inner, &[moving, factor, start], Width::B64);
        }
        self.intern(op, &args, Width::B64)
    }

    /// `depth` is that of the innermost loop. Where `val` has any other form, there is nothing to gain.
    fn parts(&mut self, val: Val, depth: usize) -> Option<Parts> {
        if self.depth(val) < depth {
            return Some(Parts::Fixed(val));
        }
        if self.seems_uniform(val) {
            return Some(Parts::Moving(val));
        }
        let (variable, constant) = self.split_constant(val);
        let (Pure::Int(Int::Add), [x, y, _]) = self.definition(variable?)? else {
            return None;
        };
        let is_split = |&(moving, fixed): &(Val, Val)| self.seems_uniform(moving) && self.depth(fixed) < depth;
        let (moving, fixed) = [(x, y), (y, x)].into_iter().find(is_split)?;
        let fixed = if constant == 0 {
            fixed
        } else {
            self.int_by(Int::Add, fixed, constant)
        };
        Some(Parts::Both { moving, fixed })
    }
}
