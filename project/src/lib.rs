//! Kernels as people keep them, and what is to be reported of each.
//!
//! It must not know of files or threads, so that the command, the language server and the page can share it.

mod comments;
mod doubts;
mod folder;
mod inductor;
mod kernels;
mod link;
mod mentions;
mod notebook;
mod package;
mod trace;
mod triton_cache;

pub use comments::is_allowed_by_comment;
pub use doubts::{qualify_guessed_warnings, set_aside_doubtful_errors};
pub use folder::{Folder, FolderListing, ListedKernel};
pub use inductor::inductor_target;
pub use kernels::ir_kernel_name;
pub use link::{link_to, link_with_launch};
pub use mentions::{called_names, launched_names, may_define_kernels};
pub use notebook::{Notebook, place_in_notebook};
pub use package::Package;
pub use trace::{TracedKernel, has_name_of_trace, read_trace, starts_as_trace};
pub use triton_cache::{CacheMetadata, TritonFiles, number_after};
