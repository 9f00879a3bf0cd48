use std::path::{Path, PathBuf};

use super::print;
use crate::{Diagnostic, LineIndex, Options, program::read};

fn ir_files(folder: &Path, found: &mut Vec<PathBuf>) {
    for path in std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            ir_files(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "ttir") {
            found.push(path);
        }
    }
}

fn reprint(source: &str) -> Result<String, Vec<Diagnostic>> {
    let (module, _) = read(source, &Options::default())?;
    let attributes = module
        .target
        .zip(module.num_warps)
        .map(|(target, num_warps)| super::ModuleAttributes {
            target,
            num_warps,
            max_registers: module.max_registers,
            as_written: module.as_written,
        });
    let texts = module.functions.iter().map(|function| print(function, attributes).text);
    Ok(texts.collect())
}

#[test]
fn real_kernels_read_and_print_back() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let mut files = Vec::new();
    ir_files(&root.join("bench/kernels"), &mut files);
    ir_files(&root.join("conformance/data/ops"), &mut files);
    match std::env::var_os("TILESCOPE_CORPUS") {
        Some(corpus) => ir_files(Path::new(&corpus), &mut files),
        None => eprintln!("skipped the corpus: TILESCOPE_CORPUS is not set"),
    }
    let labels = |text: &str| text.lines().filter(|line| !line.contains("^bb")).collect::<String>();
    for file in files {
        let source = std::fs::read_to_string(&file).unwrap();
        let once =
            reprint(&source).unwrap_or_else(|errors| panic!("{}: {:?}", file.display(), places(&source, &errors)));
        let twice = reprint(&once).unwrap_or_else(|errors| panic!("{once}\n{:?}", places(&once, &errors)));
        assert_eq!(labels(&once), labels(&twice), "{}", file.display());
    }
}

fn places(source: &str, errors: &[Diagnostic]) -> Vec<String> {
    let lines = LineIndex::new(source);
    errors
        .iter()
        .map(|error| format!("{}: {}", lines.position(error.span.start).line, error.message))
        .collect()
}

/// The codes and lines of the errors in `source`.
fn errors(source: &str) -> Vec<(String, u32)> {
    let lines = LineIndex::new(source);
    let found = reprint(source).err().unwrap_or_default();
    found
        .iter()
        .map(|error| (error.code.to_string(), lines.position(error.span.start).line))
        .collect()
}

fn assert_errors(source: &str, expected: &[(&str, u32)]) {
    let expected: Vec<_> = expected.iter().map(|&(code, line)| (code.to_owned(), line)).collect();
    assert_eq!(
        errors(source),
        expected,
        "{:?}",
        reprint(source).map_err(|errors| places(source, &errors))
    );
}

const KERNEL: &str = "tt.func public @k(%p: !tt.ptr<f32>, %n: i32) {
  %x = tt.load %p : !tt.ptr<f32>
  %y = arith.addf %x, %x : f32
  tt.store %p, %y : !tt.ptr<f32>
  tt.return
}
";

#[test]
fn files_read_the_same_however_they_were_saved() {
    let forms = [
        format!("module {{\n{KERNEL}}}"),
        format!("\u{feff}{KERNEL}"),
        KERNEL.replace('\n', "\r\n"),
        KERNEL.replace("  ", "\t"),
        KERNEL.trim_end().to_owned(),
        KERNEL.replace('\n', " "),
        KERNEL.replace('\n', " // größer → 更大\n"),
        KERNEL.replace("%x : f32", "%x : f32 loc(fused<\"a)\">[\"données/k.py\":3:4, #loc7])"),
        format!("// -----// IR Dump After Inliner (inline) ('builtin.module' operation) //----- //\n{KERNEL}"),
        format!("{KERNEL}{{-#\n  external_resources: {{ mlir_reproducer: {{ pipeline: \"any(cse)\" }} }}\n#-}}\n"),
    ];
    for form in forms {
        assert_eq!(reprint(&form), reprint(KERNEL), "{form}");
    }
}

#[test]
fn the_generic_form_means_the_same() {
    let generic = r#""builtin.module"() ({
  "tt.func"() <{function_type = (!tt.ptr<f32>, i32) -> (), sym_name = "k", sym_visibility = "public"}> ({
  ^bb0(%p: !tt.ptr<f32>, %n: i32):
    %x = "tt.load"(%p) <{cache = 1 : i32, evict = 1 : i32, isVolatile = false, operandSegmentSizes = array<i32: 1, 0, 0>}> : (!tt.ptr<f32>) -> f32
    %y = "arith.addf"(%x, %x) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
    "tt.store"(%p, %y) <{boundaryCheck = array<i32>}> : (!tt.ptr<f32>, f32) -> ()
    "tt.return"() : () -> ()
  }) {noinline = false} : () -> ()
}) : () -> ()"#;
    assert_eq!(reprint(generic), reprint(KERNEL));
}

