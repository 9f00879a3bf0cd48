//! A kernel that has been read and verified, but not compiled.

mod fixes;
mod precision;
mod read;

pub(crate) use fixes::write_fixes;
pub(crate) use read::{read, read_with_locations};

use std::ops::ControlFlow;

use crate::{
    Argument, Diagnostic, InterpretOptions, Interpretation, Language, Listing, Options, Parameter, Scalar, Timeline,
    analysis::Reach,
    interpret::{self, Examination, Probe},
    ir::{Elem, Function, Module, OpKind, Tiled, TmaOp, Value},
    legalize, syntax,
};

/// A kernel, ready for the reference interpreter.
#[derive(Clone, Debug)]
pub struct Program {
    module: Module,
    parameters: Vec<Parameter>,
    precision_bits: u32,
    /// For each parameter.
    reach: Vec<Reach>,
}

impl Program {
    /// Reads and verifies `source`.
    pub fn parse(source: &str, options: &Options) -> Result<Self, Vec<Diagnostic>> {
        let (mut module, _) = read(source, options).map_err(|mut errors| {
            write_fixes(source, options.language, &[], &mut errors);
            errors
        })?;
        // Inlining refuses recursion, and calls that multiply beyond the limits.
        let mut inlined = legalize::inline(module.clone()).map_err(|error| vec![error])?;
        legalize::bind_parameters(&mut module.functions[0])
            .and_then(|()| module.functions.iter_mut().try_for_each(legalize::expand_ordered))
            .map_err(|error| vec![*error])?;
        let precision_bits = precision::fewest_bits(&inlined);
        legalize::bind_parameters(&mut inlined)
            .and_then(|()| legalize::expand_ordered(&mut inlined))
            .map_err(|error| vec![*error])?;
        Ok(Self {
            parameters: parameters(&module.functions[0]),
            precision_bits,
            reach: Reach::of_parameters(&inlined),
            module,
        })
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
        ops.any(|op| {
            matches!(
                op.kind,
                OpKind::AtomicRmw(..)
                    | OpKind::AtomicCas(_)
                    | OpKind::Tiled(Tiled::DescriptorReduce(_))
                    | OpKind::Tma(TmaOp::Store { reduce: Some(_), .. })
            )
        })
    }

    /// Whether the kernel has assertions. Python's are left out without [`Options::debug`], unless the file sets that.
    pub fn has_assertions(&self) -> bool {
        let mut ops = self.module.functions.iter().flat_map(|function| function.ops.values());
        ops.any(|op| matches!(op.kind, OpKind::Assert(_)))
    }

    /// The fewest significant bits to which the kernel rounds on the way to its outputs: 53 if it computes only in f64
    /// or integers, 24 in f32, and 11 or fewer if it narrows a float to 16 bits or less, or multiplies in tf32 or fp8.
    pub fn precision_bits(&self) -> u32 {
        self.precision_bits
    }

    /// Runs the kernel's programs one after another, on little-endian `buffers`.
    ///
    /// An `out-of-bounds` fault has the fields `buffer` (an index) and `offset` (in bytes, maybe negative), unless
    /// the address is near no buffer. The other faults are `misaligned-access`, `step-limit`,
    /// `limit-exceeded`, `assertion-failed` and `launch-mismatch`. A `step-limit` that no limit would have spared has the
    /// field `endless`. Work in flight adds `missing-wait`, `shared-memory-race`, `tensor-memory-race`, `wrong-phase`,
    /// `wrong-byte-count`, `bad-tensor-map` and `deadlock`.
    pub fn interpret(
        &self,
        grid: [u32; 3],
        arguments: &[Argument],
        buffers: &mut [Vec<u8>],
        options: &InterpretOptions,
    ) -> Result<Interpretation, Diagnostic> {
        self.interpret_with(grid, arguments, buffers, options, &mut |_| ControlFlow::Continue(()))
    }

