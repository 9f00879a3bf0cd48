//! Small pieces of English for messages.

use std::fmt::Display;

/// `1 warp`, `4 warps`.
pub(crate) fn count(number: impl Into<u64>, noun: &str) -> String {
    let number = number.into();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// `a`, `a and b`, `a, b and c`.
pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    match items.split_last() {
        Some((last, others)) if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

/// `128x64`.
pub(crate) fn shape(sides: &[u32]) -> String {
    sides.iter().map(u32::to_string).collect::<Vec<_>>().join("x")
}

/// A shape as an adjective: `64x32`, or `64-element`.
pub(crate) fn size(sides: &[u32]) -> String {
    if let [length] = sides {
        format!("{length}-element")
    } else {
        shape(sides)
    }
}
