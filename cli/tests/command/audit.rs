use crate::{Folder, SCALE};

/// A build folder with the assembly of a clean kernel and of its promoted twin, among other files.
fn folder() -> Folder {
    let promoted = SCALE.replace(
        "%scaled = arith.mulf %values, %factor : tensor<128xf32>",
        "%wide = arith.extf %values : tensor<128xf32> to tensor<128xf64>
        %tenth = arith.constant dense<0.1> : tensor<128xf64>
        %product = arith.mulf %wide, %tenth : tensor<128xf64>
        %scaled = arith.truncf %product : tensor<128xf64> to tensor<128xf32>",
    );
    let folder = Folder::new().with("promoted.ttir", promoted);
    let [clean, promoted] = ["scale", "promoted"].map(|name| folder.run(&format!("compile {name}.ttir")).stdout);
    let folder = folder
        .with("build/good/k.ptx", clean)
        .with("build/deep/er/k.ptx", promoted);
    folder
        .with("build/good/k.cubin", b"\x7fELF\0\0")
        .with("build/notes.txt", b"caf\xe9")
}

#[test]
fn a_folder_fails_on_its_promoted_kernel_alone() {
    let folder = folder();
    let report = folder.run("audit build").exits(1).stdout;
    let lines: Vec<_> = report.lines().collect();
    assert!(
        lines[0].starts_with("build/deep/er/k.ptx:") && lines[0].contains("FP64 instructions"),
        "{report}"
    );
    assert_eq!(lines[1..], ["kernels audited: 2; with accidental FP64: 1"]);
    let clean = folder.run("audit build/good --json").exits(0).json();
    assert!(
        clean["kernels"][0]["verdict"] == "clean" && clean["kernels"][0]["path"] == "build/good/k.ptx",
        "{clean}"
    );
}

#[test]
fn a_path_with_nothing_to_audit_is_not_clean() {
    let folder = folder();
    folder.run("audit build/good/k.cubin").exits(1).says("cuobjdump -sass");
    folder
        .run("audit build/good absent")
        .exits(1)
        .says("absent: No such file");
}
