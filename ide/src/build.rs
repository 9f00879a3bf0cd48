//! A kernel as it was last compiled, which may be some edits ago.

use tilescope_core::{Kernel, Span};
use tilescope_document::{Field, Splice};

#[derive(Clone, Copy)]
pub struct Build<'a> {
    /// The text that the kernel's spans count in.
    pub text: &'a str,
    /// Compiled with [`inspect`](tilescope_core::Options::inspect).
    pub kernel: &'a Kernel,
    /// For Python, what each parameter was taken to be.
    pub arguments: &'a [Field],
}

/// Carries places from one text over to another. The two are taken to differ in one stretch.
pub(crate) struct Shift {
    start: u32,
    old_end: u32,
    new_end: u32,
}

impl Shift {
    pub(crate) fn between(old: &str, new: &str) -> Self {
        let Splice { removed, inserted } = Splice::between(old, new);
        Self {
            start: removed.start as u32,
            old_end: removed.end as u32,
            new_end: (removed.start + inserted.len()) as u32,
        }
    }

    /// `None` if the stretch that differs reaches into `span`.
    pub(crate) fn apply(&self, span: Span) -> Option<Span> {
        if span.end <= self.start {
            return Some(span);
        }
        Some(Span {
            start: span.start.checked_sub(self.old_end)? + self.new_end,
            end: span.end - self.old_end + self.new_end,
        })
    }
}
