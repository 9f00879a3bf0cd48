//! What the form takes from the file, and what it guesses.

use super::*;

/// The first kernel's entries, in the order of its parameters.
fn entries(source: &str) -> Vec<String> {
    ir(source);
    let PythonKernel {
        parameters,
        specialization,
        ..
    } = python_kernels(source, &options()).swap_remove(0);
    let entry = |name: &String| match specialization.constants.get(name) {
        Some(value) => format!("{value:?}"),
        None => specialization.signature[name].clone(),
    };
    parameters.iter().map(|parameter| entry(&parameter.name)).collect()
}

#[test]
fn what_a_pointer_points_to_follows_from_the_use_of_what_it_loads() {
    let source = "
@triton.jit
def fetch(base, row):
    return tl.load(row * 4 + base)

@triton.jit
def k(table, SEQ_LEN, packed, keep, addresses, logits, out):
    x = fetch(table, tl.program_id(0))
    for i in range(tl.load(SEQ_LEN)):
        peer = tl.load(addresses + i).to(tl.pointer_type(tl.float32))
        tl.store(out + x, tl.exp(tl.load(logits)) * (tl.load(packed) >> 4) + tl.load(peer), mask=tl.load(keep))

torch.bfloat16
";
    assert_eq!(
        entries(source),
        ["*i32", "*i32", "*i32", "*i1", "*i64", "*fp32", "*bf16"]
    );
}

#[test]
fn constants_tuples_and_descriptors_are_guessed_from_their_uses() {
    let source = "
@triton.jit
def k(desc, strides, out, ROWS: tl.constexpr, FAST: tl.constexpr, KIND: tl.constexpr, T: tl.constexpr, N: tl.constexpr = 32):
    tl.static_assert(KIND == 'max' or KIND == 'sum')
    first = tl.program_id(0) * N
    if FAST:
        return
    x = desc.load([first, 0]).to(T)
    tl.store(out + tl.arange(0, N) * strides[0] + strides[1] + tl.sum(tl.arange(0, ROWS)), tl.sum(x, 1))
";
    let expected = [
        "tensordesc<fp32[32, 64]>",
        "(i32, i32)",
        "*fp32",
        "Int(64)",
        "Bool(false)",
        "Text(\"max\")",
    ];
    assert_eq!(entries(source)[..6], expected);
}

#[test]
fn a_launch_gives_element_types_and_unit_strides() {
    let source = "
@triton.jit(do_not_specialize=['step'])
def k(x, y, x_row, x_column, y_batch, y_row, one, step):
    at = tl.arange(0, 16)
    tile = tl.load(x + at[:, None] * x_row + at[None, :] * x_column)
    tl.store(y + y_batch + at[:, None] * y_row + at[None, :], tile + one + step)

def host(x):
    y = torch.empty((4, 16, 16), dtype=torch.int64)
    x = x.half()
    k[(1,)](x, y, x.stride(0), x.stride(1), y.stride(0), y.stride(1), 1, 1)
";
    assert_eq!(
        entries(source),
        ["*fp16", "*i64", "i32", "Int(1)", "i32", "i32", "Int(1)", "i32"]
    );
}

#[test]
fn an_argument_that_only_some_paths_leave_out_is_not_taken_for_none() {
    let source = "
@triton.jit
def k(out, bias=None):
    tl.store(out, tl.load(bias))

def host(out, wanted):
    if wanted:
        bias = make()
    else:
        bias = None
    k[(1,)](out, bias)
    k[(1,)](out, None)
";
    assert_eq!(entries(source), ["*fp32", "*fp32"]);
}

#[test]
fn configs_may_be_built_by_plain_python() {
    let source = "
import itertools

def configs():
    made = []
    for block, warps in itertools.product([32, 64], [2, 8]):
        made.append(triton.Config({name: block for name in ['BLOCK']}, num_warps=warps))
    return list(filter(lambda config: config.kwargs['BLOCK'] > 32, made))

@triton.autotune(configs(), key=[])
@triton.jit
def k(out, BLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), tl.extra.cuda.num_threads())
";
    assert_eq!(entries(source)[1], "Int(64)");
    assert!(ir(source).contains("dense<64.0>"));
}

#[test]
fn inductors_output_is_read_in_place() {
    let source = "import torch
first = async_compile.triton('first', '''
from torch._inductor.runtime import triton_helpers
@triton_heuristics.pointwise(triton_meta={'signature': {0: '*fp16', 1: 'i64'}})
@triton.jit
def first(out, n, XBLOCK: tl.constexpr):
    tl.store(out + tl.arange(0, XBLOCK), triton_helpers.remainder_integer(n, 3))
''', device_str='cuda')
'''é'''
";
    assert_eq!(entries(source), ["*fp16", "i64", "Int(1024)"]);
    assert_eq!(
        errors(&source.replace("(n, 3)", "(m, 3)")),
        [("undefined-name".into(), 7, "m")]
    );
}

#[test]
fn a_tuple_is_passed_item_by_item() {
    let source = "class Row(NamedTuple):\n    base: tl.tensor\n    steps: tuple\n\
                  @triton.jit\ndef k(row):\n    tl.static_assert(row.steps[1] == 1)\n    tl.store(row.base, row.steps[0])\n";
    let mut options = options();
    options
        .python
        .specialization
        .signature
        .insert("row".into(), "Row(*i64, (i64, 1))".into());
    assert!(
        python_to_ir(source, &options)
            .unwrap()
            .text
            .contains("(%row_0: !tt.ptr<i64>, %row_1_0: i64)")
    );
    options
        .python
        .specialization
        .signature
        .insert("row".into(), format!("{}{}", "(".repeat(999), ")".repeat(999)));
    assert_eq!(python_to_ir(source, &options).unwrap_err()[0].code, "limit-exceeded");
}

#[test]
fn an_unrolled_loop_is_guessed_to_be_short() {
    let source = kernel("for i in tl.static_range(ROUNDS - 1):\n    tl.store(p_ptr + i, n)");
    assert_eq!(
        entries(&source.replace("n):", "n, ROUNDS: tl.constexpr):"))[2],
        "Int(4)"
    );
}

#[test]
fn each_entry_says_where_it_came_from() {
    use ArgumentOrigin::*;
    let mut options = options();
    let origins = |options: &Options| {
        let source = FILE.replace("MODE: lang.constexpr", "MODE: lang.constexpr, LAST: lang.constexpr = 2");
        options
            .python_kernel(&source)
            .unwrap()
            .parameters
            .iter()
            .map(|each| each.origin)
            .collect::<Vec<_>>()
    };
    assert_eq!(
        origins(&options),
        [
            Launch, Launch, Guess, Launch, Annotation, Autotune, Heuristic, Launch, Default
        ]
    );
    let types = [("n", "i64"), ("step", "i32")];
    options
        .python
        .specialization
        .signature
        .extend(types.map(|(name, ty)| (name.into(), ty.into())));
    assert_eq!(origins(&options)[2..5], [Given, Launch, Annotation]);
}
