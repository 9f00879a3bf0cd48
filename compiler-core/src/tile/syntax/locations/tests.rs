use super::located_files;
use crate::{Options, compile};

/// The location of the remark on a load that is annotated so, and then those of its callers.
fn located(annotation: &str, function: &str, aliases: &str) -> Vec<String> {
    let source = format!(
        "tt.func public @k(%p: !tt.ptr<f32>) {{
           %x = tt.load %p : !tt.ptr<f32> {annotation}
           tt.store %p, %x : !tt.ptr<f32>
           tt.return
         }} {function}
         {aliases}"
    );
    let compilation = compile(&source, &Options::default());
    assert!(!compilation.has_errors(), "{:?}", compilation.diagnostics);
    let mut remarks = compilation.diagnostics.iter();
    let load = remarks.find(|remark| remark.message.contains("load")).unwrap();
    assert!(source[load.span.start as usize..].starts_with("%x = tt.load"));
    assert_eq!(remarks.next().unwrap().location, None, "the store has none");
    let frames = std::iter::successors(load.location.as_ref(), |location| location.caller.as_deref());
    frames.map(ToString::to_string).collect()
}

#[test]
fn every_form_of_location_is_read() {
    let aliases = r#"#a = loc("k.py":3:4)
        #named = loc("x"(#a))
        #sum = loc("/env/triton/language/standard.py":290:36)
        #cycle = loc(callsite(#cycle at #cycle))"#;
    let cases: [(&str, &[&str]); 15] = [
        (r#"loc("k.py":3:4)"#, &["k.py:3:4"]),
        (r#"loc("k.py":3)"#, &["k.py:3:1"]),
        (r#"loc("k.py":3:4 to 5:6)"#, &["k.py:3:4"]),
        (r#"loc("k.py":3:4 to :9)"#, &["k.py:3:4"]),
        (r#"loc("C:\\k\C3\A9.py":3:4)"#, &["C:\\ké.py:3:4"]),
        ("loc(#named)", &["k.py:3:4"]),
        (r#"loc(callsite("h.py":1:2 at #named))"#, &["h.py:1:2", "k.py:3:4"]),
        ("loc(callsite(#sum at callsite(#sum at #a)))", &["k.py:3:4"]),
        ("loc(callsite(unknown at #a))", &["k.py:3:4"]),
        (r#"loc(fused<"cse">[unknown, "x", #a, #sum])"#, &["k.py:3:4"]),
        ("loc(unknown)", &[]),
        ("loc(#undefined)", &[]),
        ("loc(#cycle)", &[]),
        (r#"loc("k.py":x)"#, &[]),
        (r#"loc("k.py":0:0)"#, &[]),
    ];
    for (annotation, expected) in cases {
        assert_eq!(located(annotation, "", aliases), expected, "{annotation}");
    }
}

#[test]
fn columns_count_from_one_whichever_triton_wrote_them() {
    let load = r#"loc("k.py":3:4)"#;
    assert_eq!(located(load, r#"loc("k.py":2:0)"#, ""), ["k.py:3:5"]);
    assert_eq!(located(load, r#"loc("k.py":2:1)"#, ""), ["k.py:3:4"]);
}

#[test]
fn aliases_that_double_each_other_are_given_up_on() {
    let doubling = (1..60).map(|at| format!("#l{at} = loc(fused[#l{0}, #l{0}])\n", at - 1));
    assert_eq!(located("loc(#l59)", "", &doubling.collect::<String>()), [""; 0]);
}

#[test]
fn a_file_whose_lines_have_moved_no_longer_agrees() {
    let ir = r#"tt.func public @k(%p: !tt.ptr<f32> loc("p"(#def))) {
      %x = tt.load %p : !tt.ptr<f32> loc("x"("k.py":5:9))
      %y = arith.negf %x : f32 loc("y"("k.py":7:9))
      tt.return
    } loc(#def)
    #def = loc("k.py":2:1)"#;
    let python = "@triton.jit\ndef k(\n      p):\n    x = tl.load(\n        p\n    )\n    y = -x\n";
    let [file] = &located_files(ir)[..] else { panic!() };
    assert_eq!((file.path.as_str(), file.has_kernel), ("k.py", true));
    assert!(file.agrees_with(python) && file.agrees_with(&python.replace('\n', "  # (\r\n")));
    for changed in [
        format!("import triton\n{python}"),
        python.replace("    y =", "    x += 1\n    y ="),
        python.replace("    y = -x\n", ""),
        String::new(),
    ] {
        assert!(!file.agrees_with(&changed), "{changed}");
    }
}
