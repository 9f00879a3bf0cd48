//! AMD's GPUs and their matrix instructions.

use super::{
    Banks,
    Feature::*,
    Gpu, RegisterFiles,
    Target::*,
    Vendor,
    matrix::{Bit::*, Unit::*, *},
};
use crate::Scalar;

const CDNA2: Gpu = Gpu {
    target: Gfx90a,
    name: "gfx90a",
    vendor: Vendor::Amd,
    features: &[F64Atomics, F32PairArithmetic],
    cards: "MI250X, MI210",
    warp_size: 64,
    shared_limit: 64 << 10,
    shared_per_core: 64 << 10,
    shared_granule: 512,
    shared_reserved: 0,
    // Lanes 0 to 3 go with 20 to 23. That is published for gfx942 and gfx1100, and assumed of gfx90a.
    reads: Banks {
        count: 32,
        widest_phase: &[1, 2, 20],
    },
    warps_per_core: 32,
    programs_per_core: 32,
    registers: RegisterFiles {
        schedulers: 4,
        depth: 512,
        granule: 8,
        most: 512,
    },
    f32_rate: 64,
    f64_rate: 64,
    converted_fp8: &[],
};

const RDNA3: Gpu = Gpu {
    target: Gfx1100,
    name: "gfx1100",
    cards: "RX 7900 XTX",
    features: &[F32Atomics],
    warp_size: 32,
    shared_granule: 1024,
    registers: RegisterFiles {
        schedulers: 2,
        depth: 1536,
        granule: 24,
        most: 256,
    },
    f32_rate: 128,
    f64_rate: 2,
    ..CDNA2
};

pub(super) const GPUS: &[Gpu] = &[
    CDNA2,
    Gpu {
        target: Gfx942,
        name: "gfx942",
        cards: "MI300X, MI325X",
        features: &[F32Atomics, F64Atomics, F32PairArithmetic, DirectLoad],
        f32_rate: 128,
        converted_fp8: FNUZ,
        ..CDNA2
    },
    Gpu {
        target: Gfx950,
        name: "gfx950",
        cards: "MI355X, MI350X",
        features: &[
            F32Atomics,
            F64Atomics,
            F32PairArithmetic,
            Bf16Conversion,
            DirectLoad,
            WideDirectLoad,
            TransposingLoad,
        ],
        shared_limit: 160 << 10,
        shared_per_core: 160 << 10,
        shared_granule: 1280,
        // Lanes 0 to 3 go with 12 to 15 and 20 to 27.
        reads: Banks {
            count: 64,
            widest_phase: &[1, 2, 12, 20],
        },
        f32_rate: 128,
        converted_fp8: FP8,
        ..CDNA2
    },
    RDNA3,
    Gpu {
        target: Gfx1201,
        name: "gfx1201",
        cards: "RX 9070 XT",
        reads: Banks::IN_ORDER,
        converted_fp8: FP8,
        ..RDNA3
    },
];

const C_32: Fragment = fragment(&[M(0), M(1), M(3), M(4)], &[N(0), N(1), N(2), N(3), N(4), M(2)]);
const C_16: Fragment = fragment(&[M(0), M(1)], &[N(0), N(1), N(2), N(3), M(2), M(3)]);

