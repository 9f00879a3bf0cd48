mod fixes;
mod forms;
mod gluon;
mod recovery;

use super::*;
use crate::{Language, LineIndex, Severity, python_to_ir};

fn options() -> Options {
    Options {
        language: Language::Python,
        ..Options::default()
    }
}

fn ir(source: &str) -> String {
    python_to_ir(source, &options())
        .unwrap_or_else(|errors| panic!("{errors:?}"))
        .text
}

/// The code, the line and the text of each error.
fn errors(source: &str) -> Vec<(String, u32, &str)> {
    let lines = LineIndex::new(source);
    let found = read(source, &options()).err().unwrap_or_default();
    let place = |error: &Diagnostic| {
        (
            error.code.to_string(),
            lines.position(error.span.start).line,
            &source[error.span.start as usize..error.span.end as usize],
        )
    };
    found
        .iter()
        .filter(|error| error.severity == Severity::Error)
        .map(place)
        .collect()
}

fn kernel(body: &str) -> String {
    format!(
        "@triton.jit\ndef k(p_ptr, n):\n{}\n",
        body.lines()
            .map(|line| format!("    {line}"))
            .collect::<Vec<_>>()
            .join("\n")
    )
}

const FILE: &str = r#"import torch
import triton
from triton import language as lang

SHIFT = 2**3

@triton.jit
def double(x):
    return x * 2

@triton.autotune(configs=[triton.Config({"BLOCK": size}, num_warps=8) for size in (256, 512)], key=["n"])
@triton.heuristics({"HAS_BIAS": lambda args: args["bias"] is not None})
@triton.jit
def scale(x, bias, n, eps, step: lang.int64, BLOCK: lang.constexpr, HAS_BIAS: lang.constexpr, MODE: lang.constexpr):
    at = x + lang.arange(0, BLOCK) * step
    lang.store(at, double(lang.load(at)) + eps + SHIFT, mask=n > 0)

def host(x):
    mode = "fast"
    scale[(triton.cdiv(x.numel(), 256),)](x.to(torch.bfloat16), None, x.numel(), 1e-5, 1, MODE=mode)
"#;

#[test]
fn the_form_is_filled_from_the_file() {
    let kernels = python_kernels(FILE, &options());
    assert_eq!(
        kernels.iter().map(|kernel| &*kernel.name).collect::<Vec<_>>(),
        ["scale", "double"]
    );
    let PythonKernel {
        specialization: Specialization {
            signature, constants, ..
        },
        parameters,
        num_warps,
        ..
    } = &kernels[0];
    assert_eq!(
        format!("{signature:?}"),
        r#"{"eps": "fp32", "n": "i32", "step": "i64", "x": "*bf16"}"#
    );
    assert_eq!(
        format!("{constants:?}"),
        r#"{"BLOCK": Int(256), "HAS_BIAS": Bool(false), "MODE": Text("fast"), "bias": None}"#
    );
    let guessed: Vec<_> = parameters
        .iter()
        .filter(|parameter| parameter.guessed)
        .map(|parameter| &*parameter.name)
        .collect();
    assert_eq!((guessed, *num_warps), (vec!["n", "HAS_BIAS"], Some(8)));
    assert!(ir(FILE).contains("dense<8.0> : tensor<256xf32>"));
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let forms = [
        format!("\u{feff}{FILE}"),
        FILE.replace('\n', "\r\n"),
        FILE.replace("    ", "\t"),
        FILE.trim_end().into(),
        FILE.replace(":\n", ":  # größer → 更大\n"),
        format!("!pip install triton\n{FILE}"),
    ];
    for form in forms {
        assert_eq!(ir(&form), ir(FILE), "{form}");
    }
}

#[test]
fn each_op_keeps_its_place_in_the_python() {
    let listing = python_to_ir(FILE, &options()).unwrap();
    let source_of = |op: &str| {
        let span = listing.spans[listing.text.lines().position(|line| line.contains(op)).unwrap()].unwrap();
        &FILE[span.start as usize..span.end as usize]
    };
    assert_eq!(
        [source_of("tt.load"), source_of("arith.mulf")],
        ["lang.load(at)", "x * 2"]
    );
}

#[test]
fn errors_are_named_at_their_places_and_do_not_cascade() {
    let body = "a = tl.arange(0, 3)\nb = a + 1\nc = tl.lod(p_ptr)\nd = helpers.f(n)\nfor i in range(n):\n    n = 1.5\n    break\n\
                tl.static_assert(1 > 2, 'no')\ne = tl.arange(0, 4) + tl.arange(0, 8)\ntl.load(p_ptr, msk=1)\ntl.store(p_ptr, i)";
    let source = format!("import helpers\n{}", kernel(body));
    let expected = [
        ("invalid-shape", 4, "tl.arange(0, 3)"),
        ("unsupported", 6, "tl.lod"),
        ("missing-module", 7, "helpers.f"),
        ("type-mismatch", 8, "for i in range(n)"),
        ("unsupported", 10, "break"),
        ("static-assertion-failed", 11, "tl.static_assert(1 > 2, 'no')"),
        ("type-mismatch", 12, "tl.arange(0, 4) + tl.arange(0, 8)"),
        ("invalid-call", 13, "tl.load(p_ptr, msk=1)"),
    ];
    assert_eq!(
        errors(&source),
        expected.map(|(code, line, text)| (code.to_owned(), line, text))
    );
    assert_eq!(errors("def k(:\n    pass\n")[0].0, "syntax");
    assert_eq!(errors("x = 1\n")[0].0, "no-kernel");
}

