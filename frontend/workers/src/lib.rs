//! What the playground's three programs share: the page, the worker that compiles, and the worker that
//! runs kernels (`src/bin`). They are separate so that typing never waits for a run, and so that the first load leaves
//! out the interpreter and the emulator.
//!
//! The page must not compile or run anything itself, and the workers must not know of the DOM.

pub mod messages;
pub mod worker;
