//! Kernels at the corners of the language, each with the values that it must give in the interpreter and on every target.

use serde_json::{Value, json};
use tilescope_conformance::{Case, Tolerance, values};
use tilescope_core::{Language, Options, Target, python_to_ir};
use tilescope_protocol::Launch;
use tilescope_simulate::{Memory, assembly};

const LENGTH: usize = 4096;

/// `kernel` is a jitted function, with any helpers after it. Each argument is a number or, for a pointer, the name of a
/// buffer. Every buffer is full of ones.
pub(crate) fn python_case(kernel: &str, arguments: Value) -> Case {
    let source = format!("import triton\nimport triton.language as tl\n\n@triton.jit\n{kernel}");
    let mut options = Options::default();
    options.language = Language::Python;
    options.python.specialization.kernel = Some("k".to_owned());
    let ir = python_to_ir(&source, &options)
        .unwrap_or_else(|errors| panic!("{errors:?}"))
        .text;
    ir_case(&ir, arguments)
}

fn ir_case(ir: &str, mut arguments: Value) -> Case {
    let program = tilescope_core::Program::parse(ir, &Options::default()).unwrap_or_else(|errors| panic!("{errors:?}"));
    let mut buffers = json!({});
    for (argument, parameter) in arguments.as_array_mut().unwrap().iter_mut().zip(program.parameters()) {
        if let Some(name) = argument.as_str().map(str::to_owned) {
            buffers[&name] = json!({"dtype": parameter.scalar.name(), "len": LENGTH, "init": {"fill": 1}});
            *argument = json!({"buffer": name});
        }
    }
    let launch = json!({"grid": [1], "num_warps": 4, "args": arguments, "buffers": buffers});
    Case::new(
        "k".to_owned(),
        ir.to_owned(),
        Launch::parse(&launch.to_string()).unwrap(),
        Tolerance::Exact,
    )
}

/// The outcome in the interpreter, and then on each target.
fn runs(case: &Case) -> impl Iterator<Item = (&'static str, Result<Memory, String>)> {
    let emulated = |target: Target| {
        let kernel = case
            .compile(target)
            .unwrap_or_else(|failure| panic!("{target}: {failure}"));
        (target.name(), case.emulate(&assembly(&kernel)))
    };
    [("the interpreter", case.interpret())]
        .into_iter()
        .chain(Target::all().map(emulated))
}

/// Each of the named buffers must start with its `count` copies of its value.
#[track_caller]
fn assert_gives(case: &Case, expected: &[(&str, usize, f64)]) {
    for (device, memory) in runs(case) {
        let memory = memory.unwrap_or_else(|failure| panic!("{device}: {failure}"));
        for &(name, count, value) in expected {
            let got = values(memory.buffers().find(|buffer| buffer.name == name).unwrap());
            let wrong = got[..count].iter().filter(|&&element| element != value).count();
            assert_eq!(wrong, 0, "on {device}, so many elements of `{name}` are not {value}");
        }
    }
}

/// A kernel in which `t` indexes a 64 x 64 tile, and `d` is a tile of 64s in a dot's layout.
fn after_a_dot(parameters: &str, body: &str) -> String {
    format!(
        "def k(a: '*fp16', {parameters}):
    r = tl.arange(0, 64)
    t = r[:, None] * 64 + r[None, :]
    x = tl.load(a + t)
    d = tl.dot(x, x)
    {body}"
    )
}

#[test]
fn an_atomic_sees_an_earlier_one_in_another_layout() {
    let body = "first = tl.atomic_add(s + t, d)
    second = tl.atomic_add(same + t, 1.0)
    tl.store(o + t, first)
    tl.store(p + t, second)";
    let parameters = "s: '*fp32', same: '*fp32', o: '*fp32', p: '*fp32'";
    for body in [body, &body.replace("same + t", "s + t")] {
        let case = python_case(&after_a_dot(parameters, body), json!(["a", "s", "s", "o", "p"]));
        assert_gives(&case, &[("o", LENGTH, 1.0), ("p", LENGTH, 65.0), ("s", LENGTH, 66.0)]);
    }
}

#[test]
fn unlike_atomics_keep_their_order_though_their_results_are_unused() {
    let body = "tl.atomic_add(s + t, d.to(tl.int32), sem='relaxed')
    tl.atomic_max(s + t, 40, sem='relaxed')";
    assert_gives(
        &python_case(&after_a_dot("s: '*i32'", body), json!(["a", "s"])),
        &[("s", LENGTH, 65.0)],
    );
}

