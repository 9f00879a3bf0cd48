//! What can be told of a text without the compiler, since a draft need not compile.

use std::ops::Range;
use std::sync::Arc;

use tilescope_protocol::link::Language;

const LONGEST_NAME: usize = 60;

/// The text as the editor holds it: with no byte-order mark, and with lines that end in `\n`.
pub(crate) fn normalized(text: &str) -> Arc<str> {
    text.trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .into()
}

/// The language of the first function that the text defines, so that pasting either language just works.
pub(crate) fn language_of(text: &str) -> Option<Language> {
    let by_first_word = text.lines().find_map(|line| match line.split_whitespace().next()? {
        "def" => Some(Language::Python),
        "tt.func" | "llvm.func" | "\"tt.func\"()" => Some(Language::Ir),
        _ => None,
    });
    // IR need not break its lines.
    by_first_word.or_else(|| (text.contains("tt.func") || text.contains("llvm.func")).then_some(Language::Ir))
}

/// Whether the text is TritonGPU IR, whose module says which target and how many warps it is for.
pub(crate) fn names_its_target(text: &str) -> bool {
    language_of(text) == Some(Language::Ir)
        && text
            .lines()
            .any(|line| line.starts_with("module") && line.contains("ttg.target"))
}

/// The name of the function that is likeliest to be the kernel.
pub(crate) fn kernel_name(language: Language, text: &str) -> String {
    let name = match language {
        Language::Ir => ir_kernel(text),
        Language::Python => python_kernel(text),
    };
    name.unwrap_or("untitled").chars().take(LONGEST_NAME).collect()
}

/// The first function that is not private.
fn ir_kernel(text: &str) -> Option<&str> {
    let mut headers = text
        .split(".func ")
        .skip(1)
        .filter_map(|after| after.split('(').next()?.split_once('@'));
    headers
        .find(|(visibility, _)| visibility.trim() != "private")
        .map(|(_, name)| name)
}

/// The first jitted function that is launched, or else the last, since helpers mostly come before their callers.
fn python_kernel(text: &str) -> Option<&str> {
    let mut jitted = Vec::new();
    let mut after_jit = false;
    for line in text.lines().map(str::trim_start) {
        after_jit |= line.starts_with('@') && line.contains("jit");
        if let Some(header) = line.strip_prefix("def ").filter(|_| after_jit) {
            jitted.extend(header.split('(').next());
            after_jit = false;
        }
    }
    let mut subscripted = text
        .split('[')
        .filter_map(|before| before.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next());
    subscripted
        .find(|name| jitted.contains(name))
        .or(jitted.last().copied())
}

/// The least stretch of one text that must be replaced to get another.
#[derive(Clone, Debug, PartialEq)]
pub struct Splice<'a> {
    /// In bytes of the old text.
    pub removed: Range<usize>,
    pub inserted: &'a str,
}

impl<'a> Splice<'a> {
    pub fn between(old: &str, new: &'a str) -> Self {
        let same_start = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
        let start = old.floor_char_boundary(same_start);
        let old_rest = old[start..].bytes().rev();
        let new_rest = new[start..].bytes().rev();
        let same_end = old_rest.zip(new_rest).take_while(|(a, b)| a == b).count();
        let old_end = old.ceil_char_boundary(old.len() - same_end);
        let new_end = new.len() - (old.len() - old_end);
        Self {
            removed: start..old_end,
            inserted: &new[start..new_end],
        }
    }
}
