//! Renumbers one listing's registers and labels to match another's, so that a diff marks only what changed.
//!
//! 1. `lines` splits each line into its form, such as `add.s32 #, #, 4;`, and the registers and labels that fill it.
//! 2. `values` finds the value that each of those stands for, since AMDGCN uses a register for one after another.
//! 3. `align` pairs lines of the same form.
//! 4. Here, the values of paired lines become each other's counterparts. A line is unchanged only if all its values are
//!    counterparts, so two operands that trade places are still a change.

mod align;
mod lines;
mod values;

use lines::Mention;
use values::{Listing, Value};

/// How many values are searched for the one that an added operation started from.
const MOST_SEARCHED: usize = 64;

/// `before`, in the names that `after` uses. A value that `after` does not have keeps its name, with a prime: `%r7′`.
pub fn renumbered(before: &str, after: &str) -> String {
    let by_computation = renumber(before, after, align::by_computation);
    let by_form = renumber(before, after, align::by_form);
    if by_form.unchanged_lines > by_computation.unchanged_lines {
        by_form.text
    } else {
        by_computation.text
    }
}

struct Renumbering {
    text: String,
    unchanged_lines: usize,
}

fn renumber(before: &str, after: &str, align: fn(&Listing, &Listing) -> align::Pairs) -> Renumbering {
    let mut old = Side::new(before);
    let mut new = Side::new(after);
    for (register, &old_value) in &old.listing.arrivals {
        if let Some(&new_value) = new.listing.arrivals.get(register) {
            old.counterparts[old_value] = Some(new_value);
            new.counterparts[new_value] = Some(old_value);
        }
    }
    let mut partners = vec![None; old.listing.lines.len()];
    for (old_line, new_line) in align(&old.listing, &new.listing) {
        let is_unchanged = match_values(&mut old, old_line, &mut new, new_line);
        partners[old_line] = Some((new.listing.lines[new_line].text, is_unchanged));
    }
    let unchanged_lines = partners
        .iter()
        .filter(|partner| matches!(partner, Some((_, true))))
        .count();
    let mut text = String::with_capacity(before.len());
    for (line, partner) in partners.into_iter().enumerate() {
        let renamed = || old.rewritten(line, |mention, values| old.new_name(mention, values, &new));
        text += &match partner {
            Some((partner, true)) => partner.to_owned(),
            // Another value has taken its register, and the change would be hidden.
            Some((partner, false)) if renamed() == partner => old.rewritten(line, |_, _| None),
            _ => renamed(),
        };
        text.push('\n');
    }
    Renumbering { text, unchanged_lines }
}

struct Side<'a> {
    listing: Listing<'a>,
    /// For each value, the one on the other side that it is taken for.
    counterparts: Vec<Option<Value>>,
}

/// Makes counterparts of the values that two lines of one form have in the same places, if they have none yet.
/// Tells whether the lines do the same.
fn match_values(old: &mut Side, old_line: usize, new: &mut Side, new_line: usize) -> bool {
    let mut is_unchanged = true;
    for (&old_value, &new_value) in old.listing.values[old_line].iter().zip(&new.listing.values[new_line]) {
        is_unchanged &= match (old.counterparts[old_value], new.counterparts[new_value]) {
            (Some(counterpart), Some(_)) => counterpart == new_value,
            // An operation was put in on the way here, or taken out. Its own lines are the change.
            (Some(source), None) => new.comes_from(new_value, source, new_line),
            (None, Some(source)) => old.comes_from(old_value, source, old_line),
            (None, None) if old.listing.arrival(old_value) != new.listing.arrival(new_value) => false,
            (None, None) => {
                old.counterparts[old_value] = Some(new_value);
                new.counterparts[new_value] = Some(old_value);
                true
            }
        };
    }
    is_unchanged
}

impl<'a> Side<'a> {
    fn new(text: &'a str) -> Self {
        let listing = Listing::new(text);
        Self {
            counterparts: vec![None; listing.origins.len()],
            listing,
        }
    }

    /// Whether `value` is computed from `source` before `line`, through values that only this side has.
    fn comes_from(&self, value: Value, source: Value, line: usize) -> bool {
        if self.listing.origins[value].line == Some(line) {
            return false;
        }
        let mut found = vec![value];
        for next in 0..MOST_SEARCHED {
            let Some(&value) = found.get(next) else { break };
            for &input in self.listing.inputs(value) {
                if input == source {
                    return true;
                }
                if self.counterparts[input].is_none() && !found.contains(&input) {
                    found.push(input);
                }
            }
        }
        false
    }

    /// What the other side calls the values of a mention, if it has them all, and side by side.
    fn new_name(&self, mention: &Mention, values: &[Value], other: &Side) -> Option<String> {
        let register = |&value: &Value| Some(other.listing.origins[self.counterparts[value]?].register);
        let first = register(&values[0])?;
        let renamed = Mention {
            first,
            ..mention.clone()
        };
        values
            .iter()
            .map(register)
            .eq(renamed.registers().map(Some))
            .then(|| renamed.to_string())
    }

    /// A line with each mention renamed, or else primed.
    fn rewritten(&self, line: usize, rename: impl Fn(&Mention, &[Value]) -> Option<String>) -> String {
        let mut values = &self.listing.values[line][..];
        let line = &self.listing.lines[line];
        let mut text = String::new();
        let mut copied = 0;
        for mention in &line.mentions {
            let (own, rest) = values.split_at(mention.count as usize);
            text += &line.text[copied..mention.place.start];
            text += &rename(mention, own).unwrap_or_else(|| format!("{mention}′"));
            values = rest;
            copied = mention.place.end;
        }
        text + &line.text[copied..]
    }
}
