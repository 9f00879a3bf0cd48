//! AMDGCN written by hand, for what compiled kernels seldom show: the edges of arithmetic, and each kind of fault.

mod layers;

use tilescope_emulator::{Argument, Fault, FaultKind, Launch, Report};

/// Each thread has 16 bytes of the one buffer in `v[4:7]`, and stores `v[4:7]` back after `body`.
/// `v1` is its byte offset, and `s[2:3]` the buffer.
fn kernel(target: &str, body: &str) -> String {
    let (particular, lanes, load, wait_scalar, wait_vector) = match target {
        "gfx1100" => (
            ".amdhsa_user_sgpr_count 15",
            32,
            "b128",
            "s_waitcnt lgkmcnt(0)",
            "s_waitcnt vmcnt(0)",
        ),
        "gfx1201" => ("", 32, "b128", "s_wait_kmcnt 0", "s_wait_loadcnt 0"),
        _ => (
            ".amdhsa_accum_offset 32",
            64,
            "dwordx4",
            "s_waitcnt lgkmcnt(0)",
            "s_waitcnt vmcnt(0)",
        ),
    };
    let scratch = match target {
        "gfx90a" => ".amdhsa_system_sgpr_private_segment_wavefront_offset 1",
        _ => ".amdhsa_enable_private_segment 1",
    };
    format!(
        ".amdgcn_target \"amdgcn-amd-amdhsa--{target}\"
        k:
        s_load_dwordx2 s[2:3], s[0:1], 0
        v_lshlrev_b32 v1, 4, v0
        {wait_scalar}
        global_load_{load} v[4:7], v1, s[2:3]
        {wait_vector}
        s_nop 1
        {body}
        s_nop 4
        global_store_{load} v1, v[4:7], s[2:3]
        s_endpgm
        .amdhsa_kernel k
        .amdhsa_user_sgpr_kernarg_segment_ptr 1
        .amdhsa_next_free_vgpr 32
        .amdhsa_next_free_sgpr 16
        .amdhsa_float_denorm_mode_32 3
        .amdhsa_private_segment_fixed_size 16
        {scratch}
        {particular}
        .end_amdhsa_kernel
        .amdgpu_metadata
        amdhsa.kernels:
          - .args:
              - {{.offset: 0, .size: 8, .value_kind: global_buffer}}
            .kernarg_segment_size: 8
            .group_segment_fixed_size: 0
            .private_segment_fixed_size: 16
            .max_flat_workgroup_size: 1024
            .wavefront_size: {lanes}
        .end_amdgpu_metadata"
    )
}

/// Runs a thread for each of `values`, with 16 KiB of shared memory.
fn run(assembly: &str, values: &[u128]) -> Result<(Vec<u128>, Report), Fault> {
    let mut launch = Launch::new(
        [1; 3],
        values.len() as u32,
        16384,
        vec![Argument::Buffer { index: 0, offset: 0 }],
    );
    launch.step_budget = 100_000;
    let mut buffers = [values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>()];
    let report = tilescope_emulator::run(assembly, &launch, &mut buffers)?;
    Ok((
        buffers[0]
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u128::from_le_bytes)
            .collect(),
        report,
    ))
}

/// What `body` leaves in `v4` when `v4`, `v5` and `v6` start as `words`.
fn evaluate(target: &str, body: &str, words: [u32; 3]) -> u32 {
    let value = words
        .iter()
        .rev()
        .fold(0, |value, &word| value << 32 | u128::from(word));
    run(&kernel(target, body), &[value])
        .unwrap_or_else(|fault| panic!("{body}: {fault}"))
        .0[0] as u32
}

/// The sequence that LLVM emits for a correctly rounded division of `n` by `d`.
fn division(ty: &str, [n, d, den, num, rcp, error, quotient]: [&str; 7]) -> String {
    let refine = format!("v_fma_{ty} {error}, -{den}, {rcp}, 1.0\nv_fma_{ty} {rcp}, {error}, {rcp}, {rcp}");
    let residual = format!("v_fma_{ty} {error}, -{den}, {quotient}, {num}");
    let (twice, correct) = match ty {
        "f64" => (&*refine, String::new()),
        _ => (
            "",
            format!("{residual}\nv_fma_{ty} {quotient}, {error}, {rcp}, {quotient}"),
        ),
    };
    format!(
        "v_div_scale_{ty} {den}, s[8:9], {d}, {d}, {n}
         v_rcp_{ty} {rcp}, {den}
         v_div_scale_{ty} {num}, vcc, {n}, {d}, {n}
         {refine}
         {twice}
         v_mul_{ty} {quotient}, {num}, {rcp}
         {correct}
         {residual}
         v_div_fmas_{ty} {quotient}, {error}, {rcp}, {quotient}
         v_div_fixup_{ty} {n}, {quotient}, {d}, {n}"
    )
}

