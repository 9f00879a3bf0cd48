//! The examples of the repository's `examples/` folder, in teaching order.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use tilescope_protocol::Launch;
use tilescope_protocol::link::{Language, Link, Options};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../examples");

/// The first is the one that a newcomer sees.
pub(crate) static EXAMPLES: LazyLock<Vec<Example>> = LazyLock::new(|| {
    serde_json::from_str(file("gallery.json").expect("the gallery has an index")).expect("the index is well formed")
});

#[derive(Deserialize)]
pub(crate) struct Example {
    /// The name of its files and of its link. It never changes.
    pub slug: String,
    pub chapter: String,
    pub title: String,
    pub options: Options,
    launch: Option<Launch>,
    specialization: Option<serde_json::Value>,
}

fn file(name: &str) -> Option<&'static str> {
    FILES.get_file(name)?.contents_utf8()
}

fn extension(language: Language) -> &'static str {
    match language {
        Language::Ir => "ttir",
        Language::Python => "py",
    }
}

/// The example that a link names: `softmax.ttir`, `softmax.py`, or `softmax` for its most readable form.
pub(crate) fn find(name: &str) -> Option<(&'static Example, Link)> {
    let slug = name.split_once('.').map_or(name, |(slug, _)| slug);
    let example = EXAMPLES.iter().find(|example| example.slug == slug)?;
    let link = [Language::Python, Language::Ir]
        .into_iter()
        .filter(|&language| name == slug || name == example.file_name(language))
        .find_map(|language| example.form(language))?;
    Some((example, link))
}

impl Example {
    pub(crate) fn file_name(&self, language: Language) -> String {
        let from_triton = format!("{}.ttgir", self.slug);
        match file(&from_triton) {
            Some(_) if language == Language::Ir => from_triton,
            _ => format!("{}.{}", self.slug, extension(language)),
        }
    }

    pub(crate) fn form(&self, language: Language) -> Option<Link> {
        let mut link = Link::new(language, file(&self.file_name(language))?);
        link.options = self.options.clone();
        link.launch = self.launch.as_ref().map(Launch::to_json);
        link.specialization = self.specialization.clone().filter(|_| language == Language::Python);
        Some(link)
    }
}
