//! Takes a source through every pass, to a kernel or to the errors that stop it.

mod configs;
mod export;
mod forecast;
mod live_values;
mod passes;
mod resource_remarks;
mod settings;
mod stages;
#[cfg(test)]
mod tests;
mod tidy;
mod triton;

pub use configs::check_configs;
pub use export::{TritonInput, triton_input};
pub use forecast::forecast;
#[cfg(test)]
pub(crate) use forecast::tritons_kernel;
use passes::{PER_THREAD, PLANNING, STAGING};
use stages::PassManager;
pub use triton::triton_build;

use crate::{
    Call, Compilation, Diagnostic, Kernel, Options, SharedBuffer, backend, choices,
    ir::{Function, Module},
    legalize, lint,
    lower::{self, Lowered},
    nvvm,
    passes::{Budget, Context, Reports},
    program,
    syntax::Locations,
    target::Feature,
};

/// Compiles `source`, carrying on past errors where it can.
pub fn compile(source: &str, options: &Options) -> Compilation {
    let mut locations = Locations::default();
    let mut compilation = if nvvm::is_nvvm(source) {
        nvvm::compile(source, options)
    } else {
        compile_triton(source, options, &mut locations)
    };
    tidy::tidy(&mut compilation.diagnostics);
    locations.locate(&mut compilation.diagnostics);
    let parameters = compilation.kernel.as_ref().map_or(&[][..], |kernel| &kernel.parameters);
    program::write_fixes(source, options.language, parameters, &mut compilation.diagnostics);
    compilation
}

fn compile_triton<'a>(source: &'a str, options: &Options, locations: &mut Locations<'a>) -> Compilation {
    let (module, diagnostics) = match program::read_with_locations(source, options, locations) {
        Ok(read) => read,
        Err(diagnostics) => {
            return Compilation {
                diagnostics,
                ..Compilation::default()
            };
        }
    };
    let mut compilation = Compilation {
        diagnostics,
        ..Compilation::default()
    };
    match compile_module(source, options, module, &mut compilation) {
        Ok(kernel) => compilation.kernel = Some(kernel),
        Err(error) => compilation.diagnostics.push(error),
    }
    compilation
}

fn pass_manager<'a>(source: &'a str, options: &Options, module: &Module) -> Result<PassManager<'a>, Diagnostic> {
    let cx = Context {
        settings: settings::settle(source, options, module)?,
        budget: Budget {
            most_stages: settings::MOST_STAGES,
            frugal: false,
            loads_directly: true,
            may_restage: true,
            restaged_for: None,
        },
        fp_fusion: !options.no_fp_fusion,
        reports: Reports::default(),
    };
    Ok(PassManager {
        cx,
        stages: options.keep_stages.then(Vec::new),
    })
}

/// Adds the diagnostics and the stages to `compilation`, even if there is then an error.
fn compile_module(
    source: &str,
    options: &Options,
    module: Module,
    compilation: &mut Compilation,
) -> Result<Kernel, Diagnostic> {
    let mut manager = pass_manager(source, options, &module)?;
    let mut function = legalize::inline(module)?;
    let settings = manager.cx.settings;
    let request = lint::Request {
        source,
        options,
        config: triton::config(&settings),
        as_written: settings.as_written,
    };
    compilation.diagnostics.extend(lint::run(&function, &request));
    compilation.triton = triton::build(&mut function, options, &settings);
    let build = compilation.triton.as_ref();
    let faults = triton::faults(&function, build, options, &settings)?;
    compilation.diagnostics.extend(faults);
    if settings.as_written {
        let remarks = choices::describe(&function, settings.target, settings.num_warps);
        compilation.diagnostics.extend(remarks);
    }

    let kernel = manager
        .run(PLANNING, &mut function)
        .and_then(|()| fit(&function, &mut manager))
        .and_then(|fitted| emit(fitted, &mut manager.cx));
    if settings.as_written {
        choices::mark_our_build(&mut manager.cx.reports.diagnostics);
    }
    compilation.diagnostics.append(&mut manager.cx.reports.diagnostics);
    compilation.stages = manager.stages.unwrap_or_default();
    triton::attribute_figures(&mut compilation.diagnostics, build, &settings);
    kernel.map_err(|mut error| {
        crate::triton::remarks::set_beside(&mut error, build);
        error
    })
}

