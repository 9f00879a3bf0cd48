//! Launch files, as people write them.

use tilescope_protocol::{Arg, DType, Init, Launch, Number};

const LAUNCH: &str = r#"{
  "grid": [32, 1, 1], "num_warps": 4, "num_stages": 3,
  "args": [{"buffer": "x"}, {"buffer": "out", "offset": 128}, 4096, 0.5, "-inf", true, 18446744073709551615],
  "buffers": {
    "x":   {"dtype": "f16", "len": 4096, "init": "normal"},
    "k":   {"dtype": "i32", "len": 8, "init": {"range": [-8, 8]}},
    "at":  {"dtype": "u8", "len": 8, "init": {"ramp": [0, 16]}},
    "one": {"dtype": "f8E4M3FN", "len": 8, "init": {"fill": 1.5}},
    "w":   {"dtype": "bf16", "len": 8, "init": {"file": "data.safetensors"}},
    "out": {"dtype": "f32", "len": 4224, "init": "zeros"}
  }
}"#;

#[test]
fn reads_every_form() {
    let launch = Launch::parse(LAUNCH).unwrap();
    assert_eq!(
        (launch.grid, launch.num_warps, launch.num_stages),
        ([32, 1, 1], Some(4), Some(3))
    );
    assert_eq!(
        launch.args[1],
        Arg::Buffer {
            buffer: "out".into(),
            offset: 128
        }
    );
    let numbers = [
        Number::Int(4096),
        Number::Float(0.5),
        Number::Float(f64::NEG_INFINITY),
        Number::Int(1),
        Number::Int(u64::MAX.into()),
    ];
    assert_eq!(launch.args[2..], numbers.map(Arg::Number));
    assert_eq!(launch.buffers["k"].init, Init::Range([Number::Int(-8), Number::Int(8)]));
    assert_eq!(launch.buffers["one"].dtype, DType::F8E4M3Fn);
    assert_eq!(launch.bytes(), 8192 + 32 + 8 + 8 + 16 + 16896);
}

#[test]
fn what_is_written_reads_back() {
    let launch = Launch::parse(LAUNCH).unwrap();
    assert_eq!(Launch::parse(&launch.to_json()).unwrap(), launch);
    assert_eq!(Launch::parse(&serde_json::to_string(&launch).unwrap()).unwrap(), launch);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let saved = format!("\u{feff}{}", LAUNCH.replace('\n', "\r\n").replace("  ", "\t"));
    assert_eq!(Launch::parse(&saved), Launch::parse(LAUNCH));
}

#[test]
fn dtypes_have_one_spelling() {
    for dtype in DType::ALL {
        assert_eq!(serde_json::to_value(dtype).unwrap(), dtype.name());
    }
}

#[test]
fn mistakes_are_named_at_their_place() {
    let cases = [
        (
            r#"{"grid": [1], "num_warp": 4}"#,
            "line 1, column 24: unknown field `num_warp`",
        ),
        (r#"{"grid": [1, 2, 3, 4]}"#, "expected a grid of one to three sizes"),
        (r#"{"args": []}"#, "missing field `grid`"),
        (
            "{\"grid\": [1],\n \"args\": [\"é\"]}",
            r#"line 2, column 13: found "é", expected an argument"#,
        ),
        (
            r#"{"grid": [1], "args": [{"buffer": "x", "ofset": 1}]}"#,
            "unknown field `ofset`",
        ),
        (
            r#"{"grid": [1], "args": [-Infinity]}"#,
            r#"write "inf", "-inf" or "nan""#,
        ),
        (
            r#"{"grid": [1], "buffers": {"x": {"dtype": "fp16", "len": 1}}}"#,
            "found `fp16`, expected one of",
        ),
        (
            r#"{"grid": [1], "buffers": {"x": {"dtype": "i8", "len": 1}, "x": {}}}"#,
            "two buffers are named `x`",
        ),
        (r#"{"version": 2, "shape": {}}"#, "this launch is of version 2"),
        ("", "line 1, column 1: the text ends before"),
    ];
    for (text, expected) in cases {
        let message = Launch::parse(text).unwrap_err().to_string();
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn a_mistaken_init_is_answered_with_the_forms_that_there_are() {
    let forms = r#"expected "zeros", "normal", {"fill": VALUE}, {"range": [LOW, HIGH]}"#;
    let cases = [
        (r#""fill""#, format!(r#"found "fill", {forms}"#)),
        ("1", format!("found `1`, {forms}")),
        ("[0, 1]", format!("found a list, {forms}")),
        (r#"{"ones": 1}"#, format!(r#"found the key "ones", {forms}"#)),
        (
            r#"{"fill": 1, "range": [0, 1]}"#,
            format!("found two of them at once, {forms}"),
        ),
        (r#"{"range": 4}"#, "found `4`, expected a list".to_owned()),
        (r#"{"range": [4]}"#, r#""range" takes a list of two numbers"#.to_owned()),
    ];
    for (init, expected) in cases {
        let text = format!(r#"{{"grid": [1], "buffers": {{"x": {{"dtype": "f32", "len": 1, "init": {init}}}}}}}"#);
        let message = Launch::parse(&text).unwrap_err().message;
        assert!(message.starts_with(&expected), "{init}: {message}");
    }
}

#[test]
fn a_descriptor_is_written_back_whole() {
    let descriptor = r#"{"descriptor":{"buffer":"x","offset":8,"shape":[3,8],"strides":[16,1],"padding":"nan"}}"#;
    let with = |arg: &str| Launch::parse(&format!(r#"{{"grid": [1], "args": [{arg}]}}"#));
    let launch = with(descriptor).unwrap();
    assert!(launch.to_json().contains(descriptor));
    assert_eq!(Launch::parse(&launch.to_json()).unwrap(), launch);

    let misplaced = descriptor.replacen('{', r#"{"offset": 8, "#, 1);
    assert!(with(&misplaced).unwrap_err().message.contains("go inside it"));
    assert!(
        with(r#"{"offset": 8}"#)
            .unwrap_err()
            .message
            .contains("missing field `buffer`")
    );
}
