//! Holds the AMDGCN emulator to LLVM, on code that Tilescope did not generate, and our own code to AMD's manuals and
//! assemblers.
//!
//! No AMD GPU is at hand, so this is what shows that the emulator and our compiler do not share a mistake.

mod as_written;
mod assemblers;
mod dots;
mod llc;
mod quirks;
mod selection;
mod triton;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const TARGETS: [&str; 5] = ["gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"];

fn tool(variable: &str) -> Option<PathBuf> {
    let path = std::env::var_os(variable).map(PathBuf::from);
    if path.is_none() {
        eprintln!("skipped: checking AMDGCN against LLVM, because {variable} is unset");
    }
    path
}

/// What `command` prints when given `input`, which it reads to the end first.
fn filter(command: &mut Command, input: &str) -> String {
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.success(),
        "{command:?}: {:.3000}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

fn mnemonic(line: &str) -> &str {
    line.split_whitespace().next().unwrap_or_default()
}

/// `text` with its line at `index` replaced.
fn with_line(text: &str, index: usize, replacement: &str) -> String {
    text.lines()
        .enumerate()
        .flat_map(|(at, line)| [if at == index { replacement } else { line }, "\n"])
        .collect()
}

/// The instruction that waits one state less than `line` does.
fn one_state_less(line: &str) -> String {
    match line
        .trim()
        .strip_prefix("s_nop ")
        .map(|count| count.parse::<u32>().unwrap())
    {
        Some(count @ 1..) => format!("s_nop {}", count - 1),
        _ => String::new(),
    }
}
