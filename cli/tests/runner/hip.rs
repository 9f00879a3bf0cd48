//! The HIP device, end to end, on a stand-in `libamdhip64` that runs the real code object in the emulator.

use std::env;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use tilescope_protocol::{Assembly, DeviceKind, ErrorKind, Job, Kernel, Launch};

use crate::daemon::{Daemon, assert_quick_result, quick_job, tilescope};

/// A ROCm folder with the stand-in as its runtime, and the command that uses it.
fn stand_in(arch: &str) -> Option<(TempDir, Command)> {
    let Some(llvm) = env::var_os("TILESCOPE_LLVM_BIN") else {
        eprintln!("skipped: the HIP device on its stand-in, because TILESCOPE_LLVM_BIN is unset");
        return None;
    };
    let rocm = TempDir::new().unwrap();
    let library = format!(
        "{}tilescope_hip_stand_in{}",
        env::consts::DLL_PREFIX,
        env::consts::DLL_SUFFIX
    );
    std::fs::create_dir(rocm.path().join("lib")).unwrap();
    symlink(
        env::current_exe().unwrap().with_file_name(library),
        rocm.path().join("lib/libamdhip64.so"),
    )
    .unwrap();
    std::fs::create_dir_all(rocm.path().join("llvm/bin")).unwrap();
    for tool in ["llvm-mc", "ld.lld", "llvm-objdump", "llvm-readobj"] {
        symlink(Path::new(&llvm).join(tool), rocm.path().join("llvm/bin").join(tool)).unwrap();
    }
    let mut command = tilescope();
    command.env("ROCM_PATH", rocm.path()).env("HIP_STAND_IN_ARCH", arch);
    Some((rocm, command))
}

fn matmul() -> Job {
    let launch = r#"{"grid": [1], "num_warps": 8, "num_stages": 2,
        "args": [{"buffer": "a"}, {"buffer": "b"}, {"buffer": "c"}, 48, 80, 192],
        "buffers": {"a": {"dtype": "f16", "len": 9216, "init": "normal"},
                    "b": {"dtype": "f16", "len": 15360, "init": "normal"},
                    "c": {"dtype": "f16", "len": 3840, "init": "zeros"}}}"#;
    let kernel = Kernel::Ir(include_str!("../../../bench/kernels/matmul-f16/kernel.ttir").into());
    Job::new(kernel, Launch::parse(launch).unwrap())
}

#[tokio::test]
async fn a_matmul_is_assembled_loaded_run_checked_and_timed() {
    let Some((_rocm, mut command)) = stand_in("gfx942") else {
        return;
    };
    let daemon = Daemon::start_with(&mut command, &[]);
    let mut job = matmul();
    (job.time, job.check, job.disassemble) = (true, true, true);
    let report = daemon.run(&job).await.unwrap();

    let device = report.device;
    assert_eq!(
        (&*device.id, device.kind, device.target.as_deref()),
        ("hip:0", DeviceKind::Hip, Some("gfx942"))
    );
    assert_eq!((&*device.name, device.driver.as_deref()), ("Stand-in", Some("HIP 7.1")));
    assert_eq!(
        (device.memory_bytes, device.multiprocessors),
        (Some(16 << 30), Some(304))
    );
    assert_eq!(
        (device.max_clock_mhz, device.peak_bandwidth_gbps),
        (Some(2100), Some(5324.8))
    );

    let check = report.check.unwrap();
    assert_eq!(check.agrees, Some(true), "{}", check.message);
    assert!(check.elements > 3800, "{}", check.message);
    assert!(report.disassembly.unwrap().contains("v_mfma_f32_"));
    let resources = report.resources.unwrap();
    assert!(
        resources.threads == 512 && resources.registers >= 64 && resources.shared_bytes > 0,
        "{resources:?}"
    );
    // The stand-in's clock counts instructions, so equal samples show that each held exactly one launch.
    let timing = report.timing.unwrap();
    assert!(
        timing
            .samples_us
            .iter()
            .all(|&time| time > 1.0 && time == timing.samples_us[0]),
        "{timing:?}"
    );
    assert_eq!(timing.restored, [""; 0], "the product is written and never read");
}

#[tokio::test]
async fn timing_restores_the_buffers_that_are_both_read_and_changed() {
    let Some((_rocm, mut command)) = stand_in("gfx942") else {
        return;
    };
    let daemon = Daemon::start_with(&mut command, &[]);
    let mut apart = edited(|_| {});
    let mut unknown = edited(|code| code.write_only.clear());
    let mut in_place = quick_job();
    in_place.launch.args[1] = in_place.launch.args[0].clone();
    for (job, restored) in [(&mut apart, &[][..]), (&mut unknown, &["out"]), (&mut in_place, &["x"])] {
        job.time = true;
        assert_eq!(daemon.run(job).await.unwrap().timing.unwrap().restored, restored);
    }
}

