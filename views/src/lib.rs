//! What the playground's panes say of a compilation, as plain data and sentences.
//!
//! It must not know of the browser, so that what the page claims can be tested natively.

pub mod banks;
pub mod data;
pub mod facts;
pub mod follow;
pub mod forecast;
pub mod layout;
mod menu;
pub mod renumber;
pub mod timeline;

pub use menu::Entry;