// Named for the side of the tile, and K.
const S32_K2: [Fragment; 3] = [
    fragment(&[], &[M(0), M(1), M(2), M(3), M(4), K(0)]),
    fragment(&[], &[N(0), N(1), N(2), N(3), N(4), K(0)]),
    C_32,
];
const S32_K4: [Fragment; 3] = [
    fragment(&[K(0)], &[M(0), M(1), M(2), M(3), M(4), K(1)]),
    fragment(&[K(0)], &[N(0), N(1), N(2), N(3), N(4), K(1)]),
    C_32,
];
const S32_K8: [Fragment; 3] = [
    fragment(&[K(0), K(1)], &[M(0), M(1), M(2), M(3), M(4), K(2)]),
    fragment(&[K(0), K(1)], &[N(0), N(1), N(2), N(3), N(4), K(2)]),
    C_32,
];
const S32_K16: [Fragment; 3] = [
    fragment(&[K(0), K(1), K(2)], &[M(0), M(1), M(2), M(3), M(4), K(3)]),
    fragment(&[K(0), K(1), K(2)], &[N(0), N(1), N(2), N(3), N(4), K(3)]),
    C_32,
];
const S32_K32: [Fragment; 3] = [
    fragment(&[K(0), K(1), K(2), K(3)], &[M(0), M(1), M(2), M(3), M(4), K(4)]),
    fragment(&[K(0), K(1), K(2), K(3)], &[N(0), N(1), N(2), N(3), N(4), K(4)]),
    C_32,
];
const S16_K4: [Fragment; 3] = [
    fragment(&[], &[M(0), M(1), M(2), M(3), K(0), K(1)]),
    fragment(&[], &[N(0), N(1), N(2), N(3), K(0), K(1)]),
    C_16,
];
const S16_K8: [Fragment; 3] = [
    fragment(&[K(0)], &[M(0), M(1), M(2), M(3), K(1), K(2)]),
    fragment(&[K(0)], &[N(0), N(1), N(2), N(3), K(1), K(2)]),
    C_16,
];
const S16_K16: [Fragment; 3] = [
    fragment(&[K(0), K(1)], &[M(0), M(1), M(2), M(3), K(2), K(3)]),
    fragment(&[K(0), K(1)], &[N(0), N(1), N(2), N(3), K(2), K(3)]),
    C_16,
];
const S16_K32: [Fragment; 3] = [
    fragment(&[K(0), K(1), K(2)], &[M(0), M(1), M(2), M(3), K(3), K(4)]),
    fragment(&[K(0), K(1), K(2)], &[N(0), N(1), N(2), N(3), K(3), K(4)]),
    C_16,
];
const S16_K64: [Fragment; 3] = [
    fragment(&[K(0), K(1), K(2), K(3)], &[M(0), M(1), M(2), M(3), K(4), K(5)]),
    fragment(&[K(0), K(1), K(2), K(3)], &[N(0), N(1), N(2), N(3), K(4), K(5)]),
    C_16,
];
const S16_K4_F64: [Fragment; 3] = [
    fragment(&[], &[M(0), M(1), M(2), M(3), K(0), K(1)]),
    fragment(&[], &[N(0), N(1), N(2), N(3), K(0), K(1)]),
    fragment(&[M(2), M(3)], &[N(0), N(1), N(2), N(3), M(0), M(1)]),
];
// These two are for fp8. A lane holds fp4 as 32 consecutive elements of K.
const S32_K64: [Fragment; 3] = [
    fragment(&[K(0), K(1), K(2), K(3), K(5)], &[M(0), M(1), M(2), M(3), M(4), K(4)]),
    fragment(&[K(0), K(1), K(2), K(3), K(5)], &[N(0), N(1), N(2), N(3), N(4), K(4)]),
    C_32,
];
const S16_K128: [Fragment; 3] = [
    fragment(&[K(0), K(1), K(2), K(3), K(6)], &[M(0), M(1), M(2), M(3), K(4), K(5)]),
    fragment(&[K(0), K(1), K(2), K(3), K(6)], &[N(0), N(1), N(2), N(3), K(4), K(5)]),
    C_16,
];
const RDNA3_WMMA: [Fragment; 3] = [
    fragment(&[K(0), K(1), K(2), K(3)], &[M(0), M(1), M(2), M(3), Same]),
    fragment(&[K(0), K(1), K(2), K(3)], &[N(0), N(1), N(2), N(3), Same]),
    fragment(&[M(1), M(2), M(3)], &[N(0), N(1), N(2), N(3), M(0)]),
];
const RDNA4_16_BIT: [Fragment; 3] = [
    fragment(&[K(0), K(1), K(3)], &[M(0), M(1), M(2), M(3), K(2)]),
    fragment(&[K(0), K(1), K(3)], &[N(0), N(1), N(2), N(3), K(2)]),
    fragment(&[M(0), M(1), M(2)], &[N(0), N(1), N(2), N(3), M(3)]),
];
const RDNA4_8_BIT: [Fragment; 3] = [
    fragment(&[K(0), K(1), K(2)], &[M(0), M(1), M(2), M(3), K(3)]),
    fragment(&[K(0), K(1), K(2)], &[N(0), N(1), N(2), N(3), K(3)]),
    fragment(&[M(0), M(1), M(2)], &[N(0), N(1), N(2), N(3), M(3)]),
];

