//! Matrix instructions: which shapes and types exist, and their operands.

use super::Decoder;
use super::memory::space;
use super::operands::{Parts, vector};
use crate::Fault;
use crate::float::Format;
use crate::ptx::fragment::{Layout, Shape};
use crate::ptx::kernel::{
    Collective, Fragment, MatrixForm, Mma, MmaScales, Operation, ScaleSelector, SharedMatrix, Wgmma, WgmmaA,
};
use crate::ptx::malformed;
use crate::ptx::syntax::Operand;
use crate::ptx::types::{Kind, ScaleFormat, Type};

fn shape(word: &str) -> Option<Shape> {
    let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
    let (n, k) = rest.split_once('k')?;
    let size = |digits: &str| digits.parse::<u16>().ok().map(usize::from);
    Some(Shape {
        m: size(m)?,
        n: size(n)?,
        k: size(k)?,
    })
}

/// Whether operands of types `a` and `b` can be accumulated in `d`.
fn types_agree(d: Type, a: Type, b: Type) -> bool {
    let is_int8 = |ty: Type| ty.bits == 8 && matches!(ty.kind, Kind::Signed | Kind::Unsigned);
    let is_fp8 = |ty: Type| ty.bits == 8 && matches!(ty.kind, Kind::Float(Format::E4M3 | Format::E5M2));
    match a.kind {
        _ if a.packed => false,
        _ if is_int8(a) => is_int8(b) && d == Type::scalar(Kind::Signed, 32),
        _ if is_fp8(a) => is_fp8(b) && [Type::F16, Type::F32].contains(&d),
        Kind::Float(Format::F16) => a == b && [Type::F16, Type::F32].contains(&d),
        Kind::Float(Format::BF16 | Format::TF32) => a == b && d == Type::F32,
        Kind::Double => a == b && d == Type::F64,
        _ => false,
    }
}

/// The first target that has an `mma.sync` of this shape for operands of type `ty`.
fn oldest_mma_target(shape: Shape, ty: Type) -> Option<u32> {
    Some(match (ty.kind, (shape.m, shape.n, shape.k)) {
        (Kind::Float(Format::F16), (16, 8, 8)) | (Kind::Signed | Kind::Unsigned, (8, 8, 16)) => 75,
        (Kind::Float(Format::F16 | Format::BF16), (16, 8, 8 | 16))
        | (Kind::Float(Format::TF32), (16, 8, 4 | 8))
        | (Kind::Signed | Kind::Unsigned, (16, 8, 16 | 32))
        | (Kind::Double, (8, 8, 4)) => 80,
        (Kind::Float(Format::E4M3 | Format::E5M2), (16, 8, 16 | 32)) => 89,
        (Kind::Double, (16, 8, 4 | 8 | 16)) => 90,
        _ => return None,
    })
}

/// Whether sm_120 has an `mma.sync` of this `kind` and shape for these types. If so, the bits that an element takes.
fn narrow_element_bits(kind: &str, shape: Shape, operands: [Type; 2]) -> Option<u32> {
    let is_fp4 = |ty: Type| ty.kind == Kind::Float(Format::E2M1);
    let is_narrow = |ty: Type| ty.is_float() && ty.bits <= 8 && !ty.packed;
    match (kind, (shape.m, shape.n, shape.k)) {
        ("f8f6f4" | "mxf8f6f4", (16, 8, 32)) if operands.into_iter().all(is_narrow) => Some(8),
        ("mxf4" | "mxf4nvf4", (16, 8, 64)) if operands.into_iter().all(is_fp4) => Some(4),
        _ => None,
    }
}

/// How many scale factors each row has, in a block-scaled product of this `kind` and `k`.
pub(super) fn factors_per_row(parts: &mut Parts, kind: &str, k: usize) -> Result<usize, Fault> {
    parts.expect(&["block_scale"])?;
    let stated = parts.take(|word| match word {
        "scale_vec::1X" => Some(1),
        "scale_vec::2X" => Some(2),
        "scale_vec::4X" => Some(4),
        "block16" => Some(k / 16),
        "block32" => Some(k / 32),
        _ => None,
    });
    match (kind, stated) {
        ("mxf8f6f4", None | Some(1)) => Ok(1),
        ("mxf4", None | Some(2)) => Ok(2),
        ("mxf4nvf4", Some(count @ (2 | 4))) => Ok(count),
        _ => Err(parts.unsupported()),
    }
}