#[test]
fn each_error_is_reported_once_at_its_line() {
    let source = "tt.func @k(%p: !tt.ptr<f32>, %n: i32) {
  %a = arith.addi %n,
  %b = arith.muli %a, %a : i32
  %c = tt.lod %p : !tt.ptr<f32>
  scf.for %i = %n to %n step %n : i32 {
    %d = arith.addf %n, %n : i32
    %e = arith.addi %i, %missing : i32
  }
  %f = tt.make_range {end = 3 : i32, start = 0 : i32} : tensor<3xi32>
  %g = arith.addi %n, %n : i64
  %b = arith.constant 300 : i8
  %h = arith.addi %i, %n : i32
  tt.return
}";
    let missing = "undefined-name";
    let mismatch = "type-mismatch";
    let expected = [
        ("syntax", 2),
        ("unsupported", 4),
        (mismatch, 6),
        (missing, 7),
        ("invalid-shape", 9),
        (mismatch, 10),
        (mismatch, 11),
        (missing, 12),
    ];
    assert_errors(source, &expected);
    assert_errors(&KERNEL.replace("  tt.return\n", ""), &[("invalid-structure", 1)]);
    assert_errors(&KERNEL.replace('}', ""), &[("syntax", 1)]);
    assert_errors("", &[("no-kernel", 1)]);
}

#[test]
fn a_math_function_gives_its_own_kind_of_number() {
    let kernel =
        |name, result| format!("tt.func @k(%x: f32) {{\n%y = \"{name}\"(%x) : (f32) -> {result}\ntt.return\n}}");
    for (name, right, wrong) in [("math.exp", "f32", "i32"), ("math.isnan", "i1", "f32")] {
        assert_errors(&kernel(name, right), &[]);
        assert_errors(&kernel(name, wrong), &[("type-mismatch", 2)]);
    }
}

#[test]
fn a_value_must_dominate_its_uses() {
    let source = "tt.func @k(%c: i1) {
  cf.cond_br %c, ^a, ^b
^a:
  %x = arith.constant 1 : i32
  cf.br ^b
^b:
  %y = arith.addi %x, %x : i32
  tt.return
}";
    assert_errors(source, &[("undefined-name", 7)]);
}

#[test]
fn other_files_are_named_for_what_they_are() {
    let files = [
        (
            "//\n// Generated by LLVM NVPTX Back-End\n//\n.version 8.7\n.target sm_90a\n",
            "PTX",
        ),
        (
            "; ModuleID = 'LLVMDialectModule'\ndefine ptx_kernel void @k() {\n}",
            "LLVM IR",
        ),
        ("\t.amdgcn_target \"amdgcn-amd-amdhsa--gfx942\"\n", "AMDGCN"),
        ("\x7fELF\x02\x01\0", "binary"),
        ("{\"hash\": \"5e\"}", "JSON"),
        ("import triton\n", "Python"),
    ];
    for (text, what) in files {
        let found = reprint(text).unwrap_err();
        assert!(
            found.len() == 1 && found[0].code == "not-triton-ir" && found[0].message.contains(what),
            "{found:?}"
        );
    }
    let staged = "%s = triton_gpu.alloc_tensor : tensor<16xf32>";
    assert_errors(
        &KERNEL.replace("%y = arith.addf %x, %x : f32", staged),
        &[("already-pipelined", 3)],
    );
}

#[test]
fn past_a_limit_the_answer_is_a_refusal() {
    let aliases: String = (1..100).map(|n| format!("#a{n} = [#a{}]\n", n - 1)).collect();
    let sources = [
        " ".repeat(crate::ir::MAX_SOURCE_BYTES + 1),
        format!("tt.func @k(%c: i1) {{\n{}", "scf.if %c {\n".repeat(10_000)),
        format!("#a = {}", "[".repeat(10_000)),
        format!("#a0 = []\n{aliases}"),
        "module {\n".repeat(10_000),
        format!("tt.func @k() {{\n{}}}", "gpu.barrier\n".repeat(crate::ir::MAX_OPS + 1)),
    ];
    for source in sources {
        assert!(
            errors(&source).iter().any(|(code, _)| code == "limit-exceeded"),
            "{source:.80}"
        );
    }
    assert_errors(
        "tt.func @k(%x: tensor<2048x1024xf32>) { tt.return }",
        &[("invalid-shape", 1)],
    );
}

