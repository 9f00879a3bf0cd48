//! Devices that are reached through Slurm. Its scheduler does the scheduling; this only words the requests.

use std::process::Stdio;
use std::str::FromStr;
use std::time::Duration;

use tilescope_protocol::{Device, DeviceKind};
use tokio::process::Command;
use tokio::time::timeout;

/// How long `squeue` and `scancel` may take to reach the controller.
const COMMAND_TIME: Duration = Duration::from_secs(10);
const DEFAULT_JOBS: usize = 8;

/// A kind of device in a cluster, written `name=h100,target=sm_90,partition=gpu,gres=gpu:h100:1`.
#[derive(Clone, Debug)]
pub struct SlurmDevice {
    pub(crate) device: Device,
    /// What the worker opens. Slurm shows a job only the GPU that it was given, so that is always the first.
    pub(crate) worker_device: &'static str,
    /// How many jobs may be in Slurm's hands at once.
    pub(crate) jobs: usize,
    srun_options: Vec<String>,
}

impl FromStr for SlurmDevice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut name = None;
        let mut target = None;
        let mut jobs = DEFAULT_JOBS;
        let mut srun_options = Vec::new();
        for field in text.split(',') {
            match field
                .split_once('=')
                .ok_or_else(|| format!("`{field}` is not of the form KEY=VALUE"))?
            {
                ("name", value) => name = Some(value),
                ("target", value) => target = Some(value),
                ("jobs", value) => {
                    jobs = value
                        .parse::<std::num::NonZeroU16>()
                        .map_err(|error| format!("jobs: {error}"))?
                        .get()
                        .into();
                }
                (key @ ("partition" | "gres" | "account" | "qos" | "constraint" | "mem"), value) => {
                    srun_options.push(format!("--{key}={value}"));
                }
                (key, _) => {
                    return Err(format!(
                        "`{key}` is none of name, target, partition, gres, account, qos, constraint, mem and jobs"
                    ));
                }
            }
        }
        let name = name.ok_or("it needs a name=, which jobs call it by")?;
        let target = target.ok_or("it needs a target=, such as sm_90, gfx942 or emulator")?;
        let (kind, worker_device) = match target {
            "emulator" => (DeviceKind::Emulator, "emulator"),
            _ if target.starts_with("sm_") => (DeviceKind::Cuda, "cuda:0"),
            _ if target.starts_with("gfx") => (DeviceKind::Hip, "hip:0"),
            _ => {
                return Err(format!(
                    "`{target}` is not a target such as sm_90 or gfx942, nor `emulator`"
                ));
            }
        };
        let mut device = Device::new(name, kind, format!("{name}, through Slurm"));
        if device.is_gpu() {
            device.target = Some(target.to_owned());
            if !srun_options.iter().any(|option| option.starts_with("--gres=")) {
                srun_options.push("--gres=gpu:1".to_owned());
            }
        }
        Ok(Self {
            device,
            worker_device,
            jobs,
            srun_options,
        })
    }
}

impl SlurmDevice {
    /// The words that go before a worker's command. `job` is an id of the daemon's own making.
    pub(crate) fn launcher(&self, job: &str, time_limit: Duration) -> Vec<String> {
        // The daemon keeps the time limit. Slurm's, in whole minutes, lets it backfill, and must not strike first.
        let minutes = time_limit.as_secs() / 60 + 2;
        let mut words = ["srun", "--quiet", "--nodes=1", "--ntasks=1"]
            .map(String::from)
            .to_vec();
        words.extend([format!("--job-name={}", job_name(job)), format!("--time={minutes}")]);
        words.extend_from_slice(&self.srun_options);
        words
    }
}

/// Where a job stands in Slurm's queue, such as `PENDING (Resources)`.
pub(crate) async fn queue_state(job: &str) -> Option<String> {
    let state = ask("squeue", &["--noheader", "--format=%T (%r)"], job).await?;
    (!state.is_empty()).then_some(state)
}

/// Ends a job in Slurm, even if its `srun` was killed before it could.
pub(crate) async fn cancel(job: &str) {
    if ask("scancel", &[], job).await.is_none() {
        tracing::warn!(job, "scancel failed");
    }
}

async fn ask(program: &str, options: &[&str], job: &str) -> Option<String> {
    let mut command = Command::new(program);
    command
        .args(options)
        .arg(format!("--name={}", job_name(job)))
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let output = timeout(COMMAND_TIME, command.output()).await.ok()?.ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn job_name(job: &str) -> String {
    format!("tilescope-{job}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_is_asked_for_in_its_partition() {
        let device: SlurmDevice = "name=h100,target=sm_90,partition=big".parse().unwrap();
        assert_eq!(
            device.launcher("7", Duration::from_secs(60)).join(" "),
            "srun --quiet --nodes=1 --ntasks=1 --job-name=tilescope-7 --time=3 --partition=big --gres=gpu:1"
        );
        assert_eq!(
            (device.worker_device, device.device.target.as_deref()),
            ("cuda:0", Some("sm_90"))
        );
    }

    #[test]
    fn mistakes_are_named() {
        let error = |text: &str| text.parse::<SlurmDevice>().unwrap_err();
        assert!(error("name=a").contains("needs a target"));
        assert!(error("name=a,target=sm_90,partiton=b").contains("`partiton` is none of"));
        assert!(error("name=a,target=sm_90,jobs=0").starts_with("jobs:"));
    }
}
