//! A kernel that has been read and verified, ready for the reference interpreter.
