//! `tilescope compile`, and the JSON that outside scripts read.

use std::path::PathBuf;

use serde_json::{Value, json};
use tilescope_core::{Change, Compilation, Diagnostic, Kernel, LineIndex, Location, Severity, Span, TritonBuild};

use crate::failure::{Failure, Outcome};
use crate::input::{Flags, Input};
use crate::{launch, output, render, triton};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Triton IR or Python, a kernel's folder in Triton's cache, or - for standard input
    file: PathBuf,
    /// What to print: asm, json, ir:STAGE for the IR after a pass, or triton:ttgir or triton:asm for Triton's own
    #[arg(long, value_name = "WHAT", default_value = "asm", value_parser = emit)]
    emit: Emit,
    /// A launch file to take the warps and stages from
    #[arg(long, value_name = "FILE")]
    launch: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, PartialEq)]
enum Emit {
    Asm,
    Json,
    Stage(String),
    TritonGpuIr,
    TritonAsm,
}

fn emit(text: &str) -> Result<Emit, &'static str> {
    match text {
        "asm" => Ok(Emit::Asm),
        "json" => Ok(Emit::Json),
        "triton:ttgir" => Ok(Emit::TritonGpuIr),
        "triton:asm" => Ok(Emit::TritonAsm),
        _ => text
            .strip_prefix("ir:")
            .map(|stage| Emit::Stage(stage.to_owned()))
            .ok_or("it must be asm, json, ir:STAGE, triton:ttgir or triton:asm"),
    }
}

pub(crate) fn compile(args: &Args) -> Outcome {
    let load = || {
        Input::load(
            &args.file,
            &args.flags,
            args.launch.as_deref().map(launch::read).transpose()?.as_ref(),
        )
    };
    let mut input = match load() {
        // A script that asked for JSON gets it, even when there was nothing to compile.
        Err(Failure::Error(message)) if args.emit == Emit::Json => {
            let error = json!({"severity": "error", "code": "unreadable", "line": 1, "column": 1, "message": message});
            output::print_json(&json!({"diagnostics": [error]}))?;
            return Err(Failure::Error(message));
        }
        loaded => loaded?,
    };
    let real_build = match args.emit {
        Emit::Asm | Emit::Stage(_) => None,
        Emit::Json => triton::real_build(&args.file, &input, &args.flags)?,
        Emit::TritonGpuIr | Emit::TritonAsm => return print_tritons(args, &input),
    };
    input.options.keep_stages = matches!(args.emit, Emit::Stage(_));
    let compilation = tilescope_core::compile(&input.text, &input.options);

    if args.emit != Emit::Json {
        let problems = compilation
            .diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.severity != Severity::Remark);
        problems.for_each(|problem| output::say(render::diagnostic(input.source(), problem)));
    }
    match &args.emit {
        Emit::Asm => output::print(compilation.kernel.as_ref().map_or("", |kernel| &kernel.asm.text))?,
        Emit::Stage(name) => print_stage(&compilation, name)?,
        _ => {
            let lines = LineIndex::new(&input.text);
            let mut object = Json { lines }.compilation(&compilation);
            if let Some(mut build) = real_build {
                build.ttgir = None;
                build.asm = None;
                object["triton"] = json!(build);
            }
            output::print_json(&object)?;
        }
    }
    Failure::unless(compilation.kernel.is_some())
}

fn print_tritons(args: &Args, input: &Input) -> Outcome {
    let build = triton::real_build(&args.file, input, &args.flags)?;
    let text = build.and_then(|build| {
        if args.emit == Emit::TritonAsm {
            build.asm
        } else {
            build.ttgir
        }
    });
    let missing = "there is no build by Triton to print. It comes from --triton PYTHON, or from a recording";
    output::print(text.ok_or_else(|| Failure::Error(missing.into()))?)
}

fn print_stage(compilation: &Compilation, name: &str) -> Outcome {
    match compilation.stages.iter().rfind(|stage| stage.name == name) {
        Some(stage) => output::print(&stage.ir.text),
        // The errors say why that stage was not reached.
        None if compilation.has_errors() => Ok(()),
        None => {
            let names: Vec<_> = compilation.stages.iter().map(|stage| stage.name.as_str()).collect();
            Err(Failure::Usage(format!(
                "there is no stage `{name}`; the stages are {}",
                names.join(", ")
            )))
        }
    }
}

/// Spells out the promised format field by field, so that no change to the compiler's own types can change it.
pub(super) struct Json<'a> {
    pub(super) lines: LineIndex<'a>,
}

