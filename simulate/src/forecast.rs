//! Predicts the time of Triton's build for a job's launch, under each configuration of a sweep.

use std::collections::BTreeMap;

use tilescope_core::{Card, Forecast, TritonRecord, Workload, forecast};
use tilescope_protocol::{BufferSpec, Configuration, ErrorKind, Init, Job, JobError, Launch};

use crate::interpreted::Bound;
use crate::memory::Memory;
use crate::source::Source;

/// The model reads lengths and indices from integer buffers. Past this many bytes in all, the larger ones are unknown.
const MOST_FILLED_BYTES: u64 = 8 << 20;

pub struct Forecaster {
    /// Without its data, which `workload` has as far as it is needed.
    job: Job,
    card: Card,
    workload: Workload,
    /// What Triton recorded of the job as it is, and that Triton's version.
    pub record: Option<(TritonRecord, Option<String>)>,
}

impl Forecaster {
    pub fn new(job: &Job, card: Card) -> Result<Self, JobError> {
        let mut bare = Job::new(job.kernel.clone(), job.launch.clone());
        bare.options = job.options.clone();
        bare.options.target = Some(card.target().to_string());

        let program = source(&bare)?.parse()?;
        let mut workload = Workload::default();
        workload.grid = job.launch.grid;
        workload.arguments = Bound::new(&program, &job.launch)?.arguments;
        workload.buffer_bytes = job.launch.buffers.values().map(BufferSpec::bytes).collect();
        workload.contents = integer_contents(job)?;
        Ok(Self {
            job: bare,
            card,
            workload,
            record: None,
        })
    }

    /// For the job as it is.
    pub fn forecast(&self) -> Result<Forecast, JobError> {
        self.of_job(&self.job, &self.workload)
    }

    pub fn forecast_with(&self, configuration: &Configuration) -> Result<Forecast, JobError> {
        let mut job = self.job.clone();
        configuration.apply(&mut job);
        job.options.target.clone_from(&self.job.options.target);
        let mut workload = self.workload.clone();
        workload.grid = configuration.grid;
        self.of_job(&job, &workload)
    }

    fn of_job(&self, job: &Job, workload: &Workload) -> Result<Forecast, JobError> {
        let mut source = source(job)?;
        if let Some((record, version)) = self.record.as_ref().filter(|_| *job == self.job) {
            source.options.triton_record = Some(*record);
            source.options.triton_version.clone_from(version);
        }
        forecast(source.text, &source.options, self.card, workload).map_err(|errors| source.refusal(&errors))
    }
}

fn source(job: &Job) -> Result<Source<'_>, JobError> {
    let refusal = || JobError::new(ErrorKind::Compile, "the time of assembly cannot be predicted");
    Source::of(job, None)?.ok_or_else(refusal)
}

/// For each buffer, in the order of their names.
fn integer_contents(job: &Job) -> Result<Vec<Vec<u8>>, JobError> {
    let is_known =
        |name: &String, spec: &BufferSpec| job.data.contains_key(name) || !matches!(spec.init, Init::File(_));
    let buffers = job.launch.buffers.iter();
    let mut integers: Vec<_> = buffers
        .filter(|(name, spec)| !spec.dtype.is_float() && is_known(name, spec))
        .collect();
    integers.sort_by_key(|(_, spec)| spec.bytes());

    let mut chosen = BTreeMap::new();
    let mut total = 0u64;
    for (name, spec) in integers {
        total = total.saturating_add(spec.bytes());
        if total <= MOST_FILLED_BYTES {
            chosen.insert(name.clone(), spec.clone());
        }
    }
    let memory = Memory::new(&Launch::new(job.launch.grid, Vec::new(), chosen), &job.data)?;
    let mut filled = memory.into_data();
    let contents = job
        .launch
        .buffers
        .keys()
        .map(|name| filled.remove(name).unwrap_or_default().0);
    Ok(contents.collect())
}
