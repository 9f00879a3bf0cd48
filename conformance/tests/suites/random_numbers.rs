//! Math on `tl.rand`'s numbers, whose bounds spare it the tests for unusual arguments.

use serde_json::json;
use tilescope_conformance::{Assemblers, Case, Check, Tolerance};
use tilescope_core::Target;
use tilescope_protocol::{Bytes, Launch};

use crate::run;

/// Stores `function(offset + factor * u)`, where `u` is made from an integer as `tl.rand` makes it.
fn case_of(function: &str, offset: f32, factor: f32) -> Case {
    let [offset, factor] = [offset, factor].map(f32::to_bits);
    let source = format!(
        "tt.func public @k(%in: !tt.ptr<i32>, %out: !tt.ptr<f32>) {{
           %index = tt.make_range {{start = 0 : i32, end = 256 : i32}} : tensor<256xi32>
           %ins = tt.splat %in : !tt.ptr<i32> -> tensor<256x!tt.ptr<i32>>
           %from = tt.addptr %ins, %index : tensor<256x!tt.ptr<i32>>, tensor<256xi32>
           %x = tt.load %from : tensor<256x!tt.ptr<i32>>
           %zero = arith.constant dense<0> : tensor<256xi32>
           %one = arith.constant dense<1> : tensor<256xi32>
           %is_negative = arith.cmpi slt, %x, %zero : tensor<256xi32>
           %negated = arith.subi %zero, %x : tensor<256xi32>
           %flipped = arith.subi %negated, %one : tensor<256xi32>
           %folded = arith.select %is_negative, %flipped, %x : tensor<256xi1>, tensor<256xi32>
           %real = arith.sitofp %folded : tensor<256xi32> to tensor<256xf32>
           %unit = arith.constant dense<4.6566127342e-10> : tensor<256xf32>
           %u = arith.mulf %real, %unit : tensor<256xf32>
           %factor = arith.constant dense<{factor:#010x}> : tensor<256xf32>
           %offset = arith.constant dense<{offset:#010x}> : tensor<256xf32>
           %argument = math.fma %u, %factor, %offset : tensor<256xf32>
           %result = math.{function} %argument : tensor<256xf32>
           %outs = tt.splat %out : !tt.ptr<f32> -> tensor<256x!tt.ptr<f32>>
           %to = tt.addptr %outs, %index : tensor<256x!tt.ptr<f32>>, tensor<256xi32>
           tt.store %to, %result : tensor<256x!tt.ptr<f32>>
           tt.return
         }}"
    );
    let launch = json!({
        "grid": [1],
        "num_warps": 1,
        "args": [{"buffer": "in"}, {"buffer": "out"}],
        "buffers": {"in": {"dtype": "i32", "len": 256}, "out": {"dtype": "f32", "len": 256}},
    });
    let launch = Launch::parse(&launch.to_string()).unwrap();
    let mut case = Case::new(
        format!("{function}-{offset:x}-{factor:x}"),
        source,
        launch,
        Tolerance::Rounding,
    );
    let integers = [0, -1, 1, i32::MAX, i32::MIN, 1 << 30, -12_345, 987_654_321];
    let bytes = integers.into_iter().cycle().take(256).flat_map(i32::to_le_bytes);
    case.data.insert("in".into(), Bytes(bytes.collect()));
    case
}

#[test]
fn an_argument_is_tested_only_if_it_may_be_unusual() {
    let none = Assemblers::default();
    let checks = [Target::Sm90, Target::Gfx942].map(|target| Check::Compiler(target, &none));
    let cases = [
        (case_of("log", 1.0, -1.0), false),
        (case_of("log", 0.0, 1.0), true),
        (case_of("log", 0.5, -1.0), true),
        (case_of("cos", 0.0, std::f32::consts::TAU), false),
        (case_of("cos", 0.0, -1e9), true),
    ];
    for (case, is_tested) in &cases {
        let asm = case.compile(Target::Sm90).unwrap().asm.text;
        assert_eq!(asm.contains("vote.sync"), *is_tested, "{}", case.name);
    }
    run(cases.into_iter().map(|(case, _)| (case, checks.to_vec()))).assert_clean();
}
