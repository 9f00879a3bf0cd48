//! Triton's choice on NVIDIA: tcgen05 or wgmma for a large enough tile, else `mma.sync`, else FMA.

use super::{Choice, Family, Request};
use crate::{
    ir::{DotScaled, Precision, Scalar},
    target::Target,
};

/// Every instruction takes this many bits of K from each row.
const DEPTH_BITS: u32 = 256;

/// An operand's type in a mnemonic.
fn spell(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::F32 => "tf32",
        Scalar::I8 => "s8",
        Scalar::F8E4M3 => "e4m3",
        Scalar::F8E5M2 => "e5m2",
        _ => scalar.name(),
    }
}

fn spell_accumulator(scalar: Scalar) -> &'static str {
    if scalar == Scalar::I32 { "s32" } else { scalar.name() }
}

fn unsupported_format(Request { target, operands, .. }: Request) -> Option<Choice> {
    operands.into_iter().find_map(|operand| match operand {
        Scalar::F8E4M3Fnuz | Scalar::F8E5M2Fnuz => Some(Choice::Fails(format!("it has no {operand} on NVIDIA"))),
        Scalar::F8E4M3 if target < Target::Sm89 => {
            Some(Choice::Fails(format!("it converts {operand} only from sm_89 on")))
        }
        _ => None,
    })
}

pub(super) fn choose(request: Request) -> Choice {
    let Request {
        target,
        operands: [operand, _],
        ..
    } = request;
    if let Some(failure) = unsupported_format(request) {
        return failure;
    }
    match operand {
        Scalar::I8 if target == Target::Sm75 => {
            Choice::Fails("it uses no matrix instruction on sm_75, and its FMA path takes i8 for a float".into())
        }
        _ if target == Target::Sm75 => Choice::Fma,
        Scalar::F32 if request.dot.precision == Precision::Ieee => Choice::Fma,
        Scalar::F64 if matches!(target, Target::Sm80 | Target::Sm90 | Target::Sm100) => f64_mma(request),
        Scalar::F64 | Scalar::I16 | Scalar::I32 | Scalar::I64 => Choice::Fma,
        _ => warp_group_instruction(request).map_or_else(|| mma_sync(request), Choice::Instruction),
    }
}

fn f64_mma(request: Request) -> Choice {
    match request.shape[2] {
        k @ ..4 => Choice::Fails(format!("K = {k} is less than the 4 of its f64 instruction")),
        _ => Choice::Instruction("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64".into()),
    }
}

/// For a dot that has a matrix instruction.
pub(super) fn family(request: Request) -> Family {
    match warp_group_instruction(request) {
        Some(_) if request.operands[0] == Scalar::F64 => Family::MmaSync,
        Some(_) if request.target == Target::Sm90 => Family::Wgmma {
            columns: wgmma_columns(request),
        },
        Some(_) => Family::Tcgen05,
        None => Family::MmaSync,
    }
}

/// Warps take 16 rows each, and those left over share out the columns.
fn wgmma_columns(request: Request) -> u32 {
    let [m, n, _] = request.shape;
    let most = if request.operands[0] == Scalar::I8 { 128 } else { 256 };
    (n / (request.num_warps / (m / 16)).max(1)).clamp(8, most)
}

fn warp_group_instruction(request: Request) -> Option<String> {
    let Request {
        shape: [m, n, k],
        operands: [a, b],
        accumulator,
        num_warps,
        ..
    } = request;
    let depth = DEPTH_BITS / a.bits();
    if request.batched || m < 64 || n < 8 || k < depth || num_warps < 4 {
        return None;
    }
    match request.target {
        // wgmma sums fp8 products at reduced precision, which the dot has to allow.
        Target::Sm90 if a.is_fp8() && accumulator == Scalar::F32 && request.dot.max_imprecise_acc < depth => None,
        Target::Sm90 => {
            let columns = wgmma_columns(request);
            let d = spell_accumulator(accumulator);
            let a = spell(a);
            let b = spell(b);
            Some(format!(
                "wgmma.mma_async.sync.aligned.m64n{columns}k{depth}.{d}.{a}.{b}"
            ))
        }
        Target::Sm100 if num_warps <= 8 => {
            let kind = match a {
                Scalar::F16 | Scalar::BF16 => "f16",
                Scalar::F32 => "tf32",
                Scalar::I8 => "i8",
                _ => "f8f6f4",
            };
            Some(format!("tcgen05.mma.cta_group::1.kind::{kind}"))
        }
        _ => None,
    }
}

