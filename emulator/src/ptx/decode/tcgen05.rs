//! The instructions for Blackwell's tensor memory.

use super::Decoder;
use super::matrix::factors_per_row;
use super::memory::{reducer, space};
use super::operands::Parts;
use crate::Fault;
use crate::float::power_of_two;
use crate::ptx::kernel::{
    Address, Mbarrier, MbarrierAction, Operation, Space, Tcgen05, TensorA, TensorMma, TensorScales, TensorTransfer,
};
use crate::ptx::malformed;
use crate::ptx::syntax::Operand;
use crate::ptx::tensor_core::{CopyShape, MmaKind, TransferShape};
use crate::ptx::types::Type;

/// The most registers that one load or store can have.
const MAX_TRANSFER: usize = 128;

/// The shape of a load or store, and its number of registers. A `16x32bx2` does not yet have its offset.
fn transfer_shape(parts: &mut Parts) -> Result<(TransferShape, usize), Fault> {
    let shape = parts.take(|word| match word {
        "32x32b" => Some(TransferShape::Lanes32Bits32),
        "16x64b" => Some(TransferShape::Lanes16Bits64),
        "16x128b" => Some(TransferShape::Lanes16Bits128),
        "16x256b" => Some(TransferShape::Lanes16Bits256),
        "16x32bx2" => Some(TransferShape::Halves { offset: 0 }),
        _ => None,
    });
    let repeats = parts.take(|word| word.strip_prefix('x')?.parse::<u8>().ok());
    let (shape, repeats) = shape.zip(repeats).ok_or_else(|| parts.unsupported())?;
    let registers = usize::from(repeats) * shape.registers_per_repeat();
    if !repeats.is_power_of_two() || registers > MAX_TRANSFER {
        return Err(malformed(format!("`{}` cannot repeat {repeats} times", parts.opcode)));
    }
    Ok((shape, registers))
}

/// Takes the operand that follows the address of a `16x32bx2`.
fn with_offset(shape: TransferShape, parts: &mut Parts) -> Result<TransferShape, Fault> {
    Ok(match shape {
        TransferShape::Halves { .. } => TransferShape::Halves {
            offset: usize::from(parts.immediate()? as u16),
        },
        _ => shape,
    })
}

fn copy_shape(parts: &mut Parts) -> Result<CopyShape, Fault> {
    let shape = parts.one_of(&["128x256b", "128x128b", "64x128b", "32x128b"]);
    let multicast = parts.one_of(&["warpx2::02_13", "warpx2::01_23", "warpx4"]);
    let sources = match (shape, multicast) {
        (Some("128x256b" | "128x128b"), None) => [0, 1, 2, 3],
        (Some("64x128b"), Some("warpx2::02_13")) => [0, 1, 0, 1],
        (Some("64x128b"), Some("warpx2::01_23")) => [0, 0, 1, 1],
        (Some("32x128b"), Some("warpx4")) => [0; 4],
        _ => return Err(parts.unsupported()),
    };
    let chunks = if shape == Some("128x256b") { 2 } else { 1 };
    Ok(CopyShape { chunks, sources })
}

impl<'m, 'a> Decoder<'m, 'a> {
    pub(super) fn tcgen05(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        if !(100..120).contains(&self.module.capability) {
            return Err(malformed("tcgen05 needs `.target sm_100a`, or another of its family"));
        }
        parts.flag("cta_group::1");
        let operation = match parts.take(Some).unwrap_or_default() {
            "fence::before_thread_sync" | "fence::after_thread_sync" => return self.hint(parts),
            "commit" => return self.commit(parts),
            "alloc" => {
                parts.expect(&["b32"])?;
                let space = space(parts);
                Tcgen05::Allocate {
                    result: self.address(parts.operand()?, space)?,
                    columns: self.source(parts.operand()?, Type::B32)?,
                }
            }
            "dealloc" => {
                parts.expect(&["b32"])?;
                let [address, columns] = self.sources(parts, [Type::B32; 2])?;
                Tcgen05::Free { address, columns }
            }
            "relinquish_alloc_permit" => Tcgen05::Relinquish,
            "ld" => self.tensor_load(parts)?,
            "st" => self.tensor_store(parts)?,
            "wait::ld" => Tcgen05::WaitForLoads,
            "wait::st" => Tcgen05::WaitForStores,
            "cp" => Tcgen05::Copy {
                shape: copy_shape(parts)?,
                to: self.tensor_address(parts.operand()?)?,
                descriptor: self.source(parts.operand()?, Type::B64)?,
            },
            "mma" => Tcgen05::Mma(self.tensor_mma(parts)?),
            _ => return Err(parts.unsupported()),
        };
        if operation.is_collective() {
            parts.expect(&["sync", "aligned"])?;
        }
        self.emit(Operation::Tcgen05(Box::new(operation)));
        Ok(())
    }