#[tokio::test]
async fn every_target_runs_its_own_machine_code() {
    for arch in ["gfx90a", "gfx950", "gfx1100", "gfx1201"] {
        let Some((_rocm, mut command)) = stand_in(arch) else {
            return;
        };
        let mut job = matmul();
        (job.time, job.check) = (false, true);
        let report = Daemon::start_with(&mut command, &[]).run(&job).await.unwrap();
        assert_eq!(
            (report.target.as_deref(), report.check.unwrap().agrees),
            (Some(arch), Some(true))
        );
    }
}

#[tokio::test]
async fn the_oldest_comgr_builds_a_matmul_that_runs() {
    let Some(comgr) = env::var_os("TILESCOPE_OLDEST_COMGR") else {
        return eprintln!("skipped: assembling with comgr 6.1, because TILESCOPE_OLDEST_COMGR is unset");
    };
    for arch in ["gfx90a", "gfx942", "gfx1100"] {
        let Some((rocm, mut command)) = stand_in(arch) else {
            return;
        };
        // So that there is no other assembler to fall back on.
        std::fs::remove_file(rocm.path().join("llvm/bin/llvm-mc")).unwrap();
        command.env("LD_LIBRARY_PATH", Path::new(&comgr).join("lib"));
        let mut job = matmul();
        (job.time, job.check) = (false, true);
        let report = Daemon::start_with(&mut command, &[]).run(&job).await.unwrap();
        assert_eq!(report.check.unwrap().agrees, Some(true), "{arch}");
    }
}

#[tokio::test]
async fn occupancy_is_that_of_one_cu_with_shared_memory_rounded_up() {
    // The kernel has four waves, so eight programs fill a CU.
    for (arch, shared_bytes, programs) in [
        ("gfx942", 0, 8),
        ("gfx1100", 0, 8),
        ("gfx1201", 16 << 10, 4),
        ("gfx950", 32_000, 5),
        ("gfx950", 32 << 10, 4),
    ] {
        let Some((_rocm, mut command)) = stand_in(arch) else {
            return;
        };
        let job = edited_for(arch, |code| code.shared_bytes = shared_bytes);
        let report = Daemon::start_with(&mut command, &[]).run(&job).await.unwrap();
        let resources = report.resources.unwrap();
        assert_eq!(resources.blocks_per_multiprocessor, programs, "{arch}");
        assert_eq!(resources.occupancy, f64::from(programs) / 8.0, "{arch}");
        assert_eq!(report.device.multiprocessors, Some(304), "{arch}");
    }
}

#[tokio::test]
async fn a_failed_assertion_is_a_fault_even_where_hip_aborts() {
    let kernel = r#"tt.func public @k(%n: i32) {
        %zero = arith.constant 0 : i32
        %holds = arith.cmpi eq, %n, %zero : i32
        tt.assert %holds, "n is zero" : i1
        tt.return
    }"#;
    let job = |n: u32| {
        let launch = Launch::parse(&format!(r#"{{"grid": [1], "args": [{n}], "buffers": {{}}}}"#)).unwrap();
        let mut job = Job::new(Kernel::Ir(kernel.into()), launch);
        job.time = false;
        job
    };
    for arch in ["gfx942", "gfx1100"] {
        let Some((_rocm, mut command)) = stand_in(arch) else {
            return;
        };
        let daemon = Daemon::start_with(command.env("HIP_STAND_IN_ABORTS", "1"), &[]);
        let error = daemon.run(&job(1)).await.unwrap_err();
        assert!(
            error.kind == ErrorKind::Fault && error.message.contains("HSA_STATUS_ERROR_EXCEPTION"),
            "{error:?}"
        );
        daemon.run(&job(0)).await.unwrap();
    }
}

/// The quick job, with its gfx942 code changed by `edit`.
fn edited(edit: impl FnOnce(&mut Assembly)) -> Job {
    edited_for("gfx942", edit)
}

fn edited_for(arch: &str, edit: impl FnOnce(&mut Assembly)) -> Job {
    let mut job = quick_job();
    let mut assembly = tilescope_simulate::Compiled::new(&job, Some(arch))
        .unwrap()
        .assembly()
        .clone();
    edit(&mut assembly);
    (job.kernel, job.device, job.time) = (Kernel::Assembly(assembly), Some("hip:0".into()), false);
    job
}

#[tokio::test]
async fn a_gpu_run_holds_an_edit_to_its_source_and_warns_of_what_it_cannot_vouch_for() {
    let Some((_rocm, mut command)) = stand_in("gfx942") else {
        return;
    };
    let daemon = Daemon::start_with(&mut command, &[]);
    let mut alone = edited(|code| code.asm = code.asm.replace("global_store", "; global_store"));
    alone.check = true;
    let Kernel::Assembly(code) = &alone.kernel else {
        unreachable!()
    };
    let mut with_source = quick_job();
    (with_source.edited_asm, with_source.check, with_source.time) = (Some(code.asm.clone()), true, false);
    assert_eq!(
        daemon.run(&with_source).await.unwrap().check.unwrap().agrees,
        Some(false)
    );
    assert!(
        daemon.run(&alone).await.unwrap().warnings[0]
            .message
            .starts_with("nothing was compared")
    );

    let launch = r#"{"grid": [1], "args": [{"buffer": "x"}, {"buffer": "y"}, {"buffer": "x"}, 2],
        "buffers": {"x": {"dtype": "f16", "len": 4096}, "y": {"dtype": "f16", "len": 8192}}}"#;
    let kernel = serde_json::json!({"python": {
        "text": include_str!("../kernels/feedback.py"),
        "specialization": {"signature": {"a": "*fp16", "b": "*fp16", "o": "*fp16", "n": "i32"}},
    }});
    let mut overlapping = Job::new(serde_json::from_value(kernel).unwrap(), Launch::parse(launch).unwrap());
    overlapping.time = false;
    assert!(
        daemon.run(&overlapping).await.unwrap().warnings[0]
            .message
            .contains("`a` and `o` share buffer `x`")
    );
}