fn mma_sync(
    Request {
        target,
        shape: [.., k],
        operands,
        accumulator,
        ..
    }: Request,
) -> Choice {
    let widened = operands[0].is_fp8() && !matches!(target, Target::Sm89 | Target::Sm120);
    let [a, b] = if widened { [Scalar::F16; 2] } else { operands };
    let saturation = if a == Scalar::I8 { ".satfinite" } else { "" };
    let depth = DEPTH_BITS / a.bits();
    let d = spell_accumulator(accumulator);
    let mnemonic = format!(
        "mma.sync.aligned.m16n8k{depth}.row.col{saturation}.{d}.{}.{}.{d}",
        spell(a),
        spell(b)
    );
    // The operands are laid out for their own type, even when they are then widened.
    let tile_depth = DEPTH_BITS / operands[0].bits();
    if k < tile_depth / 2 {
        Choice::Fails(format!(
            "K = {k} is less than half the {tile_depth} that it lays {} out for",
            operands[0]
        ))
    } else if k < depth {
        let how = format!("K = {k} is half its instruction's {depth}, so it adds each product twice");
        Choice::Miscompiled(mnemonic, how)
    } else {
        Choice::Instruction(mnemonic)
    }
}

/// Nothing where the dot is decomposed.
pub(super) fn choose_scaled(request: Request, dot: DotScaled) -> Option<Choice> {
    let Request {
        target,
        shape: [m, n, k],
        operands: [a, b],
        num_warps,
        ..
    } = request;
    if let Some(failure) = unsupported_format(request) {
        return Some(failure);
    }
    if dot.has_scale != [true; 2] || a.bits() > 8 || b.bits() > 8 {
        return None;
    }
    let both_fp4 = [a, b] == [Scalar::F4E2M1; 2];
    let fits_tcgen05 = m >= 128 && n >= 16 && matches!(num_warps, 4 | 8);
    if both_fp4 && k < 64 && (target == Target::Sm120 || target == Target::Sm100 && fits_tcgen05) {
        return Some(Choice::Fails(format!(
            "K = {k} is less than the 64 of its fp4 instruction"
        )));
    }
    Some(Choice::Instruction(match target {
        Target::Sm100 if fits_tcgen05 => {
            let kind = if both_fp4 { "mxf4" } else { "mxf8f6f4" };
            format!("tcgen05.mma.cta_group::1.kind::{kind}.block_scale.block32")
        }
        Target::Sm120 if both_fp4 => {
            "mma.sync.aligned.m16n8k64.row.col.kind::mxf4nvf4.block_scale.scale_vec::2X.f32.e2m1.e2m1.f32.ue8m0".into()
        }
        Target::Sm120 if a.is_fp8() && b.is_fp8() => {
            let a = spell(a);
            let b = spell(b);
            format!("mma.sync.aligned.m16n8k32.row.col.kind::mxf8f6f4.block_scale.scale_vec::1X.f32.{a}.{b}.f32.ue8m0")
        }
        _ => return None,
    }))
}

/// For a scaled dot whose operands, which came in `formats`, have been widened to those of `request`.
///
/// Triton widens fp4 eight elements at a time. An operand on its way to a matrix instruction's registers always has
/// that many in a thread. Any other is spread evenly over the threads, and may not.
pub(super) fn choose_decomposed(request: Request, formats: [Scalar; 2]) -> Choice {
    const FP4_AT_A_TIME: u32 = 8;
    let [m, n, k] = request.shape;
    let threads = request.num_warps * request.target.warp_size();
    let is_too_thin = |format: Scalar, side: u32| format == Scalar::F4E2M1 && side * k < FP4_AT_A_TIME * threads;
    let choice = choose(request);
    let fails = match choice {
        Choice::Fma => is_too_thin(formats[0], m) || is_too_thin(formats[1], n),
        _ => warp_group_instruction(request).is_some() && is_too_thin(formats[1], n),
    };
    if fails {
        let why = format!("it widens {FP4_AT_A_TIME} fp4 elements at a time, and each of {threads} threads has fewer");
        return Choice::Fails(why);
    }
    choice
}
