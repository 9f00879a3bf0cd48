//! Python's names, read from tokens and indentation, so that a syntax error costs no more than its own statement.

pub(crate) mod library;
pub(crate) mod scopes;
pub(crate) mod tokens;
