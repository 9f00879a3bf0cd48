//! Splits assembly text into functions. One text may hold several formats and architectures, as `cuobjdump` prints them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    Format,
    instructions::{Instruction, has_trig_threshold, mark_trig_slow_paths},
};

/// A kernel or a device function.
pub(super) struct Listed<'a> {
    pub symbol: &'a str,
    pub format: Format,
    pub architecture: Option<&'a str>,
    pub line: usize,
    pub is_kernel: bool,
    pub has_f64_parameter: bool,
    pub fp64: Vec<Instruction<'a>>,
    has_trig_threshold: bool,
    /// Which of the text's modules it is in.
    module: usize,
    /// The words of its calls, and then the functions that those name.
    mentions: Vec<&'a str>,
    callees: Vec<usize>,
}

#[derive(Default)]
struct Scanner<'a> {
    functions: Vec<Listed<'a>>,
    /// Whether the last function goes on.
    is_open: bool,
    /// In PTX, whether a `call` has yet to reach its semicolon.
    in_call: bool,
    architecture: Option<&'a str>,
    module: usize,
    /// Other machines' assembly declares functions in the same way.
    has_amdgcn: bool,
    has_directives: bool,
    /// From `.amdhsa_kernel`.
    amd_kernels: FxHashSet<&'a str>,
}

pub(super) fn functions(text: &str) -> Vec<Listed<'_>> {
    let has_amdgcn = text.contains("s_endpgm");
    let has_directives = text.contains("@function");
    let mut scanner = Scanner {
        has_amdgcn,
        has_directives,
        ..Scanner::default()
    };
    for (line, number) in text.trim_start_matches('\u{feff}').lines().zip(1..) {
        scanner.line(line.split("//").next().unwrap_or_default().trim(), number);
    }
    let Scanner {
        mut functions,
        amd_kernels,
        ..
    } = scanner;
    let by_name: FxHashMap<_, _> = functions
        .iter()
        .zip(0..)
        .map(|(f, index)| ((f.module, f.symbol), index))
        .collect();
    for function in &mut functions {
        function.callees = function
            .mentions
            .iter()
            .filter_map(|&word| by_name.get(&(function.module, word)).copied())
            .collect();
        // A disassembly does not say which functions are kernels, so there all count.
        function.is_kernel |=
            function.format == Format::Amdgcn && (amd_kernels.is_empty() || amd_kernels.contains(function.symbol));
        if function.has_trig_threshold {
            mark_trig_slow_paths(&mut function.fp64);
        }
    }
    functions
}

/// The function at `start`, and all that it calls.
pub(super) fn reachable<'f, 'a>(functions: &'f [Listed<'a>], start: usize) -> Vec<&'f Listed<'a>> {
    let mut found = vec![&functions[start]];
    let mut seen = FxHashSet::from_iter([start]);
    let mut next = 0;
    while let Some(&function) = found.get(next) {
        found.extend(
            function
                .callees
                .iter()
                .filter(|&&callee| seen.insert(callee))
                .map(|&callee| &functions[callee]),
        );
        next += 1;
    }
    found
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"_$".contains(c))
        .filter(|word| !word.is_empty())
}

/// The name that a line of PTX declares, and whether it is a kernel's.
fn ptx_declaration(line: &str) -> Option<(&str, bool)> {
    let rest = [".visible", ".weak", ".extern"]
        .iter()
        .fold(line, |rest, linkage| rest.trim_start_matches(linkage).trim_start());
    if let Some(rest) = rest.strip_prefix(".entry") {
        return Some((words(rest).next()?, true));
    }
    let rest = rest.strip_prefix(".func")?.trim_start();
    let after_results = if rest.starts_with('(') {
        rest.split_once(')')?.1
    } else {
        rest
    };
    Some((words(after_results).next()?, false))
}

