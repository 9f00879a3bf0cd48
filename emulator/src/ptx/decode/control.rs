//! Branches, calls, barriers and fences.

use super::memory::is_hint;
use super::operands::{Parts, elements};
use super::scope::{Scope, Symbol};
use super::{Decoder, PROGRAM_REGISTERS};
use crate::ptx::kernel::{Collective, Operation};
use crate::ptx::syntax::{Function, Operand, Storage};
use crate::ptx::types::Type;
use crate::ptx::{LANES, malformed, unsupported};
use crate::{Fault, FaultKind};

const MAX_CALL_DEPTH: usize = 8;

impl<'m, 'a> Decoder<'m, 'a> {
    pub(super) fn jump(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let uniform = parts.flag("uni");
        let operation = match (parts.name, self.returns.last()) {
            ("bra", _) => Operation::Branch {
                label: self.label(parts.operand()?)?,
                uniform,
            },
            ("ret", Some(&label)) => Operation::Branch { label, uniform },
            ("trap", _) => Operation::Trap,
            _ => Operation::Exit,
        };
        self.emit(operation);
        Ok(())
    }

    /// Sends the lanes that fail the guard to a new label, so that what is emitted until then needs no guard.
    fn branch_past_unless_guarded(&mut self) -> usize {
        let label = self.new_label();
        self.guard = self.guard.map(|(predicate, wanted)| (predicate, !wanted));
        self.emit(if self.guard.is_some() {
            Operation::Branch { label, uniform: false }
        } else {
            Operation::Nothing
        });
        self.guard = None;
        label
    }

    /// `brx.idx`, as a test and a branch for each target.
    pub(super) fn indexed_branch(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        parts.expect(&["idx"])?;
        let uniform = parts.flag("uni");
        let index = self.source(parts.operand()?, Type::B32)?;
        let labels = match parts.operand()? {
            Operand::Name(name) if let Symbol::BranchTargets(list) = self.resolve(name)? => {
                self.branch_targets[list].clone()
            }
            _ => return Err(malformed("expected the name of a `.branchtargets` list")),
        };
        let end = self.branch_past_unless_guarded();
        let is_chosen = self.temporary(Type::PREDICATE);
        for (position, label) in (0..).zip(labels) {
            self.compute(is_chosen, [index], move |[index]| (index == position).into());
            self.guard = Some((is_chosen, true));
            self.emit(Operation::Branch { label, uniform });
            self.guard = None;
        }
        self.emit(Operation::NoBranchTarget);
        self.place(end);
        Ok(())
    }

    pub(super) fn barrier(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        if parts.flag("warp") {
            return self.among_members(parts, Collective::WarpBarrier);
        }
        parts.ignore(|word| matches!(word, "cta" | "aligned"));
        let waits = parts.one_of(&["sync", "arrive"]).ok_or_else(|| parts.unsupported())? == "sync";
        let number = self.source(parts.operand()?, Type::B32)?;
        let count = if parts.operands_left() > 0 || !waits {
            Some(parts.operand()?)
        } else {
            None
        };
        let threads = match count {
            Some(&Operand::Integer(count)) if count == u64::from(self.launch.threads) => None,
            Some(count) => Some(self.source(count, Type::B32)?),
            None => None,
        };
        self.emit(Operation::Barrier { number, threads, waits });
        Ok(())
    }

    /// `setmaxnreg`
    pub(super) fn set_registers(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        self.require(90, parts)?;
        parts.expect(&["sync", "aligned", "u32"])?;
        let increases = parts.one_of(&["inc", "dec"]).ok_or_else(|| parts.unsupported())? == "inc";
        let count = parts.immediate()?;
        if !(24..=256).contains(&count) || !count.is_multiple_of(8) {
            return Err(malformed(format!(
                "a count of registers is a multiple of 8 from 24 to 256, not {count}"
            )));
        }
        // A kernel that moves registers about is given all that its `.maxnreg` allows.
        let at_start = self.kernel.max_registers.unwrap_or(0) * self.kernel.warps * LANES as u32;
        if at_start > PROGRAM_REGISTERS {
            let message = format!("the program starts with {at_start} registers, and can have {PROGRAM_REGISTERS}");
            return Err(Fault::new(FaultKind::Launch, message));
        }
        let count = count as u32;
        self.emit(Operation::SetRegisters { count, increases });
        Ok(())
    }

