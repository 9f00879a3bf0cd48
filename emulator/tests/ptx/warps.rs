//! What lanes and warps do together.

use crate::results;

fn each_thread(threads: u32, value: impl Fn(u32) -> u32) -> Vec<u32> {
    (0..threads).map(value).collect()
}

#[test]
fn shuffles_keep_to_their_segments() {
    assert_eq!(
        results("shfl.sync.bfly.b32 %r0, %t, 5, 31, -1;", 64),
        each_thread(64, |t| t ^ 5)
    );
    assert_eq!(
        results("shfl.sync.idx.b32 %r0, %t, 3, 0x181f, -1;", 32),
        each_thread(32, |t| t / 8 * 8 + 3)
    );
    assert_eq!(
        results("shfl.sync.up.b32 %r0, %t, 2, 0x1000, -1;", 32),
        each_thread(32, |t| if t % 16 < 2 { t } else { t - 2 })
    );
    let in_range = "shfl.sync.down.b32 %r1|%p0, %t, 4, 31, -1; selp.b32 %r0, %r1, 99, %p0;";
    assert_eq!(
        results(in_range, 32),
        each_thread(32, |t| if t < 28 { t + 4 } else { 99 })
    );
}

#[test]
fn votes_and_reductions_keep_to_their_members() {
    assert_eq!(
        results("setp.lt.u32 %p0, %t, 3; vote.sync.ballot.b32 %r0, !%p0, -1;", 32),
        [!7; 32]
    );
    let halves = "and.b32 %r1, %t, 16; shl.b32 %r1, 0xffff, %r1; redux.sync.add.u32 %r0, %t, %r1;";
    assert_eq!(results(halves, 32), each_thread(32, |t| if t < 16 { 120 } else { 376 }));
}

#[test]
fn lanes_that_part_meet_again_even_if_a_block_is_out_of_line() {
    let body = "mov.b32 %r1, 0; mov.b32 %r2, %t;
        again: setp.eq.u32 %p0, %r2, 0; @%p0 bra done; add.s32 %r1, %r1, %r2; sub.s32 %r2, %r2, 1; bra again;
        done: setp.eq.u32 %p0, %t, 0; @%p0 bra cold;
        back: shfl.sync.bfly.b32 %r0, %r1, 1, 31, -1; bar.sync 0; bra end;
        cold: mov.b32 %r1, 77; bra back; end:";
    assert_eq!(
        results(body, 64),
        each_thread(64, |t| if t == 1 { 77 } else { (t ^ 1) * ((t ^ 1) + 1) / 2 })
    );
}

#[test]
fn a_lock_passes_between_the_lanes_of_a_warp() {
    let body = "spin: atom.global.cas.b32 %r1, [%out], 0, 1; setp.ne.u32 %p0, %r1, 0; @%p0 bra spin;
        atom.global.add.u32 %r0, [%out+400], 1; atom.global.exch.b32 %r1, [%out], 0; bar.sync 0;";
    let mut tickets = results(body, 4);
    tickets.sort_unstable();
    assert_eq!(tickets, [100, 101, 102, 103]);
}

/// Triton emits none of these shapes. Each puts A's element (9, 5) and B's element (5, 3) where the PTX manual's
/// figures show them, so that only D's element (9, 3) is not zero: the fourth register of lane 5.
#[test]
fn fragments_follow_the_manual() {
    let only = |register: &str, lane: u32, ty: &str, bits: &str| {
        format!("setp.eq.u32 %p0, %t, {lane}; selp.{ty} {register}, {bits}, 0, %p0;")
    };
    let in_lane_5 = |value: u32| each_thread(32, |t| if t == 5 { value } else { 0 });
    let half = only("%r1", 6, "b32", "0x40000000")
        + &only("%r2", 14, "b32", "0x42000000")
        + "mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {_, _, _, %r0}, {0, %r1}, {%r2}, {0, 0, 0, 0};";
    assert_eq!(results(&half, 32), in_lane_5(6f32.to_bits()));
    let bytes = only("%r1", 5, "b32", "0xfe00")
        + &only("%r2", 13, "b32", "0x0300")
        + "mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {_, _, _, %r0}, {0, %r1}, {%r2}, {0, 0, 0, 0};";
    assert_eq!(results(&bytes, 32), in_lane_5(-6i32 as u32));
    let double = only("%d1", 5, "f64", "2.0")
        + &only("%d2", 13, "f64", "3.0")
        + "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {_, _, _, %d0}, {0, 0, 0, %d1}, {0, %d2}, {0, 0, 0, 0};
           cvt.rzi.s32.f64 %r0, %d0;";
    assert_eq!(results(&double, 32), in_lane_5(6));
}
