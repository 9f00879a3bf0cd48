//! Each complaint, at its line; and its absence once the kernel is mended.

use tilescope_emulator::FaultKind::{self, *};
use tilescope_emulator::{Argument, Launch, run};

use crate::{kernel, launch};

/// Expects a fault at the line of `body` that is marked `// here`.
#[track_caller]
pub(crate) fn faults(kind: FaultKind, body: &str) -> String {
    let text = kernel(".global .b8 words[] = {110, 111, 0};", body);
    let fault = launch(&text, 128).expect_err(body);
    let marked = text
        .lines()
        .position(|line| line.contains("// here"))
        .map(|index| index as u32 + 1);
    assert_eq!((fault.kind, fault.line), (kind, marked), "{fault}");
    fault.message
}

/// Expects `body` to fault as it stands, and to run with `remedy` in place of its `/**/`.
#[track_caller]
pub(crate) fn needs(remedy: &str, kind: FaultKind, body: &str) {
    faults(kind, body);
    launch(&kernel("", &body.replace("/**/", remedy)), 128).unwrap();
}

const WGMMA: &str =
    "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%r0, %r1, %r2, %r3}, {%r4, %r5, %r6, %r7}, 64, 1, 1, 1, 0;";
const FENCE: &str = "wgmma.fence.sync.aligned;";
const COMMIT: &str = "wgmma.commit_group.sync.aligned;";
const WAIT: &str = "wgmma.wait_group.sync.aligned 0;";

#[test]
fn stray_accesses() {
    faults(OutOfBounds, "ld.global.b32 %r0, [%out+4096]; // here");
    faults(OutOfBounds, "st.global.b32 [%mine+-4], 0; // here");
    faults(OutOfBounds, "ld.global.b32 %r0, [%d0]; // here");
    faults(OutOfBounds, "ld.shared.b32 %r0, [%base+8192]; // here");
    faults(OutOfBounds, "ld.shared.b32 %r0, [0]; // here");
    faults(Misaligned, "ld.global.v2.b32 {%r0, %r1}, [%mine]; // here");
    faults(
        Misaligned,
        "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%r0}, [%slot]; // here",
    );
}

#[test]
fn a_scalar_load_just_past_the_end_is_only_a_warning() {
    let on_twelve_bytes = |body: &str| {
        let launch = Launch::new([2, 1, 1], 2, 0, vec![Argument::Buffer { index: 0, offset: 0 }]);
        let mut buffers = [vec![1; 12]];
        run(&kernel("", body), &launch, &mut buffers)
            .map(|report| (report.warnings.len(), buffers[0][0]))
            .map_err(|fault| fault.kind)
    };
    assert_eq!(
        on_twelve_bytes("ld.global.b32 %r0, [%out+12]; st.global.b32 [%out], %r0;"),
        Ok((1, 0))
    );
    for body in [
        "ld.global.b32 %r0, [%out+16];",
        "ld.global.b32 %r0, [%mine+8];",
        "st.global.b32 [%out+12], 0;",
    ] {
        assert_eq!(on_twelve_bytes(body), Err(OutOfBounds), "{body}");
    }
}

#[test]
fn a_swap_may_reach_a_last_element_through_its_word() {
    let on_six_bytes = |body: &str| {
        let launch = Launch::new([1; 3], 1, 0, vec![Argument::Buffer { index: 0, offset: 0 }]);
        let mut buffers = [vec![1; 6]];
        run(&kernel("", body), &launch, &mut buffers)
            .map(|_| buffers[0][4])
            .map_err(|fault| fault.kind)
    };
    let flipping = |bits: u32| {
        let load = "ld.volatile.global.b32 %r0, [%out+4];";
        on_six_bytes(&format!(
            "{load} xor.b32 %r1, %r0, {bits}; atom.global.cas.b32 %r2, [%out+4], %r0, %r1;"
        ))
    };
    assert_eq!((flipping(2), flipping(1 << 16)), (Ok(3), Err(OutOfBounds)));
    assert_eq!(on_six_bytes("ld.global.b32 %r0, [%out+4];"), Err(OutOfBounds));
}

#[test]
fn races() {
    needs(
        "bar.sync 0;",
        Race,
        "st.shared.b32 [%slot], %t; /**/\n ld.shared.b32 %r0, [%base]; // here",
    );
    needs(
        "bar.sync 0;",
        Race,
        "ld.shared.b32 %r0, [%slot+4]; /**/\n st.shared.b32 [%slot], %t; // here",
    );
    needs(
        "bar.sync 0;",
        Race,
        "st.shared.b32 [%slot+4], 1; /**/\n st.shared.b8 [%slot+1], 2; // here",
    );
    needs(
        "bar.sync 0;",
        Race,
        "red.shared.add.u32 [%base], 1; /**/\n ld.shared.b32 %r0, [%base]; // here",
    );
    let neighbour = "xor.b32 %r1, %slot, 4; st.shared.b32 [%slot], %t; /**/\n ld.shared.b32 %r0, [%r1]; // here";
    needs("bar.warp.sync -1;", Race, neighbour);
    faults(Race, "st.shared.b32 [%base], %t; // here");
}

#[test]
fn what_is_no_race() {
    for body in [
        "st.shared.b32 [%base], 7;",
        "add.s32 %r0, %base, %t; st.shared.b8 [%r0], %t; ld.shared.b8 %r1, [%r0];",
    ] {
        launch(&kernel("", body), 128).unwrap();
    }
}

