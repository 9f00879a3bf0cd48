//! Kernels as people keep them, and what is to be reported of each.
//!
//! It must not know of files or threads, so that the command, the language server and the page can share it.

mod comments;
mod doubts;
mod inductor;
mod kernels;
mod link;
mod notebook;

pub use comments::is_allowed_by_comment;
pub use doubts::set_aside_doubtful_errors;
pub use inductor::inductor_target;
pub use kernels::ir_kernel_name;
pub use link::link_to;
pub use notebook::{Notebook, place_in_notebook};
