//! Timing a kernel from a cold cache, after the method of NVIDIA's nvbench.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tilescope_protocol::{JobError, Timing};

use super::{Address, Gpu, KernelArg};

/// An idle GPU raises its clocks at once, but takes about this long to lower them again for a kernel that draws its
/// full power. Until then an H100 runs a large matmul up to 10% faster.
const WARM_UP: Duration = Duration::from_millis(200);
/// At the power limit, a kernel's time depends on how much of the time the GPU idles: by about 0.4% for each 1% on an
/// H100. So the GPU rests for a fixed share of each batch's time. With this one, times agree with those of Triton's
/// `do_bench`, which leaves the GPU idle between its runs.
const REST_SHARE: f64 = 0.04;
/// Sampling ends when the median is known to this share of itself, or to one tick of the events' clock...
const SETTLED_NOISE: f64 = 0.003;
const TICK_US: f64 = 0.032;
/// ...from at least this many samples, taken over at least this long...
const MIN_SAMPLES: usize = 30;
const MIN_TIME: Duration = Duration::from_millis(400);
/// ...or when this much time has passed.
const TIME_CAP: Duration = Duration::from_secs(1);
/// Samples are queued in batches of about this length, within which the GPU never waits for the host.
const BATCH_TIME: Duration = Duration::from_millis(10);
const MAX_BATCH: usize = 64;
/// Caches do not evict strictly by age, so the flush writes several times their size. It is never small, because it
/// must also outlast the host's queueing of the sample behind it.
const FLUSH_FACTOR: usize = 5;
const MIN_FLUSH_BYTES: usize = 128 << 20;

/// A buffer's first contents, kept on the GPU.
pub(super) struct Restore {
    name: String,
    buffer: Address,
    original: Address,
    bytes: usize,
}

impl Restore {
    pub(super) fn new(gpu: &mut dyn Gpu, name: &str, buffer: Address, contents: &[u8]) -> Result<Self, JobError> {
        let original = gpu.allocate(contents.len())?;
        gpu.upload(original, contents)?;
        Ok(Self {
            name: name.to_owned(),
            buffer,
            original,
            bytes: contents.len(),
        })
    }
}

/// A loaded kernel, ready to be sampled.
pub(super) struct Bench<'a> {
    gpu: &'a mut dyn Gpu,
    grid: [u32; 3],
    /// The kernel's arguments for each placement of its buffers, of which the first is next.
    args: VecDeque<Vec<KernelArg>>,
    restores: Vec<Restore>,
    flush: Address,
    flush_bytes: usize,
    /// How many samples the next batch takes.
    batch_size: usize,
    /// One reading for each batch.
    clocks_mhz: Vec<u32>,
}

impl<'a> Bench<'a> {
    pub(super) fn new(
        gpu: &'a mut dyn Gpu,
        grid: [u32; 3],
        args: Vec<Vec<KernelArg>>,
        restores: Vec<Restore>,
    ) -> Result<Self, JobError> {
        let flush_bytes = MIN_FLUSH_BYTES.max(FLUSH_FACTOR * gpu.cache_bytes());
        let flush = gpu.allocate(flush_bytes)?;
        Ok(Self {
            gpu,
            grid,
            args: args.into(),
            restores,
            flush,
            flush_bytes,
            batch_size: 1,
            clocks_mhz: Vec::new(),
        })
    }

    pub(super) fn measure(mut self) -> Result<Timing, JobError> {
        let start = Instant::now();
        while {
            self.batch()?;
            start.elapsed() < WARM_UP
        } {}
        self.clocks_mhz.clear();

        let start = Instant::now();
        let mut samples = Vec::new();
        loop {
            samples.extend(self.batch()?);
            if start.elapsed() < MIN_TIME {
                continue;
            }
            let mut timing = Timing::from_samples(samples.clone()).expect("a batch has a sample");
            timing.settled =
                samples.len() >= MIN_SAMPLES && timing.noise <= SETTLED_NOISE.max(TICK_US / timing.median_us);
            if timing.settled || start.elapsed() >= TIME_CAP {
                self.clocks_mhz.sort_unstable();
                timing.clock_mhz = self.clocks_mhz.get(self.clocks_mhz.len() / 2).copied();
                timing.restored = self.restores.into_iter().map(|restore| restore.name).collect();
                return Ok(timing);
            }
        }
    }