fn wgmma_exists(Shape { m, n, k }: Shape, ty: Type) -> bool {
    let step = if ty.is_float() || n <= 32 { 8 } else { 16 };
    m == 64 && (8..=256).contains(&n) && n % step == 0 && k * ty.bytes() == 32 && ty != Type::F64
}

impl<'m, 'a> Decoder<'m, 'a> {
    /// Emits an instruction that the whole warp executes together.
    fn aligned(&mut self, parts: &mut Parts, operation: Collective) -> Result<(), Fault> {
        let members = self.constant(u32::MAX.into());
        self.emit(Operation::Collective { members, operation });
        parts.expect(&["sync", "aligned"])
    }

    /// `ldmatrix` and `stmatrix`.
    pub(super) fn move_matrices(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let is_load = parts.name == "ldmatrix";
        let count = parts.take(|word| ["x1", "x2", "x4"].iter().position(|&name| name == word));
        let mut registers = 1 << count.ok_or_else(|| parts.unsupported())?;
        let shape = parts.one_of(&["m8n8", "m16n16", "m16n8"]);
        let form = match (shape, parts.one_of(&["b16", "b8"]), parts.flag("trans")) {
            (Some("m8n8"), Some("b16"), false) => MatrixForm::Plain,
            (Some("m8n8"), Some("b16"), true) => MatrixForm::Transposed,
            (Some("m16n16"), Some("b8"), true) if is_load && registers < 4 => {
                registers *= 2;
                MatrixForm::TransposedBytes
            }
            (Some("m16n8"), Some("b8"), true) if !is_load => MatrixForm::TransposedBytes,
            _ => return Err(parts.unsupported()),
        };
        if form == MatrixForm::TransposedBytes {
            self.require(100, parts)?;
        }
        let space = space(parts);
        let operation = if is_load {
            let to = self.destination_vector(parts.operand()?, registers, Type::B32)?;
            let address = self.address(parts.operand()?, space)?;
            Collective::LoadMatrices { to, address, form }
        } else {
            self.require(90, parts)?;
            let address = self.address(parts.operand()?, space)?;
            let from = self.source_vector(parts.operand()?, registers, Type::B32)?;
            Collective::StoreMatrices { from, address, form }
        };
        self.aligned(parts, operation)
    }

    pub(super) fn transpose_matrix(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        parts.expect(&["m8n8", "trans", "b16"])?;
        let to = self.destination(parts.operand()?, Type::B32)?;
        let from = self.source(parts.operand()?, Type::B32)?;
        self.aligned(parts, Collective::TransposeMatrix { to, from })
    }

    fn fragment(&mut self, operand: &Operand<'a>, layout: Layout, ty: Type, written: bool) -> Result<Fragment, Fault> {
        let held = if ty.bits < 32 { Type::B32 } else { ty };
        let resolve = if written {
            Self::destination_vector
        } else {
            Self::source_vector
        };
        Ok(Fragment {
            ty,
            layout,
            registers: resolve(self, operand, layout.registers(), held)?,
        })
    }

