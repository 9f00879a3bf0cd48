//! The form, and what becomes of its settings as the text changes.

use tilescope_core::ArgumentOrigin;
use tilescope_document::{Action, Setting};
use tilescope_protocol::link::Language;

use crate::tab::{LAUNCH, TWO_KERNELS, Tab};

/// The second of two kernels, with a type, a block size and a launch.
fn set_up() -> Tab {
    let mut tab = Tab::with_text(TWO_KERNELS);
    tab.act(Action::ChooseKernel("second".into()));
    tab.enter("out", "*fp16");
    tab.enter("BLOCK", "256");
    tab.act(Action::TypeLaunch(LAUNCH.into()));
    tab
}

fn assert_still_set_up(tab: &Tab) {
    assert_eq!(tab.entries(), ["*fp16", "i32", "256"]);
    assert_eq!(tab.launch().as_deref(), Some(LAUNCH));
}

#[test]
fn a_renamed_parameter_keeps_its_type() {
    let mut tab = Tab::with_example("welcome.py");
    tab.type_after("scaled_product(a", "_ptr");
    tab.type_after("tl.load(a", "_ptr");
    tab.compile();
    assert_eq!(tab.entries(), ["*fp16", "*fp16", "*fp32", "fp64"]);
    assert_eq!(tab.field("a_ptr").divisible, Some(true));
    assert_eq!(tab.form().unused, []);
}

#[test]
fn a_parameter_typed_in_front_of_another_takes_nothing_from_it() {
    let mut tab = set_up();
    tab.type_after("second(", "bias_ptr: tl.tensor, ");
    assert_eq!(tab.field("out").entry.to_string(), "*fp16");
    assert_eq!(tab.field("bias_ptr").origin, ArgumentOrigin::Guess);
}

#[test]
fn the_setting_of_a_removed_parameter_is_listed_and_comes_back_with_it() {
    let mut tab = set_up();
    tab.enter("n", "i64");
    tab.replace(", at < n", "");
    tab.replace("out, n,", "out,");
    tab.replace("2.0", "3.0");
    tab.compile();
    assert_eq!(tab.form().unused[0].name, "n");
    tab.replace("second(out,", "second(n, out,");
    assert_eq!(tab.entries(), ["i64", "*fp16", "256"]);
}

#[test]
fn each_kernel_keeps_its_own_arguments_and_launch() {
    let mut tab = set_up();
    tab.act(Action::ChooseKernel("first".into()));
    assert_eq!(tab.entries(), ["*fp32"]);
    assert_eq!(tab.launch(), None);
    tab.enter("out", "*bf16");
    tab.reload();
    tab.act(Action::ChooseKernel("second".into()));
    assert_still_set_up(&tab);
    tab.act(Action::ChooseKernel("first".into()));
    assert_eq!(tab.entries(), ["*bf16"]);
}

#[test]
fn the_chosen_kernel_stays_chosen_while_its_name_is_typed() {
    let mut tab = set_up();
    // On the way the name is empty, and then the other kernel's.
    tab.replace("def second", "def ");
    tab.type_after("1.0)\n\n@triton.jit\ndef ", "first_of_all");
    assert_eq!(tab.form().kernel, "first_of_all");
    assert_still_set_up(&tab);
    tab.reload();
    assert_still_set_up(&tab);
}

#[test]
fn a_deleted_kernels_settings_go_to_no_other() {
    let mut tab = set_up();
    let (first, _) = TWO_KERNELS.split_once("\n\n").unwrap();
    tab.act(Action::Type(first.into()));
    assert_eq!(tab.entries(), ["*fp32"]);
    tab.act(Action::Type(TWO_KERNELS.replace("second", "third")));
    tab.act(Action::Type(format!(
        "{}\n{TWO_KERNELS}",
        TWO_KERNELS.replace("second", "third").replace("first", "zeroth")
    )));
    assert_eq!(tab.form().kernel, "second");
    assert_still_set_up(&tab);
}

#[test]
fn a_reset_lets_the_arguments_follow_the_file() {
    let mut tab = set_up();
    tab.act(Action::ResetArgument("BLOCK".into()));
    assert_eq!(tab.entries(), ["*fp16", "i32", "128"]);
    assert_eq!(tab.field("BLOCK").origin, ArgumentOrigin::Default);
    tab.act(Action::SetDivisible {
        names: vec!["n".into()],
        divisible: false,
    });
    tab.act(Action::ResetArguments);
    assert!(tab.form().fields.iter().all(|field| !field.is_set));
    assert_eq!(tab.field("n").divisible, Some(true));
    assert_eq!(tab.launch().as_deref(), Some(LAUNCH));
}

#[test]
fn an_annotation_holds_and_the_form_says_so() {
    let mut tab = Tab::with_example("welcome.py");
    tab.enter("scale", "fp32");
    assert!(tab.ir().contains("%scale: f64"));
    assert_eq!(tab.field("scale").entry.to_string(), "fp64");
    assert_eq!(tab.field("scale").origin, ArgumentOrigin::Annotation);
    assert!(tab.form().unused[0].reason.contains("annotation"));
}