#[tokio::test]
async fn bad_assembly_costs_its_own_job_and_says_why() {
    let Some((_rocm, mut command)) = stand_in("gfx942") else {
        return;
    };
    let daemon = Daemon::start_with(&mut command, &[]);
    let before_end =
        |line: &str| edited(|code| code.asm = code.asm.replacen("s_endpgm", &format!("{line}\ns_endpgm"), 1));
    let mut huge_grid = edited(|_| {});
    huge_grid.launch.grid[1] = 1 << 16;
    let mut extra_argument = edited(|code| code.parameters.push("f32".into()));
    extra_argument.launch.args.push(extra_argument.launch.args[2].clone());
    for (job, kind, words, line) in [
        (
            before_end("v_nonsense v0"),
            ErrorKind::Compile,
            "invalid instruction",
            Some("v_nonsense"),
        ),
        (
            before_end(".INCBIN \"kernel.s\""),
            ErrorKind::Compile,
            "does not assemble text with",
            Some(".INCBIN"),
        ),
        (before_end("s_trap 2"), ErrorKind::Fault, "hipErrorLaunchFailure", None),
        (
            edited(|code| code.entry = "other".into()),
            ErrorKind::Compile,
            "named `other`",
            None,
        ),
        (
            edited(|code| code.threads = 1024),
            ErrorKind::Launch,
            "threads, not 1024",
            None,
        ),
        (
            edited(|code| code.shared_bytes = 70_000),
            ErrorKind::Launch,
            "this GPU gives 65536",
            None,
        ),
        (
            extra_argument,
            ErrorKind::Launch,
            "parameters take [8, 8, 4] bytes",
            None,
        ),
        (huge_grid, ErrorKind::Launch, "HIP allows at most", None),
    ] {
        let error = daemon.run(&job).await.unwrap_err();
        assert!(
            error.kind == kind && error.message.contains(words),
            "{error:?} lacks `{words}`"
        );
        let Kernel::Assembly(code) = &job.kernel else {
            unreachable!()
        };
        let expected = line.and_then(|word| code.asm.lines().position(|line| line.contains(word)));
        assert_eq!(error.asm_line, expected.map(|index| index as u32 + 1));
    }
    assert_quick_result(&daemon.run(&edited(|_| {})).await.unwrap());
}

#[test]
fn doctor_passes_on_a_known_gpu_and_says_what_to_do_with_another() {
    for (arch, words, passes) in [
        ("gfx1201", "hip:0", true),
        ("gfx1030", "this AMD GPU is a gfx1030", false),
        (
            "gfx1151",
            "gfx1100's code on it, set HSA_OVERRIDE_GFX_VERSION=11.0.0",
            false,
        ),
        (
            "gfx1200",
            "gfx1201's code on it, set HSA_OVERRIDE_GFX_VERSION=12.0.1",
            false,
        ),
    ] {
        let Some((_rocm, mut command)) = stand_in(arch) else {
            return;
        };
        let output = command.arg("doctor").output().unwrap();
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(text.contains(words) && output.status.success() == passes, "{text}");
    }
}
