//! What the kernel descriptor and metadata promise, and the state in which they make a wave start.

use super::source::{Fields, Source};
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::faults::{malformed, unsupported};
use crate::amdgcn::state::registers::{File, Registers, TTMP0, V0};
use crate::amdgcn::state::{mode, scratch};
use crate::machine::{GlobalMemory, POISON};
use crate::{Argument, Fault, FaultKind, Launch};

const MAX_ARGUMENT_BYTES: u32 = 4096;
/// The runtime allocates arguments in steps of this size, and LLVM's widened loads rely on it.
const ARGUMENT_STEP: usize = 16;
const DISPATCH_PACKET_BYTES: usize = 64;

/// The values that may be asked for in the first scalar registers, in their order there, with their sizes.
const USER_VALUES: [(&str, usize); 7] = [
    (".amdhsa_user_sgpr_private_segment_buffer", 4),
    (".amdhsa_user_sgpr_dispatch_ptr", 2),
    (".amdhsa_user_sgpr_queue_ptr", 2),
    (".amdhsa_user_sgpr_kernarg_segment_ptr", 2),
    (".amdhsa_user_sgpr_dispatch_id", 2),
    (".amdhsa_user_sgpr_flat_scratch_init", 2),
    (".amdhsa_user_sgpr_private_segment_size", 1),
];

struct Parameter<'a> {
    offset: usize,
    size: usize,
    kind: &'a str,
}

pub(crate) struct Kernel<'a> {
    pub(crate) arch: Arch,
    /// The first instruction to run.
    pub(crate) entry: usize,
    pub(crate) scalar_registers: u16,
    pub(crate) vector_registers: u16,
    pub(crate) accumulation_registers: u16,
    pub(crate) has_vcc: bool,
    pub(crate) scratch_bytes: u32,
    descriptor: &'a Fields<'a>,
    metadata: &'a Fields<'a>,
    parameters: Vec<Parameter<'a>>,
}

impl<'a> Kernel<'a> {
    pub(crate) fn read(source: &'a Source<'a>) -> Result<Self, Fault> {
        let arch = source.arch;
        let descriptor = &source.descriptor;
        let at_most = |key: &str, limit: u32| match descriptor.required(key)? {
            value if value <= limit => Ok(value as u16),
            _ => Err(malformed(format!("`{key}` is at most {limit} on this target")).at_line(descriptor.line_of(key))),
        };
        let total = at_most(".amdhsa_next_free_vgpr", if arch.is_cdna() { 512 } else { 256 })?;
        let vector_registers = if arch.is_cdna() {
            at_most(".amdhsa_accum_offset", 256)?.min(total)
        } else {
            total
        };
        let kernel = Self {
            arch,
            entry: entry(source)?,
            scalar_registers: at_most(".amdhsa_next_free_sgpr", if arch.is_cdna() { 102 } else { 106 })?,
            vector_registers,
            accumulation_registers: (total - vector_registers).min(256),
            has_vcc: descriptor.number(".amdhsa_reserve_vcc")? != Some(0),
            scratch_bytes: scratch_bytes(arch, descriptor)?,
            descriptor,
            metadata: &source.metadata,
            parameters: parameters(&source.metadata)?,
        };
        kernel.check_consistency()?;
        Ok(kernel)
    }

    /// The runtime reads some sizes from the descriptor and some from the metadata, so the two must agree.
    fn check_consistency(&self) -> Result<(), Fault> {
        for (in_descriptor, in_metadata) in [
            (".amdhsa_group_segment_fixed_size", ".group_segment_fixed_size"),
            (".amdhsa_private_segment_fixed_size", ".private_segment_fixed_size"),
        ] {
            if self.descriptor.number(in_descriptor)?.unwrap_or(0) != self.metadata.required(in_metadata)? {
                let message = format!("`{in_metadata}` differs from the descriptor's `{in_descriptor}`");
                return Err(malformed(message).at_line(self.metadata.line_of(in_metadata)));
            }
        }
        let wave32 = !self.arch.is_cdna() && self.descriptor.number(".amdhsa_wavefront_size32")? != Some(0);
        let lanes = self.arch.lanes() as u32;
        if self.metadata.required(".wavefront_size")? != lanes || wave32 != (lanes == 32) {
            let line = self.metadata.line_of(".wavefront_size");
            return Err(unsupported(format!("waves of other than {lanes} lanes on this target")).at_line(line));
        }
        Ok(())
    }

