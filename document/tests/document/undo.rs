//! What one undo takes back.

use tilescope_document::{Action, Home, Splice};

use crate::tab::{LAUNCH, TWO_KERNELS, Tab, read};

/// Checks that `step` changes the document, that one undo restores it, and that neither undo nor redo adds a draft.
fn assert_one_step(tab: &mut Tab, step: impl FnOnce(&mut Tab)) {
    let before = tab.workspace.document().clone();
    step(tab);
    let after = tab.workspace.document().clone();
    assert_ne!(after, before);
    let drafts = tab.draft_names();
    for _ in 0..2 {
        tab.undo();
        assert_eq!(*tab.workspace.document(), before);
        tab.redo();
        assert_eq!(*tab.workspace.document(), after);
        assert_eq!(tab.draft_names().len(), drafts.len());
    }
}

#[test]
fn stripping_locations_keeps_the_launch_and_the_draft() {
    let mut tab = Tab::with_text(&read("bench/kernels/vector-add-f32/kernel.ttir"));
    tab.act(Action::TypeLaunch(LAUNCH.into()));
    assert_one_step(&mut tab, |tab| tab.act(Action::StripLocations));
    assert_eq!(tab.launch().as_deref(), Some(LAUNCH));
    assert_eq!(tab.draft_names(), ["vector_add"]);
}

#[test]
fn a_paste_and_a_deletion_of_everything_are_undone_with_the_arguments() {
    for text in ["", "tt.func public @k() {\n  tt.return\n}\n"] {
        let mut tab = Tab::with_text(TWO_KERNELS);
        tab.enter("out", "*fp16");
        let draft = tab.draft_id();
        assert_one_step(&mut tab, |tab| tab.paste(text));
        tab.undo();
        assert_eq!(tab.entries(), ["*fp16"]);
        assert_eq!(tab.draft_id(), draft);
    }
}

#[test]
fn a_text_that_is_cut_and_pasted_back_is_the_same_document() {
    let mut tab = Tab::with_text(TWO_KERNELS);
    tab.enter("out", "*fp16");
    tab.paste("");
    tab.paste(TWO_KERNELS);
    assert_eq!(tab.entries(), ["*fp16"]);
    assert_eq!(tab.draft_names(), ["first"]);
}

#[test]
fn a_proposal_and_each_kind_of_fix_are_one_step() {
    assert_one_step(&mut Tab::with_example("vector-add.py"), |tab| {
        tab.act(Action::ProposeLaunch)
    });
    assert_one_step(&mut Tab::with_example("welcome.py"), |tab| tab.fix("fp64-promotion"));
    assert_one_step(&mut Tab::with_example("narrow-access.py"), |tab| {
        tab.fix("narrow-access")
    });
    assert_one_step(&mut Tab::with_example("shared-memory-limit.py"), |tab| {
        tab.fix("shared-memory-limit")
    });
}

#[test]
fn typing_is_undone_word_by_word_and_back_to_the_example() {
    let mut tab = Tab::with_example("welcome.ttir");
    let original = tab.text().to_owned();
    tab.type_after("//", "größer als");
    tab.undo();
    assert_eq!(tab.text(), original.replacen("//", "//größer", 1));
    tab.undo();
    assert_eq!(tab.text(), original);
    assert!(matches!(tab.workspace.home(), Home::Example { .. }));
    assert!(tab.draft_names().is_empty() && !tab.workspace.can_undo());
}

#[test]
fn an_action_that_changes_nothing_is_no_step() {
    let mut tab = Tab::with_example("welcome.py");
    tab.enter("a", "*fp16");
    assert!(!tab.workspace.can_undo());
}

#[test]
fn a_splice_never_parts_a_character() {
    let texts = ["", "é", "è", "aéa", "aa", "🙂", "🙃", "x🙂🙂", "ũ", "©"];
    for (old, new) in texts.iter().flat_map(|old| texts.map(|new| (old, new))) {
        let Splice { removed, inserted } = Splice::between(old, new);
        let mut spliced = old.to_string();
        spliced.replace_range(removed, inserted);
        assert_eq!(spliced, new);
    }
}
