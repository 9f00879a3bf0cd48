//! The members of Gluon's modules.

use crate::python::{
    Evaluated, Evaluator,
    evaluate::dtype::Dtype,
    evaluate::object::{Object, Place},
    library::gluon::{FROM_TRITON, LANGUAGE, MODULES, PACKAGE},
    sources::File,
};

/// The functions of `triton.language` that make a tensor with no way to give it a layout.
#[rustfmt::skip]
const ONLY_IN_TRITON: [&str; 10] = [
    "arange", "cat", "dot", "dot_scaled", "full", "histogram", "make_block_ptr", "make_tensor_descriptor", "zeros", "zeros_like",
];

/// `language.amd` for `triton.experimental.gluon.language.amd`.
fn within_gluon(module: &str) -> Option<&str> {
    let rest = module.strip_prefix(PACKAGE)?;
    if rest.is_empty() {
        Some(rest)
    } else {
        rest.strip_prefix('.')
    }
}

fn row_of(module: &str) -> Option<usize> {
    MODULES.iter().position(|(names, _)| names.contains(&module))
}

impl<'a> Evaluator<'a> {
    fn gluon_file(&self, module: &str) -> Option<&'a File<'a>> {
        Some(&self.sources.gluon[row_of(module)?])
    }

    /// A member of a module whose name starts with `triton.experimental`.
    pub(crate) fn experimental_member(&mut self, module: &str, name: &str) -> Evaluated<Option<Object<'a>>> {
        let inner = format!("{module}.{name}");
        if within_gluon(&inner).and_then(row_of).is_some() {
            return Ok(Some(Object::Module(inner.into())));
        }
        let Some(module) = within_gluon(module) else {
            return Ok(None);
        };
        let is_tritons = FROM_TRITON.contains(&name) || Dtype::all_names().any(|own| own == name);
        if module.starts_with("language.extra") || (is_tritons && row_of(module) == row_of(LANGUAGE)) {
            return self.known_member(&format!("triton.{module}"), name);
        }
        self.gluon_member(module, name)
    }

    /// A name that the text of one of Gluon's modules binds.
    pub(crate) fn gluon_member(&mut self, module: &str, name: &str) -> Evaluated<Option<Object<'a>>> {
        match self.gluon_file(module) {
            Some(file) => self.lookup(&Place::top(file), name, u32::MAX),
            None => Ok(None),
        }
    }

    pub(super) fn call_gluon(&mut self, module: &str, name: &str, arguments: Vec<Object<'a>>) -> Evaluated<Object<'a>> {
        let callee = self.gluon_member(module, name)?.expect("the library defines it");
        self.call(&callee, arguments.into())
    }

    /// Refuses a function of `triton.language` that a Gluon kernel cannot call.
    pub(crate) fn check_triton_member(&self, name: &str) -> Evaluated<()> {
        if self.gluon.is_none() || self.frame.place.file.is_library || !ONLY_IN_TRITON.contains(&name) {
            return Ok(());
        }
        let error = self.fail(
            "invalid-call",
            format!("a Gluon kernel cannot call `tl.{name}`, which knows of no layouts"),
        );
        error.map_err(|error| Box::new(error.note("use the functions of `triton.experimental.gluon.language`")))
    }
}