    fn setting(&self, key: &str, default: u32) -> Result<u32, Fault> {
        Ok(self.descriptor.number(key)?.unwrap_or(default))
    }

    /// Checks `launch` as the runtime would, and lays out its arguments.
    pub(crate) fn dispatch(&self, launch: &Launch, global: &mut GlobalMemory) -> Result<Dispatch, Fault> {
        let shared_bytes = self
            .setting(".amdhsa_group_segment_fixed_size", 0)?
            .saturating_add(launch.shared_bytes);
        self.check_resources(launch.threads, shared_bytes)?;
        let user_values = self.user_values(launch, global)?;
        let mut ids = [None; 3];
        let mut next = user_values.len() as u16;
        for ((id, axis), default) in ids.iter_mut().zip(["x", "y", "z"]).zip([1, 0, 0]) {
            if self.setting(&format!(".amdhsa_system_sgpr_workgroup_id_{axis}"), default)? != 0 {
                *id = Some(next);
                next += 1;
            }
        }
        next += u16::from(self.setting(".amdhsa_system_sgpr_workgroup_info", 0)? != 0);
        if self.arch == Arch::Gfx1100 && next < 16 {
            let message = format!("gfx1100 starts a wave reliably only with 16 or more initial SGPRs, not {next}");
            let line = self.descriptor.line_of(".amdhsa_user_sgpr_count");
            return Err(Fault::new(FaultKind::Hazard, message).at_line(line));
        }
        let has_offset = self.setting(".amdhsa_system_sgpr_private_segment_wavefront_offset", 0)? != 0;
        Ok(Dispatch {
            arch: self.arch,
            threads: launch.threads,
            shared_bytes,
            mode: self.initial_mode()?,
            user_values,
            ids,
            scratch_offset: has_offset.then_some(next),
        })
    }

    fn check_resources(&self, threads: u32, shared_bytes: u32) -> Result<(), Fault> {
        let refuse = |message: String| Err(Fault::new(FaultKind::Launch, message));
        let max_threads = self.metadata.required(".max_flat_workgroup_size")?;
        let max_shared = self.arch.max_shared_bytes();
        if threads > max_threads {
            return refuse(format!("the kernel takes at most {max_threads} threads, not {threads}"));
        }
        if shared_bytes > max_shared {
            return refuse(format!(
                "the target has {max_shared} bytes of shared memory, not {shared_bytes}"
            ));
        }
        let simds = if self.setting(".amdhsa_workgroup_processor_mode", 1)? == 0 {
            2
        } else {
            4
        };
        let waves = threads.div_ceil(self.arch.lanes() as u32).div_ceil(simds);
        let (capacity, step) = self.arch.register_file();
        let each = u32::from(self.vector_registers + self.accumulation_registers).next_multiple_of(step);
        if waves * each > capacity {
            return refuse(format!(
                "{waves} waves of {each} vector registers do not fit the {capacity} of a SIMD"
            ));
        }
        Ok(())
    }

    fn initial_mode(&self) -> Result<u32, Fault> {
        let rounding =
            self.setting(".amdhsa_float_round_mode_32", 0)? | self.setting(".amdhsa_float_round_mode_16_64", 0)?;
        if rounding != 0 {
            return Err(unsupported("rounding modes other than to nearest").at_line(self.descriptor.line));
        }
        let ieee = self.arch != Arch::Gfx1201 && self.setting(".amdhsa_ieee_mode", 1)? != 0;
        Ok(
            (self.setting(".amdhsa_float_denorm_mode_32", 0)? & 3) << mode::DENORMALS_32_SHIFT
                | (self.setting(".amdhsa_float_denorm_mode_16_64", 3)? & 3) << mode::DENORMALS_16_64_SHIFT
                | if ieee { mode::IEEE } else { 0 }
                | if self.setting(".amdhsa_fp16_overflow", 0)? != 0 {
                    mode::SATURATE
                } else {
                    0
                },
        )
    }

