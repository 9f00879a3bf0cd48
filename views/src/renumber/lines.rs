//! Finds the numbered registers and labels in a line of PTX or AMDGCN.

use std::fmt;
use std::ops::Range;

/// PTX's registers and both vendors' labels: a name stands for one thing throughout.
const VIRTUAL: [&str; 6] = ["%r", "%rd", "%p", "%h", "$L", ".L"];
/// AMD's registers, each of which holds one value after another.
const PHYSICAL: [&str; 3] = ["v", "s", "a"];
/// No instruction names more registers at once.
const LONGEST_RANGE: u32 = 32;

/// A register or a label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Register {
    pub prefix: &'static str,
    pub number: u32,
}

impl Register {
    pub(super) fn is_physical(self) -> bool {
        PHYSICAL.contains(&self.prefix)
    }
}

/// `%r4`, `.L2` or `v[4:7]`, where it stands in a line.
#[derive(Clone)]
pub(super) struct Mention {
    pub place: Range<usize>,
    pub first: Register,
    pub count: u32,
}

impl Mention {
    pub(super) fn registers(&self) -> impl Iterator<Item = Register> {
        (0..self.count).map(|offset| Register {
            number: self.first.number + offset,
            ..self.first
        })
    }

    /// The mention that starts at `start`, if one does.
    fn at(text: &str, start: usize, prefix: &'static str) -> Option<Self> {
        let rest = text[start..].strip_prefix(prefix)?;
        let (length, first, last): (usize, u32, u32) = match rest.strip_prefix('[') {
            Some(range) => {
                let (inside, _) = range.split_once(']')?;
                let (first, last) = inside.split_once(':')?;
                (inside.len() + 2, first.parse().ok()?, last.parse().ok()?)
            }
            None => {
                let digits = rest.split(|next| !is_in_name(next)).next()?;
                (digits.len(), digits.parse().ok()?, digits.parse().ok()?)
            }
        };
        let count = last.checked_sub(first).filter(|&more| more < LONGEST_RANGE)? + 1;
        Some(Self {
            place: start..start + prefix.len() + length,
            first: Register { prefix, number: first },
            count,
        })
    }
}

impl fmt::Display for Mention {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Register { prefix, number } = self.first;
        match self.count {
            1 => write!(f, "{prefix}{number}"),
            count => write!(f, "{prefix}[{number}:{}]", number + count - 1),
        }
    }
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_.$%".contains(character)
}

pub(super) struct Line<'a> {
    pub text: &'a str,
    pub mentions: Vec<Mention>,
}

impl<'a> Line<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        let mut line = Self {
            text,
            mentions: Vec::new(),
        };
        // A kernel or a parameter may be called `v1`, but only AMDGCN's instructions have a `_` and no `.` first.
        let is_amdgcn = text.starts_with('\t') && line.mnemonic().contains('_') && !line.mnemonic().contains('.');
        let prefixes = || VIRTUAL.into_iter().chain(PHYSICAL.into_iter().filter(|_| is_amdgcn));
        let starts = text
            .match_indices(is_in_name)
            .map(|(at, _)| at)
            .filter(|&at| !text[..at].ends_with(is_in_name));
        line.mentions = starts
            .filter_map(|at| prefixes().find_map(|prefix| Mention::at(text, at, prefix)))
            .collect();
        line
    }

    pub(super) fn mnemonic(&self) -> &'a str {
        self.text.split_whitespace().next().unwrap_or_default()
    }

    /// The line with the numbers left out of its mentions.
    pub(super) fn form(&self) -> String {
        let mut form = String::new();
        let mut copied = 0;
        for mention in &self.mentions {
            form += &self.text[copied..mention.place.start];
            form += mention.first.prefix;
            form.extend(std::iter::repeat_n('#', mention.count as usize));
            copied = mention.place.end;
        }
        form + &self.text[copied..]
    }

    /// Whether an AMDGCN instruction overwrites a mention without reading it. In doubt it is taken to read it, which
    /// can only mark a line too many.
    pub(super) fn overwrites(&self, mention: &Mention) -> bool {
        let mnemonic = self.mnemonic();
        let has = |parts: &[&str]| parts.iter().any(|part| mnemonic.contains(part));
        let results = if has(&["v_accvgpr_write"]) {
            1
        } else if has(&[
            "store", "write", "atomic", "ds_add", "s_cmp", "s_bitcmp", "fmac", "d16", "pk_fp8", "pk_bf8",
        ]) {
            0
        } else if mnemonic.starts_with("v_") && has(&["_co_", "mad_i64", "mad_u64", "div_scale"]) {
            2
        } else {
            1
        };
        let operand = self.text[..mention.place.start].matches(',').count();
        operand < results
    }
}
