//! Says where in a buffer the differing elements lie.

use std::collections::BTreeSet;

use tilescope_core::Examination;

use crate::Buffer;

/// More programs, rows or columns than this are counted and not listed.
const MOST_LISTED: usize = 4;

pub(super) struct Differences<'a> {
    pub got: Buffer<'a>,
    pub before: Buffer<'a>,
    pub wanted: Buffer<'a>,
    /// In order. There is at least one.
    pub indices: Vec<usize>,
    pub row_length: usize,
    pub grid: [u32; 3],
    /// The interpreter's run, and the buffer's number in it.
    pub writers: Option<(&'a Examination, usize)>,
}

impl Differences<'_> {
    pub(super) fn describe(&self) -> String {
        let first = self.indices[0];
        let place = match self.has_rows() {
            true => format!("{}, {}", first / self.row_length, first % self.row_length),
            false => first.to_string(),
        };
        let name = self.got.name;
        let mut sentence = format!(
            "{} of the {} elements of `{name}` differ from the reference, first {name}[{place}], which is {} and not {}",
            self.indices.len(),
            self.got.len(),
            self.got.text(first),
            self.wanted.text(first)
        );
        let patterns = [self.place(), self.author()].into_iter().flatten();
        sentence.extend(patterns.map(|pattern| format!("; {pattern}")));
        sentence
    }

    fn has_rows(&self) -> bool {
        (2..self.got.len()).contains(&self.row_length)
    }

    fn place(&self) -> Option<String> {
        let count = self.indices.len();
        let total = self.got.len();
        if count == total {
            return None;
        }
        let is_tail = self.indices[0] == total - count;
        let tail = is_tail.then(|| format!("they are the last {count}"));
        if !self.has_rows() {
            return tail.or_else(|| {
                Some(format!(
                    "they lie in {}",
                    along(&self.positions(|at| at), total, "element")?
                ))
            });
        }
        let rows = along(
            &self.positions(|at| at / self.row_length),
            total.div_ceil(self.row_length),
            "row",
        );
        let columns = along(&self.positions(|at| at % self.row_length), self.row_length, "column");
        let parts = Vec::from_iter(rows.into_iter().chain(columns));
        let lines = (!parts.is_empty())
            .then(|| format!("they lie in {}, with rows of {}", parts.join(" and "), self.row_length));
        lines.or(tail)
    }

    fn positions(&self, position: impl Fn(usize) -> usize) -> Vec<usize> {
        let distinct: BTreeSet<usize> = self.indices.iter().map(|&at| position(at)).collect();
        distinct.into_iter().collect()
    }

    /// Which programs wrote them.
    fn author(&self) -> Option<String> {
        let Some((examination, number)) = self.writers else {
            let is_unchanged = |&at: &usize| self.got.bits(at) == self.before.bits(at);
            return self
                .indices
                .iter()
                .all(is_unchanged)
                .then(|| "the launch changed none of them".into());
        };
        let writer = |at: usize| Some(examination.last_store(number, at * self.got.dtype.size())?.program);
        let unwritten = self.indices.iter().filter(|&&at| writer(at).is_none()).count();
        if unwritten > 0 {
            let which = if unwritten == self.indices.len() {
                "any".into()
            } else {
                unwritten.to_string()
            };
            return Some(format!("no program wrote {which} of them"));
        }
        let programs: BTreeSet<[u32; 3]> = self.indices.iter().filter_map(|&at| writer(at)).collect();
        let is_last_along =
            |axis: usize| self.grid[axis] > 1 && programs.iter().all(|it| it[axis] == self.grid[axis] - 1);
        let names = Vec::from_iter(programs.iter().map(|[x, y, z]| format!("({x}, {y}, {z})")));
        let total: u64 = self.grid.iter().map(|&size| u64::from(size)).product();
        Some(match (0..3).find(|&axis| is_last_along(axis)) {
            _ if total == 1 => return None,
            Some(axis) if names.len() == 1 => {
                format!("one program wrote them, {}, the last block along axis {axis}", names[0])
            }
            Some(axis) => format!("the programs of the last block along axis {axis} wrote them"),
            None if names.len() == 1 => format!("one program wrote them, {}", names[0]),
            None if names.len() <= MOST_LISTED && (names.len() as u64) < total => {
                format!("programs {} wrote them", names.join(", "))
            }
            None => format!("{} of the {total} programs wrote them", names.len()),
        })
    }
}

/// Some of the positions `0..total` in words, if they have a pattern and are not all.
fn along(positions: &[usize], total: usize, noun: &str) -> Option<String> {
    let (&first, &last) = positions.first().zip(positions.last())?;
    let count = positions.len();
    let step = positions.get(1).map_or(1, |second| second - first);
    let is_even = positions.windows(2).all(|pair| pair[1] - pair[0] == step);
    let spans_all = first < step && last + step >= total;
    Some(match step {
        _ if count == total => return None,
        _ if count == 1 && last + 1 == total => format!("the last {noun}"),
        _ if count == 1 => format!("{noun} {first}"),
        1 if is_even && last + 1 == total => format!("the last {count} {noun}s"),
        1 if is_even => format!("{noun}s {first} to {last}"),
        2 if is_even && spans_all => format!("every other {noun}, from {noun} {first}"),
        _ if is_even && spans_all && count > 2 => format!("one {noun} in every {step}, from {noun} {first}"),
        _ if count <= MOST_LISTED => format!("{noun}s {positions:?}").replace(['[', ']'], ""),
        _ => return None,
    })
}
