//! Runs a launch with no GPU, in the interpreter or the emulator.
