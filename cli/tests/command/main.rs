//! The commands that need no daemon, run as a user runs them.

mod audit;
mod check;
mod comparison;
mod compile;
mod descriptors;
mod editor;
mod files;
mod forecast;
#[cfg(target_os = "linux")]
mod limits;
mod locations;
mod manual;
mod mistakes;
mod python;
mod real_files;
mod recorded;
mod recordings;
mod repository;
mod run;
mod sweep;
mod traces;
mod triton_asm;

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

const SCALE: &str = include_str!("../kernels/scale.ttir");
const SCALE_LAUNCH: &str = include_str!("../kernels/scale.json");
const MATMUL: &str = include_str!("../../../bench/kernels/matmul-f16/kernel.ttir");

/// An empty folder to run in, but for `scale.ttir` and `launch.json`.
struct Folder(TempDir);

struct Ran {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
            .with("scale.ttir", SCALE)
            .with("launch.json", SCALE_LAUNCH)
    }

    fn with(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tilescope"));
        command
            .current_dir(&self.0)
            .args(line.split_whitespace())
            .env_remove("NO_COLOR")
            .env_remove("CLICOLOR_FORCE");
        command
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }
}

impl Ran {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self {
            status: output.status.code().unwrap(),
            stdout,
            stderr,
        }
    }

    #[track_caller]
    fn exits(self, status: i32) -> Self {
        assert_eq!(self.status, status, "{}{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no `{text}` in:\n{}", self.stderr);
        self
    }

    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// `SCALE` with an undefined value on line 13.
fn broken() -> String {
    SCALE.replace("%values, %factor", "%values, %nothing")
}

#[test]
fn wrong_usage_exits_with_2() {
    let folder = Folder::new();
    for line in [
        "",
        "compile",
        "compile scale.ttir --target sm_12",
        "compile scale.ttir --num-warps 3",
        "compile scale.ttir --matrix-instr-size 8",
        "compile scale.ttir --emit ptx",
        "run scale.ttir --device tpu",
        "check scale.ttir --deny narow-access",
        "explain narow-access",
    ] {
        folder.run(line).exits(2);
    }
}

#[test]
fn it_tells_its_version_and_completes_its_flags() {
    let folder = Folder::new();
    assert_eq!(
        folder.run("--version").stdout,
        format!("tilescope {}\n", env!("CARGO_PKG_VERSION"))
    );
    assert!(folder.run("completions bash").exits(0).stdout.contains("--num-warps"));
}

#[test]
fn colour_is_for_terminals_and_yields_to_no_color() {
    let folder = Folder::new().with("broken.ttir", broken());
    let coloured = |variables: &[&str]| {
        let mut command = folder.command("check broken.ttir");
        Ran::of(command.envs(variables.iter().map(|name| (name, "1"))))
            .stderr
            .contains('\x1b')
    };
    assert_eq!(
        [
            coloured(&[]),
            coloured(&["CLICOLOR_FORCE"]),
            coloured(&["CLICOLOR_FORCE", "NO_COLOR"])
        ],
        [false, true, false]
    );
}

#[test]
fn a_closed_pipe_is_quiet() {
    let folder = Folder::new();
    let closed = || std::io::pipe().unwrap().1;
    for line in [
        "compile scale.ttir",
        "completions zsh",
        "run scale.ttir --launch launch.json --device interpreter",
    ] {
        assert_eq!(Ran::of(folder.command(line).stdout(closed())).exits(0).stderr, "");
    }
    Ran::of(folder.command("check scale.ttir").stderr(closed())).exits(0);
}
