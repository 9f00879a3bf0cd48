//! A kernel in the form that Triton's own compiler takes.

use super::settings;
use crate::{Diagnostic, Options, Span, Target, legalize, program, syntax};

/// What Triton needs to build a kernel with the options that Tilescope would use.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TritonInput {
    /// One function, as Triton 3.9 spells it. It is printed afresh, so it has none of the source's locations, paths or
    /// unknown attributes.
    pub ir: String,
    pub target: Target,
    pub num_warps: u32,
    pub num_stages: u32,
}

/// Reads `source`, and settles its options. Gluon and TritonGPU IR are refused.
pub fn triton_input(source: &str, options: &Options) -> Result<TritonInput, Vec<Diagnostic>> {
    let (module, _) = program::read(source, options)?;
    let settings = settings::settle(source, options, &module).map_err(|error| vec![error])?;
    if settings.is_staged {
        let message = "the source is Gluon or TritonGPU IR, and Triton is given only Triton IR";
        return Err(vec![Diagnostic::error("unsupported", Span::default(), message)]);
    }
    let function = legalize::inline(module).map_err(|error| vec![error])?;
    Ok(TritonInput {
        ir: syntax::print(&function, None).text,
        target: settings.target,
        num_warps: settings.num_warps,
        num_stages: settings.num_stages,
    })
}
