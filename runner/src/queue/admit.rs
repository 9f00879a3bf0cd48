//! Whether a job is taken, and which devices may run it.

use tilescope_protocol::{Device, Job, Kernel, Limits};

pub(super) fn check_limits(job: &Job, limits: &Limits) -> Result<(), String> {
    let bytes = job.launch.bytes();
    let programs = job.launch.programs();
    let (problem, flag) = if bytes > limits.memory_bytes {
        (
            format!(
                "the buffers take {bytes} bytes, and this runner allows {}",
                limits.memory_bytes
            ),
            "--max-memory",
        )
    } else if job.scratch_bytes() > limits.memory_bytes - bytes {
        (
            format!(
                "Triton's global scratch takes {} bytes for this grid, and with the buffers this runner allows {}",
                job.scratch_bytes(),
                limits.memory_bytes
            ),
            "--max-memory",
        )
    } else if programs > limits.programs {
        (
            format!(
                "the grid has {programs} programs, and this runner allows {}",
                limits.programs
            ),
            "--max-programs",
        )
    } else if job.returned_bytes() > limits.body_bytes {
        (
            format!(
                "the buffers take {bytes} bytes, and this runner returns at most {}",
                limits.body_bytes
            ),
            "--max-body",
        )
    } else {
        return Ok(());
    };
    Err(format!(
        "{problem}. Shrink the launch, or start the runner with a higher {flag}"
    ))
}

/// The indices of the devices that may run `job`: at least one, and all equally good.
pub(crate) fn choose(devices: &[Device], job: &Job) -> Result<Vec<usize>, String> {
    let matching = |test: &dyn Fn(&Device) -> bool| {
        let found: Vec<_> = (0..devices.len()).filter(|&index| test(&devices[index])).collect();
        (!found.is_empty()).then_some(found)
    };
    let all = || {
        let named = |device: &Device| match &device.target {
            Some(target) => format!("{} ({target})", device.id),
            None => device.id.clone(),
        };
        devices.iter().map(named).collect::<Vec<_>>().join(", ")
    };
    let target = job.options.target.as_deref();
    let runs_target = |device: &Device| {
        target
            .zip(device.target.as_deref())
            .is_none_or(|(code, gpu)| runs_on(code, gpu))
    };

    if let Some(id) = &job.device {
        let named = matching(&|device| device.id == *id);
        let named = named.ok_or_else(|| format!("no device is called `{id}`; there are {}", all()))?;
        let device = &devices[named[0]];
        return match (target, &device.target) {
            (Some(target), Some(own)) if !runs_target(device) => Err(format!(
                "`{id}` cannot run code for {target}. Choose its own target, {own}, or one of {}",
                all()
            )),
            _ => Ok(named),
        };
    }
    if !devices.iter().any(Device::is_gpu) {
        let runs_assembly = job.edited_asm.is_some() || matches!(job.kernel, Kernel::Assembly(_));
        let simulator = if runs_assembly {
            Device::emulator()
        } else {
            Device::interpreter()
        };
        return matching(&|device| *device == simulator).ok_or_else(|| "there is no GPU".to_owned());
    }
    matching(&|device| device.is_gpu() && device.target.as_deref() == target)
        .or_else(|| matching(&|device| device.is_gpu() && runs_target(device)))
        .ok_or_else(|| {
            format!(
                "no GPU here runs code for {}; there are {}",
                target.unwrap_or_default(),
                all()
            )
        })
}

/// PTX up to sm_89 runs on every later GPU. All other code runs on its own architecture alone.
fn runs_on(code: &str, gpu: &str) -> bool {
    let number = |target: &str| target.strip_prefix("sm_")?.parse::<u32>().ok();
    code == gpu
        || number(code)
            .zip(number(gpu))
            .is_some_and(|(code, gpu)| code < 90 && code <= gpu)
}

#[cfg(test)]
mod tests {
    use tilescope_protocol::{DeviceKind, Launch};

    use super::*;

    fn chosen(gpus: &[&str], device: Option<&str>, target: Option<&str>) -> Result<Vec<usize>, String> {
        let gpu = |(index, target): (usize, &&str)| {
            let mut gpu = Device::new(format!("cuda:{index}"), DeviceKind::Cuda, "a GPU");
            gpu.target = Some(target.to_string());
            gpu
        };
        let simulators = [Device::interpreter(), Device::emulator()];
        let devices: Vec<_> = gpus.iter().enumerate().map(gpu).chain(simulators).collect();
        let mut job = Job::new(Kernel::Ir(String::new()), Launch::parse(r#"{"grid": [1]}"#).unwrap());
        job.device = device.map(String::from);
        job.options.target = target.map(String::from);
        choose(&devices, &job)
    }

    #[test]
    fn every_gpu_that_suits_is_a_candidate() {
        let gpus = ["sm_90", "sm_80", "sm_90"];
        assert_eq!(chosen(&gpus, None, None), Ok(vec![0, 1, 2]));
        assert_eq!(chosen(&gpus, None, Some("sm_90")), Ok(vec![0, 2]));
        assert_eq!(chosen(&gpus, None, Some("sm_80")), Ok(vec![1]));
        assert_eq!(chosen(&gpus, None, Some("sm_86")), Ok(vec![0, 2]));
        assert_eq!(chosen(&gpus, Some("emulator"), Some("gfx942")), Ok(vec![4]));
    }

    #[test]
    fn code_that_no_gpu_runs_is_refused() {
        assert!(
            chosen(&["sm_100"], None, Some("sm_90"))
                .unwrap_err()
                .starts_with("no GPU here runs code for sm_90")
        );
        assert!(
            chosen(&["sm_90"], Some("cuda:0"), Some("gfx942"))
                .unwrap_err()
                .contains("cannot run code for gfx942")
        );
        assert!(
            chosen(&["sm_90"], Some("cuda:1"), None)
                .unwrap_err()
                .contains("there are cuda:0 (sm_90), interpreter")
        );
    }

    #[test]
    fn with_no_gpu_the_interpreter_runs_it() {
        assert_eq!(chosen(&[], None, Some("sm_90")), Ok(vec![0]));
    }
}