/// Pairs of 64 random bits, among which zeros, denormals, infinities and the extreme exponents are common.
fn random_pairs(round: u64, mantissa_bits: u32, exponent_bits: u32) -> Vec<[u64; 2]> {
    let mut state = round;
    let mut next = || {
        state = state
            .wrapping_mul(6364136223846793005)
            .wrapping_add(1442695040888963407);
        state ^ state >> 29
    };
    let mut float = || {
        let top = (1 << exponent_bits) - 1;
        let exponent = [0, 1, top - 1, top, top / 2, next() % top, next() % top, next() % 64][next() as usize % 8];
        let mantissa = if next() % 8 == 0 {
            0
        } else {
            next() % (1 << mantissa_bits)
        };
        ((next() % 2) << exponent_bits | exponent) << mantissa_bits | mantissa
    };
    (0..1024).map(|_| [float(), float()]).collect()
}

#[test]
fn llvms_division_sequences_round_correctly_over_the_whole_range() {
    let singles = kernel(
        "gfx942",
        &division("f32", ["v4", "v6", "v8", "v10", "v12", "v14", "v16"]),
    );
    let pairs = [
        "v[4:5]", "v[6:7]", "v[8:9]", "v[10:11]", "v[12:13]", "v[14:15]", "v[16:17]",
    ];
    let doubles = kernel("gfx942", &division("f64", pairs));
    let quotients = |assembly: &str, operands: &[[u64; 2]]| {
        let values: Vec<_> = operands
            .iter()
            .map(|&[n, d]| u128::from(d) << 64 | u128::from(n))
            .collect();
        run(assembly, &values).unwrap().0
    };
    for round in 0..50 {
        let operands = random_pairs(round, 23, 8);
        for (pair, got) in operands.iter().zip(quotients(&singles, &operands)) {
            let [n, d, got] = [pair[0] as u32, pair[1] as u32, got as u32].map(f32::from_bits);
            assert!(
                got.to_bits() == (n / d).to_bits() || got.is_nan() && (n / d).is_nan(),
                "{n:e} / {d:e} = {got:e}"
            );
        }
        let operands = random_pairs(round, 52, 11);
        for (pair, got) in operands.iter().zip(quotients(&doubles, &operands)) {
            let [n, d, got] = [pair[0], pair[1], got as u64].map(f64::from_bits);
            assert!(
                got.to_bits() == (n / d).to_bits() || got.is_nan() && (n / d).is_nan(),
                "{n:e} / {d:e} = {got:e}"
            );
        }
    }
}

#[test]
fn instructions_keep_the_hardwares_quirks() {
    const ONE: u32 = 0x3f80_0000;
    let saturating = "s_setreg_imm32_b32 hwreg(HW_REG_MODE, 23, 1), 1\nv_cvt_pk_fp8_f32 v4, v5, v6";
    let half_load = "ds_write_b32 v1, v5\nds_read_u16_d16_hi v4, v1\ns_waitcnt lgkmcnt(0)";
    for (target, body, words, expected) in [
        ("gfx942", "v_rcp_f32 v4, v4", [0x7f00_0000, 0, 0], 0),
        ("gfx942", "v_log_f32 v4, v4", [1, 0, 0], 0xff80_0000),
        ("gfx942", "v_rcp_f64 v[4:5], v[4:5]", [0, 0x4008_0000, 0], 0x4000_0000),
        ("gfx942", "v_max_f32 v4, v4, v5", [0x7fc0_0000, ONE, 0], ONE),
        ("gfx942", "v_max_f32 v4, v4, v5", [0x7f80_0001, ONE, 0], 0x7fc0_0000),
        ("gfx1201", "v_max_num_f32 v4, v4, v5", [0x7f80_0001, ONE, 0], ONE),
        ("gfx942", "v_min_f32 v4, v4, v5", [0, 1 << 31, 0], 1 << 31),
        ("gfx942", "v_cvt_f16_f32 v4, v5", [0xaaaa_aaaa, ONE, 0], 0x3c00),
        ("gfx1100", "v_cvt_f16_f32 v4.l, v5", [0xaaaa_aaaa, ONE, 0], 0xaaaa_3c00),
        ("gfx942", half_load, [0xaaaa_aaaa, 7, 0], 0x0007_0000),
        ("gfx1100", half_load, [0xaaaa_aaaa, 7, 0], 0x0007_aaaa),
        ("gfx942", "v_cvt_pk_fp8_f32 v4, v5, v6", [0, ONE, 0x4480_0000], 0x8040),
        ("gfx950", "v_cvt_pk_fp8_f32 v4, v5, v6", [0, ONE, 0x4480_0000], 0x7f38),
        ("gfx950", saturating, [0, ONE, 0x4480_0000], 0x7e38),
        ("gfx942", "s_mov_b64 s[8:9], -17\nv_mov_b32 v4, s9", [1, 0, 0], 0),
        (
            "gfx942",
            "v_perm_b32 v4, v4, v5, v6",
            [0x8000_0004, 0x0302_0100, 0x0d0b_0401],
            0xffff_0401,
        ),
        ("gfx942", "v_mul_i32_i24 v4, v4, v5", [0x01ff_ffff, 3, 0], -3i32 as u32),
        (
            "gfx1100",
            "v_dual_mov_b32 v5, v4 :: v_dual_mov_b32 v4, v5",
            [1, 2, 0],
            2,
        ),
    ] {
        assert_eq!(evaluate(target, body, words), expected, "{target}: {body}");
    }
}

