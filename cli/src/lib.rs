//! The tilescope command.
