//! Each instruction at the edges of its definition in the PTX manual.

use crate::{kernel, launch, results};

#[track_caller]
fn check(cases: &[(&str, u32)]) {
    for &(body, expected) in cases {
        let got = results(body, 1)[0];
        assert_eq!(got, expected, "`{body}` gave {got:#x}, not {expected:#x}");
    }
}

#[test]
fn integers() {
    check(&[
        ("mul.hi.s32 %r0, -2, 3;", u32::MAX),
        ("mul.hi.u32 %r0, -2, 3;", 2),
        ("mul.wide.s16 %r0, -2, 3;", -6i32 as u32),
        ("mul.hi.u64 %d0, -1, -1; cvt.u32.u64 %r0, %d0;", u32::MAX - 1),
        ("div.s32 %r0, -7, 2;", -3i32 as u32),
        ("div.s32 %r0, 0x80000000, -1;", 1 << 31),
        ("rem.s32 %r0, -7, 2;", u32::MAX),
        ("min.u32 %r0, -1, 5;", 5),
        ("add.sat.s32 %r0, 0x7fffffff, 1;", i32::MAX as u32),
        ("add.s16x2 %r0, 0x0001ffff, 0x00010001;", 0x0002_0000),
        ("add.cc.u32 %r1, -1, 1; addc.u32 %r0, 5, 0;", 6),
        ("sub.cc.u32 %r1, 0, 1; subc.u32 %r0, 5, 0;", 4),
        ("dp4a.s32.u32 %r0, 0xff02, 0xff03, 1;", -248i32 as u32),
    ]);
}

#[test]
fn bits() {
    check(&[
        ("shl.b32 %r0, 1, 32;", 0),
        ("shr.s32 %r0, -8, 100;", u32::MAX),
        ("shf.l.wrap.b32 %r0, 0x80000000, 1, 33;", 3),
        ("bfe.s32 %r0, 0xf0, 4, 4;", u32::MAX),
        ("bfe.u32 %r0, 0xf0000000, 28, 8;", 15),
        ("bfe.s32 %r0, -1, 4, 0;", 0),
        ("bfi.b32 %r0, 0xff, 0x1001, 4, 4;", 0x10f1),
        ("prmt.b32 %r0, 0x33228000, 0x77665544, 0x7940;", 0x77ff_4400),
        ("lop3.b32 %r0, 0xf0, 0xcc, 0xaa, 0x6a;", 0x6a),
        ("clz.b64 %r0, 1;", 63),
        ("bfind.s32 %r0, -5;", 2),
        ("brev.b32 %r0, 1;", 1 << 31),
        ("mov.b32 {%h0, %h1}, 0x12345678; mov.b32 %r0, {%h1, %h0};", 0x5678_1234),
    ]);
}

#[test]
fn floats() {
    check(&[
        ("add.rp.f32 %r0, 1.0, 1.0e-30;", 0x3f80_0001),
        ("add.rz.f32 %r0, 1.0, -1.0e-30;", 0x3f7f_ffff),
        ("sub.rm.f32 %r0, 1.0, 1.0;", 1 << 31),
        ("mul.ftz.f32 %r0, 0f00800000, -0.5;", 1 << 31),
        ("fma.rn.f32 %r0, 0f3F800001, 0f3F7FFFFE, -1.0;", 0xa880_0000),
        ("add.sat.f32 %r0, 0f7FC00000, 1.0;", 0),
        ("div.rz.f32 %r0, 1.0, 3.0;", 0x3eaa_aaaa),
        ("div.approx.f32 %r0, 0f7F000000, 0f7F000000;", 0),
        ("min.f32 %r0, 0.0, -0.0;", 1 << 31),
        ("max.f32 %r0, 0f7FC00000, 2.0;", 0x4000_0000),
        ("max.NaN.f32 %r0, 0f7FC00000, 2.0;", 0x7fff_ffff),
        ("fma.rn.f16x2 %r0, 0x40003c00, 0x40004200, 0x3c00bc00;", 0x4500_4000),
        ("add.rp.f64 %d0, 1.0, 1.0e-300; cvt.u32.u64 %r0, %d0;", 1),
        ("setp.ne.f32 %p0, 0f7FC00000, 1.0; selp.b32 %r0, 1, 2, %p0;", 2),
        ("setp.neu.f32 %p0|%p1, 0f7FC00000, 1.0; selp.b32 %r0, 1, 2, !%p1;", 1),
        ("set.lt.f16x2.f16x2 %r0, 0x40003c00, 0x3c004000;", 0x3c00),
    ]);
}

#[test]
fn conversions() {
    check(&[
        ("cvt.s32.s8 %r0, 0x80;", -128i32 as u32),
        ("cvt.sat.u8.s32 %r0, 300;", 255),
        ("cvt.rni.s32.f32 %r0, 2.5;", 2),
        ("cvt.rzi.s32.f32 %r0, 3.0e10;", i32::MAX as u32),
        ("cvt.rzi.u32.f32 %r0, 0f7FC00000;", 0),
        ("cvt.rmi.f32.f32 %r0, -0.5;", 0xbf80_0000),
        ("cvt.rz.f32.u32 %r0, -1;", 0x4f7f_ffff),
        ("cvt.rn.f16x2.f32 %r0, 1.0, 65520.0;", 0x3c00_7c00),
        ("cvt.rn.relu.bf16x2.f32 %r0, -1.0, 1.0;", 0x3f80),
        ("cvt.rna.tf32.f32 %r0, 0f3F801000;", 0x3f80_2000),
        (
            "cvt.rn.satfinite.e4m3x2.f32 %h0, 1000.0, -1.0; cvt.u32.u16 %r0, %h0;",
            0x7eb8,
        ),
        ("cvt.rn.f16x2.e5m2x2 %r0, 0x7c3c;", 0x7c00_3c00),
    ]);
}

