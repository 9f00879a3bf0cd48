//! From AMDGCN text to a code object, and back to text.

use std::borrow::Cow;
use std::ffi::{CStr, CString};
use std::path::Path;
use std::process::Command;

use tilescope_protocol::{ErrorKind, JobError};

use super::comgr::Comgr;
use super::rocm::Rocm;

const FILE_NAME: &CStr = c"kernel.s";
/// The directives that read a file, and those that could spell such a directive in parts or repeat without end.
const FORBIDDEN: [&str; 7] = [".include", ".incbin", ".macro", ".irp", ".irpc", ".rept", ".rep"];

/// Uses comgr, or ROCm's LLVM where comgr is missing or older than `target`.
pub(super) fn assemble(rocm: &Rocm, target: &str, text: &str) -> Result<Vec<u8>, JobError> {
    let text = &*with_old_triple(text);
    check_directives(text)?;
    let id = target_id(target, text)?;
    let isa = CString::new(format!("amdgcn-amd-amdhsa--{id}")).expect("a target id is made of known words");
    let built = match Comgr::open(rocm, &isa) {
        Ok(comgr) => comgr.build(&isa, FILE_NAME, text),
        Err(_) if rocm.llvm_tool("llvm-mc").exists() => with_llvm(rocm, &id, text),
        Err(reason) => {
            let message = format!(
                "no assembler: {reason}, and {} has no llvm/bin/llvm-mc",
                rocm.root().display()
            );
            return Err(JobError::new(ErrorKind::Device, message));
        }
    };
    built.map_err(|log| refusal(&log))
}

/// The LLVM in Triton 3.9 names a target as in `amdgpu9.42-amd-amdhsa-unknown-gfx942`, which earlier assemblers refuse.
/// To them it is `amdgcn-amd-amdhsa--gfx942`.
pub(super) fn with_old_triple(text: &str) -> Cow<'_, str> {
    let directive = text
        .lines()
        .find(|line| line.trim_start().starts_with(".amdgcn_target"));
    let triple = directive.and_then(|line| Some(line.split('"').nth(1)?.split_once("-gfx")?.0));
    match triple {
        Some(triple) if triple.starts_with("amdgpu") => {
            text.replace(&format!("{triple}-gfx"), "amdgcn-amd-amdhsa--gfx").into()
        }
        _ => text.into(),
    }
}

fn refused_at(line: Option<usize>, message: String) -> JobError {
    let mut error = JobError::new(ErrorKind::Compile, message);
    error.asm_line = line.and_then(|line| line.try_into().ok());
    error
}

/// The text comes from a stranger, and must not reach the runner's files.
fn check_directives(text: &str) -> Result<(), JobError> {
    for (index, line) in text.lines().enumerate() {
        let mut words = line.split(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c));
        if let Some(word) = words.find(|word| FORBIDDEN.iter().any(|name| name.eq_ignore_ascii_case(word))) {
            return Err(refused_at(
                Some(index + 1),
                format!("the runner does not assemble text with `{word}` in it"),
            ));
        }
    }
    Ok(())
}

/// The processor and the features that the text names, as in `gfx942:xnack-`. The assembler must be told the same.
fn target_id(target: &str, text: &str) -> Result<String, JobError> {
    let mut lines = text.lines().zip(1..);
    let Some((line, number)) = lines.find(|(line, _)| line.trim_start().starts_with(".amdgcn_target")) else {
        return Err(refused_at(
            None,
            format!("this GPU is a {target}, and the text has no `.amdgcn_target` line"),
        ));
    };
    let id = line
        .split('"')
        .nth(1)
        .and_then(|isa| Some(&isa[isa.find("gfx")?..]))
        .unwrap_or_default();
    let mut parts = id.split(':');
    let is_feature = |part| matches!(part, "sramecc+" | "sramecc-" | "xnack+" | "xnack-");
    if parts.next() == Some(target) && parts.all(is_feature) {
        Ok(id.to_owned())
    } else {
        Err(refused_at(
            Some(number),
            format!("this GPU is a {target}, and the text is for `{id}`"),
        ))
    }
}

/// Keeps the errors of a log, which read `PATH/kernel.s:12:3: error: ...`, without the path.
fn refusal(log: &str) -> JobError {
    let errors: Vec<_> = log
        .lines()
        .filter_map(|line| line.split_once("error: "))
        .take(10)
        .collect();
    let line_of = |place: &str| place.rsplit_once(".s:")?.1.split(':').next()?.parse::<usize>().ok();
    let describe = |&(place, message): &(&str, &str)| match line_of(place) {
        Some(line) => format!("line {line}: {message}"),
        None => message.to_owned(),
    };
    let reasons = if errors.is_empty() {
        log.trim().into()
    } else {
        errors.iter().map(describe).collect::<Vec<_>>().join("\n")
    };
    refused_at(
        errors.first().and_then(|(place, _)| line_of(place)),
        format!("the assembler refused the AMDGCN: {reasons}"),
    )
}

fn with_llvm(rocm: &Rocm, id: &str, text: &str) -> Result<Vec<u8>, String> {
    let (processor, features) = id.split_once(':').unwrap_or((id, ""));
    // LLVM wants the sign before the feature.
    let features = features
        .split_terminator(':')
        .map(|feature| feature.split_at(feature.len() - 1));
    let features: Vec<_> = features.map(|(name, sign)| format!("{sign}{name}")).collect();
    let cpu = format!("-mcpu={processor}");
    let features = format!("-mattr={}", features.join(","));
    let source = FILE_NAME.to_string_lossy();
    in_folder(&source, text.as_bytes(), |folder| {
        let arguments = [
            "-triple=amdgcn-amd-amdhsa",
            &cpu,
            &features,
            "-filetype=obj",
            &source,
            "-o",
            "kernel.o",
        ];
        run(rocm, "llvm-mc", &arguments, folder)?;
        run(rocm, "ld.lld", &["-shared", "kernel.o", "-o", "-"], folder)
    })
}

pub(super) fn disassemble(rocm: &Rocm, code_object: &[u8]) -> Result<String, String> {
    let arguments = ["--disassemble", "--symbolize-operands", "kernel.hsaco"];
    let text = in_folder("kernel.hsaco", code_object, |folder| {
        run(rocm, "llvm-objdump", &arguments, folder)
    })?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}

/// Calls `work` with a temporary folder that holds one file.
fn in_folder<T>(name: &str, contents: &[u8], work: impl FnOnce(&Path) -> Result<T, String>) -> Result<T, String> {
    let folder =
        tempfile::tempdir().and_then(|folder| std::fs::write(folder.path().join(name), contents).map(|()| folder));
    work(
        folder
            .map_err(|error| format!("no temporary file could be written: {error}"))?
            .path(),
    )
}

fn run(rocm: &Rocm, tool: &str, arguments: &[&str], folder: &Path) -> Result<Vec<u8>, String> {
    let program = rocm.llvm_tool(tool);
    match Command::new(&program).args(arguments).current_dir(folder).output() {
        Ok(output) if output.status.success() => Ok(output.stdout),
        Ok(output) => Err(String::from_utf8_lossy(&output.stderr).into_owned()),
        Err(error) => Err(format!("{} did not run: {error}", program.display())),
    }
}
