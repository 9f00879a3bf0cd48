//! Go to definition. It reads the text, not a compilation, so that it works while the text is broken.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tilescope_core::Span;

use crate::python::scopes::{Binding, Import, Scopes};
use crate::{Source, ir};

/// Where the name at `offset` is defined in this same text. For an imported name, that is its import.
pub fn definition(source: Source, offset: u32) -> Option<Span> {
    let word = source.word_at(offset)?;
    if !source.is_python() {
        return ir::definition(source.text, word);
    }
    if source.owner_before(word.span.start).is_some() {
        return None;
    }
    let scopes = Scopes::new(source.text);
    Some(scopes.bindings_of(word).first()?.name.span)
}

/// A place in a file, with the text that its span counts in.
pub struct Definition {
    pub path: PathBuf,
    pub text: String,
    pub span: Span,
}

/// As [`definition`], but follows imports for as long as `read` has their files.
///
/// `source` is at `path`. A module is looked for in each folder around that, and then in `python_path`.
pub fn definition_across_files(
    source: Source,
    offset: u32,
    path: &Path,
    python_path: &[PathBuf],
    read: &dyn Fn(&Path) -> Option<String>,
) -> Option<Definition> {
    let mut search = Search {
        python_path,
        read,
        visited: BTreeSet::new(),
    };
    let here = || {
        Some(Definition {
            path: path.to_owned(),
            text: source.text.to_owned(),
            span: definition(source, offset)?,
        })
    };
    search.imported(source, offset, path).or_else(here)
}

struct Search<'a> {
    python_path: &'a [PathBuf],
    read: &'a dyn Fn(&Path) -> Option<String>,
    /// Each file and the name that was sought in it, since modules may import from each other.
    visited: BTreeSet<(PathBuf, String)>,
}

impl Search<'_> {
    /// The definition of the dotted name that ends at `offset`, if its first part is imported.
    fn imported(&mut self, source: Source, offset: u32, path: &Path) -> Option<Definition> {
        let word = source.word_at(offset).filter(|_| source.is_python())?;
        let owner = source.owner_before(word.span.start);
        let start = owner.unwrap_or(word).span.start;
        let dotted = &source.text[start as usize..word.span.end as usize];
        let line_start = source.line_at(offset).span.start;
        if source.text[line_start as usize..start as usize].trim() == "from" {
            return self.module(path, dotted);
        }
        let first = source.word_at(start)?;
        let scopes = Scopes::new(source.text);
        let mut found = match scopes.bindings_of(first).first() {
            Some(binding) => self.follow(path, binding.import.as_ref()?)?,
            None => self.starred(path, &scopes, first.text)?,
        };
        for member in dotted.split('.').skip(1) {
            found = self.member(&found, member)?;
        }
        Some(found)
    }

    fn follow(&mut self, importer: &Path, import: &Import) -> Option<Definition> {
        let Some(member) = import.member else {
            return self.module(importer, &import.module);
        };
        let dot = if import.module.ends_with('.') { "" } else { "." };
        let module = self.module(importer, &import.module);
        // A package need not have an `__init__.py`.
        module
            .and_then(|module| self.member(&module, member))
            .or_else(|| self.module(importer, &format!("{}{dot}{member}", import.module)))
    }

    /// The start of a module's file.
    fn module(&self, importer: &Path, name: &str) -> Option<Definition> {
        let absolute = name.trim_start_matches('.');
        let folders: Vec<&Path> = match name.len() - absolute.len() {
            0 => Vec::from_iter(
                importer
                    .ancestors()
                    .skip(1)
                    .chain(self.python_path.iter().map(AsRef::as_ref)),
            ),
            level => vec![importer.ancestors().nth(level)?],
        };
        let stem = absolute.replace('.', "/");
        let files = |folder: &Path| {
            [
                folder.join(&stem).join("__init__.py"),
                folder.join(format!("{stem}.py")),
            ]
        };
        folders.into_iter().flat_map(files).find_map(|path| self.open(path))
    }

    fn open(&self, path: PathBuf) -> Option<Definition> {
        Some(Definition {
            text: (self.read)(&path)?,
            path,
            span: Span::default(),
        })
    }

    /// What `name` is in `module`. Only a module has members that can be told from the text.
    fn member(&mut self, module: &Definition, name: &str) -> Option<Definition> {
        if module.span != Span::default() || !self.visited.insert((module.path.clone(), name.to_owned())) {
            return None;
        }
        let scopes = Scopes::new(&module.text);
        let Some(binding) = scopes.at_module_level(name).next_back() else {
            let is_package = module.path.ends_with("__init__.py");
            let submodule = is_package.then(|| self.module(&module.path, &format!(".{name}")));
            return submodule
                .flatten()
                .or_else(|| self.starred(&module.path, &scopes, name));
        };
        let further = binding.import.as_ref();
        let further = further.and_then(|import| self.follow(&module.path, import));
        Some(further.unwrap_or_else(|| Definition {
            path: module.path.clone(),
            text: module.text.clone(),
            span: binding.name.span,
        }))
    }

    /// What `name` is in the modules that a file imports everything from.
    fn starred(&mut self, importer: &Path, scopes: &Scopes, name: &str) -> Option<Definition> {
        let find = |star: &Binding| {
            let module = self.module(importer, &star.import.as_ref()?.module)?;
            self.member(&module, name)
        };
        scopes.at_module_level("*").rev().find_map(find)
    }
}
