//! Named barriers, mbarriers and `setmaxnreg`: what they order, and the deadlocks that they can make.

use tilescope_emulator::FaultKind::*;

use crate::faults::{faults, needs};
use crate::{kernel, launch, results, wait, with_mbarriers};

const ARRIVE: &str = "mbarrier.arrive.shared.b64 _, [%base+4096];";

/// Warp 0 does the first, and the other three do the second.
fn partitions(first: &str, second: &str) -> String {
    format!("setp.lt.u32 %p1, %t, 32; @!%p1 bra others; {first} bra end; others: {second}\n end:")
}

#[test]
fn a_named_barrier_orders_only_the_warps_that_meet_at_it() {
    // Warps 0 and 1 meet at barrier 1, and warps 2 and 3 at barrier 2.
    let exchange = |distance: u32| {
        format!(
            "st.shared.b32 [%slot], %t; shr.u32 %r1, %t, 6; add.u32 %r1, %r1, 1; bar.sync %r1, 64;
            xor.b32 %r2, %slot, {};\n ld.shared.b32 %r0, [%r2]; // here",
            4 * distance
        )
    };
    assert_eq!(
        results(&exchange(32), 128),
        (0..128).map(|thread| thread ^ 32).collect::<Vec<_>>()
    );
    let fault = launch(&kernel("", &exchange(64)), 128).unwrap_err();
    assert_eq!(fault.kind, Race, "{fault}");
}

#[test]
fn an_arrival_releases_and_does_not_acquire() {
    let store = "st.shared.b32 [%slot], %t;";
    let forwards = partitions(
        &format!("{store} bar.arrive 1, 128;"),
        "bar.sync 1, 128; ld.shared.b32 %r0, [%base+4];",
    );
    assert_eq!(results(&forwards, 128)[127], 1);
    let backwards = partitions(
        "bar.sync 1, 128; st.shared.b32 [%slot], %t;",
        "bar.arrive 1, 128; ld.shared.b32 %r0, [%base];",
    );
    assert_eq!(launch(&kernel("", &backwards), 128).unwrap_err().kind, Race);
}

#[test]
fn order_passes_through_a_third_warp() {
    let body = format!(
        "{} shr.u32 %r1, %t, 5; list: .branchtargets first, second, third, end; brx.idx.uni %r1, list;
        first: {} ld.shared.b32 %r0, [%slot+256]; bra end;
        second: bar.sync 1, 64; {ARRIVE} bra end;
        third: st.shared.b32 [%slot], %t; bar.arrive 1, 64; end:",
        with_mbarriers(&[32]),
        wait(0, 0)
    );
    assert_eq!(results(&body, 128)[..32], (64..96).collect::<Vec<_>>());
}

#[test]
fn a_slot_is_refilled_only_after_each_of_its_readers() {
    let body = |arrivals| {
        let producer = format!("{}\n st.shared.b32 [%slot], 1; // here\n", wait(0, 0));
        let consumers = format!("ld.shared.b32 %r0, [%base]; {ARRIVE}");
        with_mbarriers(&[arrivals]) + &partitions(&producer, &consumers)
    };
    launch(&kernel("", &body(96)), 128).unwrap();
    assert!(faults(Race, &body(64)).contains("which warp 3 read"));
}

#[test]
fn a_wait_may_name_its_phase_by_a_token() {
    let body = format!(
        "{} st.shared.b32 [%slot], %t; mbarrier.arrive.shared.b64 %d0, [%base+4096];
        again: mbarrier.test_wait.shared.b64 %p2, [%base+4096], %d0; @!%p2 bra again; ld.shared.b32 %r0, [%base+508];",
        with_mbarriers(&[128])
    );
    assert_eq!(results(&body, 128), [127; 128]);
}

#[test]
fn a_lane_may_wait_for_another_of_its_warp() {
    let body = format!(
        "{} @!%p0 bra other; {} other: {ARRIVE} mov.b32 %r0, 5;",
        with_mbarriers(&[31]),
        wait(0, 0)
    );
    assert_eq!(results(&body, 32), [5; 32]);
}

#[test]
fn an_mbarrier_can_track_copies() {
    let start = with_mbarriers(&[128]) + "cp.async.ca.shared.global [%slot], [%mine], 4;";
    let end = format!("{ARRIVE} {}\n ld.shared.b32 %r0, [%base+4]; // here", wait(0, 0));
    needs(
        "cp.async.mbarrier.arrive.shared.b64 [%base+4096];",
        MissingWait,
        &format!("{start} /**/ {end}"),
    );
    let counted = format!(
        "{start} cp.async.mbarrier.arrive.noinc.shared.b64 [%base+4096]; /**/\n ld.shared.b32 %r0, [%slot]; // here"
    );
    needs(&wait(0, 0), MissingWait, &counted);
    needs("cp.async.wait_all;", MissingWait, &counted);
}

