//! Translates every kernel of some Python files with its prefilled form, and prints what stops the others.
//!
//! `python_survey ROOT FILE...`, where imports start from the folder `ROOT`. Each line has a kernel's file, its name,
//! and either `ok` or the code, the line and the message of its first error.

use std::{env, fs, io, path::Path};

use tilescope_core::{Language, LineIndex, Options, python_kernels, python_to_ir};

fn main() -> io::Result<()> {
    let mut arguments = env::args().skip(1);
    let root = arguments
        .next()
        .ok_or_else(|| io::Error::other("usage: python_survey ROOT FILE..."))?;
    let mut options = Options::default();
    options.language = Language::Python;
    for file in arguments {
        let source = fs::read_to_string(Path::new(&root).join(&file))?;
        options.python.specialization.module = Some(file.trim_end_matches(".py").replace('/', "."));
        for kernel in python_kernels(&source, &options)
            .into_iter()
            .filter(|kernel| kernel.launched)
        {
            options.python.specialization.kernel = Some(kernel.name.clone());
            options.load_imports(&source, |path| fs::read_to_string(Path::new(&root).join(path)).ok());
            let outcome = python_to_ir(&source, &options).err().map_or("ok".into(), |errors| {
                let line = LineIndex::new(&source).position(errors[0].span.start).line;
                format!("{}\t{line}\t{}", errors[0].code, errors[0].message.replace('\n', " "))
            });
            println!("{file}\t{}\t{outcome}", kernel.name);
        }
    }
    Ok(())
}
