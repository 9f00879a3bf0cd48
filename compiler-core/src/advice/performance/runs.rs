//! How often each block runs, from a sample of the grid's programs and of their loops' trips.

use std::collections::BTreeMap;

use cranelift_entity::SecondaryMap;

use super::values::{Ground, Moment, Values};
use crate::{
    Span,
    ir::{BlockId, Function, OpId, OpKind},
};

const SAMPLED_PROGRAMS: u64 = 32;
/// Of a loop that has control flow within it. Each level of nesting samples half as many.
const SAMPLED_TRIPS: u64 = 8;
/// For a `for` whose bounds are not known. Such a `while` mostly waits for a lock, and is taken to pass at once.
const ASSUMED_TRIPS: u64 = 16;
/// How many of a block's runs are kept, for looking at its accesses.
const MOST_WITNESSES: usize = 3;

pub(super) struct Runs {
    pub mean: SecondaryMap<BlockId, f64>,
    /// In the sampled program that runs the most ops.
    pub longest: SecondaryMap<BlockId, f64>,
    /// Some moments at which each block runs, each with the share of the runs that it stands for.
    pub witnesses: SecondaryMap<BlockId, Vec<(Moment, f64)>>,
    pub assumptions: BTreeMap<Span, String>,
}

/// At most `count` numbers below `total`, one from each of as many equal parts.
///
/// Each lies at another place within its part, by the golden ratio, so that the sample follows no period of the grid.
pub(super) fn spread(total: u64, count: u64) -> impl Iterator<Item = u64> {
    const GOLDEN: f64 = 0.618_033_988_749_895;
    let count = count.min(total);
    let width = total as f64 / count as f64;
    (0..count).map(move |part| {
        let within = ((part + 1) as f64 * GOLDEN).fract();
        (((part as f64 + within) * width) as u64).min(total - 1)
    })
}

pub(super) fn count(function: &Function, values: &mut Values, grid: [u32; 3], programs: u64) -> Runs {
    let mut counter = Counter {
        function,
        values,
        own: SecondaryMap::new(),
        seen: SecondaryMap::new(),
        assumptions: BTreeMap::new(),
    };
    let mut mean: SecondaryMap<BlockId, f64> = SecondaryMap::new();
    let mut longest = SecondaryMap::new();
    let mut most_ops = 0.0;
    let share = 1.0 / programs.min(SAMPLED_PROGRAMS) as f64;
    for program in spread(programs, SAMPLED_PROGRAMS) {
        counter.block(function.entry(), &Moment::of_program(program, grid), 1.0, SAMPLED_TRIPS);
        let own = std::mem::take(&mut counter.own);
        own.iter().for_each(|(block, runs)| mean[block] += runs * share);
        let ops: f64 = own
            .iter()
            .map(|(block, runs)| runs * function[block].ops.len() as f64)
            .sum();
        if ops > most_ops {
            most_ops = ops;
            longest = own;
        }
    }
    let mut witnesses = counter.seen;
    witnesses.values_mut().for_each(thin_out);
    Runs {
        mean,
        longest,
        witnesses,
        assumptions: counter.assumptions,
    }
}

/// Keeps a few programs' moments, and scales their weights to a sum of one.
fn thin_out(seen: &mut Vec<(Moment, f64)>) {
    // A loop's middle and last trips come in pairs, which stay together.
    let pairs: Vec<&[(Moment, f64)]> = seen.chunks(2).collect();
    let kept = spread(pairs.len() as u64, MOST_WITNESSES as u64).flat_map(|at| pairs[at as usize]);
    let kept: Vec<(Moment, f64)> = kept.filter(|(_, weight)| *weight > 0.0).cloned().collect();
    let total: f64 = kept.iter().map(|(_, weight)| weight).sum();
    *seen = kept
        .into_iter()
        .map(|(moment, weight)| (moment, weight / total))
        .collect();
}

struct Counter<'a, 'v> {
    function: &'a Function,
    values: &'a mut Values<'v>,
    /// Of the program that is being counted.
    own: SecondaryMap<BlockId, f64>,
    seen: SecondaryMap<BlockId, Vec<(Moment, f64)>>,
    assumptions: BTreeMap<Span, String>,
}

impl Counter<'_, '_> {
    /// Counts `moment` as `weight` runs of `block`.
    fn block(&mut self, block: BlockId, moment: &Moment, weight: f64, samples: u64) {
        let function = self.function;
        self.own[block] += weight;
        self.seen[block].push((moment.clone(), weight));
        for &op in function[block].ops.iter().filter(|_| weight > 0.0) {
            match function[op].kind {
                OpKind::For(_) | OpKind::While => self.repeat(op, moment, weight, samples),
                OpKind::If => self.branch(op, moment, weight, samples),
                OpKind::WarpSpecialize(_) => {
                    function[op]
                        .regions
                        .iter()
                        .for_each(|&region| self.block(region, moment, weight, samples));
                }
                _ => {}
            }
        }
    }

    fn assume(&mut self, op: OpId, text: impl FnOnce() -> String) {
        self.assumptions.entry(self.function[op].span).or_insert_with(text);
    }

    fn branch(&mut self, op: OpId, moment: &Moment, weight: f64, samples: u64) {
        let branch = &self.function[op];
        let condition = self.values.scalar(moment, branch.condition());
        if condition.ground != Ground::Guess {
            return self.block(
                branch.regions[usize::from(condition.bits == 0)],
                moment,
                weight,
                samples,
            );
        }
        // Such a test mostly lets a program with nothing to do leave early.
        self.assume(op, || {
            "this branch depends on data that the launch does not give, so its longer side is taken".into()
        });
        let longer = branch
            .regions
            .iter()
            .max_by_key(|&&region| self.function.walk(region).len());
        self.block(*longer.expect("a branch has two sides"), moment, weight, samples);
    }

    fn repeat(&mut self, op: OpId, moment: &Moment, weight: f64, samples: u64) {
        let function = self.function;
        let trips = self.trips(op, moment);
        let regions = &function[op].regions;
        let mut ops = regions.iter().flat_map(|&region| &function[region].ops);
        let has_control_flow = ops.any(|&inner| function[inner].kind.is_control_flow());
        let sampled: Vec<(u64, f64)> = match trips {
            0 => Vec::new(),
            _ if has_control_flow => {
                let each = trips as f64 / samples.min(trips) as f64;
                spread(trips, samples).map(|trip| (trip, each)).collect()
            }
            // Only the last trip is apt to differ, where a mask cuts it short.
            _ => vec![((trips - 1) / 2, (trips - 1) as f64), (trips - 1, 1.0)],
        };
        for (trip, count) in sampled {
            for &region in regions {
                self.block(region, &moment.on_trip(op, trip), weight * count, (samples / 2).max(1));
            }
        }
    }

    fn trips(&mut self, op: OpId, moment: &Moment) -> u64 {
        let trips = self.values.trips(moment, op);
        match trips.ground {
            Ground::Arguments => trips.bits,
            Ground::Contents => {
                self.assume(op, || {
                    "this loop's trips depend on loaded data, and are counted from what the launch's buffers hold"
                        .into()
                });
                trips.bits
            }
            Ground::Guess => {
                let assumed = if self.function[op].as_for().is_some() {
                    ASSUMED_TRIPS
                } else {
                    1
                };
                self.assume(op, || {
                    format!("this loop's trips cannot be worked out from the launch, and are taken to number {assumed}")
                });
                assumed
            }
        }
    }
}
