//! Each limit of docs/limits.md, met under a cap on memory and on processor time.

/// Hands the test that it opens to a process of its own, under caps that the commands it starts inherit.
macro_rules! cap {
    ($test:ident) => {
        if std::env::var_os($crate::limits::CAPPED).is_none() {
            return $crate::limits::run_capped(concat!(module_path!(), "::", stringify!($test)));
        }
    };
}

mod running;
mod source;

use std::env;
use std::process::Command;

use crate::Ran;

/// 2 GiB of address space, and processor time, which does not depend on the machine's load. Optimised, no case takes a
/// tenth of it.
const CAPS: &str = "ulimit -v 2097152 && ulimit -t 60";
/// The variable that is set in the capped process.
const CAPPED: &str = "TILESCOPE_CAPPED";

fn run_capped(path: &str) {
    let (_crate, name) = path.split_once("::").unwrap();
    let mut shell = Command::new("sh");
    shell
        .args(["-c", &format!(r#"{CAPS} && "$0" --exact {name}"#)])
        .arg(env::current_exe().unwrap());
    let ran = Ran::of(shell.env(CAPPED, "1")).exits(0);
    assert!(ran.stdout.contains("1 passed"), "{}", ran.stdout);
}

/// `line(0)` to `line(count - 1)`, each on a line of its own.
fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

fn ir(body: &str) -> String {
    format!("tt.func public @k(%p: !tt.ptr<i32>, %v0: i32, %c: i1) {{\n{body}\ntt.return\n}}\n")
}

/// A kernel whose `body` starts on line 6, and may change `x`.
fn python(body: &str) -> String {
    let head = "import triton\nimport triton.language as tl\n@triton.jit\ndef k(p, n):\n x = tl.load(p)";
    format!("{head}\n {}\n tl.store(p, x)\n", body.replace('\n', "\n "))
}
