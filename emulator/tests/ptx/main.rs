//! The PTX emulator on small kernels written by hand. The conformance crate runs it on Triton's code.

mod bulk;
mod faults;
mod instructions;
mod statistics;
mod synchronisation;
mod tensor_memory;
mod warps;

use tilescope_emulator::{Argument, Fault, Launch, Report, run};

const BUFFER_BYTES: usize = 4096;

/// Wraps `body` in a kernel that gives it `%t` (the thread), `%out` (the buffer), `%mine` (the thread's word of the
/// buffer), `%base` (shared memory) and `%slot` (the thread's word of that).
fn kernel(declarations: &str, body: &str) -> String {
    let target = if body.contains("tcgen05") { "sm_100a" } else { "sm_90a" };
    format!(
        ".version 8.7\n.target {target}\n.address_size 64\n.extern .shared .align 1024 .b8 smem[];\n{declarations}
        .visible .entry test(.param .u64 buffer) {{
        .reg .pred %p<4>; .reg .b16 %h<4>; .reg .b32 %r<16>, %t, %base, %slot; .reg .b64 %d<4>, %out, %mine;
        ld.param.u64 %out, [buffer]; mov.u32 %t, %tid.x; mad.wide.u32 %mine, %t, 4, %out;
        mov.u32 %base, smem; mad.lo.u32 %slot, %t, 4, %base;
        {body}
        ret;\n}}"
    )
}

/// Sets `%p0` in thread 0 and `%p1` in warp 0, and makes an mbarrier for each count of `arrivals`, from byte 4096 on.
fn with_mbarriers(arrivals: &[u32]) -> String {
    let init = |(index, count)| format!("@%p0 mbarrier.init.shared.b64 [%base+{}], {count};", 4096 + 8 * index);
    let inits: String = arrivals.iter().enumerate().map(init).collect();
    format!("setp.eq.u32 %p0, %t, 0; setp.lt.u32 %p1, %t, 32; {inits} bar.sync 0;")
}

/// A loop, on one line, that waits on the mbarrier of this `index`.
fn wait(index: u32, parity: u32) -> String {
    let offset = 4096 + 8 * index;
    format!(
        "{{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%base+{offset}], {parity}; @!done bra again; }}"
    )
}

/// Runs one program on a buffer whose words count up from zero, and returns those words.
fn launch(text: &str, threads: u32) -> Result<(Vec<u32>, Report), Fault> {
    let mut buffers = [(0..BUFFER_BYTES as u32 / 4)
        .flat_map(u32::to_le_bytes)
        .collect::<Vec<_>>()];
    let mut launch = Launch::new([1; 3], threads, 8192, vec![Argument::Buffer { index: 0, offset: 0 }]);
    launch.step_budget = 1_000_000;
    let report = run(text, &launch, &mut buffers)?;
    Ok((
        buffers[0]
            .as_chunks()
            .0
            .iter()
            .map(|&word| u32::from_le_bytes(word))
            .collect(),
        report,
    ))
}

/// What `body` leaves in `%r0` in each thread.
#[track_caller]
fn results(body: &str, threads: u32) -> Vec<u32> {
    match launch(&kernel("", &format!("{body}\nst.global.b32 [%mine], %r0;")), threads) {
        Ok((words, _)) => words[..threads as usize].to_vec(),
        Err(fault) => panic!("{body}: {fault}"),
    }
}

/// Runs `text` with each of its numbers changed to some awkward ones. It may fault, so long as it says where.
fn survives_damage(text: &str) {
    launch(text, 128).unwrap();
    let starts_number = |&at: &usize| text.as_bytes()[at].is_ascii_digit() && b" +{".contains(&text.as_bytes()[at - 1]);
    for at in (1..text.len()).filter(starts_number) {
        let rest = text[at..].trim_start_matches(|c: char| c.is_ascii_alphanumeric());
        for number in ["0", "5", "65536", "-1"] {
            if let Err(fault) = launch(&format!("{}{number}{rest}", &text[..at]), 128) {
                assert!(fault.line.is_some(), "{fault}");
            }
        }
    }
}
