//! A kernel, with all that it is compiled with, as a link to the playground.

use tilescope_core::{Language, Options};
use tilescope_protocol::link::{self, Link};
use tilescope_protocol::{Init, Launch};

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

pub fn link_with_launch(text: &str, options: &Options, mut launch: Launch) -> Link {
    // A link holds no tensors, so it gets what a recording without them has.
    for spec in launch.buffers.values_mut() {
        if let Init::File(_) = spec.init {
            spec.init = if spec.dtype.is_float() {
                Init::Normal
            } else {
                Init::Zeros
            };
        }
    }
    let mut link = link_to(text, options);
    link.launch = Some(launch.to_json());
    link
}
