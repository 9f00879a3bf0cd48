//! Instructions that exchange values between the lanes of a warp.

use super::Decoder;
use super::memory::reducer;
use super::operands::Parts;
use crate::Fault;
use crate::ptx::kernel::{Collective, Operation, Shuffle};
use crate::ptx::types::Type;

impl<'m, 'a> Decoder<'m, 'a> {
    /// Emits an instruction whose last operand is the mask of lanes that take part.
    pub(super) fn among_members(&mut self, parts: &mut Parts<'m, 'a>, operation: Collective) -> Result<(), Fault> {
        parts.expect(&["sync"])?;
        let members = self.source(parts.operand()?, Type::B32)?;
        self.emit(Operation::Collective { members, operation });
        Ok(())
    }

    pub(super) fn shuffle(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        parts.expect(&["b32"])?;
        let mode = match parts
            .one_of(&["up", "down", "bfly", "idx"])
            .ok_or_else(|| parts.unsupported())?
        {
            "up" => Shuffle::Up,
            "down" => Shuffle::Down,
            "bfly" => Shuffle::Butterfly,
            _ => Shuffle::Index,
        };
        let (to, in_range) = self.destination_pair(parts.operand()?, Type::B32)?;
        let [from, lane, clamp] = self.sources(parts, [Type::B32; 3])?;
        self.among_members(
            parts,
            Collective::Shuffle {
                mode,
                to,
                in_range,
                from,
                lane,
                clamp,
            },
        )
    }

    pub(super) fn vote(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let ty = parts.ty()?;
        let from_ballot: fn(u64, u64) -> u64 = match parts.one_of(&["ballot", "all", "any", "uni"]) {
            Some("ballot") => |ballot, _| ballot,
            Some("all") => |ballot, voters| (ballot == voters).into(),
            Some("any") => |ballot, _| (ballot != 0).into(),
            Some(_) => |ballot, voters| (ballot == voters || ballot == 0).into(),
            None => return Err(parts.unsupported()),
        };
        let to = self.destination(parts.operand()?, ty)?;
        let from = self.source(parts.operand()?, Type::PREDICATE)?;
        self.among_members(parts, Collective::Vote { to, from, from_ballot })
    }

    /// `redux`, `match`, `elect` and `activemask`.
    pub(super) fn across_lanes(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let (to, predicate) = self.destination_pair(parts.operand()?, Type::B32)?;
        let operation = match (parts.name, predicate) {
            ("activemask", None) => {
                self.emit(Operation::ActiveMask { to });
                return parts.expect(&["b32"]);
            }
            ("redux", None) => {
                let ty = parts.ty()?;
                self.require(if ty.is_float() { 100 } else { 80 }, parts)?;
                Collective::Reduce {
                    to,
                    from: self.source(parts.operand()?, ty)?,
                    combine: reducer(parts, ty)?,
                }
            }
            ("match", None) if parts.flag("any") => {
                let ty = parts.ty()?;
                Collective::MatchAny {
                    to,
                    from: self.source(parts.operand()?, ty)?,
                }
            }
            ("elect", Some(elected)) => self
                .require(90, parts)
                .map(|()| Collective::Elect { lane: to, elected })?,
            _ => return Err(parts.unsupported()),
        };
        self.among_members(parts, operation)
    }
}
