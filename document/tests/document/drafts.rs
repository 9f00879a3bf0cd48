//! The saved drafts, in one tab and in two.

use tilescope_document::{Action, Address};

use crate::tab::{TWO_KERNELS, Tab};

fn delete_open_draft(tab: &mut Tab) {
    let id = tab.draft_id().unwrap();
    tab.change(|workspace| workspace.delete_draft(&id));
}

fn second_tab(first: &Tab) -> Tab {
    let mut tab = Tab::on(&first.storage);
    tab.change(|workspace| workspace.open_draft(&workspace.drafts()[0]));
    tab
}

#[test]
fn a_deleted_draft_comes_back_by_undo() {
    let mut tab = Tab::with_text(TWO_KERNELS);
    let id = tab.draft_id().unwrap();
    tab.open_example("softmax.py");
    let drafts = tab.workspace.drafts();
    tab.change(|workspace| workspace.delete_draft(&id));
    assert_eq!(tab.workspace.drafts(), []);
    assert_eq!(tab.workspace.last_deleted(), Some(&*id));
    tab.undo();
    assert_eq!(tab.workspace.drafts(), drafts);
}

#[test]
fn the_open_draft_stays_deleted_until_it_is_edited() {
    let mut tab = Tab::with_text(TWO_KERNELS);
    let mut other = second_tab(&tab);
    delete_open_draft(&mut tab);
    tab.workspace.set_panes(vec!["run".into()]);
    other.workspace.set_panes(vec!["run".into()]);
    tab.reload();
    assert_eq!(tab.text(), TWO_KERNELS);
    assert!(tab.draft_names().is_empty());
    tab.replace("1.0", "1.5");
    assert_eq!(tab.draft_names(), ["first"]);
}

#[test]
fn two_tabs_that_edit_one_draft_both_keep_their_work() {
    let mut tab = Tab::with_text(TWO_KERNELS);
    let mut other = second_tab(&tab);
    other.replace("first", "there");
    tab.workspace.set_panes(vec!["run".into()]);
    assert_eq!(tab.draft_names(), ["there"]);
    tab.replace("first", "here");
    tab.undo();
    assert_eq!(tab.draft_names(), ["first", "there"]);
}

#[test]
fn a_draft_is_named_after_its_kernel() {
    let helpers = "def host():\n    pass\n\n@triton.jit\ndef helper(x):\n    return x\n\n";
    let mut tab = Tab::with_text(&format!("{helpers}{TWO_KERNELS}"));
    assert_eq!(tab.draft_names(), ["first"]);
    tab.act(Action::ChooseKernel("second".into()));
    assert_eq!(tab.draft_names(), ["second"]);
    tab.paste(&format!("{helpers}{TWO_KERNELS}\nfirst[(1,)](unfinished"));
    tab.paste("tt.func private @helper() { tt.return }\ntt.func public @main() { tt.return }");
    assert_eq!(tab.draft_names(), ["main", "first", "second"]);
}

#[test]
fn while_storage_is_full_the_address_keeps_the_work() {
    let mut tab = Tab::with_text(TWO_KERNELS);
    tab.storage.full.set(true);
    tab.replace("first", "unsaved");
    assert!(tab.workspace.storage_refused());
    assert!(matches!(tab.workspace.address(), Address::Link { .. }));
    tab.storage.full.set(false);
    tab.replace("unsaved", "saved");
    assert!(!tab.workspace.storage_refused());
    assert_eq!(tab.draft_names(), ["saved"]);
}
