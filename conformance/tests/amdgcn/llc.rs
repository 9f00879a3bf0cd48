//! The emulator's hazard rules agree with llc's.
//!
//! For every pair of sample instructions, llc puts between them what the pair needs. The emulator must accept that
//! code, and must refuse it once any of what llc put in is weakened. The one exception is where AMD's manual
//! asks for more than llc does.

use std::process::Command;

use tilescope_emulator::{FaultKind, Launch};

use crate::{TARGETS, filter, mnemonic, one_state_less, tool, with_line};

const SAMPLES: &str = include_str!("hazard-samples.txt");
/// Makes every register the same in all lanes, as gfx11's WMMA requires.
const PROLOGUE: &str = "v_mov_b32 v0, 0\ns_nop 7\n";

/// Each sample for `target`: whether it may come first, whether second, and its MIR.
fn samples(target: &str) -> Vec<(bool, bool, String)> {
    let applies = |group: &str| match group {
        "cdna" => target.starts_with("gfx9"),
        "cdna3" => matches!(target, "gfx942" | "gfx950"),
        "rdna" => target.starts_with("gfx1"),
        _ => group == target,
    };
    let rows = SAMPLES
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    let rows = rows.map(|row| row.splitn(3, '|').map(str::trim).collect::<Vec<_>>());
    let sample = |row: Vec<&str>| {
        let words = row[2].split(' ').map(spell_registers).collect::<Vec<_>>().join(" ");
        (row[1] != "second", row[1] != "first", words.replace(" ; ", "\n    "))
    };
    rows.filter(|row| applies(row[0])).map(sample).collect()
}

/// Spells `v0:2,` as `$vgpr0_vgpr1,` and `!` as the implicit operands of most vector instructions.
fn spell_registers(word: &str) -> String {
    let (operand, comma) = word.strip_suffix(',').map_or((word, ""), |operand| (operand, ","));
    let (range, count) = operand.split_once(':').unwrap_or((operand, "1"));
    match (range.split_at(1), count.parse::<u32>()) {
        (("!", ""), _) => format!("implicit $mode, implicit $exec{comma}"),
        ((kind @ ("v" | "s"), first), Ok(count)) if first.parse::<u32>().is_ok() => {
            let names = (first.parse::<u32>().unwrap()..)
                .take(count as usize)
                .map(|number| format!("{kind}gpr{number}"));
            format!("${}{comma}", names.collect::<Vec<_>>().join("_"))
        }
        _ => word.to_owned(),
    }
}

/// The code that llc makes of each pair.
fn compile_pairs(target: &str, llc: &mut Command) -> Vec<String> {
    let samples = samples(target);
    let firsts = samples.iter().filter(|sample| sample.0);
    let pairs = firsts.flat_map(|first| {
        samples
            .iter()
            .filter(|sample| sample.1)
            .map(move |second| (&first.2, &second.2))
    });
    let function = |(index, (first, second))| {
        format!("---\nname: pair{index}\nbody: |\n  bb.0:\n    {first}\n    {second}\n    S_ENDPGM 0\n...\n")
    };
    let functions: Vec<_> = pairs.enumerate().map(function).collect();
    // Any other function must assume that its caller has left hazards behind.
    let kernel = |index| format!("  define amdgpu_kernel void @pair{index}() {{ ret void }}\n");
    let module = format!(
        "--- |\n{}...\n{}",
        (0..functions.len()).map(kernel).collect::<String>(),
        functions.concat()
    );
    llc.args([
        "-x=mir",
        "-mtriple=amdgcn-amd-amdhsa",
        "-start-before=post-RA-hazard-rec",
        "-asm-verbose=false",
    ]);
    let assembly = filter(llc.arg(format!("-mcpu={target}")), &module);
    let instructions = assembly
        .lines()
        .filter(|line| line.starts_with('\t') && !mnemonic(line).starts_with('.'));
    let code: String = instructions
        .filter(|line| mnemonic(line) != "s_delay_alu")
        .flat_map(|line| [line, "\n"])
        .collect();
    code.split_inclusive("s_endpgm\n").map(str::to_owned).collect()
}