impl Json<'_> {
    fn compilation(&self, compilation: &Compilation) -> Value {
        let mut object = compilation
            .kernel
            .as_ref()
            .map_or_else(|| json!({}), |kernel| self.kernel(kernel));
        if let Some(build) = &compilation.triton {
            object["triton"] = self.triton(build);
        }
        object["diagnostics"] = compilation
            .diagnostics
            .iter()
            .map(|diagnostic| self.diagnostic(diagnostic))
            .collect();
        object
    }

    pub(super) fn triton(&self, build: &TritonBuild) -> Value {
        let line = |span: Span| self.lines.position(span.start).line;
        let dots = build.dots.iter();
        let dots = dots.map(|dot| json!({"line": line(dot.span), "instruction": dot.instruction, "warps": dot.warps}));
        let accesses = build.accesses.iter().map(|access| {
            json!({
                "line": line(access.span),
                "write": access.write,
                "bytes": access.bytes,
                "trips_ahead": access.trips_ahead,
            })
        });
        let loops = build
            .loops
            .iter()
            .map(|each| json!({"line": line(each.span), "stages": each.stages}));
        let mut object = json!({
            "source": build.source,
            "version": build.version,
            "shared_bytes": build.shared_bytes,
            "tensor_memory_columns": build.tensor_memory_columns,
            "fits": build.fits,
            "dots": Value::from_iter(dots),
            "accesses": Value::from_iter(accesses),
            "loops": Value::from_iter(loops),
        });
        for (name, known) in [("registers", build.registers), ("spill_bytes", build.spill_bytes)] {
            if let Some(count) = known {
                object[name] = count.into();
            }
        }
        object
    }

    fn kernel(&self, kernel: &Kernel) -> Value {
        let dots = kernel.dots.iter().map(|dot| {
            let candidates = dot.candidates.iter();
            let candidates = candidates.map(|one| json!({"instruction": one.instruction, "rejection": one.rejection}));
            let candidates: Value = candidates.collect();
            self.at(
                dot.span,
                json!({"instruction": dot.instruction, "triton": dot.triton, "candidates": candidates}),
            )
        });
        let assumed_apart = kernel.assumed_apart.iter();
        let assumed_apart =
            assumed_apart.map(|pair| self.at(pair.span, json!({"read": pair.read, "written": pair.written})));
        let assembly = tilescope_simulate::assembly(kernel);
        let resources = &kernel.resources;
        json!({
            "entry": assembly.entry,
            "threads": assembly.threads,
            "shared_bytes": assembly.shared_bytes,
            "parameters": assembly.parameters,
            "write_only": assembly.write_only,
            "assumed_apart": assumed_apart.collect::<Value>(),
            "asm": assembly.asm,
            "target": kernel.target.name(),
            "num_warps": kernel.num_warps,
            "num_stages": kernel.num_stages,
            "dots": dots.collect::<Value>(),
            "resources": {
                "registers": resources.registers,
                "spill_bytes": resources.spill_bytes,
                "occupancy": resources.occupancy,
                "limiter": resources.limiter,
                "estimated": resources.estimated,
            },
        })
    }

    pub(super) fn diagnostic(&self, diagnostic: &Diagnostic) -> Value {
        let labels = diagnostic.labels.iter().map(|label| {
            let object = json!({"message": label.message});
            self.at(label.span, located(object, label.location.as_ref()))
        });
        let fields = diagnostic
            .fields
            .iter()
            .map(|(name, value)| (name.as_ref(), value.as_str()));
        let fixes = diagnostic.fixes.iter().map(|fix| match &fix.change {
            Change::Edits(edits) => {
                let edits = edits.iter().map(|edit| self.at(edit.span, json!({"text": edit.text})));
                json!({"title": fix.title, "edits": edits.collect::<Value>()})
            }
            Change::NumWarps(count) => json!({"title": fix.title, "num_warps": count}),
            Change::NumStages(count) => json!({"title": fix.title, "num_stages": count}),
            Change::MatrixInstrSize(size) => json!({"title": fix.title, "matrix_instr_size": size}),
            Change::DivisibleBy16(names) => json!({"title": fix.title, "divisible_by_16": names}),
            _ => json!({"title": fix.title}),
        });
        let object = json!({
            "severity": diagnostic.severity,
            "code": diagnostic.code,
            "kind": diagnostic.kind,
            "message": diagnostic.message,
            "labels": labels.collect::<Value>(),
            "notes": diagnostic.notes,
            "fields": fields.collect::<Value>(),
            "fixes": fixes.collect::<Value>(),
        });
        self.at(diagnostic.span, located(object, diagnostic.location.as_ref()))
    }

    /// `object`, with the place of `span` added.
    fn at(&self, span: Span, mut object: Value) -> Value {
        let start = self.lines.position(span.start);
        let end = self.lines.position(span.end);
        (object["line"], object["column"]) = (start.line.into(), start.column.into());
        (object["end_line"], object["end_column"]) = (end.line.into(), end.column.into());
        object
    }
}

/// `object`, with its place in another file added if it has one.
fn located(mut object: Value, location: Option<&Location>) -> Value {
    if let Some(location) = location {
        object["location"] = location_json(location);
    }
    object
}

fn location_json(location: &Location) -> Value {
    let caller = location.caller.as_deref().map(location_json);
    json!({"file": location.file, "line": location.line, "column": location.column, "caller": caller})
}
