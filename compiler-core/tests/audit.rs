//! Audits what the vendors' own tools make of `data/audit.ll`.

mod tools;

use std::fs;

use tilescope_core::audit::{Format, Verdict, audit};
use tools::{run, scratch, variable};

const KERNELS: &str = include_str!("data/audit.ll");

/// `follows_calls` is false where the text does not show what a call reaches.
fn assert_verdicts(text: &str, format: Format, follows_calls: bool) {
    let findings = audit(text);
    let find = |name: &str| {
        findings
            .iter()
            .find(|found| found.name == name)
            .unwrap_or_else(|| panic!("no {name} in {findings:#?}"))
    };
    assert!(findings.iter().all(|found| found.format == format));
    let planted = find("planted(float*)");
    assert_eq!(
        (planted.verdict, planted.total(), planted.trig_slow_path),
        (Verdict::Promotion, 3, 0)
    );
    assert!(
        planted
            .counts
            .keys()
            .any(|mnemonic| text.lines().nth(planted.line - 1).unwrap().contains(mnemonic))
    );
    assert_eq!(find("twin(float*)").verdict, Verdict::Clean);
    assert_eq!(find("void scale<double>(double*)").verdict, Verdict::Deliberate);
    assert_eq!(find("unmangled_f64").verdict, Verdict::Undetermined);
    if follows_calls {
        assert_eq!(find("double_buffered(float*)").verdict, Verdict::Promotion);
        assert_eq!(find("unmangled_planted").verdict, Verdict::Promotion);
        assert_eq!(findings.len(), if format == Format::Amdgcn { 6 } else { 8 });
    } else {
        assert_eq!(find("helper(float)").verdict, Verdict::Promotion);
    }
    if format != Format::Amdgcn {
        let wave = find("wave(float*)");
        let planted = find("planted_wave(float*)");
        assert_eq!((wave.verdict, wave.trig_slow_path), (Verdict::TrigSlowPath, 6));
        assert_eq!(
            (planted.verdict, planted.total(), planted.trig_slow_path),
            (Verdict::Promotion, 3, 3)
        );
    }
}

#[test]
fn promotions_are_found_in_ptx_and_sass() {
    let (Some(llvm), Some(ptxas)) = (variable("TILESCOPE_LLVM_BIN"), variable("TILESCOPE_PTXAS")) else {
        return;
    };
    let folder = scratch("audit-nvidia");
    let libdevice = ptxas.with_file_name("../lib/libdevice.10.bc");
    fs::write(
        folder.join("k.ll"),
        format!(
            "target triple = \"nvptx64-nvidia-cuda\"\n{}",
            KERNELS.replace("KERNEL", "ptx_kernel")
        ),
    )
    .unwrap();
    fs::copy(libdevice, folder.join("libdevice.bc")).unwrap();
    run(
        &folder,
        &llvm.join("llvm-link"),
        "--only-needed --internalize k.ll libdevice.bc -o linked.bc",
    );
    run(&folder, &llvm.join("opt"), "-O2 linked.bc -o k.bc");
    run(&folder, &llvm.join("llc"), "-mcpu=sm_75 k.bc -o k.ptx");
    assert_verdicts(&fs::read_to_string(folder.join("k.ptx")).unwrap(), Format::Ptx, true);
    for target in ["sm_75", "sm_90", "sm_120"] {
        run(&folder, &ptxas, &format!("-arch={target} k.ptx -o k.cubin"));
        let sass = run(&folder, &ptxas.with_file_name("cuobjdump"), "-sass k.cubin");
        assert_verdicts(&sass, Format::Sass, true);
        assert_verdicts(&sass.replace('\n', "\r\n"), Format::Sass, true);
        assert_eq!(audit(&sass)[0].architecture.as_deref(), Some(target));
        assert_verdicts(
            &run(&folder, &ptxas.with_file_name("nvdisasm"), "k.cubin"),
            Format::Sass,
            true,
        );
    }
}

#[test]
fn promotions_are_found_in_amdgcn() {
    let Some(llvm) = variable("TILESCOPE_LLVM_BIN") else {
        return;
    };
    let folder = scratch("audit-amd");
    let (portable, _) = KERNELS.split_once("; NVIDIA only").unwrap();
    fs::write(folder.join("k.ll"), portable.replace("KERNEL", "amdgpu_kernel")).unwrap();
    for target in ["gfx942", "gfx1201"] {
        let llc = |output: &str| {
            run(
                &folder,
                &llvm.join("llc"),
                &format!("-mtriple=amdgcn-amd-amdhsa -mcpu={target} k.ll {output}"),
            )
        };
        assert_verdicts(&llc("-o -"), Format::Amdgcn, true);
        llc("-filetype=obj -o k.o");
        assert_verdicts(
            &run(&folder, &llvm.join("llvm-objdump"), "-d k.o"),
            Format::Amdgcn,
            false,
        );
    }
}

#[test]
fn other_text_has_no_kernels() {
    for text in [
        "",
        "Hello, double\n",
        KERNELS,
        "\t.type main,@function\nmain:\n\tmulsd %xmm0, %xmm1\n",
        ".entry\n.func (\n",
    ] {
        assert_eq!(audit(text), []);
    }
}

#[test]
fn an_excerpt_of_amdgcn_needs_no_directives() {
    let found = audit("_Z1kPf: ; @_Z1kPf\n.LBB0_1:\n  v_cvt_f64_f32_e32 v[0:1], v2\n  s_endpgm\n");
    assert_eq!(
        (found.len(), found[0].verdict, found[0].line),
        (1, Verdict::Promotion, 3)
    );
}

#[test]
fn a_finding_reads_as_a_sentence() {
    let ptx = ".target sm_80\n.entry _Z1kPf(.param .u64 x) {\n cvt.f64.f32 %fd1, %f1; @%p1 add.f64 %fd2, %fd1, %fd1;\n\
               add.f64 %fd3, %fd2, %fd2; // mul.f64 %fd1, %fd1, %fd1;\n mov.f64 %fd4, %fd3;\n}";
    let found = &audit(ptx)[0];
    assert_eq!((found.name.as_str(), found.line), ("k(float*)", 3));
    assert_eq!(
        found.to_string(),
        "3 FP64 instructions (2 add.f64, 1 cvt.f64.f32) but no double in its signature"
    );
}