    /// As [`Self::interpret`], but tells `watch` every few milliseconds how many programs have ended. If it breaks, the
    /// run ends with a `step-limit` fault.
    pub fn interpret_with(
        &self,
        grid: [u32; 3],
        arguments: &[Argument],
        buffers: &mut [Vec<u8>],
        options: &InterpretOptions,
        watch: &mut dyn FnMut(u64) -> ControlFlow<()>,
    ) -> Result<Interpretation, Diagnostic> {
        let launch = interpret::Launch {
            module: &self.module,
            grid,
            arguments: &self.fit(arguments)?,
            buffers,
            max_steps: options.max_steps,
            watch,
        };
        interpret::run(launch, options).map_err(|error| *error)
    }

    /// As [`Self::interpret_with`], and looks for the author's mistakes on the way: `program-race`, `false-hint`,
    /// `descriptor-alignment`, `undefined-value` and `non-finite-output`. The only error is `launch-mismatch`; any other
    /// fault comes with what was found before it.
    pub fn examine(
        &self,
        grid: [u32; 3],
        arguments: &[Argument],
        buffers: &mut [Vec<u8>],
        options: &InterpretOptions,
        probe: &Probe,
        watch: &mut dyn FnMut(u64) -> ControlFlow<()>,
    ) -> Result<Examination, Diagnostic> {
        let launch = interpret::Launch {
            module: &self.module,
            grid,
            arguments: &self.fit(arguments)?,
            buffers,
            max_steps: options.max_steps,
            watch,
        };
        Ok(interpret::examine(launch, options, probe, &self.reach))
    }

    /// Runs one program of the grid for at most `max_steps`, and tells what each of its partitions did with the buffers
    /// and mbarriers that the IR has. For those that the compiler adds, parse the last [`Stage`](crate::Stage) that
    /// reads back.
    pub fn timeline(
        &self,
        grid: [u32; 3],
        program: [u32; 3],
        arguments: &[Argument],
        buffers: &mut [Vec<u8>],
        max_steps: u64,
    ) -> Result<Timeline, Diagnostic> {
        let launch = interpret::Launch {
            module: &self.module,
            grid,
            arguments: &self.fit(arguments)?,
            buffers,
            max_steps,
            watch: &mut |_| ControlFlow::Continue(()),
        };
        Ok(interpret::record(launch, program))
    }

    /// The arguments, with each number cut to its parameter's width.
    fn fit(&self, arguments: &[Argument]) -> Result<Vec<Argument>, Diagnostic> {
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
        for (
            argument,
            Parameter {
                name,
                span,
                scalar,
                pointer,
                ..
            },
        ) in fitted.iter_mut().zip(&self.parameters)
        {
            match argument {
                Argument::Bits(bits) if !pointer => *bits &= scalar.mask(),
                Argument::Pointer { .. } if !pointer && *scalar != Scalar::I64 => {
                    return mismatch(
                        *span,
                        format!("`{name}` is an {scalar}, but the launch gives it a buffer"),
                    );
                }
                _ => {}
            }
        }
        Ok(fitted)
    }
}

/// The IR of a Python kernel, with each line's place in the Python. Triton accepts it too, unless the kernel is Gluon's.
pub fn python_to_ir(source: &str, options: &Options) -> Result<Listing, Vec<Diagnostic>> {
    let (module, _) = read(
        source,
        &Options {
            language: Language::Python,
            ..options.clone()
        },
    )?;
    let attributes = module
        .target
        .zip(module.num_warps)
        .map(|(target, num_warps)| syntax::ModuleAttributes {
            target,
            num_warps,
            max_registers: module.max_registers,
            as_written: module.as_written,
        });
    Ok(syntax::print(&module.functions[0], attributes))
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
        let scalar = if data.ty.is_tensor() {
            data.ty.elem.storage()
        } else {
            data.ty.elem.scalar()
        };
        let hinted = data
            .hints
            .as_ref()
            .and_then(|hints| hints.divisibility.first().copied());
        let divisibility = if data.ty.shape.is_empty() {
            hinted.unwrap_or(1)
        } else {
            16
        };
        Parameter {
            name,
            span,
            scalar,
            pointer,
            divisibility,
        }
    };
    function[function.entry()]
        .args
        .iter()
        .enumerate()
        .map(describe)
        .collect()
}
