//! Removes a kernel's masks, one at a time.

use std::ops::Range;

use tilescope_core::{Language, Program};

use crate::Pasted;

/// The kernel without each of its loads' and stores' masks in turn, with the line that lost it.
pub(crate) fn without_each_mask(pasted: &Pasted) -> Vec<(String, Pasted)> {
    let text = &pasted.text;
    let masks = if pasted.options.language == Language::Python {
        python_masks(pasted)
    } else {
        ir_masks(text)
    };
    let without = |mask: Range<usize>| {
        let line = format!("line {}", text[..mask.start].lines().count());
        (
            line,
            Pasted {
                text: [&text[..mask.start], &text[mask.end..]].concat(),
                ..pasted.clone()
            },
        )
    };
    masks.into_iter().map(without).collect()
}

/// Each access, with how many operands come before its mask.
fn accesses<'t>(text: &'t str, [load, store]: [&'t str; 2]) -> impl Iterator<Item = (usize, usize)> + 't {
    let after = move |name: &'t str, before_mask| {
        text.match_indices(name)
            .map(move |(at, _)| (at + name.len(), before_mask))
    };
    after(load, 1).chain(after(store, 2))
}

/// From the comma before each mask to the end of the operands.
fn ir_masks(text: &str) -> Vec<Range<usize>> {
    let mask = |(start, before_mask): (usize, usize)| {
        let is_in_operands = |character: char| character.is_alphanumeric() || "%_#, ".contains(character);
        let operands = text[start..].split(|character| !is_in_operands(character)).next()?;
        let (comma, _) = operands.match_indices(", %").nth(before_mask - 1)?;
        let last = operands.rfind('%')?;
        Some(start + comma..start + last + operands[last..].find(' ')?)
    };
    accesses(text, ["tt.load ", "tt.store "]).filter_map(mask).collect()
}

/// Likewise, within the chosen kernel's own definition.
fn python_masks(pasted: &Pasted) -> Vec<Range<usize>> {
    let text = &pasted.text;
    let program = Program::parse(text, &pasted.options).unwrap();
    let start = text.find(&format!("def {}(", program.name())).unwrap();
    let end = text[start..].find("\n\n\n").map_or(text.len(), |length| start + length);
    let mask = |(open, before_mask): (usize, usize)| {
        let mut depth = 0;
        let mut commas = Vec::new();
        for (at, character) in text[open..].char_indices() {
            depth += i32::from("([".contains(character)) - i32::from(")]".contains(character));
            match (depth, character) {
                (0, ',') => commas.push(open + at),
                (-1, _) => return Some(*commas.get(before_mask - 1)?..open + at),
                _ => {}
            }
        }
        None
    };
    let own = accesses(text, ["tl.load(", "tl.store("]).filter(|(at, _)| (start..end).contains(at));
    own.filter_map(mask)
        .filter(|mask| text[mask.clone()].contains(char::is_alphabetic))
        .collect()
}