#[test]
fn accesses_through_arguments_that_share_a_buffer_keep_their_order() {
    let parameters = "old: '*fp32', new: '*fp32', o: '*fp32'";
    for (body, output, shared) in [
        (
            "before = tl.load(old + t); tl.store(new + t, d); tl.store(o + t, before)",
            1.0,
            64.0,
        ),
        ("tl.store(new + t, d); tl.store(o + t, tl.load(old + t))", 64.0, 64.0),
        ("tl.store(new + t, d); tl.store(old + t, 2.0)", 1.0, 2.0),
        (
            "before = tl.load(old); tl.store(new + t, 2.0); tl.store(o + t, before)",
            1.0,
            2.0,
        ),
    ] {
        let case = python_case(&after_a_dot(parameters, body), json!(["a", "s", "s", "o"]));
        assert_gives(&case, &[("o", LENGTH, output), ("s", LENGTH, shared)]);
    }
}

#[test]
fn accesses_that_cannot_meet_in_two_threads_have_no_barrier() {
    for body in [
        "tl.store(y + i, tl.load(x + i) + 1)",
        "tl.atomic_add(y + i, 1.0, sem='relaxed'); tl.atomic_add(x + i // 2, 1.0, sem='relaxed')",
    ] {
        let kernel = format!("def k(x: '*fp32', y: '*fp32'):\n    i = tl.arange(0, 1024)\n    {body}");
        let compiled = python_case(&kernel, json!(["x", "y"])).compile(Target::Sm90).unwrap();
        assert!(!compiled.asm.text.contains("bar.sync"), "{body}");
    }
}

#[test]
fn a_loop_ends_though_its_counter_overflows_on_the_last_step() {
    let counting = |ty: &str, sign: &str, lower: &str| {
        format!(
            "tt.func public @k(%out: !tt.ptr<i32>, %given: {ty}, %upper: {ty}, %step: {ty}) {{
              %zero = arith.constant 0 : i32
              %one = arith.constant 1 : i32
              %constant = arith.constant 0 : {ty}
              %trips = scf.for {sign} %i = {lower} to %upper step %step iter_args(%n = %zero) -> (i32) : {ty} {{
                %next = arith.addi %n, %one : i32
                scf.yield %next : i32
              }}
              tt.store %out, %trips : !tt.ptr<i32>
              tt.return
            }}"
        )
    };
    let top = i64::from(i32::MAX);
    for (ty, sign, lower, [given, upper, step], trips) in [
        ("i32", "", "%given", [top - 40, top, 16], 3),
        ("i32", "", "%given", [-top - 1, top, 1 << 30], 4),
        ("i32", "", "%given", [5, -5, 16], 0),
        ("i32", "", "%constant", [0, top, 1 << 30], 2),
        ("i32", "", "%constant", [0, -1, 1 << 30], 0),
        ("i32", "unsigned", "%constant", [0, -1, 1 << 30], 4),
        ("i64", "", "%given", [i64::MAX - 40, i64::MAX, 16], 3),
        ("i64", "", "%constant", [0, i64::MAX, 1 << 62], 2),
        ("i8", "", "%given", [-100, 127, 100], 3),
        ("i16", "", "%constant", [0, 32767, 20000], 2),
    ] {
        let case = ir_case(&counting(ty, sign, lower), json!(["out", given, upper, step]));
        assert_gives(&case, &[("out", 1, trips.into())]);
    }
}

#[test]
fn a_loop_for_each_element_ends_though_its_counter_overflows() {
    let kernel = "def k(x: '*i32'):
    i = tl.arange(0, 64)
    tl.store(x + i, tl.map_elementwise(trips, 2**31 - 41 + i % 8))

@triton.jit
def trips(start):
    count = 0
    for _ in range(start, 2**31 - 1, 16):
        count += 1
    return count";
    assert_gives(&python_case(kernel, json!(["x"])), &[("x", 64, 3.0)]);
}

