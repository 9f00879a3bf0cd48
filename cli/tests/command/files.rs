//! Files as people have them.

use crate::{Folder, SCALE, SCALE_LAUNCH, broken};

/// The same text as various editors and shells save it.
fn savings(text: &str) -> [Vec<u8>; 5] {
    [
        text.replace('\n', "\r\n").into(),
        format!("\u{feff}{text}").into(),
        text.replace("  ", "\t").into(),
        text.trim_end().into(),
        // What PowerShell's `>` writes.
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ]
}

#[test]
fn a_kernel_and_its_launch_read_the_same_however_they_were_saved() {
    let line = "run ядро/é.ttir --launch ядро/é.launch --device emulator --json";
    let clean = Folder::new().with("ядро/é.ttir", SCALE).with("ядро/é.launch", SCALE_LAUNCH).run(line).exits(0).json();
    for (kernel, launch) in savings(&format!("{SCALE}// größer ≥ 😀\n")).into_iter().zip(savings(SCALE_LAUNCH)) {
        assert_eq!(
            Folder::new().with("ядро/é.ttir", kernel).with("ядро/é.launch", launch).run(line).exits(0).json(),
            clean
        );
    }
}

#[test]
fn positions_stay_right() {
    for saved in savings(&broken().replace("    %scaled", " %scaled")) {
        Folder::new().with("k.ttir", saved).run("check k.ttir").exits(1).says("k.ttir:13:32");
    }
}

#[test]
fn what_is_not_a_kernel_is_named() {
    let ptx = Folder::new().run("compile scale.ttir").stdout;
    let cases: [(&[u8], _); 4] = [
        (b"\x7fELF\x02\x01\x01\0\0", "an ELF binary"),
        (b"module {\n// caf\xe9\n}", "line 2 is not UTF-8"),
        (ptx.as_bytes(), "PTX"),
        (b"; ModuleID = 'LLVMDialectModule'\nsource_filename = \"k\"\ndefine void @k() {\n  ret void\n}\n", "LLVM IR"),
    ];
    for (contents, expected) in cases {
        Folder::new().with("k", contents).run("compile k").exits(1).says(expected);
    }
}

#[test]
fn tritons_cache_gives_the_options_that_no_flag_does() {
    let metadata = r#"{"hash": "ab", "target": {"backend": "cuda", "arch": 80, "warp_size": 32}, "num_warps": 2, "num_stages": 1}"#;
    let folder =
        Folder::new().with("AB/scale.ttir", SCALE).with("AB/scale.json", metadata).with("AB/__grp__scale.json", "{}");
    let compiled = |line| {
        let json = folder.run(&format!("compile --emit json {line}")).exits(0).json();
        format!("{} {}", json["target"].as_str().unwrap(), json["threads"])
    };
    assert_eq!(["AB", "AB/scale.ttir", "AB --target gfx942"].map(compiled), ["sm_80 64", "sm_80 64", "gfx942 128"]);

    let folder = folder.with("AB/scale.json", metadata.replace("80", "70")).with("empty/other.txt", "");
    folder.run("compile AB").exits(1).says("unknown target `sm_70`");
    folder.run("compile empty").exits(1).says("no .ttir file");
}
