//! The limits on what is compiled.

use tilescope_protocol::link::{Language, Link, LinkError, MAX_BYTES};

use super::{ir, lines, python};
use crate::{Folder, Ran};

fn check(source: &str) -> Ran {
    let name = if source.starts_with("import") { "k.py" } else { "k.ttir" };
    Folder::new().with(name, source).run(&format!("check {name}"))
}

#[track_caller]
fn refused(source: &str, reason: &str) -> Ran {
    let ran = check(source).exits(1).says(reason);
    assert_eq!(ran.stderr.matches("error[").count(), 1, "{}", ran.stderr);
    ran
}

/// `source(most)` compiles. One more is refused, and so is far more.
#[track_caller]
fn ends_at(most: usize, reason: &str, source: impl Fn(usize) -> String) {
    check(&source(most)).exits(0);
    refused(&source(most + 1), reason);
    refused(&source(most * 30), "error[limit-exceeded]");
}

#[test]
fn source_size() {
    cap!(source_size);
    for (kernel, comment) in [(ir(""), "//"), (python("pass"), "#")] {
        let full = format!(
            "{kernel}{comment}{}",
            "x".repeat((8 << 20) - kernel.len() - comment.len())
        );
        check(&full).exits(0);
        refused(&(full + "x"), "the limit is 8388608");
    }
    Folder::new()
        .run("check /dev/zero")
        .exits(1)
        .says("larger than 256 MiB");
}

#[test]
fn link_size() {
    cap!(link_size);
    let reopened = |bytes| Link::from_fragment(&Link::new(Language::Ir, "x".repeat(bytes)).to_fragment()).map(drop);
    assert_eq!(
        [reopened(MAX_BYTES - 1000), reopened(MAX_BYTES)],
        [Ok(()), Err(LinkError::TooLarge)]
    );
}

#[test]
fn nesting_in_ir() {
    cap!(nesting_in_ir);
    let store = "tt.store %p, %v0 : !tt.ptr<i32>";
    ends_at(63, "more than 64 levels", |depth| {
        ir(&format!(
            "{}{store}{}",
            "scf.if %c {\n".repeat(depth),
            "\n}".repeat(depth)
        ))
    });
    ends_at(64, "more than 64 levels", |depth| {
        "module {\n".repeat(depth) + &ir("") + &"}\n".repeat(depth)
    });
    ends_at(64, "more than 64 levels", |depth| {
        format!("#a = {}{}\n{}", "[".repeat(depth), "]".repeat(depth), ir(""))
    });
    ends_at(63, "more than 64 levels", |depth| {
        format!(
            "#a0 = []\n{}{}",
            lines(depth, |n| format!("#a{} = [#a{n}]", n + 1)),
            ir("")
        )
    });
    refused(&format!("!t = {}", "!tt.ptr<".repeat(100_000)), "more than 64 levels");
    ends_at(63, "more than 64 deep", |depth| {
        let call = |n| {
            if n < depth {
                format!("tt.call @f{n}() : () -> ()")
            } else {
                String::new()
            }
        };
        ir(&call(0))
            + &lines(depth, |n| {
                format!("tt.func private @f{n}() {{\n{}\ntt.return\n}}", call(n + 1))
            })
    });
}

#[test]
fn nesting_in_python() {
    cap!(nesting_in_python);
    let blocks =
        |depth| python(&(lines(depth, |n| format!("{}if n > {n}:", " ".repeat(n))) + &" ".repeat(depth) + "x += 1"));
    ends_at(63, "more than 64 levels", blocks);
    ends_at(63, "more than 64 levels", |depth| {
        python(&format!("x = {}x{}", "(".repeat(depth), ")".repeat(depth)))
    });
    ends_at(63, "more than 64", |arms| {
        python(&format!(
            "if n == 0: x = x\n{}",
            lines(arms - 1, |n| format!("elif n > {n}: x += 1"))
        ))
    });
    ends_at(200, "more than 200 deep", |terms| {
        python(&format!("x = x{}", " + x".repeat(terms - 1)))
    });
    for link in [" + x", " and x", ".T", "()", "[0]", ".f(1, 2)"] {
        refused(
            &python(&format!("x = x{}", link.repeat(100_000))),
            "more than 500 operators",
        )
        .says("k.py:6:");
    }
    for prefix in ["lambda: ", "x if n else "] {
        refused(
            &python(&format!("x = {}x", prefix.repeat(100_000))),
            "more than 64 levels",
        );
    }
    refused(
        &(python("x = f(x)") + "@triton.jit\ndef f(x):\n return f(x)\n"),
        "is a function calling itself?",
    );
}

#[test]
fn tensor_size() {
    cap!(tensor_size);
    let splat = |shape: &str| ir(&format!("%t = tt.splat %v0 : i32 -> tensor<{shape}i32>"));
    check(&splat("1024x1024x")).exits(0);
    refused(&splat("2048x1024x"), "at most 1048576 elements");
    refused(&splat("65536x65536x65536x"), "at most 1048576 elements");
    refused(&python("tl.arange(0, 1 << 21)"), "at most 1048576 elements");
    check(&splat(&"1x".repeat(24))).exits(0);
    refused(&splat(&"1x".repeat(25)), "at most 24 dimensions");
}

