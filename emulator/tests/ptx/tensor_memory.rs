//! Tensor memory: who may reach it, and what must be waited for. Triton's code is the check on its layouts.

use tilescope_emulator::FaultKind::*;

use crate::faults::{faults, needs};
use crate::{kernel, launch, results, wait, with_mbarriers};

const STORE: &str = "tcgen05.st.sync.aligned.32x32b.x1.b32 [%r9], {%t};";
const LOAD: &str = "tcgen05.ld.sync.aligned.32x32b.x1.b32 {%r0}, [%r9];";
const WAIT_FOR_STORES: &str = "tcgen05.wait::st.sync.aligned;";
const WAIT_FOR_LOADS: &str = "tcgen05.wait::ld.sync.aligned;";
const COMMIT: &str = "@%p0 tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%base+4096];";
const FREE: &str = "@%p1 tcgen05.dealloc.cta_group::1.sync.aligned.b32 %r8, 32;";
/// An f16 product of 128 by 8 in f32. Every row of both operands is one of the eight at the start of shared memory.
const MMA: &str = "@%p0 tcgen05.mma.cta_group::1.kind::f16 [%r8], 0x400000080040, 0x400000080040, 0x8020010, 0;";

/// Puts 32 columns in `%r8`, and the warp's own lanes of them in `%r9`. Fills the start of shared memory with ones.
fn allocate() -> String {
    with_mbarriers(&[1])
        + "@%p1 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%base+5000], 32;
        st.shared.b32 [%slot], 0x3c003c00; fence.proxy.async; bar.sync 0; ld.shared.b32 %r8, [%base+5000];
        and.b32 %r9, %t, 96; mad.lo.u32 %r9, %r9, 65536, %r8;"
}

fn within_allocation(body: &str) -> String {
    format!(
        "{} {body}\n {WAIT_FOR_LOADS} {WAIT_FOR_STORES} bar.sync 0; {FREE}",
        allocate()
    )
}

#[test]
fn a_product_is_read_only_after_its_commit_is_waited_for() {
    let body = within_allocation(&format!("{MMA} {COMMIT} bar.sync 0; /**/\n {LOAD} // here"));
    needs(&wait(0, 0), MissingWait, &body);
    assert_eq!(results(&body.replace("/**/", &wait(0, 0)), 128), [16f32.to_bits(); 128]);
    // A commit covers only what came before it.
    faults(
        MissingWait,
        &within_allocation(&format!("{COMMIT} {MMA} {}\n {LOAD} // here", wait(0, 0))),
    );
}

#[test]
fn a_product_can_halve_its_accumulator_and_leave_lanes_out() {
    let again = MMA.replace(", 0;", ", {1, 0, 0, 0}, 1, 2;");
    let sums = results(
        &within_allocation(&format!("{MMA} {again} {COMMIT} {} {LOAD}", wait(0, 0))),
        128,
    );
    assert_eq!([sums[0], sums[1], sums[32]], [16.0, 20.0, 20.0].map(f32::to_bits));
}

#[test]
fn an_operand_is_overwritten_only_after_the_product() {
    let body = format!("{MMA} {COMMIT} bar.sync 0; /**/\n st.shared.b32 [%slot], 0; // here\n");
    needs(&wait(0, 0), MissingWait, &within_allocation(&body));
    let unfenced = format!(
        "st.shared.b32 [%slot], 0; /**/ bar.sync 0;\n {MMA} // here\n {COMMIT} {}",
        wait(0, 0)
    );
    needs("fence.proxy.async;", Hazard, &within_allocation(&unfenced));
}

#[test]
fn loads_and_stores_are_waited_for() {
    needs(
        WAIT_FOR_STORES,
        MissingWait,
        &within_allocation(&format!("{STORE} /**/\n {LOAD} // here")),
    );
    let product = format!("\n {MMA} // here\n {COMMIT} {}", wait(0, 0));
    needs(
        WAIT_FOR_LOADS,
        MissingWait,
        &within_allocation(&format!("{LOAD} /**/ bar.sync 0; {product}")),
    );
    let unordered = format!("{LOAD} bar.sync 0; {WAIT_FOR_LOADS} /**/ setp.eq.u32 %p0, %t, 96; {product}");
    needs("bar.sync 0;", TensorMemoryRace, &within_allocation(&unordered));
}

#[test]
fn a_warp_reaches_only_its_own_lanes_of_what_is_allocated() {
    faults(
        OutOfBounds,
        &within_allocation(&format!("\n{} // here", LOAD.replace("%r9", "%r8"))),
    );
    faults(
        OutOfBounds,
        &within_allocation(&format!("\n{} // here", LOAD.replace("%r9", "%r9+-1"))),
    );
}

#[test]
fn what_is_allocated_is_freed_once_it_is_idle() {
    let allocate_all = "@%p1 tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%base], 512;";
    faults(
        IllegalInstruction,
        &format!("setp.lt.u32 %p1, %t, 32;\n {allocate_all} // here"),
    );
    faults(Deadlock, &within_allocation(&format!("\n {allocate_all} // here")));
    let relinquish = "@%p1 tcgen05.relinquish_alloc_permit.cta_group::1.sync.aligned;";
    faults(
        IllegalInstruction,
        &within_allocation(&format!("{relinquish}\n {allocate_all} // here")),
    );
    needs(
        &wait(0, 0),
        MissingWait,
        &format!("{} {MMA} {COMMIT} /**/\n {FREE} // here", allocate()),
    );
}

#[test]
fn descriptors_are_checked() {
    for (right, wrong) in [
        ("0x8020010", "0x6020010"),
        ("0x8020010", "0x8020190"),
        ("0x400000080040", "0x80040"),
    ] {
        faults(
            IllegalInstruction,
            &within_allocation(&format!("\n{} // here", MMA.replace(right, wrong))),
        );
    }
}

#[test]
fn no_damage_to_a_product_causes_a_panic() {
    let body = format!(
        "{STORE} {WAIT_FOR_STORES} bar.sync 0; {MMA} {COMMIT} {} {LOAD}",
        wait(0, 0)
    );
    let text = kernel("", &within_allocation(&body));
    crate::survives_damage(&text);
    for bit in 0..32 {
        let outcome = launch(&text.replace("0x8020010", &(0x8020010u32 ^ 1 << bit).to_string()), 128);
        assert!(outcome.err().is_none_or(|fault| fault.line.is_some()));
    }
}
