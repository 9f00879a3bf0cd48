//! The worker that hosts the compiler.

use js_sys::Date;
use tilescope_core::{compile, python_kernels};
use tilescope_frontend::messages::{CompileAnswer, CompileRequest};
use tilescope_frontend::worker::serve;
use tilescope_protocol::link::Language;

fn main() {
    serve(|CompileRequest { source, options }| {
        let (started, options) = (Date::now(), source.options(options));
        let compilation = compile(&source.text, &options);
        let python_kernels = match source.language {
            Language::Python => python_kernels(&source.text, &options),
            Language::Ir => Vec::new(),
        };
        CompileAnswer { compilation, python_kernels, elapsed_ms: Date::now() - started }
    });
}
