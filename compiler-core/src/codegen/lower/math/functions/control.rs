//! Branches and loops within an expansion. The whole warp takes each one together.

use crate::{
    ir::IntPredicate,
    lower::math::{Cond, Expr, Real, Word},
    thread::Val,
};

/// Maps `xs` through `fast`, unless one of them in the warp is `unusual`; then through `general`, which must give the
/// same results for the others. `general` is emitted once, in a loop, so it adds little code. None between the bounds
/// `usual` is unusual, so a value that is known to lie there is not tested.
pub(super) fn with_slow_path<'a>(
    xs: &[Real<'a>],
    usual: [f64; 2],
    unusual: impl Fn(Real<'a>) -> Cond<'a>,
    fast: impl Fn(Real<'a>) -> Real<'a>,
    general: impl Fn(Real<'a>) -> Real<'a>,
) -> Vec<Real<'a>> {
    // A broadcast repeats its values.
    let mut distinct = xs.to_vec();
    tiny_sort::stable::sort_by_key(&mut distinct, |x| x.val());
    distinct.dedup_by_key(|x| x.val());
    let may_be_unusual = |x: &&Real| {
        let bounds = x.cx().build(|b| b.float_bounds(x.val()));
        bounds.is_none_or(|[least, most]| least < usual[0] || most > usual[1])
    };
    let tests = distinct.iter().filter(may_be_unusual).map(|&x| unusual(x));
    let Some(any_unusual) = tests.reduce(|a, b| a | b) else {
        return xs.iter().map(|&x| fast(x)).collect();
    };
    let general = || one_by_one(&distinct, &general).into_iter().map(Real::val).collect();
    let results = if_any_lane(any_unusual, &general, &|| {
        distinct.iter().map(|&x| fast(x).val()).collect()
    });
    xs.iter()
        .map(|x| Real::new(x.cx(), results[distinct.partition_point(|other| other.val() < x.val())]))
        .collect()
}

/// The values of `then` if `condition` holds in any lane of the warp, and those of `otherwise` if in none.
pub(in crate::codegen::lower::math) fn if_any_lane(
    condition: Cond,
    then: &dyn Fn() -> Vec<Val>,
    otherwise: &dyn Fn() -> Vec<Val>,
) -> Vec<Val> {
    let cx = condition.cx();
    let condition = condition.in_any_lane();
    let arms = [then, otherwise].map(|values| {
        cx.build(|b| b.begin_arm());
        let yields = values();
        cx.build(|b| b.end_arm(yields))
    });
    cx.build(|b| b.branch(condition, arms))
}

/// Registers cannot be indexed, so they form a queue: each round takes the front and adds its result at the back.
pub(super) fn one_by_one<'a>(xs: &[Real<'a>], function: impl Fn(Real<'a>) -> Real<'a>) -> Vec<Real<'a>> {
    if let [x] = *xs {
        return vec![function(x)];
    }
    let cx = xs[0].cx();
    let inits = std::iter::once(cx.word(0).val())
        .chain(xs.iter().map(|x| x.val()))
        .collect();
    let mut open = cx.build(|b| b.begin_loop(inits));
    let done = Word::new(cx, open.params[0]);
    let queue = open.params[1..].to_vec();
    let proceed = done.is(IntPredicate::Ult, xs.len() as i64);
    cx.build(|b| b.proceed_if(&mut open, proceed.val()));
    let nexts = [
        &[(done + 1).val()],
        &queue[1..],
        &[function(Real::new(cx, queue[0])).val()],
    ]
    .concat();
    cx.build(|b| b.end_loop(open, nexts, &[]));
    queue.into_iter().map(|val| Real::new(cx, val)).collect()
}

/// Applies `step` to `start` `trips` times, which may differ between lanes. `step` also gets the number of the trip.
pub(super) fn counted<'a, const N: usize>(
    trips: Word<'a>,
    start: [Real<'a>; N],
    step: impl Fn(Word<'a>, [Real<'a>; N]) -> [Real<'a>; N],
) -> [Real<'a>; N] {
    let cx = trips.cx();
    let inits = std::iter::once(cx.word(0).val()).chain(start.map(Real::val)).collect();
    let mut open = cx.build(|b| b.begin_loop(inits));
    let trip = Word::new(cx, open.params[0]);
    let state: [Real; N] = std::array::from_fn(|at| Real::new(cx, open.params[1 + at]));
    let active = trip.is(IntPredicate::Ult, trips);
    let proceed = active.in_any_lane();
    cx.build(|b| b.proceed_if(&mut open, proceed));
    let stepped = state
        .into_iter()
        .zip(step(trip, state))
        .map(|(old, new)| old.except(active, new).val());
    let nexts = std::iter::once((trip + 1).val()).chain(stepped).collect();
    cx.build(|b| b.end_loop(open, nexts, &[]));
    state
}

/// Applies `step` to `start` for as long as the value is `unsettled`.
pub(in crate::codegen::lower::math) fn until_settled<'a>(
    start: Real<'a>,
    unsettled: impl Fn(Real<'a>) -> Cond<'a>,
    step: impl Fn(Real<'a>) -> Real<'a>,
) -> Real<'a> {
    let cx = start.cx();
    let mut open = cx.build(|b| b.begin_loop(vec![start.val()]));
    let value = Real::new(cx, open.params[0]);
    let active = unsettled(value);
    let proceed = active.in_any_lane();
    cx.build(|b| b.proceed_if(&mut open, proceed));
    let next = value.except(active, step(value));
    cx.build(|b| b.end_loop(open, vec![next.val()], &[]));
    value
}
