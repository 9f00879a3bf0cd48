//! NVIDIA's GPUs and their matrix instructions. Rates follow the published dense peaks, so those of
//! `mma.sync` are upper bounds on the targets that have a newer instruction.

use super::{
    Banks,
    Feature::{self, *},
    Gpu, RegisterFiles,
    Target::*,
    Vendor,
    matrix::{Bit::*, Unit::*, *},
};
use crate::Scalar;

const TURING: Gpu = Gpu {
    target: Sm75,
    name: "sm_75",
    vendor: Vendor::Nvidia,
    features: &[MatrixLoad, F16PairArithmetic, F16Atomics, F32Atomics, F64Atomics],
    cards: "T4, RTX 20",
    warp_size: 32,
    shared_limit: 64 << 10,
    shared_per_core: 64 << 10,
    shared_granule: 256,
    shared_reserved: 0,
    reads: Banks::IN_ORDER,
    warps_per_core: 32,
    programs_per_core: 16,
    registers: RegisterFiles {
        schedulers: 4,
        depth: 512,
        granule: 8,
        most: 255,
    },
    f32_rate: 64,
    f64_rate: 2,
    converted_fp8: &[],
};

const AMPERE: Gpu = Gpu {
    target: Sm86,
    name: "sm_86",
    cards: "A40, RTX 30",
    features: &[
        MatrixLoad,
        F16PairArithmetic,
        F16Atomics,
        F32Atomics,
        F64Atomics,
        AsyncCopy,
        Mbarrier,
        PairExtremes,
        Bf16Conversion,
    ],
    shared_reserved: 1024,
    shared_limit: 99 << 10,
    shared_per_core: 100 << 10,
    shared_granule: 128,
    warps_per_core: 48,
    f32_rate: 128,
    ..TURING
};

const ADA: Gpu = Gpu {
    target: Sm89,
    name: "sm_89",
    cards: "L40S, RTX 40",
    programs_per_core: 24,
    converted_fp8: FP8,
    ..AMPERE
};

const HOPPER_FEATURES: &[Feature] = &[
    MatrixLoad,
    F16PairArithmetic,
    F16Atomics,
    F32Atomics,
    F64Atomics,
    AsyncCopy,
    PairExtremes,
    Bf16Conversion,
    MatrixStore,
    Bf16PairArithmetic,
    Bf16Atomics,
    VectorAtomics,
    Mbarrier,
    Tma,
    RegisterReallocation,
];

/// `base`, and then `more`.
const fn joined<const ALL: usize>(base: &[Feature], more: &[Feature]) -> [Feature; ALL] {
    let mut all = [MatrixLoad; ALL];
    let (first, rest) = all.split_at_mut(base.len());
    first.copy_from_slice(base);
    rest.copy_from_slice(more);
    all
}

const SM_100_FEATURES: [Feature; HOPPER_FEATURES.len() + 3] =
    joined(HOPPER_FEATURES, &[TmaGather, TmaScatter, TensorMemory]);
const SM_120_FEATURES: [Feature; HOPPER_FEATURES.len() + 1] = joined(HOPPER_FEATURES, &[TmaGather]);

const HOPPER: Gpu = Gpu {
    target: Sm90,
    name: "sm_90",
    cards: "H100, H200",
    features: HOPPER_FEATURES,
    shared_limit: 227 << 10,
    shared_per_core: 228 << 10,
    warps_per_core: 64,
    programs_per_core: 32,
    f64_rate: 64,
    ..ADA
};

pub(super) const GPUS: &[Gpu] = &[
    TURING,
    Gpu {
        target: Sm80,
        name: "sm_80",
        cards: "A100",
        shared_limit: 163 << 10,
        shared_per_core: 164 << 10,
        warps_per_core: 64,
        programs_per_core: 32,
        f32_rate: 64,
        f64_rate: 32,
        ..AMPERE
    },
    AMPERE,
    ADA,
    HOPPER,
    Gpu {
        target: Sm100,
        name: "sm_100",
        cards: "B200",
        features: &SM_100_FEATURES,
        ..HOPPER
    },
    Gpu {
        target: Sm120,
        name: "sm_120",
        cards: "RTX PRO 6000, RTX 50",
        features: &SM_120_FEATURES,
        ..ADA
    },
];