#[test]
fn copies_must_be_committed_and_waited_for() {
    let copy = "cp.async.ca.shared.global [%slot], [%mine], 4;";
    let read = "\n ld.shared.b32 %r0, [%slot]; // here";
    needs(
        "cp.async.wait_group 0;",
        MissingWait,
        &format!("{copy} cp.async.commit_group; /**/ bar.sync 0; {read}"),
    );
    needs(
        "cp.async.commit_group;",
        MissingWait,
        &format!("{copy} /**/ cp.async.wait_group 0; {read}"),
    );
    needs(
        "cp.async.commit_group;",
        MissingWait,
        &format!("{copy} cp.async.commit_group; /**/ cp.async.wait_group 1; {read}"),
    );
    needs(
        "bar.sync 0;",
        Race,
        &format!("{copy} bar.sync 0; cp.async.wait_all; /**/\n ld.shared.b32 %r0, [%base]; // here"),
    );
}

#[test]
fn wgmma_must_be_fenced_and_waited_for() {
    let started = format!("{FENCE} {WGMMA} {COMMIT}");
    needs(
        WAIT,
        MissingWait,
        &format!("{started} /**/\n add.f32 %r8, %r0, %r0; // here"),
    );
    needs(
        WAIT,
        MissingWait,
        &format!("{started} /**/ mov.b32 %r9, %r0;\n st.global.b32 [%mine], %r9; // here"),
    );
    needs(
        WAIT,
        MissingWait,
        &format!("{started} /**/\n ld.global.b32 %r4, [%mine]; // here"),
    );
    needs(
        WAIT,
        MissingWait,
        &format!("{started} /**/ bar.sync 0;\n st.shared.b32 [%slot], 0; // here"),
    );
    needs(
        COMMIT,
        MissingWait,
        &format!("{FENCE} {WGMMA} /**/ {WAIT}\n add.f32 %r8, %r0, %r0; // here"),
    );
    needs(
        FENCE,
        Hazard,
        &format!("{FENCE} add.f32 %r0, %r8, %r8; /**/\n {WGMMA} // here"),
    );
    needs(
        "fence.proxy.async;",
        Hazard,
        &format!("st.shared.b32 [%slot], 0; /**/ bar.sync 0; {FENCE}\n {WGMMA} // here"),
    );
}

#[test]
fn all_threads_must_reach_a_barrier() {
    for thread_limit in [5, 64] {
        faults(
            Barrier,
            &format!("setp.ge.u32 %p0, %t, {thread_limit}; @%p0 bra end;\n bar.sync 0; // here\n end:"),
        );
    }
    faults(
        Barrier,
        "setp.lt.u32 %p0, %t, 5;\n @%p0 shfl.sync.bfly.b32 %r0, %t, 1, 31, -1; // here",
    );
    faults(Barrier, "setp.lt.u32 %p0, %t, 5;\n @%p0 bra.uni end; // here\n end:");
}

#[test]
fn kernels_that_do_not_finish() {
    faults(StepBudget, "forever: bra forever; // here");
    faults(Trap, "trap; // here");
    let failed = faults(
        Trap,
        "{ .param .b64 m; mov.u64 %d0, words; st.param.b64 [m], %d0;\n call __assertfail, (m); // here\n }",
    );
    assert_eq!(failed, "assertion failed: no");
}

#[test]
fn bad_text_is_refused_at_its_line() {
    assert_eq!(
        faults(Syntax, "add.s32 %r0, %r16, 1; // here"),
        "`%r16` is not declared"
    );
    assert_eq!(
        faults(Syntax, "add.s32 %r0, %d0, 1; // here"),
        "`%d0` has 64 bits, where 32 are needed"
    );
    faults(Syntax, "add.s32 %r0, %r1; // here");
    faults(Syntax, "add.s32 %r0 %r1, 1; // here");
    faults(Syntax, "/* // here");
    faults(Unsupported, "add.sideways.s32 %r0, %r1, 1; // here");
    faults(Unsupported, "tex.1d.v4.s32.s32 %r0, %r1; // here");
    faults(Unsupported, &format!("{} // here", "{".repeat(100_000)));
}

#[test]
fn no_damage_to_a_kernel_causes_a_panic() {
    let body = format!(
        "{{ .local .align 4 .b8 depot[8]; st.local.v2.b32 [depot+0], {{%t, -1}}; }} cvt.rn.f16x2.f32 %r4, 1.5, 0f3F800000;
        setp.lt.and.s32 %p0|%p1, %t, 3, !%p2; @%p0 bra skip; bfe.s32 %r1, %t, 4, 4; skip: mov.b32 {{%h0, %h1}}, %t;
        cp.async.ca.shared.global [%slot], [%mine], 4, 4; cp.async.wait_all; bar.sync 0; {FENCE} {WGMMA} {COMMIT} {WAIT}"
    );
    let text = kernel("", &body);
    launch(&text, 128).unwrap();
    let damaged =
        (0..text.len()).flat_map(|at| ["", "9", "é"].map(|patch| format!("{}{patch}{}", &text[..at], &text[at + 1..])));
    let faults: Vec<_> = damaged.filter_map(|text| launch(&text, 128).err()).collect();
    assert!(faults.len() > text.len() && faults.iter().all(|fault| fault.line.is_some()));
}
