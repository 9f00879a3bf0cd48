//! Where the outputs differ from a reference.

use tilescope_protocol::{Bytes, DType, Job, Kernel, Launch, Python, Tensor};
use tilescope_simulate::{Simulator, compare_with_expected, run};

/// Should write 1 to each element of 8 rows of 20, a row to each program.
fn verdict(value: &str, mask: &str) -> String {
    let text = format!(
        "@triton.jit
def fill(out: tl.pointer_type(tl.float32)):
    row = tl.program_id(0)
    i = tl.arange(0, 32)
    tl.store(out + row * 20 + i, {value}, mask=(i < 20) & ({mask}))"
    );
    let python = Python {
        text,
        specialization: Default::default(),
        files: Default::default(),
    };
    let launch = r#"{"grid": [8], "args": [{"buffer": "out"}], "buffers": {"out": {"dtype": "f32", "len": 160}}}"#;
    let mut job = Job::new(Kernel::Python(python), Launch::parse(launch).unwrap());
    job.return_data = true;
    let ones = Tensor {
        name: "out".into(),
        dtype: DType::F64,
        shape: vec![8, 20],
        data: Bytes(1f64.to_le_bytes().repeat(160)),
    };
    let outputs = run(&job, Simulator::Interpreter).unwrap().data;
    let check = compare_with_expected(&job, &outputs, &[ones]).unwrap();
    assert_eq!(check.agrees, Some(check.message.starts_with("all 160")));
    check.message
}

#[test]
fn the_place_of_the_differences_is_named() {
    for (value, mask, wanted) in [
        ("1.00001", "True", "all 160 elements of `out` agree"),
        (
            "1.0 + row % 2",
            "True",
            "every other row, from row 1, with rows of 20; programs (1, 0, 0), (3, 0, 0), (5",
        ),
        (
            "1.0 + (row == 3)",
            "True",
            "row 3, with rows of 20; one program wrote them, (3, 0, 0)",
        ),
        ("1.0 + (row == 7)", "True", "(7, 0, 0), the last block along axis 0"),
        (
            "1.0",
            "i < 16",
            "the last 4 columns, with rows of 20; no program wrote any of them",
        ),
        (
            "1.0 + ((row == 2) & (i == 5)) * 0.01",
            "True",
            "1 of the 160 elements of `out` differ from the reference, first out[2, 5]",
        ),
    ] {
        let message = verdict(value, mask);
        assert!(message.contains(wanted), "{message}");
    }
}
