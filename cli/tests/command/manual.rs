//! The manual's first commands run as they are written, and its links lead somewhere.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use walkdir::WalkDir;

use crate::Ran;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// The lines inside a page's fenced blocks, or those outside them.
fn lines(page: &Path, fenced: bool) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap();
    let parts = text.split("```").skip(fenced.into()).step_by(2);
    parts.flat_map(str::lines).map(str::to_owned).collect()
}

#[test]
fn the_commands_of_the_readme_and_the_guide_run() {
    // These need a GPU or the user's own program, or do not end.
    let is_left_out = |line: &str| {
        let needs_runner = line.contains(" sweep ") && !cfg!(feature = "runner");
        needs_runner
            || ["--device gpu", " record ", " serve"]
                .iter()
                .any(|word| line.contains(word))
    };
    let mut ran = 0;
    for page in ["README.md", "docs/guide.md"] {
        for line in lines(&Path::new(ROOT).join(page), true) {
            let Some(arguments) = line.strip_prefix("tilescope ").filter(|_| !is_left_out(&line)) else {
                continue;
            };
            let arguments = arguments.split_whitespace().take_while(|&word| word != "#");
            let mut command = Command::new(env!("CARGO_BIN_EXE_tilescope"));
            Ran::of(command.current_dir(ROOT).args(arguments)).exits(0);
            ran += 1;
        }
    }
    assert!(ran >= 6, "only {ran} commands were found");
}

/// As GitHub makes them of a page's headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |line: &String| {
        let heading = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
        let kept = heading.replace(|c: char| !c.is_alphanumeric() && !" -_".contains(c), "");
        Some(kept.replace(' ', "-"))
    };
    lines(page, false).iter().filter_map(anchor).collect()
}

#[test]
fn every_link_leads_somewhere() {
    let root = Path::new(ROOT);
    let docs = WalkDir::new(root.join("docs")).into_iter();
    let mut pages: Vec<PathBuf> = docs.map(|entry| entry.unwrap().into_path()).collect();
    pages.retain(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages.extend(["README.md", "CONTRIBUTING.md"].map(|name| root.join(name)));

    let mut broken = Vec::new();
    for page in &pages {
        let prose = lines(page, false).join("\n");
        let outside_code = String::from_iter(prose.split('`').step_by(2));
        let links = outside_code
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            if !target.exists() || !(anchor.is_empty() || anchors(&target).iter().any(|known| known == anchor)) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
