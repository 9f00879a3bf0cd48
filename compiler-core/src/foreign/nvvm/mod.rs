//! Functions of `nvvm.mma.sync`, in MLIR's LLVM dialect: verified against what the hardware has, and turned into PTX.

mod attributes;
mod emit;
mod forms;
mod parse;
mod verify;

use crate::{
    Compilation, Diagnostic, DotReport, Kernel, Options, RemarkKind, Resources, Span, Target, ir::MAX_SOURCE_BYTES,
    syntax::MAX_ERRORS,
};
use forms::Element;

/// The type of a value that fills one register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Register {
    I32,
    F32,
    F64,
    F16Pair,
    BF16Pair,
}

impl Register {
    const ALL: [Self; 5] = [Self::I32, Self::F32, Self::F64, Self::F16Pair, Self::BF16Pair];

    fn name(self) -> &'static str {
        match self {
            Self::I32 => "i32",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::F16Pair => "vector<2xf16>",
            Self::BF16Pair => "vector<2xbf16>",
        }
    }
}

/// One register's worth of a value. A struct is a list of these.
#[derive(Clone, Copy)]
struct Part {
    ty: Register,
    /// Unique in its function.
    number: usize,
}

#[derive(Default)]
struct Function {
    name: String,
    span: Span,
    parameters: Vec<(String, Span, Part)>,
    constants: Vec<(Part, u64)>,
    mmas: Vec<Mma>,
    returned: Vec<Part>,
    /// How many parts there are.
    parts: usize,
}

/// An attribute's value, and where it is written.
type Placed<T> = (T, Span);

/// Each array holds the fact for A, then for B, then for C if it has a third.
struct Mma {
    span: Span,
    shape: Placed<[u32; 3]>,
    /// Whether it is stored by column.
    layouts: [Placed<bool>; 2],
    multiplicands: [Option<Placed<Element>>; 2],
    saturates: Option<Span>,
    /// `xor` or `and`.
    bit_op: Option<Placed<&'static str>>,
    operands: [Vec<Part>; 3],
    results: Vec<Part>,
}

/// Whether `source` is such a file, and not Triton's IR or Python.
pub(crate) fn is_nvvm(source: &str) -> bool {
    let has = |name| {
        source.contains(name)
            && source
                .lines()
                .any(|line| line.split("//").next().is_some_and(|code| code.contains(name)))
    };
    source.len() <= MAX_SOURCE_BYTES && has("nvvm.mma.sync") && !has("tt.func") && !has("@triton.")
}

pub(crate) fn compile(source: &str, options: &Options) -> Compilation {
    let target = options.target.unwrap_or_default();
    let (functions, mut diagnostics) = parse::functions(source);
    let mut mnemonics = Vec::new();
    let mut dots = Vec::new();
    for mma in functions.iter().flat_map(|function| &function.mmas) {
        match verify::mnemonic(mma, target) {
            Ok(mnemonic) => {
                dots.push(report(mma, &mnemonic, target));
                mnemonics.push(mnemonic);
            }
            Err(error) => diagnostics.push(*error),
        }
    }
    tiny_sort::stable::sort_by_key(&mut diagnostics, |diagnostic| diagnostic.span);
    diagnostics.truncate(MAX_ERRORS);
    let first = functions.first().filter(|_| diagnostics.is_empty());
    let Some(first) = first else {
        return Compilation {
            diagnostics,
            ..Compilation::default()
        };
    };
    diagnostics.extend(
        functions
            .iter()
            .flat_map(|function| &function.mmas)
            .filter_map(verify::doubt),
    );
    diagnostics.extend(dots.iter().map(|dot| {
        let message = format!("this runs as {}", dot.instruction);
        Diagnostic::remark("dot-matrix-unit", RemarkKind::Passed, dot.span, message)
            .field("instruction", &dot.instruction)
    }));
    let kernel = Kernel {
        entry: emit::symbol(&first.name),
        target,
        num_warps: 1,
        num_stages: 1,
        threads: target.warp_size(),
        shared_bytes: 0,
        parameters: emit::parameters(first),
        write_only: Vec::new(),
        assumed_apart: Vec::new(),
        asm: emit::module(&functions, &mnemonics, target),
        dots,
        shared_buffers: Vec::new(),
        tensor_buffers: Vec::new(),
        resources: Resources {
            estimated: true,
            ..Resources::default()
        },
        values: Vec::new(),
        shared_accesses: Vec::new(),
        placements: Vec::new(),
        calls: Vec::new(),
        as_written: false,
    };
    Compilation {
        diagnostics,
        kernel: Some(kernel),
        ..Compilation::default()
    }
}

fn report(mma: &Mma, mnemonic: &str, target: Target) -> DotReport {
    let shape @ [m, n, k] = mma.shape.0;
    let request = format!("{m}x{n}x{k} nvvm.mma.sync on {target}, 1 warp");
    // Triton does not read this dialect.
    DotReport {
        span: mma.span,
        shape,
        request,
        instruction: mnemonic.into(),
        triton: "error".into(),
        warps: [1, 1],
        candidates: Vec::new(),
    }
}