#[test]
fn a_small_mfma_reads_all_of_its_accumulator_before_it_writes() {
    let body = "v_mov_b32 v2, v6\nv_mov_b32 v3, v7\nv_mov_b32 v8, 0\ns_nop 1
                v_mfma_f32_16x16x4_f32 v[4:7], v8, v8, v[2:5]\ns_nop 15";
    let value = |words: [f32; 4]| {
        words
            .iter()
            .rev()
            .fold(0, |value, word| value << 32 | u128::from(word.to_bits()))
    };
    let (after, _) = run(&kernel("gfx942", body), &[value([1.0, 2.0, 3.0, 4.0]); 64]).unwrap();
    assert_eq!(after, [value([3.0, 4.0, 1.0, 2.0]); 64]);
}

#[test]
fn an_accumulator_is_forwarded_only_between_mfmas_of_as_many_passes() {
    const F16: &str = "v_mfma_f32_16x16x16_f16 v[8:11], v[4:5], v[6:7], v[8:11]";
    const BF16: &str = "v_mfma_f32_16x16x16_bf16 v[8:11], v[4:5], v[6:7], v[8:11]";
    const F32: &str = "v_mfma_f32_16x16x4_f32 v[8:11], v4, v6, v[8:11]";
    const FP8: &str = "v_mfma_f32_16x16x128_f8f6f4 v[8:11], v[16:23], v[24:31], v[8:11]";
    const FP4: &str = "v_mfma_f32_16x16x128_f8f6f4 v[8:11], v[16:19], v[24:27], v[8:11] cbsz:4 blgp:4";
    const F16_ON_PART: &str = "v_mfma_f32_16x16x16_f16 v[16:19], v[4:5], v[6:7], v[10:13]";
    for (target, first, second, needed) in [
        ("gfx942", F16, F16, 0),
        ("gfx942", F16, BF16, 0),
        ("gfx942", F32, F32, 0),
        ("gfx942", F16, F32, 5),
        ("gfx942", F32, F16, 8),
        ("gfx942", F32, F16_ON_PART, 8),
        ("gfx950", F16, F32, 6),
        ("gfx950", F32, F16, 8),
        ("gfx950", FP8, F32, 10),
        ("gfx950", FP8, FP4, 10),
        ("gfx950", FP4, FP8, 6),
        ("gfx950", FP4, F16, 0),
    ] {
        let outcome = |states| {
            let body = format!("{first}\n{}{second}", "s_nop 0\n".repeat(states));
            run(&kernel(target, &body), &[0; 64])
                .map(drop)
                .map_err(|fault| fault.kind)
        };
        assert_eq!(outcome(needed), Ok(()), "{target}: {first}; {second}");
        if needed > 0 {
            assert_eq!(
                outcome(needed - 1),
                Err(FaultKind::Hazard),
                "{target}: {first}; {second}"
            );
        }
    }
}

