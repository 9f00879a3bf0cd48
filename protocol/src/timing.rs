//! A kernel's timings, and what may be concluded from two of them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Runs of one kernel in separate processes can differ by this much however many samples each takes, as clocks and
/// the placement of buffers change. A smaller difference between two runs says nothing about their kernels.
const DRIFT: f64 = 0.02;

/// The times of repeated launches, in microseconds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[non_exhaustive]
pub struct Timing {
    pub median_us: f64,
    pub q1_us: f64,
    pub q3_us: f64,
    pub sample_count: u32,
    /// Half the width of the median's 95% confidence interval, as a share of the median.
    pub noise: f64,
    /// Whether sampling ended because the noise settled, and not at its time cap.
    pub settled: bool,
    /// The multiprocessors' median clock while sampling, where the driver tells it.
    pub clock_mhz: Option<u32>,
    /// The buffers that were put back as they began before each sample.
    pub restored: Vec<String>,
    /// In the order taken.
    pub samples_us: Vec<f64>,
}

/// How one timing stands against another.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// By this factor, which is over 1.
    Faster(f64),
    Slower(f64),
    TooCloseToCall,
}

impl Timing {
    /// The statistics of `samples_us`, or `None` if there are no samples.
    pub fn from_samples(samples_us: Vec<f64>) -> Option<Self> {
        let mut sorted = samples_us.clone();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len().checked_sub(1)?;
        let quantile = |share: f64| {
            let rank = share.clamp(0.0, 1.0) * last as f64;
            let below = sorted[rank.floor() as usize];
            let above = sorted[rank.ceil() as usize];
            below + (above - below) * rank.fract()
        };
        let median_us = quantile(0.5);
        // The median's rank is binomial, so this interval assumes nothing of the times' own distribution.
        let reach = 1.96 * 0.5 / (sorted.len() as f64).sqrt();
        let half_width = (quantile(0.5 + reach) - quantile(0.5 - reach)) / 2.0;
        Some(Self {
            median_us,
            q1_us: quantile(0.25),
            q3_us: quantile(0.75),
            sample_count: sorted.len() as u32,
            noise: if median_us > 0.0 { half_width / median_us } else { 0.0 },
            settled: false,
            clock_mhz: None,
            restored: Vec::new(),
            samples_us,
        })
    }

    /// Whether this run was faster or slower than `baseline` by more than the noise of the two.
    pub fn compare(&self, baseline: &Timing) -> Verdict {
        let margin = 1.0 + DRIFT + self.noise + baseline.noise;
        if baseline.median_us > self.median_us * margin {
            Verdict::Faster(baseline.median_us / self.median_us)
        } else if self.median_us > baseline.median_us * margin {
            Verdict::Slower(self.median_us / baseline.median_us)
        } else {
            Verdict::TooCloseToCall
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Faster(factor) => write!(f, "{factor:.2}x faster"),
            Self::Slower(factor) => write!(f, "{factor:.2}x slower"),
            Self::TooCloseToCall => f.write_str("too close to call"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spread(centre: f64, width: f64) -> Timing {
        Timing::from_samples((-10..=10).map(|step| centre + width * f64::from(step) / 10.0).collect()).unwrap()
    }

    #[test]
    fn quartiles_ignore_an_outlier() {
        let timing = Timing::from_samples(vec![3.0, 1.0, 900.0, 2.0, 4.0]).unwrap();
        assert_eq!(
            (timing.q1_us, timing.median_us, timing.q3_us, timing.sample_count),
            (2.0, 3.0, 4.0, 5)
        );
        assert_eq!(Timing::from_samples(Vec::new()), None);
    }

    #[test]
    fn a_difference_counts_only_beyond_the_noise() {
        assert_eq!(spread(100.0, 0.1).compare(&spread(105.0, 0.1)), Verdict::Faster(1.05));
        assert_eq!(spread(105.0, 0.1).compare(&spread(100.0, 0.1)), Verdict::Slower(1.05));
        assert_eq!(
            spread(100.0, 20.0).compare(&spread(105.0, 20.0)),
            Verdict::TooCloseToCall
        );
        assert_eq!(spread(100.0, 0.0).compare(&spread(101.9, 0.0)), Verdict::TooCloseToCall);
    }
}
