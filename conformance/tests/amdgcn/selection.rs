//! Our own passes use AMD's buffer loads, loads straight into LDS, transposing reads and packed arithmetic, and obey
//! `waves_per_eu` and `kpack`.

use tilescope_conformance::{Case, Tolerance};
use tilescope_core::{Compilation, Kernel, Options};

use crate::quirks::{case, checked, instructions};
use crate::{TARGETS, mnemonic, with_line};

/// K is ragged, so the last trip's tiles must be filled with zeros.
const MATMUL: &str = "
def k(a, b, out, n):
    m = tl.arange(0, 64)
    depth = tl.arange(0, 64)
    acc = tl.zeros((64, 64), out.dtype.element_ty)
    a_tile = a + m[:, None] * STRIDE + depth[None, :]
    b_tile = b + depth[:, None] * 64 + m[None, :]
    for start in range(0, n * 16, 64):
        inside = start + depth < n * 16
        x = tl.load(a_tile, inside[None, :], 0)
        y = tl.load(b_tile, inside[:, None], 0)
        acc = tl.dot(x, y, acc, out_dtype=acc.dtype)
        a_tile += 64
        b_tile += 64 * 64
    tl.store(out + m[:, None] * 64 + m[None, :], acc)
";

fn matmul(ty: &str, stride: &str, stages: u32) -> Case {
    let function = MATMUL.replace("STRIDE", stride);
    let accumulator = if ty == "i8" { "i32" } else { "f32" };
    let mut case = case(&function, &[("a", ty), ("b", ty), ("out", accumulator)], 13);
    case.launch.num_warps = Some(2);
    case.launch.num_stages = Some(stages);
    case.tolerance = Tolerance::Rounding;
    case
}

fn count(kernel: &Kernel, wanted: &str) -> usize {
    instructions(kernel)
        .into_iter()
        .filter(|line| mnemonic(line) == wanted)
        .count()
}

fn compile(case: &Case, set: impl FnOnce(&mut Options)) -> Compilation {
    let mut options = Options::default();
    options.target = "gfx942".parse().ok();
    options.num_warps = case.launch.num_warps;
    set(&mut options);
    tilescope_core::compile(&case.source, &options)
}

#[test]
fn gfx950_loads_tiles_straight_into_lds_and_transposes_them_as_it_reads() {
    for (ty, transposing) in [("f16", "ds_read_b64_tr_b16"), ("i8", "ds_read_b64_tr_b8")] {
        // Offsets that depend on an argument may not fit a buffer instruction.
        for (stride, is_bounded) in [("208", true), ("(n * 16)", false)] {
            let kernel = checked(&matmul(ty, stride, 3), "gfx950");
            assert!(instructions(&kernel).iter().any(|line| line.ends_with("offen lds")));
            assert_eq!(
                count(&kernel, "global_load_lds_dwordx4") == 0,
                is_bounded,
                "{ty}, {stride}"
            );
            assert!(count(&kernel, transposing) > 0, "{ty}");
        }
    }
}

#[test]
fn each_trip_waits_for_its_own_copies_and_no_others() {
    let case = matmul("f16", "208", 3);
    let kernel = checked(&case, "gfx950");
    let text = &kernel.asm.text;
    // A trip copies 16 KB, which is eight instructions for each of two warps.
    let wait = text.lines().position(|line| line.contains("vmcnt(8)")).unwrap();
    let mut weakened = tilescope_simulate::assembly(&kernel);
    weakened.asm = with_line(text, wait, &text.lines().nth(wait).unwrap().replace("(8)", "(9)"));
    let failure = case.emulate(&weakened).err().unwrap();
    assert!(failure.starts_with("missing-wait"), "{failure}");
}

#[test]
fn gfx942_loads_four_bytes_straight_into_lds_for_more_than_two_stages() {
    for (stages, is_direct) in [(2, false), (3, true)] {
        let kernel = checked(&matmul("f16", "(n * 16 + 2)", stages), "gfx942");
        assert_eq!(
            count(&kernel, "global_load_lds_dword") > 0,
            is_direct,
            "{stages} stages"
        );
    }
}