    fn user_values(&self, launch: &Launch, global: &mut GlobalMemory) -> Result<Vec<u32>, Fault> {
        let segment = self.argument_segment(launch)?;
        let segment_words: Vec<u32> = segment.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        let segment_address = global.allocate(segment);
        let mut values = Vec::new();
        for (key, words) in USER_VALUES {
            if self.setting(key, 0)? == 0 {
                continue;
            }
            let value = match key.trim_start_matches(".amdhsa_user_sgpr_") {
                "private_segment_buffer" => scratch::DESCRIPTOR,
                "dispatch_ptr" => global.allocate(dispatch_packet(launch)).into(),
                "kernarg_segment_ptr" => segment_address.into(),
                "flat_scratch_init" => scratch::BASE.into(),
                "private_segment_size" => self.scratch_bytes.into(),
                _ => 0,
            };
            values.extend((0..words).map(|word| (value >> (32 * word)) as u32));
        }
        let skipped = self.setting(".amdhsa_user_sgpr_kernarg_preload_offset", 0)? as usize;
        let preloaded = self.setting(".amdhsa_user_sgpr_kernarg_preload_length", 0)? as usize;
        values.extend(segment_words.iter().skip(skipped).take(preloaded));

        let count = self.setting(".amdhsa_user_sgpr_count", values.len() as u32)? as usize;
        if !(values.len()..=32).contains(&count) {
            let line = self.descriptor.line_of(".amdhsa_user_sgpr_count");
            return Err(malformed(format!("the descriptor asks for {} user SGPRs", values.len())).at_line(line));
        }
        values.resize(count, u32::from_ne_bytes([POISON; 4]));
        Ok(values)
    }

    fn argument_segment(&self, launch: &Launch) -> Result<Vec<u8>, Fault> {
        let refuse = |message: String| Err(Fault::new(FaultKind::Launch, message));
        let declared = self
            .parameters
            .iter()
            .filter(|parameter| !parameter.kind.starts_with("hidden_"))
            .count();
        if declared != launch.arguments.len() {
            return refuse(format!(
                "the kernel takes {declared} arguments, not {}",
                launch.arguments.len()
            ));
        }
        let size = self.metadata.required(".kernarg_segment_size")? as usize;
        let mut segment = vec![POISON; size.next_multiple_of(ARGUMENT_STEP)];
        let mut arguments = launch.arguments.iter().enumerate();
        for Parameter { offset, size, kind } in &self.parameters {
            let bits = if let Some(hidden) = kind.strip_prefix("hidden_") {
                hidden_argument(hidden, launch).into()
            } else {
                let Some((position, &argument)) = arguments.next() else {
                    break;
                };
                if matches!(argument, Argument::Buffer { .. }) && *size != 8 {
                    return refuse(format!(
                        "argument {position} has {size} bytes, so it cannot be a buffer"
                    ));
                }
                GlobalMemory::argument_bits(argument)
            };
            segment[*offset..offset + size].copy_from_slice(&bits.to_le_bytes()[..*size]);
        }
        Ok(segment)
    }
}

/// Firmware that preloads arguments skips the kernel's first 256 bytes, which load them where it does not.
fn entry(source: &Source) -> Result<usize, Fault> {
    const PRELOAD: &str = ".amdhsa_user_sgpr_kernarg_preload_length";
    let start = source
        .label(source.kernel_name)
        .map_err(|fault| fault.at_line(source.descriptor.line))?;
    if source.descriptor.number(PRELOAD)?.unwrap_or(0) == 0 {
        return Ok(start);
    }
    source
        .aligned_to_256
        .iter()
        .copied()
        .find(|&index| index > start)
        .ok_or_else(|| {
            malformed("a kernel with preloaded arguments starts with 256 bytes to skip, which end at a `.p2align 8`")
                .at_line(source.descriptor.line_of(PRELOAD))
        })
}

fn scratch_bytes(arch: Arch, descriptor: &Fields) -> Result<u32, Fault> {
    const SIZE: &str = ".amdhsa_private_segment_fixed_size";
    let switch = match arch {
        Arch::Gfx90a => ".amdhsa_system_sgpr_private_segment_wavefront_offset",
        _ => ".amdhsa_enable_private_segment",
    };
    let refuse = |message: String| Err(malformed(message).at_line(descriptor.line_of(SIZE)));
    let most = arch.max_scratch_bytes();
    match descriptor.number(SIZE)?.unwrap_or(0) {
        bytes if bytes > most => refuse(format!("a thread has at most {most} scratch bytes")),
        1.. if descriptor.number(switch)?.unwrap_or(0) == 0 => refuse(format!("scratch memory needs `{switch} 1`")),
        bytes => Ok(bytes),
    }
}