fn layout_of(ty: &str) -> crate::layout::Layout {
    let source = format!("tt.func @k(%x: {ty}) {{ tt.return }}");
    let layout = |source: &str| {
        read(source, &Options::default()).unwrap().0.functions[0]
            .values
            .values()
            .next()
            .unwrap()
            .ty
            .layout()
            .unwrap()
            .clone()
    };
    assert_eq!(layout(&reprint(&source).unwrap()), layout(&source));
    layout(&source)
}

#[test]
fn layout_attributes_become_linear_maps() {
    let mma = "#ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 2], instrShape = [16, 8]}>";
    let mfma = "#ttg.amd_mfma<{version = 3, warpsPerCTA = [2, 1], instrShape = [16, 16, 16], isTransposed = true}>";
    let wmma = "#ttg.amd_wmma<{version = 1, isTranspose = false, ctaLayout = {warp = [[0, 1]]}}>";
    let cases: [(String, [&[u32]; 3]); 6] = [
        (
            format!("32x32xf32, {mma}"),
            [&[1, 256, 16], &[2, 4, 32, 64, 128], &[8, 512]],
        ),
        (
            format!("32x16xf16, #ttg.dot_op<{{opIdx = 0, parent = {mma}, kWidth = 2}}>"),
            [&[1, 128, 8], &[2, 4, 16, 32, 64], &[0, 256]],
        ),
        (
            format!("32xf32, #ttg.slice<{{dim = 1, parent = {mma}}}>"),
            [&[8], &[0, 0, 1, 2, 4], &[0, 16]],
        ),
        (
            format!("32x16xf32, {mfma}"),
            [&[1, 2], &[16, 32, 64, 128, 4, 8], &[256]],
        ),
        (
            format!("16x16xf16, #ttg.dot_op<{{opIdx = 1, parent = {mfma}, kWidth = 4}}>"),
            [&[16, 32], &[1, 2, 4, 8, 64, 128], &[0]],
        ),
        (
            format!("16x32xf32, {wmma}"),
            [&[64, 128, 256], &[1, 2, 4, 8, 32], &[16]],
        ),
    ];
    for (ty, expected) in cases {
        let layout = layout_of(&format!("tensor<{ty}>"));
        assert_eq!([&layout.registers[..], &layout.lanes, &layout.warps], expected, "{ty}");
    }
}

#[test]
fn locations_are_stripped_but_strings_are_not() {
    let text = "#loc = loc(\"k.py\":1:0)\ntt.print \"loc(x)\" : %loc : i32 loc(callsite(#loc at #loc)) // loc(\n";
    assert_eq!(
        super::strip_locations(text),
        "tt.print \"loc(x)\" : %loc : i32 // loc(\n"
    );
}

/// Whatever a slip of the keyboard leaves is either refused, or can be legalised.
#[test]
fn damaged_kernels_never_panic() {
    let mut files = Vec::new();
    ir_files(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("../conformance/data/ops"),
        &mut files,
    );
    files.sort();
    let mut state = 1u64;
    let mut below = |limit: usize| {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        (state >> 33) as usize % limit
    };
    let rounds = std::env::var("TILESCOPE_MUTATIONS").map_or(10, |count| count.parse().unwrap());
    for file in files {
        let source = super::strip_locations(&std::fs::read_to_string(file).unwrap());
        let words: Vec<_> = source.split_inclusive([' ', '<', '(', 'x', '\n']).collect();
        for _ in 0..rounds {
            let mut damaged = words.clone();
            let at = below(words.len());
            let alike: Vec<_> = words
                .iter()
                .filter(|word| word.bytes().next() == words[at].bytes().next())
                .collect();
            match below(6) {
                0 => damaged.truncate(at),
                1 => damaged[at] = "",
                2 => damaged[at] = words[below(words.len())],
                _ => damaged[at] = alike[below(alike.len())],
            }
            let Ok((module, _)) = read(&damaged.concat(), &Options::default()) else {
                continue;
            };
            let Ok(mut function) = crate::legalize::inline(module) else {
                continue;
            };
            if crate::legalize::expand(&mut function, false).is_ok() {
                assert_eq!(crate::verify::function(&function), [], "{}", damaged.concat());
            }
        }
    }
}
