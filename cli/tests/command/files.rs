//! Files as people have them.

use crate::python::{HELPER, KERNEL, SOURCE};
use crate::{Folder, SCALE, SCALE_LAUNCH, broken};

/// The same text as various editors and shells save it.
fn savings(text: &str) -> [Vec<u8>; 5] {
    [
        text.replace('\n', "\r\n").into(),
        format!("\u{feff}{text}").into(),
        text.replace("  ", "\t").into(),
        text.trim_end().into(),
        // What PowerShell's `>` writes.
        format!("\u{feff}{text}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
    ]
}

#[test]
fn a_kernel_and_its_launch_read_the_same_however_they_were_saved() {
    let line = "run ядро/é.ttir --launch ядро/é.launch --device emulator --json";
    let clean = Folder::new()
        .with("ядро/é.ttir", SCALE)
        .with("ядро/é.launch", SCALE_LAUNCH)
        .run(line)
        .exits(0)
        .json();
    for (kernel, launch) in savings(&format!("{SCALE}// größer ≥ 😀\n"))
        .into_iter()
        .zip(savings(SCALE_LAUNCH))
    {
        assert_eq!(
            Folder::new()
                .with("ядро/é.ttir", kernel)
                .with("ядро/é.launch", launch)
                .run(line)
                .exits(0)
                .json(),
            clean
        );
    }
}

#[test]
fn python_and_its_companions_read_the_same_however_they_were_saved() {
    let compiled = |kernel: &[u8], helper: &[u8], source: &[u8]| {
        let folder = Folder::new()
            .with("核/é.py", kernel)
            .with("核/helpers/math.py", helper)
            .with("ü.json", source);
        folder.run("compile 核/é.py --source ü.json").exits(0).stdout
    };
    let clean = compiled(KERNEL.as_bytes(), HELPER.as_bytes(), SOURCE.as_bytes());
    let [kernels, helpers, sources] = [&format!("# größer ≥ 😀\n{KERNEL}"), HELPER, SOURCE].map(savings);
    for ((kernel, helper), source) in kernels.iter().zip(&helpers).zip(&sources) {
        assert_eq!(compiled(kernel, helper, source), clean);
    }
}

#[test]
fn ir_reads_the_same_without_its_module_and_inside_mlirs_dumps() {
    let banner = "// -----// IR Dump Before Inliner (inline) ('builtin.module' operation) //----- //\n";
    let footer = "{-#\n  external_resources: {\n    mlir_reproducer: { pipeline: \"any(cse)\" }\n  }\n#-}\n";
    let compile = |text: &str| Folder::new().with("k.mlir", text).run("compile k.mlir");
    let unwrapped = |text: &str| {
        text.trim_start_matches("module {")
            .trim_end()
            .trim_end_matches('}')
            .to_owned()
    };
    let forms = |text: &str| [unwrapped(text), format!("{banner}{text}"), format!("{text}{footer}")];
    for form in forms(SCALE) {
        assert_eq!(compile(&form).exits(0).stdout, compile(SCALE).stdout);
    }
    for (form, place) in forms(&broken())
        .iter()
        .zip(["k.mlir:13:35", "k.mlir:14:35", "k.mlir:13:35"])
    {
        compile(form).exits(1).says(place);
    }
    compile(&format!("{banner}{SCALE}").repeat(2))
        .exits(1)
        .says("keep one module");
}

#[test]
fn positions_stay_right() {
    for saved in savings(&broken().replace("    %scaled", " %scaled")) {
        Folder::new()
            .with("k.ttir", saved)
            .run("check k.ttir")
            .exits(1)
            .says("k.ttir:13:32");
    }
    // Columns count characters, and a byte-order mark is none.
    let cases = [
        ("check k", "k", "tt.func @\"é😀\"(%x: no) {\n  tt.return\n}\n", "k:1:19"),
        (
            "check k.py",
            "k.py",
            "import triton\n@triton.jit\ndef k():\n  # ≥\n  pass\n 'é😀'",
            "k.py:6:",
        ),
        (
            "check k.py",
            "k.py",
            "import triton\n# ≥\n@triton.jit\ndef k(): 'é😀'; no\n",
            "k.py:4:16",
        ),
        (
            "run scale.ttir --device emulator --launch l",
            "l",
            "{\"buffers\": {\"é😀\": ?\n  }}\n",
            "l:1:20",
        ),
        (
            "run scale.ttir --device emulator --launch l",
            "l",
            "{\n  \"grid\":\n [?]}\n",
            "l:3:3",
        ),
        ("check k.py --source s", "s", "{\"kernel\": \"é😀\", ?\n  }\n", "s:1:18"),
        ("check k.py --source s", "s", "{\n  \"kernel\":\n ?}\n", "s:3:2"),
    ];
    for (line, name, text, place) in cases {
        for saved in savings(text) {
            Folder::new()
                .with("k.py", KERNEL)
                .with(name, saved)
                .run(line)
                .exits(1)
                .says(place);
        }
    }
}

#[test]
fn what_is_not_a_kernel_is_named() {
    let ptx = Folder::new().run("compile scale.ttir").stdout;
    let cases: [(&[u8], _); 4] = [
        (b"\x7fELF\x02\x01\x01\0\0", "an ELF binary"),
        (b"module {\n// caf\xe9\n}", "line 2 is not UTF-8"),
        (ptx.as_bytes(), "PTX"),
        (
            b"; ModuleID = 'LLVMDialectModule'\nsource_filename = \"k\"\ndefine void @k() {\n  ret void\n}\n",
            "LLVM IR",
        ),
    ];
    for (contents, expected) in cases {
        for name in ["k", "k.py"] {
            Folder::new()
                .with(name, contents)
                .run(&format!("compile {name}"))
                .exits(1)
                .says(expected);
        }
    }
}

#[test]
fn tritons_cache_gives_the_options_that_no_flag_does() {
    let metadata = r#"{"hash": "ab", "target": {"backend": "cuda", "arch": 80, "warp_size": 32}, "num_warps": 2, "num_stages": 1}"#;
    let folder = Folder::new()
        .with("AB/scale.ttir", SCALE)
        .with("AB/scale.json", metadata)
        .with("AB/__grp__scale.json", "{}");
    let compiled = |line| {
        let json = folder.run(&format!("compile --emit json {line}")).exits(0).json();
        format!("{} {}", json["target"].as_str().unwrap(), json["threads"])
    };
    assert_eq!(
        ["AB", "AB/scale.ttir", "AB --target gfx942"].map(compiled),
        ["sm_80 64", "sm_80 64", "gfx942 128"]
    );

    for saved in savings(metadata) {
        let folder = Folder::new().with("scale.json", saved);
        assert_eq!(folder.run("compile scale.ttir --emit json").json()["target"], "sm_80");
    }
    let amd = r#"{"target": {"backend": "hip", "arch": "gfx950", "warp_size": 64}, "num_warps": 8, "num_stages": 4}"#;
    let json = Folder::new()
        .with("scale.json", amd)
        .run("compile . --emit json")
        .exits(0)
        .json();
    assert_eq!(
        format!("{} {} {}", json["target"], json["num_warps"], json["num_stages"]),
        r#""gfx950" 8 4"#
    );

    let folder = folder
        .with("AB/scale.json", metadata.replace("80", "70"))
        .with("empty/other.txt", "");
    folder.run("compile AB").exits(1).says("unknown target `sm_70`");
    folder.run("compile empty").exits(1).says("no .ttir file");
}

#[test]
fn the_usual_slips_in_json_are_named() {
    for (launch, cause) in [
        (format!("// by hand\n{SCALE_LAUNCH}"), "1:1: JSON has no comments"),
        (format!("```json\n{SCALE_LAUNCH}```"), "1:1: this is a Markdown fence"),
        (SCALE_LAUNCH.replace('"', "'"), "2:3: JSON has plain \"double quotes\""),
        (SCALE_LAUNCH.replace("[2,", "[2.0,"), "`2.0`, expected a count"),
    ] {
        Folder::new()
            .with("l", launch)
            .run("run scale.ttir --device emulator --launch l")
            .exits(1)
            .says(cause);
    }
    let folder = Folder::new().with("K.PY", KERNEL).with("helpers/math.py", HELPER);
    let folder = folder
        .with("s", SOURCE.replace("constants", "constexprs"))
        .with("right", SOURCE);
    folder.run("check K.PY --source s").says("s: `constexprs` is ignored");
    assert!(
        !folder
            .run("check K.PY --source right")
            .exits(0)
            .stderr
            .contains("ignored")
    );
}