#[test]
fn a_store_at_system_scope_needs_earlier_accesses_finished_on_gfx1201() {
    const STORE: &str = "global_store_b32 v1, v4, s[2:3] scope:SCOPE_SYS";
    let outcome = |body: &str| run(&kernel("gfx1201", body), &[0]).map(drop);
    for (access, wait) in [
        ("global_load_b32 v8, v1, s[2:3]", "s_wait_loadcnt 0"),
        ("global_store_b32 v1, v4, s[2:3]", "s_wait_storecnt 0"),
        ("s_load_b32 s8, s[2:3], 0", "s_wait_kmcnt 0"),
    ] {
        let fault = outcome(&format!("{access}\n{STORE}")).unwrap_err();
        assert!(
            fault.kind == FaultKind::MissingWait && fault.message.contains(wait),
            "{fault}"
        );
        assert_eq!(outcome(&format!("{access}\n{wait}\n{STORE}")), Ok(()));
        assert_eq!(outcome(&format!("{access}\n{}", STORE.replace("SYS", "DEV"))), Ok(()));
    }
    assert_eq!(outcome(&format!("ds_store_b32 v1, v4\n{STORE}")), Ok(()));
}

#[test]
fn only_gfx90a_flushes_subnormals_in_a_global_atomic_add() {
    const SMALLEST_NORMAL: u32 = 0x0080_0000;
    let body = "global_atomic_add_f32 v1, v5, s[2:3]\ns_nop 0\nglobal_load_dword v4, v1, s[2:3]\ns_waitcnt vmcnt(0)";
    for (in_memory, added, exact, flushed) in [
        (1, 2, 3, 0),
        (SMALLEST_NORMAL, 1, SMALLEST_NORMAL + 1, SMALLEST_NORMAL),
        (0x0080_0001, 0x8080_0000, 1, 0),
    ] {
        assert_eq!(evaluate("gfx942", body, [in_memory, added, 0]), exact);
        assert_eq!(evaluate("gfx90a", body, [in_memory, added, 0]), flushed);
    }
}

#[test]
fn each_mistake_is_reported_at_its_line() {
    use FaultKind::*;
    let abort_queue = |between: &str| {
        format!(
            "s_trap 2\ns_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)\n{between}\ns_bitset1_b32 s0, 10
             s_mov_b32 m0, s0\ns_sendmsg sendmsg(MSG_INTERRUPT) ;!"
        )
    };
    // The line at fault is the one marked `;!`.
    for (target, kind, body) in [
        (
            "gfx942",
            MissingWait,
            "global_load_dword v8, v1, s[2:3]\nv_mov_b32 v8, 0 ;!",
        ),
        (
            "gfx942",
            MissingWait,
            "s_load_dword s8, s[2:3], 0\nds_read_b32 v8, v1\ns_waitcnt lgkmcnt(1)\ns_mov_b32 s9, s8 ;!",
        ),
        ("gfx942", MissingWait, "ds_write_b32 v1, v0\ns_barrier ;!"),
        (
            "gfx950",
            MissingWait,
            "s_mov_b32 m0, 0\ns_nop 0\nglobal_load_lds_dword v1, s[2:3]\nds_read_b32 v8, v1 ;!",
        ),
        (
            "gfx1100",
            MissingWait,
            "global_load_b32 v8, v1, s[2:3]\nglobal_store_b32 v1, v4, s[2:3]\ns_waitcnt vmcnt(1)\nv_mov_b32 v4, v8 ;!",
        ),
        (
            "gfx1201",
            MissingWait,
            "global_load_b32 v8, v1, s[2:3]\nglobal_load_b32 v8, v1, s[2:3] ;!",
        ),
        (
            "gfx942",
            Hazard,
            "v_exp_f32 v8, v4\nagain: v_mov_b32_dpp v9, v10 row_shr:1 ;!\nv_mov_b32 v10, 0\ns_cbranch_execz again",
        ),
        ("gfx1100", Hazard, "v_mad_u64_u32 v[4:5], null, v4, v6, 0 ;!"),
        (
            "gfx1100",
            Hazard,
            "v_wmma_f32_16x16x16_f16 v[24:31], v[0:7], v[8:15], v[24:31] ;!",
        ),
        ("gfx90a", Hazard, "v_lshlrev_b64 v[4:5], v31, v[4:5] ;!"),
        ("gfx942", Race, "v_and_b32 v8, 0x3ff, v1\nds_write_b32 v8, v0 ;!"),
        ("gfx942", OutOfBounds, "global_load_dword v8, v1, s[2:3] offset:16 ;!"),
        ("gfx942", OutOfBounds, "ds_read_b32 v8, v1 offset:16384 ;!"),
        ("gfx942", OutOfBounds, "scratch_store_dword off, v4, off offset:16 ;!"),
        (
            "gfx90a",
            OutOfBounds,
            "s_mov_b32 s8, 0\nscratch_store_dword off, v4, s8 ;!",
        ),
        ("gfx942", OutOfBounds, "v_mov_b32 v32, 0 ;!"),
        ("gfx942", OutOfBounds, "v_accvgpr_write_b32 a0, 0 ;!"),
        ("gfx942", OutOfBounds, "s_mov_b32 s16, 0 ;!"),
        ("gfx942", Misaligned, "global_load_dword v8, v1, s[2:3] offset:2 ;!"),
        ("gfx942", Misaligned, "ds_read_b128 v[8:11], v1 offset:8 ;!"),
        (
            "gfx942",
            Barrier,
            "v_cmp_gt_u32 vcc, 64, v0\ns_cbranch_vccz skip\ns_barrier ;!\nskip:",
        ),
        ("gfx1201", Barrier, "s_barrier_wait -1 ;!"),
        ("gfx942", StepBudget, "forever: s_branch forever ;!"),
        ("gfx942", Trap, "s_trap 2 ;!"),
        ("gfx1201", Trap, "s_trap 2 ;!"),
        ("gfx1100", Hazard, "s_trap 2 ;!\ns_endpgm"),
        ("gfx1100", Hazard, "s_trap 2 ;!\ns_sethalt 5"),
        (
            "gfx1100",
            Trap,
            &abort_queue("s_waitcnt lgkmcnt(0)\ns_and_b32 s0, s0, 0x3ff"),
        ),
        ("gfx1100", Unsupported, &abort_queue("s_waitcnt lgkmcnt(0)")),
        (
            "gfx1100",
            MissingWait,
            "s_sendmsg_rtn_b32 s0, sendmsg(MSG_RTN_GET_DOORBELL)\ns_mov_b32 m0, s0 ;!",
        ),
        ("gfx942", Syntax, "v_mov_b64 v[5:6], 0 ;!"),
        ("gfx942", Syntax, "s_branch nowhere ;!"),
        ("gfx942", Unsupported, "v_add_f32 v4, v4, v5 mul:2 ;!"),
        (
            "gfx942",
            Unsupported,
            "v_mfma_f32_16x16x32_f16 v[4:7], v[8:11], v[8:11], 0 ;!",
        ),
        ("gfx942", Unsupported, ".long 0xbf800000 ;!"),
    ] {
        let assembly = kernel(target, body);
        let line = assembly.lines().position(|line| line.ends_with(";!")).unwrap() as u32 + 1;
        let fault = run(&assembly, &[0; 128]).map(drop).expect_err(body);
        assert_eq!(
            (fault.kind, fault.line),
            (kind, Some(line)),
            "{target}: {body}: {fault}"
        );
    }
}