    pub(super) fn mma(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        parts.expect(&["row", "col"])?;
        let shape = parts.take(shape).ok_or_else(|| parts.unsupported())?;
        let [d, mut a, mut b, c] = [parts.ty()?, parts.ty()?, parts.ty()?, parts.ty()?];
        let kind = parts.take(|word| word.strip_prefix("kind::"));
        let scaled_kind = kind.filter(|kind| kind.starts_with("mx"));
        let oldest = if let Some(kind) = kind {
            let accumulates = c == d && (d == Type::F32 || d == Type::F16 && scaled_kind.is_none());
            let bits = narrow_element_bits(kind, shape, [a, b]).filter(|_| accumulates);
            a.bits = bits.ok_or_else(|| parts.unsupported())?;
            b.bits = a.bits;
            Some(120)
        } else {
            oldest_mma_target(shape, a).filter(|_| types_agree(d, a, b) && types_agree(c, a, b))
        };
        self.require(oldest.ok_or_else(|| parts.unsupported())?, parts)?;
        parts.flag("rn");
        let mma = Mma {
            d: self.fragment(parts.operand()?, Layout::accumulator(shape, d), d, true)?,
            a: self.fragment(parts.operand()?, Layout::operand(shape.m, shape.k, a), a, false)?,
            b: self.fragment(parts.operand()?, Layout::operand(shape.n, shape.k, b), b, false)?,
            c: self.fragment(parts.operand()?, Layout::accumulator(shape, c), c, false)?,
            scales: scaled_kind
                .map(|kind| self.mma_scales(parts, kind, shape))
                .transpose()?,
            saturate: parts.flag("satfinite"),
            shape,
        };
        self.aligned(parts, Collective::Mma(Box::new(mma)))
    }

    fn mma_scales(&mut self, parts: &mut Parts<'m, 'a>, kind: &str, shape: Shape) -> Result<MmaScales, Fault> {
        Ok(MmaScales {
            per_row: factors_per_row(parts, kind, shape.k)?,
            format: parts.take(ScaleFormat::parse).ok_or_else(|| parts.unsupported())?,
            a: self.scale_selector(parts)?,
            b: self.scale_selector(parts)?,
        })
    }

    /// The operands `data, {byte, thread}`.
    fn scale_selector(&mut self, parts: &mut Parts<'m, 'a>) -> Result<ScaleSelector, Fault> {
        let data = self.source(parts.operand()?, Type::B32)?;
        let selectors = vector(parts.operand()?, 2)?;
        let ty = Type::scalar(Kind::Unsigned, 16);
        Ok(ScaleSelector {
            data,
            byte: self.source(&selectors[0], ty)?,
            thread: self.source(&selectors[1], ty)?,
        })
    }

    pub(super) fn wgmma(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        if self.module.capability != 90 || !self.module.specific {
            return Err(malformed("wgmma needs `.target sm_90a`"));
        }
        let operation = match parts.take(Some) {
            Some("fence") => Collective::WgmmaFence,
            Some("commit_group") => Collective::WgmmaCommit,
            Some("wait_group") => Collective::WgmmaWait {
                groups_left: parts.immediate()?,
            },
            Some("mma_async") => Collective::Wgmma(Box::new(self.wgmma_operands(parts)?)),
            _ => return Err(parts.unsupported()),
        };
        self.aligned(parts, operation)
    }

    fn wgmma_operands(&mut self, parts: &mut Parts<'m, 'a>) -> Result<Wgmma, Fault> {
        let [d, a, b] = [parts.ty()?, parts.ty()?, parts.ty()?];
        let shape = parts
            .take(shape)
            .filter(|&shape| wgmma_exists(shape, a) && types_agree(d, a, b));
        let shape = Shape {
            m: 16,
            ..shape.ok_or_else(|| parts.unsupported())?
        };
        let d = self.fragment(parts.operand()?, Layout::accumulator(shape, d), d, true)?;
        let a_operand = parts.operand()?;
        let b_operand = parts.operand()?;
        let accumulate = self.source(parts.operand()?, Type::PREDICATE)?;
        let negate = a.is_float() && parts.immediate()? != parts.immediate()?;
        let mut shared = |decoder: &mut Self, operand, ty: Type| -> Result<SharedMatrix, Fault> {
            let transposed = ty.bits == 16 && parts.immediate()? != 0;
            Ok(SharedMatrix {
                ty,
                descriptor: decoder.source(operand, Type::B64)?,
                transposed,
            })
        };
        let a = match a_operand {
            Operand::List(_) => {
                WgmmaA::Registers(self.fragment(a_operand, Layout::operand(shape.m, shape.k, a), a, false)?)
            }
            _ => WgmmaA::Shared(shared(self, a_operand, a)?),
        };
        let b = shared(self, b_operand, b)?;
        Ok(Wgmma {
            shape,
            a,
            b,
            d,
            accumulate,
            negate,
            saturate: parts.flag("satfinite"),
        })
    }
}
