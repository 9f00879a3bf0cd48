//! What to try in place of a guess that led to an error. The error's own words suggest much of it.

use std::cmp::Reverse;

use super::form::Entry;
use crate::{Constant, Diagnostic};

/// The usual elements of a tensor, the likeliest first where a float would not do.
const ELEMENTS: [&str; 11] = [
    "i32", "i64", "u8", "fp32", "bf16", "fp16", "u16", "i1", "fp8e4nv", "u32", "u64",
];
const SCALARS: [&str; 6] = ["i32", "i64", "fp32", "*fp32", "*i32", "i1"];
const SIZES: [i64; 11] = [32, 128, 16, 256, 8, 4, 2, 1, 512, 1024, 0];
const TYPES: [&str; 5] = ["tl.float32", "tl.int32", "tl.bfloat16", "tl.uint8", "tl.int64"];
/// How many of an error's numbers, and of a kernel's strings, are tried.
const MOST_HINTS: usize = 6;
const LONGEST_TUPLE: i64 = 8;

/// What an error says, and the code that it is in.
pub(super) struct Hints<'t> {
    message: &'t str,
    words: Vec<&'t str>,
    numbers: Vec<i64>,
    /// Those that the kernel compares something with.
    strings: Vec<&'t str>,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    // In `tensor<64x32xf16>`, the sizes and the type are words of their own.
    let is_gap = |letter: char| letter == 'x' || !letter.is_ascii_alphanumeric();
    text.split(is_gap).filter(|word| !word.is_empty())
}

/// How Python and the IR spell an element type of a signature.
fn spellings(element: &str) -> [String; 3] {
    let in_python = match element.split_at_checked(1) {
        Some(("i", bits)) => format!("int{bits}"),
        Some(("u", bits)) => format!("uint{bits}"),
        _ => element.replace("fp", "float"),
    };
    [element.to_owned(), in_python, element.replace("fp", "f")]
}

impl<'t> Hints<'t> {
    pub(super) fn new(error: &'t Diagnostic, source: &'t str, kernel: &'t str) -> Self {
        let code = source.get(error.span.start as usize..error.span.end as usize);
        let first_line = code.and_then(|code| code.lines().next()).unwrap_or_default();
        let all = words(&error.message).chain(words(first_line));
        let numbers = all
            .filter_map(|word| word.parse().ok())
            .filter(|&number| number <= 1 << 16);
        let compared = kernel.split("== ").skip(1);
        let strings = compared.filter_map(|rest| rest.strip_prefix(['"', '\''])?.split(['"', '\'']).next());
        Self {
            message: &error.message,
            words: words(&error.message).collect(),
            numbers: distinct(numbers, MOST_HINTS),
            strings: distinct(strings, MOST_HINTS),
        }
    }

    /// Whether the error names the type or the value that was guessed.
    pub(super) fn mentions(&self, entry: &Entry) -> bool {
        match entry {
            Entry::Type(ty) if ty.starts_with("tensordesc") => self.message.contains("desc"),
            Entry::Type(ty) => self.names_type(ty),
            Entry::Constant(Constant::Int(_)) => {
                self.words.iter().any(|word| word.parse::<i64>().is_ok()) && !self.message.contains("run-time")
            }
            Entry::Constant(_) => false,
        }
    }

    fn names_type(&self, ty: &str) -> bool {
        let spellings = spellings(ty.trim_start_matches('*'));
        spellings.iter().any(|name| self.words.contains(&name.as_str()))
    }

    /// The likeliest first, and without `entry` itself.
    pub(super) fn alternatives(&self, entry: &Entry) -> Vec<Entry> {
        let mut all = match entry {
            Entry::Type(ty) => Vec::from_iter(self.types(ty).into_iter().map(Entry::Type)),
            Entry::Constant(value) => Vec::from_iter(self.constants(value).into_iter().map(Entry::Constant)),
        };
        all.retain(|other| other != entry);
        distinct(all, usize::MAX)
    }

    fn tuple_lengths(&self) -> impl Iterator<Item = usize> {
        let is_about_tuples = self.message.contains("unpack") || self.message.contains("tuple");
        let lengths = self
            .numbers
            .iter()
            .flat_map(|&number| [number, number + 1, LONGEST_TUPLE]);
        lengths
            .filter(move |length| is_about_tuples && (1..=LONGEST_TUPLE).contains(length))
            .map(|length| length as usize)
    }

    fn types(&self, ty: &str) -> Vec<String> {
        if let Some((element, rest)) = ty.strip_prefix("tensordesc<").and_then(|rest| rest.split_once('[')) {
            return self.descriptors(element, rest);
        }
        let item = ty.trim_start_matches('(').split([',', ')']).next().unwrap_or(ty);
        let tuples = self
            .tuple_lengths()
            .map(|length| format!("({})", vec![item; length].join(", ")));
        let mut plain = if ty.starts_with('*') {
            Vec::from_iter(ELEMENTS.map(|element| format!("*{element}")))
        } else {
            Vec::from_iter(SCALARS.map(String::from))
        };
        tiny_sort::stable::sort_by_key(&mut plain, |other| Reverse(self.names_type(other)));
        // An integer and a pointer that are added may each have been taken for the other.
        let swapped = ty.starts_with('*').then(|| "i32".to_owned());
        plain.splice(2..2, swapped);
        tuples.chain(plain).collect()
    }

    /// `rest` is what follows the `[` of the descriptor's type.
    fn descriptors(&self, element: &str, rest: &str) -> Vec<String> {
        let (sides, layout) = rest.split_once(']').unwrap_or_default();
        let in_message = self.message.split("tensor<").skip(1).map(|shape| {
            let sizes = shape.split('x').take_while(|size| size.parse::<u32>().is_ok());
            sizes.collect::<Vec<_>>().join(", ")
        });
        let reshaped = in_message.map(|sides| format!("tensordesc<{element}[{sides}]{layout}"));
        let retyped = ["fp16", "bf16", "fp32", "u8"].map(|element| format!("tensordesc<{element}[{sides}]{layout}"));
        reshaped.chain(retyped).collect()
    }

    fn constants(&self, value: &Constant) -> Vec<Constant> {
        let types = TYPES.map(|name| Constant::Python { python: name.into() });
        let strings = self.strings.iter().map(|&text| Constant::Text(text.into()));
        let integers = self.numbers.iter().copied().chain(SIZES).map(Constant::Int);
        let tuples = self
            .tuple_lengths()
            .map(|length| Constant::List(vec![Constant::Int(SIZES[0]); length]));
        match value {
            _ if self.message.starts_with("expected a type") => types.into(),
            Constant::Bool(flag) => vec![Constant::Bool(!flag), Constant::Int(SIZES[0])],
            Constant::Text(_) => strings.collect(),
            Constant::Python { python } if python.starts_with("tl.") => types.into_iter().chain(strings).collect(),
            _ if self.message.contains("Precision") => vec![Constant::Text("ieee".into())],
            Constant::Int(_) | Constant::Float(_) | Constant::List(_) => tuples.chain(integers).collect(),
            _ => Vec::new(),
        }
    }
}

/// The first `most` different items.
fn distinct<T: PartialEq>(items: impl IntoIterator<Item = T>, most: usize) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if kept.len() < most && !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
