//! How results stand to the document, and what a sweep's row does to it.

use serde_json::json;
use tilescope_document::{Action, Freshness, Setting, SweepField};
use tilescope_protocol::Launch;

use crate::tab::{LAUNCH, TWO_KERNELS, Tab};

type Step = fn(&mut Tab);

#[test]
fn a_result_goes_stale_with_its_document_and_fresh_again_with_undo() {
    let mut tab = Tab::with_text(TWO_KERNELS);
    let ran = tab.workspace.stamp();
    assert_eq!(ran.kernel, "first");
    let steps: [(Step, _); 8] = [
        (|tab| tab.replace("1.0", "1.25"), Freshness::Changed),
        (|tab| tab.enter("out", "*fp16"), Freshness::Changed),
        (|tab| tab.act(Action::Pick(Setting::Warps, Some(8))), Freshness::Changed),
        (|tab| tab.act(Action::TypeLaunch(LAUNCH.into())), Freshness::Changed),
        (
            |tab| tab.act(Action::TypeSweepField(SweepField::Warps, "1".into())),
            Freshness::Current,
        ),
        (
            |tab| tab.act(Action::ChooseKernel("second".into())),
            Freshness::OtherKernel,
        ),
        (
            |tab| tab.paste(&TWO_KERNELS.replace("1.0", "3.0")),
            Freshness::OtherKernel,
        ),
        (|tab| tab.open_example("softmax.py"), Freshness::OtherKernel),
    ];
    for (index, (step, expected)) in steps.into_iter().enumerate() {
        step(&mut tab);
        assert_eq!(ran.freshness(&tab.workspace.stamp()), expected, "step {index}");
        tab.undo();
        assert_eq!(
            ran.freshness(&tab.workspace.stamp()),
            Freshness::Current,
            "step {index}"
        );
    }
}

#[test]
fn adopting_a_row_changes_only_the_grid_of_the_launch() {
    let row = json!({"options": {"num_warps": 8}, "constants": {"BLOCK": 64}, "grid": [4, 1, 1]});
    let adopt = Action::Adopt {
        row: serde_json::from_value(row).unwrap(),
        grid: Some([8, 1, 1]),
    };
    let mut tab = Tab::with_text(TWO_KERNELS);
    tab.act(Action::ChooseKernel("second".into()));
    tab.act(adopt.clone());
    assert_eq!(tab.launch(), None, "a proposed launch stays proposed");
    tab.undo();

    let mut launch = Launch::parse(&LAUNCH.replace("256", "512")).unwrap();
    tab.act(Action::TypeLaunch(launch.to_json()));
    tab.act(adopt);
    launch.grid = [8, 1, 1];
    assert_eq!(tab.launch(), Some(launch.to_json()));
    assert_eq!(tab.field("BLOCK").entry.to_string(), "64");
    assert_eq!(tab.options().num_warps, Some(8));
}

#[test]
fn the_values_to_sweep_belong_to_their_kernel() {
    let mut tab = Tab::with_text(TWO_KERNELS);
    tab.act(Action::ChooseKernel("second".into()));
    tab.act(Action::TypeSweepField(SweepField::Grid, "cdiv(n, BLOCK)".into()));
    tab.act(Action::TypeSweptValues {
        constant: "BLOCK".into(),
        text: "64, 128".into(),
    });
    tab.replace("BLOCK", "WIDTH");
    assert_eq!(tab.workspace.settings().swept_values("WIDTH"), "64, 128");
    tab.act(Action::ChooseKernel("first".into()));
    assert_eq!(tab.workspace.settings().sweep_field(SweepField::Grid), "");
}
