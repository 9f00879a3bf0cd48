//! Fits the model's constants to measured times, by Levenberg and Marquardt's method on their logarithms.

use super::super::{timing, tuning::Tuning, work::Work};

const ROUNDS: usize = 12;
/// By how much a constant's logarithm is moved, to see what it does.
const PROBE: f64 = 0.04;
/// How strongly each constant is held to its first value, which keeps those that the times say little about sensible.
const ANCHORING: f64 = 0.12;
/// An error past this, as a logarithm, counts for less and less more.
const OUTLIER: f64 = 0.12;

/// One configuration, measured.
pub(super) struct Sample {
    pub work: Work,
    pub microseconds: f64,
    /// Unless it spilled.
    pub registers: Option<f64>,
}

/// First the registers' constants, and then the others.
pub(super) fn fit(sweeps: &[Vec<Sample>], first: &Tuning) -> Tuning {
    let is_of_registers = |name: &str| name.starts_with("registers_") && name != "registers_spared";
    let with_registers = minimise(first, is_of_registers, |tuning| register_errors(sweeps, tuning));
    minimise(
        &with_registers,
        |name| !name.starts_with("registers_"),
        |tuning| time_errors(sweeps, tuning),
    )
}

/// Its square grows like the error's own at first, and then only linearly.
fn softened(error: f64) -> f64 {
    let loss = 2.0 * OUTLIER * (error.hypot(OUTLIER) - OUTLIER);
    loss.sqrt().copysign(error)
}

fn register_errors(sweeps: &[Vec<Sample>], tuning: &Tuning) -> Vec<f64> {
    let error = |sample: &Sample| {
        Some(softened(
            (timing::registers(&sample.work, tuning)[0] / sample.registers?).ln(),
        ))
    };
    sweeps.iter().flatten().filter_map(error).collect()
}

/// The order among a sweep's fastest configurations matters most. So they weigh more, and each error counts a second time,
/// less the error that the whole sweep shares.
fn time_errors(sweeps: &[Vec<Sample>], tuning: &Tuning) -> Vec<f64> {
    let mut all = Vec::new();
    for sweep in sweeps {
        let best = sweep.iter().map(|sample| sample.microseconds).fold(f64::MAX, f64::min);
        let error = |sample: &Sample| (timing::time(&sample.work, tuning).microseconds / sample.microseconds).ln();
        let errors: Vec<f64> = sweep.iter().map(error).collect();
        let weights: Vec<f64> = sweep
            .iter()
            .map(|sample| 0.15 + (best / sample.microseconds).powi(3))
            .collect();
        let total: f64 = weights.iter().sum();
        let shared = errors
            .iter()
            .zip(&weights)
            .map(|(error, weight)| error * weight)
            .sum::<f64>()
            / total;
        for (error, weight) in errors.into_iter().zip(weights) {
            let scale = (15.0 * weight / total).sqrt();
            all.extend([scale * softened(error), 1.5 * scale * softened(error - shared)]);
        }
    }
    all
}

fn minimise(first: &Tuning, is_free: impl Fn(&str) -> bool, errors_of: impl Fn(&Tuning) -> Vec<f64>) -> Tuning {
    // A point has, for each free constant, the logarithm of its ratio to its first value.
    let at = |point: &[f64]| {
        let mut tuning = first.clone();
        let free = tuning.each_mut().into_iter().filter(|(name, _)| is_free(name));
        free.zip(point).for_each(|((_, value), change)| *value *= change.exp());
        tuning
    };
    let residuals = |point: &[f64]| {
        let anchors = point.iter().map(|change| ANCHORING * change);
        errors_of(&at(point)).into_iter().chain(anchors).collect::<Vec<f64>>()
    };
    let count = first
        .clone()
        .each_mut()
        .iter()
        .filter(|(name, _)| is_free(name))
        .count();
    let mut point = vec![0.0; count];
    let mut now = residuals(&point);
    let mut damping = 0.3;
    for _ in 0..ROUNDS {
        let slope = |constant: usize| {
            let mut moved = point.clone();
            moved[constant] += PROBE;
            residuals(&moved)
                .iter()
                .zip(&now)
                .map(|(after, before)| (after - before) / PROBE)
                .collect()
        };
        let slopes: Vec<Vec<f64>> = (0..count).map(slope).collect();
        while damping < 1e3 {
            let step = damped_step(&slopes, &now, damping);
            let next: Vec<f64> = point.iter().zip(step).map(|(from, by)| from + by).collect();
            let then = residuals(&next);
            if dot(&then, &then) < dot(&now, &now) {
                point = next;
                now = then;
                damping /= 3.0;
                break;
            }
            damping *= 4.0;
        }
    }
    at(&point)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Solves the damped normal equations, by Gauss and Seidel's iteration.
fn damped_step(slopes: &[Vec<f64>], residuals: &[f64], damping: f64) -> Vec<f64> {
    let products: Vec<Vec<f64>> = slopes
        .iter()
        .map(|a| slopes.iter().map(|b| dot(a, b)).collect())
        .collect();
    let gradient: Vec<f64> = slopes.iter().map(|slope| dot(slope, residuals)).collect();
    let mut step = vec![0.0; slopes.len()];
    for row in (0..slopes.len()).cycle().take(200 * slopes.len()) {
        let unmet = gradient[row] + dot(&products[row], &step) + damping * step[row];
        step[row] -= unmet / (products[row][row] + damping);
    }
    step
}