#[test]
fn memory() {
    check(&[
        (
            "st.global.b8 [%out+9], 0x80; ld.global.s8 %r0, [%out+9];",
            -128i32 as u32,
        ),
        ("ld.global.nc.L1::evict_last.v4.b32 {%r1, _, %r0, %r2}, [%out+16];", 6),
        (
            "atom.global.cas.b32 %r1, [%out+8], 3, 9; ld.global.b32 %r0, [%out+8];",
            2,
        ),
        (
            "atom.acq_rel.gpu.global.cas.b32 %r1, [%out+8], 2, 9; ld.global.b32 %r0, [%out+8];",
            9,
        ),
        (
            "cvta.shared.u64 %d0, smem; st.b32 [%d0+4], 7; ld.shared.b32 %r0, [smem+4];",
            7,
        ),
        (
            "cp.async.ca.shared.global [%base], [%out+8], 8, 4; cp.async.wait_all; ld.shared.b32 %r0, [%base+4];",
            0,
        ),
    ]);
}

#[test]
fn what_was_never_written_is_poison_and_no_fault() {
    check(&[
        ("mov.b32 %r0, %r9;", u32::MAX),
        ("ld.shared.b32 %r0, [%slot];", u32::MAX),
    ]);
}

#[test]
fn scopes_have_their_own_registers_and_labels() {
    let scope = "{ .reg .b32 %r1; mov.b32 %r1, 5; bra over; trap; over: add.s32 %r0, %r0, %r1; }";
    check(&[(
        &format!("mov.b32 %r0, 0; mov.b32 %r1, 100; {scope} {scope} add.s32 %r0, %r0, %r1;"),
        110,
    )]);
}

#[test]
fn functions_take_and_return_values() {
    let twice = ".func (.param .b32 y) twice(.param .b32 x) {
        .reg .b32 %r0; ld.param.b32 %r0, [x]; add.s32 %r0, %r0, %r0; st.param.b32 [y], %r0; ret; }";
    let body =
        "{ .param .b32 a; .param .b32 b; st.param.b32 [a], %t; call.uni (b), twice, (a); ld.param.b32 %r0, [b]; }
        st.global.b32 [%mine], %r0;";
    assert_eq!(launch(&kernel(twice, body), 4).unwrap().0[..4], [0, 2, 4, 6]);
}

#[test]
fn printf_formats_as_c_does() {
    let format = b"%3u|%-4d|%.2f|%#06x|%g|%e|%lld%%\n\0"
        .map(|byte| byte.to_string())
        .join(", ");
    let body = "{ .local .align 8 .b8 values[48]; .param .b64 a; .param .b64 b; .param .b32 c;
        st.local.v2.b32 [values], {%t, -5}; st.local.f64 [values+8], 0.125; st.local.b32 [values+16], 255;
        st.local.f64 [values+24], 1.0e-5; st.local.f64 [values+32], -1500.0; st.local.b64 [values+40], -1;
        cvta.global.u64 %d0, text; cvta.local.u64 %d1, values; st.param.b64 [a], %d0; st.param.b64 [b], %d1;
        call.uni (c), vprintf, (a, b); }";
    let (_, report) = launch(&kernel(&format!(".global .b8 text[] = {{{format}}};"), body), 2).unwrap();
    let rest = "|-5  |0.12|0x00ff|1e-05|-1.500000e+03|-1%\n";
    assert_eq!(report.output, format!("  0{rest}  1{rest}"));
}

#[test]
fn blackwells_arithmetic() {
    for (body, expected) in [
        (
            "mov.b16 %h0, 0x3fc0; add.rn.f32.bf16 %r0, %h0, 0f40000000;",
            3.5f32.to_bits(),
        ),
        (
            "mov.b16 %h0, 0x3e00; fma.rn.f32.f16 %r0, %h0, %h0, 0f40000000;",
            4.25f32.to_bits(),
        ),
        ("max.f32 %r0, 0f3f800000, 0fc0400000, 0f40000000;", 2f32.to_bits()),
        (
            "mov.b64 %d0, {0x3f800000, 0x40400000}; mul.f32x2 %d0, %d0, %d0; mov.b64 {%r1, %r0}, %d0;",
            9f32.to_bits(),
        ),
        ("redux.sync.max.abs.f32 %r0, 0fc0400000, -1;", 3f32.to_bits()),
        ("mov.b16 %h0, 0x8000; cvt.rn.bf16x2.ue8m0x2 %r0, %h0;", 0x4000_0040),
    ] {
        let text = crate::kernel("", &format!("{body} st.global.b32 [%mine], %r0;")).replace("sm_90a", "sm_100a");
        assert_eq!(crate::launch(&text, 32).unwrap().0[0], expected, "{body}");
    }
}
