//! The tile IR as a language: its text, its rules, its meaning, and its plain form.

pub(crate) mod analysis;
pub(crate) mod interpret;
pub(crate) mod legalize;
pub(crate) mod syntax;
pub(crate) mod verify;
