//! What the compiler is given of a document.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tilescope_core::{Options, python_kernels};
use tilescope_protocol::link::Language;

use crate::kernels::Kernels;
use crate::{Form, Imports, Outline};

/// A text, and the arguments that the user has set for its kernels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    pub language: Language,
    pub text: Arc<str>,
    pub imports: Arc<Imports>,
    pub(crate) kernels: Kernels,
}

impl Source {
    /// Reads the text, so the page leaves this to a worker. `None` for IR, and for Python with no kernel that parses.
    pub fn form(&self, options: &Options) -> Option<Form> {
        if self.language != Language::Python {
            return None;
        }
        let options = &self.options_with(None, options.clone());
        let found = python_kernels(&self.text, options);
        let outline = Outline::new(&found)?;
        let mut kernels = self.kernels.clone();
        kernels.follow(&outline);
        let unset = found
            .iter()
            .find(|kernel| kernel.name == kernels.shown(Some(&outline)))?;
        let settings = kernels.shown_settings(Some(&outline));
        Form::new(&self.text, options, outline, unset, &settings)
    }

    /// `options`, with what the compiler must know to read this text, whose form is `form`.
    pub fn options_with(&self, form: Option<&Form>, mut options: Options) -> Options {
        options.language = match self.language {
            Language::Ir => tilescope_core::Language::Ir,
            Language::Python => tilescope_core::Language::Python,
        };
        options.python.specialization = form.map(|form| form.given.clone()).unwrap_or_default();
        self.imports.place(&mut options.python.specialization);
        options.python.files.clone_from(&self.imports.files);
        options
    }

    /// The same, for a caller that has no other use for the form.
    pub fn options(&self, options: Options) -> Options {
        self.options_with(self.form(&options).as_ref(), options)
    }
}
