//! A kernel, with all that it is compiled with, as a link to the playground.

use tilescope_core::{Language, Options};
use tilescope_protocol::link::{self, Link};

pub fn link_to(text: &str, options: &Options) -> Link {
    let mut link = Link::new(link::Language::Ir, text);
    if options.language == Language::Python {
        link.language = link::Language::Python;
        link.specialization = Some(serde_json::json!(options.python.specialization));
        link.files.clone_from(&options.python.files);
    }
    link.options.target = options.target.map(|target| target.to_string());
    link.options.num_warps = options.num_warps;
    link.options.num_stages = options.num_stages;
    link.options.matrix_instr_size = Some(options.matrix_instr_size).filter(|&size| size != 0);
    link
}
