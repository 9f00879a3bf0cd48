//! Gluon's modules, as Python text.

use super::{definitions, python_names};

/// The package that the names below are within.
pub(crate) const PACKAGE: &str = "triton.experimental.gluon";
pub(crate) const LANGUAGE: &str = "language";
pub(crate) const TMA: &str = "language.nvidia.hopper.tma";

const LANGUAGE_TEXT: &str = concat!(
    include_str!("layouts.py"),
    include_str!("shared_layouts.py"),
    include_str!("tensors.py"),
    include_str!("memory.py"),
);

/// Each module's names, and its text.
#[rustfmt::skip]
pub(crate) const MODULES: [(&[&str], &str); 17] = [
    (&[""], include_str!("gluon.py")),
    (&["nvidia", "language.nvidia"], ""),
    (&["nvidia.hopper", "nvidia.blackwell"], include_str!("host.py")),
    (&[LANGUAGE, "language._core", "language._layouts", "language._math", "language._standard"], LANGUAGE_TEXT),
    (&["language.nvidia.ampere"], include_str!("ampere.py")),
    (
        &["language.nvidia.ampere.async_copy", "language.nvidia.hopper.async_copy", "language.nvidia.blackwell.async_copy"],
        include_str!("async_copy.py"),
    ),
    (
        &["language.nvidia.ampere.mbarrier", "language.nvidia.hopper.mbarrier", "language.nvidia.blackwell.mbarrier"],
        include_str!("mbarrier.py"),
    ),
    (&["language.nvidia.hopper"], include_str!("hopper.py")),
    (&[TMA, "language.nvidia.blackwell.tma"], include_str!("tma.py")),
    (&["language.nvidia.blackwell"], concat!(include_str!("tensor_memory.py"), include_str!("blackwell.py"))),
    (&["language.nvidia.blackwell.float2"], include_str!("float2.py")),
    (&["language.amd", "language.amd._layouts"], include_str!("amd.py")),
    (&["language.amd.cdna3"], include_str!("cdna3.py")),
    (&["language.amd.cdna4"], concat!(include_str!("cdna3.py"), include_str!("cdna4.py"))),
    (&["language.amd.cdna4.async_copy"], include_str!("lds_copy.py")),
    (&["language.amd.rdna3"], concat!("_VERSION = 1\n_TARGET = 'gfx1100'\n", include_str!("rdna.py"))),
    (&["language.amd.rdna4"], concat!("_VERSION = 2\n_TARGET = 'gfx1201'\n", include_str!("rdna.py"))),
];

/// What `gluon.language` has from `triton.language`, besides the element types.
#[rustfmt::skip]
pub(crate) const FROM_TRITON: [&str; 78] = [
    "abs", "add", "aggregate_replace", "associative_scan", "assume", "atomic_add", "atomic_and", "atomic_cas",
    "atomic_load", "atomic_max", "atomic_min", "atomic_or", "atomic_poll", "atomic_store", "atomic_xchg", "atomic_xor",
    "block_type", "broadcast", "cast", "cdiv", "ceil", "clamp", "constexpr", "cos", "cumprod", "cumsum", "device_assert",
    "device_print", "div_rn", "dtype", "erf", "exp", "exp2", "expand_dims", "expect_zero", "fdiv", "float8e4b15", "floor",
    "fma", "gather", "inline_asm_elementwise", "join", "log", "log2", "map_elementwise", "max", "max_constancy",
    "max_contiguous", "maximum", "min", "minimum", "mul", "multiple_of", "num_programs", "num_warps", "permute",
    "pointer_type", "program_id", "ravel", "reduce", "reduce_or", "reshape", "rsqrt", "sin", "split", "sqrt", "sqrt_rn",
    "static_assert", "static_print", "static_range", "sub", "sum", "tensor", "to_tensor", "tuple", "umulhi", "where",
    "xor_sum",
];

/// The names of `gluon.language`: its functions, each with its parameters, and its classes and types.
pub fn gluon_names() -> impl Iterator<Item = (&'static str, Option<String>)> {
    let functions = definitions(LANGUAGE_TEXT).map(|(name, parameters)| (name, Some(parameters)));
    let classes = LANGUAGE_TEXT
        .lines()
        .filter_map(|line| line.strip_prefix("class ")?.split(['(', ':']).next())
        .filter(|name| !name.starts_with('_'))
        .map(|name| (name, None));
    let shared = python_names().filter(|(name, parameters)| parameters.is_none() || FROM_TRITON.contains(name));
    functions
        .chain(classes)
        .chain(shared)
        .chain([("num_warps", Some(String::new()))])
}
