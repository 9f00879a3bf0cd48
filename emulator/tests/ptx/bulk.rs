//! TMA: what its copies move, and the waits, fences and rules that they need.

use tilescope_emulator::FaultKind::{self, *};
use tilescope_emulator::{Argument, Launch, TensorElement, TensorMap, run};

use crate::faults::{faults, needs};
use crate::{kernel, launch, results, wait, with_mbarriers};

const PUBLISH: &str = "@%p1 tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%d1], [%base+6144], 128;";
const ACQUIRE: &str = "@%p1 fence.proxy.tensormap::generic.acquire.gpu [%d1], 128;";
const COMMIT: &str = "cp.async.bulk.commit_group;";
const WAIT: &str = "cp.async.bulk.wait_group.read 0;";
const READ: &str = "ld.shared.b32 %r0, [%slot];";

/// Fills in a map in shared memory, of the buffer as 12 rows of 20 words, in boxes of 8 by 16. Each of `changes` is then
/// a field and its operands. The map's place in global memory, near the buffer's end, is in `%d1`.
fn fill_map(changes: &[(&str, &str)]) -> String {
    let fields = [
        ("global_address", "%out"),
        ("rank", "1"),
        ("elemtype", "2"),
        ("global_dim", "0, 20"),
        ("global_dim", "1, 12"),
        ("global_stride", "0, 80"),
        ("box_dim", "0, 16"),
        ("box_dim", "1, 8"),
        ("element_stride", "0, 1"),
        ("element_stride", "1, 1"),
    ];
    let replace = |&(field, operands): &(&str, &str)| {
        let bits = if matches!(field, "global_address" | "global_stride") {
            64
        } else {
            32
        };
        format!("@%p0 tensormap.replace.tile.{field}.shared::cta.b1024.b{bits} [%base+6144], {operands};")
    };
    let replaces: String = fields.iter().chain(changes).map(replace).collect();
    let start = with_mbarriers(&[1]);
    format!(
        "{start} add.u64 %d1, %out, 3968; add.u64 %d2, %out, 4; @%p1 st.shared.b32 [%slot+6144], 0; bar.warp.sync -1; {replaces}"
    )
}

fn make_map(changes: &[(&str, &str)]) -> String {
    format!("{} {PUBLISH} {ACQUIRE} bar.sync 0;", fill_map(changes))
}

fn expect(bytes: u32) -> String {
    format!("@%p0 mbarrier.arrive.expect_tx.shared.b64 _, [%base+4096], {bytes};")
}

fn copy_in(corner: &str) -> String {
    format!(
        "@%p0 cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%base], [%d1, {{{corner}}}], [%base+4096];"
    )
}

fn load(corner: &str) -> String {
    expect(512) + &copy_in(corner)
}

fn store(corner: &str) -> String {
    format!("@%p0 cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%d1, {{{corner}}}], [%base];")
}

#[test]
fn a_load_fills_what_is_outside_the_tensor() {
    let tile = results(
        &format!("{} {} {} {READ}", make_map(&[]), load("8, -1"), wait(0, 0)),
        128,
    );
    let element = |index: u32| match (index / 16, 8 + index % 16) {
        (0, _) | (_, 20..) => 0,
        (row, column) => (row - 1) * 20 + column,
    };
    assert_eq!(tile, (0..128).map(element).collect::<Vec<_>>());
}

#[test]
fn a_swizzle_moves_chunks_by_the_number_of_their_line() {
    let tile = results(
        &format!(
            "{} {} {} {READ}",
            make_map(&[("swizzle_mode", "2")]),
            load("0, 0"),
            wait(0, 0)
        ),
        128,
    );
    // Row 2 starts the second line of 128 bytes, so its chunks change places in pairs.
    assert_eq!([tile[0], tile[32], tile[36], tile[40]], [0, 44, 40, 52]);
}

#[test]
fn an_element_stride_skips_rows() {
    let map = make_map(&[("element_stride", "1, 2")]);
    let tile = results(
        &format!("{map} {} {} {} {READ}", expect(256), copy_in("0, 1"), wait(0, 0)),
        128,
    );
    assert_eq!([tile[0], tile[16], tile[48]], [20, 60, 140]);
}

#[test]
fn a_store_is_clipped() {
    let body = format!(
        "{} st.shared.b32 [%slot], 7; fence.proxy.async; bar.sync 0; {} {COMMIT} {WAIT}",
        make_map(&[]),
        store("12, 10")
    );
    let (words, _) = launch(&kernel("", &body), 128).unwrap();
    let changed: Vec<_> = (0..900).filter(|&index| words[index as usize] != index).collect();
    assert_eq!(changed, (212..220).chain(232..240).collect::<Vec<_>>());
}

