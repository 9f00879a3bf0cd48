//! A diff of renumbered listings marks what changed, and only that.

use imara_diff::{Algorithm, Diff, InternedInput};
use tilescope_core::{Language, Options, Target, compile};
use tilescope_views::renumber::renumbered;

const MATMUL: &str = include_str!("../../examples/matmul.py");

fn assembly(source: &str, target: Target) -> String {
    let mut options = Options::default();
    options.language = Language::Python;
    options.target = Some(target);
    options.num_warps = Some(8);
    let chosen = &mut options.python.specialization;
    chosen.signature = ["a", "b", "c"].map(|name| (name.to_owned(), "*fp16".to_owned())).into();
    chosen.divisible_by_16 = Some(["a", "b", "c", "n", "k"].map(String::from).into());
    compile(source, &options).kernel.unwrap().asm.text
}

/// The lines of `after` that a diff marks.
fn marked<'a>(before: &str, after: &'a str) -> Vec<&'a str> {
    let diff = Diff::compute(Algorithm::Myers, &InternedInput::new(before, after));
    (0..)
        .zip(after.lines())
        .filter(|&(at, _)| diff.is_added(at))
        .map(|(_, line)| line.trim())
        .collect()
}

/// Run with `--nocapture`, this prints the figures that the manual gives.
#[test]
fn one_added_operation_marks_few_lines_beside_its_own() {
    let edits = [
        ("scalar", "tl.program_id(0) * BLOCK", "(tl.program_id(0) ^ 1) * BLOCK"),
        ("result", "total.to(", "(total * 3.0).to("),
        ("in the loop", "b_tile += DEPTH * n", "b_tile += DEPTH * (n ^ 16)"),
    ];
    for target in [Target::Sm80, Target::Sm90, Target::Gfx942, Target::Gfx1100] {
        let before = assembly(MATMUL, target);
        for (name, old, new) in edits {
            assert!(MATMUL.contains(old));
            let after = assembly(&MATMUL.replace(old, new), target);
            let added = after.lines().count().saturating_sub(before.lines().count());
            let count = marked(&renumbered(&before, &after), &after).len();
            let plain = marked(&before, &after).len();
            println!(
                "{target}, {name}: {added} added of {}; {plain} marked as they are, {count} renumbered",
                after.lines().count()
            );
            // PTX also declares how many registers it has. On gfx942 the epilogue's barrier and its four lines of
            // address arithmetic move up, into the wait for the last MFMA.
            let moved = if (target, name) == (Target::Gfx942, "result") {
                5
            } else {
                0
            };
            assert!(added > 0 && count <= added + moved + 2, "{target}, {name}");
        }
    }
}

#[test]
fn a_listing_is_its_own_renumbering() {
    for target in [Target::Sm90, Target::Gfx942, Target::Gfx1201] {
        let text = assembly(MATMUL, target);
        assert_eq!(renumbered(&text, &text), text);
    }
}

#[test]
fn other_numbers_for_the_same_values_are_no_change() {
    let before = "\tv_mov_b32 v1, 5\n.L0:\n\tv_add_u32 v1, v1, v0\n\tv_mov_b32 v2, v1\n\ts_cbranch_scc0 .L0\n\tv_mov_b32 v1, 7\n";
    let after = "\tv_mov_b32 v3, 5\n.L4:\n\tv_add_u32 v3, v3, v0\n\tv_mov_b32 v1, v3\n\ts_cbranch_scc0 .L4\n\tv_mov_b32 v9, 7\n";
    assert_eq!(renumbered(before, after), after);
}

#[test]
fn a_removed_line_is_shown_in_the_new_names_and_its_own_value_is_primed() {
    let before = "\tmov.b32 %r1, %tid.x;\n\tadd.s32 %r2, %r1, 1;\n\tst.shared.b32 [%r1], %r2;\n";
    let after = "\tmov.b32 %r2, %tid.x;\n\tst.shared.b32 [%r2], %r2;\n";
    assert_eq!(
        renumbered(before, after),
        "\tmov.b32 %r2, %tid.x;\n\tadd.s32 %r2′, %r2, 1;\n\tst.shared.b32 [%r2], %r2;\n"
    );
}

#[test]
fn a_change_in_registers_alone_is_still_marked() {
    let changes = [
        // Operands trade places.
        (
            "\tmov.b32 %r1, %tid.x;\n\tmov.b32 %r2, %ctaid.x;\n\tsub.s32 %r3, %r1, %r2;\n",
            "%r3, %r1, %r2",
            "%r3, %r2, %r1",
        ),
        (
            "\tv_mov_b32 v1, 1\n\tv_mov_b32 v2, 2\n\tv_sub_u32 v1, v1, v2\n",
            "v1, v1, v2",
            "v1, v2, v1",
        ),
        // A branch goes elsewhere.
        (
            "$L1:\n\tbar.sync 0;\n$L2:\n\tbra.uni $L1;\n",
            "bra.uni $L1",
            "bra.uni $L2",
        ),
        // Another of the program's ids is read.
        ("\ts_lshl_b32 s0, s2, 7\n", "s2", "s3"),
        // A loop no longer carries what it computes.
        (
            "\ts_mov_b32 s1, 0\n.L0:\n\ts_add_u32 s1, s1, 4\n\ts_cbranch_scc0 .L0\n",
            "s1, s1, 4",
            "s5, s1, 4",
        ),
        // The store takes what has overwritten its value.
        (
            "\tv_mov_b32 v1, 1\n\tv_mov_b32 v2, 2\n\tds_write_b32 v0, v1\n",
            "v2, 2",
            "v1, 2",
        ),
    ];
    for (before, old, new) in changes {
        let after = before.replace(old, new);
        assert_eq!(marked(&renumbered(before, &after), &after).len(), 1, "{after}");
    }
}

#[test]
fn two_operands_that_trade_places_are_marked_anywhere_in_a_real_listing() {
    for target in [Target::Sm90, Target::Gfx942] {
        let before = assembly(MATMUL, target);
        let lines: Vec<&str> = before.lines().collect();
        let traded = |at: usize| {
            let mut operands: Vec<&str> = lines[at].trim_end_matches(';').split(", ").collect();
            let [_, first, second, ..] = operands[..] else {
                return None;
            };
            (first != second && first.starts_with(['%', 'v']) && first[..1] == second[..1]).then_some(())?;
            operands.swap(1, 2);
            let line = operands.join(", ") + if lines[at].ends_with(';') { ";" } else { "" };
            Some([&lines[..at], &[&line], &lines[at + 1..], &[""]].concat().join("\n"))
        };
        let changed: Vec<String> = (0..lines.len()).filter_map(traded).step_by(3).collect();
        assert!(changed.len() > 10);
        for after in changed {
            assert_ne!(renumbered(&before, &after), after, "{:?}", marked(&before, &after));
        }
    }
}
