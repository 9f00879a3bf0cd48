//! Matrix instructions: which shapes and types exist, and their operands.

use super::Decoder;
use super::memory::space;
use super::operands::Parts;
use crate::Fault;
use crate::float::Format;
use crate::ptx::fragment::{Layout, Shape};
use crate::ptx::kernel::{Collective, Fragment, Mma, Operation, SharedMatrix, Wgmma, WgmmaA};
use crate::ptx::malformed;
use crate::ptx::syntax::Operand;
use crate::ptx::types::{Kind, Type};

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
        parts.expect(&["m8n8", "b16"])?;
        let count = parts.take(|word| ["x1", "x2", "x4"].iter().position(|&name| name == word));
        let count = 1 << count.ok_or_else(|| parts.unsupported())?;
        let space = space(parts);
        let transposed = parts.flag("trans");
        let operation = if parts.name == "ldmatrix" {
            let to = self.destination_vector(parts.operand()?, count, Type::B32)?;
            Collective::LoadMatrices {
                to,
                address: self.address(parts.operand()?, space)?,
                transposed,
            }
        } else {
            self.require(90, parts)?;
            let address = self.address(parts.operand()?, space)?;
            Collective::StoreMatrices {
                from: self.source_vector(parts.operand()?, count, Type::B32)?,
                address,
                transposed,
            }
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
        let [d, a, b, c] = [parts.ty()?, parts.ty()?, parts.ty()?, parts.ty()?];
        let oldest = oldest_mma_target(shape, a).filter(|_| types_agree(d, a, b) && types_agree(c, a, b));
        self.require(oldest.ok_or_else(|| parts.unsupported())?, parts)?;
        parts.ignore(|word| matches!(word, "rn" | "kind::f8f6f4"));
        let mma = Mma {
            d: self.fragment(parts.operand()?, Layout::accumulator(shape, d), d, true)?,
            a: self.fragment(parts.operand()?, Layout::operand(shape.m, shape.k, a), a, false)?,
            b: self.fragment(parts.operand()?, Layout::operand(shape.n, shape.k, b), b, false)?,
            c: self.fragment(parts.operand()?, Layout::accumulator(shape, c), c, false)?,
            saturate: parts.flag("satfinite"),
            shape,
        };
        self.aligned(parts, Collective::Mma(Box::new(mma)))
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
