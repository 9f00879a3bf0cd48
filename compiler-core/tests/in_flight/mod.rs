//! What the interpreter makes of mbarriers, TMA, tensor memory and partitions, and of each way to misuse them.

use tilescope_core::{
    Argument, Diagnostic, InterpretOptions, LineIndex, Options, Program, ProposedArgument, TimelineAction,
    propose_launch,
};

/// A loader and a consumer sum the four 8x32 blocks of `%from` through a ring of two slots, and add that to `%to`.
const RING: &str = include_str!("ring.ttgir");
/// `%to = 2 * a * b` in tensor memory, where `%from` has `a`, of 128x32, and then `b`, of 32x32.
const TENSOR_CORE: &str = include_str!("tensor-core.ttgir");
/// Views of one 8x32 tile, each stored as one block of `%to`.
const VIEWS: &str = include_str!("views.ttgir");
/// `%to` is the scaled product of two 128x128 matrices of ones. `%from` has the scales of both, in one chunk.
const SCALED: &str = include_str!("scaled.ttgir");

const ARGUMENTS: [Argument; 2] = [
    Argument::Pointer { buffer: 0, offset: 0 },
    Argument::Pointer { buffer: 1, offset: 0 },
];

fn parse(source: &str) -> Program {
    Program::parse(source, &Options::default()).unwrap_or_else(|errors| panic!("{errors:#?}"))
}

fn bytes_of(numbers: impl Iterator<Item = usize>) -> Vec<u8> {
    numbers.flat_map(|number| (number as f32).to_le_bytes()).collect()
}

/// Gives the `count` f32s of `%to`, which start as ones.
fn run(source: &str, from: Vec<u8>, count: usize) -> Result<Vec<usize>, Diagnostic> {
    let mut buffers = [from, bytes_of(std::iter::repeat_n(1, count))];
    parse(source).interpret([1; 3], &ARGUMENTS, &mut buffers, &InterpretOptions::default())?;
    let numbers = buffers[1].as_chunks().0.iter();
    Ok(numbers.map(|&bytes| f32::from_le_bytes(bytes) as usize).collect())
}

fn edited(source: &str, old: &str, new: &str) -> String {
    assert_eq!(source.matches(old).count(), 1, "{old}");
    source.replace(old, new)
}

/// Each case is an edit, the code of its fault, and parts of the faulty line and of the message.
fn assert_faults(source: &str, cases: &[[&str; 5]]) {
    for &[old, new, code, line, message] in cases {
        let source = edited(source, old, new);
        let fault = run(&source, bytes_of(0..8192), 4096).expect_err(old);
        let number = LineIndex::new(&source).position(fault.span.start).line;
        let text = source.lines().nth(number as usize - 1).unwrap();
        assert!(
            fault.code == code && text.contains(line) && fault.message.contains(message),
            "`{old}` as `{new}` gave, at `{text}`: {fault:#?}"
        );
    }
}

#[test]
fn partitions_pass_tiles_through_a_ring() {
    let sums = Vec::from_iter((0..256).map(|at| 1 + (0..4).map(|block| 256 * block + at).sum::<usize>()));
    assert_eq!(run(RING, bytes_of(0..1024), 256).unwrap(), sums);
    assert!(parse(RING).uses_atomics());
}

#[test]
fn each_misuse_of_the_ring_is_found_at_its_line() {
    let (load, read) = ("async_tma_copy_global_to_local", "ttg.local_load");
    let (await_full, await_empty) = ("ttng.wait_barrier %filled", "ttng.wait_barrier %freed");
    let release = "ttng.arrive_barrier %emptied, 1 : !barrier";
    let read_line = "%block = ttg.local_load %tile : !tile -> !values";
    #[rustfmt::skip]
    assert_faults(RING, &[
        [await_full, "//", "missing-wait", read, "`tiles[0]` when nothing has written it"],
        [await_empty, "//", "wrong-phase", "barrier_expect", "phase 0 of `full[0]` or for the next"],
        [read_line, &format!("{release}\n{read_line}"), "wrong-phase", await_empty, "may come too late"],
        [&format!("{read_line}\n      {release}"), &format!("{release}\n{read_line}"),
            "shared-memory-race", load, "overwrites `tiles[0]` while the default partition may be reading it"],
        ["%filled, %parity", "%filled, %c0", "wrong-phase", await_empty, "phase 0 of `empty[0]` may come too late"],
        ["%filled, %parity", "%filled, %c1", "missing-wait", read, "nothing has written"],
        ["%tiles[%slot]", "%tiles[%parity]", "shared-memory-race", load, "`tiles[0]`"],
        ["%tiles[%slot]", "%tiles[%c1]", "missing-wait", read, "while a TMA load of partition 0 may still be writing"],
        [release, "", "deadlock", await_full,
            "the default partition waits for phase 1 of `full[0]`, which has 0 of 1 arrival; \
             partition 0 waits for phase 0 of `empty[0]`, which has 0 of 1 arrival"],
        ["%loaded, 1024", "%loaded, 2048", "wrong-byte-count", "barrier_expect", "expects 2048 bytes, and its TMA loads bring 1024"],
        ["%loaded, 1024", "%loaded, 512", "wrong-byte-count", "barrier_expect", "expects 512 bytes"],
        ["%emptied, 1", "%emptied, 2", "wrong-phase", "arrive_barrier", "takes only 1 more"],
        ["ttng.init_barrier %full1", "//", "wrong-phase", "barrier_expect", "not initialised"],
        ["ttng.tensormap_create %from_map", "//", "bad-tensor-map", load, "has written"],
        ["ttng.async_tma_store_wait {pendings = 0 : i32}", "ttg.local_store %total, %out : !values -> !tile",
            "missing-wait", "local_store", "a TMA store may still be reading"],
    ]);
}

