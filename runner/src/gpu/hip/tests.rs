//! What can be tried on the real runtime and the real comgr without a GPU. `TILESCOPE_ROCM` names their folder.

use tilescope_protocol::{Assembly, ErrorKind, Job, Kernel, Launch};
use tilescope_simulate::Compiled;

use super::assemble::assemble;
use super::devices::list_in;
use super::metadata::argument_sizes;
use super::rocm::Rocm;

fn real_rocm() -> Option<Rocm> {
    let root = std::env::var_os("TILESCOPE_ROCM");
    if root.is_none() {
        eprintln!("skipped: the real HIP runtime, because TILESCOPE_ROCM is unset");
    }
    root.map(Rocm::at)
}

fn matmul(target: &str) -> Assembly {
    let kernel = Kernel::Ir(include_str!("../../../../bench/kernels/matmul-f16/kernel.ttir").into());
    let launch = Launch::parse(include_str!("../../../../bench/kernels/matmul-f16/launch.json")).unwrap();
    Compiled::new(&Job::new(kernel, launch), Some(target))
        .unwrap()
        .assembly()
        .clone()
}

#[test]
fn the_real_runtime_has_every_function_and_answers() {
    let Some(rocm) = real_rocm() else { return };
    match list_in(&rocm) {
        Ok(devices) => assert!(devices.iter().all(|device| device.target.is_some())),
        Err(reason) => {
            assert!(
                reason.contains("(hipErrorNoDevice)") || reason.contains("this AMD GPU is a gfx"),
                "{reason}"
            )
        }
    }
}

#[test]
fn the_real_comgr_builds_a_matmul() {
    let Some(rocm) = real_rocm() else { return };
    for target in ["gfx90a", "gfx942", "gfx1100", "gfx1201"] {
        let Assembly { asm, entry, .. } = matmul(target);
        let code_object = assemble(&rocm, target, &asm).unwrap();
        assert_eq!(argument_sizes(&code_object, &entry).unwrap(), [8, 8, 8, 4, 4, 4]);
    }
}

#[test]
fn the_real_comgr_gives_an_error_its_line() {
    let Some(rocm) = real_rocm() else { return };
    let error = assemble(
        &rocm,
        "gfx942",
        ".amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"\n\nv_nonsense\n",
    )
    .unwrap_err();
    assert_eq!((error.kind, error.asm_line), (ErrorKind::Compile, Some(3)));
    assert_eq!(
        error.message,
        "the assembler refused the AMDGCN: line 3: invalid instruction"
    );
}

#[test]
fn text_for_another_gpu_or_that_reads_a_file_never_reaches_an_assembler() {
    let nowhere = Rocm::at("");
    for (text, words, line) in [
        (".version 8.0", "no `.amdgcn_target` line", None),
        (
            "\n.amdgcn_target \"amdgcn-amd-amdhsa--gfx90a\"",
            "the text is for `gfx90a`",
            Some(2),
        ),
        (
            ".amdgcn_target \"amdgcn-amd-amdhsa--gfx942:-o\"",
            "the text is for `gfx942:-o`",
            Some(1),
        ),
        ("s_nop 0\nlabel:.include\"x\"", "`.include`", Some(2)),
        (".irp part, lude\n.inc\\part \"x\"\n.endr", "`.irp`", Some(1)),
    ] {
        let error = assemble(&nowhere, "gfx942", text).unwrap_err();
        assert!(error.message.contains(words) && error.asm_line == line, "{error:?}");
    }
}

#[test]
fn a_newer_llvms_triple_is_spelled_as_rocm_knows_it() {
    let text = |triple| format!("\t.amdgcn_target \"{triple}-gfx942:xnack-\"\namdhsa.target: {triple}-gfx942:xnack-\n");
    let old = text("amdgcn-amd-amdhsa-");
    assert_eq!(
        super::assemble::with_old_triple(&text("amdgpu9.42-amd-amdhsa-unknown")),
        old
    );
    assert_eq!(super::assemble::with_old_triple(&old), old);
}
