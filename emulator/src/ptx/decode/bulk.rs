//! Bulk copies, and the instructions that make tensor maps.

use super::Decoder;
use super::memory::{combine, is_hint, space};
use super::operands::Parts;
use crate::Fault;
use crate::ptx::kernel::{Bulk, BulkSource, Operation, Reduction, Space, TensorMapOperation};
use crate::ptx::syntax::Operand;
use crate::ptx::tensor_map::{Field, MAP_BYTES};
use crate::ptx::types::Type;
use crate::ptx::{malformed, no_clusters, unsupported};
use crate::tensor_map::MAX_RANK;

fn reduction(name: &str) -> Option<Reduction> {
    let types: &[&str] = match name {
        "add" => &["u32", "s32", "u64", "f16", "bf16", "f32", "f64"],
        "min" | "max" => &["u32", "s32", "u64", "s64", "f16", "bf16"],
        "and" | "or" | "xor" => &["u32", "s32", "u64", "s64"],
        "inc" | "dec" => &["u32"],
        _ => return None,
    };
    let types = types.iter().filter_map(|name| Type::parse(name));
    Some(types.map(|ty| (ty, combine(name, ty, false))).collect())
}

fn expect_map_size(parts: &mut Parts) -> Result<(), Fault> {
    match parts.immediate()? {
        size if size == MAP_BYTES as u64 => Ok(()),
        size => Err(malformed(format!("a tensor map has {MAP_BYTES} bytes, not {size}"))),
    }
}

impl<'m, 'a> Decoder<'m, 'a> {
    /// `cp.async.bulk` and `cp.reduce.async.bulk`, with their commit and wait.
    pub(super) fn bulk(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        self.require(90, parts)?;
        parts.expect(&["async"])?;
        let operation = match parts.one_of(&["commit_group", "wait_group", "prefetch"]) {
            Some("commit_group") => Bulk::Commit,
            Some("wait_group") => {
                // Global memory is written at once here, so a wait for the reads alone is the same.
                parts.flag("read");
                Bulk::Wait {
                    groups_left: parts.immediate()?,
                }
            }
            Some(_) => return self.hint(parts),
            None => self.bulk_copy(parts)?,
        };
        self.emit(Operation::Bulk(Box::new(operation)));
        Ok(())
    }

    fn bulk_copy(&mut self, parts: &mut Parts<'m, 'a>) -> Result<Bulk, Fault> {
        if parts.opcode.contains(".im2col") {
            return Err(unsupported("TMA's im2col mode"));
        }
        parts.flag("cta_group::1");
        let to = parts.operand()?;
        let from = parts.operand()?;
        let operation = match (space(parts), space(parts)) {
            (Space::Shared, Space::Global) => {
                parts.expect(&["mbarrier::complete_tx::bytes"])?;
                Bulk::Load {
                    to: self.address(to, Space::Shared)?,
                    from: self.bulk_source(parts, from, "tile::gather4")?,
                    mbarrier: self.address(parts.operand()?, Space::Shared)?,
                }
            }
            (Space::Global, Space::Shared) => {
                parts.expect(&["bulk_group"])?;
                let reduces = parts.opcode.contains(".tensor") && parts.flag("reduce");
                let reduction = reduces.then(|| parts.take(reduction).ok_or_else(|| parts.unsupported()));
                Bulk::Store {
                    to: self.bulk_source(parts, to, "tile::scatter4")?,
                    from: self.address(from, Space::Shared)?,
                    reduction: reduction.transpose()?,
                }
            }
            (Space::Shared, Space::Shared) => return Err(no_clusters(parts.opcode)),
            _ => return Err(parts.unsupported()),
        };
        self.drop_hints(parts)?;
        Ok(operation)
    }