const C_16X8: Fragment = fragment(&[N(0), M(3)], &[N(1), N(2), M(0), M(1), M(2)]);
const C_8X8: Fragment = fragment(&[N(0)], &[N(1), N(2), M(0), M(1), M(2)]);

// Named for M, K and how many elements of K a lane holds side by side.
const M16_K16_BY2: [Fragment; 3] = [
    fragment(&[K(0), M(3), K(3)], &[K(1), K(2), M(0), M(1), M(2)]),
    fragment(&[K(0), K(3)], &[K(1), K(2), N(0), N(1), N(2)]),
    C_16X8,
];
const M16_K8_BY2: [Fragment; 3] = [
    fragment(&[K(0), M(3)], &[K(1), K(2), M(0), M(1), M(2)]),
    fragment(&[K(0)], &[K(1), K(2), N(0), N(1), N(2)]),
    C_16X8,
];
const M16_K16_BY1: [Fragment; 3] = [
    fragment(&[M(3), K(2), K(3)], &[K(0), K(1), M(0), M(1), M(2)]),
    fragment(&[K(2), K(3)], &[K(0), K(1), N(0), N(1), N(2)]),
    C_16X8,
];
const M16_K8_BY1: [Fragment; 3] = [
    fragment(&[M(3), K(2)], &[K(0), K(1), M(0), M(1), M(2)]),
    fragment(&[K(2)], &[K(0), K(1), N(0), N(1), N(2)]),
    C_16X8,
];
const M16_K4_BY1: [Fragment; 3] = [
    fragment(&[M(3)], &[K(0), K(1), M(0), M(1), M(2)]),
    fragment(&[], &[K(0), K(1), N(0), N(1), N(2)]),
    C_16X8,
];
const M8_K4_BY1: [Fragment; 3] = [
    fragment(&[], &[K(0), K(1), M(0), M(1), M(2)]),
    fragment(&[], &[K(0), K(1), N(0), N(1), N(2)]),
    C_8X8,
];
const M16_K32_BY4: [Fragment; 3] = [
    fragment(&[K(0), K(1), M(3), K(4)], &[K(2), K(3), M(0), M(1), M(2)]),
    fragment(&[K(0), K(1), K(4)], &[K(2), K(3), N(0), N(1), N(2)]),
    C_16X8,
];
const M16_K64_BY8: [Fragment; 3] = [
    fragment(&[K(0), K(1), K(2), M(3), K(5)], &[K(3), K(4), M(0), M(1), M(2)]),
    fragment(&[K(0), K(1), K(2), K(5)], &[K(3), K(4), N(0), N(1), N(2)]),
    C_16X8,
];
const M16_K16_BY4: [Fragment; 3] = [
    fragment(&[K(0), K(1), M(3)], &[K(2), K(3), M(0), M(1), M(2)]),
    fragment(&[K(0), K(1)], &[K(2), K(3), N(0), N(1), N(2)]),
    C_16X8,
];
const M8_K16_BY4: [Fragment; 3] = [
    fragment(&[K(0), K(1)], &[K(2), K(3), M(0), M(1), M(2)]),
    fragment(&[K(0), K(1)], &[K(2), K(3), N(0), N(1), N(2)]),
    C_8X8,
];

const NO_FRAGMENTS: [Fragment; 3] = [fragment(&[], &[]); 3];

