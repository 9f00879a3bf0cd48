//! The source lines that a selection stands for.

use std::ops::RangeInclusive;

use tilescope_core::{Kernel, LineIndex};

/// Some selected lines, and the lines of the functions that they call.
pub struct Followed {
    pub selected: RangeInclusive<u32>,
    /// Inlined code keeps only its own place, so a function that is called twice stands for both of its copies.
    pub callees: Vec<RangeInclusive<u32>>,
}

impl Followed {
    pub fn new(kernel: Option<&Kernel>, lines: &LineIndex, selected: RangeInclusive<u32>) -> Self {
        let line = |offset| lines.position(offset).line;
        let calls = kernel.into_iter().flat_map(|kernel| &kernel.calls);
        let mut unreached: Vec<_> = calls
            .map(|call| (line(call.span.start), line(call.callee.start)..=line(call.callee.end)))
            .collect();
        let mut followed = Self {
            selected,
            callees: Vec::new(),
        };
        while let Some(at) = unreached.iter().position(|&(call, _)| followed.contains(call)) {
            let (_, callee) = unreached.swap_remove(at);
            if !followed.callees.contains(&callee) {
                followed.callees.push(callee);
            }
        }
        followed
    }

    pub fn contains(&self, line: u32) -> bool {
        self.selected.contains(&line) || self.callees.iter().any(|callee| callee.contains(&line))
    }
}
