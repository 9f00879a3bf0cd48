//! The Python parser looks up `\N{NAME}` escapes in a table that would be a sixth of the playground's first load.
//! Kernels have no use for them, so the workspace patches this crate in, and such an escape is an error at its place.

/// The character of this name: none is known.
pub fn character(_name: &str) -> Option<char> {
    None
}
