//! A browser tab with no browser: a workspace, its storage, and the compiler.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use serde_json::Value;
use tilescope_core::{Compilation, Options, compile, python_to_ir};
use tilescope_document::{Action, Address, Entry, Field, Form, Storage, Workspace};
use tilescope_protocol::link::{Language, Link};

pub(crate) const TWO_KERNELS: &str = "\
@triton.jit
def first(out):
    tl.store(out, 1.0)

@triton.jit
def second(out, n, BLOCK: tl.constexpr = 128):
    at = tl.arange(0, BLOCK)
    tl.store(out + at, 2.0, at < n)
";

pub(crate) const LAUNCH: &str =
    r#"{"grid": [2], "args": [{"buffer": "out"}, 256], "buffers": {"out": {"dtype": "f16", "len": 256}}}"#;

/// Local storage, which the tabs of one browser share.
#[derive(Clone, Default)]
pub(crate) struct Memory {
    items: Rc<RefCell<BTreeMap<String, String>>>,
    clock: Rc<Cell<u32>>,
    pub full: Rc<Cell<bool>>,
}

impl Storage for Memory {
    fn get(&self, key: &str) -> Option<String> {
        self.items.borrow().get(key).cloned()
    }

    fn set(&self, key: &str, value: &str) -> bool {
        if !self.full.get() {
            self.items.borrow_mut().insert(key.to_owned(), value.to_owned());
        }
        !self.full.get()
    }

    fn remove(&self, key: &str) {
        self.items.borrow_mut().remove(key);
    }

    fn keys(&self) -> Vec<String> {
        self.items.borrow().keys().cloned().collect()
    }

    fn now(&self) -> f64 {
        self.clock.replace(self.clock.get() + 1).into()
    }

    fn new_id(&self) -> String {
        format!("draft-{}", self.now())
    }
}

pub(crate) fn read(path: &str) -> String {
    std::fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)).unwrap()
}

/// An example of the gallery, by a name such as `welcome.py`.
fn example(name: &str) -> Link {
    let (slug, extension) = name.split_once('.').unwrap();
    let gallery: Vec<Value> = serde_json::from_str(&read("examples/gallery.json")).unwrap();
    let entry = gallery.iter().find(|entry| entry["slug"] == slug).unwrap();
    let language = if extension == "py" {
        Language::Python
    } else {
        Language::Ir
    };
    let mut link = Link::new(language, read(&format!("examples/{name}")));
    link.options = serde_json::from_value(entry["options"].clone()).unwrap();
    link.launch = entry.get("launch").map(Value::to_string);
    link.specialization = entry
        .get("specialization")
        .filter(|_| language == Language::Python)
        .cloned();
    link
}

pub(crate) struct Tab {
    pub workspace: Workspace<Memory>,
    pub storage: Memory,
    form: Option<Form>,
}

impl Tab {
    pub(crate) fn on(storage: &Memory) -> Self {
        Self {
            workspace: Workspace::new(storage.clone(), Vec::new()),
            storage: storage.clone(),
            form: None,
        }
    }

    pub(crate) fn with_example(name: &str) -> Self {
        let mut tab = Self::on(&Memory::default());
        tab.open_example(name);
        tab
    }

    pub(crate) fn with_text(text: &str) -> Self {
        let mut tab = Self::with_example("welcome.ttir");
        tab.paste(text);
        tab
    }

    /// Changes the workspace, and lets the compiler answer.
    pub(crate) fn change(&mut self, change: impl FnOnce(&mut Workspace<Memory>)) {
        change(&mut self.workspace);
        self.form = self
            .workspace
            .document()
            .source()
            .form(&self.workspace.compiler_options());
        if let Some(form) = &self.form {
            let compiles = python_to_ir(self.text(), &self.options()).is_ok();
            self.workspace.learn(form.outline.clone(), compiles);
        }
    }

    pub(crate) fn open_example(&mut self, name: &str) {
        self.change(|workspace| workspace.open_example(name.to_owned(), &example(name)));
    }

    pub(crate) fn act(&mut self, action: Action) {
        self.change(|workspace| workspace.apply(action));
    }

    pub(crate) fn paste(&mut self, text: &str) {
        self.change(|workspace| workspace.replace_text(text, workspace.document().language));
    }

    pub(crate) fn undo(&mut self) {
        self.change(Workspace::undo);
    }

    pub(crate) fn redo(&mut self) {
        self.change(Workspace::redo);
    }

    pub(crate) fn reload(&mut self) {
        let address = self.workspace.address();
        *self = Self::on(&self.storage);
        match address {
            Address::Draft { id } => self.change(|workspace| workspace.open_draft(&workspace.draft(&id).unwrap())),
            Address::Example { name } => self.open_example(&name),
            Address::Link { fragment } => {
                self.change(|workspace| workspace.open_link(&Link::from_fragment(&fragment).unwrap()));
            }
        }
    }

    /// Replaces every `old` in one edit.
    pub(crate) fn replace(&mut self, old: &str, new: &str) {
        assert!(self.text().contains(old), "no `{old}` in {}", self.text());
        self.act(Action::Type(self.text().replace(old, new)));
    }

    /// Types `keys` one by one, after the first `before`.
    pub(crate) fn type_after(&mut self, before: &str, keys: &str) {
        let start = self.text().find(before).unwrap() + before.len();
        for (at, key) in keys.char_indices() {
            let mut text = self.text().to_owned();
            text.insert(start + at, key);
            self.act(Action::Type(text));
        }
    }

    /// Types into a field of the form.
    pub(crate) fn enter(&mut self, name: &str, typed: &str) {
        let entry = Entry::read(typed, self.field(name).declared_constexpr);
        self.act(Action::SetArgument {
            name: name.to_owned(),
            entry,
        });
    }

    pub(crate) fn text(&self) -> &str {
        &self.workspace.document().text
    }

    pub(crate) fn form(&self) -> &Form {
        self.form.as_ref().expect("the text has a kernel")
    }

    pub(crate) fn field(&self, name: &str) -> &Field {
        self.form().field(name).unwrap_or_else(|| panic!("no field `{name}`"))
    }

    /// What the form's fields show.
    pub(crate) fn entries(&self) -> Vec<String> {
        self.form().fields.iter().map(|field| field.entry.to_string()).collect()
    }

    pub(crate) fn launch(&self) -> Option<String> {
        self.workspace.settings().launch
    }

    pub(crate) fn draft_names(&self) -> Vec<String> {
        self.workspace.drafts().iter().map(|draft| draft.name()).collect()
    }

    pub(crate) fn draft_id(&self) -> Option<String> {
        if let Address::Draft { id } = self.workspace.address() {
            Some(id)
        } else {
            None
        }
    }

    pub(crate) fn options(&self) -> Options {
        self.workspace
            .document()
            .source()
            .options_with(self.form.as_ref(), self.workspace.compiler_options())
    }

    /// The compilation, which must have no errors.
    pub(crate) fn compile(&self) -> Compilation {
        let compilation = compile(self.text(), &self.options());
        assert!(compilation.kernel.is_some(), "{:#?}", compilation.diagnostics);
        compilation
    }

    pub(crate) fn ir(&self) -> String {
        python_to_ir(self.text(), &self.options()).unwrap().text
    }

    /// Applies the first fix of the diagnostic with this code.
    pub(crate) fn fix(&mut self, code: &str) {
        let diagnostics = self.compile().diagnostics;
        let found = diagnostics.iter().find(|found| found.code == code).unwrap();
        self.act(Action::for_fix(&found.fixes[0].change, self.form.as_ref()).unwrap());
    }
}
