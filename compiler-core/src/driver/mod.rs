//! The one list of passes.

mod resource_remarks;
mod tidy;

use crate::{
    Call, Compilation, Diagnostic, Kernel, Language, Options, SharedBuffer, Span, Stage, Vendor, backend,
    ir::{Function, Module},
    legalize, lint, lower, nvvm,
    passes::{Budget, Context, combine, dots, induction, layouts, loops, simplify, stage_operands},
    program, python, syntax, thread, verify,
};

const MOST_STAGES: u32 = 16;
const MOST_THREADS: u32 = 1024;

struct Pass {
    name: &'static str,
    summary: &'static str,
    run: fn(&mut Function, &mut Context) -> Result<(), Diagnostic>,
}

macro_rules! pass {
    ($name:literal, $summary:literal, |$function:ident, $cx:pat_param| $body:expr) => {
        Pass {
            name: $name,
            summary: $summary,
            run: |$function, $cx| {
                $body;
                Ok(())
            },
        }
    };
}

/// These run once.
const PLANNING: &[Pass] = &[
    pass!("legalize", "Rewrites block pointers, descriptors and other compound ops into plain ones.", |f, _| {
        legalize::expand(f)?
    }),
    pass!("simplify", "Shares equal ops and removes unused ones.", |f, _| simplify::run(f)),
    pass!("mul-reduce", "Turns a broadcast-multiply-sum into a dot where that keeps its meaning.", |f, cx| {
        combine::mul_reduce(f, cx)
    }),
    pass!("fuse", "Folds additions into dots and multiply-adds.", |f, _| combine::fuse(f)),
    pass!("induction", "Makes loops advance a scalar offset in place of a tensor of pointers.", |f, _| {
        induction::run(f);
    }),
    pass!("dots", "Selects each dot's instruction and divides its work among warps.", |f, cx| dots::run(f, cx)?),
    pass!("layouts", "Decides which thread holds each element of each tensor.", |f, cx| layouts::run(f, cx)),
];

/// These spend shared memory, and run again with a smaller budget until the kernel fits.
const SPENDING: &[Pass] = &[
    pass!("operands", "Moves dot operands into swizzled shared memory.", |f, cx| stage_operands::run(f, cx)),
    pass!("pipeline", "Starts the loads of a loop's later trips while it works on this one.", |f, cx| {
        if !cx.is_staged {
            loops::run(f, cx);
        }
    }),
];

/// Compiles `source`, carrying on past errors where it can.
pub fn compile(source: &str, options: &Options) -> Compilation {
    let mut compilation = Compilation::default();
    match program::read(source, options) {
        Ok((module, warnings)) => {
            compilation.diagnostics = warnings;
            match compile_module(source, options, module, &mut compilation) {
                Ok(kernel) => compilation.kernel = Some(kernel),
                Err(error) => compilation.diagnostics.push(error),
            }
        }
        Err(errors) if errors.iter().any(|error| error.code == "limit-exceeded") => compilation.diagnostics = errors,
        Err(diagnostics) => {
            compilation = nvvm::compile(source, options).unwrap_or(Compilation { diagnostics, ..compilation });
        }
    }
    tidy::tidy(&mut compilation.diagnostics);
    if options.language == Language::Python {
        python::advise(source, &mut compilation);
    }
    compilation
}

fn context<'a>(source: &'a str, options: &Options, module: &Module) -> Result<Context<'a>, Diagnostic> {
    let target = options.target.or(module.target).unwrap_or_default();
    let num_warps = options.num_warps.or(module.num_warps).unwrap_or(4);
    let num_stages =
        options.num_stages.or(module.num_stages).unwrap_or(if target.vendor() == Vendor::Nvidia { 3 } else { 2 });
    let (most_warps, matrix_instr_size) = (MOST_THREADS / target.warp_size(), options.matrix_instr_size);
    let problem = if !num_warps.is_power_of_two() || num_warps > most_warps {
        format!("num_warps is {num_warps}, but on {target} it must be a power of two from 1 to {most_warps}")
    } else if num_stages > MOST_STAGES {
        format!("num_stages is {num_stages}, but the most is {MOST_STAGES}")
    } else if ![0, 16, 32].contains(&matrix_instr_size) {
        format!("the matrix instruction size is {matrix_instr_size}, but it must be 0, 16 or 32")
    } else {
        let budget = Budget { most_stages: MOST_STAGES, frugal: false };
        return Ok(Context {
            source,
            target,
            num_warps,
            num_stages: num_stages.max(1),
            matrix_instr_size,
            inspect: options.inspect,
            budget,
            is_staged: module.functions.iter().any(Function::is_staged),
            ..Context::default()
        });
    };
    Err(Diagnostic::error("invalid-option", Span::default(), problem))
}

/// A function on its way through the passes.
#[derive(Clone)]
struct State<'a> {
    function: Function,
    cx: Context<'a>,
    stages: Option<Vec<Stage>>,
}

