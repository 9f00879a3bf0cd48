//! Links and drafts that the first release wrote.

use serde_json::Value;
use tilescope_core::{Language, Options, compile};
use tilescope_document::{Action, Storage};
use tilescope_protocol::Launch;
use tilescope_protocol::link::{self, Link};

use crate::tab::{Memory, Tab, read};

fn fixtures(name: &str) -> Vec<Value> {
    serde_json::from_str(&read(&format!("e2e/fixtures/{name}"))).unwrap()
}

/// The assembly for a link's own fields, which is what the first release compiled.
fn assembly(link: &Link) -> String {
    let launch = link.launch.as_deref().and_then(|text| Launch::parse(text).ok());
    let mut options = Options::default();
    options.language = if link.language == link::Language::Python {
        Language::Python
    } else {
        Language::Ir
    };
    options.target = link.options.target.as_ref().and_then(|name| name.parse().ok());
    options.num_warps = link.options.num_warps.or(launch.and_then(|launch| launch.num_warps));
    options.num_stages = link.options.num_stages;
    options.matrix_instr_size = link.options.matrix_instr_size.unwrap_or(0);
    if let Some(given) = &link.specialization {
        options.python.specialization = serde_json::from_value(given.clone()).unwrap();
    }
    compile(&link.source, &options).kernel.unwrap().asm.text
}

/// Checks the tab as it opened, and again after an edit has saved it in today's form.
fn assert_whole(tab: &mut Tab, link: &Link) {
    assert_eq!(tab.text(), link.source);
    for _ in 0..2 {
        assert_eq!(tab.workspace.document().options, link.options);
        assert_eq!(tab.launch(), link.launch);
        assert_eq!(tab.compile().kernel.unwrap().asm.text, assembly(link));
        tab.act(Action::Type(format!("{}\n", tab.text())));
        tab.reload();
    }
}

#[test]
fn links_open_whole() {
    for fixture in fixtures("links-v1.json") {
        let link = Link::from_fragment(&fixture["fragment"].as_str().unwrap()[1..]).unwrap();
        let mut tab = Tab::on(&Memory::default());
        tab.change(|workspace| workspace.open_link(&link));
        assert_whole(&mut tab, &link);
    }
}

#[test]
fn drafts_open_whole() {
    for fixture in fixtures("drafts-v1.json") {
        let storage = Memory::default();
        storage.set(fixture["key"].as_str().unwrap(), fixture["value"].as_str().unwrap());
        let mut tab = Tab::on(&storage);
        let draft = tab.workspace.drafts().remove(0);
        assert_eq!(draft.name(), fixture["kernel"]);
        tab.change(|workspace| workspace.open_draft(&draft));
        assert_whole(&mut tab, &draft.link);
        assert_eq!(tab.draft_id(), Some(draft.save.id));
    }
}

#[test]
fn the_first_release_would_compile_the_same_from_a_shared_link() {
    let mut tab = Tab::with_example("narrow-access.py");
    tab.enter("BLOCK", "512");
    tab.act(Action::SetDivisible {
        names: vec!["y".into()],
        divisible: false,
    });
    let link = Link::from_fragment(&tab.workspace.share(Some(tab.form()))).unwrap();
    assert_eq!(assembly(&link), tab.compile().kernel.unwrap().asm.text);
    assert_eq!(link.launch, tab.launch());
}
