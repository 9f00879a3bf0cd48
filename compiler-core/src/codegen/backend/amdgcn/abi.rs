//! How a kernel meets the runtime: the registers that a wave starts with, the kernel descriptor and the metadata.

use super::{
    allocate::Usage,
    chip::{Chip, Family},
    machine::{Inst, Operand, physical},
    opcodes::{S_ADD_U32, S_ADDC_U32},
};
use crate::{
    api::Listing,
    diagnostic::Span,
    thread::{Op, Program, Pure, for_each_inst},
};

/// Where a dispatch packet has the grid's size in threads, as three words.
pub(super) const GRID_SIZE_OFFSET: u32 = 12;

pub(super) struct Abi {
    chip: &'static Chip,
    /// Each parameter's offset and size in the argument segment.
    pub arguments: Vec<(u32, u32)>,
    pub argument_bytes: u32,
    /// This and the next are the first of two scalar registers.
    pub dispatch_pointer: Option<u16>,
    pub argument_pointer: u16,
    /// The first of three scalar registers. RDNA 4 has the ids in trap temporaries instead.
    pub program_ids: Option<u16>,
    user_registers: u16,
}

impl Abi {
    pub(super) fn new(program: &Program, chip: &'static Chip) -> Self {
        let mut end = 0u32;
        let arguments = program.parameters.iter().map(|parameter| {
            let bytes = if parameter.pointer { 8 } else { parameter.scalar.bytes() };
            end = end.next_multiple_of(bytes) + bytes;
            (end - bytes, bytes)
        });
        let arguments = arguments.collect();

        let mut reads_grid = false;
        for_each_inst(&program.body, &mut |inst| {
            reads_grid |= matches!(inst.op, Op::Pure(Pure::NumPrograms(_)))
        });
        let argument_pointer = if reads_grid { 2 } else { 0 };
        let user_registers = match chip.family {
            // In wave32, gfx1100 starts a wave wrongly unless it is given 16 registers, the three ids included.
            Family::Rdna3 => 13,
            _ => argument_pointer + if chip.sets_up_scratch { 2 } else { 4 },
        };
        Self {
            chip,
            arguments,
            argument_bytes: end.next_multiple_of(4),
            dispatch_pointer: reads_grid.then_some(0),
            argument_pointer,
            program_ids: (chip.family != Family::Rdna4).then_some(user_registers),
            user_registers,
        }
    }

    fn sets_up_scratch(&self, usage: &Usage) -> bool {
        usage.scratch_bytes > 0 && !self.chip.sets_up_scratch
    }

    /// What must run before any register is written: adding the wave's offset to the address of scratch memory.
    pub(super) fn prologue(&self, usage: &Usage) -> Vec<Inst> {
        if !self.sets_up_scratch(usage) {
            return Vec::new();
        }
        let register = |first: u16| Operand::Physical { first, len: 1 };
        let base = self.argument_pointer + 2;
        let offset = register(self.user_registers + 3);
        let span = Span::default();
        vec![
            Inst::new(
                S_ADD_U32,
                &[register(physical::FLAT_SCRATCH)],
                &[register(base), offset],
                span,
            ),
            Inst::new(
                S_ADDC_U32,
                &[register(physical::FLAT_SCRATCH + 1)],
                &[register(base + 1), Operand::ZERO],
                span,
            ),
        ]
    }

    /// Vector and accumulation registers, which share one file.
    pub(super) fn vector_registers(&self, usage: &Usage) -> u32 {
        if usage.accumulator == 0 {
            usage.vector
        } else {
            usage.vector.next_multiple_of(4) + usage.accumulator
        }
    }

    pub(super) fn scalar_registers(&self, usage: &Usage) -> u32 {
        let ids = if self.program_ids.is_some() { 3 } else { 0 };
        usage
            .scalar
            .max(u32::from(self.user_registers) + ids + u32::from(self.sets_up_scratch(usage)))
    }

    pub(super) fn print_header(&self, listing: &mut Listing, program: &Program) {
        let name = &program.name;
        let target = program.target;
        let mut line = |text: std::fmt::Arguments| listing.push(None, text);
        line(format_args!("\t.amdgcn_target \"amdgcn-amd-amdhsa--{target}\""));
        // The code object's version is left to the assembler, since LLVM 17 has no directive for it. Versions 4 to 6
        // differ only in hidden arguments, of which there are none.
        line(format_args!("\t.text"));
        line(format_args!("\t.globl {name}"));
        line(format_args!("\t.p2align 8"));
        line(format_args!("\t.type {name},@function"));
        line(format_args!("{name}:"));
    }

