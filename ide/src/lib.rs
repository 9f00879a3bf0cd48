//! What an editor shows of a kernel's source, as plain data. The playground and `tilescope lsp` are both thin over it.
//!
//! Places are byte offsets. Broken text is the normal case: definitions and completions read the [`Source`] alone, and
//! hovers and hints come from the last [`Build`] that succeeded, whose places are carried over the edits made since.
//!
//! This crate must not know of files, threads, the browser or LSP. It is internal to Tilescope, and its Rust API may change.

mod build;
mod completion;
mod definition;
mod fixes;
mod hints;
mod hover;
mod ir;
pub mod markdown;
mod python;
mod source;
#[cfg(test)]
mod tests;

pub use build::Build;
pub use completion::{Completion, CompletionKind, Completions, completions};
pub use definition::{Definition, definition, definition_across_files};
pub use fixes::{Insertion, allow_on_line, diagnostics_near};
pub use hints::{DotHint, dot_hints};
pub use hover::{Hover, hover};
pub use source::Source;
