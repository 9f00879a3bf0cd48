//! One tab's work: the open document, its history, and the drafts that keep it.

use std::collections::BTreeMap;
use std::sync::Arc;

use tilescope_protocol::link::{Language, Link};

use crate::drafts::Drafts;
use crate::history::{History, Keystroke, Step};
use crate::{Action, Document, DocumentId, Draft, Form, Outline, Save, Settings, Stamp, Storage, link};

/// Where a document came from, which decides where it is kept.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Home {
    /// An example in which at most the options were changed. The address keeps it.
    Example {
        /// As in a link: `softmax.py`.
        name: String,
        original: Arc<Document>,
    },
    /// A link in which at most the options were changed. The address keeps it.
    #[default]
    Link,
    /// The user's own, saved at every change.
    Draft,
    /// A draft that was deleted while it was open. The address keeps it, and an edit makes it a draft again.
    Deleted,
}

/// What the address must hold for a reload to bring back the open document.
#[derive(Clone, Debug, PartialEq)]
pub enum Address {
    Draft { id: String },
    Example { name: String },
    Link { fragment: String },
}

/// All that undo restores.
#[derive(Clone, Default)]
pub(crate) struct Open {
    id: DocumentId,
    home: Home,
    pub document: Document,
}

/// What the compiler last found in the open document.
struct Reading {
    outline: Outline,
    compiles: bool,
}

pub struct Workspace<S> {
    open: Open,
    history: History,
    reading: Option<Reading>,
    /// The names of the open panes. Links and drafts hold them, and undo leaves them as they are.
    panes: Vec<String>,
    /// Those that a newcomer sees.
    usual_panes: Vec<String>,
    drafts: Drafts<S>,
    /// This tab's last save of each document.
    saves: BTreeMap<DocumentId, Save>,
    last_id: DocumentId,
    storage_refused: bool,
}

/// Reading.
impl<S: Storage> Workspace<S> {
    pub fn document(&self) -> &Document {
        &self.open.document
    }

    pub fn id(&self) -> DocumentId {
        self.open.id
    }

    pub fn home(&self) -> &Home {
        &self.open.home
    }

    fn outline(&self) -> Option<&Outline> {
        self.reading
            .as_ref()
            .map(|reading| &reading.outline)
            .filter(|_| self.document().language == Language::Python)
    }

    /// What the user has set for the kernel that is compiled.
    pub fn settings(&self) -> Settings {
        self.document().settings(self.outline())
    }

    pub fn compiler_options(&self) -> tilescope_core::Options {
        self.document().compiler_options(self.outline())
    }

    /// What a result that is computed now should remember.
    pub fn stamp(&self) -> Stamp {
        Stamp::new(self.open.id, self.document(), self.outline())
    }

    /// Newest first.
    pub fn drafts(&self) -> Vec<Draft> {
        self.drafts.all()
    }

    pub fn draft(&self, id: &str) -> Option<Draft> {
        self.drafts.load(id)
    }

    /// Whether the open draft's last change could not be saved.
    pub fn storage_refused(&self) -> bool {
        self.storage_refused
    }

    pub fn can_undo(&self) -> bool {
        !self.history.done.is_empty()
    }

    pub fn can_redo(&self) -> bool {
        !self.history.undone.is_empty()
    }

    /// The id of the draft that an undo would bring back.
    pub fn last_deleted(&self) -> Option<&str> {
        Some(&self.history.done.back()?.deleted.as_ref()?.save.id)
    }

    fn link(&self) -> Link {
        let mut link = self.document().to_link();
        link.panes.clone_from(&self.panes);
        link
    }

    pub fn address(&self) -> Address {
        match (self.home(), self.saves.get(&self.open.id)) {
            (Home::Draft, Some(save)) if !self.storage_refused => Address::Draft { id: save.id.clone() },
            (Home::Example { name, original }, _)
                if **original == *self.document() && self.panes == self.usual_panes =>
            {
                Address::Example { name: name.clone() }
            }
            _ => Address::Link {
                fragment: self.link().to_fragment(),
            },
        }
    }