/// A kernel in both IRs, within the target's shared memory.
struct Fitted {
    function: Function,
    lowered: Lowered,
    /// The bytes and the buffers of the first attempt, if that did not fit.
    first_overflow: Option<(u32, Vec<SharedBuffer>)>,
}

/// Stages and lowers `planned`, with one stage fewer each time that it does not fit, and at last frugally.
fn fit(planned: &Function, manager: &mut PassManager) -> Result<Fitted, Diagnostic> {
    let before = manager.clone();
    let settings = manager.cx.settings;
    let mut first_overflow = None;
    loop {
        let mut function = planned.clone();
        manager.run(STAGING, &mut function)?;
        let mut lowered = lower::lower(
            &function,
            &manager.cx.settings,
            manager.cx.budget,
            &mut manager.cx.reports.diagnostics,
        )?;
        manager.run(PER_THREAD, &mut lowered)?;
        let needed = lowered.program.shared_bytes;
        if manager.cx.budget.restaged_for > Some(settings.target.programs_with_shared(needed)) {
            // The stages that the pipeliner chose do not give what it chose them for.
            *manager = before.clone();
            manager.cx.budget.may_restage = false;
            continue;
        }
        if needed <= settings.target.shared_limit() {
            return Ok(Fitted {
                function,
                lowered,
                first_overflow,
            });
        }
        let slots = lowered.placed.iter().map(|buffer| buffer.slots).max().unwrap_or(1);
        let budget = match manager.cx.budget {
            // Through registers, two stages take one buffer, so this gives up nothing that was asked for.
            budget
                if slots == 2
                    && budget.loads_directly
                    && settings.target.has(Feature::DirectLoad)
                    && !settings.is_staged =>
            {
                *manager = before.clone();
                manager.cx.budget = Budget {
                    loads_directly: false,
                    ..budget
                };
                continue;
            }
            Budget { frugal: true, .. } => {
                return Err(resource_remarks::does_not_fit(&manager.cx, needed, &lowered.placed));
            }
            budget if slots > 1 && !settings.is_staged => Budget {
                most_stages: slots - 1,
                ..budget
            },
            budget => Budget { frugal: true, ..budget },
        };
        first_overflow.get_or_insert((needed, lowered.placed));
        *manager = before.clone();
        manager.cx.budget = budget;
    }
}

fn emit(
    Fitted {
        function,
        lowered,
        first_overflow,
    }: Fitted,
    cx: &mut Context,
) -> Result<Kernel, Diagnostic> {
    let program = lowered.program;
    let backend::Emitted {
        asm,
        resources,
        matrix_lines,
    } = backend::emit(&program, cx.settings.inspect)?;
    let mut kernel = Kernel {
        threads: program.threads(),
        entry: program.name,
        target: cx.settings.target,
        num_warps: cx.settings.num_warps,
        num_stages: cx.settings.num_stages.min(cx.budget.most_stages),
        as_written: cx.settings.as_written,
        shared_bytes: program.shared_bytes,
        parameters: program.parameters,
        write_only: std::mem::take(&mut cx.reports.write_only),
        assumed_apart: std::mem::take(&mut cx.reports.assumed_apart),
        asm,
        dots: std::mem::take(&mut cx.reports.dots),
        shared_buffers: lowered.placed,
        tensor_buffers: lowered.tensor_buffers,
        resources,
        values: std::mem::take(&mut cx.reports.values),
        shared_accesses: lowered.shared_accesses,
        placements: lowered.placements.all,
        calls: function
            .inlined
            .iter()
            .map(|&(span, callee)| Call { span, callee })
            .collect(),
    };
    lowered
        .placements
        .fragments
        .name_registers(&mut kernel.placements, &matrix_lines);
    let remarks = resource_remarks::describe(&function, cx, &kernel, first_overflow);
    cx.reports.diagnostics.extend(remarks);
    Ok(kernel)
}
