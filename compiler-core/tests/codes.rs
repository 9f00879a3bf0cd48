//! The manual explains exactly the codes that the compiler can emit.

use std::{collections::BTreeSet, fs, path::Path};

use regex_lite::Regex;
use tilescope_core::{explain, explanations};

/// The compiler's source, without its tests.
fn sources(folder: &Path) -> String {
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry.unwrap().path();
        match path.file_stem().unwrap().to_str() {
            Some("tests") => String::new(),
            _ if path.is_dir() => sources(&path),
            _ if path.extension().is_none_or(|extension| extension != "rs") => String::new(),
            _ => fs::read_to_string(path)
                .unwrap()
                .split("#[cfg(test)]\nmod tests {")
                .next()
                .unwrap()
                .into(),
        }
    };
    fs::read_dir(folder).unwrap().map(read).collect()
}

#[test]
fn every_code_is_explained_and_every_explanation_is_used() {
    let source = sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"));
    // Other things are made by a `new` too, but only codes have hyphens.
    let emitting =
        Regex::new(r#"\b(?:(?:error|warning|remark|fail|fault)\(\s*"([a-z0-9-]+)|new\(\s*"(\w+-[a-z0-9-]+))","#)
            .unwrap();
    let codes = emitting
        .captures_iter(&source)
        .map(|found| found.get(1).or(found.get(2)).unwrap().as_str());
    let emitted: BTreeSet<&str> = codes.collect();
    assert!(emitted.len() > 40);
    assert_eq!(
        emitted
            .into_iter()
            .filter(|code| explain(code).is_none())
            .collect::<Vec<_>>(),
        [""; 0],
        "not explained"
    );
    let unused = explanations()
        .map(|entry| entry.code)
        .filter(|code| !source.contains(&format!("\"{code}\"")));
    assert_eq!(unused.collect::<Vec<_>>(), [""; 0], "never emitted");
}

#[test]
fn each_explanation_starts_with_a_whole_sentence() {
    for entry in explanations() {
        assert!(
            entry.summary.ends_with('.') && !entry.text.contains("\n#"),
            "{}",
            entry.code
        );
        assert_eq!(
            explanations().filter(|other| other.code == entry.code).count(),
            1,
            "{}",
            entry.code
        );
    }
    assert_eq!(explain("no-such-code"), None);
}
