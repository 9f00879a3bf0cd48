//! Branches, calls, barriers and fences.

use super::Decoder;
use super::memory::is_hint;
use super::operands::{Parts, elements};
use super::scope::{Scope, Symbol};
use crate::Fault;
use crate::ptx::kernel::{Collective, Operation};
use crate::ptx::syntax::{Function, Operand, Storage};
use crate::ptx::types::Type;
use crate::ptx::{malformed, unsupported};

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

    pub(super) fn barrier(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        if parts.flag("warp") {
            return self.among_members(parts, Collective::WarpBarrier);
        }
        parts.ignore(|word| matches!(word, "cta" | "aligned"));
        parts.expect(&["sync"])?;
        self.source(parts.operand()?, Type::B32)?;
        if parts.operands_left() > 0 && parts.immediate()? != u64::from(self.launch.threads) {
            return Err(unsupported("a barrier for only some of a program's threads"));
        }
        self.emit(Operation::Barrier);
        Ok(())
    }

    /// Instructions that change only timing, caching or the order that others see.
    pub(super) fn hint(&mut self, parts: &mut Parts<'m, 'a>) -> Result<(), Fault> {
        let name = parts.name;
        let operation = match name {
            "fence" if parts.flag("proxy") => {
                self.require(90, parts)?;
                parts.expect(&["async"])?;
                let space = parts.one_of(&["global", "shared::cta", "shared::cluster"]);
                if space == Some("global") {
                    Operation::Nothing
                } else {
                    Operation::ProxyFence
                }
            }
            "fence" | "membar" => {
                parts.ignore(is_hint);
                Operation::Nothing
            }
            _ => {
                if name == "createpolicy" {
                    self.destination(parts.operand()?, Type::B64)?;
                }
                parts.ignore(|_| true);
                parts.ignore_operands();
                Operation::Nothing
            }
        };
        self.emit(operation);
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
        let end = self.new_label();
        self.guard = self.guard.map(|(predicate, wanted)| (predicate, !wanted));
        self.emit(if self.guard.is_some() {
            Operation::Branch {
                label: end,
                uniform: false,
            }
        } else {
            Operation::Nothing
        });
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
