//! Runs passes, and after each one prints and verifies the IR if that is wanted.

use super::passes::Pass;
use crate::{
    Diagnostic, Listing, Stage,
    ir::Function,
    lower::Lowered,
    passes::{Context, Settings},
    syntax, thread, verify,
};

/// What both IRs can do.
pub(super) trait Ir {
    /// Whether its text can be compiled again.
    const READS_BACK: bool;

    fn print(&self, settings: &Settings) -> Listing;

    fn first_fault(&self) -> Option<Diagnostic>;
}

impl Ir for Function {
    const READS_BACK: bool = true;

    fn print(&self, settings: &Settings) -> Listing {
        let has_layouts = self
            .values
            .values()
            .any(|value| value.ty.layout().is_some() || value.ty.is_staged());
        let attributes = syntax::ModuleAttributes {
            target: settings.target,
            num_warps: settings.num_warps,
            max_registers: settings.max_registers,
            as_written: settings.as_written,
        };
        syntax::print(self, has_layouts.then_some(attributes))
    }

    fn first_fault(&self) -> Option<Diagnostic> {
        verify::function(self).into_iter().next()
    }
}

impl Ir for Lowered {
    const READS_BACK: bool = false;

    fn print(&self, _: &Settings) -> Listing {
        thread::print(&self.program)
    }

    fn first_fault(&self) -> Option<Diagnostic> {
        thread::verify(&self.program).err()
    }
}

/// What a compilation has besides its IR.
#[derive(Clone)]
pub(super) struct PassManager<'a> {
    pub cx: Context<'a>,
    /// The stages so far, if they are kept.
    pub stages: Option<Vec<Stage>>,
}

impl PassManager<'_> {
    pub(super) fn run<I: Ir>(&mut self, passes: &[Pass<I>], ir: &mut I) -> Result<(), Diagnostic> {
        for pass in passes {
            (pass.run)(ir, &mut self.cx)?;
            if let Some(stages) = &mut self.stages {
                stages.push(Stage {
                    name: pass.name.into(),
                    summary: pass.summary.into(),
                    ir: ir.print(&self.cx.settings),
                    reads_back: I::READS_BACK,
                });
            }
            if (cfg!(debug_assertions) || self.stages.is_some())
                && let Some(fault) = ir.first_fault()
            {
                return Err(blame(pass.name, &fault));
            }
        }
        Ok(())
    }
}

/// The input was sound, so a fault that the verifier finds now is the pass's.
fn blame(pass: &str, fault: &Diagnostic) -> Diagnostic {
    let message = format!("the `{pass}` pass made invalid IR from this op: {}", fault.message);
    Diagnostic::error("internal-error", fault.span, message).note("this is a fault in Tilescope, not in the kernel")
}
