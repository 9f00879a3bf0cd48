//! The worker that hosts the compiler.

use tilescope_core::compile;
use tilescope_workers::messages::{CompileAnswer, CompileRequest};
use tilescope_workers::worker::{now_ms, serve};

fn main() {
    serve(|CompileRequest { source, mut options }| {
        options.python.skip_broken = true;
        let started = now_ms();
        let form = source.form(&options);
        let compilation = compile(&source.text, &source.options_with(form.as_ref(), options));
        CompileAnswer {
            compilation,
            form,
            elapsed_ms: now_ms() - started,
        }
    });
}