/// The function that a line of AMDGCN starts: `.type NAME,@function`, or `0000000000001a00 <NAME>:` in a disassembly.
/// In an excerpt that has no directives, a plain label does.
fn amdgcn_declaration(line: &str, has_directives: bool) -> Option<&str> {
    if has_directives {
        let (name, kind) = line.strip_prefix(".type")?.split_once(',')?;
        return kind.trim_start().starts_with("@function").then(|| name.trim());
    }
    let label = line.split(';').next()?.trim_end().strip_suffix(':')?;
    let (address, name) = match label.strip_suffix('>') {
        Some(disassembled) => disassembled.split_once('<')?,
        None => (
            "",
            words(label)
                .next()
                .filter(|word| *word == label && !word.starts_with('$'))?,
        ),
    };
    let is_label = [".L", "L", "BB"].iter().any(|prefix| {
        name.strip_prefix(prefix)
            .is_some_and(|rest| *prefix == ".L" || rest.bytes().all(|b| b.is_ascii_digit() || b == b'_'))
    });
    (address.trim().bytes().all(|byte| byte.is_ascii_hexdigit()) && !is_label).then_some(name)
}

/// The architecture that a line names, if it is one that starts a module.
fn architecture(line: &str) -> Option<&str> {
    let starts = [".target", ".amdgcn_target", "code for "]
        .iter()
        .any(|prefix| line.starts_with(prefix));
    starts.then(|| words(line).find(|word| word.starts_with("sm_") || word.starts_with("gfx")))?
}

impl<'a> Scanner<'a> {
    fn open(&mut self, symbol: &'a str, format: Format, is_kernel: bool, line: usize) {
        let architecture = self.architecture;
        let module = self.module;
        let (fp64, mentions, callees, has_f64_parameter, has_trig_threshold) = Default::default();
        self.functions.push(Listed {
            symbol,
            format,
            architecture,
            line,
            is_kernel,
            has_f64_parameter,
            fp64,
            has_trig_threshold,
            module,
            mentions,
            callees,
        });
        self.is_open = true;
    }

    fn line(&mut self, line: &'a str, number: usize) {
        if let Some(name) = architecture(line) {
            (self.architecture, self.module, self.is_open) = (Some(name), self.module + 1, false);
        } else if line.contains("file format elf64-amdgpu") {
            (self.architecture, self.module, self.is_open) = (None, self.module + 1, false);
        } else if let Some(name) = line.strip_prefix(".amdhsa_kernel") {
            self.amd_kernels.insert(name.trim());
        } else if let Some(name) = line
            .strip_prefix("Function :")
            .or_else(|| line.strip_prefix(".text.")?.strip_suffix(':'))
        {
            self.open(name.trim(), Format::Sass, true, number);
        } else if let Some(name) = amdgcn_declaration(line, self.has_directives).filter(|_| self.has_amdgcn) {
            self.open(name, Format::Amdgcn, false, number);
        } else {
            if let Some((name, is_kernel)) = ptx_declaration(line) {
                self.open(name, Format::Ptx, is_kernel, number);
            }
            if self.is_open {
                self.statements(line, number);
            }
        }
    }

    fn statements(&mut self, line: &'a str, number: usize) {
        let Some(function) = self.functions.last_mut() else {
            return;
        };
        let format = function.format;
        function.has_trig_threshold |= has_trig_threshold(line);
        match format {
            Format::Ptx => {
                function.has_f64_parameter |= line.contains(".param .f64") && line.contains(function.symbol);
                self.in_call |= words(line).any(|word| word == "call");
                if self.in_call {
                    function.mentions.extend(words(line));
                    self.in_call = !line.contains(';');
                }
                let statements = line.split(';').map(|text| {
                    text.rsplit(": ")
                        .next()
                        .unwrap_or(text)
                        .trim_start_matches(['{', ' ', '\t'])
                });
                function
                    .fp64
                    .extend(statements.filter_map(|statement| Instruction::read(format, statement, number)));
            }
            Format::Sass => {
                let statement = line.split_once("*/").and_then(|(_, rest)| rest.split(';').next());
                function.fp64.extend(
                    statement
                        .and_then(|text| Instruction::read(format, text.trim_start_matches(['{', ' ', '\t']), number)),
                );
            }
            Format::Amdgcn => {
                if line.contains("@rel32") || line.contains("@gotpcrel32") {
                    function.mentions.extend(words(line));
                }
                function.fp64.extend(Instruction::read(format, line, number));
            }
        }
    }
}
