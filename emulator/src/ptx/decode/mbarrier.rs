//! Instructions on mbarriers.

use super::Decoder;
use super::memory::{is_hint, space};
use super::operands::Parts;
use crate::Fault;
use crate::ptx::kernel::{Address, Mbarrier, MbarrierAction, Operation, Phase};
use crate::ptx::types::Type;

impl<'m, 'a> Decoder<'m, 'a> {
    fn mbarrier_address(&mut self, parts: &mut Parts<'m, 'a>) -> Result<Address, Fault> {
        parts.expect(&["b64"])?;
        parts.ignore(is_hint);
        let space = space(parts);
        self.address(parts.operand()?, space)
    }

    pub(super) fn mbarrier(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let name = parts.take(Some).unwrap_or_default();
        let needs_hopper = name == "try_wait" || parts.opcode.contains("expect_tx");
        self.require(if needs_hopper { 90 } else { 80 }, parts)?;
        let operation = match name {
            "init" => Mbarrier {
                address: self.mbarrier_address(parts)?,
                action: MbarrierAction::Init {
                    arrivals: self.source(parts.operand()?, Type::B32)?,
                },
            },
            "inval" => Mbarrier {
                address: self.mbarrier_address(parts)?,
                action: MbarrierAction::Invalidate,
            },
            "expect_tx" => Mbarrier {
                address: self.mbarrier_address(parts)?,
                action: MbarrierAction::Expect {
                    bytes: self.source(parts.operand()?, Type::B32)?,
                },
            },
            "arrive" => self.arrive(parts)?,
            "try_wait" | "test_wait" => self.wait(parts)?,
            _ => return Err(parts.unsupported()),
        };
        self.emit(Operation::Mbarrier(operation));
        Ok(())
    }

    fn arrive(&mut self, parts: &mut Parts<'m, 'a>) -> Result<Mbarrier, Fault> {
        let token = self.destination(parts.operand()?, Type::B64)?;
        let address = self.mbarrier_address(parts)?;
        let mut count = self.constant(1);
        let mut bytes = self.constant(0);
        parts.flag("noComplete");
        if parts.flag("expect_tx") {
            bytes = self.source(parts.operand()?, Type::B32)?;
        } else if parts.operands_left() > 0 {
            count = self.source(parts.operand()?, Type::B32)?;
        }
        let action = MbarrierAction::Arrive { token, count, bytes };
        Ok(Mbarrier { address, action })
    }

    fn wait(&mut self, parts: &mut Parts<'m, 'a>) -> Result<Mbarrier, Fault> {
        let done = self.destination(parts.operand()?, Type::PREDICATE)?;
        let address = self.mbarrier_address(parts)?;
        let phase = if parts.flag("parity") {
            Phase::Parity(self.source(parts.operand()?, Type::B32)?)
        } else {
            Phase::Token(self.source(parts.operand()?, Type::B64)?)
        };
        // How long the thread may sleep.
        if parts.operands_left() > 0 {
            self.source(parts.operand()?, Type::B32)?;
        }
        let action = MbarrierAction::Wait { done, phase };
        Ok(Mbarrier { address, action })
    }

    /// `cp.async.mbarrier.arrive`
    pub(super) fn arrive_after_copies(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        self.require(80, parts)?;
        parts.expect(&["async", "arrive"])?;
        let counts = parts.flag("noinc");
        let address = self.mbarrier_address(parts)?;
        let action = MbarrierAction::ArriveAfterCopies { counts };
        self.emit(Operation::Mbarrier(Mbarrier { address, action }));
        Ok(())
    }
}
