//! The one line in which the page speaks for itself.

use std::time::Duration;

use leptos::prelude::*;

#[derive(Clone, PartialEq)]
struct Notice {
    text: String,
    problem: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Notices(RwSignal<Option<Notice>>);

impl Notices {
    /// Stays until it is dismissed.
    pub(crate) fn problem(self, text: impl Into<String>) {
        self.0.set(Some(Notice { text: text.into(), problem: true }));
    }

    /// Goes away by itself.
    pub(crate) fn confirm(self, text: impl Into<String>) {
        let notice = Some(Notice { text: text.into(), problem: false });
        self.0.set(notice.clone());
        let expire = move || self.0.update(|shown| drop(shown.take_if(|shown| Some(&*shown) == notice.as_ref())));
        set_timeout(expire, Duration::from_secs(4));
    }

    pub(crate) fn dismiss(self) {
        self.0.set(None);
    }

    pub(crate) fn view(self) -> impl IntoView {
        let line = move |notice: Notice| {
            view! {
                <div class="notice" class:problem=notice.problem>
                    <p>{notice.text}</p>
                    <button class="quiet push" on:click=move |_| self.dismiss()>"Dismiss"</button>
                </div>
            }
        };
        view! { <div role="alert" id="notices">{move || self.0.get().map(line)}</div> }
    }
}
