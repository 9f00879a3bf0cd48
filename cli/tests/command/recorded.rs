//! What Triton recorded beside a kernel, in its cache or in a dump.

use std::process::Command;

use serde_json::json;

use crate::{Folder, Ran, SCALE};

const METADATA: &str = r#"{"target": {"backend": "hip", "arch": "gfx942", "warp_size": 64}, "num_warps": 2,
  "num_stages": 2, "shared": 70000, "triton_version": "3.6.0"}"#;
const AMDGCN: &str = "\t.amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"
    .private_segment_fixed_size: 24
    .vgpr_count:     93
";

#[test]
fn recorded_figures_hold_for_the_recorded_options() {
    let folder = Folder::new().with("scale.json", METADATA).with("scale.amdgcn", AMDGCN);
    let triton = |flags: &str| folder.run(&format!("compile scale.ttir --emit json {flags}")).json()["triton"].clone();
    let recorded = triton("--num-warps 2");
    let figures = ["source", "version", "shared_bytes", "fits", "registers", "spill_bytes"].map(|name| &recorded[name]);
    assert_eq!(json!(figures), json!(["recorded", "3.6", 70000, false, 93, 24]));
    assert_eq!(triton("--num-warps 4")["source"], "modelled");
    assert_eq!(triton("--target gfx950")["source"], "modelled");
}

#[test]
fn a_dump_keeps_its_target_and_its_warps() {
    let ttgir = r#"module attributes {"ttg.num-warps" = 8 : i32, ttg.target = "hip:gfx950"} {}"#;
    let compiled = |folder: Folder| {
        folder
            .with("dump/scale.ttir", SCALE)
            .run("compile dump --emit json")
            .exits(0)
            .json()
    };
    let by_module = compiled(Folder::new().with("dump/scale.ttgir", ttgir));
    assert_eq!(
        json!([by_module["target"], by_module["num_warps"]]),
        json!(["gfx950", 8])
    );
    assert_eq!(
        compiled(Folder::new().with("dump/scale.amdgcn", AMDGCN))["target"],
        "gfx942"
    );
}

#[test]
fn a_cubin_gives_the_registers_that_ptxas_reported() {
    let Some(ptxas) = std::env::var_os("TILESCOPE_PTXAS") else {
        return eprintln!("skipped: TILESCOPE_PTXAS is not set");
    };
    let folder = Folder::new();
    let ptx = folder.run("compile scale.ttir").exits(0).stdout;
    let folder = folder
        .with("ours.ptx", ptx)
        .with("scale.json", r#"{"target": {"arch": 90}, "shared": 0}"#);
    let arguments = ["-v", "-arch=sm_90a", "ours.ptx", "-o", "scale.cubin"];
    let assembled = Ran::of(Command::new(ptxas).current_dir(&folder.0).args(arguments)).exits(0);
    let triton = &folder.run("compile scale.ttir --emit json").exits(0).json()["triton"];
    assembled.says(&format!("Used {} registers", triton["registers"]));
    assert_eq!(triton["spill_bytes"], 0);

    let truncated = folder
        .with("scale.cubin", "\x7fELF\x02\x01")
        .run("compile scale.ttir --emit json")
        .exits(0);
    assert!(truncated.json()["triton"].get("registers").is_none());
}
