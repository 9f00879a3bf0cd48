//! The user's drafts. Each has a key of its own, so no tab, link or example overwrites another's.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tilescope_protocol::link::Link;

use crate::Document;

/// Drafts must open in every later release: fields may be added, and any other change takes a new prefix.
const PREFIX: &str = "tilescope.draft.v1.";

/// What drafts need of a browser. Other tabs write to the same storage.
pub trait Storage {
    fn get(&self, key: &str) -> Option<String>;
    /// Whether the value was stored. Storage may be full or turned off.
    fn set(&self, key: &str, value: &str) -> bool;
    fn remove(&self, key: &str);
    fn keys(&self) -> Vec<String>;
    /// In milliseconds since 1970.
    fn now(&self) -> f64;
    /// A name that no tab has used.
    fn new_id(&self) -> String;
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    #[serde(flatten)]
    pub save: Save,
    pub link: Link,
    /// The name of the kernel that was compiled. The first release did not write it.
    #[serde(default)]
    pub(crate) kernel: Option<String>,
}

/// Which draft, and which save of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Save {
    pub id: String,
    /// In milliseconds since 1970.
    pub saved_at: f64,
}

impl Draft {
    pub fn name(&self) -> String {
        self.kernel
            .clone()
            .unwrap_or_else(|| Document::from_link(&self.link).kernel_name(None))
    }
}

pub(crate) struct Drafts<S>(pub S);

fn key(id: &str) -> String {
    format!("{PREFIX}{id}")
}

impl<S: Storage> Drafts<S> {
    fn read<T: DeserializeOwned>(&self, id: &str) -> Option<T> {
        serde_json::from_str(&self.0.get(&key(id))?).ok()
    }

    pub(crate) fn load(&self, id: &str) -> Option<Draft> {
        self.read(id)
    }

    /// Newest first.
    pub(crate) fn all(&self) -> Vec<Draft> {
        let mut drafts: Vec<_> = self
            .0
            .keys()
            .iter()
            .filter_map(|key| self.load(key.strip_prefix(PREFIX)?))
            .collect();
        tiny_sort::stable::sort_by(&mut drafts, |a, b| b.save.saved_at.total_cmp(&a.save.saved_at));
        drafts
    }

    /// Whether no other tab has saved over this save, or deleted it.
    pub(crate) fn is_latest(&self, save: &Save) -> bool {
        self.read(&save.id).as_ref() == Some(save)
    }

    /// Saves over `previous`, unless another tab has done so since: then both tabs keep their own. A draft that already
    /// holds the document is left as it is. `None` if storage refuses.
    pub(crate) fn save(&self, previous: Option<&Save>, link: Link, kernel: String) -> Option<Save> {
        let stored = previous.and_then(|previous| self.load(&previous.id));
        let id = match (previous, stored) {
            (_, Some(stored)) if Document::from_link(&stored.link) == Document::from_link(&link) => {
                return Some(stored.save);
            }
            (Some(previous), stored) if stored.as_ref().is_none_or(|stored| stored.save == *previous) => {
                previous.id.clone()
            }
            _ => self.0.new_id(),
        };
        let draft = Draft {
            save: Save {
                id,
                saved_at: self.0.now(),
            },
            link,
            kernel: Some(kernel),
        };
        self.store(&draft).then_some(draft.save)
    }

    /// Whether storage took it.
    pub(crate) fn store(&self, draft: &Draft) -> bool {
        self.0.set(
            &key(&draft.save.id),
            &serde_json::to_string(draft).expect("a draft has only string keys"),
        )
    }

    pub(crate) fn delete(&self, id: &str) {
        self.0.remove(&key(id));
    }
}
