//! Timing a kernel from a cold cache, after the method of NVIDIA's nvbench.

use std::time::{Duration, Instant};

use tilescope_protocol::{JobError, Timing};

use super::{Address, Gpu};

/// An idle GPU raises its clocks at once, but takes about this long to lower them again for a kernel that draws its
/// full power. Until then an H100 runs a large matmul some 5% faster than it can keep up.
const WARM_UP: Duration = Duration::from_millis(100);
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
        Ok(Self { name: name.to_owned(), buffer, original, bytes: contents.len() })
    }
}

/// A loaded kernel, ready to be sampled.
pub(super) struct Bench<'a> {
    gpu: &'a mut dyn Gpu,
    grid: [u32; 3],
    args: &'a [u64],
    restores: Vec<Restore>,
    flush: Address,
    flush_bytes: usize,
    clock_mhz: Option<u32>,
}

impl<'a> Bench<'a> {
    pub(super) fn new(
        gpu: &'a mut dyn Gpu,
        grid: [u32; 3],
        args: &'a [u64],
        restores: Vec<Restore>,
    ) -> Result<Self, JobError> {
        let flush_bytes = MIN_FLUSH_BYTES.max(FLUSH_FACTOR * gpu.cache_bytes());
        let flush = gpu.allocate(flush_bytes)?;
        Ok(Self { gpu, grid, args, restores, flush, flush_bytes, clock_mhz: None })
    }

    pub(super) fn measure(mut self) -> Result<Timing, JobError> {
        let start = Instant::now();
        let mut rounds = 0;
        while rounds == 0 || start.elapsed() < WARM_UP {
            self.sample(1)?;
            rounds += 1;
        }
        let batch = (BATCH_TIME.div_duration_f64(start.elapsed() / rounds) as usize).clamp(1, MAX_BATCH);

        let start = Instant::now();
        let mut samples = Vec::new();
        loop {
            samples.extend(self.sample(batch)?);
            if start.elapsed() < MIN_TIME {
                continue;
            }
            let mut timing = Timing::from_samples(samples.clone()).expect("a batch has a sample");
            timing.settled =
                samples.len() >= MIN_SAMPLES && timing.noise <= SETTLED_NOISE.max(TICK_US / timing.median_us);
            if timing.settled || start.elapsed() >= TIME_CAP {
                timing.clock_mhz = self.clock_mhz;
                timing.restored = self.restores.into_iter().map(|restore| restore.name).collect();
                return Ok(timing);
            }
        }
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
            self.gpu.launch(self.grid, self.args)?;
            self.gpu.record(2 * sample + 1)?;
        }
        // Read now, the clock is that of a GPU at work.
        self.clock_mhz = self.gpu.clock_mhz();
        self.gpu.synchronize()?;
        (0..count).map(|sample| self.gpu.elapsed_us(2 * sample, 2 * sample + 1)).collect()
    }
}

#[cfg(test)]
mod tests {
    use tilescope_protocol::{Assembly, Device, Resources};

    use super::*;

    /// Notes what is queued, and answers each launch with the next of `times`.
    struct Recorder {
        calls: String,
        times: std::cell::RefCell<Box<dyn Iterator<Item = f64>>>,
    }

    impl Recorder {
        fn measure(times: impl Iterator<Item = f64> + 'static) -> (Timing, String) {
            let mut gpu = Recorder { calls: String::new(), times: std::cell::RefCell::new(Box::new(times)) };
            let restores = vec![Restore::new(&mut gpu, "sums", 0, &[0; 4]).unwrap()];
            let timing = Bench::new(&mut gpu, [1; 3], &[], restores).unwrap().measure().unwrap();
            (timing, gpu.calls)
        }

        fn note(&mut self, call: &str) -> Result<(), JobError> {
            self.calls += call;
            Ok(())
        }
    }

    impl Gpu for Recorder {
        fn device(&self) -> &Device {
            unreachable!()
        }
        fn cache_bytes(&self) -> usize {
            50 << 20
        }
        fn load(&mut self, _: &Assembly, _: &[usize]) -> Result<Resources, JobError> {
            unreachable!()
        }
        fn disassemble(&self, _: &Assembly) -> Result<String, String> {
            unreachable!()
        }
        fn allocate(&mut self, _: usize) -> Result<Address, JobError> {
            Ok(0)
        }
        fn upload(&mut self, _: Address, _: &[u8]) -> Result<(), JobError> {
            Ok(())
        }
        fn download(&mut self, _: Address, _: &mut [u8]) -> Result<(), JobError> {
            unreachable!()
        }
        fn copy(&mut self, _: Address, _: Address, _: usize) -> Result<(), JobError> {
            self.note("restore ")
        }
        fn fill(&mut self, _: Address, _: u8, bytes: usize) -> Result<(), JobError> {
            assert!(bytes > self.cache_bytes());
            self.note("flush ")
        }
        fn launch(&mut self, _: [u32; 3], _: &[u64]) -> Result<(), JobError> {
            self.note("launch ")
        }
        fn record(&mut self, _: usize) -> Result<(), JobError> {
            self.note("event ")
        }
        fn synchronize(&mut self) -> Result<(), JobError> {
            std::thread::sleep(Duration::from_millis(1));
            self.note(";")
        }
        fn elapsed_us(&self, _: usize, _: usize) -> Result<f64, JobError> {
            Ok(self.times.borrow_mut().next().unwrap())
        }
        fn clock_mhz(&self) -> Option<u32> {
            Some(1980)
        }
    }

    #[test]
    fn every_launch_is_restored_flushed_and_alone_between_its_events() {
        let (timing, calls) = Recorder::measure(std::iter::once(900.0).chain(std::iter::repeat(100.0)));
        assert_eq!(calls.replace("restore flush event launch event ", "").replace(';', ""), "");
        assert!(timing.samples_us.iter().all(|&time| time == 100.0), "the warm-up is not a sample");
        assert_eq!((timing.settled, timing.clock_mhz, timing.restored), (true, Some(1980), vec!["sums".to_owned()]));
    }

    #[test]
    fn a_short_kernel_settles_within_a_tick() {
        assert!(Recorder::measure([4.0, 4.0 + TICK_US].into_iter().cycle()).0.settled);
    }

    #[test]
    fn times_that_never_settle_end_at_the_cap_and_say_so() {
        let (timing, _) = Recorder::measure([100.0, 200.0].into_iter().cycle());
        assert!(!timing.settled && timing.noise > SETTLED_NOISE);
    }
}