    /// The global side of a copy. `four_rows` is the name of the mode that takes four rows in this direction.
    fn bulk_source(
        &mut self,
        parts: &mut Parts<'m, 'a>,
        operand: &Operand<'a>,
        four_rows: &str,
    ) -> Result<BulkSource, Fault> {
        if !parts.flag("tensor") {
            return Ok(BulkSource::Bytes {
                address: self.address(operand, Space::Global)?,
                size: self.source(parts.operand()?, Type::B32)?,
            });
        }
        let Operand::Coordinates(map, coordinates) = operand else {
            return Err(malformed("expected a tensor map and coordinates, in brackets"));
        };
        let map = self.address(map, Space::Generic)?;
        let coordinates = coordinates.iter().map(|coordinate| self.source(coordinate, Type::B32));
        let coordinates: Vec<_> = coordinates.collect::<Result<_, _>>()?;
        let rank = parts.take(|word| word.strip_suffix('d')?.parse::<usize>().ok());
        let rank = rank.filter(|rank| (1..=MAX_RANK).contains(rank));
        let takes_rows = parts.one_of(&["tile", four_rows]) == Some(four_rows);
        match (rank.ok_or_else(|| parts.unsupported())?, &coordinates[..]) {
            (2, &[column, ref rows @ ..]) if takes_rows && rows.len() == 4 => {
                self.require(100, parts)?;
                let rows = rows.to_vec();
                Ok(BulkSource::Rows { map, column, rows })
            }
            (rank, _) if !takes_rows && rank == coordinates.len() => Ok(BulkSource::Box { map, coordinates }),
            _ => Err(malformed(format!(
                "`{}` cannot take {} coordinates",
                parts.opcode,
                coordinates.len()
            ))),
        }
    }

    pub(super) fn tensor_map(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        self.require(90, parts)?;
        let operation = match parts.take(Some) {
            Some("replace") => self.replace_field(parts)?,
            Some("cp_fenceproxy") => {
                parts.expect(&[
                    "global",
                    "shared::cta",
                    "tensormap::generic",
                    "release",
                    "sync",
                    "aligned",
                ])?;
                parts.ignore(is_hint);
                let to = self.address(parts.operand()?, Space::Global)?;
                let from = self.address(parts.operand()?, Space::Shared)?;
                expect_map_size(parts)?;
                TensorMapOperation::Publish { to, from }
            }
            _ => return Err(parts.unsupported()),
        };
        self.emit(Operation::TensorMap(operation));
        Ok(())
    }

    fn replace_field(&mut self, parts: &mut Parts<'m, 'a>) -> Result<TensorMapOperation, Fault> {
        parts.expect(&["tile", "b1024"])?;
        let space = space(parts);
        let map = self.address(parts.operand()?, space)?;
        let ty = parts.ty()?;
        let name = parts.take(Some);
        let mut dimension = || match parts.immediate()? {
            dimension if dimension < MAX_RANK as u64 => Ok(dimension as usize),
            dimension => Err(malformed(format!("a tensor map has no dimension {dimension}"))),
        };
        let field = match name {
            Some("global_address") => Field::Address,
            Some("global_stride") => Field::Stride(dimension()?),
            Some("global_dim") => Field::Size(dimension()?),
            Some("box_dim") => Field::BoxSize(dimension()?),
            Some("element_stride") => Field::ElementStride(dimension()?),
            Some("rank") => Field::Rank,
            Some("elemtype") => Field::Element,
            Some("interleave_layout") => Field::Interleave,
            Some("swizzle_mode") => Field::Swizzle,
            Some("swizzle_atomicity") => Field::SwizzleAtomicity,
            Some("fill_mode") => Field::Fill,
            _ => return Err(parts.unsupported()),
        };
        let value = self.source(parts.operand()?, ty)?;
        Ok(TensorMapOperation::Replace { map, field, value })
    }

    /// `fence.proxy.tensormap::generic`
    pub(super) fn tensor_map_fence(&mut self, parts: &mut Parts<'m, 'a>) -> Result<Operation, Fault> {
        if parts.flag("release") {
            return Ok(Operation::TensorMap(TensorMapOperation::Release));
        }
        parts.expect(&["acquire"])?;
        let map = self.address(parts.operand()?, Space::Generic)?;
        expect_map_size(parts)?;
        Ok(Operation::TensorMap(TensorMapOperation::Acquire { map }))
    }
}