impl State<'_> {
    fn record(&mut self, name: &str, summary: &str) {
        if let Some(stages) = &mut self.stages {
            let has_layouts = name == "layouts" || stages.iter().any(|stage| stage.name == "layouts");
            let has_layouts = has_layouts || self.function.values.values().any(|value| value.ty.encoding.is_some());
            let ir = syntax::print(&self.function, has_layouts.then_some((self.cx.target, self.cx.num_warps)));
            stages.push(Stage { name: name.into(), summary: summary.into(), ir, reads_back: true });
        }
    }

    fn run(&mut self, passes: &[Pass]) -> Result<(), Diagnostic> {
        for pass in passes {
            (pass.run)(&mut self.function, &mut self.cx)?;
            self.record(pass.name, pass.summary);
            if cfg!(debug_assertions) || self.stages.is_some() {
                verify_after(pass.name, &self.function)?;
            }
        }
        Ok(())
    }

    /// From planned tiles to per-thread IR with its buffers placed.
    fn lower(&mut self) -> Result<(lower::Lowered, Vec<SharedBuffer>), Diagnostic> {
        self.run(SPENDING)?;
        let mut lowered = lower::lower(&self.function, &mut self.cx)?;
        thread::remove_dead_code(&mut lowered.program);
        let buffers = thread::place_buffers(&mut lowered.program, &lowered.buffers, self.cx.budget.frugal);
        Ok((lowered, buffers))
    }
}

/// The input was sound, so a fault that the verifier finds now is the pass's.
fn verify_after(pass: &str, function: &Function) -> Result<(), Diagnostic> {
    verify::function(function).into_iter().next().map_or(Ok(()), |fault| {
        let message = format!("the `{pass}` pass made invalid IR from this op: {}", fault.message);
        Err(Diagnostic::error("internal-error", fault.span, message)
            .note("this is a fault in Tilescope, not in the kernel"))
    })
}

fn compile_module(
    source: &str,
    options: &Options,
    module: Module,
    compilation: &mut Compilation,
) -> Result<Kernel, Diagnostic> {
    let cx = context(source, options, &module)?;
    let mut state = State { function: legalize::inline(module)?, cx, stages: options.keep_stages.then(Vec::new) };
    state.record("inline", "Inlines every call, and turns branches into structured control flow.");
    lint::run(source, &state.function, state.cx.target, &mut compilation.diagnostics);
    let kernel = state.run(PLANNING).and_then(|()| fit_and_emit(&mut state));
    compilation.diagnostics.append(&mut state.cx.diagnostics);
    compilation.stages = state.stages.unwrap_or_default();
    kernel
}

fn fit_and_emit(state: &mut State) -> Result<Kernel, Diagnostic> {
    let (planned, limit) = (state.clone(), state.cx.target.shared_limit());
    let mut first_overflow = None;
    let (mut lowered, buffers) = loop {
        let (lowered, buffers) = state.lower()?;
        let (needed, slots) =
            (lowered.program.shared_bytes, buffers.iter().map(|buffer| buffer.slots).max().unwrap_or(1));
        if needed <= limit {
            break (lowered, buffers);
        }
        let budget = match state.cx.budget {
            Budget { frugal: true, .. } => return Err(resource_remarks::does_not_fit(&state.cx, needed, &buffers)),
            budget if slots > 1 && !state.cx.is_staged => Budget { most_stages: slots - 1, ..budget },
            budget => Budget { frugal: true, ..budget },
        };
        first_overflow.get_or_insert((needed, buffers));
        *state = planned.clone();
        state.cx.budget = budget;
    };
    thread::insert_barriers(&mut lowered.program, &buffers);
    let (program, cx) = (lowered.program, &mut state.cx);
    let (asm, resources) = backend::emit(&program)?;
    let mut kernel = Kernel {
        threads: program.threads(),
        entry: program.name,
        target: cx.target,
        num_warps: cx.num_warps,
        num_stages: cx.num_stages.min(cx.budget.most_stages),
        shared_bytes: program.shared_bytes,
        parameters: program.parameters,
        write_only: std::mem::take(&mut cx.write_only),
        assumed_apart: std::mem::take(&mut cx.assumed_apart),
        asm,
        dots: std::mem::take(&mut cx.dots),
        shared_buffers: buffers,
        resources,
        values: std::mem::take(&mut cx.values),
        shared_accesses: lowered.shared_accesses,
        placements: lowered.placements.all,
        calls: state.function.inlined.iter().map(|&(span, callee)| Call { span, callee }).collect(),
    };
    lowered.placements.fragments.name_registers(&mut kernel);
    let remarks = resource_remarks::describe(&state.function, cx, &kernel, first_overflow);
    cx.diagnostics.extend(remarks);
    Ok(kernel)
}

#[cfg(test)]
mod tests {
    mod overlap;

    use super::*;
    use crate::{
        Scalar,
        ir::{OpKind, Type},
    };

    #[test]
    fn an_ill_typed_rewrite_is_blamed_on_its_pass() {
        let source = "tt.func public @f(%x: f16) {\n  %all = tt.splat %x : f16 -> tensor<16xf16>\n  tt.return\n}\n";
        let (module, _) = program::read(source, &Options::default()).unwrap();
        let cx = context(source, &Options::default(), &module).unwrap();
        let mut state = State { function: legalize::inline(module).unwrap(), cx, stages: Some(Vec::new()) };
        let careless = pass!("careless", "Splats an f32 into an f16 tensor.", |f, _| {
            let splat = f.walk(f.entry()).into_iter().find(|&op| f[op].kind == OpKind::Splat).unwrap();
            f.ops[splat].operands[0] = f.add_argument(f.entry(), Type::scalar(Scalar::F32));
        });
        let error = state.run(&[careless]).unwrap_err();
        assert!(error.message.starts_with("the `careless` pass made invalid IR"), "{}", error.message);
        assert!(source[error.span.start as usize..].starts_with("%all"));
    }
}