#[test]
fn a_timeline_says_what_each_wait_is_for() {
    let mut buffers = [bytes_of(0..1024), bytes_of(0..256)];
    let timeline = parse(RING)
        .timeline([1; 3], [0; 3], &ARGUMENTS, &mut buffers, 1 << 20)
        .unwrap();
    assert_eq!((&timeline.partition_warps[..], &timeline.fault), (&[4, 1][..], &None));
    let describe = |at: &usize| {
        let event = &timeline.events[*at];
        let slot = event.slot.unwrap();
        let buffer = &timeline.buffers[slot.buffer].name;
        format!(
            "{:?} {buffer}[{}] on trip {}",
            event.action, slot.slot, event.trips[0].number
        )
    };
    let awaited_on_trip_3 = |partition| {
        let mut waits = timeline
            .events
            .iter()
            .filter(|event| event.action == TimelineAction::Wait);
        let wait = waits.find(|wait| wait.partition == partition && wait.trips[0].number == 3);
        Vec::from_iter(wait.unwrap().waits_for.iter().map(describe))
    };
    assert_eq!(
        awaited_on_trip_3(0),
        [
            "Expect { bytes: 1024 } full[1] on trip 3",
            "StartWrite tiles[1] on trip 3"
        ]
    );
    assert_eq!(awaited_on_trip_3(1), ["Arrive empty[1] on trip 1"]);
}

#[test]
fn a_launch_is_proposed_from_the_tensor_maps() {
    let launch = propose_launch(RING, &Options::default()).unwrap();
    let lengths = launch.arguments.iter().map(|argument| match argument {
        ProposedArgument::Buffer { len, .. } => *len,
        other => panic!("{other:?}"),
    });
    assert_eq!((lengths.collect(), launch.doubts), (vec![1024, 256], Vec::new()));
}

#[test]
fn views_reach_the_bytes_that_their_layouts_say() {
    let found = run(VIEWS, bytes_of(0..256), 3 * 256).unwrap();
    let with_halves_equal = (0..256).map(|at| at | 16);
    // Row `r` has its chunks of four elements XORed with `r`.
    let as_stored = (0..256).map(|at| at ^ (at / 32 * 4));
    let gathered = (0..256).map(|at| (7 - at / 32) * 32 + at % 32);
    assert_eq!(
        found,
        Vec::from_iter(as_stored.chain(with_halves_equal).chain(gathered))
    );
}

#[test]
fn tensor_memory_holds_a_product_once_it_is_committed() {
    let element = |at: usize| at % 7;
    let product = |at: usize| (0..32).map(move |k| element(at / 32 * 32 + k) * element(4096 + k * 32 + at % 32));
    let expected = Vec::from_iter((0..4096).map(|at| 2 * product(at).sum::<usize>()));
    assert_eq!(
        run(TENSOR_CORE, bytes_of((0..5120).map(element)), 4096).unwrap(),
        expected
    );
    assert_eq!(parse(TENSOR_CORE).precision_bits(), 11);

    let wait = "ttng.wait_barrier %done, %c0";
    #[rustfmt::skip]
    assert_faults(TENSOR_CORE, &[
        [wait, "//", "missing-wait", "tmem_load", "a tcgen05 op may still be writing"],
        [wait, "ttg.local_store %b, %b_tile : !b -> !b_tile //", "missing-wait", "local_store", "may still be reading"],
        ["%done, %c0", "%done, %c1", "wrong-phase", "wait_barrier", "may return too early"],
        ["%sum, %false", "%sum, %true", "missing-wait", "tc_gen5_mma", "nothing has written"],
        ["ttng.tc_gen5_commit", "//", "deadlock", "wait_barrier", "the program waits for phase 0 of `done`"],
    ]);
}

#[test]
fn scales_are_copied_from_their_chunks() {
    let exponent = |row: usize, group: usize| (row / 32 + row + 2 * group) % 3;
    let chunk = (0..512).map(|at| 127 + exponent(at / 16 + at / 4 % 4 * 32, at % 4) as u8);
    let sum = |at: usize| {
        (0..4)
            .map(|group| 32 << (exponent(at / 128, group) + exponent(at % 128, group)))
            .sum()
    };
    assert_eq!(
        run(SCALED, chunk.collect(), 128 * 128).unwrap(),
        (0..128 * 128).map(sum).collect::<Vec<usize>>()
    );
}

#[test]
fn a_warp_group_dot_is_pending_until_its_wait() {
    let start = TENSOR_CORE.find("  %done =").unwrap();
    let end = TENSOR_CORE.find("  %to_ptrs").unwrap();
    let dots = "%first = ttng.warp_group_dot %a_tile, %b_tile, %a, %false {isAsync = true} : !a_tile * !b_tile -> !a
      %second = ttng.warp_group_dot %a_tile, %b_tile, %first, %true {isAsync = true} : !a_tile * !b_tile -> !a
      %result = ttng.warp_group_dot_wait %second {pendings = 0 : i32} : !a\n";
    let source = [&TENSOR_CORE[..start], dots, &TENSOR_CORE[end..]].concat();
    let from = || bytes_of((0..5120).map(|at| at % 7));
    assert_eq!(run(&source, from(), 4096), run(TENSOR_CORE, from(), 4096));
    #[rustfmt::skip]
    assert_faults(&source, &[
        ["pendings = 0", "pendings = 1", "missing-wait", "tt.store", "a dot that may still be running"],
        ["%result =", "ttg.local_store %b, %b_tile : !b -> !b_tile\n%result =", "missing-wait", "local_store", "a dot may still be reading"],
    ]);
}
