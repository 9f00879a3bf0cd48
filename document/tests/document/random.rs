//! Random sequences of actions, undos and reloads, held against a model of what the user meant.
//!
//! The model knows each kernel and parameter as a thing, whatever its name. The workspace sees only texts.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::json;
use tilescope_document::{Action, Document, DocumentId, Home, Setting};
use tilescope_protocol::link::{Language, Link};

use crate::tab::{Memory, Tab};

const SEEDS: u64 = 25;
const STEPS: usize = 60;

#[derive(Clone, Default)]
struct File {
    comment: String,
    kernels: Vec<Kernel>,
    shown: usize,
    warps: Option<u32>,
    /// The last that the user picked, and did not adopt.
    picked_warps: Option<u32>,
}

#[derive(Clone, Default)]
struct Kernel {
    name: String,
    pointers: Vec<Pointer>,
    block: Option<u32>,
    launch: Option<String>,
}

#[derive(Clone, Default)]
struct Pointer {
    name: String,
    ty: Option<&'static str>,
    divisible: Option<bool>,
}

impl File {
    fn text(&self) -> String {
        let kernel = |kernel: &Kernel| {
            let parameters: String = kernel
                .pointers
                .iter()
                .map(|pointer| format!("{}, ", pointer.name))
                .collect();
            let store = |pointer: &Pointer| format!("    tl.store({} + tl.arange(0, BLOCK), 1)\n", pointer.name);
            let body: String = kernel.pointers.iter().map(store).collect();
            format!(
                "@triton.jit\ndef {}({parameters}BLOCK: tl.constexpr = 32):\n{body}",
                kernel.name
            )
        };
        format!(
            "#{}\n{}",
            self.comment,
            self.kernels.iter().map(kernel).collect::<String>()
        )
    }

    fn kernel(&mut self) -> &mut Kernel {
        &mut self.kernels[self.shown]
    }
}

/// What an undo or a redo must bring back.
#[derive(Clone)]
struct Snapshot {
    id: DocumentId,
    home: Home,
    document: Document,
    file: File,
    /// The draft that the step deleted.
    deleted: Option<(String, File)>,
}

struct Player {
    random: Rng,
    tab: Tab,
    file: File,
    drafts: BTreeMap<String, File>,
    done: Vec<Snapshot>,
    undone: Vec<Snapshot>,
    names: u32,
}

impl Player {
    fn new(seed: u64) -> Self {
        let mut player = Self {
            random: Rng::with_seed(seed),
            tab: Tab::on(&Memory::default()),
            file: File::default(),
            drafts: BTreeMap::new(),
            done: Vec::new(),
            undone: Vec::new(),
            names: 0,
        };
        player.open_link();
        player
    }

    /// A name that is new, and too long to pass for one keystroke.
    fn name(&mut self) -> String {
        self.names += 1;
        format!("{}{}{}", self.random.lowercase(), self.names, self.random.lowercase())
    }

    fn pointer(&mut self) -> Pointer {
        Pointer {
            name: self.name(),
            ..Pointer::default()
        }
    }

    fn new_kernel(&mut self) -> Kernel {
        Kernel {
            name: self.name(),
            pointers: vec![self.pointer(), self.pointer()],
            ..Kernel::default()
        }
    }

    fn new_file(&mut self) -> File {
        File {
            kernels: vec![self.new_kernel(), self.new_kernel()],
            ..File::default()
        }
    }

    fn some_pointer(&mut self) -> &mut Pointer {
        let at = self.random.usize(..self.file.kernel().pointers.len());
        &mut self.file.kernel().pointers[at]
    }

    fn some_draft(&mut self) -> Option<String> {
        self.random.choice(self.drafts.keys()).cloned()
    }

    fn snapshot(&self) -> Snapshot {
        let workspace = &self.tab.workspace;
        Snapshot {
            id: workspace.id(),
            home: workspace.home().clone(),
            document: workspace.document().clone(),
            file: self.file.clone(),
            deleted: None,
        }
    }

