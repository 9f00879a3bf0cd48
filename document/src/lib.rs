//! What the playground's user works on, apart from how it is shown.
//!
//! A [`Document`] is one value: the text, its language, the options, and what the user has set for each kernel. Only an
//! [`Action`] changes it. The [`Workspace`] holds the open document, applies actions, undoes them, and keeps the drafts.
//! The compiler is given the document's [`Source`], and answers with an [`Outline`] and a [`Form`]. A result carries the
//! [`Stamp`] of the document that it came from.
//!
//! This crate must not know of the browser. It is internal to Tilescope, and its Rust API may change.

mod action;
mod document;
mod drafts;
mod entry;
mod form;
mod history;
mod imports;
mod kernels;
mod link;
mod names;
mod source;
mod stamp;
mod text;
mod workspace;

pub use action::{Action, Setting};
pub use document::Document;
pub use drafts::{Draft, Save, Storage};
pub use entry::Entry;
pub use form::{Field, Form, Unused};
pub use imports::Imports;
pub use kernels::{Outline, Settings, SweepField};
pub use source::Source;
pub use stamp::{DocumentId, Freshness, Stamp};
pub use text::Splice;
pub use workspace::{Address, Home, Workspace};
