//! The worker that hosts the compiler.

use tilescope_core::{compile, python_kernels};
use tilescope_frontend::messages::{CompileAnswer, CompileRequest};
use tilescope_frontend::worker::{now_ms, serve};
use tilescope_protocol::link::Language;

fn main() {
    serve(|CompileRequest { source, options }| {
        let (started, options) = (now_ms(), source.options(options));
        let compilation = compile(&source.text, &options);
        let python_kernels = match source.language {
            Language::Python => python_kernels(&source.text, &options),
            Language::Ir => Vec::new(),
        };
        CompileAnswer { compilation, python_kernels, elapsed_ms: now_ms() - started }
    });
}
