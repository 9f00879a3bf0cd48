//! The layouts that the Layout pane offers, and what it says of an element in each.

mod grid;
mod map;
mod picture;

use tilescope_core::{Kernel, LineIndex, Placement, Role};

pub use grid::Grid;
pub use map::{LayoutMap, Level, Slot};
pub use picture::{Picture, Shade};

use crate::follow::Followed;
use crate::menu;

pub type Entry = menu::Entry<Placement>;

pub fn role_name(role: Role) -> &'static str {
    match role {
        Role::Loaded => "as loaded",
        Role::Copied => "as cp.async copies it",
        Role::Shared => "in shared memory",
        Role::TensorMemory => "in tensor memory",
        Role::ReadBack => "as read back",
        Role::Converted => "in its new layout",
        Role::OperandA => "as the dot's A",
        Role::OperandB => "as the dot's B",
        Role::DotResult => "as the dot's result",
        Role::Stored => "as stored",
        _ => "in registers",
    }
}

pub fn entries(kernel: &Kernel, lines: &LineIndex) -> Vec<Entry> {
    let entry = |placement: &Placement| {
        let key = format!("{} {}", placement.value, role_name(placement.role));
        let line = lines.position(placement.span.start).line;
        let shape: Vec<String> = placement.shape.iter().map(u32::to_string).collect();
        Entry {
            label: format!("line {line}: {key}, {}", shape.join("×")),
            key,
            line,
            subject: placement.clone(),
        }
    };
    menu::distinct(kernel.placements.iter().map(entry).collect(), "layout", |a, b| {
        a.storage == b.storage
    })
}

fn is_dot_result(entry: &&Entry) -> bool {
    entry.subject.role == Role::DotResult
}

/// What to show until something is picked.
pub fn first_shown(entries: &[Entry]) -> Option<&Entry> {
    entries.iter().find(is_dot_result).or(entries.last())
}

/// What to show when the cursor comes to some lines: what is shown already if it is theirs, or a dot's result, or the
/// first layout on them, or else the last in a function that they call.
pub fn at_cursor<'e>(entries: &'e [Entry], followed: &Followed, shown_key: &str) -> Option<&'e Entry> {
    let mut selected = entries.iter().filter(|entry| followed.selected.contains(&entry.line));
    let mut reached = entries.iter().filter(|entry| followed.contains(entry.line));
    (selected.clone().find(|entry| entry.key == shown_key))
        .or_else(|| selected.clone().find(is_dot_result))
        .or_else(|| reached.clone().find(is_dot_result))
        .or_else(|| selected.next())
        .or_else(|| reached.next_back())
}

/// The layouts that the value of `shown` passes through, one of each kind. Where a name is used again, the nearest.
pub fn way_of<'e>(entries: &'e [Entry], shown: &Entry) -> Vec<&'e Entry> {
    fn name(entry: &Entry) -> &str {
        entry.subject.value.trim_end_matches(", transposed")
    }
    let distance = |entry: &Entry| (entry.key != shown.key, entry.line.abs_diff(shown.line));
    let mut way: Vec<&Entry> = Vec::new();
    for entry in entries.iter().filter(|entry| name(entry) == name(shown)) {
        match way.iter_mut().find(|known| known.subject.role == entry.subject.role) {
            Some(known) if distance(entry) < distance(known) => *known = entry,
            Some(_) => {}
            None => way.push(entry),
        }
    }
    way
}
