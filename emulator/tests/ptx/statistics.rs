//! Sectors and bank conflicts.

use tilescope_emulator::LineStatistics;

use crate::{kernel, launch};

/// The statistics of one warp's `access`, with `%d0` and `%r0` at `stride` bytes a lane in the two memories.
fn measure(stride: u32, access: &str) -> LineStatistics {
    let body = format!("mad.wide.u32 %d0, %t, {stride}, %out; mad.lo.u32 %r0, %t, {stride}, %base;\n{access}");
    let text = kernel("", &body);
    let [line] = &launch(&text, 32).unwrap().1.lines[..] else {
        panic!("one line accesses memory")
    };
    assert_eq!(text.lines().nth(line.line as usize - 1), Some(access));
    line.clone()
}

#[test]
fn sectors() {
    for (stride, access, sectors, ideal) in [
        (4, "ld.global.b32 %r1, [%d0];", 4, 4),
        (4, "ld.global.b32 %r1, [%d0+4];", 5, 4),
        (0, "ld.global.b32 %r1, [%d0];", 1, 1),
        (64, "st.global.b16 [%d0], 0;", 32, 2),
    ] {
        let line = measure(stride, access);
        assert_eq!(
            (line.global_requests, line.sectors, line.ideal_sectors),
            (1, sectors, ideal),
            "{access}"
        );
    }
}

#[test]
fn bank_conflicts() {
    for (stride, access, passes, conflicts) in [
        (4, "ld.shared.b32 %r1, [%r0];", 1, 0),
        (0, "ld.shared.b32 %r1, [%r0];", 1, 0),
        (128, "st.shared.b32 [%r0], 0;", 1, 31),
        (16, "ld.shared.v4.b32 {_, _, _, _}, [%r0];", 4, 0),
        (32, "ld.shared.v4.b32 {_, _, _, _}, [%r0];", 4, 4),
        (128, "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {_, _}, [%r0];", 2, 14),
        (144, "ldmatrix.sync.aligned.m8n8.x2.shared.b16 {_, _}, [%r0];", 2, 0),
    ] {
        let line = measure(stride, access);
        assert_eq!(
            (line.shared_passes, line.bank_conflicts),
            (passes, conflicts),
            "{access} at stride {stride}"
        );
    }
}
