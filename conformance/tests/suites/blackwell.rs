//! What the corpus lacks of Blackwell: block-scaled dots, gathers, and tensor memory's shapes and views.

use std::path::Path;

use serde_json::{Value, json};
use tilescope_conformance::{Assemblers, Case, Check, Tolerance, as_ttgir, bench, hopper, path_from_environment};
use tilescope_core::Target;
use tilescope_protocol::Launch;

use crate::{faults::python_case, run};

const BLACKWELL: [Target; 2] = [Target::Sm100, Target::Sm120];

/// Replaces each `$NAME`, in the order given.
fn filled(template: &str, words: &[(&str, &dyn ToString)]) -> String {
    let fill =
        |text: String, (name, word): &(&str, &dyn ToString)| text.replace(&format!("${name}"), &word.to_string());
    words.iter().fold(template.to_owned(), fill)
}

fn buffer(dtype: &str, range: [i32; 2]) -> Value {
    json!({"dtype": dtype, "len": 1 << 17, "init": {"range": range}})
}

/// The kernel takes `buffers`, and then `numbers`.
fn case(name: String, source: String, buffers: &[Value], numbers: &[i32], tolerance: Tolerance) -> Case {
    let names = (0..buffers.len()).map(|at| format!("b{at}"));
    let pointers = names.clone().map(|name| json!({"buffer": name}));
    let args: Vec<Value> = pointers.chain(numbers.iter().map(|number| json!(number))).collect();
    let buffers = Value::Object(names.zip(buffers.iter().cloned()).collect());
    let launch = json!({"grid": [1], "num_warps": 4, "args": args, "buffers": buffers});
    Case::new(name, source, Launch::parse(&launch.to_string()).unwrap(), tolerance)
}

/// A format's type in Python, and a buffer of it.
fn operand(format: &str) -> (&'static str, Value) {
    match format {
        "e4m3" => ("fp8e4nv", buffer("f8E4M3FN", [-2, 2])),
        "e5m2" => ("fp8e5", buffer("f8E5M2", [-2, 2])),
        _ => ("u8", buffer("i8", [-128, 127])),
    }
}

fn scaled([a, b]: [&str; 2], block: u32, [m, n, k]: [u32; 3], in_chunks: bool) -> Case {
    let (a_type, a_buffer) = operand(a);
    let (b_type, b_buffer) = operand(b);
    let (scale, scales) = match block {
        32 => ("u8", buffer("i8", [125, 128])),
        _ => ("fp8e4nv", buffer("f8E4M3FN", [1, 3])),
    };
    let kernel = filled(
        include_str!("../../data/blackwell/scaled.txt"),
        &[
            ("A_TYPE", &a_type),
            ("B_TYPE", &b_type),
            ("SCALE", &scale),
            ("BLOCK", &block),
            ("IN_CHUNKS", &if in_chunks { "True" } else { "False" }),
            ("A", &a),
            ("B", &b),
            ("M", &m),
            ("N", &n),
            ("K", &k),
        ],
    );
    let source = python_case(&kernel, json!(["a", "b", "c", "d", "e"])).source;
    let buffers = [a_buffer, b_buffer, scales.clone(), scales, buffer("f32", [0, 1])];
    case(
        format!("{a} by {b} in blocks of {block}, {m}x{n}x{k}"),
        source,
        &buffers,
        &[],
        Tolerance::Rounding,
    )
}

