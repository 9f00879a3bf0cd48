//! Which instructions use the FP64 unit, and which of those belong to a library's slow path.

use super::Format;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Widens,
    Narrows,
    FromInteger,
    Multiplies,
    Other,
}

/// One FP64 instruction.
pub(super) struct Instruction<'a> {
    pub line: usize,
    pub mnemonic: &'a str,
    pub role: Role,
    operands: &'a str,
    pub in_trig_slow_path: bool,
}

impl<'a> Instruction<'a> {
    /// Nothing if the statement is not FP64. Moving or selecting a double takes no FP64 instruction.
    pub(super) fn read(format: Format, statement: &'a str, line: usize) -> Option<Self> {
        let unguarded = match statement.strip_prefix('@') {
            Some(guarded) => guarded.split_once(char::is_whitespace)?.1.trim_start(),
            None => statement,
        };
        let (mnemonic, operands) = unguarded.split_once(char::is_whitespace)?;
        let role = match format {
            Format::Ptx => ptx_role(mnemonic),
            Format::Sass => sass_role(mnemonic),
            Format::Amdgcn => amdgcn_role(mnemonic),
        }?;
        Some(Self {
            line,
            mnemonic,
            role,
            operands,
            in_trig_slow_path: false,
        })
    }

    fn operands(&self) -> impl Iterator<Item = &'a str> {
        self.operands
            .split(',')
            .map(|operand| operand.trim().trim_end_matches(".reuse"))
    }

    fn reads_result_of(&self, earlier: &Self) -> bool {
        self.operands()
            .skip(1)
            .any(|source| Some(source) == earlier.operands().next())
    }
}

fn ptx_role(mnemonic: &str) -> Option<Role> {
    let (name, _) = mnemonic
        .split_once('.')
        .filter(|_| mnemonic.split('.').any(|part| part == "f64"))?;
    Some(match name {
        "" | "ld" | "ldu" | "st" | "mov" | "selp" => return None,
        "cvt" if mnemonic.ends_with("f64.f32") || mnemonic.ends_with("f16") => Role::Widens,
        "cvt" if mnemonic.ends_with("f32.f64") => Role::Narrows,
        "cvt" if !mnemonic.ends_with("f64") => Role::FromInteger,
        "mul" => Role::Multiplies,
        _ => Role::Other,
    })
}

fn sass_role(mnemonic: &str) -> Option<Role> {
    let has_f64 = mnemonic
        .split('.')
        .any(|part| matches!(part, "F64" | "RCP64H" | "RSQ64H"));
    Some(match mnemonic.split('.').next()? {
        "DMUL" => Role::Multiplies,
        "DADD" | "DFMA" | "DSET" | "DSETP" | "DMNMX" | "DMMA" => Role::Other,
        _ if !has_f64 => return None,
        "F2F" if mnemonic.contains("F64.F32") || mnemonic.contains("F64.F16") => Role::Widens,
        "F2F" if mnemonic.contains("F32.F64") => Role::Narrows,
        "I2F" => Role::FromInteger,
        _ => Role::Other,
    })
}

fn amdgcn_role(mnemonic: &str) -> Option<Role> {
    let is_instruction = ["v_", "ds_", "global_", "flat_", "buffer_"]
        .iter()
        .any(|unit| mnemonic.starts_with(unit));
    Some(match mnemonic {
        _ if !is_instruction || !mnemonic.contains("_f64") => return None,
        _ if mnemonic.starts_with("v_cvt_f64_f32") => Role::Widens,
        _ if mnemonic.starts_with("v_cvt_f32_f64") => Role::Narrows,
        _ if mnemonic.starts_with("v_cvt_f64_") => Role::FromInteger,
        _ => Role::Other,
    })
}

/// Whether a statement has the constant at which libdevice's f32 trigonometry leaves its fast path, or the pi/2^65 that
/// its slow path multiplies by.
pub(super) fn has_trig_threshold(statement: &str) -> bool {
    ["105615", "0f47CE4780", "0d3BF921FB54442D19"]
        .iter()
        .any(|constant| statement.contains(constant))
}

/// That slow path ends by turning a 64-bit fraction into radians: a conversion, a multiplication and a narrowing, each
/// feeding the next. OCML's uses no FP64.
pub(super) fn mark_trig_slow_paths(instructions: &mut [Instruction]) {
    /// How far a scheduler is taken to move the three apart, in FP64 instructions.
    const REACH: usize = 32;
    for first in 0..instructions.len() {
        let user = |producer: usize, role| {
            let mut later = (producer + 1..instructions.len()).take(REACH);
            later
                .find(|&index| instructions[index].reads_result_of(&instructions[producer]))
                .filter(|&index| instructions[index].role == role)
        };
        let Instruction { role, mnemonic, .. } = instructions[first];
        if role == Role::FromInteger
            && (mnemonic.contains("S64") || mnemonic.contains("s64"))
            && let Some(second) = user(first, Role::Multiplies)
            && let Some(third) = user(second, Role::Narrows)
        {
            [first, second, third]
                .into_iter()
                .for_each(|index| instructions[index].in_trig_slow_path = true);
        }
    }
}
