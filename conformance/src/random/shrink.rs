//! Makes a failing kernel small enough to read.

use std::collections::HashSet;

use super::{MAX_STEPS, generate};
use crate::Case;

/// The shortest start of this seed's kernel that still `fails`, less every store that the failure does not need.
pub fn shrink(seed: u64, fails: impl Fn(&Case) -> bool) -> Case {
    let mut case = (1..MAX_STEPS)
        .map(|steps| generate(seed, steps))
        .find(&fails)
        .unwrap_or_else(|| generate(seed, MAX_STEPS));
    let effects: Vec<_> = case
        .source
        .lines()
        .filter(|line| has_effect(line))
        .map(str::to_owned)
        .collect();
    for effect in effects.iter().map(Some).chain([None]) {
        let smaller = Case {
            source: without_dead_code(&case.source, effect),
            ..case.clone()
        };
        if fails(&smaller) {
            case = smaller;
        }
    }
    case
}

fn has_effect(line: &str) -> bool {
    ["tt.store", "tt.atomic", "tt.descriptor_store", "tt.descriptor_reduce"]
        .iter()
        .any(|op| line.contains(op))
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '%')
        .filter(|word| word.starts_with("%v"))
}

/// Drops each op whose results are unused and that has no effect but `dropped`. It relies on the generator's
/// layout: one op to a line, with its regions indented under it.
fn without_dead_code(source: &str, dropped: Option<&String>) -> String {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let mut kept = Vec::<&str>::new();
    let mut used = HashSet::new();
    for line in source.lines().rev() {
        let results = line
            .split_once(" = ")
            .map(|(results, _)| results)
            .filter(|results| results.trim().starts_with("%v"));
        let inside = |later: &&&str| {
            indent(later) > indent(line) || indent(later) == indent(line) && later.trim().starts_with('}')
        };
        let region_lines = if line.ends_with('{') {
            kept.iter().rev().take_while(inside).count()
        } else {
            0
        };
        let region_start = kept.len() - region_lines;
        let effect = has_effect(line) && dropped.is_none_or(|dropped| dropped != line)
            || kept[region_start..].iter().any(|line| has_effect(line));
        let removable =
            results.is_some() || has_effect(line) || ["scf.if", "scf.for"].iter().any(|op| line.trim().starts_with(op));
        if removable && !effect && !results.into_iter().flat_map(names).any(|name| used.contains(name)) {
            kept.truncate(region_start);
            used = kept.iter().flat_map(|line| names(line)).collect();
        } else {
            used.extend(names(line));
            kept.push(line);
        }
    }
    kept.iter().rev().flat_map(|line| [line, "\n"]).collect()
}
