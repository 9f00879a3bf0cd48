//! Branches and loops within an expansion. The whole warp takes each one together.

use crate::{
    ir::IntPredicate,
    lower::math::{Cond, Expr, Real, Word},
};

/// Maps `xs` through `fast`, unless one of them in the warp is `unusual`; then through `general`, which must give the
/// same results for the others. `general` is emitted once, in a loop, so it adds little code.
pub(super) fn with_slow_path<'a>(
    xs: &[Real<'a>],
    unusual: impl Fn(Real<'a>) -> Cond<'a>,
    fast: impl Fn(Real<'a>) -> Real<'a>,
    general: impl Fn(Real<'a>) -> Real<'a>,
) -> Vec<Real<'a>> {
    // A broadcast repeats its values.
    let mut distinct = xs.to_vec();
    distinct.sort_by_key(|x| x.val());
    distinct.dedup_by_key(|x| x.val());
    let Some(any_unusual) = distinct.iter().map(|&x| unusual(x)).reduce(|a, b| a | b) else { return Vec::new() };
    let (cx, condition) = (any_unusual.cx(), any_unusual.in_any_lane());
    let arm = |values: &dyn Fn() -> Vec<Real<'a>>| {
        cx.build(|b| b.begin_arm());
        let yields = values().into_iter().map(Real::val).collect();
        cx.build(|b| b.end_arm(yields))
    };
    let arms = [arm(&|| one_by_one(&distinct, &general)), arm(&|| distinct.iter().map(|&x| fast(x)).collect())];
    let results = cx.build(|b| b.branch(condition, arms));
    xs.iter().map(|x| Real::new(cx, results[distinct.partition_point(|other| other.val() < x.val())])).collect()
}

/// Registers cannot be indexed, so they form a queue: each round takes the front and adds its result at the back.
fn one_by_one<'a>(xs: &[Real<'a>], function: impl Fn(Real<'a>) -> Real<'a>) -> Vec<Real<'a>> {
    if let [x] = *xs {
        return vec![function(x)];
    }
    let cx = xs[0].cx();
    let inits = std::iter::once(cx.word(0).val()).chain(xs.iter().map(|x| x.val())).collect();
    let mut open = cx.build(|b| b.begin_loop(inits));
    let (done, queue) = (Word::new(cx, open.params[0]), open.params[1..].to_vec());
    let proceed = done.is(IntPredicate::Ult, xs.len() as i64);
    cx.build(|b| b.proceed_if(&mut open, proceed.val()));
    let nexts = [&[(done + 1).val()], &queue[1..], &[function(Real::new(cx, queue[0])).val()]].concat();
    cx.build(|b| b.end_loop(open, nexts, &[]));
    queue.into_iter().map(|val| Real::new(cx, val)).collect()
}

/// Applies `step` to `start` for as long as the value is `unsettled`.
pub(in crate::lower::math) fn until_settled<'a>(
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