    /// The fragment of a link for someone else. `form` is that of the open document.
    pub fn share(&self, form: Option<&Form>) -> String {
        if let Home::Example { name, original } = self.home()
            && original.options == self.document().options
            && self.panes == self.usual_panes
        {
            return format!("example={name}");
        }
        let mut link = self.link();
        // The reader has picked nothing.
        link.picked = None;
        // The first release reads only this, and needs the whole list of what is divisible.
        if let Some(form) = form.filter(|_| link.kernels.is_some()) {
            link.specialization = Some(link::write(&form.given));
        }
        link.to_fragment()
    }
}

/// Changing. Each of these is one step that can be undone, unless it says otherwise.
impl<S: Storage> Workspace<S> {
    /// A workspace with nothing open yet.
    pub fn new(storage: S, usual_panes: Vec<String>) -> Self {
        Self {
            open: Open::default(),
            history: History::default(),
            reading: None,
            panes: usual_panes.clone(),
            usual_panes,
            drafts: Drafts(storage),
            saves: BTreeMap::new(),
            last_id: DocumentId::default(),
            storage_refused: false,
        }
    }

    pub fn apply(&mut self, action: Action) {
        let key = Keystroke::of(&action, &self.document().text, &self.settings());
        let home = if action.changes_only_options() {
            self.home().clone()
        } else {
            Home::Draft
        };
        let outline = self.outline_for(&action);
        let before = self.document().followed(outline);
        let mut document = before.clone();
        action.apply(&mut document, outline);
        if document != before {
            self.step(
                Open {
                    id: self.open.id,
                    home,
                    document: document.followed(outline),
                },
                None,
                key,
            );
        }
    }

    /// The names under which the settings are stored from `action` on, if they are to be brought up to date.
    fn outline_for(&self, action: &Action) -> Option<&Outline> {
        let outline = self.outline().filter(|_| !action.changes_only_options())?;
        // A text that does not compile may have a name half typed, so the settings wait for one that does. But the form
        // shows the names as they are, and an action from it speaks of those.
        let is_settled = self.reading.as_ref()?.compiles && !outline.repeats_a_name();
        (is_settled || !action.changes_text() || !self.document().kernels.has_followed()).then_some(outline)
    }

    pub fn open_example(&mut self, name: String, link: &Link) {
        let document = Document::from_link(link);
        self.start(
            Home::Example {
                name,
                original: Arc::new(document.clone()),
            },
            document,
        );
    }

    pub fn open_link(&mut self, link: &Link) {
        self.start(Home::Link, Document::from_link(link));
    }

    pub fn open_draft(&mut self, draft: &Draft) {
        // A draft that no other tab has touched is still the document that it was, and its results are still its own.
        let known = self
            .saves
            .iter()
            .find(|(_, save)| **save == draft.save)
            .map(|(&id, _)| id);
        if known == Some(self.open.id) {
            return;
        }
        let id = known.unwrap_or_else(|| self.new_id());
        self.saves.insert(id, draft.save.clone());
        self.step(
            Open {
                id,
                home: Home::Draft,
                document: Document::from_link(&draft.link),
            },
            None,
            None,
        );
    }

    /// Starts a new draft with a text that was pasted over the old one, or read from a file. The old draft stays as it
    /// was. `language` holds if the text does not tell.
    pub fn replace_text(&mut self, text: &str, language: Language) {
        let document = self.document().successor(text, language);
        let was_cut = |step: &&Step| self.document().text.is_empty() && step.open.document.text == document.text;
        match self.history.done.back().filter(was_cut) {
            Some(step) => self.step(step.open.clone(), None, None),
            None => self.start(Home::Draft, document),
        }
    }

    /// Starts a new draft with a kernel that was found among the user's files. Where those do not say how to compile it,
    /// it gets the options that the user picked.
    pub fn open_found(&mut self, link: &Link) {
        let pasted = self.document().successor(&link.source, link.language);
        let mut document = Document::from_link(link);
        if link.options.target.is_none() {
            document.options = pasted.options;
        }
        document.picked = pasted.picked;
        self.start(Home::Draft, document);
    }