    /// Does one thing that is to be one step, if it changes anything.
    fn step(&mut self, act: impl FnOnce(&mut Self)) {
        let before = self.snapshot();
        act(self);
        if before.document != *self.tab.workspace.document() || before.id != self.tab.workspace.id() {
            self.done.push(before);
            self.undone.clear();
        }
    }

    fn retype(&mut self) {
        self.tab.act(Action::Type(self.file.text()));
    }

    fn open_link(&mut self) {
        self.file = self.new_file();
        let link = Link::new(Language::Python, self.file.text());
        self.tab.change(|workspace| workspace.open_link(&link));
    }

    fn edit_text(&mut self) {
        match self.random.u8(..6) {
            0 => self.some_pointer().name = self.name(),
            1 => self.file.kernel().name = self.name(),
            2 => {
                let pointer = self.pointer();
                let pointers = &mut self.file.kernel().pointers;
                pointers.insert(self.random.usize(..=pointers.len()), pointer);
            }
            3 => self.random.shuffle(&mut self.file.kernel().pointers),
            4 => {
                let kernel = self.new_kernel();
                self.file.kernels.push(kernel);
            }
            _ => {
                let text = self.name();
                self.file.comment.insert_str(0, &text);
                let edits = json!([{"span": {"start": 1, "end": 1}, "text": text}]);
                return self.tab.act(Action::Fix(serde_json::from_value(edits).unwrap()));
            }
        }
        self.retype();
    }

    fn use_form(&mut self) {
        match self.random.u8(..6) {
            0 | 1 => {
                let ty = self.random.choice(["*fp16", "*bf16", "*i8"]);
                let pointer = self.some_pointer();
                pointer.ty = ty;
                let name = pointer.name.clone();
                self.tab.enter(&name, ty.unwrap());
            }
            2 => {
                let divisible = self.random.bool();
                let pointer = self.some_pointer();
                pointer.divisible = Some(divisible);
                let names = vec![pointer.name.clone()];
                self.tab.act(Action::SetDivisible { names, divisible });
            }
            3 => {
                let pointer = self.some_pointer();
                let name = pointer.name.clone();
                *pointer = Pointer {
                    name: name.clone(),
                    ..Pointer::default()
                };
                self.tab.act(Action::ResetArgument(name));
            }
            _ => {
                self.file.shown = self.random.usize(..self.file.kernels.len());
                self.tab.act(Action::ChooseKernel(self.file.kernel().name.clone()));
            }
        }
    }

    fn prepare_run(&mut self) {
        let warps = Some(1 << self.random.u32(..4));
        match self.random.u8(..5) {
            0 | 1 => {
                let launch = self.name().repeat(2);
                self.file.kernel().launch = Some(launch.clone());
                self.tab.act(Action::TypeLaunch(launch));
            }
            2 => {
                self.file.kernel().launch = None;
                self.tab.act(Action::ProposeLaunch);
            }
            3 => {
                self.file.warps = warps;
                self.file.picked_warps = warps;
                self.tab.act(Action::Pick(Setting::Warps, warps));
            }
            _ => {
                let block = 64 << self.random.u32(..3);
                self.file.kernel().block = Some(block);
                self.file.warps = warps;
                let row = json!({"options": {"num_warps": warps}, "constants": {"BLOCK": block}, "grid": [1, 1, 1]});
                self.tab.act(Action::Adopt {
                    row: serde_json::from_value(row).unwrap(),
                    grid: None,
                });
            }
        }
    }

    fn change_document(&mut self) {
        match (self.random.u8(..4), self.some_draft()) {
            (0, _) => self.open_link(),
            (1 | 2, Some(id)) => {
                self.file = self.drafts[&id].clone();
                self.tab
                    .change(|workspace| workspace.open_draft(&workspace.draft(&id).unwrap()));
            }
            _ => {
                let picked_warps = self.file.picked_warps;
                self.file = File {
                    warps: picked_warps,
                    picked_warps,
                    ..self.new_file()
                };
                self.tab.paste(&self.file.text());
            }
        }
    }

