//! What Triton 3.9 does with a dot, by its rules. The tests hold these to what it was seen to emit.

mod amd;
mod nvidia;
#[cfg(test)]
mod tests;

use crate::{
    ir::{Dot, DotScaled, Function, Op, OpKind, Precision, Scalar},
    target::{Target, Vendor},
};

/// A dot, as Triton's instruction selection sees it.
#[derive(Clone, Copy)]
struct Request {
    target: Target,
    batched: bool,
    /// M, N and K.
    shape: [u32; 3],
    operands: [Scalar; 2],
    accumulator: Scalar,
    dot: Dot,
    num_warps: u32,
    matrix_instr_size: u32,
}

enum Choice {
    Fma,
    Instruction(String),
    /// The instruction, and how its result is wrong.
    Miscompiled(String, String),
    /// Why it does not compile.
    Fails(String),
}

impl Request {
    fn new(target: Target, shape: &[u32], operands: [Scalar; 2], num_warps: u32, matrix_instr_size: u32) -> Self {
        let (batch, &shape) = shape.split_last_chunk().expect("a dot has M, N and K");
        let batched = !batch.is_empty();
        let accumulator = Scalar::F32;
        let dot = Dot::default();
        Self {
            target,
            batched,
            shape,
            operands,
            accumulator,
            dot,
            num_warps,
            matrix_instr_size,
        }
    }

    fn choose(self) -> Choice {
        match self.target.vendor() {
            Vendor::Nvidia => nvidia::choose(self),
            Vendor::Amd => amd::choose(self),
        }
    }

    /// Nothing where the dot is decomposed.
    fn choose_scaled(self, dot: DotScaled) -> Option<Choice> {
        match self.target.vendor() {
            Vendor::Nvidia => nvidia::choose_scaled(self, dot),
            Vendor::Amd => amd::choose_scaled(self, dot),
        }
    }
}

/// The kind of instruction, which is what a dot's layouts follow from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Fma,
    MmaSync,
    Wgmma {
        columns: u32,
    },
    Tcgen05,
    /// An MFMA or a WMMA, with its M, N and K.
    Amd {
        tile: [u32; 3],
    },
}

/// What Triton picks for one op.
pub(super) struct Selection {
    pub mnemonic: String,
    pub family: Family,
}

/// Nothing for a scaled dot that Triton decomposes.
pub(super) fn select(function: &Function, op: &Op, target: Target, warps: u32, forced_size: u32) -> Option<Selection> {
    let [a, b] = op.dot().factors().map(|factor| function.ty(factor));
    let result = function.ty(op.dot().result);
    let mut shape = result.shape.clone();
    shape.push(*a.shape.last()?);
    let mut request = Request::new(target, &shape, [a, b].map(|ty| ty.elem.scalar()), warps, forced_size);
    request.accumulator = result.elem.scalar();
    let choice = match op.kind {
        OpKind::Dot(dot) => {
            request.dot = dot;
            request.choose()
        }
        OpKind::DotScaled(dot) => {
            request.operands = dot.formats;
            request.shape[2] <<= u32::from(dot.formats[0] == Scalar::F4E2M1 && dot.k_packed[0]);
            request.choose_scaled(dot)?
        }
        _ => return None,
    };
    let family = match (&choice, target.vendor()) {
        (Choice::Fma | Choice::Fails(_), _) => Family::Fma,
        (_, Vendor::Nvidia) => nvidia::family(request),
        (_, Vendor::Amd) => amd::family(request),
    };
    let (mnemonic, _) = choice.report();
    Some(Selection { mnemonic, family })
}

impl Choice {
    fn report(self) -> (String, Option<String>) {
        match self {
            Self::Fma => ("fma".into(), None),
            Self::Instruction(mnemonic) => (mnemonic, None),
            Self::Miscompiled(mnemonic, how) => (
                mnemonic,
                Some(format!("Triton 3.9 computes a wrong result here: {how}")),
            ),
            Self::Fails(why) => (
                "error".into(),
                Some(format!("Triton 3.9 fails to compile this dot: {why}")),
            ),
        }
    }
}

/// The mnemonic that Triton emits, or `fma` or `error`; and a sentence, if it fails or computes a wrong result.
///
/// `shape` is M, N and K, after the batch size if the dot has one.
pub(crate) fn dot_choice(
    target: Target,
    shape: impl AsRef<[u32]>,
    operands: [Scalar; 2],
    accumulator: Scalar,
    dot: Dot,
    num_warps: u32,
    matrix_instr_size: u32,
) -> (String, Option<String>) {
    let splits = operands[0] == Scalar::F32 && matches!(dot.precision, Precision::Bf16x3 | Precision::Bf16x6);
    let operands = if splits { [Scalar::BF16; 2] } else { operands };
    let request = Request::new(target, shape.as_ref(), operands, num_warps, matrix_instr_size);
    Request {
        accumulator,
        dot,
        ..request
    }
    .choose()
    .report()
}

/// Like [`dot_choice`]. K counts elements, and not the bytes that fp4 is packed in.
pub(crate) fn scaled_dot_choice(
    target: Target,
    shape: impl AsRef<[u32]>,
    dot: DotScaled,
    num_warps: u32,
    matrix_instr_size: u32,
) -> (String, Option<String>) {
    let request = Request::new(target, shape.as_ref(), dot.formats, num_warps, matrix_instr_size);
    let decomposed = || {
        let wide = if dot.formats.contains(&Scalar::F16) {
            Scalar::F16
        } else {
            Scalar::BF16
        };
        // The scaled operand is made the left one, by transposing the whole dot.
        let [m, n, k] = request.shape;
        let [a, b] = dot.formats;
        let (shape, formats) = if dot.has_scale == [false, true] {
            ([n, m, k], [b, a])
        } else {
            ([m, n, k], [a, b])
        };
        let widened = Request {
            shape,
            operands: [wide; 2],
            ..request
        };
        match target.vendor() {
            Vendor::Nvidia => nvidia::choose_decomposed(widened, formats),
            Vendor::Amd => amd::choose_decomposed(widened, dot),
        }
    };
    request.choose_scaled(dot).unwrap_or_else(decomposed).report()
}
