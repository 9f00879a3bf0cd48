//! Finds FP64 that nobody asked for in compiled kernels: PTX, SASS as `cuobjdump` or `nvdisasm` prints it, and AMDGCN
//! as a compiler or `llvm-objdump` prints it.

mod demangle;
mod instructions;
mod scan;

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::prose;
use demangle::demangle;
use instructions::{Instruction, Role};
use scan::Listed;

/// The kind of assembly that a kernel was found in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Format {
    Ptx,
    Sass,
    Amdgcn,
}

/// What a kernel's FP64 instructions come to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// It has none.
    Clean,
    /// All are in the path that `sinf`, `cosf` and `tanf` take for arguments beyond 105615.
    TrigSlowPath,
    /// Its signature has a double.
    Deliberate,
    /// Its name does not give a signature, and it widens no f32, so its data is probably f64.
    Undetermined,
    /// It computes in FP64, and its signature has no double.
    Promotion,
}

/// One kernel, together with the functions that it calls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finding {
    pub symbol: String,
    /// The demangled signature, or the symbol again if that is not mangled.
    pub name: String,
    pub format: Format,
    /// Such as `sm_90` or `gfx942`, if the text says.
    pub architecture: Option<String>,
    /// The line, from 1, of its first FP64 instruction outside the slow path, or else the line on which it starts.
    pub line: usize,
    pub verdict: Verdict,
    /// How often each FP64 mnemonic occurs, outside the slow path.
    pub counts: BTreeMap<String, u32>,
    /// How many FP64 instructions the slow path has.
    pub trig_slow_path: u32,
}

/// A finding for each kernel in `text`. There are none if it is not assembly.
pub fn audit(text: &str) -> Vec<Finding> {
    let functions = scan::functions(text);
    let kernels = (0..functions.len()).filter(|&index| functions[index].is_kernel);
    kernels
        .map(|index| judge(&functions[index], scan::reachable(&functions, index)))
        .collect()
}

fn judge(kernel: &Listed, reachable: Vec<&Listed>) -> Finding {
    let all = reachable.iter().flat_map(|function| &function.fp64);
    let (slow, own): (Vec<&Instruction>, Vec<_>) = all.partition(|instruction| instruction.in_trig_slow_path);
    let mut counts = BTreeMap::new();
    own.iter()
        .for_each(|instruction| *counts.entry(instruction.mnemonic.to_owned()).or_default() += 1);
    let signature = demangle(kernel.symbol);
    let has = |role| own.iter().any(|instruction| instruction.role == role);
    let verdict = match &signature {
        _ if own.is_empty() && slow.is_empty() => Verdict::Clean,
        _ if own.is_empty() => Verdict::TrigSlowPath,
        Some(signature) if names_double(signature) => Verdict::Deliberate,
        Some(_) => Verdict::Promotion,
        None if kernel.has_f64_parameter => Verdict::Deliberate,
        None if has(Role::Widens) || has(Role::FromInteger) && has(Role::Narrows) => Verdict::Promotion,
        None => Verdict::Undetermined,
    };
    Finding {
        symbol: kernel.symbol.into(),
        name: signature.unwrap_or_else(|| kernel.symbol.into()),
        format: kernel.format,
        architecture: kernel.architecture.map(String::from),
        line: own.first().map_or(kernel.line, |instruction| instruction.line),
        verdict,
        counts,
        trig_slow_path: slow.len() as u32,
    }
}

/// Whether `double` or a vector of them occurs as a type, and not merely in a name such as `double_buffered`.
fn names_double(signature: &str) -> bool {
    let mut words = signature.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.any(|word| {
        matches!(
            word.strip_prefix("double"),
            Some("" | "1" | "2" | "3" | "4" | "4_16a" | "4_32a")
        )
    })
}

impl Finding {
    /// How many FP64 instructions it has, outside the slow path.
    pub fn total(&self) -> u32 {
        self.counts.values().sum()
    }
}

/// What was found, in one sentence that does not name the kernel.
impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let slow_path = format!(
            "{} in the slow path of sinf and cosf, for arguments beyond 105615",
            self.trig_slow_path
        );
        let why = match self.verdict {
            Verdict::Clean => return f.write_str("no FP64 instructions"),
            Verdict::TrigSlowPath => return write!(f, "no FP64 instructions but {slow_path}"),
            Verdict::Deliberate => "and a double in its signature",
            Verdict::Undetermined => "on data that is probably f64: it has no signature to read, and widens no f32",
            Verdict::Promotion if self.name == self.symbol => "on values converted to f64; it has no signature to read",
            Verdict::Promotion => "but no double in its signature",
        };
        let mut counts: Vec<_> = self.counts.iter().collect();
        counts.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        let counts: Vec<String> = counts
            .iter()
            .map(|(mnemonic, count)| format!("{count} {mnemonic}"))
            .collect();
        write!(
            f,
            "{} ({}) {why}",
            prose::count(self.total(), "FP64 instruction"),
            counts.join(", ")
        )?;
        if self.trig_slow_path > 0 {
            write!(f, "; there are also {slow_path}")
        } else {
            Ok(())
        }
    }
}