#[test]
fn entries_that_depend_on_a_constant_follow_it() {
    let mut tab = Tab::with_text(
        "@triton.heuristics({'HALF': lambda args: args['ROWS'] // 2})
@triton.jit
def k(desc, out, ROWS: tl.constexpr, HALF: tl.constexpr):
    x = desc.load([tl.program_id(0) * ROWS, 0])
    tl.store(out + tl.arange(0, ROWS), tl.sum(x, 1) + HALF)
",
    );
    tab.enter("ROWS", "32");
    assert_eq!(tab.entries(), ["tensordesc<fp32[32, 64]>", "*fp32", "32", "16"]);
    assert_eq!(tab.field("HALF").origin, ArgumentOrigin::Heuristic);
    assert!(tab.ir().contains("tensor<32x64xf32>") && tab.ir().contains("dense<16.0>"));
}

#[test]
fn a_pointer_added_after_a_form_edit_is_aligned() {
    let mut example = Tab::with_example("narrow-access.py");
    example.replace("out, n", "out, bias_ptr, n");
    assert_eq!(example.field("n").divisible, Some(false));
    let mut own = set_up();
    own.act(Action::SetDivisible {
        names: vec!["n".into()],
        divisible: false,
    });
    own.replace("out, n", "out, bias_ptr, n");
    for tab in [example, own] {
        assert_eq!(tab.field("bias_ptr").divisible, Some(true));
        assert!(tab.ir().contains("%bias_ptr: !tt.ptr<f32> {tt.divisibility = 16"));
    }
}

#[test]
fn naming_the_type_of_a_guessed_integer_leaves_its_box_ticked() {
    let mut tab = set_up();
    tab.enter("n", "i64");
    assert_eq!(tab.field("n").divisible, Some(true));
    assert!(tab.ir().contains("%n: i64 {tt.divisibility = 16"));
}

#[test]
fn a_dtype_constant_takes_either_spelling() {
    let mut tab = Tab::with_text("@triton.jit\ndef k(p, T: tl.constexpr):\n    tl.store(p, tl.load(p).to(T))\n");
    for (typed, in_ir) in [
        ("fp16", "to f16"),
        ("tl.bfloat16", "to bf16"),
        ("i8", "to i8"),
        ("tl.float16", "to f16"),
    ] {
        tab.enter("T", typed);
        assert!(tab.ir().contains(in_ir), "{typed}");
        assert!(tab.field("T").entry.to_string().starts_with("tl."));
    }
}

#[test]
fn an_argument_is_fixed_by_a_literal_and_freed_by_a_type() {
    let mut tab = set_up();
    tab.enter("n", "1");
    assert!(!tab.ir().contains("%n:"));
    tab.enter("n", "i64");
    assert!(tab.ir().contains("%n: i64"));
}

#[test]
fn ir_on_one_line_is_told_from_python_and_the_user_has_the_last_word() {
    let mut tab = Tab::with_example("welcome.py");
    tab.paste("module { tt.func public @k() { tt.return } }");
    assert_eq!(tab.workspace.document().language, Language::Ir);
    tab.compile();
    tab.act(Action::SetLanguage(Language::Python));
    tab.type_after("@k", "2");
    assert_eq!(tab.workspace.document().language, Language::Python);
}

#[test]
fn a_pasted_file_keeps_the_options_that_the_user_picked_and_no_others() {
    let tuned = format!("@triton.autotune([triton.Config({{}}, num_warps=2)], key=[])\n{TWO_KERNELS}");
    let mut tab = Tab::with_example("shared-memory-limit.py");
    tab.act(Action::Pick(Setting::Stages, Some(5)));
    tab.type_after("import triton", " ");
    tab.reload();
    tab.paste(&tuned);
    assert_eq!(tab.workspace.document().options.target, None);
    assert_eq!(tab.workspace.document().options.num_stages, Some(5));
    assert_eq!(tab.compile().kernel.unwrap().num_warps, 2);
}

#[test]
fn ir_that_is_opened_for_editing_keeps_the_launch_and_its_warps() {
    let mut tab = set_up();
    let launch = LAUNCH.replace(r#""args""#, r#""num_warps": 8, "args""#);
    tab.act(Action::TypeLaunch(launch.clone()));
    let ir = tab.ir();
    tab.change(|workspace| workspace.edit_as_ir(&ir));
    assert_eq!(tab.compile().kernel.unwrap().num_warps, 8);
    assert_eq!(tab.launch(), Some(launch));
}

#[test]
fn pasted_tritongpu_ir_has_its_own_target_and_the_next_file_gets_the_users_again() {
    let mut tab = Tab::with_example("welcome.py");
    tab.act(Action::PickTarget("gfx942".into()));
    tab.paste(include_str!("../../../examples/triton-ttgir.ttgir"));
    assert_eq!(tab.workspace.document().options.target, None);
    tab.paste(TWO_KERNELS);
    assert_eq!(tab.workspace.document().options.target.as_deref(), Some("gfx942"));
}
