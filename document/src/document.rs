//! The one value that the user works on.

use std::sync::Arc;

use tilescope_core::{Specialization, Target};
use tilescope_project::inductor_target;
use tilescope_protocol::link::{Language, Options};
use tilescope_protocol::{JobOptions, Launch};

use crate::kernels::Kernels;
use crate::{Imports, Outline, Settings, Source, text};

/// All that a link or a draft holds, apart from the open panes. It stores only what was set: the rest follows the text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Document {
    pub language: Language,
    /// Lines end in `\n`, as they do in the editor.
    pub text: Arc<str>,
    pub imports: Arc<Imports>,
    pub options: Options,
    /// The options that the user picked, which a pasted kernel gets. Those of an example, a link, a fix or a sweep suit
    /// this text alone.
    pub(crate) picked: Options,
    pub(crate) kernels: Kernels,
}

impl Document {
    /// A document for another text, with the options that the user picked unless it has its own. `language` holds if
    /// the text does not tell.
    pub(crate) fn successor(&self, text: &str, language: Language) -> Self {
        let mut options = if text::names_its_target(text) {
            Options::default()
        } else {
            self.picked.clone()
        };
        let inductors = inductor_target(text).filter(|name| name.parse::<Target>().is_ok());
        options.target = inductors.or(options.target);
        Self {
            language: text::language_of(text).unwrap_or(language),
            text: text::normalized(text),
            imports: Arc::default(),
            options,
            picked: self.picked.clone(),
            kernels: Kernels::default(),
        }
    }

    /// A document for IR that this one's kernel compiled to. It is compiled and launched in the same way.
    pub(crate) fn as_ir(&self, ir: &str, outline: Option<&Outline>) -> Self {
        let launch = self.settings(outline).launch;
        let kernels = Kernels::single(&Specialization::default(), launch);
        Self {
            language: Language::Ir,
            text: text::normalized(ir),
            imports: Arc::default(),
            kernels,
            ..self.clone()
        }
    }

    pub(crate) fn set_text(&mut self, text: &str) {
        // A language that the user chose against the text's look stays until that look changes.
        let looks_like = text::language_of(text).filter(|&found| Some(found) != text::language_of(&self.text));
        self.language = looks_like.unwrap_or(self.language);
        self.text = text::normalized(text);
    }

    /// The same document, with its settings under the names that `outline` has for them.
    pub(crate) fn followed(&self, outline: Option<&Outline>) -> Self {
        let mut document = self.clone();
        if let Some(outline) = outline {
            document.kernels.follow(outline);
        }
        document
    }

    pub(crate) fn settings(&self, outline: Option<&Outline>) -> Settings {
        self.followed(outline).kernels.shown_settings(outline)
    }

    pub(crate) fn kernel_name(&self, outline: Option<&Outline>) -> String {
        match self.followed(outline).kernels.shown(outline) {
            name if name.is_empty() || self.language == Language::Ir => text::kernel_name(self.language, &self.text),
            name => name.to_owned(),
        }
    }

    pub fn source(&self) -> Source {
        Source {
            language: self.language,
            text: self.text.clone(),
            imports: self.imports.clone(),
            kernels: self.kernels.for_compiler(),
        }
    }

    pub(crate) fn compiler_options(&self, outline: Option<&Outline>) -> tilescope_core::Options {
        let launch = self.settings(outline).launch.and_then(|text| Launch::parse(&text).ok());
        let settled = JobOptions::from(self.options.clone()).settled(launch.as_ref(), None);
        let mut options = tilescope_core::Options::default();
        options.target = settled.target.and_then(|name| name.parse().ok());
        options.num_warps = settled.num_warps;
        options.num_stages = settled.num_stages;
        options.matrix_instr_size = settled.matrix_instr_size.unwrap_or(0);
        options.waves_per_eu = settled.waves_per_eu;
        options.kpack = settled.kpack;
        options
    }
}
