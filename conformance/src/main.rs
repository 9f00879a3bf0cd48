//! Runs any part of the conformance suites, and prints one line for each failure.

use std::error::Error;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, ValueEnum};
use tilescope_conformance::{
    Assemblers, Case, Check, PtxAssembler, Tally, as_ttgir, bench, compile_with_triton, corpus, hopper,
    other_spellings, path_from_environment, random_case, run_all, shrink,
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
    /// The benchmark kernels that use descriptors, likewise
    Hopper,
    /// The corpus and both sets of benchmarks, as the Triton of TILESCOPE_PYTHON has them in its .ttgir
    Ttgir,
    /// Generated kernels, against the interpreter
    Random,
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
    /// Run on the first NVIDIA GPU, and not in the emulator, through each of these: `driver`, or the path of a ptxas
    #[arg(long, value_name = "ASSEMBLERS", value_delimiter = ',', requires = "target")]
    #[arg(conflicts_with_all = ["interpret", "triton"])]
    gpu: Vec<PtxAssembler>,
    /// Check the emulator on Triton's PTX, which is kept in this folder
    #[arg(long, value_name = "FOLDER")]
    triton: Option<PathBuf>,
    /// With `ttgir`: check that the shared bytes are Triton's, and run nothing
    #[arg(long)]
    shared_bytes: bool,
    /// With `ttgir`: where to keep what Triton makes
    #[arg(long, value_name = "FOLDER", default_value = "target/ttgir")]
    cache: PathBuf,
    /// Write each case's kernel, launch and assembly under this folder
    #[arg(long, value_name = "FOLDER")]
    save: Option<PathBuf>,
    /// How many kernels to generate
    #[arg(short = 'n', long, default_value_t = 200)]
    count: u64,
    /// The seed of the first generated kernel
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Cut each generated kernel down to what makes it fail
    #[arg(long)]
    shrink: bool,
    /// Cases to check at a time
    #[arg(short, long, default_value = "1")]
    jobs: NonZero<usize>,
}

fn save(case: &Case, targets: &[Target], folder: &Path) -> Result<(), Box<dyn Error>> {
    let folder = case.save(folder)?;
    let mut kernels = targets.iter().filter_map(|&target| case.compile(target).ok());
    kernels.try_for_each(|kernel| {
        Ok(std::fs::write(
            folder.join(format!("{}.s", kernel.target)),
            &kernel.asm.text,
        )?)
    })
}

/// The generated kernel of `seed`, or the least of it that fails one of `checks` in the same way.
fn generated(seed: u64, shrink_for: &[Check]) -> Case {
    let case = random_case(seed);
    let kind = |failure: String| failure.split([':', ' ']).next().map(str::to_owned);
    let failure = |case: &Case, check: Check| case.check(&[check]).remove(0).err().and_then(kind);
    match shrink_for
        .iter()
        .find_map(|&check| Some((check, failure(&case, check)?)))
    {
        Some((check, original)) => shrink(seed, |smaller| failure(smaller, check).as_ref() == Some(&original)),
        None => case,
    }
}

fn check_triton(cases: &[Case], targets: &[Target], cache: &Path, jobs: usize) -> Result<Tally, Box<dyn Error>> {
    let mut compiled = Vec::new();
    for &target in targets.iter().filter(|target| target.vendor() == Vendor::Nvidia) {
        compiled.extend(
            compile_with_triton(cases, target, cache)?
                .into_iter()
                .map(|pair| (target, pair)),
        );
    }
    let work = compiled
        .iter()
        .map(|(target, (case, kernel))| ((*case).clone(), vec![Check::Triton(*target, kernel)]));
    Ok(run_all(work, jobs))
}

fn run(arguments: Arguments) -> Result<Tally, Box<dyn Error>> {
    let Arguments {
        suite,
        filters,
        seed,
        count,
        jobs,
        ..
    } = arguments;
    let targets = if arguments.target.is_empty() {
        Target::all().collect()
    } else {
        arguments.target
    };
    let assemblers = if arguments.assemble {
        Assemblers::from_environment()
    } else {
        Assemblers::default()
    };
    let checks: Vec<Check> = if arguments.interpret {
        vec![Check::Interpreter]
    } else if arguments.gpu.is_empty() {
        targets
            .iter()
            .map(|&target| Check::Compiler(target, &assemblers))
            .collect()
    } else {
        let on_gpu = |&target| arguments.gpu.iter().map(move |assembler| Check::Gpu(target, assembler));
        targets.iter().flat_map(on_gpu).collect()
    };
    let shrink_for = if arguments.shrink { &checks[..] } else { &[] };
    let cases: Box<dyn Iterator<Item = Case> + Send> = match suite {
        Suite::Corpus => Box::new(corpus().into_iter()),
        Suite::Spellings => Box::new(corpus().into_iter().flat_map(|case| other_spellings(&case))),
        Suite::Bench => Box::new(bench().into_iter()),
        Suite::Hopper => Box::new(hopper().into_iter()),
        Suite::Ttgir => Box::new([corpus(), bench(), hopper()].into_iter().flatten()),
        Suite::Random => Box::new((seed..seed.saturating_add(count)).map(|seed| generated(seed, shrink_for))),
    };
    let cases = cases.filter(|case| filters.is_empty() || filters.iter().any(|filter| case.name.contains(filter)));
    let cases = cases.inspect(|case| {
        if let Some(Err(error)) = arguments.save.as_ref().map(|folder| save(case, &targets, folder)) {
            eprintln!("error: cannot save {}: {error}", case.name);
        }
    });
    if let Suite::Ttgir = suite {
        let python = path_from_environment("TILESCOPE_PYTHON", "Triton's .ttgir").ok_or("there is no Triton")?;
        let with_record = |case: Case| match case.recorded {
            None if !arguments.shared_bytes => case.with_interpreted_record(),
            _ => Ok(case),
        };
        let cases: Vec<Case> = cases.map(with_record).collect::<Result<_, _>>()?;
        let mut work = Vec::new();
        for &target in &targets {
            for (case, bytes) in as_ttgir(&cases, target, &python, &arguments.cache)? {
                let own = checks
                    .iter()
                    .copied()
                    .filter(|check| check.target().is_none_or(|own| own == target));
                let checks = if arguments.shared_bytes || bytes > target.shared_limit() {
                    vec![Check::SharedBytes(target, bytes)]
                } else {
                    own.collect()
                };
                work.push((case, checks));
            }
        }
        return Ok(run_all(work.into_iter(), jobs.get()));
    }
    match &arguments.triton {
        Some(cache) => check_triton(&cases.collect::<Vec<_>>(), &targets, cache, jobs.get()),
        None => Ok(run_all(cases.map(|case| (case, checks.clone())), jobs.get())),
    }
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(Tally { passed, failures }) => {
            println!("{passed} of {} passed", passed + failures.len());
            if passed > 0 && failures.is_empty() {
                ExitCode::SUCCESS
            } else {
                ExitCode::FAILURE
            }
        }
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
