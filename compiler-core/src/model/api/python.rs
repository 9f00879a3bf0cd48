//! What callers say about a Python file, and what they can learn of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Memo;
use crate::Span;

/// How to compile a Python file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PythonOptions {
    pub specialization: Specialization,
    /// The text of the files that imports may reach, by paths such as `package/helpers.py`.
    pub files: BTreeMap<String, String>,
    /// Whether a kernel is compiled although a statement that it does not need has a syntax error. The error is still
    /// reported.
    pub skip_broken: bool,
    #[serde(skip)]
    pub(crate) memo: Memo,
}

/// Which kernel to compile, and for which arguments. Whatever is left out is taken from the file, or guessed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Specialization {
    /// The file's dotted name, from which its relative imports start.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub module: Option<String>,
    /// A name, or `NAME@LINE` for the one of several that is defined on that line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kernel: Option<String>,
    /// Which of the kernel's autotune configs fills in what is left out, counted from 0. By default, the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<usize>,
    /// Other files that may launch the kernel, by their paths among the imports. They count if its own does not.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub launchers: Vec<String>,
    /// The types of the arguments that a launch passes, as Triton spells them: `*fp16`, `i32`.
    pub signature: BTreeMap<String, String>,
    /// The arguments that are fixed at compile time.
    pub constants: BTreeMap<String, Constant>,
    /// By default, the pointers, and the integers whose types were guessed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub divisible_by_16: Option<Vec<String>>,
}

/// A value known at compile time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
#[non_exhaustive]
pub enum Constant {
    None,
    Bool(bool),
    Int(i64),
    /// An integer too large for `Int`.
    Unsigned(u64),
    Float(f64),
    Text(String),
    List(Vec<Constant>),
    /// An expression in the file's scope, such as `tl.float32`.
    Python {
        python: String,
    },
}

/// One `triton.Config` of a kernel's `triton.autotune`.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct AutotuneConfig {
    /// For the kernel's parameters.
    pub constants: BTreeMap<String, Constant>,
    pub num_warps: Option<u32>,
    pub num_stages: Option<u32>,
    /// Whatever else it sets, such as `maxnreg` or `waves_per_eu`.
    pub settings: BTreeMap<String, Constant>,
}

/// A jitted function, with a prefilled form for compiling it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PythonKernel {
    pub name: String,
    pub span: Span,
    /// Whether the file launches it. If not, it may be a helper.
    pub launched: bool,
    pub parameters: Vec<PythonParameter>,
    /// Has an entry for every parameter.
    pub specialization: Specialization,
    /// From the first autotune config, or from a launch.
    pub num_warps: Option<u32>,
    pub num_stages: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PythonParameter {
    pub name: String,
    /// Whether its entry is among the constants, and not in the signature.
    pub constexpr: bool,
    /// Whether the file gave no answer, so that the entry rests on the parameter's name and uses.
    pub guessed: bool,
    /// Whether it is annotated as a `tl.constexpr`.
    pub declared_constexpr: bool,
    pub origin: ArgumentOrigin,
}

/// Where a parameter's type or value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ArgumentOrigin {
    /// The caller's [`Specialization`].
    Given,
    /// The parameter's annotation, or the signature that Inductor writes above its kernels.
    Annotation,
    /// The first autotune config.
    Autotune,
    /// A launch in the file.
    Launch,
    /// The parameter's default.
    Default,
    /// A rule of `triton.heuristics`.
    Heuristic,
    /// The parameter's name and uses.
    Guess,
}
