//! Each fix is written in Python, and makes its diagnostic go away.

use super::*;
use crate::{Change, compile};

/// Applies the first fix of `code` to the kernel, and gives the line that it was on, as the fix leaves it.
fn fixed(parameters: &str, body: &str, code: &str) -> String {
    let mut source = kernel(body).replace("p_ptr, n", parameters);
    let mut options = options();
    let found = compile(&source, &options).diagnostics;
    for sentence in found
        .iter()
        .flat_map(|found| found.notes.iter().chain([&found.message]))
    {
        assert!(
            ["tt.", "arith.", "divsi"].iter().all(|ir| !sentence.contains(ir)),
            "{sentence}"
        );
    }
    let fix = found
        .iter()
        .find(|found| found.code == code)
        .and_then(|found| found.fixes.first());
    let mut last = 0;
    match fix
        .unwrap_or_else(|| panic!("no fix for {code} in {found:#?}"))
        .change
        .clone()
    {
        Change::Edits(mut edits) => {
            edits.sort_by_key(|edit| edit.span);
            for edit in edits.iter().rev() {
                last = edit.span.start as usize;
                source.replace_range(last..edit.span.end as usize, &edit.text);
            }
        }
        Change::DivisibleBy16(names) => options.python.specialization.divisible_by_16 = Some(names),
        other => panic!("{other:?}"),
    }
    let left = compile(&source, &options).diagnostics;
    assert!(
        left.iter()
            .all(|found| found.code != code && found.severity != Severity::Error),
        "{source}{left:#?}"
    );
    source
        .lines()
        .nth(source[..last].matches('\n').count())
        .unwrap()
        .trim()
        .to_owned()
}

fn fixed_dot(element: &str, dot: &str, code: &str) -> String {
    let body = format!(
        "at = p + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)\nx = tl.load(at)\ny = {dot}\ntl.store(at, y)"
    );
    fixed(&format!("p: tl.pointer_type(tl.{element})"), &body, code)
}

#[test]
fn a_dots_precision_is_set_however_it_was_written() {
    for (dot, expected) in [
        ("tl.dot(x, x)", r#"tl.dot(x, x, input_precision="ieee")"#),
        ("tl.dot(x, (x + 1),)", r#"tl.dot(x, (x + 1), input_precision="ieee",)"#),
        (
            "tl.dot(x, x, allow_tf32=True)",
            r#"tl.dot(x, x, input_precision="ieee")"#,
        ),
        ("tl.dot(x, x, None, 'tf32')", r#"tl.dot(x, x, None, "ieee")"#),
    ] {
        assert_eq!(
            fixed_dot("float32", dot, "dot-tf32-precision"),
            format!("y = {expected}")
        );
    }
    let allowed = fixed_dot("float32", "tl.dot(x, x, input_precision='ieee')", "dot-fma-fallback");
    assert_eq!(allowed, r#"y = tl.dot(x, x, input_precision="tf32")"#);
}

#[test]
fn an_accumulator_is_converted_on_the_way_in_and_out() {
    let line = fixed_dot("bfloat16", "tl.dot(x, x, x + 1)", "dot-accumulator-type");
    assert_eq!(line, "y = tl.dot(x, x, (x + 1).to(tl.float32)).to(tl.bfloat16)");
    let line = fixed_dot("float16", "tl.dot(x, x, out_dtype=tl.bfloat16)", "dot-accumulator-type");
    assert_eq!(line, "y = tl.dot(x, x, out_dtype=tl.float32).to(tl.bfloat16)");
}

#[test]
fn divisibility_is_promised_in_the_specialisation() {
    let body = "at = tl.arange(0, 1024)\nfor i in range(n):\n    tl.store(p + at, tl.load(p + at) + 1, at < n)";
    fixed("p, n: tl.int32", body, "narrow-access");
}

#[test]
fn a_promise_names_only_parameters_of_the_python_kernel() {
    let promises = |parameter: &str, ty: &str, size: &str| {
        let body = format!("at = tl.arange(0, 1024)\ntl.store(p + at, tl.load(p + at, at < {size}) + 1)");
        let source = kernel(&body).replace("p_ptr, n", &format!("p, {parameter}"));
        let mut options = options();
        options
            .python
            .specialization
            .signature
            .insert(parameter.into(), ty.into());
        let found = compile(&source, &options).diagnostics;
        let narrow = found
            .iter()
            .find(|found| found.code == "narrow-access")
            .expect("the size may be odd");
        narrow.fixes.iter().map(|fix| fix.change.clone()).collect::<Vec<_>>()
    };
    assert_eq!(
        promises("sizes", "(i32, i32)", "sizes[1]"),
        [Change::DivisibleBy16(vec!["p".into(), "sizes".into()])]
    );
    assert_eq!(promises("desc", "tensordesc<fp16[64, 64]>", "desc.shape[0]"), []);
}

#[test]
fn an_integer_is_added_after_the_conversion() {
    let body = "x = tl.load(p + tl.arange(0, 64))\ny = n + x * 2\ntl.store(p + tl.arange(0, 64), y.to(tl.int32))";
    let expected = "tl.store(p + tl.arange(0, 64), (n + (x * 2).to(tl.int32)))";
    assert_eq!(fixed("p, n", body, "int-precision-loss"), expected);
    assert_eq!(
        fixed(
            "p, n",
            &body.replace("n + x", "n.to(tl.float32) + x"),
            "int-precision-loss"
        ),
        expected
    );
    // With `x` changed on the way, the same words would mean something else.
    let found = compile(
        &kernel(&body.replace("y =", "x =").replace("y.", "x.")).replace("p_ptr", "p"),
        &options(),
    );
    assert!(
        found
            .diagnostics
            .iter()
            .any(|found| found.code == "int-precision-loss" && found.fixes.is_empty())
    );
}

#[test]
fn arithmetic_is_rewritten_in_place() {
    let line = fixed(
        "p",
        "x = (tl.arange(0, 64) - 7) // 4\ntl.store(p + tl.arange(0, 64), x)",
        "negative-division",
    );
    assert_eq!(
        line,
        "x = ((tl.arange(0, 64) - 7) - ((tl.arange(0, 64) - 7) % 4 + 4) % 4) // 4"
    );
    let line = fixed("p", "tl.store(p, libdevice.pow(tl.load(p), 0.5))", "pow-as-sqrt");
    assert_eq!(line, "tl.store(p, tl.sqrt_rn(tl.load(p)))");
    let body = "rows = tl.program_id(0) * 64 + tl.arange(0, 64)\ntl.store(p + rows * n, 0)";
    assert_eq!(
        fixed("p, n", body, "offset-overflow"),
        "tl.store(p + rows * tl.cast(n, tl.int64), 0)"
    );
    let line = fixed("p, by: 'fp64' = 2.0", "tl.store(p, tl.load(p) * by)", "fp64-promotion");
    assert_eq!(line, "def k(p, by: tl.float32 = 2.0):");
}
