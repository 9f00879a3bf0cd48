//! What a result remembers of the document that it came from.

use std::collections::BTreeMap;
use std::sync::Arc;

use tilescope_protocol::link::{Language, Options};

use crate::kernels::Argument;
use crate::{Document, Outline};

/// Tells apart the documents that have been open since the page loaded. Edits keep it, and undo brings it back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct DocumentId(pub(crate) u32);

/// One kernel of one document, with all that bears on a result for it.
#[derive(Clone, Debug, PartialEq)]
pub struct Stamp {
    document: DocumentId,
    /// The kernel's name.
    pub kernel: String,
    pub text: Arc<str>,
    /// The user's launch. Absent where the proposed one is used.
    pub launch: Option<String>,
    language: Language,
    options: Options,
    arguments: BTreeMap<String, Argument>,
}

/// How a result stands to the open document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Freshness {
    Current,
    /// The same kernel, whose text, options, arguments or launch have changed since.
    Changed,
    /// Another document, or another kernel of this one.
    OtherKernel,
}

impl Stamp {
    pub(crate) fn new(id: DocumentId, document: &Document, outline: Option<&Outline>) -> Self {
        let mut settings = document.settings(outline);
        settings.forget_sweep();
        Self {
            document: id,
            kernel: document.kernel_name(outline),
            text: document.text.clone(),
            launch: settings.launch,
            language: document.language,
            options: document.options.clone(),
            arguments: settings.arguments.values,
        }
    }

    pub fn freshness(&self, now: &Self) -> Freshness {
        if self.document != now.document || self.kernel != now.kernel {
            Freshness::OtherKernel
        } else if self == now {
            Freshness::Current
        } else {
            Freshness::Changed
        }
    }
}
