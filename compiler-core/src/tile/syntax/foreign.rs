//! Recognising the other files that lie beside a kernel's IR.

use super::Cursor;
use crate::{Diagnostic, Span};

/// An error that says what `source` is, if it is plainly not Triton IR.
pub(crate) fn foreign_text(source: &str) -> Option<Diagnostic> {
    let start = Cursor::new(source);
    let line_starts = |prefixes: &[&str]| {
        source
            .lines()
            .any(|line| prefixes.iter().any(|prefix| line.trim_start().starts_with(prefix)))
    };
    let what = if source.starts_with("\x7fELF") {
        "a compiled binary (a cubin or an AMD code object)"
    } else if source.contains('\0') {
        "binary data, or text saved as UTF-16"
    } else if line_starts(&["tt.func", "\"tt.func\""]) {
        return None;
    } else if line_starts(&[".version ", ".visible .entry", ".target sm_"]) {
        "PTX"
    } else if line_starts(&[".amdgcn_target", ".amdhsa_kernel", "s_endpgm"]) {
        "AMDGCN assembly"
    } else if line_starts(&["; ModuleID", "target triple", "target datalayout", "define "]) {
        "LLVM IR"
    } else if line_starts(&["llvm.func"]) {
        "MLIR's LLVM dialect"
    } else if line_starts(&["code for sm_", "Function : ", "/*0000*/"]) {
        "SASS"
    } else if line_starts(&["import ", "from ", "def ", "@triton."]) {
        "Python, but it is being read as IR"
    } else if start
        .rest()
        .strip_prefix('{')
        .is_some_and(|rest| rest.trim_start().starts_with('"'))
    {
        "JSON"
    } else {
        return None;
    };
    let length = start.rest().lines().next().unwrap_or_default().len() as u32;
    let span = Span {
        start: start.offset(),
        end: start.offset() + length,
    };
    let advice = match what {
        _ if what.starts_with("Python") => "choose Python as the language, or name the file `.py`",
        "PTX" | "AMDGCN assembly" | "SASS" => {
            "give the kernel's .ttir file, from Triton's cache; `tilescope audit` searches assembly for FP64"
        }
        _ => "give the kernel's .ttir file, from Triton's cache",
    };
    Some(Diagnostic::error("not-triton-ir", span, format!("this is {what}")).note(advice))
}
