//! PTX.

use crate::machine::Machine;
use crate::{Fault, FaultKind, Launch};

pub(crate) fn run(_assembly: &str, _launch: &Launch, _machine: &mut Machine) -> Result<(), Fault> {
    Err(Fault::new(FaultKind::Unsupported, "the emulator does not execute PTX yet"))
}
