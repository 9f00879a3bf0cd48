//! The places where a job can run.

mod progress;
#[cfg(feature = "runner")]
mod remote;

use std::str::FromStr;

use tilescope_bridge::{Triton, run_beside};
use tilescope_core::Card;
use tilescope_protocol::{ErrorKind, Job, JobError, RunReport};
use tilescope_simulate::Simulator;

/// The value of `--device`.
#[derive(Clone)]
pub(crate) enum DeviceName {
    Simulator(Simulator),
    Gpu,
    Runner(String),
    /// The performance model, which runs nothing.
    Model(Card),
}

/// A device that is ready for jobs.
pub(crate) enum Device {
    Simulator(Simulator),
    #[cfg(feature = "runner")]
    Gpus(tokio::runtime::Runtime, Vec<tilescope_protocol::Device>),
    #[cfg(feature = "runner")]
    Runner(tokio::runtime::Runtime, remote::Runner),
}

impl FromStr for DeviceName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "interpreter" => Ok(Self::Simulator(Simulator::Interpreter)),
            "emulator" => Ok(Self::Simulator(Simulator::Emulator)),
            "gpu" => Ok(Self::Gpu),
            _ if text.starts_with("http://") || text.starts_with("https://") => Ok(Self::Runner(text.to_owned())),
            _ if let Some(card) = text.strip_prefix("model:") => card.parse().map(Self::Model),
            _ => Err(
                "it must be interpreter, emulator, gpu, model:CARD, or a URL that begins with http:// or https://"
                    .into(),
            ),
        }
    }
}

impl DeviceName {
    pub(crate) fn connect(&self) -> Result<Device, JobError> {
        match self {
            Self::Simulator(simulator) => Ok(Device::Simulator(*simulator)),
            Self::Model(card) => Err(unavailable(format!(
                "model:{card} runs nothing; `tilescope sweep --device model:{card}` predicts the time"
            ))),
            #[cfg(feature = "runner")]
            Self::Gpu => {
                let runtime = runtime()?;
                let gpus = runtime.block_on(tilescope_runner::find_gpus());
                Ok(Device::Gpus(
                    runtime,
                    gpus.map_err(|reason| unavailable(format!("there is no GPU: {reason}")))?,
                ))
            }
            #[cfg(feature = "runner")]
            Self::Runner(url) => Ok(Device::Runner(runtime()?, remote::Runner::new(url)?)),
            #[cfg(not(feature = "runner"))]
            Self::Gpu => Err(unavailable("a GPU needs a build with the `runner` feature".into())),
            #[cfg(not(feature = "runner"))]
            Self::Runner(url) => Err(unavailable(format!("{url} needs a build with the `runner` feature"))),
        }
    }
}

impl Device {
    /// A runner uses its own Triton, and not this one.
    pub(crate) fn run(&self, job: &Job, triton: Option<&Triton>) -> Result<RunReport, JobError> {
        match self {
            Self::Simulator(simulator) => run_beside(triton, job, |job| progress::simulate(job, *simulator)),
            #[cfg(feature = "runner")]
            Self::Gpus(runtime, gpus) => {
                runtime.block_on(tilescope_runner::run_on_gpu(gpus, job.clone(), triton.cloned()))
            }
            #[cfg(feature = "runner")]
            Self::Runner(runtime, runner) => runtime.block_on(runner.run(job)),
        }
    }
}

#[cfg(feature = "runner")]
fn runtime() -> Result<tokio::runtime::Runtime, JobError> {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(|error| unavailable(error.to_string()))
}

fn unavailable(message: String) -> JobError {
    JobError::new(ErrorKind::Device, message)
}
