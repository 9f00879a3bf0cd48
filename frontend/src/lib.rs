//! The Tilescope playground.
