//! Turns a code object back into text for the emulator, with LLVM's tools.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use object::elf::{EM_AMDGPU, ET_DYN, FileHeader64};
use object::read::elf::{ElfFile64, FileHeader};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol};

use crate::Status;

/// A linked code object with one kernel.
pub(crate) struct CodeObject {
    pub(crate) name: String,
    pub(crate) processor: String,
    pub(crate) assembly: String,
    /// As YAML.
    metadata: String,
}

/// The length of the linked AMD GPU file that starts with `header`. The section headers come last in it.
pub(crate) fn length(header: &[u8]) -> Option<usize> {
    let header = FileHeader64::<LittleEndian>::parse(header).ok()?;
    let sections = usize::from(header.e_shnum(LittleEndian)) * usize::from(header.e_shentsize(LittleEndian));
    let is_loadable = header.e_machine(LittleEndian) == EM_AMDGPU && header.e_type(LittleEndian) == ET_DYN;
    is_loadable.then(|| header.e_shoff(LittleEndian) as usize + sections)
}

fn llvm(tool: &str, arguments: &[&str], file: &Path) -> Option<String> {
    let program = PathBuf::from(std::env::var_os("ROCM_PATH")?)
        .join("llvm/bin")
        .join(tool);
    let output = Command::new(program).args(arguments).arg(file).output().ok()?;
    String::from_utf8(output.stdout)
        .ok()
        .filter(|_| output.status.success())
}

impl CodeObject {
    pub(crate) fn read(image: &[u8]) -> Result<Self, Status> {
        Self::disassemble(image).ok_or(Status::InvalidImage)
    }

    fn disassemble(image: &[u8]) -> Option<Self> {
        let mut file = tempfile::NamedTempFile::new().ok()?;
        file.write_all(image).ok()?;
        let metadata = llvm("llvm-readobj", &["--notes", "--elf-output-style=GNU"], file.path())?;
        let mut object = Self {
            name: String::new(),
            processor: String::new(),
            assembly: String::new(),
            metadata,
        };
        let symbol = object.values(".symbol").next()?.to_owned();
        let target = object.values("amdhsa.target").next()?.to_owned();
        object.name = symbol.strip_suffix(".kd")?.to_owned();
        object.processor = target
            .split(['-', ':'])
            .find(|part| part.starts_with("gfx"))?
            .to_owned();

        let code = llvm("llvm-objdump", &["--disassemble", "--symbolize-operands"], file.path())?;
        let code = code.lines().filter_map(|line| match line.split_once(" <") {
            Some((address, label)) if line.ends_with(">:") => {
                // The emulator finds the end of the code that preloaded arguments skip by its alignment to 256 bytes.
                let is_aligned = address.ends_with("00") && label.starts_with('L');
                let alignment = if is_aligned { ".p2align 8\n" } else { "" };
                Some(format!("{alignment}{}", label.replace('>', "")))
            }
            _ => (line.starts_with('\t') && !line.contains("s_code_end")).then(|| line.to_owned()),
        });
        let descriptor = llvm("llvm-objdump", &["--disassemble-all", "--section=.rodata"], file.path())?;
        // The binary descriptor does not tell these three apart, and on RDNA does not count them at all.
        let is_kept =
            |line: &&str| line.contains(".amdhsa_") && !line.contains("_reserve_") && !line.contains("_free_sgpr");
        object.assembly = format!(
            ".amdgcn_target \"{target}\"\n{}\n{}\n.amdhsa_next_free_sgpr {}\n.amdhsa_user_sgpr_count {}\n\
             .end_amdhsa_kernel\n.amdgpu_metadata\n{}\n.end_amdgpu_metadata\n",
            code.collect::<Vec<_>>().join("\n"),
            descriptor.lines().filter(is_kept).collect::<Vec<_>>().join("\n"),
            if object.processor.starts_with("gfx9") { 102 } else { 106 },
            user_sgpr_count(image, &symbol)?,
            object.metadata,
        );
        Some(object)
    }

    /// The values of the metadata's entries called `key`.
    pub(crate) fn values(&self, key: &str) -> impl Iterator<Item = &str> {
        let entries = self
            .metadata
            .lines()
            .filter_map(|line| line.trim_start_matches([' ', '-']).split_once(':'));
        entries
            .filter(move |entry| entry.0 == key)
            .map(|(_, value)| value.trim().trim_matches('\''))
    }

    /// The sizes of the arguments that the caller supplies.
    pub(crate) fn argument_sizes(&self) -> impl Iterator<Item = usize> {
        let arguments = self.values(".size").zip(self.values(".value_kind"));
        arguments
            .filter(|(_, kind)| !kind.starts_with("hidden_"))
            .filter_map(|(size, _)| size.parse().ok())
    }
}

/// The disassembler leaves this out. It is in bits 1 to 5 of the descriptor's byte 52.
fn user_sgpr_count(image: &[u8], descriptor: &str) -> Option<u8> {
    let file = ElfFile64::<LittleEndian>::parse(image).ok()?;
    let symbol = file.dynamic_symbols().find(|symbol| symbol.name() == Ok(descriptor))?;
    let bytes = file
        .section_by_index(symbol.section_index()?)
        .ok()?
        .data_range(symbol.address(), 64)
        .ok()??;
    Some(bytes[52] >> 1 & 31)
}