    pub(super) fn print_descriptor(&self, listing: &mut Listing, program: &Program, usage: &Usage) {
        let name = &program.name;
        let chip = self.chip;
        let spills = u32::from(usage.scratch_bytes > 0);
        let mut line = |text: std::fmt::Arguments| listing.push(None, text);
        line(format_args!("\t.size {name}, .-{name}"));
        // The instruction cache reads ahead, so what follows the code must be mapped and harmless.
        let padding = if chip.is_cdna() { "0xbf800000" } else { "0xbf9f0000" };
        line(format_args!("\t.p2alignl 7, {padding}"));
        line(format_args!(
            "\t.fill {}, 4, {padding}",
            if chip.is_cdna() { 256 } else { 96 }
        ));
        line(format_args!("\t.section .rodata,\"a\",@progbits"));
        line(format_args!("\t.p2align 6"));
        line(format_args!("\t.amdhsa_kernel {name}"));
        let fields = [
            ("group_segment_fixed_size", 0, true),
            ("private_segment_fixed_size", usage.scratch_bytes, true),
            ("kernarg_size", self.argument_bytes, true),
            ("user_sgpr_count", self.user_registers.into(), true),
            ("user_sgpr_dispatch_ptr", self.dispatch_pointer.is_some().into(), true),
            ("user_sgpr_kernarg_segment_ptr", 1, true),
            ("user_sgpr_flat_scratch_init", 1, !chip.sets_up_scratch),
            (
                "system_sgpr_private_segment_wavefront_offset",
                spills,
                !chip.sets_up_scratch,
            ),
            ("enable_private_segment", spills, chip.sets_up_scratch),
            ("system_sgpr_workgroup_id_x", 1, true),
            ("system_sgpr_workgroup_id_y", 1, true),
            ("system_sgpr_workgroup_id_z", 1, true),
            ("next_free_vgpr", self.vector_registers(usage), true),
            ("next_free_sgpr", self.scalar_registers(usage), true),
            ("accum_offset", usage.vector.next_multiple_of(4), chip.is_cdna()),
            ("wavefront_size32", 1, !chip.is_cdna()),
            ("workgroup_processor_mode", 0, !chip.is_cdna()),
            // Subnormals are kept.
            ("float_denorm_mode_32", 3, true),
            ("float_denorm_mode_16_64", 3, true),
            // So minimum and maximum ignore a signalling NaN too, with no instruction spent on quieting it.
            ("ieee_mode", 0, chip.family != Family::Rdna4),
        ];
        for (field, value, _) in fields.into_iter().filter(|&(_, _, applies)| applies) {
            line(format_args!("\t\t.amdhsa_{field} {value}"));
        }
        line(format_args!("\t.end_amdhsa_kernel"));
        self.print_metadata(listing, program, usage);
    }

    fn print_metadata(&self, listing: &mut Listing, program: &Program, usage: &Usage) {
        let mut line = |text: std::fmt::Arguments| listing.push(None, text);
        line(format_args!("\t.amdgpu_metadata"));
        line(format_args!("---"));
        line(format_args!("amdhsa.kernels:"));
        line(format_args!(
            "  - .args:{}",
            if self.arguments.is_empty() { " []" } else { "" }
        ));
        for (parameter, (offset, bytes)) in program.parameters.iter().zip(&self.arguments) {
            line(format_args!("      - .offset: {offset}"));
            line(format_args!("        .size: {bytes}"));
            line(format_args!(
                "        .value_kind: {}",
                if parameter.pointer { "global_buffer" } else { "by_value" }
            ));
            if parameter.pointer {
                line(format_args!("        .address_space: global"));
            }
        }
        // The runtime's count includes VCC, and on CDNA the scratch address and the mask for replayed accesses.
        let reserved = if self.chip.is_cdna() { 6 } else { 2 };
        let fields = [
            ("group_segment_fixed_size", 0),
            ("kernarg_segment_align", 8),
            ("kernarg_segment_size", self.argument_bytes),
            ("max_flat_workgroup_size", program.threads()),
            ("private_segment_fixed_size", usage.scratch_bytes),
            ("sgpr_count", self.scalar_registers(usage) + reserved),
            ("vgpr_count", self.vector_registers(usage)),
            ("wavefront_size", program.target.warp_size()),
        ];
        for (field, value) in fields
            .into_iter()
            .chain(self.chip.is_cdna().then_some(("agpr_count", usage.accumulator)))
        {
            line(format_args!("    .{field}: {value}"));
        }
        // Without the tag, a kernel called `true` or `n` would be read as a boolean.
        line(format_args!("    .name: !str {}", program.name));
        line(format_args!("    .symbol: {}.kd", program.name));
        line(format_args!("amdhsa.target: amdgcn-amd-amdhsa--{}", program.target));
        line(format_args!("amdhsa.version: [1, 2]"));
        line(format_args!("..."));
        line(format_args!("\t.end_amdgpu_metadata"));
    }
}