#[test]
fn a_deadlock_says_who_waits_for_what() {
    let body = with_mbarriers(&[2])
        + &partitions(
            &format!("@%p0 {ARRIVE} bar.sync 3, 64;"),
            &format!("\n{} // here", wait(0, 0)),
        );
    assert_eq!(
        faults(Deadlock, &body),
        "no warp can go on: warp 0 waits at assembly line 10 for barrier 3, which 1 of 2 warps have reached; \
         warps 1 to 3 wait at assembly line 11 for phase 0 of the mbarrier at shared byte 4096, which lacks 1 of 2 \
         arrivals"
    );
    faults(Deadlock, &partitions("bar.sync 1; // here\n", "bar.sync 2;"));
    faults(Barrier, &partitions("bar.sync 1, 64;", "\nbar.sync 1, 96; // here"));
}

#[test]
fn a_parity_must_leave_no_doubt_of_its_phase() {
    let round = format!("@%p0 {ARRIVE} {} bar.sync 0;", wait(0, 0));
    let second_round = |parity| {
        format!(
            "{} {round} @%p0 {ARRIVE}\n{} // here",
            with_mbarriers(&[1]),
            wait(0, parity)
        )
    };
    launch(&kernel("", &second_round(1)), 128).unwrap();
    // Warp 0 would wait for a third phase, and the others could take the first for the second.
    assert!(faults(Phase, &second_round(0)).contains("phase 1"));
}

#[test]
fn an_mbarrier_must_be_initialised_and_left_alone() {
    let arrive = format!("\n{ARRIVE} // here");
    faults(IllegalInstruction, &arrive);
    let init = "setp.eq.u32 %p0, %t, 0; @%p0 mbarrier.init.shared.b64 [%base+4096], 128;";
    needs("bar.sync 0;", Race, &format!("{init} /**/ {arrive}"));
    for spoil in [
        "mbarrier.inval.shared.b64 [%base+4096];",
        "st.shared.b32 [%base+4100], 1;",
    ] {
        faults(IllegalInstruction, &format!("{init} @%p0 {spoil} bar.sync 0; {arrive}"));
    }
    let too_many = "\n @%p0 mbarrier.arrive.shared.b64 _, [%base+4096], 3; // here";
    faults(IllegalInstruction, &(with_mbarriers(&[2]) + too_many));
}

#[test]
fn registers_come_from_a_pool() {
    let outcome = |first: &str, second: &str, boundary: u32| {
        let set = |change: &str| {
            let (direction, count) = change.split_once(' ').unwrap();
            format!("setmaxnreg.{direction}.sync.aligned.u32 {count};")
        };
        let body = format!(
            "setp.lt.u32 %p1, %t, {boundary}; @%p1 {} @!%p1 {}",
            set(first),
            set(second)
        );
        let text = kernel("", &body).replace("buffer) {", "buffer) .maxnreg 128 {");
        launch(&text, 256).map(drop).map_err(|fault| fault.kind)
    };
    assert_eq!(outcome("inc 216", "dec 40", 128), Ok(()));
    assert_eq!(outcome("inc 224", "dec 40", 128), Err(Deadlock));
    assert_eq!(outcome("dec 64", "dec 40", 96), Err(Barrier));
    assert_eq!(outcome("dec 136", "dec 40", 128), Err(IllegalInstruction));
    assert_eq!(outcome("inc 130", "dec 40", 128), Err(Syntax));
    faults(
        Barrier,
        "setp.lt.u32 %p1, %t, 32;\n @%p1 setmaxnreg.dec.sync.aligned.u32 40; // here",
    );
}

#[test]
fn an_indexed_branch_needs_a_target() {
    faults(
        IllegalInstruction,
        "list: .branchtargets end, end;\n brx.idx %t, list; // here\n end:",
    );
}

#[test]
fn clusters_are_refused_by_name() {
    for instruction in [
        "barrier.cluster.arrive;",
        "tcgen05.relinquish_alloc_permit.cta_group::2.sync.aligned;",
    ] {
        assert!(faults(Unsupported, &format!("{instruction} // here")).contains("clusters"));
    }
}
