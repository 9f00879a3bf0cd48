//! Recognising the other files that lie beside a kernel's IR.

use super::Cursor;
use crate::{Diagnostic, Language, Span};

const GIVE_IR: &str = "give the kernel's .ttir or .ttgir file, from Triton's cache";
const GIVE_IR_OR_AUDIT: &str =
    "give the kernel's .ttir or .ttgir file, from Triton's cache; `tilescope audit` searches assembly for FP64";
const CHOOSE_PYTHON: &str = "choose Python as the language, or name the file `.py`";

/// An error that says what `source` is, if it is plainly neither Triton IR nor in the `language` that it is read as.
pub(crate) fn foreign_text(source: &str, language: Language) -> Option<Diagnostic> {
    let start = Cursor::new(source);
    let line_starts = |prefixes: &[&str]| {
        source
            .lines()
            .any(|line| prefixes.iter().any(|prefix| line.trim_start().starts_with(prefix)))
    };
    let (what, advice) = if source.starts_with("\x7fELF") {
        ("a compiled binary (a cubin or an AMD code object)", GIVE_IR)
    } else if source.contains('\0') {
        ("binary data, or text saved as UTF-16", GIVE_IR)
    } else if line_starts(&["tt.func", "\"tt.func\""]) {
        return None;
    } else if line_starts(&[".version ", ".visible .entry", ".target sm_"]) {
        ("PTX", GIVE_IR_OR_AUDIT)
    } else if line_starts(&[".amdgcn_target", ".amdhsa_kernel", "s_endpgm"]) {
        ("AMDGCN assembly", GIVE_IR_OR_AUDIT)
    } else if line_starts(&["; ModuleID", "target triple", "target datalayout", "define "]) {
        ("LLVM IR", GIVE_IR)
    } else if line_starts(&["llvm.func"]) {
        ("MLIR's LLVM dialect", GIVE_IR)
    } else if line_starts(&["code for sm_", "Function : ", "/*0000*/"]) {
        ("SASS", GIVE_IR_OR_AUDIT)
    } else if line_starts(&["import ", "from ", "def ", "@triton."]) {
        if language == Language::Python {
            return None;
        }
        ("Python, but it is being read as IR", CHOOSE_PYTHON)
    } else if start
        .rest()
        .strip_prefix('{')
        .is_some_and(|rest| rest.trim_start().starts_with('"'))
    {
        ("JSON", GIVE_IR)
    } else {
        return None;
    };
    let length = start.rest().lines().next().unwrap_or_default().len() as u32;
    let span = Span {
        start: start.offset(),
        end: start.offset() + length,
    };
    Some(Diagnostic::error("not-triton-ir", span, format!("this is {what}")).note(advice))
}
