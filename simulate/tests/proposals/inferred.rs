//! Kernels that come with no host code.

use tilescope_core::python_kernels;
use tilescope_protocol::{DType, ErrorKind, Init};

use crate::Pasted;
use crate::masks::without_each_mask;

const ADD: &str = include_str!("../../../examples/vector-add.py");

fn styles() -> impl Iterator<Item = (String, Pasted)> {
    let file = Pasted::python(include_str!("styles.py"));
    python_kernels(&file.text, &file.options)
        .into_iter()
        .map(|form| (form.name.clone(), Pasted::style(&form.name)))
}

fn kernel(parameters: &str, body: &str) -> Pasted {
    Pasted::python(format!(
        "@triton.jit\ndef k({parameters}):\n    {}\n",
        body.replace('\n', "\n    ")
    ))
}

#[test]
fn every_style_of_addressing_runs_clean_with_nothing_guessed() {
    for (name, pasted) in styles() {
        assert_eq!(pasted.runs_clean(), Ok(()), "{name}");
        assert_eq!(pasted.proposal().doubts, [""; 0], "{name}");
    }
}

#[test]
fn a_removed_mask_faults_wherever_the_kernel_still_shows_the_size() {
    let mut hidden = Vec::new();
    for (name, pasted) in styles() {
        let unmasked = without_each_mask(&pasted).into_iter();
        hidden.extend(
            unmasked
                .filter(|(_, unmasked)| !unmasked.faults())
                .map(|_| name.clone()),
        );
    }
    // The scatter's spare lanes all go to element 0. The other two have no second mask on the index to tell its end.
    assert_eq!(hidden, ["scatter", "split_sum", "convolution"]);
}

#[test]
fn no_buffer_is_grown_and_no_pointer_moved_to_hide_a_slip() {
    let add = Pasted::python(ADD);
    assert_eq!(add.runs_clean(), Ok(()));
    let all_masks = add.replacing(", inside)", ")");
    for slip in [
        add.replacing("offsets < n", "offsets <= n"),
        add.replacing("x + offsets", "x - 1 + offsets"),
        all_masks,
    ] {
        assert!(slip.faults(), "{}", slip.text);
    }
    let shifted = add.replacing("x + offsets", "x + 1 + offsets").run().unwrap_err();
    assert!(
        shifted.message.contains("Every access of `x` is shifted by one"),
        "{shifted}"
    );
}

#[test]
fn strides_are_those_of_dense_tensors_of_different_sizes() {
    let matmul = Pasted::style("strided_matmul");
    let [m, n, k, ref strides @ ..] = matmul.integers()[..] else {
        panic!("three sizes come first")
    };
    assert_eq!(strides, [k, 1, n, 1, n, 1]);
    assert!(
        m != n && n != k && k != m && [m, n, k].iter().all(|size| size % 32 != 0),
        "{m} {n} {k}"
    );
    let launch = matmul.proposal().launch;
    assert_eq!(launch.grid.map(i128::from), [m / 32 + 1, n / 32 + 1, 1]);
    assert_eq!(
        ["a", "b", "c"].map(|name| i128::from(launch.buffers[name].len)),
        [m * k, k * n, m * n]
    );
}

#[test]
fn a_mask_with_the_wrong_size_does_not_make_the_sizes_equal() {
    let slip = Pasted::style("strided_matmul").replacing("(rn[None, :] < n), 0.0)", "(rn[None, :] < m), 0.0)");
    let sizes = slip.integers();
    assert_ne!(sizes[0], sizes[1]);
}

#[test]
fn a_stride_that_is_assumed_a_multiple_of_16_is_one_and_says_so() {
    let mut transpose = Pasted::style("strided_transpose");
    transpose.options.python.specialization.divisible_by_16 = Some(vec!["s_col".into()]);
    assert_eq!(transpose.runs_clean(), Ok(()));
    assert!(
        transpose
            .proposal()
            .notes
            .iter()
            .any(|note| note.contains("`s_col` leaves gaps"))
    );
}

#[test]
fn grouped_and_split_ids_get_one_program_for_each_piece_of_work() {
    let grouped = Pasted::style("grouped_matmul");
    let tiles: i128 = grouped.integers()[..2].iter().map(|size| size / 32 + 1).product();
    assert_eq!(grouped.proposal().launch.grid, [tiles as u32, 1, 1]);
    assert_eq!(Pasted::style("grouped_without_masks").proposal().launch.grid, [9, 1, 1]);
    assert_eq!(Pasted::style("persistent_tiles").proposal().launch.grid, [4, 1, 1]);
    assert_eq!(Pasted::style("split_sum").proposal().launch.grid[1], 2);
}

#[test]
fn outputs_start_at_zero() {
    let sum = kernel("out", "tl.atomic_add(out, tl.sum(tl.full((128,), 1.0, tl.float32)))");
    assert_eq!(sum.run().unwrap().buffers[0].first, ["128.0"]);
    let in_place = kernel("x", "tl.store(x, tl.load(x) * 2)");
    assert_eq!(in_place.proposal().launch.buffers["x"].init, Init::Normal);
}

#[test]
fn unsigned_buffers_show_no_negative_values() {
    let mut bytes = kernel("out", "at = tl.arange(0, 256)\ntl.store(out + at, 255 - at)");
    bytes
        .options
        .python
        .specialization
        .signature
        .insert("out".into(), "*u8".into());
    let out = &bytes.run().unwrap().buffers[0];
    assert_eq!(
        (out.dtype, out.min, out.max, &*out.first[0]),
        (DType::U8, Some(1.0), Some(255.0), "255")
    );
}

#[test]
fn a_guess_is_named_and_does_not_blame_the_kernel() {
    let hashed = kernel(
        "x, out",
        "at = tl.arange(0, 64)\ntl.store(out + at, tl.load(x + (at ^ 1000000)))",
    );
    let error = hashed.run().unwrap_err();
    assert_eq!(error.kind, ErrorKind::Launch);
    assert!(
        error.message.contains("The offsets into `x` could not be followed"),
        "{error}"
    );

    let guessed_stride = kernel(
        "out, ROW: tl.constexpr = 8",
        "tl.store(out + tl.program_id(0) * ROW + tl.arange(0, 64), 1.0)",
    );
    assert!(guessed_stride.proposal().doubts[0].contains("the stores to `out`"));
}

#[test]
fn arithmetic_that_would_explode_is_given_up_on() {
    let squarings = "at = (at + n + tl.program_id(0)) * (at + 1) // n\n".repeat(200);
    let loops: String = (0..24)
        .map(|depth| format!("{}for i{depth} in range(n):\n", "    ".repeat(depth)))
        .collect();
    let nested = format!("{loops}{}tl.store(out + i0, 1.0)", "    ".repeat(24));
    let minima: String = (1..60).map(|step| format!(" + min(n, {step})")).collect();
    let unrolled =
        "for i in tl.static_range(1000):\n    tl.store(out + tl.program_id(0) * n + i, 1.0, tl.program_id(0) < 9 + i)";
    for body in [
        unrolled.to_owned(),
        format!("tl.store(out, 1.0, tl.program_id(0) < 1{minima})"),
        format!("at = tl.arange(0, 64)\n{squarings}tl.store(out + at, 1.0)"),
        nested,
    ] {
        let proposal = kernel("out, n", &body).proposal();
        assert!(proposal.launch.bytes() < 16 << 20, "{proposal:?}");
    }
}
