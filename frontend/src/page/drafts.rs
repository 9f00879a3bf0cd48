//! The user's drafts, in local storage. Each has a key of its own, so no tab, link or example overwrites another's.

use serde::{Deserialize, Serialize};
use tilescope_protocol::link::Link;

use crate::browser;

/// Drafts must open in every later release: a new form takes a new prefix, and this one stays readable.
const PREFIX: &str = "tilescope.draft.v1.";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Draft {
    #[serde(flatten)]
    pub stamp: Stamp,
    pub link: Link,
}

/// Which draft, and which save of it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub id: String,
    /// In milliseconds since 1970.
    pub saved_at: f64,
}

fn key(id: &str) -> String {
    format!("{PREFIX}{id}")
}

pub(crate) fn load(id: &str) -> Option<Draft> {
    browser::load(&key(id))
}

/// Newest first.
pub(crate) fn all() -> Vec<Draft> {
    let mut drafts: Vec<_> = browser::stored_keys().iter().filter_map(|key| load(key.strip_prefix(PREFIX)?)).collect();
    drafts.sort_by(|a, b| b.stamp.saved_at.total_cmp(&a.stamp.saved_at));
    drafts
}

/// Saves over `previous`, unless another tab has done so since: then both tabs keep their own. `None` if storage refuses.
pub(crate) fn save(previous: Option<Stamp>, link: Link) -> Option<Stamp> {
    let id = match previous {
        Some(previous) if browser::load(&key(&previous.id)).as_ref() == Some(&previous) => previous.id,
        _ => format!("{:x}", (js_sys::Math::random() * 2f64.powi(52)) as u64),
    };
    let draft = Draft { stamp: Stamp { id, saved_at: js_sys::Date::now() }, link };
    browser::store(&key(&draft.stamp.id), &draft).then_some(draft.stamp)
}

pub(crate) fn delete(id: &str) {
    browser::forget(&key(id));
}
