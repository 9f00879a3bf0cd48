//! Pairs the lines of two listings, in order.
//!
//! Unrolled code has long runs of one form, which a diff of forms could pair one off. So [`by_computation`] first pairs
//! lines that compute the very same thing, and forms decide only between those.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use imara_diff::{Algorithm, Diff, InternedInput};

use super::lines::Line;
use super::values::Listing;

/// The positions of the lines that are paired, which have the same form.
pub(super) type Pairs = Vec<(usize, usize)>;

fn forms(listing: &Listing) -> Vec<String> {
    listing.lines.iter().map(Line::form).collect()
}

/// This is the better way where a few lines have moved past many that compute something new.
pub(super) fn by_form(old: &Listing, new: &Listing) -> Pairs {
    common(&forms(old), &forms(new))
}

pub(super) fn by_computation(old: &Listing, new: &Listing) -> Pairs {
    let old_forms = forms(old);
    let new_forms = forms(new);
    let (old_lines, old_computations) = unique_computations(old, &old_forms);
    let (new_lines, new_computations) = unique_computations(new, &new_forms);
    let anchors = common(&old_computations, &new_computations)
        .into_iter()
        .map(|(a, b)| (old_lines[a], new_lines[b]));

    let mut pairs = Vec::new();
    let mut old_start = 0;
    let mut new_start = 0;
    for (old_end, new_end) in anchors.chain([(old_forms.len(), new_forms.len())]) {
        let between = common(&old_forms[old_start..old_end], &new_forms[new_start..new_end]);
        pairs.extend(between.into_iter().map(|(a, b)| (old_start + a, new_start + b)));
        pairs.extend((old_end < old_forms.len()).then_some((old_end, new_end)));
        old_start = old_end + 1;
        new_start = new_end + 1;
    }
    pairs
}

/// The lines that compute what no other line does, and a hash of each one's form and of all that led to its values.
fn unique_computations(listing: &Listing, forms: &[String]) -> (Vec<usize>, Vec<u64>) {
    let mut hashes: Vec<u64> = Vec::new();
    let mut of_values = vec![None; listing.origins.len()];
    let mut counts: HashMap<u64, usize> = HashMap::new();
    for (form, values) in forms.iter().zip(&listing.values) {
        let mut hasher = DefaultHasher::new();
        form.hash(&mut hasher);
        values
            .iter()
            .for_each(|&value| (of_values[value], listing.arrival(value)).hash(&mut hasher));
        let hash = hasher.finish();
        for (place, &value) in values
            .iter()
            .enumerate()
            .filter(|&(_, &value)| listing.arrival(value).is_none())
        {
            of_values[value].get_or_insert((hash, place));
        }
        hashes.push(hash);
        *counts.entry(hash).or_default() += 1;
    }
    // A wait or a barrier that happens to be the only one of its form says nothing of the lines round it.
    hashes
        .into_iter()
        .enumerate()
        .filter(|(line, hash)| counts[hash] == 1 && !listing.values[*line].is_empty())
        .unzip()
}

/// The positions of the items that a diff leaves unmarked.
fn common<T: Eq + Hash>(old: &[T], new: &[T]) -> Vec<(usize, usize)> {
    let mut input = InternedInput::<&T> {
        before: Vec::new(),
        after: Vec::new(),
        interner: imara_diff::Interner::new(old.len()),
    };
    input.update_before(old.iter());
    input.update_after(new.iter());
    let diff = Diff::compute(Algorithm::Myers, &input);
    let kept_old = (0..old.len()).filter(|&at| !diff.is_removed(at as u32));
    let kept_new = (0..new.len()).filter(|&at| !diff.is_added(at as u32));
    kept_old.zip(kept_new).collect()
}