#[test]
fn only_the_files_that_the_kernel_needs_are_loaded() {
    let source = format!(
        "from pack.ops import twice\nfrom pack import unused\n{}",
        kernel("tl.store(p_ptr, twice(n))")
    );
    let files = [
        (
            "pack/ops.py",
            "from .settings import FACTOR\n@triton.jit\ndef twice(x):\n    return x * FACTOR\n",
        ),
        (
            "pack/settings.py",
            "import os\nFACTOR = 2 if os.environ.get('WIDE', '0') == '0' else 4\n",
        ),
        ("pack/unused.py", ""),
    ];
    let mut options = options();
    options.load_imports(&source, |path| {
        files.iter().find(|file| file.0 == path).map(|file| file.1.into())
    });
    assert_eq!(
        options.python.files.keys().collect::<Vec<_>>(),
        ["pack/ops.py", "pack/settings.py"]
    );
    assert!(
        python_to_ir(&source, &options)
            .unwrap()
            .text
            .contains("arith.constant 2 : i32")
    );
}

#[test]
fn a_constant_that_depends_on_the_host_gets_a_warning() {
    let source = format!(
        "import torch\nif torch.backends.mps:\n    W = 64\nelse:\n    W = 32\n{}",
        kernel("tl.store(p_ptr, W)")
    );
    let (_, remarks) = read(&source, &options()).unwrap();
    assert!(
        remarks[0].code == "condition-assumed" && remarks[0].message.contains("`64`"),
        "{remarks:?}"
    );
}

#[test]
fn the_host_is_taken_to_have_the_target() {
    let host = "import torch\nfrom vllm.triton_utils import tl, triton\nimport triton.profiler.language as pl\n\
                def is_hip():\n    return triton.runtime.driver.active.get_current_target().backend == 'hip'\n\
                W = 1 if is_hip() or torch.version.hip else torch.cuda.get_device_capability()[0]\n";
    let source = format!(
        "{host}{}",
        kernel("with pl.scope('all'):\n    tl.store(p_ptr, W + 0.5)")
    );
    assert!(ir(&source).contains("9.5 : f32"));
    let on_amd = Options {
        target: Some(Target::Gfx942),
        ..options()
    };
    assert!(python_to_ir(&source, &on_amd).unwrap().text.contains("1.5 : f32"));
}

#[test]
fn a_constant_that_host_code_changes_is_not_read_as_it_began() {
    for change in [
        "SIZES.append(2)",
        "SIZES[0] = 2",
        "for i in range(3):\n    SIZES.append(i)",
    ] {
        let source = format!("SIZES = [1]\n{change}\n{}", kernel("tl.store(p_ptr, SIZES[-1])"));
        assert_eq!(errors(&source)[0].0, "unsupported", "{change}");
    }
}

#[test]
fn past_a_limit_the_answer_is_a_refusal() {
    let bodies = [
        "for i in tl.static_range(1 << 40):\n    n += 1".to_owned(),
        "for i in tl.static_range(1 << 40):\n    pass".into(),
        "k(p_ptr, n)".into(),
        "x = [n] * 10**30".into(),
        "x = (n, n)\nfor i in tl.static_range(99):\n    x = (x, x)".into(),
        format!("x = n{}", " + n".repeat(300)),
        format!("x = n{}", ".T".repeat(100_000)),
    ];
    for body in bodies {
        assert_eq!(errors(&kernel(&body))[0].0, "limit-exceeded", "{body:.60}");
    }
    for nested in ["(", "-", "lambda a, b: ", "1 if n else "] {
        assert!(!errors(&kernel(&format!("x = {}1", nested.repeat(100_000)))).is_empty());
    }
}

/// Whatever a slip of the keyboard leaves is either refused with a reason, or valid IR.
#[test]
fn damaged_kernels_never_panic() {
    let source = include_str!("../../../../../conformance/data/python/language.py");
    let words: Vec<_> = source
        .split_inclusive([' ', '(', ')', ',', '.', '[', ']', '\n'])
        .collect();
    let mut state = 1u64;
    let mut below = |limit: usize| {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    for _ in 0..std::env::var("TILESCOPE_MUTATIONS").map_or(10, |count| count.parse().unwrap()) * 30 {
        let mut damaged = words.clone();
        let at = below(words.len());
        let alike: Vec<_> = words
            .iter()
            .filter(|word| word.bytes().last() == words[at].bytes().last())
            .collect();
        damaged[at] = alike[below(alike.len())];
        let mut options = options();
        let nearest = words[..at].iter().rev().find(|word| word.starts_with("check_"));
        options.python.specialization.kernel = Some(
            nearest
                .map_or("check_control", |word| word.trim_end_matches(['(', '\n']))
                .into(),
        );
        let types = [
            ("reals", "*fp32"),
            ("whole", "*i32"),
            ("out", "*fp32"),
            ("counts", "*i32"),
        ];
        options.python.specialization.signature = types.map(|(name, ty)| (name.into(), ty.into())).into();
        match read(&damaged.concat(), &options) {
            Ok((module, _)) => assert_eq!(crate::verify::module(&module), [], "{}", damaged.concat()),
            Err(errors) => assert_eq!(errors.first().map(|error| error.severity), Some(Severity::Error)),
        }
    }
}

#[test]
fn an_annotated_type_overrides_the_signature() {
    let mut options = options();
    options
        .python
        .specialization
        .signature
        .insert("step".into(), "i32".into());
    assert!(python_to_ir(FILE, &options).unwrap().text.contains("%step: i64"));
}
