//! `tilescope doctor`: compiles a few kernels for each GPU, runs and times them, and holds them to the interpreter.

use tilescope_protocol::{Check, Job, Kernel, Launch, RunReport};

use crate::devices::{Device, DeviceName};
use crate::failure::{Failure, Outcome};
use crate::{output, render};

struct Probe {
    /// What it exercises.
    name: &'static str,
    ir: &'static str,
    /// Small enough for the interpreter to run all of it.
    launch: &'static str,
}

const PROBES: [Probe; 3] = [
    Probe {
        name: "loads and stores",
        ir: include_str!("../../../bench/kernels/vector-add-f32/kernel.ttir"),
        launch: r#"{"grid": [3], "args": [{"buffer": "x"}, {"buffer": "y"}, {"buffer": "out"}, 5008], "buffers": {
            "x": {"dtype": "f32", "len": 5008, "init": "normal"},
            "y": {"dtype": "f32", "len": 5008, "init": "normal"},
            "out": {"dtype": "f32", "len": 5008}}}"#,
    },
    Probe {
        name: "reductions",
        ir: include_str!("../../../bench/kernels/softmax-f16/kernel.ttir"),
        launch: r#"{"grid": [4], "args": [{"buffer": "x"}, {"buffer": "out"}, 4096], "buffers": {
            "x": {"dtype": "f16", "len": 16384, "init": "normal"},
            "out": {"dtype": "f16", "len": 16384}}}"#,
    },
    Probe {
        name: "matrix units",
        ir: include_str!("../../../bench/kernels/matmul-f16/kernel.ttir"),
        launch: r#"{"grid": [2], "num_warps": 8, "num_stages": 2,
            "args": [{"buffer": "a"}, {"buffer": "b"}, {"buffer": "c"}, 256, 256, 192], "buffers": {
            "a": {"dtype": "f16", "len": 49152, "init": "normal"},
            "b": {"dtype": "f16", "len": 49152, "init": "normal"},
            "c": {"dtype": "f16", "len": 65536}}}"#,
    },
];

pub(crate) fn doctor() -> Outcome {
    let machine = DeviceName::Gpu
        .connect()
        .map_err(|error| Failure::Error(error.message))?;
    let Device::Gpus(_, gpus) = &machine else {
        unreachable!("GPUs were asked for")
    };
    let mut healthy = true;
    for gpu in gpus {
        output::print_line(format!(
            "{}, target {}",
            render::device(gpu),
            gpu.target.as_deref().unwrap_or("unknown")
        ))?;
        for probe in &PROBES {
            let mut job = probe.job();
            job.device = Some(gpu.id.clone());
            let verdict = match machine.run(&job, None) {
                Ok(RunReport {
                    check:
                        Some(Check {
                            agrees: Some(true),
                            message,
                            ..
                        }),
                    timing: Some(timing),
                    ..
                }) => Ok(format!("ok in {:.1} µs: {message}", timing.median_us)),
                Ok(report) => Err(report.check.map(|check| check.message).unwrap_or_default()),
                Err(error) => Err(error.to_string()),
            };
            healthy &= verdict.is_ok();
            let verdict = verdict.unwrap_or_else(|problem| format!("FAILED: {problem}"));
            output::print_line(format!("  {:17} {verdict}", probe.name))?;
        }
    }
    Failure::unless(healthy)
}

impl Probe {
    fn job(&self) -> Job {
        let mut job = Job::new(
            Kernel::Ir(self.ir.into()),
            Launch::parse(self.launch).expect("a test parses each"),
        );
        job.check = true;
        job
    }
}

#[cfg(test)]
mod tests {
    use tilescope_simulate::Simulator;

    use super::*;

    #[test]
    fn each_probe_passes_in_the_emulator() {
        for probe in &PROBES {
            let check = tilescope_simulate::run(&probe.job(), Simulator::Emulator)
                .unwrap()
                .check
                .unwrap();
            assert_eq!(check.agrees, Some(true), "{}: {}", probe.name, check.message);
        }
    }
}
