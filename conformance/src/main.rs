//! Runs any part of the conformance suites, and prints one line for each failure.

use std::error::Error;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use tilescope_conformance::{
    Assemblers, Case, Check, Tally, bench, compile_with_triton, corpus, other_spellings, run_all,
};
use tilescope_core::{Target, Vendor};

#[derive(Clone, Copy, ValueEnum)]
enum Suite {
    /// The corpus, against its recorded outputs
    Corpus,
    /// The corpus as other releases of Triton spell it
    Spellings,
    /// The benchmark kernels on small problems, against the interpreter
    Bench,
}

/// Compiles cases, runs them in the emulator and compares the results.
#[derive(Parser)]
struct Arguments {
    suite: Suite,
    /// Take only the cases whose name contains one of these
    filters: Vec<String>,
    /// Targets, with commas between [default: all]
    #[arg(short, long, value_delimiter = ',')]
    target: Vec<Target>,
    /// Also run ptxas, or llvm-mc and ld.lld
    #[arg(short, long)]
    assemble: bool,
    /// Check the interpreter, and not the compiler
    #[arg(short, long, conflicts_with = "triton")]
    interpret: bool,
    /// Check the emulator on Triton's PTX, which is kept in this folder
    #[arg(long, value_name = "FOLDER")]
    triton: Option<PathBuf>,
    /// Write each case's kernel, launch and assembly under this folder
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    /// Cases to check at a time
    #[arg(short, long, default_value = "1")]
    jobs: NonZero<usize>,
}

fn save(case: &Case, targets: &[Target], folder: &Path) -> std::io::Result<()> {
    let folder = folder.join(&case.name);
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join("kernel.ttir"), &case.source)?;
    std::fs::write(folder.join("launch.json"), case.launch.to_json())?;
    let mut kernels = targets.iter().filter_map(|&target| case.compile(target).ok());
    kernels.try_for_each(|kernel| std::fs::write(folder.join(format!("{}.s", kernel.target)), &kernel.asm.text))
}

fn run(arguments: Arguments) -> Result<Tally, Box<dyn Error>> {
    let Arguments { suite, filters, jobs, .. } = arguments;
    let targets = if arguments.target.is_empty() { Target::all().collect() } else { arguments.target };
    let mut cases = match suite {
        Suite::Corpus => corpus(),
        Suite::Spellings => corpus().iter().flat_map(other_spellings).collect(),
        Suite::Bench => bench(),
    };
    cases.retain(|case| filters.is_empty() || filters.iter().any(|filter| case.name.contains(filter)));
    if let Some(folder) = arguments.save {
        cases.iter().try_for_each(|case| save(case, &targets, &folder))?;
    }
    if let Some(cache) = arguments.triton {
        let mut compiled = Vec::new();
        for target in targets.into_iter().filter(|target| target.vendor() == Vendor::Nvidia) {
            compiled.extend(compile_with_triton(&cases, target, &cache)?.into_iter().map(|pair| (target, pair)));
        }
        let work =
            compiled.iter().map(|(target, (case, assembly))| ((*case).clone(), vec![Check::Triton(*target, assembly)]));
        return Ok(run_all(work, jobs.get()));
    }
    let assemblers = if arguments.assemble { Assemblers::from_environment() } else { Assemblers::default() };
    let checks = match arguments.interpret {
        true => vec![Check::Interpreter],
        false => targets.iter().map(|&target| Check::Compiler(target, &assemblers)).collect(),
    };
    Ok(run_all(cases.into_iter().map(|case| (case, checks.clone())), jobs.get()))
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(Tally { passed, failures }) => {
            println!("{passed} of {} passed", passed + failures.len());
            if passed > 0 && failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