/// A reduction or a scan of the positions 0 to 511, as runs. Its region asserts that the runs which it joins are
/// neighbours, if `adjacent`, and that no run is longer than `%limit`.
fn asserting(op: &str, attributes: &str, shape: &str, adjacent: bool) -> String {
    let result = if op == "scan" {
        format!("tensor<{shape}xi32>")
    } else {
        "i32".to_owned()
    };
    let neighbours = if adjacent { "%end, %start2" } else { "%end, %end" };
    format!(
        r#"tt.func public @k(%limit: i32) {{
          %flat = tt.make_range {{start = 0 : i32, end = 512 : i32}} : tensor<512xi32>
          %starts = tt.reshape %flat : tensor<512xi32> -> tensor<{shape}xi32>
          %lengths = arith.constant dense<1> : tensor<{shape}xi32>
          %unused:2 = "tt.{op}"(%starts, %lengths) <{{{attributes}}}> ({{
          ^bb0(%start1: i32, %length1: i32, %start2: i32, %length2: i32):
            %end = arith.addi %start1, %length1 : i32
            %touch = arith.cmpi eq, {neighbours} : i32
            tt.assert %touch, "a gap" : i1
            %length = arith.addi %length1, %length2 : i32
            %fits = arith.cmpi sle, %length, %limit : i32
            tt.assert %fits, "too long" : i1
            tt.{op}.return %start1, %length : i32, i32
          }}) : (tensor<{shape}xi32>, tensor<{shape}xi32>) -> ({result}, {result})
          tt.return
        }}"#
    )
}

#[test]
fn an_assertion_in_a_region_fails_only_on_operands_that_are_really_combined() {
    for (op, attributes, shape, adjacent, length) in [
        ("reduce", "axis = 0 : i32", "512", false, 512),
        ("scan", "axis = 0 : i32, reverse = false", "512", true, 512),
        ("scan", "axis = 0 : i32, reverse = true", "512", false, 512),
        ("scan", "axis = 1 : i32, reverse = false", "32x16", true, 16),
        ("scan", "axis = 0 : i32, reverse = false", "32x16", false, 32),
    ] {
        let ir = asserting(op, attributes, shape, adjacent);
        for (device, outcome) in runs(&ir_case(&ir, json!([length]))) {
            assert_eq!(outcome.err(), None, "{op} {attributes} on {device}");
        }
        for (device, outcome) in runs(&ir_case(&ir, json!([length - 1]))) {
            let failure = outcome.err().unwrap_or_default();
            assert!(
                failure.contains("too long") || failure.contains("trap"),
                "{op} {attributes} on {device}: {failure}"
            );
        }
    }
}

#[test]
fn a_hint_on_a_carried_value_widens_its_loads() {
    for header in [
        "for _ in range(n):",
        "while n > 0:",
        "for _ in range(n):\n      for _ in range(2):",
    ] {
        let kernel = format!(
            "def k(table: '*i64', y: '*fp16', n: tl.int32):
    i = tl.arange(0, 1024)
    p = tl.load(table).to(tl.pointer_type(tl.float16)) + i
    acc = tl.zeros((1024,), tl.float16)
    {header}
        tl.multiple_of(p, [16])
        acc += tl.load(p)
        p += 1024
        n -= 1
    tl.store(y + i, acc)"
        );
        let asm = python_case(&kernel, json!(["table", "y", 2]))
            .compile(Target::Sm90)
            .unwrap()
            .asm
            .text;
        assert!(
            asm.contains("ld.global.v4.b32") && !asm.contains("ld.global.u16"),
            "{header}"
        );
    }
}

#[test]
fn the_bessel_functions_agree_on_every_target() {
    let calls = [
        "j0(x)",
        "j1(-x)",
        "y0(x)",
        "y1(x)",
        "cyl_bessel_i0(x)",
        "cyl_bessel_i1(-x)",
        "jn(n, x)",
        "yn(n, x)",
    ];
    for (dtype, call) in ["fp32", "fp64"]
        .into_iter()
        .flat_map(|dtype| calls.map(|call| (dtype, call)))
    {
        let kernel = format!(
            "def k(y: '*{dtype}'):
    i = tl.arange(0, 256)
    x = (i + 16).to(y.dtype.element_ty) / 16
    n = i % 7
    tl.store(y + i, tl.extra.libdevice.{call})"
        );
        let mut case = python_case(&kernel, json!(["y"]));
        case.tolerance = Tolerance::Rounding;
        let want = case.interpret().unwrap();
        for (device, got) in runs(&case) {
            assert_eq!(
                got.and_then(|got| case.compare(&got, &want)),
                Ok(()),
                "{call} in {dtype} on {device}"
            );
        }
    }
}