#[test]
fn a_launch_that_the_hardware_could_not_start_is_refused() {
    let greedy = kernel("gfx942", "").replace("next_free_vgpr 32", "next_free_vgpr 264");
    assert!(run(&greedy, &[0; 256]).is_ok());
    assert_eq!(run(&greedy, &[0; 320]).unwrap_err().kind, FaultKind::Launch);
    let unpadded = kernel("gfx1100", "").replace("user_sgpr_count 15", "user_sgpr_count 2");
    assert_eq!(run(&unpadded, &[0; 32]).unwrap_err().kind, FaultKind::Hazard);
}

#[test]
fn sectors_and_bank_conflicts_are_counted() {
    let body = "ds_read_b32 v8, v1\nds_read_b128 v[12:15], v1\nglobal_load_dword v9, v1, s[2:3]";
    let (_, report) = run(&kernel("gfx942", body), &[0; 64]).unwrap();
    let counts: Vec<_> = report
        .lines
        .iter()
        .map(|line| {
            (
                line.sectors,
                line.ideal_sectors,
                line.shared_passes,
                line.bank_conflicts,
            )
        })
        .collect();
    assert_eq!(
        counts,
        [
            (32, 32, 0, 0),
            (0, 0, 2, 6),
            (0, 0, 8, 0),
            (32, 8, 0, 0),
            (32, 32, 0, 0)
        ]
    );
}

#[test]
fn a_thread_of_a_narrower_wave_may_have_more_scratch_memory() {
    let store = "s_mov_b32 s8, 199996\nscratch_store_b32 off, v4, s8";
    let large = |target| {
        kernel(target, store)
            .replace("size 16", "size 200000")
            .replace("size: 16", "size: 200000")
    };
    assert!(run(&large("gfx1100"), &[0]).is_ok());
    assert!(
        run(&large("gfx942"), &[0])
            .unwrap_err()
            .message
            .contains("at most 131072 scratch bytes")
    );
}