#[rustfmt::skip]
pub(super) static MATRIX: &[MatrixInstruction] = &[
    row("tcgen05.mma.cta_group::1.kind::f16", Tcgen05, [64, 8, 16], F16, Scalar::F32, NO_FRAGMENTS, &[(Sm100, 4096)]),
    row("tcgen05.mma.cta_group::1.kind::f16", Tcgen05, [64, 8, 16], F16, Scalar::F16, NO_FRAGMENTS, &[(Sm100, 4096)]),
    row("tcgen05.mma.cta_group::1.kind::f16", Tcgen05, [64, 8, 16], BF16, Scalar::F32, NO_FRAGMENTS, &[(Sm100, 4096)]),
    row("tcgen05.mma.cta_group::1.kind::tf32", Tcgen05, [64, 8, 8], TF32, Scalar::F32, NO_FRAGMENTS, &[(Sm100, 2048)]),
    row("tcgen05.mma.cta_group::1.kind::f8f6f4", Tcgen05, [64, 8, 32], FP8, Scalar::F32, NO_FRAGMENTS, &[(Sm100, 8192)]),
    row("tcgen05.mma.cta_group::1.kind::f8f6f4", Tcgen05, [64, 8, 32], FP8, Scalar::F16, NO_FRAGMENTS, &[(Sm100, 8192)]),
    row("tcgen05.mma.cta_group::1.kind::i8", Tcgen05, [64, 8, 32], I8, Scalar::I32, NO_FRAGMENTS, &[(Sm100, 8192)]),
    row("tcgen05.mma.cta_group::1.kind::mxf4.block_scale.block32", Tcgen05, [128, 16, 64], FP4, Scalar::F32, NO_FRAGMENTS, &[(Sm100, 16384)]).scaled(Scaling::MX),
    row("tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.block16", Tcgen05, [128, 16, 64], FP4, Scalar::F32, NO_FRAGMENTS, &[(Sm100, 16384)]).scaled(Scaling::NVFP4),
    row("tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.block16", Tcgen05, [128, 16, 64], FP4, Scalar::F32, NO_FRAGMENTS, &[(Sm100, 16384)]).scaled(Scaling::E8M0_BY_16),
    row("tcgen05.mma.cta_group::1.kind::mxf8f6f4.block_scale.block32", Tcgen05, [128, 16, 32], FP8_OR_FP4, Scalar::F32, NO_FRAGMENTS, &[(Sm100, 8192)]).scaled(Scaling::MX),
    row("wgmma.mma_async.sync.aligned.m64n{n}k16.f32.f16.f16", Wgmma, [64, 8, 16], F16, Scalar::F32, M16_K16_BY2, &[(Sm90, 2048)]),
    row("wgmma.mma_async.sync.aligned.m64n{n}k16.f16.f16.f16", Wgmma, [64, 8, 16], F16, Scalar::F16, M16_K16_BY2, &[(Sm90, 2048)]),
    row("wgmma.mma_async.sync.aligned.m64n{n}k16.f32.bf16.bf16", Wgmma, [64, 8, 16], BF16, Scalar::F32, M16_K16_BY2, &[(Sm90, 2048)]),
    row("wgmma.mma_async.sync.aligned.m64n{n}k8.f32.tf32.tf32", Wgmma, [64, 8, 8], TF32, Scalar::F32, M16_K8_BY1, &[(Sm90, 1024)]),
    row("wgmma.mma_async.sync.aligned.m64n{n}k32.f32.{a}.{b}", Wgmma, [64, 8, 32], FP8, Scalar::F32, M16_K32_BY4, &[(Sm90, 4096)]),
    row("wgmma.mma_async.sync.aligned.m64n{n}k32.s32.s8.s8", Wgmma, [64, 8, 32], I8, Scalar::I32, M16_K32_BY4, &[(Sm90, 4096)]),
    row("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32", MmaSync, [16, 8, 16], F16, Scalar::F32, M16_K16_BY2, &[(Sm80, 1024), (Sm86, 512), (Sm89, 512), (Sm90, 2048), (Sm100, 2048), (Sm120, 512)]),
    row("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32", MmaSync, [16, 8, 8], F16, Scalar::F32, M16_K8_BY2, &[(Sm75, 512), (Sm80, 1024), (Sm86, 512), (Sm89, 512), (Sm90, 2048), (Sm100, 2048), (Sm120, 512)]),
    row("mma.sync.aligned.m16n8k16.row.col.f16.f16.f16.f16", MmaSync, [16, 8, 16], F16, Scalar::F16, M16_K16_BY2, &[(Sm80, 1024), (Sm86, 512), (Sm89, 512), (Sm90, 2048), (Sm100, 2048), (Sm120, 512)]),
    row("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16", MmaSync, [16, 8, 8], F16, Scalar::F16, M16_K8_BY2, &[(Sm75, 512), (Sm80, 1024), (Sm86, 512), (Sm89, 512), (Sm90, 2048), (Sm100, 2048), (Sm120, 512)]),
    row("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", MmaSync, [16, 8, 16], BF16, Scalar::F32, M16_K16_BY2, &[(Sm80, 1024), (Sm86, 512), (Sm89, 512), (Sm90, 2048), (Sm100, 2048), (Sm120, 512)]),
    row("mma.sync.aligned.m16n8k8.row.col.f32.bf16.bf16.f32", MmaSync, [16, 8, 8], BF16, Scalar::F32, M16_K8_BY2, &[(Sm80, 1024), (Sm86, 512), (Sm89, 512), (Sm90, 2048), (Sm100, 2048), (Sm120, 512)]),
    row("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32", MmaSync, [16, 8, 8], TF32, Scalar::F32, M16_K8_BY1, &[(Sm80, 512), (Sm86, 256), (Sm89, 256), (Sm90, 1024), (Sm100, 1024), (Sm120, 256)]),
    row("mma.sync.aligned.m16n8k4.row.col.f32.tf32.tf32.f32", MmaSync, [16, 8, 4], TF32, Scalar::F32, M16_K4_BY1, &[(Sm80, 512), (Sm86, 256), (Sm89, 256), (Sm90, 1024), (Sm100, 1024), (Sm120, 256)]),
    row("mma.sync.aligned.m16n8k32.row.col.f32.{a}.{b}.f32", MmaSync, [16, 8, 32], FP8, Scalar::F32, M16_K32_BY4, &[(Sm89, 1024), (Sm120, 1024)]),
    row("mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.scale_vec::1X.f32.{a}.{b}.f32.ue8m0", MmaSync, [16, 8, 32], FP8, Scalar::F32, M16_K32_BY4, &[(Sm120, 1024)]).scaled(Scaling::MX),
    row("mma.sync.aligned.m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::2X.f32.e2m1.e2m1.f32.ue8m0", MmaSync, [16, 8, 64], FP4, Scalar::F32, M16_K64_BY8, &[(Sm120, 2048)]).scaled(Scaling::MX),
    row("mma.sync.aligned.m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::4X.f32.e2m1.e2m1.f32.ue4m3", MmaSync, [16, 8, 64], FP4, Scalar::F32, M16_K64_BY8, &[(Sm120, 2048)]).scaled(Scaling::NVFP4),
    row("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32", MmaSync, [16, 8, 32], I8, Scalar::I32, M16_K32_BY4, &[(Sm80, 2048), (Sm86, 1024), (Sm89, 1024), (Sm90, 4096), (Sm100, 4096), (Sm120, 1024)]),
    row("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32", MmaSync, [16, 8, 16], I8, Scalar::I32, M16_K16_BY4, &[(Sm80, 2048), (Sm86, 1024), (Sm89, 1024), (Sm90, 4096), (Sm100, 4096), (Sm120, 1024)]),
    row("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32", MmaSync, [8, 8, 16], I8, Scalar::I32, M8_K16_BY4, &[(Sm75, 1024)]),
    row("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64", MmaSync, [16, 8, 16], F64, Scalar::F64, M16_K16_BY1, &[(Sm90, 128)]),
    row("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64", MmaSync, [16, 8, 8], F64, Scalar::F64, M16_K8_BY1, &[(Sm90, 128)]),
    row("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64", MmaSync, [16, 8, 4], F64, Scalar::F64, M16_K4_BY1, &[(Sm90, 128)]),
    row("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64", MmaSync, [8, 8, 4], F64, Scalar::F64, M8_K4_BY1, &[(Sm80, 64), (Sm86, 2), (Sm89, 2), (Sm90, 64), (Sm100, 64), (Sm120, 2)]),
];
