//! What the panes list and say, on real compilations.

use std::collections::HashSet;

use tilescope_core::{Argument, Compilation, Kernel, Language, LineIndex, Options, Program, Role, Target, compile};
use tilescope_views::follow::Followed;
use tilescope_views::layout::{self, Grid, Picture};
use tilescope_views::timeline::{Kind, Step, Table};
use tilescope_views::{banks, facts};

const MATMUL: &str = include_str!("../../examples/matmul.ttir");

fn compiled(source: &str, target: Target, stages: u32) -> Compilation {
    let mut options = Options::default();
    options.language = if source.contains("@triton.jit") {
        Language::Python
    } else {
        Language::Ir
    };
    options.target = Some(target);
    options.num_warps = Some(8);
    options.num_stages = Some(stages);
    options.inspect = true;
    compile(source, &options)
}

fn kernel(source: &str, target: Target) -> Kernel {
    compiled(source, target, 3).kernel.unwrap()
}

fn picture(kernel: &Kernel, role: Role) -> Picture {
    Picture::new(
        kernel
            .placements
            .iter()
            .find(|placement| placement.role == role)
            .unwrap(),
    )
    .unwrap()
}

#[test]
fn triton_is_said_to_agree_only_on_the_instruction() {
    let said = facts::triton_choice(&kernel(MATMUL, Target::Sm80).dots[0]).unwrap();
    assert!(
        said.contains("picks the same instruction") && said.contains("its warps and layouts may differ"),
        "{said}"
    );
}

#[test]
fn nothing_is_made_up_for_a_hand_written_instruction() {
    let by_hand = kernel(include_str!("../../examples/nvvm-mma-after.ttir"), Target::Sm80);
    assert!(facts::is_hand_written(&by_hand) && facts::triton_choice(&by_hand.dots[0]).is_none());
    assert!(!facts::is_hand_written(&kernel(MATMUL, Target::Sm80)));
}

#[test]
fn the_example_whose_stages_do_not_fit_gets_what_it_says() {
    let source = include_str!("../../examples/shared-memory-limit.ttir");
    assert!(source.contains("Four fit on no GPU"));
    let stages = |target| facts::stages_in_use(&compiled(source, target, 4)).unwrap();
    assert!(Target::all().all(|target| stages(target) < 4));
    assert_eq!([Target::Sm90, Target::Gfx942].map(stages), [3, 2]);
}

#[test]
fn the_filter_finds_notes_and_labels() {
    let diagnostics = compiled(MATMUL, Target::Sm90, 3).diagnostics;
    let found = |query| {
        diagnostics
            .iter()
            .filter(|found| facts::mentions(found, query))
            .map(|found| &*found.code)
            .collect::<Vec<_>>()
    };
    assert_eq!(found("NOT mma.sync"), ["dot-matrix-unit"]);
    assert_eq!(found("copied into 3 buffers"), ["loop-pipelined"]);
    assert_eq!(found("no such words"), [""; 0]);
}

#[test]
fn a_copied_operand_is_in_no_register_until_it_is_a_fragment() {
    let kernel = kernel(MATMUL, Target::Sm80);
    assert_eq!(
        picture(&kernel, Role::Copied).describe(64 + 9),
        "[1, 9] is copied by warp 0 · lane 9"
    );
    assert_eq!(
        picture(&kernel, Role::Shared).describe(5),
        "[0, 5] is at byte 10 of the tile, in bank 2"
    );
    // In the PTX manual's A fragment of m16n8k16, lane 5 has row 1 and columns 2 and 3 as a0 and a1.
    let fragments = picture(&kernel, Role::OperandA);
    assert_eq!(
        fragments.describe(64 + 3),
        "[1, 3] is in warps 0, 2 · lane 5 · register 1"
    );
    let (number, first) = (1..)
        .zip(kernel.asm.text.lines())
        .find(|(_, line)| line.contains("mma.sync"))
        .unwrap();
    let register = first.split(['{', ',']).nth(6).unwrap();
    assert_eq!(
        fragments.in_assembly(fragments.map().unwrap().slot(64 + 3)).unwrap(),
        format!(
            "That is bits 16–31 of `{register}`: element `a1` of the matrix instruction on line {number} of the assembly."
        )
    );
}

#[test]
fn a_values_way_is_offered_in_order() {
    let entries = layout::entries(&kernel(MATMUL, Target::Sm80), &LineIndex::new(MATMUL));
    let shown = entries
        .iter()
        .find(|entry| entry.subject.role == Role::OperandB)
        .unwrap();
    let roles: Vec<_> = layout::way_of(&entries, shown)
        .iter()
        .map(|entry| entry.subject.role)
        .collect();
    assert_eq!(roles, [Role::Copied, Role::Shared, Role::OperandB]);
}

