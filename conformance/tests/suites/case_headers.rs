//! The values that the headers in `data/cases` state, in the interpreter and on every target.
//!
//! What those headers say of remarks is tested beside the remarks, in the compiler's own tests.

use serde_json::{Value, json};
use tilescope_conformance::{Case, Tolerance, repository_path, values};
use tilescope_core::{Argument, InterpretOptions, Options, Program, Target};
use tilescope_emulator as emulator;
use tilescope_protocol::{Bytes, Launch};
use tilescope_simulate::{Memory, assembly};

use crate::target;

/// No case reads more elements of a buffer.
const LENGTH: usize = 8192;
const A_LITTLE_OVER_ONE: f64 = 1.0 + 3.0 / 4096.0;

/// The case with its header's options. Each argument is a number or, for a pointer, what its buffer is filled with.
fn case(name: &str, arguments: &[f64]) -> Case {
    let source = std::fs::read_to_string(repository_path(&format!("conformance/data/cases/{name}.ttir"))).unwrap();
    let mut launch = json!({"grid": [1], "args": vec![Value::Null; arguments.len()], "buffers": {}});
    let options = source
        .lines()
        .find_map(|line| line.strip_prefix("// options: "))
        .unwrap();
    for (key, value) in options
        .split(' ')
        .filter_map(|option| option.split_once('='))
        .filter(|(key, _)| *key != "target")
    {
        launch[key] = value.parse::<u32>().unwrap().into();
    }
    let program = Program::parse(&source, &Options::default()).unwrap();
    for (index, (parameter, &value)) in program.parameters().iter().zip(arguments).enumerate() {
        let name = format!("arg{index}");
        launch["args"][index] = if parameter.pointer {
            json!({"buffer": name})
        } else {
            json!(value)
        };
        if parameter.pointer {
            launch["buffers"][name] = json!({"dtype": parameter.scalar.name(), "len": LENGTH, "init": {"fill": value}});
        }
    }
    Case::new(
        name.to_owned(),
        source,
        Launch::parse(&launch.to_string()).unwrap(),
        Tolerance::Exact,
    )
}

fn last_buffer(memory: &Memory) -> Vec<f64> {
    values(memory.buffers().last().unwrap())
}

fn output_on(case: &Case, target: Target) -> Vec<f64> {
    let memory = case.compile(target).and_then(|kernel| case.emulate(&assembly(&kernel)));
    last_buffer(&memory.unwrap_or_else(|failure| panic!("{} {target}: {failure}", case.name)))
}

/// The last buffer after a run in the interpreter, and after one on each target.
fn outputs(case: &Case) -> impl Iterator<Item = (String, Vec<f64>)> {
    let interpreted = (
        format!("{} in the interpreter", case.name),
        last_buffer(&case.interpret().unwrap()),
    );
    [interpreted]
        .into_iter()
        .chain(Target::all().map(|target| (format!("{} on {target}", case.name), output_on(case, target))))
}

#[test]
fn every_output_is_the_value_stated() {
    let tiny = 2f64.powi(-40);
    let stated: [(&str, &[f64], usize, f64); 13] = [
        ("chained-dot-eight-warps", &[1.0, 1.0, 1.0, 0.0], 64 * 128, 2048.0),
        ("dot-f64-small", &[1.0 + tiny, 1.0, 0.0], 8 * 8, 4.0 + 4.0 * tiny),
        ("dot-scaled-f16-by-fp4", &[1.0, 0x22.into(), 128.0, 0.0], 64 * 64, 128.0),
        ("dot-shallower-than-instruction", &[1.0, 1.0, 0.0], 8 * 8, 8.0),
        (
            "f64-dot-blackwell",
            &[1.0 + tiny, 1.0, 0.0],
            64 * 64,
            16.0 + 16.0 * tiny,
        ),
        ("fma-dot-spills", &[1.0, 1.0, 0.0], 16 * 16, 256.0),
        ("fp8-dot-sm120", &[1.5, 1.5, 0.0], 32 * 32, 144.0),
        ("int-through-f32", &[1.0, 0.0, 2e9], 128, 2e9),
        ("int8-dot-turing", &[127.0, 127.0, 0.0], 32 * 32, 516_128.0),
        ("mul-sum-f16", &[1.0, 1.0, 0.0], 32 * 32, 16.0),
        ("mul-sum-f32", &[A_LITTLE_OVER_ONE, 1.0, 0.0], 32 * 32, 16.011_718_75),
        // In this encoding, 1 is the byte 0x38.
        ("ocp-fp8-dot-gfx942", &[1.0, 1.0, 0.0], 64 * 64, 64.0),
        ("xf32-dot-small-k", &[1.0, 1.0, 0.0], 32 * 32, 4.0),
    ];
    for (name, arguments, count, value) in stated {
        for (run, output) in outputs(&case(name, arguments)) {
            let (written, rest) = output.split_at(count);
            assert_eq!(
                written.iter().find(|&&element| element != value),
                None,
                "{run} should give {value}"
            );
            assert!(
                rest.iter().all(|&element| element == 0.0),
                "{run} writes past its output"
            );
        }
    }
}

