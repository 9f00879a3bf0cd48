//! The open document, as signals. The model itself is the crate `tilescope-document`.

use std::sync::Arc;

use leptos::prelude::*;
use tilescope_document::{Action, DocumentId, Freshness, Outline, Settings, Stamp};
use tilescope_protocol::link::{Language, Options};

use crate::browser::DraftStorage;
use crate::panes::Pane;

pub(crate) type Workspace = tilescope_document::Workspace<DraftStorage>;

/// Read a part through its memo, and change it through [`apply`](Self::apply).
#[derive(Clone, Copy)]
pub(crate) struct OpenDocument {
    workspace: RwSignal<Workspace>,
    /// Changes when another document is opened or pasted, so that nothing shown of one is taken for the next.
    pub id: Memo<DocumentId>,
    pub language: Memo<Language>,
    pub text: Memo<Arc<str>>,
    pub options: Memo<Options>,
    /// What the user has set for the kernel that is compiled.
    pub settings: Memo<Settings>,
    /// What a result that is computed now should remember.
    pub stamp: Memo<Stamp>,
    /// Counts the user's steps, undos among them.
    pub revision: RwSignal<u32>,
    pub upper_pane: RwSignal<Pane>,
    pub lower_pane: RwSignal<Pane>,
}

fn pane_names(panes: [Pane; 2]) -> Vec<String> {
    panes.map(|pane| pane.name().to_owned()).into()
}

impl OpenDocument {
    pub(crate) fn new() -> Self {
        let workspace = RwSignal::new(Workspace::new(
            DraftStorage,
            pane_names([Pane::UPPER[0], Pane::LOWER[0]]),
        ));
        let document = Self {
            workspace,
            id: Memo::new(move |_| workspace.read().id()),
            language: Memo::new(move |_| workspace.read().document().language),
            text: Memo::new(move |_| workspace.read().document().text.clone()),
            options: Memo::new(move |_| workspace.read().document().options.clone()),
            settings: Memo::new(move |_| workspace.read().settings()),
            stamp: Memo::new(move |_| workspace.read().stamp()),
            revision: RwSignal::new(0),
            upper_pane: RwSignal::new(Pane::UPPER[0]),
            lower_pane: RwSignal::new(Pane::LOWER[0]),
        };
        Effect::new(move || document.record_panes());
        document
    }

    pub(crate) fn with<T>(self, read: impl FnOnce(&Workspace) -> T) -> T {
        self.workspace.with(read)
    }

    pub(crate) fn apply(self, action: Action) {
        self.change(|workspace| workspace.apply(action));
    }

    /// For the steps that are not changes to one document: opening, pasting, deleting a draft, undo and redo.
    pub(crate) fn change(self, step: impl FnOnce(&mut Workspace)) {
        self.workspace.update(step);
        *self.revision.write() += 1;
    }

    pub(crate) fn learn(self, outline: Outline, compiles: bool) {
        self.workspace.write().learn(outline, compiles);
    }

    pub(crate) fn show(self, pane: Pane) {
        if Pane::UPPER.contains(&pane) {
            self.upper_pane
        } else {
            self.lower_pane
        }
        .set(pane);
    }

    /// Shows the panes that a link or a draft names.
    pub(crate) fn show_named(self, names: &[String]) {
        names
            .iter()
            .filter_map(|name| Pane::from_name(name))
            .for_each(|pane| self.show(pane));
        untrack(|| self.record_panes());
    }

    fn record_panes(self) {
        let names = pane_names([self.upper_pane.get(), self.lower_pane.get()]);
        self.workspace.write().set_panes(names);
    }

    pub(crate) fn freshness(self, result: &Stamp) -> Freshness {
        result.freshness(&self.stamp.read())
    }

    /// The name of the kernel that a result is of, and a badge once that is no longer what is open.
    pub(crate) fn provenance(self, result: Stamp) -> AnyView {
        let name = result.kernel.clone();
        let freshness = Memo::new(move |_| self.freshness(&result));
        let badge = move || {
            let (text, title) = match freshness.get() {
                Freshness::Current => return None,
                Freshness::Changed => (
                    "Stale",
                    "The text, an option, an argument or the launch has changed since.",
                ),
                Freshness::OtherKernel => ("Stale: not the open kernel", "Another kernel or document is open now."),
            };
            Some(view! { <span class="badge warning" title=title>{text}</span> })
        };
        view! { <code class="kernel-name">{name}</code>" "{badge} }.into_any()
    }
}