#[rustfmt::skip]
pub(super) static MATRIX: &[MatrixInstruction] = &[
    row("v_mfma_f32_32x32x64_f8f6f4", MfmaF8f6f4, [32, 32, 64], FP8, Scalar::F32, S32_K64, &[(Gfx950, 4096)]),
    row("v_mfma_f32_16x16x128_f8f6f4", MfmaF8f6f4, [16, 16, 128], FP8, Scalar::F32, S16_K128, &[(Gfx950, 4096)]),
    row("v_mfma_f32_32x32x16_f16", Mfma, [32, 32, 16], F16, Scalar::F32, S32_K16, &[(Gfx950, 2048)]),
    row("v_mfma_f32_16x16x32_f16", Mfma, [16, 16, 32], F16, Scalar::F32, S16_K32, &[(Gfx950, 2048)]),
    row("v_mfma_f32_32x32x16_bf16", Mfma, [32, 32, 16], BF16, Scalar::F32, S32_K16, &[(Gfx950, 2048)]),
    row("v_mfma_f32_16x16x32_bf16", Mfma, [16, 16, 32], BF16, Scalar::F32, S16_K32, &[(Gfx950, 2048)]),
    row("v_mfma_i32_32x32x32_i8", Mfma, [32, 32, 32], I8, Scalar::I32, S32_K32, &[(Gfx950, 4096)]),
    row("v_mfma_i32_16x16x64_i8", Mfma, [16, 16, 64], I8, Scalar::I32, S16_K64, &[(Gfx950, 4096)]),
    row("v_mfma_f32_32x32x8_f16", Mfma, [32, 32, 8], F16, Scalar::F32, S32_K8, &[(Gfx942, 1024), (Gfx950, 1024)]),
    row("v_mfma_f32_16x16x16_f16", Mfma, [16, 16, 16], F16, Scalar::F32, S16_K16, &[(Gfx942, 1024), (Gfx950, 1024)]),
    row("v_mfma_f32_32x32x8_bf16", Mfma, [32, 32, 8], BF16, Scalar::F32, S32_K8, &[(Gfx942, 1024), (Gfx950, 1024)]),
    row("v_mfma_f32_16x16x16_bf16", Mfma, [16, 16, 16], BF16, Scalar::F32, S16_K16, &[(Gfx942, 1024), (Gfx950, 1024)]),
    row("v_mfma_i32_32x32x16_i8", Mfma, [32, 32, 16], I8, Scalar::I32, S32_K16, &[(Gfx942, 2048), (Gfx950, 2048)]),
    row("v_mfma_i32_16x16x32_i8", Mfma, [16, 16, 32], I8, Scalar::I32, S16_K32, &[(Gfx942, 2048), (Gfx950, 2048)]),
    row("v_mfma_f32_32x32x16_{a}_{b}", Mfma, [32, 32, 16], FNUZ, Scalar::F32, S32_K16, &[(Gfx942, 2048)]),
    row("v_mfma_f32_16x16x32_{a}_{b}", Mfma, [16, 16, 32], FNUZ, Scalar::F32, S16_K32, &[(Gfx942, 2048)]),
    row("v_mfma_f32_32x32x16_{a}_{b}", Mfma, [32, 32, 16], FP8, Scalar::F32, S32_K16, &[(Gfx950, 2048)]),
    row("v_mfma_f32_16x16x32_{a}_{b}", Mfma, [16, 16, 32], FP8, Scalar::F32, S16_K32, &[(Gfx950, 2048)]),
    row("v_mfma_f32_32x32x4_xf32", Mfma, [32, 32, 4], TF32, Scalar::F32, S32_K4, &[(Gfx942, 512)]),
    row("v_mfma_f32_16x16x8_xf32", Mfma, [16, 16, 8], TF32, Scalar::F32, S16_K8, &[(Gfx942, 512)]),
    row("v_mfma_f32_32x32x2_f32", Mfma, [32, 32, 2], F32, Scalar::F32, S32_K2, &[(Gfx942, 128), (Gfx950, 128)]),
    row("v_mfma_f32_16x16x4_f32", Mfma, [16, 16, 4], F32, Scalar::F32, S16_K4, &[(Gfx942, 128), (Gfx950, 128)]),
    row("v_mfma_f64_16x16x4_f64", Mfma, [16, 16, 4], F64, Scalar::F64, S16_K4_F64, &[(Gfx942, 128), (Gfx950, 64)]),
    row("v_mfma_f32_32x32x8f16", Mfma, [32, 32, 8], F16, Scalar::F32, S32_K8, &[(Gfx90a, 512)]),
    row("v_mfma_f32_16x16x16f16", Mfma, [16, 16, 16], F16, Scalar::F32, S16_K16, &[(Gfx90a, 512)]),
    row("v_mfma_f32_32x32x8bf16_1k", Mfma, [32, 32, 8], BF16, Scalar::F32, S32_K8, &[(Gfx90a, 512)]),
    row("v_mfma_f32_16x16x16bf16_1k", Mfma, [16, 16, 16], BF16, Scalar::F32, S16_K16, &[(Gfx90a, 512)]),
    row("v_mfma_i32_32x32x8i8", Mfma, [32, 32, 8], I8, Scalar::I32, S32_K8, &[(Gfx90a, 512)]),
    row("v_mfma_i32_16x16x16i8", Mfma, [16, 16, 16], I8, Scalar::I32, S16_K16, &[(Gfx90a, 512)]),
    row("v_mfma_f32_32x32x2f32", Mfma, [32, 32, 2], F32, Scalar::F32, S32_K2, &[(Gfx90a, 128)]),
    row("v_mfma_f32_16x16x4f32", Mfma, [16, 16, 4], F32, Scalar::F32, S16_K4, &[(Gfx90a, 128)]),
    row("v_mfma_f64_16x16x4f64", Mfma, [16, 16, 4], F64, Scalar::F64, S16_K4_F64, &[(Gfx90a, 128)]),
    row("v_wmma_f32_16x16x16_f16", Wmma, [16, 16, 16], F16, Scalar::F32, RDNA3_WMMA, &[(Gfx1100, 256)]),
    row("v_wmma_f32_16x16x16_bf16", Wmma, [16, 16, 16], BF16, Scalar::F32, RDNA3_WMMA, &[(Gfx1100, 256)]),
    row("v_wmma_i32_16x16x16_iu8", Wmma, [16, 16, 16], I8, Scalar::I32, RDNA3_WMMA, &[(Gfx1100, 256)]),
    row("v_wmma_f32_16x16x16_f16", Wmma, [16, 16, 16], F16, Scalar::F32, RDNA4_16_BIT, &[(Gfx1201, 512)]),
    row("v_wmma_f32_16x16x16_bf16", Wmma, [16, 16, 16], BF16, Scalar::F32, RDNA4_16_BIT, &[(Gfx1201, 512)]),
    row("v_wmma_i32_16x16x16_iu8", Wmma, [16, 16, 16], I8, Scalar::I32, RDNA4_8_BIT, &[(Gfx1201, 1024)]),
    row("v_wmma_f32_16x16x16_{a}_{b}", Wmma, [16, 16, 16], FP8, Scalar::F32, RDNA4_8_BIT, &[(Gfx1201, 1024)]),
];