    /// Starts a new draft with IR that the open kernel compiled to.
    pub fn edit_as_ir(&mut self, ir: &str) {
        self.start(Home::Draft, self.document().as_ir(ir, self.outline()));
    }

    pub fn delete_draft(&mut self, id: &str) {
        let Some(draft) = self.drafts.load(id) else { return };
        self.drafts.delete(id);
        let mut open = self.open.clone();
        if self.saves.get(&open.id).is_some_and(|save| save.id == id) {
            open.home = Home::Deleted;
        }
        self.step(open, Some(draft), None);
    }

    pub fn undo(&mut self) {
        // The step stays if its draft cannot be put back, since it holds the only copy.
        let deleted = self.history.done.back().and_then(|step| step.deleted.as_ref());
        if deleted.is_some_and(|draft| self.drafts.load(&draft.save.id).is_none() && !self.drafts.store(draft)) {
            self.storage_refused = true;
            return;
        }
        let Some(Step { open, deleted }) = self.history.done.pop_back() else {
            return;
        };
        self.history.end_typing();
        let open = self.enter(open);
        self.history.undone.push(Step { open, deleted });
    }

    pub fn redo(&mut self) {
        let Some(Step { open, deleted }) = self.history.undone.pop() else {
            return;
        };
        // Another tab may have saved it since.
        let deleted = deleted.and_then(|draft| self.drafts.load(&draft.save.id));
        if let Some(draft) = &deleted {
            self.drafts.delete(&draft.save.id);
        }
        let open = self.enter(open);
        self.history.done.push_back(Step { open, deleted });
    }

    /// Takes note of what the compiler found in the present text. This is no step, and leaves the document as it is.
    pub fn learn(&mut self, outline: Outline, compiles: bool) {
        let name_before = self.kernel_name();
        self.reading = Some(Reading { outline, compiles });
        if self.kernel_name() != name_before {
            self.relabel_draft();
        }
    }

    /// Takes note of the open panes. This is no step.
    pub fn set_panes(&mut self, panes: Vec<String>) {
        if self.panes != panes {
            self.panes = panes;
            self.relabel_draft();
        }
    }

    fn new_id(&mut self) -> DocumentId {
        self.last_id.0 += 1;
        self.last_id
    }

    fn start(&mut self, home: Home, document: Document) {
        let id = self.new_id();
        self.step(Open { id, home, document }, None, None);
    }

    fn step(&mut self, to: Open, deleted: Option<Draft>, key: Option<Keystroke>) {
        let open = self.enter(to);
        // Before the first document there is nothing to go back to.
        if open.id != DocumentId::default() {
            self.history.record(Step { open, deleted }, key);
        }
    }

    /// Makes `to` the open state, and gives the one that was.
    fn enter(&mut self, to: Open) -> Open {
        let from = std::mem::replace(&mut self.open, to);
        if from.id != self.open.id {
            self.reading = None;
        }
        self.storage_refused = false;
        if *self.home() == Home::Draft {
            self.save();
        } else if from.id == self.open.id
            && from.home == Home::Draft
            && let Some(save) = self.saves.get(&from.id).filter(|save| self.drafts.is_latest(save))
        {
            // The edit that made a draft of an example or a link has been undone.
            self.drafts.delete(&save.id);
        }
        from
    }

    fn kernel_name(&self) -> String {
        self.document().kernel_name(self.outline())
    }

    fn save(&mut self) {
        let previous = self.saves.get(&self.open.id);
        // A new, empty document is not worth keeping.
        if previous.is_none() && self.document().text.is_empty() {
            return;
        }
        match self.drafts.save(previous, self.link(), self.kernel_name()) {
            Some(save) => drop(self.saves.insert(self.open.id, save)),
            None => self.storage_refused = true,
        }
    }

    /// Updates the name and the panes of the open draft. That is no new save, so it neither brings back a draft that was
    /// deleted nor parts this tab's from another's.
    fn relabel_draft(&self) {
        if let Some(save) = self.saves.get(&self.open.id).filter(|save| self.drafts.is_latest(save)) {
            self.drafts.store(&Draft {
                save: save.clone(),
                link: self.link(),
                kernel: Some(self.kernel_name()),
            });
        }
    }
}