#[test]
fn the_rows_of_a_batch_are_named_as_its_elements_are() {
    let grid = Grid::new(&[2, 16, 8]);
    let element = 19 * grid.columns + 5;
    assert_eq!(grid.element_name(element), "[1, 3, 5]");
    assert_eq!(grid.row_name(19), "1, 3");
    assert_eq!(grid.nearest(&[1, 3, 5]), element);
    assert_eq!(
        Grid::new(&[4, 8]).coordinates(Grid::new(&[4, 8]).nearest(&[9, 2, 30])),
        [2, 7]
    );
}

#[test]
fn no_list_has_a_label_or_a_key_twice() {
    fn all_differ<T>(entries: &[tilescope_views::Entry<T>]) -> bool {
        let names = entries.iter().flat_map(|entry| [&entry.key, &entry.label]);
        !entries.is_empty() && names.collect::<HashSet<_>>().len() == 2 * entries.len()
    }
    for source in [
        MATMUL,
        include_str!("../../examples/matmul.py"),
        include_str!("../../examples/attention.py"),
    ] {
        for target in [Target::Sm80, Target::Sm90, Target::Gfx942] {
            let kernel = kernel(source, target);
            let lines = LineIndex::new(source);
            assert!(all_differ(&layout::entries(&kernel, &lines)) && all_differ(&banks::entries(&kernel, &lines)));
        }
    }
}

#[test]
fn an_access_keeps_its_key_when_the_stages_change() {
    let keys = |stages| {
        let kernel = compiled(MATMUL, Target::Sm80, stages).kernel.unwrap();
        banks::entries(&kernel, &LineIndex::new(MATMUL))
            .into_iter()
            .map(|entry| entry.key)
            .collect::<HashSet<_>>()
    };
    assert_eq!(keys(1), keys(4));
    assert_eq!(keys(2), keys(4));
}

#[test]
fn the_cursor_is_followed_into_helpers_and_unnamed_values() {
    let source = "import triton
import triton.language as tl

@triton.jit
def doubled(tile):
    return tile * 2

@triton.jit
def outer(tile):
    return doubled(tile)

@triton.jit
def kernel(a, b, c, steps):
    side = tl.arange(0, 64)
    offsets = side[:, None] * 64 + side[None, :]
    ptr = a + offsets
    for _ in range(steps):
        twice = outer(tl.load(ptr))
        again = outer(twice)
        tl.store(c + offsets, tl.dot(again, tl.load(b + offsets)))
        ptr += 4096
";
    let kernel = kernel(source, Target::Sm80);
    let lines = LineIndex::new(source);
    let entries = layout::entries(&kernel, &lines);
    let followed = |line| Followed::new(Some(&kernel), &lines, line..=line);
    let shown = |line| layout::at_cursor(&entries, &followed(line), "").unwrap().label.as_str();
    assert!(followed(19).contains(6) && !followed(20).contains(6));
    assert_eq!(shown(19), "line 6: again in registers, 64×64");
    assert_eq!(
        shown(20),
        "line 20: tl.dot(again, tl.load(b + offsets)) as the dot's result, 64×64"
    );
    assert!(shown(21).starts_with("line 21: ptr in registers"));
}

fn timeline_of(source: &str) -> Table {
    let program = Program::parse(source, &Options::default()).unwrap();
    let arguments = [0, 1].map(|buffer| Argument::Pointer { buffer, offset: 0 });
    let mut buffers = [vec![0; 4096], vec![0; 1024]];
    let timeline = program
        .timeline([1; 3], [0; 3], &arguments, &mut buffers, 1 << 24)
        .unwrap();
    Table::new(&timeline, [0; 3], &LineIndex::new(source))
}

#[test]
fn a_timeline_lines_up_the_partitions_trips() {
    const RING: &str = include_str!("../../compiler-core/tests/in_flight/ring.ttgir");
    let sentence = |step: &Step| format!("{} {} {}", step.verb, step.slots[0].name, step.detail);
    let labels = |table: &Table| Vec::from_iter(table.rows.iter().map(|row| row.label.clone()));

    let table = timeline_of(RING);
    assert_eq!(table.columns, ["default partition · 4 warps", "partition 0 · 1 warp"]);
    assert_eq!(
        labels(&table),
        ["trip 0", "trip 1", "trip 2", "trip 3", "after the loop"]
    );
    assert_eq!(
        Vec::from_iter(table.rows[3].cells.iter().map(|cell| sentence(&cell[0]))),
        [
            "waits at full[1] for the write of `tiles[1]` (partition 0)",
            "waits at empty[1] for the arrival at `empty[1]` (default partition, trip 1)"
        ]
    );

    // The consumer wants one tile more than the loader brings, long after the trips that are shown.
    let longer = RING
        .replace("%four = arith.constant 4", "%four = arith.constant 300")
        .replace("%c4 = arith.constant 4", "%c4 = arith.constant 301");
    let table = timeline_of(&longer);
    assert_eq!(labels(&table)[7..], ["trip 7", "trip 300"]);
    assert_eq!(table.rows[8].cells[0][0].kind, Kind::Stuck);
    assert!(table.fault.unwrap().message.contains("partition 0 has ended"));
    assert!(table.summary.ends_with("Later trips are left out."));
}