    /// Takes a batch of samples, sizes the next by it, and lets the GPU rest.
    fn batch(&mut self) -> Result<Vec<f64>, JobError> {
        let start = Instant::now();
        let samples = self.sample(self.batch_size)?;
        let busy = start.elapsed();
        self.batch_size = (BATCH_TIME.div_duration_f64(busy / samples.len() as u32) as usize).clamp(1, MAX_BATCH);
        std::thread::sleep(busy.mul_f64(REST_SHARE));
        Ok(samples)
    }

    /// The times of `count` launches. Each waits in the stream behind a flush, with its two events, so the time that
    /// the host takes to launch it falls outside them.
    fn sample(&mut self, count: usize) -> Result<Vec<f64>, JobError> {
        for sample in 0..count {
            for restore in &self.restores {
                self.gpu.copy(restore.buffer, restore.original, restore.bytes)?;
            }
            self.gpu.fill(self.flush, 0, self.flush_bytes)?;
            self.gpu.record(2 * sample)?;
            self.gpu.launch(self.grid, &self.args[0])?;
            self.gpu.record(2 * sample + 1)?;
            self.args.rotate_left(1);
        }
        // Read now, the clock is that of a GPU at work.
        self.clocks_mhz.extend(self.gpu.clock_mhz());
        self.gpu.synchronize()?;
        (0..count)
            .map(|sample| self.gpu.elapsed_us(2 * sample, 2 * sample + 1))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::recorder::Recorder;

    fn measure(gpu: &mut Recorder) -> Timing {
        let restores = vec![Restore::new(gpu, "sums", 0, &[0; 4]).unwrap()];
        let placements = (0..3).map(|address| vec![KernelArg::Bits(address)]);
        Bench::new(gpu, [1; 3], placements.collect(), restores)
            .unwrap()
            .measure()
            .unwrap()
    }

    #[test]
    fn every_launch_is_restored_flushed_and_alone_between_its_events() {
        let mut gpu = Recorder::new(std::iter::once(900.0).chain(std::iter::repeat(100.0)));
        let timing = measure(&mut gpu);
        assert_eq!(
            gpu.calls.replace("copy flush event launch event ", "").replace(';', ""),
            ""
        );
        assert!(
            timing.samples_us.iter().all(|&time| time == 100.0),
            "the warm-up is not a sample"
        );
        assert_eq!((timing.settled, timing.restored), (true, vec!["sums".to_owned()]));
    }

    #[test]
    fn launches_take_the_placements_in_turn() {
        let mut gpu = Recorder::new(std::iter::repeat(100.0));
        measure(&mut gpu);
        assert!(
            gpu.launches.len() > 3
                && gpu
                    .launches
                    .iter()
                    .zip(0..)
                    .all(|(args, turn)| *args == [KernelArg::Bits(turn % 3)])
        );
    }

    #[test]
    fn the_clock_is_the_median_of_its_readings() {
        let mut gpu = Recorder::new(std::iter::repeat(100.0));
        assert_eq!(measure(&mut gpu).clock_mhz, None);
        gpu.clocks = std::cell::RefCell::new(Box::new([1980, 1700, 1500].into_iter().cycle()));
        assert_eq!(measure(&mut gpu).clock_mhz, Some(1700));
    }

    #[test]
    fn a_short_kernel_settles_within_a_tick() {
        assert!(measure(&mut Recorder::new([4.0, 4.0 + TICK_US].into_iter().cycle())).settled);
    }

    #[test]
    fn times_that_never_settle_end_at_the_cap_and_say_so() {
        let timing = measure(&mut Recorder::new([100.0, 200.0].into_iter().cycle()));
        assert!(!timing.settled && timing.noise > SETTLED_NOISE);
    }
}
