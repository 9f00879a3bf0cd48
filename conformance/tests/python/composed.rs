//! The functions that the library composes itself, where Triton has only a call to compare with: those of libdevice
//! that the IR lacks, and Inductor's helpers. The expected values are from their definitions.

use tilescope_conformance::{Case, Tolerance};
use tilescope_core::Specialization;
use tilescope_protocol::Launch;

use crate::{options, to_ir};

const PRELUDE: &str = "
from torch._inductor.runtime import triton_helpers as helpers
import triton.language.extra.libdevice as L
inf, nan = float('inf'), float('nan')

@triton.jit
def f(x):
    return tl.full([], x, tl.float32)

@triton.jit
def d(x):
    return tl.full([], x, tl.float64)

@triton.jit
def kernel(out: '*fp64'):
    at = tl.arange(0, 4)
";

/// Evaluates each expression in the interpreter, and fails unless it is within `error` of its value, relatively.
fn assert_values(rows: &[(&str, f64)], error: f64) {
    let stores = rows
        .iter()
        .enumerate()
        .map(|(at, (text, _))| format!("    tl.store(out + {at}, {text})\n"));
    let ir = to_ir(
        &format!("{PRELUDE}{}", stores.collect::<String>()),
        &options(Specialization::default()),
    )
    .unwrap();
    let launch = r#"{"grid": [1], "args": [{"buffer": "out"}], "buffers": {"out": {"dtype": "f64", "len": 64}}}"#;
    let memory = Case::new("composed".into(), ir, Launch::parse(launch).unwrap(), Tolerance::Exact)
        .interpret()
        .unwrap();
    let out = memory.buffers().next().unwrap();
    let found = rows
        .iter()
        .enumerate()
        .map(|(at, row)| (row, f64::from_le_bytes(out.bytes.as_chunks().0[at])));
    let is_near = |found: f64, wanted: f64| found == wanted || (found / wanted - 1.0).abs() <= error;
    let wrong: Vec<_> = found.filter(|&(row, found)| !is_near(found, row.1)).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn directed_roundings_are_exact() {
    let step = f64::from(f32::EPSILON);
    let least = f64::from(f32::from_bits(1));
    let third = f64::from(1.0f32 / 3.0);
    #[rustfmt::skip]
    assert_values(&[
        ("L.add_ru(f(1), f(1e-30))", 1.0 + step), ("L.add_rz(f(1e-30), f(1))", 1.0),
        ("L.sub_rd(f(1), f(1e-30))", 1.0 - step / 2.0), ("L.sub_rz(f(-1), f(-1e-30))", step / 2.0 - 1.0),
        ("1 / L.add_rd(f(1), f(-1))", f64::NEG_INFINITY), ("L.add_rz(f(3e38), f(3e38))", f32::MAX.into()),
        ("L.add_rz(f(inf), f(1))", f64::INFINITY), ("L.add_ru(d(1), d(1e-300))", 1.0 + f64::EPSILON),
        ("L.mul_ru(f(1e-30), f(1e-30))", least), ("L.mul_rd(f(1e-30), f(-1e-30))", -least),
        ("L.mul_rz(f(1e30), f(1e30))", f32::MAX.into()), ("L.mul_ru(f(3), f(5))", 15.0),
        ("L.div_ru(f(1), f(3))", third), ("L.rcp_rz(f(-3))", step / 4.0 - third), ("L.div_rz(f(1), f(0))", f64::INFINITY),
        ("L.div_ru(f(1), f(inf))", 0.0), ("L.sqrt_ru(f(2))", f64::from(2f32.sqrt()) + step), ("L.sqrt_rd(f(9))", 3.0),
        ("L.double2float_ru(d(1 + 1e-12))", 1.0 + step), ("L.int2float_rz(2**31 - 1)", 2147483520.0),
        ("L.int2float_ru(2**24 + 1)", 16777218.0), ("L.int2float_rd(-2**24 - 1)", -16777218.0),
        ("L.float2uint_ru(f(2.25))", 3.0), ("L.double2ull_rn(d(2.5))", 2.0),
        ("L.remainder(f(7), f(2))", -1.0), ("L.remainder(f(5), f(-2))", 1.0), ("L.remainder(f(-5.5), f(2))", 0.5),
        ("L.remainder(f(3), f(inf))", 3.0), ("L.logb(f(-10))", 3.0), ("L.logb(d(0))", f64::NEG_INFINITY),
    ], 0.0);
}

#[test]
fn integer_functions_are_exact() {
    #[rustfmt::skip]
    assert_values(&[
        ("L.hadd(2**31 - 1, 2)", 1073741824.0), ("L.rhadd(-3, 0)", -1.0), ("L.mulhi(-2**30, 12)", -3.0),
        ("L.mul24(0x1FFFFFF, 5)", -5.0), ("L.sad(tl.min(at) - 3, tl.max(at), tl.full([], 11, tl.uint32))", 17.0),
        ("L.byte_perm(0x33221100, 0x77665544, 0x0472)", 0x0044_7722.into()), ("L.hiloint2double(0x3FF80000, 0)", 1.5),
        ("L.double2hiint(d(1.5))", 0x3FF8_0000.into()), ("L.double2loint(d(1 + 2**-52))", 1.0),
        ("helpers.remainder_integer(tl.program_id(0) - 7, 3)", 2.0),
        ("helpers.max_with_index(tl.where(at > 1, nan, 5.0), at, 0)[1]", 2.0),
        ("helpers.min_with_index(tl.where(at > 0, 1, 5), at, 0)[1]", 1.0),
        ("helpers.select_one(at * 1.5, at == 3, 0)", 4.5),
        ("helpers.randint64(1, 2, 10, 11)", 10.0),
    ], 0.0);
}

#[test]
fn real_functions_are_accurate_in_both_widths() {
    #[rustfmt::skip]
    let rows = [
        ("L.erfcinv(d(2**-100))", 8.16304891921745),
        ("L.erfcinv(d(0.46875))", 0.5123090336346423),
        ("L.erfcinv(d(0.75))", 0.22531205501217802),
        ("L.erfcinv(d(1.875))", -1.0847870400692838),
        ("L.normcdfinv(d(2**-10))", -3.097269078198784),
        ("L.rcbrt(d(-8))", -0.5),
        ("L.rhypot(d(3), d(4))", 0.2),
        ("L.rnorm3d(d(1), d(2), d(2))", 0.3333333333333333),
        ("L.cyl_bessel_i0(d(-0.5))", 1.0634833707413236),
        ("L.cyl_bessel_i0(d(9.5))", 1753.4809905273228),
        ("L.cyl_bessel_i0(d(10.5))", 4527.441714638888),
        ("L.cyl_bessel_i0(d(19.5))", 26760525.339838766),
        ("L.cyl_bessel_i0(d(-20.5))", 70922869.83431701),
        ("L.cyl_bessel_i0(d(90))", 5.139238345508664e37),
        ("L.cyl_bessel_i1(d(-0.5))", -0.2578943053908963),
        ("L.cyl_bessel_i1(d(9.5))", 1658.4530777821342),
        ("L.cyl_bessel_i1(d(10.5))", 4306.134875096274),
        ("L.cyl_bessel_i1(d(19.5))", 26065069.264457166),
        ("L.cyl_bessel_i1(d(-20.5))", -69170831.67918438),
        ("L.cyl_bessel_i1(d(90))", 5.110606815256598e37),
        ("helpers.online_softmax_reduce(at * d(1), at + d(1), 0, False)[1]", 5.424095958355416),
        ("helpers.online_softmax_combine(d(1), d(2), d(3), False)[1]", 1.2706705664732254),
    ];
    assert_values(&rows, 1e-14);
    let narrow = rows.map(|(text, value)| (text.replace("d(", "f(").replace("norm3f", "norm3d"), value));
    assert_values(
        &narrow
            .iter()
            .map(|(text, value)| (text.as_str(), *value))
            .collect::<Vec<_>>(),
        2e-6,
    );
}
