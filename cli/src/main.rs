//! The `tilescope` command: files, flags and terminals in, the other crates' work out.
//!
//! It must not know how anything is compiled or run. What the page could also want belongs in a crate below it.

mod case;
mod commands;
mod devices;
mod expected;
mod failure;
mod files;
mod input;
mod launch;
mod output;
mod package;
mod python_files;
#[cfg(unix)]
mod python_layer;
mod python_source;
#[cfg(feature = "runner")]
mod recordings;
mod render;
mod trace;
mod triton;
mod triton_cache;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use crate::failure::Outcome;

/// Compiles Triton kernels, explains each decision, and runs the result.
#[derive(Parser)]
#[command(
    name = "tilescope",
    version,
    after_help = "Exit status: 0 done, 1 errors or a failed check, 2 wrong usage."
)]
enum Cli {
    /// Serve the playground and the runner's API.
    #[cfg(feature = "runner")]
    Serve(commands::serve::Args),
    /// Compile a kernel to PTX or AMDGCN.
    Compile(commands::compile::Args),
    /// Print the errors, warnings and remarks on kernels.
    Check(commands::check::Args),
    /// Be a language server, over standard input and output.
    Lsp(commands::lsp::Args),
    /// Run a kernel, and on a GPU time it.
    Run(commands::run::Args),
    /// Time a kernel under each combination of some options.
    #[cfg(feature = "runner")]
    Sweep(commands::sweep::Args),
    /// Run a program, and save each kernel that it launches as a case.
    #[cfg(unix)]
    Record(commands::record::Args),
    /// Run a program with Tilescope's build of each kernel in place of Triton's.
    #[cfg(unix)]
    Exec(commands::exec::Args),
    /// Compare saved buffers with a recording's outputs.
    Compare(commands::compare::Args),
    /// Explain a diagnostic's code.
    Explain(commands::explain::Args),
    /// Find accidental FP64 in compiled kernels.
    Audit(commands::audit::Args),
    /// Test this machine's GPUs against the interpreter.
    #[cfg(feature = "runner")]
    Doctor,
    /// Print a shell's completion script.
    Completions { shell: clap_complete::Shell },
    #[cfg(feature = "runner")]
    #[command(name = tilescope_runner::WORKER_COMMAND, hide = true)]
    Worker,
}

fn main() -> ExitCode {
    let outcome = match Cli::parse() {
        #[cfg(feature = "runner")]
        Cli::Serve(args) => commands::serve::serve(args),
        Cli::Compile(args) => commands::compile::compile(&args),
        Cli::Check(args) => commands::check::check(&args),
        Cli::Lsp(args) => commands::lsp::lsp(&args),
        Cli::Run(args) => commands::run::run(&args),
        #[cfg(feature = "runner")]
        Cli::Sweep(args) => commands::sweep::sweep(&args),
        #[cfg(feature = "runner")]
        Cli::Doctor => commands::doctor::doctor(),
        #[cfg(unix)]
        Cli::Record(args) => commands::record::record(&args),
        #[cfg(unix)]
        Cli::Exec(args) => commands::exec::exec(&args),
        Cli::Compare(args) => commands::compare::compare(&args),
        Cli::Explain(args) => commands::explain::explain(&args),
        Cli::Audit(args) => commands::audit::audit(&args),
        Cli::Completions { shell } => completions(shell),
        #[cfg(feature = "runner")]
        Cli::Worker => tilescope_runner::work().map_err(Into::into),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            output::say_failure(&failure);
            failure.exit_code()
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tilescope", &mut script);
    output::print(script)
}