    /// An address in tensor memory, of which only the register and the offset matter.
    fn tensor_address(&mut self, operand: &Operand<'a>) -> Result<Address, Fault> {
        self.address(operand, Space::Global)
    }

    fn commit(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        parts.expect(&["mbarrier::arrive::one", "b64"])?;
        // With no space named, Triton 3.6 still gives a shared address and not a generic one. The low bits of both agree.
        parts.flag("shared::cluster");
        let address = self.address(parts.operand()?, Space::Shared)?;
        let action = MbarrierAction::ArriveAfterTensorCore;
        self.emit(Operation::Mbarrier(Mbarrier { address, action }));
        Ok(())
    }

    fn tensor_load(&mut self, parts: &mut Parts<'m, 'a>) -> Result<Tcgen05, Fault> {
        let (shape, count) = transfer_shape(parts)?;
        let ty = parts.ty()?;
        let registers = self.destination_vector(parts.operand()?, count, Type::B32)?;
        let mut reduction = None;
        if parts.flag("red") {
            self.require(101, parts)?;
            reduction = Some((self.destination(parts.operand()?, Type::B32)?, reducer(parts, ty)?));
        }
        let transfer = TensorTransfer {
            address: self.tensor_address(parts.operand()?)?,
            shape: with_offset(shape, parts)?,
            registers,
            packed: parts.flag("pack::16b"),
        };
        Ok(Tcgen05::Load { transfer, reduction })
    }

    fn tensor_store(&mut self, parts: &mut Parts<'m, 'a>) -> Result<Tcgen05, Fault> {
        let (shape, count) = transfer_shape(parts)?;
        parts.expect(&["b32"])?;
        Ok(Tcgen05::Store(TensorTransfer {
            address: self.tensor_address(parts.operand()?)?,
            shape: with_offset(shape, parts)?,
            registers: self.source_vector(parts.operand()?, count, Type::B32)?,
            packed: parts.flag("unpack::16b"),
        }))
    }

    fn tensor_mma(&mut self, parts: &mut Parts<'m, 'a>) -> Result<TensorMma, Fault> {
        let name = parts.take(|word| word.strip_prefix("kind::")).unwrap_or_default();
        let kind = match name {
            _ if parts.one_of(&["sp", "ws"]).is_some() => return Err(parts.unsupported()),
            "f16" => MmaKind::F16,
            "tf32" => MmaKind::Tf32,
            "i8" => MmaKind::I8,
            "f8f6f4" | "mxf8f6f4" => MmaKind::F8F6F4,
            "mxf4" | "mxf4nvf4" => MmaKind::F4,
            _ => return Err(parts.unsupported()),
        };
        parts.ignore(|word| word.starts_with("collector::"));
        let d = self.tensor_address(parts.operand()?)?;
        let a = match parts.operand()? {
            address @ Operand::Address(..) => TensorA::Tensor(self.tensor_address(address)?),
            descriptor => TensorA::Shared {
                descriptor: self.source(descriptor, Type::B64)?,
            },
        };
        let [b, instruction] = self.sources(parts, [Type::B64, Type::B32])?;
        let mut scales = None;
        if name.starts_with("mx") {
            scales = Some(TensorScales {
                per_row: factors_per_row(parts, name, kind.k())?,
                a: self.tensor_address(parts.operand()?)?,
                b: self.tensor_address(parts.operand()?)?,
            });
        }
        let mut next = parts.operand()?;
        let mut disabled_lanes = Vec::new();
        if matches!(next, Operand::List(_)) {
            disabled_lanes = self.source_vector(next, 4, Type::B32)?;
            next = parts.operand()?;
        }
        let accumulate = self.source(next, Type::PREDICATE)?;
        let halvings = if parts.operands_left() > 0 {
            parts.immediate()?
        } else {
            0
        };
        if halvings > 15 {
            return Err(malformed(format!(
                "the accumulator can be halved 15 times, not {halvings}"
            )));
        }
        Ok(TensorMma {
            kind,
            d,
            a,
            b,
            instruction,
            scales,
            accumulate,
            d_factor: power_of_two(-(halvings as i32)),
            disabled_lanes,
        })
    }
}
