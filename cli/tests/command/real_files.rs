//! Files as people bring them.

use std::path::Path;

use serde_json::{Value, json};

use crate::repository::records;
use crate::{Folder, Ran};

/// Runs a command among the files. `SOURCE` in it stands for a file that holds `source`.
fn run_with(line: &str, source: &Value) -> Ran {
    let folder = Folder::new().with("source.json", source.to_string());
    let line = line.replace("SOURCE", &folder.0.path().join("source.json").display().to_string());
    let files = Path::new(env!("CARGO_MANIFEST_DIR")).join("../compiler-core/tests/data/real-files");
    Ran::of(folder.command(&line).current_dir(files))
}

fn run(line: &str) -> Ran {
    run_with(line, &Value::Null)
}

/// Each finding's kernel and code.
fn findings(ran: &Ran) -> Vec<String> {
    let text = |record: &Value, name: &str| record[name].as_str().unwrap().to_owned();
    let summary = |record: Value| format!("{} {}", text(&record, "kernel"), text(&record, "code"));
    records(ran).into_iter().map(summary).collect()
}

fn matmul([m, n, k]: [u32; 3], flags: &str) -> Ran {
    let signature = json!({"a": "*fp16", "b": "*fp16", "c": "*fp16"});
    let source = json!({"signature": signature, "constants": {"BM": m, "BN": n, "BK": k}});
    run_with(&format!("check forty-configs.py -q --source SOURCE {flags}"), &source).exits(0)
}

#[test]
fn one_config_is_warned_of_only_where_triton_does_not_fit() {
    matmul([128, 128, 128], "--num-warps 8 --num-stages 3 --target gfx942")
        .says("Required: 131072, Hardware limit: 65536");
    for fitting in [
        matmul([128, 128, 64], "--num-warps 4 --num-stages 4 --target sm_89"),
        matmul([64, 256, 128], "--num-warps 8 --num-stages 1 --target gfx942"),
    ] {
        let said = fitting.stderr;
        assert!(
            !said.contains("out-of-resources") && !said.contains("shared-memory"),
            "{said}"
        );
    }
}

#[test]
fn the_configs_that_do_not_fit_share_one_warning() {
    let ran = run("check forty-configs.py -q --target sm_89 --format json").exits(0);
    let mut misfits = records(&ran);
    misfits.retain(|record| record["code"] == "triton-out-of-resources");
    let [misfit] = &misfits[..] else {
        panic!("{}", ran.stdout)
    };
    let listed = misfit["fields"]["configs"].as_str().unwrap().split(',');
    let listed = Vec::from_iter(listed.map(|index| index.parse::<usize>().unwrap()));
    // Triton keeps one buffer fewer than there are stages, and sm_89 has 101,376 B.
    let tiles = [(64, 64), (64, 128), (128, 128), (128, 256), (256, 256)].into_iter();
    let configs = tiles.flat_map(|(m, n)| {
        [32, 64]
            .into_iter()
            .flat_map(move |k| (2..=5).map(move |s| (m + n) * k * 2 * (s - 1)))
    });
    for (index, bytes) in configs.enumerate().filter(|(index, _)| *index < 32) {
        assert_eq!(listed.contains(&index), bytes > 101_376, "config {index} of {listed:?}");
    }
    assert!(
        misfit["notes"]
            .to_string()
            .contains("BK=64, BM=128, BN=128, num_warps=4, num_stages=5 needs 131072 B")
    );
}

#[test]
fn a_configs_options_count_on_amd() {
    run("check amd-config-options.py --target gfx942")
        .exits(0)
        .says("as modelled, uses v_mfma_f32_16x16x8_xf32");
}

#[test]
fn descriptors_from_the_host_go_through_tma_and_spill_nothing() {
    let line = "check host-descriptors.py --source host-descriptors.json --num-warps 8 --num-stages 4 --deny warnings";
    let ran = run(line).exits(0).says("remark[tma]");
    assert!(!ran.stderr.contains("narrow-access"), "{}", ran.stderr);
}

#[test]
fn inductors_file_is_checked_whole_for_its_device() {
    let ran = run("check output_code.py -q --format json").exits(0);
    assert_eq!(
        findings(&ran.says("2 kernels checked")),
        ["triton_poi_fused_exp_1 fp64-promotion"]
    );
    let second = run("compile output_code.py --kernel triton_poi_fused_exp_1 --emit json").json();
    assert_eq!(
        [&second["entry"], &second["target"]],
        ["triton_poi_fused_exp_1", "gfx942"]
    );
}

#[test]
fn relative_and_guarded_imports_compile() {
    for line in [
        "relative-import/pkg/a/b/k.py --python-path relative-import",
        "relative-import/pkg/a/b/k.py",
        "guarded/guarded_helper.py --python-path guarded",
    ] {
        run(&format!("compile {line}")).exits(0);
    }
}

#[test]
fn what_a_paste_brought_along_is_named() {
    run("check no-break-space.py")
        .exits(1)
        .says("a no-break space (U+00A0)");
    run("check markdown-fence.py").exits(1).says("a Markdown fence");
}

#[test]
fn a_module_whose_name_starts_with_triton_is_the_users() {
    let ran = run("check module-named-triton.py").exits(1);
    ran.says("error[missing-module]").says("--python-path");
}

#[test]
fn both_mistakes_of_the_second_kernel_are_errors() {
    let ran = run("check second-kernel.py -q --deny warnings --format json").exits(1);
    assert_eq!(findings(&ran), ["bwd invalid-shape", "bwd undefined-name"]);
}

#[test]
fn each_kernel_that_triton_rejects_is_warned_of() {
    let ran = run("check triton-rejects.py -q --deny warnings --format json").exits(1);
    let rejected = ["plain_global", "plain_helper", "uses_in"].map(|kernel| format!("{kernel} triton-rejects"));
    assert_eq!(findings(&ran), rejected);
    // A depth of 8 is enough for f32.
    let halves = json!({"kernel": "small_k", "signature": {"x": "*fp16", "y": "*fp32"}});
    run_with("check triton-rejects.py --source SOURCE --deny warnings", &halves)
        .exits(1)
        .says("K must be at least 16");
}

#[test]
fn a_gluon_kernel_doubles_its_input() {
    run("check gluon-kernel.py --target sm_90 --deny warnings").exits(0);
    let ran = run("run gluon-kernel.py --device emulator --check --json").exits(0);
    assert_eq!(ran.json()["buffers"][0]["mean"], 2.0);
}

#[test]
fn our_own_lack_of_memory_has_tritons_figure_beside_it() {
    run("check stages-fit-differs.py --target sm_86 --deny shared-memory-limit")
        .says("in Tilescope's build 3 stages need 131072 B")
        .says("takes 99328 B of shared memory and fits");
}

#[test]
fn warp_specialization_through_pointers_is_ignored_and_a_fault_in_triton() {
    let ran = run("check warp-specialize-ignored.py -q --target sm_90 --format json").exits(0);
    assert_eq!(findings(&ran), ["product triton-fault", "product warp-specialization"]);
    let ran = run("check warp-specialize-ignored.py -q --target sm_100 --format json").exits(0);
    assert_eq!(findings(&ran), ["product warp-specialization"]);
    let ran = run("run warp-specialize-ignored.py --target sm_90 --device emulator --check --json").exits(0);
    assert_eq!(ran.json()["buffers"][2]["mean"], 256.0);
}
