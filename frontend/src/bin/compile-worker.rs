//! The worker that hosts the compiler.

use tilescope_frontend::messages::{CompileAnswer, CompileRequest};
use tilescope_frontend::worker::serve;

fn main() {
    serve(|CompileRequest { source, options }| CompileAnswer {
        compilation: tilescope_core::compile(&source.text, &options),
    });
}
