//! Which parameters each address comes from, in a kernel that may still have block pointers and descriptors.

use cranelift_entity::SecondaryMap;

use super::{Uses, flow::parameter_bit};
use crate::ir::{Effects, Elem, Function, Op, Value};

/// For each value, a bit for each pointer parameter that it may be an address into.
pub(crate) struct Roots(SecondaryMap<Value, u64>);

impl Roots {
    pub(crate) fn of(function: &Function, uses: &Uses) -> Self {
        let parameters = function[function.entry()].args.iter().copied().enumerate();
        let seeds = parameters
            .filter(|&(_, value)| !matches!(function.ty(value).elem, Elem::Scalar(_)))
            .map(|(position, value)| (value, parameter_bit(position)));
        let is_arithmetic = |op: &Op, _| op.kind.is_pure() && op.regions.is_empty();
        Self(uses.spread(function, seeds, is_arithmetic))
    }

    /// An address that was loaded, or passed as a number, may be into any.
    fn of_address(&self, address: Value) -> u64 {
        match self.0[address] {
            0 => u64::MAX,
            roots => roots,
        }
    }

    /// The position of the one parameter that `address` is into, if that is known.
    pub(crate) fn only(&self, address: Value) -> Option<usize> {
        let roots = self.0[address];
        (roots.is_power_of_two() && roots != parameter_bit(usize::MAX)).then(|| roots.ilog2() as usize)
    }
}

/// How a kernel may touch the memory behind a parameter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reach {
    pub is_written: bool,
    pub least_element_bytes: u32,
}

impl Default for Reach {
    fn default() -> Self {
        Self {
            is_written: false,
            least_element_bytes: 8,
        }
    }
}

impl Reach {
    /// One for each parameter of an inlined kernel.
    pub(crate) fn of_parameters(function: &Function) -> Vec<Self> {
        let ops = Vec::from_iter(function.walk(function.entry()).into_iter().map(|op| &function[op]));
        let roots = Roots::of(function, &Uses::of(function, &ops));
        let mut reaches = vec![Self::default(); function[function.entry()].args.len()];
        for op in ops {
            let Some(address) = op.global_address() else { continue };
            let own = Self {
                is_written: op.kind.effects().contains(Effects::WRITES_GLOBAL),
                least_element_bytes: function.ty(address).elem.scalar().bytes(),
            };
            for (position, reach) in reaches.iter_mut().enumerate() {
                if roots.of_address(address) & parameter_bit(position) != 0 {
                    *reach = reach.and(own);
                }
            }
        }
        reaches
    }

    pub(crate) fn and(self, other: Self) -> Self {
        Self {
            is_written: self.is_written || other.is_written,
            least_element_bytes: self.least_element_bytes.min(other.least_element_bytes),
        }
    }
}
