//! The lines in which the page speaks for itself. None outlives its cause.

use std::time::Duration;

use leptos::prelude::*;
use tilescope_core::Target;

use crate::document::{OpenDocument, Workspace};

#[derive(Clone, PartialEq)]
struct Notice {
    text: String,
    problem: bool,
    /// The document's revision when it was raised.
    revision: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Notices {
    document: OpenDocument,
    raised: RwSignal<Option<Notice>>,
}

impl Notices {
    pub(crate) fn new(document: OpenDocument) -> Self {
        Self {
            document,
            raised: RwSignal::new(None),
        }
    }

    /// Stays until it is dismissed, or the user goes on to change the document.
    pub(crate) fn problem(self, text: impl Into<String>) {
        self.raise(text.into(), true);
    }

    /// Goes away by itself.
    pub(crate) fn confirm(self, text: impl Into<String>) {
        let notice = self.raise(text.into(), false);
        let expire = move || {
            self.raised
                .update(|shown| drop(shown.take_if(|shown| *shown == notice)))
        };
        set_timeout(expire, Duration::from_secs(4));
    }

    fn raise(self, text: String, problem: bool) -> Notice {
        let notice = Notice {
            text,
            problem,
            revision: self.document.revision.get_untracked(),
        };
        self.raised.set(Some(notice.clone()));
        notice
    }

    /// What is wrong with the document for as long as it is as it is.
    fn standing_problem(self) -> Option<String> {
        if self.document.with(Workspace::storage_refused) {
            let advice = "Delete some drafts under Examples, or keep a link from Share.";
            return Some(format!(
                "This draft is not saved: the browser's storage is full or turned off. {advice}"
            ));
        }
        // A link from a later release may name a target that this one lacks.
        let problem = self.document.options.read().target.as_ref()?.parse::<Target>().err()?;
        Some(format!("The default target is shown: {problem}."))
    }

    pub(crate) fn view(self) -> impl IntoView {
        let standing = Memo::new(move |_| self.standing_problem());
        let raised = move || {
            let notice = self
                .raised
                .get()
                .filter(|notice| notice.revision == self.document.revision.get())?;
            Some(view! {
                <div class="notice" class:problem=notice.problem>
                    <p>{notice.text}</p>
                    <button class="quiet push" on:click=move |_| self.raised.set(None)>"Dismiss"</button>
                </div>
            })
        };
        view! {
            <div role="alert" id="notices">
                {move || standing.get().map(|text| view! { <p class="notice problem">{text}</p> })}
                {raised}
            </div>
        }
    }
}
