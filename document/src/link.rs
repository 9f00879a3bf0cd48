//! A document as links and drafts hold it.
//!
//! The first release knew of one kernel, under `specialization` and `launch`. Those are still written, and `kernels`
//! is added for all that they cannot say.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
use tilescope_core::Specialization;
use tilescope_protocol::link::{Link, Options};

use crate::kernels::Kernels;
use crate::{Document, Imports, text};

impl Document {
    pub fn from_link(link: &Link) -> Self {
        let specialization: Specialization = read(&link.specialization).unwrap_or_default();
        let single = || Kernels::single(&specialization, link.launch.clone());
        let imports = Imports {
            module: specialization.module.clone(),
            launchers: specialization.launchers.clone(),
            files: link.files.clone(),
        };
        Self {
            language: link.language,
            text: text::normalized(&link.source),
            imports: Arc::new(imports),
            options: link.options.clone(),
            picked: link.picked.clone().unwrap_or_default(),
            kernels: read(&link.kernels).unwrap_or_else(single),
        }
    }

    pub fn to_link(&self) -> Link {
        let settings = self.kernels.shown_settings(None);
        let mut specialization = Specialization::default();
        self.imports.place(&mut specialization);
        specialization.kernel = self.kernels.chosen().map(str::to_owned);
        for (name, argument) in &settings.arguments.values {
            if let Some(entry) = &argument.entry {
                entry.add_to(name, &mut specialization);
            }
        }
        let says_it_all = self.kernels == Kernels::single(&specialization, settings.launch.clone());

        let mut link = Link::new(self.language, &*self.text);
        link.options = self.options.clone();
        link.launch = settings.launch;
        link.files.clone_from(&self.imports.files);
        link.specialization = (specialization != Specialization::default()).then(|| write(&specialization));
        link.kernels = (!says_it_all).then(|| write(&self.kernels));
        link.picked = (self.picked != Options::default()).then(|| self.picked.clone());
        link
    }
}

fn read<T: DeserializeOwned>(json: &Option<Value>) -> Option<T> {
    T::deserialize(json.as_ref()?).ok()
}

pub(crate) fn write(value: &impl serde::Serialize) -> Value {
    serde_json::to_value(value).expect("a document's maps have only string keys")
}
