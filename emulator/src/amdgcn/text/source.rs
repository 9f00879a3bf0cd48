//! Splits assembly text into instructions, labels, the kernel descriptor and the metadata.

use std::collections::HashMap;

use crate::Fault;
use crate::amdgcn::state::arch::Arch;
use crate::amdgcn::state::faults::{malformed, unsupported};

/// Directives that put nothing in a wave's way. Alignment pads with no-ops, and `.fill` pads after the last exit.
const INERT_DIRECTIVES: &str = ".amdhsa_code_object_version .globl .global .protected .hidden .weak .type .size .set \
    .file .loc .ident .p2align .p2alignl .fill .addrsig .addrsig_sym";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Statement<'a> {
    pub(crate) line: u32,
    pub(crate) text: &'a str,
}

/// The `key value` pairs of a descriptor, or the `key: value` pairs of metadata, in order.
#[derive(Default)]
pub(crate) struct Fields<'a> {
    /// Where the block opens.
    pub(crate) line: u32,
    pairs: Vec<(&'a str, Statement<'a>)>,
}

impl<'a> Fields<'a> {
    pub(crate) fn all(&self, key: &str) -> impl Iterator<Item = Statement<'a>> {
        self.pairs
            .iter()
            .filter(move |(name, _)| *name == key)
            .map(|&(_, value)| value)
    }

    pub(crate) fn number(&self, key: &str) -> Result<Option<u32>, Fault> {
        self.all(key).next().map(Statement::number).transpose()
    }

    pub(crate) fn required(&self, key: &str) -> Result<u32, Fault> {
        self.number(key)?
            .ok_or_else(|| malformed(format!("this block lacks `{key}`")).at_line(self.line))
    }

    pub(crate) fn line_of(&self, key: &str) -> u32 {
        self.all(key).next().map_or(self.line, |value| value.line)
    }
}

impl Statement<'_> {
    pub(crate) fn number(self) -> Result<u32, Fault> {
        let number = integer(self.text).and_then(|number| u32::try_from(number).ok());
        number.ok_or_else(|| malformed(format!("expected a number, found `{}`", self.text)).at_line(self.line))
    }
}

pub(crate) struct Source<'a> {
    pub(crate) arch: Arch,
    /// Whether the code may be loaded where a memory instruction is replayed after a page fault.
    pub(crate) may_replay: bool,
    pub(crate) instructions: Vec<Statement<'a>>,
    /// The index of the instruction that follows each label.
    pub(crate) labels: HashMap<&'a str, usize>,
    /// The instructions that follow a `.p2align 8`.
    pub(crate) aligned_to_256: Vec<usize>,
    pub(crate) kernel_name: &'a str,
    pub(crate) descriptor: Fields<'a>,
    pub(crate) metadata: Fields<'a>,
}

#[derive(PartialEq)]
enum Region {
    Code,
    Data,
}

impl<'a> Source<'a> {
    pub(crate) fn parse(assembly: &'a str) -> Result<Self, Fault> {
        let statements = || {
            assembly.lines().zip(1..).map(|(text, line)| Statement {
                line,
                text: uncommented(text),
            })
        };
        let target = statements().find(|statement| statement.text.starts_with(".amdgcn_target"));
        let target = target.ok_or_else(|| malformed("there is no `.amdgcn_target` line").at_line(1))?;
        let arch = target.text.split(['-', ':', '"']).find_map(Arch::from_name);
        let arch = arch.ok_or_else(|| unsupported(format!("`{}`", target.text)).at_line(target.line))?;
        let mut source = Self {
            arch,
            may_replay: arch.is_cdna() && !target.text.contains(":xnack-"),
            instructions: Vec::new(),
            labels: HashMap::new(),
            aligned_to_256: Vec::new(),
            kernel_name: "",
            descriptor: Fields::default(),
            metadata: Fields::default(),
        };
        let mut region = Region::Code;
        let mut statements = statements();
        while let Some(statement) = statements.next() {
            source
                .read(statement, &mut statements, &mut region)
                .map_err(|fault| fault.at_line(statement.line))?;
        }
        for (fields, directive) in [
            (&source.descriptor, ".amdhsa_kernel"),
            (&source.metadata, ".amdgpu_metadata"),
        ] {
            if fields.line == 0 {
                return Err(malformed(format!("there is no `{directive}` block")).at_line(target.line));
            }
        }
        Ok(source)
    }