#[test]
fn tf32_inputs_are_truncated_and_ieee_inputs_are_not() {
    let mut case = case("tf32-truncation", &[A_LITTLE_OVER_ONE, 1.0, 0.0]);
    assert_eq!(output_on(&case, target("sm_80"))[..256], [16.0; 256]);
    for precision in ["ieee", "tf32x3"] {
        let source = case
            .source
            .replace("inputPrecision = tf32", &format!("inputPrecision = {precision}"));
        let original = std::mem::replace(&mut case.source, source);
        outputs(&case).for_each(|(run, output)| assert_eq!(output[..256], [16.011_718_75; 256], "{run}, {precision}"));
        case.source = original;
    }
}

#[test]
fn fp8_bytes_widen_to_the_values_stated() {
    let mut case = case("fp8-cast-ampere", &[0.0, 1.0, 0.0]);
    case.data
        .insert("arg0".to_owned(), Bytes([0x38, 0x7e, 0x7f, 0].repeat(LENGTH / 4)));
    for (run, output) in outputs(&case) {
        let as_stated = |group: &[f64]| group[..2] == [1.0, 448.0] && group[2].is_nan();
        assert!(output[..1024].chunks(4).all(as_stated), "{run}: {:?}", &output[..4]);
    }
}

#[test]
fn signed_division_rounds_toward_zero() {
    for (run, output) in outputs(&case("negative-div-constancy", &[99.0])) {
        assert_eq!(output[..4], [-16.0, -15.0, -15.0, -15.0], "{run}");
        assert_eq!((output[240], &output[241..=271]), (-1.0, &[0.0; 31][..]), "{run}");
    }
}

#[test]
fn program_2048_reads_at_the_wrapped_offset() {
    const GRID: [u32; 3] = [2049, 1, 1];
    const STRIDE: u64 = 1_048_576;
    // The other programs would need 4 GiB, so only this one runs. Its offset shows in the fault, in bytes.
    let programs = Some(vec![[2048, 0, 0]]);
    let offset = (2 * i64::from(i32::MIN)).to_string();
    let case = case("row-offset-wraps", &[0.0; 3]);
    let mut buffers = [vec![0; LENGTH]];

    let pointer = Argument::Pointer { buffer: 0, offset: 0 };
    let mut options = InterpretOptions::default();
    options.programs = programs.clone();
    let program = Program::parse(&case.source, &Options::default()).unwrap();
    let fault = program
        .interpret(
            GRID,
            &[pointer, Argument::Bits(STRIDE), pointer],
            &mut buffers,
            &options,
        )
        .unwrap_err();
    assert!(fault.fields.contains(&("offset".into(), offset.clone())), "{fault:?}");

    let pointer = emulator::Argument::Buffer { index: 0, offset: 0 };
    for kernel in Target::all().map(|target| case.compile(target).unwrap()) {
        let arguments = vec![pointer, emulator::Argument::Bits(STRIDE), pointer];
        let mut launch = emulator::Launch::new(GRID, kernel.threads, kernel.shared_bytes, arguments);
        launch.programs = programs.clone();
        let fault = emulator::run(&kernel.asm.text, &launch, &mut buffers).unwrap_err();
        assert!(
            fault.message.contains(&format!("at byte {offset} of buffer 0")),
            "{}: {fault}",
            kernel.target
        );
    }
}