/// Whether the emulator finds a hazard in `code`. Its registers hold nothing of use, so it may then fault otherwise.
fn has_hazard(target: &str, code: &str) -> bool {
    let (lanes, extra) = match target.starts_with("gfx9") {
        true => (64, ".amdhsa_accum_offset 96"),
        false => (32, ".amdhsa_user_sgpr_count 15"),
    };
    let assembly = format!(
        ".amdgcn_target \"amdgcn-amd-amdhsa--{target}\"\nk:\n{PROLOGUE}{code}\n.amdhsa_kernel k\n\
         .amdhsa_next_free_vgpr 96\n\
         .amdhsa_next_free_sgpr 32\n{extra}\n.end_amdhsa_kernel\n.amdgpu_metadata\n.kernarg_segment_size: 0\n\
         .group_segment_fixed_size: 0\n.private_segment_fixed_size: 0\n.max_flat_workgroup_size: 64\n\
         .wavefront_size: {lanes}\n.end_amdgpu_metadata\n"
    );
    let fault = tilescope_emulator::run(&assembly, &Launch::new([1; 3], lanes, 0, Vec::new()), &mut []).err();
    let is_hazard = fault.as_ref().is_some_and(|fault| fault.kind == FaultKind::Hazard);
    assert!(
        is_hazard || fault.as_ref().is_none_or(|fault| fault.program.is_some()),
        "{fault:?} before running\n{code}"
    );
    is_hazard
}

/// Whether `code` is two different MFMAs with nothing between them, of which the second accumulates onto the first.
/// llc 22 lets those pass. The emulator follows the manual, and its own tests have the wait states.
fn llc_overlooks(target: &str, code: &str) -> bool {
    let [first, second, _end] = code.lines().collect::<Vec<_>>()[..] else {
        return false;
    };
    let is_narrow_or_single = |line: &str| mnemonic(line).starts_with("v_mfma") && !line.contains("f64");
    // Every first MFMA's result starts at v0.
    let accumulates = second.ends_with(", v[0:3]") || second.ends_with(", v[2:5]");
    target != "gfx90a"
        && is_narrow_or_single(first)
        && is_narrow_or_single(second)
        && mnemonic(first) != mnemonic(second)
        && accumulates
}

#[test]
fn every_pair_needs_exactly_what_llc_puts_between() {
    let Some(folder) = tool("TILESCOPE_LLVM_BIN") else {
        return;
    };
    let mut failures = Vec::new();
    for target in TARGETS {
        let mut pairs = compile_pairs(target, &mut Command::new(folder.join("llc")));
        pairs.retain(|code| !llc_overlooks(target, code));
        let mut hazards = 0;
        for code in &pairs {
            if has_hazard(target, code) {
                failures.push(format!("{target} complains of\n{code}"));
            }
            // llc separates a permute from a write to exec by moving a register onto itself.
            let is_inserted = |line: &str| {
                matches!(mnemonic(line), "s_nop" | "v_nop" | "s_waitcnt_depctr" | "s_wait_alu")
                    || line.trim() == "v_mov_b32_e32 v0, v0"
            };
            let inserted: Vec<_> = code.lines().enumerate().filter(|(_, line)| is_inserted(line)).collect();
            hazards += usize::from(!inserted.is_empty());
            if inserted
                .iter()
                .any(|&(index, line)| !has_hazard(target, &with_line(code, index, &one_state_less(line))))
            {
                failures.push(format!("{target} accepts less than\n{code}"));
            }
        }
        println!("{target}: {} pairs, {hazards} of them hazards", pairs.len());
        assert!(hazards > 0);
    }
    assert!(
        failures.is_empty(),
        "{} disagreements:\n{}",
        failures.len(),
        failures.join("")
    );
}
