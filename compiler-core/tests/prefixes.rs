//! Every example, as it stands after each line while someone types it.

use std::{fs, path::Path};

use tilescope_core::{Language, Options, Severity, compile, python_kernels};

fn check_prefixes(extension: &str, language: Language) {
    let mut options = Options::default();
    (options.language, options.inspect) = (language, true);
    let examples = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples")).unwrap();
    let examples = examples
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == extension);
    let mut checked = 0;
    for path in examples {
        let source = fs::read_to_string(&path).unwrap();
        for end in source
            .match_indices('\n')
            .map(|(at, _)| at + 1)
            .chain([0, source.len()])
        {
            let typed = &source[..end];
            let place = format!("{} up to byte {end}", path.display());
            let compilation = compile(typed, &options);
            let has_error = compilation
                .diagnostics
                .iter()
                .any(|found| found.severity == Severity::Error);
            assert!(
                compilation.kernel.is_some() || has_error,
                "{place} gives neither output nor an error"
            );
            for found in &compilation.diagnostics {
                let is_placed = typed.get(found.span.start as usize..found.span.end as usize).is_some();
                assert!(is_placed && found.code != "internal-error", "{place}: {found:?}");
            }
            if language == Language::Python {
                assert!(
                    !python_kernels(typed, &options).is_empty() || has_error,
                    "{place} has no form"
                );
            }
            checked += 1;
        }
    }
    assert!(checked > 0);
}

#[test]
fn each_prefix_of_ir_gives_output_or_an_error() {
    check_prefixes("ttir", Language::Ir);
}

#[test]
fn each_prefix_of_python_gives_output_or_an_error() {
    check_prefixes("py", Language::Python);
}

#[test]
fn a_broken_line_before_one_like_an_ipython_escape_is_an_error() {
    let mut options = Options::default();
    options.language = Language::Python;
    for first in ["", "!pip install triton\n"] {
        for escape in ["?", "/", ";", ",", "!!", "%%", "!", "%"] {
            let source = format!("{first}load(x \"a\"}}, \"b\": [1]}}\n{escape}x\n");
            assert_eq!(compile(&source, &options).diagnostics[0].code, "syntax");
        }
    }
}
