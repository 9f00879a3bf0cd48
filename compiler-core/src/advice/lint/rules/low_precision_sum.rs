//! Sums that a loop carries in a 16-bit float, and so rounds on every trip.

use rustc_hash::FxHashSet;

use crate::{
    Diagnostic, RemarkKind,
    diagnostic::remedy::Remedy,
    ir::{Cast, Elementwise, FloatOp, Op, OpKind, Scalar, Value},
    lint::kernel::{Kernel, rearranges},
};

/// So few roundings cost no more than those of the result.
const HARMLESS_TRIPS: f64 = 4.0;

/// How a carried value has come to another.
#[derive(Clone, Copy, Default)]
struct Route<'a> {
    addition: Option<&'a Op>,
    /// Whether some op on the way names the 16-bit type, so that a wider start alone would not widen the sum.
    fixes_type: bool,
}

pub(super) fn check(kernel: &Kernel) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    for &op in kernel.ops.iter().filter(|op| !is_short(kernel, op)) {
        let (carried, initial) = match op.as_for() {
            Some(counted) => (&kernel.function[counted.body].args[1..], counted.initial),
            None if op.kind == OpKind::While => (&kernel.function[op.regions[0]].args[..], &op.operands[..]),
            None => continue,
        };
        for (&sum, &start) in carried.iter().zip(initial) {
            if matches!(kernel.scalar(sum), Scalar::F16 | Scalar::BF16) && !kernel.function.ty(sum).is_memdesc() {
                found.extend(round_trip(kernel, sum).and_then(|route| report(kernel, op, sum, start, route)));
            }
        }
    }
    found
}

fn is_short(kernel: &Kernel, op: &Op) -> bool {
    let trips = op.as_for().and_then(|counted| {
        let length = kernel.number(counted.upper)? - kernel.number(counted.lower)?;
        Some(length / kernel.number(counted.step)?)
    });
    trips.is_some_and(|trips| trips <= HARMLESS_TRIPS)
}

/// A way from `sum` back to itself, on which something is added to it.
fn round_trip<'a>(kernel: &Kernel<'a>, sum: Value) -> Option<Route<'a>> {
    let mut pending = vec![(sum, Route::default())];
    let mut seen = FxHashSet::default();
    while let Some((value, route)) = pending.pop() {
        if value == sum && route.addition.is_some() {
            return Some(route);
        }
        if !seen.insert((value, route.addition.is_some())) {
            continue;
        }
        pending.extend(kernel.uses.destinations(value).iter().map(|&next| (next, route)));
        for &user in kernel.uses.users(value) {
            pending.extend(step(user, value, route).map(|route| (user.results[0], route)));
        }
    }
    None
}

/// The route to `user`'s result, if that is still the sum.
fn step<'a>(user: &'a Op, value: Value, route: Route<'a>) -> Option<Route<'a>> {
    let added = Route {
        addition: route.addition.or(Some(user)),
        ..route
    };
    match user.kind {
        OpKind::Elementwise(Elementwise::Float(FloatOp::Add | FloatOp::Fma)) => Some(added),
        OpKind::Elementwise(Elementwise::Float(FloatOp::Sub)) if user.binary().lhs == value => Some(added),
        OpKind::Dot(_) if user.dot().accumulator == value => Some(Route {
            fixes_type: true,
            ..added
        }),
        OpKind::Elementwise(Elementwise::Cast(Cast::Float(_))) => Some(Route {
            fixes_type: true,
            ..route
        }),
        OpKind::Elementwise(Elementwise::Float(FloatOp::Mul) | Elementwise::Select) => Some(route),
        _ => rearranges(user).then_some(route),
    }
}

fn report(kernel: &Kernel, repeating: &Op, sum: Value, start: Value, route: Route) -> Option<Diagnostic> {
    let scalar = kernel.scalar(sum);
    let stalls_at = 2u32 << scalar.float_format()?.mantissa_bits;
    let message = format!("the loop carries this sum in {scalar}, so it is rounded on every trip");
    let warning = Diagnostic::warning("low-precision-sum", RemarkKind::Analysis, route.addition?.span, message)
        .label(kernel.place(start), format!("it starts as {scalar} here"))
        .note(format!(
            "in {scalar}, {stalls_at} + 1 is {stalls_at}: a term is lost once the sum is that many times its size"
        ))
        .note("carry it in f32, and convert it once after the loop")
        .field("type", scalar);
    // A dot after the loop would refuse an f32 beside its other operand.
    let feeds_dot = |&result: &Value| kernel.uses.users(result).iter().any(|user| user.as_dot().is_some());
    let can_widen =
        !route.fixes_type && !repeating.results.iter().any(feeds_dot) && kernel.uses.users(start).len() == 1;
    Some(match kernel.function.defining_op(start).filter(|_| can_widen) {
        Some(first) => warning.remedy(Remedy::SumInF32 { start: first.span }),
        None => warning,
    })
}
