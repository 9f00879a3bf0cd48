//! Whole jobs, and the checks that a GPU's results go through.

mod expected;
mod mistakes;

use tilescope_protocol::{Check, Device, DeviceKind, ErrorKind, Job, Kernel, Launch, Work};
use tilescope_simulate::{Compiled, Memory, Simulator, read_tensor, run, write_tensors};

const ADD: &str = include_str!("../../../bench/kernels/vector-add-f32/kernel.ttir");
/// Elements in each program of `ADD`.
const BLOCK: usize = 2048;

fn add_job(programs: usize) -> Job {
    let len = programs * BLOCK;
    let launch = format!(
        r#"{{"grid": [{programs}], "args": [{{"buffer": "x"}}, {{"buffer": "x"}}, {{"buffer": "out"}}, {len}], "buffers": {{
            "x": {{"dtype": "f32", "len": {len}, "init": {{"range": [1, 2]}}}}, "out": {{"dtype": "f32", "len": {len}}}}}}}"#
    );
    let mut job = Job::new(Kernel::Ir(ADD.into()), Launch::parse(&launch).unwrap());
    (job.check, job.return_data) = (true, true);
    job
}

/// The check of a GPU whose results are the interpreter's, but for a zero at element `spoilt` of `out`.
fn check_as_gpu(job: &Job, spoilt: Option<usize>) -> (Check, Option<Work>) {
    let mut data = run(job, Simulator::Interpreter).unwrap().data;
    spoilt.inspect(|index| data.get_mut("out").unwrap().0[4 * index..][..4].fill(0));
    let compiled = Compiled::new(job, None).unwrap();
    let gpu = Device::new("cuda:0", DeviceKind::Cuda, "a GPU");
    let report = compiled.report(
        gpu,
        &compiled.memory().unwrap(),
        Memory::new(&job.launch, &data).unwrap(),
    );
    (report.check.unwrap(), report.work)
}

#[test]
fn a_gpu_is_checked_on_a_sample_and_its_work_scaled_from_it() {
    let job = add_job(40);
    let (check, work) = check_as_gpu(&job, None);
    assert_eq!(
        check.message,
        "the 32768 elements changed by 16 of the 40 programs equal the interpreter's. That tests the compiler and not \
         the kernel, as both ran it as it is written"
    );
    assert_eq!(
        work,
        Some(Work {
            flops: (40 * BLOCK) as f64,
            bytes: (8 * 40 * BLOCK) as f64
        })
    );

    let (check, _) = check_as_gpu(&job, Some(40 * BLOCK - 1));
    assert!(
        check.agrees == Some(false) && check.message.contains("out[81919] is 0.0, not"),
        "{check:?}"
    );
}

#[test]
fn a_launch_too_small_to_time_says_so() {
    let notes = |programs, time| {
        let mut job = add_job(programs);
        (job.time, job.check) = (time, false);
        let mut gpu = Device::new("cuda:0", DeviceKind::Cuda, "a GPU");
        gpu.multiprocessors = Some(16);
        let compiled = Compiled::new(&job, None).unwrap();
        let memory = compiled.memory().unwrap();
        compiled.report(gpu, &memory, memory.clone()).notes.concat()
    };
    assert!(notes(3, true).contains("its grid of 3 leaves at least half of the GPU's 16 multiprocessors idle"));
    assert!(notes(32, true).contains("too small for its time to mean much: its buffers take only 524288 bytes"));
    assert_eq!([notes(64, true), notes(3, false)], ["", ""]);
}

#[test]
fn programs_that_share_atomics_are_not_sampled() {
    let mut job = add_job(2);
    let atomic = "%old = tt.atomic_rmw fadd, relaxed, gpu, %1, %8, %live_4 : \
                  (tensor<2048x!tt.ptr<f32>>, tensor<2048xf32>, tensor<2048xi1>) -> tensor<2048xf32>";
    job.kernel = Kernel::Ir(ADD.replace("tt.store %1, %8, %live_4 : tensor<2048x!tt.ptr<f32>>", atomic));
    let (check, _) = check_as_gpu(&job, None);
    assert!(
        check.agrees.is_none() && check.message.contains("not independent"),
        "{check:?}"
    );
}

/// Four elements store `index / divisor` to `out[index / 2]`.
fn halving_job(divisor: u32) -> Job {
    let ir = "tt.func public @halve(%out: !tt.ptr<i32>, %divisor: i32) {
      %two = arith.constant dense<2> : tensor<4xi32>
      %index = tt.make_range {end = 6 : i32, start = 2 : i32} : tensor<4xi32>
      %half = arith.divsi %index, %two : tensor<4xi32>
      %divisors = tt.splat %divisor : i32 -> tensor<4xi32>
      %values = arith.divsi %index, %divisors : tensor<4xi32>
      %base = tt.splat %out : !tt.ptr<i32> -> tensor<4x!tt.ptr<i32>>
      %to = tt.addptr %base, %half : tensor<4x!tt.ptr<i32>>, tensor<4xi32>
      tt.store %to, %values : tensor<4x!tt.ptr<i32>>
      tt.return
    }";
    let launch = format!(
        r#"{{"grid": [1], "args": [{{"buffer": "out"}}, {divisor}], "buffers": {{"out": {{"dtype": "i32", "len": 3}}}}}}"#
    );
    let mut job = Job::new(Kernel::Ir(ir.into()), Launch::parse(&launch).unwrap());
    (job.check, job.return_data) = (true, true);
    job
}