#[test]
fn a_store_writes_the_whole_chunk_in_which_a_row_ends() {
    let body = format!(
        "{} st.shared.b32 [%slot], 7; fence.proxy.async; bar.sync 0; {} {COMMIT} {WAIT}",
        make_map(&[("global_dim", "0, 13")]),
        store("12, 11")
    );
    let (words, _) = launch(&kernel("", &body), 128).unwrap();
    let changed: Vec<_> = (0..900).filter(|&index| words[index as usize] != index).collect();
    assert_eq!(changed, (232..236).collect::<Vec<_>>());
}

#[test]
fn a_copy_overtakes_a_load_that_only_an_mbarrier_stands_after() {
    let read = format!("{} {} {} {READ}", make_map(&[]), load("0, 0"), wait(0, 0));
    let release = format!("mbarrier.arrive.shared.b64 _, [%base+4104]; {}", wait(1, 0));
    let start = "@%p0 mbarrier.init.shared.b64 [%base+4104], 128;";
    let refill = format!("{read} /**/ {release}\n {} // here", load("0, 4"));
    needs("fence.proxy.async;", Hazard, &format!("{start} {refill}"));
}

#[test]
fn a_plain_bulk_copy_needs_no_map() {
    let copy = "@%p0 cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint [%base], [%out+1024], 512, [%base+4096], %d0;";
    let body = format!("{} {} {copy} {} {READ}", with_mbarriers(&[1]), expect(512), wait(0, 0));
    assert_eq!(results(&body, 128), (256..384).collect::<Vec<_>>());
}

#[test]
fn a_tile_is_read_only_after_its_mbarrier() {
    let start = make_map(&[]) + &load("0, 0");
    needs(
        &wait(0, 0),
        MissingWait,
        &format!("{start} bar.sync 0; /**/\n {READ} // here"),
    );
    let refill = format!("{start} {} {READ} /**/\n {} // here", wait(0, 0), load("0, 4"));
    needs("bar.sync 0;", Hazard, &refill);
}

#[test]
fn the_byte_count_must_be_that_of_the_copies() {
    let map = make_map(&[]);
    let too_few = faults(
        ByteCount,
        &format!("{map} {}\n {} // here", expect(256), copy_in("0, 0")),
    );
    assert!(
        too_few.ends_with("expects 256 bytes, where its copies bring 512"),
        "{too_few}"
    );
    let too_many = faults(
        ByteCount,
        &format!("{map} {} {}\n {} // here", expect(1024), copy_in("0, 0"), wait(0, 0)),
    );
    assert!(
        too_many.ends_with("expects 1024 bytes, where its copies bring 512"),
        "{too_many}"
    );
}

#[test]
fn a_store_needs_its_fence_and_its_wait() {
    let filled = make_map(&[]) + "st.shared.b32 [%slot], 7;";
    let store = store("0, 0");
    needs(
        "fence.proxy.async.shared::cta;",
        Hazard,
        &format!("{filled} /**/ bar.sync 0;\n {store} // here\n {COMMIT} {WAIT}"),
    );
    // One thread's fence serves for the stores that it has seen, and not for the others.
    needs(
        "bar.sync 0;",
        Hazard,
        &format!("{filled} /**/ @%p0 fence.proxy.async; bar.sync 0;\n {store} // here\n {COMMIT} {WAIT}"),
    );
    let fenced = format!("{filled} fence.proxy.async; bar.sync 0;");
    let overwrite = "bar.sync 0;\n st.shared.b32 [%slot], 8; // here";
    needs(
        WAIT,
        MissingWait,
        &format!("{fenced} {store} {COMMIT} /**/ {overwrite}"),
    );
    needs(
        COMMIT,
        MissingWait,
        &format!("{fenced} {store} /**/ {WAIT} {overwrite}"),
    );
    needs(
        WAIT,
        MissingWait,
        &format!("{fenced}\n {store} // here\n {COMMIT} /**/"),
    );
}

