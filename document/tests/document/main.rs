//! The playground's document, driven as the page drives it.

mod arguments;
mod drafts;
mod random;
mod released;
mod results;
mod tab;
mod undo;