#[test]
fn a_store_of_different_values_to_one_address_is_named_where_results_differ() {
    let conflict = "line 9: conflicting-store: elements 0 and 1 of this store write different values to index 1, and a GPU may keep \
                    either; the buffer is `out`";
    let warnings = |mut job: Job| {
        job.check = false;
        run(&job, Simulator::Interpreter).unwrap().warnings
    };
    assert_eq!(
        warnings(halving_job(1))
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>(),
        [conflict]
    );
    assert_eq!(warnings(halving_job(2)), [], "equal values do not conflict");

    for (divisor, spoilt, agrees, named) in [
        (1, Some(1), false, true),
        (1, None, true, false),
        (2, Some(1), false, false),
    ] {
        let (check, _) = check_as_gpu(&halving_job(divisor), spoilt);
        assert_eq!(
            (check.agrees, check.message.contains(conflict)),
            (Some(agrees), named),
            "{check:?}"
        );
    }
}

#[test]
fn an_access_out_of_bounds_names_its_buffer_and_line() {
    let mut job = add_job(1);
    job.launch.buffers.get_mut("out").unwrap().len = 2000;
    let store = ADD.lines().position(|line| line.contains("tt.store")).unwrap() as u32 + 1;
    let error = run(&job, Simulator::Interpreter).unwrap_err();
    assert!(
        error.line == Some(store) && error.message.ends_with("the buffer is `out`; in program (0, 0, 0)"),
        "{error}"
    );
    let error = run(&job, Simulator::Emulator).unwrap_err();
    assert!(
        error.line == Some(store) && error.asm_line.is_some() && error.message.ends_with("is `out`"),
        "{error}"
    );
}

#[test]
fn a_launch_too_large_to_simulate_is_refused_before_it_is_filled() {
    assert_eq!(
        run(&add_job(1 << 30), Simulator::Interpreter).unwrap_err().kind,
        ErrorKind::Limit
    );
}

#[test]
fn tensors_read_back_only_into_a_buffer_that_they_fit() {
    let job = add_job(1);
    let memory = Memory::new(&job.launch, &job.data).unwrap();
    let file = write_tensors(&memory).unwrap();
    let mut spec = job.launch.buffers["x"].clone();
    assert_eq!(
        read_tensor(&file, "x", &spec).unwrap().0,
        memory.buffers().last().unwrap().bytes
    );
    assert_eq!(read_tensor(&file, "y", &spec).unwrap_err(), "it has no tensor `y`");
    spec.len = 5;
    assert_eq!(
        read_tensor(&file, "x", &spec).unwrap_err(),
        "its tensor `x` has 2048 elements, and the buffer 5"
    );
    spec.dtype = tilescope_protocol::DType::I32;
    assert_eq!(
        read_tensor(&file, "x", &spec).unwrap_err(),
        "its tensor `x` holds F32, and the buffer i32"
    );
}

/// As Triton would write a kernel of one argument, in which each of 96 threads passes its number through scratch.
const THROUGH_SCRATCH: &str = ".version 8.0
.target sm_80
.address_size 64
.visible .entry relay(.param .u64 out, .param .u64 scratch, .param .u64 profile)
.reqntid 96
{
    .reg .b32 %r<5>;
    .reg .b64 %rd<4>;
    ld.param.u64 %rd0, [out];
    ld.param.u64 %rd1, [scratch];
    mov.u32 %r0, %tid.x;
    mov.u32 %r1, %ctaid.x;
    mad.lo.u32 %r2, %r1, 96, %r0;
    mul.wide.u32 %rd2, %r2, 4;
    add.u64 %rd0, %rd0, %rd2;
    add.u64 %rd1, %rd1, %rd2;
    st.global.u32 [%rd1], %r2;
    ld.global.u32 %r3, [%rd1];
    st.global.u32 [%rd0], %r3;
    ret;
}";

#[test]
fn tritons_global_scratch_is_allocated_for_each_program() {
    let with_scratch = |bytes: Option<u32>| {
        let job = serde_json::json!({
            "kernel": {"assembly": {
                "asm": THROUGH_SCRATCH, "entry": "relay", "threads": 96, "shared_bytes": 0, "parameters": ["!tt.ptr<i32>"],
            }},
            "triton_metadata": {"global_scratch_size": bytes, "hash": "ignored"},
            "launch": {"grid": [2], "args": [{"buffer": "out"}], "buffers": {"out": {"dtype": "i32", "len": 192, "init": {"fill": -1}}}},
        });
        run(&serde_json::from_value(job).unwrap(), Simulator::Emulator)
    };
    let buffers = with_scratch(Some(384)).unwrap().buffers;
    assert_eq!((buffers.len(), buffers[0].mean), (1, Some(95.5)));

    let refusal = |bytes| with_scratch(bytes).unwrap_err().message;
    assert!(refusal(None).contains("uses global scratch, and does not say how much"));
    assert!(refusal(Some(256)).contains("buffer 1 is Triton's global scratch"));
    assert!(refusal(Some(u32::MAX)).contains("a simulator allows"));
}