/// Each with the kind of its instruction on sm_100, and on sm_120 if it has one there.
fn scaled_dots() -> [(Case, [Option<&'static str>; 2]); 6] {
    let fp8 = Some("kind::mxf8f6f4.");
    let nvfp4 = Some("kind::mxf4nvf4.");
    [
        (scaled(["e4m3", "e5m2"], 32, [128, 64, 64], false), [fp8, fp8]),
        (scaled(["e4m3", "e4m3"], 32, [128, 128, 128], true), [fp8, fp8]),
        (
            scaled(["e2m1", "e2m1"], 32, [256, 32, 256], false),
            [Some("kind::mxf4."), nvfp4],
        ),
        (scaled(["e4m3", "e2m1"], 32, [128, 16, 128], false), [fp8, None]),
        (scaled(["e2m1", "e5m2"], 32, [128, 32, 128], false), [fp8, None]),
        (scaled(["e2m1", "e2m1"], 16, [128, 128, 128], true), [nvfp4, nvfp4]),
    ]
}

fn check_all(cases: impl Iterator<Item = Case> + Send, target: Target) {
    let assemblers = Assemblers::from_environment();
    run(cases.map(|case| (case, vec![Check::Compiler(target, &assemblers)]))).assert_clean();
}

#[test]
fn scaled_dots_get_their_instructions_and_match_the_interpreter() {
    for (at, target) in BLACKWELL.into_iter().enumerate() {
        for (case, kinds) in scaled_dots() {
            let asm = case.compile(target).unwrap().asm.text;
            let is_as_expected = kinds[at].map_or(!asm.contains("block_scale"), |kind| asm.contains(kind));
            assert!(is_as_expected, "{} on {target}", case.name);
        }
        check_all(scaled_dots().into_iter().map(|(case, _)| case), target);
    }
}

#[test]
fn tritons_own_scaled_dots_gathers_and_scatters_are_followed() {
    let Some(python) = path_from_environment("TILESCOPE_PYTHON", "Triton's .ttgir for Blackwell") else {
        return;
    };
    let source = python_case(include_str!("../../data/blackwell/rows.txt"), json!(["x", "y", "rows"])).source;
    let buffers = [buffer("f16", [-9, 9]), buffer("f16", [0, 1]), buffer("i32", [-4, 70])];
    let rows = case("rows".into(), source, &buffers, &[], Tolerance::Exact);
    let cases = scaled_dots().into_iter().map(|(case, _)| case).chain([rows]);
    let cases: Vec<Case> = cases.map(|case| case.with_interpreted_record().unwrap()).collect();
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ttgir");
    // sm_120 has no scatter, and one dot of fp8 and one of fp4 serve for it.
    for (target, cases) in [(Target::Sm100, &cases[..]), (Target::Sm120, &cases[1..3])] {
        let followed = as_ttgir(cases, target, &python, &cache).unwrap();
        assert_eq!(followed.len(), cases.len());
        check_all(followed.into_iter().map(|(case, _)| case), target);
    }
}

#[test]
fn a_matmul_keeps_its_accumulator_in_tensor_memory_and_attention_its_probabilities() {
    let is_wanted = |case: &Case| ["matmul-f8-nt", "attention-d64", "matmul-f16-tma-short-k"].contains(&&*case.name);
    let cases: Vec<Case> = bench().into_iter().chain(hopper()).filter(is_wanted).collect();
    assert_eq!(cases.len(), 3);
    for case in &cases {
        let kernel = case.compile(Target::Sm100).unwrap();
        assert!(kernel.dots.iter().all(|dot| dot.instruction.starts_with("tcgen05.mma")));
        let has_a = kernel
            .tensor_buffers
            .iter()
            .any(|buffer| buffer.purpose.contains("operand"));
        assert_eq!(has_a, case.name == "attention-d64", "{}", case.name);
        if case.name == "matmul-f8-nt" {
            let from_first_dot = kernel.asm.text.split_once("tcgen05.mma").unwrap().1;
            assert!(!from_first_dot.contains("tcgen05.st"));
        }
    }
    check_all(cases.into_iter(), Target::Sm100);
}

/// A layout of a tile of `rows` by 32. A positive step goes down so many rows, and a negative one along so many columns.
fn linear(rows: i32, lanes: &[i32], warps: &[i32]) -> String {
    let steps = (0..5).map(|bit| -1 << bit).chain((0..rows.ilog2()).map(|bit| 1 << bit));
    let registers: Vec<i32> = steps
        .filter(|step| !lanes.contains(step) && !warps.contains(step))
        .collect();
    let bases = |steps: &[i32]| Vec::from_iter(steps.iter().map(|&step| [step.max(0), (-step).max(0)]));
    let [registers, lanes, warps] = [&registers, lanes, warps].map(bases);
    format!("#ttg.linear<{{register = {registers:?}, lane = {lanes:?}, warp = {warps:?}, block = []}}>")
}

fn round_trip(dtype: &str, stride: u32, rows: i32, warps: &[i32], [stored, loaded]: [[i32; 5]; 2]) -> Case {
    let source = filled(
        include_str!("../../data/blackwell/round-trip.ttgir"),
        &[
            ("STORED", &linear(rows, &stored, warps)),
            ("LOADED", &linear(rows, &loaded, warps)),
            ("STRIDE", &stride),
            ("TYPE", &dtype),
            ("WARPS", &(1 << warps.len())),
            ("COUNT", &(rows * 32)),
            ("ZERO", &if dtype == "i8" { "0" } else { "0.0" }),
            ("M", &rows),
        ],
    );
    let buffers = [buffer(dtype, [-99, 99]), buffer(dtype, [0, 1])];
    let mut case = case(
        format!("{dtype} by {stored:?} and {loaded:?}"),
        source,
        &buffers,
        &[1],
        Tolerance::Exact,
    );
    case.launch.num_warps = None;
    case
}

#[test]
fn a_tile_is_stored_and_loaded_in_each_shape() {
    let by_rows = [1, 2, 4, 8, 16];
    let cases = [
        (
            round_trip("f32", 1, 128, &[32, 64], [by_rows, [8, -1, 1, 2, 4]]),
            ["32x32b.x32", "16x64b.x16"],
        ),
        (
            round_trip("f32", 1, 128, &[32, 64, -16], [[-1, -2, 1, 2, 4], [-2, -4, 1, 2, 4]]),
            ["16x128b.x4", "16x256b.x2"],
        ),
        (
            round_trip("f16", 1, 64, &[16, 32, 0], [[1, 2, 4, 8, -16], [-2, -4, 1, 2, 4]]),
            ["16x32bx2.x8", "16x128b.x4"],
        ),
        (
            round_trip("f16", 2, 128, &[32, 64], [[-4, -8, 1, 2, 4], by_rows]),
            ["16x256b.x2.unpack", "32x32b.x16.pack"],
        ),
        // No instruction has the first layout.
        (
            round_trip("i8", 2, 128, &[32, 64], [[-1, -2, -4, -8, -16], by_rows]),
            ["32x32b.x16", "32x32b.x16"],
        ),
    ];
    for (case, shapes) in &cases {
        let asm = case.compile(Target::Sm100).unwrap().asm.text;
        for (way, shape) in ["st", "ld"].into_iter().zip(shapes) {
            assert!(
                asm.contains(&format!("tcgen05.{way}.sync.aligned.{shape}")),
                "{}: {way}",
                case.name
            );
        }
    }
    check_all(cases.into_iter().map(|(case, _)| case), Target::Sm100);
}

#[test]
fn views_of_tensor_memory_are_followed_through_a_loop() {
    let source = include_str!("../../data/blackwell/views.ttgir");
    let buffers = [buffer("f32", [-99, 99]), buffer("f32", [0, 1])];
    let with_trips = |trips: i32| {
        case(
            format!("{trips} trips"),
            source.into(),
            &buffers,
            &[trips],
            Tolerance::Exact,
        )
    };
    check_all([1, 3].into_iter().map(with_trips), Target::Sm100);
}

#[test]
fn buffers_that_do_not_fit_together_are_refused() {
    let fitting = round_trip("f32", 1, 128, &[32, 64], [[1, 2, 4, 8, 16]; 2]);
    let with_slots = |slots: u32| {
        let source = fitting.source.replace("memdesc<2x", &format!("memdesc<{slots}x"));
        fitting
            .with_source(format!("{slots} slots"), source)
            .compile(Target::Sm100)
    };
    assert_eq!(with_slots(8).unwrap().resources.limiter, "tensor memory");
    assert!(with_slots(9).unwrap_err().contains("tensor-memory-limit"));
    assert!(
        fitting
            .compile(Target::Sm120)
            .unwrap_err()
            .contains("needs tensor memory")
    );
}
