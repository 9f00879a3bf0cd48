//! A file that is open in the editor.

use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use lsp_types::{Position, TextDocumentItem, Uri};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tilescope_core::Language;
use tilescope_ide::Source;

#[derive(Clone)]
pub(super) struct Document {
    pub(super) uri: Uri,
    /// A text that has no file is taken to be in the working folder.
    pub(super) path: PathBuf,
    pub(super) version: i32,
    pub(super) text: Arc<str>,
    language: Language,
}

impl Document {
    pub(super) fn new(item: TextDocumentItem) -> Self {
        let path = path_of(&item.uri);
        let is_python = item.language_id == "python" || item.uri.as_str().ends_with(".py");
        let unsaved = if is_python { "untitled.py" } else { "untitled.ttir" };
        Self {
            uri: item.uri,
            path: path.unwrap_or_else(|| unsaved.into()),
            version: item.version,
            text: item.text.into(),
            language: if is_python { Language::Python } else { Language::Ir },
        }
    }

    pub(super) fn changed(&self, text: String, version: i32) -> Self {
        Self {
            text: text.into(),
            version,
            ..self.clone()
        }
    }

    pub(super) fn is_python(&self) -> bool {
        self.language == Language::Python
    }

    pub(super) fn source(&self) -> Source<'_> {
        Source {
            text: &self.text,
            language: self.language,
        }
    }

    pub(super) fn offset(&self, position: Position) -> u32 {
        self.source().offset(position.line, position.character)
    }
}

fn path_of(uri: &Uri) -> Option<PathBuf> {
    let escaped = uri.as_str().starts_with("file:").then(|| uri.path().as_str())?;
    Some(percent_decode_str(escaped).decode_utf8().ok()?.into_owned().into())
}

pub(super) fn uri_of(path: &Path) -> Option<Uri> {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'_').remove(b'-');
    let path = path::absolute(path).ok()?;
    format!("file://{}", utf8_percent_encode(path.to_str()?, ESCAPED))
        .parse()
        .ok()
}
