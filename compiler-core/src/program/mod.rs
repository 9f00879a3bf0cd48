//! A kernel that has been read and verified, but not compiled.

mod read;

pub(crate) use read::read;

use crate::{
    Argument, Diagnostic, InterpretOptions, Interpretation, Language, Listing, Options, Parameter, Scalar, interpret,
    ir::{Elem, Function, Module, OpKind, Value},
    legalize, syntax,
};

/// A kernel, ready for the reference interpreter.
#[derive(Clone, Debug)]
pub struct Program {
    module: Module,
    parameters: Vec<Parameter>,
}

impl Program {
    /// Reads and verifies `source`.
    pub fn parse(source: &str, options: &Options) -> Result<Self, Vec<Diagnostic>> {
        let (mut module, _) = read(source, options)?;
        // Inlining refuses recursion, and calls that multiply beyond the limits.
        legalize::inline(module.clone()).map_err(|error| vec![error])?;
        legalize::bind_parameters(&mut module.functions[0])
            .and_then(|()| module.functions.iter_mut().try_for_each(legalize::expand_ordered))
            .map_err(|error| vec![*error])?;
        Ok(Self { parameters: parameters(&module.functions[0]), module })
    }

    pub fn name(&self) -> &str {
        &self.module.functions[0].name
    }

    pub fn parameters(&self) -> &[Parameter] {
        &self.parameters
    }

    /// Whether the kernel has atomic ops, through which the order of its programs may show in the results.
    pub fn uses_atomics(&self) -> bool {
        let mut ops = self.module.functions.iter().flat_map(|function| function.ops.values());
        ops.any(|op| matches!(op.kind, OpKind::AtomicRmw(..) | OpKind::AtomicCas(_)))
    }

    /// Runs the kernel's programs one after another, on little-endian `buffers`.
    ///
    /// An `out-of-bounds` fault has the fields `buffer` (an index) and `offset` (in bytes, maybe negative), unless
    /// the address is near no buffer. The other faults are `misaligned-access`, `step-limit`,
    /// `limit-exceeded`, `assertion-failed` and `launch-mismatch`.
    pub fn interpret(
        &self,
        grid: [u32; 3],
        arguments: &[Argument],
        buffers: &mut [Vec<u8>],
        options: &InterpretOptions,
    ) -> Result<Interpretation, Diagnostic> {
        let mismatch = |span, message: String| Err(Diagnostic::error("launch-mismatch", span, message));
        if arguments.len() != self.parameters.len() {
            let message = format!(
                "`{}` takes {} arguments, and the launch gives {}",
                self.name(),
                self.parameters.len(),
                arguments.len()
            );
            return mismatch(self.module.functions[0].span, message);
        }
        let mut fitted = arguments.to_vec();
        for (argument, Parameter { name, span, scalar, pointer, .. }) in fitted.iter_mut().zip(&self.parameters) {
            match argument {
                Argument::Bits(bits) if !pointer => *bits &= scalar.mask(),
                Argument::Pointer { .. } if !pointer && *scalar != Scalar::I64 => {
                    return mismatch(*span, format!("`{name}` is an {scalar}, but the launch gives it a buffer"));
                }
                _ => {}
            }
        }
        interpret::run(&self.module, grid, &fitted, buffers, options).map_err(|error| *error)
    }
}

/// The IR of a Python kernel, with each line's place in the Python. Triton accepts it too.
pub fn python_to_ir(source: &str, options: &Options) -> Result<Listing, Vec<Diagnostic>> {
    let (module, _) = read(source, &Options { language: Language::Python, ..options.clone() })?;
    Ok(syntax::print(&module.functions[0], None))
}

/// The parameters as a launch sees them: a tensor or a descriptor is passed as a pointer to its data.
pub(crate) fn parameters(function: &Function) -> Vec<Parameter> {
    let describe = |(position, &argument): (usize, &Value)| {
        let data = &function.values[argument];
        let (name, span) = match &data.name {
            Some((name, span)) => (name.to_string(), *span),
            None => (format!("arg{position}"), function.span),
        };
        let pointer = !data.ty.shape.is_empty() || matches!(data.ty.elem, Elem::Pointer(_));
        let scalar = if data.ty.is_tensor() { data.ty.elem.storage() } else { data.ty.elem.scalar() };
        let hinted = data.hints.as_ref().and_then(|hints| hints.divisibility.first().copied());
        let divisibility = if data.ty.shape.is_empty() { hinted.unwrap_or(1) } else { 16 };
        Parameter { name, span, scalar, pointer, divisibility }
    };
    function[function.entry()].args.iter().enumerate().map(describe).collect()
}