#[test]
fn a_masked_load_goes_through_a_buffer_only_if_its_offsets_provably_fit() {
    let function = "
def k(a, out, n):
    m = tl.arange(0, 64)
    tl.store(out + m, tl.load(a + 8000 + OFFSETS, m < n, 0))
";
    for (offsets, fits) in [("m * 3", true), ("m * -3", false), ("m * n", false)] {
        let case = case(
            &function.replace("OFFSETS", offsets),
            &[("a", "f32"), ("out", "f32")],
            41,
        );
        for target in TARGETS {
            assert_eq!(
                checked(&case, target).asm.text.contains("buffer_load"),
                fits,
                "{target}: {offsets}"
            );
        }
    }
}

#[test]
fn cdna_multiplies_and_adds_two_floats_at_once() {
    let function = "
def k(a, out, n):
    m = tl.arange(0, 512)
    x = tl.load(a + m)
    tl.store(out + m, (3.0 - x) * x * n)
";
    let case = case(function, &[("a", "f32"), ("out", "f32")], 5);
    for target in TARGETS {
        let kernel = checked(&case, target);
        let packed = ["v_pk_add_f32", "v_pk_mul_f32"].map(|name| count(&kernel, name));
        assert_eq!(
            packed,
            if target.starts_with("gfx9") { [4, 8] } else { [0, 0] },
            "{target}"
        );
    }
}

#[test]
fn waves_per_eu_limits_the_registers() {
    let mut case = matmul("f16", "208", 2);
    case.launch.num_warps = Some(1);
    let [free, limited] = [0, 8].map(|waves| compile(&case, |options| options.waves_per_eu = Some(waves)));
    assert!(free.kernel.unwrap().resources.registers > 64);
    let blames_option = |message: &str| message.contains("`waves_per_eu` has cut");
    assert!(
        limited
            .diagnostics
            .iter()
            .any(|diagnostic| blames_option(&diagnostic.message))
    );
    let kernel = limited.kernel.unwrap();
    assert!(kernel.resources.registers <= 64);
    let got = case.emulate(&tilescope_simulate::assembly(&kernel)).unwrap();
    assert_eq!(case.compare(&got, &case.interpret().unwrap()), Ok(()));

    let refused = compile(&case, |options| options.waves_per_eu = Some(9));
    assert_eq!(refused.diagnostics[0].code, "invalid-option");
}

#[test]
fn kpack_sets_how_much_of_k_a_lane_reads_at_once() {
    let case = matmul("f16", "208", 2);
    let expected = case.interpret().unwrap();
    let [single, double] = [1, 2].map(|kpack| {
        let kernel = compile(&case, |options| options.kpack = Some(kpack)).kernel.unwrap();
        let got = case.emulate(&tilescope_simulate::assembly(&kernel)).unwrap();
        assert_eq!(case.compare(&got, &expected), Ok(()));
        count(&kernel, "ds_read_b64")
    });
    assert!(single > double, "{single} reads of 8 bytes, and {double}");
    assert_eq!(
        compile(&case, |options| options.kpack = Some(3)).diagnostics[0].code,
        "invalid-option"
    );
}

#[test]
fn a_python_file_gives_the_options_in_a_config_or_at_the_launch() {
    let kernel = "@triton.jit\ndef k(out):\n    tl.store(out, 1)\n";
    let tuned = format!("@triton.autotune(configs=[triton.Config({{'waves_per_eu': 9}})], key=[])\n{kernel}");
    let launched = format!("{kernel}def run(out):\n    k[(1,)](out, kpack=3)\n");
    for (file, complaint) in [(tuned, "waves_per_eu is 9"), (launched, "kpack is 3")] {
        let mut options = Options::default();
        options.language = tilescope_core::Language::Python;
        options.target = "gfx942".parse().ok();
        let source = format!("import triton\nimport triton.language as tl\n{file}");
        let diagnostics = tilescope_core::compile(&source, &options).diagnostics;
        let complains = diagnostics.iter().any(|error| error.message.starts_with(complaint));
        assert!(complains, "{complaint}");
    }
}