    fn delete_draft(&mut self) {
        let Some(id) = self.some_draft() else { return };
        let deleted = self.drafts.remove_entry(&id);
        self.done.push(Snapshot {
            deleted,
            ..self.snapshot()
        });
        self.undone.clear();
        self.tab.change(|workspace| workspace.delete_draft(&id));
    }

    fn undo(&mut self) {
        assert_eq!(self.tab.workspace.can_undo(), !self.done.is_empty());
        let Some(before) = self.done.pop() else { return };
        self.undone.push(Snapshot {
            deleted: before.deleted.clone(),
            ..self.snapshot()
        });
        // Undoing the edit that made a draft takes the draft back too.
        if let Some(id) = self
            .tab
            .draft_id()
            .filter(|_| before.id == self.tab.workspace.id() && before.home != Home::Draft)
        {
            self.drafts.remove(&id);
        }
        self.drafts.extend(before.deleted.clone());
        self.tab.undo();
        self.expect(before);
    }

    fn redo(&mut self) {
        assert_eq!(self.tab.workspace.can_redo(), !self.undone.is_empty());
        let Some(after) = self.undone.pop() else { return };
        self.done.push(Snapshot {
            deleted: after.deleted.clone(),
            ..self.snapshot()
        });
        if let Some((id, _)) = &after.deleted {
            self.drafts.remove(id);
        }
        self.tab.redo();
        self.expect(after);
    }

    fn expect(&mut self, snapshot: Snapshot) {
        assert_eq!(*self.tab.workspace.document(), snapshot.document);
        assert_eq!(*self.tab.workspace.home(), snapshot.home);
        self.file = snapshot.file;
    }

    fn reload(&mut self) {
        let before = self.tab.workspace.document().clone();
        self.tab.reload();
        assert_eq!(*self.tab.workspace.document(), before);
        self.done.clear();
        self.undone.clear();
    }

    fn play(&mut self) {
        match self.random.u8(..20) {
            0..4 => self.step(Self::edit_text),
            4..8 => self.step(Self::use_form),
            8..10 => self.step(Self::prepare_run),
            10 => self.step(Self::change_document),
            11 => self.delete_draft(),
            12 => self.reload(),
            13..15 => self.redo(),
            _ => self.undo(),
        }
    }

    /// All that the user set is in force, nothing else is, and the drafts are those that were not deleted.
    fn check(&mut self) {
        self.drafts
            .extend(self.tab.draft_id().map(|id| (id, self.file.clone())));
        let kernel = &self.file.kernels[self.file.shown];
        assert_eq!(self.tab.text(), self.file.text());
        assert_eq!(self.tab.form().kernel, kernel.name);
        assert_eq!(self.tab.launch(), kernel.launch);
        assert_eq!(self.tab.options().num_warps, self.file.warps);
        assert_eq!(
            self.tab.field("BLOCK").entry.to_string(),
            kernel.block.unwrap_or(32).to_string()
        );
        for pointer in &kernel.pointers {
            let field = self.tab.field(&pointer.name);
            assert_eq!(field.entry.to_string(), pointer.ty.unwrap_or("*fp32"));
            assert_eq!(field.divisible, Some(pointer.divisible.unwrap_or(true)));
        }
        let stored = self
            .tab
            .workspace
            .drafts()
            .into_iter()
            .map(|draft| (draft.save.id, draft.link.source));
        let meant = self.drafts.iter().map(|(id, file)| (id.clone(), file.text()));
        assert_eq!(stored.collect::<BTreeMap<_, _>>(), meant.collect());
    }
}

#[test]
fn undo_restores_the_document_exactly_and_nothing_that_was_set_is_lost() {
    for seed in 0..SEEDS {
        // A failing thread's name is printed with its message.
        let game = std::thread::Builder::new().name(format!("seed {seed}")).spawn(move || {
            let mut player = Player::new(seed);
            for _ in 0..STEPS {
                player.play();
                player.check();
            }
            while !player.done.is_empty() {
                player.undo();
                player.check();
            }
        });
        game.unwrap().join().expect("the game ends");
    }
}
