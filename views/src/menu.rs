//! The drop-down lists from which a pane's subject is picked.

use std::collections::HashMap;

/// One choice of a list.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry<T> {
    /// Stays the same across edits and options that leave the subject alone, even if its line moves.
    pub key: String,
    pub label: String,
    pub line: u32,
    pub subject: T,
}

/// Puts entries in the order of their lines, drops those that repeat another, and numbers the keys and the labels that
/// would still be alike. `noun` is what the numbers count.
pub(crate) fn distinct<T>(mut all: Vec<Entry<T>>, noun: &str, same: impl Fn(&T, &T) -> bool) -> Vec<Entry<T>> {
    tiny_sort::stable::sort_by_key(&mut all, |entry| entry.line);
    let mut entries: Vec<Entry<T>> = Vec::new();
    let mut by_label: HashMap<String, Vec<usize>> = HashMap::new();
    let mut key_counts: HashMap<String, usize> = HashMap::new();
    for mut entry in all {
        let namesakes = by_label.entry(entry.label.clone()).or_default();
        if namesakes.iter().any(|&at| same(&entries[at].subject, &entry.subject)) {
            continue;
        }
        namesakes.push(entries.len());
        let count = key_counts.entry(entry.key.clone()).or_default();
        *count += 1;
        entry.key = format!("{} {count}", entry.key);
        entries.push(entry);
    }
    for namesakes in by_label.into_values().filter(|namesakes| namesakes.len() > 1) {
        for (number, &at) in (1..).zip(&namesakes) {
            entries[at].label += &format!(", {noun} {number} of {}", namesakes.len());
        }
    }
    entries
}
