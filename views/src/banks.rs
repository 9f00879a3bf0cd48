//! The accesses to shared memory that the Banks pane offers.

use tilescope_core::{Kernel, LineIndex, SharedAccess};

use crate::menu::{self, Entry};

/// Each access once, however many stages repeat it. Its subject is its position in the kernel's list.
pub fn entries(kernel: &Kernel, lines: &LineIndex) -> Vec<Entry<usize>> {
    let accesses = &kernel.shared_accesses;
    let entry = |(subject, access): (usize, &SharedAccess)| {
        let purpose = kernel
            .shared_buffers
            .get(access.buffer)
            .map_or("", |buffer| &buffer.purpose);
        let verb = if access.write { "write" } else { "read" };
        let key = format!("{verb} of {}", purpose.replace('`', ""));
        let line = lines.position(access.span.start).line;
        Entry {
            label: format!("line {line}: {key}"),
            key,
            line,
            subject,
        }
    };
    let pattern = |&at: &usize| {
        (
            accesses[at].bytes_per_lane,
            &accesses[at].offsets,
            &accesses[at].unswizzled_offsets,
        )
    };
    menu::distinct(accesses.iter().enumerate().map(entry).collect(), "access", |a, b| {
        pattern(a) == pattern(b)
    })
}

/// The access that teaches most: the worst, or else the one that its swizzle helps most.
pub fn most_telling<'e>(kernel: &Kernel, entries: &'e [Entry<usize>]) -> Option<&'e Entry<usize>> {
    entries.iter().rev().max_by_key(|entry| {
        let access = &kernel.shared_accesses[entry.subject];
        (access.conflict_ways, access.unswizzled_conflict_ways)
    })
}
