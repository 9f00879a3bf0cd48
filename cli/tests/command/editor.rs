//! `tilescope lsp`, driven by a real editor.

use std::process::Command;
use std::{env, fs};

use tilescope_protocol::link::Link;

use crate::{Folder, Ran};

const HELPERS: &str = "import triton
import triton.language as tl

@triton.jit
def square(SIDE: tl.constexpr):
    return tl.arange(0, SIDE)[:, None] * SIDE + tl.arange(0, SIDE)[None, :]
";

const KERNELS: &str = "import triton
import triton.language as tl
from .helpers import square

@triton.jit
def halve(x_ptr):
    offsets = tl.arange(0, 512)
    half = tl.full((512,), 0.5, tl.float64)
    tl.store(x_ptr + offsets, tl.load(x_ptr + offsets) * half + 1)

@triton.jit
def product(x_ptr, SIDE: tl.constexpr = 64):
    offsets = square(SIDE)
    tile = tl.load(x_ptr + offsets).to(tl.float16)
    tl.store(x_ptr + offsets, tl.dot(tile, tile))

@triton.jit
def wrong(x_ptr):
    'é🙂'; tl.store(x_ptr, undefined)

@triton.jit
def guessed(x_ptr, N: tl.constexpr):
    tl.static_assert(N * 7 + 1 == 540)
";

fn package() -> Folder {
    Folder::new()
        .with("pyproject.toml", "[tool.tilescope]\ntargets = [\"gfx942\"]\n")
        .with("pkg/__init__.py", "")
        .with("pkg/helpers.py", HELPERS)
        .with("pkg/kernels.py", KERNELS)
}

#[test]
fn neovim_sees_a_warning_and_applies_its_fix() {
    let Some(neovim) = env::var_os("TILESCOPE_NEOVIM") else {
        return eprintln!("skipped: TILESCOPE_NEOVIM is not set");
    };
    let folder = package().with("drive.lua", include_str!("../editor/neovim.lua"));
    let mut command = Command::new(neovim);
    command
        .args(["--headless", "--clean", "-n", "-c", "luafile drive.lua"])
        .current_dir(&folder.0)
        .env("TILESCOPE_BIN", env!("CARGO_BIN_EXE_tilescope"))
        .envs(["XDG_CACHE_HOME", "XDG_STATE_HOME"].map(|name| (name, folder.0.path())));
    Ran::of(&mut command).exits(0);

    let read = |name: &str| fs::read_to_string(folder.0.path().join(name)).unwrap();
    assert!(read("pkg/kernels.py").contains("0.5, tl.float32"));
    let address = read("address");
    let link = Link::from_fragment(address.trim().strip_prefix("http://localhost:7878/#").unwrap()).unwrap();
    assert_eq!(link.specialization.unwrap()["kernel"], "product");
    assert_eq!(link.options.target.as_deref(), Some("gfx942"));
    assert_eq!(link.files["pkg/helpers.py"], HELPERS);
}

#[test]
fn check_reports_a_syntax_error_and_the_kernels_around_it() {
    let folder = package().with("pkg/kernels.py", format!("{KERNELS}\ndef host(x:\n"));
    let ran = folder.run("check .").exits(1).says("fp64-promotion");
    let ran = ran.says("`undefined` is not defined").says("skipped `guessed`");
    assert_eq!(ran.stderr.matches("error[syntax]").count(), 1, "{}", ran.stderr);

    let only_kernel = "import triton\n@triton.jit\ndef k(p):\n    tl.store(p,\n";
    let folder = Folder::new().with("pkg/k.py", only_kernel);
    for path in ["pkg", "pkg/k.py"] {
        folder.run(&format!("check {path}")).exits(1).says("error[syntax]");
    }
}
