//! Files that launch their kernel themselves.

use tilescope_protocol::{Arg, DType, Init, Number};

use crate::Pasted;

const FILE: &str = r#"
import torch
import triton
import triton.language as tl

DEVICE = triton.runtime.driver.active.get_active_torch_device()

@triton.jit
def scale_rows(x, picks, out, rows, cols, x_row, x_col, out_row, factor, ROWS: tl.constexpr, COLS: tl.constexpr):
    r = tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]
    c = tl.arange(0, COLS)[None, :]
    picked = tl.load(picks + r, r < rows, 0)
    inside = (r < rows) & (c < cols)
    tl.store(out + r * out_row + c, tl.load(x + picked * x_row + c * x_col, inside) * factor, inside)

def scale(x, picks, factor=0.25):
    x = x.reshape(-1, x.shape[-1])
    rows, cols = len_of(picks), x.size(1)
    out = torch.empty((rows, cols), device=x.device, dtype=x.dtype)
    grid = lambda meta: (triton.cdiv(rows, meta["ROWS"]),)
    scale_rows[grid](x, picks, out, rows, cols, *x.stride(), out.stride(0), factor, ROWS=64, COLS=triton.next_power_of_2(cols))
    return out

def len_of(tensor):
    return tensor.numel()

if __name__ == "__main__":
    data = torch.randn(4, 10, 515, device=DEVICE).to(torch.float16) * 3
    scale(data.to(DEVICE), torch.randint(0, 40, (96,), device=DEVICE))
"#;

#[test]
fn sizes_grid_and_data_are_the_files_own() {
    let file = Pasted::python(FILE);
    assert_eq!(file.integers(), [96, 515, 515, 1, 515]);
    let proposal = file.proposal();
    assert_eq!(
        proposal.notes,
        ["The sizes and the grid are those of the file's launch on line 21."]
    );
    let launch = proposal.launch;
    assert_eq!(
        (launch.grid, launch.args.last()),
        ([2, 1, 1], Some(&Arg::Number(Number::Float(0.25))))
    );
    let buffers = launch
        .buffers
        .values()
        .map(|spec| (spec.dtype, spec.len, spec.init.clone()));
    let expected = [
        (DType::F16, 96 * 515, Init::Zeros),
        (DType::I64, 96, Init::Range([0, 40].map(Number::Int))),
        (DType::F16, 40 * 515, Init::Normal),
    ];
    assert_eq!(buffers.collect::<Vec<_>>(), expected);
    assert_eq!(file.runs_clean(), Ok(()));
}

#[test]
fn the_files_own_mistakes_show() {
    let file = Pasted::python(FILE);
    assert!(
        file.replacing("torch.empty((rows, cols)", "torch.empty((rows - 1, cols)")
            .faults()
    );
    let short_grid = file.replacing(r#"triton.cdiv(rows, meta["ROWS"])"#, r#"rows // meta["ROWS"]"#);
    assert!(
        short_grid
            .runs_clean()
            .unwrap_err()
            .starts_with("it writes 32960 of the 49440")
    );
}

#[test]
fn a_call_is_followed_through_an_autograd_function() {
    let class = "class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, picks):
        return scale(x.t().contiguous(), picks)

apply = Scale.apply
apply(torch.rand(24, 50), torch.arange(50))
";
    let file = Pasted::python(format!("{}{class}", FILE.split("if __name__").next().unwrap()));
    assert_eq!(file.integers(), [50, 24, 24, 1, 24]);
    assert_eq!(file.runs_clean(), Ok(()));
}

#[test]
fn what_the_host_leaves_open_is_inferred_and_the_grid_computed_from_it() {
    let file =
        Pasted::python(FILE.split("if __name__").next().unwrap()).replacing("*x.stride()", "x.stride(0), x.stride(1)");
    assert_eq!(file.runs_clean(), Ok(()));
    assert!(file.proposal().notes[0].contains("the grid is computed from them as in the file's launch"));
}

#[test]
fn a_launch_that_cannot_be_used_is_passed_over_with_the_reason() {
    let mut aligned = Pasted::python(FILE);
    aligned.options.python.specialization.divisible_by_16 = Some(vec!["cols".into()]);
    let vast = Pasted::python(FILE).replacing("randn(4, 10,", "randn(4000, 1000,");
    for (file, reason) in [(aligned, "it passes 515 for `cols`"), (vast, "more than 512 MiB")] {
        assert!(file.proposal().notes[0].contains(reason), "{:?}", file.proposal().notes);
        assert_eq!(file.runs_clean(), Ok(()));
    }
}

#[test]
fn host_code_that_never_ends_is_given_up_on() {
    let endless = Pasted::python(FILE).replacing("return tensor.numel()", "while True:\n        pass");
    let circular = Pasted::python(FILE).replacing("    x = x.reshape", "    scale(x, picks)\n    x = x.reshape");
    for file in [endless, circular] {
        assert!(file.run().is_ok(), "{:?}", file.run());
    }
}