    fn read(
        &mut self,
        Statement { line, mut text }: Statement<'a>,
        following: &mut impl Iterator<Item = Statement<'a>>,
        region: &mut Region,
    ) -> Result<(), Fault> {
        while let Some((label, rest)) = text.split_once(':').filter(|(label, _)| is_symbol(label)) {
            if *region == Region::Code
                && self
                    .labels
                    .insert(label.trim_matches('"'), self.instructions.len())
                    .is_some()
            {
                return Err(malformed(format!("label `{label}` is defined twice")));
            }
            text = rest.trim_start();
        }
        match first_word(text) {
            ("" | ".amdgcn_target", _) => {}
            (".text", _) => *region = Region::Code,
            (".section", name) if name.trim_start_matches('"').starts_with(".text") => *region = Region::Code,
            (".section" | ".rodata" | ".data", _) => *region = Region::Data,
            (".amdhsa_kernel", _) if self.descriptor.line != 0 => return Err(unsupported("several kernels in a file")),
            (".amdhsa_kernel", name) => {
                self.kernel_name = name.trim_matches('"');
                let fields = block(following, ".end_amdhsa_kernel")?.into_iter().map(|field| {
                    let (key, text) = first_word(field.text);
                    (key, Statement { text, ..field })
                });
                self.descriptor = Fields {
                    line,
                    pairs: fields.collect(),
                };
            }
            (".amdgpu_metadata", _) => {
                let pairs = block(following, ".end_amdgpu_metadata")?
                    .into_iter()
                    .flat_map(yaml_pairs)
                    .collect();
                self.metadata = Fields { line, pairs };
            }
            _ if *region == Region::Data => {}
            (".p2align", "8") => self.aligned_to_256.push(self.instructions.len()),
            (word, _) if word.starts_with(".cfi_") || INERT_DIRECTIVES.split(' ').any(|inert| inert == word) => {}
            (word, _) if word.starts_with('.') => return Err(unsupported(format!("`{word}` among instructions"))),
            _ => self.instructions.push(Statement { line, text }),
        }
        Ok(())
    }

    pub(crate) fn label(&self, name: &str) -> Result<usize, Fault> {
        let index = self.labels.get(name.trim_matches('"'));
        index
            .copied()
            .ok_or_else(|| malformed(format!("label `{name}` is not defined")))
    }
}

fn block<'a>(statements: &mut impl Iterator<Item = Statement<'a>>, end: &str) -> Result<Vec<Statement<'a>>, Fault> {
    let mut inside = Vec::new();
    for statement in statements {
        if statement.text == end {
            return Ok(inside);
        }
        inside.push(statement);
    }
    Err(malformed(format!("this block has no `{end}`")))
}

/// The scalar entries on a line of YAML. Their nesting is not needed: each key that is read has one possible parent.
fn yaml_pairs(statement: Statement<'_>) -> impl Iterator<Item = (&str, Statement<'_>)> {
    statement.text.split([',', '{', '}']).filter_map(move |entry| {
        let (key, value) = entry.trim_start_matches(['-', ' ']).split_once(':')?;
        Some((
            key,
            Statement {
                text: value.trim().trim_matches(['"', '\'']),
                ..statement
            },
        ))
    })
}

fn uncommented(line: &str) -> &str {
    let end = [line.find(';'), line.find("//")].into_iter().flatten().min();
    line[..end.unwrap_or(line.len())].trim()
}

fn is_symbol(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_.$\"".contains(c))
}

pub(crate) fn first_word(text: &str) -> (&str, &str) {
    text.split_once([' ', '\t'])
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}

/// A decimal or hexadecimal integer, wrapped to 64 bits.
pub(crate) fn integer(text: &str) -> Option<i64> {
    let (negative, digits) = text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let magnitude = match digits.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16),
        None => digits.parse(),
    };
    magnitude.ok().map(|magnitude| {
        if negative {
            (magnitude as i64).wrapping_neg()
        } else {
            magnitude as i64
        }
    })
}
