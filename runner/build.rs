//! Sees to it that an optimised build embeds the playground that is in `dist/` now.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let root = Path::new(&env::var_os("CARGO_MANIFEST_DIR").expect("cargo sets it")).join("..");
    // Cargo leaves this file in a checkout of its own, as `cargo install --git` makes. Nobody has built the page there.
    if root.join(".cargo-ok").exists() {
        println!("cargo::rerun-if-env-changed=TILESCOPE_NO_PLAYGROUND");
        if env::var_os("TILESCOPE_NO_PLAYGROUND").is_none() {
            build_playground(&root);
        }
    // A build with debug assertions embeds nothing: it reads the folder as it runs.
    } else if env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_none() {
        // Cargo counts a missing folder as changed at every build.
        let _ = fs::create_dir(root.join("dist"));
        println!("cargo::rerun-if-changed=../dist");
    }
}

fn build_playground(root: &Path) {
    let mut command = Command::new(root.join("scripts/web"));
    // These describe the native build. The page's has another target, and perhaps another toolchain.
    for name in ["CARGO", "CARGO_ENCODED_RUSTFLAGS", "RUSTC", "RUSTDOC"] {
        command.env_remove(name);
    }
    command.env("CARGO_TARGET_DIR", env::var_os("OUT_DIR").expect("cargo sets it"));
    if !command.arg("build").status().is_ok_and(|status| status.success()) {
        println!("cargo::error=the playground did not build. To install without it, set TILESCOPE_NO_PLAYGROUND=1");
    }
}