fn parameters<'a>(metadata: &Fields<'a>) -> Result<Vec<Parameter<'a>>, Fault> {
    let segment_bytes = metadata.required(".kernarg_segment_size")?;
    if segment_bytes > MAX_ARGUMENT_BYTES {
        let line = metadata.line_of(".kernarg_segment_size");
        return Err(unsupported(format!("more than {MAX_ARGUMENT_BYTES} bytes of arguments")).at_line(line));
    }
    let [offsets, sizes, kinds] = [".offset", ".size", ".value_kind"].map(|key| metadata.all(key).collect::<Vec<_>>());
    if offsets.len() != sizes.len() || offsets.len() != kinds.len() {
        return Err(malformed("each argument needs `.offset`, `.size` and `.value_kind`").at_line(metadata.line));
    }
    let parameters = offsets.into_iter().zip(sizes).zip(kinds).map(|((offset, size), kind)| {
        match (offset.number()?, size.number()?) {
            (_, 9..) => Err(unsupported("arguments of more than 8 bytes").at_line(size.line)),
            (start, bytes) if start.saturating_add(bytes) > segment_bytes => {
                Err(malformed("this argument ends after `.kernarg_segment_size`").at_line(offset.line))
            }
            (start, bytes) => Ok(Parameter {
                offset: start as usize,
                size: bytes as usize,
                kind: kind.text,
            }),
        }
    });
    parameters.collect()
}

fn hidden_argument(name: &str, launch: &Launch) -> u32 {
    match name {
        "block_count_x" => launch.grid[0],
        "block_count_y" => launch.grid[1],
        "block_count_z" => launch.grid[2],
        "group_size_x" => launch.threads,
        "group_size_y" | "group_size_z" => 1,
        "grid_dims" => 3,
        "dynamic_lds_size" => launch.shared_bytes,
        _ => 0,
    }
}

/// The sizes in HSA's kernel dispatch packet. It counts the grid in threads.
fn dispatch_packet(launch: &Launch) -> Vec<u8> {
    let [x, y, z] = launch.grid;
    let words = [
        3 << 16,
        launch.threads | 1 << 16,
        1,
        x.wrapping_mul(launch.threads),
        y,
        z,
    ];
    let mut packet: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
    packet.resize(DISPATCH_PACKET_BYTES, POISON);
    packet
}

/// A launch as the hardware sees it.
pub(crate) struct Dispatch {
    arch: Arch,
    threads: u32,
    pub(crate) shared_bytes: u32,
    mode: u32,
    user_values: Vec<u32>,
    /// The scalar registers that receive the program's ids and the wave's scratch offset, where they were asked for.
    ids: [Option<u16>; 3],
    scratch_offset: Option<u16>,
}

impl Dispatch {
    pub(crate) fn initialise(&self, file: &mut File, wave: u32, program: [u32; 3]) {
        file.poison();
        file.mode = self.mode;
        let mut set = |number: u16, value: u32| file.set_scalar(Registers::new(number, 1), value.into());
        (0..)
            .zip(&self.user_values)
            .for_each(|(number, &value)| set(number, value));
        if self.arch == Arch::Gfx1201 {
            let [x, y, z] = [0, 1, 2].map(|axis| {
                if self.ids[axis].is_some() {
                    program[axis]
                } else {
                    u32::MAX
                }
            });
            set(TTMP0 + 9, x);
            set(TTMP0 + 8, wave << 25);
            // An absent z reads as zero, which lets y be used without a mask.
            set(TTMP0 + 7, y & 0xffff | if self.ids[2].is_some() { z << 16 } else { 0 });
        } else {
            self.ids
                .iter()
                .zip(program)
                .for_each(|(number, id)| number.iter().for_each(|&number| set(number, id)));
        }
        if let Some(number) = self.scratch_offset {
            set(number, scratch::wave_offset(wave));
        }
        let lanes = self.arch.lanes() as u32;
        let live = (self.threads - wave * lanes).min(lanes);
        file.set_exec(u64::MAX >> (64 - live));
        (wave * lanes..)
            .zip(&mut file.vector_mut(V0)[..live as usize])
            .for_each(|(thread, id)| *id = thread);
    }
}