#[test]
fn code_size() {
    cap!(code_size);
    refused(&ir(&"gpu.barrier\n".repeat(200_000)), "at most 200000 ops");
    let twice = |n| format!("tt.call @f{n}() : () -> ()\n").repeat(if n < 40 { 2 } else { 0 });
    let tree = lines(40, |n| {
        format!("tt.func private @f{n}() {{\n{}tt.return\n}}", twice(n + 1))
    });
    refused(&(ir(&twice(0)) + &tree), "more than 200000 ops");
    refused(
        &python("for i in tl.static_range(10**9): x += i"),
        "more than 200000 ops",
    );
    let dot =
        "r = tl.arange(0, 1024)\na = r[:, None] * x + r[None, :]\nx = tl.sum(tl.dot(a, a, input_precision='ieee'))";
    refused(&python(dot), "more than 1048576 instructions");
    let doubling = lines(40, |n| format!("#a{} = [#a{n}, #a{n}]", n + 1));
    refused(
        &format!("#a0 = [1, 2]\n{doubling}{}", ir("")),
        "more than 67108864 bytes",
    );
}

#[test]
fn constants_in_python() {
    cap!(constants_in_python);
    refused(
        &python("for i in tl.static_range(10**15): pass"),
        "more than 5000000 steps",
    );
    refused(&python("x = 2**2**99"), "at most 128 bits");
    refused(&python("x = 1 << 10**12"), "at most 128 bits");
    refused(&python("s = (1,) * 10**10"), "at most 16384 items");
    refused(
        &python(&format!("t = {}1{}", "(".repeat(40), ",)".repeat(40))),
        "at most 32 deep",
    );
    for doubled in ["S# + S#", "(S#, S#)", "f'{S#}{S#}'"] {
        let globals = lines(30, |n| format!("S{} = {}", n + 1, doubled.replace('#', &n.to_string())));
        refused(
            &format!("{}S0 = 'ab'\n{globals}", python("tl.static_print(S30)")),
            "at most 16384 items",
        );
    }
    let signature = format!(
        r#"{{"signature": {{"n": "{}i32{}"}}}}"#,
        "(".repeat(3000),
        ",)".repeat(3000)
    );
    let folder = Folder::new()
        .with("k.py", python("pass"))
        .with("source.json", signature);
    folder
        .run("check k.py --source source.json")
        .exits(1)
        .says("is not a type for `n`");
    check(&python("s: tl.constexpr = 'a' * 10**10")).exits(1);
}

#[test]
fn diagnostics() {
    cap!(diagnostics);
    let errors = check(&ir(&lines(5000, |n| format!("%x{n} = arith.addi %no, %v0 : i32")))).exits(1);
    assert_eq!(errors.stderr.matches("error[").count(), 100);
    let errors = check(&python(&"x = no\n".repeat(5000))).exits(1);
    assert!((100..=101).contains(&errors.stderr.matches("error[").count()));
    let remarks = check(&python(&"tl.store(p + tl.arange(0, 512), x)\n".repeat(1000))).exits(0);
    assert_eq!(
        remarks
            .says("only the first 250")
            .stderr
            .matches("[vector-access]")
            .count(),
        250
    );
}

#[test]
fn long_generated_kernels_compile() {
    cap!(long_generated_kernels_compile);
    let chain = lines(20_000, |n| format!("%v{} = arith.muli %v{n}, %v{n} : i32", n + 1));
    let store = "tt.store %p, %v0 : !tt.ptr<i32>\n";
    for body in [
        chain + &store.replace("%v0", "%v20000"),
        lines(20_000, |n| format!("cf.br ^b{n}\n^b{n}:")),
        format!("scf.if %c {{\n{store}}}\n").repeat(3000),
        format!("scf.for %i = %v0 to %v0 step %v0 : i32 {{\n{store}}}\n").repeat(1000),
    ] {
        let folder = Folder::new().with("k.ttir", ir(&body));
        for target in ["sm_90", "gfx942"] {
            folder.run(&format!("check k.ttir --target {target}")).exits(0);
        }
    }
}

#[test]
fn demangled_names() {
    cap!(demangled_names);
    // Each parameter is a template of the one before it, twice.
    let doubling: String = ('0'..='9')
        .chain('A'..='Z')
        .map(|last| format!("S_IS{last}_S{last}_E"))
        .collect();
    let ptx = format!(".target sm_80\n.entry _Z1k1AIiiE{doubling}() {{\nadd.f64 %a, %b, %c;\n}}\n");
    let findings = tilescope_core::audit::audit(&ptx);
    assert_eq!(findings[0].name, findings[0].symbol);
}

#[test]
fn registers_live_across_branches() {
    cap!(registers_live_across_branches);
    // This GPU adds to an f16 in a loop, one for each of a thread's elements.
    let adds = "at = tl.arange(0, 1 << 19)\nhalves = p.to(tl.pointer_type(tl.float16)) + at\n\
                tl.store(halves, tl.atomic_add(halves, tl.load(halves)))";
    let ran = Folder::new()
        .with("k.py", python(adds))
        .run("check k.py --target gfx1100");
    ran.exits(1).says("more than 8388608 live registers");
}
