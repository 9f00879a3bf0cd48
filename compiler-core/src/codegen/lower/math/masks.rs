//! The conjunction of two masks.

use crate::thread::{Builder, Int, Pure, Val};

/// Where one mask is the same for all of a thread's elements, and the other is `shared & own` for each, gives
/// `(shared & same) & own`. Each element then takes one instruction, however many such masks are joined.
pub(super) fn conjoin(b: &mut Builder, left: &[Val], right: &[Val]) -> Option<Vec<Val>> {
    let is_constant = |mask: &[Val]| mask.iter().all(|&element| element == mask[0]);
    let (same, varying) = match (is_constant(left), is_constant(right)) {
        (true, false) => (left[0], right),
        (false, true) => (right[0], left),
        _ => return None,
    };
    let factors = |&element: &Val| match b.definition(element)? {
        (Pure::Int(Int::And), [x, y, _]) => Some([x, y]),
        _ => None,
    };
    let factors: Vec<[Val; 2]> = varying.iter().map(factors).collect::<Option<_>>()?;
    let is_shared = |factor: &Val| factors.iter().all(|pair| pair.contains(factor));
    let shared = factors[0].into_iter().find(is_shared)?;

    let for_all = b.int(Int::And, shared, same);
    let own = |[x, y]: [Val; 2]| if x == shared { y } else { x };
    Some(
        factors
            .into_iter()
            .map(|pair| b.int(Int::And, for_all, own(pair)))
            .collect(),
    )
}
