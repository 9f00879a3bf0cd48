//! The editor that shows the differences between two listings.

use std::cell::RefCell;

use serde_json::json;

use super::monaco::{self, Comparison, DiffEditor, Editor, Model, with_field};
use super::options;
use crate::browser::to_js;

pub(super) struct Diff {
    editor: DiffEditor,
    shown: RefCell<Option<(Comparison, [Model; 2])>>,
}

impl Diff {
    pub(super) fn new(parent: &web_sys::HtmlElement) -> Self {
        let own = json!({
            "readOnly": true,
            "renderSideBySide": false,
            "renderGutterMenu": false,
        });
        Self {
            editor: monaco::create_diff_editor(parent, &options(own)),
            shown: RefCell::new(None),
        }
    }

    /// The side that holds the newer text.
    pub(super) fn after(&self) -> Editor {
        self.editor.modified_editor()
    }

    /// Each pair of texts gets models of its own. Monaco compares in a worker, and if a model is edited meanwhile it
    /// applies the old answer to the new text.
    pub(super) fn show(&self, texts: [&str; 2], language: &str) {
        let holds = |models: &[Model; 2]| {
            models
                .iter()
                .zip(texts)
                .all(|(m, text)| m.text(monaco::LINE_FEED) == text)
        };
        if self.shown.borrow().as_ref().is_some_and(|(_, models)| holds(models)) {
            return;
        }
        let models = texts.map(|text| monaco::create_model(text, language));
        let sides = with_field(
            with_field(to_js(&json!({})), "original", &models[0]),
            "modified",
            &models[1],
        );
        let comparison = self.editor.compare(&sides);
        self.editor.show(&comparison);
        // Monaco forgets these whenever it sets any other option.
        self.editor.update_options(&to_js(
            &json!({ "originalAriaLabel": "Code before", "modifiedAriaLabel": "Code after" }),
        ));
        self.editor.reveal_first_difference();
        if let Some((old, old_models)) = self.shown.replace(Some((comparison, models))) {
            old.dispose();
            old_models.iter().for_each(Model::dispose);
        }
    }
}
