//! A wave's registers and counters, and the targets that size them.

pub(super) mod arch;
pub(super) mod faults;
pub(super) mod mode;
pub(super) mod operand;
pub(super) mod registers;
pub(super) mod scratch;
pub(super) mod waits;
pub(super) mod wave;