#[test]
fn a_map_needs_its_fences() {
    let filled = fill_map(&[]);
    let used = format!("\n{} // here", load("0, 0"));
    needs(ACQUIRE, Hazard, &format!("{filled} {PUBLISH} /**/ {used}"));
    needs(
        ACQUIRE,
        Hazard,
        &format!("{filled} {PUBLISH} {ACQUIRE} {PUBLISH} /**/ {used}"),
    );
    let replaced = "@%p0 tensormap.replace.tile.global_dim.global.b1024.b32 [%d1], 1, 4;";
    let release = "fence.proxy.tensormap::generic.release.gpu;";
    needs(
        &format!("@%p0 {release}"),
        Hazard,
        &format!("{filled} {PUBLISH} {replaced} /**/ {ACQUIRE} {used}"),
    );
    needs(
        "bar.sync 0;",
        Hazard,
        &format!("{filled} {PUBLISH} {ACQUIRE} /**/ setp.eq.u32 %p0, %t, 64; {used}"),
    );
}

#[test]
fn a_map_and_its_coordinates_keep_the_rules() {
    for (kind, change, corner) in [
        (DescriptorAlignment, ("global_address", "%d2"), "0, 0"),
        (DescriptorAlignment, ("global_stride", "0, 84"), "0, 0"),
        (DescriptorAlignment, ("rank", "1"), "2, 0"),
        (FaultKind::TensorMap, ("box_dim", "1, 257"), "0, 0"),
        (FaultKind::TensorMap, ("box_dim", "0, 6"), "0, 0"),
        (FaultKind::TensorMap, ("global_dim", "1, 0"), "0, 0"),
        (FaultKind::TensorMap, ("swizzle_mode", "1"), "0, 0"),
        (FaultKind::TensorMap, ("fill_mode", "1"), "0, 0"),
        (IllegalInstruction, ("rank", "0"), "0, 0"),
        (OutOfBounds, ("global_stride", "0, 800"), "0, 0"),
    ] {
        faults(kind, &format!("{}\n{} // here", make_map(&[change]), load(corner)));
    }
    let map = make_map(&[]);
    faults(
        Misaligned,
        &format!("{map}\n{} // here", load("0, 0").replace("[%base]", "[%base+64]")),
    );
    faults(IllegalInstruction, &format!("{map}\n{} // here", store("0, -1")));
}

#[test]
fn a_global_array_starts_as_zeros_and_outlasts_a_program() {
    let body =
        "mov.u64 %d0, pool; cvta.global.u64 %d0, %d0; atom.add.u32 %r0, [%d0+1000000], 5; st.global.b32 [%out], %r0;";
    let text = kernel(".global .align 128 .b8 pool[2097152];", body);
    let launch = Launch::new([3, 1, 1], 1, 0, vec![Argument::Buffer { index: 0, offset: 0 }]);
    let mut buffers = [vec![0; 4]];
    run(&text, &launch, &mut buffers).unwrap();
    assert_eq!(buffers[0], [10, 0, 0, 0]);
}

#[test]
fn the_host_can_pass_a_map() {
    let body = format!(
        "{} mov.b64 %d1, map; cvta.param.u64 %d1, %d1; prefetch.tensormap [%d1]; {} {} {READ} st.global.b32 [%mine], %r0;",
        with_mbarriers(&[1]),
        load("0, 0"),
        wait(0, 0)
    );
    let text = kernel("", &body).replace("buffer) {", "buffer, .param .align 64 .b8 map[128]) {");
    let outcome = |second: Argument| {
        let launch = Launch::new(
            [1; 3],
            128,
            8192,
            vec![Argument::Buffer { index: 0, offset: 0 }, second],
        );
        let mut buffers = [
            vec![0; 512],
            (0..64).flat_map(|index| (index as f32).to_le_bytes()).collect(),
        ];
        run(&text, &launch, &mut buffers).map_err(|fault| fault.kind)?;
        Ok([0, 17, 18].map(|index| f32::from_le_bytes(buffers[0].as_chunks().0[index]).to_string()))
    };
    let map = |offset| {
        let mut map = TensorMap::new(1, offset, TensorElement::F32, &[2, 3], &[32], &[16, 8]).unwrap();
        map.fill_nan = true;
        Argument::TensorMap(map)
    };
    assert_eq!(outcome(map(16)), Ok(["4", "13", "NaN"].map(str::to_owned)));
    assert_eq!(outcome(map(8)), Err(DescriptorAlignment));
    assert_eq!(outcome(Argument::Bits(0)), Err(FaultKind::Launch));
    assert!(TensorMap::new(0, 0, TensorElement::U8, &[16], &[16], &[16]).is_err());
}

#[test]
fn no_damage_to_a_copy_causes_a_panic() {
    let body = format!(
        "{} {} {} bar.sync 0; {} {COMMIT} {WAIT}",
        make_map(&[]),
        load("0, 0"),
        wait(0, 0),
        store("0, 4")
    );
    crate::survives_damage(&kernel("", &body));
}