    /// Only a fence between proxies does anything here, where each access is made before the next.
    pub(super) fn fence(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let mut operation = Operation::Nothing;
        if parts.flag("proxy") {
            self.require(90, parts)?;
            match parts.one_of(&["async", "async::generic", "tensormap::generic"]) {
                Some("tensormap::generic") => operation = self.tensor_map_fence(parts)?,
                Some(_) if parts.one_of(&["global", "shared::cta", "shared::cluster"]) == Some("global") => {}
                Some(_) => operation = Operation::ProxyFence,
                None => return Err(parts.unsupported()),
            }
        }
        parts.ignore(|word| is_hint(word) || word == "mbarrier_init" || word.starts_with("sync_restrict::"));
        self.emit(operation);
        Ok(())
    }

    /// Instructions that change only timing or caching.
    pub(super) fn hint(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        if parts.name == "createpolicy" {
            self.destination(parts.operand()?, Type::B64)?;
        }
        parts.ignore(|_| true);
        parts.ignore_operands();
        self.emit(Operation::Nothing);
        Ok(())
    }

    pub(super) fn call(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        parts.flag("uni");
        let (results, callee) = match parts.operand()? {
            Operand::List(results) => (&results[..], parts.operand()?),
            callee => (&[][..], callee),
        };
        let &Operand::Name(name) = callee else {
            return Err(malformed("expected the name of a function"));
        };
        let arguments = if parts.operands_left() > 0 {
            elements(parts.operand()?)
        } else {
            &[]
        };
        let addresses: Vec<_> = results
            .iter()
            .chain(arguments)
            .map(|operand| self.parameter(operand))
            .collect::<Result<_, _>>()?;
        let defined = self
            .module
            .functions
            .iter()
            .find(|function| function.name == name && !function.is_entry);
        match (defined, name, &addresses[results.len()..]) {
            (Some(function), ..) => return self.inline(function, &addresses),
            (None, "vprintf", &[format, values]) => self.emit(Operation::Print { format, values }),
            (None, "__assertfail", &[message, ..]) => self.emit(Operation::AssertFail { message }),
            _ => return Err(unsupported(format_args!("calling `{name}`"))),
        }
        Ok(())
    }

    fn parameter(&mut self, operand: &Operand<'a>) -> Result<u64, Fault> {
        match operand {
            Operand::Name(name) if let Symbol::Variable(Storage::Parameter, address) = self.resolve(name)? => {
                Ok(address)
            }
            _ => Err(unsupported("arguments other than `.param` variables")),
        }
    }

    /// Decodes the callee in place, with its results and parameters as other names for the caller's.
    fn inline(&mut self, function: &'m Function<'a>, addresses: &[u64]) -> Result<(), Fault> {
        if self.returns.len() == MAX_CALL_DEPTH {
            return Err(unsupported(format_args!(
                "recursion, or calls more than {MAX_CALL_DEPTH} deep"
            )));
        }
        if addresses.len() != function.results.len() + function.parameters.len() {
            return Err(malformed(format!(
                "this call does not match the parameters of `{}`",
                function.name
            )));
        }
        let end = self.branch_past_unless_guarded();
        let callers_scopes = self.scopes.split_off(1);
        self.scopes.push(Scope::default());
        for (variable, &address) in function.results.iter().chain(&function.parameters).zip(addresses) {
            self.define(variable.name, Symbol::Variable(Storage::Parameter, address))?;
        }
        self.returns.push(end);
        self.block(&function.body)?;
        self.returns.pop();
        self.scopes.splice(1.., callers_scopes);
        self.place(end);
        Ok(())
    }
}
