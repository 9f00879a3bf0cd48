//! Tests that hold the compiler, the interpreter and the emulator to each other.
