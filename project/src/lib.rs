//! Kernels as people keep them, and what is to be reported of each.
//!
//! It must not know of files or threads, so that the command, the language server and the page can share it.

mod comments;
mod doubts;
mod folder;
mod inductor;
mod kernels;
mod link;
mod notebook;
mod package;
mod triton_cache;

pub use comments::is_allowed_by_comment;
pub use doubts::set_aside_doubtful_errors;
pub use folder::{Folder, FolderListing, ListedKernel};
pub use inductor::inductor_target;
pub use kernels::ir_kernel_name;
pub use link::{link_to, link_with_launch};
pub use notebook::{Notebook, place_in_notebook};
pub use package::Package;
pub use triton_cache::{CacheMetadata, TritonFiles, number_after};
