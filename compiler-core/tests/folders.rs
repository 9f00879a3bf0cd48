//! Holds the compiler's folders to the order in which the manual lists them.

use std::{
    fs,
    path::{Path, PathBuf},
};

const MANUAL: &str = include_str!("../../docs/architecture.md");
const CRATE_ROOT: &str = include_str!("../src/lib.rs");

/// The path in each row of the manual's table of folders.
fn folders() -> Vec<&'static str> {
    let rows = MANUAL.lines().skip_while(|line| *line != "| folder | holds |").skip(2);
    rows.map_while(|row| Some(row.strip_prefix("| `")?.split_once('`')?.0))
        .collect()
}

/// The Rust files at or under `path`, other than tests, which may use anything.
fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        _ if path.file_stem().is_some_and(|stem| stem == "tests") => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(
            path.extension()
                .is_some_and(|ending| ending == "rs")
                .then(|| path.to_owned()),
        ),
    }
}

/// The first segment of each path that `text` starts with, be it one path or a list in braces.
fn first_segments(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let mut starts = vec![0];
    for (at, character) in text.char_indices() {
        depth += i32::from(character == '{') - i32::from(character == '}');
        match (depth, character) {
            (0, _) => break,
            (1, '{' | ',') => starts.push(at + 1),
            _ => {}
        }
    }
    let word = |at: usize| {
        text[at..]
            .trim_start()
            .split(|next: char| !next.is_alphanumeric() && next != '_')
            .next()
    };
    starts
        .into_iter()
        .filter_map(word)
        .filter(|word| !word.is_empty())
        .collect()
}

/// `ir` for `model/ir`.
fn own_name(folder: &str) -> &str {
    folder.rsplit('/').next().unwrap()
}

/// The folder that `crate::name` leads to: its own, or the one from which the crate's root takes it.
fn folder_of(name: &str) -> &str {
    if folders().into_iter().any(|folder| own_name(folder) == name) {
        return name;
    }
    let code = CRATE_ROOT.rsplit("\n//!").next().unwrap();
    let mut imports = code.split("use ").filter_map(|import| import.split_once("::"));
    imports
        .find(|(_, names)| first_segments(names).contains(&name))
        .map_or(name, |(folder, _)| folder)
}

#[test]
fn each_folder_uses_only_those_before_it() {
    let folders = folders();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for file in sources(&root).into_iter().filter(|file| !file.ends_with("lib.rs")) {
        let relative = file.strip_prefix(&root).unwrap();
        let Some(rank) = folders.iter().position(|folder| relative.starts_with(folder)) else {
            let is_group = relative.ends_with("mod.rs")
                && folders.iter().any(|folder| root.join(folder).parent() == file.parent());
            assert!(
                is_group,
                "docs/architecture.md does not list the folder of {}",
                relative.display()
            );
            continue;
        };
        let allowed: Vec<&str> = folders[..=rank].iter().map(|folder| own_name(folder)).collect();
        let text = fs::read_to_string(&file).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
        // A link in a comment is no use.
        let code: String = code
            .lines()
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        // Nor is a visibility.
        let code = code.replace("pub(in crate::", "");
        for name in code.split("crate::").skip(1).flat_map(first_segments) {
            if !allowed.contains(&folder_of(name)) {
                faults.push(format!("{} uses `{name}`", relative.display()));
            }
        }
    }
    assert_eq!(faults, [""; 0]);
}
