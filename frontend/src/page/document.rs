//! What the user is working on: all that a link or a draft holds.

use leptos::prelude::*;
use tilescope_core::Specialization;
use tilescope_protocol::link::{Language, Link, Options};

use crate::drafts::Stamp;
use crate::gallery::Example;
use crate::panes::Pane;

/// Where the document came from, which decides where it is kept.
#[derive(Clone)]
pub(crate) enum Origin {
    /// An example whose text is untouched.
    Example(&'static Example),
    /// A link whose text is untouched.
    Link,
    /// The user's own, with its last save.
    Draft(Option<Stamp>),
}

#[derive(Clone, Copy)]
pub(crate) struct Document {
    pub origin: RwSignal<Origin>,
    pub language: RwSignal<Language>,
    /// Lines end in `\n`, as they do in the editor.
    pub source: RwSignal<String>,
    pub options: RwSignal<Options>,
    pub launch: RwSignal<Option<String>>,
    /// For Python, only what the user has set: the rest follows the text.
    pub specialization: RwSignal<Specialization>,
    pub upper_pane: RwSignal<Pane>,
    pub lower_pane: RwSignal<Pane>,
    /// Counts the kernels that have been opened or pasted, so that nothing shown of one is taken for the next.
    pub generation: RwSignal<u32>,
}

impl Document {
    pub(crate) fn new() -> Self {
        Self {
            origin: RwSignal::new(Origin::Link),
            language: RwSignal::default(),
            source: RwSignal::default(),
            options: RwSignal::default(),
            launch: RwSignal::default(),
            specialization: RwSignal::default(),
            upper_pane: RwSignal::new(Pane::UPPER[0]),
            lower_pane: RwSignal::new(Pane::LOWER[0]),
            generation: RwSignal::new(0),
        }
    }

    pub(crate) fn open(self, link: Link, origin: Origin) {
        self.origin.set(origin);
        self.language.set(link.language);
        self.source.set(link.source.replace("\r\n", "\n").replace('\r', "\n"));
        self.options.set(link.options);
        self.launch.set(link.launch);
        self.specialization
            .set(link.specialization.and_then(|json| serde_json::from_value(json).ok()).unwrap_or_default());
        link.panes.iter().filter_map(|name| Pane::from_name(name)).for_each(|pane| self.show(pane));
        *self.generation.write() += 1;
    }

    /// Starts a new draft with the current options. The draft that was open stays as it was.
    pub(crate) fn start(self, source: String, language: Language) {
        let mut link = Link::new(language_of(&source).unwrap_or(language), source);
        link.options = self.options.get_untracked();
        self.open(link, Origin::Draft(None));
    }

    pub(crate) fn edit(self, source: String) {
        if let Some(language) = language_of(&source).filter(|&found| found != self.language.get_untracked()) {
            self.language.set(language);
        }
        self.source.set(source);
        self.adopt();
    }

    /// Makes an example or a link the user's own, now that they have changed it.
    pub(crate) fn adopt(self) {
        if !matches!(*self.origin.read_untracked(), Origin::Draft(_)) {
            self.origin.set(Origin::Draft(None));
        }
    }

    pub(crate) fn show(self, pane: Pane) {
        if Pane::UPPER.contains(&pane) { self.upper_pane } else { self.lower_pane }.set(pane);
    }

    pub(crate) fn to_link(self) -> Link {
        let mut link = Link::new(self.language.get(), self.source.get());
        link.options = self.options.get();
        link.launch = self.launch.get();
        let specialization = Some(self.specialization.get()).filter(|chosen| *chosen != Specialization::default());
        link.specialization = specialization.and_then(|chosen| serde_json::to_value(chosen).ok());
        link.panes = [self.upper_pane, self.lower_pane].map(|pane| pane.get().name().to_owned()).into();
        link
    }
}

/// The language of the first function that the text defines, so that pasting either language just works.
fn language_of(source: &str) -> Option<Language> {
    source.lines().find_map(|line| match line.split_whitespace().next()? {
        "def" => Some(Language::Python),
        "tt.func" | "llvm.func" | "\"tt.func\"()" => Some(Language::Ir),
        _ => None,
    })
}
